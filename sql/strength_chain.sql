-- The macro in this file has no formula. It derives the views of its input that the engine takes from the network, and
-- then runs the steps of steps.py on them.

-- One row per tie: the table `tie_strength` without `recurrence`.
--
-- The input has source, target and snapshot, and optionally:
--
--   weight           default 1
--   directed         default true
--   continued        whether the row repeats a span that started in an earlier snapshot; default false
--   thread_snapshot  the snapshot in which the row's thread started; default its own
--   mass_event       whether the row is part of a mass event; default false
--
-- `conversation` is the conversation length in steps, and `two_mode` whether sources and targets are different kinds of
-- node. If null, they are inferred from the input.
CREATE OR REPLACE MACRO tf_tie_strength(given, conversation := NULL, two_mode := NULL) AS TABLE
WITH _strength_input AS (
    -- The empty table adds the optional columns if they are missing.
    FROM query_table(given)
    UNION ALL BY NAME
    SELECT 1::DOUBLE AS weight, true AS directed, false AS continued, NULL AS thread_snapshot, false AS mass_event
    WHERE false
),
_strength_interactions AS MATERIALIZED (
    SELECT
        source,
        target,
        least(source, target) AS low_node,
        greatest(source, target) AS high_node,
        snapshot,
        coalesce(weight, 1)::DOUBLE AS weight,
        coalesce(directed, true) AS directed,
        coalesce(continued, false) AS continued,
        if(thread_snapshot IS NULL, snapshot, cast_to_type(thread_snapshot, snapshot)) AS thread_snapshot,
        coalesce(mass_event, false) AS mass_event
    FROM _strength_input
    WHERE tf_is_interaction(source, target, snapshot) AND coalesce(weight, 1) > 0
),
_strength_pairs AS (
    SELECT
        low_node AS source,
        high_node AS target,
        greatest(count_if(NOT continued), 1)::BIGINT AS interactions,
        bool_or(mass_event) AS has_mass_event
    FROM _strength_interactions
    GROUP BY low_node, high_node
),
-- Strength is measured on the ordinary events. The totals of a tie also include its mass events.
_strength_ordinary AS (FROM _strength_interactions WHERE NOT mass_event),
_strength_measures AS MATERIALIZED (FROM tf_interaction_measures('_strength_ordinary')),
_strength_mass_tie_interactions AS MATERIALIZED (
    FROM _strength_interactions
    SEMI JOIN (SELECT low_node, high_node FROM _strength_interactions WHERE mass_event) USING (low_node, high_node)
),
_strength_totals AS (
    SELECT source, target, weight, forward_share, first_snapshot, last_snapshot, active_snapshots
    FROM _strength_measures
    SEMI JOIN (FROM _strength_pairs WHERE NOT has_mass_event) USING (source, target)
    UNION ALL
    SELECT source, target, weight, forward_share, first_snapshot, last_snapshot, active_snapshots
    FROM tf_interaction_measures('_strength_mass_tie_interactions')
),
-- Significance is tested on the ordinary events, with each span and each thread in its first snapshot alone.
_strength_collapsed AS MATERIALIZED (
    SELECT DISTINCT low_node AS source, high_node AS target, thread_snapshot AS snapshot
    FROM _strength_ordinary
    WHERE NOT continued
),
_strength_steps AS MATERIALIZED (SELECT snapshot, step FROM tf_steps('_strength_collapsed')),
_step_tested_meetings AS MATERIALIZED (
    SELECT source, target, step FROM _strength_collapsed JOIN _strength_steps USING (snapshot)
),
_step_conversation AS MATERIALIZED (
    SELECT coalesce(conversation, length) AS length
    FROM tf_conversation_length('_step_tested_meetings', (SELECT seconds FROM tf_snapshot_seconds('_strength_steps')))
),
-- As in `Network.is_two_mode`: no node is both a source and a target, and there are at least 10 of each.
_step_modes AS MATERIALIZED (
    SELECT coalesce(
        two_mode,
        least(count(DISTINCT source), count(DISTINCT target)) >= 10
            AND NOT EXISTS (SELECT source FROM _strength_interactions INTERSECT SELECT target FROM _strength_interactions)
    ) AS has_two_modes
    FROM _strength_interactions
),
{{steps}},
_strength_tests AS (
    SELECT source, target, encounters, expected_snapshots, p_value, q_value
    FROM _step_tested_ties
    JOIN _step_tie_significance USING (tie)
),
_strength_ranked AS (
    SELECT source, target, strength, volume, share, circle
    FROM _strength_measures
    JOIN tf_strength_ranks('_strength_measures') USING (raw_strength)
)
SELECT
    source, target, interactions, weight, forward_share, first_snapshot, last_snapshot, active_snapshots,
    coalesce(encounters, 0) AS encounters,
    coalesce(expected_snapshots, 0) AS expected_snapshots,
    coalesce(p_value, 1) AS p_value,
    coalesce(q_value, 1) AS q_value,
    coalesce(strength, 0) AS strength,
    coalesce(volume, 0) AS volume,
    coalesce(share, 0) AS share,
    coalesce(circle, 0) AS circle
FROM _strength_pairs
JOIN _strength_totals USING (source, target)
LEFT JOIN _strength_tests USING (source, target)
LEFT JOIN _strength_ranked USING (source, target)
ORDER BY source, target;
