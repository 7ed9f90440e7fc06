"""Packs the ties, the group of each node and the overview's layout for the page."""

from typing import Any

import polars as pl

from tieframe.pipelines.report.packing import ColumnPacker
from tieframe.results import palette
from tieframe.results.layout import build_subgraph_layout_spec
from tieframe.results.network_plot import ENDPOINT_CODE_COLUMNS, MAX_PLOTTED_TIES, NetworkPlot
from tieframe.results.views import TieDisplayColumn

MAX_TIES = 500_000
"""Bounds the size of the page."""
_CATEGORY_TYPES = (pl.Boolean, pl.String)
_ACTIVE_SNAPSHOTS_COLUMN = TieDisplayColumn(
    "active_snapshots", "snapshots", "They go by the number of snapshots in which they met."
)


def select_strongest_ties_per_node(ties: pl.DataFrame) -> pl.DataFrame:
    """Return at most `MAX_TIES` rows of `ties`, which is sorted from the strongest, in their order.

    Every node's strongest tie is selected first, then every node's second strongest, and so on.
    """
    if ties.height <= MAX_TIES:
        return ties
    endpoints = pl.concat(ties.select(tie=pl.int_range(pl.len()), node=column) for column in ENDPOINT_CODE_COLUMNS)
    ranks = endpoints.group_by("node").agg(pl.col("tie").sort(), rank=pl.int_range(pl.len())).explode("tie", "rank")
    best_ranks = ranks.group_by("tie").agg(pl.min("rank"))
    return ties[best_ranks.bottom_k(MAX_TIES, by=["rank", "tie"])["tie"].sort()]


def pack_network(plot: NetworkPlot, ties: pl.DataFrame, max_node_count: int, packer: ColumnPacker) -> dict[str, Any]:
    """Return the entries of the page's data that its plots and its tables of partners use.

    Args:
        plot: The source of the groups and of the overview.
        ties: The rows of `plot.ties` that the page includes.
        max_node_count: The page includes only the nodes with lower codes.
        packer: Receives the integer arrays.
    """
    layout = plot.graph_layout
    groups = None
    if plot.group_listing:
        groups = {
            "kind": plot.group_listing.kind,
            "codes": packer.pack_integers(plot.node_groups.head(max_node_count)),
            "isCohesive": plot.group_listing.is_cohesive,
        }
    group_ties = None if layout.group_ties is None else layout.group_ties.rows()
    return {
        "ties": _pack_ties(plot, ties, packer),
        "groups": groups,
        "groupColors": palette.GROUP_COLORS,
        "defaultColors": {"node": palette.DEFAULT_NODE_COLOR, "tie": palette.GREY},
        "overview": {"nodes": layout.nodes.rows(), "groupTies": group_ties},
        "layoutSpec": build_subgraph_layout_spec(),
        "maxPlottedTies": MAX_PLOTTED_TIES,
    }


def _select_display_columns(plot: NetworkPlot, ties: pl.DataFrame) -> list[TieDisplayColumn]:
    """Return the tie columns that have values: sort keys, then categories, then the rest. A phone shows few."""
    columns = [column for column in plot.tie_display_columns if column.column in ties and ties[column.column].count()]
    columns.sort(key=lambda column: (not column.is_sort_key, ties[column.column].dtype not in _CATEGORY_TYPES))
    if not any(column.is_sort_key for column in columns):
        columns.insert(0, _ACTIVE_SNAPSHOTS_COLUMN)
    return columns


def _pack_ties(plot: NetworkPlot, ties: pl.DataFrame, packer: ColumnPacker) -> dict[str, Any]:
    """Return the endpoints of `ties`, their display columns, their colourings, and the filter if it removes any."""
    display_columns = _select_display_columns(plot, ties)
    tie_filter = None
    if plot.tie_filter and not ties["kept"].all():
        _, filter_label = plot.tie_filter
        tie_filter = {"name": filter_label, "codes": packer.pack_integers(ties["kept"])}
    colorings = [(presenter, *presenter.tie_colors) for presenter in plot.presenters if presenter.tie_colors]
    note = " ".join(column.description for column in display_columns if column.description)
    return {
        "sources": packer.pack_integers(ties["source_code"]),
        "targets": packer.pack_integers(ties["target_code"]),
        "note": plot.node_noun.adapt_text(note),
        "columns": [
            {"name": column.heading, **packer.pack_display_column(ties[column.column], is_time=column.is_time)}
            for column in display_columns
        ],
        "colorings": [
            {
                "name": name,
                "title": presenter.tie_color_title or name,
                "note": presenter.format_tie_color_note(),
                "colors": list(colors.items()),
                "codes": packer.pack_integers(ties[name].cast(pl.String).cast(pl.Enum(list(colors))).to_physical()),
            }
            for presenter, name, colors in colorings
        ],
        "filter": tie_filter,
    }
