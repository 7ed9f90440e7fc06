"""The reader of spreadsheets: xlsx, and the other formats that calamine supports."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl
from typing_extensions import override

from tieframe.core.errors import InputError, OptionError, format_first_line, quote_value
from tieframe.ingest.batch import Batch, ReadContext, build_row_numbers
from tieframe.ingest.files import SourceFile
from tieframe.ingest.inference.columns import find_participant_columns
from tieframe.ingest.inference.dialect import TableHeader, find_header
from tieframe.ingest.inference.waves import SHEET_WAVES, add_workbook_year, infer_waves
from tieframe.ingest.layouts.exported_ties import EXPORTED_SHEET_NAMES, is_exported_tie_table
from tieframe.ingest.reader import WORKBOOK_FORMAT, BaseReader
from tieframe.ingest.readers.delimited import assign_column_names
from tieframe.ingest.readers.parsing.text import DEFAULT_BLOCK_BYTES
from tieframe.ingest.side_outputs import FileDialect, SideOutputBuffer
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.model.input_schema import Dialect

# The header is searched for in this many rows at the top of a sheet.
_HEADER_SAMPLE_ROWS = 300
# Sheets with at least this many recognized column names take precedence over other sheets with a table.
_MIN_PREFERRED_HEADER_SCORE = 2


class _Sheet(NamedTuple):
    """A sheet that holds a table."""

    file_name: str
    name: str
    cells: pl.DataFrame
    header: TableHeader


def _load_sheets(file: SourceFile, context: ReadContext, diagnostics: Diagnostics) -> list[_Sheet]:
    """Return the sheet that --table names, or the only one with a table, or under --time sheet all that have one.

    Raises:
        InputError: The workbook is corrupt, no sheet holds a table, or several do that are not waves.
        OptionError: --table names no sheet.
    """
    import fastexcel

    requested_name = context.options.table
    try:
        workbook = fastexcel.read_excel(b"".join(file.iter_chunks(DEFAULT_BLOCK_BYTES)))
        if requested_name is not None and requested_name not in workbook.sheet_names:
            raise OptionError(
                f"{file.name}: there is no sheet {quote_value(requested_name)}. It has: {workbook.sheet_names}."
            )
        sheet_names = [requested_name] if requested_name else workbook.sheet_names
        sheets = {
            name: workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
            for name in sheet_names
        }
    except fastexcel.FastExcelError as error:
        raise InputError(
            f"{file.name}: this workbook is corrupt ({format_first_line(error)}). Save it again."
        ) from error
    headers = {}
    for name, cells in sheets.items():
        if header := find_header(cells.head(_HEADER_SAMPLE_ROWS).fill_null("").rows(), context):
            headers[name] = header
    preferred_names = [name for name, header in headers.items() if header.score >= _MIN_PREFERRED_HEADER_SCORE]
    exported_names = [
        name for name in EXPORTED_SHEET_NAMES if name in headers and is_exported_tie_table(headers[name].column_names)
    ]
    names = exported_names[:1] or preferred_names or list(headers)
    if not names:
        raise InputError(f"{file.name}: no sheet holds a table. Select a sheet with --table.")
    if context.options.time == SHEET_WAVES:
        names = [
            name for name in names if find_participant_columns(headers[name].column_names, context.options)
        ] or names
        if skipped_names := [name for name, cells in sheets.items() if name not in names and cells.height]:
            message = f"{file.name}: these sheets hold no ties, and are not read: {', '.join(skipped_names)}."
            diagnostics.add_warning(DiagnosticCode.SKIPPED_SHEETS, message)
    elif len(names) > 1:
        raise InputError(
            f"{file.name}: several sheets hold a table ({', '.join(names)}). Select a sheet with --table, or pass "
            "--time sheet if each is a wave."
        )
    return [_Sheet(file.name, name, sheets[name], headers[name]) for name in names]


def _read_sheet(sheet: _Sheet, label: str, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
    """Yield the rows of `sheet`, with `label` as the name of their file."""
    _, _, cells, header = sheet
    side_outputs.append(FileDialect(label, Dialect(None, header.row_index, header.first_data_index)))
    table = cells[header.first_data_index :].rename(dict(zip(cells.columns, header.column_names, strict=False)))
    table = table.select(_strip_midnight(column) for column in table)
    batch = Batch(table, label, build_row_numbers(header.first_data_index + 1, table.height), "row")
    yield from assign_column_names(iter([batch]), header, context, side_outputs)


def _strip_midnight(cells: pl.Series) -> pl.Series:
    """Return a column of date cells as dates alone. A workbook does not tell them from times at midnight."""
    return cells.str.strip_suffix(" 00:00:00") if cells.str.ends_with(" 00:00:00").all() else cells


class WorkbookReader(BaseReader):
    """The reader of one sheet of a workbook, or of one wave per sheet."""

    name = WORKBOOK_FORMAT

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        return file.head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))

    @override
    def iter_batches(
        self, files: Sequence[SourceFile], context: ReadContext, side_outputs: SideOutputBuffer
    ) -> Iterator[Batch]:
        """Yield the rows of each sheet. A sheet that has its own column `sheet` keeps that as its time."""
        diagnostics = side_outputs.diagnostics
        sheets: Iterable[_Sheet] = (sheet for file in files for sheet in _load_sheets(file, context, diagnostics))
        if context.options.time != SHEET_WAVES:
            for sheet in sheets:
                yield from _read_sheet(sheet, sheet.file_name, context, side_outputs)
            return
        sheets = list(sheets)
        names = [add_workbook_year(sheet.name, sheet.file_name) for sheet in sheets]
        distinct_names = list(dict.fromkeys(names))
        wave_by_name = dict(zip(distinct_names, infer_waves(distinct_names, context.options, diagnostics), strict=True))
        for sheet, name in zip(sheets, names, strict=True):
            for batch in _read_sheet(sheet, f"{sheet.file_name}, sheet {sheet.name}", context, side_outputs):
                has_own_column = SHEET_WAVES in map(str.casefold, batch.rows.columns)
                yield batch if has_own_column else batch.with_wave(wave_by_name[name], SHEET_WAVES, sheet.name)
