"""The periods of `activity`: their automatic length, their limits, and the assignment of events to them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import polars as pl

from tieframe.methods.activity import parameters
from tieframe.methods.shared.windows import (
    is_auto_window,
    parse_snapshot_count,
    parse_window_duration,
)
from tieframe.model.conversations import get_snapshot_seconds
from tieframe.model.durations import SECONDS_PER_UNIT
from tieframe.model.interactions import drop_continuation_rows
from tieframe.model.network import Network
from tieframe.model.timeline import Timeline, compute_time_bounds
from tieframe.runtime.session import run_query


@dataclass(frozen=True)
class Periods:
    """Consecutive periods from the first event of `network` to its last, indexed from 0."""

    network: Network
    timeline: Timeline
    stride: int = 1
    """A period is this many snapshots of `timeline`."""

    @staticmethod
    def from_window(network: Network, window: str | int) -> "Periods":
        """Return the periods of an explicit `window`. A duration need not be a multiple of the network's snapshot."""
        if snapshot_count := parse_snapshot_count(window):
            return Periods(network, network.timeline, snapshot_count)
        min_seconds = get_snapshot_seconds(network.timeline) if network.provenance.has_snapshot_dependent_events else 1
        timeline = parse_window_duration(window, network.timeline, min_seconds=min_seconds)
        if timeline.name == network.timeline.name:
            return Periods(network, network.timeline)
        first, last = timeline.compute_snapshot_ranges(network.limits, compute_time_bounds(network.event_log))["first"]
        return Periods(network, replace(timeline, first_snapshot_number=first, snapshot_count=last - first + 1))

    @property
    def count(self) -> int:
        """The number of periods, including empty ones."""
        return (self.timeline.snapshot_count - 1) // self.stride + 1

    @property
    def name(self) -> str:
        """The length of a period as text, for example "month"."""
        return replace(self.timeline, units_per_snapshot=self.timeline.units_per_snapshot * self.stride).name

    @cached_property
    def starts(self) -> pl.Series:
        """The start of each period, in the input's kind of time."""
        indices = pl.int_range(self.count, eager=True) * self.stride
        return self.timeline.decode_snapshots(self.network.limits, indices).alias("period")

    @cached_property
    def utc_starts(self) -> pl.Series:
        """The start of each period, as a stored timestamp."""
        indices = pl.int_range(self.count, eager=True) * self.stride
        return self.timeline.compute_snapshot_starts(self.network.limits, indices)

    @cached_property
    def snapshot_ranges(self) -> pl.DataFrame:
        """For each period, the `first` and the `last` snapshot of the network that it overlaps."""
        timeline = self.timeline

        def build_snapshot_sql(period_sql: str, offset_sql: str = "") -> str:
            """Return the SQL for the snapshot that contains the start of a period, plus an offset."""
            number_sql = f"({period_sql}) * {self.stride} + ({timeline.first_snapshot_number})"
            start_sql = f"tf_snapshot_start({number_sql}, '{timeline.unit}', {timeline.units_per_snapshot})"
            snapshot_sql = self.network.timeline.build_snapshot_number_sql(start_sql + offset_sql)
            return f"{snapshot_sql} - ({self.network.timeline.first_snapshot_number})"

        last_sql = build_snapshot_sql("range + 1", " - INTERVAL 1 MICROSECOND")
        sql = f"SELECT {build_snapshot_sql('range')} AS first, {last_sql} AS last FROM range({self.count})"
        return run_query(self.network.limits, sql)

    def _compute_ranges(self, events: pl.DataFrame) -> pl.DataFrame:
        """Return the `first` and the `last` period that each of `events` overlaps."""
        ranges = self.timeline.compute_snapshot_ranges(self.network.limits, events)
        return ranges.select((pl.all() // self.stride).cast(pl.Int32))

    def count_rows(self, first_times: pl.DataFrame) -> int:
        """Return the size of `node_activity`, given the `time` of each node's first event."""
        return first_times.height * self.count - int(self._compute_ranges(first_times)["first"].cast(pl.Int64).sum())

    def iter_assigned_events(self, events: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Yield a chunk of the event log with each event's `period`, in one or more parts.

        A span has a row in each period that it overlaps, which is `continued` after the first. Its `weight` there is
        multiplied by the number of snapshots that it touches in that period, as the weight of a tie is.
        """
        if self.timeline == self.network.timeline and (self.stride == 1 or "end" not in events):
            yield events.with_columns(period=pl.col("snapshot") // self.stride)
        elif "end" not in events:
            yield events.with_columns(period=self._compute_ranges(events)["first"])
        elif (spans := drop_continuation_rows(events)).height:
            yield from self._iter_span_periods(spans)

    def _iter_span_periods(self, spans: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Yield the rows of `iter_assigned_events` for `spans`, in batches."""
        limits = self.network.limits
        snapshots = self.network.timeline.compute_snapshot_ranges(limits, spans)
        ranges = self._compute_ranges(spans).with_row_index("row")
        batch_index = (pl.col("last") - pl.col("first") + 1).cast(pl.Int64).cum_sum() // limits.batch_rows
        for batch in ranges.with_columns(batch=batch_index).partition_by("batch"):
            periods = pl.int_ranges("first", pl.col("last") + 1, dtype=pl.Int32)
            rows = batch.select("row", "first", period=periods).explode("period")
            span_range = snapshots[rows["row"]]
            period_range = self.snapshot_ranges[rows["period"]]
            first = pl.max_horizontal(span_range["first"], period_range["first"])
            last = pl.min_horizontal(span_range["last"], period_range["last"])
            yield spans[rows["row"]].with_columns(
                rows["period"],
                continued=rows["period"] > rows["first"],
                weight=pl.coalesce("^weight$", 1.0) * (last - first + 1),
            )


def select_periods(network: Network, window: str | int) -> Periods:
    """Return the periods of `window`. For `auto`, they are the first natural unit whose table is not too large."""
    if not is_auto_window(window):
        return Periods.from_window(network, window)
    budget = max(parameters.AUTO_ROW_COUNT, parameters.AUTO_ROWS_PER_INTERACTION * network.counts["interactions"])
    first_times = None
    for candidate in _iter_auto_windows(network):
        periods = Periods.from_window(network, candidate)
        if periods.count > parameters.MAX_PERIOD_COUNT:
            continue
        max_row_count = parameters.MAX_ROW_COUNT if periods.timeline.unit == "year" else budget
        if periods.count * network.nodes.height <= max_row_count:
            break
        first_times = _compute_first_times(network) if first_times is None else first_times
        if periods.count_rows(first_times) <= max_row_count:
            break
    return periods


def find_exceeded_limit(periods: Periods) -> str | None:
    """Return the reason why `periods` give too large a table, or None if they do not."""
    network = periods.network
    remedy = "Pass a longer --window, or --since and --until."
    if periods.count > parameters.MAX_PERIOD_COUNT:
        limit = parameters.MAX_PERIOD_COUNT
        return f"--window {periods.name} gives {periods.count:,} periods, and the limit is {limit:,}. {remedy}"
    if periods.count * network.nodes.height <= parameters.MAX_ROW_COUNT:
        return None
    row_count = periods.count_rows(_compute_first_times(network))
    if row_count <= parameters.MAX_ROW_COUNT:
        return None
    limit = parameters.MAX_ROW_COUNT
    return f"--window {periods.name} gives {row_count:,} rows of node_activity, and the limit is {limit:,}. {remedy}"


def _iter_auto_windows(network: Network) -> Iterator[str | int]:
    """Yield the values of `--window` that suit the length of the log, from the shortest and without end."""
    timeline = network.timeline
    snapshot_count = _count_central_snapshots(network)
    multiples = (mantissa * 10**exponent for exponent in count() for mantissa in (1, 2, 5))
    if timeline.kind == "step":
        yield from (size for size in multiples if snapshot_count <= size * parameters.MAX_AUTO_SNAPSHOT_COUNT)
    is_explicit = not is_auto_window(network.provenance.options.snapshot)
    if is_explicit and snapshot_count <= parameters.MAX_AUTO_SNAPSHOT_COUNT:
        yield 1
    snapshot_seconds = get_snapshot_seconds(timeline)
    for unit, max_count in parameters.MAX_AUTO_PERIOD_COUNTS.items():
        unit_seconds = SECONDS_PER_UNIT[unit]
        if snapshot_seconds <= unit_seconds and snapshot_count * snapshot_seconds <= max_count * unit_seconds:
            yield unit
    yield from (f"{size} years" for size in multiples if size * SECONDS_PER_UNIT["year"] >= snapshot_seconds)


def _count_central_snapshots(network: Network) -> int:
    """Return the number of snapshots that the events span, without the outliers at each end."""
    counts = network.event_log.map_chunks(lambda chunk: chunk["snapshot"].value_counts()).collect()
    counts = counts.group_by("snapshot").agg(pl.col("count").cast(pl.Int64).sum()).sort("snapshot")
    event_count = pl.col("count")
    outlier_count = parameters.OUTLIER_EVENT_FRACTION * event_count.sum()
    central = counts.filter(event_count.cum_sum() > outlier_count, event_count.cum_sum(reverse=True) > outlier_count)
    return int(central["snapshot"][-1] - central["snapshot"][0] + 1)


def _compute_first_times(network: Network) -> pl.DataFrame:
    """Return the `time` of each node's first event, in no fixed order."""
    first_times = network.event_log.map_chunks(
        lambda chunk: chunk.select("members", "time").explode("members").group_by("members").min()
    )
    return first_times.collect().group_by("members").min().select("time")
