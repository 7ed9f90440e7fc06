"""Reading of the tables and lists that options name: --nodes, --truth, --aliases, --exclude and --keep.

`entities/side_tables.py` interprets their columns.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from tieframe.core.errors import InputError, TieframeError
from tieframe.core.options import parse_list
from tieframe.core.paths import find_existing_files
from tieframe.ingest.batch import ReadContext
from tieframe.ingest.entities.side_tables import (
    ALIAS_TABLE_HEADERS,
    NODE_TABLE_HEADERS,
    SideTables,
    build_alias_table,
    build_truth_table,
    get_default_id_column,
    normalize_ids,
)
from tieframe.ingest.reader import CSV_FORMAT
from tieframe.ingest.readers.parsing.text import read_full_text
from tieframe.ingest.side_outputs import SideOutputCollector
from tieframe.ingest.sources import discover_sources, read_full_table
from tieframe.model.column_mapping import normalize_column_name
from tieframe.model.input_schema import SideTableSchema

# A value with one of these suffixes is a path, even if no such file exists.
_LIST_FILE_SUFFIXES = (".txt", ".csv", ".tsv", ".xlsx", ".parquet")


def read_side_tables(context: ReadContext, collector: SideOutputCollector) -> SideTables:
    """Read --aliases, --nodes, --exclude and --keep. This precedes the input, so that an error in one comes early."""
    options = context.options
    aliases = alias_schema = nodes = None
    if options.aliases is not None:
        aliases, alias_schema = _read_alias_table(options.aliases, context, collector)
    if options.nodes is not None:
        nodes = _read_node_table(options.nodes, "--nodes", context, collector)
    return SideTables(
        aliases=aliases,
        alias_schema=alias_schema,
        nodes=nodes,
        exclude_candidates=_read_id_list_candidates(options.exclude, "--exclude", context, collector),
        keep_candidates=_read_id_list_candidates(options.keep, "--keep", context, collector),
    )


def read_truth_table(data: Any, context: ReadContext) -> pl.DataFrame:
    """Read --truth as one row per `node`, with its `group`."""
    return build_truth_table(_read_node_table(data, "--truth", context, SideOutputCollector()))


def _read_alias_table(
    data: Any, context: ReadContext, collector: SideOutputCollector
) -> tuple[pl.DataFrame, SideTableSchema]:
    """Read --aliases, a path, table or dict, and return the result of `build_alias_table`."""
    table = read_full_table(convert_dict(data, "alias", "node"), context, collector, ALIAS_TABLE_HEADERS)
    if table.width < 2:
        raise InputError("--aliases needs two columns: the alias, and the node that it refers to.")
    return build_alias_table(table)


def _read_node_table(data: Any, option: str, context: ReadContext, collector: SideOutputCollector) -> pl.DataFrame:
    """Read a path, table or dict of node attributes, with its columns unchanged."""
    table = read_full_table(convert_dict(data, "node", "label"), context, collector, NODE_TABLE_HEADERS)
    if table.width < 2:
        raise InputError(f"{option} needs two columns or more: the node, and its attributes.")
    return table


def convert_dict(data: Any, key_column: str, value_column: str) -> Any:
    """Return a dict as a frame of two columns, and anything else unchanged."""
    if not isinstance(data, dict):
        return data
    return pl.DataFrame({key_column: list(data), value_column: list(data.values())}, strict=False)


def _read_id_list_candidates(
    data: Any, option: str, context: ReadContext, collector: SideOutputCollector
) -> list[pl.Series]:
    """Return each possible reading of --exclude or --keep as distinct ids, or no reading if `data` is None.

    A comma may be part of a name, and a table has several columns, so the list is ambiguous. Entity resolution uses
    the reading that matches the most ids.
    """
    if data is None:
        return []
    is_path_or_text = isinstance(data, str | os.PathLike)
    if is_path_or_text and find_existing_files([data]):
        candidates = _read_id_list_file(data, replace(context, min_column_count=1), collector)
    elif is_path_or_text:
        if not isinstance(data, str) or data.lower().endswith(_LIST_FILE_SUFFIXES):
            raise InputError(f"{data}: there is no such file for {option}. Check the path.")
        candidates = [pl.Series(parse_list(data)), pl.Series(data.split(";"))]
    elif hasattr(data, "columns"):
        candidates = _read_candidate_columns(data, context, collector)
    else:
        candidates = [pl.Series(list(data) if isinstance(data, Iterable) else [data], strict=False)]
    return [normalize_ids(ids).alias(ids.name).drop_nulls().unique(maintain_order=True) for ids in candidates]


def _read_candidate_columns(data: Any, context: ReadContext, collector: SideOutputCollector) -> list[pl.Series]:
    """Read a table, and return its default id column followed by all its scalar columns."""
    table = read_full_table(data, context, collector, NODE_TABLE_HEADERS)
    return [table[get_default_id_column(table)], *(column for column in table if not column.dtype.is_nested())]


def _read_id_list_file(path: Any, context: ReadContext, collector: SideOutputCollector) -> list[pl.Series]:
    """Return the readings of a file: its lines if it is plain text, and its columns if it parses as a table."""
    sources = discover_sources(path, context.derive_side_table_context(), collector.diagnostics)
    text_files = sources.get_files(CSV_FORMAT)
    if not text_files:
        return _read_candidate_columns(path, context, collector)
    text, side_outputs = read_full_text(text_files[0], context)
    collector.add_side_table_outputs(side_outputs)
    lines = [line.strip().strip('"') for line in text.splitlines() if not line.startswith("# ")]
    header = lines.pop(0) if lines and normalize_column_name(lines[0]) in NODE_TABLE_HEADERS else ""
    candidates = [pl.Series(header, lines, dtype=pl.String)]
    with suppress(TieframeError):
        candidates += _read_candidate_columns(path, context, collector)
    return candidates


def add_graph_nodes(side_tables: SideTables, context: ReadContext, collector: SideOutputCollector) -> SideTables:
    """Return `side_tables` with the nodes of the graphs read so far, unless --nodes is set.

    An attribute that differs between graphs is left out, as no graph takes precedence.
    """
    if context.options.nodes is not None or context.options.query or not collector.graph_nodes:
        return side_tables
    nodes = pl.concat(collector.graph_nodes, how="diagonal_relaxed")
    if len(collector.graph_nodes) > 1:
        values = nodes.group_by("node").agg(pl.all().drop_nulls().unique()).sort("node")
        constant_columns = [column.name for column in values.drop("node") if (column.list.len() <= 1).all()]
        nodes = values.select("node", *(pl.col(name).list.first() for name in constant_columns))
    return replace(side_tables, nodes=nodes)
