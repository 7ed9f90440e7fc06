"""Quality measures of partitions, and summary statistics of graphs."""

from typing import Any

import numpy as np
import polars as pl

from tieframe.graphs.graph import Graph, sum_rows_by_label
from tieframe.kernels.arrays import FloatArray, IntArray
from tieframe.kernels.neighbors import count_common_neighbors


def compute_modularity(graph: Graph, labels: IntArray) -> float | None:
    """Return the observed minus the expected fraction of weight inside communities, or None if there is no tie.

    >>> compute_modularity(Graph(4, np.array([0, 2]), np.array([1, 3])), np.array([0, 0, 1, 1]))
    0.5
    """
    if not len(graph):
        return None
    observed, expected = compute_internal_weight_fractions(graph, labels)
    return observed - expected


def compute_internal_weight_fractions(graph: Graph, labels: IntArray) -> tuple[float, float]:
    """Return the fraction of weight inside communities, and its expected value under the null model of `graph`."""
    observed = np.average(labels.take(graph.source) == labels.take(graph.target), weights=graph.weights)
    volumes = np.bincount(labels, graph.compute_strengths())
    if graph.period_strengths is None:
        expected = np.square(volumes / volumes.sum()).sum()
    else:
        expected = sum_rows_by_label(labels, graph.compute_null_model_factors()).power(2).sum() / volumes.sum()
    return float(observed), float(expected)


def describe_communities(graph: Graph, labels: IntArray) -> pl.DataFrame:
    """Return one row per `community` that has a tie, in order, with its `size` and `conductance`.

    Conductance is cut weight / min(volume, total volume - volume), and null if that minimum is 0.
    """
    volumes = np.bincount(labels, graph.compute_strengths())
    is_cut = labels.take(graph.source) != labels.take(graph.target)
    cut_weights = np.bincount(labels, graph.filter_ties(is_cut).compute_strengths())
    smaller_volumes = pl.Series(np.minimum(volumes, volumes.sum() - volumes)).replace(0, None)
    columns = {
        "community": np.arange(len(volumes)),
        "size": np.bincount(labels),
        "conductance": pl.Series(cut_weights) / smaller_volumes,
    }
    return pl.DataFrame(columns).filter(volumes > 0)


def count_triangles(graph: Graph) -> FloatArray:
    """Return the number of triangles that contain each node."""
    degrees = graph.with_weights(None).compute_strengths().astype(np.int32)
    triangles_per_tie = count_common_neighbors(graph.source, graph.target, degrees)
    triangles_per_node: FloatArray = graph.with_weights(triangles_per_tie).compute_strengths() / 2
    return triangles_per_node


def describe_graph(graph: Graph) -> dict[str, Any]:
    """Return the measures of Table 6 of Leão et al. for an unweighted graph, ignoring isolated nodes."""
    core, _ = graph.drop_isolates()
    degrees = core.compute_strengths()
    node_count = core.node_count
    wedge_count = float((degrees * (degrees - 1)).sum() / 2)
    return {
        "nodes": node_count,
        "ties": len(core),
        "density": 2 * len(core) / (node_count * (node_count - 1)) if node_count else None,
        "largest_degree": int(degrees.max(initial=0)),
        "clustering": float(count_triangles(core).sum()) / wedge_count if wedge_count else None,
        "components": int(core.label_components().max()) + 1 if node_count else 0,
    }
