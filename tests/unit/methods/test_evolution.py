from datetime import datetime, timedelta
from itertools import combinations, pairwise, product

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tieframe as tf
from tests.support import evolution_scoring
from tests.support.evolution_invariants import assert_evolution_invariants
from tests.support.helpers import assert_same_tables, build_pair_network, run_cli_subprocess
from tieframe.data import generators
from tieframe.data.changing import changing_groups
from tieframe.kernels.viterbi import compute_viterbi_paths
from tieframe.methods.evolution.relabeling import _find_best_swaps


def build_group(letter, size=8):
    return [f"{letter}{index}" for index in range(size)]


def build_clique_events(list_groups, years=range(2000, 2020)):
    """Return one event per year and pair within a group, tagged with the letter of the group's first member."""
    events = [
        (*pair, year, [group[0][0]]) for year in years for group in list_groups(year) for pair in combinations(group, 2)
    ]
    return pl.DataFrame(events, ["source", "target", "year", "tags"], orient="row")


def list_scenario_groups(year):
    """Return the groups of a scenario with one move, one event of each kind, and two inactive nodes."""
    groups = {letter: build_group(letter, size) for letter, size in zip("abdef", (8, 8, 12, 8, 6), strict=True)}
    if year >= 2006:  # Move.
        groups["a"].remove("a0")
        groups["b"].append("a0")
    if year >= 2010:  # Permanently inactive.
        groups["a"].remove("a1")
    if 2005 <= year < 2013:  # Temporarily inactive.
        groups["b"].remove("b1")
    if year >= 2008:  # Split.
        groups["d2"] = groups["d"][7:]
        del groups["d"][7:]
    if year >= 2012:  # Merge.
        groups["e"] += groups.pop("f")
    if year < 2014:  # Death.
        groups["c"] = build_group("c")
    if year >= 2010:  # Birth.
        groups["g"] = build_group("g")
    return list(groups.values())


@pytest.fixture(scope="module")
def scenario_results():
    return tf.evolution(tf.read(build_clique_events(list_scenario_groups)))


def normalize_whitespace(text):
    return " ".join(str(text).split())


def get_community(results, node, interval_index=0):
    return results.community_history.filter(node=node)["community"][interval_index]


def test_evolution_in_run_matches_static_numbers_and_standalone_history(scenario_results):
    run_results = tf.run(
        tf.read(build_clique_events(list_scenario_groups)),
        algorithms="none",
        skip="validate,expertise",
        p_rand=0.05,
        replicas=1,
    )
    static_labels = dict(run_results.communities.select("node", "community").rows())
    assert all(get_community(run_results, f"{letter}2") == static_labels[f"{letter}2"] for letter in "abcg")
    assert get_community(run_results, "d9", 1) not in {static_labels[node] for node in static_labels if node[0] != "d"}
    for table in ("community_history", "community_events", "community_lives", "moves"):
        assert run_results[table].equals(scenario_results[table])
    assert_evolution_invariants(run_results, run_results)


def test_evolution_scenario_has_expected_events_and_moves(scenario_results):
    a, b, c, d, e, f, g = (get_community(scenario_results, f"{letter}2") for letter in "abcdefg")
    assert scenario_results.moves.rows() == [("a0", 2006, a, b, 1.0)]
    assert scenario_results.community_events.select("snapshot", "kind", "community", "other", "nodes").rows() == [
        (2008, "split", d, get_community(scenario_results, "d9", 1), 5),
        (2010, "birth", g, None, 8),
        (2012, "merge", e, f, 6),
        (2014, "death", c, None, 8),
    ]
    history = scenario_results.community_history.select("node", "community", "since", "until")
    assert history.filter(node="f0").rows() == [("f0", f, 2000, 2012), ("f0", e, 2012, None)]
    assert history.filter(pl.col("node").is_in(["a1", "b1"])).rows() == [("a1", a, 2000, None), ("b1", b, 2000, None)]
    periods = scenario_results.community_periods.filter(community=e)
    assert (periods["size"][0], periods["size"][-1], periods["topics"][-1].to_list()) == (8, 14, ["e"])
    assert scenario_results.community_flows.filter(from_community=f, to_community=e)["nodes"].to_list() == [6]


def test_evolution_summary_explain_and_chart_describe_scenario(scenario_results):
    names = dict(scenario_results.community_lives.select("community", "name").rows())
    a, b, e, f = (names[get_community(scenario_results, f"{letter}2")] for letter in "abef")
    assert f'2012: "{f}" merged into "{e}", with 6 people.' in normalize_whitespace(
        scenario_results
    ) and "1 node moved alone" in normalize_whitespace(scenario_results)
    assert f"2000: first seen in {a}" in normalize_whitespace(
        scenario_results.explain("a0")
    ) and f"2006: moved to {b}" in normalize_whitespace(scenario_results.explain("a0"))
    assert "2009: last seen, without a change" in normalize_whitespace(scenario_results.explain("a1"))
    assert (
        "Moved in (1): a0"
        in normalize_whitespace(scenario_results.explain(b))
        == normalize_whitespace(scenario_results.explain(f"community {get_community(scenario_results, 'b2')}"))
    )
    spec = scenario_results.chart("alluvial").to_dict()
    ribbon_points = [row for dataset in spec["datasets"].values() for row in dataset if "flow" in row]
    assert {(row["name"], row["to"], row["nodes"]) for row in ribbon_points} >= {(f, e, 6), (a, b, 1)}


@pytest.mark.parametrize(
    ("time", "time_format", "format_year"),
    [
        (pl.col("year"), "double", float),
        (pl.date("year", 1, 1), "date", lambda year: f"{year}-01-01"),
        (pl.datetime(1970, 1, 1, pl.col("year") - 2000), "double", lambda year: (year - 2000) * 3600),
    ],
)
def test_evolution_gexf_export_has_timeline(tmp_path, time, time_format, format_year):
    events = build_clique_events(lambda year: list_scenario_groups(year)[:2]).select("source", "target", time=time)
    results = tf.evolution(tf.read(events, snapshot="hour" if format_year(2000) == 0 else "year"))
    path = results.export(tmp_path / "x.gexf")
    graph = nx.read_gexf(path)
    assert f'mode="dynamic" timeformat="{time_format}"' in path.read_text()

    def format_spell(first_year, next_year):
        """Return the bounds of a spell that ends on the last day or number before `next_year`."""
        end = format_year(next_year)
        return format_year(first_year), f"{next_year - 1}-12-31" if isinstance(end, str) else end - 1

    assert graph["b1"]["b2"]["spells"] == [format_spell(2000, 2005), format_spell(2013, 2020)]
    assert graph.nodes["a1"]["spells"] == [format_spell(2000, 2010)]
    a, b = (get_community(results, node) for node in ("a2", "b2"))
    assert graph.nodes["a0"]["community_over_time"] == [
        (a, *format_spell(2000, 2006)),
        (b, *format_spell(2006, 2020)),
    ]


@pytest.mark.parametrize(
    "settings", [{"activity": 1.5}, {"activity": 8, "mixing": 0.3, "scatter": True}, {"activity": 1.5, "team": 5}]
)
def test_evolution_detects_planted_changes(settings):
    scores = evolution_scoring.score_planted_changes(changing_groups(320, 8, **settings))
    assert scores["ami"] >= 0.94 and (scores["named"], scores["false events"]) == (4, 0)
    assert scores["moves found"] >= 0.8 * scores["moves"] and scores["false moves"] <= 3


def test_evolution_reports_static_and_unstructured_networks():
    static_results = tf.evolution(tf.read(changing_groups(200, 5, movers=0, each=0).events))
    assert "Nothing changed" in normalize_whitespace(static_results) and static_results.community_history.height == 200
    noise_results = tf.evolution(tf.read(generators.generate_pair_contacts(100, 3000, mixing=1).events))
    assert "no community structure" in normalize_whitespace(noise_results) and set(
        noise_results.community_history["community"]
    ) == {0}


def test_evolution_is_independent_of_row_order_threads_and_memory():
    events = changing_groups(160, 8, team=4).events
    shuffled_network = tf.read(events.sample(fraction=1, shuffle=True, seed=1), threads=1, memory_limit="300MB")
    assert_same_tables(tf.evolution(tf.read(events)), tf.evolution(shuffled_network))


def test_evolution_window_accepts_duration_or_snapshot_count():
    start = datetime(2024, 1, 3)
    events = build_clique_events(list_scenario_groups).select(
        "source", "target", time=start + (pl.col("year") - 2000) * timedelta(1)
    )
    network = tf.read(events, snapshot="day")
    for window, days in (("week", [3, 8, 15, 22]), (8, [3, 11, 19]), ("8 snapshots", [3, 11, 19])):
        assert (
            tf.evolution(network, window=window).community_periods["since"].unique().sort().dt.day().to_list() == days
        )
    for window in ("hour", "3 steps", "0", "soon", "8s"):
        with pytest.raises(tf.TieframeError, match="--window"):
            tf.evolution(network, window=window)


def test_find_best_swaps_zero_gain_is_independent_of_rounding():
    """Two nodes change from 0 to 1, and one of equal weight stays in each. Rounding depends on the thread count."""
    for thresholds in product([100.1, 100.2, 100.3], [200.1, 200.2, 200.3]):
        transitions = pl.DataFrame(
            {
                "previous_label": [0, 1, 0, 0],
                "label": [0, 1, 1, 1],
                "previous_period": 0,
                "period": 1,
                "switch_threshold": thresholds * 2,
            }
        )
        assert _find_best_swaps(transitions).is_empty() and _find_best_swaps(transitions[1:]).height == 2


@pytest.mark.parametrize("interactions", [[("A", "B", 2000), ("A", "B", 2001)], [("A", "B", 2000), ("C", "D", 2009)]])
def test_evolution_minimal_log_has_history(interactions):
    results = tf.evolution(build_pair_network(*interactions))
    assert set(results.community_history["node"]) == {node for interaction in interactions for node in interaction[:2]}
    assert results.moves.is_empty() and str(results)


def test_evolution_command_writes_tables_and_rejects_single_snapshot(tmp_path, cli, scenario_results):
    build_clique_events(list_scenario_groups).write_parquet(tmp_path / "log.parquet")
    assert "1 split, 1 merge" in run_cli_subprocess("evolution", "log.parquet", "-o", "out", cwd=tmp_path).stdout
    assert_same_tables(tf.open(tmp_path / "out"), scenario_results)
    failed_run = cli("evolution", tmp_path / "log.parquet", "--until", "2000", "-o", tmp_path / "out")
    assert failed_run.exit_code and "one snapshot" in failed_run.output


@given(st.lists(st.lists(st.tuples(*[st.integers(0, 6)] * 4), min_size=1, max_size=4), min_size=1, max_size=3))
def test_viterbi_paths_match_exhaustive_search(sequences):
    def score_path(steps, path):
        penalties = (step[3] for step, (old, new) in zip(steps[1:], pairwise(path), strict=True) if old != new)
        return sum(step[column] for step, column in zip(steps, path, strict=True)) - sum(penalties)

    all_steps = np.concatenate(sequences, dtype=float)
    lengths = np.array([len(steps) for steps in sequences])
    paths = np.split(compute_viterbi_paths(all_steps[:, :3], all_steps[:, 3], lengths), np.cumsum(lengths)[:-1])
    for steps, path in zip(sequences, paths, strict=True):
        assert score_path(steps, path) == max(
            score_path(steps, candidate_path) for candidate_path in product(range(3), repeat=len(steps))
        )


@pytest.mark.realdata
@pytest.mark.parametrize(("name", "min_ami"), [("high school 13", 0.98), ("workplace 15", 0.89)])
def test_evolution_tracks_swapped_ids_in_real_data(name, min_ami):
    assert np.mean([evolution_scoring.score_id_swaps(name, 0.2, seed)[0] for seed in range(3)]) >= min_ami
    assert evolution_scoring.score_id_swaps(name, 0, 0)[1] <= 0.02
