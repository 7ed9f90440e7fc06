"""Local search for the labels that maximize the sum of each period's modularity minus a penalty for every change.

This is the multislice modularity of Mucha et al. (2010). The search starts from the static partition, so a node changes
community only where that improves the objective. Moves of single nodes and of whole groups alternate.
"""

from collections.abc import Sequence

import polars as pl

from tieframe.kernels.arrays import IntArray
from tieframe.methods.evolution.group_moves import GroupMoveOptimizer
from tieframe.methods.evolution.multilayer_graph import MultilayerGraph
from tieframe.methods.evolution.node_moves import NodeMoveOptimizer
from tieframe.methods.evolution.relabeling import align_labels_across_periods
from tieframe.runtime.progress import track_stage

# The keys of the random streams of the node moves.
_FIRST_STREAM_KEY = "first"
_ROUND_STREAM_KEY_TEMPLATE = "turn {round_index}"
_LAST_STREAM_KEY = "last"


def optimize_labels(
    graph: MultilayerGraph, labels: pl.Series, window_labels: Sequence[IntArray], resolution: float, seed: int
) -> pl.Series:
    """Improve the initial `labels`. The graph's search profile sets the number of rounds, and of passes in each."""
    pass_count = graph.profile.evolution_pass_count
    # Each round has two stages, and there is one more before the first round and after the last.
    progress_weight = 1 / (2 * pass_count + 2)

    @track_stage("moving nodes", progress_weight)
    def move_nodes(penalized_graph: MultilayerGraph, labels: pl.Series, stream_key: str) -> pl.Series:
        """Return the labels after one stage of node moves."""
        return NodeMoveOptimizer(penalized_graph, resolution, seed).apply_moves(labels, stream_key, pass_count)

    @track_stage("moving groups", progress_weight)
    def move_groups(penalized_graph: MultilayerGraph, labels: pl.Series) -> pl.Series:
        """Return the aligned labels after one stage of group moves."""
        labels = GroupMoveOptimizer(penalized_graph, resolution).apply_moves(labels, window_labels)
        return align_labels_across_periods(graph, labels)

    labels = move_nodes(graph.with_switch_penalties(labels), labels, _FIRST_STREAM_KEY)
    for round_index in range(pass_count):
        previous_labels = labels
        penalized_graph = graph.with_switch_penalties(labels)
        labels = move_groups(penalized_graph, labels)
        labels = move_nodes(penalized_graph, labels, _ROUND_STREAM_KEY_TEMPLATE.format(round_index=round_index))
        if labels.equals(previous_labels):
            return labels
    return move_nodes(graph.with_switch_penalties(labels), align_labels_across_periods(graph, labels), _LAST_STREAM_KEY)
