"""Community detection and the force layout. Call these functions through `subprocess_pool.run_in_subprocess`."""

from dataclasses import replace
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tieframe.graphs.graph import Graph, sum_rows_by_label
from tieframe.graphs.spectral import partition_by_leading_eigenvector
from tieframe.graphs.supernodes import (
    CONTRACTION_NODE_THRESHOLD,
    group_dominated_nodes,
    group_hub_leaves,
    group_isolated_cliques,
)


class DetectionAlgorithm(StrEnum):
    """A community detection algorithm, slowest last. The values seed random streams and appear in results."""

    LOUVAIN = "louvain"
    LEIDEN = "leiden"
    LABEL_PROPAGATION = "label-propagation"
    INFOMAP = "infomap"
    LEADING_EIGENVECTOR = "leading-eigenvector"
    GREEDY_MODULARITY = "greedy-modularity"
    WALKTRAP = "walktrap"
    EDGE_BETWEENNESS = "edge-betweenness"


ALGORITHMS: tuple[str, ...] = tuple(algorithm.value for algorithm in DetectionAlgorithm)
"""The names as plain strings, for result tables: Polars would infer an Enum column from the members."""
DETERMINISTIC_ALGORITHMS: tuple[str, ...] = (
    DetectionAlgorithm.LEADING_EIGENVECTOR,
    DetectionAlgorithm.GREEDY_MODULARITY,
    DetectionAlgorithm.WALKTRAP,
    DetectionAlgorithm.EDGE_BETWEENNESS,
)
_CLIQUE_SKIPPING_ALGORITHMS = (
    DetectionAlgorithm.LOUVAIN,
    DetectionAlgorithm.LEIDEN,
    DetectionAlgorithm.INFOMAP,
    DetectionAlgorithm.GREEDY_MODULARITY,
)
"""The algorithms for which small isolated cliques are labeled directly, as one community each."""

DEFAULT_LEIDEN_ITERATIONS = 2
"""The default of igraph."""

# The temporal null model needs a dense matrix of node pairs. A graph is coarsened first if that matrix would have more
# than _MAX_DENSE_CELLS_PER_TIE * ties + _BASE_DENSE_CELLS cells.
_MAX_DENSE_CELLS_PER_TIE = 30
_BASE_DENSE_CELLS = 100_000
_COARSENING_RESOLUTION_FACTOR = 2
"""Supernodes can be merged but not split, so they are detected at a higher resolution than the communities."""
_MAX_SUPERNODES = 1000
"""Bounds the dense matrix of a coarsened graph to a million cells."""

_LAYOUT_ITERATIONS = 400
_LAYOUT_INITIAL_SPREAD = 0.25
"""The standard deviation of the initial positions, as a fraction of the layout's width of about sqrt(node count)."""


def detect_communities(
    graph: Graph, algorithm: str, seed: int, resolution: float = 1.0, iteration_count: int = DEFAULT_LEIDEN_ITERATIONS
) -> NDArray[np.int32]:
    """Return the community of each node, numbered from 0. An isolated node forms its own community.

    Args:
        graph: If it has `period_strengths`, Leiden uses the temporal null model. If it has `supernodes`, the light
            ones are contracted first.
        algorithm: A value of `DetectionAlgorithm`.
        seed: The seed of igraph's random generator.
        resolution: The resolution of modularity, for Louvain and Leiden. Higher values give smaller communities.
        iteration_count: The number of iterations of Leiden.
    """
    if graph.period_strengths is not None and algorithm == DetectionAlgorithm.LEIDEN:
        return _run_leiden_with_temporal_null(graph, seed, resolution, iteration_count)
    if graph.supernodes is not None and len(graph):
        group_keys = group_dominated_nodes(graph, graph.supernodes, resolution)
    elif algorithm == DetectionAlgorithm.GREEDY_MODULARITY and _has_hub(graph):
        group_keys = group_hub_leaves(graph)
    else:
        return _detect_on_core_subgraph(graph, algorithm, seed, resolution, iteration_count)
    supernodes = np.unique(group_keys, return_inverse=True)[1]
    contracted = graph.contract_nodes(supernodes)[0]
    return _detect_on_core_subgraph(contracted, algorithm, seed, resolution, iteration_count).take(supernodes)


def _has_hub(graph: Graph) -> bool:
    """Return whether any degree exceeds `CONTRACTION_NODE_THRESHOLD`."""
    return bool(graph.with_weights(None).compute_strengths().max(initial=0) > CONTRACTION_NODE_THRESHOLD)


def _detect_on_core_subgraph(
    graph: Graph, algorithm: str, seed: int, resolution: float, iteration_count: int
) -> NDArray[np.int32]:
    """Return the community of each node, running `algorithm` only on the core of `graph`.

    The core excludes isolated nodes, and small isolated cliques if there are many. Each of these is one community.
    """
    if algorithm in _CLIQUE_SKIPPING_ALGORITHMS:
        group_keys = group_isolated_cliques(graph, resolution)
    else:
        group_keys = np.arange(graph.node_count)
    is_core_tie = group_keys.take(graph.source) >= 0
    core, is_core_node = graph.filter_ties(is_core_tie).drop_isolates()
    core_node_count = core.node_count
    mean_weight = core.weights.mean() if len(core) and core.weights is not None else 1
    if core_node_count and not is_core_tie.all():
        # An extra isolated tie carries the weight of all cliques, so the expected weights in the core are unchanged.
        weights = np.ones(len(graph)) if graph.weights is None else graph.weights
        core = Graph(
            core_node_count + 2,
            np.append(core.source, core_node_count),
            np.append(core.target, core_node_count + 1),
            np.append(weights[is_core_tie], weights[~is_core_tie].sum()),
        )
    if core.weights is not None:
        # The randomness of Leiden depends on the scale of the weights.
        core = core.with_weights(core.weights / mean_weight)
    membership = _run_algorithm(core, algorithm, seed, resolution, iteration_count) if core_node_count else []
    core_labels = np.asarray(membership, np.int32)[:core_node_count]
    excluded_labels = np.unique(group_keys[~is_core_node], return_inverse=True)[1]
    labels = np.empty(graph.node_count, np.int32)
    labels[is_core_node] = core_labels
    labels[~is_core_node] = core_labels.max(initial=-1) + 1 + excluded_labels
    return labels


def _run_algorithm(graph: Graph, algorithm: str, seed: int, resolution: float, iteration_count: int) -> Any:
    """Run `algorithm` without preprocessing, and return the community of each node as a list or an array."""
    if algorithm == DetectionAlgorithm.LEADING_EIGENVECTOR:
        return partition_by_leading_eigenvector(graph)
    if algorithm == DetectionAlgorithm.LEIDEN:
        return _run_leiden(graph, seed, resolution, iteration_count)
    igraph_graph = graph.to_igraph(seed)
    weights = None if graph.weights is None else graph.weights.tolist()
    match algorithm:
        case DetectionAlgorithm.LOUVAIN:
            clustering = igraph_graph.community_multilevel(weights, resolution=resolution)
        case DetectionAlgorithm.LABEL_PROPAGATION:
            clustering = igraph_graph.community_label_propagation(weights)
        case DetectionAlgorithm.INFOMAP:
            clustering = igraph_graph.community_infomap(weights, trials=1)
        case DetectionAlgorithm.GREEDY_MODULARITY:
            clustering = igraph_graph.community_fastgreedy(weights).as_clustering()
        case DetectionAlgorithm.WALKTRAP:
            clustering = igraph_graph.community_walktrap(weights).as_clustering()
        case DetectionAlgorithm.EDGE_BETWEENNESS:
            clustering = igraph_graph.community_edge_betweenness(directed=False).as_clustering()
        case _:
            raise ValueError(f"unknown algorithm {algorithm!r}")
    return clustering.membership


def _run_leiden(graph: Graph, seed: int, resolution: float, iteration_count: int) -> NDArray[Any]:
    """Maximize modularity with the Leiden algorithm (Traag, Waltman and van Eck, 2019), and return the labels.

    The internal ties of a supernode form a self-loop, which igraph's modularity would omit from the node's strength.
    This function therefore uses the equivalent constant Potts model (CPM), with the strengths as node weights.
    """
    strengths = graph.compute_strengths()
    core, is_core_node = graph.filter_ties(graph.source != graph.target).drop_isolates()
    clustering = core.to_igraph(seed).community_leiden(
        "CPM",
        None if core.weights is None else core.weights.tolist(),
        resolution=resolution / strengths.sum(),
        n_iterations=iteration_count,
        node_weights=strengths[is_core_node].tolist(),
    )
    labels = len(clustering) - 1 + np.cumsum(~is_core_node)
    labels[is_core_node] = clustering.membership
    return labels


def _run_leiden_with_temporal_null(
    graph: Graph, seed: int, resolution: float, iteration_count: int
) -> NDArray[np.int32]:
    """Maximize modularity under the temporal null model, and return the labels.

    That model expects no tie between nodes that are never active in the same period, so a cohort gains no modularity.
    igraph has only the static null model, so it receives the observed minus the expected weight of every pair. If there
    are too many pairs, a static run first contracts the graph into supernodes, and only the largest can be merged.
    """
    supernodes: NDArray[Any] = np.arange(graph.node_count)
    mergeable = supernodes
    if graph.node_count**2 > _MAX_DENSE_CELLS_PER_TIE * len(graph) + _BASE_DENSE_CELLS:
        static_graph = replace(graph, period_strengths=None)
        supernodes = detect_communities(
            static_graph, DetectionAlgorithm.LEIDEN, seed, _COARSENING_RESOLUTION_FACTOR * resolution, iteration_count
        )
        mergeable = np.argsort(-np.bincount(supernodes), kind="stable")[:_MAX_SUPERNODES]
    null_factors = sum_rows_by_label(supernodes, graph.compute_null_model_factors())[mergeable]
    observed = sum_rows_by_label(supernodes, sum_rows_by_label(supernodes, graph.to_adjacency_matrix()).T)
    observed = observed[mergeable][:, mergeable]
    excess = np.triu((observed - resolution * (null_factors @ null_factors.T)).toarray(), 1)
    source, target = np.nonzero(excess)
    mean_magnitude = np.abs(excess).sum() / max(len(source), 1)
    weights = (excess[source, target] / mean_magnitude).tolist()
    clustering = Graph(len(mergeable), source, target).to_igraph(seed).community_leiden("CPM", weights, resolution=0)
    labels = len(mergeable) + np.arange(supernodes.max() + 1)
    labels[mergeable] = clustering.membership
    return np.unique(labels[supernodes], return_inverse=True)[1].astype(np.int32)


def compute_force_layout(graph: Graph, seed: int) -> NDArray[np.float64]:
    """Return the (x, y) position of each node in a Fruchterman-Reingold layout, where heavier ties are shorter."""
    weights = None if graph.weights is None else graph.weights.tolist()
    rng = np.random.default_rng(seed)
    initial_positions = rng.normal(size=(graph.node_count, 2)) * graph.node_count**0.5 * _LAYOUT_INITIAL_SPREAD
    layout = graph.to_igraph(seed).layout_fruchterman_reingold(
        weights=weights, niter=_LAYOUT_ITERATIONS, grid=False, seed=initial_positions.tolist()
    )
    return np.asarray(layout.coords, np.float64)
