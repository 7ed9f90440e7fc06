"""Properties that every chart specification has."""

import polars as pl
import pytest

import tieframe as tf
from tests.support.helpers import FAST_OPTIONS, build_pair_network
from tieframe.results.charts import encode_log_scale, get_available_charts, wrap_labels
from tieframe.results.presenter import get_presenters

TECHNICAL_TERMS = (
    "AMI",
    "NMI",
    "AUC",
    "p_rand",
    "Overlap",
    "Persistence",
    "Modularity",
    "Conductance",
    "Recurrence",
    "Degree",
)


def build_specs(results):
    return {
        name: chart.build_spec(presenter)
        for presenter in get_presenters(results)
        for name, chart in get_available_charts(presenter).items()
    }


def get_layers(spec):
    return [spec | layer for layer in spec.get("layer", [{}])]


def test_chart_specs_label_log_axes_define_terms_and_format_tooltips(full_run):
    log_axis_count = 0
    for name, spec in build_specs(full_run).items():
        channels = [channel for layer in get_layers(spec) for channel in layer["encoding"].values()]
        tooltips = [tooltip for channel in channels if isinstance(channel, list) for tooltip in channel]
        assert all("format" in tooltip for tooltip in tooltips if tooltip["type"] == "quantitative")
        for channel in (channel for channel in channels if isinstance(channel, dict) and channel.get("title")):
            title = " ".join(channel["title"])
            for term in (term for term in TECHNICAL_TERMS if term.lower() in title.lower()):
                assert any(f"{term} {word}" in spec["description"] for word in ("is", "(")), (name, term)
            if (channel.get("scale") or {}).get("type") in ("log", "symlog"):
                log_axis_count += 1
                assert "(log scale)" in title, name
    assert log_axis_count >= 8


@pytest.mark.parametrize("values", [[1], [0.5, 0.5], [135, 511], [0.9, 1.2], [3e-7, 1], [1, 4e9]])
def test_encode_log_scale_ticks_enclose_values(values):
    ticks = encode_log_scale("x", "X", pl.Series(values, dtype=pl.Float64))["axis"]["values"]
    assert ticks[0] <= min(values) and max(values) <= ticks[-1] and ticks == sorted(set(ticks)) and 2 <= len(ticks) < 12


def test_wrap_labels_keeps_every_word():
    name = "International Conference on Research and Development in Information Retrieval"
    lines = wrap_labels(pl.Series([name]))[0].split("\n")
    assert " ".join(lines) == name and max(map(len, lines)) <= 22


def test_chart_specs_of_tiny_network_have_no_empty_layer():
    triangle = build_pair_network(("a", "b", 2000), ("b", "c", 2001), ("a", "c", 2002))
    specs = build_specs(tf.run(triangle, algorithms="louvain", repeats=1, **FAST_OPTIONS))
    assert len(specs) > 4 and all(layer["data"]["values"] for spec in specs.values() for layer in get_layers(spec))
