"""Assigns dominated nodes to a neighbor's supernode without a search. Most nodes of a co-author network qualify."""

from dataclasses import replace

import numpy as np

from tieframe.graphs.graph import Graph
from tieframe.kernels.neighbors import count_common_neighbors

_MAX_DOMINATED_DEGREE = 15
"""A node of higher degree affects the partition too much to be assigned without a search."""
_MIN_LOW_DEGREE_FRACTION = 0.2
"""Coarsening saves time only if more than this fraction of the tie endpoints belong to nodes of low degree."""


def assign_supernodes(graph: Graph) -> Graph:
    """Return `graph` with its `supernodes` set, or unchanged if too few nodes have a low degree.

    A node of low degree is dominated by a neighbor of at least its degree that is adjacent to all its other
    neighbors, if their tie has at least half of the node's maximum tie weight. The node joins the supernode of the
    dominator with the lowest degree.
    """
    node_count = graph.node_count
    degrees = graph.with_weights(None).compute_strengths().astype(np.int32)
    if degrees[degrees <= _MAX_DOMINATED_DEGREE].sum() <= _MIN_LOW_DEGREE_FRACTION * 2 * len(graph):
        return graph
    is_source_lower = degrees.take(graph.source) <= degrees.take(graph.target)
    lower_nodes = np.where(is_source_lower, graph.source, graph.target)
    higher_nodes = np.where(is_source_lower, graph.target, graph.source)
    lower_degrees = degrees.take(lower_nodes)
    is_dominated = count_common_neighbors(graph.source, graph.target, degrees) == lower_degrees - 1
    is_dominated &= lower_degrees <= _MAX_DOMINATED_DEGREE
    if graph.weights is not None:
        max_weights = np.zeros(node_count)
        np.maximum.at(max_weights, graph.source, graph.weights)
        np.maximum.at(max_weights, graph.target, graph.weights)
        is_dominated &= 2 * graph.weights >= max_weights.take(lower_nodes)
    dominated_nodes = lower_nodes[is_dominated]
    dominators = higher_nodes[is_dominated]

    # The minimum of the packed (degree, node) keys selects the dominator.
    min_keys = np.full(node_count, np.iinfo(np.int64).max)
    np.minimum.at(min_keys, dominated_nodes, degrees.take(dominators).astype(np.int64) * node_count + dominators)
    parents = np.arange(node_count)
    parents[dominated_nodes] = min_keys.take(dominated_nodes) % node_count
    # Pointer jumping resolves chains of dominators to their roots.
    while not np.array_equal(grandparents := parents.take(parents), parents):
        parents = grandparents
    return replace(graph, supernodes=parents)
