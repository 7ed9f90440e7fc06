-- When each node first saw each attribute, and which ones it used repeatedly. `members` is as in conversation_uses.sql.

-- One row per node and attribute of any of its events: when it first saw it, and `since` when it is credited with it.
-- Most occur in one event only, and `only_member` is then that event's member key.
CREATE OR REPLACE MACRO tf_histories(members) AS TABLE
WITH _histories_triples AS (
    SELECT member, node, attribute, snapshot, if(credited, snapshot, NULL) AS credited_snapshot
    FROM tf_member_triples(members)
)
SELECT
    node,
    attribute,
    min(snapshot) AS first_seen,
    min(credited_snapshot) AS since,
    CASE WHEN count(*) = 1 THEN min(member) END AS only_member
FROM _histories_triples
GROUP BY node, attribute;

-- One row per node: with how many attributes it is credited.
CREATE OR REPLACE MACRO tf_node_attribute_counts(histories) AS TABLE
SELECT node, count(since) AS attribute_count FROM query_table(histories) GROUP BY node;

-- One row per triple of a history with several events, if it is credited or in the snapshot of the first contact.
CREATE OR REPLACE MACRO tf_recurrences(members, histories) AS TABLE
SELECT node, attribute, member, snapshot, step, credited, first_seen, since
FROM (SELECT member, node, snapshot, step, credited, unnest(attributes) AS attribute FROM query_table(members))
JOIN (SELECT node, attribute, first_seen, since FROM query_table(histories) WHERE only_member IS NULL) USING (node, attribute)
WHERE credited OR snapshot = first_seen;

-- One row per node and attribute with several `uses`, which are snapshots if `conversation_length` is null.
-- The node is a carrier after `second_snapshot`.
CREATE OR REPLACE MACRO tf_repeats(recurrences, members, conversation_length) AS TABLE
WITH _repeats_snapshots AS (
    SELECT node, attribute, since, snapshot, count(*) AS event_count
    FROM query_table(recurrences)
    WHERE conversation_length IS NULL AND credited
    GROUP BY node, attribute, since, snapshot
)
SELECT
    node,
    attribute,
    count(*)::INTEGER AS uses,
    sum(event_count)::INTEGER AS events,
    since,
    min(CASE WHEN snapshot > since THEN snapshot END) AS second_snapshot,
    max(snapshot) AS last_snapshot
FROM _repeats_snapshots
GROUP BY node, attribute, since
HAVING uses > 1
UNION ALL BY NAME
FROM tf_conversation_repeats(members, conversation_length);
