"""Plans the shortest-path searches of `centrality`, and runs them in parallel."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from tieframe.graphs import weighted_paths
from tieframe.graphs.graph import Graph
from tieframe.kernels.arrays import BoolArray, FloatArray, IntArray, iter_slices_by_cost
from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.methods.centrality import parameters
from tieframe.methods.centrality.options import CentralityOptions
from tieframe.methods.shared.path_sampling import ComponentBatch, iter_component_batches, round_significant_digits
from tieframe.runtime import subprocess_pool
from tieframe.runtime.executor import map_shards
from tieframe.runtime.limits import ResourceLimits

ResultT = TypeVar("ResultT")
_Search = tuple[int, IntArray]
"""The index of a batch, and some of its sources."""


@dataclass(frozen=True)
class PathPlan:
    """The components of a graph in batches, each with its sources. The weights of a batch's graph are lengths."""

    batches: list[ComponentBatch]
    node_count: int
    limits: ResourceLimits

    @staticmethod
    def from_graph(graph: Graph, options: CentralityOptions, limits: ResourceLimits) -> "PathPlan":
        """Choose the sources for `graph`, whose weights are fractional weights."""
        assert graph.weights is not None
        connected_graph, has_tie = graph.drop_isolates()
        node_codes = np.flatnonzero(has_tie)
        batches = iter_component_batches(
            connected_graph,
            connected_graph.label_components(),
            options.paths,
            options.randomness.seed,
            max_batch_nodes=parameters.MAX_BATCH_NODES,
            choose_source_count=_choose_source_count,
        )
        coded_batches = [replace(batch, nodes=node_codes.take(batch.nodes)) for batch in batches]
        return PathPlan(coded_batches, graph.node_count, limits).with_weights(graph.weights)

    def with_weights(self, weights: FloatArray) -> "PathPlan":
        """Return the plan for these fractional weights. The length of a tie is 1 / ln(1 + weight)."""
        lengths = 1 / np.log1p(weights)
        batches = [replace(batch, graph=batch.graph.with_weights(lengths.take(batch.ties))) for batch in self.batches]
        return replace(self, batches=batches)

    def redraw_sources(self, seed: int, resample_index: int) -> "PathPlan":
        """Return the plan with new samples of sources, so that a resample includes the error of sampling them."""
        rng = create_rng(seed, RandomStream.RESAMPLED_PATH_SOURCES, resample_index)
        batches = [
            replace(batch, sources=rng.choice(len(batch.nodes), len(batch.sources), replace=False))
            if batch.is_sampled
            else batch
            for batch in self.batches
        ]
        return replace(self, batches=batches)

    @property
    def cost(self) -> int:
        """The cost of searching from all sources once."""
        return sum(len(batch.sources) * _get_search_cost(batch) for batch in self.batches)

    def mark_estimates(self) -> BoolArray:
        """Return whether each node is in a component whose sources are a sample."""
        is_estimated = np.zeros(self.node_count, np.bool_)
        for batch in self.batches:
            is_estimated[batch.nodes] = batch.is_sampled
        return is_estimated

    def compute_betweenness(self) -> FloatArray:
        """Return each node's betweenness over unordered pairs, rounded so that equal values compare equal."""
        betweenness = np.zeros(self.node_count)
        for index, scale, sums in self._run_searches(weighted_paths.sum_dependencies, [()] * len(self.batches)):
            betweenness[self.batches[index].nodes] += sums * scale
        return round_significant_digits(betweenness)

    def compute_removal_impacts(self, candidates: IntArray) -> FloatArray:
        """Return for each node the share of the efficiency that is lost without it, or NaN if it is no candidate.

        The efficiency is the sum of 1 / distance over all pairs (Latora and Marchiori, 2001).
        """
        losses = np.full(self.node_count, np.nan)
        losses[candidates] = 0
        is_candidate = ~np.isnan(losses)
        removed_nodes = []
        arguments = []
        for batch in self.batches:
            local_indices = np.flatnonzero(is_candidate.take(batch.nodes))
            distances, own_efficiencies = weighted_paths.compute_distances(batch.graph, local_indices)
            removed_nodes.append(batch.nodes.take(local_indices))
            losses[removed_nodes[-1]] = 2 * own_efficiencies
            arguments.append((distances,))
        batches = [
            replace(batch, sources=batch.sources[:: parameters.REMOVAL_SOURCE_INTERVAL]) if batch.is_sampled else batch
            for batch in self.batches
        ]
        total = 0.0
        for index, scale, sums in replace(self, batches=batches)._run_searches(
            weighted_paths.sum_efficiency, arguments
        ):
            total += sums.total * scale
            losses[removed_nodes[index]] += sums.detour_losses * scale
        losses[candidates] = round_significant_digits(np.minimum(losses[candidates] / total, 1))
        return losses

    def _run_searches(
        self, kernel: Callable[..., ResultT], arguments: Sequence[tuple[Any, ...]]
    ) -> Iterator[tuple[int, float, ResultT]]:
        """Call `kernel(graph, sources, *arguments[index])` for shards of each batch's sources, in a fixed order.

        Yields:
            The index of the batch, the factor that scales its sample up to all its nodes, and the kernel's result.
        """
        searches = [(index, sources) for index, batch in enumerate(self.batches) for sources in _split_sources(batch)]
        costs = np.array([len(sources) * _get_search_cost(self.batches[index]) for index, sources in searches])
        shards = [searches[shard] for shard in iter_slices_by_cost(costs, parameters.TARGET_SHARD_COST)]
        inputs = [(batch.graph, extra) for batch, extra in zip(self.batches, arguments, strict=True)]
        shard_results: Iterator[list[ResultT]]
        if len(shards) == 1:
            shard_results = iter([weighted_paths.call_kernel(kernel, _list_calls(inputs, searches))])
        else:
            task_bytes = parameters.SHARD_BYTES_PER_TIE * max(len(batch.ties) for batch in self.batches)
            shard_results = map_shards(self.limits, _run_shard, (kernel, inputs), shards, task_bytes=task_bytes)
        for shard, results in zip(shards, shard_results, strict=True):
            for (index, _), result in zip(shard, results, strict=True):
                yield index, len(self.batches[index].nodes) / len(self.batches[index].sources), result


def _list_calls(inputs: list[tuple[Graph, tuple[Any, ...]]], searches: list[_Search]) -> list[tuple[Any, ...]]:
    """Return the kernel's arguments for each search. `inputs` has each batch's graph and further arguments."""
    return [(inputs[index][0], sources, *inputs[index][1]) for index, sources in searches]


def _run_shard(
    task_inputs: tuple[Callable[..., ResultT], list[tuple[Graph, tuple[Any, ...]]]], searches: list[_Search]
) -> list[ResultT]:
    """Run the kernel for `searches` in a worker process, as SciPy's search holds the interpreter's lock."""
    kernel, inputs = task_inputs
    return subprocess_pool.run_in_subprocess(weighted_paths.call_kernel, kernel, _list_calls(inputs, searches))


def _compute_search_cost(node_count: int, tie_count: int) -> int:
    """Return the cost of a search from one source."""
    return tie_count + parameters.COST_PER_NODE * node_count


def _get_search_cost(batch: ComponentBatch) -> int:
    """Return the cost of a search from one source of `batch`."""
    return _compute_search_cost(len(batch.nodes), len(batch.ties))


def _choose_source_count(node_count: int, tie_count: int) -> int:
    """Return the default number of sources for a component: all its nodes if that is cheap, and else a sample."""
    search_cost = _compute_search_cost(node_count, tie_count)
    if node_count * search_cost <= parameters.MAX_EXACT_COST:
        return node_count
    return max(parameters.TARGET_SAMPLED_COST // search_cost, parameters.MIN_SAMPLED_SOURCES)


def _split_sources(batch: ComponentBatch) -> list[IntArray]:
    """Split the sources of `batch` into parts that each cost at most about `TARGET_SHARD_COST`."""
    size = max(parameters.TARGET_SHARD_COST // _get_search_cost(batch), parameters.MIN_SHARD_SOURCES)
    return [batch.sources[start : start + size] for start in range(0, len(batch.sources), size)]
