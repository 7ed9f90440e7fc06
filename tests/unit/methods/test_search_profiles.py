"""Evolution, calibration and the study under each search profile, injected on small generated networks."""

import pytest

import tieframe as tf
from tests.support import evolution_scoring
from tests.support.helpers import assert_same_tables
from tieframe.data import generators
from tieframe.data.changing import changing_groups
from tieframe.methods.communities.options import CommunitiesOptions
from tieframe.methods.communities.plan import build_study_plan

PAPER_ALGORITHMS = ["louvain", "leiden", "label-propagation", "infomap", "leading-eigenvector", "greedy-modularity"]


def test_evolution_detects_planted_changes(profile):
    scores = evolution_scoring.score_planted_changes(changing_groups(240, 8))
    assert scores["ami"] >= 0.94
    assert (scores["named"], scores["false events"]) == (4, 0)
    assert scores["moves found"] >= 0.8 * scores["moves"]
    assert scores["false moves"] <= 3


def test_evolution_is_deterministic_for_one_seed(profile):
    events = changing_groups(84, 7, 8).events
    shuffled_events = events.sample(fraction=1, shuffle=True, seed=1)
    results = tf.evolution(tf.read(events), seed=3)
    assert results.run["evolution"]["has_structure"]
    assert_same_tables(results, tf.evolution(tf.read(shuffled_events, threads=1), seed=3))


@pytest.mark.parametrize("filter_name", ["auto", "recast"])
def test_calibration_scores_profile_candidates_and_retains_planted_groups(profile, filter_name):
    results = tf.denoise(tf.read(generators.generate_pair_contacts(60, 1500, 4).events), filter=filter_name, replicas=3)
    calibration = results.calibration
    expected_p_rands = {"auto": (None, *profile.auto_filter_p_rands, 1), "recast": profile.p_rand_candidates}
    assert tuple(calibration["p_rand"]) == expected_p_rands[filter_name]
    assert calibration["held_out_modularity"].null_count() == 0
    assert calibration.filter("chosen")["p_rand"].to_list() == [results.run["denoise"]["p_rand"]]
    assert calibration.filter("chosen")["held_out_modularity"].item() > 0.3
    assert results.run["denoise"]["regulars_kept"] >= 0.6


def test_study_plan_default_shrinks_with_profile(profile):
    expected_by_profile = {
        "small": (PAPER_ALGORITHMS, 3, True, False),
        "medium": (PAPER_ALGORITHMS[:4], 1, False, False),
        "large": (PAPER_ALGORITHMS[:2], 1, False, True),
    }
    plan = build_study_plan(CommunitiesOptions(), 100)
    actual = (plan.algorithms, plan.run_count, plan.has_optional_outputs, plan.uses_coarsening)
    assert actual == expected_by_profile[profile.name]
    assert set(plan.skipped_algorithms) == {*PAPER_ALGORITHMS, "walktrap", "edge-betweenness"} - set(plan.algorithms)


def test_study_plan_with_explicit_algorithms_is_complete(profile):
    plan = build_study_plan(CommunitiesOptions(algorithms="paper"), 100)
    assert (plan.algorithms, plan.has_optional_outputs, plan.uses_coarsening) == (PAPER_ALGORITHMS, True, False)
    assert plan.run_count == {"small": 10, "medium": 5, "large": 2}[profile.name]
    assert build_study_plan(CommunitiesOptions(algorithms="lpa", repeats=7), 100).run_count == 7
