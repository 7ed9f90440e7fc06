"""Parsing of a time of day that has a column of its own, such as 17:40, 5:40 PM, 1740 or 17.40."""

from enum import StrEnum
from typing import cast

import polars as pl

from tieframe.core.errors import InputError
from tieframe.ingest.inference import time_values
from tieframe.ingest.inference.time_units import MICROSECONDS_PER_UNIT, InvalidValueFormatter
from tieframe.ingest.numbers import strip_and_nullify

MICROSECONDS_PER_DAY = int(MICROSECONDS_PER_UNIT["day"])

_CLOCK_PATTERN = (
    r"(?i)^(?P<hour>\d{1,2})(?:[:.,h](?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?|\s*h)?"
    r"\s*(?:uhr|h|(?P<meridiem>[ap])\.?m\.?)?\s*(?P<zone>z|[+-][\d:]+|[a-z]{2,5}(?:[+-][\d:]+)?|\w+/[\w/+-]+)?$"
)
_MAX_HOUR = 47  # Timetables continue past midnight as 24:30 or 25:10.


class ClockFormat(StrEnum):
    """How a time of day is written. Any other format is a unit, which is counted from midnight."""

    SEPARATED = "H:MM"
    HHMM = "HHMM"
    HHMMSS = "HHMMSS"


def to_clock_texts(values: pl.Series) -> pl.Series:
    """Return `values` as stripped text without a spreadsheet's zero date, and with null for a missing value."""
    if values.dtype == pl.Duration:
        values = values.dt.total_nanoseconds().cast(pl.Time, strict=False).alias(values.name)
    texts = values.dt.to_string("%H:%M:%S%.f") if values.dtype == pl.Time else values.cast(pl.String)
    return strip_and_nullify(texts).str.replace(time_values.SPREADSHEET_ZERO_DATE_PATTERN, "")


def infer_clock_format(
    texts: pl.Series, unit: str | None, pattern: str | None, *, is_hour: bool, has_dates: bool
) -> str | None:
    """Return a `ClockFormat` or a unit for `texts`, or None if they are ambiguous.

    Args:
        texts: The result of `to_clock_texts`, with a value.
        unit: The value of --time-unit.
        pattern: The part of --time-format that describes the time of day.
        is_hour: Whether the column is named as an hour.
        has_dates: Whether the days are dates. Beside day numbers, other numbers are seconds, as all relative times are.
    """
    texts = texts.drop_nulls()
    if pattern is not None:
        formats = {"%H%M": ClockFormat.HHMM, "%H%M%S": ClockFormat.HHMMSS}
        return formats.get(pattern, ClockFormat.SEPARATED)
    numbers = time_values.parse_numbers(texts).drop_nulls()
    if len(numbers) <= len(texts) / 2:
        return ClockFormat.SEPARATED
    maximum = cast(float, numbers.max())
    if time_values.has_padded_numbers(texts) or (not unit and time_values.has_clock_numbers(texts)):
        is_long = texts.str.strip_suffix(".0").str.contains(r"^\d{5}").any()
        return ClockFormat.HHMMSS if is_long else ClockFormat.HHMM
    if unit in (*MICROSECONDS_PER_UNIT, "spreadsheet") and not is_hour:
        return "day" if unit == "spreadsheet" else unit
    is_integer = (numbers == numbers.floor()).all()
    if maximum <= 24:
        hundredths = (numbers * 100).round().cast(pl.Int64) % 100
        is_dotted = texts.str.contains(r"^\d\d?[.,][0-5]\d$").all()
        if is_dotted and (is_integer or (hundredths % 25 != 0).any()):
            return ClockFormat.SEPARATED
        if is_hour:
            return "hour" if is_integer or not is_dotted else None
        if maximum < 1 and not is_integer and not is_dotted:
            return "day"
        return "hour" if (hundredths >= 60).any() else None
    if is_hour:
        return None
    could_be_minutes = maximum <= MICROSECONDS_PER_DAY / MICROSECONDS_PER_UNIT["minute"]
    is_ambiguous = has_dates and (could_be_minutes or time_values.has_valid_clock_digits(texts, len("HHMM")))
    is_within_day = maximum * MICROSECONDS_PER_UNIT["second"] <= MICROSECONDS_PER_DAY
    return "second" if is_within_day and not is_ambiguous else None


def parse_clock_times(
    texts: pl.Series, clock_format: str, format_value: InvalidValueFormatter
) -> tuple[pl.Series, pl.Series | None]:
    """Return the microseconds since midnight of each of `texts`, and the zones that follow them, if any does.

    Raises:
        InputError: A value is not a time of day in `clock_format`.
    """
    zones = None
    if clock_format in MICROSECONDS_PER_UNIT:
        microseconds = time_values.parse_numbers(texts) * MICROSECONDS_PER_UNIT[clock_format]
        microseconds = microseconds.set(~microseconds.is_between(0, MICROSECONDS_PER_DAY).fill_null(False), None)
    else:
        if clock_format != ClockFormat.SEPARATED:
            digits = texts.str.strip_suffix(".0").str.zfill(len(clock_format))
            texts = digits.str.replace(r"^(\d\d)(\d\d)(\d\d)$", "$1:$2:$3").str.replace(r"^(\d\d)(\d\d)$", "$1:$2")
        fields = texts.str.extract_groups(_CLOCK_PATTERN).struct.unnest()
        hour = pl.col("hour").cast(pl.Int64)
        minute = pl.col("minute").cast(pl.Int64).fill_null(0)
        second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
        max_hour = pl.when(pl.col("meridiem").is_null()).then(_MAX_HOUR).otherwise(12)
        total = ((hour * 60 + minute) * 60 + second) * 1e6
        is_valid = (hour <= max_hour) & (minute < 60) & (second <= 60)
        microseconds = apply_meridiem(fields.select(pl.when(is_valid).then(total)).to_series(), fields["meridiem"])
        zones = fields["zone"] if fields["zone"].count() else None
    is_invalid = texts.is_not_null() & microseconds.is_null()
    if is_invalid.any():
        raise InputError(
            f"{format_value(is_invalid)} is not a time of day ({clock_format}). Correct the value, or pass --time with "
            "the one column to use."
        )
    return microseconds.round().cast(pl.Int64), zones


def apply_meridiem(microseconds: pl.Series, meridiems: pl.Series) -> pl.Series:
    """Convert `microseconds` since midnight from the 12-hour clock, where `meridiems` starts with A or P."""
    half_day = MICROSECONDS_PER_DAY // 2
    initials = meridiems.cast(pl.String).str.strip_chars().str.head(1).str.to_lowercase()
    offsets = initials.replace_strict({"a": 0, "p": half_day}, default=None, return_dtype=pl.Int64)
    return (microseconds % half_day + offsets).fill_null(microseconds)
