"""Parsing of delimited text into string cells with Arrow, and validation of its quoting."""

from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa
from pyarrow import csv

from tieframe.core.errors import InputError
from tieframe.ingest.batch import build_row_numbers
from tieframe.ingest.readers.parsing.text import TextBlock

MAX_COLUMNS = 10_000
TOO_MANY_FIELDS_HINT = "Quote cells that contain the separator, or correct the header."
_QUOTED_CELL_PATTERN = r'"(?:[^"]|"")*"'
# The search for a row boundary examines only this many line feeds at the end of a block.
_MAX_BOUNDARY_CANDIDATES = 10_000
# All rows are padded to the longest. These bound the padded table, so that one malformed row cannot exhaust memory.
_MAX_CELLS_PER_BYTE = 10
_MAX_EXTRA_CELLS = 10**7


def find_last_row_end(data: bytes) -> int:
    """Return the offset after the last line feed outside a quoted cell, or else after the last line feed.

    A line feed is outside a quoted cell if an even number of quotes precedes it.
    """
    if b'"' in data:
        byte_values = np.frombuffer(data, np.uint8)
        quote_offsets = np.flatnonzero(byte_values == ord('"'))
        newline_offsets = np.flatnonzero(byte_values == ord("\n"))[-_MAX_BOUNDARY_CANDIDATES:]
        row_end_offsets = newline_offsets[quote_offsets.searchsorted(newline_offsets) % 2 == 0]
        if len(row_end_offsets):
            return int(row_end_offsets[-1]) + 1
    return data.rfind(b"\n") + 1


def parse_cells(
    block: TextBlock, separator: str, column_count: int, *, allow_quotes: bool = True
) -> tuple[pl.DataFrame, pl.Series]:
    """Split `block` into string cells.

    Returns:
        The cells, and the line number at which each row starts. The frame has `column_count` columns, or as many as
        the longest row if that is more. A missing cell is null.

    Raises:
        InputError: A row has too many fields for the other rows to be padded to it.
    """
    data = block.data or b"\n"
    long_rows = []

    def handle_long_row(row: csv.InvalidRow) -> str:
        long_rows.append((row.actual_columns, row.text))
        return "skip"

    column_names = [str(index) for index in range(column_count)]
    read_options = csv.ReadOptions(column_names=column_names, use_threads=False, block_size=len(data) + 1)
    parse_options = csv.ParseOptions(ignore_empty_lines=False, pad_short_rows=True, invalid_row_handler=handle_long_row)
    parse_options.delimiter = separator
    parse_options.quote_char = '"' if allow_quotes else False
    convert_options = csv.ConvertOptions(default_column_type=pa.string())
    table = csv.read_csv(pa.BufferReader(data), read_options, parse_options, convert_options)
    if long_rows:
        field_count, row_text = max(long_rows)
        max_cell_count = _MAX_CELLS_PER_BYTE * len(data) + _MAX_EXTRA_CELLS
        if field_count > MAX_COLUMNS or field_count * table.num_rows > max_cell_count:
            line_number = block.start_line + data.count(b"\n", 0, data.find(row_text.encode()))
            raise InputError(
                f"{block.file.name}, line {line_number}: this row has {field_count:,} fields, far more than the other "
                f"rows or over the limit of {MAX_COLUMNS:,} columns. {TOO_MANY_FIELDS_HINT}"
            )
        return parse_cells(block, separator, field_count, allow_quotes=allow_quotes)
    cells = pl.DataFrame(table)
    if not block.data:
        cells = cells.clear()
    line_numbers = build_row_numbers(block.start_line, cells.height)
    # A quoted cell that spans lines shifts the line numbers of all later rows.
    if b'"' in data and _count_lines(data) > cells.height:
        newline_counts = cells.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_series()
        line_numbers += newline_counts.cum_sum() - newline_counts
    return cells, line_numbers


def _count_lines(data: bytes) -> int:
    """Return the number of lines in `data`, including an unterminated last line."""
    newline_count = data.count(b"\n")
    return newline_count if data.endswith(b"\n") else newline_count + 1


def strip_padding(block: TextBlock, separator: str) -> TextBlock:
    """Remove the spaces that align columns or surround quoted cells, which Arrow would parse as content."""
    data = block.data
    if separator == " ":
        data = data.replace(b"\t", b" ")
        is_whitespace = np.frombuffer(b" " + data, np.uint8) <= ord(" ")
        has_padding = (is_whitespace[1:] & is_whitespace[:-1]).any() or data.endswith(b" ")
        if not has_padding:
            return replace(block, data=data)
        padding_pattern = r'(?m)((?-u:\B)"[^"\n]*")|^ +| +$|( ) +'
    else:
        padding_pattern = rf"(?m)(^|\x{ord(separator):02x}) *({_QUOTED_CELL_PATTERN}) *"
    text = pl.Series([data]).cast(pl.String).str.replace_all(padding_pattern, "$1$2").item()
    return replace(block, data=text.encode())


def _find_invalid_quote_line(block: TextBlock, separator: str) -> int | None:
    """Return the line number of the first quoted cell that does not end at a separator, which Arrow would accept."""
    if b'"' not in block.data:
        return None
    terminators = rf"\x{ord(separator):02x}\n"
    if separator == " ":
        cell_pattern = rf'(?:{_QUOTED_CELL_PATTERN}|[^"{terminators}][^{terminators}]*|)'
    else:
        cell_pattern = rf'(?:{_QUOTED_CELL_PATTERN}| *(?:[^ "{terminators}][^{terminators}]*)?)'
    valid_prefix_pattern = rf"\A(?:{cell_pattern}[{terminators}])*"
    text = pl.Series([block.data + b"\n"]).cast(pl.String)
    if text.str.contains(rf"{valid_prefix_pattern}\z").item():
        return None
    valid_prefix: str = text.str.extract(valid_prefix_pattern, 0).item()
    return block.start_line + valid_prefix.count("\n")


def parse_and_validate_cells(block: TextBlock, separator: str, column_count: int) -> tuple[pl.DataFrame, pl.Series]:
    """Return the result of `parse_cells`, after removing padding and validating quotes.

    Raises:
        InputError: A quoted cell does not end at a separator.
    """
    invalid_line = _find_invalid_quote_line(block, separator)
    if separator == " " or invalid_line:
        block = strip_padding(block, separator)
        invalid_line = _find_invalid_quote_line(block, separator)
    quoted_result = None if invalid_line else parse_cells(block, separator, column_count)
    # Tab- and space-separated files often use no quoting. If quotes are invalid or join lines, they are treated as
    # literal text, provided that every line is then a complete row.
    if separator in " \t" and (not quoted_result or len(quoted_result[1]) < _count_lines(block.data.rstrip())):
        cells, line_numbers = parse_cells(block, separator, column_count, allow_quotes=False)
        if _has_only_complete_rows(cells, column_count):
            return cells, line_numbers
    if not quoted_result:
        raise InputError(
            f"{block.file.name}, line {invalid_line}: a quoted cell starts here and does not end at a separator. "
            'Add the closing quote, and write each " inside the cell as "".'
        )
    return quoted_result


def _has_only_complete_rows(cells: pl.DataFrame, column_count: int) -> bool:
    """Return whether every row is an empty line, or has `column_count` fields followed only by empty ones."""
    has_surplus_text = [pl.col(name).fill_null("") != "" for name in cells.columns[column_count:]]
    is_complete = pl.nth(column_count - 1).is_not_null() & ~pl.any_horizontal(False, *has_surplus_text)
    is_empty = (pl.first().fill_null("") == "") & pl.nth(min(1, column_count - 1)).is_null()
    return bool(cells.select((is_complete | is_empty).all()).item())
