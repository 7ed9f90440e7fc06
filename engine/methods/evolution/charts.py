"""The alluvial chart of `evolution`.

Each community has a horizontal lane with a band, and ribbons join the bands where nodes change community. The unit of x
is time, and that of y is a node. The chart is drawn from `community_history`, so the periods have no effect on widths.
"""

import numpy as np
import polars as pl

from tieframe.methods.evolution.outputs import EvolutionTable
from tieframe.methods.evolution.presenter import EvolutionPresenter
from tieframe.results import palette
from tieframe.results.charts import (
    COUNT_FORMAT,
    Chart,
    VegaSpec,
    build_inline_data,
    build_mark,
    encode_nominal,
    encode_tooltip,
    wrap_labels,
)
from tieframe.results.network_plot import NetworkPlot
from tieframe.results.time_axis import encode_time_axis, round_up_step, to_axis_positions

_MAX_COMMUNITIES = len(palette.GROUP_COLORS)
_MAX_SAMPLE_TIMES = 60
"""The times at which sizes are drawn, about one for every seven pixels."""
_MAX_RIBBONS = 80
"""More ribbons would hide the bands, so only the thickest are drawn."""
_RIBBON_POINT_COUNT = 7
_RIBBON_HALF_LENGTH = 0.04
"""As a fraction of the time axis."""
_COORDINATE_DECIMALS = 2

# As fractions of the mean peak size of the displayed communities.
_MIN_LANE_FRACTION = 0.6
_LANE_GAP_FRACTION = 0.2
_MIN_SCALE_FRACTION = 0.4

# In pixels.
_MIN_CHART_HEIGHT = 120
_MIN_MEAN_LANE_HEIGHT = 24
_MEAN_LANE_HEIGHT_PER_LINE = 18
"""The thinnest lane is about two thirds of the mean, and must hold the longest name at 12 pixels a line."""
_SCALE_BAR_WIDTH = 8
_NAME_STYLE = {"align": "right", "dx": -4, "dy": {"expr": "-6 * datum.lines"}, "lineBreak": "\n", "lineHeight": 12}
_BAND_STYLE = {"stroke": palette.BLACK, "strokeWidth": 0.5, "opacity": 1}
_RIBBON_STYLE = {"stroke": palette.GREY, "strokeWidth": 0.4, "opacity": 0.6, "interpolate": "monotone"}
_Y_CHANNEL = {"field": "y", "type": "quantitative", "axis": None, "scale": {"reverse": True, "nice": False}}


def _order_communities_by_flow(communities: list[int], flows: pl.DataFrame) -> list[int]:
    """Order `communities` so that those that exchange the most nodes are adjacent, by greedily joining chains."""
    chains = {community: [community] for community in communities}
    totals = flows.group_by("from_community", "to_community").agg(pl.sum("nodes"))
    for origin, destination, _ in totals.sort("nodes", "from_community", "to_community", descending=True).iter_rows():
        upper_chain = chains[origin]
        lower_chain = chains[destination]
        if upper_chain is lower_chain:
            continue
        # Orient both chains so that the two communities are in the halves next to the joint.
        if 2 * upper_chain.index(origin) < len(upper_chain) - 1:
            upper_chain = upper_chain[::-1]
        if 2 * lower_chain.index(destination) > len(lower_chain) - 1:
            lower_chain = lower_chain[::-1]
        joined_chain = upper_chain + lower_chain
        chains |= dict.fromkeys(joined_chain, joined_chain)
    return list(dict.fromkeys(member for community in communities for member in chains[community]))


def _select_sample_times(history: pl.DataFrame) -> pl.Series:
    """Return the times at which a size may change, thinned to about `_MAX_SAMPLE_TIMES` evenly spaced ones."""
    times = pl.concat([history["since"], history["last_active"]]).drop_nulls().unique().sort()
    if len(times) <= _MAX_SAMPLE_TIMES:
        return times
    targets = np.linspace(times[0], times[-1], _MAX_SAMPLE_TIMES)
    return times.gather(np.unique(np.searchsorted(times.to_numpy(), targets)))


def _count_members(history: pl.DataFrame, times: pl.Series) -> pl.DataFrame:
    """Return the `size` of each `community` at each `x` of `times`: its members who have not yet been last active."""
    start = times.search_sorted(history["since"])
    until = times.search_sorted(history["until"].fill_null(times[-1] + 1))
    end = pl.min_horizontal(until, times.search_sorted(history["last_active"], side="right"))
    intervals = history.select("community", start=start, end=end).filter(pl.col("start") < pl.col("end"))
    entries = intervals.select("community", index="start", change=1)
    exits = intervals.select("community", index="end", change=-1)
    changes = pl.concat([entries, exits]).group_by("community", "index").sum()
    grid = history.select("community").unique().join(times.to_frame("x").with_row_index(), how="cross")
    grid = grid.join(changes, on=["community", "index"], how="left").sort("community", "index")
    return grid.select("community", "x", size=pl.col("change").fill_null(0).cum_sum().over("community"))


def _count_flows(history: pl.DataFrame, communities: pl.Series, times: pl.Series) -> pl.DataFrame:
    """Count the `nodes` that go `from_community` `to_community`, among `communities`, by their next `x` of `times`."""
    changes = history.sort("node", "since").select(
        "since", from_community=pl.col("community").shift().over("node"), to_community="community"
    )
    changes = changes.filter(pl.all_horizontal(pl.col("from_community", "to_community").is_in(communities.implode())))
    changes = changes.with_columns(x=times.gather(times.search_sorted(changes["since"])))
    flows = changes.group_by("from_community", "to_community", "x").len("nodes")
    return flows.sort("nodes", pl.exclude("nodes"), descending=True).head(_MAX_RIBBONS)


def _build_lanes(communities: pl.DataFrame, flows: pl.DataFrame, presenter: EvolutionPresenter) -> pl.DataFrame:
    """Return one row per `community` from top to bottom, with its `center`, `bottom`, `name` and `color`."""
    order = _order_communities_by_flow(communities["community"].to_list(), flows)
    lanes = pl.DataFrame({"community": order}).join(communities, on="community", maintain_order="left")
    height = pl.max_horizontal("size", pl.mean("size") * _MIN_LANE_FRACTION) + pl.mean("size") * _LANE_GAP_FRACTION
    name = pl.col("community").replace_strict(presenter.community_names, return_dtype=pl.String)
    color = name.replace_strict(NetworkPlot(presenter.results).group_colors, default=palette.OTHER_GROUP_COLOR)
    return lanes.select(
        "community", center=height.cum_sum() - height / 2, bottom=height.cum_sum(), name=name, color=color
    )


def _build_ribbon_layer(flows: pl.DataFrame, lanes: pl.DataFrame, times: pl.Series, encoding: VegaSpec) -> VegaSpec:
    """Return the layer with a ribbon for each of `flows`, in the colour of its origin."""
    destinations = lanes.select(to_community="community", to="name", to_center="center")
    ribbons = flows.with_row_index("flow").join(lanes, left_on="from_community", right_on="community")
    ribbons = ribbons.join(destinations, on="to_community")
    positions = np.linspace(0, 1, _RIBBON_POINT_COUNT)
    curve = pl.DataFrame({"position": positions, "smoothstep": positions**2 * (3 - 2 * positions)})
    half_length = _RIBBON_HALF_LENGTH * (times[-1] - times[0])
    start = (pl.col("x") - 2 * half_length).clip(times[0]) - times[0]
    center = pl.col("center") + (pl.col("to_center") - pl.col("center")) * pl.col("smoothstep")
    points = ribbons.join(curve, how="cross").sort("flow", "position")
    points = points.select(
        "flow",
        "color",
        "name",
        "to",
        "nodes",
        offset=start + 2 * half_length * pl.col("position"),
        y=(center - pl.col("nodes") / 2).round(_COORDINATE_DECIMALS),
        y2=(center + pl.col("nodes") / 2).round(_COORDINATE_DECIMALS),
    )
    # Inlined floats are rounded to a few digits, which would be too few for the seconds of a date.
    rows = points.select(pl.exclude("offset"), x=(times[0] + pl.col("offset")).round(_COORDINATE_DECIMALS)).to_dicts()
    tooltip = encode_tooltip(name="From", to="To", nodes=("People", COUNT_FORMAT))
    mark = build_mark("area", _RIBBON_STYLE, **encoding, detail=encode_nominal("flow"), tooltip=tooltip)
    return {"data": {"values": rows}} | mark


def _build_band_layer(sizes: pl.DataFrame, lanes: pl.DataFrame, encoding: VegaSpec) -> VegaSpec:
    """Return the layer with a band for each community, from its first member to its last."""
    has_members = pl.col("size") > 0
    is_alive = (has_members.cum_max() & has_members.cum_max(reverse=True)).over("community")
    # A community that exists at only one of the times needs its neighbours, to have an area.
    is_next_to_peak = has_members.shift(1).over("community") | has_members.shift(-1).over("community")
    points = sizes.filter(is_alive | (is_next_to_peak & (has_members.sum().over("community") == 1)))
    half_size = pl.col("size") / 2
    points = points.join(lanes, on="community", maintain_order="left").select(
        "x", "color", "name", "size", y=pl.col("center") - half_size, y2=pl.col("center") + half_size
    )
    tooltip = encode_tooltip(name="Community", size=("Members", COUNT_FORMAT))
    mark = build_mark("area", _BAND_STYLE, **encoding, detail=encode_nominal("name"), tooltip=tooltip)
    return build_inline_data(points) | mark


def _build_scale_layers(top: float, mean_size: float, presenter: EvolutionPresenter) -> list[VegaSpec]:
    """Return the layers of a bar that starts at `top` and is as tall as a round number of nodes, and of its label."""
    size = round_up_step(mean_size * _MIN_SCALE_FRACTION)
    bar = pl.select(y=top, y2=top + size)
    label = pl.select(y=top + size / 2, text=pl.lit(f"Scale: {presenter.format_node_count(size)}"))
    bottom = pl.select(y=top + size + mean_size * _LANE_GAP_FRACTION, text=pl.lit(""))
    bar_mark = build_mark(
        "rect", {"color": palette.BLACK}, x={"value": 0}, x2={"value": _SCALE_BAR_WIDTH}, y=_Y_CHANNEL, y2="y2"
    )
    label_mark = build_mark(
        "text", {"align": "right", "dx": -4}, x={"value": 0}, y=_Y_CHANNEL, text=encode_nominal("text")
    )
    return [build_inline_data(bar) | bar_mark, build_inline_data(pl.concat([label, bottom])) | label_mark]


def _build_alluvial_spec(history: pl.DataFrame, presenter: EvolutionPresenter) -> VegaSpec:
    """Return the chart of the communities that have had the most nodes."""
    history = history.select("node", "community", *map(to_axis_positions, history["since", "until", "last_active"]))
    times = _select_sample_times(history)
    node_counts = history.group_by("community").agg(pl.n_unique("node"))
    largest = node_counts.sort("node", "community", descending=[True, False]).head(_MAX_COMMUNITIES).select("community")
    sizes = _count_members(history.join(largest, on="community"), times)
    communities = largest.join(sizes.group_by("community").agg(pl.max("size")), on="community", maintain_order="left")
    flows = _count_flows(history, communities["community"], times)
    lanes = _build_lanes(communities, flows, presenter)

    x = encode_time_axis("x", times[0], times[-1], presenter.results.manifest.snapshots)
    encoding: VegaSpec = {"x": x, "y": _Y_CHANNEL, "y2": "y2", "fill": encode_nominal("color") | {"scale": None}}
    # Labels are rows of data, so that no name is ever part of a Vega expression.
    lane_labels = lanes.select(y="center", name=wrap_labels(lanes["name"]))
    line_break_counts = lane_labels["name"].str.count_matches("\n")
    name_mark = build_mark("text", _NAME_STYLE, x={"value": 0}, y=_Y_CHANNEL, text=encode_nominal("name"))
    layers = [
        _build_band_layer(sizes, lanes, encoding),
        build_inline_data(lane_labels.with_columns(lines=line_break_counts)) | name_mark,
        *_build_scale_layers(lanes["bottom"][-1], communities.select(pl.mean("size")).item(), presenter),
    ]
    if not flows.is_empty():
        layers.insert(0, _build_ribbon_layer(flows, lanes, times, encoding))

    max_line_count = 1 + int(line_break_counts.sort()[-1])
    mean_lane_height = max(_MIN_MEAN_LANE_HEIGHT, _MEAN_LANE_HEIGHT_PER_LINE * max_line_count)
    is_truncated = node_counts.height > _MAX_COMMUNITIES
    return {
        "layer": layers,
        "height": max(mean_lane_height * (lanes.height + 1), _MIN_CHART_HEIGHT),
        "description": f"Only the {_MAX_COMMUNITIES} largest are shown." if is_truncated else "",
    }


CHARTS = {
    "alluvial": Chart(
        "The main communities over time",
        "Each band is a community, as thick as its number of members at that time. A member counts from their first "
        "activity to their last. A ribbon between bands is people who changed community.",
        EvolutionTable.COMMUNITY_HISTORY,
        _build_alluvial_spec,
        pl.max("community") > 0,
    ),
}
