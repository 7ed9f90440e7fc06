-- The macro in this file has no formula. It aggregates its input to meetings, and then runs `MEASURE_STEPS` of steps.py.

-- One row per tie of `interaction_rows`, with the columns of `tf_tie_measures`. The input has source, target, their sorted
-- copies low_node and high_node, snapshot, weight and directed.
CREATE OR REPLACE MACRO tf_interaction_measures(interaction_rows) AS TABLE
WITH _step_meetings AS MATERIALIZED (
    SELECT low_node AS source, high_node AS target, snapshot, count(*) AS interactions, sum(weight) AS weight
    FROM query_table(interaction_rows)
    GROUP BY low_node, high_node, snapshot
),
_step_directed_interactions AS (SELECT source, target, weight FROM query_table(interaction_rows) WHERE directed),
{{steps}}
FROM _step_tie_measures;
