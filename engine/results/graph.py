"""Joins the node and tie columns of all methods into one attributed graph, and converts it to igraph or NetworkX."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from importlib import import_module
from typing import Any

import polars as pl

from tieframe.core.errors import OptionError, TieframeError, quote_value
from tieframe.core.table_keys import NetworkTable
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.results import palette
from tieframe.results.catalog import TableCatalog
from tieframe.results.joins import (
    LABEL_COLUMNS,
    add_new_columns,
    iter_tie_columns,
    join_node_results,
    load_tie_columns,
    load_tie_counts,
)
from tieframe.results.manifest import SnapshotMetadata
from tieframe.results.presenter import Presenter, get_presenters

_REQUIRED_TIE_COLUMNS = (*ENDPOINT_COLUMNS, "active_snapshots")


@dataclass(frozen=True)
class AttributedGraph:
    """An undirected graph with one row of attributes per node and per tie."""

    nodes: pl.DataFrame
    ties: pl.DataFrame
    endpoints: pl.DataFrame
    """The `source` and `target` of each tie, as row indices of `nodes`."""
    node_spells: pl.DataFrame | None = None
    """See `Presenter.get_node_spells`."""
    tie_spells: pl.DataFrame | None = None
    """See `Presenter.get_tie_spells`."""
    snapshots: SnapshotMetadata | None = None
    """The timeline of the spells."""


def build_attributed_graph(results: TableCatalog, table_name: str | None) -> AttributedGraph:
    """Return the graph of all nodes and of the ties in `table_name`, or of all ties if it is None."""
    ties = join_tie_results(results, table_name)
    return AttributedGraph(join_node_results(results), ties, ties.select(results.encode_node_ids(*ENDPOINT_COLUMNS)))


def attach_spells(graph: AttributedGraph, results: TableCatalog) -> AttributedGraph:
    """Return `graph` with the spells of the first method that provides them, or unchanged if none does."""
    for presenter in get_presenters(results):
        tie_spells = presenter.get_tie_spells()
        if tie_spells is not None:
            node_spells = presenter.get_node_spells()
            return replace(graph, node_spells=node_spells, tie_spells=tie_spells, snapshots=results.manifest.snapshots)
    return graph


def join_tie_results(
    results: TableCatalog, table_name: str | None, *, report_columns_only: bool = False
) -> pl.DataFrame:
    """Return one row per tie, with every method's tie columns and a `color`.

    Args:
        results: The results of a single network.
        table_name: The table that determines the ties and their order. If None, they are those of the last method
            that colours ties, or else of the first method with a `pair_table`, or else of `tie_counts`.
        report_columns_only: Whether to load only the columns that the report displays, filters or colours by.

    Raises:
        OptionError: `table_name` is not a table of ties, or no method has one.
    """
    presenters = get_presenters(results)
    coloring_presenter = next((presenter for presenter in reversed(presenters) if presenter.tie_colors), None)
    candidates = [coloring_presenter, *presenters] if coloring_presenter else presenters
    base_presenter = next((presenter for presenter in candidates if presenter.pair_table), None)
    has_counts = NetworkTable.TIE_COUNTS in results
    if not (_is_tie_table(results[table_name]) if table_name else base_presenter or has_counts):
        origin = quote_value(table_name or results.header.command)
        raise OptionError(f"a graph requires a table of ties, and {origin} provides none.")

    if report_columns_only:
        tables = [
            (presenter, _load_report_columns(presenter))
            for presenter in presenters
            if presenter is base_presenter or _get_report_columns(presenter)
        ]
    else:
        tables = list(iter_tie_columns(results))
    base_method = base_presenter.method if base_presenter else None
    column_tables = [table for presenter, table in tables if presenter.method is base_method]
    if table_name:
        column_tables = [results[table_name].drop(LABEL_COLUMNS, strict=False), *(table for _, table in tables)]
    else:
        column_tables += [table for presenter, table in tables if presenter.method is not base_method]
    if has_counts and not (report_columns_only and base_presenter):
        column_tables.insert(len(column_tables) if table_name or base_presenter else 0, load_tie_counts(results))
    ties = reduce(partial(add_new_columns, keys=ENDPOINT_COLUMNS), column_tables)

    tie_colors = coloring_presenter.tie_colors if coloring_presenter else None
    color_column, colors = tie_colors or ("source", {})
    return ties.with_columns(color=pl.col(color_column).replace_strict(colors, default=palette.GREY))


def _is_tie_table(table: pl.DataFrame) -> bool:
    """Return whether `table` has the endpoint and weight columns that a graph needs."""
    return set(_REQUIRED_TIE_COLUMNS) <= set(table.columns)


def _load_report_columns(presenter: Presenter[Any]) -> pl.DataFrame:
    """Return those of a presenter's tie columns that the report needs."""
    names = [*_REQUIRED_TIE_COLUMNS, *_get_report_columns(presenter)]
    return load_tie_columns(presenter).select(pl.selectors.by_name(*names, require_all=False))


def _get_report_columns(presenter: Presenter[Any]) -> list[str]:
    """Return the distinct names of the presenter's tie columns that the report colours by, filters by or displays."""
    names = [declaration[0] for declaration in (presenter.tie_colors, presenter.tie_filter) if declaration]
    names += [display_column.column for display_column in presenter.tie_display_columns]
    return list(dict.fromkeys(names))


def to_igraph(graph: AttributedGraph) -> Any:
    """Return an `igraph.Graph` with all attributes. The vertex attribute `name` is the node id as text."""
    import igraph

    nodes = graph.nodes.rename({"name": "name_given"}, strict=False).with_columns(name=pl.col("node").cast(pl.String))
    igraph_graph = igraph.Graph(graph.nodes.height, graph.endpoints.rows())
    for column in nodes:
        igraph_graph.vs[column.name] = column.to_list()
    for column in graph.ties.drop(ENDPOINT_COLUMNS):
        igraph_graph.es[column.name] = column.to_list()
    return igraph_graph


def to_networkx(graph: AttributedGraph) -> Any:
    """Return a `networkx.Graph` with all attributes.

    Raises:
        TieframeError: NetworkX, an optional dependency, is not installed.
    """
    try:
        networkx_graph = import_module("networkx").Graph()
    except ImportError as error:
        raise TieframeError('to_networkx needs NetworkX. In the checkout, run pip install ".[notebook]".') from error
    networkx_graph.add_nodes_from((node.pop("node"), node) for node in graph.nodes.iter_rows(named=True))
    networkx_graph.add_edges_from(
        (tie.pop("source"), tie.pop("target"), tie) for tie in graph.ties.iter_rows(named=True)
    )
    return networkx_graph
