-- The documented macros of activity. They derive the tables that the engine takes from the network, and then run the
-- steps of steps.py on them.
--
-- The input has source, target and snapshot, which is the start of the period, and optionally:
--
--   event                       equal in the rows of one event; default: each row is an event
--   weight                      default 1
--   directed                    default true
--   source_group, target_group  the groups of the two ends; default none
--   mass_event                  whether the row is part of a mass event; default false

-- One row per interaction of `given`, with every optional column.
CREATE OR REPLACE MACRO tf_activity_input(given) AS TABLE
WITH _activity_given AS (
    -- The empty table adds the optional columns if they are missing.
    FROM query_table(given)
    UNION ALL BY NAME
    SELECT
        NULL AS event, 1::DOUBLE AS weight, true AS directed, NULL AS source_group, NULL AS target_group,
        false AS mass_event
    WHERE false
)
SELECT
    source,
    target,
    snapshot,
    event,
    coalesce(weight, 1)::DOUBLE AS weight,
    coalesce(directed, true) AS directed,
    source_group,
    target_group,
    if(coalesce(mass_event, false), NULL, source_group != target_group) AS is_external
FROM _activity_given
WHERE tf_is_interaction(source, target, snapshot) AND coalesce(weight, 1) > 0;

-- One row: the parameters that the steps take from all `interactions`.
CREATE OR REPLACE MACRO tf_activity_parameters(interactions) AS TABLE
SELECT 2 ** ceil(log2(max(weight))) AS weight_bound, bool_or(directed) AS has_direction FROM query_table(interactions);

-- One row per `period` from the first snapshot of `interactions` to the last, with its start as `snapshot`.
--
-- The empty periods are inferred. Snapshots are placed on a scale of months if all are the start of one, of seconds if
-- they are other times, and else of integers. A period is `size` long on that scale, or by default the greatest common
-- divisor of the gaps. Snapshots of any other type, such as text, are consecutive in their sort order.
CREATE OR REPLACE MACRO tf_period_starts(interactions, size := NULL) AS TABLE
WITH _starts_values AS (
    SELECT
        snapshot,
        if(regexp_matches(typeof(snapshot), '^(DATE|TIMESTAMP)'), try_cast(snapshot::VARCHAR AS TIMESTAMP), NULL) AS moment,
        if(typeof(snapshot) LIKE '%INT%', try_cast(snapshot::VARCHAR AS BIGINT), NULL) AS number
    FROM (SELECT DISTINCT snapshot FROM query_table(interactions))
),
_starts_positions AS (
    SELECT
        *,
        if(bool_and(moment = date_trunc('month', moment)) OVER (), 'month', 'second') AS unit,
        coalesce(tf_snapshot_number(moment, unit), number, row_number() OVER (ORDER BY snapshot)) AS position
    FROM _starts_values
),
_starts_gaps AS (SELECT *, lead(position) OVER (ORDER BY position) - position AS gap FROM _starts_positions),
_starts_step AS (
    SELECT
        greatest(coalesce(size, list_reduce(list(DISTINCT coalesce(gap, 0)), lambda a, b: gcd(a, b))), 1) AS step,
        coalesce(sum(gap), 0) AS extent
    FROM _starts_gaps
),
_starts_filled AS (
    SELECT *, unnest(range(0, coalesce(gap, 1), step)) AS shift
    FROM _starts_gaps, _starts_step
    WHERE if(extent // step < 100000, true, error('snapshot gives over 100,000 periods. Round it with tf_snapshot.'))
)
SELECT
    row_number() OVER (ORDER BY position, shift) - 1 AS period,
    CASE
        WHEN shift = 0 THEN snapshot
        WHEN moment IS NULL THEN cast_to_type((position + shift)::VARCHAR, snapshot)
        ELSE cast_to_type(tf_snapshot_start(position + shift, unit)::VARCHAR, snapshot)
    END AS snapshot
FROM _starts_filled;

-- One row per node and period: the table `node_activity` without groups and labels. `size` is as in tf_period_starts.
CREATE OR REPLACE MACRO tf_node_activity(given, size := NULL) AS TABLE
WITH _activity_input AS MATERIALIZED (FROM tf_activity_input(given)),
_step_activity_parameters AS MATERIALIZED (FROM tf_activity_parameters('_activity_input')),
_step_period_starts AS MATERIALIZED (FROM tf_period_starts('_activity_input', size)),
_activity_interactions AS MATERIALIZED (FROM _activity_input JOIN _step_period_starts USING (snapshot)),
_activity_ends AS (
    SELECT source AS node, target AS partner, period, if(directed, 2, 0) AS direction, event, weight, is_external
    FROM _activity_interactions
    UNION ALL
    SELECT target, source, period, if(directed, 1, 0), event, weight, is_external FROM _activity_interactions
),
_step_contacts AS (
    SELECT *, event IS NULL OR row_number() OVER (PARTITION BY node, period, event ORDER BY direction DESC) = 1 AS counts_event
    FROM _activity_ends
    ORDER BY node, partner, period, direction
),
{{steps}}
SELECT _step_node_activity.* REPLACE (snapshot AS period)
FROM _step_node_activity
JOIN _step_period_starts USING (period)
ORDER BY node, snapshot;

-- One row per two groups and period: the table `group_activity` without names.
CREATE OR REPLACE MACRO tf_group_activity(given) AS TABLE
WITH _activity_input AS MATERIALIZED (FROM tf_activity_input(given)),
_activity_parameters AS MATERIALIZED (FROM tf_activity_parameters('_activity_input')),
_activity_grouped AS (SELECT *, snapshot AS period FROM _activity_input WHERE is_external IS NOT NULL)
FROM tf_group_exchange(
    '_activity_grouped', (SELECT weight_bound FROM _activity_parameters), (SELECT has_direction FROM _activity_parameters)
);
