"""Mass events in `communities` and `evolution`. The expected results are those of the same log without them."""

from datetime import datetime, timedelta
from functools import cache
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tieframe as tf
from tieframe.methods.shared.partitioning.consensus import NO_COMMUNITY
from tieframe.methods.shared.partitioning.ordinary_subnetwork import assign_unlabeled_members

GROUP_SIZES = (18, 15, 14, 13)
KNOWN_NODES = [f"n{index:02}" for index in range(sum(GROUP_SIZES))]
STRANGERS = [f"n{index:02}x" for index in range(40)]
"""Their ids sort between those of `KNOWN_NODES`, so they shift the node codes."""
START_TIME = datetime(2024, 1, 1)
DAY_COUNT = 20
EVENT_TIME = START_TIME + timedelta(days=10, seconds=30)
SCHEMA = {"members": pl.List(pl.String), "time": pl.Datetime}


def generate_contacts(mixing=0.1):
    rng = np.random.default_rng(0)
    groups = np.split(np.array(KNOWN_NODES), np.cumsum(GROUP_SIZES)[:-1])
    rows = []
    for minute in rng.choice(DAY_COUNT * 24 * 60, 1500, replace=False):
        candidates = KNOWN_NODES if rng.random() < mixing else groups[rng.integers(len(groups))]
        rows.append((rng.choice(candidates, 2, replace=False).tolist(), START_TIME + timedelta(minutes=int(minute))))
    return pl.DataFrame(rows, SCHEMA, orient="row")


def read_with_events(*member_lists, time=EVENT_TIME, mixing=0.1):
    events = pl.DataFrame([(list(members), time) for members in member_lists], SCHEMA, orient="row")
    return tf.read(pl.concat([generate_contacts(mixing), events]), snapshot="day", threads=1)


def detect_communities(network, **options):
    return tf.communities(network, algorithms="none", threads=1, **options)


@cache
def get_baseline_communities():
    return detect_communities(read_with_events())


@cache
def get_baseline_evolution():
    return tf.evolution(read_with_events(), threads=1)


def filter_nodes(table, nodes):
    return table.filter(pl.col("node").is_in(nodes))


def test_communities_event_of_strangers_forms_separate_community():
    expected = get_baseline_communities()
    results = detect_communities(read_with_events([*STRANGERS, KNOWN_NODES[0]]))
    assert expected.community_summary["size"].to_list() == list(GROUP_SIZES)
    assert_frame_equal(filter_nodes(results.communities, KNOWN_NODES), expected.communities)
    assert_frame_equal(filter_nodes(results.memberships, KNOWN_NODES), expected.memberships)
    assert_frame_equal(results.community_summary.tail(-1), expected.community_summary)
    for key in ("structure", "resolution", "modularity"):
        assert results.run["communities"][key] == expected.run["communities"][key]
    assert results.community_summary.row(0)[:5] == (4, 40, None, None, "mass event: n00x's group")
    assert filter_nodes(results.memberships, STRANGERS).rows() == [(node, 4, 1.0, True, None) for node in STRANGERS]
    assert results.community_ties.height == expected.community_ties.height + 41 * 40 // 2
    assert "only in mass events" in " ".join(str(results.explain(STRANGERS[0])).split())


@pytest.mark.parametrize("has_pair_rows", [False, True])
def test_communities_assembly_guest_joins_most_frequent_community(has_pair_rows):
    members = [*KNOWN_NODES[10:], *STRANGERS[:2]]
    results = detect_communities(read_with_events(*(combinations(members, 2) if has_pair_rows else [members])))
    assert_frame_equal(filter_nodes(results.communities, KNOWN_NODES), get_baseline_communities().communities)
    assert filter_nodes(results.communities, STRANGERS).rows() == [(node, 1, None) for node in STRANGERS[:2]]


def test_communities_mass_event_does_not_create_structure():
    results = detect_communities(read_with_events(STRANGERS, mixing=1))
    assert results.run["communities"]["structure"]["found"] is False
    assert results.community_summary["size"].to_list() == [100]


def test_communities_previous_keeps_numbers_across_mass_events():
    first_update = detect_communities(read_with_events(KNOWN_NODES, STRANGERS), previous=get_baseline_communities())
    assert first_update.changes.filter(kind="move").is_empty()
    assert first_update.changes.filter(level="community").select("kind", "after").rows() == [("new", "4")]
    network = read_with_events(KNOWN_NODES, [*STRANGERS, "newcomer"], STRANGERS[:2])
    second_update = detect_communities(network, previous=first_update)
    node_changes = second_update.changes.filter(pl.col("level") != "tie")
    assert node_changes.select("kind", "node", "after").rows() == [("new", "newcomer", "4")]


def test_assign_unlabeled_members_joins_overlapping_events():
    events = [[0, 1, 2, 3], [0, 4, 5, 6, 7], [5, 6, 8], [1, 9]]
    labels = {0: 1, 1: 0, 2: 0}
    rows = [(event, node, 0, labels.get(node, NO_COMMUNITY)) for event, nodes in enumerate(events) for node in nodes]
    members = pl.DataFrame(rows, ["event", "node", "snapshot", "label"], orient="row")
    assignments = assign_unlabeled_members(members, 2, pl.int_range(10, eager=True))
    assert dict(assignments.rows()) == {3: 0, 4: 2, 5: 2, 6: 2, 7: 2, 8: 2, 9: 3}


def test_evolution_mass_events_are_not_reported_as_changes():
    expected = get_baseline_evolution()
    results = tf.evolution(read_with_events([*KNOWN_NODES[10:], "guest"], STRANGERS), threads=1)
    for name in ("community_events", "moves", "community_flows", "community_periods"):
        assert_frame_equal(results[name], expected[name])
    history = results.community_history
    assert_frame_equal(filter_nodes(history, KNOWN_NODES), expected.community_history)
    event_day = START_TIME + timedelta(days=10)
    assert filter_nodes(history, ["guest", "n00x"]).drop("is_timeless").rows() == [
        ("guest", 1, event_day, None, event_day),
        ("n00x", 4, event_day, None, event_day),
    ]
    assert results.community_lives["nodes"].to_list() == [18, 16, 14, 13, 40]
    assert results.run["evolution"]["communities"] == 5
    assert filter_nodes(results.tie_spells.rename({"source": "node"}), STRANGERS).height == 40 * 39 // 2
    assert "40 nodes in all" in str(results.explain("community 4"))


def test_evolution_mass_event_alone_in_second_snapshot_is_unsupported():
    events = generate_contacts().with_columns(time=pl.col("time").dt.replace(day=1))
    events = pl.concat([events, pl.DataFrame([(STRANGERS, EVENT_TIME)], SCHEMA, orient="row")])
    with pytest.raises(tf.TieframeError, match="except mass events"):
        tf.evolution(tf.read(events, snapshot="day"))
