"""Random walks with a bounded number of paths, and other queries on the neighbours of a weighted graph."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import sparse

from tieframe.kernels.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    compute_bit_width,
    compute_offsets,
    concatenate_ranges,
    get_segment_ids,
    sort_pairs,
)

_RANDOM_ACCESS_COST = 4
"""A search among the edges of a random node takes this many times as long as one among those of the previous node."""
_MAX_SCORE_BITS = 26
_MIN_SCORE_BITS = 14
"""`rank_within_rows` compares only the leading bits of a score, so that row, score and index are one sort key."""


def sum_by_index(indices: IntArray, values: FloatArray, length: int = 0) -> FloatArray:
    """Return the sum of the `values` that have each index, for at least `length` indices."""
    return np.bincount(indices, values, length).astype(np.float64, copy=False)


def rank_within_rows(rows: IntArray, scores: FloatArray, count: IntArray | int) -> IntArray:
    """Return the indices of each row's `count` highest scores, by row and descending score.

    Scores that are equal in five significant digits keep their order. Beyond a million scores, fewer digits count.

    >>> rank_within_rows(np.array([0, 0, 0, 1]), np.array([-1.0, 5.0, 2.0, 0.0]), 2).tolist()
    [1, 2, 3]
    """
    free_bits = 63 - compute_bit_width(rows) - len(rows).bit_length()
    score_bits = min(max(free_bits, _MIN_SCORE_BITS), _MAX_SCORE_BITS)
    bits = scores.astype(np.float32).view(np.uint32)
    # The bits of a negative float ascend as it descends. Those of a positive float do so once they are inverted.
    descending_bits = np.where(bits >> 31, bits, bits ^ 0x7FFFFFFF) >> (32 - score_bits)
    keys = (rows.astype(np.int64) << score_bits) | descending_bits
    _, order = sort_pairs(keys, np.arange(len(keys)))
    row_lengths = np.bincount(rows, minlength=np.size(count))
    return order[concatenate_ranges(compute_offsets(row_lengths)[:-1], np.minimum(row_lengths, count))]


def allocate_paths(rows: IntArray, degrees: IntArray, masses: FloatArray, max_paths: int) -> IntArray:
    """Return how many edges to follow from each node that the walks of `rows` have reached with `masses`.

    A row whose nodes have at most `max_paths` edges follows them all. Any other divides `max_paths` by mass.

    >>> allocate_paths(np.array([0, 0, 1]), np.array([9, 9, 3]), np.array([0.75, 0.25, 1.0]), 4).tolist()
    [3, 1, 3]
    """
    is_complete = np.bincount(rows, degrees) <= max_paths
    shares = masses / np.bincount(rows, masses)[rows]
    return np.where(is_complete[rows], degrees, np.minimum((shares * max_paths).astype(np.int64), degrees))


@dataclass(frozen=True)
class Adjacency:
    """Both directions of each edge of a graph. A node's edges are contiguous, in descending order of weight."""

    degrees: IntArray
    offsets: IntArray
    """The index of each node's first edge."""
    neighbors: IntArray
    """The node to which each edge leads."""
    sorted_keys: IntArray
    """`node * node_count + neighbor` of all edges, in ascending order."""

    @staticmethod
    def from_edges(
        nodes: IntArray, neighbors: IntArray, weights: FloatArray, node_count: int
    ) -> tuple["Adjacency", IntArray]:
        """Build the adjacency of directed edges. Also return the input index of each of its edges."""
        sorted_keys, key_order = sort_pairs(nodes.astype(np.int64) * node_count + neighbors, np.arange(len(nodes)))
        order = key_order[rank_within_rows(nodes[key_order], weights[key_order], node_count)]
        degrees = np.bincount(nodes, minlength=node_count)
        return Adjacency(degrees, compute_offsets(degrees), neighbors[order], sorted_keys), order

    def expand_nodes(self, nodes: IntArray, max_counts: IntArray | int) -> tuple[IntArray, IntArray]:
        """Return the heaviest `max_counts` edges of each of `nodes`: the index in `nodes`, and the edge's index."""
        counts = np.minimum(self.degrees[nodes], max_counts)
        return get_segment_ids(counts), concatenate_ranges(self.offsets[nodes], counts)

    def has_edges(self, nodes: IntArray, others: IntArray) -> BoolArray:
        """Return whether each of `nodes` has an edge to the corresponding one of `others`."""
        keys = nodes.astype(np.int64) * len(self.degrees) + others
        indices = np.minimum(np.searchsorted(self.sorted_keys, keys), len(self.sorted_keys) - 1)
        is_found: BoolArray = self.sorted_keys[indices] == keys
        return is_found

    def find_common_neighbors(self, sources: IntArray, targets: IntArray) -> tuple[IntArray, IntArray]:
        """Return every common neighbour of each pair: the pair's index, in ascending order, and the neighbour.

        A pair costs at most a multiple of the lower of its two degrees. It is fastest if `sources` is sorted.
        """
        is_source_smaller = self.degrees[sources] * _RANDOM_ACCESS_COST < self.degrees[targets]
        pair_indices, edges = self.expand_nodes(np.where(is_source_smaller, sources, targets), len(self.degrees))
        neighbors = self.neighbors[edges]
        is_common = self.has_edges(np.where(is_source_smaller, targets, sources)[pair_indices], neighbors)
        return pair_indices[is_common], neighbors[is_common]

    def embed_nodes(self, weights: FloatArray, dimension_count: int, rng: np.random.Generator) -> FloatArray:
        """Return a unit vector per node. Two are similar if walks of two and three hops from them end at like nodes.

        The vectors are a random projection of those walks, less the stationary distribution. Every node needs an edge,
        and `dimension_count` must be a multiple of 8.
        """
        nodes = get_segment_ids(self.degrees)
        weight_sums = np.bincount(nodes, weights)
        probabilities = (weights / weight_sums[nodes]).astype(np.float32)
        transitions = sparse.csr_array((probabilities, self.neighbors, self.offsets), shape=(len(weight_sums),) * 2)
        random_bytes = rng.integers(256, size=(len(weight_sums), dimension_count // 8), dtype=np.uint8)
        signs = np.unpackbits(random_bytes, axis=1).view(np.int8) * 2 - 1
        vectors = signs / np.sqrt(weight_sums, dtype=np.float32)[:, None]
        vectors -= np.einsum("i,ij->j", (weight_sums / weight_sums.sum()).astype(np.float32), vectors)
        vectors = transitions @ (transitions @ vectors)
        vectors += transitions @ vectors
        vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), np.finfo(np.float32).eps)[:, None]
        return cast(FloatArray, vectors)
