"""Tests of the views `node_summary` and `tie_summary`."""

from dataclasses import replace
from pathlib import Path

import polars as pl
import pytest

import tieframe as tf
from tieframe.methods.validate.presenter import ValidatePresenter
from tieframe.model import tie_counts

FIXTURE_DIRECTORY = Path(__file__).parents[2] / "fixtures"
LOG = pl.DataFrame(
    [("a", "b", 2001, 2.0), ("b", "a", 2001, 0.5), ("a", "b", 2004, 1.0), ("c", "b", 2002, 4.0)],
    schema=["source", "target", "year", "weight"],
    orient="row",
)
NODES = pl.DataFrame({"node": ["a", "b", "c"], "label": ["Ana", "Bo", "Cy"], "Interactions": ["x", "y", "z"]})


@pytest.fixture(scope="module")
def network():
    return tf.read(LOG, nodes=NODES, snapshot="year")


@pytest.mark.parametrize("method", [tf.inspect, tf.strength])
def test_summaries_have_counts_and_times_after_any_method(network, method, tmp_path):
    results = method(network).save(tmp_path)
    assert not list(tmp_path.glob("*_summary.parquet"))
    assert [row[:7] for row in results.node_summary.rows()] == [
        ("a", "Ana", "x", 1, 3, 2001, 2004),
        ("b", "Bo", "y", 2, 4, 2001, 2004),
        ("c", "Cy", "z", 1, 1, 2002, 2002),
    ]
    assert results.node_summary.columns[2] == "Interactions_given"
    assert [row[:9] for row in results.sql("FROM tie_summary ORDER BY source").rows()] == [
        ("a", "b", "Ana", "Bo", 3, 3.5, 2, 2001, 2004),
        ("b", "c", "Bo", "Cy", 1, 4.0, 1, 2002, 2002),
    ]
    assert results.tie_summary["target_Interactions"].to_list() == ["y", "z"]
    assert {"node_summary", "tie_summary"} <= set(results.sql("SHOW TABLES")["name"])


def test_node_summary_has_zero_counts_for_node_without_interactions(network):
    results = tf.inspect(network)
    results = results.with_tables(nodes=pl.concat([results.nodes, pl.DataFrame({"node": ["d"]})], how="diagonal"))
    assert results.node_summary.row(3) == ("d", None, None, 0, 0, None, None)


def test_tie_counts_are_equal_in_shards(network, monkeypatch):
    expected = tie_counts.build_tie_counts(network).collect()
    monkeypatch.setattr(tie_counts, "BYTES_PER_TIE", network.limits.data_memory_bytes // 4)
    chunks = list(tie_counts.build_tie_counts(replace(network)))
    assert len(chunks) == 2
    assert pl.concat(chunks).equals(expected)


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_summaries_of_stored_formats_join_their_tables(name, tmp_path):
    results = tf.open(FIXTURE_DIRECTORY / name)
    columns = ["node", "role", "community", "betweenness"]
    expected = results.node_roles.join(results.communities, on="node").join(results.node_metrics, on="node")
    assert results.node_summary[columns].sort("node").equals(expected[columns].sort("node"))
    assert results.node_summary["partner_count"].sum() == 2 * results.ties.height
    assert results.tie_summary["interactions"].sum() == results.interaction_roles.height
    assert (
        results.tie_summary[results.ties.columns].sort("source", "target").equals(results.ties.sort("source", "target"))
    )
    assert pl.read_parquet(results.export(tmp_path / "ties.parquet", "tie_summary")).equals(results.tie_summary)
    assert pl.read_csv(results.export(tmp_path / "nodes.csv", "node_summary")).columns == results.node_summary.columns
    assert results.to_igraph("tie_summary").ecount() == results.ties.height


def test_summaries_prefix_name_that_earlier_method_has(monkeypatch):
    results = tf.open(FIXTURE_DIRECTORY / "format-2")
    monkeypatch.setattr(ValidatePresenter, "get_node_columns", lambda _: results.nodes.select("node", role=7))
    monkeypatch.setattr(ValidatePresenter, "get_tie_columns", lambda _: results.ties.select("source", "target", role=7))
    for summary in (results.node_summary, results.tie_summary):
        assert summary["role"].dtype == pl.String
        assert set(summary["validate_role"]) == {7}
