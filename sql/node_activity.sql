-- The activity of each node in each period. The steps read `contacts`, which has one row per end of an interaction:
--
--   node, partner  this end and the other
--   period         an index from 0
--   direction      2 if the node is the sender, 1 if it is a recipient, and 0 if the interaction has no direction
--   counts_event   true in one of the node's rows for each event
--   weight         at most `weight_bound`, which is a power of two
--   is_external    whether the two are in different groups; null if either has none, or if the event is a mass event
--
-- The rows must be sorted by the first four columns. Then a distinct partner is a row that differs from the one before
-- it, which is twice as fast to count as by grouping.

-- An aggregate over contacts: the share of their weight that is with another group, or null if no group is known.
CREATE OR REPLACE MACRO tf_external_share(weight, is_external, weight_bound) AS
tf_exact_sum(if(is_external, weight, 0), weight_bound)
/ nullif(tf_exact_sum(if(is_external IS NULL, 0, weight), weight_bound), 0);

-- One row per node and period in which it is active, in that order. `next_period` is the node's next such period.
-- `sent` and `received` are null unless the log `has_direction`.
-- `count(nullif(condition, false))` is `count_if` without its 128-bit sum.
CREATE OR REPLACE MACRO tf_active_periods(contacts, weight_bound, has_direction) AS TABLE
WITH _active_contacts AS (
    SELECT
        *,
        coalesce(node != lag(node) OVER () OR partner != lag(partner) OVER (), true) AS is_new_partner,
        is_new_partner OR period != lag(period) OVER () AS counts_partner,
        if(counts_partner, 0, lag(direction) OVER ()) AS previous_direction
    FROM query_table(contacts)
),
_active_totals AS (
    SELECT
        node,
        period,
        count(nullif(counts_event, false)) AS events,
        count(nullif(counts_event AND direction = 2, false)) AS sent_count,
        count(nullif(counts_event AND direction = 1, false)) AS received_count,
        count(nullif(counts_partner, false)) AS partner_count,
        count(nullif(is_new_partner, false)) AS new_partner_count,
        count(nullif(previous_direction = 0 AND direction > 0, false)) AS directed_partner_count,
        count(nullif(previous_direction = 1 AND direction = 2, false)) AS mutual_partner_count,
        tf_external_share(weight, is_external, weight_bound) AS external_share,
        tf_exact_sum(weight, weight_bound) AS total_weight
    FROM _active_contacts
    GROUP BY node, period
    ORDER BY node, period
)
SELECT
    node,
    period,
    if(lead(node) OVER () = node, lead(period) OVER (), NULL) AS next_period,
    events,
    if(has_direction, sent_count, NULL) AS sent,
    if(has_direction, received_count, NULL) AS received,
    partner_count,
    new_partner_count,
    mutual_partner_count / nullif(directed_partner_count, 0) AS reciprocity,
    external_share,
    total_weight AS weight
FROM _active_totals;

-- One row per node and period, from the node's first to the last of `period_count`, in the order of `active_periods`.
-- In a period without activity, the counts are 0 and the shares are null.
CREATE OR REPLACE MACRO tf_zero_filled_periods(active_periods, period_count) AS TABLE
WITH _filled_rows AS (
    SELECT *, unnest(range(coalesce(next_period, period_count) - period)) AS idle_periods
    FROM query_table(active_periods)
)
SELECT
    node,
    period + idle_periods AS period,
    events * (idle_periods = 0)::BIGINT AS events,
    sent * (idle_periods = 0)::BIGINT AS sent,
    received * (idle_periods = 0)::BIGINT AS received,
    partner_count * (idle_periods = 0)::BIGINT AS partner_count,
    new_partner_count * (idle_periods = 0)::BIGINT AS new_partner_count,
    if(idle_periods = 0, reciprocity, NULL) AS reciprocity,
    if(idle_periods = 0, external_share, NULL) AS external_share,
    weight * (idle_periods = 0)::BIGINT AS weight
FROM _filled_rows;
