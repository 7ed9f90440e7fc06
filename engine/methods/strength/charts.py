"""The charts of `strength`."""

import polars as pl

from tieframe.methods.shared.prediction.charts import BACKTEST_DESCRIPTION, build_calibration_chart, build_score_chart
from tieframe.methods.shared.presentation import describe_untested_ties
from tieframe.methods.strength.outputs import SIGNIFICANCE_LEVEL, StrengthTable
from tieframe.methods.strength.presenter import StrengthPresenter
from tieframe.results import palette
from tieframe.results.charts import (
    COUNT_FORMAT,
    PERCENT_FORMAT,
    ROUNDED_FORMAT,
    Chart,
    VegaSpec,
    build_inline_data,
    build_mark,
    encode_log_scale,
    encode_quantitative,
    encode_share,
    encode_tooltip,
)

_STRENGTH_DESCRIPTION = "Strength ranks the ties from 0 (weakest) to 1."
_RECURRENCE_DESCRIPTION = "Recurrence is the predicted chance that a pair meets again."

_BIN_COUNT = 10
_BIN_WIDTH = 1 / _BIN_COUNT
_BAR_WIDTH = 0.095
"""Slightly less than a bin, which leaves a gap between bars."""


def _floor_to_bin(column: str) -> pl.Expr:
    """Return the lower bound of the bin of each value from 0 to 1. The last bin includes 1."""
    return (pl.col(column) * _BIN_COUNT).floor().clip(0, _BIN_COUNT - 1) / _BIN_COUNT


def _select_tested_ties(ties: pl.DataFrame) -> pl.DataFrame:
    """Return `ties` without those that exist only through mass events. Results of format 2 have no `encounters`."""
    return ties.filter(pl.col("encounters") > 0) if "encounters" in ties else ties


def _describe_omitted_ties(presenter: StrengthPresenter) -> VegaSpec:
    """Return the `description` of a chart of `_select_tested_ties`."""
    return {"description": describe_untested_ties(presenter.metadata.mass_only_ties)}


def _build_significance_chart(ties: pl.DataFrame, presenter: StrengthPresenter) -> VegaSpec:
    """Build a bar chart of the fraction of significant ties in each bin of strength."""
    bins = (
        _select_tested_ties(ties)
        .group_by(low=_floor_to_bin("strength"))
        .agg(share=(pl.col("q_value") < SIGNIFICANCE_LEVEL).mean(), ties=pl.len())
        .sort("low")
        .with_columns(high=pl.col("low") + _BAR_WIDTH, middle=pl.col("low") + _BAR_WIDTH / 2, zero=0)
    )
    x = encode_quantitative("low", "Strength", domain=(0, 1), grid=False)
    y = encode_share("share", "Significant ties")
    tooltip = encode_tooltip(ties=("Ties", COUNT_FORMAT), share=("Significant", PERCENT_FORMAT))
    bar_label = {"field": "share", "type": "quantitative", "format": ".0%"}
    layers = [
        build_mark("rect", {"color": palette.BLUE}, x=x, x2="high", y=y, y2="zero", tooltip=tooltip),
        build_mark("text", {"dy": -6, "fontSize": 10}, x=x | {"field": "middle"}, y=y, text=bar_label),
    ]
    return build_inline_data(bins) | {"layer": layers} | _describe_omitted_ties(presenter)


def _build_strength_recurrence_chart(ties: pl.DataFrame, presenter: StrengthPresenter) -> VegaSpec:
    """Build a heat map of the number of ties by strength and recurrence, on a logarithmic colour scale."""
    cells = (
        _select_tested_ties(ties)
        .group_by(x=_floor_to_bin("strength"), y=_floor_to_bin("recurrence"))
        .len("ties")
        .sort("x", "y")
        .with_columns(x2=pl.col("x") + _BIN_WIDTH, y2=pl.col("y") + _BIN_WIDTH)
    )
    log_encoding = encode_log_scale("ties", "Ties", cells["ties"])
    color = {name: log_encoding[name] for name in ("field", "type", "title")}
    color["scale"] = log_encoding["scale"] | {"scheme": "blues"}
    color["legend"] = {name: log_encoding["axis"][name] for name in ("values", "labelExpr", "tickCount")}
    heat_map = build_mark(
        "rect",
        {"stroke": "white"},
        x=encode_quantitative("x", "Strength", domain=(0, 1)),
        y=encode_share("y", "Recurrence"),
        x2="x2",
        y2="y2",
        color=color,
        tooltip=encode_tooltip(
            x=("Strength from", ROUNDED_FORMAT), y=("Recurrence from", PERCENT_FORMAT), ties=("Ties", COUNT_FORMAT)
        ),
    )
    return build_inline_data(cells) | heat_map | _describe_omitted_ties(presenter)


def _build_backtest_chart(backtest: pl.DataFrame, presenter: StrengthPresenter) -> VegaSpec:
    """Build a dot plot of each score's AUC and average precision."""
    scores = backtest.with_columns(
        pl.col("score").replace({"class": "class of tie", "count": "number of interactions"})
    )
    return build_score_chart(scores, {"auc": "AUC", "average_precision": "average precision"})


def _build_calibration_chart(calibration: pl.DataFrame, presenter: StrengthPresenter) -> VegaSpec:
    """Build a calibration curve of observed against predicted recurrence."""
    bins = calibration.rename({"met_again": "observed", "ties": "examples"})
    return build_calibration_chart(bins, "Recurrence", "Ties that did meet again", "Ties")


CHARTS = {
    "significance": Chart(
        "Significant ties, by strength",
        f"{_STRENGTH_DESCRIPTION} A tie is significant if its two people met more often than their own activity "
        f"explains, at a false discovery rate of {SIGNIFICANCE_LEVEL:.0%}.",
        StrengthTable.TIE_STRENGTH,
        _build_significance_chart,
        (pl.col("q_value") < SIGNIFICANCE_LEVEL).any(),
    ),
    "strength": Chart(
        "Which strong ties are fading",
        f"{_STRENGTH_DESCRIPTION} {_RECURRENCE_DESCRIPTION} Ties at the lower right are strong, but fading.",
        StrengthTable.TIE_STRENGTH,
        _build_strength_recurrence_chart,
        pl.col("recurrence").is_not_null(),
    ),
    "backtest": Chart(
        "Which score best tells who meets again",
        f"{BACKTEST_DESCRIPTION} AUC: the chance that a tie that met again in it outranks one that did not, so a "
        "guess gets 0.5. Average precision: the share that met again among the ties ranked as high as one that did.",
        StrengthTable.BACKTEST,
        _build_backtest_chart,
        pl.col("auc").is_not_null(),
    ),
    "calibration": Chart(
        "How well recurrence came true",
        f"{_RECURRENCE_DESCRIPTION} {BACKTEST_DESCRIPTION} A dot is ties with like predictions. Dashed: exactly right.",
        StrengthTable.RECURRENCE_CALIBRATION,
        _build_calibration_chart,
    ),
}
