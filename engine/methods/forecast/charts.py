"""The charts of `forecast`."""

import polars as pl

from tieframe.methods.forecast.outputs import INACTIVITY_TASK, NEW_PARTNERS_TASK, ForecastTable
from tieframe.methods.forecast.presenter import SCORE_TITLES, ForecastPresenter
from tieframe.methods.shared.prediction.charts import BACKTEST_DESCRIPTION, build_calibration_chart, build_score_chart
from tieframe.results.charts import Chart, VegaSpec

_AXIS_MARGIN = 1.1
"""An axis of small values ends at this multiple of the largest."""
_CALIBRATION_DESCRIPTION = f"{BACKTEST_DESCRIPTION} A dot is a group of like predictions. Dashed: exactly right."


def _compute_axis_limit(table: pl.DataFrame, *columns: str) -> float:
    """Return the end of an axis for the fractions in `columns`."""
    return min(round(_AXIS_MARGIN * float(table.select(columns).to_numpy().max()), 4), 1) or 1


def _build_partner_backtest_chart(backtest: pl.DataFrame, presenter: ForecastPresenter) -> VegaSpec:
    """Build a dot plot of each score's recall and average precision."""
    measures = {"recall_at_10": "recall of ten", "average_precision": "average precision"}
    scores = backtest.with_columns(pl.col("score").replace(SCORE_TITLES))
    return build_score_chart(scores, measures, _compute_axis_limit(backtest, *measures))


def _build_inactivity_backtest_chart(backtest: pl.DataFrame, presenter: ForecastPresenter) -> VegaSpec:
    """Build a dot plot of each score's AUC and average precision."""
    scores = backtest.with_columns(pl.col("score").replace(SCORE_TITLES))
    return build_score_chart(scores, {"auc": "AUC", "average_precision": "average precision"})


def _build_partner_calibration_chart(bins: pl.DataFrame, presenter: ForecastPresenter) -> VegaSpec:
    """Build a calibration curve of the listed pairs."""
    limit = _compute_axis_limit(bins, "predicted", "observed")
    return build_calibration_chart(bins, "Probability", "Pairs that did meet", "Pairs", limit)


def _build_inactivity_calibration_chart(bins: pl.DataFrame, presenter: ForecastPresenter) -> VegaSpec:
    """Build a calibration curve of inactivity."""
    return build_calibration_chart(bins, "Probability", "People who became inactive", "People")


CHARTS = {
    "new_partners": Chart(
        "Which score best tells who meets for the first time",
        f"{BACKTEST_DESCRIPTION} Recall of ten: the share of a person's new partners in it that were among their ten "
        "likeliest. Average precision: the share that met among the pairs ranked as high as one that did.",
        ForecastTable.BACKTEST,
        _build_partner_backtest_chart,
        (pl.col("task") == NEW_PARTNERS_TASK) & pl.col("auc").is_not_null(),
    ),
    "new_partner_calibration": Chart(
        "How well the forecast of new partners came true",
        _CALIBRATION_DESCRIPTION,
        ForecastTable.CALIBRATION,
        _build_partner_calibration_chart,
        pl.col("task") == NEW_PARTNERS_TASK,
    ),
    "inactivity": Chart(
        "Which score best tells who becomes inactive",
        f"{BACKTEST_DESCRIPTION} AUC: the chance that a person who had no interaction in it outranks one who had, so "
        "a guess gets 0.5. Average precision: the share that had none among those ranked as high as one who had none.",
        ForecastTable.BACKTEST,
        _build_inactivity_backtest_chart,
        (pl.col("task") == INACTIVITY_TASK) & pl.col("auc").is_not_null(),
    ),
    "inactivity_calibration": Chart(
        "How well the forecast of inactivity came true",
        _CALIBRATION_DESCRIPTION,
        ForecastTable.CALIBRATION,
        _build_inactivity_calibration_chart,
        pl.col("task") == INACTIVITY_TASK,
    ),
}
