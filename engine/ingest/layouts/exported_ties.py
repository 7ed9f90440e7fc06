"""The tables of ties that tieframe exports, whose other columns are results and not roles."""

from collections.abc import Collection
from dataclasses import replace

import polars as pl

from tieframe.ingest.batch import Batch
from tieframe.ingest.side_outputs import NodeLabels
from tieframe.model.column_mapping import ColumnMapping
from tieframe.model.meetings import ENDPOINT_COLUMNS

EXPORTED_SHEET_NAMES = ("tie_summary", "tie_strength", "ties")
"""The sheets of an exported workbook that hold all ties, in descending priority."""

_WEIGHT_COLUMNS = ("total_weight", "weight", "interactions", "active_snapshots")
_RESULT_COLUMNS = frozenset({"first_snapshot", "persistence", "color"})


def is_exported_tie_table(columns: Collection[str]) -> bool:
    """Return whether `columns` are those of an exported table or graph of ties."""
    return {*ENDPOINT_COLUMNS, "active_snapshots"} <= set(columns) and not _RESULT_COLUMNS.isdisjoint(columns)


def convert_exported_ties(batch: Batch, *, is_csv: bool) -> tuple[Batch, list[NodeLabels]]:
    """Return `batch` with the roles of its columns and no direction, and the labels of its nodes."""
    rows = batch.rows
    if is_csv:
        # The export protects a text that starts like a formula with an apostrophe.
        rows = rows.with_columns(pl.col("^(source|target)(_label)?$").str.replace(r"^'([=+\-@\t\r])", "$1"))
    labels = [
        NodeLabels(rows.select(id=pl.col(name).cast(pl.String), label=pl.col(f"{name}_label").cast(pl.String)))
        for name in ENDPOINT_COLUMNS
        if f"{name}_label" in rows
    ]
    if "start" in rows or "time" in rows:
        # The spells say in which snapshots a tie is active, and its weight is only their number.
        columns = [name for name in (*ENDPOINT_COLUMNS, "start", "end", "time") if name in rows]
        return replace(batch, rows=rows.select(columns), is_directed=False), labels
    weight = next(name for name in _WEIGHT_COLUMNS if name in rows)
    mapping = ColumnMapping(source="source", target="target", weight=weight)
    return replace(batch, rows=rows, column_mapping=mapping, is_directed=False), labels
