"""Weighted PageRank by power iteration, which needs no worker process."""

import numpy as np
from numpy.typing import NDArray

from tieframe.graphs.graph import Graph
from tieframe.graphs.shortest_paths import PAGERANK_DAMPING

_TOLERANCE = 1e-12
"""The total change of the scores below which they have converged. It shrinks by the damping factor or more per step."""


def compute_weighted_pagerank(graph: Graph) -> NDArray[np.float64]:
    """Return the PageRank of each node. A walk follows a tie in proportion to its weight.

    >>> star = Graph(3, np.array([0, 0]), np.array([1, 2]), np.array([1.0, 3.0]))
    >>> compute_weighted_pagerank(star).round(3).tolist()
    [0.486, 0.153, 0.36]
    """
    adjacency = graph.to_adjacency_matrix()
    strengths = graph.compute_strengths()
    step_factors = np.divide(PAGERANK_DAMPING, strengths, out=np.zeros(graph.node_count), where=strengths > 0)
    scores = np.full(graph.node_count, 1 / graph.node_count)
    change = np.inf
    while change > _TOLERANCE:
        new_scores = adjacency @ (scores * step_factors)
        new_scores += (1 - new_scores.sum()) / graph.node_count
        change = np.abs(new_scores - scores).sum()
        scores = new_scores
    return scores
