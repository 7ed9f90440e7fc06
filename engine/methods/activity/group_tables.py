"""The tables of `activity` about groups."""

import polars as pl

from tieframe.methods.activity.findings import mark_silos
from tieframe.methods.activity.outputs import ActivityTable
from tieframe.methods.activity.periods import Periods
from tieframe.methods.activity.shards import ShardedLog, format_weight_bound
from tieframe.methods.shared.node_groups import NodeGroups
from tieframe.model.method_result import ResultTables
from tieframe.runtime.chunked_table import SpillBuffer
from tieframe.runtime.session import Session


def build_group_tables(
    log: ShardedLog, periods: Periods, groups: NodeGroups, node_totals: pl.DataFrame
) -> ResultTables:
    """Return `group_activity`, its totals over time `group_exchange`, and `group_totals`."""
    limits = periods.network.limits
    max_weight = max(chunk.select(pl.max("weight")).item() or 0 for chunk in log.group_interactions)
    arguments = f"{format_weight_bound(max_weight)}, {log.has_direction}"
    with Session(limits) as session:
        session.register_tables(by_period=log.group_interactions)
        query = f"FROM tf_group_exchange('by_period', {arguments})"
        activity = SpillBuffer(limits, session.iter_batches(query, limits.batch_rows))
        session.execute("CREATE TEMP VIEW all_time AS SELECT * REPLACE (0 AS period) FROM by_period")
        exchange = session.fetch_frame(f"FROM tf_group_exchange('all_time', {arguments})").drop("period")
    totals = _compute_group_totals(exchange, groups, node_totals)
    return {
        ActivityTable.GROUP_ACTIVITY: activity.map_chunks(
            lambda chunk: decode_groups(chunk.with_columns(periods.starts.gather(chunk["period"])), groups)
        ),
        ActivityTable.GROUP_EXCHANGE: decode_groups(exchange, groups),
        ActivityTable.GROUP_TOTALS: decode_groups(totals, groups),
    }


def decode_groups(table: pl.DataFrame, groups: NodeGroups) -> pl.DataFrame:
    """Replace the codes in `group` and any `other` by their values. Communities also get their names."""
    columns = []
    for codes in table.select("group", "^other$"):
        columns.append(groups.groups["group"].gather(codes).alias(codes.name))
        if groups.column is None:
            columns.append(groups.groups["name"].gather(codes).alias(f"{codes.name}_name"))
    return table.with_columns(columns)


def _compute_group_totals(exchange: pl.DataFrame, groups: NodeGroups, node_totals: pl.DataFrame) -> pl.DataFrame:
    """Return one row per group: its `nodes`, its members' `weight`, its external shares, and whether it `is_silo`."""
    members = node_totals.group_by("group").agg(nodes=pl.len().cast(pl.Int64), ties=pl.sum("partner_count") / 2)
    weight = pl.col("weight")
    is_internal = pl.col("group") == pl.col("other")
    # Weights are sorted, so that the rounding of their sum does not depend on the order of the groups.
    volumes = exchange.group_by("group").agg(
        internal=2 * weight.filter(is_internal).sum(), external=weight.filter(~is_internal).sort().sum()
    )
    totals = pl.DataFrame({"group": pl.int_range(groups.groups.height, dtype=pl.Int32, eager=True)})
    for table in (members, volumes):
        totals = totals.join(table, on="group", how="left", maintain_order="left")
    totals = totals.fill_null(0).with_columns(weight=pl.col("internal") + pl.col("external"))
    totals = totals.with_columns(
        external_share=pl.when(weight > 0).then(pl.col("external") / weight),
        expected_external_share=pl.when(weight > 0).then(1 - weight / weight.sort().sum()),
    )
    is_silo = mark_silos(totals, are_communities=groups.column is None)
    return totals.select("group", "nodes", "weight", "external_share", "expected_external_share", is_silo=is_silo)
