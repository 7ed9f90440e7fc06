"""The units of numeric times, and their inference from the numbers and the name of their column."""

from collections.abc import Callable
from typing import cast

import numpy as np
import polars as pl

from tieframe.core.errors import InputError, OptionError, quote_value
from tieframe.ingest.inference.time_names import get_name_stem, get_part_by_name
from tieframe.model.column_mapping import normalize_column_name
from tieframe.model.durations import SECONDS_PER_UNIT

MICROSECONDS_PER_UNIT = {"ns": 1e-3, "us": 1, "ms": 1000} | {
    unit: 10**6 * seconds for unit, seconds in SECONDS_PER_UNIT.items() if seconds <= SECONDS_PER_UNIT["week"]
}
"""The units that have a fixed length."""
COMPACT_DATE_UNIT = "digits"
"""The inferred unit of numbers that are dates without separators, such as 20210425."""

_VALID_UNITS = (*MICROSECONDS_PER_UNIT, "year", "spreadsheet", "step")
_UNIT_ALIASES = {"s": "second", "sec": "second", "millisecond": "ms", "microsecond": "us", "nanosecond": "ns"}
_UNIT_ALIASES |= {"min": "minute", "h": "hour", "d": "day", "y": "year", "excel": "spreadsheet"}
_UNIT_BY_COLUMN_NAME = {unit: unit for unit in ("day", "week", "hour", "minute", "year")}
_UNIT_BY_COLUMN_NAME |= dict.fromkeys(
    ("snapshot", "step", "month", "quarter", "semester", "wave", "period", "round"), "step"
)
_UNIT_BY_PART = {"year": "year", "week": "week", "day": "day", "day_of_year": "day"}
_YEAR_MONTH_PATTERN = r"(19|20)\d\d(0[1-9]|1[0-2])"
_COMPACT_DATE_PATTERN = rf"^{_YEAR_MONTH_PATTERN}([0-2]\d|3[01])([0-2]\d([0-5]\d){{0,2}})?$"
# The magnitude of March 1973 in each unit of Unix time, finest first. Smaller values are relative times.
MIN_UNIX_TIME_BY_UNIT = {"ns": 1e17, "us": 1e14, "ms": 1e11, "second": 1e8}
INFERRED_YEAR_RANGE = (1500, 2100)
_SPREADSHEET_DAY_RANGE = (20_000, 60_000)  # The years 1954 to 2064.
_MIN_AMBIGUOUS_DATE_NUMBER = 10_000  # From five digits, a number in a date column can be a date in an unknown format.
MAX_INFERRED_STEP = 1000  # networkDynamic has no unit. Small integers are the waves of a panel or a simulation.
_MIN_MATCHING_FRACTION = 0.9  # Below 1, so that a few invalid values do not change the inferred unit.
NUMBER_SAMPLE_SIZE = 10_000  # Bounds the cost of inference.

InvalidValueFormatter = Callable[[pl.Series], str]
"""Takes a Boolean mask, and returns the location, value and column of its first true row for an error message."""


def parse_time_unit(name: str) -> str:
    """Return the canonical unit for `name`, which may be plural or abbreviated.

    Raises:
        OptionError: The unit is unknown.
    """
    alias = name.strip().lower()
    if alias not in (*MICROSECONDS_PER_UNIT, "s"):
        alias = alias.removesuffix("s")
    unit = _UNIT_ALIASES.get(alias, alias)
    if unit not in _VALID_UNITS:
        raise OptionError(f"--time-unit {quote_value(name)} is unknown. Expected one of {', '.join(_VALID_UNITS)}.")
    return unit


def format_plural_unit(unit: str) -> str:
    """Return the plural of `unit`. An abbreviation such as "ms" is unchanged."""
    return unit if unit.endswith("s") else f"{unit}s"


def infer_time_unit(numbers: pl.Series, format_value: InvalidValueFormatter) -> str:
    """Infer the unit of numeric times, or `COMPACT_DATE_UNIT`, from their magnitude and their column name.

    Raises:
        InputError: The numbers could be months, spreadsheet dates or dates in an unknown format, as well as seconds.
    """
    sample = numbers.drop_nulls()
    sample = sample.gather_every(1 + len(sample) // NUMBER_SAMPLE_SIZE)
    median = cast(float, sample.abs().median())
    column_name = normalize_column_name(numbers.name)
    if not get_name_stem(column_name):
        column_name = _UNIT_BY_PART.get(get_part_by_name(column_name) or "", column_name)
    integers = sample.cast(pl.Int64, strict=False)
    integer_texts = integers.cast(pl.String)
    min_match_count = _MIN_MATCHING_FRACTION * len(sample)
    if integer_texts.str.contains(_COMPACT_DATE_PATTERN).sum() > min_match_count:
        return COMPACT_DATE_UNIT
    for unit, min_unix_time in MIN_UNIX_TIME_BY_UNIT.items():
        if median >= min_unix_time:
            return unit
    if column_name.endswith("year") or sample.is_between(*INFERRED_YEAR_RANGE).sum() > min_match_count:
        return "year"

    if integer_texts.str.contains(f"^{_YEAR_MONTH_PATTERN}$").all():
        raise InputError(
            f"{format_value(numbers.is_not_null())} may be a month or seconds. "
            "Pass --time-format %Y%m or --time-unit s."
        )
    # A sensor's seconds are integer multiples of its sampling interval, unlike a spreadsheet's day numbers.
    integers = integers.fill_null(0)
    has_sampling_interval = (integers == sample).all() and np.gcd.reduce(integers.to_numpy()) > 1
    is_sensor_time = has_sampling_interval and "date" not in column_name
    if sample.is_between(*_SPREADSHEET_DAY_RANGE).all() and not is_sensor_time:
        raise InputError(
            f"{format_value(numbers.is_not_null())} may be a spreadsheet date or seconds. "
            "Pass --time-unit spreadsheet or --time-unit s."
        )
    if column_name.endswith("date") and median >= _MIN_AMBIGUOUS_DATE_NUMBER:
        raise InputError(
            f"{format_value(numbers.is_not_null())} is an ambiguous date. Pass its format or unit, for example "
            "--time-format %d%m%Y, --time-unit day (days from 1970) or --time-unit s."
        )
    if column_name == "onset" and (integers == sample).all() and sample.abs().is_between(0, MAX_INFERRED_STEP).all():
        return "step"
    return _UNIT_BY_COLUMN_NAME.get(column_name, "second")
