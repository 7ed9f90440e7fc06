"""An external sort of the event log by content: range partitioning, and then an in-memory sort of each partition."""

from collections.abc import Iterator

import polars as pl

from tieframe.kernels.arrays import number_key_runs
from tieframe.runtime.chunked_table import SpillBuffer, append_to_partitions
from tieframe.runtime.executor import map_in_threads
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.progress import track_iterable, track_stage, track_task

_LEADING_SORT_KEYS = (
    pl.col("snapshot"),
    pl.col("time").to_physical(),
    pl.col("members").list.get(0).alias("first_member"),
    pl.col("members").list.get(1).alias("second_member"),
)
"""Fixed-width keys that decide nearly every comparison."""
_MIN_PARTITION_ROWS = 1000
"""Smaller partitions would be dominated by their fixed cost."""
_SAMPLES_PER_PARTITION = 100
"""Enough sampled keys to give partitions of about equal size."""
_PARTITIONING_PROGRESS_WEIGHT = 0.5


def iter_sorted_events(event_log: SpillBuffer, limits: ResourceLimits) -> Iterator[pl.DataFrame]:
    """Yield the events in chunks, sorted by snapshot, time and members, and then by every other column."""
    first_chunk = next(iter(event_log))
    bytes_per_row = max(1, int(first_chunk.estimated_size()) // max(first_chunk.height, 1))
    partition_rows = max(_MIN_PARTITION_ROWS, min(limits.batch_rows // 2, 2 * limits.batch_bytes // bytes_per_row))
    if event_log.row_count <= partition_rows:
        yield _sort_event_chunk(event_log.collect())
        return
    boundaries = _sample_partition_boundaries(event_log, partition_rows)
    partitions = [SpillBuffer(limits) for _ in range(len(boundaries) + 1)]
    with track_task("sorting the events"):
        with track_stage("", _PARTITIONING_PROGRESS_WEIGHT):
            for chunk in track_iterable(event_log, event_log.row_count, len):
                partition_indices = boundaries.search_sorted(chunk.select(_LEADING_SORT_KEYS).to_struct())
                append_to_partitions(chunk, partition_indices, partitions)
        sorted_chunks = map_in_threads(
            lambda partition: _sort_event_chunk(partition.collect()), _drain_partitions(partitions), limits.thread_count
        )
        with track_stage("", 1 - _PARTITIONING_PROGRESS_WEIGHT):
            yield from track_iterable(sorted_chunks, event_log.row_count, len)


def _sample_partition_boundaries(event_log: SpillBuffer, partition_rows: int) -> pl.Series:
    """Return sorted structs of `_LEADING_SORT_KEYS` that split the log into ranges of about `partition_rows` rows."""
    stride = partition_rows // _SAMPLES_PER_PARTITION
    sample = event_log.map_chunks(lambda chunk: chunk.gather_every(stride).select(_LEADING_SORT_KEYS)).collect()
    sorted_sample = sample.sort(sample.columns)
    return sorted_sample.gather_every(_SAMPLES_PER_PARTITION, offset=_SAMPLES_PER_PARTITION - 1).to_struct()


def _drain_partitions(partitions: list[SpillBuffer]) -> Iterator[SpillBuffer]:
    """Yield the non-empty partitions, and remove each from the list so that it is freed once it is sorted."""
    while partitions:
        partition = partitions.pop(0)
        if partition.row_count:
            yield partition


def _sort_event_chunk(events: pl.DataFrame) -> pl.DataFrame:
    """Sort `events` in memory. Only rows with equal leading keys are compared on their wide columns."""
    events = events.rechunk()  # Gathering lists from several chunks is many times slower.
    snapshot, time, first_member, second_member = _LEADING_SORT_KEYS
    keys = events.select(
        time_key=snapshot.cast(pl.Int128) * 2**64 + time,
        member_key=first_member.cast(pl.Int64) * 2**32 + second_member,
    )
    # Two single-column sorts are much faster than one sort on all four keys.
    keys = keys.with_row_index("row").sort("member_key").sort("time_key", maintain_order=True)
    run_ids = keys.select(number_key_runs(["time_key", "member_key"])).to_series()
    tied_indices = (run_ids.eq_missing(run_ids.shift()) | run_ids.eq_missing(run_ids.shift(-1))).arg_true()
    tied_row_indices = keys["row"][tied_indices]

    tie_breakers = [name for name in ("members", "sent", "end", "attributes") if name in events]
    tie_breakers += sorted(set(events.columns) - {*tie_breakers, "snapshot", "time"})
    tied_events = events.select(tie_breakers)[tied_row_indices].with_columns(pl.col(pl.Categorical).cast(pl.String))
    tied_events = tied_events.with_columns(run=run_ids[tied_indices], row=tied_row_indices)
    sorted_row_indices = tied_events.sort("run", *tie_breakers)["row"]
    return events[keys["row"].scatter(tied_indices, sorted_row_indices)]
