"""Tests of the method `centrality`."""

from datetime import datetime, timedelta

import networkx as nx
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tieframe as tf
from tests.reference import centrality as reference
from tests.support.helpers import run_cli_subprocess
from tests.support.planted_ranks import generate_ranked_log, measure_rank_coverage
from tieframe.methods.centrality import parameters

EVENTS = st.lists(
    st.tuples(
        st.lists(st.sampled_from("abcdefghijkl"), min_size=2, max_size=4, unique=True), st.sampled_from([1, 2.5])
    ),
    min_size=1,
    max_size=14,
)


def read_events(events):
    rows = [(members, float(weight), index % 9) for index, (members, weight) in enumerate(events)]
    table = pl.DataFrame(rows, schema=["members", "weight", "step"], orient="row")
    return tf.read(table, members="members", weight="weight")


def assert_equals_reference(events, **options):
    table = tf.centrality(read_events(events), resamples=1, **options).node_centrality
    graph = reference.build_weighted_graph(events)
    for column, expected in reference.compute_centralities(graph).items():
        assert dict(table.select("node", column).rows()) == pytest.approx(expected, abs=1e-8)
    impacts = table.select("node", "removal_impact").drop_nulls()
    assert impacts.height == min(table.height, parameters.REMOVAL_CANDIDATE_COUNT)
    for node, impact in impacts.rows():
        assert impact == pytest.approx(reference.compute_removal_impact(graph, node))
    assert table.select(pl.col("betweenness_rank").is_between("rank_low", "rank_high").all()).item()


@pytest.fixture(scope="module")
def messages():
    return generate_ranked_log(60, 0)[0]


@settings(max_examples=15)
@given(EVENTS)
def test_centrality_equals_networkx(events):
    assert_equals_reference(events)


def test_centrality_splits_equal_paths_in_batches_and_workers(monkeypatch):
    monkeypatch.setattr(parameters, "MAX_BATCH_NODES", 5)
    monkeypatch.setattr(parameters, "TARGET_SHARD_COST", 2000)
    graph = nx.disjoint_union_all([nx.grid_2d_graph(4, 5), nx.path_graph(2), nx.cycle_graph(4)])
    assert_equals_reference([([f"n{source}", f"n{target}"], 1) for source, target in graph.edges], threads=1)


def test_centrality_broadcast_in_one_row_per_recipient_is_one_message(messages):
    recipients = pl.concat([messages["source"], messages["target"]]).unique()
    broadcast = pl.DataFrame({"source": 99, "target": recipients, "time": messages["time"][0]})
    network = tf.read(pl.concat([messages, broadcast], how="vertical_relaxed"))
    sender = tf.centrality(network, resamples=1).node_centrality.row(-1, named=True)
    assert (sender["partner_count"], sender["weighted_degree"], sender["weighted_betweenness"]) == (
        len(recipients),
        1,
        0,
    )


@pytest.mark.parametrize("options", [{}, {"events_per_tie": 100, "burst_size": 5}, {"wave_count": 3, "burst_size": 5}])
def test_rank_interval_covers_true_rank(options):
    nodes = pl.concat(measure_rank_coverage(*generate_ranked_log(50, seed, **options)) for seed in range(3))
    assert 0.8 <= nodes["is_covered"].mean() <= 0.98
    assert (nodes["rank_high"] - nodes["rank_low"]).mean() < 25


def test_rank_interval_is_wide_if_weight_comes_from_one_burst():
    def get_interval(minutes_apart):
        start = datetime(2020, 1, 1)
        rows = [(end, "steady", start + timedelta(days=day)) for day in range(0, 360, 9) for end in "ab"]
        rows += [
            (end, "other", start + timedelta(minutes=minutes_apart * index)) for index in range(90) for end in "ab"
        ]
        rows += [("x", "y", start + timedelta(hours=hour)) for hour in range(0, 8640, 2)]
        rows += [("a", "c", start), ("b", "d", start)]
        network = tf.read(pl.DataFrame(rows, schema=["source", "target", "time"], orient="row"))
        return tf.centrality(network).node_centrality.filter(node="other").select("rank_low", "rank_high").row(0)

    assert get_interval(minutes_apart=4 * 24 * 60) == (3, 3)
    assert get_interval(minutes_apart=1)[1] > 3


def test_centrality_from_sample_is_marked_and_close(messages):
    network = tf.read(messages)
    exact = tf.centrality(network, resamples=1).node_centrality
    results = tf.centrality(network, sources=30, resamples=1)
    sampled = results.node_centrality
    assert sampled["estimated"].all() and not exact["estimated"].any()
    assert "estimates from 30 sampled sources" in " ".join(str(results).split())
    assert pl.select(pl.corr(exact["weighted_betweenness"], sampled["weighted_betweenness"])).item() > 0.95
    assert (sampled["removal_impact"] / exact["removal_impact"]).mean() == pytest.approx(1, abs=0.1)


def test_centrality_is_independent_of_row_order_and_pseudonyms(messages):
    events = messages.with_columns(weight=(pl.col("time") % 7 + 1) / 10)
    expected = tf.centrality(tf.read(events), resamples=3).node_centrality
    assert tf.centrality(tf.read(events.reverse()), resamples=3).node_centrality.equals(expected)
    anonymized = tf.centrality(tf.read(events), resamples=3, anonymize=True).node_centrality
    assert anonymized.drop("node").sort(pl.all()).equals(expected.drop("node").sort(pl.all()))


def test_centrality_command_names_connector(tmp_path):
    path = tmp_path / "calls.csv"
    path.write_text("source,target,year\nAna,Bo,2020\nBo,Cy,2020\n")
    process = run_cli_subprocess("centrality", path, "-o", tmp_path / "out")
    assert "Bo lies most often on the shortest paths between others. Bo is clearly first." in process.stdout
    results = tf.open(tmp_path / "out")
    assert "loses 100.0% of its efficiency" in " ".join(str(results.explain("Bo")).split())
    assert results.node_summary["betweenness_rank"].to_list() == [2, 1, 2]
    assert results.to_networkx().nodes["Bo"]["weighted_degree"] == 2
    assert results.chart("connectors").to_dict()["title"]["text"] == ["The leading connectors"]
