"""Known threads: a column of thread ids gives each event the time of its thread's first interaction."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from itertools import chain

import polars as pl

from tieframe.ingest.events.snapshots import EventTables
from tieframe.ingest.inference.columns import find_ignored_columns
from tieframe.model.column_mapping import UNUSED_ROLE, find_column_by_aliases
from tieframe.model.conversations import THREAD_START_COLUMN
from tieframe.model.input_schema import InputSchema
from tieframe.model.network import EXTRA_COLUMN_PREFIX
from tieframe.model.options import ReadOptions
from tieframe.model.timeline import compute_time_bounds
from tieframe.runtime.chunked_table import SpillBuffer, append_to_partitions
from tieframe.runtime.limits import ResourceLimits

logger = logging.getLogger(__name__)

_THREAD_COLUMN_ALIASES = ("thread", "threadid", "conversation", "conversationid")
_MIN_CHANNEL_EVENT_COUNT = 50
"""An id with this many events that spans over half of the log is a channel. With fewer, it may be a late reply."""
_BATCHES_PER_PARTITION = 2
"""The threads of a partition are grouped in memory, so its size is bounded relative to `ResourceLimits.batch_rows`."""


def add_thread_starts(tables: EventTables, limits: ResourceLimits, options: ReadOptions) -> EventTables:
    """Return `tables` with `THREAD_START_COLUMN` if an extra column holds thread ids. They may be drained.

    Only events with an interaction define a start, so that a saved network has the same starts when it is read again.
    The start is null for an event without a thread.
    """
    thread_column = _find_thread_column(next(iter(tables.events)).schema, options)
    if thread_column is None:
        return tables
    starts_by_chunk = _compute_thread_starts(tables, EXTRA_COLUMN_PREFIX + thread_column, limits)
    logger.info("Inferred has_known_threads=%s", starts_by_chunk is not None)
    if starts_by_chunk is None:
        return tables
    remaining_starts = iter(starts_by_chunk)

    def attach_starts(chunk: pl.DataFrame) -> pl.DataFrame:
        """Append the column to the next chunk, in the order of `_iter_thread_rows`."""
        column = chunk["time"].clear(chunk.height).alias(THREAD_START_COLUMN)
        for starts in next(remaining_starts).drain_chunks():
            column.scatter(starts["row"], starts["start"])
        return chunk.with_columns(column)

    events = SpillBuffer(limits, map(attach_starts, tables.events.drain_chunks()))
    singleton_events = SpillBuffer(limits, map(attach_starts, tables.singleton_events.drain_chunks()))
    return tables._replace(events=events, singleton_events=singleton_events)


def add_thread_role(schema: InputSchema, tables: EventTables, options: ReadOptions) -> InputSchema:
    """Return `schema` with the role "thread" for the column that `add_thread_starts` used, unless it has another."""
    dtypes = next(iter(tables.events)).schema
    thread_column = _find_thread_column(dtypes, options) if THREAD_START_COLUMN in dtypes else None
    files = dict(schema.files)
    for file_name, file in schema.files.items():
        if thread_column and file.column_roles.get(thread_column) == UNUSED_ROLE:
            files[file_name] = replace(file, column_roles={**file.column_roles, thread_column: "thread"})
    return replace(schema, files=files)


def _find_thread_column(dtypes: pl.Schema, options: ReadOptions) -> str | None:
    """Return the input's name for the extra column of thread ids among `dtypes`, or None."""
    names = [
        name.removeprefix(EXTRA_COLUMN_PREFIX)
        for name, dtype in dtypes.items()
        if name.startswith(EXTRA_COLUMN_PREFIX) and not dtype.is_nested()
    ]
    ignored_names = find_ignored_columns(names, options)
    return find_column_by_aliases((name for name in names if name not in ignored_names), _THREAD_COLUMN_ALIASES)


def _compute_thread_starts(tables: EventTables, thread_column: str, limits: ResourceLimits) -> list[SpillBuffer] | None:
    """Return, for each chunk of events, the `row` index and the `start` of those that are in a thread.

    Returns None if `thread_column` does not hold threads: no id has two events, or most events have one id, or most
    have ids that span over half of the log, as chat rooms do.
    """
    event_count = tables.events.row_count
    partition_count = 1 + event_count // (_BATCHES_PER_PARTITION * limits.batch_rows)
    partitions = [SpillBuffer(limits) for _ in range(partition_count)]
    starts_by_chunk = []
    for rows in _iter_thread_rows(tables, thread_column):
        append_to_partitions(rows, rows["thread"].hash() % partition_count, partitions)
        starts_by_chunk.append(SpillBuffer(limits))

    first_time, last_time = compute_time_bounds(tables.events)["time"].to_physical()
    is_long = pl.col("end") - pl.col("start") > timedelta(microseconds=(last_time - first_time) // 2)
    is_channel = is_long & (pl.col("event_count") >= _MIN_CHANNEL_EVENT_COUNT)
    max_thread_size = long_thread_event_count = 0
    for partition in (partition for partition in partitions if partition.row_count):
        threads = _summarize_threads(partition)
        max_thread_size = max(max_thread_size, threads.select(pl.max("event_count")).item() or 0)
        long_thread_event_count += int(threads.filter(is_long)["event_count"].sum())
        threads = threads.filter(~is_channel)
        for rows in partition.drain_chunks():
            starts = rows.join(threads, on="thread")
            append_to_partitions(starts.select("row", "start"), starts["chunk_index"], starts_by_chunk)
    if max_thread_size < 2 or 2 * max(max_thread_size, long_thread_event_count) > event_count:
        return None
    return starts_by_chunk


def _iter_thread_rows(tables: EventTables, thread_column: str) -> Iterator[pl.DataFrame]:
    """Yield, for each chunk of events and then of one-member events, the rows that have a `thread` id."""
    for chunk_index, chunk in enumerate(chain(tables.events, tables.singleton_events)):
        rows = chunk.select(
            "time",
            thread=pl.col(thread_column).cast(pl.String).str.strip_chars(),
            has_interaction=pl.col("members").list.len() > 1,
            chunk_index=pl.lit(chunk_index, pl.UInt32),
            row=pl.int_range(pl.len(), dtype=pl.UInt32),
        )
        yield rows.filter(pl.col("thread") != "")


def _summarize_threads(partition: SpillBuffer) -> pl.DataFrame:
    """Return one row per `thread`, with the `start`, `end` and `event_count` of its events with an interaction."""
    chunk_summaries = partition.map_chunks(
        lambda rows: (
            rows.filter("has_interaction")
            .group_by("thread")
            .agg(start=pl.min("time"), end=pl.max("time"), event_count=pl.len())
        )
    )
    return chunk_summaries.collect().group_by("thread").agg(pl.min("start"), pl.max("end"), pl.sum("event_count"))
