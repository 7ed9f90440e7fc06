"""Vectorized array operations that replace Python loops.

A segmented array stores consecutive lists of items in one flat array, with a separate array of segment lengths.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

IntArray = NDArray[Any]
FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]

CACHE_CHUNK_SIZE = 1 << 16
"""Arrays of this many items stay in the CPU cache between operations."""


def compute_offsets(lengths: IntArray) -> IntArray:
    """Return the start index of each segment, followed by the total length."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def get_segment_ids(lengths: IntArray) -> IntArray:
    """Return the index of the segment that contains each item."""
    return np.repeat(np.arange(len(lengths)), lengths)


def concatenate_ranges(starts: IntArray, lengths: IntArray) -> IntArray:
    """Return the concatenation of the integer ranges [start, start + length)."""
    offsets = compute_offsets(lengths)
    items: IntArray = np.repeat(starts - offsets[:-1], lengths)
    items += np.arange(offsets[-1])
    return items


def iter_slices_by_cost(costs: IntArray | FloatArray, max_cost: int) -> Iterator[slice]:
    """Yield consecutive slices that cost at most `max_cost` each. An item that costs more gets its own slice."""
    cumulative_costs = np.cumsum(costs)
    start = 0
    while start < len(cumulative_costs):
        preceding_cost = cumulative_costs[start - 1] if start else 0
        stop = max(int(np.searchsorted(cumulative_costs, preceding_cost + max_cost, side="right")), start + 1)
        yield slice(start, stop)
        start = stop


def iter_segment_pairs(successor_counts: IntArray, batch_size: int) -> Iterator[tuple[IntArray, IntArray]]:
    """Yield all index pairs (i, j) with i < j <= i + `successor_counts[i]`, about `batch_size` pairs at a time.

    >>> [(a.tolist(), b.tolist()) for a, b in iter_segment_pairs(np.array([2, 1, 0]), 10)]
    [([0, 0, 1], [1, 2, 2])]
    """
    for batch in iter_slices_by_cost(successor_counts, batch_size):
        indices = np.arange(batch.start, batch.stop)
        yield np.repeat(indices, successor_counts[batch]), concatenate_ranges(indices + 1, successor_counts[batch])


def count_segment_successors(lengths: IntArray) -> IntArray:
    """Return the number of later items in each item's segment."""
    last_indices = np.cumsum(lengths) - 1
    successor_counts: IntArray = np.repeat(last_indices, lengths)
    successor_counts -= np.arange(len(successor_counts))
    return successor_counts


def is_run_start(*columns: IntArray) -> BoolArray:
    """Return a mask of the first row and of each row that differs from the preceding row in any column."""
    is_start = np.ones(len(columns[0]), np.bool_)
    np.not_equal(columns[0][1:], columns[0][:-1], out=is_start[1:])
    for column in columns[1:]:
        is_start[1:] |= column[1:] != column[:-1]
    return is_start


def find_runs(*columns: IntArray) -> tuple[IntArray, IntArray]:
    """Return the start index and the length of each run of equal rows."""
    starts = np.flatnonzero(is_run_start(*columns))
    lengths = np.empty_like(starts)
    np.subtract(starts[1:], starts[:-1], out=lengths[:-1])
    lengths[-1:] = len(columns[0]) - starts[-1:]
    return starts, lengths


def number_key_runs(key_columns: Sequence[str]) -> pl.Expr:
    """Return an expression that numbers the runs of consecutive rows with equal keys. Nulls compare equal.

    The first run has number 1, or 0 if all its keys are null.

    >>> pl.DataFrame({"tie": [7, 7, 3]}).select(number_key_runs(["tie"])).to_series().to_list()
    [1, 1, 2]
    """
    keys = pl.col(key_columns)
    return pl.any_horizontal(keys.ne_missing(keys.shift())).cum_sum()


def tile_with_offset(values: IntArray, copy_count: int, offset: int = 0) -> IntArray:
    """Concatenate `copy_count` copies of `values`, adding k * `offset` to copy k.

    >>> tile_with_offset(np.array([0, 2]), 3, 10).tolist()
    [0, 2, 10, 12, 20, 22]
    """
    tiled: IntArray = (values + offset * np.arange(copy_count, dtype=values.dtype)[:, None]).ravel()
    return tiled


def compute_bit_width(values: IntArray) -> int:
    """Return the number of bits in the largest of the non-negative `values`."""
    return int(values.max(initial=0)).bit_length()


def pack_keys(high: IntArray, low: IntArray, low_bits: int, total_bits: int) -> IntArray:
    """Return `high << low_bits | low`, which sorts like the pair of non-negative values.

    The keys are int32 if `total_bits` allows it, as those sort several times faster than int64.
    """
    keys: IntArray = high.astype(np.int32 if total_bits < 32 else np.int64)
    keys <<= low_bits
    np.bitwise_or(keys, low, out=keys, casting="unsafe")
    return keys


def sort_pairs(high: IntArray, low: IntArray) -> tuple[IntArray, IntArray]:
    """Return two non-negative columns with their rows sorted by `high` and then by `low`."""
    low_bits = compute_bit_width(low)
    total_bits = compute_bit_width(high) + low_bits
    if total_bits > 63:
        order = np.lexsort((low, high))
        return high[order], low[order]
    keys = pack_keys(high, low, low_bits, total_bits)
    keys.sort()
    sorted_low = (keys & ((1 << low_bits) - 1)).astype(low.dtype, copy=False)
    keys >>= low_bits
    return keys.astype(high.dtype, copy=False), sorted_low


def _is_dense(keys: IntArray) -> bool:
    """Return whether an array indexed by key is small enough to be cheaper than a sort."""
    return len(keys) > 0 and keys.min() >= 0 and int(keys.max()) < 2 * len(keys) + CACHE_CHUNK_SIZE


def count_values(keys: IntArray) -> tuple[IntArray, IntArray]:
    """Return the sorted distinct keys, and the number of occurrences of each."""
    if _is_dense(keys):
        counts = np.bincount(keys)
        distinct_keys = np.flatnonzero(counts)
        return distinct_keys, counts[distinct_keys]
    sorted_keys = np.sort(keys)
    starts, lengths = find_runs(sorted_keys)
    return sorted_keys[starts], lengths


def factorize_keys(keys: IntArray) -> tuple[IntArray, IntArray]:
    """Return the sorted distinct keys, and the int32 index of each input key among them."""
    min_key = int(keys.min()) if len(keys) else 0
    shifted_keys = keys - min_key if min_key else keys
    if _is_dense(shifted_keys):
        is_present = np.zeros(int(shifted_keys.max()) + 1, np.bool_)
        is_present[shifted_keys] = True
        return np.flatnonzero(is_present) + min_key, (np.cumsum(is_present, dtype=np.int32) - 1)[shifted_keys]
    sorted_keys, order = sort_pairs(shifted_keys, np.arange(len(keys), dtype=np.int32))
    is_start = is_run_start(sorted_keys)
    codes = np.empty(len(keys), np.int32)
    codes[order] = np.cumsum(is_start, dtype=np.int32) - 1
    return sorted_keys[is_start] + min_key, codes


def to_lists(items: IntArray | pl.Series, lengths: IntArray) -> pl.Series:
    """Convert a segmented array to a list column."""
    values = pl.Series(items).rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
    return pl.Series(pa.LargeListArray.from_arrays(pl.Series(compute_offsets(lengths)).to_arrow(), values))


def get_list_lengths(lists: pl.Series) -> IntArray:
    """Return the length of each list as int64, with 0 for a null list."""
    return lists.list.len().fill_null(0).to_numpy().astype(np.int64)


def flatten_lists(lists: pl.Series) -> pl.Series:
    """Return the concatenated items of all lists. Empty and null lists add no row."""
    return lists.explode(empty_as_null=False, keep_nulls=False)


def replace_items_by_nulls(lists: pl.Expr) -> pl.Expr:
    """Return lists of the same lengths and type, with null for every item."""
    return lists.list.eval(pl.when(pl.element().is_null()).then(pl.element()))


def from_lists(lists: pl.Series) -> tuple[IntArray, IntArray]:
    """Convert a column of integer lists to a segmented array: the items, and the length of each list."""
    return flatten_lists(lists).to_numpy(), get_list_lengths(lists)


def decode_lists(values: pl.Series, code_lists: pl.Series) -> pl.Series:
    """Replace each code in `code_lists` by `values[code]`."""
    codes, lengths = from_lists(code_lists)
    return to_lists(values.gather(codes), lengths).alias(code_lists.name)
