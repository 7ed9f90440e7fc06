"""Parsing of the parts of a time into local days and offsets from their midnight."""

import re
from dataclasses import dataclass
from functools import partial

import polars as pl

from tieframe.core.errors import InputError
from tieframe.ingest.batch import Batch, format_invalid_value
from tieframe.ingest.inference import clock_times, date_formats, periods, time_values
from tieframe.ingest.inference.date_formats import TIMESTAMP_DTYPE
from tieframe.ingest.inference.time_units import MICROSECONDS_PER_UNIT, InvalidValueFormatter, parse_time_unit
from tieframe.ingest.inference.timestamps import TimestampParser
from tieframe.ingest.numbers import strip_and_nullify
from tieframe.model.column_mapping import ColumnMapping, TimeParts
from tieframe.model.options import ReadOptions

CLOCK_DIRECTIVE_PATTERN = r"%-?[HIklRTX]"
"""The directives of strftime with which a time of day starts."""
# The valid numbers of each part of a year. Weeks count from 0 in some conventions, and so does Sunday.
_ORDINAL_RANGES = {"year": (1000, 9999), "quarter": (1, 4), "week": (0, 53), "day": (0, 7), "day_of_year": (1, 366)}
_MAX_RELATIVE_ORDINAL = 100_000  # Keeps weeks in microseconds within Int64.


def split_time_format(time_format: str | None) -> tuple[str | None, str | None]:
    """Return the parts of --time-format that describe the date and the time of day."""
    match = re.search(CLOCK_DIRECTIVE_PATTERN, time_format or "")
    if time_format is None or match is None:
        return time_format, None
    return time_format[: match.start()].rstrip(" T") or None, time_format[match.start() :]


@dataclass(frozen=True)
class PartParser:
    """The parser of one batch. A list of readings has one item, or two if the order of day and month matters."""

    batch: Batch
    mapping: ColumnMapping
    parser: TimestampParser
    options: ReadOptions

    def create_formatter(self, values: pl.Series) -> InvalidValueFormatter:
        """Return the function that describes an invalid one of `values`."""
        return partial(format_invalid_value, self.batch.format_location, values)

    def parse_readings(self, values: pl.Series) -> list[pl.Series]:
        """Return the readings of a column of dates or of complete times."""
        return [times for times in self.parser.parse_column(values, self.batch.format_location) if times is not None]

    def parse_days(self, rows: pl.DataFrame, parts: TimeParts) -> list[pl.Series]:
        """Return the readings of the local start of each row's day, or of its longer period."""
        if parts.date:
            return self.parse_readings(rows[parts.date])
        if parts.week and periods.parse_periods(time_values.sample_texts(rows[parts.week]).str.extract(r"^\d{4}.*", 0)):
            return [self._parse_week_dates(rows[parts.week], rows[parts.day] if parts.day else None)]
        if parts.year and parts.month:
            columns = [name for name in (parts.year, parts.month, parts.day) if name]
            return self.parse_readings(date_formats.join_date_components(rows[columns]))
        if parts.year:
            self.parser.kind = "calendar"
            if parts.term:
                return [self._build_term_dates(rows[parts.year], rows[parts.term]).cast(TIMESTAMP_DTYPE)]
            if not parts.day and not parts.day_of_year:
                self.parser.period = "week" if parts.week else "quarter"
            return [self._build_dates(rows, parts).cast(TIMESTAMP_DTYPE)]
        self.parser.kind = "relative"
        self.parser.unit = "day" if parts.list_day_columns() else "hour" if parts.hour else "minute"
        microseconds = pl.zeros(rows.height, pl.Int64, eager=True)
        for unit, column in (("week", parts.week), ("day", parts.day or parts.day_of_year)):
            if column:
                ordinals = self._parse_ordinals(rows[column], unit, (-_MAX_RELATIVE_ORDINAL, _MAX_RELATIVE_ORDINAL))
                microseconds += ordinals * int(MICROSECONDS_PER_UNIT[unit])
        return [microseconds.cast(TIMESTAMP_DTYPE)]

    def _build_dates(self, rows: pl.DataFrame, parts: TimeParts) -> pl.Series:
        """Return the first day of each row's quarter, ISO 8601 week, day of that week, or day of the year."""
        ordinals = pl.DataFrame(
            {
                part: self._parse_ordinals(rows[column], part, _ORDINAL_RANGES[part])
                for part, column in parts.to_dict().items()
                if part in _ORDINAL_RANGES
            }
        )
        if parts.quarter:
            date = pl.date("year", 3 * pl.col("quarter") - 2, 1)
        elif parts.week:
            date = periods.build_week_date(pl.col("year"), pl.col("week"), pl.col("day") if parts.day else pl.lit(1))
        else:
            date = pl.date("year", 1, 1) + pl.duration(days=pl.col("day_of_year") - 1)
        return ordinals.select(date).to_series()

    def _parse_week_dates(self, weeks: pl.Series, weekdays: pl.Series | None) -> pl.Series:
        """Return the start of each of `weeks`, which include their year as 2021-W05 does, or of its weekday."""
        mondays = self.parse_readings(weeks)[0]
        if weekdays is None:
            return mondays
        self.parser.period = None
        day_indices = (self._parse_ordinals(weekdays, "day", _ORDINAL_RANGES["day"]) + 6) % 7
        return mondays + (day_indices * int(MICROSECONDS_PER_UNIT["day"])).cast(pl.Duration("us"))

    def _build_term_dates(self, years: pl.Series, terms: pl.Series) -> pl.Series:
        """Return the first day of each row's semester or season, or raise `InputError` for an unknown one."""
        months, period = periods.parse_terms(terms)
        is_invalid = months.is_null() & strip_and_nullify(terms.cast(pl.String)).is_not_null()
        if is_invalid.any():
            raise InputError(
                f"{self.create_formatter(terms)(is_invalid)} is no known semester or season. Write it as spring, "
                f"summer, fall, winter or its number in the year, or pass --time {years.name} to ignore the column."
            )
        self.parser.period = periods.select_shorter_period(self.parser.period, period)
        year_numbers = self._parse_ordinals(years, "year", _ORDINAL_RANGES["year"])
        return pl.select(pl.date(pl.lit(year_numbers), pl.lit(months), 1)).to_series()

    def _parse_ordinals(self, values: pl.Series, part: str, valid_range: tuple[int, int]) -> pl.Series:
        """Return the numbers of `part` in `values`, or raise `InputError` if one is outside `valid_range`."""
        texts = strip_and_nullify(values.cast(pl.String))
        ordinals = time_values.parse_ordinals(texts)
        is_invalid = texts.is_not_null() & ~ordinals.is_between(*valid_range).fill_null(False)
        if is_invalid.any():
            raise InputError(
                f"{self.create_formatter(values)(is_invalid)} is not a {part.replace('_', ' ')} from {valid_range[0]} "
                f"to {valid_range[1]}. Correct the value, or pass --time with the one column to use."
            )
        return ordinals

    def parse_time_of_day(self, rows: pl.DataFrame, parts: TimeParts) -> tuple[pl.Series | None, pl.Series | None]:
        """Return the microseconds since midnight, or None without such parts, and any zones that the clock includes."""
        offsets = zones = None
        if column := parts.clock or parts.hour:
            texts = clock_times.to_clock_texts(rows[column])
            clock_format = self._get_clock_format(texts, parts)
            offsets, zones = clock_times.parse_clock_times(texts, clock_format, self.create_formatter(texts))
            if parts.meridiem:
                offsets = clock_times.apply_meridiem(offsets, rows[parts.meridiem])
        for unit, column in (("minute", parts.minute), ("second", parts.second), ("ms", parts.millisecond)):
            if column:
                texts = clock_times.to_clock_texts(rows[column])
                microseconds, _ = clock_times.parse_clock_times(texts, unit, self.create_formatter(texts))
                offsets = microseconds if offsets is None else offsets + microseconds.fill_null(0)
                self.parser.clock_format = self.parser.clock_format or unit
        return offsets, None if zones is None else zones.alias(str(parts.clock or parts.hour))

    def _get_clock_format(self, texts: pl.Series, parts: TimeParts) -> str:
        """Return the format of the file's times of day, which the first batch with any determines for start and end.

        Raises:
            InputError: The numbers have several plausible formats.
        """
        clock_format = self.parser.clock_format
        if clock_format is None and texts.count():
            other_column = self.mapping.end_parts.clock or self.mapping.end_parts.hour
            other_texts = [clock_times.to_clock_texts(self.batch.rows[other_column])] if other_column else []
            clock_format = clock_times.infer_clock_format(
                pl.concat([texts, *other_texts]),
                self.options.time_unit and parse_time_unit(self.options.time_unit),
                split_time_format(self.options.time_format)[1],
                is_hour=parts.hour is not None,
                has_dates=self.parser.kind != "relative",
            )
            if clock_format is None:
                raise InputError(
                    f"{self.create_formatter(texts)(texts.is_not_null())} is an ambiguous time of day. Pass its unit "
                    "or format, for example --time-unit hour, --time-unit s or --time-format %H%M, "
                    "or pass --time with the one column to use."
                )
            self.parser.clock_format = clock_format
        return clock_format or clock_times.ClockFormat.SEPARATED
