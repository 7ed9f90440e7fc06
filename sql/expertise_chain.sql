-- Expertise and transfers of any table in which a row is an event, by the steps that the engine runs in shards.
-- The table has snapshot (any ordered type), attributes (a list), and either source and target, or a list `members`,
-- optionally with `has_sender` (default false). Where a column `directed` is false, there is no sender. Rows where a
-- column `continued` is true, as tf_spans sets it, repeat an earlier event and do not count. Rows with one value in a
-- column `thread` are one conversation.
-- `conversation` is the conversation length in steps, or null to estimate it with tf_conversation_length.

-- One row per event whose snapshot and sender, if it has one, are not null.
CREATE OR REPLACE MACRO tf_normalized_events(input_table) AS TABLE
WITH _normalized_rows AS MATERIALIZED (
    SELECT
        snapshot,
        list_distinct(attributes) AS attributes,
        coalesce(directed, true) AND (members IS NULL OR coalesce(has_sender, false)) AS has_sender,
        coalesce(members, [source, target]) AS members,
        coalesce(continued, false) AS continued,
        thread
    -- The empty table adds the columns where they are missing.
    FROM (
        FROM query_table(input_table)
        UNION ALL BY NAME
        SELECT NULL AS source, NULL AS target, [] AS members, true AS directed, true AS has_sender, false AS continued,
            NULL AS thread
        WHERE false
    )
)
SELECT row_number() OVER () AS event, snapshot, attributes, has_sender, members, continued, thread
FROM _normalized_rows
WHERE CASE
    WHEN (SELECT max(list_count(members)) < 2 FROM _normalized_rows)
        THEN error('no row of ' || input_table || ' has two nodes. Expected the columns source and target, or a list members')
    ELSE snapshot IS NOT NULL AND (members[1] IS NOT NULL OR NOT has_sender)
END;

CREATE OR REPLACE MACRO tf_is_sender_credit(credit) AS
CASE credit WHEN 'sender' THEN true WHEN 'all' THEN false ELSE error('credit must be sender or all') END;

-- One row: the conversation `length` of `pairs` (source, target, snapshot), which is `given_length` unless that is null.
CREATE OR REPLACE MACRO tf_resolved_length(pairs, steps, given_length) AS TABLE
WITH _resolved_snapshot AS MATERIALIZED (FROM tf_snapshot_seconds(steps)),
_resolved_meetings AS MATERIALIZED (
    SELECT DISTINCT least(source, target) AS source, greatest(source, target) AS target, step
    FROM query_table(pairs)
    JOIN query_table(steps) USING (snapshot)
    -- The estimate is always 1 in snapshots of over a month.
    WHERE given_length IS NULL AND (SELECT seconds FROM _resolved_snapshot) <= 31 * 86400
)
SELECT CASE
    WHEN given_length < 1 THEN error('conversation must be at least 1, or NULL to estimate it')
    ELSE coalesce(given_length::INTEGER, max(length), 1)
END AS length
FROM tf_conversation_length('_resolved_meetings', (SELECT seconds FROM _resolved_snapshot));

-- One row per row of the table `output_table`: 'expertise', 'transfers' or 'uptake'. A macro returns only one table.
CREATE OR REPLACE MACRO tf_expertise_chain(input_table, output_table, alpha, credit, given_length) AS TABLE
WITH _chain_rows AS MATERIALIZED (FROM tf_normalized_events(input_table)),
-- `start_snapshot` is where an event counts as a trial: at the first interaction of its thread, if it has one.
_chain_input AS MATERIALIZED (
    SELECT event, snapshot, attributes, has_sender, members, thread, coalesce(thread_snapshot, snapshot) AS start_snapshot
    FROM _chain_rows
    LEFT JOIN (
        SELECT thread, min(snapshot) AS thread_snapshot FROM _chain_rows WHERE list_unique(members) > 1 GROUP BY thread
    ) USING (thread)
    WHERE NOT continued
),
_chain_starts AS (SELECT start_snapshot AS snapshot FROM _chain_input),
_chain_pairs AS MATERIALIZED (SELECT event, start_snapshot AS snapshot, source, target FROM tf_pairs('_chain_input')),
_chain_pair_steps AS MATERIALIZED (FROM tf_steps('_chain_pairs')),
-- The length is null where the snapshots are independent.
_step_conversation AS MATERIALIZED (
    SELECT if(length > 1 OR (SELECT bool_or(continued OR thread IS NOT NULL) FROM _chain_rows), length, NULL) AS length
    FROM tf_resolved_length('_chain_pairs', '_chain_pair_steps', given_length)
),
-- In conversations of several steps, a snapshot with only one-member events joins the step before it.
_chain_steps AS MATERIALIZED (
    SELECT
        snapshot,
        if(length > 1, coalesce(max(pair_steps.step) OVER (ORDER BY snapshot), 0), all_steps.step) AS step,
        coalesce(length, 1) AS trial_length
    FROM tf_steps('_chain_starts') AS all_steps
    LEFT JOIN _chain_pair_steps AS pair_steps USING (snapshot)
    CROSS JOIN _step_conversation
),
_step_incidences AS MATERIALIZED (
    SELECT event, unnest([source, target]) AS node, unnest([target, source]) AS partner, NULL::TINYINT AS role FROM _chain_pairs
),
_chain_all_members AS (
    SELECT
        event, snapshot, start_snapshot, attributes, has_sender, members[1] AS sender,
        if(thread IS NULL, tf_set_hash(list_distinct(members)), hash(thread)) AS conversation,
        unnest(list_distinct(members)) AS node
    FROM _chain_input
),
-- As in the engine, only a member that has an interaction is a node.
_chain_members AS MATERIALIZED (
    SELECT
        event, node, snapshot, start_snapshot, attributes, conversation,
        NOT tf_is_sender_credit(credit) OR NOT has_sender OR node = sender AS credited
    FROM _chain_all_members
    SEMI JOIN _step_incidences USING (node)
),
_chain_events AS MATERIALIZED (SELECT snapshot, start_snapshot, attributes FROM _chain_input SEMI JOIN _chain_members USING (event)),
-- The eras of uptake are periods of snapshots. Those of the test consist of whole trials.
_step_periods AS MATERIALIZED (FROM tf_periods('_chain_events')),
_step_events AS NOT MATERIALIZED (
    SELECT step // trial_length AS snapshot, attributes
    FROM _chain_events
    JOIN _chain_steps AS steps ON steps.snapshot = start_snapshot
),
_chain_test_periods AS MATERIALIZED (
    SELECT steps.snapshot AS start_snapshot, step, period
    FROM _chain_steps AS steps
    JOIN tf_periods('_step_events') AS trials ON trials.snapshot = step // trial_length
),
_step_members AS MATERIALIZED (
    SELECT row_number() OVER () AS member, event, node, snapshot, step, conversation, period, credited, attributes
    FROM _chain_members
    JOIN _chain_test_periods USING (start_snapshot)
),
-- The engine's steps, generated from steps.py.
{{steps}}
SELECT node, attribute, expert.uses, expected, q_value, p_value, expert.events, expected_events, lift, since, last_snapshot
FROM _step_experts AS expert
JOIN _step_repeats USING (node, attribute)
WHERE output_table = 'expertise'
UNION ALL BY NAME
SELECT source, target, attribute, snapshot, adopted_snapshot, by_expert FROM _step_transfers WHERE output_table = 'transfers'
UNION ALL BY NAME
SELECT across, contacts, taken_up, expected, ratio, low, high FROM _step_uptake WHERE output_table = 'uptake';

-- One row per node and attribute that it has significantly often, by node and ascending p-value.
CREATE OR REPLACE MACRO tf_expertise(given, alpha := 0.05, credit := 'sender', conversation := NULL) AS TABLE
SELECT node, attribute, uses, expected, q_value, p_value, events, expected_events, lift, since, last_snapshot
FROM tf_expertise_chain(given, 'expertise', alpha, credit, conversation)
ORDER BY node, p_value, attribute;

-- One row per attribute that `target` adopted after meeting the carrier `source`.
CREATE OR REPLACE MACRO tf_transfers(given, alpha := 0.05, credit := 'sender', conversation := NULL) AS TABLE
SELECT source, target, attribute, snapshot, adopted_snapshot, by_expert
FROM tf_expertise_chain(given, 'transfers', alpha, credit, conversation)
ORDER BY attribute, snapshot, source, target;

-- Two rows: the ratio of uptake after meeting any carrier, and after meeting an expert.
CREATE OR REPLACE MACRO tf_uptake(given, alpha := 0.05, credit := 'sender', conversation := NULL) AS TABLE
SELECT across, contacts, taken_up, expected, ratio, low, high
FROM tf_expertise_chain(given, 'uptake', alpha, credit, conversation)
WHERE across IN ('all', 'experts')
ORDER BY across;
