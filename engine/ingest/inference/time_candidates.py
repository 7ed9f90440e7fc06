"""The search for columns that may hold a part of a time, by their names and values.

A `dict[str, str]` of candidates maps a field name of `TimeParts` to a column name.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.batch import Batch
from tieframe.ingest.inference import periods, time_values
from tieframe.ingest.inference.time_names import (
    CLOCK_PARTS,
    find_loosely_named_parts,
    find_named_parts,
    get_part_by_name,
    is_other_quantity_name,
    is_seconds_name,
)
from tieframe.ingest.inference.time_values import ValueShape
from tieframe.model.column_mapping import normalize_column_name
from tieframe.model.durations import SECONDS_PER_UNIT
from tieframe.model.options import ReadOptions

# Beside a date, a column with one of these names replaces it if it holds complete timestamps.
_TIMESTAMP_NAMES = ("time", "ts", "t", "unixtime", "unixts", "epoch", "eventtime", "timeutc", "utctime")
_MAX_TERM_COUNT = 4
_MAX_MISSING_TERM_FRACTION = 0.1  # A row without its term is left out, so a sparse column is not used.
_MAXIMUM_BY_PART = {"quarter": 4, "month": 12, "week": 53, "day": 366, "day_of_year": 366, "hour": 24}
_MAXIMUM_BY_PART |= {"minute": 59, "second": 60}
_MAX_ABBREVIATION_LENGTH = 2  # So short a name indicates a part only if its numbers are valid for it.


@dataclass(frozen=True)
class CandidateFinder:
    """The evidence on one file's time: its first batch, and the columns that have no role."""

    batch: Batch
    free_columns: Sequence[str]
    options: ReadOptions
    _shape_by_column: dict[str, ValueShape] = field(default_factory=dict, init=False)

    def get_shape(self, column: str) -> ValueShape:
        """Return what the values of `column` look like."""
        if column not in self._shape_by_column:
            self._shape_by_column[column] = time_values.detect_shape(self.batch.rows[column])
        return self._shape_by_column[column]

    def get_maximum(self, column: str) -> float:
        """Return the largest number in `column`, or 0 if it has none."""
        return time_values.compute_maximum(self.batch.rows[column])

    def find_timestamp_column(self) -> str | None:
        """Return a column that is named like a time and holds complete timestamps."""
        columns = (name for name in self.free_columns if normalize_column_name(name) in _TIMESTAMP_NAMES)
        return next((name for name in columns if self.get_shape(name) is ValueShape.TIMESTAMP), None)

    def find_candidates(self, base_column: str, stems: set[str]) -> dict[str, str]:
        """Return the part that `base_column` and each free column with one of `stems` holds."""
        rows = self.batch.rows
        candidates = {}
        # The base column may be needed to recognize the others, as `y` is for `m` and `d`.
        named_parts = find_named_parts([*self.free_columns, base_column], stems)
        free_parts = find_named_parts(self.free_columns, stems)
        for part, named_column in named_parts.items():
            column = free_parts.get(part) if named_column == base_column else named_column
            if column is None:
                continue
            if actual_part := self.check_part(part, column):
                candidates[actual_part] = column
        named_part = next((part for part, column in named_parts.items() if column == base_column), None)
        base_part = self._get_base_part(base_column, get_part_by_name(base_column) or named_part, candidates)
        if base_part is None:
            return {}
        if self.get_shape(base_column) is ValueShape.TIMESTAMP:
            base_part = "date"
            candidates = {part: candidates[part] for part in ("second", "zone") if part in candidates}
            if "second" in candidates:
                is_plural = normalize_column_name(candidates["second"]).endswith("s")
                if is_plural or time_values.has_seconds(rows[base_column]):
                    del candidates["second"]
        if "zone" in candidates and time_values.has_utc_offset(rows[base_column]):
            del candidates["zone"]
        candidates[base_part] = base_column
        if base_part in CLOCK_PARTS and not candidates.keys() & {"date", "year", "day"}:
            candidates |= self._find_unnamed_date(base_column, base_part)
        return candidates

    def find_loose_candidates(self, candidates: dict[str, str]) -> dict[str, str]:
        """Return the parts that one column each holds, by a word of its name and by the range of its numbers."""
        other_columns = [name for name in self.free_columns if name not in candidates.values()]
        loose_candidates = {}
        for part, (column, *rivals) in find_loosely_named_parts(other_columns).items():
            if part in _MAXIMUM_BY_PART and not rivals and self.get_shape(column) is ValueShape.NUMBER:
                loose_candidates[part] = column
        return {part: column for part, column in loose_candidates.items() if self._is_in_range(part, column, 2)}

    def _is_in_range(self, part: str, column: str, min_maximum: int) -> bool:
        """Return whether the largest number in `column` is at least `min_maximum`, and is valid for `part`."""
        return min_maximum <= self.get_maximum(column) <= _MAXIMUM_BY_PART[part]

    def check_part(self, named_part: str, column: str) -> str | None:
        """Return the part that `column` holds, given the part that its name indicates, or None if it holds none."""
        values = self.batch.rows[column]
        shape = self.get_shape(column)
        if shape is ValueShape.EMPTY:
            return named_part if named_part in ("clock", "hour") and not values.dtype.is_nested() else None
        is_abbreviation = (
            len(normalize_column_name(column)) <= _MAX_ABBREVIATION_LENGTH and named_part in _MAXIMUM_BY_PART
        )
        if is_abbreviation and shape is not ValueShape.TIME_OF_DAY and not self._is_in_range(named_part, column, 1):
            return None  # `hr` may be a heart rate, and `q` a quantity.
        if named_part == "zone":
            is_plain_name = normalize_column_name(column) not in ("zone", "offset")
            return named_part if is_plain_name or time_values.has_zone_values(values) else None
        if named_part == "term":
            return named_part if self._has_terms(column) else None
        if named_part == "clock" and shape is ValueShape.OTHER and not time_values.may_be_time_of_day(values):
            return None
        if named_part == "year":
            return named_part if time_values.has_calendar_years(values) else None
        if named_part in ("date", "day") and shape in (ValueShape.DATE, ValueShape.TIMESTAMP):
            return "date"
        if named_part == "date":
            return (
                "day" if shape is ValueShape.NUMBER and self.get_maximum(column) <= _MAXIMUM_BY_PART["day"] else "date"
            )
        if named_part == "hour" and shape is ValueShape.TIME_OF_DAY:
            return "clock"
        if named_part in ("minute", "second", "millisecond") and shape is not ValueShape.NUMBER:
            return None
        return None if named_part == "clock" and shape is ValueShape.DATE else named_part

    def _has_terms(self, column: str) -> bool:
        """Return whether `column` divides a year: by known terms, or by a few other words under a plain name."""
        values = self.batch.rows[column]
        if values.dtype == pl.Boolean or values.null_count() > _MAX_MISSING_TERM_FRACTION * len(values):
            return False
        terms = time_values.sample_texts(values).unique().alias(column)
        if not periods.parse_terms(terms)[0].has_nulls():
            return True
        is_plain_name = normalize_column_name(column).endswith(("semester", "season"))
        return is_plain_name and self.get_shape(column) is ValueShape.OTHER and len(terms) <= _MAX_TERM_COUNT

    def _get_base_part(self, column: str, named_part: str | None, candidates: dict[str, str]) -> str | None:
        """Return the part that the time column itself holds, or None if it is a step or cannot be completed."""
        shape = self.get_shape(column)
        if shape in (ValueShape.DATE, ValueShape.TIMESTAMP):
            return "date"
        if shape is ValueShape.TIME_OF_DAY:
            return "clock"
        name = normalize_column_name(column)
        texts = time_values.sample_texts(self.batch.rows[column])
        if shape is ValueShape.OTHER and (parsed_periods := periods.parse_periods(texts)):
            return "week" if parsed_periods[1] == "week" else None
        if name in ("snapshot", "step") or self.options.time_unit in ("step", "steps"):
            return None
        if name.endswith("year") and named_part in (None, "year"):
            return "year"
        may_be_year = named_part in (None, "clock", "date") and not candidates.keys() & {"date", "year", "day"}
        has_year_parts = bool(candidates.keys() & {"term", "quarter", "month", "week"})
        if may_be_year and has_year_parts and time_values.has_calendar_years(self.batch.rows[column]):
            return "year"
        return self.check_part(named_part or "clock", column)

    def _find_unnamed_date(self, base_column: str, base_part: str) -> dict[str, str]:
        """Return the only column of dates, whatever its name, for a `base_column` that holds a time of day.

        Raises:
            InputError: A column is named as a date, and the numbers of `base_column` may count from its midnight.
        """
        columns = [name for name in self.free_columns if not is_other_quantity_name(name)]
        columns = [name for name in columns if self.get_shape(name) is ValueShape.DATE]
        if len(columns) != 1:
            return {}
        values = self.batch.rows[base_column]
        is_hour = base_part == "hour" and self.get_maximum(base_column) <= _MAXIMUM_BY_PART["hour"]
        if is_hour or self.get_shape(base_column) is ValueShape.TIME_OF_DAY or time_values.has_clock_numbers(values):
            return {"date": columns[0]}
        is_within_day = self.get_maximum(base_column) <= SECONDS_PER_UNIT["day"]
        is_default = self.options.time is None and self.options.start is None
        if is_default and is_within_day and "date" in find_loosely_named_parts(columns):
            raise InputError(
                f"{self.batch.file_name}: column {quote_value(base_column)} may count from the start of each "
                f"{quote_value(columns[0])} or of the log. Pass --time {columns[0]},{base_column} or "
                f"--time {base_column}."
            )
        return {}

    def find_unnamed_clock(self, candidates: dict[str, str], *, is_explicit: bool) -> dict[str, str]:
        """Return the column that holds times of day beside a date, although its name is no known one.

        Raises:
            InputError: There are several, or the name and the values do not tell a time of day from a duration.
        """
        date_column = candidates["date"]
        if self.get_shape(date_column) is ValueShape.TIMESTAMP:
            return {}
        rows = self.batch.rows
        other_columns = [name for name in self.free_columns if not is_other_quantity_name(name)]
        loose_parts = find_loosely_named_parts(other_columns)
        clock_names = {*loose_parts.get("clock", []), *loose_parts.get("hour", [])}
        plain_columns = [
            name
            for name in other_columns
            if self.get_shape(name) is ValueShape.TIME_OF_DAY
            or (name in clock_names and time_values.has_padded_numbers(rows[name]))
        ]
        columns = plain_columns or [
            name
            for name in other_columns
            if name in clock_names and (is_seconds_name(name) or time_values.has_clock_numbers(rows[name]))
        ]
        if not is_explicit and columns and (len(plain_columns) != 1 or columns[0] not in clock_names):
            raise self.build_ambiguity_error(columns[0], date_column, "may hold the time of day or something else")
        return {"clock": columns[0]} if columns else {}

    def build_ambiguity_error(self, column: str, base_column: str, cause: str) -> InputError:
        """Return the error for a `column` that may complete `base_column`."""
        example = self.batch.rows[column].drop_nulls().first()
        return InputError(
            f"{self.batch.file_name}: column {quote_value(column)}, with values such as {quote_value(example)}, "
            f"{cause}. Pass --time {base_column},{column} to use it, or --time {base_column} to ignore it."
        )
