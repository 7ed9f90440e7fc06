"""Encoding of a tie as one integer key, which sorts and compares faster than a pair of columns."""

import numpy as np

from tieframe.kernels.arrays import IntArray, pack_keys


def compute_node_bit_width(node_count: int) -> int:
    """Return the number of bits that a node code below `node_count` requires, at least 1."""
    return max(node_count - 1, 1).bit_length()


def pack_tie_keys(source: IntArray, target: IntArray, node_count: int) -> IntArray:
    """Return one key per unordered pair. Keys sort by the lower node code and then by the higher."""
    bit_width = compute_node_bit_width(node_count)
    return pack_keys(np.minimum(source, target), np.maximum(source, target), bit_width, 2 * bit_width)


def unpack_tie_keys(keys: IntArray, node_count: int) -> tuple[IntArray, IntArray]:
    """Return the lower and the higher node code of each key of `pack_tie_keys`."""
    bit_width = compute_node_bit_width(node_count)
    source = (keys >> bit_width).astype(np.int32, copy=False)
    target = (keys & ((1 << bit_width) - 1)).astype(np.int32, copy=False)
    return source, target
