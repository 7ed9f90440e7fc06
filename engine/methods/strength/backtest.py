"""Evaluation of how well scores from the early part of a log predict which ties meet again in its last part."""

from collections.abc import Mapping

import polars as pl

from tieframe.methods.shared.prediction.metrics import compute_auc_and_average_precision

SCORE_NAMES = ("class", "count", "persistence", "strength", "recurrence")
_BACKTEST_SCHEMA = {"score": pl.String, "auc": pl.Float64, "average_precision": pl.Float64, "reason": pl.String}


def build_backtest_table(scores: Mapping[str, pl.Series], labels: pl.Series, reason: str | None) -> pl.DataFrame:
    """Return one row per name in `SCORE_NAMES`. A name that `scores` lacks has null metrics and `reason`."""
    records = [
        (name, *compute_auc_and_average_precision(scores[name], labels), None)
        if name in scores
        else (name, None, None, reason)
        for name in SCORE_NAMES
    ]
    return pl.DataFrame(records, schema=_BACKTEST_SCHEMA, orient="row")
