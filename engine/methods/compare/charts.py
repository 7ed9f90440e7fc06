"""The charts of `compare`."""

from functools import partial

import polars as pl

from tieframe.methods.compare.outputs import CompareTable
from tieframe.methods.compare.presenter import ComparePresenter
from tieframe.methods.compare.rankings import format_row_names, select_largest_changes
from tieframe.results import palette
from tieframe.results.charts import (
    ROUNDED_FORMAT,
    Chart,
    VegaSpec,
    build_category_axis,
    build_inline_data,
    build_mark,
    encode_color,
    encode_quantitative,
    encode_tooltip,
)

_MAX_ROWS = 12
"""More rows would not fit on a phone screen."""
_UNTESTED = "not tested"
_CHANGE_COLORS = {
    "new": palette.GREEN,
    "grew": palette.BLUE,
    "stable": palette.SKY,
    "faded": palette.ORANGE,
    "ended": palette.VERMILION,
    "left": palette.BLACK,
    _UNTESTED: palette.GREY,
}
_POINT_SIZE = 70
_TICK_SIZE = 14


def _build_change_chart(table: CompareTable, rows: pl.DataFrame, presenter: ComparePresenter) -> VegaSpec:
    """Build one line for each of the largest changes, from a ring at the earlier rate to a dot at the later one."""
    level = presenter.get_level(table)
    rows = select_largest_changes(rows, level, _MAX_ROWS)
    change = pl.col("change").cast(pl.String).fill_null(_UNTESTED)
    expected_rate = pl.col("before_rate") * pl.lit(level.typical_ratio, pl.Float64)
    rows = rows.select(format_row_names(rows, table), "before_rate", "after_rate", change, expected_rate=expected_rate)
    rows, name_axis, height = build_category_axis(rows, "name")
    channels = {
        "y": name_axis,
        "color": encode_color("change", _CHANGE_COLORS, rows),
        "tooltip": encode_tooltip(
            name="Name", change="Change", before_rate=("Before", ROUNDED_FORMAT), after_rate=("After", ROUNDED_FORMAT)
        ),
    }
    axis_title = presenter.format_rate_unit(table).capitalize()
    before = encode_quantitative("before_rate", axis_title)
    after = encode_quantitative("after_rate", axis_title)
    point_style = {"size": _POINT_SIZE, "opacity": 1}
    layers = [
        build_mark("rule", {"strokeWidth": 2}, x=before, x2="after_rate", **channels),
        build_mark("point", point_style | {"fill": "white"}, x=before, **channels),
        build_mark("circle", point_style, x=after, **channels),
    ]
    metadata = presenter.metadata
    description = f"A ring is the rate in {metadata.before.name}, and a dot the rate in {metadata.after.name}."
    if level.typical_ratio is not None:
        expected = encode_quantitative("expected_rate", axis_title)
        layers.insert(0, build_mark("tick", {"color": palette.BLACK, "size": _TICK_SIZE}, x=expected, y=name_axis))
        description += f" A tick is the later rate expected at the typical ratio, which is {level.typical_ratio:.3g}."
    return build_inline_data(rows) | {"layer": layers, "height": height, "description": description}


def _create_chart(table: CompareTable, subject: str) -> Chart:
    """Declare the chart of the largest changes in `table`."""
    subtitle = "The largest differences from the expected rate, with the significant ones first."
    return Chart(f"Before and after: {subject}", subtitle, table, partial(_build_change_chart, table))


CHARTS = {
    "tie_changes": _create_chart(CompareTable.TIE_CHANGES, "ties"),
    "node_changes": _create_chart(CompareTable.NODE_CHANGES, "people"),
    "group_changes": _create_chart(CompareTable.GROUP_CHANGES, "groups"),
}
