"""Splits the log by node into the inputs of `sql/node_activity.sql`. A node's rows depend on its own events alone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from tieframe.kernels.arrays import from_lists
from tieframe.methods.activity import parameters
from tieframe.methods.activity.periods import Periods
from tieframe.methods.shared.attributes.sharding import compute_shard_count
from tieframe.methods.shared.node_groups import NodeGroups
from tieframe.model.interactions import INTERACTION_COUNT, iter_member_pairs
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import SpillBuffer, append_to_partitions


@dataclass
class ShardedLog:
    """The log in shards, which are in the order of their nodes, and what is summed over all nodes."""

    shards: list[SpillBuffer]
    """The `contacts` of each range of nodes, unsorted. They also have `is_mass`, and `continued` for spans."""
    group_interactions: SpillBuffer
    """The input of `tf_group_exchange`."""
    period_events: pl.Series
    """The number of events in each period."""
    max_weight: float = 0
    has_direction: bool = False
    mass_interaction_count: int = 0
    ungrouped_interaction_count: int = 0


def format_weight_bound(max_weight: float) -> str:
    """Return the SQL for the smallest power of two that is at least `max_weight`."""
    return f"(2 ** ({math.ceil(math.log2(max_weight or 1))}))"


def build_shards(periods: Periods, groups: NodeGroups) -> ShardedLog:
    """Split the log of `periods.network`, in one pass over its events."""
    network = periods.network
    shard_indices = _assign_node_shards(network)
    shards = [SpillBuffer(network.limits) for _ in range(shard_indices[-1] + 1)]
    log = ShardedLog(shards, SpillBuffer(network.limits), pl.zeros(periods.count, pl.Int64, eager=True))
    is_weighted = "weight" in next(iter(network.event_log))
    for events in _iter_events(periods):
        log.period_events += pl.Series(np.bincount(events["period"].to_numpy(), minlength=periods.count))
        log.max_weight = max(log.max_weight, events.select(pl.max("weight")).item())
        log.has_direction |= events["directed"].any()
        for interactions in _iter_interactions(events, periods, groups):
            contacts = _build_contacts(interactions)
            append_to_partitions(contacts, shard_indices.gather(contacts["node"]), shards)
            log.group_interactions.append(_build_group_interactions(interactions, is_weighted=is_weighted))
            omitted = interactions.filter(pl.col("is_external").is_null(), ~pl.col("continued"))["is_mass"]
            log.mass_interaction_count += int(omitted.sum())
            log.ungrouped_interaction_count += int((~omitted).sum())
    return log


def _assign_node_shards(network: Network) -> pl.Series:
    """Return each node's shard. A shard is a range of nodes, and all have about the same number of contacts."""
    shard_count = compute_shard_count(
        2 * network.counts["interactions"], network.limits, size_divisor=parameters.SHARD_SIZE_DIVISOR
    )
    if shard_count == 1:
        return pl.zeros(network.nodes.height, pl.Int32, eager=True)
    contact_counts = np.zeros(network.nodes.height)
    for chunk in network.event_log:
        members, sizes = from_lists(chunk["members"])
        member_contacts = np.repeat(chunk.select(INTERACTION_COUNT).to_series().to_numpy() / sizes, sizes)
        contact_counts += np.bincount(members, member_contacts, len(contact_counts))
    positions = (contact_counts.cumsum() - contact_counts) / contact_counts.sum()
    return pl.Series(positions * shard_count).cast(pl.Int32).rle_id().cast(pl.Int32)


def _iter_events(periods: Periods) -> Iterator[pl.DataFrame]:
    """Yield chunks of events: `members`, `sent`, `directed`, `period`, `time`, `weight`, `continued`, `is_mass`."""
    network = periods.network
    for chunks, is_mass in ((network.ordinary_network.event_log, False), ([network.mass_events], True)):
        for chunk in filter(len, chunks):
            for events in periods.iter_assigned_events(chunk):
                yield events.select(
                    "members",
                    "sent",
                    "period",
                    time=pl.max_horizontal("time", pl.lit(periods.utc_starts.gather(events["period"]))),
                    directed=pl.col("sent") & network.provenance.is_directed,
                    weight=pl.coalesce("^weight$", 1.0).cast(pl.Float64),
                    continued=pl.coalesce("^continued$", False),
                    is_mass=is_mass,
                )


def _iter_interactions(events: pl.DataFrame, periods: Periods, groups: NodeGroups) -> Iterator[pl.DataFrame]:
    """Yield the interactions of `events` with the columns of their event, both groups and `is_external`."""
    event_columns = events.select(
        pl.exclude("members", "sent"),
        first_member=pl.col("members").list.get(0),
        second_member=pl.col("members").list.get(1),
    )
    for pairs in iter_member_pairs(events, periods.network.limits):
        interactions = pairs.select("source", "target").hstack(event_columns[pairs["row"]])
        yield interactions.with_columns(
            source_group=groups.get_codes(pairs["source"], interactions["time"]),
            target_group=groups.get_codes(pairs["target"], interactions["time"]),
        ).with_columns(is_external=pl.when(~pl.col("is_mass")).then(pl.col("source_group") != pl.col("target_group")))


def _build_contacts(interactions: pl.DataFrame) -> pl.DataFrame:
    """Return both ends of `interactions`. Each member counts an event in its interaction with the first member."""
    columns = ("period", "weight", "is_external", "is_mass", "continued")
    directed = pl.col("directed").cast(pl.Int8)
    has_first_member = pl.col("source") == pl.col("first_member")
    is_first_pair = has_first_member & (pl.col("target") == pl.col("second_member"))
    ends = (("source", "target", 2 * directed, is_first_pair), ("target", "source", directed, has_first_member))
    return pl.concat(
        interactions.select(*columns, node=node, partner=partner, direction=direction, counts_event=counts_event)
        for node, partner, direction, counts_event in ends
    )


def _build_group_interactions(interactions: pl.DataFrame, *, is_weighted: bool) -> pl.DataFrame:
    """Return the rows for `tf_group_exchange`. Weights of 1 are summed at once, which leaves few rows and is exact."""
    keys = ("source_group", "target_group", "period", "directed")
    grouped = interactions.filter(pl.col("is_external").is_not_null()).select(*keys, "weight")
    return grouped if is_weighted else grouped.group_by(keys).sum()
