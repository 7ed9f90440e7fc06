"""The steps of `activity`: periods, groups, each node's rows, the findings and the tables."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tieframe.methods.activity.findings import mark_nodes
from tieframe.methods.activity.group_tables import build_group_tables, decode_groups
from tieframe.methods.activity.node_totals import ShardInputs, compute_shard_activity
from tieframe.methods.activity.options import ActivityOptions
from tieframe.methods.activity.outputs import ActivityMetadata, ActivityTable
from tieframe.methods.activity.periods import Periods, find_exceeded_limit, select_periods
from tieframe.methods.activity.recent_periods import RecentPeriods
from tieframe.methods.activity.shards import build_shards
from tieframe.methods.shared.node_groups import NodeGroups, get_node_groups, resolve_node_column
from tieframe.methods.shared.windows import is_auto_window
from tieframe.model.method_result import IntermediateTables, MethodResult, ResultTables
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable, SpillBuffer
from tieframe.runtime.executor import map_shards
from tieframe.runtime.progress import track_stage
from tieframe.runtime.session import Session
from tieframe.sql import steps

_NODE_TOTAL_COLUMNS = (
    *("node", "events", "sent", "received", "partner_count", "weight", "external_share"),
    *("first_period", "last_period", "active_periods", "recent_events", "recent_partner_count", "growth"),
    *("is_overloaded", "is_isolated", "is_rising", "is_silent", "group"),
)

# Progress weights: each stage's typical fraction of the time of the method.
_GROUPS_WEIGHT = 0.4
_NODES_WEIGHT = 0.5


def check_activity_input(network: Network, options: ActivityOptions) -> str | None:
    """Raise an `OptionError` if `--by` or `--window` is invalid, and return the reason if the table is too large."""
    resolve_node_column(network, options.grouping.by)
    window = options.periods.window
    return None if is_auto_window(window) else find_exceeded_limit(Periods.from_window(network, window))


def compute_activity(
    network: Network, options: ActivityOptions, upstream: IntermediateTables
) -> MethodResult[ActivityMetadata]:
    """Compute the activity of every node and every pair of groups in each period, and the findings."""
    limits = network.limits
    periods = select_periods(network, options.periods.window)
    with track_stage("groups", _GROUPS_WEIGHT):
        groups = get_node_groups(network, options.grouping.by, options.partitioning, upstream)
    log = build_shards(periods, groups)
    recent = RecentPeriods.from_period_events(log.period_events)

    active_periods = SpillBuffer(limits)
    shard_totals = []
    inputs = ShardInputs(limits.to_task_limits(), recent, network.nodes.height, log.max_weight, log.has_direction)
    with track_stage("nodes", _NODES_WEIGHT):
        for shard_periods, totals in map_shards(limits, compute_shard_activity, inputs, log.shards):
            active_periods.append(shard_periods)
            shard_totals.append(totals)
    log.shards.clear()
    kinds = network.is_source_node if network.is_two_mode else pl.repeat(True, network.nodes.height, eager=True)
    node_totals = mark_nodes(pl.concat(shard_totals, rechunk=True), kinds, recent).with_columns(group=groups.codes)

    tables: ResultTables = {
        ActivityTable.NODE_ACTIVITY: ChunkedTable(lambda: _iter_node_activity(active_periods, periods, groups)),
        ActivityTable.NODE_ACTIVITY_TOTALS: _decode_nodes(node_totals.select(_NODE_TOTAL_COLUMNS), periods, groups),
        ActivityTable.NETWORK_ACTIVITY: _build_network_activity(active_periods, node_totals, periods, recent),
    }
    if groups.groups.height:
        tables |= build_group_tables(log, periods, groups, node_totals)
    metadata = ActivityMetadata(
        window=periods.name,
        periods=periods.count,
        rows=int((periods.count - node_totals["first_period"].cast(pl.Int64)).sum()),
        has_direction=log.has_direction,
        has_trends=recent.has_trends,
        by=groups.column,
        groups=groups.groups.height,
        mass_interactions=log.mass_interaction_count,
        ungrouped_interactions=log.ungrouped_interaction_count,
    )
    return MethodResult(metadata, tables, groups.intermediate_tables, groups.notes)


def _iter_node_activity(active_periods: ChunkedTable, periods: Periods, groups: NodeGroups) -> Iterator[pl.DataFrame]:
    """Yield the table `node_activity`. Its rows of zeros are created batch by batch, and are never held together."""
    limits = periods.network.limits
    query = steps.NODE_ACTIVITY.format_query(period_count=periods.count)
    for chunk in active_periods:
        with Session(limits) as session:
            for rows in session.register_tables(active_periods=chunk).iter_batches(query, limits.batch_rows):
                yield _decode_nodes(rows.with_columns(group=_get_period_groups(rows, periods, groups)), periods, groups)


def _get_period_groups(rows: pl.DataFrame, periods: Periods, groups: NodeGroups) -> pl.Series:
    """Return the group code of each `node` of `rows` in its `period`."""
    if groups.history is None:
        return groups.codes.gather(rows["node"])
    snapshots = rows.select("node", snapshot=pl.col("period") * periods.stride)
    limits = periods.network.limits
    return groups.history.get_snapshot_values("group", snapshots, periods.timeline, limits, periods.stride)


def _decode_nodes(table: pl.DataFrame, periods: Periods, groups: NodeGroups) -> pl.DataFrame:
    """Decode the node, the periods and the group of `table`, and add any `label`."""
    nodes = periods.network.nodes.select("node", "^label$")[table["node"]]
    starts = (periods.starts.gather(indices).alias(indices.name) for indices in table.select("^(first_|last_)?period$"))
    return decode_groups(table.with_columns(*nodes, *starts), groups)


def _build_network_activity(
    active_periods: ChunkedTable, node_totals: pl.DataFrame, periods: Periods, recent: RecentPeriods
) -> pl.DataFrame:
    """Return one row per `period`: `events`, `active_nodes`, `new_nodes`, `is_recent` and `is_incomplete`."""

    def count_by_period(indices: pl.Series) -> pl.Series:
        """Return how often each period occurs in `indices`."""
        return pl.Series(np.bincount(indices.to_numpy(), minlength=periods.count))

    index = pl.int_range(periods.count)
    return periods.starts.to_frame().with_columns(
        events=recent.period_events,
        active_nodes=sum(count_by_period(chunk["period"]) for chunk in active_periods),
        new_nodes=count_by_period(node_totals["first_period"]),
        is_recent=index.is_between(recent.start, recent.stop, closed="left"),
        is_incomplete=index >= recent.stop,
    )
