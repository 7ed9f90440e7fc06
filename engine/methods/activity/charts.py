"""The charts of `activity`."""

import polars as pl

from tieframe.methods.activity.outputs import ActivityTable
from tieframe.methods.activity.presenter import ActivityPresenter
from tieframe.methods.activity.report_views import GROUP_NAME
from tieframe.results import palette
from tieframe.results.charts import (
    COUNT_FORMAT,
    PERCENT_FORMAT,
    Chart,
    VegaSpec,
    build_category_axis,
    build_inline_data,
    build_mark,
    encode_color,
    encode_count,
    encode_share,
    encode_tooltip,
)

_MAX_PERIOD_BARS = 200
"""With more periods, a bar is the sum of several, as it would be narrower than two pixels."""
_PERIOD_TICK_COUNT = 4
_MAX_CATEGORY_BARS = 15
_PERIOD_COLORS = {"earlier": palette.GREY, "recent": palette.BLUE, "incomplete": palette.ORANGE}
_NODE_COLORS = {"overloaded": palette.VERMILION, "not overloaded": palette.BLUE}
_GROUP_COLORS = {"silo": palette.VERMILION, "not a silo": palette.BLUE}


def _build_period_chart(periods: pl.DataFrame, presenter: ActivityPresenter) -> VegaSpec:
    """Build a bar chart of the network's events in each period."""
    periods_per_bar = -(-periods.height // _MAX_PERIOD_BARS)
    status = pl.when("is_incomplete").then(pl.lit("incomplete")).when("is_recent").then(pl.lit("recent"))
    bars = periods.group_by(bar=pl.int_range(pl.len()) // periods_per_bar, maintain_order=True).agg(
        pl.first("period"), pl.sum("events"), status=status.otherwise(pl.lit("earlier")).first()
    )
    labels = pl.Series(map(presenter.format_period, bars["period"]), dtype=pl.String)
    bars = bars.with_columns(period=labels).drop("bar")
    ticks = labels.gather_every(-(-len(labels) // _PERIOD_TICK_COUNT)).to_list()
    x = {"field": "period", "type": "ordinal", "sort": None, "title": None, "axis": {"values": ticks, "labelAngle": 0}}
    mark = build_mark(
        "bar",
        x=x,
        y=encode_count("events", "Events"),
        color=encode_color("status", _PERIOD_COLORS, bars),
        tooltip=encode_tooltip(period="From", events=("Events", COUNT_FORMAT)),
    )
    length = "one period" if periods_per_bar == 1 else f"{periods_per_bar:,} periods"
    return build_inline_data(bars) | mark | {"description": f"A bar is {length} (unit: {presenter.metadata.window})."}


def _build_busiest_chart(nodes: pl.DataFrame, presenter: ActivityPresenter) -> VegaSpec:
    """Build a bar chart of the nodes with the most recent events."""
    busiest = nodes.sort("recent_events", "events", descending=True, maintain_order=True).head(_MAX_CATEGORY_BARS)
    node_id = pl.col("node").cast(pl.String)
    name = pl.coalesce("^label$", node_id)
    bars = busiest.select(
        "recent_events",
        name=pl.when(name.is_duplicated()).then(pl.format("{} ({})", name, node_id)).otherwise(name),
        status=pl.when("is_overloaded").then(pl.lit("overloaded")).otherwise(pl.lit("not overloaded")),
    )
    bars, y, height = build_category_axis(bars, "name")
    mark = build_mark(
        "bar",
        x=encode_count("recent_events", "Events"),
        y=y,
        color=encode_color("status", _NODE_COLORS, bars),
        tooltip=encode_tooltip(name="Person", recent_events=("Events", COUNT_FORMAT)),
    )
    description = f"They are counted {presenter.recent_range_text}."
    return build_inline_data(bars) | mark | {"height": height, "description": description}


def _build_silo_chart(groups: pl.DataFrame, presenter: ActivityPresenter) -> VegaSpec:
    """Build a bar chart of each group's external share, with a tick at the share of random mixing."""
    shown = groups.sort("is_silo", "weight", descending=True, maintain_order=True).head(_MAX_CATEGORY_BARS)
    bars = shown.sort("external_share", maintain_order=True).select(
        "external_share",
        "expected_external_share",
        name=GROUP_NAME,
        status=pl.when("is_silo").then(pl.lit("silo")).otherwise(pl.lit("not a silo")),
    )
    bars, y, height = build_category_axis(bars, "name")
    x = encode_share("external_share", "Share of the volume with other groups")
    tooltip = encode_tooltip(
        name="Group",
        external_share=("With others", PERCENT_FORMAT),
        expected_external_share=("Random mixing", PERCENT_FORMAT),
    )
    layers = [
        build_mark("bar", x=x, y=y, color=encode_color("status", _GROUP_COLORS, bars), tooltip=tooltip),
        build_mark("tick", {"color": palette.BLACK}, x=x | {"field": "expected_external_share"}, y=y),
    ]
    description = ""
    if groups.height > bars.height:
        description = f"Of {groups.height:,} groups, {bars.height} are shown: silos first, and then the most active."
    return build_inline_data(bars) | {"layer": layers, "height": height, "description": description}


CHARTS = {
    "activity": Chart(
        "Activity over time",
        "The findings are about the recent periods.",
        ActivityTable.NETWORK_ACTIVITY,
        _build_period_chart,
    ),
    "busiest": Chart(
        "The busiest people",
        "A bar is the events in which a person took part.",
        ActivityTable.NODE_ACTIVITY_TOTALS,
        _build_busiest_chart,
        pl.col("recent_events") > 0,
    ),
    "silos": Chart(
        "How much each group exchanges with the others",
        "A tick marks the share that random mixing would give.",
        ActivityTable.GROUP_TOTALS,
        _build_silo_chart,
        pl.col("expected_external_share") > 0,
    ),
}
