"""The table `tie_counts`, which every run stores so that its summaries have counts and times."""

import math
from collections.abc import Iterator
from functools import partial

import polars as pl

from tieframe.model.frames import aggregate_sorted
from tieframe.model.interactions import iter_interactions
from tieframe.model.meetings import BYTES_PER_INTERACTION, BYTES_PER_TIE, ENDPOINT_COLUMNS, SORTED_ENDPOINTS, Meetings
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable, SpillBuffer, append_to_partitions

_SHARD_MEMORY_SHARE = 0.25
"""The share of the memory for data that a shard of average size may take. Low node codes have more ties than others."""


def build_tie_counts(network: Network) -> ChunkedTable:
    """Return a lazy table with one row per tie, sorted by its endpoints.

    The columns are `source`, `target`, any labels, `interactions`, `total_weight`, `active_snapshots`,
    `first_snapshot` and `last_snapshot`.
    """
    return ChunkedTable(partial(_iter_tie_counts, network))


def _iter_tie_counts(network: Network) -> Iterator[pl.DataFrame]:
    """Yield the decoded chunks of `build_tie_counts`."""
    for meetings in _iter_meeting_shards(network):
        for chunk in ChunkedTable.from_slices(count_tie_meetings(meetings), network.limits.batch_rows):
            times = [network.decode_snapshots(chunk[name]).alias(name) for name in ("first_snapshot", "last_snapshot")]
            yield network.decode_pairs(chunk.with_columns(times))


def count_tie_meetings(meetings: Meetings) -> pl.DataFrame:
    """Return the integer-coded rows of `build_tie_counts`, in the order of `meetings.ties`."""
    totals = aggregate_sorted(
        meetings.rows,
        ENDPOINT_COLUMNS,
        pl.col("interactions").cast(pl.Int64).sum(),
        total_weight=pl.col("weight").cast(pl.Float64).sum(),
        first_snapshot=pl.first("snapshot"),
        last_snapshot=pl.last("snapshot"),
    )
    return totals.insert_column(totals.get_column_index("first_snapshot"), meetings.ties["active_snapshots"])


def _iter_meeting_shards(network: Network) -> Iterator[Meetings]:
    """Yield the meetings in ascending ranges of `source` that each fit in memory, as a streaming method's may not."""
    limits = network.limits
    required_bytes = network.counts["interactions"] * (BYTES_PER_INTERACTION + BYTES_PER_TIE)
    shard_count = math.ceil(required_bytes / (_SHARD_MEMORY_SHARE * limits.data_memory_bytes))
    if shard_count <= 1 or "encoded_meetings" in vars(network):
        yield network.encoded_meetings
        return
    node_count = network.nodes.height
    shards = [SpillBuffer(limits) for _ in range(shard_count)]
    shard_index = SORTED_ENDPOINTS["source"].cast(pl.Int64) * shard_count // node_count
    for events in network.event_log:
        for interactions in iter_interactions(events, limits):
            append_to_partitions(interactions, interactions.select(shard_index).to_series(), shards)
    for shard in shards:
        if shard.row_count:
            yield Meetings.from_interactions(
                shard.drain_chunks(), node_count, network.timeline.snapshot_count, limits.to_task_limits()
            )
