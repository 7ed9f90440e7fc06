"""What a log shows before a cutoff, and what happened after it. Everything that depends on time is computed here."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from tieframe.kernels.arrays import BoolArray, IntArray
from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.methods.forecast.parameters import HALF_LIVES, LOG_OFFSET, MIN_DECAY
from tieframe.methods.shared.prediction.split import compute_snapshot_ages
from tieframe.model.frames import FIXED_POINT_SCALE, symmetrize_edges, unpivot_endpoints
from tieframe.model.interactions import iter_interactions
from tieframe.model.meetings import ENDPOINT_COLUMNS, aggregate_interactions
from tieframe.model.network import Network

_MEETING_KEY = [*ENDPOINT_COLUMNS, "snapshot"]
_DECAYED_TOTALS = {
    "activity": ("interactions", ("long", "short")),
    "presence": ("length", ("long", "short")),
    "partners": ("partners", ("long", "short", "latest")),
    "new_partners": ("new_partners", ("long", "short", "latest")),
}
"""The column that each of a node's totals sums over its active snapshots, and the names of its half-lives."""


@dataclass(frozen=True)
class MeetingLog:
    """The tables from which the history at any cutoff is derived. No row depends on a later snapshot."""

    meetings: pl.DataFrame
    """The rows of `Meetings`, with a fractional `weight`. `interactions` counts those of ordinary events alone."""
    node_snapshots: pl.DataFrame
    """One row per active `node` and `snapshot`, sorted, with its numbers of `partners`, `new_partners` and
    `interactions`. Each is a sum of fractions if the node was in a mass event."""
    node_kinds: BoolArray | None
    """`Network.is_source_node`, or None unless the network is two-mode."""

    @staticmethod
    def from_network(network: Network) -> "MeetingLog":
        """Aggregate the events of `network`."""
        meetings = _collect_fractional_meetings(network)
        is_first = pl.any_horizontal(pl.col(ENDPOINT_COLUMNS).ne_missing(pl.col(ENDPOINT_COLUMNS).shift()))
        partner_share = pl.when(pl.col("interactions") > 0).then(1.0).otherwise(pl.col("weight").clip(0, 1))
        meetings = meetings.with_columns(is_first=is_first, partner_share=partner_share)
        endpoints = unpivot_endpoints(meetings, "snapshot", "interactions", "is_first", "partner_share")
        node_snapshots = _sum_sorted_groups(
            endpoints.sort(pl.col("node").cast(pl.Int64) * network.timeline.snapshot_count + pl.col("snapshot")),
            ["node", "snapshot"],
            partners=pl.col("partner_share"),
            new_partners=pl.col("partner_share") * pl.col("is_first"),
            interactions=pl.max_horizontal("interactions", "partner_share"),
        )
        node_kinds = network.is_source_node.to_numpy() if network.is_two_mode else None
        return MeetingLog(meetings.drop("partner_share"), node_snapshots, node_kinds)

    def find_new_ties(self, start: int, stop: int) -> pl.DataFrame:
        """Return the `source` and `target` of the ties that an ordinary event began in the snapshots [start, stop)."""
        is_in_period = pl.col("snapshot").is_between(start, stop, closed="left")
        return self.meetings.filter("is_first", is_in_period, pl.col("interactions") > 0).select(ENDPOINT_COLUMNS)

    def find_active_nodes(self, start: int, stop: int) -> pl.Series:
        """Return the codes of the nodes that have an interaction in the snapshots [start, stop)."""
        return self.node_snapshots.filter(pl.col("snapshot").is_between(start, stop, closed="left"))["node"].unique()


def _sum_sorted_groups(rows: pl.DataFrame, keys: list[str], *last_values: pl.Expr, **terms: pl.Expr) -> pl.DataFrame:
    """Return one row per run of equal `keys`, with the `last_values` of its last row and the sum of each of `terms`.

    A sum is the increase of a fixed-point running total. That is exact, and much faster than grouping short runs.
    """
    is_last = pl.any_horizontal(pl.col(keys).ne_missing(pl.col(keys).shift(-1)))
    totals = {name: (term * FIXED_POINT_SCALE).ceil().cast(pl.Int64).cum_sum() for name, term in terms.items()}
    groups = rows.select(*keys, *last_values, is_last=is_last, **totals).filter("is_last").drop("is_last")
    return groups.with_columns((pl.col(name) - pl.col(name).shift(fill_value=0)) / FIXED_POINT_SCALE for name in terms)


def _collect_fractional_meetings(network: Network) -> pl.DataFrame:
    """Return `MeetingLog.meetings`. A pair in an event of n members has 1 / (n - 1) of the event's weight."""
    ordinary_network = network.ordinary_network
    if ordinary_network.has_group_events:
        other_member_count = pl.col("members").list.len() - 1
        weighted_chunks = (
            chunk.with_columns(weight=pl.coalesce("^weight$", 1.0) / other_member_count)
            for chunk in ordinary_network.event_log
        )
        meetings = _aggregate_events(network, weighted_chunks)
    else:
        meetings = ordinary_network.encoded_meetings.rows
    meetings = meetings.cast({"interactions": pl.UInt32, "weight": pl.Float64})
    if network.mass_events.is_empty():
        return meetings
    # A mass event may have one row per pair, so its size is taken from its members' numbers of partners.
    mass_meetings = _aggregate_events(network, [network.mass_events]).select(_MEETING_KEY)
    partner_counts = unpivot_endpoints(mass_meetings, "snapshot").select(pl.len().over("node", "snapshot")).to_series()
    max_partner_count = pl.max_horizontal(
        partner_counts.head(mass_meetings.height), partner_counts.tail(mass_meetings.height).alias("target")
    )
    mass_meetings = mass_meetings.with_columns(interactions=pl.lit(0, pl.UInt32), weight=1 / max_partner_count)
    mass_meetings = mass_meetings.join(meetings, on=_MEETING_KEY, how="anti")
    return pl.concat([meetings, mass_meetings]).sort(_MEETING_KEY)


def _aggregate_events(network: Network, chunks: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Return the rows of `Meetings` for `chunks` of the event log of `network`."""
    interactions = (batch for chunk in chunks for batch in iter_interactions(chunk, network.limits))
    return aggregate_interactions(interactions, network.nodes.height, network.timeline.snapshot_count)


@dataclass(frozen=True)
class History:
    """The nodes and ties that a log has before a cutoff.

    Nodes are indexed in a seeded random order. That order selects samples and separates equal scores, so neither
    depends on the order of the ids.
    """

    node_codes: IntArray
    """The network's code of each node index."""
    last_snapshots: pl.Series
    node_features: pl.DataFrame
    """One row per node index. The features are logarithms, except for the `kind` in a two-mode network."""
    feature_means: dict[str, float]
    """The mean of each feature, weighted by activity so that a crowd of one-time nodes does not move it."""
    recent_nodes: IntArray
    """The ascending indices of the recently active nodes."""
    edges: pl.DataFrame
    """Both directions of each tie, as the indices `node` and `other`, with decayed weights `long` and `short`."""
    node_kinds: BoolArray | None

    @staticmethod
    def from_log(log: MeetingLog, recent_start: int, cutoff: int, time_unit: int, seed: int) -> "History":
        """Describe the snapshots of `log` before `cutoff`.

        Args:
            log: The whole log.
            recent_start: A node is recently active if it has an interaction from this snapshot on.
            cutoff: The first snapshot that is left out.
            time_unit: The number of interactions in one unit of time.
            seed: The seed of the order of the nodes.
        """
        meetings = log.meetings.filter(pl.col("snapshot") < cutoff)
        ages = compute_snapshot_ages(meetings, time_unit)
        nodes = _compute_node_totals(log.node_snapshots.filter(pl.col("snapshot") < cutoff), ages)
        nodes = nodes[create_rng(seed, RandomStream.FORECAST_NODE_ORDER).permutation(nodes.height)]
        node_codes = nodes["node"].to_numpy()
        ties = _index_endpoints(_compute_tie_weights(meetings, ages), node_codes)
        edges = symmetrize_edges(ties, "long", "short")
        is_recent = nodes["last_snapshot"] >= recent_start
        features = _compute_node_features(nodes, edges)
        node_kinds = None if log.node_kinds is None else log.node_kinds[node_codes]
        if node_kinds is not None:
            features = features.with_columns(kind=node_kinds.astype(np.float64))
        activity = nodes["activity_long"].to_numpy()
        means = {column.name: float(np.average(column.to_numpy(), weights=activity)) for column in features}
        return History(
            node_codes=node_codes,
            last_snapshots=nodes["last_snapshot"],
            node_features=features.cast(pl.Float32),
            feature_means=means,
            recent_nodes=np.flatnonzero(is_recent.to_numpy()),
            edges=edges,
            node_kinds=node_kinds,
        )

    def index_pairs(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Return both directions of the `pairs` of codes whose ends are in the history, as `node` and `other`."""
        return symmetrize_edges(_index_endpoints(pairs, self.node_codes))


def _index_endpoints(pairs: pl.DataFrame, node_codes: IntArray) -> pl.DataFrame:
    """Replace the codes in `source` and `target` by their indices in `node_codes`, and drop the pairs that lack one."""
    # The last entry stays null, and represents every higher code.
    max_code = int(node_codes.max()) + 1
    indices = (
        pl.Series(dtype=pl.Int32).clear(max_code + 1).scatter(node_codes, np.arange(len(node_codes), dtype=np.int32))
    )
    return pairs.with_columns(
        indices.gather(pairs[endpoint].clip(0, max_code)).alias(endpoint) for endpoint in ENDPOINT_COLUMNS
    ).drop_nulls(ENDPOINT_COLUMNS)


def _join_decay(rows: pl.DataFrame, ages: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """Append `columns` of each row's snapshot: those of `ages`, or the decay under a name in `HALF_LIVES`."""
    snapshots = ages.with_columns((0.5 ** (pl.col("age") / value)).alias(name) for name, value in HALF_LIVES.items())
    return rows.hstack(snapshots.select(columns)[ages["snapshot"].search_sorted(rows["snapshot"])])


def _compute_tie_weights(meetings: pl.DataFrame, ages: pl.DataFrame) -> pl.DataFrame:
    """Return one row per tie, with the decayed sums `long` and `short` of ln(1 + weight) over its meetings."""
    is_weighted = (pl.col("interactions") > 0) & (pl.col("weight") > 0)
    median_weight = (pl.col("weight") / pl.col("interactions")).filter(is_weighted).quantile(0.5, "lower")
    weight = pl.when(is_weighted).then(pl.col("weight") / median_weight).otherwise(pl.col("weight").clip(MIN_DECAY))
    rows = _join_decay(meetings, ages, "long", "short").with_columns(weight=weight.log1p())
    terms = {name: pl.col(name).clip(MIN_DECAY) * pl.col("weight") for name in ("long", "short")}
    return _sum_sorted_groups(rows, ENDPOINT_COLUMNS, **terms)


def _compute_node_totals(node_snapshots: pl.DataFrame, ages: pl.DataFrame) -> pl.DataFrame:
    """Return one row per `node`, sorted, with its `last_snapshot` and the quantities that become its features."""
    rows = _join_decay(node_snapshots, ages, "age", "length", *HALF_LIVES)
    decayed_terms = {
        f"{name}_{decay}": pl.col(column) * pl.col(decay)
        for name, (column, decays) in _DECAYED_TOTALS.items()
        for decay in decays
    }
    nodes = _sum_sorted_groups(
        rows,
        ["node"],
        pl.col("snapshot").alias("last_snapshot"),
        pl.col("age").alias("idle_time"),
        degree=pl.col("new_partners"),
        **decayed_terms,
    )
    node_ages = rows["age"].filter(rows["node"].ne_missing(rows["node"].shift()))
    return nodes.with_columns(age=node_ages, tenure=node_ages - nodes["idle_time"])


def _compute_node_features(nodes: pl.DataFrame, edges: pl.DataFrame) -> pl.DataFrame:
    """Return the logarithms of the totals of `nodes`, and means of some of them over each node's partners."""
    features = nodes.select((pl.exclude("node", "last_snapshot") + LOG_OFFSET).log())
    indices = edges["node"].to_numpy()
    weights = edges["long"].to_numpy()
    weight_sums = np.bincount(indices, weights)
    partner_features = features.select("activity_short", "idle_time", "age")[edges["other"]]
    return features.with_columns(
        pl.Series("volume", np.log(weight_sums + LOG_OFFSET)),
        *(
            pl.Series(f"partner_{column.name}", np.bincount(indices, weights * column.to_numpy()) / weight_sums)
            for column in partner_features
        ),
    )
