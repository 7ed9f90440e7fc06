"""Moves of single nodes: each takes its optimal path through the adjacent communities, by the Viterbi algorithm."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tieframe.kernels.arrays import find_runs
from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.kernels.viterbi import compute_viterbi_paths
from tieframe.methods.evolution import parameters
from tieframe.methods.evolution.multilayer_graph import COMMUNITY_PERIOD_KEY, MultilayerGraph
from tieframe.model.frames import collect_in_memory
from tieframe.runtime.progress import track_stage


@dataclass(frozen=True)
class NodeMoveOptimizer:
    """Relabels all states of a node at once, given the labels of the other nodes."""

    graph: MultilayerGraph
    """With switch penalties."""
    resolution: float
    seed: int
    is_movable: pl.Series | None = None
    """For each state, whether its node may be relabeled. By default all may."""

    def apply_moves(self, labels: pl.Series, stream_key: str, pass_count: int) -> pl.Series:
        """Return the labels after up to `pass_count` passes. A pass updates the nodes in two overlapping batches."""
        rng = create_rng(self.seed, RandomStream.EVOLUTION_MOVES, stream_key)
        for _ in range(pass_count):
            previous_labels = labels
            draws = pl.Series(rng.random(self.graph.node_count)).gather(self.graph.state_nodes["node"])
            batches = (draws < parameters.UPDATE_FRACTION, 1 - draws < parameters.UPDATE_FRACTION)
            for is_selected in batches:
                with track_stage("", 1 / (len(batches) * pass_count)):
                    labels = self._apply_viterbi_paths(labels, is_selected)
            if labels.equals(previous_labels):
                break
        return labels

    def _apply_viterbi_paths(self, labels: pl.Series, is_selected: pl.Series) -> pl.Series:
        """Return the labels after each selected node has taken its optimal path. `is_selected` is per state."""
        if self.is_movable is not None:
            is_selected &= self.is_movable
        states = self.graph.attach_labels(labels)
        edges = self.graph.edges.with_columns(label=labels.gather(self.graph.edges["neighbor"]))
        external_edges = edges.filter(edges["label"] != labels.gather(edges["state"]))
        external_edges = external_edges.select("weight").hstack(
            states[external_edges["state"], ["node", *COMMUNITY_PERIOD_KEY]]
        )
        # Only a node with an edge to another community, or with several labels, has an alternative.
        changing_nodes = states["node"].filter(states["has_predecessor"] & (labels != labels.shift()))
        is_selected &= states["node"].is_in(pl.concat([external_edges["node"], changing_nodes]).implode())
        selected_states = states.filter(is_selected)
        if selected_states.is_empty():
            return labels

        edges = edges.filter(is_selected.gather(edges["state"]))
        edges = edges.with_columns(states["node"].gather(edges["state"]))
        label_weights = collect_in_memory(
            edges.lazy().group_by("state", "label").agg(pl.sum("weight"), pl.first("node"))
        )
        communities = _summarize_communities(states, external_edges)
        candidates = self._score_candidates(selected_states, label_weights, communities)

        shape = (selected_states.height, parameters.MAX_CANDIDATE_LABELS)
        indices = (candidates["row_index"].to_numpy(), candidates["candidate_index"].to_numpy())
        scores = np.full(shape, -np.inf)
        scores[indices] = candidates["score"].to_numpy()
        candidate_labels = np.zeros(shape, np.int64)
        candidate_labels[indices] = candidates["label"].to_numpy()
        _, state_counts = find_runs(selected_states["node"].to_numpy())
        path = compute_viterbi_paths(scores, selected_states["switch_penalty"].to_numpy(), state_counts)
        return labels.clone().scatter(selected_states["state"], candidate_labels[np.arange(len(path)), path])

    def _score_candidates(
        self, states: pl.DataFrame, label_weights: pl.DataFrame, communities: pl.LazyFrame
    ) -> pl.DataFrame:
        """Score each candidate label of each state: its observed minus its expected weight to that community.

        Args:
            states: The labeled states to update.
            label_weights: The `weight` of the edges from each `state` (of a `node`) to each `label`.
            communities: The result of `_summarize_communities`.

        Returns:
            One row per state and candidate: its `row_index` in `states`, `candidate_index`, `label` and `score`.
        """
        candidates = (
            states.lazy()
            .with_row_index("row_index")
            .rename({"label": "current_label"})
            .join(_select_candidate_labels(states, label_weights), on="node")
            .join(label_weights.lazy().drop("node"), on=["state", "label"], how="left")
            .join(communities, on=COMMUNITY_PERIOD_KEY, how="left")
            .fill_null(0)
        )
        strength = pl.col("strength")
        volume_without_state = pl.col("volume") - strength * (pl.col("current_label") == pl.col("label"))
        expected_weight = self.resolution * strength * (volume_without_state / pl.col("period_strength"))
        is_mostly_external = pl.col("external_weight") >= parameters.DISSOLVED_EXTERNAL_FRACTION * pl.col("volume")
        has_shrunk = pl.col("size") <= parameters.DISSOLVED_SIZE_FRACTION * pl.col("peak_size")
        dissolved_penalty = (is_mostly_external & has_shrunk) * strength * parameters.DISSOLVED_PENALTY_FACTOR
        score = pl.col("weight") - expected_weight - dissolved_penalty
        return collect_in_memory(candidates.select("row_index", "candidate_index", "label", score=score))


def _summarize_communities(states: pl.DataFrame, external_edges: pl.DataFrame) -> pl.LazyFrame:
    """Return the `volume` (total strength), `size`, `peak_size` and `external_weight` by `label` and `period`."""
    communities = states.lazy().group_by(COMMUNITY_PERIOD_KEY).agg(volume=pl.sum("strength"), size=pl.len())
    communities = communities.with_columns(peak_size=pl.max("size").over("label"))
    external_weights = external_edges.lazy().group_by(COMMUNITY_PERIOD_KEY).agg(external_weight=pl.sum("weight"))
    return communities.join(external_weights, on=COMMUNITY_PERIOD_KEY, how="left")


def _select_candidate_labels(states: pl.DataFrame, label_weights: pl.DataFrame) -> pl.LazyFrame:
    """Return up to `MAX_CANDIDATE_LABELS` rows per `node`, with a `label` and its `candidate_index`.

    A node's current labels come first, so that it keeps them at equal scores. The rest follow by descending weight.
    """
    adjacent_labels = label_weights.lazy().select("label", "weight", "node", state_count=0)
    current_labels = states.lazy().select("label", weight=pl.lit(0, pl.Int64), node="node", state_count=1)
    return (
        pl.concat([adjacent_labels, current_labels])
        .group_by("node", "label")
        .sum()
        .sort("node", "state_count", "weight", "label", descending=[False, True, True, False])
        .select("node", "label", candidate_index=pl.int_range(pl.len()).over("node"))
        .filter(pl.col("candidate_index") < parameters.MAX_CANDIDATE_LABELS)
    )
