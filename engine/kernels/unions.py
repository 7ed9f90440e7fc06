"""Counting of the distinct members in each of many sets of events."""

from typing import Any

import numpy as np

from tieframe.kernels.arrays import IntArray, compute_offsets, concatenate_ranges, get_segment_ids, iter_slices_by_cost

_MAX_BITSET_WORDS = 1 << 23
"""Limits the bitsets of all events to 64 MB."""
_MAX_WORDS_PER_MEMBER = 3
"""A bitset is faster than a list of members as long as it is not much longer."""
_MAX_EVENTS_PER_SET = 256
"""The bitset algorithm takes one interpreter step per event of the largest set."""
_SET_BATCH_SIZE = 4096
_MAX_PRODUCT_ENTRIES = 1 << 23
"""Bounds the memory of one sparse product."""


def count_distinct_members(
    events: IntArray, set_sizes: IntArray, members: IntArray, event_sizes: IntArray, node_count: int
) -> IntArray:
    """Return, for each set of events, the size of the union of their members.

    Args:
        events: The event indices of all sets, concatenated.
        set_sizes: The number of events in each set.
        members: The node codes of all events, concatenated.
        event_sizes: The number of members of each event.
        node_count: An exclusive upper bound on the node codes.

    >>> members, event_sizes = np.array([0, 1, 2, 2, 3]), np.array([3, 2])
    >>> count_distinct_members(np.array([0, 0, 1]), np.array([1, 2]), members, event_sizes, 4).tolist()
    [3, 4]
    """
    set_starts = compute_offsets(set_sizes)[:-1]
    union_sizes = event_sizes.take(events.take(set_starts))
    multi_event_sets = np.flatnonzero(set_sizes > 1)
    if len(multi_event_sets):
        word_count = len(event_sizes) * -(-node_count // 64)
        max_word_count = min(_MAX_WORDS_PER_MEMBER * len(members), _MAX_BITSET_WORDS)
        use_bitsets = word_count <= max_word_count and set_sizes.max() <= _MAX_EVENTS_PER_SET
        count_members = _count_with_bitsets if use_bitsets else _count_with_sparse_product
        union_sizes[multi_event_sets] = count_members(
            events, set_starts[multi_event_sets], set_sizes[multi_event_sets], members, event_sizes, node_count
        )
    return union_sizes


def _count_with_bitsets(
    events: IntArray,
    set_starts: IntArray,
    set_sizes: IntArray,
    members: IntArray,
    event_sizes: IntArray,
    node_count: int,
) -> IntArray:
    """Count each set's members as the set bits in the union of its events' bitsets. `set_starts` indexes `events`."""
    word_count = -(-node_count // 64)
    members = members.astype(np.int64)
    words = np.zeros(len(event_sizes) * word_count, np.uint64)
    np.bitwise_or.at(
        words, get_segment_ids(event_sizes) * word_count + (members >> 6), (1 << (members & 63)).view(np.uint64)
    )
    bitsets = words.reshape(-1, word_count)
    ones = np.ones(word_count, np.float32)
    union_sizes = np.empty(len(set_starts), np.int32)
    # In descending order of size, the sets that have a further event are always a prefix of the batch.
    order = np.argsort(-set_sizes, kind="stable")
    for batch_start in range(0, len(order), _SET_BATCH_SIZE):
        batch = order[batch_start : batch_start + _SET_BATCH_SIZE]
        starts, sizes = set_starts[batch], set_sizes[batch]
        unions = bitsets.take(events.take(starts), axis=0)
        for offset in range(1, sizes[0]):
            prefix_length = np.count_nonzero(sizes > offset)
            unions[:prefix_length] |= bitsets.take(events.take(starts[:prefix_length] + offset), axis=0)
        union_sizes[batch] = np.bitwise_count(unions).astype(np.float32) @ ones
    return union_sizes


def _count_with_sparse_product(
    events: IntArray,
    set_starts: IntArray,
    set_sizes: IntArray,
    members: IntArray,
    event_sizes: IntArray,
    node_count: int,
) -> IntArray:
    """Count each set's members as the entries in its row of the product (sets x events) (events x nodes)."""
    # All pairs of a recurring member set have the same events, so equal sets are found by hash and counted once.
    event_hashes = np.random.default_rng(0).integers(2**64, size=len(event_sizes), dtype=np.uint64)
    set_hashes = np.add.reduceat(
        event_hashes.take(events.take(concatenate_ranges(set_starts, set_sizes))), compute_offsets(set_sizes)[:-1]
    )
    _, distinct_sets, distinct_index = np.unique(set_hashes, return_index=True, return_inverse=True)
    distinct_sizes = set_sizes[distinct_sets]
    set_events = _build_incidence_matrix(
        events.take(concatenate_ranges(set_starts[distinct_sets], distinct_sizes)), distinct_sizes, len(event_sizes)
    )
    event_members = _build_incidence_matrix(members, event_sizes, node_count)
    batches = iter_slices_by_cost(set_events @ event_sizes, _MAX_PRODUCT_ENTRIES)
    batch_counts = [np.diff((set_events[batch] @ event_members).indptr) for batch in batches]
    union_sizes: IntArray = np.concatenate(batch_counts)[distinct_index]
    return union_sizes


def _build_incidence_matrix(column_indices: IntArray, row_lengths: IntArray, column_count: int) -> Any:
    """Return a Boolean CSR matrix from the concatenated column indices of its rows."""
    from scipy.sparse import csr_array

    entries = np.ones(len(column_indices), np.bool_)
    return csr_array((entries, column_indices, compute_offsets(row_lengths)), shape=(len(row_lengths), column_count))
