"""The bar chart by which denoising and the study compare filters."""

import polars as pl

from tieframe.results.charts import (
    ROUNDED_FORMAT,
    VegaSpec,
    build_category_axis,
    build_inline_data,
    build_mark,
    encode_nominal,
    encode_quantitative,
    encode_tooltip,
)

# Dimensions, in pixels.
_FILTER_ROW_HEIGHT = 24
_VALUE_LABEL_WIDTH = 36
_VALUE_LABEL_OFFSET = 3


def build_filter_bars_spec(scores: pl.DataFrame, title: str, **tooltip_fields: tuple[str, str]) -> VegaSpec:
    """Return a bar for each `filter` of `scores`, labeled with its `value` and filled with the color in `shade`."""
    scores = scores.with_columns(end=pl.col("value").clip(0))
    scores, y, height = build_category_axis(scores, "filter", _FILTER_ROW_HEIGHT)
    x = encode_quantitative("value", title, domain=None if (scores["value"] != 0).any() else (0, 1))
    x["scale"] = x.get("scale", {}) | {"range": [0, {"expr": f"width - {_VALUE_LABEL_WIDTH}"}]}
    tooltip = encode_tooltip(filter="Filter", **tooltip_fields, value=(title, ROUNDED_FORMAT))
    value_text = {"field": "value", "type": "quantitative", "format": ".3f"}
    layers = [
        build_mark("bar", x=x, y=y, color=encode_nominal("shade") | {"scale": None}, tooltip=tooltip),
        build_mark("text", {"align": "left", "dx": _VALUE_LABEL_OFFSET}, x=x | {"field": "end"}, y=y, text=value_text),
    ]
    return build_inline_data(scores) | {"layer": layers, "height": height}
