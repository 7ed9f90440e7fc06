-- One row per `group`, `other` and `period` with an interaction between them, both ways round.
--
--   weight  the total weight of those interactions, in either direction
--   share   the part of the weight of the group's members that is with `other`. An interaction within the group counts
--           for both of its ends, so the shares of a group add up to 1
--   sent    the weight that went from `group` to `other`, or null unless the log `has_direction`
--
-- `group_interactions` has source_group, target_group, period, weight and directed, without nulls. `weight_bound` is a
-- power of two that no weight exceeds.
CREATE OR REPLACE MACRO tf_group_exchange(group_interactions, weight_bound, has_direction) AS TABLE
WITH _exchange_ends AS NOT MATERIALIZED (
    SELECT source_group AS "group", target_group AS other, period, weight, directed AS is_sender
    FROM query_table(group_interactions)
    UNION ALL
    SELECT target_group, source_group, period, weight, false FROM query_table(group_interactions)
),
_exchange_pairs AS (
    SELECT
        "group",
        other,
        period,
        tf_exact_sum(weight, weight_bound) AS pair_weight,
        tf_exact_sum(if(is_sender, weight, 0), weight_bound) AS sent_weight
    FROM _exchange_ends
    GROUP BY "group", other, period
),
_exchange_totals AS (
    SELECT "group", period, tf_exact_sum(weight, weight_bound) AS member_weight FROM _exchange_ends GROUP BY "group", period
)
SELECT
    "group",
    other,
    period,
    pair_weight / if("group" = other, 2, 1) AS weight,
    pair_weight / nullif(member_weight, 0) AS share,
    if(has_direction, sent_weight, NULL) AS sent
FROM _exchange_pairs
JOIN _exchange_totals USING ("group", period)
ORDER BY "group", other, period;
