"""The network overview as an Altair chart, with labels and a legend."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from tieframe.results import palette
from tieframe.results.charts import (
    CHARACTER_WIDTH,
    LINE_HEIGHT,
    VegaSpec,
    build_altair_chart,
    build_inline_data,
    build_mark,
    encode_nominal,
)
from tieframe.results.network_plot import ENDPOINT_CODE_COLUMNS, NetworkPlot, sort_groups_by_size
from tieframe.results.rich_text import escape_control_characters

if TYPE_CHECKING:
    import altair

# Lengths are in pixels, and areas in square pixels.
_WIDTH = 720
_HEIGHT = 620
_NODE_AREA_RANGE = (8, 130)
_GROUP_AREA_RANGE = (0, 1500)
_GROUP_EDGE_WIDTH_RANGE = (0, 9)
# A label is this far below the centre, which clears the largest circle.
_NODE_LABEL_OFFSET = 6
_GROUP_LABEL_OFFSET = 22

_MAX_LABELS = 30
"""More labels would hide the network."""
_OTHER_GROUP = "other"
"""The legend entry of the groups for which the palette has no colour left."""
_UNIT_INTERVAL_CHANNEL = {
    "type": "quantitative",
    "scale": {"domain": [0, 1], "padding": 25, "nice": False},
    "axis": None,
}
_POSITION_CHANNELS = {
    "x": {"field": "x", **_UNIT_INTERVAL_CHANNEL},
    "y": {"field": "y", **_UNIT_INTERVAL_CHANNEL, "sort": "descending"},
}
_DEFAULT_FILL = {"value": palette.DEFAULT_NODE_COLOR}
_DEFAULT_STROKE = {"value": palette.GREY}


def build_network_chart(plot: NetworkPlot) -> "altair.TopLevelMixin":
    """Return the overview of the nodes, or of the groups of a large network, as a layered chart."""
    group_ties = plot.graph_layout.group_ties
    subtitle, layers = _build_node_view(plot) if group_ties is None else _build_group_view(plot, group_ties)
    non_empty_layers = [layer for layer in layers if layer["data"]["values"]]
    title = {"text": "The network", "subtitle": subtitle}
    return build_altair_chart({"layer": non_empty_layers, "title": title, "width": _WIDTH, "height": _HEIGHT})


def _build_node_view(plot: NetworkPlot) -> tuple[str, list[VegaSpec]]:
    """Return the subtitle and the layers of a chart with one circle per node, coloured by group."""
    nodes = plot.graph_layout.nodes
    nodes = nodes.hstack(plot.nodes.head(nodes.height).select("name", "degree"))
    fill = _DEFAULT_FILL
    if plot.group_listing:
        group_names = sort_groups_by_size(plot.group_listing)["name"].head(len(palette.GROUP_COLORS))
        groups = plot.node_groups.head(nodes.height).replace_strict(dict(enumerate(group_names)), default=_OTHER_GROUP)
        colors = plot.group_colors | {_OTHER_GROUP: palette.OTHER_GROUP_COLOR}
        used_colors = {name: color for name, color in colors.items() if name in groups}
        fill = _encode_color("group", plot.group_listing.kind, used_colors)
        nodes = nodes.with_columns(group=groups)
    ties = plot.select_plotted_ties(nodes.height).reverse()  # The strongest ties are drawn last, on top.

    selection = f"The {nodes.height} most active of" if nodes.height < plot.nodes.height else "All"
    tie_count = f"{plot.ties.height:,}"
    if ties.height < plot.ties.height:
        tie_count = f"{ties.height:,} of {tie_count}"
    size = _encode_size("degree", "number of ties", _NODE_AREA_RANGE)
    return (
        f"{selection} {plot.node_noun.format_count(plot.nodes.height)}, with {tie_count} ties",
        [_build_tie_layer(plot, nodes, ties), *_build_node_layers(nodes, _NODE_LABEL_OFFSET, fill=fill, size=size)],
    )


def _build_tie_layer(plot: NetworkPlot, nodes: pl.DataFrame, ties: pl.DataFrame) -> VegaSpec:
    """Return the layer of `ties`, coloured by the first presenter's `tie_colors`, whose last category is faded."""
    presenter = next((presenter for presenter in plot.presenters if presenter.tie_colors), None)
    if presenter is None or presenter.tie_colors is None:
        edges = ties.select(ENDPOINT_CODE_COLUMNS)
        return _build_edge_layer(nodes, edges, stroke=_DEFAULT_STROKE, opacity={"value": 0.4})
    column, colors = presenter.tie_colors
    title = f"{presenter.tie_color_title or column} of tie"
    stroke = _encode_color(column, title, colors, symbolOpacity=1, symbolStrokeWidth=3)
    opacity = {"condition": {"test": {"field": column, "equal": list(colors)[-1]}, "value": 0.15}, "value": 0.55}
    return _build_edge_layer(nodes, ties.select(*ENDPOINT_CODE_COLUMNS, column), stroke=stroke, opacity=opacity)


def _build_group_view(plot: NetworkPlot, group_ties: pl.DataFrame) -> tuple[str, list[VegaSpec]]:
    """Return the subtitle and the layers of a chart with one circle per group."""
    assert plot.group_listing is not None
    groups = sort_groups_by_size(plot.group_listing)
    nodes = plot.graph_layout.nodes
    nodes = nodes.hstack(groups.head(nodes.height).select("name", size="people"))
    nodes = nodes.with_columns(
        color=pl.col("name").replace_strict(plot.group_colors, default=palette.OTHER_GROUP_COLOR)
    )
    fill = encode_nominal("color") | {"scale": None}
    width = _encode_size("count", "ties between", _GROUP_EDGE_WIDTH_RANGE)
    edge_layer = _build_edge_layer(nodes, group_ties, stroke=_DEFAULT_STROKE, opacity={"value": 0.6}, strokeWidth=width)
    size = _encode_size("size", plot.node_noun.adapt_text("people"), _GROUP_AREA_RANGE)
    selection = f"The {nodes.height} largest of" if nodes.height < groups.height else "All"
    return (
        f"{selection} {groups.height:,} {plot.group_listing.plural_noun}",
        [edge_layer, *_build_node_layers(nodes, _GROUP_LABEL_OFFSET, fill=fill, size=size)],
    )


def _encode_color(field: str, title: str, colors: Mapping[str, str], **legend: Any) -> VegaSpec:
    """Return a colour channel with a legend on the right. `legend` holds Vega-Lite legend properties."""
    scale = {"domain": list(colors), "range": list(colors.values())}
    return encode_nominal(field) | {"title": title, "scale": scale, "legend": {"orient": "right", **legend}}


def _encode_size(field: str, title: str, size_range: tuple[int, int]) -> VegaSpec:
    """Return a channel that maps a numeric field to `size_range`, with a legend on the right."""
    legend = {"orient": "right", "tickCount": 3}
    scale = {"range": list(size_range)}
    return {"field": field, "type": "quantitative", "title": title, "scale": scale, "legend": legend}


def _build_edge_layer(nodes: pl.DataFrame, edges: pl.DataFrame, **channels: Any) -> VegaSpec:
    """Return a layer with one line per row of `edges`, whose endpoint codes are row indices of `nodes`."""
    segments = edges.drop(ENDPOINT_CODE_COLUMNS).with_columns(
        x=nodes["x"].gather(edges["source_code"]),
        x2=nodes["x"].gather(edges["target_code"]),
        y=nodes["y"].gather(edges["source_code"]),
        y2=nodes["y"].gather(edges["target_code"]),
    )
    return build_inline_data(segments) | build_mark("rule", **_POSITION_CHANNELS, x2="x2", y2="y2", **channels)


def _build_node_layers(nodes: pl.DataFrame, label_offset: int, **channels: Any) -> list[VegaSpec]:
    """Return the layers of the circles, of the white halos of their labels, and of the labels."""
    outline = {"opacity": 1, "stroke": palette.BLACK, "strokeWidth": 0.6}
    circles = build_mark("circle", outline, **_POSITION_CHANNELS, tooltip=encode_nominal("name"), **channels)
    label_data = {"data": {"values": _select_labels(nodes)}}
    text_style = {"baseline": "top", "dy": label_offset, "fontSize": 11}
    halo_style = text_style | {"stroke": "#fff", "strokeWidth": 3, "strokeJoin": "round"}
    label_layers = [
        label_data | build_mark("text", style, **_POSITION_CHANNELS, text=encode_nominal("lines"))
        for style in (halo_style, text_style)
    ]
    return [build_inline_data(nodes) | circles, *label_layers]


def _select_labels(nodes: pl.DataFrame) -> list[dict[str, Any]]:
    """Choose up to `_MAX_LABELS` labels greedily in row order, skipping each that would overlap an earlier one.

    Returns:
        For each label its `x`, `y`, `half` of its width as a fraction of the chart's width, and its `lines` of text.
    """
    labels: list[dict[str, Any]] = []
    for x, y, name in nodes.select("x", "y", "name").iter_rows():
        if len(labels) == _MAX_LABELS:
            break
        lines = escape_control_characters(name).replace(" (", "\n(").split("\n")
        half_width = CHARACTER_WIDTH * max(map(len, lines)) / 2 / _WIDTH
        has_overlap = any(
            abs(y - label["y"]) * _HEIGHT < 2 * LINE_HEIGHT and abs(x - label["x"]) < half_width + label["half"]
            for label in labels
        )
        if not has_overlap:
            labels.append({"x": x, "y": y, "half": half_width, "lines": lines})
    return labels
