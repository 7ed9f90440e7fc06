"""Parses `--window`, the length of a period: a duration, or a number of snapshots."""

import re

import polars as pl

from tieframe.core.errors import OptionError, quote_value
from tieframe.model.conversations import get_snapshot_seconds
from tieframe.model.durations import SECONDS_PER_UNIT, parse_duration
from tieframe.model.network import Network
from tieframe.model.timeline import MAX_SNAPSHOTS, Timeline, build_timeline
from tieframe.runtime.session import run_query

_SNAPSHOT_COUNT_PATTERN = re.compile(r"(\d{1,12})(\s*snapshots?)?")
_MAX_WINDOW_SECONDS = 1000 * SECONDS_PER_UNIT["year"]
"""A longer `--window` is rejected as implausible."""


def is_auto_window(window: str | int) -> bool:
    """Return whether `--window` requests automatic periods."""
    return str(window).strip().lower() == "auto"


def parse_snapshot_count(window: str | int) -> int | None:
    """Return the number of snapshots that `window` gives, or None if it is not such a number.

    >>> parse_snapshot_count("3 snapshots"), parse_snapshot_count(12), parse_snapshot_count("month")
    (3, 12, None)
    """
    match = _SNAPSHOT_COUNT_PATTERN.fullmatch(str(window).strip())
    return int(match[1]) if match and 0 < int(match[1]) <= MAX_SNAPSHOTS else None


def parse_window_duration(window: str | int, timeline: Timeline, *, min_seconds: int) -> Timeline:
    """Return a timeline whose snapshots are the calendar-aligned periods of length `window`, not fitted to a range.

    Raises:
        OptionError: If `window` is no whole number of the units of `timeline`, or is shorter than `min_seconds`.
    """
    text = str(window).strip()
    unit_count, unit = parse_duration(text, "--window")
    window_seconds = unit_count * SECONDS_PER_UNIT.get(unit, 1)
    is_same_kind = (unit == "step") == (timeline.kind == "step") and (unit == "year" or timeline.kind != "year")
    if not (is_same_kind and unit_count == int(unit_count) and min_seconds <= window_seconds <= _MAX_WINDOW_SECONDS):
        raise OptionError(
            f"--window {quote_value(text)} does not fit snapshots by {timeline.name}. "
            "Pass a whole number of time units that spans at least one snapshot, or a number of snapshots."
        )
    return build_timeline(f"{int(unit_count)} {unit}", timeline.kind, timeline.timezone)


def is_shorter_than_snapshot(window: str | int, timeline: Timeline) -> bool:
    """Return whether an explicit `window` is a valid duration that only a method that reads event times can use."""
    if parse_snapshot_count(window) is not None:
        return False
    return get_snapshot_seconds(parse_window_duration(window, timeline, min_seconds=1)) < get_snapshot_seconds(timeline)


def compute_window_indices(network: Network, window: str | int, snapshots: pl.DataFrame) -> pl.Series:
    """Return the index of the window that contains the start of each `snapshot`.

    A duration is aligned to the calendar, as snapshots are. A number of snapshots counts from the first snapshot.

    Raises:
        OptionError: If `window` is invalid, or shorter than a snapshot.
    """
    snapshot_count = parse_snapshot_count(window)
    if snapshot_count is not None:
        return snapshots["snapshot"] // snapshot_count
    timeline = network.timeline
    periods = parse_window_duration(window, timeline, min_seconds=get_snapshot_seconds(timeline))
    number_sql = f"snapshot::BIGINT + ({timeline.first_snapshot_number})"
    start_sql = f"tf_snapshot_start({number_sql}, '{timeline.unit}', {timeline.units_per_snapshot})"
    sql = f"SELECT {periods.build_snapshot_number_sql(start_sql)} FROM snapshots"
    return run_query(network.limits, sql, snapshots=snapshots).to_series()
