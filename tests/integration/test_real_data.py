"""Counts and quality thresholds on public data sets. These tests skip if the data sets are absent."""

import numpy as np
import polars as pl
import pytest

import tieframe as tf
from tests.benchmarks import strength
from tests.reference import paper_algorithms
from tests.support.helpers import DATA_DIRECTORY, count_rejected_rows, index_node_roles, list_interaction_roles
from tests.support.real_datasets import CONTACT_DATASETS, load_dblp_sig, load_enron
from tieframe.graphs.jobs import DetectionJob, run_detection_job
from tieframe.graphs.measures import compute_modularity

pytestmark = pytest.mark.realdata


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("dblp-xml", {"papers": 4180}),
        ("bibliographic/ir-anthology.bib.gz", {"rows": 3603}),  # One starts on the last line of another.
        ("bibliographic/openalex.json", {"rows": 65}),
        ("bibliographic/openalex_sample.csv", {"rows": 8}),
        ("bibliographic/pubmed.xml.gz", {"rows": 214}),
        ("stackexchange/ai", {"nodes": 580, "interactions": 2180}),
        ("contacts/workplace_InVS_tij.dat.zip", {"nodes": 92, "ties": 755}),
        ("contacts/workplace_InVS15_tij.dat.gz", {"nodes": 217, "ties": 4274}),
        ("contacts/tij_pres_InVS13.txt.zip", {"ties": 3915}),
        ("contacts/tij_pres_InVS15.txt.zip", {"ties": 16725}),
        ("contacts/HighSchool2013_proximity_net.csv.gz", {"nodes": 327, "ties": 5818}),
        ("edge-lists/sx-mathoverflow.txt.gz", {"rows": 506_550, "self-pair": 116_109}),
        ("edge-lists/out.opsahl-ucsocial", {"interactions": 59_835, "nodes": 1899}),
        ("edge-lists/sassy.dat", {"rows": 9371, "nodes": 25}),
        ("stays/traj-Edin.csv", {"rows": 7853}),
    ],
)
def test_read_published_file_without_options(path, expected):
    network = tf.read(DATA_DIRECTORY / path)
    counts = {**network.counts, **count_rejected_rows(network), "ties": len(network.encoded_meetings)}
    counts["papers"] = counts["rows"] - counts.get("not a paper", 0)
    assert {name: counts[name] for name in expected} == expected


def test_roles_on_sig_match_reference_and_approximate_paper():
    network = load_dblp_sig()
    assert (network.counts["nodes"], network.counts["interactions"], len(network.encoded_meetings)) == (
        101_429,
        370_433,
        298_357,
    )
    results = tf.roles(network)
    events = (
        results.events.rename({"has_sender": "sent"}).select("members", "sent", "snapshot", "attributes").to_dicts()
    )
    expected_nodes, expected_interactions, _ = paper_algorithms.classify_roles(events, visit_all_snapshots=False)
    assert index_node_roles(results.node_roles) == expected_nodes
    assert list_interaction_roles(results.interaction_roles) == expected_interactions
    assert results.role_shares["share"][:3].to_list() == pytest.approx([0.188, 0.122, 0.690], abs=0.02)


def test_leading_eigenvector_handles_disconnected_sig_network():
    graph = tf.cut(load_dblp_sig(), until=2002).encoded_meetings.to_graph()
    assert graph.label_components().max() > 1000
    assert compute_modularity(graph, run_detection_job(graph, 0, DetectionJob("sig", "leading-eigenvector"))) > 0.6


def test_recommended_communities_match_ground_truth():
    fast_options = {"p_rand": 0.1, "replicas": 1, "algorithms": "louvain", "repeats": 1, "max_rounds": 1}
    scores = [
        tf.communities(tf.read(log_path, snapshot="hour"), truth=truth_path, **fast_options).truth_scores["ami"][0]
        for log_path, truth_path in CONTACT_DATASETS.values()
    ]
    assert np.mean(scores) >= 0.80


def test_denoise_default_keeps_most_enron_nodes():
    assert tf.denoise(load_enron(), replicas=20).run["denoise"]["nodes_kept"] > 140


def test_strength_predicts_declared_friends():
    aucs = [strength.compute_friendship_aucs(*case)[-1] for case in strength.load_friendship_cases().values()]
    assert all(auc >= min_auc for auc, min_auc in zip(aucs, (0.86, 0.73, 0.77), strict=True))


@pytest.mark.parametrize(
    ("name", "min_precision"),
    [("high school 2013", 0.69), ("workplace 2015", 0.61), ("MathOverflow", 0.35), ("Enron", 0), ("dblp SIG", 0)],
)
def test_recurrence_outperforms_every_single_score(name, min_precision):
    results = tf.strength(strength.get_backtest_loaders()[name]())
    *single_score_precisions, recurrence_precision = results.backtest["average_precision"]
    assert recurrence_precision > max(*single_score_precisions, min_precision)
    if name == "Enron":
        assert (results.tie_strength.filter(pl.col("interactions") >= 50)["q_value"] < 0.05).mean() >= 0.95


def test_social_classes_on_sig_recur_more_than_random_ties():
    shuffled_social_share, (*social_rates, random_rate) = strength.evaluate_classes_on_sig("auto")
    assert shuffled_social_share <= 0.005 and min(social_rates) >= 1.5 * random_rate
