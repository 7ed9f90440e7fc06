"""The steps of `centrality`: fractional weights, the three centralities, rank intervals and removal impacts."""

import logging
import math
from collections.abc import Iterator

import numpy as np
import polars as pl

from tieframe.graphs.pagerank import compute_weighted_pagerank
from tieframe.kernels.arrays import FloatArray
from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.methods.centrality import parameters
from tieframe.methods.centrality.options import CentralityOptions
from tieframe.methods.centrality.outputs import CentralityMetadata, CentralityTable
from tieframe.methods.centrality.paths import PathPlan
from tieframe.methods.centrality.ranks import compute_pool_size, compute_rank_intervals, compute_rank_ranges
from tieframe.methods.centrality.weights import FractionalWeights
from tieframe.methods.shared.path_sampling import get_sample_size, round_significant_digits
from tieframe.model.method_result import MethodResult
from tieframe.model.network import Network
from tieframe.runtime.progress import track_iterable, track_stage

logger = logging.getLogger(__name__)

# Progress weights.
_WEIGHTS_WEIGHT = 0.15
_PATHS_WEIGHT = 0.3
_BOOTSTRAP_WEIGHT = 0.35
_REMOVAL_WEIGHT = 0.2


def compute_centrality(network: Network, options: CentralityOptions) -> MethodResult[CentralityMetadata]:
    """Compute the table `node_centrality`, with one row per node in the order of `network.nodes`."""
    with track_stage("weights", _WEIGHTS_WEIGHT):
        weights = FractionalWeights.from_network(network)
        graph = weights.graph
        degrees = round_significant_digits(graph.compute_strengths())
        pagerank = round_significant_digits(compute_weighted_pagerank(graph))
        plan = PathPlan.from_graph(graph, options, network.limits)
    with track_stage("shortest paths", _PATHS_WEIGHT):
        betweenness = plan.compute_betweenness()
    with track_stage("resampling", _BOOTSTRAP_WEIGHT):
        resample_count = options.resamples or _choose_resample_count(plan)
        resamples = _iter_resampled_betweenness(plan, weights, options.randomness.seed, resample_count)
        order = np.lexsort((-degrees, -betweenness))
        rank_low, rank_high = compute_rank_intervals(betweenness, order, resamples, resample_count)
    with track_stage("removal", _REMOVAL_WEIGHT):
        leading_nodes = np.lexsort((network.node_rank.to_numpy(), -degrees, -betweenness))
        impacts = plan.compute_removal_impacts(leading_nodes[: parameters.REMOVAL_CANDIDATE_COUNT])

    nodes = pl.DataFrame(
        {
            "node": np.arange(graph.node_count),
            "partner_count": graph.with_weights(None).compute_strengths(),
            "weighted_degree": degrees,
            "weighted_betweenness": betweenness,
            "weighted_pagerank": pagerank,
            "betweenness_rank": compute_rank_ranges(betweenness)[0],
            "rank_low": rank_low,
            "rank_high": rank_high,
            "removal_impact": pl.Series(impacts).fill_nan(None),
            "estimated": plan.mark_estimates(),
        }
    )
    metadata = CentralityMetadata(
        sources=get_sample_size(plan.batches),
        resamples=resample_count,
        time_blocks=weights.resampled_block_count,
        pool_size=compute_pool_size(resample_count, graph.node_count),
    )
    logger.info("Computed weighted centralities with %s", metadata)
    return MethodResult(metadata, {CentralityTable.NODE_CENTRALITY: network.decode_nodes(nodes)})


def _choose_resample_count(plan: PathPlan) -> int:
    """Return the default number of resamples, which falls from `DRAW_COUNT` to 1 as the graph grows."""
    return min(math.ceil(parameters.TARGET_BOOTSTRAP_COST / plan.cost), parameters.DRAW_COUNT)


def _iter_resampled_betweenness(
    plan: PathPlan, weights: FractionalWeights, seed: int, resample_count: int
) -> Iterator[FloatArray]:
    """Yield the betweenness of all nodes in each resample of the log."""
    for index in track_iterable(range(resample_count), resample_count):
        resampled_weights = weights.resample_weights(create_rng(seed, RandomStream.WEIGHT_BOOTSTRAP, index))
        yield plan.with_weights(resampled_weights).redraw_sources(seed, index).compute_betweenness()
