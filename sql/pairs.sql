-- Expands group events into pairwise interactions.

-- One row per interaction of `events`, whose `members` must be distinct: every pair of members or, where `has_sender`,
-- the first member with each other member. The other columns of `events` are kept.
CREATE OR REPLACE MACRO tf_member_pairs(events) AS TABLE
WITH _pairs_sources AS (
    SELECT *, unnest(range(1, if(has_sender, 2, len(members)))) AS _source_index FROM query_table(events)
)
SELECT
    * EXCLUDE (members, has_sender, _source_index),
    members[_source_index] AS source,
    members[unnest(range(_source_index + 1, len(members) + 1))] AS target,
    has_sender AS directed
FROM _pairs_sources;

-- One row per interaction of any table with a list `members`, which may contain nulls and duplicates. The columns
-- `has_sender` and `directed` are optional. Where `directed` is false, the sender's interactions are undirected.
CREATE OR REPLACE MACRO tf_pairs(events) AS TABLE
WITH _pairs_input AS (
    -- The union with an empty table adds the optional columns if they are missing.
    FROM query_table(events) UNION ALL BY NAME SELECT false AS has_sender, true AS directed WHERE false
),
_pairs_events AS (
    SELECT
        * EXCLUDE (members, has_sender, directed),
        CASE
            WHEN has_sender THEN members[:1] || list_sort(list_distinct(members)).list_filter(lambda m: m != members[1])
            ELSE list_sort(list_distinct(members))
        END AS members,
        coalesce(has_sender, false) AS has_sender,
        coalesce(try_cast(directed AS BOOLEAN), true) AS _is_directed
    FROM _pairs_input
)
SELECT * EXCLUDE (_is_directed) REPLACE (directed AND _is_directed AS directed) FROM tf_member_pairs('_pairs_events');
