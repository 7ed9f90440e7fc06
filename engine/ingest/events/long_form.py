"""Grouping of rows of one member each into events: by event id, or by place and snapshot."""

from collections.abc import Iterable, Iterator

import polars as pl

from tieframe.core.errors import InputError
from tieframe.ingest.entities.encoding import MISSING_CODE
from tieframe.ingest.events.context import ROW_COUNT_COLUMN, EventContext
from tieframe.model.diagnostics import DiagnosticCode
from tieframe.model.timeline import Timeline
from tieframe.runtime.chunked_table import SpillBuffer, append_to_partitions

_LIST_COLUMNS = ("members", "tokens", "tags")
_LOCATION_COLUMNS = ("origin", "number")
# A partition is grouped in memory, so its size is bounded relative to `ResourceLimits.batch_rows`.
_BATCHES_PER_PARTITION = 2


def group_rows_by_event(chunks: Iterable[pl.DataFrame], context: EventContext) -> Iterator[pl.DataFrame]:
    """Yield chunks with one row per event id, or raise `InputError` if the rows of an event disagree on its time."""
    for partition in _partition_by_key(chunks, DiagnosticCode.EMPTY_EVENT_ID, context):
        event_time = pl.col("time").drop_nulls().first().over("key")
        has_conflict = partition.select(pl.col("time") != event_time).to_series()
        if has_conflict.any():
            location = context.make_row_locator(partition)(has_conflict.arg_max() or 0)
            raise InputError(
                f"{location}: an earlier row gives this event another time. Each event needs one time and a unique "
                "id. For a thread or a place, pass --place instead of --event."
            )
        if "is_sender" in partition:
            partition = _sort_senders_first(partition, context)
        yield _aggregate_rows(partition, ["key"])


def group_visits_by_snapshot(
    chunks: Iterable[pl.DataFrame], timeline: Timeline, context: EventContext
) -> Iterator[pl.DataFrame]:
    """Yield chunks with one event per place and snapshot that has several visitors, at the time of its first visit."""
    for visits in _partition_by_key(chunks, DiagnosticCode.EMPTY_PLACE, context):
        visits = visits.with_columns(snapshot=timeline.compute_snapshot_ranges(context.limits, visits)["first"])
        is_isolated = pl.col("members").list.first().n_unique().over("key", "snapshot") == 1
        visits = context.drop_rows(visits, visits.select(is_isolated).to_series(), DiagnosticCode.ISOLATED_VISIT)
        if visits.height:
            yield _aggregate_rows(visits, ["key", "snapshot"]).drop("snapshot")


def build_merge_aggregations(columns: Iterable[str]) -> list[pl.Expr]:
    """Return the aggregations that merge several staged rows into one.

    Lists are concatenated, and the location is that of the first row. Any other column takes its minimum, so that the
    result does not depend on row order.
    """
    aggregations = []
    for name in columns:
        if name in _LIST_COLUMNS:
            aggregations.append(pl.col(name).explode(keep_nulls=False, empty_as_null=False))
        elif name == ROW_COUNT_COLUMN:
            aggregations.append(pl.col(name).sum())
        elif name in _LOCATION_COLUMNS:
            aggregations.append(pl.col(name).first())
        else:
            aggregations.append(pl.col(name).drop_nulls().sort().first())
    return aggregations


def _sort_senders_first(partition: pl.DataFrame, context: EventContext) -> pl.DataFrame:
    """Return `partition` with each event's sender first and without `is_sender`, which is null if it does not apply.

    An event that lacks its sender starts with `MISSING_CODE`, so that its recipients do not interact with each other.

    Raises:
        InputError: An event has several senders.
    """
    is_sender = pl.col("is_sender")
    partition = partition.sort(is_sender, descending=True, maintain_order=True)
    sender_count = pl.col("members").list.first().filter(is_sender).n_unique().over("key")
    has_several_senders = partition.select(is_sender & (sender_count > 1)).to_series()
    if has_several_senders.any():
        raise InputError(
            f"{context.make_row_locator(partition)(has_several_senders.arg_max() or 0)}: this event has several "
            "senders. Give each message its own id, or pass --ignore-columns with the column of roles."
        )
    lacks_sender = pl.col("key").is_first_distinct() & ~is_sender
    padded_members = pl.concat_list(pl.lit(MISSING_CODE, pl.Int32), "members")
    members = pl.when(lacks_sender).then(padded_members).otherwise("members")
    return partition.with_columns(members=members, sent=is_sender.is_not_null()).drop("is_sender")


def _partition_by_key(
    chunks: Iterable[pl.DataFrame], empty_key_code: DiagnosticCode, context: EventContext
) -> Iterator[pl.DataFrame]:
    """Partition the rows by their final `key`, so that each partition fits in memory and has all rows of its keys.

    Rows without a member are dropped, and so are rows without a key, which count under `empty_key_code`.
    """
    _, key_by_code = context.build_key_codes()
    partition_count = 1 + context.staged_row_count // (_BATCHES_PER_PARTITION * context.limits.batch_rows)
    partitions = [SpillBuffer(context.limits) for _ in range(partition_count)]
    for chunk in chunks:
        chunk = chunk.with_columns(key=key_by_code[chunk["key"].to_numpy()])
        chunk = context.drop_rows(chunk, chunk["key"] == MISSING_CODE, empty_key_code)
        chunk = context.drop_rows(chunk, chunk["members"].list.first() == MISSING_CODE, DiagnosticCode.EMPTY_MEMBER)
        append_to_partitions(chunk, chunk["key"] % partition_count, partitions)
    return (pl.concat(partition.drain_chunks()) for partition in partitions if partition.row_count)


def _aggregate_rows(partition: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Merge the rows that share `keys`, and return the groups in input order."""
    aggregations = build_merge_aggregations(name for name in partition.columns if name not in keys)
    return partition.group_by(keys).agg(*aggregations, pl.len().alias(ROW_COUNT_COLUMN)).sort(_LOCATION_COLUMNS)
