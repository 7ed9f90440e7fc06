"""Tests on the values of a column that may hold a time or a part of one."""

import re
from enum import Enum, auto
from typing import cast

import polars as pl

from tieframe.ingest.inference.date_formats import MONTH_NAME_PATTERN
from tieframe.ingest.inference.time_zones import ZONE_ABBREVIATIONS
from tieframe.ingest.numbers import parse_floats, strip_and_nullify
from tieframe.model.durations import SECONDS_PER_UNIT

SPREADSHEET_ZERO_DATE_PATTERN = r"^1899-12-3[01][ T]"
"""The prefix of a spreadsheet cell that holds only a time of day."""

_TIME_OF_DAY_PATTERN = r"(?i)^\d{1,2}(?::\d\d|h\d\d$|(?:[.:]\d\d)?\s*[ap]\.?m\.?$)"
_DATE_PATTERN = (
    r"(?i)^(?:\d{4}[-/.年]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.](?:\d{4}|[3-9]\d\b)|\d{1,2}[-/]\d{1,2}[-/]\d\d"
    r"|(?:19|20)\d\d[01]\d[0-3]\d(?:$|t))|\d.*\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"|^(?:\pL+,? )?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\pL*\W+\d|^\d{1,2}\pL{3}\d{2,4}"
)
_UTC_OFFSET_PATTERN = r"(?i):\d\d(?:[.,]\d+)?(?:\s*[ap]m)?\s*(?:z$|[+-]\d|\(?[a-z]{3,})"
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MIN_UNIX_SECONDS = 1e8  # March 1973. Smaller numbers are relative times.
_CALENDAR_YEAR_RANGE = (1000, 2999)
_MIN_DAYTIME_HHMM = 600  # Numbers that are mostly before 6:00 as hours and minutes may as well count seconds.
_MIN_CONCLUSIVE_CLOCK_COUNT = 20  # So many distinct counts of seconds would not all end in two digits below 60.
_SAMPLE_SIZE = 1000  # Bounds the cost of each test.


class ValueShape(Enum):
    """What most values of a column look like."""

    EMPTY = auto()
    TIMESTAMP = auto()
    """A date with a time of day, or Unix time."""
    DATE = auto()
    TIME_OF_DAY = auto()
    NUMBER = auto()
    OTHER = auto()


def sample_texts(values: pl.Series) -> pl.Series:
    """Return evenly spaced values that are present, as stripped text. A column of lists or objects gives none."""
    if values.dtype.is_nested() or values.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(dtype=pl.String)
    present = values.drop_nulls()
    return strip_and_nullify(present.gather_every(1 + len(present) // _SAMPLE_SIZE).cast(pl.String)).drop_nulls()


def detect_shape(values: pl.Series) -> ValueShape:
    """Return the shape of `values`. Timestamps that are all at midnight are dates."""
    if values.dtype == pl.Duration:
        return ValueShape.TIME_OF_DAY
    texts = sample_texts(values).str.replace(SPREADSHEET_ZERO_DATE_PATTERN, "")
    if texts.is_empty():
        return ValueShape.EMPTY
    if not texts.str.contains(r"^[^A-Za-z]|[^A-Za-z0-9][0-9]").any():
        return ValueShape.OTHER  # Words and ids such as "p7" need none of the slower tests below.
    if _is_majority(texts.str.contains(_TIME_OF_DAY_PATTERN)):
        return ValueShape.TIME_OF_DAY
    numbers = parse_numbers(texts)
    is_date = texts.str.contains(_DATE_PATTERN) & (numbers.is_null() | texts.str.contains(r"^\d{8}$"))
    if _is_majority(is_date):
        has_clock = texts.str.replace(r"(?i)[ T](?:00:00(?::00(?:\.0+)?)?|12:00(?::00)? ?am)$", "").str.contains(
            r"\d:\d|\dT\d"
        )
        return ValueShape.TIMESTAMP if has_clock.any() else ValueShape.DATE
    if _is_majority(numbers.abs() >= _MIN_UNIX_SECONDS):
        return ValueShape.TIMESTAMP
    return ValueShape.NUMBER if _is_majority(numbers.is_not_null()) else ValueShape.OTHER


def _is_majority(is_match: pl.Series) -> bool:
    """Return whether over half of `is_match` is true."""
    return is_match.sum() > len(is_match) / 2


def parse_numbers(values: pl.Series) -> pl.Series:
    """Return `values` as floats, with null for any other value."""
    return parse_floats(values)[0]


def parse_ordinals(values: pl.Series) -> pl.Series:
    """Return the integer in each value such as 5, "W05", "Q2" or "day 3", or 1 to 7 for a weekday's name, or null."""
    texts = values.cast(pl.String).str.to_lowercase().str.strip_chars()
    digits = texts.str.extract(r"^(?:\d{4}[- ]?[wq]|\pL*[\s._]*)(-?\d+)(?:\.0+|st|nd|rd|th)?$")
    weekdays = {name: number for number, name in enumerate(_WEEKDAYS, 1)}
    weekday_numbers = texts.str.head(3).replace_strict(weekdays, default=None, return_dtype=pl.Int64)
    return digits.cast(pl.Int64, strict=False).fill_null(weekday_numbers)


def compute_maximum(values: pl.Series) -> float:
    """Return the largest number or ordinal in `values`, or 0 if there is none."""
    distinct_values = values.unique()
    return cast(float, parse_numbers(distinct_values).fill_null(parse_ordinals(distinct_values)).max() or 0)


def has_calendar_years(values: pl.Series) -> bool:
    """Return whether most values are years of four digits, unlike a school year or an age."""
    return _is_majority(parse_numbers(sample_texts(values)).is_between(*_CALENDAR_YEAR_RANGE))


def has_month_names(values: pl.Series) -> bool:
    """Return whether most values are numbers or start with the English name of a month."""
    return _is_majority(sample_texts(values).str.contains(rf"(?i)^(?:\d|{MONTH_NAME_PATTERN})"))


def may_be_time_of_day(values: pl.Series) -> bool:
    """Return whether some value has a digit, or is a word for a part of the day."""
    return bool(sample_texts(values).str.contains(r"(?i)\d|^[ap]\.?m\b|morning|noon|evening|night|dawn|dusk").any())


def has_seconds(values: pl.Series) -> bool:
    """Return whether the timestamps in `values` are more precise than a minute."""
    return not sample_texts(values).str.contains(r"(?:^|[^:\d])\d?\d:\d\d(?:$|[^:\d])").all()


def has_padded_numbers(values: pl.Series) -> bool:
    """Return whether some value is a time of day with a leading zero and no separator, such as 0930 or 093000."""
    return values.dtype == pl.String and values.str.contains(r"^\s*0\d{3}(?:\d\d)?\s*$").any()


def has_valid_clock_digits(values: pl.Series, digit_count: int) -> bool:
    """Return whether all values are times of day as HHMM or HHMMSS, if they are padded to `digit_count` digits."""
    texts = sample_texts(values).str.strip_suffix(".0").str.zfill(digit_count)
    return texts.str.contains(rf"^(?:[01]\d|2[0-4])(?:[0-5]\d){{{digit_count // 2 - 1}}}$").all()


def has_clock_numbers(values: pl.Series) -> bool:
    """Return whether all values are times of day without a separator, such as 930 or 161500, and not by accident."""
    numbers = parse_numbers(sample_texts(values))
    if not numbers.count():
        return False
    is_varied = numbers.n_unique() >= _MIN_CONCLUSIVE_CLOCK_COUNT and compute_maximum(numbers) > 100
    median = cast(float, numbers.median())
    if has_valid_clock_digits(values, len("HHMM")):
        return has_padded_numbers(values) or is_varied or median >= _MIN_DAYTIME_HHMM
    is_plausible = compute_maximum(numbers) > SECONDS_PER_UNIT["day"] and (is_varied or (numbers >= 10_000).all())
    return has_valid_clock_digits(values, len("HHMMSS")) and (has_padded_numbers(values) or is_plausible)


def has_utc_offset(values: pl.Series) -> bool:
    """Return whether `values` identify instants without a time zone from elsewhere, or are named as UTC."""
    if (isinstance(values.dtype, pl.Datetime) and values.dtype.time_zone) or re.search("(?i)utc|gmt", values.name):
        return True
    texts = sample_texts(values)
    is_unix_time = (parse_numbers(texts) >= _MIN_UNIX_SECONDS) & ~texts.str.contains(r"^(?:19|20)\d{10}(?:\d\d)?$")
    return _is_majority(texts.str.contains(_UTC_OFFSET_PATTERN) | is_unix_time)


def has_zone_values(values: pl.Series) -> bool:
    """Return whether most values are plainly time zones, such as Europe/Oslo, EST or +02:00."""
    texts = sample_texts(values)
    pattern = (
        r"^(?:(?:Africa|America|Asia|Atlantic|Australia|Europe|Indian|Pacific|US)/|(?:UTC|GMT)[+-]|[+-]\d\d:?\d\d$)"
    )
    return _is_majority(texts.str.contains(pattern) | texts.is_in(list(ZONE_ABBREVIATIONS)))
