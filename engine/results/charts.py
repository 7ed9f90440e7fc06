"""The declaration of a method's chart, for the notebook and the report, and builders of common specification parts.

Charts are plain Vega-Lite dictionaries, which are many times faster to build than Altair's objects. Vega-Lite does
not wrap text, so all text is wrapped here, to the width of a phone screen.
"""

import math
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias
from unicodedata import east_asian_width

import polars as pl

from tieframe.core.table_keys import TableKey
from tieframe.results.node_noun import NodeNoun
from tieframe.results.presenter import Presenter

if TYPE_CHECKING:
    import altair

VegaSpec: TypeAlias = dict[str, Any]
"""A Vega or Vega-Lite specification, or a part of one."""

DASHED_LINE_STYLE = {"strokeDash": [4, 3], "color": "#666666"}

# d3-format specifiers.
ROUNDED_FORMAT = ",.3~r"
PERCENT_FORMAT = ".1~%"
COUNT_FORMAT = ",d"

# Approximate metrics of the 11-pixel label font, and other sizes in pixels.
CHARACTER_WIDTH = 6
LINE_HEIGHT = 13
_LEGEND_SYMBOL_WIDTH = 26
_CATEGORY_PADDING = 5
_SHARE_BAR_STEP = 22
_DEFAULT_SIZE = {"width": 420, "height": 230}

# The characters per line that fit on a phone screen.
_TITLE_LINE_LENGTH = 38
_SUBTITLE_LINE_LENGTH = 56
_AXIS_TITLE_LINE_LENGTH = 36
_LABEL_LINE_LENGTH = 22
_WIDE_LABEL_LINE_LENGTH = 12
"""For labels with East Asian wide characters."""

_MAX_LABEL_LINES = 6
_FIRST_SORT_KEY = 1000
"""Category sort keys are compared as text, so they start at a number with enough digits for all."""
_SIGNIFICANT_DIGITS = 7
"""The precision of inlined floats. More digits only enlarge the report."""
_LOG_TOLERANCE = 1e-9
"""Absorbs the rounding error of log10 when a value equals a tick."""
_TICK_MANTISSAS = ((0.6, (1, 1.5, 2, 3, 5, 7)), (1.5, (1, 2, 5)), (2.5, (1, 3)), (math.inf, (1,)))
"""The ticks per decade of a log axis that spans fewer than the given number of decades."""

_CHART_CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "title": {"anchor": "start", "fontSize": 14, "subtitleFontSize": 11, "subtitleColor": "#555555", "offset": 10},
    "axis": {"labelFontSize": 11, "titleFontSize": 12, "titleFontWeight": "normal", "gridColor": "#ebebeb"},
    "legend": {"orient": "top", "labelFontSize": 11, "labelLimit": 0, "titleFontWeight": "normal", "offset": 8},
    "view": {"stroke": None},
}


@dataclass(frozen=True)
class Chart:
    """A chart of one result table."""

    title: str
    subtitle: str
    """Defines the chart's terms, and says what its marks represent."""
    table: TableKey
    spec_builder: Callable[[pl.DataFrame, Any], VegaSpec]
    """Takes the selected rows and the method's presenter. A `description` in its result is appended to the subtitle."""
    row_filter: pl.Expr | bool = True
    """Selects the rows of the table. The chart is available only if any row matches."""

    def select_rows(self, presenter: Presenter[Any]) -> pl.DataFrame:
        """Return the rows to plot, or an empty frame if the results lack the table."""
        if self.table not in presenter.results:
            return pl.DataFrame()
        return presenter.results[self.table].filter(self.row_filter)

    def build_spec(self, presenter: Presenter[Any]) -> VegaSpec:
        """Return the complete Vega-Lite specification, with data, titles and theme."""
        noun = presenter.node_noun
        spec: VegaSpec = _adapt_titles(self.spec_builder(self.select_rows(presenter), presenter), noun)
        subtitle = noun.adapt_text(f"{self.subtitle} {spec.get('description', '')}".strip())
        title = {
            "text": textwrap.wrap(noun.adapt_text(self.title), _TITLE_LINE_LENGTH),
            "subtitle": textwrap.wrap(subtitle, _SUBTITLE_LINE_LENGTH),
        }
        return _DEFAULT_SIZE | spec | {"title": title, "description": subtitle, "config": _CHART_CONFIG}

    def to_altair(self, presenter: Presenter[Any]) -> "altair.TopLevelMixin":
        """Return the chart as an Altair object."""
        return build_altair_chart(self.build_spec(presenter))


def _adapt_titles(spec: Any, noun: NodeNoun, *, is_title: bool = False) -> Any:
    """Return a copy of `spec` with `noun` applied to the titles of its axes, legends and tooltips, but not to data."""
    if isinstance(spec, dict):
        return {
            key: value if key == "data" else _adapt_titles(value, noun, is_title=key == "title")
            for key, value in spec.items()
        }
    if isinstance(spec, list):
        return [_adapt_titles(item, noun, is_title=is_title) for item in spec]
    return noun.adapt_text(spec) if is_title and isinstance(spec, str) else spec


def build_altair_chart(spec: VegaSpec) -> "altair.TopLevelMixin":
    """Convert a single-view or layered Vega-Lite specification to an Altair chart."""
    import altair
    from altair.utils.schemapi import debug_mode

    def build_single_chart(view: VegaSpec) -> altair.Chart:
        return altair.Chart(encoding=altair.FacetedEncoding(**view.pop("encoding")), **view)

    spec = {"config": _CHART_CONFIG} | spec
    with debug_mode(False):  # Otherwise Altair validates every object on construction, which is slow.
        layers = [build_single_chart(layer) for layer in spec.pop("layer", [])]
        parameters = [altair.param(**parameter) for parameter in spec.pop("params", [])]
        chart = altair.LayerChart(layer=layers, **spec) if layers else build_single_chart(spec)
        return chart.add_params(*parameters)


def get_available_charts(presenter: Presenter[Any]) -> dict[str, Chart]:
    """Return the charts of the presenter's method that have at least one row, by name."""
    charts = presenter.method.load_charts()
    return {name: chart for name, chart in charts.items() if chart.select_rows(presenter).height}


def build_inline_data(table: pl.DataFrame) -> VegaSpec:
    """Return the `data` property that embeds `table`, with floats rounded."""
    rounded = table.with_columns(pl.selectors.float().round_sig_figs(_SIGNIFICANT_DIGITS))
    return {"data": {"values": rounded.to_dicts()}}


def build_mark(mark_type: str, style: VegaSpec | None = None, **channels: Any) -> VegaSpec:
    """Return the `mark` and `encoding` properties of one layer.

    Args:
        mark_type: A Vega-Lite mark, for example "bar".
        style: Constant properties of the mark.
        **channels: Channel definitions. A string names a quantitative field whose axis another layer defines.
    """
    encoding = {name: _expand_channel(name, definition) for name, definition in channels.items()}
    return {"mark": {"type": mark_type, **(style or {})}, "encoding": encoding}


def _expand_channel(channel_name: str, definition: Any) -> Any:
    """Return the definition of a channel, with a bare field name expanded to a quantitative field."""
    if not isinstance(definition, str):
        return definition
    if channel_name.endswith("2"):  # x2 and y2 inherit the type of x and y.
        return {"field": definition}
    return {"field": definition, "type": "quantitative"}


def encode_nominal(field: str) -> VegaSpec:
    """Return a channel for a categorical field."""
    return {"field": field, "type": "nominal"}


def encode_quantitative(field: str, title: str, *, domain: tuple[float, float] | None = None, **axis: Any) -> VegaSpec:
    """Return a channel for a numeric field on a linear axis. `axis` holds Vega-Lite axis properties."""
    channel = {
        "field": field,
        "type": "quantitative",
        "title": textwrap.wrap(title, _AXIS_TITLE_LINE_LENGTH),
        "axis": {"tickCount": 5, "format": ",~r", **axis},
    }
    if domain:
        channel["scale"] = {"domain": list(domain)}
    return channel


def encode_count(field: str, title: str) -> VegaSpec:
    """Return a channel for a count, whose axis labels only integers."""
    label_expression = f"datum.value % 1 ? '' : format(datum.value, '{COUNT_FORMAT}')"
    return encode_quantitative(field, title, tickMinStep=1, labelExpr=label_expression)


def encode_share(field: str, title: str) -> VegaSpec:
    """Return a channel for a fraction, on an axis from 0% to 100%."""
    return encode_quantitative(field, title, domain=(0, 1), format="%")


def encode_log_scale(
    field: str, title: str, values: pl.Series, *, from_zero: bool = False, label_format: str = ",~r"
) -> VegaSpec:
    """Return a channel on a logarithmic axis whose labelled ticks enclose the positive `values`.

    Args:
        field: The field to encode.
        title: The axis title, to which "(log scale)" is appended.
        values: The plotted values. At least one must be positive.
        from_zero: Whether to use a symmetric log scale that starts at 0.
        label_format: The d3 format of labels below 1000. Larger labels have an SI prefix.

    >>> encode_log_scale("x", "Paths", pl.Series([3, 511]))["axis"]["values"]
    [3, 10, 30, 100, 300, 1000]
    """
    minimum, maximum = values.cast(pl.Float64).filter(values > 0).sort()[[0, -1]]
    ticks = [0, *_compute_log_ticks(1, max(maximum, 1))] if from_zero else _compute_log_ticks(minimum, maximum)
    # With `format` instead of `labelExpr`, Vega omits the labels of some ticks of a log scale.
    label_expression = f"datum.value >= 1000 ? format(datum.value, '~s') : format(datum.value, '{label_format}')"
    channel = encode_quantitative(
        field, f"{title} (log scale)", values=ticks, labelExpr=label_expression, tickCount=len(ticks) + 1
    )
    scale = {"type": "symlog" if from_zero else "log", "domain": [ticks[0], ticks[-1]], "nice": False}
    return channel | {"scale": scale}


def _compute_log_ticks(minimum: float, maximum: float) -> list[float]:
    """Return at least two ascending round ticks, from one at or below `minimum` to one at or above `maximum`."""
    log_minimum = math.log10(minimum)
    log_maximum = math.log10(maximum)
    mantissas = next(mantissas for decades, mantissas in _TICK_MANTISSAS if log_maximum - log_minimum < decades)
    exponents = range(math.floor(log_minimum) - 1, math.ceil(log_maximum) + 2)
    candidates = [float(f"{mantissa}e{exponent}") for exponent in exponents for mantissa in mantissas]
    first = max(tick for tick in candidates if math.log10(tick) <= log_minimum + _LOG_TOLERANCE)
    last = min(tick for tick in candidates if math.log10(tick) >= log_maximum - _LOG_TOLERANCE and tick > first)
    return [int(tick) if tick.is_integer() else tick for tick in candidates if first <= tick <= last]


def wrap_labels(names: pl.Series) -> pl.Series:
    """Return `names` as text with line breaks.

    A name of more than six lines is truncated in the middle, because similar names tend to differ at the end.
    """
    return pl.Series(names.name, [_wrap_label(name) for name in names.cast(pl.String)], pl.String)


def _wrap_label(name: str) -> str:
    """Return one name with line breaks, as `wrap_labels` describes."""
    has_wide_characters = any(east_asian_width(character) == "W" for character in name)
    line_length = _WIDE_LABEL_LINE_LENGTH if has_wide_characters else _LABEL_LINE_LENGTH
    lines = [line for paragraph in name.splitlines() for line in textwrap.wrap(paragraph, line_length)]
    if len(lines) > _MAX_LABEL_LINES:
        lines = [*lines[: _MAX_LABEL_LINES - 2], "...", lines[-1]]
    return "\n".join(lines)


def build_category_axis(
    table: pl.DataFrame, column: str, step: int = 20, **axis: Any
) -> tuple[pl.DataFrame, VegaSpec, int]:
    """Build a vertical axis with a wrapped label for each value of `column`, in order of first appearance.

    Args:
        table: The data of the chart.
        column: The column that holds the categories.
        step: The minimum height of a category in pixels.
        **axis: Vega-Lite axis properties.

    Returns:
        `table` with the added column `row`, the channel that encodes `row`, and the chart's height in pixels.
    """
    names = table[column].unique(maintain_order=True)
    # Each label starts with a hidden line that holds its sort key, so that no name is ever part of an expression.
    sort_keys = pl.int_range(_FIRST_SORT_KEY, _FIRST_SORT_KEY + len(names))
    labels = pl.select(pl.format("{}\n{}", sort_keys, wrap_labels(names))).to_series()
    visible_lines = "slice(split(datum.value, '\\n'), 1)"
    axis = {
        "ticks": False,
        "labelPadding": 6,
        "labelExpr": visible_lines,
        "labelLimit": 0,
        "labelLineHeight": LINE_HEIGHT,
        "labelOffset": {"expr": f"(1 - length({visible_lines})) * {LINE_HEIGHT / 2}"},
        **axis,
    }
    max_line_count = max(label.count("\n") for label in labels)
    step = max(step, _CATEGORY_PADDING + LINE_HEIGHT * max_line_count)
    channel = encode_nominal("row") | {"title": None, "axis": axis}
    return table.with_columns(row=pl.col(column).replace_strict(names, labels)), channel, step * len(names)


def encode_color(field: str, colors: Mapping[str, str], table: pl.DataFrame, *, legend_width: int = 200) -> VegaSpec:
    """Return a colour channel whose legend lists only the values that occur in `table`.

    The legend has as many columns as fit into `legend_width` pixels.
    """
    used_colors = {name: color for name, color in colors.items() if name in table[field]}
    entry_widths = [_LEGEND_SYMBOL_WIDTH + CHARACTER_WIDTH * len(name) for name in used_colors]
    column_count = len(entry_widths)
    if sum(entry_widths) > legend_width:
        column_count = max(legend_width // max(entry_widths), 1)
    scale = {"domain": list(used_colors), "range": list(used_colors.values())}
    return encode_nominal(field) | {"scale": scale, "title": None, "legend": {"columns": column_count}}


def encode_tooltip(**fields: str | tuple[str, str]) -> list[VegaSpec]:
    """Return a tooltip channel. Each keyword maps a text field to its title, or a numeric field to (title, format)."""
    entries = []
    for field, description in fields.items():
        if isinstance(description, str):
            entries.append(encode_nominal(field) | {"title": description})
        else:
            title, number_format = description
            entries.append({"field": field, "type": "quantitative", "title": title, "format": number_format})
    return entries


def build_stacked_share_bars(shares: pl.DataFrame, field: str, colors: Mapping[str, str], title: str) -> VegaSpec:
    """Return a chart with one horizontal bar per group, divided into the shares of its categories.

    Args:
        shares: One row per bar segment, with the columns `group`, `share` and `field`.
        field: The column that holds the category of a segment.
        colors: The colour of each category, in stacking order.
        title: The title of the share axis.
    """
    stack_order = pl.col(field).replace_strict(list(colors), range(len(colors)), return_dtype=pl.Int8)
    segments = shares.drop_nulls("share").select("group", field, "share", order=stack_order)
    segments, group_axis, height = build_category_axis(segments, "group", _SHARE_BAR_STEP)
    bars = build_mark(
        "bar",
        x=encode_share("share", title),
        y=group_axis,
        color=encode_color(field, colors, segments),
        order="order",
        tooltip=encode_tooltip(group="Group", **{field: field.capitalize()}, share=("Share", PERCENT_FORMAT)),
    )
    return build_inline_data(segments) | bars | {"height": height}
