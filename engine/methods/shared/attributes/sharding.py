"""Partitioning of events by node, as a node's counts depend on its own events alone, and of tables by attribute."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import polars as pl

from tieframe.kernels.arrays import get_list_lengths
from tieframe.methods.shared.attributes import parameters
from tieframe.methods.shared.options import RolesOptions
from tieframe.model.network import Network
from tieframe.runtime import memory
from tieframe.runtime.chunked_table import ChunkedTable, SpillBuffer, append_to_partitions
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.progress import track_iterable

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class AttributedEvents:
    """The events to classify: `snapshot`, `sent`, `attributes`, and `members`, which may be any non-negative keys."""

    interaction_events: ChunkedTable
    singleton_events: ChunkedTable
    """One-member events. They add to a node's counts, but have no interaction."""

    @staticmethod
    def from_network(network: Network, options: RolesOptions) -> "AttributedEvents":
        """Return the events of `network`, with its one-member events only if `options.keep_solo` is set."""
        singleton_events = network.singleton_events if options.keep_solo else ChunkedTable(list)
        return AttributedEvents(network.ordered_log, singleton_events)

    @property
    def all_events(self) -> ChunkedTable:
        """The interaction events, followed by the one-member events."""
        return ChunkedTable(lambda: chain(self.interaction_events, self.singleton_events))

    @cached_property
    def triple_count(self) -> int:
        """The size of the work, in rows of (event, member, attribute)."""
        return sum(map(_count_triples, self.all_events))

    def map_chunks(self, transform: Callable[[pl.DataFrame], pl.DataFrame]) -> "AttributedEvents":
        """Return these events with `transform` applied lazily to every chunk of both tables."""
        return AttributedEvents(
            self.interaction_events.map_chunks(transform), self.singleton_events.map_chunks(transform)
        )


def _count_triples(events: pl.DataFrame) -> int:
    """Count the rows of (event, member, attribute), including the fixed cost of each member."""
    triples_per_member = get_list_lengths(events["attributes"]) + parameters.MEMBER_COST_IN_TRIPLES
    return int(get_list_lengths(events["members"]) @ triples_per_member)


def compute_shard_count(triple_count: int, limits: ResourceLimits, *, size_divisor: int = 1) -> int:
    """Return a number of shards at which one shard per thread fits in memory.

    Args:
        triple_count: The number of rows of (event, member, attribute).
        limits: The result is a multiple of its thread count, or 1 for a small input.
        size_divisor: Divides the maximum size of a shard, for work that is faster on small hash tables.
    """
    if triple_count < parameters.MIN_TRIPLES_TO_SPLIT and not limits.scheduler:
        return 1
    triples_per_shard = min(
        memory.get_available_memory(limits) // limits.thread_count // parameters.BYTES_PER_TRIPLE,
        parameters.MAX_TRIPLES_PER_SHARD // size_divisor,
    )
    shards_per_thread = max(math.ceil(triple_count / (triples_per_shard * limits.thread_count)), 1)
    logger.debug("Splitting %d triples into %d shards per thread", triple_count, shards_per_thread)
    return shards_per_thread * limits.thread_count


def build_member_shards(
    events: AttributedEvents, shard_count: int, limits: ResourceLimits, *, only_senders: bool
) -> list[SpillBuffer]:
    """Split the members of `events` into shards by `node % shard_count`.

    Returns:
        One row per member of an event: `member` and `event` (both numbered in input order), `node`, `snapshot`,
        `attributes`, any `period`, `step` and `conversation` of the events, and `credited`. With `only_senders`,
        `credited` is false for the recipients of an event that has a sender.
    """
    shards = [SpillBuffer(limits) for _ in range(shard_count)]
    member_offset = 0
    event_offset = 0
    is_first_member = pl.col("row").ne_missing(pl.col("row").shift())
    is_credited = ~pl.col("sent") | is_first_member | (not only_senders)
    for chunk in track_iterable(events.all_events, events.triple_count, _count_triples):
        members = chunk.select("sent", node="members").with_row_index("row").explode("node", empty_as_null=False)
        members = members.select("row", "node", credited=is_credited).with_row_index("member", member_offset)
        event_columns = chunk.select("snapshot", "^(period|step|conversation)$", "attributes").with_row_index(
            "event", event_offset
        )
        member_offset += members.height
        event_offset += chunk.height
        # An event's attributes are copied to its members after the split, so that they are copied once.
        for (shard_index,), shard_members in members.group_by(pl.col("node") % shard_count):
            shards[int(shard_index)].append(shard_members.drop("row").hstack(event_columns[shard_members["row"]]))
    return shards


class AttributeShards:
    """Named tables whose rows are split by `attribute % shard_count` as they are added."""

    def __init__(self, shard_count: int, limits: ResourceLimits) -> None:
        """Start with no tables."""
        self._shard_count = shard_count
        self._limits = limits
        self._shards_by_table: dict[str, list[SpillBuffer]] = {}
        self._empty_tables: dict[str, pl.DataFrame] = {}

    def add_rows(self, table_name: str, chunk: pl.DataFrame) -> None:
        """Append each row of `chunk` to its shard of the table `table_name`."""
        if table_name not in self._shards_by_table:
            self._shards_by_table[table_name] = [SpillBuffer(self._limits) for _ in range(self._shard_count)]
            self._empty_tables[table_name] = chunk.clear()
        shards = self._shards_by_table[table_name]
        shard_indices = chunk["attribute"] % self._shard_count
        if self._shard_count > parameters.MAX_SHARDS_FOR_FILTERING:
            append_to_partitions(chunk, shard_indices, shards)
            return
        for shard_index, shard in enumerate(shards):
            shard_rows = chunk.filter(shard_indices == shard_index)
            if shard_rows.height:
                shard.append(shard_rows)

    def get_shard_tables(self) -> list[dict[str, SpillBuffer]]:
        """Return the tables of each shard, by name."""
        return [
            {table_name: self._get_table(table_name, shard_index) for table_name in self._shards_by_table}
            for shard_index in range(self._shard_count)
        ]

    def _get_table(self, table_name: str, shard_index: int) -> SpillBuffer:
        """Return one shard of a table. A shard that received no row still has the columns."""
        shard = self._shards_by_table[table_name][shard_index]
        return shard if shard.row_count else SpillBuffer(self._limits, [self._empty_tables[table_name]])
