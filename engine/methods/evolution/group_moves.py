"""Moves of whole groups, which find the splits and merges that no sequence of improving node moves reaches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tieframe.kernels.arrays import IntArray, find_runs
from tieframe.kernels.viterbi import compute_viterbi_paths
from tieframe.methods.evolution import parameters
from tieframe.methods.evolution.initialization import ABSENT_LABEL
from tieframe.methods.evolution.multilayer_graph import COMMUNITY_PERIOD_KEY, MultilayerGraph
from tieframe.model.frames import collect_in_memory
from tieframe.runtime.progress import track_iterable

_GROUP_PERIOD_KEY = ["group", "period"]


@dataclass(frozen=True)
class GroupMoveOptimizer:
    """Makes candidate groups of states separate communities, in the periods in which that improves the objective."""

    graph: MultilayerGraph
    """With switch penalties."""
    resolution: float

    def apply_moves(self, labels: pl.Series, window_labels: Sequence[IntArray]) -> pl.Series:
        """Return the labels after trying each community of `window_labels`, and each likely merge, as a group."""
        for node_labels in track_iterable(window_labels, len(window_labels)):
            node_groups = pl.Series(node_labels, dtype=pl.Int64).replace(ABSENT_LABEL, None)
            groups = node_groups.gather(self.graph.state_nodes["node"])
            labels = self._relabel_groups(labels, groups)
            if not self.graph.profile.is_approximate:
                # A window adds unrelated nodes to a group, so also try its intersection with each community.
                labels = self._relabel_groups(labels, labels * len(node_labels) + groups)
        for _ in range(parameters.MAX_MERGE_PASSES):
            merged_labels = self._relabel_groups(labels, self._find_merge_candidates(labels))
            if merged_labels is labels:
                break
            labels = merged_labels
        return labels

    def _relabel_groups(self, labels: pl.Series, groups: pl.Series) -> pl.Series:
        """Give each group a new label in the periods in which that gains. Return `labels` itself if none does.

        `groups` has one value per state, which is null for a state outside all groups.
        """
        if not groups.count():
            return labels
        states = self.graph.attach_labels(labels).with_columns(group=groups)
        gains = self._compute_group_gains(states)
        if gains.is_empty():
            return labels
        # In each period a group either keeps its labels (column 0) or is separate (column 1).
        scores = np.column_stack([np.zeros(gains.height), gains["gain"].to_numpy()])
        _, period_counts = find_runs(gains["group"].to_numpy())
        is_separate = compute_viterbi_paths(scores, gains["switch_penalty"].to_numpy(), period_counts) == 1
        # A group that is separate in all periods pays for no change, but must still gain what one would cost.
        min_gain = pl.mean("min_gain").clip(
            lower_bound=parameters.MIN_GROUP_GAIN_FACTOR * self.graph.min_switch_penalty
        )
        separations = gains.filter(is_separate).filter((pl.sum("gain") > min_gain).over("group"))
        if separations.is_empty():
            return labels
        new_label = pl.col("group").rle_id().cast(pl.Int64) + labels.max() + 1
        new_labels = separations.select(*_GROUP_PERIOD_KEY, new_label=new_label)
        states = states.join(new_labels, on=_GROUP_PERIOD_KEY, how="left", maintain_order="left")
        return states.select(label=pl.coalesce("new_label", "label").rank("dense").cast(pl.Int64)).to_series()

    def _compute_group_gains(self, states: pl.DataFrame) -> pl.DataFrame:
        """Compute what each group gains in each period by being a separate community.

        The gain is the edge weight that becomes internal minus the weight that is cut, plus the expected weight that
        is cut, minus the expected weight that becomes internal, plus the penalties of the changes that it removes.

        Returns:
            One row per `group` and `period`, in that order: the `gain`, the `switch_penalty` for a change at that
            period, and the `min_gain` of a group that is separate throughout.
        """
        totals = self._aggregate_group_totals(states)
        totals = totals.join(self._compute_weight_gains(states), on=_GROUP_PERIOD_KEY, how="left")
        totals = totals.fill_null(0).sort(_GROUP_PERIOD_KEY)

        expected_cut = pl.col("expected_cut")
        expected_joined = pl.col("expected_joined")
        relative_change = (expected_cut + expected_joined) / pl.col("strength").cast(pl.Float64)
        penalty_fraction = pl.max_horizontal(
            parameters.GROUP_PENALTY_FACTOR * relative_change.max().over("group"), 1 / pl.col("size")
        ).clip(parameters.MIN_GROUP_PENALTY_FRACTION, 1)
        # Half the penalty of a removed change is gained in each adjacent period, and repaid if only one is separate.
        saved_penalty = penalty_fraction * (pl.col("incoming_penalty") + pl.col("outgoing_penalty")) / 2
        gain = (
            pl.col("weight_gain")
            + expected_cut / parameters.HYSTERESIS_FACTOR
            - expected_joined * parameters.HYSTERESIS_FACTOR
            + saved_penalty
        )
        gains = totals.filter(pl.max("size").over("group") >= parameters.MIN_GROUP_SIZE).select(
            *_GROUP_PERIOD_KEY,
            gain=gain.cast(pl.Int64),
            switch_penalty=penalty_fraction * (pl.col("switch_penalty") - pl.col("incoming_penalty") / 2),
            min_gain=(penalty_fraction * pl.col("switch_penalty") / 2).cast(pl.Int64),
        )
        return collect_in_memory(gains)

    def _compute_weight_gains(self, states: pl.DataFrame) -> pl.LazyFrame:
        """Return the `weight_gain` of each `group` and `period`: the weight that becomes internal minus that cut."""
        edges = self.graph.edges
        is_same_group = states["group"].gather(edges["state"]).eq_missing(states["group"].gather(edges["neighbor"]))
        is_same_label = states["label"].gather(edges["state"]).eq_missing(states["label"].gather(edges["neighbor"]))
        edges = edges.with_columns(is_same_group=is_same_group).filter(is_same_group != is_same_label)
        edges = edges.with_columns(states[edges["state"], _GROUP_PERIOD_KEY])
        # A group lists each of its internal ties from both endpoints, and each cut tie from one.
        doubled_gain = pl.when("is_same_group").then("weight").otherwise(-2 * pl.col("weight"))
        return edges.lazy().group_by(_GROUP_PERIOD_KEY).agg(weight_gain=doubled_gain.sum() / 2)

    def _aggregate_group_totals(self, states: pl.DataFrame) -> pl.LazyFrame:
        """Sum the states of each `group` and `period`.

        Returns:
            The `size`, `strength` and `switch_penalty`; the `incoming_penalty` and `outgoing_penalty` of the current
            changes within the group; and the null model's weight to the rest of its current communities
            (`expected_cut`) and between its members from different communities (`expected_joined`).
        """
        stays_in_group = pl.col("has_predecessor") & pl.col("group").eq_missing(pl.col("group").shift())
        is_change = (stays_in_group & (pl.col("label") != pl.col("label").shift())).fill_null(False)
        summed_columns = ["strength", "switch_penalty", "incoming_penalty", "outgoing_penalty"]
        intersections = (
            states.lazy()
            .with_columns(
                volume=pl.sum("strength").over(COMMUNITY_PERIOD_KEY),
                incoming_penalty=pl.col("switch_penalty") * is_change,
            )
            .with_columns(outgoing_penalty=pl.col("incoming_penalty").shift(-1, fill_value=0))
            .drop_nulls("group")
            .group_by(*_GROUP_PERIOD_KEY, "label")
            .agg(pl.first("volume", "period_strength"), pl.sum(*summed_columns), size=pl.len())
        )
        strength = pl.col("strength").cast(pl.Float64)
        group_strength = pl.sum("strength").over(_GROUP_PERIOD_KEY)
        expected_cut = strength * (pl.col("volume") - strength) / pl.col("period_strength")
        expected_joined = strength * (group_strength - strength) / 2 / pl.col("period_strength")
        intersections = intersections.with_columns(
            expected_cut=(self.resolution * expected_cut).cast(pl.Int64),
            expected_joined=(self.resolution * expected_joined).cast(pl.Int64),
        )
        return intersections.group_by(_GROUP_PERIOD_KEY).agg(
            pl.sum("expected_cut", "expected_joined", *summed_columns, "size")
        )

    def _find_merge_candidates(self, labels: pl.Series) -> pl.Series:
        """Return a group per state, for the pairs of communities that each gain most by merging with the other."""
        states = self.graph.attach_labels(labels)
        edges = self.graph.edges
        communities = states.group_by(COMMUNITY_PERIOD_KEY).agg(pl.first("period_strength"), volume=pl.sum("strength"))
        community_edges = edges.select(
            "weight",
            period=states["period"].gather(edges["state"]),
            label=labels.gather(edges["state"]),
            partner=labels.gather(edges["neighbor"]),
        )
        community_edges = (
            community_edges.filter(pl.col("label") < pl.col("partner"))
            .group_by("label", "partner", "period")
            .sum()
            .join(communities, on=COMMUNITY_PERIOD_KEY)
            .join(communities, left_on=["partner", "period"], right_on=COMMUNITY_PERIOD_KEY, suffix="_of_partner")
        )
        partner_fraction = pl.col("volume_of_partner") / pl.col("period_strength")
        expected_weight = self.resolution * parameters.HYSTERESIS_FACTOR * pl.col("volume") * partner_fraction
        gains = community_edges.select("label", "partner", gain=(pl.col("weight") - expected_weight).cast(pl.Int64))
        gains = gains.filter(pl.col("gain") > 0)
        reversed_gains = gains.select(label="partner", partner="label", gain="gain")
        total_gains = pl.concat([gains, reversed_gains]).group_by("label", "partner").sum()
        best_partners = total_gains.sort("gain", "partner", descending=True).unique("label", keep="first")
        mutual_pairs = best_partners.join(
            best_partners, left_on=["label", "partner"], right_on=["partner", "label"], how="semi"
        )
        pair_ids = mutual_pairs.select(pl.min_horizontal("label", "partner")).to_series()
        return labels.replace_strict(mutual_pairs["label"], pair_ids, default=None, return_dtype=pl.Int64)
