"""The choice of source nodes for shortest-path measures, and the rounding of such measures."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tieframe.graphs.graph import Graph
from tieframe.kernels.arrays import FloatArray, IntArray, iter_slices_by_cost, sort_pairs
from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.methods.shared.options import PathOptions

_SIGNIFICANT_DIGITS = 11
"""Equal measures must tie in a ranking, whatever the order in which their sums were taken."""
_DEFAULT_ZERO_TOLERANCE = 1e-18
# These bounds keep the logarithm of 0, and the scale of a tiny value, finite in rounding.
_MIN_MAGNITUDE = 1e-300
_MAX_DECIMALS = 20


@dataclass(frozen=True)
class ComponentBatch:
    """The subgraph of one large connected component, or of many small ones."""

    graph: Graph
    nodes: IntArray
    """The index in the full graph of each node of `graph`."""
    ties: IntArray
    """The same for each tie."""
    sources: IntArray
    """The nodes of `graph` from which shortest paths are searched."""

    @property
    def is_sampled(self) -> bool:
        """Whether `sources` is a sample, so that the batch's path measures are estimates."""
        return len(self.sources) < len(self.nodes)


def iter_component_batches(
    graph: Graph,
    components: IntArray,
    options: PathOptions,
    seed: int,
    *,
    max_batch_nodes: int,
    choose_source_count: Callable[[int, int], int],
) -> Iterator[ComponentBatch]:
    """Group the connected components into batches, and choose the sources of each.

    Args:
        graph: A graph without isolates.
        components: The component label of each node.
        options: The user's choice of sources, if any.
        seed: The seed of the samples.
        max_batch_nodes: The size up to which small components share a batch.
        choose_source_count: Returns the default number of sources for a number of nodes and of ties.
    """
    component_sizes = np.bincount(components)
    # A component that may be sampled costs more than a full batch, which puts it in a batch of its own.
    is_large = component_sizes > (options.sources or max_batch_nodes)
    costs = np.where(is_large, max_batch_nodes + 1, component_sizes)
    component_batches = np.empty(len(component_sizes), np.int32)
    for batch_index, component_slice in enumerate(iter_slices_by_cost(costs, max_batch_nodes)):
        component_batches[component_slice] = batch_index
    node_batches = component_batches[components]
    nodes_by_batch = _group_indices_by_label(node_batches)
    ties_by_batch = _group_indices_by_label(node_batches[graph.source])

    local_indices = np.empty(graph.node_count, np.int32)
    for batch_index, (nodes, ties) in enumerate(zip(nodes_by_batch, ties_by_batch, strict=True)):
        local_indices[nodes] = np.arange(len(nodes))
        subgraph = Graph(len(nodes), local_indices[graph.source[ties]], local_indices[graph.target[ties]])
        source_count = options.sources or choose_source_count(len(nodes), len(ties))
        is_connected = len(nodes) == component_sizes[components[nodes[0]]]
        if not options.exact and is_connected and source_count < len(nodes):
            rng = create_rng(seed, RandomStream.PATH_SOURCES, batch_index)
            sources = np.sort(rng.choice(len(nodes), source_count, replace=False))
        else:
            sources = np.arange(len(nodes))
        yield ComponentBatch(subgraph, nodes, ties, sources)


def _group_indices_by_label(labels: IntArray) -> list[IntArray]:
    """Return, for each label from 0, the ascending indices of the items that have it."""
    _, indices = sort_pairs(labels, np.arange(len(labels)))
    return np.split(indices, np.cumsum(np.bincount(labels))[:-1])


def get_sample_size(batches: Sequence[ComponentBatch]) -> int | None:
    """Return the number of sources in the largest sampled batch, or None if no batch is sampled."""
    sampled_batches = [batch for batch in batches if batch.is_sampled]
    return len(max(sampled_batches, key=lambda batch: len(batch.nodes)).sources) if sampled_batches else None


def round_significant_digits(values: FloatArray, zero_tolerance: float = _DEFAULT_ZERO_TOLERANCE) -> FloatArray:
    """Round to `_SIGNIFICANT_DIGITS`, and replace magnitudes below `zero_tolerance` by 0."""
    integer_digits = np.ceil(np.log10(np.maximum(np.abs(values), _MIN_MAGNITUDE)))
    scale = 10.0 ** np.minimum(_SIGNIFICANT_DIGITS - integer_digits, _MAX_DECIMALS)
    rounded: FloatArray = np.where(np.abs(values) < zero_tolerance, 0, np.round(values * scale) / scale)
    return rounded
