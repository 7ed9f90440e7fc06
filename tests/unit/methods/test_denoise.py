import math
from typing import get_args
from unittest.mock import patch

import networkx as nx
import polars as pl
import pytest

import tieframe as tf
from tests.reference import paper_algorithms
from tests.support.helpers import FAST_OPTIONS, assert_same_tables, build_pair_network, list_interactions
from tieframe.data import generators, sample
from tieframe.methods.shared.filtering import denoiser
from tieframe.methods.shared.filtering.calibration import (
    LOCAL_CANDIDATE,
    UNFILTERED_CANDIDATE,
    FilterCandidate,
    select_trial,
)
from tieframe.methods.shared.filtering.filters import TIE_FILTERS
from tieframe.methods.shared.options import FilterName


def collect_pairs(table):
    return {tuple(sorted(tie)) for tie in table.select("source", "target").rows()}


def test_denoise_converges_and_filtered_interactions_round_trip(papers, tmp_path):
    results = tf.denoise(papers, **FAST_OPTIONS).save(tmp_path)
    rounds = results.rounds
    retained_pairs = collect_pairs(results.filtered_ties)
    assert rounds["removed"][-1] == 0 and (rounds["removed"][:-1] > 0).all()
    assert rounds["kept"][:-1].to_list() == rounds["ties"][1:].to_list()
    first_round_counts = rounds.select("friend", "bridge", "acquaintance", "removed").row(0)
    assert first_round_counts == tuple(tf.ties(papers, null="recast", **FAST_OPTIONS).class_shares["count"])
    filtered_network = tf.read(tmp_path / "filtered_interactions.parquet")
    assert list_interactions(filtered_network) == [
        row for row in list_interactions(papers) if row[:2] in retained_pairs
    ]
    features = paper_algorithms.compute_tie_features(list_interactions(filtered_network))
    assert results.filtered_ties["overlap"].to_list() == [features[tie][2] for tie in sorted(retained_pairs)]
    assert "approach" in filtered_network.vocabulary


def test_denoise_max_rounds_stops_early_and_is_reported(papers):
    results = tf.denoise(papers, max_rounds=1, null="recast", **FAST_OPTIONS)
    assert results.filtered_ties.equals(results.ties.filter(pl.col("class") != "random"))
    assert "stopped at --max-rounds" in str(results)


@pytest.mark.parametrize("null", ["recast", "events"])
def test_denoise_calibrated_recast_is_milder_if_published_filter_fragments_groups(null):
    network = tf.read(generators.generate_pair_contacts(150, 4000, 5).events)
    strict_results = tf.denoise(network, p_rand=0.001, replicas=10, null=null)
    results = tf.denoise(network, filter="recast", p_rand="auto", replicas=10, null=null)
    assert strict_results.run["denoise"]["regulars_kept"] < 0.7
    metadata = results.run["denoise"]
    assert metadata["filter"] == "recast" and metadata["p_rand"] >= 0.1 and metadata["regulars_kept"] > 0.95
    best_row = results.calibration.sort("held_out_modularity").row(-1, named=True)
    assert best_row["held_out_modularity"] == metadata["trial"]["filtered"]
    assert results.calibration.filter("chosen")["p_rand"].to_list() == [metadata["p_rand"]]


def test_denoise_default_removes_ties_between_groups_if_beneficial():
    results = tf.denoise(tf.read(sample("stays")), replicas=10)
    groups = dict(pl.read_csv(sample("stays_truth")).rows())

    def compute_internal_fraction(ties):
        return sum(groups[source] == groups[target] for source, target in collect_pairs(ties)) / ties.height

    assert compute_internal_fraction(results.filtered_ties) > compute_internal_fraction(results.ties) + 0.15
    assert results.run["denoise"]["regulars_kept"] > 0.9


def get_summary_text(results):
    return " ".join(str(results).split())


def get_chart_description(results, name):
    return results.chart(name).to_dict()["description"]


def test_local_filter_retains_strongest_ties_of_each_node():
    network = tf.read(generators.generate_pair_contacts(40, 3000, 4, mixing=0.5).events)
    ties = tf.strength(network, replicas=1).tie_strength
    retained_pairs = collect_pairs(tf.denoise(network, filter="local", replicas=1).filtered_ties)
    graph = nx.Graph()
    graph.add_weighted_edges_from(ties.select("source", "target", "strength").rows())
    required_pairs = set()
    permitted_pairs = set()
    for node, degree in graph.degree:
        strengths = {tuple(sorted((node, other))): edge["weight"] for other, edge in graph[node].items()}
        cutoff = sorted(strengths.values())[-math.ceil(degree**0.6)]
        required_pairs |= {pair for pair, strength in strengths.items() if strength > cutoff}
        permitted_pairs |= {pair for pair, strength in strengths.items() if strength >= cutoff}
    assert required_pairs <= retained_pairs <= permitted_pairs
    assert len(retained_pairs) > 0.98 * len(permitted_pairs)


def test_local_filter_orders_equal_strengths_reproducibly():
    events = pl.DataFrame(
        [(u, v, 2000) for u, v in nx.complete_graph(20).edges], ["source", "target", "year"], orient="row"
    )
    options = {"filter": "local", "replicas": 1}
    results = tf.denoise(tf.read(events), **options)
    degrees = sorted(degree for _, degree in nx.Graph(collect_pairs(results.filtered_ties)).degree)
    assert len(degrees) == 20 and degrees[0] >= 6 and sum(degrees) <= 2 * 20 * 6
    assert_same_tables(results, tf.denoise(tf.read(events.reverse()), **options))
    anonymized = tf.denoise(tf.read(events), anonymize=True, **options)
    assert sorted(degree for _, degree in nx.Graph(collect_pairs(anonymized.filtered_ties)).degree) == degrees


@pytest.mark.parametrize(
    ("local_score", "recast_score", "unfiltered_score", "expected_filter", "is_accepted"),
    [
        (0.5, 0.4, 0.3, "local", True),
        (0.49, 0.5, 0.3, "local", True),
        (0.48, 0.5, 0.3, "recast", True),
        (0.49, 0.4, 0.5, "local", True),
        (0.48, 0.4, 0.5, "local", False),
        (0.4, 0.504, 0.5, "recast", False),
        (0.003, 0.001, 0.0, "local", False),
    ],
)
def test_select_trial_prefers_local_within_tolerance(
    local_score, recast_score, unfiltered_score, expected_filter, is_accepted
):
    candidates = (LOCAL_CANDIDATE, FilterCandidate("recast", 0.1), UNFILTERED_CANDIDATE)
    trial = select_trial(dict(zip(candidates, (local_score, recast_score, unfiltered_score), strict=True)))
    assert (trial.filter, trial.is_accepted) == (expected_filter, is_accepted)


def test_denoise_default_improves_standard_algorithms_and_reports_one_filter():
    dataset = generators.generate_pair_contacts(80, 4000, 4, mixing=0.6)
    results = tf.communities(
        tf.read(dataset.events), truth=dataset.truth, algorithms="lpa,infomap", repeats=1, replicas=3
    )
    effect = results.run["communities"]["filter_effect"]
    assert effect["after"] > effect["before"] + 0.3
    assert results.calibration.filter("chosen")["filter"].to_list() == [results.run["denoise"]["filter"]] == ["local"]
    summary = get_summary_text(results)
    assert "of the ties helps" in summary and "this study uses the filter local" in summary
    assert "The filter helped" not in summary
    for name in ("modularity", "truth", "p_rand"):
        assert "Denoising used the filter local." in get_chart_description(results, name)
    assert "Dashed" not in get_chart_description(results, "p_rand")


def test_denoise_default_retains_sparse_network_and_reports_no_removal():
    network = tf.read(generators.generate_pair_contacts(200, 900, 4, mixing=0.2).events)
    results = tf.communities(network, algorithms="louvain", repeats=1, replicas=3)
    assert results.filtered_ties.equals(results.ties) and results.run["denoise"]["filter"] == "none"
    scores = results.calibration.filter(pl.col("filter") != "none")["held_out_modularity"]
    assert results.run["denoise"]["trial"]["filtered"] == scores.max()
    texts = [get_summary_text(results), *(results.chart(name).to_json(indent=None) for name in results.charts)]
    assert "no filter clearly helps" in texts[0]
    assert not any("removed" in text for text in texts)


def test_denoise_numeric_p_rand_selects_recast(papers):
    results = tf.denoise(papers, **FAST_OPTIONS)
    assert results.run["denoise"]["filter"] == "recast" and "calibration" not in results
    assert results.filtered_ties.equals(tf.denoise(papers, filter="recast", **FAST_OPTIONS).filtered_ties)


def test_denoise_rejected_filter_is_reported_and_replaced(monkeypatch):
    scores = {LOCAL_CANDIDATE: 0.4, FilterCandidate("recast", 0.0): 0.5, UNFILTERED_CANDIDATE: 0.2}
    monkeypatch.setattr("tieframe.methods.denoise.compute.compute_held_out_scores", lambda *_: scores)
    results = tf.denoise(tf.read(generators.generate_pair_contacts(60, 400, 4).events), replicas=3)
    assert results.calibration.select("chosen", "rejected").rows() == [(True, False), (False, True), (False, False)]
    assert results.run["denoise"]["trial"]["filter"] == results.run["denoise"]["filter"] == "local"
    assert "too many regular nodes lose every tie: RECAST at p_rand 0." in get_summary_text(results)


@pytest.mark.parametrize("filter_name", ["local", "recast"])
def test_denoise_default_ignores_mass_event(filter_name, monkeypatch):
    events = generators.generate_coauthorship(80, 500, 4, mixing=0.3).events.select("authors", "year")
    assembly = events.select(pl.col("authors").explode().unique().sort().implode(), pl.max("year"))
    networks = tf.read(events), tf.read(pl.concat([events, assembly]))
    if filter_name == "recast":
        scores = {FilterCandidate("recast", 0.3): 0.5, UNFILTERED_CANDIDATE: 0.2}
        monkeypatch.setattr("tieframe.methods.denoise.compute.compute_held_out_scores", lambda *_: scores)
    plain, with_assembly = (tf.denoise(network, replicas=3) for network in networks)
    assert with_assembly.calibration.equals(plain.calibration)
    assert with_assembly.run["denoise"]["filter"] == filter_name
    assert collect_pairs(with_assembly.filtered_ties) == collect_pairs(plain.filtered_ties)
    assert with_assembly.rounds["ties"][0] == with_assembly.ties.height


def test_local_filter_isolates_no_member_of_mass_event():
    events = generators.generate_coauthorship(40, 200, 2).events.select("authors", "year")
    consortium = events.select(authors=pl.lit([f"stranger {index}" for index in range(60)]), year=pl.max("year"))
    results = tf.denoise(tf.read(pl.concat([events, consortium])), filter="local", replicas=1)
    assert results.run["denoise"]["nodes_kept"] == results.nodes.height


def test_disparity_filter_retains_nine_ties_of_les_miserables():
    graph = nx.les_miserables_graph()
    interactions = [(u, v, 2000) for u, v, weight in graph.edges(data="weight") for _ in range(weight)]
    retained_pairs = collect_pairs(
        tf.denoise(build_pair_network(*interactions), filter="disparity", replicas=1).filtered_ties
    )

    def compute_p_value(u, v):
        return (1 - graph[u][v]["weight"] / graph.degree(u, "weight")) ** (graph.degree[u] - 1)

    assert retained_pairs == {
        tuple(sorted((u, v))) for u, v in graph.edges if min(compute_p_value(u, v), compute_p_value(v, u)) < 0.05
    }
    assert (len(retained_pairs), graph.size()) == (9, 254)


def test_single_round_filters_match_strength_and_roles_tables(papers):
    strength = tf.strength(papers, replicas=1).tie_strength
    roles = tf.roles(papers).interaction_roles
    expected = {
        "significant": strength.filter(pl.col("q_value") < 0.05),
        "persistence": strength.filter(pl.col("active_snapshots") > 1),
        "roles": roles.filter(pl.col("role") != "innocuous"),
    }
    for name, ties in expected.items():
        results = tf.denoise(papers, filter=name, replicas=1)
        assert (
            collect_pairs(results.filtered_ties)
            == collect_pairs(results.filtered_interactions)
            == collect_pairs(ties)
            != set()
        )
        assert f"The filter {name} keeps" in str(results) and results.rounds["removed"][0] > 0


def test_roles_filter_includes_nodes_below_min_activity():
    network = tf.read(generators.generate_coauthorship(30, 150, 2).events)
    skipped_methods = "strength,communities,evolution,expertise,validate"
    results = tf.run(network, filter="roles", min_activity=99, shuffles=0, replicas=1, skip=skipped_methods)
    expected = tf.roles(network).interaction_roles.filter(pl.col("role") != "innocuous")
    assert (
        results.interaction_roles.is_empty()
        and collect_pairs(results.filtered_ties) == collect_pairs(expected) != set()
    )


def test_denoise_inapplicable_or_unknown_filter_raises():
    with pytest.raises(tf.TieframeError, match="--filter roles needs attributes"):
        tf.denoise(build_pair_network(("A", "B", 2000)), filter="roles")
    with pytest.raises(tf.TieframeError, match="disparity"):
        tf.denoise(build_pair_network(("A", "B", 2000)), filter="backbone")


def test_tie_filters_cover_every_filter_name():
    assert ("auto", *TIE_FILTERS) == get_args(FilterName)


@pytest.mark.parametrize("options", [{}, {"p_rand": 0.05}, {"filter": "roles"}], ids=["auto", "explicit", "roles"])
def test_denoise_and_study_compute_shared_tables_once(options):
    network = tf.read(generators.generate_coauthorship(30, 150, 2).events)
    run_recast = denoiser.Denoiser._run_recast
    run_rule = denoiser.Denoiser._run_single_round_filter
    with (
        patch.object(denoiser.Denoiser, "_run_recast", autospec=True, side_effect=run_recast) as recast_spy,
        patch.object(denoiser.Denoiser, "_run_single_round_filter", autospec=True, side_effect=run_rule) as rule_spy,
        patch.object(denoiser, "run_denoise_null_test", wraps=denoiser.run_denoise_null_test) as null_test_spy,
        patch.object(
            denoiser, "compute_default_interaction_roles", wraps=denoiser.compute_default_interaction_roles
        ) as roles_spy,
    ):
        tf.communities(network, algorithms="louvain", repeats=1, replicas=2, **options)
    round_numbers = [call.args[-1] for call in null_test_spy.call_args_list]
    assert (recast_spy.call_count + rule_spy.call_count, round_numbers.count(1), roles_spy.call_count) == (1, 1, 1)
