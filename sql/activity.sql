-- One row per member of an event: the highest count among the event's attributes (`event_max_uses`), and its node's
-- totals as of that snapshot: active snapshots, distinct attributes, attributes with a count above 1 (`repeated_count`),
-- and the highest count of all (`max_uses`).
-- `is_representative` marks one row of each (node, snapshot). Relevance can change only at those rows.
CREATE OR REPLACE MACRO tf_activity(members, counts) AS TABLE
WITH _activity_increments AS (
    SELECT
        member,
        max(uses) AS event_max_uses,
        -- Two running sums packed in one integer cost as much as one: first uses above bit 32, and second uses below it.
        sum(CASE WHEN NOT is_counted THEN 0 WHEN uses = 1 THEN 1::BIGINT << 32 WHEN uses = 2 THEN 1 ELSE 0 END)::BIGINT
            AS packed_increment
    FROM query_table(counts)
    GROUP BY member
),
_activity_running_totals AS (
    SELECT
        member,
        node,
        snapshot,
        event_max_uses,
        (dense_rank() OVER chronological)::INTEGER AS active_snapshots,
        row_number() OVER chronological = rank() OVER chronological AS is_representative,
        (sum(coalesce(packed_increment, 0)) OVER chronological)::BIGINT AS packed_totals,
        max(coalesce(event_max_uses, 0)) OVER chronological AS max_uses
    FROM query_table(members)
    LEFT JOIN _activity_increments USING (member)
    WINDOW chronological AS (PARTITION BY node ORDER BY snapshot)
)
SELECT
    member,
    node,
    snapshot,
    event_max_uses,
    active_snapshots,
    is_representative,
    (packed_totals >> 32)::INTEGER AS attribute_count,
    (packed_totals & 4294967295)::INTEGER AS repeated_count,
    max_uses
FROM _activity_running_totals;
