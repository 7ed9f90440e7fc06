"""`activity`: its tables against literal definitions, its periods, its groups and its findings."""

from dataclasses import replace
from datetime import datetime, timedelta

import duckdb
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import tieframe as tf
from tests.reference import activity_definitions
from tests.support import activity_logs
from tests.support.helpers import assert_same_tables, build_pair_network, run_cli_subprocess
from tieframe.methods.activity.periods import select_periods
from tieframe.sql import find_required_scripts

GROUPS = {"A": "x", "B": "x", "C": "y", "D": "z"}
GROUP_TABLE = pl.DataFrame({"node": list(GROUPS), "team": list(GROUPS.values())})
FINDING_COLUMNS = ["is_overloaded", "is_isolated", "is_rising", "is_silent"]
event_strategy = st.fixed_dictionaries(
    {
        "members": st.lists(st.sampled_from("ABCDE"), min_size=2, max_size=4, unique=True),
        "sent": st.booleans(),
        "period": st.integers(2000, 2005),
        "weight": st.sampled_from([0.1, 1.0, 1000.0]),
    }
)


@pytest.fixture(scope="module")
def connection():
    with duckdb.connect() as connection:
        connection.execute("\n".join(find_required_scripts("tf_node_activity")))
        yield connection


@pytest.fixture(scope="module")
def planted_network():
    messages = activity_logs.generate_messages(0, is_planted=True, last_fraction=0.3)
    return tf.read(messages, nodes=activity_logs.generate_staff(), threads=1)


@pytest.fixture(scope="module")
def planted_results(planted_network):
    return tf.activity(planted_network, by="team")


def assert_rows_equal(table, key_count, expected_rows):
    assert table.height == len(expected_rows)
    for row in table.rows():
        expected = expected_rows[row[:key_count]]
        assert row[key_count : key_count + len(expected)] == pytest.approx(expected)


def get_summary_text(results):
    return " ".join(str(results).split())


def run_activity(events, **options):
    return tf.activity(tf.read(events, nodes=GROUP_TABLE, threads=1, **options.pop("read", {})), by="team", **options)


@settings(max_examples=8)
@given(st.lists(event_strategy, min_size=3, max_size=25))
def test_activity_tables_and_macros_equal_literal_definitions(connection, events):
    network = tf.read(pl.DataFrame(events).rename({"sent": "has_sender", "period": "year"}), nodes=GROUP_TABLE)
    results = tf.activity(network, by="team")
    groups = {f"{end}_group": pl.col(end).replace_strict(GROUPS, default=None) for end in ("source", "target")}
    connection.register("t", network.interactions.with_columns(**groups))
    for table in (results.node_activity, connection.sql("FROM tf_node_activity('t', size := 1)").pl()):
        assert_rows_equal(table, 2, activity_definitions.compute_node_activity(events, GROUPS))
    for table in (results.group_activity, connection.sql("FROM tf_group_activity('t')").pl()):
        assert_rows_equal(table, 3, activity_definitions.compute_group_activity(events, GROUPS))


@pytest.mark.parametrize(
    ("snapshots", "expected_gap"),
    [
        ("DATE '2023-11-01', DATE '2023-12-01', DATE '2024-02-01'", "2024-01-01"),
        ("TIMESTAMP '2024-01-01', TIMESTAMP '2024-01-08', TIMESTAMP '2024-01-22'", "2024-01-15 00:00:00"),
        ("0, 3600, 10800", "7200"),
    ],
)
def test_node_activity_macro_infers_empty_periods(connection, snapshots, expected_gap):
    rows = connection.sql(
        f"WITH log AS (SELECT 'a' AS source, 'b' AS target, unnest([{snapshots}]) AS snapshot) "
        "SELECT period::VARCHAR, sent FROM tf_node_activity('log') WHERE node = 'a'"
    ).fetchall()
    assert [sent for _, sent in rows] == [1, 1, 0, 1] and rows[2][0] == expected_gap


def test_activity_undirected_log_has_no_sent_received_or_reciprocity():
    results = tf.activity(build_pair_network(("A", "B", 2000), ("B", "A", 2001), directed="no"))
    assert results.node_activity.select("events", "sent", "received", "reciprocity").row(0) == (1, None, None, None)
    assert "too few periods" in get_summary_text(results) and "2 events with 1 partner" in str(results.explain("A"))


def test_activity_span_counts_in_each_period_and_once_in_totals():
    spans = pl.DataFrame(
        {
            "source": "A",
            "target": ["B", "C"],
            "start": ["2024-01-30 09:00", "2024-03-01 09:00"],
            "end": ["2024-02-03 17:00", "2024-03-01 17:00"],
        }
    )
    results = run_activity(spans, window="month", read={"snapshot": "day"})
    rows = results.node_activity.filter(node="A").select("events", "new_partner_count", "weight", "external_share")
    assert rows.rows() == [(1, 1, 2, 0), (1, 0, 3, 0), (1, 1, 1, 1)]
    assert results.node_summary.filter(node="A")["events"].item() == 2


def test_activity_mass_event_counts_for_nodes_but_not_in_shares():
    recipients = [["B"]] * 20 + [["C", *(f"n{index}" for index in range(40))]]
    results = run_activity(pl.DataFrame({"sender": "A", "recipients": recipients, "year": 2000}))
    row = results.node_activity.filter(node="A").select("sent", "partner_count", "external_share").row(0)
    assert row == (21, 42, 0)
    assert results.group_activity["other"].to_list() == ["x"] and "41 interactions in mass events" in get_summary_text(
        results
    )


@pytest.mark.parametrize("snapshot", ["week", "year"])
def test_activity_window_month_is_independent_of_snapshot(snapshot):
    mails = pl.DataFrame({"source": "A", "target": "B", "time": ["2024-01-31", "2024-02-01", "2024-04-30"]})
    results = run_activity(mails, window="month", read={"snapshot": snapshot})
    rows = results.node_activity.filter(node="A").select(pl.col("period").dt.month(), "sent").rows()
    assert rows == [(1, 1), (2, 1), (3, 0), (4, 1)]


def test_run_with_window_below_snapshot_skips_only_evolution():
    mails = pl.DataFrame({"source": "A", "target": "B", "time": ["2023-12-31", "2024-02-01"]})
    results = tf.run(tf.read(mails, snapshot="year"), window="month", replicas=2, skip="communities,strength")
    assert results.network_activity["events"].to_list() == [1, 0, 1] and "evolution" not in results.run


@pytest.mark.parametrize(("day_count", "expected_window"), [(5, "day"), (120, "week"), (700, "month"), (9000, "year")])
def test_select_periods_auto_is_calendar_unit(day_count, expected_window):
    times = [datetime(2000, 1, 3) + timedelta(days=day_count) * index / 100 for index in range(100)]
    network = tf.read(pl.DataFrame({"source": range(100), "target": range(1, 101), "time": times}))
    assert select_periods(network, "auto").name == expected_window


def test_activity_refuses_too_large_table(planted_network, monkeypatch):
    with pytest.raises(tf.TieframeError, match=r"periods, and the limit is 100,000\. Pass a longer --window"):
        tf.activity(planted_network, window="minute")
    monkeypatch.setattr("tieframe.methods.activity.parameters.MAX_ROW_COUNT", 1000)
    with pytest.raises(tf.TieframeError, match="rows of node_activity, and the limit is 1,000"):
        tf.activity(planted_network, window="month")


def test_activity_finds_planted_nodes_and_silo(planted_results):
    found = [planted_results.node_summary.filter(flag)["node"].to_list() for flag in FINDING_COLUMNS]
    assert activity_logs.OVERLOADED_NODE in found[0]
    assert found[1:] == [[activity_logs.ISOLATED_NODE], [activity_logs.RISING_NODE], [activity_logs.SILENT_NODE]]
    assert planted_results.group_totals.filter("is_silo")["group"].to_list() == [f"t{activity_logs.SILO_GROUP}"]
    assert "Dec 2022, looks incomplete" in get_summary_text(planted_results)
    assert set(planted_results.charts) >= {"activity", "busiest", "silos"}


@pytest.mark.parametrize("options", [{"mean_burst": 5, "last_fraction": 0.2}, {"growth": 5}, {"growth": 0.2}])
def test_activity_finds_nothing_in_noise(options):
    messages = activity_logs.generate_messages(1, is_planted=False, monthly_rate=2, **options)
    results = tf.activity(tf.read(messages, nodes=activity_logs.generate_staff()), by="team")
    assert results.node_activity_totals.filter(pl.any_horizontal(FINDING_COLUMNS)).is_empty()
    assert not results.group_totals["is_silo"].any()


def test_activity_shards_give_same_tables(planted_network, planted_results, monkeypatch):
    monkeypatch.setattr("tieframe.methods.activity.shards.compute_shard_count", lambda *_, **__: 3)
    assert_same_tables(tf.activity(planted_network, by="team"), planted_results)


def test_activity_anonymized_has_same_figures(planted_network, planted_results):
    anonymous = tf.activity(planted_network, by="team", anonymize=True)
    for name in ("node_activity", "node_activity_totals", "group_activity", "group_totals"):
        tables = (
            results[name].drop("node", "group", "other", strict=False) for results in (anonymous, planted_results)
        )
        assert_frame_equal(*tables, check_row_order=False, check_exact=True)
    assert anonymous.node_activity.equals(anonymous.node_activity.sort("node", "period"))


def test_group_activity_agrees_with_group_mixing_by_input_column():
    papers = pl.DataFrame(
        {
            "authors": [["A", "B"]] * 5 + [["A", "C", "D"], ["C", "D"], ["B", "C"]],
            "venue": ["x"] * 5 + ["y"] * 3,
            "year": [2000, 2001] * 4,
        }
    )
    communities = tf.communities(tf.read(papers), by="venue", algorithms="none")
    results = tf.activity(communities, by="venue")
    assert results.node_activity_totals["group"].to_list() == ["x", "x", "y", "y"]
    expected = [("x", "x", 5, 10 / 13), ("x", "y", 3, 3 / 13), ("y", "x", 3, 3 / 7), ("y", "y", 2, 4 / 7)]
    for table in (communities.group_mixing, results.group_exchange):
        assert table.select("group", "other", "weight", "share").rows() == expected
    totals = results.group_activity.group_by("group", "other", maintain_order=True).agg(pl.sum("weight"))
    assert totals["weight"].to_list() == [5, 3, 3, 2]


def test_activity_groups_are_communities_of_run(demo_run):
    names = demo_run.communities.join(demo_run.community_summary, on="community").select("node", "community", "name")
    assert sorted(demo_run.node_activity_totals.select("node", "group", "group_name").rows()) == sorted(names.rows())


def test_activity_omits_groups_if_communities_exceed_memory_limit(planted_network, monkeypatch):
    monkeypatch.setattr("tieframe.methods.shared.node_groups.PARTITION_BYTES_PER_TIE", 10**12)
    results = tf.activity(replace(planted_network))
    assert "group_activity" not in results and results.node_activity["external_share"].is_null().all()
    assert "would exceed the memory limit" in results.run["notes"][0]


def test_activity_command_writes_tables(tmp_path):
    (tmp_path / "mail.csv").write_text("from,to,date,team\nA,B,2024-01-05,x\nB,A,2024-03-09,x\n")
    process = run_cli_subprocess("activity", "mail.csv", "--window", "month", "--by", "team", "-o", "out", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert pl.read_parquet(tmp_path / "out" / "node_activity.parquet")["sent"].to_list() == [1, 0, 0, 0, 0, 1]
