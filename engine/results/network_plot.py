"""Selects and positions the nodes and ties of the network overview, which the report and the notebook chart draw."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tieframe.core.table_keys import NetworkTable
from tieframe.graphs.graph import Graph
from tieframe.model.node_table import ISOLATE_COLUMN, drop_isolates
from tieframe.results import palette
from tieframe.results.catalog import TableCatalog
from tieframe.results.graph import join_tie_results
from tieframe.results.joins import has_ties
from tieframe.results.layout import MAX_PLOTTED_GROUPS, compute_grid_layout, compute_node_layout
from tieframe.results.node_noun import NodeNoun
from tieframe.results.presenter import get_presenters
from tieframe.results.views import GroupListing, TieDisplayColumn

MAX_PLOTTED_NODES = 500
"""The overview of a larger network shows its groups, or its most active nodes if it has no cohesive groups."""
MAX_PLOTTED_TIES = 6000
"""Every plot, in the notebook and in the report, draws at most this many of its strongest ties."""
ENDPOINT_CODE_COLUMNS = ("source_code", "target_code")

_MIN_PLOTTED_GROUPS = 3
"""Fewer groups show no structure."""


@dataclass(frozen=True)
class GraphLayout:
    """The positions of the overview's vertices, which are either nodes or groups."""

    nodes: pl.DataFrame
    """One row per vertex: its `code`, and `x` and `y` in [0, 1]."""
    group_ties: pl.DataFrame | None
    """None if the vertices are nodes. Otherwise one row per connected pair of groups: `source_code`, `target_code`,
    the `count` of ties between them, and how many of those the tie filter `kept`."""


class NetworkPlot:
    """The data of the network plots of one run, computed on first use.

    A node's code is its row index in `nodes`, and a group's code is its row index in `sort_groups_by_size`.
    """

    def __init__(self, results: TableCatalog) -> None:
        self.results = results
        self.presenters = sorted(get_presenters(results), key=lambda presenter: presenter.display_order)
        self.node_noun = NodeNoun.from_manifest(results.manifest)
        self.seed = results.manifest.options.get("seed", 0)

    @property
    def has_ties(self) -> bool:
        """Whether any table lists the ties."""
        return has_ties(self.results)

    @cached_property
    def listings(self) -> list[GroupListing]:
        """The group listings of all presenters."""
        return [listing for presenter in self.presenters for listing in presenter.build_listings()]

    @cached_property
    def tie_filter(self) -> tuple[str, str] | None:
        """The first `Presenter.tie_filter`, if any."""
        return next((presenter.tie_filter for presenter in self.presenters if presenter.tie_filter), None)

    @property
    def tie_display_columns(self) -> list[TieDisplayColumn]:
        """The tie columns that all presenters display. The results may lack some of them."""
        return [column for presenter in self.presenters for column in presenter.tie_display_columns]

    @cached_property
    def _sorted_ties(self) -> pl.DataFrame:
        """The ties from the strongest, with `source` and `target` as row indices of the table `nodes`."""
        ties = join_tie_results(self.results, None, report_columns_only=True).drop("color")
        is_kept = pl.col(self.tie_filter[0]) if self.tie_filter else pl.lit(True)
        ties = ties.with_columns(*self.results.encode_node_ids("source", "target"), kept=is_kept)
        sort_columns = [column.column for column in self.tie_display_columns if column.is_sort_key]
        return ties.sort(*sort_columns, "active_snapshots", descending=True, maintain_order=True)

    @cached_property
    def nodes(self) -> pl.DataFrame:
        """One row per node with a tie: its id as `key`, its display `name`, its `row` in `nodes` and its `degree`.

        The order is by descending activity, which is the sum of `active_snapshots` over a node's ties. Without ties,
        the order is that of the table, and `degree` is null.
        """
        table = self.results[NetworkTable.NODES]
        nodes = table.select(
            pl.col(f"^{ISOLATE_COLUMN}$"),
            key="node",
            name=pl.coalesce("^label$", pl.col("node").cast(pl.String)),
            row=pl.int_range(pl.len()),
        )
        if not self.has_ties:
            return drop_isolates(nodes).with_columns(degree=pl.lit(None, pl.Int32))
        graph = Graph(nodes.height, self._sorted_ties["source"].to_numpy(), self._sorted_ties["target"].to_numpy())
        activity = graph.with_weights(self._sorted_ties["active_snapshots"].to_numpy()).compute_strengths()
        return drop_isolates(nodes.with_columns(degree=graph.compute_strengths())[np.argsort(-activity, kind="stable")])

    @cached_property
    def ties(self) -> pl.DataFrame:
        """One row per tie, from the strongest: the report's tie columns, `kept`, `source_code` and `target_code`."""
        codes_by_row = pl.Series(dtype=pl.Int32).clear(self.results[NetworkTable.NODES].height)
        codes_by_row.scatter(self.nodes["row"], pl.int_range(self.nodes.height, dtype=pl.Int32, eager=True))
        return self._sorted_ties.with_columns(
            source_code=codes_by_row.gather(self._sorted_ties["source"]),
            target_code=codes_by_row.gather(self._sorted_ties["target"]),
        )

    @cached_property
    def group_listing(self) -> GroupListing | None:
        """The listing by which nodes are coloured: the first with members, preferring a cohesive one."""
        listings = [listing for listing in self.listings if listing.members is not None]
        return max(listings, key=lambda listing: listing.is_cohesive, default=None)

    @cached_property
    def group_colors(self) -> dict[str, str]:
        """The colour of each of the largest groups of `group_listing`, by name, which every chart of groups uses."""
        if self.group_listing is None:
            return {}
        return dict(zip(sort_groups_by_size(self.group_listing)["name"], palette.GROUP_COLORS, strict=False))

    @cached_property
    def node_groups(self) -> pl.Series:
        """The group code of each row of `nodes`, or null for a node without a group."""
        if self.group_listing is None or self.group_listing.members is None:
            return pl.Series([None] * self.nodes.height, dtype=pl.Int32)
        groups = sort_groups_by_size(self.group_listing).select("key", group=pl.int_range(pl.len(), dtype=pl.Int32))
        members = self.group_listing.members.join(groups, on="key")
        return self.nodes.join(members, left_on="key", right_on="node", how="left", maintain_order="left")["group"]

    @property
    def _cohesive_group_count(self) -> int:
        """The number of groups in `group_listing`, or 0 if they are not cohesive."""
        if self.group_listing is None or not self.group_listing.is_cohesive:
            return 0
        return self.group_listing.groups.height

    @cached_property
    def graph_layout(self) -> GraphLayout:
        """The layout of the overview: of the largest groups for a large network, otherwise of the most active nodes."""
        if self.nodes.height > MAX_PLOTTED_NODES and self._cohesive_group_count >= _MIN_PLOTTED_GROUPS:
            return self._compute_group_layout()
        return self._compute_node_layout()

    def select_ties_among(self, node_count: int) -> pl.DataFrame:
        """Return the rows of `ties` between the `node_count` most active nodes."""
        return self.ties.filter(pl.max_horizontal(ENDPOINT_CODE_COLUMNS) < node_count)

    def select_plotted_ties(self, node_count: int) -> pl.DataFrame:
        """Return the strongest `MAX_PLOTTED_TIES` rows of `ties` between the `node_count` most active nodes."""
        return self.select_ties_among(node_count).head(MAX_PLOTTED_TIES)

    def _compute_node_layout(self) -> GraphLayout:
        """Lay out the most active nodes, with ties weighted by their active snapshots."""
        node_count = min(self.nodes.height, MAX_PLOTTED_NODES)
        graph = _build_weighted_graph(node_count, self.select_plotted_ties(node_count), "active_snapshots")
        node_groups = self.node_groups.to_numpy() if self._cohesive_group_count else None
        return GraphLayout(compute_node_layout(graph, node_groups, self.seed), None)

    def _compute_group_layout(self) -> GraphLayout:
        """Lay out the largest groups, with each pair weighted by the number of ties between its members."""
        group_count = min(self.node_groups.drop_nulls().n_unique(), MAX_PLOTTED_GROUPS)
        endpoint_groups = [pl.lit(self.node_groups).gather(column) for column in ENDPOINT_CODE_COLUMNS]
        group_ties = (
            self.ties.select(
                "kept", source_code=pl.min_horizontal(endpoint_groups), target_code=pl.max_horizontal(endpoint_groups)
            )
            .filter(pl.col("source_code") < pl.col("target_code"), pl.col("target_code") < group_count)
            .group_by(ENDPOINT_CODE_COLUMNS)
            .agg(count=pl.len(), kept=pl.sum("kept"))
            .sort(ENDPOINT_CODE_COLUMNS)
        )
        graph = _build_weighted_graph(group_count, group_ties, "count")
        return GraphLayout(compute_grid_layout(graph, self.seed), group_ties)


def _build_weighted_graph(vertex_count: int, edges: pl.DataFrame, weight_column: str) -> Graph:
    """Return the graph of `edges`, whose endpoints are `source_code` and `target_code`."""
    graph = Graph(vertex_count, edges["source_code"].to_numpy(), edges["target_code"].to_numpy())
    return graph.with_weights(edges[weight_column].to_numpy())


def sort_groups_by_size(listing: GroupListing) -> pl.DataFrame:
    """Return the `key`, `name` and `people` of each group, from the largest."""
    return listing.groups.select("key", "name", "people").sort("people", descending=True, maintain_order=True)
