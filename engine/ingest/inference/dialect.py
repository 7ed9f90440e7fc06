"""Inference of a table's separator, header and first data row."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import polars as pl

from tieframe.core.errors import InputError, OptionError, TieframeError, quote_value
from tieframe.core.options import parse_list
from tieframe.ingest.batch import ReadContext
from tieframe.ingest.inference.columns import compute_header_score, list_explicit_column_names
from tieframe.model.column_mapping import deduplicate_column_names

COMMENT_PATTERN = r"^[#%]+(\s|$)"
_NUMBER_OR_DATE_PATTERN = re.compile(
    r"[-+]?\d[\d\s.,:/+-]*(T[\d:.+-]+)?Z?|\d{1,2}[ -]\w{3,9}[ -]\d{2,4}.*|\w{3,9} \d{1,2},? \d{4}.*"
)

_UNIT_PATTERN = (
    r"(?i)[\[(].*[\])]|[mµunck]?[smg]|secs?|seconds|mins?|minutes|h|hours|d|days|db\w?|[kmg]?hz|%|°\w?|deg\w*|m/s|#|id"
    r"|units?|counts?|utc|(?:yy(?:yy)?|mm|dd|hh|ss|[-/.: ])+"
)

# A title has fewer cells than the table below it, which typically has at least a source, a target and a time.
_TYPICAL_MIN_COLUMN_COUNT = 3
_WIDTH_SAMPLE_ROWS = 20
# Ids can equal column aliases, so a header at or below the first data row requires the strong score.
_MIN_HEADER_SCORE = 2
_STRONG_HEADER_SCORE = 3
_HEADER_LOOKAHEAD_ROWS = 3  # The rows, starting at the first apparent data row, that can still be the header.
_CLOCK_PATTERN = r"\d\d?:\d\d\S*"
_MATRIX_MARKS = ("0", "1", "NA", "TRUE", "FALSE")
_MIN_MATRIX_MARK_FRACTION = 0.6  # The other cells of a matrix are weights, or describe its rows.

# Every candidate separator parses the sample, so it is small.
_SAMPLE_BYTES = 1 << 18
_SAMPLE_LINES = 300
_MIN_BYTES_PER_NUL = 20  # A higher density of NUL bytes indicates a binary file.
_CANDIDATE_SEPARATORS = "\t,;| "
_SEPARATOR_ALIASES = {"tab": "\t", "\\t": "\t", "space": " "}
# Dates, names and sentences contain spaces, so a space is the separator only if no other candidate fits.
_SPACE_PENALTY = 0.3
_MAX_SPACE_RANK = (0, 0.7)
_NARROW_TABLE_PENALTY = 0.5  # Two columns without a known name are weak evidence, except in a side table.


@dataclass(frozen=True)
class TableHeader:
    """The column names of a table, and the row at which its data starts."""

    first_data_index: int
    """The index of the first data row."""
    column_names: list[str]
    has_column_names: bool
    """False if neither the file nor --columns names the columns."""
    score: int = 0
    """The number of known or expected column names in the header row."""
    row_index: int | None = None
    """The index of the header row, or None if there is none."""


def is_comment(cells: Sequence[str]) -> bool:
    """Return whether a row is a comment. A first cell of only "#" in a row of words is a column name."""
    if not cells or not re.match(COMMENT_PATTERN, cells[0]):
        return False
    return cells[0] != "#" or _has_number_or_date(cells)


def _has_number_or_date(cells: Sequence[str]) -> bool:
    """Return whether a row contains a number or a date, as every event row does."""
    return any(_NUMBER_OR_DATE_PATTERN.fullmatch(cell.strip()) for cell in cells)


def _count_nonempty_cells(cells: Sequence[str]) -> int:
    """Count the cells that contain more than whitespace."""
    return sum(bool(cell.strip()) for cell in cells)


def find_header(
    rows: Sequence[Sequence[str]], context: ReadContext, *, is_space_separated: bool = False
) -> TableHeader | None:
    """Find the header and the first data row among a table's first `rows`.

    The plausible row with the most known column names is preferred, then a first row of unknown words. Otherwise the
    table has no header row. If `is_space_separated`, any sentence splits into cells, so a header needs known names.

    Returns:
        None if no row other than a comment has `context.min_column_count` non-empty cells.
    """
    content_indices = [
        index
        for index, row in enumerate(rows)
        if _count_nonempty_cells(row) >= context.min_column_count and not is_comment(row)
    ]
    if not content_indices:
        return None
    explicit_names = parse_list(context.options.columns)
    expected_names = [*list_explicit_column_names(context.options), *context.expected_headers]
    max_width = max(_count_nonempty_cells(rows[index]) for index in content_indices[:_WIDTH_SAMPLE_ROWS])
    min_width = min(_TYPICAL_MIN_COLUMN_COUNT, max_width)
    table_indices = [index for index in content_indices if _count_nonempty_cells(rows[index]) >= min_width]
    data_index = next(
        (index for index in table_indices if _has_number_or_date(rows[index]) or context.expected_headers), None
    )

    def build_header_from_row(index: int) -> TableHeader:
        """Build the header from row `index`, with its first names overridden by --columns."""
        cells = _strip_comment_prefix(rows[index], is_space_separated)
        return TableHeader(
            first_data_index=index + 1 + _has_units_row(rows[index + 1 : index + 3]),
            column_names=deduplicate_column_names([*explicit_names, *cells[len(explicit_names) :]]),
            has_column_names=True,
            score=compute_header_score(cells, expected_names),
            row_index=index,
        )

    def is_plausible_header(header: TableHeader) -> bool:
        """Return whether `header` has enough known names for its position relative to the first data row."""
        row_index = header.row_index or 0
        if data_index is None:
            return header.score >= _MIN_HEADER_SCORE
        if row_index < data_index:
            has_data_width = len(header.column_names) == len(rows[data_index])
            return header.score >= _MIN_HEADER_SCORE and (has_data_width or not is_space_separated)
        if row_index == data_index:
            return header.score >= (_MIN_HEADER_SCORE if expected_names else _STRONG_HEADER_SCORE)
        return (
            header.score >= _STRONG_HEADER_SCORE
            and not _has_number_or_date(rows[row_index])
            and not context.expected_headers
        )

    first_index, *later_indices = content_indices
    later_rows = [rows[index] for index in later_indices]
    if not explicit_names and _has_row_names(rows[first_index], later_rows):
        header = build_header_from_row(first_index)
        return replace(header, column_names=deduplicate_column_names(["", *rows[first_index]]))

    candidate_count = len(rows) if data_index is None else min(data_index + _HEADER_LOOKAHEAD_ROWS, len(rows))
    candidates = filter(is_plausible_header, map(build_header_from_row, range(candidate_count)))
    if best_header := max(candidates, key=lambda header: header.score, default=None):
        return best_header

    first_row = rows[table_indices[0]]
    if context.expected_headers and _is_pandas_header(rows[0], len(first_row)):
        return build_header_from_row(0)
    first_row_header = build_header_from_row(table_indices[0])
    following_rows = [rows[index] for index in table_indices[1:]]
    accepts_unknown_names = (
        not is_space_separated or bool(context.expected_headers) or _is_matrix_header(first_row, following_rows)
    )
    if _is_header_row(first_row, following_rows, context) and (first_row_header.score or accepts_unknown_names):
        return first_row_header

    start = content_indices[0] if data_index is None else data_index
    while not is_space_separated and start - 1 in content_indices and len(rows[start - 1]) == len(rows[start]):
        start -= 1  # Include leading data rows whose time is empty or invalid.
    empty_names = [""] * (len(rows[start]) - len(explicit_names))
    column_names = deduplicate_column_names([*explicit_names, *empty_names])
    return TableHeader(start, column_names, has_column_names=bool(explicit_names))


def _has_row_names(names: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Return whether `names` is a header that omits a first column of row names, as R's `write.table` does."""
    if not rows or any(len(row) != len(names) + 1 for row in rows) or not any(row[-1].strip() for row in rows):
        return False
    row_names = [row[0].strip() for row in rows]
    if len(set(row_names)) < len(rows) or len(set(names)) < len(names):
        return False
    if row_names == [name.strip() for name in names[: len(rows)]] and len(rows) > 1:
        return True
    # A space also splits a date from its time of day, which makes a row one cell longer.
    has_split_time = any(re.fullmatch(_CLOCK_PATTERN, cell) for cell in rows[0]) and row_names[0] != "1"
    if _has_number_or_date(names) or has_split_time or not all(name.strip() for name in names):
        return False
    has_row_numbers = all(re.fullmatch(r"[1-9]\d*(?:\.\d+)?", name) for name in row_names)
    if has_row_numbers and row_names == [str(number) for number in range(1, len(rows) + 1)]:
        return not _is_title(names, rows)
    return (has_row_numbers and compute_header_score(names, ()) >= _MIN_HEADER_SCORE) or _is_matrix_header(
        ["", *names], rows
    )


def _is_title(names: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Return whether `names` may be the words of a title above an edge list whose first ids count from 1."""
    return len(rows[0]) <= _TYPICAL_MIN_COLUMN_COUNT and not compute_header_score(names, ())


def _is_matrix_header(names: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Return whether `rows` are as wide as `names`, and repeat those as their labels or hold mostly 0 and 1."""
    if len(names) < _TYPICAL_MIN_COLUMN_COUNT or not rows or any(len(row) != len(names) for row in rows):
        return False
    cells = [cell for row in rows for cell in row[1:]]
    has_labels = {row[0] for row in rows} <= set(names)
    return has_labels or sum(cell in _MATRIX_MARKS for cell in cells) > _MIN_MATRIX_MARK_FRACTION * len(cells)


def _is_pandas_header(row: Sequence[str], column_count: int) -> bool:
    """Return whether `row` names every column but the first, as pandas does for a table indexed by id."""
    name_count = _count_nonempty_cells(row[1:])
    is_first_cell_empty = _count_nonempty_cells(row[:1]) == 0
    return is_first_cell_empty and name_count > 0 and name_count == column_count - 1 and not _has_number_or_date(row)


def _has_units_row(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether the first of `rows`, which follow a header, holds the units of the numbers in the second."""
    if len(rows) < 2 or _has_number_or_date(rows[0]):
        return False
    units = [(unit.strip(), cell) for unit, cell in zip(*rows, strict=False) if unit.strip() not in ("", "-")]
    has_only_units = all(re.fullmatch(_UNIT_PATTERN, unit) for unit, _ in units)
    return has_only_units and _has_number_or_date([cell for _, cell in units])


def _is_header_row(row: Sequence[str], following_rows: Sequence[Sequence[str]], context: ReadContext) -> bool:
    """Return whether a first `row` of unknown words is a header: no cell recurs in its column, as an id would."""
    if _has_number_or_date(row):
        return False
    columns = [[cells[index].strip() for cells in following_rows if index < len(cells)] for index in range(len(row))]
    if any(cell.strip() in column for cell, column in zip(row, columns, strict=True) if cell.strip()):
        return False
    if not context.expected_headers:
        return True
    # A side table may contain only words, so its header needs a numeric column or a known name in the first cell.
    has_numeric_column = any(column and all(map(_NUMBER_OR_DATE_PATTERN.fullmatch, column)) for column in columns)
    return has_numeric_column or (len(row[0]) > 1 and compute_header_score(row[:1], context.expected_headers) > 0)


def _strip_comment_prefix(cells: Sequence[str], is_space_separated: bool) -> list[str]:
    """Return `cells` without a leading comment marker, which is a separate cell in a space-separated row."""
    if not cells or not cells[0].startswith(("#", "%")):
        return list(cells)
    first_cell = cells[0].lstrip("#% ")
    if is_space_separated and not first_cell:
        return list(cells[1:])
    return [first_cell, *cells[1:]]


def detect_dialect(
    data: bytes,
    file_name: str,
    split_sample: Callable[[bytes, str], tuple[pl.DataFrame, pl.Series]],
    context: ReadContext,
) -> tuple[str, TableHeader, int]:
    """Return the best-ranked separator, its header, and the number of lines before the first data row.

    Args:
        data: The start of the file, as UTF-8.
        file_name: The location for error messages.
        split_sample: Splits bytes at a separator. Returns the cells, and the zero-based line of each row.
        context: Supplies --separator, --columns and the expected column names.

    Raises:
        InputError: The file is binary, or no separator splits it into a table.
        OptionError: --separator is invalid.
    """
    last_line_end = data.rfind(b"\n", 0, _SAMPLE_BYTES) + 1
    head = data[:last_line_end] if last_line_end else data
    sample = b"".join(head.splitlines(keepends=True)[:_SAMPLE_LINES])
    if sample.count(b"\0") > 1 + len(sample) // _MIN_BYTES_PER_NUL:
        raise InputError(f"{file_name}: the file is not text and has no known format. See --format.")
    explicit_separator = _parse_separator_option(context.options.separator)
    separators = explicit_separator or [
        candidate for candidate in _CANDIDATE_SEPARATORS if candidate.encode() in sample
    ]

    first_line = quote_value(head.decode().strip().partition("\n")[0])
    last_error: TieframeError = InputError(
        f"{file_name}, line 1: {first_line} has only one column. Pass --separator or --format."
    )
    best_rank = (-1, 0.0)
    best_dialect = None
    for separator in separators:
        if separator == " " and best_rank >= _MAX_SPACE_RANK:
            break
        try:
            cells, line_indices = split_sample(sample, separator)
        except TieframeError as error:
            last_error = error
            continue
        rows = [[cell for cell in row if cell is not None] if any(row) else [] for row in cells.rows()]
        header = find_header(rows, context, is_space_separated=separator == " ")
        if header is None:
            continue
        rank = _rank_separator(separator, header, rows, is_side_table=bool(context.expected_headers))
        if rank > best_rank:
            preceding_line_count = [*line_indices, len(sample.splitlines())][header.first_data_index]
            best_rank = rank
            best_dialect = (separator, header, preceding_line_count)
    if best_dialect is None:
        raise last_error
    return best_dialect


def _parse_separator_option(value: str | None) -> str | None:
    """Return the single-byte character that the --separator `value` denotes, or None if the option is unset."""
    if value is None:
        return None
    separator = _SEPARATOR_ALIASES.get(value, value)
    if len(separator.encode()) != 1 or separator in '"\r\n\0':
        raise OptionError(f"--separator {quote_value(separator)} is invalid. Expected one character, tab or space.")
    return separator


def _rank_separator(
    separator: str, header: TableHeader, rows: Sequence[Sequence[str]], *, is_side_table: bool
) -> tuple[int, float]:
    """Return a sort key: the header score, then the penalized fraction of data rows that are as wide as the header."""
    column_count = len(header.column_names)
    data_rows = [row for row in rows[header.first_data_index :] if row and not is_comment(row)]
    matching_fraction = sum(len(row) == column_count for row in data_rows) / max(len(data_rows), 1)
    penalty = 0.0
    if separator == " ":
        penalty += _SPACE_PENALTY
    if column_count < _TYPICAL_MIN_COLUMN_COUNT and not header.score and not is_side_table:
        penalty += _NARROW_TABLE_PENALTY
    score = header.score if header.score >= _MIN_HEADER_SCORE and separator != " " else 0
    return score, matching_fraction - penalty
