-- Whether a row is an interaction: it has two different endpoints and a snapshot, and none of them is null.
CREATE OR REPLACE MACRO tf_is_interaction(source_id, target_id, snapshot_id) AS
coalesce(source_id != target_id AND snapshot_id IS NOT NULL, false);

-- One row per input row that is not an interaction, with all its columns.
CREATE OR REPLACE MACRO tf_left_out(interactions) AS TABLE
FROM query_table(interactions) WHERE NOT tf_is_interaction(source, target, snapshot);

-- One row per tie: the number and the fraction of snapshots in which the pair met.
-- `snapshot_count` counts every snapshot from the first to the last, including empty ones. `are_meetings` asserts that
-- the input has one row per pair and snapshot, which saves the deduplication.
CREATE OR REPLACE MACRO tf_persistence(interactions, snapshot_count, are_meetings := false) AS TABLE
WITH _persistence_pairs AS NOT MATERIALIZED (
    SELECT least(source, target) AS low_node, greatest(source, target) AS high_node, snapshot
    FROM query_table(interactions)
    WHERE tf_is_interaction(source, target, snapshot)
),
_persistence_meetings AS NOT MATERIALIZED (
    SELECT low_node, high_node, snapshot FROM _persistence_pairs WHERE are_meetings
    UNION ALL
    SELECT DISTINCT low_node, high_node, snapshot FROM _persistence_pairs WHERE NOT are_meetings
)
SELECT
    low_node AS source,
    high_node AS target,
    count(*) AS active_snapshots,
    active_snapshots / snapshot_count AS persistence
FROM _persistence_meetings
GROUP BY low_node, high_node;
