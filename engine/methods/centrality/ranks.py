"""The bootstrap interval of each node's betweenness rank."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from tieframe.kernels.arrays import FloatArray, IntArray, find_runs
from tieframe.methods.centrality import parameters
from tieframe.methods.shared.path_sampling import round_significant_digits


def compute_rank_ranges(values: FloatArray) -> tuple[IntArray, IntArray]:
    """Return the first and the last rank that each value shares with its equals. The largest value has rank 1.

    >>> [ranks.tolist() for ranks in compute_rank_ranges(np.array([0.0, 5.0, 0.0]))]
    [[2, 1, 2], [3, 1, 3]]
    """
    order = np.argsort(-values)
    starts, lengths = find_runs(values.take(order))
    first_ranks = np.empty(len(values), np.int32)
    last_ranks = np.empty(len(values), np.int32)
    first_ranks[order] = np.repeat(starts + 1, lengths)
    last_ranks[order] = np.repeat(starts + lengths, lengths)
    return first_ranks, last_ranks


def compute_pool_size(resample_count: int, node_count: int) -> int:
    """Return the number of nodes that must share their deviations for each to have `DRAW_COUNT` draws."""
    return min(math.ceil(parameters.DRAW_COUNT / resample_count), node_count)


def compute_rank_intervals(
    betweenness: FloatArray, order: IntArray, resamples: Iterable[FloatArray], resample_count: int
) -> tuple[IntArray, IntArray]:
    """Return the percentile interval of each node's rank, widened to include the ranks that it observed.

    Args:
        betweenness: The observed value of each node.
        order: The nodes from the most to the least central.
        resamples: The betweenness in each resample.
        resample_count: The length of `resamples`.
    """
    pool_size = compute_pool_size(resample_count, len(order))
    tail_count = max(round((resample_count * pool_size + 1) * (1 - parameters.INTERVAL_LEVEL) / 2), 1)
    # Only the most extreme ranks of each node are kept, from the outermost inwards.
    lowest_ranks = np.full((tail_count, len(order)), len(order), np.int32)
    highest_ranks = np.ones((tail_count, len(order)), np.int32)
    for resample in resamples:
        for draw in _iter_pooled_draws(betweenness, order, resample, pool_size):
            first_ranks, last_ranks = compute_rank_ranges(draw)
            for lowest, highest in zip(lowest_ranks, highest_ranks, strict=True):
                lowest[:], first_ranks = np.minimum(lowest, first_ranks), np.maximum(lowest, first_ranks)
                highest[:], last_ranks = np.maximum(highest, last_ranks), np.minimum(highest, last_ranks)
    first_ranks, last_ranks = compute_rank_ranges(betweenness)
    return np.minimum(lowest_ranks[-1], first_ranks), np.maximum(highest_ranks[-1], last_ranks)


def _iter_pooled_draws(
    betweenness: FloatArray, order: IntArray, resample: FloatArray, pool_size: int
) -> Iterator[FloatArray]:
    """Yield `resample`, and `pool_size` - 1 variants in which each node has the deviation of another in its pool.

    A pool is `pool_size` consecutive nodes of `order`. A deviation is the factor by which 1 + betweenness changed.
    """
    yield resample
    factors = ((1 + resample) / (1 + betweenness)).take(order)
    positions = np.arange(len(order))
    pool_starts = np.minimum(positions - positions % pool_size, len(order) - pool_size)
    for shift in range(1, pool_size):
        draw = np.empty(len(order))
        draw[order] = factors.take(pool_starts + (positions - pool_starts + shift) % pool_size)
        yield np.maximum(round_significant_digits(draw * (1 + betweenness)) - 1, 0)
