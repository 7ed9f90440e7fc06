"""A static graph in NumPy arrays. The module imports no dataframe library, so that worker processes start quickly."""

import random
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

MIN_TOTAL_STRENGTH = 1e-300
"""A positive substitute for the total strength of a graph or period without ties."""


@dataclass(frozen=True)
class Graph:
    """An undirected graph without parallel ties, on the nodes 0 to `node_count` - 1. `len()` is its tie count.

    Ties are sorted by `source` and `target`, since igraph's results depend on their order. Only a contracted graph has
    self-loops.
    """

    node_count: int
    source: NDArray[Any]
    target: NDArray[Any]
    weights: NDArray[np.float64] | None = None
    period_strengths: Any = None
    """For the temporal null model: a SciPy matrix of the strength of each node (row) in each period (column)."""
    supernodes: NDArray[Any] | None = None
    """For each node, the node into which community detection may contract it. See `coarsening.assign_supernodes`."""

    def __len__(self) -> int:
        return len(self.source)

    def filter_ties(self, mask: NDArray[np.bool_]) -> "Graph":
        """Return the graph of the ties for which `mask` is true, without `period_strengths` and `supernodes`."""
        weights = None if self.weights is None else self.weights[mask]
        return Graph(self.node_count, self.source[mask], self.target[mask], weights)

    def with_weights(self, weights: NDArray[Any] | None) -> "Graph":
        """Return a copy with these tie weights, or an unweighted copy for None."""
        return replace(self, weights=None if weights is None else weights.astype(np.float64))

    def compute_strengths(self) -> NDArray[Any]:
        """Return the sum of the tie weights of each node, or its degree if the graph is unweighted."""
        source_sums = np.bincount(self.source, self.weights, self.node_count)
        return source_sums + np.bincount(self.target, self.weights, self.node_count)

    def compute_null_model_factors(self) -> Any:
        """Return a SciPy matrix in which the dot product of rows u and v is the expected weight between those nodes.

        That is s_u s_v / (the sum of all strengths), summed over the periods if the graph has `period_strengths`.
        """
        from scipy.sparse import csr_array

        strengths = self.period_strengths
        if strengths is None:
            strengths = csr_array(self.compute_strengths()[:, None])
        return csr_array(strengths.multiply(1 / np.sqrt(np.maximum(strengths.sum(axis=0), MIN_TOTAL_STRENGTH))))

    def symmetrize_edges(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.float64]]:
        """Return the node, neighbor and weight arrays of all ties, followed by the same ties reversed."""
        weights = np.ones(len(self)) if self.weights is None else self.weights
        nodes = np.concatenate([self.source, self.target])
        neighbors = np.concatenate([self.target, self.source])
        return nodes, neighbors, np.concatenate([weights, weights])

    def drop_isolates(self) -> tuple["Graph", NDArray[np.bool_]]:
        """Return the graph on the nodes that have a tie, renumbered in order, and the mask of those nodes."""
        has_tie = self.with_weights(None).compute_strengths() > 0
        new_indices = (np.cumsum(has_tie) - 1).astype(np.int32)
        return Graph(int(has_tie.sum()), new_indices[self.source], new_indices[self.target], self.weights), has_tie

    def compute_twin_classes(self, *, adjacent: bool) -> NDArray[np.int32]:
        """Return a class for each node, shared by the nodes whose neighborhoods have the same 64-bit hash.

        Args:
            adjacent: If true, a neighborhood includes the node itself, so a class is a clique. If false, no two nodes
                of a class are adjacent.
        """
        node_hashes = np.random.default_rng(0).integers(2**64, size=self.node_count, dtype=np.uint64)
        neighborhood_hashes = node_hashes.copy() if adjacent else np.zeros_like(node_hashes)
        np.add.at(neighborhood_hashes, self.source, node_hashes.take(self.target))
        np.add.at(neighborhood_hashes, self.target, node_hashes.take(self.source))
        return np.unique(neighborhood_hashes, return_inverse=True)[1].astype(np.int32)

    def contract_nodes(self, labels: NDArray[Any]) -> tuple["Graph", NDArray[Any]]:
        """Return the graph with one node per label, and the index in it of each original tie.

        The weights of parallel ties are summed. The ties within a label become a self-loop.
        """
        label_count = int(labels.max()) + 1
        source, target = labels.take(self.source), labels.take(self.target)
        tie_keys = np.minimum(source, target).astype(np.int64) * label_count + np.maximum(source, target)
        tie_keys, tie_indices = np.unique(tie_keys, return_inverse=True)
        weights = np.bincount(tie_indices, self.weights)
        return Graph(label_count, *np.divmod(tie_keys, label_count)).with_weights(weights), tie_indices

    def to_adjacency_matrix(self) -> Any:
        """Return the symmetric matrix of tie weights, in SciPy's CSR format."""
        from scipy.sparse import csr_array

        nodes, neighbors, weights = self.symmetrize_edges()
        return csr_array((weights, (nodes, neighbors)), shape=(self.node_count, self.node_count))

    def label_components(self) -> NDArray[Any]:
        """Return the connected component of each node, numbered from 0."""
        from scipy.sparse.csgraph import connected_components

        labels: NDArray[Any] = connected_components(self.to_adjacency_matrix(), directed=False)[1]
        return labels

    def to_igraph(self, seed: int = 0) -> Any:
        """Return an unweighted igraph graph, and seed Python's global generator, which igraph draws from.

        Because of that side effect, call this only in a worker process.
        """
        import igraph

        random.seed(seed)
        # igraph reads pairs of Python integers four times as fast as an array.
        return igraph.Graph(self.node_count, zip(self.source.tolist(), self.target.tolist(), strict=True))


def sum_rows_by_label(labels: NDArray[Any], matrix: Any, label_count: int | None = None) -> Any:
    """Return a SciPy matrix whose row k is the sum of the rows of `matrix` with label k.

    The result has `label_count` rows, or by default one more than the maximum label.
    """
    from scipy.sparse import csr_array

    if label_count is None:
        label_count = int(labels.max()) + 1
    row_count = len(labels)
    indicator = csr_array((np.ones(row_count), (labels, np.arange(row_count))), shape=(label_count, row_count))
    return indicator @ matrix
