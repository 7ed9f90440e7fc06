"""Newman's leading eigenvector method (2006) in SciPy, as igraph's fails to converge on large disconnected graphs."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tieframe.graphs.graph import Graph

_MIN_SPLIT_GAIN = 1e-9
"""A smaller gain, in units of tie weight, is rounding error."""
_MAX_DENSE_NODE_COUNT = 100
"""Up to this size, a full eigendecomposition is cheap and avoids the overhead of ARPACK."""
_STRICT_TOLERANCE = 1e-8
_STRICT_MAX_ITERATIONS = 30
_FALLBACK_TOLERANCE = 1e-3
"""Slow convergence means nearly equal leading eigenvalues, as in a chain. Any of their eigenvectors then suffices."""


def partition_by_leading_eigenvector(graph: Graph) -> NDArray[Any]:
    """Return the community of each node, by bisecting the components recursively while modularity increases."""
    adjacency = graph.to_adjacency_matrix()
    strengths = graph.compute_strengths().astype(np.float64)
    total_strength = strengths.sum()
    labels = graph.label_components()
    label_count = int(labels.max()) + 1
    # Bisecting a component cuts at least one tie, and gains at most (volume / 2)² / total_strength.
    min_weight = adjacency.data.min()
    is_divisible = np.bincount(labels, strengths) ** 2 > 4 * total_strength * min_weight
    pending = [np.flatnonzero(labels == component) for component in np.flatnonzero(is_divisible)]
    while pending:
        nodes = pending.pop()
        submatrix = adjacency[nodes][:, nodes]
        node_strengths = strengths[nodes]
        is_positive = _compute_leading_eigenvector(submatrix, node_strengths, total_strength) > 0
        cut_weight = is_positive @ (submatrix @ ~is_positive)
        expected_cut_weight = node_strengths[is_positive].sum() * node_strengths[~is_positive].sum() / total_strength
        if expected_cut_weight - cut_weight > _MIN_SPLIT_GAIN:
            labels[nodes[is_positive]] = label_count
            label_count += 1
            pending += [half for half in (nodes[is_positive], nodes[~is_positive]) if len(half) > 1]
    return labels


def _compute_leading_eigenvector(adjacency: Any, strengths: NDArray[Any], total_strength: float) -> NDArray[Any]:
    """Return the leading eigenvector of the generalized modularity matrix of one community, whose rows sum to 0.

    `adjacency` is restricted to the community. `strengths` and `total_strength` are measured in the whole graph.
    """
    from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

    node_count = len(strengths)
    row_sums = adjacency.sum(axis=1) - strengths * strengths.sum() / total_strength
    eigenvectors: NDArray[Any]
    if node_count <= _MAX_DENSE_NODE_COUNT:
        matrix = adjacency.toarray() - np.outer(strengths, strengths) / total_strength - np.diag(row_sums)
        eigenvectors = np.linalg.eigh(matrix)[1]
        return eigenvectors[:, -1]
    operator = LinearOperator(
        (node_count, node_count),
        lambda vector: adjacency @ vector - strengths * (strengths @ vector / total_strength) - row_sums * vector,
        dtype=float,
    )
    solve = partial(eigsh, operator, k=1, which="LA", v0=np.random.default_rng(0).normal(size=node_count))
    try:
        eigenvectors = solve(tol=_STRICT_TOLERANCE, maxiter=_STRICT_MAX_ITERATIONS)[1]
    except ArpackNoConvergence:
        eigenvectors = solve(tol=_FALLBACK_TOLERANCE)[1]
    return eigenvectors[:, 0]
