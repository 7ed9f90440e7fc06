"""Inference of the columns that together hold one time, such as a date and an hour, or a year and a week.

A `dict[str, str]` of parts maps a field name of `TimeParts` to a column name. `time_candidates.py` finds the columns
that may be parts, and `time_columns.py` parses the values.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.batch import Batch
from tieframe.ingest.inference import time_values
from tieframe.ingest.inference.columns import is_author_name_column
from tieframe.ingest.inference.time_candidates import CandidateFinder
from tieframe.ingest.inference.time_combinations import select_clock_parts, select_day_parts
from tieframe.ingest.inference.time_names import (
    CLOCK_PARTS,
    find_named_parts,
    get_name_stem,
    get_part_by_name,
    is_plain_part_name,
    list_time_option_columns,
)
from tieframe.ingest.inference.time_values import ValueShape
from tieframe.model.column_mapping import ColumnMapping, TimeParts
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.model.durations import SECONDS_PER_UNIT
from tieframe.model.options import ReadOptions

_MAX_DAY_OF_MONTH = 31
_MIN_RISING_DAY_COUNT = 5  # The times of day of so many days would not rise from each to the next by accident.


def infer_time_parts(batch: Batch, mapping: ColumnMapping, options: ReadOptions, notes: Diagnostics) -> ColumnMapping:
    """Return `mapping` with the columns that complete its time, or its start and end.

    A format that defines its time column, and a saved event table, have complete times.

    Raises:
        InputError: A column may be part of the time, and neither its name nor its values decide that.
    """
    base_column = mapping.time or mapping.start
    if base_column is None or mapping.has_sender or batch.column_mapping.time or batch.column_mapping.start:
        return mapping
    assigned_columns = set(mapping.to_dict().values())
    free_columns = [name for name in batch.rows.columns if name not in assigned_columns]
    has_authors = mapping.members and is_author_name_column(mapping.members)
    if has_authors and is_plain_part_name(base_column) and not options.time:
        # Other columns, such as `study_week` or a journal's quartile `Q`, describe a paper and not its date.
        free_columns = list(filter(is_plain_part_name, free_columns))
    if mapping.time and not free_columns:
        return mapping
    inference = _PartInference(batch, free_columns, options, notes)
    if mapping.time:
        time_column, parts = inference.infer_instant(mapping.time)
        return replace(mapping, time=time_column, time_parts=TimeParts(**parts))
    start_parts = inference.infer_bound(base_column, "start", {}, has_own_clock=mapping.end is not None)
    end_parts = inference.infer_bound(mapping.end, "end", start_parts, has_own_clock=True) if mapping.end else {}
    return replace(mapping, time_parts=TimeParts(**start_parts), end_parts=TimeParts(**end_parts))


@dataclass(frozen=True)
class _PartInference(CandidateFinder):
    """The selection of the candidates that form one file's time."""

    notes: Diagnostics

    def infer_instant(self, base_column: str) -> tuple[str, dict[str, str]]:
        """Return the column of the role `time` and all parts, which are none if that column suffices."""
        listed_columns = list_time_option_columns(self.options.time, self.batch.rows.columns)
        if len(listed_columns) > 1:
            return base_column, self._assign_listed_parts(listed_columns)
        is_explicit = self.options.time is not None and bool(listed_columns)
        if not is_explicit and self.get_shape(base_column) is ValueShape.DATE:
            base_column = self.find_timestamp_column() or base_column
        stems = {"", get_name_stem(base_column)}
        if self.get_shape(base_column) in (ValueShape.DATE, ValueShape.TIME_OF_DAY):
            stems.add("start")
        candidates = self.find_candidates(base_column, stems)
        if candidates and self.get_shape(base_column) is not ValueShape.TIMESTAMP:
            candidates = self.find_loose_candidates(candidates) | candidates
        if "date" in candidates and not candidates.keys() & {"clock", "hour"}:
            candidates |= self.find_unnamed_clock(candidates, is_explicit=is_explicit)
        parts = self._select_parts(candidates, base_column, is_explicit=is_explicit)
        if is_explicit and not self._needs_day(base_column, parts):
            if parts:
                self._warn_about_unused_parts(base_column, list(parts.values()))
            return base_column, {}
        return (base_column if is_explicit else next(iter(parts.values()), base_column)), parts

    def infer_bound(
        self, base_column: str, bound: str, start_parts: dict[str, str], *, has_own_clock: bool
    ) -> dict[str, str]:
        """Return the parts of the `bound`, "start" or "end", of an interval.

        With `has_own_clock`, a time of day must be named after the bound, as a plain `time` could belong to either.
        """
        stems = {bound, get_name_stem(base_column)} - {""}
        own_columns = find_named_parts(self.free_columns, stems).values()
        candidates = {
            part: column
            for part, column in self.find_candidates(base_column, {"", *stems}).items()
            if not has_own_clock or part not in CLOCK_PARTS or column in (base_column, *own_columns)
        }
        if candidates.keys() & {"clock", "hour"}:
            # Without a date of its own, the end has that of the start.
            candidates = {part: name for part, name in start_parts.items() if part not in CLOCK_PARTS} | candidates
        parts = self._select_parts(candidates, base_column, is_explicit=False)
        if not parts and bound == "end" and self.get_shape(base_column) is ValueShape.TIME_OF_DAY:
            return {"clock": base_column}
        return parts

    def _select_parts(self, candidates: dict[str, str], base_column: str, *, is_explicit: bool) -> dict[str, str]:
        """Return the candidates that form one time, coarsest first, without those that others determine.

        The result is empty if no column completes `base_column`.
        """
        day_parts = select_day_parts(candidates, self.batch.rows)
        clock_parts = select_clock_parts(candidates)
        if not day_parts and ("clock" in clock_parts or base_column not in clock_parts.values()):
            return {}
        is_calendar = bool(day_parts.keys() & {"date", "year"})
        has_day = bool(day_parts.keys() & {"date", "day", "day_of_year"}) or list(day_parts) == ["week"]
        if clock_parts and day_parts and not has_day:
            if base_column in clock_parts.values():
                return {}  # A running time, beside a year or a week that it determines.
            if list(day_parts) == ["year"]:
                return {}  # A time of day cannot refine a year.
            if not is_explicit:
                raise InputError(
                    f"{self.batch.file_name}: column {quote_value(next(iter(clock_parts.values())))} holds a time of "
                    f"day, but no column has the day. Add one, or pass --time {','.join(day_parts.values())}."
                )
        if clock_parts and has_day and self._is_running_time(day_parts, clock_parts, is_explicit=is_explicit):
            if base_column in clock_parts.values():
                return {}
            if not is_calendar:
                return clock_parts
        if day_parts.keys() >= {"year", "month"} and not is_explicit:
            self._check_months(day_parts["month"], day_parts["year"])
        if list(clock_parts) == ["second"] and "date" in day_parts and not is_explicit:
            self._check_lone_seconds(clock_parts["second"], day_parts["date"])
        if "month" in candidates and "day" in day_parts and not is_calendar and not is_explicit:
            self._check_day_without_year(candidates["month"], day_parts["day"])
        parts = day_parts | clock_parts
        has_clock = bool(clock_parts) or self.get_shape(base_column) is ValueShape.TIMESTAMP
        if "zone" in candidates and is_calendar and has_clock:
            parts["zone"] = candidates["zone"]
        return parts if set(parts.values()) - {base_column} else {}

    def _is_running_time(self, day_parts: dict[str, str], clock_parts: dict[str, str], *, is_explicit: bool) -> bool:
        """Return whether the clock counts on from day to day, so that it determines the day.

        Raises:
            InputError: The numbers rise from each day to the next, and yet could be times of day.
        """
        part, column = next(iter(clock_parts.items()))
        values = self.batch.rows[column]
        if self.get_shape(column) is not ValueShape.NUMBER or time_values.has_padded_numbers(values):
            return False
        day_columns = list(day_parts.values())
        ranges = self.batch.rows.select(pl.struct(day_columns).alias("day"), time=time_values.parse_numbers(values))
        ranges = ranges.drop_nulls().group_by("day").agg(first=pl.min("time"), last=pl.max("time")).sort("first")
        if (ranges["first"] <= ranges["last"].shift()).any():
            return False
        units_per_day = SECONDS_PER_UNIT["day"] / SECONDS_PER_UNIT.get(part, 1)
        exceeds_day = self.get_maximum(column) > units_per_day
        if exceeds_day and not time_values.has_clock_numbers(values):
            return True
        if part != "clock" or day_parts.keys() & {"date", "year"} or time_values.has_clock_numbers(values):
            return False
        days = time_values.parse_ordinals(ranges["day"].struct.unnest().to_series(-1))
        if ranges.height == 1 or not days.is_sorted():
            return is_explicit and days.is_sorted()
        if is_explicit or ranges.height >= _MIN_RISING_DAY_COUNT or list(day_parts) == ["week"]:
            return True
        listed_columns = ",".join([*day_columns, column])
        raise InputError(
            f"{self.batch.file_name}: column {quote_value(column)} may count from the start of each "
            f"{quote_value(day_columns[-1])} or of the log. Pass --time {listed_columns} or --time {column}."
        )

    def _check_lone_seconds(self, column: str, date_column: str) -> None:
        """Raise `InputError` for seconds beside a date without a time of day, as they are often a duration."""
        if self.get_shape(date_column) is not ValueShape.TIMESTAMP:
            raise self.build_ambiguity_error(column, date_column, "may hold the time of day or a duration")

    def _check_months(self, month_column: str, year_column: str) -> None:
        """Raise `InputError` if most months are unknown words, which would leave only the years."""
        values = self.batch.rows[month_column]
        if self.get_shape(month_column) is ValueShape.OTHER and not time_values.has_month_names(values):
            raise InputError(
                f"{self.batch.file_name}: {quote_value(values.drop_nulls()[0])} in column {quote_value(month_column)} "
                f"is not a month. Write months as numbers or in English, or pass --time {year_column} to ignore them."
            )

    def _check_day_without_year(self, month_column: str, day_column: str) -> None:
        """Raise `InputError` if the days restart in each of several months, and no column has the year."""
        month_count = self.batch.rows[month_column].drop_nulls().n_unique()
        if month_count > 1 and self.get_maximum(day_column) <= _MAX_DAY_OF_MONTH:
            raise InputError(
                f"{self.batch.file_name}: columns {quote_value(month_column)} and {quote_value(day_column)} hold a "
                f"date without a year. Add a column named year, or pass --time {day_column} to use the day alone."
            )

    def _needs_day(self, base_column: str, parts: dict[str, str]) -> bool:
        """Return whether `base_column` is a time of day, which means nothing without the other `parts`."""
        return parts.get("clock") == base_column or (parts.get("hour") == base_column and "date" in parts)

    def _assign_listed_parts(self, columns: Sequence[str]) -> dict[str, str]:
        """Return the parts that --time lists. An unknown name is the date if it is first, and otherwise the clock."""
        candidates: dict[str, str] = {}
        part_by_column = {column: part for part, column in find_named_parts(columns, {""}).items()}
        for index, column in enumerate(columns):
            named_part = part_by_column.get(column) or get_part_by_name(column)
            part = named_part and self.check_part(named_part, column)
            candidates[part or ("clock" if index else "date")] = column
        parts = select_day_parts(candidates, self.batch.rows) | select_clock_parts(candidates)
        parts |= {part: column for part, column in candidates.items() if part == "zone"}
        if len(parts) < len(columns):
            raise InputError(
                f"{self.batch.file_name}: the columns of --time {self.options.time} do not form one time. Expected a "
                "date, or a year with its month, week or day, and then a time of day. Rename or omit a column."
            )
        return parts

    def _warn_about_unused_parts(self, base_column: str, columns: Sequence[str]) -> None:
        """Note that --time names only `base_column` of the `columns` that would form the time."""
        self.notes.add_warning(
            DiagnosticCode.UNUSED_TIME_PART,
            f"The time is read from column {quote_value(base_column)} alone, as --time names it. "
            f"To use the other parts of the time, pass --time {','.join(columns)}.",
        )
