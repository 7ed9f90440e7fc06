"""The null model for group events, which shuffles the members among the events of each snapshot.

Every event keeps its size and every node its number of events, so a large event is a clique in the null model as well.
"""

from dataclasses import dataclass

import numpy as np

from tieframe.kernels.arrays import (
    IntArray,
    compute_offsets,
    count_segment_successors,
    find_runs,
    get_segment_ids,
    is_run_start,
    iter_segment_pairs,
    sort_pairs,
    tile_with_offset,
)
from tieframe.kernels.keys import pack_tie_keys
from tieframe.kernels.unions import count_distinct_members

_MAX_SWAP_PASSES = 30
"""Bounds the repair of a shuffle. A node that still occurs twice in an event forms no pair with itself."""
_PAIR_BATCH_SIZE = 1 << 18


@dataclass(frozen=True)
class EventNullModel:
    """A sampler of shuffled event memberships.

    A slot is an index into `members`. Nodes are permuted among the slots of a pool: either the senders of one snapshot,
    or all its other members.
    """

    node_count: int
    # One item per event, sorted by snapshot.
    event_sizes: IntArray
    has_sender: IntArray
    snapshot: IntArray
    members: IntArray
    """The observed members of all events, concatenated. A sender is the first member of its event."""
    # One item per slot, sorted by pool.
    slots: IntArray
    slot_pools: IntArray
    slot_nodes: IntArray
    """The nodes of each pool in ascending order, so that a shuffle does not depend on the order of the input."""

    @staticmethod
    def from_events(
        node_count: int, members: IntArray, event_sizes: IntArray, has_sender: IntArray, snapshot: IntArray
    ) -> "EventNullModel":
        """Build the model from events that are sorted by snapshot, and their concatenated `members`."""
        pool_keys = np.repeat(snapshot.astype(np.int64) * 2, event_sizes)
        pool_keys[compute_offsets(event_sizes)[:-1]] += has_sender
        slot_nodes = sort_pairs(pool_keys, members)[1]
        pool_keys, slots = sort_pairs(pool_keys, np.arange(len(pool_keys), dtype=np.int32))
        slot_pools = np.cumsum(is_run_start(pool_keys)) - 1
        return EventNullModel(node_count, event_sizes, has_sender, snapshot, members, slots, slot_pools, slot_nodes)

    @property
    def replica_size(self) -> int:
        """The number of interactions in a replica."""
        sizes = self.event_sizes
        return int(np.where(self.has_sender, sizes - 1, sizes * (sizes - 1) // 2).sum())

    def tile_copies(self, copy_count: int) -> "EventNullModel":
        """Return the model of `copy_count` copies of the network, which share no node and no pool."""
        pool_count = int(self.slot_pools[-1]) + 1
        return EventNullModel(
            node_count=copy_count * self.node_count,
            event_sizes=np.tile(self.event_sizes, copy_count),
            has_sender=np.tile(self.has_sender, copy_count),
            snapshot=np.tile(self.snapshot, copy_count),
            members=tile_with_offset(self.members, copy_count, self.node_count),
            slots=tile_with_offset(self.slots, copy_count, len(self.slots)),
            slot_pools=tile_with_offset(self.slot_pools, copy_count, pool_count),
            slot_nodes=tile_with_offset(self.slot_nodes, copy_count, self.node_count),
        )

    def compute_ties(self, members: IntArray) -> tuple[IntArray, IntArray, IntArray]:
        """Compute the ties that result if the events have these `members`.

        Returns:
            The sorted tie keys, each tie's number of active snapshots, and its number of co-members: the other nodes
            that were in a group event with both endpoints.
        """
        keys, events = sort_pairs(*self.compute_pairs(members))
        tie_starts, interaction_counts = find_runs(keys)
        if len(keys):
            active_snapshots = np.add.reduceat(
                is_run_start(keys, self.snapshot.take(events)), tie_starts, dtype=np.int32
            )
        else:
            active_snapshots = np.empty_like(keys)
        is_in_group = (~self.has_sender & (self.event_sizes > 2)).take(events)
        co_member_counts = np.zeros(len(tie_starts), np.int32)
        if is_in_group.any():
            tie_indices = get_segment_ids(interaction_counts)[is_in_group]
            run_starts, event_counts = find_runs(tie_indices)
            union_sizes = count_distinct_members(
                events[is_in_group], event_counts, members, self.event_sizes, self.node_count
            )
            co_member_counts[tie_indices.take(run_starts)] = union_sizes - 2  # Without the two endpoints.
        return keys.take(tie_starts), active_snapshots, co_member_counts

    def compute_pairs(self, members: IntArray) -> tuple[IntArray, IntArray]:
        """Return the tie key and the event index of each interaction that results if the events have `members`."""
        partner_counts = count_segment_successors(self.event_sizes)
        slot_events = get_segment_ids(self.event_sizes).astype(np.int32)
        # The recipients of a sender do not interact with each other.
        partner_counts[np.repeat(self.has_sender, self.event_sizes) & ~is_run_start(slot_events)] = 0
        key_chunks = []
        event_chunks = []
        for source_slots, target_slots in iter_segment_pairs(partner_counts, _PAIR_BATCH_SIZE):
            source, target = members.take(source_slots), members.take(target_slots)
            is_pair = source != target
            key_chunks.append(pack_tie_keys(source, target, self.node_count)[is_pair])
            event_chunks.append(slot_events.take(source_slots)[is_pair])
        return np.concatenate(key_chunks), np.concatenate(event_chunks)

    def shuffle_members(self, rng: np.random.Generator) -> IntArray:
        """Return `members`, permuted within each pool.

        A node that occurs twice in one event is swapped with the node in a random slot of the same pool.
        """
        order = rng.permutation(len(self.slot_pools)).astype(np.int32)
        order = order[sort_pairs(self.slot_pools[order], np.arange(len(order), dtype=np.int32))[1]]
        nodes = self.slot_nodes[order]
        slot_events = get_segment_ids(self.event_sizes)[self.slots]
        pool_starts, pool_sizes = find_runs(self.slot_pools)
        unchecked = np.arange(len(nodes), dtype=np.int32)
        for _ in range(_MAX_SWAP_PASSES):
            keys, indices = sort_pairs(slot_events[unchecked] * self.node_count + nodes[unchecked], unchecked)
            duplicates = indices[~is_run_start(keys)]
            if not len(duplicates):
                break
            pools = self.slot_pools[duplicates]
            partners = pool_starts[pools] + rng.integers(pool_sizes[pools])
            # Swaps that share a slot would copy a node, so they are deferred to the next pass.
            swap_counts = np.bincount(np.concatenate([duplicates, partners]), minlength=len(nodes))
            is_disjoint = (swap_counts[duplicates] == 1) & (swap_counts[partners] == 1)
            left, right = duplicates[is_disjoint], partners[is_disjoint]
            nodes[left], nodes[right] = nodes[right], nodes[left]
            is_event_affected = np.zeros(len(self.event_sizes), np.bool_)
            is_event_affected[slot_events[swap_counts > 0]] = True
            unchecked = np.flatnonzero(is_event_affected[slot_events]).astype(np.int32)
        members = np.empty_like(nodes)
        members[self.slots] = nodes
        return members
