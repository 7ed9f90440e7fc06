"""Gephi's table of edges, which lists each edge's times in one cell: `<[2010.0, 2012.0]; [2014.0, 2015.0]>`."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.batch import Batch
from tieframe.ingest.layouts.spells import Spell, apply_dynamic_weights, convert_spell_columns
from tieframe.model.column_mapping import find_column_by_aliases, normalize_column_name
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.model.options import ReadOptions

_COLUMN_NAMES = ("timeset", "timeinterval", "interval", "timestamps", "timestamp", "time", "spells")
_CELL_PATTERN = r"^\s*<(?:[\[(]|empty>)"
_GROUP_PATTERN = re.compile(r"[\[(]([^\[\]()]*)[\])]")


def find_timeset_column(rows: pl.DataFrame, options: ReadOptions) -> str | None:
    """Return the column that holds time sets, unless an option names another time."""
    name = options.time if options.time in rows.columns else find_column_by_aliases(rows.columns, _COLUMN_NAMES)
    if name is None or rows[name].dtype != pl.String or options.start:
        return None
    if options.time and normalize_column_name(options.time) != normalize_column_name(name):
        return None
    return name if rows[name].drop_nulls().head().str.contains(_CELL_PATTERN).any() else None


def expand_timesets(batch: Batch, column: str, options: ReadOptions, diagnostics: Diagnostics) -> Batch:
    """Return `batch`, which is a whole file, with one row per time or interval in `column`.

    Raises:
        InputError: A cell is not a time set.
    """
    weight_column = find_column_by_aliases(batch.rows.columns, ["weight"])
    weights = batch.rows[weight_column] if weight_column else None
    if weights is None or weights.dtype != pl.String or not weights.str.contains(_CELL_PATTERN).any():
        weights = weight_column = None
    has_intervals = _has_intervals(batch.rows[column], batch.file_name, diagnostics)
    records = []
    for index, cell in enumerate(batch.rows[column]):
        groups = list(_iter_groups(cell))
        is_valid = bool(groups) or (cell or "").strip() in ("", "<empty>")
        if not is_valid or (has_intervals and any(len(group) != 2 for group in groups)):
            raise InputError(
                f"{batch.format_location(index)}: {quote_value(cell)} in column {quote_value(column)} is not a time "
                "set. Expected times such as <[2010, 2011, 2013]>, or intervals such as <[2010, 2011]; [2013, 2015]>."
            )
        if has_intervals:
            spells = [Spell(*group) for group in groups]
        else:
            spells = [Spell(time, time) for group in groups for time in group]
        if weights is not None:
            # A dynamic value follows its time or its two bounds.
            values = [Spell(group[0], group[-2], group[-1]) for group in _iter_groups(weights[index]) if group[1:]]
            spells = apply_dynamic_weights(spells, values)
        records += [(index, *spell) for spell in spells or [Spell()]]
    schema = {"index": pl.UInt32, "start": pl.String, "end": pl.String, "weight": pl.String}
    table = pl.DataFrame(records, schema, orient="row")
    rows = batch.rows.drop(column)[table["index"]]
    rows = rows.rename({name: f"{name}_given" for name in rows.columns if name.casefold() in ("start", "end", "time")})
    rows = rows.with_columns(table["start"], table["end"])
    if weight_column:
        rows = rows.with_columns(table["weight"].alias(weight_column))
    batch = convert_spell_columns(replace(batch, rows=rows, row_numbers=batch.row_numbers[table["index"]]), options)
    if "time" in batch.rows or options.time:
        # --time may name the column, so it keeps its name.
        time_column = column if options.time else "time"
        rows = batch.rows.rename({"time": time_column, "start": time_column}, strict=False)
        return replace(batch, rows=rows, derived_columns={time_column: (column,)})
    return replace(batch, derived_columns={"start": (column,), "end": ()})


def _iter_groups(cell: str | None) -> Iterator[list[str]]:
    """Yield the items between each pair of brackets."""
    for group in _GROUP_PATTERN.findall(cell or ""):
        yield [item.strip().strip("\"'") for item in group.split(",")]


def _has_intervals(cells: pl.Series, file_name: str, diagnostics: Diagnostics) -> bool:
    """Return whether `cells` hold intervals. A cell of two times looks like one, so all cells are examined."""
    name = normalize_column_name(cells.name)
    if "interval" in name or cells.str.contains(r"(?i)[;()]|inf").any():
        return True
    groups = [group for cell in cells.unique() for group in _iter_groups(cell)]
    if "timestamp" in name or any(len(group) != 2 for group in groups):
        return False
    if groups and all(start != end for start, end in groups):
        diagnostics.add_warning(
            DiagnosticCode.ASSUMED_INTERVALS,
            f"{file_name}: the two times in each cell of column {quote_value(cells.name)} are read as an interval. "
            "If they are two instants, rename the column to timestamps.",
        )
    return True
