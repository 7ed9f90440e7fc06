-- Which node adopted which attribute after meeting whom?
--
-- A node's first contact with an attribute is the first snapshot in which it is in an event that has it. It adopts the
-- attribute (uptake) if it is credited with it in a later conversation, in an event with no partner of that first contact.
-- A later conversation is at least `conversation_length` steps later, or one step if that is null.
-- A carrier of an attribute has two earlier uses of it, as tf_repeats counts them. Uptake after meeting one is a transfer.
--
-- `members` is as for tf_period_activity, with a `member` key and the `event`. `incidences` has each interaction once per
-- endpoint: event, node, partner, role. `periods` has a column `period`. Every step up to tf_first_contacts needs only
-- one node's rows, and every later one only one attribute's.

-- One row per event of a node that is active in several steps, and partner there. `is_representative` marks one row
-- of each member. `later_activity` is the bit length of a count: the node's credited events in later conversations, less those
-- with whichever of this event's partners is in the most of them. It is 0 for none, 1 for one, 2 for 2 to 3, 3 for 4 to 7.
CREATE OR REPLACE MACRO tf_partners(members, incidences, conversation_length) AS TABLE
WITH _partners_members AS MATERIALIZED (
    SELECT member, event, node, snapshot, step, credited, coalesce(conversation_length, 1) - 1 AS max_lag
    FROM query_table(members)
    WHERE len(attributes) > 0
),
_partners_node_totals AS (
    SELECT node, count_if(credited)::INTEGER AS credited_events
    FROM _partners_members
    GROUP BY node
    HAVING min(step) < max(step) AND credited_events > 0
),
_partners_later_events AS (
    SELECT
        member, event, node, snapshot, step, credited, max_lag,
        (credited_events - sum(credited::INTEGER) OVER through_conversation)::INTEGER AS later_events
    FROM _partners_members
    JOIN _partners_node_totals USING (node)
    WINDOW through_conversation AS (PARTITION BY node ORDER BY step RANGE BETWEEN UNBOUNDED PRECEDING AND max_lag FOLLOWING)
),
_partners_incidences AS MATERIALIZED (
    SELECT member, node, snapshot, step, credited, max_lag, later_events, partner, role
    FROM _partners_later_events
    JOIN query_table(incidences) USING (event, node)
),
-- Most pairs meet in one step only, and need no running sum.
_partners_pair_totals AS (
    SELECT node, partner, count_if(credited)::INTEGER AS credited_events
    FROM _partners_incidences
    GROUP BY node, partner
    HAVING min(step) < max(step) AND credited_events > 0
),
_partners_later_joint_events AS (
    SELECT member, (credited_events - sum(credited::INTEGER) OVER through_conversation)::INTEGER AS joint_events
    FROM _partners_incidences
    JOIN _partners_pair_totals USING (node, partner)
    WINDOW through_conversation AS (
        PARTITION BY node, partner ORDER BY step RANGE BETWEEN UNBOUNDED PRECEDING AND max_lag FOLLOWING
    )
),
_partners_max_joint_events AS (
    SELECT member, max(joint_events) AS max_joint_events
    FROM _partners_later_joint_events
    WHERE joint_events > 0
    GROUP BY member
),
_partners_representatives AS (SELECT member, min(partner) AS min_partner FROM _partners_incidences GROUP BY member)
SELECT
    member, snapshot, credited, partner, role, partner = min_partner AS is_representative,
    ceil(log2(later_events - coalesce(max_joint_events, 0) + 0.75))::UTINYINT AS later_activity
FROM _partners_incidences
JOIN _partners_representatives USING (member)
LEFT JOIN _partners_max_joint_events USING (member);

-- One row per first contact and partner in it. `is_credited` is whether the node was credited with the attribute there.
-- A node that had the attribute without a partner in that snapshot, or has no `later_activity`, cannot adopt it.
-- A history of one event is never an adoption, so the last branch skips the joins for it.
CREATE OR REPLACE MACRO tf_first_contacts(histories, recurrences, partners, conversation_length) AS TABLE
WITH _contacts_members AS (
    SELECT member, later_activity, partner FROM query_table(partners) WHERE is_representative AND later_activity > 0
),
_contacts_first_triples AS NOT MATERIALIZED (
    SELECT node, attribute, member, step, first_seen, since FROM query_table(recurrences) WHERE snapshot = first_seen
),
_contacts_eligible AS MATERIALIZED (
    SELECT
        node, attribute, first_seen AS snapshot, coalesce(since = first_seen, false) AS is_credited,
        min(later_activity) AS later_activity, min(partner) AS min_partner,
        max(step) + coalesce(conversation_length, 1) AS min_later_step
    FROM _contacts_first_triples
    LEFT JOIN _contacts_members USING (member)
    GROUP BY node, attribute, first_seen, since
    HAVING count(later_activity) = count(*)
),
_contacts_partners AS MATERIALIZED (
    SELECT node, attribute, partner, min(role) AS role
    FROM _contacts_first_triples
    JOIN (SELECT member, partner, role FROM query_table(partners) WHERE later_activity > 0) USING (member)
    GROUP BY node, attribute, partner
),
_contacts_later_uses AS MATERIALIZED (
    SELECT node, attribute, member, snapshot
    FROM query_table(recurrences)
    JOIN (SELECT node, attribute, min_later_step FROM _contacts_eligible) USING (node, attribute)
    WHERE credited AND snapshot > first_seen AND step >= min_later_step
),
_contacts_uses_with_first_partner AS (
    SELECT member, attribute
    FROM (SELECT member, node, attribute, partner FROM _contacts_later_uses JOIN query_table(partners) USING (member))
    SEMI JOIN _contacts_partners USING (node, attribute, partner)
),
_contacts_adoptions AS (
    SELECT node, attribute, min(snapshot) AS adopted_snapshot
    FROM _contacts_later_uses
    ANTI JOIN _contacts_uses_with_first_partner USING (member, attribute)
    GROUP BY node, attribute
)
SELECT
    node, attribute, snapshot, is_credited, later_activity, adopted_snapshot, partner, role,
    partner = min_partner AS is_representative
FROM _contacts_eligible
LEFT JOIN _contacts_adoptions USING (node, attribute)
JOIN _contacts_partners USING (node, attribute)
UNION ALL
SELECT node, attribute, snapshot, credited, later_activity, NULL, partner, role, is_representative
FROM query_table(histories)
JOIN query_table(partners) ON member = only_member
WHERE later_activity > 0;

-- One row per row of `contacts`, from tf_stratified_contacts, whose partner, the `source`, was a carrier.
CREATE OR REPLACE MACRO tf_exposures(contacts, repeats, experts) AS TABLE
SELECT
    contact.partner AS source, contact.node AS target, contact.attribute, snapshot, adopted_snapshot, role, stratum,
    expert.node IS NOT NULL AS by_expert
FROM query_table(contacts) AS contact
JOIN query_table(repeats) AS carrier ON carrier.node = contact.partner AND carrier.attribute = contact.attribute
LEFT JOIN query_table(experts) AS expert ON expert.node = carrier.node AND expert.attribute = carrier.attribute
WHERE contact.snapshot > carrier.second_snapshot;

-- One row per transfer.
CREATE OR REPLACE MACRO tf_adopted_exposures(exposures) AS TABLE
SELECT source, target, attribute, snapshot, adopted_snapshot, by_expert, role
FROM query_table(exposures)
WHERE adopted_snapshot IS NOT NULL;
