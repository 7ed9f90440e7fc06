"""--previous: the snapshot unit and the community numbers are retained, and `changes` lists what differs."""

import shutil
from itertools import combinations

import numpy as np
import polars as pl
import pytest

import tieframe as tf
from tests.support.helpers import DATA_DIRECTORY, FAST_OPTIONS, REPOSITORY_ROOT, build_pair_network
from tieframe.data import generators

NO_STUDY = {"algorithms": "none"}


def build_clique_meetings(groups, years):
    return [(u, v, year) for group in groups for u, v in combinations(group, 2) for year in years]


def get_node_communities(results):
    return dict(results.communities.select("node", "community").rows())


def get_community_members(results):
    return {number: sorted(nodes) for number, nodes in results.communities.group_by("community").agg("node").rows()}


GROUP_A = list(range(100, 122))
GROUP_B = list(range(20, 30))
GROUP_C = list(range(30, 38))
GROUP_D = list(range(40, 46))
INITIAL_MEETINGS = [
    *build_clique_meetings([GROUP_A, GROUP_B, GROUP_C, GROUP_D], [2000, 2001]),
    (100, 20, 2000),
    (21, 30, 2001),
    (31, 40, 2000),
]


@pytest.fixture(scope="module")
def initial_results():
    results = tf.communities(build_pair_network(*INITIAL_MEETINGS), **NO_STUDY)
    assert get_community_members(results) == {0: GROUP_A, 1: GROUP_B, 2: GROUP_C, 3: GROUP_D}
    return results


def test_previous_unchanged_input_has_no_changes_with_another_seed(initial_results):
    updated = tf.communities(build_pair_network(*INITIAL_MEETINGS[::-1]), previous=initial_results, seed=5, **NO_STUDY)
    assert updated.changes.is_empty() and get_node_communities(updated) == get_node_communities(initial_results)
    assert updated.changes.columns == ["level", "kind", "node", "other", "before", "after"]
    assert "Nothing has changed." in str(updated) and "another --seed" in updated.run["notes"][0]


def test_previous_lists_new_lost_and_moved_nodes_and_communities(initial_results):
    new_group = list(range(50, 75))
    meetings = [row for row in INITIAL_MEETINGS if not set(row[:2]) & set(GROUP_D)] + build_clique_meetings(
        [new_group, [*GROUP_C, 29, 38]], range(2002, 2012)
    )
    updated = tf.communities(build_pair_network(*meetings), previous=initial_results, **NO_STUDY)
    # The largest community is new, and does not reuse the number of the lost one.
    assert get_community_members(updated) == {0: GROUP_A, 1: GROUP_B[:-1], 2: [29, *GROUP_C, 38], 4: new_group}
    assert updated.community_summary["community"].to_list() == [4, 0, 2, 1]
    previous_ties, current_ties = ({tuple(sorted(row[:2])) for row in table} for table in (INITIAL_MEETINGS, meetings))
    assert set(updated.changes.rows()) == {
        ("community", "new", None, None, None, "4"),
        ("community", "lost", None, None, "3", None),
        ("node", "move", 29, None, "1", "2"),
        ("node", "new", 38, None, None, "2"),
        *(("node", "new", node, None, None, "4") for node in new_group),
        *(("node", "lost", node, None, "3", None) for node in GROUP_D),
        *(("tie", "new", *tie, None, None) for tie in current_ties - previous_ties),
        *(("tie", "lost", *tie, None, None) for tie in previous_ties - current_ties),
    }
    assert "In the previous results it was in community 1." in str(updated.explain(29))


def test_previous_larger_side_of_split_or_merger_keeps_number(initial_results):
    updated = tf.communities(
        build_pair_network(
            *INITIAL_MEETINGS,
            *build_clique_meetings([GROUP_A[:10], GROUP_A[10:], GROUP_B, GROUP_C + GROUP_D], range(2002, 2060)),
        ),
        previous=initial_results,
        **NO_STUDY,
    )
    assert get_community_members(updated) == {0: GROUP_A[10:], 1: GROUP_B, 2: GROUP_C + GROUP_D, 4: GROUP_A[:10]}


def test_previous_inactive_nodes_do_not_move():
    papers = generators.generate_coauthorship(200, 300, 4, 10, mixing=0.3).events
    baseline = tf.communities(tf.read(papers, until=2009), **NO_STUDY)
    updated = tf.communities(tf.read(papers), previous=baseline, seed=1, **NO_STUDY)
    inactive_nodes = get_node_communities(baseline).keys() - set(papers.filter(year=2010)["authors"].explode())
    assert len(inactive_nodes) > 50 and all(
        get_node_communities(updated)[node] == get_node_communities(baseline)[node] for node in inactive_nodes
    )
    assert updated.run["communities"]["previous"]["agreement_with_fresh"] < 1


def test_previous_snapshot_unit_is_reused_unless_passed():
    events = generators.generate_pair_contacts(12, 300, 2, day_count=30).events
    baseline = tf.ties(tf.read(events, snapshot="3 days"), replicas=1)
    assert tf.read(events).timeline.name == "day"
    updated = tf.communities(tf.read(events), previous=baseline, **NO_STUDY)
    assert updated.run["snapshots"]["unit"] == "3 days" and updated.changes.is_empty()
    assert updated.community_ties["active_snapshots"].equals(baseline.ties["active_snapshots"])
    assert any("no numbers to keep" in note for note in updated.run["notes"])
    weekly = tf.communities(tf.read(events, snapshot="week"), previous=baseline, **NO_STUDY)
    assert weekly.run["snapshots"]["unit"] == "week" and any(
        "another --snapshot" in note for note in weekly.run["notes"]
    )
    with pytest.raises(tf.TieframeError, match="--previous has snapshots by 3 days, which this input cannot have"):
        tf.communities(build_pair_network((1, 2, 2000)), previous=baseline)


def test_previous_lists_changed_classes_and_roles():
    papers = generators.generate_coauthorship(40, 200, 2, 8).events
    options = {**NO_STUDY, **FAST_OPTIONS, "skip": "validate", "shuffles": 0}
    baseline = tf.run(tf.read(papers, until=2005), **options)
    updated = tf.run(tf.read(papers), previous=baseline, **options)
    for table, kind, keys in (("ties", "class", ["source", "target"]), ("node_roles", "role", ["node"])):
        expected = baseline[table].join(updated[table], on=keys).filter(pl.col(kind) != pl.col(f"{kind}_right"))
        listed = updated.changes.filter(kind=kind).select(*["node", "other"][: len(keys)], "before", "after")
        assert expected.height and sorted(listed.rows()) == sorted(expected.select(*keys, kind, f"{kind}_right").rows())


def test_previous_accepts_format_1_directory(tmp_path):
    results_directory = shutil.copytree(REPOSITORY_ROOT / "tests" / "fixtures" / "format-1", tmp_path / "old")
    baseline = tf.open(results_directory)
    updated = tf.communities(
        tf.read(baseline.events.select("members", "has_sender", "time")), previous=results_directory, **NO_STUDY
    )
    assert updated.changes.is_empty() and get_node_communities(updated) == get_node_communities(baseline)
    assert "Community 0, of 2 nodes" in str(baseline.explain(baseline.communities.filter(community=0)["node"][0]))


def test_previous_integer_ids_match_text_ids(initial_results):
    meetings = [
        (str(u), str(v), year)
        for u, v, year in [*INITIAL_MEETINGS, *build_clique_meetings([[*GROUP_D, "guest"]], [2002])]
    ]
    updated = tf.communities(build_pair_network(*meetings), previous=initial_results, **NO_STUDY)
    assert get_node_communities(updated) == {
        str(node): number for node, number in get_node_communities(initial_results).items()
    } | {"guest": 3}


def test_previous_invalid_value_raises(initial_results, tmp_path):
    for previous, cause in (
        (tmp_path, "not a results directory"),
        (initial_results, "shares no node"),
        (np.pi, "not a float"),
    ):
        with pytest.raises(tf.TieframeError, match=f"--previous.*{cause}"):
            tf.communities(build_pair_network(("x", "y", 2000)), previous=previous)
    with pytest.raises(tf.TieframeError, match="--previous needs"):
        tf.run(build_pair_network(*INITIAL_MEETINGS), previous=initial_results, skip="communities")


@pytest.mark.realdata
def test_previous_inactive_podc_authors_keep_their_community():
    network = tf.read(DATA_DIRECTORY / "dblp-acm-sig" / "podc.bib.gz")
    baseline = tf.communities(tf.cut(network, until=2013), **NO_STUDY)
    updated = tf.communities(tf.cut(network, until=2014), previous=baseline, **NO_STUDY)
    inactive_nodes = get_node_communities(baseline).keys() - set(
        network.to_event_table().collect().filter(time=2014)["members"].explode()
    )
    assert (
        len(inactive_nodes) > 1000
        and {node: get_node_communities(updated)[node] for node in inactive_nodes}.items()
        <= get_node_communities(baseline).items()
    )
