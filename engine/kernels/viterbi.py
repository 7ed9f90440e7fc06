"""The Viterbi algorithm with a uniform switching penalty, vectorized over many short sequences."""

import numpy as np

from tieframe.kernels.arrays import FloatArray, IntArray, compute_offsets


def compute_viterbi_paths(scores: FloatArray, switch_penalties: FloatArray, lengths: IntArray) -> IntArray:
    """Return each row's column on the path that maximizes its sequence's sum of scores minus switching penalties.

    Among equally good paths, one that stays in its column takes precedence, and then the lowest column.

    Args:
        scores: One row per step and one column per choice. The rows of all sequences are concatenated.
        switch_penalties: For each row, the penalty for choosing another column than in the previous row.
        lengths: The number of rows of each sequence.

    >>> scores = np.array([[3.0, 0], [0, 1], [2, 0], [0, 5], [0, 1]])
    >>> compute_viterbi_paths(scores, np.full(5, 2.0), np.array([4, 1])).tolist()
    [0, 0, 0, 1, 1]
    """
    # With the longest sequences first, those that have a step at a position form a prefix.
    longest_first = np.argsort(-lengths.astype(np.int64), kind="stable")
    start_rows = compute_offsets(lengths)[:-1].take(longest_first)
    sequence_counts = len(lengths) - np.cumsum(np.bincount(lengths))[:-1]
    rows_by_position = [start_rows[:count] + position for position, count in enumerate(sequence_counts)]

    # Forward pass: the score of the best path that ends in each row and column.
    totals = scores.copy()
    for row_indices in rows_by_position[1:]:
        previous_totals = totals.take(row_indices - 1, axis=0)
        switch_totals = previous_totals.max(axis=1) - switch_penalties.take(row_indices)
        totals[row_indices] += np.maximum(previous_totals, switch_totals[:, None])

    # Backward pass: a row takes the column of the next row, unless its own best column is worth the penalty.
    path: IntArray = totals.argmax(axis=1)
    for row_indices in rows_by_position[:0:-1]:
        previous_indices = row_indices - 1
        stay_totals = totals[previous_indices, path.take(row_indices)]
        switch_totals = totals[previous_indices, path.take(previous_indices)] - switch_penalties.take(row_indices)
        staying_indices = row_indices[stay_totals >= switch_totals]
        path[staying_indices - 1] = path.take(staying_indices)
    return path
