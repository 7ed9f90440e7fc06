"""Counting of the common neighbours of every tie's endpoints, that is, of the triangles on each tie.

Nodes are ranked by degree. Triangles among the highest ranks (the core) are counted by intersecting bitsets, and all
others by testing wedges: pairs of a node's higher-ranked neighbours. The core has the size that minimizes the estimated
cost, which is the whole of a contact network and almost none of a sparse one.
"""

import numpy as np

from tieframe.kernels.arrays import (
    CACHE_CHUNK_SIZE,
    IntArray,
    count_segment_successors,
    is_run_start,
    iter_segment_pairs,
    pack_keys,
    sort_pairs,
)
from tieframe.kernels.keys import compute_node_bit_width, unpack_tie_keys

MAX_CORE_SIZE = 32_768
"""The bitsets of this many nodes take 128 MB."""
# Measured costs, in units of the time to intersect one 64-bit word for one tie.
_COST_PER_WEDGE = 16
_COST_PER_CORE_TIE = 40
_MAX_SMALL_NODE_COUNT = 1024
"""Up to this many nodes a bitset has at most 16 words, so bitsets are used without ranking the nodes."""
_MAX_DENSE_CELLS_PER_TIE = 20
"""A graph whose adjacency matrix has fewer cells per tie is dense, and also uses bitsets without ranking."""
_FULL_CORE_FRACTION = 0.8
"""A core with this fraction of the nodes is extended to all of them, which saves a sort."""
_MIN_TIE_BATCH_SIZE = 256
"""Amortizes the interpreter's overhead where bitsets are too long for a batch to fit in the cache."""
# The hash filter of ties has at least 4 slots per tie, within these bounds on its size.
_FILTER_SLOTS_PER_TIE = 4
_MIN_FILTER_SLOTS = 1024
_MAX_FILTER_BITS = 28


def compute_degrees(source: IntArray, target: IntArray, node_count: int) -> IntArray:
    """Return the number of ties of each node."""
    return (np.bincount(source, minlength=node_count) + np.bincount(target, minlength=node_count)).astype(np.int32)


def count_common_neighbors(
    source: IntArray, target: IntArray, degree: IntArray, core_size: int | None = None, copy_count: int = 1
) -> IntArray:
    """Return the number of common neighbours of each tie's endpoints.

    Args:
        source: One endpoint of each tie. Ties must be distinct.
        target: The other endpoint.
        degree: The number of ties of each node.
        core_size: Overrides the size of the core, which changes the running time and never the result.
        copy_count: Asserts that the nodes form this many equal ranges with no tie between them.
    """
    node_count = len(degree)
    nodes_per_copy = node_count // copy_count
    is_dense = node_count <= MAX_CORE_SIZE and _MAX_DENSE_CELLS_PER_TIE * len(source) > node_count * nodes_per_copy
    if core_size is None and (nodes_per_copy <= _MAX_SMALL_NODE_COUNT or is_dense):
        return _count_with_bitsets(source, target, node_count, copy_count)

    rank = np.empty(node_count, np.int32)
    rank[sort_pairs(degree, np.arange(node_count, dtype=np.int32))[1]] = np.arange(node_count, dtype=np.int32)
    low, high = rank.take(source), rank.take(target)
    low, high = np.minimum(low, high), np.maximum(low, high)
    out_degrees = np.bincount(low, minlength=node_count)  # With each tie directed towards its higher rank.
    if core_size is None:
        core_size = _choose_core_size(out_degrees)
    core_start = node_count - core_size
    if core_start == 0:
        return _count_with_bitsets(source, target, node_count)
    if not out_degrees[:core_start].any():
        return _count_with_bitsets(low - core_start, high - core_start, core_size)

    bit_width = compute_node_bit_width(node_count)
    keys, order = sort_pairs(pack_keys(low, high, bit_width, 2 * bit_width), np.arange(len(low), dtype=np.int32))
    low, high = unpack_tie_keys(keys, node_count)
    core_ties = slice(int(out_degrees[:core_start].sum()), None)
    sorted_counts = _count_with_wedges(keys, high, out_degrees[:core_start], bit_width)
    sorted_counts[core_ties] += _count_with_bitsets(
        low[core_ties] - core_start, high[core_ties] - core_start, core_size
    )
    common_counts = np.empty_like(sorted_counts)
    common_counts[order] = sorted_counts
    return common_counts


def _choose_core_size(out_degrees: IntArray) -> int:
    """Return the core size with the lowest estimated cost, from each rank's number of higher-ranked neighbours."""
    node_count = len(out_degrees)
    top_degrees = out_degrees[::-1][:MAX_CORE_SIZE]
    sizes = np.arange(len(top_degrees))
    saved_wedge_costs = np.cumsum(top_degrees * (top_degrees - 1) // 2) * _COST_PER_WEDGE
    bitset_costs = np.cumsum(top_degrees) * (_COST_PER_CORE_TIE + sizes // 64) + sizes**2 // 64
    best_index = int((saved_wedge_costs - bitset_costs).argmax())
    if node_count <= MAX_CORE_SIZE and best_index >= _FULL_CORE_FRACTION * node_count:
        return node_count
    return best_index + 1


def _count_with_bitsets(source: IntArray, target: IntArray, node_count: int, copy_count: int = 1) -> IntArray:
    """Count common neighbours as the set bits in the intersection of the endpoints' adjacency bitsets."""
    word_count = -(-node_count // copy_count // 64) or 1
    words = np.zeros(node_count * word_count, np.uint64)
    for start in range(0, len(source), CACHE_CHUNK_SIZE):
        sources = source[start : start + CACHE_CHUNK_SIZE].astype(np.int64)
        targets = target[start : start + CACHE_CHUNK_SIZE].astype(np.int64)
        for node, neighbor in ((sources, targets), (targets, sources)):
            bit_index = neighbor % (node_count // copy_count) if copy_count > 1 else neighbor
            # Each bit is set once, so addition equals bitwise or, for which NumPy has no fast path.
            np.add.at(words, node * word_count + (bit_index >> 6), (1 << (bit_index & 63)).view(np.uint64))
    bitsets = words.reshape(node_count, word_count)
    common_counts = np.empty(len(source), np.int32)
    batch_size = max(CACHE_CHUNK_SIZE // word_count, _MIN_TIE_BATCH_SIZE)
    ones = np.ones(word_count, np.float32)
    for start in range(0, len(source), batch_size):
        batch = slice(start, start + batch_size)
        intersections = bitsets.take(source[batch], axis=0)
        intersections &= bitsets.take(target[batch], axis=0)
        # A product with ones is the fastest sum along short rows, and is exact at these sizes.
        common_counts[batch] = np.bitwise_count(intersections).astype(np.float32) @ ones
    return common_counts


def _count_with_wedges(keys: IntArray, high: IntArray, out_degrees: IntArray, bit_width: int) -> IntArray:
    """Count, for each tie, the triangles whose lowest-ranked node is outside the core.

    Each triangle is found once, at that node, and credited to its three ties.

    Args:
        keys: The sorted keys of all ties, with ranks as node codes.
        high: The higher rank of each tie.
        out_degrees: The number of higher-ranked neighbours of each rank outside the core.
        bit_width: The number of bits of one rank in a key.
    """
    triangle_counts = np.zeros(len(keys), np.int32)
    # Most wedges do not close, and two filters reject nearly all of those before the exact search. The first is a
    # 64-bit signature of each node's higher neighbours. It is fetched once per tie, so wedges stay in the cache.
    low = keys >> bit_width
    high_bits = 1 << (high & 63).astype(np.int64)
    starts = np.flatnonzero(is_run_start(low))
    node_signatures = np.zeros(1 << bit_width, np.int64)
    node_signatures[low.take(starts)] = np.bitwise_or.reduceat(high_bits, starts)
    high_signatures = node_signatures.take(high)
    # The second is a table of hashed ties.
    slot_count = 1 << min(max(len(keys) * _FILTER_SLOTS_PER_TIE, _MIN_FILTER_SLOTS).bit_length(), _MAX_FILTER_BITS)
    slot_mask = slot_count - 1
    node_hashes = np.random.default_rng(0).integers(0, slot_count, 1 << bit_width, dtype=np.int32)
    may_exist = np.zeros(slot_count, np.bool_)
    may_exist[node_hashes.take(low) ^ (high & slot_mask)] = True
    del low
    # `first` and `second` index the two ties of each wedge, and `third` the tie that would close it.
    for first, second in iter_segment_pairs(count_segment_successors(out_degrees), 2 * CACHE_CHUNK_SIZE):
        candidates = np.flatnonzero((high_signatures.take(first) & high_bits.take(second)) != 0)
        first, second = first.take(candidates), second.take(candidates)
        slots = node_hashes.take(high.take(first)) ^ (high.take(second) & slot_mask)
        candidates = np.flatnonzero(may_exist.take(slots))
        first, second = first.take(candidates), second.take(candidates)
        closing_keys = pack_keys(high.take(first), high.take(second), bit_width, 2 * bit_width)
        closing_keys, order = sort_pairs(closing_keys, np.arange(len(first)))
        third = np.minimum(np.searchsorted(keys, closing_keys), len(keys) - 1)
        is_closed = keys.take(third) == closing_keys
        order = order[is_closed]
        for tie_indices in (first.take(order), second.take(order), third[is_closed]):
            np.add.at(triangle_counts, tie_indices, np.int32(1))
    return triangle_counts
