"""The conversation time: how long one exchange keeps a pair active. The estimator is in `sql/conversations.sql`."""

from dataclasses import dataclass

import polars as pl

from tieframe.model.durations import SECONDS_PER_UNIT
from tieframe.model.interactions import INTERACTION_COUNT, drop_continuation_rows, iter_interactions
from tieframe.model.meetings import SORTED_ENDPOINTS
from tieframe.model.timeline import Timeline
from tieframe.runtime.chunked_table import ChunkedTable
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.session import run_query

THREAD_START_COLUMN = "thread_start"
"""In the event log of an input with known threads: the time of the first event of each event's thread."""
_MAX_SAMPLED_INTERACTIONS = 500_000
"""Beyond this, the estimate uses a sample of the pairs. Its error is far below the width of a range of lags."""
_MAX_SNAPSHOT_SECONDS = 31 * SECONDS_PER_UNIT["day"]
"""In longer snapshots the estimate is always one step, so it is not computed."""
_HASH_MULTIPLIERS = (2_654_435_761, 40_503)
_HASH_MODULUS = 2**31 - 1


@dataclass(frozen=True)
class Conversation:
    """The estimated length of a conversation."""

    length: int
    """In steps, which are non-empty snapshots. Meetings of a pair that are fewer steps apart are not independent."""
    steps: pl.DataFrame
    """One row per non-empty snapshot, in order: `snapshot` and `step`."""


def get_snapshot_seconds(timeline: Timeline) -> int:
    """Return the mean length of a snapshot. A precomputed step counts as one second."""
    return timeline.units_per_snapshot * SECONDS_PER_UNIT[timeline.unit]


def collapse_spans_and_threads(events: pl.DataFrame, timeline: Timeline, limits: ResourceLimits) -> pl.DataFrame:
    """Return a chunk of an event log with each span, and each known thread, in its first snapshot alone."""
    events = drop_continuation_rows(events)
    if THREAD_START_COLUMN not in events:
        return events
    return events.with_columns(snapshot=compute_thread_snapshots(events, timeline, limits))


def compute_thread_snapshots(events: pl.DataFrame, timeline: Timeline, limits: ResourceLimits) -> pl.Series:
    """Return the snapshot in which each event's thread started. `events` must have `THREAD_START_COLUMN`."""
    starts = events.select(time=pl.coalesce(THREAD_START_COLUMN, "time"))
    first_snapshots = timeline.compute_snapshot_ranges(limits, starts)["first"]
    # A thread may have started before the timeline, with a one-member event or before --since.
    return first_snapshots.clip(0, timeline.snapshot_count - 1).cast(pl.Int32)


def estimate_conversation(event_log: ChunkedTable, timeline: Timeline, limits: ResourceLimits) -> Conversation:
    """Estimate the conversation length of `event_log` with `tf_conversation_length`, without holding all its pairs."""
    snapshots = event_log.map_chunks(lambda chunk: chunk.select("snapshot").unique()).collect()
    steps = run_query(limits, "FROM tf_steps('snapshots') ORDER BY step", snapshots=snapshots)
    snapshot_seconds = get_snapshot_seconds(timeline)
    if snapshot_seconds > _MAX_SNAPSHOT_SECONDS:
        return Conversation(1, steps)
    meetings = _sample_meetings(event_log, limits).join(steps, on="snapshot")
    query = f"FROM tf_conversation_length('meetings', {snapshot_seconds})"
    return Conversation(run_query(limits, query, meetings=meetings).item(), steps)


def _sample_meetings(event_log: ChunkedTable, limits: ResourceLimits) -> pl.DataFrame:
    """Return the distinct `source`, `target` and `snapshot` of all pairs, or of a fixed hash sample of them."""
    interaction_count = sum(chunk.select(INTERACTION_COUNT.sum()).item() for chunk in event_log)
    sampling_interval = interaction_count // _MAX_SAMPLED_INTERACTIONS + 1
    source_term, target_term = (
        pl.col(endpoint).cast(pl.Int64) * multiplier
        for endpoint, multiplier in zip(SORTED_ENDPOINTS, _HASH_MULTIPLIERS, strict=True)
    )
    is_sampled = (source_term + target_term) % _HASH_MODULUS % sampling_interval == 0
    batches = (batch for chunk in event_log for batch in iter_interactions(chunk, limits))
    return pl.concat(batch.select("snapshot", **SORTED_ENDPOINTS).filter(is_sampled) for batch in batches).unique()
