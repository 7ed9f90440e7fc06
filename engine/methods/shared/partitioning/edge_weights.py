"""The weight of each pair of nodes in each snapshot, from which all graphs of the partitioning are built.

An event of n members gives each of its pairs 1 / (n - 1) of its weight, so a large event is weak evidence for any pair.
A member set is the set of nodes of an event, however often it meets. The column `member_set` holds its hash.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import polars as pl

from tieframe.graphs.graph import Graph
from tieframe.kernels.arrays import decode_lists
from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.methods.shared.partitioning.activity_periods import compute_activity_periods
from tieframe.methods.shared.partitioning.parameters import (
    FOLD_COUNT,
    FOLD_HASH_PRIME,
    MAX_RELATIVE_WEIGHT,
    NODE_HASH_LIMIT,
)
from tieframe.model.frames import FIXED_POINT_SCALE, aggregate_sorted, sum_fixed_point, unpivot_endpoints
from tieframe.model.interactions import iter_member_pairs
from tieframe.model.meetings import ENDPOINT_COLUMNS, SORTED_ENDPOINTS
from tieframe.model.network import Network

_KEY_COLUMNS = [*ENDPOINT_COLUMNS, "snapshot", "fold"]
FOLD_EXPRESSION = (
    ((pl.col("member_set") % FOLD_HASH_PRIME).pow(2) % FOLD_HASH_PRIME % FOLD_COUNT).cast(pl.Int8).alias("fold")
)
"""The pseudorandom fold of a member set. Without the square, a pair's fold would be linear in its node hashes."""


class Weighting(StrEnum):
    """A weight of meetings. The values name columns, appear in `run.json` and key random streams."""

    NORMALIZED_LOG = "attention"
    """The log weight over the geometric mean of its endpoints' totals in the snapshot."""
    NORMALIZED_RAW = "share"
    """The raw weight, normalized in the same way."""
    LOG = "volume"
    """ln(1 + raw weight), so that one long meeting does not outweigh many short ones."""


@dataclass(frozen=True)
class EdgeWeights:
    """The raw weights of a network's pairs and member sets."""

    pair_weights: pl.DataFrame
    """The `raw_weight` of each `source`, `target`, `snapshot` and `fold`, with its `period`.

    Rows are sorted by pair and snapshot. If all events are pairs, they are the meetings, and have a `member_set`."""
    member_sets: pl.DataFrame | None
    """One row per `member_set` and `period`, with its `members` and `raw_weight`. None if all events are pairs."""
    node_count: int

    @staticmethod
    def from_network(network: Network, seed: int) -> "EdgeWeights":
        """Compute the weights of `network`. `seed` determines the hashes of member sets, and so their folds."""
        periods = compute_activity_periods(network)
        node_count = network.nodes.height
        # The hash of a member set is the sum of the random hashes of its nodes.
        rng = create_rng(seed, RandomStream.MEMBER_SET_HASH)
        node_hashes = pl.Series(rng.integers(NODE_HASH_LIMIT, size=node_count))
        relative_weight = build_relative_weight_expression(network)
        if not network.has_group_events:
            meetings = network.encoded_meetings.rows
            pair_hashes = node_hashes.gather(meetings["source"]) + node_hashes.gather(meetings["target"])
            meetings = meetings.select(
                *ENDPOINT_COLUMNS, "snapshot", member_set=pair_hashes, raw_weight=relative_weight
            )
            meetings = meetings.with_columns(FOLD_EXPRESSION).join(periods, on="snapshot", maintain_order="left")
            return EdgeWeights(meetings, None, node_count)

        def select_event_columns(chunk: pl.DataFrame) -> pl.DataFrame:
            """Return the events of `chunk` with their `member_set` and `raw_weight`."""
            set_hashes = decode_lists(node_hashes, chunk["members"]).list.sum()
            raw_weight = relative_weight if "weight" in chunk else 1.0
            return chunk.select("members", "sent", "snapshot", member_set=set_hashes, raw_weight=raw_weight)

        events = network.event_log.map_chunks(select_event_columns)
        pair_weights = pl.concat(weights for chunk in events for weights in _iter_pair_weights(chunk, network))
        pair_weights = pair_weights.sort(_pack_columns(*ENDPOINT_COLUMNS), _pack_columns("snapshot", "fold"))
        pair_weights = aggregate_sorted(pair_weights, _KEY_COLUMNS, sum_fixed_point("raw_weight"))
        pair_weights = pair_weights.join(periods, on="snapshot", maintain_order="left")
        member_sets = (
            events.collect()
            .join(periods, on="snapshot")
            .group_by("member_set", "period")
            .agg(pl.first("members"), sum_fixed_point("raw_weight"))
        )
        return EdgeWeights(pair_weights, member_sets, node_count)

    @cached_property
    def meetings(self) -> pl.DataFrame:
        """One row per meeting, sorted by pair and snapshot, with its `raw_weight` and its log weight `volume`."""
        return add_log_weight(self.pair_weights)

    def explode_member_sets(self) -> pl.DataFrame:
        """Return one row per `member_set` and `node` in it, with the set's `raw_weight` over all time."""
        total_weight = sum_fixed_point("raw_weight")
        if self.member_sets is None:
            pairs = aggregate_sorted(self.pair_weights, [*ENDPOINT_COLUMNS, "member_set"], total_weight)
            return unpivot_endpoints(pairs, "member_set", "raw_weight")
        return self.member_sets.group_by("member_set").agg(total_weight, node=pl.first("members")).explode("node")

    def build_graph(self, meetings: pl.DataFrame, weight_column: str, *, power: float, by_period: bool) -> Graph:
        """Build the graph whose tie weights are the sums of `weight_column`, raised to `power`.

        Args:
            meetings: Rows sorted by pair and `period`.
            weight_column: The column of `meetings` to sum.
            power: The exponent that is applied to each sum.
            by_period: Whether to apply the exponent within each period, and to set the graph's `period_strengths`.
        """
        keys = [*ENDPOINT_COLUMNS, "period"] if by_period else ENDPOINT_COLUMNS
        ties = aggregate_sorted(meetings, keys, weight=sum_fixed_point(weight_column))
        ties = ties.with_columns(pl.col("weight") ** power)
        period_strengths = None
        if by_period:
            period_strengths = self._build_period_strength_matrix(ties)
            ties = aggregate_sorted(ties, ENDPOINT_COLUMNS, sum_fixed_point("weight"))
        source, target, weights = (column.to_numpy() for column in ties)
        return Graph(self.node_count, source, target, weights, period_strengths)

    def _build_period_strength_matrix(self, period_ties: pl.DataFrame) -> object:
        """Return a sparse matrix of the strength of each node (row) in each period (column)."""
        from scipy.sparse import csr_array

        endpoints = unpivot_endpoints(period_ties, "period", "weight")
        totals = endpoints.group_by("node", "period").agg(sum_fixed_point("weight")).sort("node", "period")
        nodes, periods, strengths = (column.to_numpy() for column in totals)
        return csr_array((strengths, (nodes, periods)), shape=(self.node_count, periods.max() + 1))


def add_log_weight(pair_weights: pl.DataFrame) -> pl.DataFrame:
    """Sum rows of `EdgeWeights.pair_weights` over folds to one per meeting, and add the column `Weighting.LOG`."""
    meetings = pair_weights
    if "member_set" not in pair_weights:
        keys = [*ENDPOINT_COLUMNS, "snapshot", "period"]
        meetings = aggregate_sorted(pair_weights, keys, sum_fixed_point("raw_weight"))
    return meetings.with_columns(pl.col("raw_weight").log1p().alias(Weighting.LOG))


def add_normalized_weights(meetings: pl.DataFrame) -> pl.DataFrame:
    """Return the endpoints and `period` of each row of `EdgeWeights.meetings`, with a column for each `Weighting`."""
    input_columns = {Weighting.NORMALIZED_LOG: Weighting.LOG.value, Weighting.NORMALIZED_RAW: "raw_weight"}
    endpoints = unpivot_endpoints(meetings, "snapshot", *input_columns.values())
    totals = endpoints.select(sum_fixed_point(column).over("node", "snapshot") for column in input_columns.values())
    source_totals = totals.head(meetings.height)
    target_totals = totals.tail(meetings.height)
    normalized_weights = [
        (meetings[column] / (source_totals[column] * target_totals[column]).sqrt()).alias(weighting)
        for weighting, column in input_columns.items()
    ]
    return meetings.select(*ENDPOINT_COLUMNS, "period", Weighting.LOG, *normalized_weights)


def build_relative_weight_expression(network: Network) -> pl.Expr:
    """Return the column `weight` over the median positive event weight, so that results do not depend on its unit."""
    weights = network.event_log.map_chunks(lambda chunk: chunk.select("^weight$")).collect()
    median_weight = None
    if weights.width:
        median_weight = weights.select(pl.col("weight").filter(pl.col("weight") > 0).median()).item()
    return (pl.col("weight") / (median_weight or 1.0)).clip(1 / FIXED_POINT_SCALE, MAX_RELATIVE_WEIGHT)


def _pack_columns(high_column: str, low_column: str) -> pl.Expr:
    """Pack two non-negative 32-bit columns into one 64-bit sort key."""
    return pl.col(high_column).cast(pl.Int64) * 2**31 + pl.col(low_column)


def _iter_pair_weights(events: pl.DataFrame, network: Network) -> Iterator[pl.DataFrame]:
    """Yield batches of the `raw_weight` that `events` give each pair, snapshot and fold. Batches may share keys."""
    weight_per_pair = pl.col("raw_weight") / (pl.col("members").list.len() - 1)
    event_weights = events.select("snapshot", FOLD_EXPRESSION, weight_per_pair)
    for pairs in iter_member_pairs(events, network.limits):
        weighted_pairs = pairs.select(**SORTED_ENDPOINTS).hstack(event_weights[pairs["row"]])
        yield weighted_pairs.group_by(_KEY_COLUMNS).agg(sum_fixed_point("raw_weight"))
