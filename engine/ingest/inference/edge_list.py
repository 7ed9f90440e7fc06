"""Inference of the column names of an edge list without a header, from its values."""

from itertools import pairwise

import polars as pl

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.inference.plausibility import check_not_matrix
from tieframe.ingest.inference.time_values import has_padded_numbers

_DATE_PATTERN = r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[ -]\pL{3,9}[ -]\d{2,4}|\pL{3,9} \d{1,2},? \d{4})"
_TIME_OF_DAY_PATTERN = r"^\d{1,2}:\d\d(:[\d.]+)?(Z|[+-][\d:]+)?$"
_COMPACT_CLOCK_PATTERN = r"^(?:[01]\d|2[0-3])(?:[0-5]\d){1,2}$"
# The sample sizes bound the cost on a large file.
_LAYOUT_SAMPLE_ROWS = 200_000
_SPLIT_DATETIME_SAMPLE_ROWS = 1000
# Endpoint columns share ids: their Jaccard similarity exceeds this minimum, and this multiple of the other pair's.
_MIN_ENDPOINT_SIMILARITY = 0.1
_MIN_SIMILARITY_RATIO = 3
_MIN_UNIX_SECONDS = 1e8  # March 1973. Smaller numbers are more likely ids or relative times.
_YEAR_RANGE = (1900, 2100)
# Tolerances, so that a few invalid rows do not change the inferred layout.
_MAX_NON_NUMERIC_FRACTION = 0.1
_ROWS_PER_TOLERATED_DECREASE = 1000
_ROWS_PER_TOLERATED_NEGATIVE_SPAN = 100


def infer_column_names(table: pl.DataFrame, file_name: str, *, is_wave: bool) -> dict[str, str]:
    """Return new column names by current name, for the layouts `t i j ...`, `i j t`, `i j w t` and `i j start end`.

    Without a time, the layouts are `i j` and `i j w`. A table that `is_wave` needs none.

    Raises:
        InputError: The values do not determine the layout.
    """
    sample = table.head(_LAYOUT_SAMPLE_ROWS).select(pl.all().str.strip_chars()).drop_nulls(table.columns[:3])
    columns = [column for column in sample if not _is_time_of_day(column)]
    if _has_compact_clock(sample):
        del columns[1]
    columns = columns[:4]
    name_by_index = _infer_layout(columns) if len(columns) >= 3 and sample.height else None
    if name_by_index is None or (is_wave and name_by_index.get(2) == "time"):
        name_by_index = _infer_static_layout(table.head(_LAYOUT_SAMPLE_ROWS), is_wave=is_wave) or name_by_index
        columns = table.get_columns()
    if name_by_index is None:
        check_not_matrix(table.head(_LAYOUT_SAMPLE_ROWS), [], file_name)
        first_row = " ".join(str(value) for value in table.row(0) if value is not None) if table.height else ""
        raise InputError(
            f"{file_name}: the file has no header, and the time column cannot be inferred from rows such as "
            f"{quote_value(first_row)}. Pass the column names, for example --columns source,target,time "
            "or source,target,weight."
        )
    return {columns[index].name: name for index, name in name_by_index.items()}


def _infer_static_layout(table: pl.DataFrame, *, is_wave: bool) -> dict[int, str] | None:
    """Return the names of the columns of an edge list without a time by index, or None if it may have one."""
    if table.is_empty() or any(_is_time_of_day(column) for column in table):
        return None
    if table.width == 2:
        has_dates = any(column.str.contains(_DATE_PATTERN).any() for column in table)
        # Any two words of a text could be a pair, but only ids occur in both columns.
        has_shared_ids = table[:, 0].drop_nulls().is_in(table[:, 1].implode()).any()
        return {0: "source", 1: "target"} if not has_dates and (is_wave or has_shared_ids) else None
    if table.width != 3 or not _is_numeric(table[:, 2]) or _is_calendar_time(table[:, 2]):
        return None
    # NetworkX and igraph write each pair once, with a weight such as 2.0.
    is_weighted_graph = (
        table[:, 2].str.contains(".", literal=True).all() and table[:, :2].drop_nulls().is_unique().all()
    )
    return {0: "source", 1: "target", 2: "weight"} if is_wave or is_weighted_graph else None


def _infer_layout(columns: list[pl.Series]) -> dict[int, str] | None:
    """Return the names of three or four `columns` by index, or None if they match no supported layout."""
    leading_similarity = _compute_jaccard_similarity(columns[0], columns[1])
    trailing_similarity = _compute_jaccard_similarity(columns[1], columns[2])
    endpoint_indices: list[int] = []
    relative_time_candidates: list[int] = []
    if leading_similarity > max(_MIN_ENDPOINT_SIMILARITY, _MIN_SIMILARITY_RATIO * trailing_similarity):
        endpoint_indices = [0, 1]
        relative_time_candidates = list(range(2, len(columns)))
    elif trailing_similarity > max(_MIN_ENDPOINT_SIMILARITY, _MIN_SIMILARITY_RATIO * leading_similarity):
        endpoint_indices = [1, 2]
        relative_time_candidates = [0]

    # Ids can be as large as Unix times, so two columns that share their values are never times.
    time_indices = [
        index for index, column in enumerate(columns) if index not in endpoint_indices and _is_calendar_time(column)
    ]
    if not time_indices:
        time_indices = [index for index in relative_time_candidates if _is_mostly_increasing(columns[index])]
        if time_indices == [2] and len(columns) == 4 and _is_interval(columns[2], columns[3]):
            time_indices = [2, 3]

    if time_indices == [0]:
        return {0: "time", 1: "source", 2: "target"}
    if time_indices == [3] and _is_numeric(columns[2]):
        return {0: "source", 1: "target", 3: "time", 2: "weight"}
    if time_indices in ([2], [3]):
        return {0: "source", 1: "target", time_indices[0]: "time"}
    if time_indices == [2, 3] and _is_interval(columns[2], columns[3]) and leading_similarity > 0:
        return {0: "source", 1: "target", 2: "start", 3: "end"}
    return None


def detect_split_datetime_columns(table: pl.DataFrame, new_names: dict[str, str]) -> dict[str, str]:
    """Return the renames to `date` and `time` for a value such as "2021-04-25 17:40" that a space separator split.

    The date is in the column named `time` after applying `new_names`, and the time of day in the next, unnamed column.
    The result is empty if there is no such pair.
    """
    if "date" in table:
        return {}
    sample = table.head(_SPLIT_DATETIME_SAMPLE_ROWS)
    for index, (column, next_column) in enumerate(pairwise(sample)):
        if (
            new_names.get(column.name, column.name) == "time"
            and next_column.name.startswith("column")
            and next_column.name not in new_names
            and (_is_time_of_day(next_column) or (index == 0 and _has_compact_clock(sample)))
            and column.str.contains(_DATE_PATTERN).any()
        ):
            return {column.name: "date", next_column.name: "time"}
    return {}


def _is_time_of_day(column: pl.Series) -> bool:
    """Return whether most values are times of day."""
    return column.str.contains(_TIME_OF_DAY_PATTERN).sum() > len(column) / 2


def _has_compact_clock(table: pl.DataFrame) -> bool:
    """Return whether `table` starts with a date, a time of day such as 0930, and two columns that share their ids."""
    if table.width < 4 or not has_padded_numbers(table[:, 1]):
        return False
    dates, clocks, sources, targets = table.get_columns()[:4]
    is_clock = dates.str.contains(_DATE_PATTERN).all() and clocks.str.contains(_COMPACT_CLOCK_PATTERN).all()
    return is_clock and _compute_jaccard_similarity(sources, targets) > _compute_jaccard_similarity(clocks, sources)


def _try_parse_numbers(column: pl.Series) -> pl.Series | None:
    """Return the numeric values of `column`, or None if too many values are not numbers."""
    numbers = column.drop_nulls().cast(pl.Float64, strict=False)
    return numbers.drop_nulls() if numbers.null_count() < _MAX_NON_NUMERIC_FRACTION * len(numbers) else None


def _is_numeric(column: pl.Series) -> bool:
    """Return whether every non-null value is a number."""
    return column.cast(pl.Float64, strict=False).null_count() == column.null_count()


def _is_calendar_time(column: pl.Series) -> bool:
    """Return whether most values are dates or Unix times, or all are years."""
    numbers = _try_parse_numbers(column)
    if numbers is None:
        return column.str.contains(_DATE_PATTERN).sum() > len(column) / 2
    unix_time_count = (numbers.abs() >= _MIN_UNIX_SECONDS).sum()
    return unix_time_count > len(numbers) / 2 or bool(numbers.is_between(*_YEAR_RANGE).all())


def _is_mostly_increasing(column: pl.Series) -> bool:
    """Return whether the values vary and rarely decrease, which distinguishes relative times from weights."""
    numbers = _try_parse_numbers(column)
    if numbers is None or numbers.n_unique() <= 1:
        return False
    return (numbers.diff() < 0).sum() <= len(numbers) // _ROWS_PER_TOLERATED_DECREASE


def _is_interval(start_column: pl.Series, end_column: pl.Series) -> bool:
    """Return whether `end_column` is rarely less than `start_column`."""
    starts = start_column.cast(pl.Float64, strict=False)
    ends = end_column.cast(pl.Float64, strict=False)
    return (ends < starts).sum() <= len(starts) // _ROWS_PER_TOLERATED_NEGATIVE_SPAN


def _compute_jaccard_similarity(left: pl.Series, right: pl.Series) -> float:
    """Compute the size of the intersection over the size of the union, for the distinct values of two columns."""
    union_size = pl.concat([left, right]).n_unique()
    return (left.n_unique() + right.n_unique() - union_size) / union_size
