"""Finds groups of nodes that community detection can treat as indivisible.

Each function returns a group key for every node. The members of a group share a negative key, and the key of any other
node is its own index. This module runs in worker processes, so unlike `coarsening` it does not import Polars.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tieframe.graphs.graph import MIN_TOTAL_STRENGTH, Graph

CONTRACTION_NODE_THRESHOLD = 1000
"""Hubs and isolated cliques are handled separately only if they involve more nodes. Fewer cost little time."""
_HUB_LEAF_THRESHOLD = CONTRACTION_NODE_THRESHOLD // 10
_MAX_CLIQUE_SIZE = 10


def group_dominated_nodes(graph: Graph, supernodes: NDArray[Any], resolution: float) -> NDArray[Any]:
    """Return group keys for the supernodes whose volume is below the resolution limit of modularity."""
    strengths = graph.compute_strengths()
    volumes = np.bincount(supernodes, strengths).take(supernodes)
    is_below_limit = resolution * volumes**2 < 2 * strengths.sum() ** 2 / len(graph)
    return np.where(is_below_limit, -1 - supernodes, np.arange(graph.node_count))


def group_hub_leaves(graph: Graph) -> NDArray[Any]:
    """Return group keys for large sets of nodes with equal neighbors, on which greedy modularity is quadratic."""
    twin_classes = graph.compute_twin_classes(adjacent=False)
    is_in_large_class = (np.bincount(twin_classes) > _HUB_LEAF_THRESHOLD).take(twin_classes)
    is_leaf = is_in_large_class & (graph.compute_strengths() > 0)
    return np.where(is_leaf, -1 - twin_classes, np.arange(graph.node_count))


def group_isolated_cliques(graph: Graph, resolution: float) -> NDArray[Any]:
    """Return group keys for the small, complete components in which no split raises modularity, if there are many."""
    nodes = np.arange(graph.node_count)
    if graph.node_count <= CONTRACTION_NODE_THRESHOLD:
        return nodes
    twin_classes = graph.compute_twin_classes(adjacent=True)
    strengths = graph.compute_strengths()
    class_sizes = np.bincount(twin_classes).take(twin_classes)
    volumes = np.bincount(twin_classes, strengths).take(twin_classes)
    min_weights = np.full(graph.node_count, np.inf)
    np.minimum.at(min_weights, twin_classes.take(graph.source), 1.0 if graph.weights is None else graph.weights)
    # A split cuts at least one tie, and gains at most resolution * (volume / 2)² / total_strength.
    total_strength = max(strengths.sum(), MIN_TOTAL_STRENGTH)
    is_indivisible = resolution * volumes**2 < 4 * total_strength * min_weights.take(twin_classes)
    is_complete_component = class_sizes == graph.with_weights(None).compute_strengths() + 1
    is_grouped = is_complete_component & (class_sizes > 1) & (class_sizes <= _MAX_CLIQUE_SIZE) & is_indivisible
    if is_grouped.sum() <= CONTRACTION_NODE_THRESHOLD:
        return nodes
    return np.where(is_grouped, -1 - twin_classes, nodes)
