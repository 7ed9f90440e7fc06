"""Conversion of local times whose zone is given per row, by a name, an abbreviation or an offset from UTC."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from tieframe.core.errors import InputError
from tieframe.ingest.inference.date_formats import TIMESTAMP_DTYPE
from tieframe.model.timeline import Occurrence, to_utc

_ABBREVIATIONS_BY_OFFSET_HOURS = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "MST PDT",
    -6: "MDT",
    -5: "EST CDT",
    -4: "EDT",
    -3.5: "NST",
    -3: "ADT BRT ART",
    -2.5: "NDT",
    0: "UTC UT GMT Z WET",
    1: "CET MEZ BST WEST WAT",
    2: "CEST MESZ EET SAST CAT",
    3: "EEST MSK EAT IDT",
    5: "PKT",
    7: "WIB ICT",
    8: "HKT SGT AWST",
    9: "JST KST",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
ZONE_ABBREVIATIONS: dict[str, timedelta | str] = {
    **{
        name: timedelta(hours=hours)
        for hours, names in _ABBREVIATIONS_BY_OFFSET_HOURS.items()
        for name in names.split()
    },
    **{"ET": "America/New_York", "CT": "America/Chicago", "MT": "America/Denver", "PT": "America/Los_Angeles"},
}
"""The offset or the IANA zone of each abbreviation. Those with several common meanings, such as CST, are absent."""

_ZONE_SUFFIX_PATTERN = (
    r"(\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*(?i:[ap]\.?m\.?))?)\s+"
    r"[(\[]?([A-Za-z]+/[\w/+-]+|[A-Za-z]{3,5}|[ECMP]T|(?:\p{Lu}\pL+ ){1,4}Time)[)\]]?(\s+\d{4})?\s*$"
)
_OFFSET_PATTERN = r"\(?(?:UTC|GMT)?\s*([+-]?)(\d\d?)(?::(\d\d)(?::00)?|(?<=\d\d)(\d\d))?(?:\).*)?"
_MAX_OFFSET_HOURS = 14
_SAMPLE_SIZE = 1000  # Bounds the cost of the search for zone names in a column that has none.


def split_zone_names(texts: pl.Series, *, search_all: bool = False) -> tuple[pl.Series, pl.Series | None]:
    """Return `texts` without the zone name that follows their time of day, and those names, or None if none has one.

    Unless `search_all` is set, only a sample decides whether there are any.
    """
    sample = texts if search_all else texts.gather_every(1 + len(texts) // _SAMPLE_SIZE)
    if not sample.str.contains(_ZONE_SUFFIX_PATTERN).any():
        return texts, None
    return texts.str.replace(_ZONE_SUFFIX_PATTERN, "${1}${3}"), texts.str.extract(_ZONE_SUFFIX_PATTERN, 2)


def convert_zoned_to_utc(
    local_times: pl.Series,
    zones: pl.Series | None,
    default_zone: str | None,
    format_value: Callable[[pl.Series], str],
    ambiguous: Occurrence = "earliest",
) -> pl.Series:
    """Convert naive `local_times` to naive UTC.

    Args:
        local_times: The wall-clock times.
        zones: The zone of each row as text, or None if no row has one.
        default_zone: The IANA zone of the rows without one, which also decides the meaning of its own abbreviations.
        format_value: Describes the first true row of a mask, for an error message.
        ambiguous: Which occurrence a time is that a clock change repeats.

    Raises:
        InputError: A zone is unknown or ambiguous.
    """
    if zones is None:
        return pl.select(to_utc(pl.lit(local_times), default_zone, ambiguous)).to_series()
    rows = pl.DataFrame({"time": local_times, "zone": zones}).with_row_index("row")
    utc_times = pl.Series(dtype=TIMESTAMP_DTYPE).clear(rows.height)
    for (name,), zone_rows in rows.partition_by("zone", as_dict=True).items():
        zone = default_zone if name is None else _resolve_zone(str(name), default_zone)
        if name is not None and zone is None:
            raise InputError(
                f"{format_value(zones.eq_missing(name))} has an unknown or ambiguous time zone. Pass the IANA zone "
                "that uses this abbreviation, for example --timezone America/Chicago, or write an offset, as -06:00. "
                "If the column describes a person and not the time, pass it as --ignore-columns."
            )
        time = pl.col("time")
        converted = time - zone if isinstance(zone, timedelta) else to_utc(time, zone, ambiguous)
        utc_times.scatter(zone_rows["row"], zone_rows.select(converted).to_series())
    return utc_times


def _resolve_zone(name: str, default_zone: str | None) -> timedelta | str | None:
    """Return the offset from UTC or the IANA zone that `name` denotes, or None if it is unknown or ambiguous."""
    if re.fullmatch(r"(?:\w+ )+Time", name):
        name = "".join(word[0] for word in name.split())
    if default_zone:
        for month in (1, 7):
            moment = datetime(2020, month, 1, tzinfo=ZoneInfo(default_zone))
            if moment.tzname() == name.upper():
                return moment.utcoffset()
    if name.upper() in ZONE_ABBREVIATIONS:
        return ZONE_ABBREVIATIONS[name.upper()]
    if "/" in name:
        try:
            return ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            return None
    return _parse_offset(name)


def _parse_offset(text: str) -> timedelta | None:
    """Return the offset in a `text` such as "+02:00", "-0500" or "UTC+2", or a number of hours, minutes or seconds."""
    match = re.fullmatch(_OFFSET_PATTERN, text)
    is_hhmm = match is not None and (not match[4] or (bool(match[1]) and int(match[4]) % 15 == 0))
    if match and is_hhmm and int(match[2]) <= _MAX_OFFSET_HOURS:
        offset = timedelta(hours=int(match[2]), minutes=int(match[3] or match[4] or 0))
        return -offset if match[1] == "-" else offset
    if not re.fullmatch(r"[+-]?\d{1,5}(?:\.\d+)?", text):
        return None
    for unit in (timedelta(hours=1), timedelta(minutes=1), timedelta(seconds=1)):
        offset = float(text) * unit
        if abs(offset) <= timedelta(hours=_MAX_OFFSET_HOURS):
            return None if offset % timedelta(minutes=15) else offset
    return None
