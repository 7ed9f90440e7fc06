"""Correct the consensus partition by local moves on the tie weights."""

import numpy as np

from tieframe.graphs.graph import Graph
from tieframe.kernels.arrays import IntArray, factorize_keys
from tieframe.methods.shared.partitioning.consensus import relabel_by_size
from tieframe.methods.shared.partitioning.parameters import MAX_REFINEMENT_ITERATIONS, MIN_REFINEMENT_WEIGHT_RATIO


def refine_partition(graph: Graph, labels: IntArray, resolution: float) -> IntArray:
    """Move each node to a community that holds the majority of its weight, if that raises modularity.

    That community must also have over `MIN_REFINEMENT_WEIGHT_RATIO` times the node's weight to its current one. This
    corrects the consensus of widely differing partitions, which can separate a hub from nearly all its neighbors.

    Returns:
        Each node's community, numbered from the largest.
    """
    sources, targets, tie_weights = graph.symmetrize_edges()
    strengths = graph.compute_strengths()
    labels = labels.copy()
    for iteration in range(MAX_REFINEMENT_ITERATIONS):
        community_count = int(labels.max()) + 1
        volumes = np.bincount(labels, strengths)
        # One candidate per node and community that it has a tie to.
        keys, candidate_indices = factorize_keys(sources.astype(np.int64) * community_count + labels.take(targets))
        nodes, communities = np.divmod(keys, community_count)
        weights = np.bincount(candidate_indices, tie_weights)
        current_communities = labels.take(nodes)
        current_weights = np.bincount(nodes, weights * (communities == current_communities)).take(nodes)
        volume_changes = volumes[communities] - volumes[current_communities] + strengths[nodes]
        expected_gains = strengths[nodes] * volume_changes / volumes.sum()
        should_move = (
            (2 * weights > strengths[nodes])
            & (weights > MIN_REFINEMENT_WEIGHT_RATIO * current_weights)
            & (weights - current_weights > resolution * expected_gains)
        )
        if not should_move.any():
            break
        # Iterations alternate between moves to lower and to higher labels, so that two neighbors cannot swap.
        should_move &= (communities < current_communities) == (iteration % 2 == 0)
        labels[nodes[should_move]] = communities[should_move]
    return relabel_by_size(labels)
