-- An aggregate: the sum of `amount` in 62-bit fixed point. A sum of floats depends on the order in which threads add
-- them, and a sum of integers does not. `upper_bound` is a power of two that no amount exceeds.
CREATE OR REPLACE MACRO tf_exact_sum(amount, upper_bound) AS
sum((least(amount, upper_bound) * (2 ** 62 / upper_bound))::BIGINT)::DOUBLE / (2 ** 62 / upper_bound);

-- One row per node and snapshot in which it is active: its `degree` and its `total` weight in that snapshot.
-- `meetings` has one row per pair and snapshot, with a weight of at most 1.
CREATE OR REPLACE MACRO tf_node_totals(meetings) AS TABLE
WITH _node_totals_endpoints AS (
    SELECT source AS node, snapshot, weight FROM query_table(meetings)
    UNION ALL
    SELECT target AS node, snapshot, weight FROM query_table(meetings)
)
SELECT node, snapshot, count(*)::INTEGER AS degree, tf_exact_sum(weight, 1) AS total
FROM _node_totals_endpoints
GROUP BY node, snapshot;
