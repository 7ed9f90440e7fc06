"""A chart axis on which distance is proportional to time, for every kind of time."""

import json
import math
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import polars as pl

from tieframe.results.charts import VegaSpec
from tieframe.results.manifest import SnapshotMetadata
from tieframe.results.snapshot_format import format_snapshot

_MAX_TICK_COUNT = 7
_HOUR = 3600
_DAY = 24 * _HOUR
_MONTH = 30 * _DAY
_CLOCK_STEPS = (1, 5, 15, 30, 60, 300, 900, 1800, _HOUR, 3 * _HOUR, 6 * _HOUR, 12 * _HOUR)
"""The distances between ticks that divide a day, in seconds."""
_DAY_STEPS = (_DAY, 2 * _DAY, 7 * _DAY, 14 * _DAY)
_MONTH_STEPS = (1, 3, 6)
_TITLES = {"year": "Year", "step": "Step", "relative": "Time in the log"}


def to_axis_positions(times: pl.Series) -> pl.Series:
    """Convert decoded snapshots to numbers. A date or a timestamp becomes the seconds of its local time since 1970."""
    if times.dtype.is_temporal():
        local_times = times.cast(pl.Datetime) if times.dtype == pl.Date else times.dt.replace_time_zone(None)
        times = local_times.dt.epoch("s")
    return times.cast(pl.Int64)


def encode_time_axis(field: str, first: int, last: int, snapshots: SnapshotMetadata) -> VegaSpec:
    """Return a channel for values of `to_axis_positions` from `first` to `last`, with round and readable ticks."""
    ticks, unit = _select_ticks(first, last, snapshots.times)
    labels = [_format_position(tick, replace(snapshots, unit=unit)).split(", ") for tick in ticks]
    axis = {
        "values": ticks,
        "labelExpr": f"{json.dumps(labels)}[indexof({json.dumps(ticks)}, datum.value)]",
        "labelFlush": False,
    }
    title = _TITLES.get(snapshots.times, "Date" if unit in ("day", "month", "year") else f"Time ({snapshots.timezone})")
    scale = {"domain": [first, last], "nice": False, "zero": False}
    return {"field": field, "type": "quantitative", "title": title, "axis": axis, "scale": scale}


def _format_position(position: int, snapshots: SnapshotMetadata) -> str:
    """Return a value of `to_axis_positions` as `format_snapshot` writes it."""
    time: Any = datetime.fromtimestamp(position, UTC) if snapshots.times == "calendar" else position
    return format_snapshot(time, snapshots)


def _select_ticks(first: int, last: int, time_kind: str) -> tuple[list[int], str]:
    """Return about `_MAX_TICK_COUNT` round positions or fewer from `first` to `last`, and the unit of their labels.

    >>> _select_ticks(1994, 2015, "year")
    ([1995, 2000, 2005, 2010, 2015], 'year')
    """
    min_step = (last - first) / (_MAX_TICK_COUNT - 1)
    if time_kind in ("year", "step"):
        return _list_multiples(first, last, round_up_step(min_step)), time_kind
    step = next((step for step in (*_CLOCK_STEPS, *_DAY_STEPS) if step >= min_step), None)
    if step is not None:
        return _list_multiples(first, last, step), "day" if step >= _DAY else "minute" if step >= 60 else "second"
    if time_kind == "relative":
        return _list_multiples(first, last, _DAY * round_up_step(min_step / _DAY)), "day"
    month_count = min_step / _MONTH
    month_step = next((step for step in _MONTH_STEPS if step >= month_count), 12 * round_up_step(month_count / 12))
    first_year, last_year = (datetime.fromtimestamp(position, UTC).year for position in (first, last))
    months = _list_multiples(12 * first_year, 12 * last_year + 11, month_step)
    ticks = [int(datetime(month // 12, month % 12 + 1, 1, tzinfo=UTC).timestamp()) for month in months]
    return [tick for tick in ticks if first <= tick <= last], "month" if month_step in _MONTH_STEPS else "year"


def round_up_step(min_step: float) -> int:
    """Return the lowest of 1, 2, 5, 10, 20 and so on that is at least `min_step`."""
    power = 10 ** math.floor(math.log10(max(min_step, 1)))
    return int(next(factor * power for factor in (1, 2, 5, 10) if factor * power >= min_step))


def _list_multiples(first: int, last: int, step: int) -> list[int]:
    """Return the multiples of `step` from `first` to `last`."""
    return list(range(first + -first % step, last + 1, step))
