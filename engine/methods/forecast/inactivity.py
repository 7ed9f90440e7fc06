"""The forecast of which recently active nodes have no interaction within the horizon."""

import math
from collections.abc import Sequence

import polars as pl

from tieframe.kernels.logistic import count_log_odds, find_intercept_shift
from tieframe.methods.forecast.evaluation import Backtest, Metrics
from tieframe.methods.forecast.fitting import Examples, can_fit_model, fit_model, select_features
from tieframe.methods.forecast.history import History
from tieframe.methods.forecast.outputs import MODEL_SCORE
from tieframe.methods.forecast.parameters import (
    MAX_INACTIVITY_SHIFT,
    MAX_NODE_EXAMPLES,
    MIN_FULL_INACTIVITY_EXAMPLES,
    MIN_SKILL_Z_SCORE,
)
from tieframe.methods.shared.prediction.metrics import (
    build_calibration_table,
    compute_auc_and_average_precision,
    has_enough_examples,
)
from tieframe.methods.shared.prediction.model import to_probability

_SIMPLE_SCORES = {"recent_activity": ("activity_short", -1), "degree": ("degree", -1), "idle_time": ("idle_time", 1)}
"""The node feature of each simple score, and the sign with which it predicts inactivity."""
_CORE_FEATURES = ("activity_short", "presence_long", "presence_short", "idle_time")
"""The features of a model that has few examples."""
SCORE_NAMES = (MODEL_SCORE, *_SIMPLE_SCORES)


def label_inactive_nodes(history: History, active_codes: pl.Series) -> pl.Series:
    """Return whether each recently active node of `history` is missing from `active_codes`."""
    return ~pl.Series(history.node_codes[history.recent_nodes]).is_in(active_codes.implode())


def build_examples(history: History, labels: pl.Series) -> Examples:
    """Return the examples of the period that follows `history`, from the result of `label_inactive_nodes`."""
    features = history.node_features[history.recent_nodes[:MAX_NODE_EXAMPLES]]
    return Examples(features, labels.head(MAX_NODE_EXAMPLES), int(labels.sum()))


def predict_inactivity(history: History, periods: Sequence[Examples], score: str) -> pl.Series:
    """Return the probability of inactivity of each recently active node, from `score` as fitted to `periods`.

    Features such as age drift as a log grows, so the mean probability is moved towards the last period's rate. The
    move is limited, as many nodes may really have stopped.
    """
    if score == MODEL_SCORE:
        features = select_features(periods, _CORE_FEATURES, MIN_FULL_INACTIVITY_EXAMPLES)
    else:
        features = [_SIMPLE_SCORES[score][0]]
    model = fit_model(periods, features)
    log_odds = history.node_features[history.recent_nodes].cast(pl.Float64).select(log_odds=model.log_odds).to_series()
    expected_count = periods[-1].labels.to_numpy().mean() * len(log_odds)
    shift = find_intercept_shift(count_log_odds(log_odds.to_numpy()), expected_count)
    shift = min(max(shift, -MAX_INACTIVITY_SHIFT), MAX_INACTIVITY_SHIFT)
    return pl.select(to_probability(pl.lit(log_odds) + shift)).to_series()


def run_backtest(history: History, earlier_periods: Sequence[Examples], labels: pl.Series) -> Backtest:
    """Score the recently active nodes of `history` against `labels`, with a model of `earlier_periods` alone."""
    node_count = len(labels)
    inactive_count = int(labels.sum())
    if not has_enough_examples(labels):
        return Backtest(tested_nodes=node_count, outcomes=inactive_count)
    features = history.node_features[history.recent_nodes]
    scores = {name: features[feature] * sign for name, (feature, sign) in _SIMPLE_SCORES.items()}
    calibration = None
    if can_fit_model(earlier_periods):
        scores[MODEL_SCORE] = predict_inactivity(history, earlier_periods, MODEL_SCORE)
        calibration = build_calibration_table(scores[MODEL_SCORE], labels)
    metrics = {name: Metrics(*compute_auc_and_average_precision(values, labels)) for name, values in scores.items()}
    # The standard error of the AUC of a random order, from the Mann-Whitney test.
    standard_error = math.sqrt((node_count + 1) / (12 * inactive_count * (node_count - inactive_count)))
    has_skill = max(entry.auc for entry in metrics.values()) > 0.5 + MIN_SKILL_Z_SCORE * standard_error
    return Backtest(metrics, calibration, has_skill, node_count, inactive_count)
