-- Algorithm 2 and equation 2 of Silva et al. `edge_rule` is 'paper', as printed, or 'weak-first'.
-- States and roles are integer codes, from 0 for the strongest.

CREATE OR REPLACE MACRO tf_state_name(state) AS ['strong', 'weak', 'non-relevant'][state + 1];
CREATE OR REPLACE MACRO tf_role_name(role) AS ['closure', 'brokerage', 'innocuous'][role + 1];

CREATE OR REPLACE MACRO tf_is_weak_first(edge_rule) AS
CASE edge_rule
    WHEN 'paper' THEN false
    WHEN 'weak-first' THEN true
    ELSE error('edge_rule must be paper or weak-first')
END;

-- One row per member of an event: its state. A count is relevant if it is above the `threshold` (see tf_iqr_fences).
CREATE OR REPLACE MACRO tf_member_states(fences, edge_rule := 'paper') AS TABLE
SELECT
    member,
    CASE
        WHEN event_max_uses > threshold THEN 0
        WHEN max_uses > threshold OR (tf_is_weak_first(edge_rule) AND active_snapshots > 1) THEN 1
        ELSE 2
    END::TINYINT AS state
FROM query_table(fences);

-- An interaction's role has the code of its stronger endpoint's state. With 'weak-first' a weak endpoint takes precedence.
CREATE OR REPLACE MACRO tf_interaction_role(source_state, target_state, edge_rule := 'paper') AS
CASE
    WHEN tf_is_weak_first(edge_rule) AND (source_state = 1 OR target_state = 1) THEN 1
    ELSE least(source_state, target_state)
END::TINYINT;

-- A node is closure if its highest count is relevant, and otherwise brokerage if it was active in several snapshots.
CREATE OR REPLACE MACRO tf_node_role(max_uses, threshold, active_snapshots) AS
CASE WHEN max_uses > threshold THEN 0 WHEN active_snapshots > 1 THEN 1 ELSE 2 END::TINYINT;

-- One row per node: its row of `fences` at its last snapshot, and its role.
CREATE OR REPLACE MACRO tf_final_fences(fences) AS TABLE
WITH _final_lifetimes AS (
    SELECT node, min(snapshot) AS first_snapshot, max(snapshot) AS snapshot FROM query_table(fences) GROUP BY node
)
SELECT
    node,
    tf_node_role(max_uses, threshold, active_snapshots) AS role,
    active_snapshots,
    first_snapshot,
    snapshot AS last_snapshot,
    attribute_count,
    max_uses,
    fence,
    threshold
FROM query_table(fences)
JOIN _final_lifetimes USING (node, snapshot)
WHERE is_representative;

-- One row per node and attribute that is relevant to it at its last snapshot.
CREATE OR REPLACE MACRO tf_final_attributes(counts, final_fences) AS TABLE
SELECT node, attribute, max(uses) AS uses
FROM query_table(counts)
JOIN query_table(final_fences) USING (node)
WHERE uses > 1 AND uses > threshold AND is_counted
GROUP BY node, attribute;

-- One row per node: its role, the values that determine it, and the `reason` as text.
CREATE OR REPLACE MACRO tf_classified_nodes(final_fences) AS TABLE
SELECT
    node, role, active_snapshots, first_snapshot, last_snapshot, attribute_count, max_uses, fence,
    CASE
        WHEN role = 0 THEN 'an attribute recurs above the fence'
        WHEN role = 2 THEN 'active in one snapshot'
        WHEN attribute_count = 0 THEN 'returns, with no attributes'
        WHEN max_uses = 1 THEN 'returns, but no attribute recurs'
        WHEN max_uses > fence THEN 'returns, but no attribute reaches the minimum count'
        WHEN attribute_count <= 3 THEN 'returns, with too few attributes for one to pass the fence'
        ELSE 'returns, but no attribute passes the fence'
    END AS reason
FROM query_table(final_fences);
