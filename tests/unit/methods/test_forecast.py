"""`forecast`: its tables, the backtest against literal definitions, and its independence of the held-out period."""

import numpy as np
import polars as pl
import pytest

import tieframe as tf
from tests.reference import forecast_definitions as reference
from tests.support.helpers import assert_same_tables, run_cli_subprocess
from tieframe.methods import forecast as declaration
from tieframe.methods.forecast import parameters, partner_backtest, partners
from tieframe.methods.forecast.candidates import CandidateGraph
from tieframe.methods.forecast.history import History, MeetingLog
from tieframe.methods.shared.prediction.model import LogisticModel
from tieframe.results.charts import get_available_charts
from tieframe.results.presenter import get_presenters

STEP_COUNT = 12
ROWS_PER_STEP = 150
THIRD_QUARTER_START = 6
CUTOFF = 9


def generate_log(seed, *, mixing=0.05, node_count=160, group_size=20, has_turnover=True):
    """Return equally many contacts per step. They are within groups, except for a fraction `mixing`."""
    rng = np.random.default_rng(seed)
    activity = rng.lognormal(0, 0.6, node_count)
    last_steps = rng.integers(2, 2 * STEP_COUNT, node_count) if has_turnover else np.full(node_count, STEP_COUNT)
    groups = np.arange(node_count) // group_size
    rows = []
    for step in range(STEP_COUNT):
        weights = activity * (last_steps >= step)
        for source in rng.choice(node_count, ROWS_PER_STEP, p=weights / weights.sum()):
            target_weights = weights * ((groups == groups[source]) | (rng.random() < mixing))
            target_weights[source] = 0
            rows.append((source, rng.choice(node_count, p=target_weights / target_weights.sum()), step))
    return pl.DataFrame(np.array(rows), ["source", "target", "snapshot"], orient="row")


@pytest.fixture(scope="module")
def log():
    return generate_log(1)


@pytest.fixture(scope="module")
def results(log):
    return tf.forecast(tf.read(log, threads=1))


def get_backtest_row(results, task, score):
    return results.forecast_backtest.filter(task=task, score=score).row(0, named=True)


def test_forecast_lists_ten_unlinked_nodes_with_their_shared_partners(log, results):
    known_partners = reference.collect_partners(log.rows())
    recent_nodes = set(reference.collect_partners(log.filter(pl.col("snapshot") >= CUTOFF).rows()))
    assert set(results.node_forecast["node"]) == set(results.tie_forecast["source"]) == recent_nodes
    probabilities = {}
    for (source,), rows in results.tie_forecast.group_by("source"):
        assert rows["rank"].to_list() == list(range(1, 11)) and rows["probability"].is_sorted(descending=True)
        assert not set(rows["target"]) & {source, *known_partners[source]}
        for row in rows.iter_rows(named=True):
            shared = known_partners[source] & known_partners[row["target"]]
            assert row["shared_partner_count"] == len(shared) and (row["reason"] == "shared partners") == bool(shared)
            assert len(set(row["shared_partners"]) & shared) == min(len(shared), 3)
            assert (
                probabilities.setdefault(frozenset((source, row["target"])), row["probability"]) == row["probability"]
            )


@pytest.mark.parametrize(("path_count", "tolerance"), [(4096, 0.002), (32, 0.02)])
def test_backtest_matches_literal_scores_over_all_pairs(log, monkeypatch, path_count, tolerance):
    """With few paths, most pairs are represented by the weighted sample."""
    monkeypatch.setattr(parameters, "PATH_COUNTS", {0: path_count})
    results = tf.forecast(tf.read(log))
    adamic_adar, attachment, labels = np.array(
        reference.score_unlinked_pairs(log.rows(), THIRD_QUARTER_START, CUTOFF)
    ).T
    labels = labels.astype(bool)
    assert results.run["forecast"]["new_partners"]["outcomes"] == labels.sum()
    for name, scores in {"adamic_adar": adamic_adar, "preferential_attachment": attachment}.items():
        row = get_backtest_row(results, "new_partners", name)
        assert row["auc"] == pytest.approx(reference.compute_auc(scores, labels), abs=tolerance)
        expected_precision = reference.compute_average_precision(scores, labels)
        assert row["average_precision"] == pytest.approx(expected_precision, abs=tolerance)


def test_backtest_finds_skill_in_groups_and_turnover(results):
    metadata = results.run["forecast"]
    assert metadata["new_partners"]["has_skill"] and metadata["inactivity"]["has_skill"]
    recalls = dict(results.forecast_backtest.filter(task="new_partners").select("score", "recall_at_10").rows())
    assert recalls["model"] > recalls["adamic_adar"] > 2 * recalls["recent_activity"]


def test_backtest_claims_no_skill_in_noise():
    results = tf.forecast(tf.read(generate_log(0, mixing=1, has_turnover=False)))
    assert not results.run["forecast"]["new_partners"]["has_skill"]
    assert "no skill beyond activity" in " ".join(str(results).split())


def test_forecast_probabilities_match_the_following_period(log):
    results = tf.forecast(tf.read(log.filter(pl.col("snapshot") < 10)))
    horizon = results.run["forecast"]["horizon"]
    later_partners = reference.collect_partners(log.filter(pl.col("snapshot").is_between(10, 9 + horizon)).rows())
    ties = results.tie_forecast
    hit_count = sum(
        target in later_partners.get(source, ()) for source, target in ties.select("source", "target").rows()
    )
    assert ties["probability"].sum() == pytest.approx(hit_count, rel=0.35)
    assert f"the {horizon} steps after the log" in " ".join(str(results).split())


def test_held_out_period_changes_no_feature_and_no_backtest_model(log, monkeypatch):
    calls = []
    run_backtest = partner_backtest.run_backtest

    def record_inputs(graph, earlier_periods, *arguments):
        pairs = graph.build_pairs(graph.sample_nodes)
        features = partners.compute_pair_features(graph, pairs)
        calls.append((features, graph.history.node_features, partners.fit_partner_model(earlier_periods, "model")))
        return run_backtest(graph, earlier_periods, *arguments)

    monkeypatch.setattr(partner_backtest, "run_backtest", record_inputs)
    # The other period has new nodes, whose ids shift every code, and other weights.
    other_period = generate_log(2, mixing=1).filter(pl.col("snapshot") >= CUTOFF)
    other_period = other_period.with_columns(pl.col("source", "target") - 30, weight=9.0)
    weighted_log = log.with_columns(weight=1.0 + pl.col("source") % 3)
    for table in (weighted_log, pl.concat([weighted_log.filter(pl.col("snapshot") < CUTOFF), other_period])):
        tf.forecast(tf.read(table))
    (pair_features, node_features, model), (other_pair_features, other_node_features, other_model) = calls
    assert pair_features.equals(other_pair_features) and node_features.equals(other_node_features)
    assert model == other_model


def test_forecast_uses_the_end_of_the_log(log):
    """Two nodes appear only in the last step, with the same partners."""
    late_rows = [(node, partner, STEP_COUNT - 1) for node in (900, 901) for partner in range(8)]
    results = tf.forecast(tf.read(pl.concat([log, pl.DataFrame(late_rows, log.schema, orient="row")])))
    assert results.tie_forecast.filter(source=900, target=901)["shared_partner_count"].to_list() == [8]


def test_forecast_uses_a_simple_score_that_wins(log, monkeypatch):
    monkeypatch.setattr(partner_backtest, "fit_partner_model", lambda *_: LogisticModel(0, {"adamic_adar": -1}))
    results = tf.forecast(tf.read(log))
    assert results.forecast_backtest.filter("is_used", task="new_partners")["score"].to_list() == ["adamic_adar"]
    assert "The forecast uses Adamic-Adar" in str(results)
    assert results.tie_forecast.filter(rank=1)["shared_partner_count"].min() > 0


def test_forecast_is_independent_of_row_order_threads_and_pseudonyms(log, results):
    assert_same_tables(tf.forecast(tf.read(log.sample(fraction=1, shuffle=True, seed=1), threads=2)), results)
    anonymized = tf.forecast(tf.read(log), anonymize=True)
    assert anonymized.forecast_backtest.equals(results.forecast_backtest)
    assert anonymized.tie_forecast["probability"].sort().equals(results.tie_forecast["probability"].sort())
    assert set(anonymized.tie_forecast["shared_partners"].explode().drop_nulls()) <= set(anonymized.nodes["node"])


def test_two_mode_partner_is_of_the_other_kind(log):
    table = log.with_columns(source=pl.format("user{}", "source"), target=pl.format("item{}", "target"))
    results = tf.forecast(tf.read(table, bipartite=True))
    kinds = results.tie_forecast.select(pl.col("source", "target").str.head(4)).unique()
    assert set(kinds.rows()) == {("user", "item"), ("item", "user")}
    assert results.run["forecast"]["new_partners"]["has_skill"] and "people" not in str(results)


def test_group_and_mass_events_count_fractionally():
    events = [([0, 1], 0), ([2, 3, 4], 0), *(([5, 6], step) for step in range(30)), (list(range(100, 141)), 1)]
    meetings = MeetingLog.from_network(tf.read(pl.DataFrame(events, ["members", "snapshot"], orient="row"))).meetings
    assert set(meetings.select("interactions", "weight").rows()) == {(1, 1), (1, 1 / 2), (0, 1 / 40)}


def test_candidates_of_a_hub_are_bounded():
    star = pl.select(target=pl.int_range(1, 2001)).with_columns(source=0, snapshot=0)
    history = History.from_log(MeetingLog.from_network(tf.read(star, bipartite=False)), 0, 1, 2000, 0)
    graph = CandidateGraph.from_history(history, 32, 0)
    assert 10 * 2000 <= graph.build_pairs(history.recent_nodes).height <= 3 * 32 * 2000


@pytest.mark.parametrize("rows", [[("a", "b", 1)], [("a", "b", 1), ("b", "c", 2), ("c", "d", 3), ("a", "c", 4)]])
def test_short_log_gives_nulls_and_the_reason(rows):
    results = tf.forecast(tf.read(pl.DataFrame(rows, ["source", "target", "snapshot"], orient="row")))
    assert results.tie_forecast["probability"].is_null().all()
    assert results.node_forecast["inactivity_probability"].is_null().all()
    assert results.forecast_backtest["auc"].is_null().all()
    assert results.forecast_backtest["reason"].str.contains("too short").all()
    assert "too short" in str(results) and "Forecast" in str(results.explain("a"))


def test_results_show_the_forecast(results):
    source, target, _, probability, *_ = results.tie_forecast.row(0)
    assert "not a resignation" in " ".join(str(results.explain(source)).split())
    assert f"{probability:.1%} chance of a first meeting" in str(results.explain(target, source))
    columns = ["node", "inactivity_probability"]
    assert results.node_summary.select(columns).drop_nulls().equals(results.node_forecast.select(columns))
    [presenter] = get_presenters(results)
    assert len([chart.build_spec(presenter) for chart in get_available_charts(presenter).values()]) == 4


def test_run_includes_forecast_by_size(log, monkeypatch, few_replicas):
    network = tf.read(log.head(60))
    skipped = [method.name for method in tf.api.METHODS if method.is_skippable and method.name != "forecast"]
    small_run = tf.run(network, skip=skipped)
    assert "tie_forecast" not in small_run and "Use tieframe forecast." in " ".join(small_run.run["notes"])
    assert "tie_forecast" in tf.run(tf.forecast(network), skip=skipped)
    monkeypatch.setattr(declaration, "MIN_RUN_INTERACTIONS", 0)
    monkeypatch.setattr(declaration, "MIN_RUN_INTERACTIONS_PER_NODE", 0)
    assert "tie_forecast" in tf.run(small_run)


def test_command_writes_the_tables(log, results, tmp_path):
    log.write_csv(tmp_path / "log.csv")
    completed = run_cli_subprocess("forecast", tmp_path / "log.csv", "-o", tmp_path / "out", "--threads", "1")
    assert completed.returncode == 0 and "New partners" in completed.stdout
    assert tf.open(tmp_path / "out").tie_forecast["probability"].equals(results.tie_forecast["probability"])
