import time
from dataclasses import replace

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

import tieframe as tf
from tests.support.helpers import FAST_OPTIONS, FAST_STUDY_OPTIONS, build_pair_network, write_file
from tieframe.data import generators
from tieframe.graphs.coarsening import assign_supernodes
from tieframe.graphs.detection import ALGORITHMS, detect_communities
from tieframe.graphs.graph import Graph
from tieframe.graphs.measures import compute_modularity, describe_communities, describe_graph
from tieframe.graphs.partition_similarity import compute_partition_similarity
from tieframe.methods.communities.options import CommunitiesOptions
from tieframe.methods.communities.plan import build_study_plan
from tieframe.methods.shared.partitioning.consensus import compute_coassignment_rates, compute_median_partition
from tieframe.methods.shared.partitioning.refinement import refine_partition
from tieframe.runtime import subprocess_pool

SINGLE_RUN_OPTIONS = {**FAST_OPTIONS, "repeats": 1, "algorithms": "louvain"}


def from_networkx(reference_graph):
    return Graph(len(reference_graph), *np.array(sorted(reference_graph.edges), np.int32).T)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 7)), min_size=2, max_size=200))
def test_partition_similarity_equals_scikit_learn_and_igraph(label_pairs):
    import igraph

    left, right = np.array(label_pairs).T
    assert compute_partition_similarity(left, right) == pytest.approx(
        {
            "nmi": metrics.normalized_mutual_info_score(left, right),
            "ami": metrics.adjusted_mutual_info_score(left, right),
            "rand": metrics.rand_score(left, right),
            "adjusted_rand": metrics.adjusted_rand_score(left, right),
            "split_join": igraph.compare_communities(left.tolist(), right.tolist(), "split-join"),
        },
        abs=1e-9,
    )


def test_ami_of_large_communities_equals_scikit_learn():
    rng = np.random.default_rng(0)
    left = rng.integers(3, size=6000)
    right = np.where(rng.random(6000) < 0.2, left, rng.integers(5, size=6000))
    assert compute_partition_similarity(left, right)["ami"] == pytest.approx(
        metrics.adjusted_mutual_info_score(left, right), abs=1e-9
    )


def test_graph_measures_equal_networkx():
    reference_graph = nx.disjoint_union(nx.karate_club_graph(), nx.path_graph(5))
    graph = from_networkx(reference_graph)
    labels = np.arange(39) // 10
    groups = [set(np.flatnonzero(labels == label).tolist()) for label in range(4)]
    weighted = graph.with_weights(
        np.array([reference_graph.edges[edge].get("weight", 1) for edge in sorted(reference_graph.edges)])
    )
    assert compute_modularity(graph, labels) == pytest.approx(
        nx.community.modularity(reference_graph, groups, weight=None)
    )
    assert compute_modularity(weighted, labels) == pytest.approx(nx.community.modularity(reference_graph, groups))
    assert describe_communities(graph, labels)["conductance"].to_list() == pytest.approx(
        [nx.conductance(reference_graph, group) for group in groups]
    )
    expected = (39, 82, nx.density(reference_graph), 17, nx.transitivity(reference_graph), 2)
    assert tuple(describe_graph(graph).values()) == pytest.approx(expected)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_detection_finds_cliques_in_disconnected_graph(algorithm):
    reference_graph = nx.disjoint_union_all(
        [nx.barbell_graph(8, 0), nx.complete_graph(6), nx.empty_graph(2), nx.path_graph(2)]
    )
    assert (
        compute_partition_similarity(
            detect_communities(from_networkx(reference_graph), algorithm, 1), np.repeat(range(6), [8, 8, 6, 1, 1, 2])
        )["nmi"]
        == 1
    )


@pytest.mark.parametrize(
    "reference_graph", [nx.karate_club_graph(), nx.planted_partition_graph(5, 50, 0.3, 0.02, seed=1)]
)
def test_leading_eigenvector_equals_igraph_on_connected_graph(reference_graph):
    expected = from_networkx(reference_graph).to_igraph().community_leading_eigenvector().membership
    assert (
        compute_partition_similarity(
            detect_communities(from_networkx(reference_graph), "leading-eigenvector", 0), np.array(expected)
        )["nmi"]
        == 1
    )


def test_detection_isolated_cliques_do_not_change_other_communities():
    """Beside so many ties, one tie between two triangles is far more than chance gives. Alone they stay apart."""
    reference_graph = nx.disjoint_union_all([nx.barbell_graph(3, 0), *[nx.complete_graph(3)] * 400])
    for algorithm in ("louvain", "leiden", "greedy-modularity"):
        assert (
            compute_partition_similarity(
                detect_communities(from_networkx(reference_graph), algorithm, 0), np.maximum(np.arange(1206) // 3, 1)
            )["nmi"]
            == 1
        )


def test_greedy_modularity_keeps_leaves_with_their_hub():
    reference_graph = nx.disjoint_union_all([nx.star_graph(1200), nx.star_graph(1200)])
    reference_graph.add_edge(0, 1201)
    assert (
        compute_partition_similarity(
            detect_communities(from_networkx(reference_graph), "greedy-modularity", 0), np.arange(2402) // 1201
        )["nmi"]
        == 1
    )


def test_coarsening_contracts_dominated_nodes_unless_hub_joins_groups():
    teams = nx.ring_of_cliques(30, 6)
    graph = assign_supernodes(from_networkx(teams))
    assert (graph.supernodes // 6 == np.arange(180) // 6).all() and len(set(graph.supernodes)) == 60
    teams = nx.disjoint_union_all([nx.complete_graph(10)] * 4)
    teams.add_edges_from((node, 40) for node in range(40))
    graph = assign_supernodes(from_networkx(teams))
    assert (
        set(graph.supernodes) == {40}
        and compute_partition_similarity(detect_communities(graph, "leiden", 0)[:40], np.arange(40) // 10)["nmi"] == 1
    )


@pytest.mark.parametrize("algorithm", ["leiden", "louvain"])
def test_coarsening_internal_ties_count_in_null_model(algorithm):
    graph = from_networkx(nx.barbell_graph(6, 0))
    graph = replace(graph, supernodes=np.repeat([5, 6], 6))
    for resolution, count in ((0.05, 1), (0.1, 2)):  # The two gain by joining at a resolution under 2 / 31.
        assert len(set(detect_communities(graph, algorithm, 0, resolution))) == count


def test_median_partition_corrects_single_run_errors():
    truth = np.repeat([0, 1], 5)
    runs = [np.where(np.arange(10) == mislabeled_node, 1 - truth, truth) for mislabeled_node in (0, 1, 2, 9)]
    assert compute_median_partition(from_networkx(nx.complete_graph(10)), runs).tolist() == truth.tolist()
    assert compute_coassignment_rates(truth, runs)[[0, 4]].tolist() == [(0 + 3 + 3 + 4) / 16, (3 + 3 + 3 + 4) / 16]


@pytest.mark.parametrize(
    ("planted", "min_ami"),
    [
        (generators.generate_pair_contacts(150, 8000, 6, mixing=0.7), 0.95),
        (generators.generate_pair_contacts(600, 3500, 10, mixing=0.3), 0.9),
        (generators.generate_pair_contacts(150, 8000, 6, mixing=0.5, repeat_fraction=0.6), 0.9),
        (generators.generate_coauthorship(300, 900, 6), 0.85),
        (generators.generate_campus_stays(100, 14), 0.99),
    ],
    ids=["noisy", "sparse", "standing pairs", "papers", "stays"],
)
def test_recommended_partition_recovers_planted_groups(planted, min_ami):
    network = tf.read(planted.events)
    results = tf.communities(network, truth=planted.truth, algorithms="none")
    assert results.communities["node"].equals(network.nodes["node"])
    score = metrics.adjusted_mutual_info_score(results.communities["truth"], results.communities["community"])
    assert results.truth_scores["ami"][0] == pytest.approx(score) and score >= min_ami


def test_communities_recurring_member_sets_are_found():
    events = [{"members": list(range(8 * team, 8 * team + 8)), "year": 2000 + n} for team in range(6) for n in range(5)]
    results = tf.communities(tf.read(pl.DataFrame(events)), algorithms="none")
    assert results.communities["community"].to_list() == [node // 8 for node in range(48)]


def test_communities_tiny_network_is_partitioned():
    results = tf.communities(
        build_pair_network(*((u, v, 2000) for u, v in nx.barbell_graph(3, 0).edges)), **SINGLE_RUN_OPTIONS
    )
    assert results.communities["community"].to_list() == [0, 0, 0, 1, 1, 1]


def test_study_scores_four_networks_on_same_nodes(full_run):
    ties = dict(full_run.network_stats.select("network", "ties").rows())
    assert ties["filtered"] == ties["control"] == ties["original"] - ties["residual"] == full_run.filtered_ties.height
    assert full_run.community_scores["runs"].to_list() == [2] * 8
    runs = full_run.community_runs.filter(network="filtered", algorithm="louvain")["modularity"]
    scores = full_run.community_scores.filter(network="filtered", algorithm="louvain")
    assert scores.select("modularity", "modularity_sd").row(0) == pytest.approx((runs.mean(), runs.std()), abs=1e-9)
    assert full_run.truth_scores["nodes"].n_unique() == full_run.agreement["nodes"].n_unique() == 1
    assert full_run.truth_scores.filter(network="filtered")["with_a_tie"][0] < 1


def test_study_compares_filters_at_equal_tie_count_and_reports_effect(full_run):
    rows, facts = full_run.filter_comparison, full_run.run["communities"]["filter_effect"]
    assert rows["filter"].to_list() == [
        "none",
        "local",
        "recast",
        "significant",
        "disparity",
        "persistence",
        "roles",
        "control",
    ]
    assert rows["ties"].to_list() == [full_run.ties.height] + [full_run.filtered_ties.height] * 7
    scores = full_run.truth_scores.filter(pl.col("algorithm") != "recommended")
    before, after = (scores.filter(network=name)["ami"].mean() for name in ("original", "filtered"))
    assert facts == {"measure": "ami", "before": pytest.approx(before), "after": pytest.approx(after)}
    verdict = "helped" if after > before else "did harm"
    assert f"The filter {verdict}: AMI against the truth is {after:.3f} with it" in " ".join(str(full_run).split())
    assert "filters" in full_run.charts


@pytest.mark.parametrize("options", [{"replicas": 3}, {"filter": "disparity", **FAST_OPTIONS}])
def test_study_without_truth_scores_filter_on_held_out_snapshots(options):
    network = tf.read(generators.generate_pair_contacts(40, 1500, 4).events)
    found = tf.communities(network, algorithms="louvain", repeats=1, **options)
    table, key, none = ("filter_comparison", "filter", "none") if "filter" in options else ("calibration", "p_rand", 1)
    scores, effect = (
        dict(found[table].select(key, "held_out_modularity").rows()),
        found.run["communities"]["filter_effect"],
    )
    assert effect["before"] == scores.pop(none) and effect["after"] in scores.values()
    assert f"held-out snapshots is {effect['after']:.3f} with it" in " ".join(str(found).split())


def test_study_plan_shrinks_with_size_and_reports_skipped_algorithms(monkeypatch):
    network = tf.read(generators.generate_pair_contacts(40, 600, 4).events)
    monkeypatch.setattr("tieframe.graphs.search_profile.MAX_SMALL_TIE_COUNT", 100)
    short = tf.communities(network, **FAST_OPTIONS)
    whole = tf.communities(short, algorithms="paper", repeats=1)
    assert "p_rand_curve" not in short and "filter_comparison" not in short
    assert "leaves out p_rand_curve, filter_comparison" in short.run["notes"][-1]
    assert "p_rand_curve" in whole and "filter_comparison" in whole and whole.communities.equals(short.communities)
    assert build_study_plan(CommunitiesOptions(), 300_000).algorithms == ["louvain", "leiden"]
    assert len(build_study_plan(CommunitiesOptions(algorithms="paper"), 300_000).algorithms) == 5


def test_truth_is_scored_on_shared_nodes_and_does_not_change_partition(tmp_path):
    planted = generators.generate_pair_contacts(60, 2000, 3)
    truth = write_file(tmp_path, "truth.txt", "".join(f"{n}\tclass {n % 3}\tF\r\n" for n in range(15, 80)))
    network = tf.read(planted.events)
    results = tf.communities(network, truth=truth, **SINGLE_RUN_OPTIONS)
    assert results.truth_scores.select("nodes", "coverage", "ami").row(0) == (45, 0.75, 1.0)
    assert "45 nodes in both (75.0% of the network, and 65 listed)" in " ".join(str(results).split())
    assert results.communities.drop("truth").equals(tf.communities(network, **SINGLE_RUN_OPTIONS).communities)
    with pytest.raises(tf.TieframeError, match="names no node"):
        tf.communities(network, truth={"nobody": "x"})


def test_truth_from_uses_most_frequent_value():
    events = [("a", "b", 2000, "x"), ("a", "c", 2001, "y"), ("a", "d", 2001, "y"), ("b", "c", 2002, "z")]
    network = tf.read(pl.DataFrame(events, schema=["source", "target", "year", "venue"], orient="row"))
    assert tf.communities(network, truth_from="venue", **SINGLE_RUN_OPTIONS).communities["truth"].to_list() == [
        "y",
        "x",
        "y",
        "y",
    ]


def test_study_records_timeout_and_runs_other_algorithms(monkeypatch):
    def call(function, *arguments, timeout_seconds=None):
        """One algorithm never ends, and the others have all the time that they need."""
        is_slow = function is detect_communities and arguments[1] == "edge-betweenness"
        return real(time.sleep, 1e6, timeout_seconds=timeout_seconds) if is_slow else real(function, *arguments)

    real = subprocess_pool.run_in_subprocess
    monkeypatch.setattr(subprocess_pool, "run_in_subprocess", call)
    network = tf.read(generators.generate_pair_contacts(60, 1000, 3).events)
    found = tf.communities(
        network, **{**FAST_STUDY_OPTIONS, "algorithms": "louvain,edge_betweenness", "time_limit": 0.01}
    )
    original = found.community_scores.filter(network="original")
    assert original["reason"].to_list() == [None, "passed the time limit of 0.01 s"]
    assert original["modularity"][0] > 0.3 and original["modularity"][1] is None


JOBS_BY_NODE = {"ana": "nurse", "bo": "nurse", "cy": "doctor", "di": "patient", "ed": "patient"}


def infer_truth(table, columns):
    results = tf.communities(tf.read(table), truth_from=columns, algorithms="none")
    return dict(results.communities.select("node", "truth").drop_nulls().rows()), results.run["notes"]


def test_truth_from_endpoint_column_applies_to_that_endpoint_only():
    pairs = [("ana", "di"), ("ana", "ed"), ("bo", "di"), ("cy", "di"), ("cy", "ana"), ("bo", "cy"), ("ed", "bo")]
    table = pl.DataFrame(
        [{"source": a, "target": b, "year": 2020, "of_i": JOBS_BY_NODE[a], "of_j": JOBS_BY_NODE[b]} for a, b in pairs]
    )
    assert infer_truth(table, "of_i,of_j")[0] == JOBS_BY_NODE
    source_groups, notes = infer_truth(table, "of_i")
    assert source_groups == {name: job for name, job in JOBS_BY_NODE.items() if name != "di"}
    assert any("one column for each end" in note for note in notes)
    assert infer_truth(table, "of_j")[0] == JOBS_BY_NODE
    with pytest.raises(tf.TieframeError, match="could describe either end"):
        infer_truth(table.head(3), "of_i")


@pytest.mark.parametrize("event_columns", [{"event": 1, "year": 2020}, {"place": "ward", "start": 0, "end": 60}])
def test_truth_from_single_node_row_applies_to_that_node(event_columns):
    assert (
        infer_truth(
            pl.DataFrame({"node": list(JOBS_BY_NODE), "job": list(JOBS_BY_NODE.values()), **event_columns}), "job"
        )[0]
        == JOBS_BY_NODE
    )


def test_refine_partition_moves_hub_to_its_neighbors():
    """Node 10 has 5 ties to the first of two cliques and 1 to the second. Node 11 has 2 and 1."""
    cliques = [(offset + a, offset + b) for offset in (0, 5) for a in range(5) for b in range(a + 1, 5)]
    ties = np.array(sorted([*cliques, *((node, 10) for node in range(6)), (0, 11), (1, 11), (9, 11)]))
    labels = refine_partition(Graph(12, *ties.T), np.array([0] * 5 + [1] * 7), 1)
    assert labels.tolist() == [0] * 5 + [1] * 5 + [0, 1]
