"""Combine partitions into their median, and measure how well they agree. A partition is an array of node labels."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from tieframe.graphs.graph import Graph
from tieframe.kernels.arrays import FloatArray, IntArray, count_values, factorize_keys, is_run_start
from tieframe.methods.shared.partitioning import parameters
from tieframe.methods.shared.partitioning.parameters import EPSILON

NO_COMMUNITY = -1
"""The label of a node that is in no community."""


def compute_median_partition(graph: Graph, partitions: Sequence[IntArray]) -> IntArray:
    """Approximate the median partition, which disagrees with `partitions` on the fewest pairs of nodes.

    The search starts from the best of a sample of `partitions`. A node then moves to the community of a neighbor in
    `graph` if it is co-assigned with that community's members more often than with those of its current one.

    Returns:
        Each node's community, numbered from the largest.
    """
    initial_candidates = partitions[:: 1 + len(partitions) // parameters.MAX_INITIAL_CANDIDATES]
    labels = min(initial_candidates, key=lambda candidate: _count_pair_disagreements(candidate, partitions))
    for _ in range(parameters.MAX_CONSENSUS_ITERATIONS):
        nodes, communities = _list_candidate_moves(graph, labels)
        is_current = communities == labels.take(nodes)
        scores = _compute_candidate_coassignment(labels, partitions, nodes, communities) + EPSILON * is_current
        best_indices = np.lexsort((-scores, nodes))[is_run_start(nodes)]
        new_labels = labels.copy()
        new_labels[nodes[best_indices]] = communities[best_indices]
        if np.array_equal(new_labels, labels):
            break
        labels = new_labels
    return relabel_by_size(labels)


def compute_coassignment_rates(labels: IntArray, partitions: Sequence[IntArray]) -> FloatArray:
    """Return, for each node, the mean fraction of the rest of its community that a partition assigns with it."""
    return _compute_candidate_coassignment(labels, partitions, np.arange(len(labels)), labels)


def compute_mean_ari(partitions: Sequence[IntArray], group_labels: IntArray) -> FloatArray:
    """Return the mean pairwise adjusted Rand index of `partitions`, on the nodes of each label of `group_labels`.

    It is 0 for a group whose nodes are all together or all apart, as a trivial partition is no result however stable.

    >>> partitions = [np.array([0, 0, 1, 1, 2, 2]), np.array([5, 5, 3, 3, 4, 4])]
    >>> compute_mean_ari(partitions, np.array([0, 0, 0, 0, 1, 1])).tolist()
    [1.0, 0.0]
    """
    node_count = len(group_labels)
    group_sizes = np.bincount(group_labels)
    pair_counts = group_sizes * (group_sizes - 1) / 2

    def count_coassigned_pairs_by_group(labels: IntArray) -> FloatArray:
        """Count each group's pairs of nodes with equal `labels`, none of which spans two groups."""
        codes = factorize_keys(labels)[1]
        peer_counts = np.bincount(codes).take(codes) - 1
        return np.bincount(group_labels, peer_counts) / 2

    group_offsets = group_labels.astype(np.int64) * node_count
    nested_partitions = [factorize_keys(group_offsets + labels)[1].astype(np.int64) for labels in partitions]
    coassigned_counts = [count_coassigned_pairs_by_group(labels) for labels in nested_partitions]
    scores = []
    for left, right in _sample_index_pairs(len(partitions)):
        observed = count_coassigned_pairs_by_group(nested_partitions[left] * node_count + nested_partitions[right])
        expected = coassigned_counts[left] * coassigned_counts[right] / np.maximum(pair_counts, 1)
        maximum = (coassigned_counts[left] + coassigned_counts[right]) / 2
        scores.append((observed - expected) / np.maximum(maximum - expected, EPSILON))
    mean_scores: FloatArray = np.mean(scores, axis=0)
    return mean_scores


def relabel_by_size(labels: IntArray) -> IntArray:
    """Renumber communities from 0 by descending size, and those of equal size by their first node."""
    _, first_nodes, codes, sizes = np.unique(labels, return_index=True, return_inverse=True, return_counts=True)
    new_labels: IntArray = np.argsort(np.lexsort((first_nodes, -sizes))).astype(np.int32)[codes]
    return new_labels


def _sample_index_pairs(partition_count: int) -> list[tuple[int, int]]:
    """Return the pairs of partitions to compare: all if there are few, or else some near and some distant ones."""
    pairs = list(combinations(range(partition_count), 2))
    if partition_count < parameters.MIN_PARTITIONS_FOR_SAMPLED_ARI:
        return pairs
    return [(left, right) for left, right in pairs if (right - left) % parameters.ARI_SAMPLE_STRIDE == 1]


def _list_candidate_moves(graph: Graph, labels: IntArray) -> tuple[IntArray, IntArray]:
    """Return sorted, distinct (node, community) pairs as two arrays.

    Only a node with a tie to another community can move. Its candidates are its own and its neighbors' communities.
    """
    boundary = graph.filter_ties(labels.take(graph.source) != labels.take(graph.target))
    nodes, neighbors, _ = boundary.symmetrize_edges()
    community_count = int(labels.max()) + 1
    node_offsets = nodes.astype(np.int64) * community_count
    keys = np.concatenate([node_offsets + labels.take(nodes), node_offsets + labels.take(neighbors)])
    candidate_nodes, candidate_communities = np.divmod(count_values(keys)[0], community_count)
    return candidate_nodes, candidate_communities


def _count_coassigned_pairs(labels: IntArray) -> int:
    """Count the pairs of nodes with equal labels."""
    sizes = count_values(labels)[1]
    return int((sizes * (sizes - 1) // 2).sum())


def _count_pair_disagreements(labels: IntArray, partitions: Sequence[IntArray]) -> int:
    """Count the node pairs on which `labels` disagrees with each of `partitions`, up to an additive constant."""
    label_offsets = labels.astype(np.int64) * len(labels)
    shared_pair_count = sum(_count_coassigned_pairs(label_offsets + partition) for partition in partitions)
    return len(partitions) * _count_coassigned_pairs(labels) - 2 * shared_pair_count


def _compute_candidate_coassignment(
    labels: IntArray, partitions: Sequence[IntArray], nodes: IntArray, communities: IntArray
) -> FloatArray:
    """Return the mean fraction of the other members of `communities[i]` that a partition assigns with `nodes[i]`."""
    is_current = labels.take(nodes) == communities
    community_count = int(labels.max()) + 1
    coassigned_counts = np.zeros(len(nodes))
    for partition in partitions:
        # The non-empty cells of the contingency table of `partition` and `labels`.
        cell_keys, cell_sizes = count_values(partition.astype(np.int64) * community_count + labels)
        query_keys = partition.take(nodes).astype(np.int64) * community_count + communities
        indices = np.minimum(np.searchsorted(cell_keys, query_keys), len(cell_keys) - 1)
        coassigned_counts += np.where(cell_keys.take(indices) == query_keys, cell_sizes.take(indices), 0) - is_current
    peer_counts = np.maximum(np.bincount(labels).take(communities) - is_current, 1)
    rates: FloatArray = coassigned_counts / len(partitions) / peer_counts
    return rates
