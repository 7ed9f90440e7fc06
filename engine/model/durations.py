"""Parses the durations in option values, such as "15 minutes"."""

import re
from datetime import timedelta

from tieframe.core.errors import OptionError, quote_value

SECONDS_PER_UNIT = {
    "second": 1,
    "minute": 60,
    "hour": 3600,
    "day": 86400,
    "week": 604800,
    "month": 2629746,
    "year": 31556952,
}
_UNIT_ABBREVIATIONS = {
    "microsecond": "us µs",
    "millisecond": "ms msec msecs",
    "second": "s sec secs",
    "minute": "m min mins",
    "hour": "h hr hrs hourly",
    "day": "d daily",
    "week": "w wk wks weekly",
    "month": "mo mos monthly",
    "quarter": "q quarterly",
    "year": "y yr yrs yearly",
    "step": "",
}
_UNIT_BY_ALIAS = {
    alias: unit
    for unit, abbreviations in _UNIT_ABBREVIATIONS.items()
    for alias in (unit, f"{unit}s", *abbreviations.split())
}
_AMBIGUOUS_ALIASES = ("M", "MS", "Ms")
_UNITS_PER_SECOND = {"millisecond": 1e3, "microsecond": 1e6}
_MAX_SECONDS_PER_UNIT = SECONDS_PER_UNIT | {
    "month": 31 * SECONDS_PER_UNIT["day"],
    "year": 366 * SECONDS_PER_UNIT["day"],
}
"""For --within, so that the same day of the next month or year is always within one month or year."""
_MAX_SNAPSHOT_SECONDS = 1000 * SECONDS_PER_UNIT["year"]
_MAX_DURATION_MICROSECONDS = 2**57
"""About 4,500 years. Longer durations are clamped, so that adding one to a timestamp cannot overflow."""


def parse_duration(text: str, option: str) -> tuple[float, str]:
    """Return the count and the unit of a duration. The unit is a key of `SECONDS_PER_UNIT`, or "step".

    `option` is the flag that an `OptionError` names if `text` is invalid.

    >>> parse_duration("15 minutes", "--snapshot"), parse_duration("500 ms", "--min-overlap")
    ((15.0, 'minute'), (0.5, 'second'))
    """
    match = re.fullmatch(r"\s*(\d{1,12}(?:\.\d+)?)?[\s-]*([^\W\d]+)\s*", text)
    if match and match[2] in _AMBIGUOUS_ALIASES:
        raise OptionError(f"{option} {quote_value(text)} is ambiguous. Write months, minutes or milliseconds in full.")
    if not match or match[2].lower() not in _UNIT_BY_ALIAS:
        raise OptionError(
            f"{option} is a length of time, for example day, month or '15 minutes', not {quote_value(text)}."
        )
    count = float(match[1] or 1)
    unit = _UNIT_BY_ALIAS[match[2].lower()]
    if unit in _UNITS_PER_SECOND:
        return count / _UNITS_PER_SECOND[unit], "second"
    if unit == "quarter":
        return 3 * count, "month"
    return count, unit


def parse_snapshot(text: object) -> tuple[int, str] | None:
    """Return the count and the unit of a --snapshot value, or None for "auto"."""
    if str(text).strip().lower() == "auto":
        return None
    count, unit = parse_duration(str(text), "--snapshot")
    if count != int(count) or count < 1 or count * SECONDS_PER_UNIT.get(unit, 1) > _MAX_SNAPSHOT_SECONDS:
        raise OptionError(
            f"--snapshot must be a whole number of units, from a second to 1,000 years, not {quote_value(text)}."
        )
    return int(count), unit


def parse_duration_microseconds(value: object, option: str) -> int:
    """Return the microseconds in the value of `option`: a text, a `timedelta`, a number of seconds, or None for 0."""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    text = str(value or 0)
    if text.replace(".", "").isdigit():
        text += " seconds"
    count, unit = parse_duration(text, option)
    if unit == "step":
        raise OptionError(f"{option} is a length of time. If the times are steps, pass a number without a unit.")
    seconds_per_unit = _MAX_SECONDS_PER_UNIT if option == "--within" else SECONDS_PER_UNIT
    return min(round(count * seconds_per_unit[unit] * 1e6), _MAX_DURATION_MICROSECONDS)
