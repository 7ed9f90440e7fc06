"""The reader of CSV, TSV and edge lists, which detects their dialect and validates their rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import TypeAlias

import polars as pl
from typing_extensions import override

from tieframe.core.errors import InputError, TieframeError
from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.files import SourceFile
from tieframe.ingest.inference.columns import get_explicit_columns, resolve_column_mapping
from tieframe.ingest.inference.dialect import COMMENT_PATTERN, TableHeader, detect_dialect
from tieframe.ingest.inference.edge_list import detect_split_datetime_columns, infer_column_names
from tieframe.ingest.inference.member_columns import find_trailing_member_index
from tieframe.ingest.inference.waves import FILE_WAVES, SHEET_WAVES
from tieframe.ingest.layouts.matrices import convert_matrices
from tieframe.ingest.reader import CSV_FORMAT, PerFileReader
from tieframe.ingest.readers.parsing import write_table
from tieframe.ingest.readers.parsing.cells import (
    TOO_MANY_FIELDS_HINT,
    find_last_row_end,
    parse_and_validate_cells,
    parse_cells,
    strip_padding,
)
from tieframe.ingest.readers.parsing.text import TextBlock, iter_text_blocks
from tieframe.ingest.side_outputs import FileDialect, SideOutputBuffer
from tieframe.model.column_mapping import ColumnMapping, normalize_column_name
from tieframe.model.diagnostics import DiagnosticCode
from tieframe.model.input_schema import Dialect
from tieframe.runtime.executor import map_in_threads

# The column roles whose cells may be omitted at the end of a row.
_OPTIONAL_ROLES = ("text", "tags", "weight", "blind_copies", "month", "day", "hour", "minute")
# Options for these roles identify neither nodes nor times, so the columns of a headerless file are still inferred.
_AUXILIARY_ROLES = {"text", "tags", "weight", "duration"}
# A headerless edge list has up to four meaningful fields, for example source, target, weight and time.
_MAX_REQUIRED_HEADERLESS_FIELDS = 4

RowRepairFunction: TypeAlias = Callable[[pl.DataFrame, list[str]], pl.DataFrame]


@dataclass(frozen=True)
class CsvHints:
    """The known properties of a vendor's export."""

    preamble_line_count: int = 0
    """The number of lines above the header."""
    required_columns: Sequence[str] = ()
    """Columns for which every row must have a field."""
    repair_rows: RowRepairFunction | None = None
    """Realigns the cells of ragged rows, given the column names."""
    repair_text: Callable[[bytes], bytes] | None = None
    """Corrects the syntax of whole rows before they are parsed."""


def read_delimited_file(
    file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer, hints: CsvHints | None = None
) -> Iterator[Batch]:
    """Yield batches of string columns. The dialect is detected in the first block, and blocks are parsed in threads."""
    blocks = iter_text_blocks(file, context.limits.batch_bytes // 2, context, side_outputs, find_last_row_end)
    hints = hints or CsvHints()
    if repair_text := hints.repair_text:
        blocks = (replace(block, data=repair_text(block.data)) for block in blocks)
    first_block = next(blocks, None)
    if first_block is None or not first_block.data.strip():
        side_outputs.diagnostics.add_warning(DiagnosticCode.EMPTY_FILE, f"{file.name} is empty.")
        return
    if write_table.has_quoted_header(first_block):
        first_block = write_table.add_row_name_header(write_table.repair_cells(first_block))
        blocks = map(write_table.repair_cells, blocks)
    side_outputs.diagnostics.record_rejected_rows(
        DiagnosticCode.PREAMBLE, hints.preamble_line_count, f"{file.name}, line 1"
    )
    first_block = _skip_lines(first_block, hints.preamble_line_count)
    split_sample = partial(_split_sample, first_block)
    separator, header, leading_line_count = detect_dialect(first_block.data, file.name, split_sample, context)
    side_outputs.append(FileDialect(file.name, Dialect(separator, header.row_index, header.first_data_index)))
    required_names = set(map(normalize_column_name, hints.required_columns))
    required_positions = [
        position
        for position, name in enumerate(header.column_names, 1)
        if normalize_column_name(name) in required_names
    ]
    min_field_count = max(required_positions, default=_count_required_fields(header, context, file))
    first_block = _skip_lines(first_block, leading_line_count)
    parse_block = partial(
        _parse_block, separator, header.column_names, min_field_count, hints.repair_rows, side_outputs
    )
    batches = map_in_threads(parse_block, chain([first_block], blocks), context.limits.thread_count)
    yield from assign_column_names(batches, header, context, side_outputs)


def _split_sample(block: TextBlock, sample: bytes, separator: str) -> tuple[pl.DataFrame, pl.Series]:
    """Return the cells of `sample`, the start of `block`, and the number of lines above each row."""
    cells, line_numbers = parse_cells(strip_padding(replace(block, data=sample), separator), separator, 1)
    return cells, line_numbers - block.start_line


def _skip_lines(block: TextBlock, line_count: int) -> TextBlock:
    """Return `block` without its first `line_count` lines."""
    data = b"".join(block.data.split(b"\n", line_count)[line_count:])
    return replace(block, data=data, start_line=block.start_line + line_count)


def assign_column_names(
    batches: Iterator[Batch], header: TableHeader, context: ReadContext, side_outputs: SideOutputBuffer
) -> Iterator[Batch]:
    """Yield `batches` with inferred names for unnamed columns, or the events of a matrix, and record the preamble."""
    first_batch = next(batches)
    _record_header_diagnostics(first_batch, header, context, side_outputs)
    batches = (replace(batch, has_header=header.has_column_names) for batch in chain([first_batch], batches))
    yield from convert_matrices(batches, context, partial(_rename_columns, header, context))


def _rename_columns(header: TableHeader, context: ReadContext, batches: Iterator[Batch]) -> Iterator[Batch]:
    """Yield `batches` with unnamed columns named after the values of the first batch."""
    new_names = None
    for batch in batches:
        if new_names is None:
            new_names = _infer_new_names(batch, header, context)
        has_header = header.row_index is not None and not new_names
        yield replace(batch, rows=batch.rows.rename(new_names), has_header=has_header)


def _infer_new_names(batch: Batch, header: TableHeader, context: ReadContext) -> dict[str, str]:
    """Return the inferred name of each column that is to be renamed, by its current name."""
    options = context.options
    is_wave = options.time in (FILE_WAVES, SHEET_WAVES)
    explicit_roles = get_explicit_columns(options).keys() - _AUXILIARY_ROLES - ({"time"} if is_wave else set())
    has_explicit_names = header.has_column_names or context.expected_headers or explicit_roles
    new_names = {} if has_explicit_names else infer_column_names(batch.rows, batch.file_name, is_wave=is_wave)
    new_names = {old_name: new_name for old_name, new_name in new_names.items() if old_name != options.weight}
    if not options.time:
        new_names |= detect_split_datetime_columns(batch.rows, new_names)
    return new_names


def _record_header_diagnostics(
    batch: Batch, header: TableHeader, context: ReadContext, side_outputs: SideOutputBuffer
) -> None:
    """Count the rows above the table as rejected, and warn if --columns renames an unrecognized header."""
    preamble_row_count = header.first_data_index - (header.row_index is not None)
    side_outputs.diagnostics.record_rejected_rows(
        DiagnosticCode.PREAMBLE, preamble_row_count, f"{batch.file_name}, {batch.row_unit} 1"
    )
    if header.row_index is not None and context.options.columns and not header.score:
        side_outputs.diagnostics.add_warning(
            DiagnosticCode.RENAMED_HEADER,
            f"{batch.file_name}: its first row was taken for a header, which --columns renames.",
        )


def _count_required_fields(header: TableHeader, context: ReadContext, file: SourceFile) -> int:
    """Return the minimum number of fields in a row. Later fields may be omitted when they are empty."""
    column_names = header.column_names
    if context.expected_headers:
        return min(len(column_names), 1)
    if (first_member_index := find_trailing_member_index(column_names, context.options)) is not None:
        return first_member_index + 1
    if not header.has_column_names:
        return min(len(column_names), _MAX_REQUIRED_HEADERLESS_FIELDS)
    try:
        column_mapping = resolve_column_mapping(column_names, ColumnMapping(), context.options, file.name)
    except TieframeError:
        return len(column_names)
    required_names = [name for role, name in column_mapping.to_dict().items() if role not in _OPTIONAL_ROLES]
    return 1 + max(map(column_names.index, required_names))


def _parse_block(
    separator: str,
    column_names: list[str],
    min_field_count: int,
    repair_rows: RowRepairFunction | None,
    side_outputs: SideOutputBuffer,
    block: TextBlock,
) -> Batch:
    """Return the rows of `block` without comments, and with null for each empty cell."""
    column_count = len(column_names)
    file_name = block.file.name
    cells, line_numbers = parse_and_validate_cells(block, separator, column_count)
    is_ragged = cells.width > column_count or cells[:, -1].has_nulls()
    if repair_rows and is_ragged:
        cells = repair_rows(cells, column_names)
    if is_ragged or (separator == " " and (b"#" in block.data or b"%" in block.data)):
        row_checks = _check_rows(block, cells, separator, column_count, min_field_count).with_columns(line=line_numbers)
        _reject_malformed_rows(row_checks, file_name, column_count)
        is_comment = row_checks["is_comment"]
        side_outputs.diagnostics.record_rejected_mask(
            DiagnosticCode.COMMENT,
            is_comment.to_numpy(),
            lambda index: f"{file_name}, line {row_checks['line'][index]}",
        )
        cells = cells.filter(~is_comment)
        line_numbers = line_numbers.filter(~is_comment)
    columns = (pl.when(pl.nth(index) != "").then(pl.nth(index)).alias(name) for index, name in enumerate(column_names))
    return Batch(cells.select(columns), file_name, line_numbers)


def _check_rows(
    block: TextBlock, cells: pl.DataFrame, separator: str, column_count: int, min_field_count: int
) -> pl.DataFrame:
    """Return the `field_count`, `is_comment` and `is_malformed` of each row of `cells`.

    A row is malformed if it has text beyond `column_count` fields, or has text in fewer than `min_field_count` fields.
    An unterminated last line may be truncated, so it must have all `column_count` fields.
    """
    has_text = [pl.col(name).str.strip_chars().fill_null("") != "" for name in cells.columns]
    field_count = pl.sum_horizontal(pl.all().is_not_null())
    is_unterminated = (pl.int_range(pl.len()) == pl.len() - 1) & (not block.data.endswith(b"\n"))
    required_field_count = pl.when(is_unterminated).then(column_count).otherwise(min_field_count)
    is_short = (field_count < required_field_count) & pl.any_horizontal(has_text)
    return cells.select(
        field_count=field_count,
        is_comment=pl.first().str.contains(COMMENT_PATTERN) & ((field_count != column_count) | (separator == " ")),
        is_malformed=pl.any_horizontal(is_short, *has_text[column_count:]),
    )


def _reject_malformed_rows(row_checks: pl.DataFrame, file_name: str, column_count: int) -> None:
    """Raise `InputError` for the first malformed row that is not a comment."""
    malformed_rows = row_checks.filter("is_malformed", ~pl.col("is_comment"))
    if malformed_rows.is_empty():
        return
    field_count, line_number = malformed_rows.select("field_count", "line").row(0)
    hint = (
        TOO_MANY_FIELDS_HINT if field_count > column_count else "The file may be truncated. Complete or remove the row."
    )
    raise InputError(
        f"{file_name}, line {line_number}: this row has {field_count} fields where {column_count} are expected. {hint}"
    )


class DelimitedReader(PerFileReader):
    """The reader of delimited text, which accepts any file."""

    name = CSV_FORMAT

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        return True

    @override
    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield the rows of `file` in batches, and append any diagnostics and labels to `side_outputs`."""
        return read_delimited_file(file, context, side_outputs)
