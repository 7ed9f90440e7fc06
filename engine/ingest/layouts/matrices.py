"""Conversion of an adjacency matrix to a table of pairs, and of a group-by-individual matrix to one of groups."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.batch import Batch, ReadContext, build_row_numbers, concat_batches
from tieframe.ingest.entities.encoding import cast_ids_to_string
from tieframe.ingest.inference.matrix_layout import (
    MatrixFormat,
    MatrixLayout,
    has_dated_labels,
    has_label_row,
    infer_matrix_layout,
    may_be_matrix,
    parse_matrix_cells,
)
from tieframe.kernels.arrays import to_lists
from tieframe.model.column_mapping import deduplicate_column_names

# The layout is inferred from this many rows more than the table has columns, so that a square matrix is complete.
_EXTRA_SAMPLE_ROWS = 1000


def convert_matrices(
    batches: Iterator[Batch], context: ReadContext, convert_other: Callable[[Iterator[Batch]], Iterator[Batch]] = iter
) -> Iterator[Batch]:
    """Yield the events of one table if it is a matrix, and otherwise its `batches` after `convert_other`.

    Raises:
        InputError: The layout of the matrix is ambiguous, or a cell is not a number.
    """
    first_batch = next(batches, None)
    if first_batch is None:
        return
    sample = [first_batch]
    layout = None
    if not context.expected_headers and first_batch.rows.height and may_be_matrix(first_batch.rows, context.options):
        while sum(batch.rows.height for batch in sample) < first_batch.rows.width + _EXTRA_SAMPLE_ROWS:
            if (batch := next(batches, None)) is None:
                break
            sample.append(batch)
        table = _drop_empty_rows(concat_batches(sample))
        if not table.has_header and table.rows.height > 1 and has_label_row(table.rows):
            table = _promote_label_row(table)
        layout = infer_matrix_layout(table.rows, context.options, table.file_name, has_header=table.has_header)
    if layout is None:
        yield from convert_other(chain(sample, batches))
        return
    names = dict(zip(first_batch.rows.columns, table.rows.columns, strict=True))
    other_batches = (replace(batch, rows=batch.rows.rename(names)) for batch in batches)
    if layout.format is MatrixFormat.GROUP_BY_INDIVIDUAL:
        yield from (_convert_group_rows(batch, layout) for batch in chain([table], other_batches))
        return
    if remaining_batches := list(other_batches):
        table = concat_batches([table, *remaining_batches])
        layout = _relabel_rows(layout, table)
    is_adjacency = layout.format is MatrixFormat.ADJACENCY
    yield _convert_adjacency(table, layout) if is_adjacency else _convert_group_columns(table, layout)


def _drop_empty_rows(table: Batch) -> Batch:
    """Return `table` without its empty rows, unless it is a square without labels, where they are nodes."""
    is_empty = table.rows.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
    has_empty_first_cells = table.rows.to_series().null_count() > is_empty.sum()
    return table if table.rows.height == table.rows.width and has_empty_first_cells else table.drop_rows(is_empty)


def _promote_label_row(table: Batch) -> Batch:
    """Return `table` with its first row as the column names."""
    names = deduplicate_column_names(str(label or "").removesuffix(" 00:00:00") for label in table.rows.row(0))
    rows = table.rows[1:].rename(dict(zip(table.rows.columns, names, strict=True)))
    return replace(table, rows=rows, row_numbers=table.row_numbers[1:], has_header=True)


def _relabel_rows(layout: MatrixLayout, batch: Batch) -> MatrixLayout:
    """Return `layout` with the row ids of `batch`, which has rows beyond those that the layout was inferred from."""
    if layout.label_column is None:
        return replace(layout, row_ids=[str(number) for number in range(1, batch.rows.height + 1)])
    return replace(layout, row_ids=cast_ids_to_string(batch.rows[layout.label_column]).str.strip_chars().to_list())


def _parse_cells(batch: Batch, layout: MatrixLayout) -> NDArray[np.float64]:
    """Return the cells of the matrix, with NaN for an empty one, or raise `InputError` if one is not a number."""
    values = parse_matrix_cells(batch.rows.select(layout.cell_columns)).copy()
    if layout.row_ids is not None:
        # A row without a label holds totals.
        values[np.array([label is None or label.casefold() == "total" for label in layout.row_ids], np.bool_)] = np.nan
    for row, column in np.argwhere(np.isinf(values)):
        # The diagonal may hold any placeholder.
        if layout.row_ids is None or layout.row_ids[row] != layout.column_ids[column]:
            name = layout.cell_columns[column]
            raise InputError(
                f"{batch.format_location(int(row))}: {quote_value(batch.rows[name][int(row)])} in column "
                f"{quote_value(name)} of the matrix is not a number. Correct the value, or pass --ignore-columns."
            )
        values[row, column] = np.nan
    return values


def _select_other_columns(batch: Batch, layout: MatrixLayout, new_names: tuple[str, ...]) -> pl.DataFrame:
    """Return the columns beside the matrix. One that has any of `new_names` is renamed."""
    rows = batch.rows.drop(*layout.cell_columns, *filter(None, [layout.label_column]))
    return rows.rename({name: f"{name}_given" for name in rows.columns if name.casefold() in new_names})


def _convert_adjacency(batch: Batch, layout: MatrixLayout) -> Batch:
    """Return one row per cell that is neither 0 nor empty. A symmetric or triangular matrix has no direction."""
    values = _parse_cells(batch, layout)
    numbers = np.nan_to_num(values)
    row_indices, column_indices = np.nonzero(numbers)
    pairs = pl.DataFrame(
        {
            "source": pl.Series(layout.row_ids, dtype=pl.String).gather(row_indices),
            "target": pl.Series(layout.column_ids, dtype=pl.String).gather(column_indices),
            "weight": numbers[row_indices, column_indices],
        }
    )
    reversed_pairs = pairs.select(source="target", target="source", weight="weight")
    is_symmetric = pairs.sort(pl.all()).equals(reversed_pairs.sort(pl.all()))
    is_triangular = len(values) == values.shape[1] and any(
        np.isnan(half[np.triu_indices(len(values), 1)]).all() and (half == 0).any() for half in (values, values.T)
    )
    if (pairs["weight"] == 1).all():
        pairs = pairs.drop("weight")
    other_columns = _select_other_columns(batch, layout, ("source", "target", "weight"))
    return replace(
        batch,
        rows=pairs.hstack(other_columns[row_indices]) if other_columns.width else pairs,
        row_numbers=batch.row_numbers.gather(row_indices),
        has_header=True,
        is_directed=not (is_symmetric or is_triangular),
        layout_name=layout.format.value,
        derived_columns={
            "source": (layout.label_column,) if layout.label_column else (),
            "target": tuple(layout.cell_columns),
            "weight": (),
        },
    )


def _list_marked_ids(is_marked: NDArray[np.bool_], ids: pl.Series) -> pl.Series:
    """Return the list of the `ids` of the marked columns in each row."""
    return to_lists(ids.gather(np.nonzero(is_marked)[1]), is_marked.sum(axis=1)).alias("members")


def _convert_group_rows(batch: Batch, layout: MatrixLayout) -> Batch:
    """Return each row with the list of its `members` in place of the individuals' columns."""
    members = _list_marked_ids(_parse_cells(batch, layout) > 0, pl.Series(layout.column_ids))
    return replace(
        batch,
        rows=pl.DataFrame([*_select_other_columns(batch, layout, ("members",)), members]),
        has_header=True,
        layout_name=layout.format.value,
        derived_columns={"members": tuple(layout.cell_columns)},
    )


def _convert_group_columns(batch: Batch, layout: MatrixLayout) -> Batch:
    """Return one row per column of the matrix, with its `members`, and its name as `date` or `group`."""
    members = _list_marked_ids(_parse_cells(batch, layout).T > 0, pl.Series(layout.row_ids, dtype=pl.String))
    names = pl.Series("group", layout.column_ids)
    if has_dated_labels(layout.column_ids):
        # A repeated column name has its position appended.
        names = names.str.replace(r"_\d+$", "").alias("date")
    return replace(
        batch,
        rows=pl.DataFrame([names, members]),
        row_numbers=build_row_numbers(1, len(names)),
        row_unit="matrix column",
        has_header=True,
        layout_name=layout.format.value,
        derived_columns={"members": (*filter(None, [layout.label_column]), *layout.cell_columns)},
    )
