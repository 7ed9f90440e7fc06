from functools import partial

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tieframe as tf
from tests.reference import expertise_definitions, paper_algorithms
from tests.support.helpers import (
    build_event_network,
    build_pair_network,
    event_list_strategy,
    index_node_roles,
    list_interaction_roles,
)
from tieframe.data import generators


def assert_matches_reference(events, options, **reference_options):
    nodes, interactions, _ = paper_algorithms.classify_roles(events, **reference_options)
    results = tf.roles(build_event_network(events), **options)
    assert index_node_roles(results.node_roles) == nodes
    assert list_interaction_roles(results.interaction_roles) == interactions
    credit_options = options.get("credit", "all"), options.get("keep_solo", False)
    participations = expertise_definitions.collect_participations(events, *credit_options)[0]
    for node, count in results.node_roles.select("node", "attribute_count").rows():
        assert count == len(
            {
                attribute
                for participation in participations[node]
                if participation.is_credited
                for attribute in participation.attributes
            }
        )


@given(event_list_strategy)
def test_roles_defaults_match_reference(events):
    assert_matches_reference(events, {})


@given(
    event_list_strategy,
    st.sampled_from([(25, 75), (10, 60), (33.33, 50), (0, 100), (50, 50), (0, 0)]),
    st.sampled_from([0, 0.3, 1.5]),
    st.fixed_dictionaries(
        {
            "edge_rule": st.sampled_from(["paper", "weak-first"]),
            "credit": st.sampled_from(["all", "sender"]),
            "keep_solo": st.booleans(),
            "min_count": st.integers(1, 4),
        }
    ),
)
def test_roles_options_match_reference(events, percentiles, factor, options):
    rule = partial(paper_algorithms.find_iqr_outliers, low=percentiles[0], high=percentiles[1], factor=factor)
    assert_matches_reference(
        events, {"percentiles": percentiles, "factor": factor, **options}, outliers=rule, **options
    )


@given(event_list_strategy, st.sampled_from([3.5, 1, 0.6745 * 2]))
def test_roles_modified_z_score_matches_reference(events, cutoff):
    rule = partial(paper_algorithms.find_z_score_outliers, cutoff=round(cutoff, 3))
    assert_matches_reference(events, {"outliers": "z-score", "z_cutoff": cutoff}, outliers=rule)


@given(event_list_strategy, st.sampled_from([0, 0.5, 1.5]))
def test_roles_history_matches_reference_at_every_snapshot(events, factor):
    _, _, relevant_by_snapshot = paper_algorithms.classify_roles(
        events, partial(paper_algorithms.find_iqr_outliers, factor=factor)
    )
    results = tf.roles(build_event_network(events), history=True, factor=factor)
    intervals = results.attribute_history.rows()
    roles = results.role_history.select("node", "role", "since", "until").rows()
    for (node, snapshot), relevant in relevant_by_snapshot.items():
        assert sorted(
            attribute
            for interval_node, attribute, since, until in intervals
            if interval_node == node and since <= snapshot < (until or 9999)
        ) == sorted(relevant)
        current_roles = [
            role
            for interval_node, role, since, until in roles
            if interval_node == node and since <= snapshot < (until or 9999)
        ]
        assert (current_roles == ["closure"]) == bool(relevant)
    assert not {(interval_node, attribute, since) for interval_node, attribute, since, _ in intervals} & {
        (interval_node, attribute, until) for interval_node, attribute, _, until in intervals
    }
    assert results.role_moves["count"].sum() == len(roles) - results.node_roles.height


def build_single_pair_network(counts):
    return build_event_network(
        [
            {"members": ["u", "v"], "sent": True, "snapshot": 2000 + year, "attributes": [name]}
            for name, count in counts.items()
            for year in range(count)
        ]
    )


@pytest.mark.parametrize(
    ("counts", "fence", "relevant", "reason"),
    [
        ({"a": 1, "b": 1, "c": 2, "d": 4}, 4.75, [], "no attribute passes"),
        ({"a": 1, "b": 1, "c": 1, "d": 2}, 1.625, ["d"], "recurs above"),
        ({"a": 1, "b": 1, "c": 2, "d": 2, "e": 3, "f": 3, "g": 3, "h": 3, "i": 9}, 4.5, ["i"], "recurs above"),
        ({"a": 1, "b": 1, "c": 2, "d": 3, "e": 6}, 6.0, [], "no attribute passes"),
        ({"a": 50}, 50.0, [], "too few attributes"),
    ],
)
def test_roles_fence_matches_worked_example(counts, fence, relevant, reason):
    row = tf.roles(build_single_pair_network(counts)).node_roles.row(0, named=True)
    assert (row["fence"], row["relevant"]) == (fence, relevant)
    assert reason in row["reason"]


def test_roles_many_shards_match_reference():
    table = generators.generate_coauthorship(600, 4000).events
    events = [
        {"members": authors, "sent": False, "snapshot": year, "attributes": title.split()}
        for authors, year, title, _ in table.rows()
    ]
    nodes, interactions, _ = paper_algorithms.classify_roles(events, visit_all_snapshots=False)
    results = tf.roles(tf.read(table), memory_limit="200MB", threads=2)
    assert (index_node_roles(results.node_roles), list_interaction_roles(results.interaction_roles)) == (
        nodes,
        interactions,
    )


def test_roles_by_scope_each_classifies_groups_separately():
    table = generators.generate_coauthorship(100, 500).events
    joint, separate = (tf.roles(tf.read(table), by="Venue", by_scope=scope) for scope in ("whole", "each"))
    venue = table.filter(venue="venue-2")
    single_venue = tf.roles(tf.read(venue))
    assert (
        separate.role_shares.filter(group="venue-2")["count"].to_list() == single_venue.role_shares["count"].to_list()
    )
    assert index_node_roles(separate.group_roles.filter(group="venue-2")) == index_node_roles(single_venue.node_roles)
    members = joint.node_roles.join(single_venue.node_roles, on="node", how="semi")
    closure_count = joint.role_shares.filter(group="venue-2", level="node", role="closure")["count"].item()
    assert (
        closure_count == members.filter(role="closure").height > single_venue.node_roles.filter(role="closure").height
    )


def test_roles_min_activity_filters_after_classification(papers):
    unfiltered, filtered = tf.roles(papers), tf.roles(papers, min_activity=3)
    retained = unfiltered.node_roles.filter(pl.col("active_snapshots") >= 3)
    assert filtered.node_roles.equals(retained)
    has_both_endpoints = pl.all_horizontal(pl.col("source", "target").is_in(retained["node"].implode()))
    assert filtered.interaction_roles.equals(unfiltered.interaction_roles.filter(has_both_endpoints))
    assert filtered.run["roles"]["nodes_left_out"] == unfiltered.node_roles.height - retained.height > 0
    assert tf.roles(papers, min_activity=99).role_shares["share"].null_count() == 6


def test_roles_exclude_chance_removes_only_ubiquitous_word():
    planted = generators.generate_coauthorship(800, 2000)
    results = tf.roles(tf.read(planted.events), exclude_chance=True, shuffles=5)
    excluded = results.run["roles"]["excluded"]
    assert generators.UBIQUITOUS_WORD in excluded
    assert generators.UBIQUITOUS_WORD not in results.node_roles["relevant"].explode()
    active_nodes = results.node_roles.filter(pl.col("active_snapshots") >= 15).join(
        planted.truth.drop_nulls(), on="node"
    )
    assert active_nodes.height > 10
    assert active_nodes.select(pl.col("relevant").list.contains(pl.col("specialism")).mean()).item() > 0.9
    assert len(excluded) == 1
    shares = results.role_shares.row(0, named=True)
    assert shares["shuffled_share"] < shares["share"]


def test_roles_input_without_attributes_raises():
    with pytest.raises(tf.TieframeError, match="roles need attributes"):
        tf.roles(build_pair_network(("a", "b", 2001)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edge_rule": "strong"}, "paper, weak-first"),
        ({"percentiles": "75,25"}, "two ascending numbers"),
        ({"factr": 1}, 'Did you mean "factor"'),
        ({"snapshot": "day"}, "Pass it to tf.read"),
        ({"by": "venu"}, 'Did you mean "venue"'),
        ({"history": "perhaps"}, "True or False"),
        ({"seed": -1}, "at least 0"),
    ],
)
def test_roles_invalid_option_raises(papers, options, message):
    with pytest.raises(tf.TieframeError, match=message):
        tf.roles(papers, **options)


def test_roles_boolean_option_accepts_strings(papers):
    assert ["role_history" in tf.roles(papers, history=word) for word in ("no", "False", 0, "yes")] == [0, 0, 0, 1]
