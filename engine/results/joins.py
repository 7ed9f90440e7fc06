"""The views `node_summary` and `tie_summary`, which join the node and tie columns of every method that ran.

One rule names their columns, and those of graphs. A count or a time that several tables have appears once. Any other
name belongs to the first method that has it, and a later method's column is prefixed with that method's name. A column
of the input whose name is taken gets the suffix `_given`.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from tieframe.core.table_keys import NetworkTable
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.model.node_table import ISOLATE_COLUMN
from tieframe.results import palette
from tieframe.results.catalog import TableCatalog
from tieframe.results.presenter import Presenter, get_presenters

LABEL_COLUMNS = ("source_label", "target_label")
_TIME_COLUMNS = ("first_snapshot", "last_snapshot")
_NODE_COUNT_COLUMNS = ("partner_count", "interactions", *_TIME_COLUMNS)
_TIE_COUNT_COLUMNS = ("interactions", "total_weight", "active_snapshots", *_TIME_COLUMNS)
_NODE_TOTALS = (pl.sum("partner_count", "interactions"), pl.min("first_snapshot"), pl.max("last_snapshot"))


def build_node_summary(results: TableCatalog) -> pl.DataFrame:
    """Return the view `node_summary`: the table `nodes`, in its order, with counts, times and each method's columns."""
    return join_node_results(results).drop("color")


def join_node_results(results: TableCatalog) -> pl.DataFrame:
    """Return `node_summary` with a `color`, which is that of the last method that has one."""
    nodes = results[NetworkTable.NODES]
    columns = _count_node_ties(results).with_columns(color=None)
    for presenter in get_presenters(results):
        table = presenter.get_node_columns()
        if table is None:
            continue
        if "color" in table:
            columns = columns.drop("color")
        table = _prefix_taken_names(table, presenter, set(columns.columns) - {"node", *_NODE_COUNT_COLUMNS})
        columns = add_new_columns(columns, table, ["node"])
    columns = columns.select(pl.exclude("node", "color"), pl.col("color").cast(pl.String).fill_null(palette.GREY))
    return _suffix_taken_names(nodes, columns.columns).hstack(columns)


def _count_node_ties(results: TableCatalog) -> pl.DataFrame:
    """Return `node` and `_NODE_COUNT_COLUMNS` in the order of `nodes`, without those that old results do not hold."""
    nodes = results[NetworkTable.NODES].select("node")
    if NetworkTable.TIE_COUNTS in results.tables:
        chunks: Iterable[pl.DataFrame] = results.parts(NetworkTable.TIE_COUNTS)
    elif has_ties(results):
        chunks = [build_tie_summary(results)]
    else:
        return nodes
    totals: list[pl.DataFrame] = []
    for ties in chunks:
        known_columns = [name for name in _NODE_COUNT_COLUMNS if name in ties or name == "partner_count"]
        ties = ties.with_columns(**{name: pl.lit(1, pl.Int64) for name in _NODE_COUNT_COLUMNS if name not in ties})
        endpoints = [ties.select(*_NODE_COUNT_COLUMNS, node=endpoint) for endpoint in ENDPOINT_COLUMNS]
        totals = [pl.concat([*totals, *endpoints]).group_by("node").agg(_NODE_TOTALS).select(endpoints[0].columns)]
    counts = nodes.join(totals[0], on="node", how="left", maintain_order="left")
    return counts.with_columns(pl.col("partner_count", "interactions").fill_null(0)).select("node", *known_columns)


def build_tie_summary(results: TableCatalog) -> pl.DataFrame:
    """Return the view `tie_summary`: every tie with its labels, counts, times and each method's columns.

    Each other column of `nodes` comes last, once with the prefix `source_` and once with `target_`.
    """
    if NetworkTable.TIE_COUNTS in results.tables:
        ties = load_tie_counts(results)
    else:
        pair_presenter = next(presenter for presenter in get_presenters(results) if presenter.pair_table)
        ties = load_tie_columns(pair_presenter).select(ENDPOINT_COLUMNS)
    for _, table in iter_tie_columns(results):
        ties = add_new_columns(ties, table.rename({"weight": "total_weight"}, strict=False), ENDPOINT_COLUMNS)

    nodes = results[NetworkTable.NODES].drop(ISOLATE_COLUMN, strict=False)
    attributes = pl.DataFrame()
    if nodes.width > 1:
        node_indices = ties.select(results.encode_node_ids(*ENDPOINT_COLUMNS))
        attributes = pl.DataFrame(
            column.gather(indices).alias(f"{indices.name}_{column.name}")
            for column in nodes.drop("node")
            for indices in node_indices
        )
    ties = ties.hstack(_suffix_taken_names(attributes, ties.columns).get_columns())
    first_columns = [name for name in (*ENDPOINT_COLUMNS, *LABEL_COLUMNS, *_TIE_COUNT_COLUMNS) if name in ties]
    return ties[list(dict.fromkeys([*first_columns, *ties.columns]))]


def has_ties(results: TableCatalog) -> bool:
    """Return whether any table lists the ties. Results of formats 1 and 2 have no `tie_counts`, and so may lack one."""
    return NetworkTable.TIE_COUNTS in results.tables or any(
        presenter.pair_table for presenter in get_presenters(results)
    )


def load_tie_counts(results: TableCatalog) -> pl.DataFrame:
    """Return the table `tie_counts` without node labels, and without caching it."""
    return results.parts(NetworkTable.TIE_COUNTS).collect().drop(LABEL_COLUMNS, strict=False)


def load_tie_columns(presenter: Presenter[Any]) -> pl.DataFrame:
    """Return a presenter's tie columns without node labels, or an empty frame if it has none."""
    # With a separate cache, one method's tables are freed before those of the next method are read.
    tie_columns = replace(presenter, results=presenter.results.copy_with_separate_cache()).get_tie_columns()
    return pl.DataFrame() if tie_columns is None else tie_columns.drop(LABEL_COLUMNS, strict=False)


def iter_tie_columns(results: TableCatalog) -> Iterator[tuple[Presenter[Any], pl.DataFrame]]:
    """Yield each presenter with its tie columns, in which the names that an earlier method has are prefixed."""
    taken_names: set[str] = set()
    for presenter in get_presenters(results):
        table = _prefix_taken_names(load_tie_columns(presenter), presenter, taken_names)
        taken_names |= set(table.columns) - {*ENDPOINT_COLUMNS, *_TIE_COUNT_COLUMNS}
        yield presenter, table


def _prefix_taken_names(table: pl.DataFrame, presenter: Presenter[Any], taken_names: Collection[str]) -> pl.DataFrame:
    """Prefix the name of the presenter's method to each column of `table` that is in `taken_names`."""
    return table.rename({name: f"{presenter.method.name}_{name}" for name in table.columns if name in taken_names})


def _suffix_taken_names(table: pl.DataFrame, taken_names: Collection[str]) -> pl.DataFrame:
    """Append `_given` to each column name of `table` that is in `taken_names`. Case is ignored, as it is in SQL."""
    used_names = {name.casefold() for name in (*taken_names, *table.columns)}
    new_names = {}
    for name in table.columns:
        if name.casefold() in taken_names:
            new_name = name
            while new_name.casefold() in used_names:
                new_name += "_given"
            used_names.add(new_name.casefold())
            new_names[name] = new_name
    return table.rename(new_names)


def add_new_columns(table: pl.DataFrame, other: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Left-join to `table` the columns of `other` that it does not have yet. `keys` identify a row in both."""
    new_names = [name for name in other.columns if name not in table]
    if not new_names:
        return table
    if other.select(keys).equals(table.select(keys)):
        return table.hstack(other[new_names])
    return table.join(other[[*keys, *new_names]], on=keys, how="left", maintain_order="left")
