-- How common each attribute is in each period. `events` has a snapshot and a list of attributes.

-- One row per snapshot of `events` that has attributes: its `period`, identified by its first snapshot. Periods have
-- about equal numbers of events, at least 200, and there are at most 64, which bounds the sums of the most active node.
CREATE OR REPLACE MACRO tf_periods(events) AS TABLE
WITH _periods_snapshots AS MATERIALIZED (
    SELECT snapshot, count(*) AS event_count FROM query_table(events) WHERE len(attributes) > 0 GROUP BY snapshot
),
_periods_totals AS (
    SELECT sum(event_count)::BIGINT AS total_events, least(greatest(total_events // 200, 1), 64) AS period_count
    FROM _periods_snapshots
),
_periods_indexed AS MATERIALIZED (
    SELECT
        snapshot,
        ((sum(event_count) OVER (ORDER BY snapshot ROWS UNBOUNDED PRECEDING))::BIGINT - event_count)
            * period_count // total_events AS period_index
    FROM _periods_snapshots, _periods_totals
),
_periods_starts AS (SELECT period_index, min(snapshot) AS period FROM _periods_indexed GROUP BY period_index)
SELECT snapshot, period
FROM _periods_indexed
JOIN _periods_starts USING (period_index);

-- One row per attribute and period in which it occurs. For events whose sizes sum to s, the term (1 - f) ^ k of
-- expertise.sql is exp(-rate * s), and share * s of the events are expected to have the attribute.
CREATE OR REPLACE MACRO tf_popularity(events) AS TABLE
WITH _popularity_events AS MATERIALIZED (
    SELECT period, attributes FROM query_table(events) JOIN tf_periods(events) USING (snapshot) WHERE len(attributes) > 0
),
_popularity_periods AS (
    SELECT period, count(*) AS event_count, sum(len(attributes)) / event_count AS mean_size, count(*) OVER () AS period_count
    FROM _popularity_events
    GROUP BY period
),
_popularity_frequencies AS (
    SELECT attribute, period, count(*) AS frequency
    FROM (SELECT unnest(attributes) AS attribute, period FROM _popularity_events)
    GROUP BY attribute, period
)
SELECT
    attribute,
    period,
    -ln(greatest(1 - frequency / event_count, 1e-300)) / mean_size AS rate,
    frequency / event_count / mean_size AS share,
    period_count::TINYINT AS period_count
FROM _popularity_frequencies
JOIN _popularity_periods USING (period);
