"""Weights, durations, visits, date components, nested fields, and the choice between tags and text."""

import json
import random
from datetime import datetime, timedelta
from itertools import combinations

import polars as pl
import pytest

import tieframe as tf
from tests.support.helpers import count_rejected_rows, list_interactions, list_tie_labels, write_file


def build_call_table(**columns):
    return pl.DataFrame({"source": "a", "target": ["b", "b", "c"], **columns})


def join_warnings(network):
    return " ".join(network.provenance.diagnostics.warnings)


def test_weight_is_used_saved_and_can_be_disabled(tmp_path):
    table = build_call_table(year=2020, Weight=["1,5", " 2", "0"], n=[1, None, 7])
    network = tf.read(table)
    assert network.meetings.rows() == [(2020, "a", "b", 2, 3.5)]
    assert count_rejected_rows(network) == {"weight of 0": 1}
    network.save(tmp_path / "parsed.parquet")
    assert tf.read(tmp_path / "parsed.parquet").meetings.equals(network.meetings)
    assert tf.read(table, weight="none").meetings["weight"].to_list() == [2, 1]
    explicit_weight_network = tf.read(table, weight="n")
    assert explicit_weight_network.meetings["weight"].to_list() == [2, 7]
    assert "empty in 1 of the rows" in join_warnings(explicit_weight_network)


def test_weight_column_with_negative_value_is_ignored():
    network = tf.read([build_call_table(year=2020, weight=[0, 5, 2]), build_call_table(year=2021, weight=[1, 1, -3])])
    assert network.interactions["weight"].to_list() == [1] * 6
    assert "weight =" not in str(tf.inspect(network))
    assert "is a rating and not a weight" in str(tf.inspect(network))
    assert network.to_event_table().collect()["weight_given"].min() == -3


def test_weight_column_with_text_is_ignored_or_rejected():
    assert "does not hold numbers" in join_warnings(tf.read(build_call_table(year=2020, weight="heavy")))
    with pytest.raises(tf.TieframeError, match='row 2: "two" in column "weight" is not a number'):
        tf.read(build_call_table(year=2020, weight=["1", "two", "3"]))


def test_weight_of_overlap_is_minimum_of_stays():
    stays = pl.DataFrame({"user": list("abc"), "place": "x", "start": 0, "end": 9, "weight": [4, 2, 0]})
    assert tf.read(stays).interactions["weight"].to_list() == [2]


@pytest.mark.parametrize(
    ("column", "value", "options"),
    [
        ("duration", 5400, {}),
        ("Duration (min)", "90", {}),
        ("duration", timedelta(minutes=90), {}),
        *(("duration", text, {}) for text in ("1:30:00", "0 days 01:30:00", "1h 30m", "PT1H30M")),
        ("duration", "1:30", {"time_unit": "hour"}),
        ("length_hours", 1.5, {"duration": "length_hours"}),
    ],
)
def test_duration_replaces_end_column(column, value, options):
    network = tf.read(build_call_table(start="2021-04-25 10:00", **{column: value}), **options)
    assert network.to_event_table().collect()["end"].to_list() == [datetime(2021, 4, 25, 11, 30)] * 3


def test_duration_requires_start_and_unambiguous_unit():
    table = build_call_table(time=[0, 60, 120], duration=100)
    assert not tf.read(table).has_spans
    assert tf.read(table, duration="duration").has_spans
    with pytest.raises(
        tf.TieframeError, match='row 1: "1:30" in column "duration" is an invalid or ambiguous duration'
    ):
        tf.read(build_call_table(start=0, duration="1:30"))


@pytest.mark.parametrize("missing_end", ["9999-12-31 23:59:59", "2099-12-31", "infinity", None])
def test_stay_without_end_counts_at_start(missing_end):
    stays = {"user": ["a", "b"], "room": "x", "start": ["2021-01-01", "2021-01-03"], "end": ["2021-01-05", missing_end]}
    network = tf.read(pl.DataFrame(stays), timezone="America/Chicago")
    assert network.counts["snapshots"] == 1
    assert list(count_rejected_rows(network).values()) == [1]


@pytest.mark.parametrize("seed", range(2))
def test_visits_match_brute_force(seed):
    rng = random.Random(seed)
    visits = [(rng.randrange(6), rng.choice("xy"), 10 * rng.randrange(40)) for _ in range(30)]
    table = pl.DataFrame(visits, schema=["user", "place", "t"], orient="row")
    visit_pairs = [
        (*sorted((left[0], right[0])), *sorted((left[2], right[2])), left[1])
        for left, right in combinations(visits, 2)
        if left[1] == right[1]
    ]
    visit_pairs = [pair for pair in visit_pairs if pair[0] != pair[1]]
    expected_within = sorted(
        (source, target, last_time)
        for source, target, first_time, last_time, _ in visit_pairs
        if last_time - first_time <= 30
    )
    assert list_interactions(tf.read(table, within="30 s")) == expected_within
    expected_by_minute = {
        (last_time // 60 * 60, source, target, place)
        for source, target, first_time, last_time, place in visit_pairs
        if first_time // 60 == last_time // 60
    }
    interactions = tf.read(table, snapshot="minute").interactions.select("snapshot", "source", "target")
    assert sorted(interactions.rows()) == sorted(row[:3] for row in expected_by_minute)


def test_thread_forms_event_with_all_attributes():
    posts = {"thread": [1, 1, 2], "author": list("abc"), "year": 2020, "title": ["Kites", "Re: wind", "Boats"]}
    network = tf.read(pl.DataFrame(posts))
    assert network.to_event_table().collect()["attributes"].to_list() == [["kites", "wind"]]
    assert count_rejected_rows(network) == {"visit that meets no other": 1}
    assert "--within" in join_warnings(network)
    assert "still the people at a place in one year" in join_warnings(tf.cut(network, snapshot="2 years"))
    with pytest.raises(tf.TieframeError, match="--within is for visits"):
        tf.read(build_call_table(year=2020), within="1 hour")


def test_within_one_year_includes_consecutive_years():
    visits = pl.DataFrame({"user": list("abcd"), "place": "x", "year": [2019, 2020, 2021, 2023]})
    assert list_tie_labels(tf.read(visits, within="1 year")) == ["a - b", "b - c"]


def test_nested_field_allows_non_object_parent(tmp_path):
    path = write_file(
        tmp_path, "a.jsonl", '{"from": "a", "To": {"Id": "b"}, "t": 5}\n{"from": "b", "To": "", "t": 6}\n'
    )
    assert list_tie_labels(tf.read(path, target="To.Id")) == ["a - b"]


def test_date_components_are_joined():
    table = build_call_table(Year=2021, Month=["4", "Apr", "12.0"], Day=[25, 3, 0], Hour=[17, None, None])
    expected = [datetime(2021, 4, 3), datetime(2021, 4, 25, 17), datetime(2021, 12, 1)]
    assert [row[2] for row in list_interactions(tf.read(table))] == expected
    assert tf.read(table, time="year").timeline.kind == "year"
    assert tf.read(build_call_table(year=2021, month=[4, None, 5])).timeline.kind == "year"
    assert list_interactions(tf.read(build_call_table(year=2021, month=4, day=3, time="17:40")))[0][2] == datetime(
        2021, 4, 3, 17, 40
    )


def test_nested_fields_use_dotted_names(tmp_path):
    posts = [
        {"by": {"login": "a", "geo": {"city": "Oslo"}}, "seen": {"by": [{"login": "b"}, {"login": "c"}]}, "year": 2020},
        {"by": {"login": "b"}, "seen": {"by": [{"login": "c"}]}, "year": 2021},
        {"by": None, "year": 2021},
    ]
    path = write_file(tmp_path, "posts.jsonl", "\n".join(map(json.dumps, posts)))
    endpoint_options = {"source": "by.login", "target": "seen.by.login"}
    for input_data in (path, pl.read_ndjson(path)):
        assert list_tie_labels(tf.read(input_data, **endpoint_options)) == ["a - b", "a - c", "b - c"]
    network = tf.read(path, **endpoint_options, where="\"by\".geo.city = 'Oslo'", tags="by.geo.city")
    assert tf.roles(network, by="by.geo.city").role_shares["group"][-1] == "Oslo"
    assert network.counts["events"] == 1
    with pytest.raises(tf.TieframeError, match=r'Did you mean .*"by.login"'):
        tf.read(path, source="by.logn", target="seen.by.login")


@pytest.mark.parametrize(
    ("keywords", "options", "expected"),
    [
        (["Wind", None, ""], {}, ["boats", "kites"]),
        (["Wind", "Wind", None], {}, ["Wind"]),
        (["Wind", None, None], {"tags": "keywords"}, ["Wind"]),
    ],
)
def test_attributes_fall_back_to_text_when_tags_are_sparse(keywords, options, expected):
    network = tf.read(build_call_table(year=2020, title=["Kites", "Boats", "Kites"], keywords=keywords), **options)
    assert network.vocabulary.to_list() == expected
    assert tf.inspect(network).run["options"]["text"] == ("title" if "kites" in expected else None)
