"""Significance and RECAST's class are presented as two tests of one tie, and never contradict each other."""

import itertools
import json

import numpy as np
import polars as pl
import pytest

import tieframe as tf
from tieframe.pipelines.report.page import render_page
from tieframe.results.methods_paragraph import format_methods_paragraph

GROUP_COUNT = 12
GROUP_SIZE = 5
NODE_COUNT = GROUP_COUNT * GROUP_SIZE
ORDINARY_TIE_COUNT = GROUP_COUNT * 10
MASS_ONLY_TIE_COUNT = NODE_COUNT * (NODE_COUNT - 1) // 2 - ORDINARY_TIE_COUNT


def normalize_text(document):
    return " ".join(str(document).split())


def test_summary_and_report_state_significance_before_recast_class(demo_run):
    for text in (normalize_text(demo_run), normalize_text(render_page(demo_run)).replace("&#x27;", "'")):
        assert text.index("of ties are significant") < text.index("RECAST calls them random")
        assert "look random" not in text


@pytest.mark.parametrize(
    ("tie_class", "is_significant", "expected_reason"),
    [
        ("random", True, "significant and yet not persistent"),
        ("acquaintance", False, "rests on their shared partners"),
        ("friend", True, None),
        ("random", False, None),
    ],
)
def test_explain_tie_gives_reason_only_where_verdicts_differ(demo_run, tie_class, is_significant, expected_reason):
    ties = demo_run.ties.join(demo_run.tie_strength, on=["source", "target"])
    matches = ties.filter(pl.col("class") == tie_class, (pl.col("q_value") < 0.05) == is_significant)
    text = normalize_text(demo_run.explain(*matches.select("source", "target").row(0)))
    verdict = "Significant (" if is_significant else "Not significant ("
    assert text.index("Strength:") < text.index(verdict) < text.index(f"RECAST class: {tie_class}")
    if expected_reason:
        assert expected_reason in text
    else:
        assert "and yet" not in text and "rests on" not in text


def generate_school_log(*, has_assembly):
    """Return pairs that meet within their groups for 30 years, and optionally one event of all nodes."""
    rng = np.random.default_rng(0)
    events = []
    for group in range(GROUP_COUNT):
        for pair in itertools.combinations(range(group * GROUP_SIZE, (group + 1) * GROUP_SIZE), 2):
            years = rng.choice(30, rng.integers(1, 10), replace=False)
            events += [(1990 + int(year), [f"n{node}" for node in pair]) for year in years]
    if has_assembly:
        events.append((2000, [f"n{node}" for node in range(NODE_COUNT)]))
    return pl.DataFrame(events, schema=["year", "members"], orient="row")


def run_tie_methods(log):
    return tf.run(log, replicas=10, skip="communities,evolution,validate", threads=1)


@pytest.fixture(scope="module")
def assembly_run():
    return run_tie_methods(generate_school_log(has_assembly=True))


@pytest.fixture(scope="module")
def ordinary_run():
    return run_tie_methods(generate_school_log(has_assembly=False))


def test_summary_shares_exclude_mass_only_ties(assembly_run):
    ties = assembly_run.ties.join(assembly_run.tie_strength, on=["source", "target"]).filter(~pl.col("mass_only"))
    assert ties.height == ORDINARY_TIE_COUNT
    text = normalize_text(assembly_run)
    assert f"{(ties['q_value'] < 0.05).mean():.1%} of tested ties are significant" in text
    assert f"The other {(ties['class'] == 'random').mean():.1%} are under the bar" in text
    assert f"Another {MASS_ONLY_TIE_COUNT:,} ties exist only through mass events, and were not tested." in text
    assert format_methods_paragraph(assembly_run).count(f"({MASS_ONLY_TIE_COUNT:,}) were not tested") == 2


@pytest.mark.parametrize("chart_name", ["classes", "significance"])
def test_chart_excludes_mass_only_ties(assembly_run, ordinary_run, chart_name):
    specs = [results.chart(chart_name).to_dict() for results in (assembly_run, ordinary_run)]
    shares = [[row["share"] for rows in spec["datasets"].values() for row in rows] for spec in specs]
    assert shares[0] == pytest.approx(shares[1])
    assert "were not tested" in json.dumps(specs[0])


def test_explain_mass_only_tie_is_not_tested(assembly_run):
    text = normalize_text(assembly_run.explain("n0", "n59"))
    assert "Not tested: it exists only through mass events" in text
    assert "RECAST class: not tested" in text
    assert "Not significant" not in text
    node_text = normalize_text(assembly_run.explain("n0"))
    assert f"{GROUP_SIZE - 1} ties, by RECAST's class" in node_text
    assert f"Another {NODE_COUNT - GROUP_SIZE} ties exist only through mass events" in node_text
