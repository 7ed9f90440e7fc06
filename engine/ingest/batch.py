"""The unit of data that readers produce, and the immutable context in which they run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice
from operator import itemgetter
from typing import Any

import polars as pl

from tieframe.core.errors import InputError, quote_value
from tieframe.kernels.arrays import BoolArray
from tieframe.model.column_mapping import ColumnMapping
from tieframe.model.diagnostics import DiagnosticCode, RowLocator
from tieframe.model.options import ReadOptions
from tieframe.model.timeline import TimeKind
from tieframe.runtime.executor import prefetch_items
from tieframe.runtime.limits import ResourceLimits

# Records parsed in Python are converted to frames in batches of this size, which bounds the live Python objects.
_RECORDS_PER_BATCH = 20_000


@dataclass(frozen=True)
class ReadContext:
    """The settings of one read."""

    options: ReadOptions
    limits: ResourceLimits
    expected_headers: Sequence[str] = ()
    """Additional column names that identify a row as the header."""
    min_column_count: int = 2
    """A row with fewer cells is a title."""

    def derive_side_table_context(self, expected_headers: Sequence[str] = ()) -> "ReadContext":
        """Return the context for a table that an option names, to which the input's column options do not apply."""
        return replace(self, options=self.options.to_auxiliary_table_options(), expected_headers=expected_headers)


@dataclass(frozen=True)
class Wave:
    """The one time of all rows of a file or a sheet."""

    time: datetime
    """The local start of its period, as `Timeline` stores times of its `kind`."""
    kind: TimeKind
    period: str
    """The snapshot unit that keeps the waves apart."""


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of one file, with what their format declares about them."""

    rows: pl.DataFrame
    file_name: str
    row_numbers: pl.Series
    """The position of each row in its file, counted in `row_unit`."""
    row_unit: str = "line"
    column_mapping: ColumnMapping = field(default_factory=ColumnMapping)
    """The column roles that the format defines. Options override them. If empty, roles are inferred from names."""
    large_columns: tuple[str, ...] = ()
    """Columns that are too large to keep with the events."""
    has_header: bool = True
    """Whether the file names its columns."""
    is_directed: bool | None = None
    """Whether the order of a row's two nodes is meaningful, or None if the format does not declare it."""
    has_author_names: bool | None = None
    """Whether members are author names, which vary in spelling. If None, this is inferred from the column name."""
    paper_identifiers: pl.DataFrame | None = None
    """For papers, one row per row of `rows`: `doi`, `pmid`, `record` id, `revised` date and `has_author_ids`."""
    rejection_masks: Mapping[DiagnosticCode, pl.Series] = field(default_factory=dict)
    """By reason, the rows that staging will count and drop."""
    wave: Wave | None = None
    """The time of all rows, under --time file or --time sheet."""
    time_unit: str | None = None
    """The unit of numeric times, if the format defines it."""
    period: str | None = None
    """The length of a snapshot, if the format defines it."""
    layout_name: str | None = None
    """The value of --format for the matrix that the rows were converted from."""
    derived_columns: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each column that a conversion has added, the input's columns that it replaces."""

    def with_wave(self, wave: Wave, column: str, name: str) -> "Batch":
        """Return the batch with `wave`, and with the `name` of its file or sheet in `column`."""
        return replace(self, rows=self.rows.with_columns(pl.lit(name, pl.Categorical).alias(column)), wave=wave)

    def format_location(self, row_index: int) -> str:
        """Return the location of a row, for example "calls.csv, line 12"."""
        return f"{self.file_name}, {self.row_unit} {self.row_numbers[row_index]}"

    def drop_rows(self, is_dropped: BoolArray) -> "Batch":
        """Return the batch without the marked rows. If any row is dropped, `rejection_masks` is cleared."""
        if not is_dropped.any():
            return self
        is_kept = ~is_dropped
        return replace(
            self, rows=self.rows.filter(is_kept), row_numbers=self.row_numbers.filter(is_kept), rejection_masks={}
        )

    def mark_rejected_rows(self, is_rejected: pl.Series, code: DiagnosticCode) -> "Batch":
        """Return the batch with `is_rejected` added to its `rejection_masks`. Null counts as False."""
        return replace(self, rejection_masks={**self.rejection_masks, code: is_rejected.fill_null(False)})

    def get_scalar_column(self, name: str) -> pl.Series:
        """Return a column, or raise `InputError` if it holds nested values, objects or durations."""
        self._check_scalar_dtype(name, self.rows[name].dtype)
        return self.rows[name]

    def get_scalar_or_list_column(self, name: str) -> pl.Series:
        """Return a column, or raise `InputError` unless it holds scalars or lists of scalars."""
        column = self.rows[name]
        is_list = column.dtype in (pl.List, pl.Array)
        self._check_scalar_dtype(name, column.head(0).explode().dtype if is_list else column.dtype)
        return column

    def _check_scalar_dtype(self, name: str, dtype: pl.DataType) -> None:
        """Raise `InputError` if values of `dtype` cannot serve as ids, text or weights."""
        if dtype.is_nested() or dtype in (pl.Object, pl.Duration):
            raise InputError(
                f"{self.file_name}: column {quote_value(name)} holds {dtype}, not plain values. Name one of its "
                f"fields, for example {name}.id, or use --query."
            )


def concat_batches(batches: Sequence[Batch]) -> Batch:
    """Return consecutive batches of one file as one."""
    rows = pl.concat([batch.rows for batch in batches], how="diagonal_relaxed")
    return replace(batches[0], rows=rows, row_numbers=pl.concat(batch.row_numbers for batch in batches))


def format_invalid_value(locate_row: RowLocator, values: pl.Series, is_invalid: pl.Series) -> str:
    """Return the opening of an error message: the location, value and column of the first invalid value."""
    row_index = is_invalid.arg_max() or 0
    return f"{locate_row(row_index)}: {quote_value(values[row_index])} in column {quote_value(values.name)}"


def build_row_numbers(first: int, count: int) -> pl.Series:
    """Return `count` consecutive UInt32 values, starting at `first`."""
    return pl.int_range(first, first + count, dtype=pl.UInt32, eager=True)


def iter_record_batches(
    records: Iterable[tuple[Any, ...]],
    schema: Mapping[str, Any],
    file_name: str,
    column_mapping: ColumnMapping,
    row_unit: str = "line",
) -> Iterator[Batch]:
    """Yield batches from tuples of a row number followed by the values of `schema`.

    `records` is consumed in a background thread, one batch ahead.
    """
    remaining_records = iter(records)
    record_groups = iter(lambda: list(islice(remaining_records, _RECORDS_PER_BATCH)), [])
    for group in prefetch_items(record_groups):
        row_numbers, *columns = (list(map(itemgetter(index), group)) for index in range(len(schema) + 1))
        frame = build_frame(dict(zip(schema, columns, strict=True)), schema)
        yield Batch(frame, file_name, pl.Series(row_numbers), row_unit, column_mapping)


def build_frame(columns: Mapping[str, Sequence[Any]], schema: Mapping[str, Any]) -> pl.DataFrame:
    """Build a frame from Python values. List columns hold strings; Arrow builds them many times faster than Polars."""
    import pyarrow as pa

    list_type = pa.large_list(pa.large_string())
    return pl.DataFrame(
        [
            pl.Series(name, pa.array(values, list_type))
            if schema[name] == pl.List
            else pl.Series(name, values, schema[name])
            for name, values in columns.items()
        ]
    )
