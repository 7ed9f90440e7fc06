"""Parsing of dates and times written as text, and their conversion to naive UTC timestamps."""

import re
from datetime import datetime

import polars as pl

from tieframe.model.timeline import to_utc

TIMESTAMP_DTYPE = pl.Datetime("us")
IS_FINITE_END = (pl.col("end") < datetime(2099, 12, 30)) & (pl.col("end") != datetime(2038, 1, 19, 3, 14, 7))
"""For an open-ended interval, databases write a date such as 9999-12-31 or 2099-12-31, or the last 32-bit time."""

_ISO_PATTERN = (
    r"\d{4}-\d\d-\d\d"
    r"(?:(?P<separator>[T ])\d\d:\d\d(?P<second>:\d\d)?(?P<fraction>\.\d+)?(?P<offset>Z|[+-]\d\d(?::?\d\d)?)?)?"
)
_MIN_ISO_EPOCH_DAY = -354_000  # About the year 1000. An earlier date means that %Y matched a two-digit year.
_WEEKDAY_PATTERN = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"
_TIME_OF_DAY_PATTERN = (
    r"(?P<hour>\d{1,2}):(?P<minute>\d{2})(?::(?P<second>\d{2})(?:[.,](?P<fraction>\d+))?)?"
    r"\s*(?:(?P<meridiem>[ap])\.?m\.?)?"
    r"\s*(?P<utc>z|utc|gmt)?\s*"
    r"(?:(?P<offset_sign>[+-])(?P<offset_hours>\d{2}|\d):?(?P<offset_minutes>\d{2})?(?: [a-z]{3,5}|\[[\w/]+\])?)?"
    r"(?:\s*\([a-z ]+\))?"
)
_DATETIME_PATTERN = rf"^(?P<date>.*?)(?:(?:t|,?\s+at\s+|[\s,_]+){_TIME_OF_DAY_PATTERN})?$"
MONTH_NAME_PATTERN = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"

# Patterns and replacements that, applied in order, convert a date with "-" between its components to year-month-day.
_DATE_REWRITE_RULES = (
    (rf"{MONTH_NAME_PATTERN}(?:uary|ruary|ch|il|e|y|ust|tember|t|ober|ember)?", "$1"),
    (r"(\d)(?:st|nd|rd|th)\b", "$1"),
    (r"^(\d{1,2}-\w{1,3}|[a-z]{3}-\d{1,2})-([0-5]\d|6[0-8])$", "${1}-20$2"),
    (r"^(\d{1,2}-\w{1,3}|[a-z]{3}-\d{1,2})-(\d\d)$", "${1}-19$2"),
    (rf"^(\d{{1,2}})-?{MONTH_NAME_PATTERN}-?(\d{{4}})$", "$3-$2-$1"),
    (rf"^{MONTH_NAME_PATTERN}-(\d{{1,2}})-(\d{{4}})$", "$3-$1-$2"),
    (r"^(\w{1,3})-(\d{4})$", "$2-$1"),
    (r"^(\d{4})(\d\d)(\d\d)$", "$1-$2-$3"),
    (r"^(\d{4}-\w{1,3})$", "$1-1"),
    (r"^(\d{4})$", "$1-1-1"),
)
_MONTH_OR_DAY_PATTERN = r"(?:0?[1-9]|[1-9]\d)$"  # A month or a day of 0 means a missing value.
_AMBIGUOUS_DATE_PATTERN = r"^(\d{1,2})-(\d{1,2})-(\d{4})$"
_REPLACEMENT_BY_DATE_ORDER = {"day_first": "$3-$2-$1", "month_first": "$3-$1-$2"}


def convert_temporal_to_utc(values: pl.Series, timezone: str | None) -> pl.Series:
    """Convert dates or datetimes to naive UTC. `timezone` applies only if `values` has no time zone."""
    if isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone:
        return values.dt.convert_time_zone("UTC").dt.replace_time_zone(None).cast(TIMESTAMP_DTYPE)
    return pl.select(to_utc(pl.lit(values.cast(TIMESTAMP_DTYPE)), timezone)).to_series()


def parse_iso(texts: pl.Series, first_text: str, timezone: str | None) -> pl.Series | None:
    """Return `texts` as UTC timestamps if all have the ISO 8601 format of `first_text`, and otherwise None.

    This is the fast path that is tried before `parse_mixed_formats`.
    """
    match = re.fullmatch(_ISO_PATTERN, first_text)
    if not match:
        return None
    time_format = "%Y-%m-%d"
    if match["separator"]:
        time_format += f"{match['separator']}%H:%M"
    if match["second"]:
        time_format += ":%S"
    if match["fraction"]:
        time_format += "%.f"
    if match["offset"]:
        time_format += "Z" if match["offset"] == "Z" else "%#z"
    times = texts.str.to_datetime(time_format, time_unit="us", strict=False, cache=False)
    if times.null_count() > texts.null_count() or (times.dt.epoch("d") < _MIN_ISO_EPOCH_DAY).any():
        return None
    return convert_temporal_to_utc(times, None if match["offset"] else timezone)


def parse_mixed_formats(texts: pl.Series, timezone: str | None, date_order: str | None) -> pl.DataFrame:
    """Parse `texts` in any supported format, under both orders of day and month.

    Args:
        texts: Stripped strings, which may differ in format.
        timezone: The time zone of texts that have no UTC offset.
        date_order: The explicit order of day and month. If None, a date of three two-digit numbers is not parsed.

    Returns:
        One row per text, in order: `text`, the UTC timestamps `day_first` and `month_first` (null where that order is
        invalid, and equal for most formats), and `is_year_only`.
    """
    text = pl.col("text").str.to_lowercase().str.replace_all(r"\s+", " ").str.replace(_WEEKDAY_PATTERN, "")
    # The `date` command, git and Twitter write the year after the time of day.
    text = text.str.replace(r"^([a-z]{3} \d+) (\d+:.*) (\d{4})( [+-]\d{4})?$", "$1 $3 $2$4")
    # Pad YYYYMMDDhh and YYYYMMDDhhmm to seconds, then insert the separators of the time of day.
    text = text.str.replace(r"^\d{10}$", "${0}00").str.replace(r"^\d{12}$", "${0}00")
    text = text.str.replace(r"^(\d{8})t?(\d\d)(\d\d)(\d\d)", "$1 $2:$3:$4")
    distinct_texts = texts.drop_nulls().unique().alias("text").to_frame()
    components = distinct_texts.with_columns(text.str.extract_groups(_DATETIME_PATTERN).struct.unnest())

    date = pl.col("date").str.replace_all(r"[\s/.,年月日-]+", "-").str.strip_chars("-")
    if date_order is None:
        # In 21-04-25, the year could be either first or last.
        date = pl.when(~pl.col("date").str.contains(r"^\d\d-\d\d-\d\d$")).then(date)
    for pattern, replacement in _DATE_REWRITE_RULES:
        date = date.str.replace(pattern, replacement)
    components = components.with_columns(date=date)

    timestamps = {
        order: _build_timestamp_expression(pl.col("date").str.replace(_AMBIGUOUS_DATE_PATTERN, replacement), timezone)
        for order, replacement in _REPLACEMENT_BY_DATE_ORDER.items()
    }
    parsed = components.select("text", **timestamps, is_year_only=pl.col("text").str.contains(r"^\d{4}$"))
    return texts.alias("text").to_frame().join(parsed, on="text", how="left", maintain_order="left")


def _build_timestamp_expression(date_text: pl.Expr, timezone: str | None) -> pl.Expr:
    """Build the UTC timestamp, or null, from a year-month-day text and the group columns of `_TIME_OF_DAY_PATTERN`."""
    date_text = pl.when(date_text.str.contains(r"^\d{4}-")).then(date_text)
    date = pl.coalesce(date_text.str.to_date(date_format, strict=False) for date_format in ("%Y-%m-%d", "%Y-%b-%d"))
    hour, minute, second, offset_hours, offset_minutes = (
        pl.col(name).cast(pl.Int64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "offset_hours", "offset_minutes")
    )
    is_24_hour = pl.col("meridiem").is_null()
    is_valid = (hour <= pl.when(is_24_hour).then(24).otherwise(12)) & (minute < 60) & (second <= 60)
    hour = pl.when(is_24_hour).then(hour).otherwise(hour % 12 + 12 * (pl.col("meridiem") == "p"))
    microsecond = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False).fill_null(0)
    time_of_day = pl.duration(hours=hour, minutes=minute, seconds=second, microseconds=microsecond)
    local_time = date.cast(TIMESTAMP_DTYPE) + time_of_day

    offset_sign = pl.when(pl.col("offset_sign") == "-").then(-1).otherwise(1)
    utc_offset = pl.duration(minutes=(offset_hours * 60 + offset_minutes) * offset_sign)
    has_offset = pl.col("utc").is_not_null() | pl.col("offset_sign").is_not_null()
    utc_time = pl.when(has_offset).then(local_time - utc_offset).otherwise(to_utc(local_time, timezone))
    return pl.when(is_valid).then(utc_time)


def join_date_components(components: pl.DataFrame) -> pl.Series:
    """Join the columns year, month and optionally day, in that order, into one column of text.

    A date is truncated at its first missing component, so one without a month is only a year.
    """
    texts = [pl.col(name).cast(pl.String).str.strip_chars().str.strip_suffix(".0") for name in components.columns]
    year, month, *days = texts
    month = month.str.to_lowercase().str.extract(rf"^({_MONTH_OR_DAY_PATTERN}|{MONTH_NAME_PATTERN})")
    day = days[0].str.extract(f"^{_MONTH_OR_DAY_PATTERN}", 0).str.zfill(2) if days else pl.lit(None, pl.String)
    month_suffix = ("-" + month.str.zfill(2) + ("-" + day).fill_null("")).fill_null("")
    return components.select(year + month_suffix).to_series()
