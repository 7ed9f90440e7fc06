"""Similarity measures between two partitions of the same nodes."""

import numpy as np

from tieframe.kernels.arrays import IntArray, concatenate_ranges, count_values, factorize_keys, get_segment_ids

SIMILARITY_MEASURES = ("nmi", "ami", "rand", "adjusted_rand", "split_join")

# The probability of an overlap is negligible beyond _TAIL_DEVIATIONS * sqrt(mean) + _TAIL_MARGIN from its mean.
_TAIL_DEVIATIONS = 10
_TAIL_MARGIN = 30


def compute_partition_similarity(left_labels: IntArray, right_labels: IntArray) -> dict[str, float | None]:
    """Return the `SIMILARITY_MEASURES` of two partitions. All are None if there are fewer than two nodes.

    They are the normalized and the adjusted mutual information (both relative to the mean entropy), the Rand and the
    adjusted Rand index, and van Dongen's split-join distance.

    >>> compute_partition_similarity(np.array([0, 0, 1, 1]), np.array([5, 5, 5, 7]))["split_join"]
    2.0
    """
    node_count = len(left_labels)
    if node_count < 2:
        return dict.fromkeys(SIMILARITY_MEASURES)
    left_labels = factorize_keys(left_labels)[1].astype(np.int64)
    right_labels = factorize_keys(right_labels)[1]
    left_sizes, right_sizes = np.bincount(left_labels), np.bincount(right_labels)
    # These are the non-empty cells of the contingency table.
    cell_keys, overlaps = count_values(left_labels * len(right_sizes) + right_labels)
    if len(cell_keys) == len(left_sizes) == len(right_sizes):  # The partitions are identical.
        return {"nmi": 1.0, "ami": 1.0, "rand": 1.0, "adjusted_rand": 1.0, "split_join": 0.0}

    mean_entropy = (_compute_entropy(left_sizes) + _compute_entropy(right_sizes)) / 2
    mutual_information = max(2 * mean_entropy - _compute_entropy(overlaps), 0.0)
    expected_information = _compute_expected_mutual_information(left_sizes, right_sizes)

    shared_pairs = _count_internal_pairs(overlaps)
    left_pairs, right_pairs = _count_internal_pairs(left_sizes), _count_internal_pairs(right_sizes)
    total_pairs = node_count * (node_count - 1) // 2
    expected_pairs = left_pairs * right_pairs / total_pairs

    left_communities, right_communities = np.divmod(cell_keys, len(right_sizes))
    left_matches = _sum_max_overlaps(left_communities, overlaps, len(left_sizes))
    right_matches = _sum_max_overlaps(right_communities, overlaps, len(right_sizes))
    return {
        "nmi": mutual_information / mean_entropy,
        "ami": (mutual_information - expected_information) / (mean_entropy - expected_information),
        "rand": 1 - (left_pairs + right_pairs - 2 * shared_pairs) / total_pairs,
        "adjusted_rand": (shared_pairs - expected_pairs) / ((left_pairs + right_pairs) / 2 - expected_pairs),
        "split_join": float(2 * node_count - left_matches - right_matches),
    }


def _count_internal_pairs(sizes: IntArray) -> int:
    """Return the number of node pairs within groups of these sizes."""
    return int((sizes * (sizes - 1) // 2).sum())


def _sum_max_overlaps(communities: IntArray, overlaps: IntArray, community_count: int) -> int:
    """Return the sum of each community's largest overlap. The two arrays have one item per contingency cell."""
    max_overlaps = np.zeros(community_count, np.int64)
    np.maximum.at(max_overlaps, communities, overlaps)
    return int(max_overlaps.sum())


def _compute_entropy(sizes: IntArray) -> float:
    """Return the entropy in nats of a partition with these positive group sizes."""
    fractions = sizes / sizes.sum()
    return float(-(fractions * np.log(fractions)).sum())


def _compute_expected_mutual_information(left_sizes: IntArray, right_sizes: IntArray) -> float:
    """Return the expected mutual information of random partitions with these sizes (Vinh, Epps and Bailey, 2010).

    It is the sum of P(k) k / n log(n k / (a b)) over all community sizes a and b and their overlaps k, where P is
    hypergeometric. Each distinct pair of sizes is evaluated once, and overlaps of negligible probability are skipped.
    """
    from scipy.special import gammaln

    n = int(left_sizes.sum())
    left_distinct, left_counts = count_values(left_sizes)
    right_distinct, right_counts = count_values(right_sizes)
    a = np.repeat(left_distinct, len(right_distinct))
    b = np.tile(right_distinct, len(left_distinct))
    mean_overlaps = a * b / n
    radii = _TAIL_DEVIATIONS * np.sqrt(mean_overlaps) + _TAIL_MARGIN
    min_overlaps = np.maximum(np.maximum(a + b - n, 1), (mean_overlaps - radii).astype(np.int64))
    max_overlaps = np.minimum(np.minimum(a, b), (mean_overlaps + radii).astype(np.int64))
    term_counts = np.maximum(max_overlaps - min_overlaps + 1, 0)

    pair_indices = get_segment_ids(term_counts)
    k = concatenate_ranges(min_overlaps, term_counts)
    a, b = a[pair_indices], b[pair_indices]
    log_factorials = gammaln(np.arange(n + 1) + 1)
    log_margins = sum(log_factorials[margin] for margin in (a, b, n - a, n - b)) - log_factorials[n]
    probabilities = np.exp(log_margins - sum(log_factorials[cell] for cell in (k, a - k, b - k, n - a - b + k)))
    multiplicities = np.outer(left_counts, right_counts).ravel()[pair_indices]
    return float((multiplicities * probabilities * k / n * np.log(n * k / (a * b))).sum())
