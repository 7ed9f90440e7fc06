"""The charts of `expertise`: the spread of an attribute over time, and the ratios of uptake."""

import polars as pl

from tieframe.core.errors import OptionError, quote_value, suggest_names
from tieframe.methods.expertise.outputs import ExpertiseTable
from tieframe.methods.expertise.presenter import ExpertisePresenter
from tieframe.results import palette
from tieframe.results.charts import (
    COUNT_FORMAT,
    DASHED_LINE_STYLE,
    ROUNDED_FORMAT,
    Chart,
    VegaSpec,
    build_category_axis,
    build_inline_data,
    build_mark,
    encode_color,
    encode_log_scale,
    encode_nominal,
    encode_tooltip,
)

_SERIES_LABELS = {"people": "have used it", "adopters": "took it up from a carrier", "experts": "are experts"}
_SERIES_COLORS = dict(zip(_SERIES_LABELS.values(), (palette.GREY, palette.VERMILION, palette.BLUE), strict=True))
_MAX_MENU_OPTIONS = 12
# An attribute leads the menu if its uptake exceeds the expectation by this many Poisson standard deviations, and the
# expectation is large enough for that approximation.
_MIN_EXCESS_Z_SCORE = 3
_MIN_EXPECTED_UPTAKE = 5
_CATEGORY_HEIGHT_PIXELS = 30
_TIME_FORMATS_BY_SPAN = ((2000, "%Y"), (150, "%b %Y"), (5, "%-d %b %Y"), (-1, "%-d %b %H:%M"))
"""The tick format for an axis that spans more than this many days."""
_CARRIER_LABELS = {
    "all": "Any carrier",
    "experts": "An expert",
    "closure": "Any, in a closure interaction",
    "brokerage": "Any, in a brokerage interaction",
    "innocuous": "Any, in an innocuous interaction",
}


def _select_default_attributes(presenter: ExpertisePresenter) -> list[str]:
    """Return the attributes for the menu: those whose uptake is significantly high, then those with most experts."""
    excess = pl.col("taken_up") - pl.col("expected")
    spreading = presenter.results[ExpertiseTable.ATTRIBUTE_SUMMARY].filter(
        pl.col("expected") >= _MIN_EXPECTED_UPTAKE, excess > 0, excess**2 > _MIN_EXCESS_Z_SCORE**2 * pl.col("expected")
    )
    spreading_attributes = spreading.sort(-excess, "attribute")["attribute"].head(_MAX_MENU_OPTIONS // 2)
    return list(dict.fromkeys([*spreading_attributes, *presenter.metadata.leading]))[:_MAX_MENU_OPTIONS]


def _select_attributes(spread: pl.DataFrame, presenter: ExpertisePresenter) -> list[str]:
    """Return the attribute that the chart's subject names, or else the default ones.

    Raises:
        OptionError: The subject does not match exactly one attribute of `spread`.
    """
    subject = presenter.chart_subject
    if subject is None:
        return _select_default_attributes(presenter)
    matches = presenter.match_attributes(subject)
    available_attributes = spread["attribute"].unique(maintain_order=True)
    if len(matches) != 1 or matches[0] not in available_attributes:
        raise OptionError(
            f"{quote_value(subject)} is not one attribute with an expert or a transfer."
            f"{suggest_names(subject, available_attributes)} The table attribute_spread lists the valid ones."
        )
    return matches


def _build_time_axis(snapshots: pl.Series) -> VegaSpec:
    """Return the encoding of the field `snapshot`, with a tick format that suits the range of `snapshots`."""
    if not snapshots.dtype.is_temporal():
        axis = {"format": "d", "tickMinStep": 1, "tickCount": 6}
        return {"field": "snapshot", "type": "quantitative", "scale": {"zero": False, "nice": False}, "axis": axis}
    days = snapshots.dt.epoch("d").sort()
    span_days = days[-1] - days[0]
    time_format = next(pattern for min_days, pattern in _TIME_FORMATS_BY_SPAN if span_days > min_days)
    # UTC, so that the viewer's time zone does not shift the labels.
    axis = {"format": time_format, "tickCount": 4}
    return {"field": "snapshot", "type": "temporal", "scale": {"type": "utc"}, "axis": axis}


def _build_spread_chart(spread: pl.DataFrame, presenter: ExpertisePresenter) -> VegaSpec:
    """Build step lines of an attribute's users, adopters and experts over time, with a menu of attributes."""
    attributes = _select_attributes(spread, presenter)
    last_snapshot = pl.lit(spread["snapshot"].max(), spread["snapshot"].dtype)
    spread = spread.filter(pl.col("attribute").is_in(attributes))
    # Every line extends to the last snapshot of any attribute.
    final_totals = spread.unique("attribute", keep="last", maintain_order=True).with_columns(snapshot=last_snapshot)
    totals = pl.concat([spread, final_totals]).unique(maintain_order=True).rename(_SERIES_LABELS)
    points = totals.unpivot(
        list(_SERIES_COLORS), index=["attribute", "snapshot"], variable_name="who", value_name="nodes"
    )
    time_axis = _build_time_axis(points["snapshot"]) | {"title": "Time"}
    has_one_snapshot = points["snapshot"].n_unique() == 1
    if points["snapshot"].dtype.is_temporal():
        points = points.with_columns(pl.col("snapshot").dt.epoch("ms"))
    menu = {"bind": {"input": "select", "options": attributes, "name": "Topic "}} if len(attributes) > 1 else {}
    lines = build_mark(
        "line",
        {"interpolate": "step-after", "point": has_one_snapshot},
        x=time_axis,
        y=encode_log_scale("nodes", "People so far", points["nodes"], from_zero=True),
        color=encode_color("who", _SERIES_COLORS, points, legend_width=290),
        tooltip=encode_tooltip(attribute="Topic", who="People who", nodes=("Number", COUNT_FORMAT)),
    )
    label_style = {"align": "left", "x": 6, "y": 10, "fontSize": 13, "fontWeight": "bold", "limit": 280}
    label = build_mark("text", label_style, text=encode_nominal("attribute"))
    label |= {"transform": [{"aggregate": [], "groupby": ["attribute"]}]}
    return build_inline_data(points) | {
        "params": [{"name": "shown", "value": attributes[0], **menu}],
        "transform": [{"filter": "datum.attribute === shown"}],
        "layer": [lines, label],
    }


def _build_uptake_chart(uptake: pl.DataFrame, presenter: ExpertisePresenter) -> VegaSpec:
    """Build a dot plot of the uptake ratio of each category of contact, with its 95% interval."""
    uptake = uptake.with_columns(pl.col("across").replace(_CARRIER_LABELS)).drop("error")
    uptake, y, height = build_category_axis(uptake, "across", _CATEGORY_HEIGHT_PIXELS)
    x = encode_log_scale("ratio", "Times as often", pl.concat([uptake["low"], uptake["high"], pl.Series([1.0])]))
    titles = {"ratio": "Times as often", "low": "At least", "high": "At most", "expected": "Uptakes expected"}
    tooltip = encode_tooltip(
        **{column: (title, ROUNDED_FORMAT) for column, title in titles.items()},
        taken_up=("Uptakes seen", COUNT_FORMAT),
        contacts=("First contacts", COUNT_FORMAT),
    )
    point_style = {"filled": True, "size": 70, "opacity": 1, "color": palette.BLUE}
    layers = [
        build_inline_data(pl.DataFrame({"ratio": [1]})) | build_mark("rule", DASHED_LINE_STYLE, x=x),
        build_mark("rule", {"color": palette.BLUE}, x=x | {"field": "low"}, x2="high", y=y),
        build_mark("point", point_style, x=x, y=y, tooltip=tooltip),
    ]
    return build_inline_data(uptake) | {"layer": layers, "height": height}


_CARRIER_DESCRIPTION = "A carrier has used a topic on two separate earlier occasions."
CHARTS = {
    "spread": Chart(
        "How a topic spread",
        f"An expert uses it more than its popularity explains. {_CARRIER_DESCRIPTION} To take it up is to first "
        "come across it with someone, and later use it with others.",
        ExpertiseTable.ATTRIBUTE_SPREAD,
        _build_spread_chart,
    ),
    "uptake": Chart(
        "Do people take up the topics of those they meet?",
        f"{_CARRIER_DESCRIPTION} A dot is how often people used a topic later if they first came across it with "
        "a carrier, against like cases with none. Dashed: no difference. Lines: 95% intervals.",
        ExpertiseTable.UPTAKE,
        _build_uptake_chart,
        (pl.col("low") > 0) & pl.col("high").is_finite() & pl.col("across").is_in(list(_CARRIER_LABELS)),
    ),
}
