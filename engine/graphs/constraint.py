"""Burt's constraint. igraph's implementation is quadratic in each degree, and takes hours for a hub or large clique."""

import numpy as np

from tieframe.graphs.graph import Graph
from tieframe.kernels.arrays import (
    CACHE_CHUNK_SIZE,
    FloatArray,
    count_segment_successors,
    iter_segment_pairs,
    iter_slices_by_cost,
)

_MAX_DENSE_CELLS_PER_TIE = 30
"""Up to this many adjacency cells per tie, a dense matrix product is preferred to enumerating triangles."""
# The batch sizes bound the temporary arrays.
_DENSE_BATCH_TIE_COUNT = 16 * CACHE_CHUNK_SIZE
_SPARSE_BATCH_WEDGE_COUNT = 4 * CACHE_CHUNK_SIZE


def compute_burt_constraint(graph: Graph) -> FloatArray:
    """Return the constraint of each node (Burt, 1992), which is low if its neighbors are not adjacent to each other.

    Each tie of a node adds ((1 + s) / degree)², where s is the sum of 1 / degree over the tie's common neighbors.
    `graph` must be unweighted and have no isolated node.

    >>> compute_burt_constraint(Graph(4, np.array([0, 0, 0, 1]), np.array([1, 2, 3, 2]))).round(3).tolist()
    [0.611, 1.007, 1.007, 1.0]
    """
    degrees = graph.compute_strengths()
    inverse_degrees = 1 / degrees
    twin_classes = graph.compute_twin_classes(adjacent=True)
    contracted, contracted_tie_indices = graph.contract_nodes(twin_classes)
    class_values = np.bincount(twin_classes, inverse_degrees).astype(np.float64)
    is_between_classes = contracted.source != contracted.target
    class_graph = contracted.filter_ties(is_between_classes).with_weights(None)
    is_dense = class_graph.node_count**2 <= _MAX_DENSE_CELLS_PER_TIE * len(class_graph)
    sum_common_neighbors = _sum_common_neighbors_dense if is_dense else _sum_common_neighbors_sparse

    # The common neighbors of two twins are all their other neighbors. Those of any other tie include the twins of its
    # endpoints. Both sums count the endpoints themselves, which are subtracted afterwards.
    sums = (class_graph.to_adjacency_matrix() @ class_values + class_values).take(contracted.source)
    sums[is_between_classes] = (
        sum_common_neighbors(class_graph, class_values)
        + class_values[class_graph.source]
        + class_values[class_graph.target]
    )
    sums = sums.take(contracted_tie_indices)
    sums -= inverse_degrees.take(graph.source) + inverse_degrees.take(graph.target)
    constraints: FloatArray = graph.with_weights((1 + sums) ** 2).compute_strengths() / degrees**2
    return constraints


def _sum_common_neighbors_dense(graph: Graph, node_values: FloatArray) -> FloatArray:
    """Return the sum of `node_values` over the common neighbors of each tie, by dense matrix products."""
    adjacency = graph.to_adjacency_matrix().toarray()
    sums = np.empty(len(graph))
    for batch in iter_slices_by_cost(np.ones(len(graph)), _DENSE_BATCH_TIE_COUNT):
        source, target = graph.source[batch], graph.target[batch]
        sums[batch] = ((adjacency[source[0] : source[-1] + 1] * node_values) @ adjacency)[source - source[0], target]
    return sums


def _sum_common_neighbors_sparse(graph: Graph, node_values: FloatArray) -> FloatArray:
    """Return the sum of `node_values` over the common neighbors of each tie, by enumerating triangles.

    Each triangle is enumerated at its node of lowest degree, so the neighbor pairs of a hub are never tested.
    """
    node_count = graph.node_count
    nodes_by_degree = np.argsort(graph.compute_strengths(), kind="stable")
    ranked_values = node_values.take(nodes_by_degree)
    ranked_graph, ranked_tie_indices = graph.contract_nodes(np.argsort(nodes_by_degree))
    low, high = ranked_graph.source, ranked_graph.target
    tie_keys = low * node_count + high
    sums = np.zeros(len(graph))
    wedge_batches = iter_segment_pairs(count_segment_successors(np.bincount(low)), _SPARSE_BATCH_WEDGE_COUNT)
    for first_ties, second_ties in wedge_batches:
        closing_keys = high.take(first_ties) * node_count + high.take(second_ties)
        closing_ties = np.minimum(np.searchsorted(tie_keys, closing_keys), len(tie_keys) - 1)
        is_closed = tie_keys.take(closing_ties) == closing_keys
        first_ties = first_ties[is_closed]
        second_ties = second_ties[is_closed]
        closing_ties = closing_ties[is_closed]
        # Each tie of a triangle receives the value of the opposite node.
        np.add.at(sums, first_ties, ranked_values.take(high.take(second_ties)))
        np.add.at(sums, second_ties, ranked_values.take(high.take(first_ties)))
        np.add.at(sums, closing_ties, ranked_values.take(low.take(first_ties)))
    return sums.take(ranked_tie_indices)
