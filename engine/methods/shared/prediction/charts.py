"""The charts of a backtest."""

from collections.abc import Mapping

import polars as pl

from tieframe.results import palette
from tieframe.results.charts import (
    COUNT_FORMAT,
    DASHED_LINE_STYLE,
    PERCENT_FORMAT,
    ROUNDED_FORMAT,
    VegaSpec,
    build_category_axis,
    build_inline_data,
    build_mark,
    encode_color,
    encode_quantitative,
    encode_tooltip,
)

BACKTEST_DESCRIPTION = "The last quarter of the log was hidden."
_SCORE_ROW_PIXELS = 30


def build_score_chart(backtest: pl.DataFrame, measure_titles: Mapping[str, str], max_value: float = 1) -> VegaSpec:
    """Build a dot plot with a row per `score`, and a dot for each of the two columns in `measure_titles`."""
    colors = dict(zip(measure_titles.values(), (palette.ORANGE, palette.BLUE), strict=True))
    points = backtest.rename(measure_titles).unpivot(list(colors), index="score", variable_name="measure")
    points, y, height = build_category_axis(points, "score", _SCORE_ROW_PIXELS, grid=True)
    dots = build_mark(
        "point",
        {"filled": True, "size": 80, "opacity": 1},
        x=encode_quantitative("value", "Higher is better", domain=(0, max_value)),
        y=y,
        color=encode_color("measure", colors, points),
        tooltip=encode_tooltip(score="Ranked by", measure="Measure", value=("Value", ROUNDED_FORMAT)),
    )
    return build_inline_data(points) | dots | {"height": height}


def build_calibration_chart(
    bins: pl.DataFrame, predicted_title: str, observed_title: str, examples_title: str, max_value: float = 1
) -> VegaSpec:
    """Build a curve from the result of `build_calibration_table`, with the diagonal for reference."""
    x = encode_quantitative("predicted", predicted_title, domain=(0, max_value), format="%")
    y = encode_quantitative("observed", observed_title, domain=(0, max_value), format="%")
    tooltip = encode_tooltip(
        examples=(examples_title, COUNT_FORMAT),
        predicted=("Predicted", PERCENT_FORMAT),
        observed=("Observed", PERCENT_FORMAT),
    )
    diagonal_data = build_inline_data(
        pl.DataFrame({"predicted": [0.0, max_value], "observed": [0.0, max_value]}, strict=False)
    )
    diagonal = diagonal_data | build_mark("line", DASHED_LINE_STYLE, x=x, y=y)
    curve = build_mark("line", {"point": {"color": palette.BLUE}, "color": palette.BLUE}, x=x, y=y, tooltip=tooltip)
    return build_inline_data(bins) | {"layer": [diagonal, curve]}
