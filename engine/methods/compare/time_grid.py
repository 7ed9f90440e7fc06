"""The time range that a log observes, and the resolution of its times."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from tieframe.ingest.events.filters import parse_time_range
from tieframe.ingest.inference.time_units import MICROSECONDS_PER_UNIT
from tieframe.methods.compare.parameters import MIN_GRID_STEPS
from tieframe.model.durations import SECONDS_PER_UNIT
from tieframe.model.network import Network
from tieframe.model.timeline import Timeline, compute_time_bounds

RANGE_SEPARATOR = ".."
_EPOCH = datetime(1970, 1, 1)
_MICROSECOND = timedelta(microseconds=1)
_MICROSECONDS_PER_SECOND = 1_000_000
_MONTHS_PER_YEAR = 12
_MIN_MONTH_LENGTH = timedelta(days=27)
"""February, less a change of daylight saving time."""
_FIXED_UNITS = ("week", "day", "hour", "minute", "second")
_POLARS_UNITS = {"second": "s", "minute": "m", "hour": "h", "day": "d", "week": "w", "month": "mo", "year": "y"}
_MAX_STEPS_PER_GRID = 100_000
"""A log of more steps is rounded to several at a time, which bounds the size of its grid."""


class Length(NamedTuple):
    """A length of time on the calendar. `unit` is a key of `SECONDS_PER_UNIT`, and a step is a second."""

    unit_count: int
    unit: str

    @staticmethod
    def from_seconds(seconds: int) -> "Length":
        """Return `seconds` in the longest unit of fixed length that divides it."""
        unit = next(unit for unit in _FIXED_UNITS if seconds % SECONDS_PER_UNIT[unit] == 0)
        return Length(seconds // SECONDS_PER_UNIT[unit], unit)

    @property
    def seconds(self) -> int:
        """The mean number of seconds."""
        return self.unit_count * SECONDS_PER_UNIT[self.unit]

    def to_polars(self) -> str:
        """Return the length in Polars' notation, for example "3mo"."""
        return f"{self.unit_count}{_POLARS_UNITS[self.unit]}"


@dataclass(frozen=True)
class TimeGrid:
    """The half-open range that a log observes, in UTC. A log of years or of dates observes all of its last one."""

    start: datetime
    end: datetime
    resolution: Length | None
    """The interval at which the log's times are recorded. None if they have fractions of a second."""
    step: Length
    """The unit to which `start`, `end` and the default periods are rounded."""
    timeline: Timeline
    time_unit: str | None
    """The unit of the input's times, if they are numeric."""

    @staticmethod
    def from_network(network: Network) -> "TimeGrid":
        """Return the grid of the events of `network`."""
        timeline = network.timeline
        time_unit = network.provenance.schema.time_unit
        bounds = compute_time_bounds(network.event_log)["time"]
        first, last = bounds
        resolution = _infer_resolution(network, first)
        step = _select_step(timeline, resolution, (last - first).total_seconds())
        local_bounds = _to_local(bounds, timeline)
        if step.unit in ("month", "year"):
            local_bounds = local_bounds.dt.truncate(Length(1, step.unit).to_polars())
        elif step != resolution and timeline.kind != "step":
            local_bounds = local_bounds.dt.truncate(step.to_polars())
        last_step = step if timeline.kind != "step" else resolution or step
        start = _to_utc(local_bounds)[0]
        end = _to_utc(local_bounds.dt.offset_by(last_step.to_polars()))[1]
        since, until = parse_time_range(network.provenance.options, timeline.kind, time_unit)
        if step != resolution:
            start = max(start, since or start)
            end = min(end, until or end)
        return TimeGrid(start, end, resolution, step, timeline, time_unit)

    def create_edges(self, start: datetime, end: datetime, length: Length) -> pl.Series:
        """Return the starts of the consecutive intervals of `length`, on the local calendar, that cover a range."""
        local_start, local_end = _to_local(pl.Series([start, end]), self.timeline)
        return _to_utc(pl.datetime_range(local_start, local_end, length.to_polars(), closed="left", eager=True))

    def round_up(self, bound: datetime) -> datetime:
        """Return the first time at or after `bound` that the log could record, if that is a year, a step or an offset.

        An inclusive bound then covers its whole step: steps 1..10 last ten steps. No event changes its period.
        """
        if self.timeline.kind == "year":
            return datetime((bound - _MICROSECOND).year + 1, 1, 1) if bound > self.start else bound
        if self.resolution is None:
            return bound
        is_on_grid = self.timeline.kind != "calendar" and self.step == self.resolution
        interval = timedelta(seconds=self.resolution.seconds if is_on_grid else 1)
        return bound + (self.start - bound) % interval

    def format_range(self, start: datetime, end: datetime) -> str:
        """Return a half-open range as the shortest inclusive `FROM..TO` that `--before` accepts for it."""
        last = end - (_MICROSECOND if self.resolution is None else timedelta(seconds=1))
        if self.timeline.kind in ("relative", "step"):
            unit_seconds = 1 if self.timeline.kind == "step" else _get_unit_seconds(self.time_unit)
            last = min(last, end - timedelta(seconds=unit_seconds)) if self.resolution else last
            texts = [f"{(time - _EPOCH).total_seconds() / unit_seconds:.15g}" for time in (start, max(last, start))]
        else:
            zone = ZoneInfo(self.timeline.timezone) if self.timeline.timezone else UTC
            start_text, last_text, end_text = (
                time.replace(tzinfo=UTC).astimezone(zone).replace(tzinfo=None).isoformat(" ")
                for time in (start, last, end)
            )
            suffixes = ("-01-01 00:00:00", "-01 00:00:00", " 00:00:00", "")
            suffix = next(suffix for suffix in suffixes if start_text.endswith(suffix) and end_text.endswith(suffix))
            texts = [start_text.removesuffix(suffix), last_text[: len(end_text) - len(suffix)] if suffix else last_text]
        return RANGE_SEPARATOR.join(dict.fromkeys(texts))


def _get_unit_seconds(time_unit: str | None) -> float:
    """Return the seconds in one unit of the input's relative times."""
    return MICROSECONDS_PER_UNIT.get(str(time_unit), _MICROSECONDS_PER_SECOND) / _MICROSECONDS_PER_SECOND


def _to_local(times: pl.Series, timeline: Timeline) -> pl.Series:
    """Convert stored times to the time zone of `timeline`."""
    return times.dt.replace_time_zone("UTC").dt.convert_time_zone(timeline.timezone or "UTC")


def _to_utc(local_times: pl.Series) -> pl.Series:
    """Invert `_to_local`."""
    return local_times.dt.convert_time_zone("UTC").dt.replace_time_zone(None)


def _infer_resolution(network: Network, first: datetime) -> Length | None:
    """Return the greatest common divisor of the intervals between times, in months if they are months apart."""
    timeline = network.timeline
    if timeline.kind == "year":
        return Length(1, "year")
    origin = (first - _EPOCH) // _MICROSECOND
    divisor = 0
    for chunk in network.event_log:
        for times in chunk.select(pl.col("^(time|end)$").to_physical() - origin):
            divisor = int(np.gcd.reduce(times.to_numpy(), initial=divisor))
    if divisor % _MICROSECONDS_PER_SECOND:
        return None
    seconds = max(divisor // _MICROSECONDS_PER_SECOND, 1)
    if timeline.kind == "step":
        return Length(seconds, "second")
    if timeline.kind == "calendar" and seconds >= SECONDS_PER_UNIT["hour"] and not network.has_spans:
        distinct_times = pl.concat(chunk["time"].unique() for chunk in network.event_log).unique().sort()
        local_times = _to_local(distinct_times, timeline)
        month_gaps = (local_times.dt.year() * _MONTHS_PER_YEAR + local_times.dt.month()).diff().drop_nulls()
        if (distinct_times.diff() >= _MIN_MONTH_LENGTH).all() and (month_gaps > 0).all():
            month_count = int(np.gcd.reduce(month_gaps.to_numpy()))
            return Length(month_count, "month")
        if local_times.dt.time().n_unique() == 1:  # Daylight saving time shifts local dates by an hour in UTC.
            day_count = np.gcd.reduce(local_times.dt.date().to_physical().diff().drop_nulls().to_numpy())
            seconds = int(day_count) * SECONDS_PER_UNIT["day"]
    return Length.from_seconds(seconds)


def _select_step(timeline: Timeline, resolution: Length | None, log_seconds: float) -> Length:
    """Return the longest unit up to a day that the log has `MIN_GRID_STEPS` of, or `resolution` if a multiple."""
    if timeline.kind == "step":
        resolution_seconds = resolution.seconds if resolution else 1
        return Length(resolution_seconds * int(log_seconds / resolution_seconds // _MAX_STEPS_PER_GRID + 1), "second")
    units = (unit for unit in _FIXED_UNITS[1:] if log_seconds >= MIN_GRID_STEPS * SECONDS_PER_UNIT[unit])
    step = Length(1, next(units, "second"))
    if resolution and (resolution.unit not in _FIXED_UNITS or resolution.seconds % step.seconds == 0):
        return resolution
    return step
