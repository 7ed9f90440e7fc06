"""The network as one graph layer per period, and the penalties for changing community between layers.

A state is a node in a period in which it is active. Throughout the package, `labels` has one community per state, in
the order of `MultilayerGraph.state_nodes`.
"""

import math
from dataclasses import dataclass, replace

import polars as pl

from tieframe.graphs.graph import Graph
from tieframe.graphs.search_profile import SearchProfile, select_search_profile
from tieframe.methods.evolution import parameters
from tieframe.model.frames import aggregate_sorted, sum_fixed_point, symmetrize_edges, unpivot_endpoints
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.model.network import Network

COMMUNITY_PERIOD_KEY = ["label", "period"]
"""The columns that identify a community in a period."""


@dataclass(frozen=True)
class MultilayerGraph:
    """The states of a network, and the weighted edges between the states of each period."""

    state_nodes: pl.DataFrame
    """One row per state, sorted by `node` and `period`. The row index identifies the state.

    `strength` is the weight of its edges, and `period_strength` the sum of that over its period. `has_predecessor` is
    false for a node's first state. `switch_threshold` is the edge weight that counts as evidence of a change.
    `with_switch_penalties` adds `switch_penalty`.
    """
    edges: pl.DataFrame
    """One row per tie, period and direction, sorted by `state`: the `neighbor` state and the integer `weight`."""
    node_count: int
    period_count: int
    profile: SearchProfile
    mean_event_size: float
    """The mean number of members of an event."""
    states_per_observation: float
    """The number of states per event, or 1 if there are more events: the members of one event appear together."""
    weight_scale: float
    """The weight of a tie whose volume in a period is 1."""
    min_switch_threshold: float
    """The weight of `MIN_SWITCH_EVENT_COUNT` events, which is the lower bound of `switch_threshold`."""
    min_switch_penalty: int = 0
    """The penalty for that threshold, which `with_switch_penalties` sets."""

    @staticmethod
    def from_meetings(network: Network, meetings: pl.DataFrame) -> "MultilayerGraph":
        """Build the graph, in which a tie's weight is proportional to the square root of its volume in the period.

        `meetings` has `source`, `target`, `period` and `volume`, and is sorted by the first three.
        """
        ties = aggregate_sorted(meetings, [*ENDPOINT_COLUMNS, "period"], weight=sum_fixed_point("volume").sqrt())
        weight_scale = parameters.MEDIAN_TIE_WEIGHT / ties.select(pl.median("weight")).item()
        ties = ties.with_columns((pl.col("weight") * weight_scale).ceil().cast(pl.Int64))
        states = unpivot_endpoints(ties, "period", "weight").group_by("node", "period").agg(strength=pl.sum("weight"))
        states = states.sort("node", "period")

        member_count = sum(int(chunk["members"].list.len().sum()) for chunk in network.event_log)
        observation_count = min(member_count, 2 * ties.height)
        min_threshold = parameters.MIN_SWITCH_EVENT_COUNT * int(states["strength"].sum()) / observation_count
        states = states.with_columns(
            period_strength=pl.sum("strength").over("period"),
            has_predecessor=(pl.col("node").diff() == 0).fill_null(False),
            switch_threshold=_compute_switch_thresholds(ties).clip(lower_bound=min_threshold).gather(states["node"]),
        )
        return MultilayerGraph(
            state_nodes=states,
            edges=_build_state_edges(ties, states),
            node_count=network.nodes.height,
            period_count=states["period"].n_unique(),
            profile=select_search_profile(len(network.encoded_meetings)),
            mean_event_size=member_count / network.event_log.row_count,
            states_per_observation=max(states.height / network.event_log.row_count, 1),
            weight_scale=weight_scale,
            min_switch_threshold=min_threshold,
        )

    def attach_labels(self, labels: pl.Series) -> pl.DataFrame:
        """Return `state_nodes` with the columns `state` and `label`."""
        return self.state_nodes.with_columns(label=labels).with_row_index("state")

    def count_members(self, labels: pl.Series) -> pl.DataFrame:
        """Return the `size` and the `volume` (total strength) of each `label` and `period`, in that order."""
        communities = self.state_nodes.with_columns(label=labels).group_by(COMMUNITY_PERIOD_KEY)
        return communities.agg(size=pl.len().cast(pl.Int64), volume=pl.sum("strength")).sort(COMMUNITY_PERIOD_KEY)

    def compute_transitions(self, labels: pl.Series) -> pl.DataFrame:
        """Return the labeled states that have a predecessor, with its `previous_label` and `previous_period`."""
        states = self.attach_labels(labels)
        states = states.with_columns(previous_label=labels.shift(), previous_period=pl.col("period").shift())
        return states.filter("has_predecessor")

    def find_changes(self, labels: pl.Series) -> pl.DataFrame:
        """Return the rows of `compute_transitions` in which the label changes."""
        return self.compute_transitions(labels).filter(pl.col("previous_label") != pl.col("label"))

    def select_edges(self, is_selected: pl.Series, labels: pl.Series) -> pl.DataFrame:
        """Return the `edges` of the states in the mask `is_selected`, with their `node` and the `neighbor_label`."""
        edges = self.edges.filter(is_selected.gather(self.edges["state"]))
        nodes = self.state_nodes["node"].gather(edges["state"])
        return edges.with_columns(nodes, neighbor_label=labels.gather(edges["neighbor"]))

    def with_switch_penalties(self, labels: pl.Series, factor: float = 1) -> "MultilayerGraph":
        """Return a copy whose states have `factor` times the `switch_penalty` that the current `labels` imply.

        The penalty is `switch_threshold` * prior factor / log odds: a tie is stronger evidence where ties between
        communities are rare, and less evidence is required where many nodes move.
        """
        log_odds = self._compute_internal_log_odds(labels)
        prior_factor = factor * self._compute_move_prior_factor(labels)
        penalty = (pl.col("switch_threshold") * prior_factor / log_odds).cast(pl.Int64)
        return replace(
            self,
            state_nodes=self.state_nodes.with_columns(switch_penalty=penalty),
            min_switch_penalty=int(self.min_switch_threshold * prior_factor / log_odds),
        )

    def _compute_internal_log_odds(self, labels: pl.Series) -> float:
        """Return the clipped log odds ratio of observed to expected weight inside communities."""
        total_weight = int(self.state_nodes["strength"].sum())
        is_internal = labels.gather(self.edges["state"]) == labels.gather(self.edges["neighbor"])
        internal_weight = int(self.edges["weight"].filter(is_internal).sum())
        strength = pl.col("strength")
        communities = self.attach_labels(labels).group_by(COMMUNITY_PERIOD_KEY)
        volumes = communities.agg(strength.sum(), pl.first("period_strength"))
        expected_weight = volumes.select(
            (strength * (strength / pl.col("period_strength"))).cast(pl.Int64).sum()
        ).item()
        external_weight = total_weight - internal_weight
        odds_ratio = internal_weight * (total_weight - expected_weight) / max(expected_weight * external_weight, 1)
        return min(max(math.log(max(odds_ratio, 1)), parameters.MIN_LOG_ODDS), parameters.MAX_LOG_ODDS)

    def _compute_move_prior_factor(self, labels: pl.Series) -> float:
        """Return the factor on penalties for the rate of individual moves. It is 1 where one node in 40 moves."""
        is_individual = pl.len().over("previous_label", "label", "period") <= parameters.MAX_INDIVIDUAL_MOVE_SIZE
        move_rate = self.find_changes(labels).filter(is_individual).height / self.node_count
        move_rate = min(max(move_rate, parameters.MIN_MOVE_RATE), parameters.MAX_MOVE_RATE)
        return (parameters.MOVE_PRIOR_OFFSET - math.log(move_rate)) / parameters.MOVE_PRIOR_SCALE

    def build_static_graph(self, periods: range) -> Graph:
        """Return the graph on all nodes whose tie weights are summed over the consecutive `periods`."""
        is_in_range = self.state_nodes["period"].is_between(periods[0], periods[-1])
        edges = self.edges.filter(pl.col("state") < pl.col("neighbor"))
        edges = edges.filter(is_in_range.gather(edges["state"]))
        nodes = self.state_nodes["node"]
        ties = edges.select("weight", source=nodes.gather(edges["state"]), target=nodes.gather(edges["neighbor"]))
        sources, targets, weights = ties.group_by(ENDPOINT_COLUMNS).sum().sort(ENDPOINT_COLUMNS)
        return Graph(self.node_count, sources.to_numpy(), targets.to_numpy()).with_weights(weights.to_numpy())


def _build_state_edges(ties: pl.DataFrame, states: pl.DataFrame) -> pl.DataFrame:
    """Return `MultilayerGraph.edges`, from one row per tie and `period` with its `weight`."""
    state_indices = states.select("node", "period").with_row_index("state")
    for endpoint in ENDPOINT_COLUMNS:
        ties = ties.join(state_indices.rename({"node": endpoint}), on=[endpoint, "period"])
        ties = ties.drop(endpoint).rename({"state": endpoint})
    return symmetrize_edges(ties, "weight").rename({"node": "state", "other": "neighbor"}).sort("state")


def _compute_switch_thresholds(ties: pl.DataFrame) -> pl.Series:
    """Return for each node the weight of `SWITCH_TIE_COUNT` of its ties, capped by a fraction of its strength."""
    weight = pl.col("weight")
    tie_totals = aggregate_sorted(ties, ENDPOINT_COLUMNS, weight.sum())
    node_totals = (
        unpivot_endpoints(tie_totals, "weight")
        .group_by("node")
        .agg(strength=weight.sum(), squared_sum=(weight.cast(pl.Int128) * weight).sum())
        .sort("node")
    )
    strengths = node_totals["strength"]
    squared_sums = node_totals["squared_sum"]
    total_strength = int(strengths.sum())
    # One node's values are noisy, so each is the geometric mean of the node's value and that of the whole network.
    typical_tie_weights = (
        squared_sums.cast(pl.Float64) / strengths * (int(squared_sums.sum()) / total_strength)
    ).sqrt()
    typical_strengths = (strengths * (total_strength / len(strengths))).sqrt()
    max_thresholds = parameters.MAX_SWITCH_STRENGTH_FRACTION * typical_strengths
    return (parameters.SWITCH_TIE_COUNT * typical_tie_weights).clip(upper_bound=max_thresholds)
