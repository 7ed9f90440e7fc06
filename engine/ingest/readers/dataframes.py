"""The readers of typed tables: Polars, pandas, Arrow and DuckDB objects, and Parquet files."""

import json
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

import polars as pl
import pyarrow as pa
from typing_extensions import override

from tieframe.core.errors import InputError, format_first_line
from tieframe.ingest.batch import Batch, ReadContext, build_row_numbers
from tieframe.ingest.files import SourceFile
from tieframe.ingest.inference.columns import list_explicit_column_names
from tieframe.ingest.reader import PerFileReader
from tieframe.ingest.side_outputs import SideOutputBuffer
from tieframe.kernels.arrays import flatten_lists, get_list_lengths, to_lists
from tieframe.model.column_mapping import deduplicate_column_names
from tieframe.runtime.session import from_arrow


def iter_frame_batches(frames: Iterable[pl.DataFrame], source_name: str, context: ReadContext) -> Iterator[Batch]:
    """Yield `frames` as consecutively numbered batches, with unique column names and nested fields as columns."""
    row_number = 1
    for frame in frames:
        frame = frame.rename(dict(zip(frame.columns, deduplicate_column_names(frame.columns), strict=True)))
        # An empty frame still yields a batch, which carries its schema.
        chunks = frame.iter_slices(context.limits.batch_rows) if frame.height else [frame]
        for chunk in chunks:
            yield Batch(
                add_nested_fields(chunk, context), source_name, build_row_numbers(row_number, chunk.height), "row"
            )
            row_number += chunk.height


def read_table_object(table: Any, name: str, context: ReadContext) -> Iterator[Batch]:
    """Yield the batches of an in-memory `table`, or raise `InputError` if it cannot be converted to Polars."""
    try:
        yield from iter_frame_batches(_to_polars_frames(table, context.limits.batch_rows), name, context)
    except (pa.ArrowException, pl.exceptions.PolarsError) as error:
        raise InputError(f"{name}: {format_first_line(error)}. Cast each column to a single type.") from error


def _to_polars_frames(table: Any, batch_rows: int) -> Iterable[pl.DataFrame]:
    """Convert `table` to Polars frames. A lazy or streaming source is read in chunks of `batch_rows`."""
    if isinstance(table, pl.DataFrame):
        return [table]
    if isinstance(table, pl.LazyFrame):
        return table.collect_batches(chunk_size=batch_rows)
    if type(table).__module__.partition(".")[0] == "pandas":
        return [_from_pandas(table)]
    if hasattr(table, "to_arrow_reader"):
        return map(from_arrow, table.to_arrow_reader(batch_rows))
    if isinstance(table, pa.RecordBatchReader):
        return map(from_arrow, table)
    if hasattr(table, "__arrow_c_stream__") or isinstance(table, dict | list):
        return [pl.DataFrame(table, infer_schema_length=None)]
    raise InputError(
        f"cannot read a {type(table).__name__}. Pass a path, a Polars, pandas, Arrow or DuckDB table, or a graph."
    )


def _from_pandas(table: Any) -> pl.DataFrame:
    """Convert a pandas frame. A named index becomes columns, periods become timestamps, and mixed types strings."""
    has_named_index = any(name is not None and name not in table.columns for name in table.index.names)
    is_labeled_square = len(table) == len(table.columns) > 1 and set(table.index) == set(table.columns)
    if has_named_index or is_labeled_square:
        table = table.reset_index()
    columns = {}
    for name, (_, column) in zip(deduplicate_column_names(list(map(str, table.columns))), table.items(), strict=True):
        if str(column.dtype).startswith("period"):
            column = column.dt.to_timestamp()
        try:
            columns[name] = pl.from_pandas(column)
        except (pa.ArrowException, TypeError):
            columns[name] = pl.from_pandas(column.astype("string"))  # Numbers and text in one column.
    return pl.DataFrame(columns)


def add_nested_fields(frame: pl.DataFrame, context: ReadContext) -> pl.DataFrame:
    """Add a column for each struct field, for example `user.name`, unless `frame` has a column of that name.

    A field of a list of objects, or of JSON text, is added only if an option names it.
    """
    requested_names = list_explicit_column_names(context.options)
    fields = {
        field.name.casefold(): field for column in frame for field in _iter_nested_fields(column, requested_names)
    }
    existing_names = {name.casefold() for name in frame.columns}
    new_columns = [field for name, field in fields.items() if name not in existing_names]
    return frame.hstack(new_columns) if new_columns and not context.expected_headers else frame


def _iter_nested_fields(column: pl.Series, requested_names: list[str]) -> Iterator[pl.Series]:
    """Yield the fields nested in `column` at any depth, each named by its dotted path."""
    requested_paths = [name for name in requested_names if name.casefold().startswith(f"{column.name.casefold()}.")]
    if column.dtype == pl.Struct:
        for name in column.struct.fields:
            field = column.struct.field(name).alias(f"{column.name}.{name}")
            yield from _iter_nested_fields(field, requested_names)
            if field.dtype != pl.Struct:
                yield field
    elif column.dtype == pl.String and requested_paths and column.str.starts_with("{").any():
        # A key that holds an object in some rows and text in others is read as text.
        for name in requested_paths:
            path = "".join(f"[{json.dumps(key)}]" for key in name[len(column.name) + 1 :].split("."))
            yield column.str.json_path_match(f"${path}").alias(name)
    elif column.dtype == pl.List and requested_paths:
        for field in _iter_nested_fields(flatten_lists(column), requested_names):
            if field.name.casefold() in map(str.casefold, requested_paths):
                yield to_lists(field, get_list_lengths(column)).alias(field.name)


def _parse_hive_partitions(file: SourceFile) -> dict[str, str]:
    """Return the column values in the name=value directories of `file`, below its container if it has one."""
    path = file.logical_path.relative_to(file.container_path) if file.container_path else file.logical_path
    assignments = (directory.partition("=") for directory in path.parts[:-1])
    return {unquote(name): unquote(value) for name, equals_sign, value in assignments if name and equals_sign}


class ParquetReader(PerFileReader):
    """The reader of Parquet files."""

    name = "parquet"

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        return file.head.startswith(b"PAR1")

    @override
    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield the rows of `file` in batches, and append any diagnostics and labels to `side_outputs`."""
        partitions = _parse_hive_partitions(file)
        try:
            with file.materialize_file(context.limits) as path:
                scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
                missing_names = partitions.keys() - scan.collect_schema().keys()
                scan = scan.with_columns(pl.lit(partitions[name]).alias(name) for name in sorted(missing_names))
                row_count = scan.select(pl.len()).collect().item()
                chunk_rows = context.limits.batch_rows // 2
                chunks = (scan.slice(start, chunk_rows).collect() for start in range(0, max(row_count, 1), chunk_rows))
                for batch in iter_frame_batches(chunks, file.name, context):
                    yield batch
                    file.report_progress(batch.row_numbers[-1] if batch.rows.height else 0, row_count)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(
                f"{file.name}: this Parquet file is truncated or corrupt ({format_first_line(error)}). "
                "Replace it with an intact copy."
            ) from error
