from dataclasses import replace

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

import tieframe as tf
from tests.reference import strength_definitions
from tests.support.helpers import build_event_network, build_pair_network, event_list_strategy, run_cli_subprocess
from tests.support.noise_networks import generate_bursty_messages, generate_lasting_messages, generate_two_mode_events
from tieframe.data import generators
from tieframe.methods.shared.prediction.metrics import compute_auc_and_average_precision
from tieframe.methods.shared.tie_measures import compute_tie_significance
from tieframe.model.conversations import THREAD_START_COLUMN
from tieframe.runtime.chunked_table import SpillBuffer
from tieframe.sql import build_macro_script

COLUMNS = ["source", "target", "snapshot", "weight", "directed"]
RECURRING_CONTACTS = generators.generate_pair_contacts(300, 6000, 5, repeat_fraction=0.4).events


@pytest.fixture(scope="module")
def connection():
    with duckdb.connect() as connection:
        yield connection.execute(build_macro_script())


@pytest.fixture(scope="module")
def recurring_results():
    return tf.strength(tf.read(RECURRING_CONTACTS, snapshot="day"), replicas=3)


def run_strength_macro(connection, table, arguments=""):
    return connection.register("t", table).sql(f"FROM tf_tie_strength('t'{arguments})").pl()


def compute_checked_ties(connection, network):
    """Return the engine's `tie_strength`, after asserting that the macro returns the same table."""
    ties = tf.strength(network, replicas=1).tie_strength
    assert_frame_equal(run_strength_macro(connection, network.interactions), ties.drop("recurrence"), check_exact=True)
    return ties


def compute_significance(network):
    meetings = network.encoded_meetings
    ties = network.decode_pairs(meetings.ties).hstack(compute_tie_significance(network, meetings))
    return ties.with_columns(is_significant=pl.col("q_value") < 0.05)


def assert_equals_reference(actual, interactions, conversation_length=1, *, is_two_mode=False):
    expected = strength_definitions.compute_tie_strength(interactions, conversation_length, is_two_mode=is_two_mode)
    assert actual.select("source", "target").rows() == list(expected)
    for row, tie in zip(actual.iter_rows(named=True), expected.values(), strict=True):
        for name, value in tie.items():
            assert row[name] == (None if value is None else pytest.approx(value, rel=1e-6, abs=1e-12)), name


@settings(max_examples=10, phases=[Phase.generate])  # Shrinking a failure would take minutes.
@given(event_list_strategy)
def test_strength_equals_reference(events):
    network = build_event_network(events)
    ties = tf.strength(network, replicas=1).tie_strength
    assert_equals_reference(ties, network.interactions.select(COLUMNS).rows(), network.conversation.length)


@pytest.mark.parametrize(("node_count", "snapshot_count"), [(6, 300), (25, 12), (60, 40)])
def test_strength_macro_equals_reference_with_weights_hubs_and_large_circles(connection, node_count, snapshot_count):
    rng = np.random.default_rng(node_count)
    size = 2500
    endpoints = (rng.random((2, size)) ** 2 * node_count).astype(int)
    columns = [*endpoints, rng.integers(snapshot_count, size=size), rng.lognormal(8, 2, size), rng.random(size) < 0.7]
    table = pl.DataFrame(columns, COLUMNS)
    assert_equals_reference(
        run_strength_macro(connection, table), table.filter(pl.col("source") != pl.col("target")).rows()
    )


def test_strength_macro_equals_engine_table(connection, recurring_results):
    actual = run_strength_macro(
        connection, tf.read(RECURRING_CONTACTS, snapshot="day").interactions.select("source", "target", "snapshot")
    )
    assert_frame_equal(actual, recurring_results.tie_strength.drop("recurrence"), check_exact=True)


@pytest.mark.parametrize("conversation_length", [2, 5])
def test_strength_macro_conversation_argument_equals_reference(connection, conversation_length):
    rng = np.random.default_rng(conversation_length)
    size = 1500
    endpoints = (rng.random((2, size)) ** 2 * 15).astype(int)
    table = pl.DataFrame([*endpoints, rng.integers(90, size=size) ** 2, np.ones(size), np.ones(size, bool)], COLUMNS)
    actual = run_strength_macro(connection, table, f", conversation := {conversation_length}")
    assert_equals_reference(actual, table.filter(pl.col("source") != pl.col("target")).rows(), conversation_length)


@pytest.mark.parametrize(
    ("steps", "expected"), [([0, 2, 4, 6], 1), ([0, 3], 2), ([0, 2, 4, 6, 7], 2), ([*range(11), 13, 20, 21], 5)]
)
def test_encounters_match_worked_examples(connection, steps, expected):
    connection.register("pair_steps", pl.DataFrame({"source": 0, "target": 1, "step": steps}))
    assert connection.sql("SELECT encounters FROM tf_encounters('pair_steps', 3)").fetchall() == [(expected,)]


def test_poisson_p_value_is_accurate_in_both_tails(connection):
    cases = [
        (observed, mean) for observed in (1, 2, 7, 60, 3000) for mean in (1e-7, 0.3, 6.5, 59.0, 61.0, 2900.0, 5000.0)
    ]
    for observed, mean in cases:
        [(actual,)] = connection.execute("SELECT tf_p_value($1, $2)", [observed, mean]).fetchall()
        assert actual == pytest.approx(
            stats.poisson.sf(observed - 1, mean) / stats.poisson.sf(0, mean), rel=1e-7, abs=1e-300
        )


def test_strength_matches_worked_example():
    """A and B meet in three years. The sum of degrees is 4 in the first, where C and D also meet, and otherwise 2."""
    interactions = [("A", "B", 2000), ("A", "B", 2000), ("B", "A", 2001), ("A", "B", 2003), ("C", "D", 2000)]
    tie, single_meeting_tie = tf.strength(build_pair_network(*interactions)).tie_strength.iter_rows(named=True)
    assert [tie[name] for name in ("interactions", "forward_share", "first_snapshot", "last_snapshot")] == [
        4,
        0.75,
        2000,
        2003,
    ]
    mean = 1 / 4 + 1 / 2 + 1 / 2
    assert tie["expected_snapshots"] == pytest.approx(mean)
    assert tie["p_value"] == pytest.approx((1 - np.exp(-mean) * (1 + mean + mean**2 / 2)) / (1 - np.exp(-mean)))
    assert (tie["strength"], single_meeting_tie["strength"], single_meeting_tie["p_value"]) == (0.75, 0.25, 1)


def build_random_network(kind):
    rng = np.random.default_rng(1)
    node_count, size = {"sparse": (5000, 12_000), "dense": (60, 30_000)}.get(kind, (600, 15_000))
    snapshot = rng.integers(30, size=size)
    members = rng.random((size, 4 if kind == "groups" else 2)) ** (3 if kind == "uneven" else 1)
    if kind == "turnover":
        members = members / 5 + snapshot[:, None] / 30
    table = pl.DataFrame({"members": (members * node_count).astype(int).tolist(), "snapshot": snapshot})
    return tf.read(table[: size // 5] if kind == "groups" else table)


@pytest.mark.parametrize("kind", ["sparse", "dense", "uneven", "turnover", "groups"])
def test_significance_rejects_random_ties(connection, kind):
    assert (run_strength_macro(connection, build_random_network(kind).interactions)["q_value"] < 0.05).mean() <= 0.001


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "options",
    [
        {"reply_seconds": (40_000, 170_000)},
        {"reply_seconds": (60, 86_400), "is_uneven": True, "has_turnover": True, "broadcast_count": 12},
    ],
    ids=["slow replies", "uneven activity, turnover and broadcasts"],
)
def test_significance_rejects_bursts(options, seed):
    unit = ("hour", "day", "week")[seed % 3]
    ties = compute_significance(tf.read(generate_bursty_messages(seed, **options), snapshot=unit))
    assert ties["is_significant"].mean() <= 0.005


@pytest.mark.parametrize("unit", ["hour", "day", "week"])
def test_significance_detects_lasting_ties_among_bursts(connection, unit):
    noise = generate_bursty_messages(0, (60, 86_400), is_uneven=True, has_turnover=True, broadcast_count=12)
    lasting_messages = generate_lasting_messages(0)
    network = tf.read(pl.concat([noise, lasting_messages]), snapshot=unit)
    ties = compute_checked_ties(connection, network) if unit == "day" else compute_significance(network)
    significant_pairs = set(ties.filter(pl.col("q_value") < 0.05).select("source", "target").rows())
    lasting_pairs = set(lasting_messages.select("source", "target").rows())
    assert lasting_pairs <= significant_pairs
    assert len(significant_pairs - lasting_pairs) <= 0.005 * ties.height


def test_significance_of_subset_equals_reference_on_subset():
    network = tf.read(generate_bursty_messages(0, (3600, 86_400), node_count=60, day_count=60), snapshot="day")
    assert network.conversation.length > 1
    meetings = network.encoded_meetings
    subset = meetings.with_rows(meetings.rows.filter(pl.col("snapshot") < 30))
    interactions = subset.rows.select("source", "target", "snapshot", "weight", directed=False).rows()
    expected = strength_definitions.compute_tie_strength(interactions, network.conversation.length)
    for column in compute_tie_significance(network, subset):
        assert column.to_list() == pytest.approx([tie[column.name] for tie in expected.values()]), column.name


def test_strength_span_is_one_interaction_and_one_encounter(connection):
    spans = pl.DataFrame({"source": [1, 1, 3], "target": [2, 2, 4], "start": [0, 20, 1], "end": [5, 22, 6]})
    times = pl.from_epoch(pl.col("start", "end") * 3600 + 1_700_000_000)
    ties = compute_checked_ties(connection, tf.read(spans.with_columns(times), snapshot="hour"))
    assert ties.select("interactions", "encounters", "active_snapshots").rows() == [(2, 2, 9), (1, 1, 6)]


def test_significance_known_thread_is_one_encounter(connection):
    """Each of two threads has a message in 2000, 2003 and 2006."""
    network = build_pair_network(*((*pair, year) for pair in ("AB", "CD") for year in (2000, 2003, 2006)))
    events = network.event_log.collect().with_columns(pl.min("time").alias(THREAD_START_COLUMN))
    ties = compute_checked_ties(connection, replace(network, event_log=SpillBuffer(network.limits, [events])))
    assert ties.select("interactions", "encounters", "active_snapshots").rows() == [(3, 1, 3)] * 2


def test_strength_mass_event_changes_only_totals_of_its_ties(connection):
    rng = np.random.default_rng(1)
    papers = pl.DataFrame({"members": rng.integers(100, size=(400, 3)).tolist(), "year": rng.integers(2000, 2012, 400)})
    baseline = tf.strength(tf.read(papers), replicas=1)
    known_pair = baseline.tie_strength.sort("strength").select("source", "target").row(-1)
    last_year = papers["year"].max()
    consortium = pl.DataFrame({"members": [[*known_pair, *range(1000, 1080)]], "year": last_year}, papers.schema)
    ties = compute_checked_ties(connection, tf.read(pl.concat([papers, consortium])))

    is_known_pair = (pl.col("source") == known_pair[0]) & (pl.col("target") == known_pair[1])
    expected = baseline.tie_strength.with_columns(pl.col("interactions", "weight") + is_known_pair)
    snapshot_columns = ("last_snapshot", "active_snapshots")
    assert_frame_equal(ties.filter(pl.col("target") < 1000).drop(snapshot_columns), expected.drop(snapshot_columns))
    assert ties.filter(is_known_pair)["last_snapshot"].item() == last_year
    mass_only_ties = ties.filter(pl.col("target") >= 1000)
    assert mass_only_ties.height == 82 * 81 // 2 - 1
    assert mass_only_ties.select("interactions", "encounters", "q_value", "strength").unique().rows() == [(1, 0, 1, 0)]
    assert mass_only_ties["recurrence"].is_between(0, 0.5).all() and not mass_only_ties["recurrence"].has_nulls()


def test_significance_two_mode_equals_reference(connection):
    events = generate_two_mode_events(0, 30, 15, 600)
    network = tf.read(events.select("source", "target", year=2000 + pl.col("time").dt.week()))
    interactions = network.interactions.select(COLUMNS).rows()
    ties = compute_checked_ties(connection, network)
    assert_equals_reference(ties, interactions, network.conversation.length, is_two_mode=True)


@pytest.mark.parametrize("unit", ["hour", "day", "week"])
def test_significance_rejects_random_two_mode_ties(unit):
    network = tf.read(generate_two_mode_events(1, 100, 30, 20_000), snapshot=unit)
    assert compute_significance(network)["is_significant"].mean() <= 0.005


def test_strength_single_message_ranks_below_lasting_exchange():
    """Eight busy nodes exchange 12 messages per pair, and two otherwise inactive nodes have one."""
    exchanges = [(u, v, year) for u in range(8) for v in range(8) if u != v for year in range(2000, 2006)]
    one_way_messages = [(0, 8, 2000)] * 12
    ties = tf.strength(build_pair_network(*exchanges, *one_way_messages, (9, 10, 2003)), replicas=1).tie_strength
    assert ties.sort("strength")["interactions"].to_list() == [1] + [12] * 29


def test_strength_recurring_pairs_are_significant_strong_and_likely_to_recur(recurring_results):
    ties = recurring_results.tie_strength
    frequent_ties = ties.filter(pl.col("active_snapshots") >= 7)
    single_interaction_ties = ties.filter(interactions=1)
    assert (frequent_ties["q_value"] < 0.05).all() and frequent_ties["strength"].min() > single_interaction_ties[
        "strength"
    ].quantile(0.99)
    assert frequent_ties["recurrence"].mean() > 2 * single_interaction_ties["recurrence"].mean()
    calibration = recurring_results.recurrence_calibration
    assert np.average((calibration["predicted"] - calibration["met_again"]).abs(), weights=calibration["ties"]) < 0.06


def test_recurrence_is_low_for_inactive_strong_tie():
    rng = np.random.default_rng(0)
    starts = rng.integers(-15, 40, size=400)
    meetings = [
        (2 * n, 2 * n + 1, 2000 + year) for n, start in enumerate(starts.tolist()) for year in range(start, start + 16)
    ]
    meetings = [row for row in meetings if 2000 <= row[2] < 2040 and rng.random() < 0.7]
    results = tf.strength(build_pair_network(*meetings), replicas=1)
    strong = results.tie_strength.filter(pl.col("strength") > 0.5)
    assert strong.filter(pl.col("last_snapshot") < 2030)["recurrence"].max() < 0.1
    assert strong.filter(last_snapshot=2039)["recurrence"].min() > 0.3
    assert results.backtest.sort("average_precision")["score"][-1] == "recurrence"


def test_backtest_count_auc_equals_mann_whitney_on_holdout(recurring_results):
    metadata = recurring_results.run["strength"]
    meetings = tf.read(RECURRING_CONTACTS, snapshot="day").meetings
    is_early = pl.col("snapshot") < pl.lit(metadata["backtest"]["since"]).str.to_datetime()
    ties = meetings.group_by("source", "target").agg(
        count=pl.col("interactions").filter(is_early).sum(), met_again=(~is_early).any()
    )
    positives, negatives = (ties.filter(pl.col("count") > 0, met_again=value)["count"] for value in (True, False))
    assert recurring_results.backtest["score"].to_list() == ["class", "count", "persistence", "strength", "recurrence"]
    assert recurring_results.backtest["auc"][1] == pytest.approx(
        stats.mannwhitneyu(positives, negatives).statistic / len(positives) / len(negatives)
    )
    assert metadata["horizon"] == 10 and "within 10 snapshots" in str(recurring_results)


def test_backtest_predictions_are_independent_of_holdout(recurring_results):
    """Relabelling the nodes in the last quarter changes the outcomes, and must not change the predictions."""
    since = pl.lit(recurring_results.run["strength"]["backtest"]["since"]).str.to_datetime()
    relabelled_endpoints = (
        pl.when(pl.col("time") < since).then(column).otherwise((pl.col(column) + 5) % 300)
        for column in ("source", "target")
    )
    calibration = tf.strength(
        tf.read(RECURRING_CONTACTS.with_columns(relabelled_endpoints), snapshot="day"), replicas=3
    ).recurrence_calibration
    assert calibration.drop("met_again").equals(recurring_results.recurrence_calibration.drop("met_again"))
    assert not calibration.equals(recurring_results.recurrence_calibration)


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), max_size=20))
def test_average_precision_equals_mean_precision_at_positives(examples):
    examples = [*examples, (2, True), (2, False)]
    precisions = [
        np.mean([hit for other_score, hit in examples if other_score >= score]) for score, is_hit in examples if is_hit
    ]
    actual = compute_auc_and_average_precision(*map(pl.Series, zip(*examples, strict=True)))[1]
    assert actual == pytest.approx(np.mean(precisions))


@pytest.mark.parametrize("years", [[2000], [2000, 2001, 2005]])
def test_strength_short_log_gives_nulls_and_reason(years):
    results = tf.strength(build_pair_network(*(("A", "B", year) for year in years)))
    assert results.tie_strength["recurrence"].to_list() == [None] and results.backtest["auc"].null_count() == 5
    assert "too short" in results.backtest["reason"][0] and "too short" in str(results)


def test_strength_command_supports_explain_and_export(tmp_path, cli, recurring_results):
    RECURRING_CONTACTS.write_csv(tmp_path / "log.csv")
    summary = run_cli_subprocess(
        "strength", "log.csv", "--snapshot", "day", "--replicas", 3, "-o", "out", cwd=tmp_path
    ).stdout
    assert "Backtest: of" in summary and "One-sided" in summary
    ties = tf.open(tmp_path / "out").tie_strength
    best = ties.sort("strength").row(-1, named=True)
    assert ties["strength"].sort().equals(recurring_results.tie_strength["strength"].sort())
    explanation = " ".join(cli("explain", tmp_path / "out", best["source"], best["target"]).stdout.split())
    assert f"Strength: {best['strength']:.3f}" in explanation and "chance of meeting again" in explanation
    assert "strongest ties" in cli("explain", tmp_path / "out", best["source"]).stdout
    cli("export", tmp_path / "out", tmp_path / "ties.csv")
    assert {"strength", "q_value", "recurrence", "forward_share"} <= set(pl.read_csv(tmp_path / "ties.csv").columns)
