"""Betweenness and efficiency from some source nodes, in a graph whose tie weights are lengths.

Both start from SciPy's Dijkstra search. On a large graph that takes a third of the time of igraph's betweenness, which
also lacks the scaling that makes a small sample of sources usable.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from tieframe.graphs.graph import Graph

ResultT = TypeVar("ResultT")

_LENGTH_TOLERANCE = 1e-10
"""Two paths are equally short if their lengths differ by this fraction at most, as in igraph."""
_SCALING_TERMS = {3: 10.0, 4: -15.0, 5: 6.0}
"""The coefficient of each power in f(x) = 10 x^3 - 15 x^4 + 6 x^5, for which f(x) + f(1 - x) = 1."""
_CELLS_PER_BLOCK = 500_000
"""Sources are processed together up to this many nodes and ties in all, which spares calls and fits the CPU cache."""


class EfficiencySums(NamedTuple):
    """Sums of reciprocal distances, over the ordered pairs that start at some sources."""

    total: float
    detour_losses: NDArray[np.float64]
    """For each removed node, the decrease of `total` among the pairs of other nodes."""


def _iter_distance_blocks(adjacency: Any, sources: NDArray[Any]) -> Iterator[NDArray[np.float64]]:
    """Yield matrices with one row per source: its distance to each node, which is NaN if there is no path."""
    from scipy.sparse.csgraph import dijkstra

    block_size = max(_CELLS_PER_BLOCK // (adjacency.shape[0] + adjacency.nnz // 2), 1)
    for start in range(0, len(sources), block_size):
        distances = dijkstra(adjacency, indices=sources[start : start + block_size])
        distances[np.isinf(distances)] = np.nan
        yield distances


def _invert_distances(distances: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return 1 / `distances`, with 0 for a node's distance to itself and for a missing path."""
    reciprocals: NDArray[np.float64] = np.divide(1, distances, out=np.zeros_like(distances), where=distances > 0)
    return reciprocals


def sum_dependencies(graph: Graph, sources: NDArray[Any]) -> NDArray[np.float64]:
    """Return the contribution of `sources` to each node's betweenness. The sum over all sources is the betweenness.

    This is Brandes' algorithm with scaling (Geisberger, Sanders and Schultes, 2008): a path from s to t adds
    f(d(s, v) / d(s, t)) to an inner node v, so that its two directions add up to 1. The polynomial f of
    `_SCALING_TERMS` is flatter near 0 than their linear one, so a node does not look central for being near a source.

    >>> path = Graph(3, np.array([0, 1]), np.array([1, 2]), np.array([1.0, 3.0]))
    >>> [sum_dependencies(path, np.array([source])).round(2).tolist() for source in (0, 2)]
    [[0.0, 0.1, 0.0], [0.0, 0.9, 0.0]]
    """
    betweenness = np.zeros(graph.node_count)
    for distances in _iter_distance_blocks(graph.to_adjacency_matrix(), sources):
        betweenness += _accumulate_dependencies(graph, distances).sum(axis=0)
    return betweenness


def _accumulate_dependencies(graph: Graph, distances: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the scaled dependency of each source (row of `distances`) on each node.

    With the cells of `distances` in topological order, both of Brandes' recursions are sparse triangular systems. So
    the cost does not depend on the depth of the graph.
    """
    from scipy.sparse import csc_array
    from scipy.sparse.linalg import spsolve_triangular

    parents, children = _find_shortest_path_ties(graph, distances)
    cell_count = distances.size
    row_offsets = np.arange(0, cell_count, graph.node_count)
    order = (np.argsort(distances, axis=1) + row_offsets[:, None]).ravel()
    diagonal = np.arange(cell_count, dtype=np.int32)
    positions = np.empty_like(diagonal)
    positions[order] = diagonal
    parents = positions.take(parents)
    children = positions.take(children)
    entries = np.concatenate([np.ones(cell_count), np.full(len(parents), -1.0)])
    system = csc_array((entries, (np.concatenate([diagonal, children]), np.concatenate([diagonal, parents]))))

    sorted_distances = np.nan_to_num(distances.take(order))
    is_source = np.zeros(cell_count)
    is_source[row_offsets] = 1
    path_counts = spsolve_triangular(system, is_source, overwrite_A=True, unit_diagonal=True)
    # Each power of d(s, v) / d(s, t) is a product of a factor of v and one of t, and has its own right-hand side.
    powers = np.stack([math.prod([sorted_distances] * exponent) for exponent in _SCALING_TERMS])
    target_terms = _invert_distances(powers * path_counts).T
    flows = spsolve_triangular(system.T, target_terms, lower=False, overwrite_A=True, unit_diagonal=True)
    dependencies = np.zeros(cell_count)
    for coefficient, power, flow in zip(_SCALING_TERMS.values(), powers, flows.T, strict=True):
        dependencies += coefficient * power * np.bincount(parents, flow.take(children), cell_count)
    dependencies *= path_counts
    return np.reshape(dependencies.take(positions), distances.shape)


def _find_shortest_path_ties(graph: Graph, distances: NDArray[np.float64]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the nearer and the farther end of each tie on a shortest path, as flat indices into `distances`."""
    assert graph.weights is not None
    target_distances = distances.take(graph.target, axis=1)
    gaps = target_distances - distances.take(graph.source, axis=1)
    is_forward = gaps > 0
    np.abs(gaps, out=gaps)
    target_distances *= _LENGTH_TOLERANCE
    target_distances += gaps
    cells = np.flatnonzero(target_distances >= graph.weights * (1 - _LENGTH_TOLERANCE))
    cells = cells[gaps.take(cells) > 0]
    rows, ties = np.divmod(cells, len(graph))
    source = graph.source.take(ties) + rows * graph.node_count
    target = graph.target.take(ties) + rows * graph.node_count
    is_forward = is_forward.take(cells)
    return np.where(is_forward, source, target), np.where(is_forward, target, source)


def sum_efficiency(graph: Graph, sources: NDArray[Any], removed_distances: NDArray[np.float64]) -> EfficiencySums:
    """Return the contribution of `sources` to the efficiency, and to its loss when single nodes are removed.

    Args:
        graph: The graph, with lengths as its weights.
        sources: The nodes at which the summed pairs start.
        removed_distances: The result of `compute_distances` for the nodes to remove, one at a time.
    """
    adjacency = graph.to_adjacency_matrix()
    total = 0.0
    detour_losses = np.zeros(len(removed_distances))
    for distances in _iter_distance_blocks(adjacency, sources):
        total += _invert_distances(distances).sum()
        tolerant_distances = distances * (1 + _LENGTH_TOLERANCE)
        for index, node_distances in enumerate(removed_distances):
            detour_losses[index] += _sum_detour_loss(adjacency, distances, tolerant_distances, node_distances)
    return EfficiencySums(total, detour_losses)


def compute_distances(graph: Graph, nodes: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return one row of distances for each of `nodes`, and the sum of the reciprocals in each row."""
    blocks = [np.empty((0, graph.node_count)), *_iter_distance_blocks(graph.to_adjacency_matrix(), nodes)]
    distances = np.concatenate(blocks)
    return distances, _invert_distances(distances).sum(axis=1)


def _sum_detour_loss(
    adjacency: Any,
    distances: NDArray[np.float64],
    tolerant_distances: NDArray[np.float64],
    node_distances: NDArray[np.float64],
) -> float:
    """Return the scaled loss of efficiency between other nodes, without the node at `node_distances` 0.

    Only the pairs that have a shortest path through that node can change. So one search covers just those cells of
    `distances`, and enters each from its best unaffected neighbor.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import dijkstra

    node_count = len(node_distances)
    removed_node = np.flatnonzero(node_distances == 0)[0]
    removed_distances = distances[:, removed_node]
    is_affected = removed_distances[:, None] + node_distances <= tolerant_distances
    is_affected[removed_distances == 0] = False
    is_affected[:, removed_node] = False
    cells = np.flatnonzero(is_affected)
    if not len(cells):
        return 0.0
    rows, targets = np.divmod(cells, node_count)
    ties = adjacency[targets]
    neighbor_cells = ties.indices + np.repeat(rows * node_count, np.diff(ties.indptr))
    is_inner = is_affected.take(neighbor_cells)
    entry_lengths = distances.take(neighbor_cells) + ties.data
    entry_lengths[is_inner | (ties.indices == removed_node)] = np.inf

    # The search graph has the affected cells, and last an entry node with a tie to each of them.
    inner_ties = np.flatnonzero(is_inner)
    lengths = np.concatenate([ties.data.take(inner_ties), np.minimum.reduceat(entry_lengths, ties.indptr[:-1])])
    neighbors = np.concatenate([np.searchsorted(cells, neighbor_cells.take(inner_ties)), np.arange(len(cells))])
    offsets = np.append(np.searchsorted(inner_ties, ties.indptr), len(lengths))
    search_graph = csr_array((lengths, neighbors, offsets), shape=(len(cells) + 1, len(cells) + 1))
    new_distances = dijkstra(search_graph, indices=len(cells))[:-1]
    old_distances = distances.take(cells)
    losses = np.maximum(1 / old_distances - 1 / new_distances, 0)
    fractions = removed_distances.take(rows) / old_distances
    scales = sum(coefficient * fractions**exponent for exponent, coefficient in _SCALING_TERMS.items())
    return float(2 * (scales * losses).sum())


def call_kernel(kernel: Callable[..., ResultT], calls: list[tuple[Any, ...]]) -> list[ResultT]:
    """Return `kernel(*arguments)` for each of `calls`, so that many small searches take one request to a worker."""
    return [kernel(*arguments) for arguments in calls]
