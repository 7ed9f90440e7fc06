"""Recognition of adjacency and group-by-individual matrices, from their labels and cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tieframe.core.errors import InputError
from tieframe.ingest.entities.encoding import cast_ids_to_string
from tieframe.ingest.inference import time_values
from tieframe.ingest.inference.columns import find_ignored_columns, find_participant_columns, list_explicit_column_names
from tieframe.ingest.inference.plausibility import has_generic_name
from tieframe.ingest.inference.time_values import ValueShape
from tieframe.ingest.numbers import NULL_MARKERS, nullify_texts, parse_floats
from tieframe.model.column_mapping import normalize_column_name
from tieframe.model.options import ReadOptions


class MatrixFormat(StrEnum):
    """The values of --format that name the layout of a table, whatever its file format."""

    ADJACENCY = "adjacency-matrix"
    GROUP_BY_INDIVIDUAL = "group-by-individual"
    INDIVIDUAL_BY_GROUP = "individual-by-group"


MIN_MATRIX_SIZE = 3
"""A smaller matrix cannot be told from an edge list."""

_NUMBER_BY_MARK = {
    **dict.fromkeys(("x", "true", "yes", "y", "✓", "present"), "1"),
    **dict.fromkeys(("false", "no", "n", "absent"), "0"),
}
_EMPTY_MARKS = sorted({*(marker.lower() for marker in NULL_MARKERS), "."})
_SCREENING_ROWS = 12  # Other tables are rejected by so few rows, which keeps their cost low.
_MAX_LEADING_COLUMNS = 4  # The row labels may follow a row number, a wave or a date.
# The patterns below match normalized column names.
_GROUP_NAME_PATTERN = (
    r"(?:group|event|flock|party|meeting|sighting|observation|obs|survey|scan|sample|session|encounter)s?"
    r"(?:id|no|nr|number|name)?"
)
_METADATA_PATTERN = (
    rf"{_GROUP_NAME_PATTERN}|id|date|time|timestamp|day|week|month|year|hour|wave|period|round|step|snapshot|site"
    r"|location|place|observer|weight|count|duration|(?:group)?size|total|sum|notes?|comments?|rain|weather"
)
_UNNAMED_PATTERN = r"(?:column|unnamed|v|x|)\d+"
_TOTAL_NAMES = ("total", "sum", "totals")


@dataclass(frozen=True)
class MatrixLayout:
    """Where a table holds a matrix."""

    format: MatrixFormat
    cell_columns: list[str]
    column_ids: list[str]
    """The node, or for `INDIVIDUAL_BY_GROUP` the group, of each of `cell_columns`."""
    label_column: str | None = None
    """The column that names the node of each row."""
    row_ids: list[str | None] | None = None
    """The node of each row, or None if rows are groups."""


def parse_matrix_cells(cells: pl.DataFrame) -> NDArray[np.float64]:
    """Return `cells` as numbers. A mark of presence is 1, an empty cell is NaN, and any other text is infinite."""
    if cells.is_empty():
        return np.empty(cells.shape)
    texts = pl.concat(cells.select(pl.all().cast(pl.String)).get_columns())
    distinct_texts = texts.drop_nulls().unique()
    words = distinct_texts.str.strip_chars().str.to_lowercase().replace(_NUMBER_BY_MARK)
    numbers, is_invalid = parse_floats(nullify_texts(words, _EMPTY_MARKS))
    numbers = pl.select(pl.when(is_invalid).then(np.inf).otherwise(numbers)).to_series()
    values = texts.replace_strict(distinct_texts, numbers, default=None, return_dtype=pl.Float64)
    return values.to_numpy().reshape(cells.width, cells.height).T


def may_be_matrix(rows: pl.DataFrame, options: ReadOptions) -> bool:
    """Return whether a table that starts with `rows` needs `infer_matrix_layout`, which takes all its rows."""
    if options.format in tuple(MatrixFormat):
        return True
    has_roles = any((options.source, options.target, options.members, options.node, options.event, options.place))
    if has_roles or options.columns or options.bipartite or rows.width < MIN_MATRIX_SIZE or rows.height < 2:
        return False
    if any(dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration) for dtype in rows.dtypes):
        return False
    if not all(map(has_generic_name, find_participant_columns(rows.columns, options).values())):
        return False
    # The first row may hold the labels.
    values = parse_matrix_cells(rows.slice(1, _SCREENING_ROWS))
    if (~np.isinf(values).any(axis=0)).sum() < MIN_MATRIX_SIZE:
        return False
    row_labels = cast_ids_to_string(rows.to_series())
    is_labeled = (
        rows.height > 2
        and rows.head(_SCREENING_ROWS)[:, :_MAX_LEADING_COLUMNS]
        .select(pl.any_horizontal(pl.all().cast(pl.String).is_in(rows.columns).all()))
        .item()
    )
    is_short = len(row_labels.drop_nulls()) <= rows.width + 2
    return bool(is_short or is_labeled or _is_binary(values).sum() >= MIN_MATRIX_SIZE)


def has_label_row(rows: pl.DataFrame) -> bool:
    """Return whether the first of `rows`, which was not recognized as a header, holds ids or dates above a matrix."""
    labels = [str(label).strip() for label in rows.row(0)[1:] if label is not None]
    if len(set(labels)) < max(rows.width - 1, MIN_MATRIX_SIZE):
        return False
    values = parse_matrix_cells(rows)
    # The first row of a symmetric matrix of weights also equals its first column.
    is_numbered = (np.diff(values[0, 1:]) == 1).all() if np.isfinite(values[0, 1:]).all() else False
    if rows.height == rows.width and values[0, 0] == 0 and not is_numbered and _is_adjacency(values):
        return False
    first_column = cast_ids_to_string(rows.to_series()[1:]).str.strip_chars()
    if set(first_column.drop_nulls()) == set(labels):
        return True
    is_binary = _is_binary(values[1:])
    if is_binary.sum() >= max(MIN_MATRIX_SIZE, rows.width / 2) and not _is_binary(values[:1, is_binary]).all():
        return True
    body = values[1:]
    return body.shape[0] == body.shape[1] and _is_adjacency(body)


def infer_matrix_layout(
    rows: pl.DataFrame, options: ReadOptions, file_name: str, *, has_header: bool
) -> MatrixLayout | None:
    """Return the layout of the matrix that all `rows` of a table form, or None if they plainly form none.

    Raises:
        InputError: The table does not fit --format, or its rows may be groups as well as individuals.
    """
    reserved = {*find_ignored_columns(rows.columns, options), *list_explicit_column_names(options)}
    is_scalar = [not dtype.is_nested() and dtype not in (pl.Object, pl.Binary, pl.Duration) for dtype in rows.dtypes]
    columns = [
        name
        for name, is_candidate in zip(rows.columns, is_scalar, strict=True)
        if is_candidate and name not in reserved and normalize_column_name(name) not in _TOTAL_NAMES
    ]
    # A separator at the end of each line adds an empty column.
    while columns and columns[-1].startswith("column") and not rows[columns[-1]].count() and len(columns) > rows.height:
        columns.pop()
    table = rows.select(columns)
    values = parse_matrix_cells(table)
    requested = MatrixFormat(options.format) if options.format in tuple(MatrixFormat) else None
    layout = None
    if table.width > 1 and requested in (None, MatrixFormat.ADJACENCY):
        layout = _find_labeled_adjacency(table, values, is_requested=bool(requested)) if has_header else None
        layout = layout or _find_square_adjacency(table, values, is_requested=bool(requested))
    if table.width > 1 and layout is None and requested is not MatrixFormat.ADJACENCY and (has_header or requested):
        layout = _find_incidence(table, values, requested, options, file_name)
    if layout is None and requested:
        expected = "a square of numbers" if requested is MatrixFormat.ADJACENCY else "columns of 0 and 1"
        raise InputError(
            f"{file_name}: --format {requested} requires {expected}, and this table has {rows.height:,} rows and "
            f"{rows.width:,} columns that do not form that. Pass any other columns as --ignore-columns."
        )
    return layout


def _is_binary(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Return which columns of `values` hold only 0, 1 and empty cells."""
    return np.asarray((np.isnan(values) | (values == 0) | (values == 1)).all(axis=0))


def _is_adjacency(square: NDArray[np.float64]) -> bool:
    """Return whether `square` holds numbers, and is symmetric or has an empty diagonal."""
    if len(square) < MIN_MATRIX_SIZE or np.isinf(square[~np.eye(len(square), dtype=np.bool_)]).any():
        return False
    numbers = np.nan_to_num(square, posinf=0)
    # The empty cells that pad columns of members may also lie on a diagonal.
    has_zeros = (square == 0).any() or _is_binary(square).all()
    return bool(np.array_equal(numbers, numbers.T) or (has_zeros and not numbers.diagonal().any()))


def _to_label_key(label: str | None) -> str:
    """Return the form in which a row label equals its column name, even after R's `make.names`."""
    return re.sub(r"^x(?=\d)", "", normalize_column_name(label or ""))


def _get_row_labels(table: pl.DataFrame, index: int) -> list[str | None]:
    """Return column `index` of `table` as stripped text."""
    return cast_ids_to_string(table.to_series(index)).str.strip_chars().to_list()


def _find_labeled_adjacency(
    table: pl.DataFrame, values: NDArray[np.float64], *, is_requested: bool
) -> MatrixLayout | None:
    """Return the layout in which a column repeats the names of the later columns, once or once per wave."""
    for index in range(min(_MAX_LEADING_COLUMNS, table.width - 2)):
        labels = _get_row_labels(table, index)
        distinct_labels = {label for label in labels if label and label.casefold() not in _TOTAL_NAMES}
        later_columns = table.columns[index + 1 :]
        get_key = str if distinct_labels <= set(later_columns) else _to_label_key
        label_by_key = {get_key(label): label for label in distinct_labels}
        matched_columns = [name for name in later_columns if get_key(name) in label_by_key]
        if len(matched_columns) < 2 or len(matched_columns) != len(distinct_labels):
            continue
        # A column without a row is an attribute, or a person who was named but did not respond.
        is_numeric = np.asarray(~np.isinf(values[:, index + 1 :]).all(axis=0))
        other_columns = [
            name
            for name, has_numbers in zip(later_columns, is_numeric, strict=True)
            if has_numbers
            and get_key(name) not in label_by_key
            and not re.fullmatch(_METADATA_PATTERN, normalize_column_name(name))
        ]
        if other_columns and not is_requested:
            continue
        selected_columns = {*matched_columns, *other_columns}
        cell_columns = [name for name in later_columns if name in selected_columns]
        column_ids = [label_by_key.get(get_key(name), name) for name in cell_columns]
        row_ids = [label if label in distinct_labels else None for label in labels]
        return MatrixLayout(MatrixFormat.ADJACENCY, cell_columns, column_ids, table.columns[index], row_ids)
    return None


def _find_square_adjacency(
    table: pl.DataFrame, values: NDArray[np.float64], *, is_requested: bool
) -> MatrixLayout | None:
    """Return the layout of a square matrix that names its rows, its columns or neither."""
    size = table.height
    label_count = table.width - size
    if label_count not in (0, 1) or not (is_requested or _is_adjacency(values[:, label_count:])):
        return None
    cell_columns = table.columns[label_count:]
    ids = [str(number) for number in range(1, size + 1)]
    is_unnamed = all(re.fullmatch(_UNNAMED_PATTERN, normalize_column_name(name)) for name in cell_columns)
    if not is_unnamed or all(name.isdigit() for name in cell_columns):
        ids = cell_columns
    if label_count:
        labels = _get_row_labels(table, 0)
        has_row_numbers = any(labels == [str(first + index) for index in range(size)] for first in (0, 1))
        has_times = time_values.detect_shape(table.to_series()) not in (ValueShape.NUMBER, ValueShape.OTHER)
        has_node_labels = is_unnamed and not has_times and None not in labels and len(set(labels)) == size
        is_group_column = re.fullmatch(_METADATA_PATTERN, normalize_column_name(table.columns[0]))
        if not is_requested and (is_group_column or not (has_node_labels or has_row_numbers)):
            return None
        if has_node_labels:
            ids = list(map(str, labels))
    return MatrixLayout(MatrixFormat.ADJACENCY, cell_columns, ids, table.columns[0] if label_count else None, list(ids))


def _find_incidence(
    table: pl.DataFrame,
    values: NDArray[np.float64],
    requested: MatrixFormat | None,
    options: ReadOptions,
    file_name: str,
) -> MatrixLayout | None:
    """Return the layout of a matrix that marks the members of each group."""
    is_cell = _is_binary(values)
    is_metadata = np.array(
        [bool(re.fullmatch(_METADATA_PATTERN, normalize_column_name(name))) for name in table.columns]
    )
    is_cell &= ~is_metadata
    if is_cell.sum() < MIN_MATRIX_SIZE and not requested:
        return None
    # A column with a count or a stray value is an individual too. Before the others, only absences tell it from a code.
    has_absences = (np.isnan(values) | (values == 0)).any(axis=0)
    is_mostly_binary = (np.isnan(values) | (values == 0) | (values == 1)).mean(axis=0) > 0.5
    is_cell |= is_mostly_binary & ((np.cumsum(is_cell) > 0) | has_absences) & ~is_metadata & (values >= 1).any(axis=0)
    if requested:
        # So is any column of counts that has absences or follows an individual.
        is_count = (np.isnan(values) | ((values >= 0) & (values == np.floor(values)) & np.isfinite(values))).all(axis=0)
        is_count &= ~is_metadata
        is_cell |= is_count & (np.cumsum(is_cell | (is_count & (values == 0).any(axis=0))) > 0)
    if not is_cell.any():
        return None
    cell_columns = [name for name, is_selected in zip(table.columns, is_cell, strict=True) if is_selected]
    other_columns = [name for name, is_selected in zip(table.columns, is_cell, strict=True) if not is_selected]
    unknown_columns = [name for name in other_columns if not _describes_groups(table[name])]
    matrix_format = requested
    if matrix_format is None:
        is_marked = values[:, is_cell] == 1
        has_groups = (is_marked.sum(axis=1) > 1).any() and is_marked.any(axis=0).sum() >= MIN_MATRIX_SIZE
        if not has_groups or len(unknown_columns) > 1 + len(cell_columns) // 4:
            return None
        if find_participant_columns(other_columns, options):
            return None
        matrix_format = _infer_orientation(table, cell_columns, other_columns, unknown_columns, file_name)
    ids = [name.removeprefix("column") if name.removeprefix("column").isdigit() else name for name in cell_columns]
    if matrix_format is MatrixFormat.GROUP_BY_INDIVIDUAL:
        return MatrixLayout(matrix_format, cell_columns, ids)
    if not other_columns:
        return MatrixLayout(matrix_format, cell_columns, ids, None, [str(row + 1) for row in range(table.height)])
    label_column = (unknown_columns or other_columns)[0]
    row_ids = _get_row_labels(table, table.columns.index(label_column))
    return MatrixLayout(matrix_format, cell_columns, ids, label_column, row_ids)


def _describes_groups(column: pl.Series) -> bool:
    """Return whether `column` plainly describes groups, by its name, or by holding times, row numbers or "g1"."""
    name = normalize_column_name(column.name)
    shape = time_values.detect_shape(column)
    if shape not in (ValueShape.NUMBER, ValueShape.OTHER) or (name != "id" and re.fullmatch(_METADATA_PATTERN, name)):
        return True
    if shape is ValueShape.OTHER:
        labels = time_values.sample_texts(column).str.to_lowercase()
        return labels.str.contains(rf"^(?:{_GROUP_NAME_PATTERN}|g)[ _.-]?\d+$").all()
    return re.fullmatch(_UNNAMED_PATTERN, name) is not None


def _infer_orientation(
    table: pl.DataFrame,
    cell_columns: Sequence[str],
    other_columns: Sequence[str],
    unknown_columns: Sequence[str],
    file_name: str,
) -> MatrixFormat:
    """Return whether the rows of a matrix of marks are groups or individuals.

    Raises:
        InputError: Neither the column names nor the other columns show it.
    """
    if has_dated_labels(cell_columns):
        return MatrixFormat.INDIVIDUAL_BY_GROUP
    has_group_names = all(
        re.match(rf"{_GROUP_NAME_PATTERN}\d|e\d", normalize_column_name(name)) for name in cell_columns
    )
    is_square = table.height == len(cell_columns) and not other_columns
    has_row_labels = len(unknown_columns) == len(other_columns) > 0
    if not (has_group_names or is_square or has_row_labels):
        return MatrixFormat.GROUP_BY_INDIVIDUAL
    raise InputError(
        f"{file_name}: this is a matrix whose rows may be groups or people. Pass --format group-by-individual if each "
        "row is a group, individual-by-group if each column is one, or adjacency-matrix if both are people."
    )


def has_dated_labels(labels: Sequence[str]) -> bool:
    """Return whether the column names `labels` are dates."""
    return time_values.detect_shape(pl.Series(labels, dtype=pl.String)) in (
        ValueShape.DATE,
        ValueShape.TIMESTAMP,
    ) and not any(label.isdigit() and len(label) != len("YYYYMMDD") for label in labels)
