"""The alluvial chart's widths, colours and time axis."""

import json
from datetime import UTC, datetime

import pytest

import tieframe as tf
from tieframe.data.changing import changing_groups
from tieframe.results.manifest import SnapshotMetadata
from tieframe.results.time_axis import encode_time_axis


@pytest.fixture(scope="module")
def results():
    return tf.evolution(tf.read(changing_groups(160, 8).events), window=3)


def list_rows(chart, column):
    return [row for dataset in chart.to_dict()["datasets"].values() for row in dataset if column in row]


def test_alluvial_width_counts_members_at_each_time(results):
    names = dict(results.community_lives.select("community", "name").rows())
    intervals = results.community_history.to_dicts()
    points = list_rows(results.chart("alluvial"), "size")
    assert points
    for point in points:
        time = point["x"]
        expected = sum(
            names[row["community"]] == point["name"]
            and row["since"] <= time <= row["last_active"]
            and (row["until"] is None or time < row["until"])
            for row in intervals
        )
        assert point["size"] == expected == pytest.approx(point["y2"] - point["y"], abs=0.01)


def test_alluvial_colors_equal_those_of_network_chart(results):
    fills = (layer["encoding"].get("fill", {}) for layer in results.chart("network").to_dict()["layer"])
    scale = next(fill["scale"] for fill in fills if "scale" in fill)
    network_colors = dict(zip(scale["domain"], scale["range"], strict=True))
    band_colors = {point["name"]: point["color"] for point in list_rows(results.chart("alluvial"), "size")}
    assert len(network_colors) > 2 and network_colors.items() <= band_colors.items()


def to_seconds(*date):
    return int(datetime(*date, tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    ("times", "first", "last", "title", "first_label"),
    [
        ("relative", 28_800, 43_200, "Time in the log", "day 1, 08:00"),
        ("relative", 28_800, 400 * 86_400, "Time in the log", "day 101"),
        ("step", 1, 3, "Step", "step 1"),
        ("year", 1964, 2016, "Year", "1970"),
        ("calendar", to_seconds(2000, 11, 1), to_seconds(2002, 1, 1), "Date", "Jan 2001"),
        ("calendar", to_seconds(1950, 6, 1), to_seconds(1975, 1, 1), "Date", "1955"),
        ("calendar", to_seconds(2013, 12, 2, 11), to_seconds(2013, 12, 3), "Time (UTC)", "2 Dec 2013, 12:00"),
    ],
)
def test_time_axis_has_title_and_readable_ticks(times, first, last, title, first_label):
    channel = encode_time_axis("x", first, last, SnapshotMetadata("hour", True, times, "UTC", first, last))
    labels, _ = json.JSONDecoder().raw_decode(channel["axis"]["labelExpr"])
    assert (channel["title"], ", ".join(labels[0])) == (title, first_label)
    assert 3 <= len(labels) == len(channel["axis"]["values"]) <= 7
