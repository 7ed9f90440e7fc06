"""Formats snapshots and time ranges for readers, independently of the locale."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from tieframe.results.manifest import SnapshotMetadata
from tieframe.results.rich_text import format_count

_SECONDS_PER_DAY = 86_400
_MONTH_ABBREVIATIONS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TIME_FORMATS = {"hour": "%H:%M", "minute": "%H:%M", "second": "%H:%M:%S"}
"""The format of the time of day, for the units that are shorter than a day."""


def format_snapshot(start: Any, snapshots: SnapshotMetadata) -> str:
    """Return the start of a snapshot as text, no more precise than the snapshot unit.

    Args:
        start: A year, a step number, seconds since the start of the log, or a timestamp, as `snapshots.times` says.
        snapshots: The run's snapshot metadata.

    >>> format_snapshot("2001-04-01 00:00:00", SnapshotMetadata("3 months", True, "calendar", "UTC", 0, 0))
    'Apr 2001'
    >>> format_snapshot(90_000, SnapshotMetadata("hour", True, "relative", "UTC", 0, 0))
    'day 2, 01:00'
    """
    if snapshots.times == "year":
        return str(start)
    if snapshots.times == "step":
        return f"step {start}"
    unit = _get_base_unit(snapshots)
    if snapshots.times == "relative":
        day_index, seconds = divmod(int(start), _SECONDS_PER_DAY)
        timestamp = datetime.fromtimestamp(seconds, UTC)
        date_text = f"day {day_index + snapshots.first_day_number:,}"
    else:
        timestamp = datetime.fromisoformat(str(start))
        date_text = _format_date(timestamp, unit)
    return f"{date_text}, {timestamp:{_TIME_FORMATS[unit]}}" if unit in _TIME_FORMATS else date_text


def _format_date(timestamp: datetime, unit: str) -> str:
    """Return the year, the month or the day of `timestamp`, whichever identifies a snapshot of `unit`."""
    if unit == "year":
        return str(timestamp.year)
    month = f"{_MONTH_ABBREVIATIONS[timestamp.month - 1]} {timestamp.year}"
    return month if unit in ("quarter", "month") else f"{timestamp.day} {month}"


def format_snapshot_span(snapshot_count: int, snapshots: SnapshotMetadata) -> str:
    """Return the length of `snapshot_count` snapshots in the unit of time that the run's snapshots have.

    >>> format_snapshot_span(4, SnapshotMetadata("3 months", True, "calendar", "UTC", 0, 0))
    '12 months'
    """
    *multiple, unit = snapshots.unit.split()
    return format_count(snapshot_count * (int(multiple[0]) if multiple else 1), unit.removesuffix("s"))


def format_time_range(snapshots: SnapshotMetadata) -> str:
    """Return the span of a run's events as a phrase, for example "from 2 Jan 2010 to 27 Apr 2010".

    Results that do not record it give the starts of their first and last snapshots.
    """
    if not snapshots.has_time:
        return "without a time"
    bounds = (snapshots.first, snapshots.last)
    if snapshots.first_event is not None and snapshots.last_event is not None:
        bounds = (snapshots.first_event, snapshots.last_event)
        if snapshots.times == "calendar" and _get_base_unit(snapshots) not in _TIME_FORMATS:
            snapshots = replace(snapshots, unit="day")
    first, last = (format_snapshot(bound, snapshots) for bound in bounds)
    return f"in one snapshot, {first}" if first == last else f"from {first} to {last}"


def _get_base_unit(snapshots: SnapshotMetadata) -> str:
    """Return the unit of the snapshots without its count, for example "minute" for "15 minutes"."""
    return snapshots.unit.split()[-1].removesuffix("s")
