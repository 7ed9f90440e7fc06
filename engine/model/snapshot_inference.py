"""Implements --snapshot auto: infers the snapshot unit from the event times and the conversation time."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

import polars as pl

from tieframe.model.conversations import estimate_conversation, get_snapshot_seconds
from tieframe.model.durations import SECONDS_PER_UNIT, parse_snapshot
from tieframe.model.interactions import INTERACTION_COUNT, iter_member_pairs
from tieframe.model.mass_events import MAX_ALWAYS_ORDINARY_SIZE
from tieframe.model.meetings import SORTED_ENDPOINTS
from tieframe.model.structure import compute_conversation_seconds
from tieframe.model.timeline import TimeKind, Timeline, build_timeline, compute_time_bounds, select_time_columns
from tieframe.runtime.chunked_table import ChunkedTable
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.session import run_query

logger = logging.getLogger(__name__)

TARGET_SNAPSHOT_COUNT = 15
"""A unit with this many non-empty snapshots is fine enough."""
MIN_SNAPSHOT_COUNT = 7
"""This many suffice if the next finer unit has more than `MAX_FINER_SNAPSHOT_COUNT`."""
MAX_FINER_SNAPSHOT_COUNT = 150
_MIN_SNAPSHOT_GROWTH = 1.5
"""A mostly empty unit must multiply the non-empty snapshots by this factor, or it separates too few events."""
_MIN_OUTLIER_EVENT_COUNT = 5
"""With fewer events, no time is treated as an outlier."""
# The central range of the times, relative to which outliers are defined.
_LOWER_TIME_QUANTILE = 0.05
_UPPER_TIME_QUANTILE = 0.95
_UPPER_END_QUANTILE = 0.9
_SAMPLE_ROWS_PER_CHUNK = 5000
_CALENDAR_UNITS = ("year", "month", "week", "day", "hour", "minute")
_RELATIVE_UNITS = (*_CALENDAR_UNITS, "second")

MIN_COARSENED_CONVERSATION_LENGTH = 4
"""If a conversation fills this many snapshots, they measure its length and not how often a pair meets."""
_MIN_STEPS_FOR_COARSENING = 10 * MIN_COARSENED_CONVERSATION_LENGTH
"""`tf_conversation_length` is at most a tenth of the non-empty snapshots."""
_CONVERSATION_UNITS = (
    *(f"{count} minutes" for count in (5, 15, 30)),
    *(f"{count} hours" for count in (1, 2, 3, 6, 12)),
    *(f"{count} days" for count in (1, 2, 3)),
    "week",
)
_MIN_CONVERSATION_FRACTION = 0.75
"""A unit holds about one conversation if it is at least this fraction of it. The estimate is rounded up."""
_MAX_SAMPLED_MEETINGS = 200_000
"""Beyond about this many, the conversation length is estimated on a sample of the pairs."""
_MAX_SAMPLED_SPAN_LENGTH = 10_000
"""In snapshots. A longer span is truncated in the sample, so that one wrong end time cannot exhaust the memory."""


def infer_event_timeline(
    snapshot: str, kind: TimeKind, timezone: str | None, events: ChunkedTable, limits: ResourceLimits
) -> Timeline:
    """Return the timeline of `infer_snapshot_unit`, or for "auto" a coarser one if a conversation fills many snapshots.

    `events` has `members` and `sent` besides the times, and one row per span.
    """
    timeline = infer_snapshot_unit(snapshot, kind, timezone, events, limits)
    snapshot_seconds = get_snapshot_seconds(timeline)
    # The estimate is limited to about a week, so with a longer unit than a day it is under the minimum length.
    if parse_snapshot(snapshot) or kind == "step" or snapshot_seconds > SECONDS_PER_UNIT["day"]:
        return timeline
    counter = _SnapshotCounter(events.map_chunks(select_time_columns), limits)
    if counter.count_non_empty_up_to(timeline, _MIN_STEPS_FOR_COARSENING) < _MIN_STEPS_FOR_COARSENING:
        return timeline
    conversation_seconds = _estimate_long_conversation_seconds(timeline, events, limits)
    for unit in _CONVERSATION_UNITS:
        if get_snapshot_seconds(timeline) >= _MIN_CONVERSATION_FRACTION * conversation_seconds:
            break
        candidate = build_timeline(unit, kind, timezone)
        if get_snapshot_seconds(candidate) <= snapshot_seconds:
            continue
        if counter.count_non_empty_up_to(candidate, MIN_SNAPSHOT_COUNT) < MIN_SNAPSHOT_COUNT:
            break
        timeline = candidate
        logger.info("Coarsened the snapshot unit to %s, as a conversation lasts %d s", unit, conversation_seconds)
    return timeline


def _estimate_long_conversation_seconds(timeline: Timeline, events: ChunkedTable, limits: ResourceLimits) -> int:
    """Return the conversation time, or 0 if it is under `MIN_COARSENED_CONVERSATION_LENGTH` snapshots of `timeline`."""
    sample_chunks = list(filter(len, _iter_sampled_meetings(timeline, events, limits)))
    if not sample_chunks:
        return 0
    pair_events = pl.concat(sample_chunks).select("snapshot", members=pl.concat_list("source", "target"), sent=False)
    conversation = estimate_conversation(ChunkedTable.from_frame(pair_events), timeline, limits)
    if conversation.length < MIN_COARSENED_CONVERSATION_LENGTH:
        return 0
    return compute_conversation_seconds(conversation, timeline)


def _iter_sampled_meetings(timeline: Timeline, events: ChunkedTable, limits: ResourceLimits) -> Iterator[pl.DataFrame]:
    """Yield the `source`, `target` and `snapshot` number of the meetings of a hash sample of the pairs.

    The sample depends on neither the order of the rows nor whether a message has a row per recipient. Large groups are
    excluded, as a few of them would outweigh all other pairs. A span counts in each snapshot that it overlaps, because
    it raises a tie's persistence as a burst does.
    """
    is_included = pl.col("sent") | (pl.col("members").list.len() <= MAX_ALWAYS_ORDINARY_SIZE)
    events = events.map_chunks(lambda chunk: chunk.select("members", "sent", "time", "^end$").filter(is_included))
    span_seconds = (pl.max_horizontal("time", "^end$") - pl.col("time")).dt.total_seconds()
    span_length = (span_seconds // get_snapshot_seconds(timeline) + 1).clip(1, _MAX_SAMPLED_SPAN_LENGTH)
    meeting_count = sum(chunk.select((INTERACTION_COUNT * span_length).sum()).item() for chunk in events)
    pair_key = pl.col("source").cast(pl.Int64) * 2**32 + pl.col("target")
    is_sampled = pair_key.hash() % (meeting_count // _MAX_SAMPLED_MEETINGS + 1) == 0
    first_snapshot = pl.col("first")
    end_snapshot = (pl.col("last") + 1).clip(first_snapshot + 1, first_snapshot + _MAX_SAMPLED_SPAN_LENGTH)
    for chunk in filter(len, events):
        for pairs in iter_member_pairs(chunk, limits):
            pairs = pairs.select("row", **SORTED_ENDPOINTS).filter(is_sampled)
            ranges = timeline.compute_snapshot_ranges(limits, select_time_columns(chunk)[pairs["row"]])
            meetings = pairs.hstack(ranges).select("source", "target", snapshot=pl.int_ranges("first", end_snapshot))
            yield meetings.explode("snapshot", empty_as_null=False).unique()


def infer_snapshot_unit(
    snapshot: str, kind: TimeKind, timezone: str | None, events: ChunkedTable, limits: ResourceLimits
) -> Timeline:
    """Return the timeline for the --snapshot value `snapshot`, not yet fitted to the time range of the events.

    For "auto", the unit is the coarsest candidate that `_SnapshotCounter.should_keep_unit` accepts, or else the finest.
    """
    if parse_snapshot(snapshot):
        return build_timeline(snapshot, kind, timezone)
    if kind in ("year", "step"):
        return build_timeline(kind, kind, timezone)
    counter = _SnapshotCounter(_trim_time_outliers(events.map_chunks(select_time_columns)), limits)
    units = _RELATIVE_UNITS if kind == "relative" else _CALENDAR_UNITS
    timeline, *finer_timelines = (build_timeline(unit, kind, timezone) for unit in units)
    for finer_timeline in finer_timelines:
        if counter.should_keep_unit(timeline, finer_timeline):
            break
        timeline = finer_timeline
    logger.info("Inferred the snapshot unit: %s", timeline.name)
    return timeline


def _trim_time_outliers(times: ChunkedTable) -> ChunkedTable:
    """Drop the times that are farther from the central 90% than that range is long, and clip spans to the rest."""
    first_time, last_time = compute_time_bounds(times)["time"]
    third = (last_time - first_time) / 3
    time = pl.col("time")
    counts = times.map_chunks(
        lambda chunk: chunk.select(
            total=pl.len(), early=(time < first_time + third).sum(), late=(time > last_time - third).sum()
        )
    )
    total_count, early_count, late_count = counts.collect().sum().row(0)
    # If each outer third has over a tenth of the times, there can be no outlier and the quantiles are not needed.
    if total_count < _MIN_OUTLIER_EVENT_COUNT or min(early_count, late_count) > total_count / 10 + 1:
        return times
    microseconds = times.collect().select(pl.all().to_physical())
    central_range = microseconds.select(
        lower=time.quantile(_LOWER_TIME_QUANTILE, "higher"),
        upper=pl.max_horizontal(
            time.quantile(_UPPER_TIME_QUANTILE, "lower"), pl.col("^end$").quantile(_UPPER_END_QUANTILE, "lower")
        ),
    )
    lower, upper = central_range.cast(pl.Int64).row(0)
    if lower >= upper:
        return times
    inliers = pl.concat(
        column.filter(column.is_between(2 * lower - upper, 2 * upper - lower)).alias("time") for column in microseconds
    )
    since, until = pl.Series([inliers.min(), inliers.max()]).cast(pl.Datetime("us"))
    return times.map_chunks(lambda chunk: _clip_times(chunk, since, until))


def _clip_times(times: pl.DataFrame, since: datetime, until: datetime) -> pl.DataFrame:
    """Keep the rows that overlap [`since`, `until`], and clip their `time` and any `end` to that range."""
    return times.filter(pl.col("time") <= until, pl.last() >= since).select(pl.all().clip(since, until))


@dataclass
class _SnapshotCounter:
    """Counts the snapshots of candidate timelines. A sample is used where it gives the same decision as all times."""

    times: ChunkedTable
    limits: ResourceLimits
    _non_empty_count_cache: dict[tuple[Timeline, ChunkedTable], int] = field(default_factory=dict)
    _span_cache: dict[Timeline, int] = field(default_factory=dict)

    @cached_property
    def _sample_and_full_tables(self) -> list[ChunkedTable]:
        """A sample of the times, followed by all times unless the sample is complete."""
        sample = self.times.map_chunks(
            lambda chunk: chunk.gather_every(1 + chunk.height // _SAMPLE_ROWS_PER_CHUNK)
        ).collect()
        # A chunk that is subsampled keeps at least this many rows.
        is_complete = sample.height < _SAMPLE_ROWS_PER_CHUNK // 2
        return [ChunkedTable.from_frame(sample)] if is_complete else [ChunkedTable.from_frame(sample), self.times]

    @cached_property
    def _time_bounds(self) -> pl.DataFrame:
        """The first and the last instant, as two rows of `time`."""
        return compute_time_bounds(self.times)

    def should_keep_unit(self, timeline: Timeline, finer_timeline: Timeline) -> bool:
        """Return whether `timeline` is preferable to `finer_timeline`, which has the next finer unit."""
        non_empty_count = self.count_non_empty_up_to(timeline, TARGET_SNAPSHOT_COUNT)
        if non_empty_count >= TARGET_SNAPSHOT_COUNT:
            return True
        if timeline.name not in ("week", "7 days") and self._is_aligned_to_unit(timeline):
            return True
        if non_empty_count == 1:
            return False
        # A unit is too fine if under a tenth of its snapshots are non-empty, or under half with too little growth.
        spanned_count = self._count_spanned_snapshots(finer_timeline)
        min_finer_count = max(spanned_count / 10, min(spanned_count / 2, _MIN_SNAPSHOT_GROWTH * non_empty_count))
        if self.count_non_empty_up_to(finer_timeline, min_finer_count) < min_finer_count:
            return True
        return (
            non_empty_count >= MIN_SNAPSHOT_COUNT
            and self.count_non_empty_up_to(finer_timeline, MAX_FINER_SNAPSHOT_COUNT + 1) > MAX_FINER_SNAPSHOT_COUNT
        )

    def _count_spanned_snapshots(self, timeline: Timeline) -> int:
        """Return the number of snapshots from the first time to the last, including empty ones."""
        if timeline not in self._span_cache:
            first, last = timeline.compute_snapshot_ranges(self.limits, self._time_bounds)["first"]
            self._span_cache[timeline] = last - first + 1
        return self._span_cache[timeline]

    def count_non_empty_up_to(self, timeline: Timeline, threshold: float) -> int:
        """Return the number of non-empty snapshots, or a lower bound on it that is at least `threshold`."""
        *samples, full_table = self._sample_and_full_tables
        for sample in samples:
            sample_count = self._count_non_empty_snapshots(timeline, sample)
            if sample_count >= threshold or sample_count == self._count_spanned_snapshots(timeline):
                return sample_count
        return self._count_non_empty_snapshots(timeline, full_table)

    def _count_non_empty_snapshots(self, timeline: Timeline, times: ChunkedTable) -> int:
        """Return the size of the union of the snapshot ranges of `times`."""
        if (timeline, times) not in self._non_empty_count_cache:
            ranges = times.map_chunks(lambda chunk: timeline.compute_snapshot_ranges(self.limits, chunk).unique())
            sorted_ranges = ranges.collect().sort("first")
            # Each range adds the snapshots that no preceding range covers.
            new_count = pl.col("last") - pl.max_horizontal(pl.col("first") - 1, pl.col("last").cum_max().shift())
            self._non_empty_count_cache[timeline, times] = int(sorted_ranges.select(new_count.clip(0).sum()).item())
        return self._non_empty_count_cache[timeline, times]

    def _is_aligned_to_unit(self, timeline: Timeline) -> bool:
        """Return whether every time is the first microsecond of a snapshot, so that a finer unit adds nothing."""
        local_time = timeline.build_local_time_sql("time")
        snapshot = timeline.build_snapshot_number_sql(local_time)
        preceding_snapshot = timeline.build_snapshot_number_sql(f"{local_time} - INTERVAL 1 MICROSECOND")
        unaligned_query = f"FROM times WHERE {snapshot} = {preceding_snapshot} LIMIT 1"
        return not any(
            run_query(self.limits, unaligned_query, times=chunk).height
            for table in self._sample_and_full_tables
            for chunk in table
        )
