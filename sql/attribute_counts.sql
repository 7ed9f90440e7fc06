-- In how many snapshots each node has had each attribute.
--
-- `members` has one row per member of an event: member (any unique key), node, snapshot, the event's attributes, and
-- `credited`: whether these attributes count for this member.

-- One row per member of an event and attribute of that event: a triple.
CREATE OR REPLACE MACRO tf_member_triples(members) AS TABLE
SELECT member, node, snapshot, credited, unnest(attributes) AS attribute FROM query_table(members);

-- One row per triple of a credited member.
CREATE OR REPLACE MACRO tf_credited_triples(members) AS TABLE
SELECT member, node, snapshot, attribute FROM tf_member_triples(members) WHERE credited;

-- One row per row of `triples`, with `uses`, the paper's count: in how many snapshots so far the node has had the attribute.
-- `is_counted` marks one row of each (node, attribute, snapshot). `event_number` numbers the node's events with the attribute.
CREATE OR REPLACE MACRO tf_attribute_counts(triples) AS TABLE
SELECT
    member,
    node,
    snapshot,
    attribute,
    (dense_rank() OVER chronological)::INTEGER AS uses,
    row_number() OVER chronological = rank() OVER chronological AS is_counted,
    (row_number() OVER chronological)::INTEGER AS event_number
FROM query_table(triples)
WINDOW chronological AS (PARTITION BY node, attribute ORDER BY snapshot);

-- One row per row of `counts`, and per triple of an uncredited member whose node has a count from other events: `uses`.
CREATE OR REPLACE MACRO tf_all_member_counts(members, counts) AS TABLE
WITH _counts_uncredited AS (SELECT member, node, snapshot, attribute FROM tf_member_triples(members) WHERE NOT credited),
_counts_increments AS (SELECT node, attribute, snapshot, uses FROM query_table(counts) WHERE is_counted)
SELECT member, uses, is_counted FROM query_table(counts)
UNION ALL
SELECT triple.member, latest.uses, false
FROM _counts_uncredited AS triple
ASOF JOIN _counts_increments AS latest
    ON triple.node = latest.node AND triple.attribute = latest.attribute AND triple.snapshot >= latest.snapshot;

-- One row per node and attribute that it had in several snapshots: in how many, and in how many events.
CREATE OR REPLACE MACRO tf_repeated_counts(counts) AS TABLE
SELECT node, attribute, max(running.uses) AS uses, max(event_number) AS events
FROM query_table(counts) AS running
WHERE running.uses > 1
GROUP BY node, attribute;
