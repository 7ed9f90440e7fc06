"""Merging of members or recipients that are spread over several columns into one list column."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tieframe.ingest.batch import Batch
from tieframe.ingest.entities.author_names import normalize_author_separators
from tieframe.ingest.entities.encoding import cast_ids_to_string
from tieframe.ingest.entities.name_normalization import FLOAT_ID_PATTERN
from tieframe.ingest.inference.columns import is_author_name_column
from tieframe.ingest.inference.lists import parse_list_column
from tieframe.ingest.numbers import NULL_MARKERS, nullify_texts

PADDING_MARKERS = [*NULL_MARKERS, "na", "none", ".", "--", "?", "-9", "-99", "-999", "-9999"]
"""The texts that fill the unused cells of a row."""


@dataclass(frozen=True)
class ColumnGroup:
    """Columns that together have the role "members", "target" or "node"."""

    role: str
    columns: tuple[str, ...]
    is_zero_padded: bool = False
    """Whether 0 fills the unused cells of a row."""

    @property
    def name(self) -> str:
        """The name of the merged column, which is also the value of the role's option."""
        return ",".join(self.columns)


def build_column_group(role: str, columns: Sequence[str], sample: pl.DataFrame) -> ColumnGroup:
    """Return the group of `columns`. Its 0 is padding if it repeats within a row of `sample` and never starts one."""
    cells = sample.select(columns)
    if any(dtype.is_nested() or dtype == pl.Object for dtype in cells.dtypes):
        return ColumnGroup(role, tuple(columns))
    is_zero = pl.DataFrame([cast_ids_to_string(column) == "0" for column in cells])
    is_zero_padded = bool((is_zero.sum_horizontal() > 1).any()) and not is_zero.to_series().any()
    return ColumnGroup(role, tuple(columns), is_zero_padded)


def merge_column_group(batch: Batch, group: ColumnGroup, separator: str | None) -> pl.Series:
    """Return the ids in the columns of `group` as one list per row, without the cells that pad a short row."""
    columns = [batch.get_scalar_or_list_column(name) for name in group.columns]
    is_typed = all(column.dtype.is_numeric() or not column.count() for column in columns)
    lists = []
    for column in columns:
        if is_typed:
            ids = column.fill_nan(None) if column.dtype.is_float() else column
            if column.count():
                lists.append(parse_list_column(ids, None))
        elif column.dtype.is_nested():
            lists.append(parse_list_column(column, None).cast(pl.List(pl.String)).fill_null([]))
        else:
            lists.append(_split_text_cells(cast_ids_to_string(column), separator).fill_null([]))
    if not lists:
        return pl.Series(group.name, dtype=pl.List(pl.String)).clear(batch.rows.height)
    merged = pl.select(pl.concat_list(lists)).to_series().list.drop_nulls()
    if group.is_zero_padded:
        merged = merged.list.filter(pl.element() != (0 if is_typed else "0"))
    return merged.alias(group.name)


def _split_text_cells(cells: pl.Series, separator: str | None) -> pl.Series:
    """Return the list of ids in each of `cells`, or null for a cell that pads its row."""
    cells = nullify_texts(cells.str.strip_chars(), PADDING_MARKERS)
    if cells.str.contains(FLOAT_ID_PATTERN).all():
        cells = cells.str.strip_suffix(".0")  # pandas writes the integers of a padded column as floats.
    if is_author_name_column(cells.name) and not separator and not cells.str.starts_with("[").all():
        cells = normalize_author_separators(cells)
    return parse_list_column(cells, separator)
