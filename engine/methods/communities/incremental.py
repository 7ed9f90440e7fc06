"""Update a previous partition, so that communities keep their numbers and no node moves without new evidence.

Two detection runs differ even on identical data, so the cold-start partition, which ignores the previous one, only
proposes moves. Groups and then single nodes move if it agrees, they have new meetings, and modularity clearly rises.

A node is active if it has met since the previous results. A group is a connected set of active nodes that share a
community in both partitions. A unit is what moves as a whole: a group in the first phase, and a node in the second.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tieframe.graphs.graph import Graph, sum_rows_by_label
from tieframe.kernels.arrays import FloatArray, IntArray
from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.methods.communities import parameters
from tieframe.methods.shared.partitioning.consensus import NO_COMMUNITY, relabel_by_size
from tieframe.methods.shared.partitioning.parameters import EPSILON

_IS_UNASSIGNED = pl.col("previous") == NO_COMMUNITY


@dataclass(frozen=True)
class PartitionUpdater:
    """Moves groups and nodes from their previous communities to those that new meetings support."""

    graph: Graph
    new_snapshot_counts: IntArray
    """For each tie, the number of snapshots in which it has met since the previous results."""
    previous_labels: IntArray
    """Each node's previous community, or `NO_COMMUNITY`."""
    cold_start_labels: IntArray
    resolution: float
    next_community_id: int
    """The first community number that previous results have not used."""

    def compute_labels(self, seed: int) -> IntArray:
        """Return each node's updated community. New ones are numbered from `next_community_id`, largest first."""
        nodes, edges = self._build_tables()
        nodes = _mark_splittable_nodes(nodes)
        # Old ties persist in the weights, so a group that has stopped meeting its community is treated as new.
        is_reset = pl.col("can_split") & _compute_detached_mask(nodes, edges)
        nodes = nodes.with_columns(previous=pl.when(is_reset).then(NO_COMMUNITY).otherwise("previous"))
        group_community = self.next_community_id + pl.col("group")
        nodes = nodes.with_columns(current=pl.when(_IS_UNASSIGNED).then(group_community).otherwise("previous"))

        group_rng = create_rng(seed, RandomStream.INCREMENTAL_GROUP_MOVES)
        labels = self._apply_local_moves(nodes.with_columns(unit="group"), edges, group_rng)
        node_rng = create_rng(seed, RandomStream.INCREMENTAL_NODE_MOVES)
        nodes = nodes.with_columns(unit="node", current=labels, can_split=False)
        labels = self._apply_local_moves(nodes, edges, node_rng)

        new_indices = (labels >= self.next_community_id).arg_true()
        new_labels = self.next_community_id + relabel_by_size(labels.gather(new_indices).to_numpy())
        return labels.cast(pl.Int32).scatter(new_indices, pl.Series(new_labels)).to_numpy()

    def _build_tables(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Return the nodes and the edges from active nodes.

        Returns:
            Row i of the first table is `node` i: its `previous` community, the `new_degree` that counts its new
            meetings, `is_active`, and its `group`. An inactive node is a group by itself.
            The second has a row per tie and active endpoint: that `node`, the `neighbor`, `weight`, `new_meetings`, and
            whether the endpoints share a community in the previous (`was_internal`) and cold-start (`is_proposed`)
            partitions.
        """
        new_degrees = self.graph.with_weights(self.new_snapshot_counts).compute_strengths()
        nodes = pl.DataFrame(
            {"previous": self.previous_labels, "cold_start": self.cold_start_labels, "new_degree": new_degrees}
        )
        nodes = nodes.with_row_index("node").cast(pl.Int64).with_columns(is_active=pl.col("new_degree") > 0)
        sources, targets, weights = self.graph.symmetrize_edges()
        edges = pl.DataFrame({"node": sources, "neighbor": targets, "weight": weights})
        edges = edges.with_columns(
            new_meetings=pl.concat([pl.Series(self.new_snapshot_counts, dtype=pl.Int64)] * 2),
            was_internal=_match_endpoints(nodes["previous"]),
            is_proposed=_match_endpoints(nodes["cold_start"]),
        )
        is_node_active = pl.lit(nodes["is_active"]).gather("node")
        is_neighbor_active = pl.lit(nodes["is_active"]).gather("neighbor")
        joins_group = is_node_active & is_neighbor_active & pl.col("was_internal") & pl.col("is_proposed")
        # The first half of `edges` is the graph's ties, in order.
        is_group_tie = edges.head(len(self.graph)).select(joins_group).to_series()
        groups = self.graph.filter_ties(is_group_tie.to_numpy()).label_components()
        return nodes.with_columns(group=pl.Series(groups, dtype=pl.Int64)), edges.filter(is_node_active)

    def _apply_local_moves(self, nodes: pl.DataFrame, edges: pl.DataFrame, rng: np.random.Generator) -> pl.Series:
        """Move each active unit to its best community, and return each node's community.

        A random half of the pending moves is applied in each iteration, so that units cannot swap indefinitely.

        Args:
            nodes: The first table of `_build_tables`, with `can_split`, the `current` community and the `unit`.
            edges: Its second table.
            rng: The generator that selects the moves.
        """
        unit_columns = pl.col("current", "previous", "is_active", "can_split")
        units = nodes.group_by("unit").agg(unit_columns.first(), size=pl.len().cast(pl.Int64)).sort("unit")
        if not units["is_active"].any():
            return nodes["current"]
        is_proposed = pl.col("is_proposed")
        unit_edges = edges.filter(~_match_endpoints(nodes["unit"])).select(
            "weight",
            unit=pl.lit(nodes["unit"]).gather("node"),
            neighbor_unit=pl.lit(nodes["unit"]).gather("neighbor"),
            proposed_weight=pl.col("weight") * is_proposed,
            has_new_evidence=is_proposed & (pl.col("new_meetings") > 0),
        )
        null_factors = sum_rows_by_label(nodes["unit"].to_numpy(), self.graph.compute_null_model_factors())
        for _ in range(parameters.MAX_MOVE_ITERATIONS):
            candidates = self._list_candidates(units, unit_edges)
            moves = self._select_moves(candidates, units, null_factors)
            if moves.is_empty():
                break
            moves = moves[rng.permutation(moves.height)[: (moves.height + 1) // 2]]
            units = units.with_columns(units["current"].clone().scatter(moves["unit"], moves["community"]))
        return units["current"].gather(nodes["unit"])

    def _list_candidates(self, units: pl.DataFrame, unit_edges: pl.DataFrame) -> pl.DataFrame:
        """Return the communities that each active unit could be in.

        These are its neighbors' communities, its previous one (or its current one, if it had none) even without a tie
        to it, and, if it can split, a new community of its own.

        Returns:
            One row per `unit` and `community`, in order: the unit's `weight` to it, the `proposed_weight` over ties
            inside a cold-start community, and whether one of those has a new meeting (`has_new_evidence`).
        """
        active_units = units.filter("is_active")
        options = pl.concat(
            [
                unit_edges.with_columns(community=pl.lit(units["current"]).gather("neighbor_unit")),
                active_units.select("unit", community=pl.when(_IS_UNASSIGNED).then("current").otherwise("previous")),
                active_units.filter("can_split").select("unit", community=self.next_community_id + pl.col("unit")),
            ],
            how="diagonal",
        )
        label_limit = self.next_community_id + self.graph.node_count
        options = options.select(
            pl.col("weight", "proposed_weight").fill_null(0),
            "has_new_evidence",
            key=pl.col("unit") * label_limit + pl.col("community"),
        ).sort("key", maintain_order=True)
        candidates = options.group_by("key", maintain_order=True).agg(pl.any("has_new_evidence"))
        candidate_indices = options["key"].rle_id()
        return candidates.select(
            "has_new_evidence",
            unit=pl.col("key") // label_limit,
            community=pl.col("key") % label_limit,
            weight=_sum_sequentially(options["weight"], candidate_indices),
            proposed_weight=_sum_sequentially(options["proposed_weight"], candidate_indices),
        )

    def _select_moves(self, candidates: pl.DataFrame, units: pl.DataFrame, null_factors: Any) -> pl.DataFrame:
        """Return each `unit`, in order, whose best permitted `community` is not its current one.

        The score is the modularity gain: biased weight to the community, minus the resolution times the expected
        weight. Among equal scores the current community takes precedence, and then the lowest number.
        """
        community = pl.col("community")
        community_sizes = units.group_by(community="current").agg(community_size=pl.sum("size"))
        candidates = candidates.hstack(units.drop("unit")[candidates["unit"]])
        candidates = candidates.join(community_sizes, on="community", how="left", maintain_order="left")
        candidates = candidates.with_columns(is_current=community == pl.col("current"))

        is_previous = community == pl.col("previous")
        is_split = pl.col("can_split") & (community == self.next_community_id + pl.col("unit"))
        # In a merger, only the smaller side moves.
        other_member_count = pl.col("community_size").fill_null(0) - pl.col("is_current") * pl.col("size")
        can_join = pl.col("has_new_evidence") & (other_member_count >= pl.col("size"))
        candidates = candidates.filter(_IS_UNASSIGNED | is_previous | is_split | can_join)

        # Polars would multiply by the reciprocal, which rounds differently from a division.
        discounted_weights = pl.Series(candidates["proposed_weight"].to_numpy() / parameters.PREVIOUS_COMMUNITY_BIAS)
        biased_weight = (
            pl.when(_IS_UNASSIGNED)
            .then("weight")
            .when(is_previous)
            .then(pl.col("weight") * parameters.PREVIOUS_COMMUNITY_BIAS)
            .otherwise(discounted_weights)
        )
        expected_weights = pl.Series(self._compute_expected_weights(candidates, units["current"], null_factors))
        return (
            candidates.with_columns(score=biased_weight - expected_weights + EPSILON * pl.col("is_current"))
            .filter(pl.col("score") == pl.max("score").over("unit"))
            .filter(pl.col("unit").is_first_distinct() & ~pl.col("is_current"))
            .select("unit", "community")
        )

    def _compute_expected_weights(
        self, candidates: pl.DataFrame, unit_labels: pl.Series, null_factors: Any
    ) -> FloatArray:
        """Return the resolution times the null model's weight between each candidate's unit and its other members.

        Args:
            candidates: Rows of `unit`, `community` and `is_current`.
            unit_labels: Each unit's current community.
            null_factors: The sparse matrix of `Graph.compute_null_model_factors`, with its rows summed by unit.
        """
        label_limit = self.next_community_id + self.graph.node_count
        community_factors = sum_rows_by_label(unit_labels.to_numpy(), null_factors, label_limit)
        unit_factors = null_factors[candidates["unit"].to_numpy()]
        own_contributions = unit_factors.multiply(candidates["is_current"].to_numpy()[:, None])
        other_factors = community_factors[candidates["community"].to_numpy()] - own_contributions
        expected_weights: FloatArray = np.asarray(other_factors.multiply(unit_factors).sum(axis=1)).ravel()
        return self.resolution * expected_weights


def _match_endpoints(node_values: pl.Series) -> pl.Expr:
    """Return whether an edge's `node` and `neighbor` have equal `node_values`."""
    return pl.lit(node_values).gather("node") == pl.lit(node_values).gather("neighbor")


def _mark_splittable_nodes(nodes: pl.DataFrame) -> pl.DataFrame:
    """Add `can_split`: whether the node's group may become a new community.

    The fragments of a previous community are its groups and the set of its inactive nodes. The largest keeps the
    community's number, and any other with `MIN_SPLIT_SIZE` nodes may split. A group of unassigned nodes always may.
    """
    fragment = pl.when("is_active").then("group").otherwise(nodes.height + pl.col("previous"))
    nodes = nodes.with_columns(fragment=fragment).with_columns(fragment_size=pl.len().over("fragment"))
    fragment_size = pl.col("fragment_size")
    largest_fragments = nodes.filter(fragment_size == fragment_size.max().over("previous"))
    retained_fragments = largest_fragments.group_by("previous").agg(pl.min("fragment"))["fragment"]
    is_retained = pl.col("fragment").is_in(retained_fragments.implode())
    can_split = _IS_UNASSIGNED | (~is_retained & (fragment_size >= parameters.MIN_SPLIT_SIZE))
    return nodes.with_columns(can_split=can_split).drop("fragment", "fragment_size")


def _compute_detached_mask(nodes: pl.DataFrame, edges: pl.DataFrame) -> pl.Series:
    """Return whether each node's group has far fewer new meetings with the rest of its community than expected.

    The expectation is d (D - d) / T, for the new degrees d of the group, D of its previous community and T of all
    nodes. The comparisons are multiplied by T, so they are exact in integers.
    """
    crossing_edges = edges.filter(pl.col("was_internal") & ~_match_endpoints(nodes["group"]))
    crossing_edges = crossing_edges.with_columns(group=pl.lit(nodes["group"]).gather("node"))
    observed_counts = crossing_edges.group_by("group").agg(observed=pl.sum("new_meetings"))
    nodes = nodes.join(observed_counts, on="group", how="left", maintain_order="left")
    total_degree = pl.sum("new_degree").clip(lower_bound=1)
    group_degree = pl.sum("new_degree").over("group")
    scaled_expected = group_degree * (pl.sum("new_degree").over("previous") - group_degree)
    scaled_observed = pl.col("observed").fill_null(0) * total_degree
    has_evidence = scaled_expected >= parameters.MIN_EXPECTED_MEETINGS * total_degree
    return nodes.select(has_evidence & (parameters.DETACHMENT_RATIO * scaled_observed < scaled_expected)).to_series()


def _sum_sequentially(values: pl.Series, indices: pl.Series) -> pl.Series:
    """Sum `values` by `indices` in row order. Polars fixes no order of addition, and rounding could change a move."""
    return pl.Series(np.bincount(indices.to_numpy(), values.to_numpy()))
