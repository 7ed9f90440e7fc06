"""Network metrics of nodes and ties, on the unweighted aggregated graph."""

import logging
from dataclasses import dataclass

import numpy as np
import polars as pl

from tieframe.graphs import shortest_paths
from tieframe.graphs.constraint import compute_burt_constraint
from tieframe.graphs.graph import Graph
from tieframe.graphs.measures import count_triangles
from tieframe.kernels.arrays import BoolArray, FloatArray, IntArray, count_values
from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.methods.shared.path_sampling import (
    ComponentBatch,
    get_sample_size,
    iter_component_batches,
    round_significant_digits,
)
from tieframe.methods.validate import parameters
from tieframe.methods.validate.options import ValidateOptions
from tieframe.runtime import subprocess_pool
from tieframe.runtime.executor import map_shards
from tieframe.runtime.limits import ResourceLimits

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PathMeasures:
    """The shortest-path measures of each node and tie. Betweenness is not normalized."""

    closeness: FloatArray
    betweenness: FloatArray
    tie_betweenness: FloatArray
    is_estimated: BoolArray
    """Whether each node's measures are estimates."""
    source_count: int | None
    """The number of sampled sources in the largest estimated component. None if all measures are exact."""


def compute_path_measures(graph: Graph, options: ValidateOptions, limits: ResourceLimits) -> PathMeasures:
    """Compute closeness and betweenness, exactly in small components and from sampled sources in large ones.

    Closeness is (r / total distance) (r / (n - 1)) for the r other nodes that a node reaches, which is Wasserman and
    Faust's form for disconnected graphs.
    """
    components = graph.label_components()
    batches = list(
        iter_component_batches(
            graph,
            components,
            options.paths,
            options.randomness.seed,
            max_batch_nodes=parameters.MAX_BATCH_NODES,
            choose_source_count=_choose_source_count,
        )
    )
    totals = _sum_shortest_paths(graph, batches, limits)

    sampled_batches = [batch for batch in batches if batch.is_sampled]
    is_estimated = np.zeros(graph.node_count, np.bool_)
    for batch in sampled_batches:
        is_estimated[batch.nodes] = True
    source_count = get_sample_size(batches)
    if source_count is not None:
        logger.info("Estimated closeness and betweenness from %d sampled sources", source_count)

    reachable = np.bincount(components)[components] - 1
    return PathMeasures(
        closeness=reachable / np.maximum(totals.total_distances, reachable) * reachable / (graph.node_count - 1),
        betweenness=round_significant_digits(totals.node_betweenness, parameters.BETWEENNESS_ZERO_TOLERANCE),
        tie_betweenness=round_significant_digits(totals.tie_betweenness, parameters.BETWEENNESS_ZERO_TOLERANCE),
        is_estimated=is_estimated,
        source_count=source_count,
    )


def _split_sources(batch: ComponentBatch) -> list[IntArray]:
    """Split the sources of `batch` into shards that each take a few seconds at most."""
    min_size = parameters.MIN_SAMPLED_SHARD_SOURCES if batch.is_sampled else parameters.MIN_EXACT_SHARD_SOURCES
    shard_size = max(parameters.TARGET_SHARD_COST // len(batch.ties), min_size)
    return [batch.sources[start : start + shard_size] for start in range(0, len(batch.sources), shard_size)]


def _choose_source_count(node_count: int, tie_count: int) -> int:
    """Return the default number of sources for a component: all its nodes if that is cheap, and else a sample."""
    if node_count * tie_count <= parameters.MAX_EXACT_COST:
        return node_count
    affordable_count = parameters.TARGET_SAMPLED_COST / tie_count
    return int(np.clip(affordable_count, parameters.MIN_SAMPLED_SOURCES, parameters.MAX_SAMPLED_SOURCES))


def _sum_shortest_paths(graph: Graph, batches: list[ComponentBatch], limits: ResourceLimits) -> shortest_paths.PathSums:
    """Search from the sources of all batches in parallel, and scale each sample up to the size of its component."""
    shards = [(batch_index, sources) for batch_index, batch in enumerate(batches) for sources in _split_sources(batch)]
    # Shuffling mixes the fast shards of small components with the slow ones, so that progress advances evenly.
    shards = [shards[index] for index in create_rng(0, RandomStream.PATH_SHARD_ORDER).permutation(len(shards))]
    totals = shortest_paths.PathSums(np.zeros(len(graph)), np.zeros(graph.node_count), np.zeros(graph.node_count))
    task_bytes = parameters.SHARD_BYTES_PER_TIE * len(graph)
    shard_sums = map_shards(limits, _compute_path_sums, batches, shards, task_bytes=task_bytes)
    for (batch_index, _), sums in zip(shards, shard_sums, strict=True):
        batch = batches[batch_index]
        scale = len(batch.nodes) / len(batch.sources)
        totals.tie_betweenness[batch.ties] += sums.tie_betweenness * scale
        totals.node_betweenness[batch.nodes] += sums.node_betweenness * scale
        totals.total_distances[batch.nodes] += sums.total_distances * scale
    return totals


def _compute_path_sums(batches: list[ComponentBatch], shard: tuple[int, IntArray]) -> shortest_paths.PathSums:
    """Search from one shard's sources in a subprocess. `shard` is the index of a batch and some of its sources."""
    batch_index, sources = shard
    batch = batches[batch_index]
    search = shortest_paths.compute_scaled_path_sums if batch.is_sampled else shortest_paths.compute_exact_path_sums
    return subprocess_pool.run_in_subprocess(search, batch.graph, sources)


def compute_participation(graph: Graph, communities: IntArray) -> FloatArray:
    """Return Guimerà and Amaral's participation coefficient of each node, for each node's community label.

    It is 1 - sum over communities c of (k_c / k)^2, for a node with k ties, of which k_c lead into c.
    """
    community_count = int(communities.max()) + 1
    node, neighbor, _ = graph.symmetrize_edges()
    keys, tie_counts = count_values(node.astype(np.int64) * community_count + communities.take(neighbor))
    sums_of_squares = np.bincount(keys // community_count, tie_counts**2)
    coefficients: FloatArray = 1 - sums_of_squares / graph.compute_strengths() ** 2
    return coefficients


def compute_node_metrics(graph: Graph, path_measures: PathMeasures, communities: IntArray) -> pl.DataFrame:
    """Return one row per `node` code, in order: `NODE_METRICS`, its number of `neighbors`, and `estimated`.

    `degree` is relative to the largest degree. `clustering` is null for a node with fewer than two neighbours.
    """
    degree = graph.compute_strengths()
    clustering = pl.Series(2 * count_triangles(graph)) / pl.Series(degree * (degree - 1)).replace(0, None)
    pagerank = subprocess_pool.run_in_subprocess(shortest_paths.compute_pagerank, graph)
    return pl.DataFrame(
        {
            "node": np.arange(graph.node_count),
            "degree": degree / degree.max(),
            "closeness": round_significant_digits(path_measures.closeness),
            "betweenness": path_measures.betweenness,
            "clustering": clustering,
            "pagerank": round_significant_digits(pagerank),
            "burt_constraint": round_significant_digits(compute_burt_constraint(graph)),
            "participation": compute_participation(graph, communities),
            "neighbors": degree,
            "estimated": path_measures.is_estimated,
        }
    )
