-- Histories are half-open intervals of snapshots, [since, until). `until` is null for what still holds at the end.

-- One row per interval in which a node kept one role.
CREATE OR REPLACE MACRO tf_role_history(fences) AS TABLE
WITH _history_role_changes AS (
    SELECT
        node,
        snapshot,
        tf_node_role(max_uses, threshold, active_snapshots) AS role,
        lag(role) OVER (PARTITION BY node ORDER BY snapshot) AS previous_role
    FROM query_table(fences)
    WHERE is_representative
    QUALIFY role IS DISTINCT FROM previous_role
)
SELECT node, role, previous_role, snapshot AS since, lead(snapshot) OVER (PARTITION BY node ORDER BY snapshot) AS until
FROM _history_role_changes;

-- One row per interval in which an attribute was relevant to a node.
--
-- Definition: at each of a node's active snapshots, compare the count of every attribute with the threshold.
-- Optimization: relevance changes only when the attribute is used or the threshold crosses its count, so only those
-- snapshots are listed.
CREATE OR REPLACE MACRO tf_attribute_history(counts, fences) AS TABLE
-- A threshold is capped at the node's highest count, above which it crosses nothing.
WITH _history_thresholds AS (
    SELECT
        node,
        snapshot,
        least(threshold, max(max_uses) OVER (PARTITION BY node)) AS capped,
        lag(threshold) OVER (PARTITION BY node ORDER BY snapshot) AS previous_threshold,
        least(coalesce(previous_threshold, threshold), max(max_uses) OVER (PARTITION BY node)) AS previous_capped
    FROM query_table(fences)
    WHERE is_representative
),
-- Each time that a node's threshold crosses a count, numbered.
_history_crossings AS MATERIALIZED (
    SELECT node, uses, snapshot, is_relevant, row_number() OVER (PARTITION BY node, uses ORDER BY snapshot) AS crossing
    FROM (
        SELECT
            node,
            snapshot,
            capped < previous_capped AS is_relevant,
            unnest(range(least(capped, previous_capped) + 1, greatest(capped, previous_capped) + 1))::INTEGER AS uses
        FROM _history_thresholds
    )
),
_history_uses AS MATERIALIZED (
    SELECT node, attribute, uses, snapshot, uses > threshold AS is_relevant
    FROM query_table(counts)
    JOIN query_table(fences) USING (node, snapshot)
    WHERE is_counted AND uses > 1 AND is_representative
),
_history_count_intervals AS (
    SELECT
        node,
        attribute,
        uses,
        snapshot,
        coalesce(lead(snapshot) OVER (PARTITION BY node, attribute ORDER BY uses), (1::BIGINT << 62)) AS next_use
    FROM _history_uses
),
-- The crossings of an attribute's count while it had that count.
_history_attribute_crossings AS (
    SELECT
        span.node,
        span.attribute,
        span.uses,
        unnest(range(coalesce(at_start.crossing, 0) + 1, at_end.crossing + 1)) AS crossing
    FROM _history_count_intervals AS span
    ASOF JOIN _history_crossings AS at_end
        ON span.node = at_end.node AND span.uses = at_end.uses AND span.next_use > at_end.snapshot
    ASOF LEFT JOIN _history_crossings AS at_start
        ON span.node = at_start.node AND span.uses = at_start.uses AND span.snapshot >= at_start.snapshot
),
_history_relevance_changes AS (
    SELECT node, attribute, snapshot, is_relevant
    FROM (
        SELECT node, attribute, snapshot, is_relevant FROM _history_uses
        UNION ALL
        SELECT node, attribute, snapshot, is_relevant
        FROM _history_attribute_crossings
        JOIN _history_crossings USING (node, uses, crossing)
    )
    QUALIFY is_relevant != lag(is_relevant, 1, false) OVER (PARTITION BY node, attribute ORDER BY snapshot)
)
SELECT node, attribute, snapshot AS since, lead(snapshot) OVER (PARTITION BY node, attribute ORDER BY snapshot) AS until
FROM _history_relevance_changes
QUALIFY is_relevant;
