"""Communities over time as an extension of the recommended partition, with events that agree with lifetimes."""

from datetime import datetime, timedelta
from itertools import combinations

import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import tieframe as tf
from tests.support.evolution_invariants import assert_evolution_invariants
from tests.support.real_datasets import load_dblp_sig, load_enron
from tieframe.api import METHODS
from tieframe.data import sample
from tieframe.data.changing import changing_groups


def run_both_methods(network, **options):
    skipped_methods = [method.name for method in METHODS if method.is_skippable]
    skipped_methods = [name for name in skipped_methods if name not in ("communities", "evolution")]
    return tf.run(network, skip=skipped_methods, algorithms="none", p_rand=1, replicas=1, **options)


def build_group_network(list_groups, times, **options):
    """Return a network in which all pairs of each group meet at each of `times`. A group is a letter and indices."""
    events = [
        (f"{letter}{left}", f"{letter}{right}", time)
        for time in times
        for letter, indices in list_groups(time)
        for left, right in combinations(indices, 2)
    ]
    return tf.read(pl.DataFrame(events, ["source", "target", "time"], orient="row"), **options)


@settings(max_examples=2, phases=[Phase.generate])
@given(seed=st.integers(0, 99), scatter=st.booleans(), team=st.sampled_from([2, 4]), activity=st.sampled_from([1.5, 3]))
def test_evolution_invariants_hold_under_every_profile(profile, seed, scatter, team, activity):
    dataset = changing_groups(105, 7, 12, activity=activity, team=team, mixing=0.1, scatter=scatter, seed=seed)
    network = tf.read(dataset.events)
    assert_evolution_invariants(tf.evolution(network, seed=seed), tf.communities(network, algorithms="none", seed=seed))


@pytest.mark.realdata
@pytest.mark.parametrize("load_network", [load_enron, load_dblp_sig])
def test_evolution_invariants_hold_on_real_data(load_network):
    results = run_both_methods(load_network())
    assert_evolution_invariants(results, results)


def test_evolution_alone_extends_communities_at_passed_resolution():
    network = tf.read(sample("demo"))
    static_results = tf.communities(network, algorithms="none", resolution=2)
    results = tf.evolution(network, resolution=2)
    assert results.run["evolution"]["resolution"] == 2
    assert_evolution_invariants(results, static_results)


def list_splitting_groups(year):
    groups = [("a", range(8)), ("b", range(8))]
    return [*groups, ("c", range(12))] if year < 2014 else [*groups, ("c", range(7)), ("c", range(7, 12))]


def test_evolution_number_of_transient_community_is_not_reused_after_previous():
    years = range(2000, 2020)
    previous = run_both_methods(build_group_network(list_splitting_groups, years))
    assert previous.community_events.select("snapshot", "kind", "other").rows() == [(2014, "split", 3)]
    names = previous.community_lives["name"]
    assert f"Mostly in {names[0]}, and now in {names[3]}." in " ".join(str(previous.explain("c9")).split())

    network = build_group_network(lambda year: [*list_splitting_groups(year), ("d", range(6))], years)
    results = run_both_methods(network, previous=previous)
    assert results.communities.filter(node="d0")["community"].item() > 3
    assert_evolution_invariants(results, results)


def test_evolution_reports_growth_and_decline_instead_of_birth_and_death():
    def list_groups(year):
        sizes = (2, 20) if year < 2010 else (20, 2)
        return [("a", range(sizes[0])), ("b", range(sizes[1])), ("c", range(12))]

    results = tf.evolution(build_group_network(list_groups, range(2000, 2020)))
    events = results.community_events.select("snapshot", "kind", "size_before", "size_after", "nodes")
    assert events.rows() == [(2010, "growth", 2, 20, 18), (2010, "decline", 20, 2, 18)]
    assert "grew, from 2 people to 20 people" in " ".join(str(results).split())


def test_evolution_class_that_leaves_early_on_last_day_has_not_died():
    times = [datetime(2024, 3, 4, 8) + timedelta(day, hours=hour) for day in range(3) for hour in range(8)]

    def list_groups(time):
        return [(letter, range(8)) for letter in ("abc" if time < times[-6] else "ab")]

    assert tf.evolution(build_group_network(list_groups, times, snapshot="hour")).community_events.is_empty()
