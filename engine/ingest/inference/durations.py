"""Parsing of a duration column, which replaces the end column of a stay or a span."""

import re

import polars as pl

from tieframe.core.errors import InputError, TieframeError, quote_value
from tieframe.ingest.batch import Batch, format_invalid_value
from tieframe.ingest.inference.time_units import (
    COMPACT_DATE_UNIT,
    MICROSECONDS_PER_UNIT,
    format_plural_unit,
    parse_time_unit,
)
from tieframe.ingest.inference.timestamps import TimestampParser
from tieframe.ingest.numbers import parse_floats
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.model.durations import SECONDS_PER_UNIT, parse_duration

_UNIT_SUFFIX_PATTERN = r"(?:^|[\W_]|duration)(ms|milliseconds|s|secs?|seconds|mins?|minutes|h|hours|days|weeks)\W*$"
# H:MM:SS, optionally after the day count that pandas writes or the zero date of a spreadsheet's time cell.
_HMS_DURATION_PATTERN = r"^(?:(\d+) days?,? |1899-12-3[01] )?(\d+):(\d\d):(\d\d(?:\.\d+)?)$"
# By the unit of the first field, the replacement that expands a value such as 5:00 to H:MM:SS.
_HMS_REPLACEMENT_BY_UNIT = {"hour": "$0:00", "minute": "0:$0"}
_MAX_DURATION_MICROSECONDS = 8000 * SECONDS_PER_UNIT["year"] * 1e6  # About the range from 1970 to the year 9999.


def parse_durations(
    values: pl.Series, parser: TimestampParser, time_unit: str | None, batch: Batch, diagnostics: Diagnostics
) -> pl.Series:
    """Return `values` as durations in microseconds.

    The unit of a number is the suffix of the column name, else `time_unit`, else the unit of the times that `parser`
    has read, else seconds. An assumed unit beside calendar times adds a warning.

    Raises:
        InputError: A value is unparseable, ambiguous or out of range.
    """
    if values.dtype == pl.Duration:
        return values.cast(pl.Duration("us"))
    suffix_match = re.search(_UNIT_SUFFIX_PATTERN, values.name.lower())
    explicit_unit = suffix_match[1] if suffix_match else time_unit
    if explicit_unit:
        unit = parse_time_unit(explicit_unit)
    elif parser.unit is None or parser.clock_format or parser.unit in (COMPACT_DATE_UNIT, "spreadsheet"):
        unit = "second"
    else:
        unit = parser.unit
    microseconds_per_unit = MICROSECONDS_PER_UNIT.get(unit) or 1e6 * SECONDS_PER_UNIT.get(unit, 1)

    numbers, is_text = parse_floats(values)
    if not explicit_unit and numbers.count() and parser.kind == "calendar":
        diagnostics.add_warning(
            DiagnosticCode.ASSUMED_DURATION_UNIT,
            f"The numbers in column {quote_value(values.name)} are read as {format_plural_unit(unit)}. "
            f"If they are not, name it after its unit, such as {values.name}_minutes.",
        )
    microseconds = numbers * microseconds_per_unit
    if is_text.any():
        texts = values.cast(pl.String).str.strip_chars().set(~is_text, None)
        microseconds = microseconds.fill_null(_parse_text_durations(texts, explicit_unit))
    is_invalid = (is_text & microseconds.is_null()) | (microseconds.abs() > _MAX_DURATION_MICROSECONDS)
    if is_invalid.any():
        raise InputError(
            f"{format_invalid_value(batch.format_location, values, is_invalid)} is an invalid or ambiguous duration. "
            "Expected a number, 0:05:00 or 5 min. For 5:00, pass --time-unit minute or hour."
        )
    return microseconds.round().cast(pl.Int64).cast(pl.Duration("us"))


def _parse_text_durations(texts: pl.Series, explicit_unit: str | None) -> pl.Series:
    """Return the microseconds of each text, or null. 5:00 requires `explicit_unit`, the unit of its first field."""
    if explicit_unit and (replacement := _HMS_REPLACEMENT_BY_UNIT.get(parse_time_unit(explicit_unit))):
        texts = texts.str.replace(r"^\d+:\d\d$", replacement)
    days, hours, minutes, seconds = texts.str.extract_groups(_HMS_DURATION_PATTERN).struct.unnest().cast(pl.Float64)
    total_seconds = ((days.fill_null(0) * 24 + hours) * 60 + minutes) * 60 + seconds
    unparsed_texts = texts.filter(total_seconds.is_null()).drop_nulls().unique()
    seconds_by_text = {text: _parse_duration_seconds(text) for text in unparsed_texts}
    if seconds_by_text:
        fallback_seconds = texts.replace_strict(seconds_by_text, default=None, return_dtype=pl.Float64)
        total_seconds = total_seconds.fill_null(fallback_seconds)
    return total_seconds * 1e6


def _parse_duration_seconds(text: str) -> float | None:
    """Return the seconds in a `text` such as "5 min", "1h 30m" or ISO 8601's "PT1H30M", or None if it is invalid."""
    if text.startswith("PT"):
        text = text.removeprefix("PT").lower()
    try:
        terms = [parse_duration(term, "") for term in re.split(r"(?<=[a-z])[\s,]*(?=\d)", text)]
        return sum(count * SECONDS_PER_UNIT[unit] for count, unit in terms)
    except (TieframeError, KeyError):
        return None
