-- A node's uses of attributes where one conversation fills several snapshots. See conversations.sql for the steps.
--
-- `members` is as for tf_member_triples, with a `period`, a `step` and a `conversation`. The last is a key that the events
-- of one known thread share, or else those with the same members. `step` is null in the continuation rows of a span.
-- A trial is a fixed window of `conversation_length` steps, and is within one period. Where `conversation_length` is null,
-- the snapshots are independent, and these macros return no rows.

-- A hash of distinct `items` in any order. It includes their number, as DuckDB's hash of a list ignores a leading 0.
CREATE OR REPLACE MACRO tf_set_hash(items) AS hash(len(items), list_sort(items));

-- One row per node and trial in which it is credited with attributes: the sum of those events' sizes. A conversation that
-- only repeats one list of attributes has that size once. Any other keeps all its events, as each may add rare attributes.
CREATE OR REPLACE MACRO tf_trial_sizes(members, conversation_length) AS TABLE
WITH _trial_members AS (
    SELECT
        node, period, step // conversation_length AS trial, conversation, len(attributes) AS size,
        tf_set_hash(attributes) AS content
    FROM query_table(members)
    WHERE conversation_length IS NOT NULL AND credited AND step IS NOT NULL AND len(attributes) > 0
),
_trial_conversations AS (
    SELECT node, period, trial, if(min(content) = max(content), min(size), sum(size)) AS size
    FROM _trial_members
    GROUP BY node, period, trial, conversation
)
SELECT node, period, sum(size)::BIGINT AS size FROM _trial_conversations GROUP BY node, period, trial;

-- The number of steps after which the same members count as another use. `conversation_length` is only the typical length,
-- and one thread that lasts several times as long would make a rare word significant.
CREATE OR REPLACE MACRO tf_max_thread_length(conversation_length) AS 5 * (conversation_length - 1) + 1;

-- One row per node, attribute, step and conversation, if the node is credited with the attribute in steps that are at least
-- `conversation_length` apart. `first_step` is the node's first with the attribute.
CREATE OR REPLACE MACRO tf_conversation_steps(members, conversation_length) AS TABLE
WITH _steps_triples AS NOT MATERIALIZED (
    SELECT node, snapshot, step, conversation, unnest(attributes) AS attribute
    FROM query_table(members)
    WHERE conversation_length IS NOT NULL AND credited AND step IS NOT NULL
),
_steps_histories AS (
    SELECT node, attribute, min(step) AS first_step
    FROM _steps_triples
    GROUP BY node, attribute
    HAVING max(step) - min(step) >= conversation_length
)
SELECT node, attribute, first_step, step, conversation, min(snapshot) AS since, max(snapshot) AS last_snapshot
FROM _steps_triples
JOIN _steps_histories USING (node, attribute)
GROUP BY node, attribute, first_step, step, conversation;

-- One row per node and attribute of `conversation_steps`: its `run_uses`. A run is a maximal sequence of steps with gaps
-- under `conversation_length`. It is one use, and one more for each such length that it lasts. Unlike a count of trials,
-- that is 1 for a burst across the border of two.
CREATE OR REPLACE MACRO tf_run_uses(conversation_steps, conversation_length) AS TABLE
WITH _runs_gaps AS (
    SELECT node, attribute, step, step - lag(step) OVER (PARTITION BY node, attribute ORDER BY step) AS gap
    FROM query_table(conversation_steps)
),
_runs_numbered AS (
    SELECT node, attribute, step, count_if(gap >= conversation_length) OVER (PARTITION BY node, attribute ORDER BY step) AS run
    FROM _runs_gaps
),
_runs_durations AS (
    SELECT node, attribute, max(step) - min(step) AS duration FROM _runs_numbered GROUP BY node, attribute, coalesce(run, 0)
)
SELECT node, attribute, sum(1 + duration // conversation_length) AS run_uses FROM _runs_durations GROUP BY node, attribute;

-- The rows of tf_repeats, with each conversation counted once.
--
-- `uses` is the lower of tf_run_uses and a count of conversations, in which each is one, and one more for each
-- tf_max_thread_length that it lasts. In `events`, it is one more for each `conversation_length`. Neither counts it twice
-- in a trial. The second use is the earliest that is `conversation_length` steps after the first, or tf_max_thread_length
-- steps in the same conversation, or else the last.
CREATE OR REPLACE MACRO tf_conversation_repeats(members, conversation_length) AS TABLE
WITH _uses_steps AS MATERIALIZED (FROM tf_conversation_steps(members, conversation_length)),
_uses_conversations AS (
    SELECT
        node,
        attribute,
        max(step) - min(step) AS duration,
        count(DISTINCT step // conversation_length) AS trial_count,
        min(since) AS first_snapshot,
        max(last_snapshot) AS last_snapshot,
        min(if(step - first_step < conversation_length, since, NULL)) AS opening_snapshot,
        if(
            min(step) = first_step,
            min(if(step - first_step >= tf_max_thread_length(conversation_length), since, NULL)),
            min(if(step - first_step >= conversation_length, since, NULL))
        ) AS later_snapshot
    FROM _uses_steps
    GROUP BY node, attribute, first_step, conversation
)
SELECT
    node,
    attribute,
    least(run_uses, sum(least(trial_count, 1 + duration // tf_max_thread_length(conversation_length))))::INTEGER AS uses,
    sum(least(trial_count, 1 + duration // conversation_length))::INTEGER AS events,
    min(first_snapshot) AS since,
    -- A late message in an old thread can follow the whole of a newer thread.
    greatest(min(opening_snapshot), coalesce(min(later_snapshot), max(last_snapshot))) AS second_snapshot,
    max(last_snapshot) AS last_snapshot
FROM _uses_conversations
JOIN tf_run_uses('_uses_steps', conversation_length) USING (node, attribute)
GROUP BY node, attribute, run_uses
HAVING uses > 1;
