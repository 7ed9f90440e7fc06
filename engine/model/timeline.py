"""The timeline, which maps times to snapshot indices and back. The bucketing is in `sql/snapshots.sql`."""

from dataclasses import dataclass, replace
from typing import Literal, cast

import polars as pl

from tieframe.core.errors import OptionError
from tieframe.kernels.arrays import factorize_keys
from tieframe.model.durations import parse_snapshot
from tieframe.runtime.chunked_table import ChunkedTable
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.session import quote_literal, run_query

TimeKind = Literal["calendar", "year", "relative", "step"]
"""The type of the input's times: dates, years, offsets from the start, or precomputed snapshot numbers."""

Occurrence = Literal["earliest", "latest"]
"""Which instant a local time is that a clock change repeats."""

MAX_SNAPSHOTS = 2**31 - 1
"""Snapshot indices are stored as Int32."""


@dataclass(frozen=True)
class Timeline:
    """Consecutive snapshots of equal length, indexed from 0. Times of every kind are stored as UTC timestamps."""

    kind: TimeKind
    unit: str
    """A key of `SECONDS_PER_UNIT`. A step is stored as a second."""
    units_per_snapshot: int = 1
    timezone: str | None = None
    """The time zone to which snapshots are aligned, or None for UTC."""
    first_snapshot_number: int = 0
    """The `tf_snapshot_number` of the snapshot with index 0."""
    snapshot_count: int = 0
    """The number of snapshots from the first to the last, including empty ones."""

    @property
    def name(self) -> str:
        """The length of a snapshot as text, for example "day" or "15 minutes"."""
        unit = "step" if self.kind == "step" else self.unit
        return unit if self.units_per_snapshot == 1 else f"{self.units_per_snapshot} {unit}s"

    @property
    def timezone_sql(self) -> str:
        """The time zone as a SQL literal, which is NULL for UTC."""
        return quote_literal(self.timezone) if self.timezone else "NULL"

    def build_local_time_sql(self, utc_time_sql: str) -> str:
        """Return a SQL expression for the wall-clock time of a UTC timestamp."""
        return f"tf_wall_clock({utc_time_sql}, {self.timezone_sql})" if self.timezone else utc_time_sql

    def build_snapshot_number_sql(self, local_time_sql: str) -> str:
        """Return a SQL expression for the absolute snapshot number of a wall-clock time."""
        return f"tf_snapshot_number({local_time_sql}, '{self.unit}', {self.units_per_snapshot})"

    def _build_snapshot_index_sql(self, utc_time_sql: str) -> str:
        """Return a SQL expression for the snapshot index of a UTC timestamp."""
        number_sql = self.build_snapshot_number_sql(self.build_local_time_sql(utc_time_sql))
        return f"{number_sql} - ({self.first_snapshot_number})"

    def compute_snapshot_ranges(self, limits: ResourceLimits, events: pl.DataFrame) -> pl.DataFrame:
        """Return one row per event, with the indices of the `first` and the `last` snapshot that it overlaps."""
        columns = [f"{self._build_snapshot_index_sql('time')} AS first"]
        if "end" in events:
            last_index_sql = self._build_snapshot_index_sql('tf_last_moment(time, "end")')
            columns.append(f"{last_index_sql} AS last")
        ranges = run_query(limits, f"SELECT {', '.join(columns)} FROM times", times=select_time_columns(events))
        # When the clock is set back, a span can end at an earlier wall-clock time than it starts.
        return ranges.with_columns(last=pl.max_horizontal(pl.all()))

    def fit_to_events(self, limits: ResourceLimits, events: ChunkedTable) -> "Timeline":
        """Return a copy that extends from the first snapshot of `events` to their last."""
        absolute_timeline = replace(self, first_snapshot_number=0)
        first, last = absolute_timeline.compute_snapshot_ranges(limits, compute_time_bounds(events))["first"]
        if self.timezone and self.unit in ("second", "minute"):
            # When the clock is set back, a later instant can have an earlier snapshot.
            for chunk in filter(len, events):
                numbers = pl.concat(absolute_timeline.compute_snapshot_ranges(limits, chunk).get_columns())
                first = min(first, cast(int, numbers.min()))
                last = max(last, cast(int, numbers.max()))
        if last - first >= MAX_SNAPSHOTS:
            raise OptionError(
                f"the time range has over {MAX_SNAPSHOTS:,} snapshots, the limit. Pass a longer --snapshot."
            )
        return replace(self, first_snapshot_number=first, snapshot_count=last - first + 1)

    def _compute_local_starts(self, limits: ResourceLimits, indices: pl.Series) -> pl.Series:
        """Return the wall-clock start of each snapshot index. A null index counts as 0."""
        distinct_indices, codes = factorize_keys(indices.fill_null(0).to_numpy())
        number_sql = f"snapshot::BIGINT + ({self.first_snapshot_number})"
        sql = f"SELECT tf_snapshot_start({number_sql}, '{self.unit}', {self.units_per_snapshot}) FROM snapshots"
        local_starts = run_query(limits, sql, snapshots=pl.DataFrame({"snapshot": distinct_indices})).to_series()
        return local_starts.gather(codes).alias(indices.name)

    def compute_snapshot_starts(self, limits: ResourceLimits, indices: pl.Series) -> pl.Series:
        """Return the start of each snapshot index as a stored timestamp, which is in UTC."""
        return pl.select(to_utc(pl.lit(self._compute_local_starts(limits, indices)), self.timezone)).to_series()

    def decode_snapshots(self, limits: ResourceLimits, indices: pl.Series) -> pl.Series:
        """Convert snapshot indices to their starts: local times, years, seconds from the start, or steps."""
        decoded = replace(self, timezone=None).decode_times(self._compute_local_starts(limits, indices))
        if self.kind == "relative":
            decoded = decoded.cast(pl.Int64)
        return decoded.set(indices.is_null(), None) if indices.has_nulls() else decoded

    def decode_times(self, times: pl.Series) -> pl.Series:
        """Convert stored timestamps to the input's kind of time: datetimes, years, seconds from the start, or steps."""
        if self.kind == "year":
            return times.dt.year()
        if self.kind == "calendar":
            return times.dt.replace_time_zone("UTC").dt.convert_time_zone(self.timezone) if self.timezone else times
        if self.kind == "relative":
            return times.dt.epoch("us") / 1e6
        return times.dt.epoch("s")


def to_utc(local_times: pl.Expr, timezone: str | None, ambiguous: Occurrence = "earliest") -> pl.Expr:
    """Convert naive `local_times` in `timezone` to naive UTC. None means that they are UTC already.

    At a clock change, a repeated time is its `ambiguous` occurrence, and a nonexistent time moves one hour later.
    """
    if timezone is None:
        return local_times
    candidates = (
        times.dt.replace_time_zone(timezone, ambiguous=ambiguous, non_existent="null")
        for times in (local_times, local_times + pl.duration(hours=1))
    )
    return pl.coalesce(candidates).dt.convert_time_zone("UTC").dt.replace_time_zone(None)


def select_time_columns(events: pl.DataFrame) -> pl.DataFrame:
    """Return the column `time`, and `end` if the events are spans."""
    return events.select("time", "^end$")


def build_timeline(snapshot: str, kind: TimeKind, timezone: str | None) -> Timeline:
    """Return the timeline for a snapshot length such as "3 days", not yet fitted to a time range.

    Raises:
        OptionError: `snapshot` is invalid, or its unit is incompatible with `kind`.
    """
    if kind != "calendar" or timezone == "UTC":
        timezone = None
    unit_count, unit = cast(tuple[int, str], parse_snapshot(snapshot))
    if (kind == "step") != (unit == "step"):
        description = "steps" if kind == "step" else "not steps"
        example = "2 steps" if kind == "step" else "2 days"
        raise OptionError(
            f"--snapshot {snapshot} does not fit the times, which are {description}. "
            f"Pass a length such as '{example}', or --time-unit."
        )
    if kind == "year" and unit != "year":
        raise OptionError(
            f"--snapshot {snapshot} is finer than the times, which are years. Pass --snapshot year, or --time-unit."
        )
    if kind == "relative" and unit == "week":
        # Calendar weeks start on Monday, which has no meaning in relative time.
        return Timeline(kind, "day", 7 * unit_count, timezone)
    return Timeline(kind, "second" if unit == "step" else unit, unit_count, timezone)


def compute_time_bounds(events: ChunkedTable) -> pl.DataFrame:
    """Return the first and the last instant of `events`, as two rows of `time`. The `end` of a span is exclusive."""
    time = pl.col("time")
    last_instant = pl.max_horizontal("time", pl.col("^end$") - pl.duration(microseconds=1))
    chunk_bounds = events.map_chunks(lambda chunk: chunk.select(time.min().append(last_instant.max()))).collect()
    return chunk_bounds.select(time.min().append(time.max()))
