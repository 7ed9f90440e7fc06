"""The xlsx writer. XlsxWriter creates a workbook with only the headers, and Polars generates the XML of the rows."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import polars as pl

from tieframe.core.errors import ResultsError, quote_value
from tieframe.runtime.executor import prefetch_items
from tieframe.runtime.progress import track_iterable

# Excel's limits.
MAX_SHEET_ROWS = 1_048_575
"""Excludes the header row."""
MAX_CELL_LENGTH = 32_767
_MAX_SHEET_NAME_LENGTH = 31
_MAX_EXACT_NUMBER = 1e15
"""A spreadsheet keeps 15 significant digits."""

MAX_CELLS = 30_000_000
"""Bounds the size of a workbook, which a spreadsheet loads into memory completely."""
_CELLS_PER_BATCH = 200_000
"""The number of cells whose XML is generated at one time."""
_SHEET_NUMBER_LENGTH = 5
"""The characters that are reserved for the number in the name of a continuation sheet."""
_COLUMN_WIDTH = 18
_FIRST_DATA_ROW = 2
"""Rows are numbered from 1, and the first is the header."""

_MAX_ZIP32_ENTRY_BYTES = 2**31
# An upper bound on the size of a sheet's XML: the growth of a value by escaping, and the markup around it.
_MAX_ESCAPE_FACTOR = 6
_MARKUP_BYTES_PER_CELL = 80

# XML cannot represent most control characters. A spreadsheet decodes an escape such as _x0001_.
_ESCAPES = {chr(code): f"_x{code:04X}_" for code in (*range(9), *range(11, 32), 0xFFFE, 0xFFFF)}
_ESCAPES |= {"&": "&amp;", "<": "&lt;", ">": "&gt;"}


def write_workbook(tables: Mapping[str, pl.DataFrame], path: Path) -> None:
    """Write each table, which must have no nested columns, as a sheet. A long table continues on numbered sheets.

    Raises:
        ResultsError: The tables exceed `MAX_CELLS`, or a text exceeds `MAX_CELL_LENGTH`.
    """
    cell_count = sum(map(_count_cells, tables.values()))
    if not is_within_cell_limit(tables.values()):
        raise ResultsError(
            f"these tables exceed the limit of {MAX_CELLS:,} cells for xlsx. Select one with --table, or export CSV."
        )
    sheets = _split_into_sheets(tables)
    tables_by_entry = {f"xl/worksheets/sheet{number}.xml": table for number, table in enumerate(sheets.values(), 1)}
    cell_counts = {entry: _count_cells(table) for entry, table in tables_by_entry.items()}
    with (
        _create_header_only_workbook(sheets) as template,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for entry in track_iterable(template.namelist(), cell_count, lambda entry: cell_counts.get(entry, 0)):
            if entry not in tables_by_entry:
                archive.writestr(entry, template.read(entry))
                continue
            table = tables_by_entry[entry]
            with archive.open(entry, "w", force_zip64=_requires_zip64(table)) as sheet_file:
                sheet_file.writelines(prefetch_items(_iter_sheet_xml(template.read(entry), table)))


def is_within_cell_limit(tables: Iterable[pl.DataFrame]) -> bool:
    """Return whether `tables` together have at most `MAX_CELLS` cells."""
    return sum(map(_count_cells, tables)) <= MAX_CELLS


def _split_into_sheets(tables: Mapping[str, pl.DataFrame]) -> dict[str, pl.DataFrame]:
    """Return the content of each sheet by its name, with columns cast to the types of cells."""
    sheets = {}
    for table_name, table in tables.items():
        cells = pl.DataFrame([_cast_to_cell_type(column, table_name) for column in table])
        for number, start in enumerate(range(0, max(cells.height, 1), MAX_SHEET_ROWS), 1):
            sheet_name = table_name[:_MAX_SHEET_NAME_LENGTH]
            if number > 1:
                sheet_name = f"{table_name[: _MAX_SHEET_NAME_LENGTH - _SHEET_NUMBER_LENGTH]} {number}"
            sheets[sheet_name] = cells[start : start + MAX_SHEET_ROWS]
    return sheets


def _count_cells(table: pl.DataFrame) -> int:
    """Return the number of cells in `table`, excluding the header."""
    return table.height * table.width


def _requires_zip64(table: pl.DataFrame) -> bool:
    """Return whether the sheet's XML may exceed 2 GB. ZIP64 is avoided otherwise, as some spreadsheets reject it."""
    max_bytes = _MAX_ESCAPE_FACTOR * table.estimated_size() + _MARKUP_BYTES_PER_CELL * _count_cells(table)
    return max_bytes > _MAX_ZIP32_ENTRY_BYTES


def _cast_to_cell_type(column: pl.Series, table_name: str) -> pl.Series:
    """Return `column` unchanged if it is Boolean or a spreadsheet holds its numbers exactly, and otherwise as text."""
    if column.dtype == pl.Boolean:
        return column
    if column.dtype.is_numeric() and (column.cast(pl.Float64).abs() < _MAX_EXACT_NUMBER).all():
        return column
    texts = column.cast(pl.String)
    if column.dtype.is_temporal():
        texts = texts.str.strip_suffix(".000000")
    if (texts.str.len_chars() > MAX_CELL_LENGTH).any():
        raise ResultsError(
            f"a value of {quote_value(column.name)} in {table_name} is too long for a cell "
            f"({MAX_CELL_LENGTH:,} characters). Export CSV."
        )
    return texts


def _create_header_only_workbook(sheets: Mapping[str, pl.DataFrame]) -> zipfile.ZipFile:
    """Return an in-memory xlsx archive whose sheets contain only a bold, frozen header row."""
    import xlsxwriter

    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        bold = workbook.add_format({"bold": True})
        for sheet_name, table in sheets.items():
            sheet = workbook.add_worksheet(sheet_name)
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, table.width - 1, _COLUMN_WIDTH)
            for index, column_name in enumerate(table.columns):
                sheet.write_string(0, index, column_name, bold)
    return zipfile.ZipFile(buffer)


def _iter_sheet_xml(template_xml: bytes, table: pl.DataFrame) -> Iterator[bytes]:
    """Yield the XML of a header-only sheet with the rows of `table` inserted and its dimension updated."""
    from xlsxwriter.utility import xl_col_to_name

    column_letters = [xl_col_to_name(index) for index in range(table.width)]
    head, closing_tag, tail = template_xml.partition(b"</sheetData>")
    yield re.sub(rb'(?<=<dimension ref=")[^"]*', f"A1:{column_letters[-1]}{table.height + 1}".encode(), head)
    batch_size = max(_CELLS_PER_BATCH // table.width, 1)
    for start in range(0, table.height, batch_size):
        batch = table[start : start + batch_size]
        first_row = start + _FIRST_DATA_ROW
        row_number = pl.lit(pl.int_range(first_row, first_row + batch.height, eager=True).cast(pl.String))
        cells = (
            _format_cell_xml(pl.nth(index), dtype, column_letters[index], row_number)
            for index, dtype in enumerate(batch.dtypes)
        )
        row = pl.concat_str(pl.lit('<row r="'), row_number, pl.lit('">'), *cells, pl.lit("</row>"), ignore_nulls=True)
        yield batch.select(row.str.join("").cast(pl.Binary)).item()
    yield closing_tag + tail


def _format_cell_xml(value: pl.Expr, dtype: pl.DataType, column_letter: str, row_number: pl.Expr) -> pl.Expr:
    """Return the XML of a column's cells, or null for a null value.

    Text is written as an inline string, which a spreadsheet never interprets as a formula or a link.
    """
    if dtype == pl.String:
        # Text that already looks like an escape has its underscore escaped.
        text = value.str.replace_all(r"_(x[0-9a-fA-F]{4})", "_x005F_$1").str.replace_many(_ESCAPES)
        template = f'<c r="{column_letter}{{}}" t="inlineStr"><is><t xml:space="preserve">{{}}</t></is></c>'
        return pl.format(template, row_number, text)
    if dtype == pl.Boolean:
        return pl.format(f'<c r="{column_letter}{{}}" t="b"><v>{{}}</v></c>', row_number, value.cast(pl.Int8))
    return pl.format(f'<c r="{column_letter}{{}}"><v>{{}}</v></c>', row_number, value)
