"""Parsing of one time column, which collects the evidence for the order of day and month in its dates."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast
from zoneinfo import ZoneInfo

import polars as pl

from tieframe.core.errors import InputError, OptionError, format_first_line, quote_value
from tieframe.ingest.batch import format_invalid_value
from tieframe.ingest.inference import date_formats, periods
from tieframe.ingest.inference.date_formats import TIMESTAMP_DTYPE
from tieframe.ingest.inference.time_units import (
    COMPACT_DATE_UNIT,
    MICROSECONDS_PER_UNIT,
    MIN_UNIX_TIME_BY_UNIT,
    NUMBER_SAMPLE_SIZE,
    InvalidValueFormatter,
    format_plural_unit,
    infer_time_unit,
    parse_time_unit,
)
from tieframe.ingest.inference.time_zones import convert_zoned_to_utc, split_zone_names
from tieframe.ingest.numbers import ROUNDED_NUMBER_PATTERN, normalize_number_separators, strip_and_nullify
from tieframe.model.durations import SECONDS_PER_UNIT
from tieframe.model.options import ReadOptions
from tieframe.model.timeline import TimeKind

DATE_ORDERS = {"day-first": "day_first", "month-first": "month_first"}
"""By value of --time-format, the column of `date_formats.parse_mixed_formats` that has this order."""
_DATE_TEXT_PATTERN = r"\d[-/:]|\pL{3}|\d\.\d{1,2}\."

_VALID_RANGE_MICROSECONDS = (-62_135_596_800 * 10**6, 253_402_300_799 * 10**6)  # The years 1 to 9999.
_MAX_INTEGER_MICROSECONDS = 2**62  # Larger products are computed as floats, as they could overflow Int64.
_SPREADSHEET_EPOCH_OFFSET_DAYS = 25_569  # A spreadsheet counts days from the end of 1899.
_YEARS_AMONG_DATES_RANGE = (1000, 2999)  # Numbers in this range can be years in a column that also has dates.
_TEXT_SAMPLE_SIZE = 1000  # Bounds the cost of inference.


def validate_timezone(timezone: str | None) -> None:
    """Raise an `OptionError` if `timezone` is set and is not in the IANA time zone database."""
    try:
        ZoneInfo(timezone or "UTC")
    except (KeyError, ValueError, OSError) as error:
        raise OptionError(
            f"--timezone {quote_value(timezone)} is unknown. Expected an IANA name, for example Europe/Lisbon."
        ) from error


@dataclass
class TimestampParser:
    """The parser of one file's time columns, which keeps its inferences across batches."""

    options: ReadOptions
    kind: TimeKind | None = None
    """None until a value has been parsed."""
    unit: str | None = None
    """The unit of numeric times, fixed by the first batch that has any."""
    text_format: str | None = None
    """See `TimeSchema.text_format`."""
    clock_format: str | None = None
    """See `TimeSchema.clock_format`."""
    period: str | None = None
    """See `TimeSchema.period`."""
    unambiguous_dates: dict[str, tuple[int, str]] = field(default_factory=dict)
    """By date order, the number of dates that are valid only in that order, and the description of the first."""
    ambiguous_example: str | None = None
    """The description of the first date whose value depends on the date order."""

    def parse_column(self, values: pl.Series, locate_row: Callable[[int], str]) -> tuple[pl.Series, pl.Series | None]:
        """Parse one batch of a time column. `locate_row` formats the location of a row index for error messages.

        Returns:
            The UTC timestamps with ambiguous dates parsed day first, and those parsed month first. The latter is None
            if both are equal. `is_month_first_order` selects between them after all rows have been parsed.

        Raises:
            InputError: A value is not a time, is out of range, or has an ambiguous unit.
            OptionError: --time-format or --time-unit is invalid.
        """
        format_value = partial(format_invalid_value, locate_row, values)
        if values.null_count() == len(values):
            return pl.Series(dtype=TIMESTAMP_DTYPE).clear(len(values)), None
        if values.dtype in (pl.Date, pl.Datetime):
            self.kind = self.kind or "calendar"
            microseconds = date_formats.convert_temporal_to_utc(values, self.options.timezone).to_physical()
            return self._to_validated_timestamps(microseconds, values, format_value), None
        if values.dtype == pl.Duration:
            self.kind = "relative"
            return self._to_validated_timestamps(values.dt.total_microseconds(), values, format_value), None
        if values.dtype.is_nested() or values.dtype in (pl.Boolean, pl.Binary, pl.Object):
            raise InputError(f"{format_value(values.is_not_null())} is not a time. Pass the time column as --time.")
        if self.options.time_format and self.options.time_format not in DATE_ORDERS:
            return self._parse_with_format(strip_and_nullify(values.cast(pl.String)), format_value), None

        numbers = values if values.dtype.is_numeric() else _try_parse_numbers(values.cast(pl.String), format_value)
        if numbers is None:
            return self._parse_text(values.cast(pl.String), format_value)
        if numbers.dtype.is_integer():
            numbers = numbers.cast(pl.Int64, strict=False)
        else:
            numbers = numbers.cast(pl.Float64, strict=False).fill_nan(None)
        if numbers.null_count() == len(numbers):
            return numbers.cast(pl.Int64).cast(TIMESTAMP_DTYPE), None
        if not self.unit:
            explicit_unit = self.options.time_unit
            self.unit = parse_time_unit(explicit_unit) if explicit_unit else infer_time_unit(numbers, format_value)
        if self.unit == COMPACT_DATE_UNIT:
            texts = numbers.cast(pl.Int64, strict=False).alias(values.name).cast(pl.String)
            return self._parse_text(texts, format_value)
        return self._parse_numbers(numbers, format_value), None

    def _parse_numbers(self, numbers: pl.Series, format_value: InvalidValueFormatter) -> pl.Series:
        """Convert `numbers` in `self.unit` to timestamps, and set `self.kind`. One step is stored as one second."""
        if self.unit == "year":
            self.kind = "year"
            year = pl.lit(numbers).floor()
            valid_year = pl.when(year.is_between(1, 9999)).then(year).cast(pl.Int32, strict=False)
            microseconds = pl.select(pl.datetime(valid_year, 1, 1)).to_series().to_physical()
            return self._to_validated_timestamps(microseconds, numbers, format_value)
        if self.unit == "spreadsheet":
            self.kind = "calendar"
            seconds = ((numbers - _SPREADSHEET_EPOCH_OFFSET_DAYS) * float(SECONDS_PER_UNIT["day"])).round()
            local_times = self._to_validated_timestamps(seconds * 1e6, numbers, format_value)
            return date_formats.convert_temporal_to_utc(local_times, self.options.timezone)

        microseconds_per_unit = MICROSECONDS_PER_UNIT.get(str(self.unit), 10**6)
        if self.kind is None:
            median = cast(float, numbers.drop_nulls().head(NUMBER_SAMPLE_SIZE).abs().median())
            if self.unit == "step":
                self.kind = "step"
            elif median * microseconds_per_unit >= MIN_UNIX_TIME_BY_UNIT["us"]:
                self.kind = "calendar"
            else:
                self.kind = "relative"
        max_magnitude = max(abs(cast(float, numbers.min())), abs(cast(float, numbers.max())))
        if numbers.dtype.is_float() or max_magnitude * microseconds_per_unit > _MAX_INTEGER_MICROSECONDS:
            microseconds = (numbers.cast(pl.Float64) * microseconds_per_unit).round()
        elif self.unit == "ns":
            microseconds = numbers // 1000
        else:
            microseconds = numbers * microseconds_per_unit
        return self._to_validated_timestamps(microseconds, numbers, format_value)

    def _to_validated_timestamps(
        self, microseconds: pl.Series, input_values: pl.Series, format_value: InvalidValueFormatter
    ) -> pl.Series:
        """Cast `microseconds` to timestamps, after checking that each of `input_values` converted to a valid time."""
        min_valid, max_valid = _VALID_RANGE_MICROSECONDS
        minimum, maximum = cast(tuple[Any, Any], (microseconds.min(), microseconds.max()))
        if microseconds.null_count() > input_values.null_count() or minimum < min_valid or maximum > max_valid:
            is_invalid = input_values.is_not_null() & ~microseconds.is_between(min_valid, max_valid).fill_null(False)
            raise InputError(
                f"{format_value(is_invalid)} is not a time between the years 1 and 9999. Other rows parse as "
                f"{format_plural_unit(self.unit or 'date')}. Correct the value or pass --time-unit."
            )
        return microseconds.cast(pl.Int64).cast(TIMESTAMP_DTYPE)

    def _parse_with_format(self, texts: pl.Series, format_value: InvalidValueFormatter) -> pl.Series:
        """Parse `texts` with the strftime pattern of --time-format. A month without a day means its first day."""
        time_format = str(self.options.time_format)
        is_year_only = time_format == "%Y"
        self.text_format = time_format
        self.kind = "year" if is_year_only else "calendar"
        padded_texts = texts
        padded_format = time_format
        zones = None
        if "%Z" in time_format and "%z" not in time_format:
            # Polars would skip the name. Without any name, only an offset such as -03 can match.
            padded_texts, zones = split_zone_names(texts, search_all=True)
            padded_format = re.sub(r"\s*\(?%Z\)?", " %#z" if zones is None else "", time_format)
        if time_format.replace("%Y", "").strip("-/. ") in ("%m", "%b", "%B"):
            padded_texts = texts + " 01"
            padded_format = time_format + " %d"
        try:
            times = padded_texts.str.to_datetime(padded_format, time_unit="us", strict=False)
        except pl.exceptions.PolarsError as error:
            raise OptionError(
                f"--time-format {quote_value(time_format)} is invalid: {format_first_line(error)}."
            ) from error
        is_invalid = times.is_null() & texts.is_not_null()
        if is_invalid.any():
            raise InputError(
                f"{format_value(is_invalid)} does not match --time-format {time_format}. "
                "Correct the value or the format."
            )
        if zones is not None:
            return convert_zoned_to_utc(times, zones, self.options.timezone, format_value)
        return date_formats.convert_temporal_to_utc(times, None if is_year_only else self.options.timezone)

    def _parse_text(self, texts: pl.Series, format_value: InvalidValueFormatter) -> tuple[pl.Series, pl.Series | None]:
        """Parse dates in any supported format, and record the evidence for the date order. See `parse_column`."""
        self.kind = self.kind or "calendar"
        first_text = texts[texts.is_not_null().arg_max() or 0]
        times = date_formats.parse_iso(texts, first_text, self.options.timezone)
        if times is not None:
            self.text_format = self.text_format or "iso"
            return times, None

        self.text_format = "mixed"
        if parsed_periods := periods.parse_periods(texts):
            dates, period = parsed_periods
            if dates.count() == strip_and_nullify(texts).count():
                self.period = periods.select_shorter_period(self.period, period)
                return date_formats.convert_temporal_to_utc(dates, self.options.timezone), None
            self.period = None
            texts = dates.cast(pl.String).fill_null(texts)
        explicit_order = DATE_ORDERS.get(self.options.time_format or "")
        texts, zones = split_zone_names(strip_and_nullify(texts))
        parsed = date_formats.parse_mixed_formats(texts, self.options.timezone, explicit_order)
        if zones is not None:
            local = date_formats.parse_mixed_formats(texts, None, explicit_order)
            for order in DATE_ORDERS.values():
                zoned_times = convert_zoned_to_utc(local[order], zones, self.options.timezone, format_value)
                parsed = parsed.with_columns(zoned_times.zip_with(zones.is_not_null(), parsed[order]).alias(order))
        day_first = parsed[explicit_order or "day_first"]
        month_first = parsed[explicit_order or "month_first"]
        self._record_unambiguous_dates("day_first", month_first.is_null() & day_first.is_not_null(), format_value)
        self._record_unambiguous_dates("month_first", day_first.is_null() & month_first.is_not_null(), format_value)
        is_invalid = parsed["text"].is_not_null() & day_first.is_null() & month_first.is_null()
        if is_invalid.any():
            observed_order = next(iter(self.unambiguous_dates), None)
            raise InputError(format_invalid_date(format_value(is_invalid), observed_order))
        if parsed["is_year_only"].any():
            self.kind = "year"
        is_ambiguous = day_first != month_first
        if is_ambiguous.any() and not self.ambiguous_example:
            self.ambiguous_example = format_value(is_ambiguous)
        if day_first.equals(month_first):
            return day_first, None
        return day_first, month_first

    def _record_unambiguous_dates(
        self, date_order: str, is_unambiguous: pl.Series, format_value: InvalidValueFormatter
    ) -> None:
        """Add the rows that are valid only in `date_order` to `self.unambiguous_dates`."""
        if is_unambiguous.any():
            count, example = self.unambiguous_dates.get(date_order, (0, format_value(is_unambiguous)))
            self.unambiguous_dates[date_order] = (count + int(is_unambiguous.sum()), example)


def format_invalid_date(value_description: str, observed_order: str | None) -> str:
    """Return the error message for an invalid date. `observed_order` is the date order of other rows, if known."""
    message = f"{value_description} is not a date."
    if observed_order:
        order_label = "day/month/year" if observed_order == "day_first" else "month/day/year"
        message += f" Other rows parse as {order_label}."
    return f"{message} Correct the value or pass --time-format."


def _try_parse_numbers(texts: pl.Series, format_value: InvalidValueFormatter) -> pl.Series | None:
    """Return `texts` as integers or floats, or None if they are dates.

    Raises:
        InputError: A number was rounded by a spreadsheet, or a text occurs among numbers that are not years.
    """
    sample = strip_and_nullify(texts.drop_nulls().head(_TEXT_SAMPLE_SIZE)).drop_nulls()
    if len(sample) and sample.str.contains(_DATE_TEXT_PATTERN).sum() >= len(sample) / 2:
        return None
    numbers = texts.cast(pl.Int64, strict=False)
    if numbers.null_count() == texts.null_count():
        return numbers

    normalized_texts = normalize_number_separators(strip_and_nullify(texts))
    is_rounded = normalized_texts.str.contains(ROUNDED_NUMBER_PATTERN)
    if is_rounded.any():
        raise InputError(f"{format_value(is_rounded)} was rounded by a spreadsheet. Export the column with all digits.")
    numbers = normalized_texts.cast(pl.Int64, strict=False)
    if numbers.null_count() != normalized_texts.null_count():
        numbers = normalized_texts.cast(pl.Float64, strict=False)
    is_invalid = numbers.is_null() & normalized_texts.is_not_null()
    if not is_invalid.any():
        return numbers
    if numbers.drop_nulls().is_between(*_YEARS_AMONG_DATES_RANGE).all():
        return None
    raise InputError(f"{format_value(is_invalid)} is not a time. Other rows are numbers. Correct or remove the value.")
