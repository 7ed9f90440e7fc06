"""--bipartite, and the presentation of two-mode networks."""

import polars as pl
import pytest

import tieframe as tf
from tieframe.core.errors import InputError, OptionError
from tieframe.results.methods_paragraph import format_methods_paragraph
from tieframe.results.presenter import get_presenters

RATINGS = pl.DataFrame({"user": [0, 1, 1, 0, 2], "item": [0, 1, 0, 1, 7], "year": [2001, 2002, 2003, 2003, 2003]})


def read_ratings(ratings=RATINGS, **options):
    return tf.read(ratings, source="user", target="item", bipartite=True, **options)


def list_pairs(network):
    return sorted(network.interactions.select("source", "target").rows())


def test_bipartite_shared_ids_are_prefixed():
    network = read_ratings()
    assert list_pairs(network) == sorted((f"user:{user}", f"item:{item}") for user, item, _ in RATINGS.rows())
    assert all(node.startswith(f"{kind}:") for node, kind in network.nodes.select("node", "kind").rows())
    assert network.is_two_mode
    assert network.provenance.merged_names.is_empty()


def test_bipartite_disjoint_ids_are_unchanged():
    network = read_ratings(RATINGS.with_columns(pl.col("item") + 10))
    assert network.nodes.rows() == [(0, "user"), (1, "user"), (2, "user"), (10, "item"), (11, "item"), (17, "item")]


def test_bipartite_shared_placeholder_adds_no_prefix():
    ratings = pl.DataFrame({"user": ["a", "unknown", "a", None], "item": ["x", "x", "unknown", "x"], "year": 2001})
    assert list_pairs(read_ratings(ratings)) == [("a", "x")]


def test_bipartite_target_lists():
    ratings = pl.DataFrame({"user": ["a"], "item": [["a", "b"]], "year": 2001})
    assert list_pairs(read_ratings(ratings)) == [("user:a", "item:a"), ("user:a", "item:b")]


def test_bipartite_requires_source_and_target():
    with pytest.raises(OptionError, match="--bipartite requires a source and a target"):
        tf.read(pl.DataFrame({"members": [["a", "b"]], "year": [2001]}), bipartite=True)


@pytest.mark.parametrize(
    ("options", "expected_nodes"),
    [
        ({"exclude": ["user:0"]}, "item:0 item:1 item:7 user:1 user:2"),
        ({"exclude": ["0"]}, "item:1 item:7 user:1 user:2"),
        ({"aliases": pl.DataFrame({"alias": ["user:2"], "node": ["user:1"]})}, "item:0 item:1 item:7 user:0 user:1"),
        ({"aliases": pl.DataFrame({"alias": [7], "node": [1]})}, "item:0 item:1 user:0 user:1 user:2"),
    ],
)
def test_bipartite_side_tables(options, expected_nodes):
    assert read_ratings(**options).nodes["node"].to_list() == expected_nodes.split()


def test_bipartite_alias_across_kinds_is_refused():
    with pytest.raises(InputError, match="is in both columns"):
        read_ratings(aliases=pl.DataFrame({"alias": ["user:0"], "node": ["item:0"]}))


@pytest.mark.parametrize("id_column", [{"node": ["item:0"]}, {"item": [0]}])
def test_bipartite_node_table(id_column):
    nodes = read_ratings(nodes=pl.DataFrame({**id_column, "label": ["Dune"], "kind": ["book"]})).nodes
    assert nodes.filter(label="Dune").select("node", "kind", "kind_given").rows() == [("item:0", "item", "book")]


def test_two_mode_presentation_counts_each_kind():
    results = tf.inspect(read_ratings(RATINGS.with_columns(pl.col("item").clip(0, 1))))
    assert results.run["two_mode"] == {"sources": 3, "targets": 2}
    for text in (str(results), format_methods_paragraph(results)):
        assert "3 “user” nodes and 2 “item” nodes" in text
        assert "people" not in text
    assert "user:0" in str(results.explain("user:0"))


def test_two_mode_presentation_hides_column_names_under_anonymize():
    results = tf.inspect(read_ratings(anonymize=True))
    assert "3 source nodes and 3 target nodes" in str(results)
    assert "user" not in str(results.run)


@pytest.mark.parametrize(("is_bipartite", "expected_text"), [(True, "12 nodes"), (False, "12 people")])
def test_format_node_count_uses_noun_of_network(is_bipartite, expected_text):
    (presenter,) = get_presenters(tf.inspect(tf.read(RATINGS, source="user", target="item", bipartite=is_bipartite)))
    assert presenter.format_node_count(12) == expected_text
