-- One row per tie of `meetings`: the `p_value` of the disparity filter.
--
-- At one endpoint it is (1 - w / s) ^ (degree - 1), for the tie's weight w and the endpoint's total weight s: the
-- probability of so large a fraction if the node split its weight among its ties at random. The tie has the smaller of
-- its two endpoints' p-values.
CREATE OR REPLACE MACRO tf_disparity(meetings) AS TABLE
-- A power of two that no sum of weights exceeds, as exact sums require.
WITH _disparity_scale AS MATERIALIZED (
    SELECT 2 ** ceil(log2(max(weight)::DOUBLE * count(*))) AS weight_bound FROM query_table(meetings)
),
-- The aggregated graph, as a single snapshot.
_disparity_ties AS MATERIALIZED (
    SELECT source, target, 0 AS snapshot, tf_exact_sum(weight / weight_bound, 1) AS weight
    FROM query_table(meetings), _disparity_scale
    GROUP BY source, target
),
_disparity_nodes AS MATERIALIZED (SELECT node, degree, total FROM tf_node_totals('_disparity_ties'))
SELECT
    source,
    target,
    least(
        (1 - weight / source_node.total) ** (source_node.degree - 1),
        (1 - weight / target_node.total) ** (target_node.degree - 1)
    ) AS p_value
FROM _disparity_ties
JOIN _disparity_nodes AS source_node ON source_node.node = source
JOIN _disparity_nodes AS target_node ON target_node.node = target;
