"""RECAST's tie features: neighbourhood overlap, and the histograms of persistence and overlap in null networks."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tieframe.kernels.arrays import FloatArray, IntArray, compute_bit_width, count_values, factorize_keys, pack_keys
from tieframe.kernels.keys import unpack_tie_keys
from tieframe.kernels.neighbors import compute_degrees, count_common_neighbors


@dataclass(frozen=True)
class Histogram:
    """The number of ties that have each value of a feature."""

    values: FloatArray
    """Distinct and ascending, except in the result of `Overlaps.to_histogram`, which must be pooled first."""
    counts: IntArray

    @staticmethod
    def from_counts(values: FloatArray, counts: IntArray) -> "Histogram":
        """Build a histogram from values in any order, and add up the counts of equal values."""
        distinct_values, indices = np.unique(values, return_inverse=True)
        return Histogram(distinct_values, np.bincount(indices, counts, len(distinct_values)).astype(np.int64))

    @staticmethod
    def from_histograms(histograms: Iterable["Histogram"]) -> "Histogram":
        """Pool several histograms into one."""
        values, counts = zip(*((histogram.values, histogram.counts) for histogram in histograms), strict=True)
        return Histogram.from_counts(np.concatenate(values), np.concatenate(counts))

    @property
    def total_count(self) -> int:
        """The number of ties."""
        return int(self.counts.sum())

    def compute_tail_probabilities(self, pseudocount: int = 1) -> FloatArray:
        """Return the fraction of ties at or above each of `values`, followed by the fraction above the largest.

        The fraction is (count + pseudocount) / (total + pseudocount). The default counts the tested tie as one more
        sample, so that no p-value is 0.

        >>> Histogram(np.array([1.0, 5.0]), np.array([2, 1])).compute_tail_probabilities().tolist()
        [1.0, 0.5, 0.25]
        """
        tail_counts = np.concatenate([np.cumsum(self.counts[::-1])[::-1], [0]])
        probabilities: FloatArray = (tail_counts + pseudocount) / (self.total_count + pseudocount)
        return probabilities

    def compute_threshold(self, p_rand: float) -> float | None:
        """Return the largest value whose tail probability exceeds `p_rand`. Any value above it is social.

        The result is None if all values are social, or if the histogram has too few ties for any value to be.
        """
        tail_probabilities = self.compute_tail_probabilities()
        non_social_values = self.values[tail_probabilities[:-1] > p_rand]
        if not len(non_social_values) or tail_probabilities[-1] > p_rand:
            return None
        return float(non_social_values[-1])


@dataclass(frozen=True)
class Overlaps:
    """The neighbourhood overlap of each tie, as the fraction c / (d_u + d_v - 2 - c) for c common neighbours."""

    common_counts: IntArray
    union_sizes: IntArray
    """The denominators, raised to at least 1, so that a tie without any neighbour has overlap 0."""

    @staticmethod
    def from_ties(source: IntArray, target: IntArray, node_count: int, copy_count: int = 1) -> "Overlaps":
        """Compute the overlaps of distinct ties, whose nodes form `copy_count` equal and unconnected ranges."""
        degree = compute_degrees(source, target, node_count)
        common_counts = count_common_neighbors(source, target, degree, copy_count=copy_count)
        union_sizes = degree.take(source)
        union_sizes += degree.take(target)
        union_sizes -= common_counts
        union_sizes -= 2
        return Overlaps(common_counts, np.maximum(union_sizes, 1, out=union_sizes))

    def exclude_co_members(self, co_member_counts: IntArray | None) -> "Overlaps":
        """Return the independent overlaps, in which co-members are not common neighbours. None excludes nothing."""
        if co_member_counts is None:
            return self
        return Overlaps(np.maximum(self.common_counts - co_member_counts, 0), self.union_sizes)

    @property
    def values(self) -> FloatArray:
        """The overlap of each tie, from 0 to 1."""
        # Division is correctly rounded, so equal fractions give equal floats, and comparisons in the tail are exact.
        values: FloatArray = self.common_counts / self.union_sizes
        return values

    def to_histogram(self) -> Histogram:
        """Count the ties with each unreduced fraction. The histogram's values are unsorted and may repeat."""
        keys, bit_width = self._pack_fractions()
        distinct_keys, counts = count_values(keys)
        return Histogram(_unpack_fractions(distinct_keys, bit_width), counts)

    def factorize_fractions(self) -> tuple[FloatArray, IntArray]:
        """Return the value of each distinct unreduced fraction, and each tie's index into those values."""
        keys, bit_width = self._pack_fractions()
        distinct_keys, indices = factorize_keys(keys)
        return _unpack_fractions(distinct_keys, bit_width), indices

    def _pack_fractions(self) -> tuple[IntArray, int]:
        """Return each tie's fraction as one integer key, and the number of low bits that hold the denominator.

        Few distinct fractions occur, and they are faster to find as integers than as floats. Every zero has key 0.
        """
        bit_width = compute_bit_width(self.union_sizes)
        total_bits = bit_width + compute_bit_width(self.common_counts)
        denominators = self.union_sizes * (self.common_counts > 0)
        return pack_keys(self.common_counts, denominators, bit_width, total_bits), bit_width


def _unpack_fractions(keys: IntArray, bit_width: int) -> FloatArray:
    """Return the overlap that each key of `Overlaps._pack_fractions` represents."""
    return Overlaps(keys >> bit_width, np.maximum(keys & ((1 << bit_width) - 1), 1)).values


def measure_replica(
    node_count: int,
    keys: IntArray,
    active_snapshots: IntArray,
    co_member_counts: IntArray | None = None,
    copy_count: int = 1,
) -> tuple[Histogram, Histogram]:
    """Return the histograms of active snapshots and of overlap, over the ties of a null network.

    Args:
        node_count: The number of nodes in all copies.
        keys: The key of each tie.
        active_snapshots: The number of snapshots in which each tie met.
        co_member_counts: If passed, the overlap is the independent overlap.
        copy_count: The number of disjoint replicas that the network consists of.
    """
    snapshot_counts, tie_counts = count_values(active_snapshots)
    overlaps = Overlaps.from_ties(*unpack_tie_keys(keys, node_count), node_count, copy_count)
    overlaps = overlaps.exclude_co_members(co_member_counts)
    return Histogram(snapshot_counts.astype(np.float64), tie_counts), overlaps.to_histogram()
