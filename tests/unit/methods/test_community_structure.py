"""The recommended partition: its weights, its resolution, and the test for community structure."""

from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import adjusted_mutual_info_score

import tieframe as tf
from tests.support.helpers import build_pair_network, write_file
from tests.support.noise_networks import NOISE_GENERATORS
from tests.support.real_datasets import GROUND_TRUTH_DATASETS
from tieframe.data import generators
from tieframe.graphs.graph import Graph
from tieframe.graphs.measures import compute_internal_weight_fractions
from tieframe.methods.shared.partitioning.partition import find_partition
from tieframe.runtime.chunked_table import SpillBuffer

TEAM_LABELS = [node // 10 for node in range(40)]
MONTHLY_CONTACTS = pl.DataFrame(
    [
        (u, v, f"2020-{month:02}-01", 50 if TEAM_LABELS[u] == TEAM_LABELS[v] else 1)
        for u, v in combinations(range(40), 2)
        for month in (1, 2, 3)
    ],
    schema=["source", "target", "time", "weight"],
    orient="row",
)


def score_planted_groups(planted, **options):
    results = tf.communities(tf.read(planted.events), algorithms="none", **options)
    labeled_nodes = results.communities.join(planted.truth, on="node")
    return adjusted_mutual_info_score(labeled_nodes["group"], labeled_nodes["community"]), results


@pytest.mark.parametrize("name", NOISE_GENERATORS)
def test_structure_noise_has_no_communities(name):
    results = tf.communities(tf.read(NOISE_GENERATORS[name](0)), algorithms="none")
    assert "No community structure was found" in str(results)
    assert set(results.communities["community"]) == {0} and results.memberships.height == results.nodes.height


@pytest.mark.parametrize("random_contact_count", [0, 300])
def test_structure_households_are_communities(random_contact_count):
    score, results = score_planted_groups(
        generators.generate_households(100, random_contact_count=random_contact_count)
    )
    assert score == pytest.approx(1) and results.run["communities"]["count"] == 100


def test_find_partition_uses_interaction_counts():
    repeated = MONTHLY_CONTACTS.with_columns(weight=pl.int_ranges("weight")).explode("weight").drop("weight")
    assert find_partition(tf.read(repeated), 0).labels.tolist() == TEAM_LABELS


def test_find_partition_uses_weights_of_any_scale():
    network = tf.read(MONTHLY_CONTACTS.drop("weight"))
    assert find_partition(network, 0).structure.found is False
    team_count = pl.col("members").list.eval(pl.element() // 10).list.n_unique()
    event_log = network.event_log.map_chunks(
        lambda chunk: chunk.with_columns(weight=pl.when(team_count == 1).then(5e-8).otherwise(1e-9))
    )
    assert (
        find_partition(replace(network, event_log=SpillBuffer(network.limits, event_log)), 0).labels.tolist()
        == TEAM_LABELS
    )


def test_communities_uses_weights_from_file(tmp_path):
    results = tf.communities(
        tf.read(write_file(tmp_path, "teams.csv", MONTHLY_CONTACTS.write_csv())), algorithms="none"
    )
    assert results.communities["community"].to_list() == TEAM_LABELS


def test_resolution_separates_small_groups_unless_passed():
    planted = generators.generate_pair_contacts(240, 3000, 40, mixing=0.3, skew=1)
    score, results = score_planted_groups(planted)
    assert score > 0.99 and results.run["communities"]["resolution"] > 3
    assert score_planted_groups(planted, resolution=0.5)[1].run["communities"]["count"] < 30


def test_communities_with_node_turnover_finds_groups_not_cohorts():
    planted = generators.generate_team_events(150, 1500, mean_team_size=5, mixing=0.3, node_lifetime_years=6)
    score, results = score_planted_groups(planted)
    assert score > 0.85 and results.run["communities"]["by_period"]


def test_null_model_by_period_sums_period_expectations():
    from scipy.sparse import csr_array

    # A pair that is alone in its period has an expected internal fraction of 1.
    graph, labels = Graph(4, np.array([0, 2]), np.array([1, 3])), np.array([0, 0, 1, 1])
    assert compute_internal_weight_fractions(graph, labels) == (1, 0.5)
    assert compute_internal_weight_fractions(
        replace(graph, period_strengths=csr_array(np.eye(2)[labels])), labels
    ) == pytest.approx((1, 1))


def test_find_partition_karate_club_is_near_optimal():
    club = nx.karate_club_graph()
    labels = find_partition(build_pair_network(*((u, v, 1977) for u, v in club.edges)), 0).labels
    groups = [set(np.flatnonzero(labels == label).tolist()) for label in set(labels)]
    # The maximum modularity of this graph is 0.42.
    assert nx.community.modularity(club, groups, weight=None) > 0.41 and labels[0] != labels[33]


@pytest.mark.realdata
def test_communities_email_eu_departments_are_not_merged():
    log_path, truth = GROUND_TRUTH_DATASETS["email-eu"]
    assert tf.communities(tf.read(log_path), truth=truth, algorithms="none").truth_scores["ami"].item() >= 0.68
