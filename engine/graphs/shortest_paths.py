"""Shortest-path sums over a set of source nodes, and PageRank. Call these functions in a worker process."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tieframe.graphs.graph import Graph

_MAX_BFS_DEPTH = 300
"""The vectorized search makes NumPy calls for each level, so a deeper graph is passed to igraph."""
_SOURCES_PER_BFS = 64
"""One source for each bit of a uint64."""
PAGERANK_DAMPING = 0.85


@dataclass
class PathSums:
    """The contribution of some sources to each measure. The sum over all sources is the measure itself."""

    tie_betweenness: NDArray[np.float64]
    node_betweenness: NDArray[np.float64]
    total_distances: NDArray[np.float64]


def compute_exact_path_sums(graph: Graph, sources: NDArray[Any]) -> PathSums:
    """Compute the path sums with igraph. `total_distances` is complete for `sources`, and 0 for all other nodes.

    Node betweenness is derived from tie betweenness: the ties of a node carry each path through it twice, and each
    path that starts or ends at it once.
    """
    igraph_graph = graph.to_igraph()
    source_list = sources.tolist()
    tie_betweenness = np.asarray(igraph_graph.edge_betweenness(directed=False, sources=source_list))
    # `Graph.label_components` would make the worker process import SciPy.
    components = np.asarray(igraph_graph.connected_components().membership)
    component_sizes = np.bincount(components)
    sources_per_component = np.bincount(components[sources], minlength=len(component_sizes))
    endpoint_path_counts = sources_per_component[components].astype(np.float64)
    endpoint_path_counts[sources] += component_sizes[components[sources]] - 2
    node_betweenness = (graph.with_weights(tie_betweenness).compute_strengths() - endpoint_path_counts / 2) / 2
    total_distances = np.zeros(graph.node_count)
    total_distances[sources] = np.round(1 / np.asarray(igraph_graph.closeness(source_list, normalized=False)))
    return PathSums(tie_betweenness, node_betweenness, total_distances)


def compute_scaled_path_sums(graph: Graph, sources: NDArray[Any]) -> PathSums:
    """Compute the path sums of a connected graph for a sample of `sources`.

    This is Brandes' algorithm with linear scaling (Geisberger, Sanders and Schultes, 2008). A path contributes to a tie
    in proportion to the tie's distance from the source, and its two directions add up to 1. Unscaled sampling, the only
    kind in igraph, inflates the ties near each source and thereby halves the estimate of the median tie.
    """
    from scipy.sparse.csgraph import dijkstra

    # Adjacent twins, such as the members of an event who have no other ties, are equivalent on every path.
    twin_classes = graph.compute_twin_classes(adjacent=True)
    contracted, tie_indices = graph.contract_nodes(twin_classes)
    adjacency = contracted.to_adjacency_matrix()
    if dijkstra(adjacency, indices=0, unweighted=True).max() > _MAX_BFS_DEPTH:
        return _compute_unscaled_path_sums(graph, sources)
    class_sizes = np.bincount(twin_classes).astype(np.float64)
    sums = _accumulate_scaled_path_sums(contracted, adjacency, class_sizes, twin_classes.take(sources))
    # A tie between twins lies only on the shortest path between its own endpoints.
    sums.tie_betweenness[contracted.source == contracted.target] = len(sources) / graph.node_count
    return PathSums(
        sums.tie_betweenness.take(tie_indices),
        sums.node_betweenness.take(twin_classes),
        sums.total_distances.take(twin_classes),
    )


def _accumulate_scaled_path_sums(
    graph: Graph, adjacency: Any, class_sizes: NDArray[np.float64], sources: NDArray[Any]
) -> PathSums:
    """Compute the scaled path sums of a graph in which node i represents `class_sizes[i]` adjacent twins.

    Each value is the mean over the twins that the node represents.
    """
    node_count = graph.node_count
    sums = PathSums(np.zeros(len(graph)), np.zeros(node_count), np.zeros(node_count))
    for source, distances in zip(sources, _iter_bfs_distances(adjacency, sources), strict=True):
        ties, parents, children, level_slices = _build_shortest_path_dag(graph, distances)
        # During the forward pass, `path_counts` includes the paths to all twins of a node.
        path_counts = np.zeros(node_count)
        path_counts[source] = 1
        for level in level_slices:
            level_children = children[level]
            np.add.at(path_counts, level_children, path_counts.take(parents[level]) * class_sizes.take(level_children))
        path_counts /= class_sizes

        dependencies = np.zeros(node_count)
        tie_flows = np.empty(len(ties))
        for depth, level in reversed(list(enumerate(level_slices))):
            level_children = children[level]
            path_fractions = path_counts.take(parents[level]) / path_counts.take(level_children)
            contributions = path_fractions * (dependencies.take(level_children) + 1 / (depth + 1))
            np.add.at(dependencies, parents[level], contributions * class_sizes.take(level_children))
            tie_flows[level] = contributions * (depth + 0.5)
        np.add.at(sums.tie_betweenness, ties, tie_flows)
        sums.node_betweenness += dependencies * distances
        sums.total_distances += distances
        sums.total_distances[source] += 1 - 1 / class_sizes[source]
    return sums


def _build_shortest_path_dag(
    graph: Graph, distances: NDArray[Any]
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any], list[slice]]:
    """Orient the ties that lie on shortest paths from one source, given each node's distance from it.

    Returns:
        The indices of those ties, sorted by depth; the endpoint of each that is nearer to the source; the other
        endpoint; and the slice of these three arrays for each depth.
    """
    source_distances, target_distances = distances.take(graph.source), distances.take(graph.target)
    ties = np.flatnonzero(source_distances != target_distances)
    depths = np.minimum(source_distances, target_distances).take(ties)
    ties = ties.take(np.argsort(depths, kind="stable"))
    source, target = graph.source.take(ties), graph.target.take(ties)
    is_source_nearer = (source_distances < target_distances).take(ties)
    swap_offsets = (target - source) * is_source_nearer  # A branch-free conditional swap.
    level_slices = [slice(*bounds) for bounds in pairwise([0, *np.cumsum(np.bincount(depths)).tolist()])]
    return ties, target - swap_offsets, source + swap_offsets, level_slices


def _compute_unscaled_path_sums(graph: Graph, sources: NDArray[Any]) -> PathSums:
    """Compute the path sums of a sample without linear scaling, for a graph that is deeper than `_MAX_BFS_DEPTH`."""
    from scipy.sparse.csgraph import dijkstra

    adjacency = graph.to_adjacency_matrix()
    sums = compute_exact_path_sums(graph, sources)
    sums.total_distances[:] = 0
    for source in sources:
        sums.total_distances += dijkstra(adjacency, indices=source, unweighted=True)
    return sums


def _iter_bfs_distances(adjacency: Any, sources: NDArray[Any]) -> Iterator[NDArray[Any]]:
    """Yield the distances of all nodes from each source, by bit-parallel breadth-first search of a connected graph."""
    neighbors = adjacency.indices.astype(np.intp)
    row_starts = adjacency.indptr[:-1]
    node_count = len(row_starts)
    for batch_start in range(0, len(sources), _SOURCES_PER_BFS):
        batch = sources[batch_start : batch_start + _SOURCES_PER_BFS]
        source_bits = np.uint64(1) << np.arange(len(batch), dtype=np.uint64)
        visited = np.zeros(node_count, np.uint64)
        np.bitwise_or.at(visited, batch, source_bits)
        frontier = visited.copy()
        # Bit s of bit_planes[k, v] is binary digit k of the distance from source s to node v.
        bit_planes = np.zeros(((2 * _MAX_BFS_DEPTH).bit_length(), node_count), np.uint64)
        depth = 0
        while True:
            frontier = np.bitwise_or.reduceat(frontier.take(neighbors), row_starts) & ~visited
            if not frontier.any():
                break
            visited |= frontier
            depth += 1
            for digit in range(len(bit_planes)):
                if depth >> digit & 1:
                    bit_planes[digit] |= frontier
        dtype = np.min_scalar_type(depth)
        for source_bit in source_bits:
            distances = np.zeros(node_count, dtype)
            for digit in range(depth.bit_length()):
                distances |= (bit_planes[digit] & source_bit != 0).astype(dtype) << digit
            yield distances


def compute_pagerank(graph: Graph) -> NDArray[np.float64]:
    """Return the PageRank of each node, ignoring tie weights."""
    return np.asarray(graph.to_igraph().pagerank(directed=False, damping=PAGERANK_DAMPING))
