"""The task of one shard: its nodes' active periods, and their totals over time."""

from dataclasses import dataclass

import polars as pl

from tieframe.methods.activity.recent_periods import RecentPeriods
from tieframe.methods.activity.shards import format_weight_bound
from tieframe.model.meetings import CompositeKey
from tieframe.runtime.chunked_table import SpillBuffer
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.session import Session
from tieframe.sql import steps

# A node's earlier periods start after its first, which is incomplete for it, unless that is also the log's first.
# `*_squares` is the sum of events ** 2 / period_events, from which Pearson's statistic follows.
_NODE_TOTALS_SQL = """
WITH contact_sums AS (
    SELECT
        node,
        count_if(counts_event AND NOT continued)::BIGINT AS events,
        if({has_direction}, count_if(counts_event AND NOT continued AND direction = 2), NULL)::BIGINT AS sent,
        if({has_direction}, count_if(counts_event AND NOT continued AND direction = 1), NULL)::BIGINT AS received,
        tf_external_share(weight, is_external, {weight_bound}) AS external_share,
        tf_exact_sum(weight, {weight_bound}) AS total_weight
    FROM contacts
    GROUP BY node
),
recent_partners AS (
    SELECT node, count(DISTINCT partner) AS recent_partner_count
    FROM contacts
    WHERE period >= {start} AND period < {stop} AND NOT is_mass
    GROUP BY node
),
first_periods AS (SELECT node, min(period) AS first_period FROM active_periods GROUP BY node),
marked_periods AS (
    SELECT
        *,
        period >= {start} AND period < {stop} AS is_recent,
        period < {start} AND (period > first_period OR period = 0) AS is_earlier,
        events ** 2 / period_events AS square
    FROM active_periods JOIN first_periods USING (node) JOIN period_totals USING (period)
),
period_sums AS (
    SELECT
        node,
        sum(new_partner_count)::BIGINT AS partner_count,
        min(period) AS first_period,
        max(period) AS last_period,
        count(*) AS active_periods,
        sum(if(is_recent, events, 0))::BIGINT AS recent_events,
        sum(if(is_earlier, events, 0))::BIGINT AS earlier_events,
        sum(if(is_earlier AND period >= {preceding_start}, events, 0))::BIGINT AS preceding_events,
        tf_exact_sum(if(is_recent, square, 0), 2 ** 32) AS recent_squares,
        tf_exact_sum(if(is_earlier, square, 0), 2 ** 32) AS earlier_squares
    FROM marked_periods
    GROUP BY node
)
SELECT * RENAME (total_weight AS weight)
FROM contact_sums
JOIN period_sums USING (node)
LEFT JOIN recent_partners USING (node)
ORDER BY node"""


@dataclass(frozen=True)
class ShardInputs:
    """What the tasks of all shards share."""

    limits: ResourceLimits
    recent: RecentPeriods
    node_count: int
    max_weight: float
    has_direction: bool


def compute_shard_activity(inputs: ShardInputs, shard: SpillBuffer) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the result of `tf_active_periods` for the nodes of `shard`, and one row of totals per node."""
    recent = inputs.recent
    values = {"weight_bound": format_weight_bound(inputs.max_weight), "has_direction": inputs.has_direction}
    contacts = shard.collect()
    sort_key = CompositeKey(
        {"node": inputs.node_count, "partner": inputs.node_count, "period": len(recent.period_events), "direction": 3}
    )
    with Session(inputs.limits) as session:
        session.register_tables(
            contacts=contacts.rechunk()[sort_key.pack_columns(contacts)["key"].arg_sort()],
            period_totals=recent.period_events.to_frame("period_events").with_row_index("period"),
        )
        active_periods = session.fetch_frame(steps.ACTIVE_PERIODS.format_query(**values))
        totals = session.register_tables(active_periods=active_periods).fetch_frame(
            _NODE_TOTALS_SQL.format(
                preceding_start=recent.preceding_start, start=recent.start, stop=recent.stop, **values
            )
        )
    return active_periods, totals.with_columns(pl.col("recent_partner_count").fill_null(0))
