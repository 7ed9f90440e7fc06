-- The roles of any table with source, target, snapshot (any ordered type) and attributes (a list). These macros encode
-- it as integers, run the steps that the engine runs in shards, and decode the result.

-- One row per interaction, numbered by `pair`. A column takes precedence over an alias, so the table's `event` is kept.
CREATE OR REPLACE MACRO tf_numbered_interactions(interactions) AS TABLE
SELECT _tf_row AS pair, _tf_event AS event, source, target, snapshot, attributes
FROM (
    SELECT _tf_row, _tf_row AS event, event AS _tf_event, source, target, snapshot, attributes
    FROM (SELECT *, row_number() OVER () - 1 AS _tf_row FROM query_table(interactions))
    WHERE tf_is_interaction(source, target, snapshot)
);

-- One row per node: its code. Windows and joins run much faster on integers.
CREATE OR REPLACE MACRO tf_node_codes(pairs) AS TABLE
SELECT name, (row_number() OVER ())::INTEGER AS node
FROM (SELECT source AS name FROM query_table(pairs) UNION SELECT target FROM query_table(pairs));

-- One row per attribute: its code.
CREATE OR REPLACE MACRO tf_attribute_codes(pairs) AS TABLE
SELECT name, (row_number() OVER ())::INTEGER AS attribute
FROM (SELECT DISTINCT unnest(attributes) AS name FROM query_table(pairs))
WHERE name IS NOT NULL;

-- One row per interaction, with the codes of its endpoints.
CREATE OR REPLACE MACRO tf_encoded_pairs(pairs, node_codes) AS TABLE
SELECT pair::UINTEGER AS pair, sources.node AS source_code, targets.node AS target_code, snapshot, attributes
FROM query_table(pairs)
JOIN query_table(node_codes) AS sources ON sources.name = source
JOIN query_table(node_codes) AS targets ON targets.name = target;

-- One row per endpoint of an interaction: member 2 * pair is its source and 2 * pair + 1 its target.
CREATE OR REPLACE MACRO tf_endpoint_members(encoded_pairs) AS TABLE
SELECT unnest([2 * pair, 2 * pair + 1]) AS member, unnest([source_code, target_code]) AS node, snapshot
FROM query_table(encoded_pairs);

-- One row per endpoint of an interaction and attribute of it.
CREATE OR REPLACE MACRO tf_endpoint_triples(encoded_pairs, attribute_codes) AS TABLE
WITH _endpoint_attributes AS MATERIALIZED (
    SELECT pair, source_code, target_code, snapshot, attribute
    FROM (SELECT pair, source_code, target_code, snapshot, unnest(attributes) AS name FROM query_table(encoded_pairs))
    JOIN query_table(attribute_codes) USING (name)
)
SELECT 2 * pair AS member, source_code AS node, snapshot, attribute FROM _endpoint_attributes
UNION ALL
SELECT 2 * pair + 1, target_code, snapshot, attribute FROM _endpoint_attributes;

-- One row per node if `level` is 'node', or per interaction if it is 'interaction'. A macro returns only one table.
CREATE OR REPLACE MACRO tf_classification(interactions, level, low, high, factor, min_count, edge_rule) AS TABLE
WITH _roles_pairs AS MATERIALIZED (FROM tf_numbered_interactions(interactions)),
_roles_node_codes AS MATERIALIZED (FROM tf_node_codes('_roles_pairs')),
_roles_attribute_codes AS MATERIALIZED (FROM tf_attribute_codes('_roles_pairs')),
_roles_encoded_pairs AS MATERIALIZED (FROM tf_encoded_pairs('_roles_pairs', '_roles_node_codes')),
_step_members AS (FROM tf_endpoint_members('_roles_encoded_pairs')),
_step_triples AS (FROM tf_endpoint_triples('_roles_encoded_pairs', '_roles_attribute_codes')),
-- The engine's steps, generated from steps.py.
{{steps}},
_roles_relevant_lists AS (
    SELECT node, list_sort(list({'negated_uses': -uses, 'attribute': name})) AS relevant
    FROM _step_final_attributes
    JOIN _roles_attribute_codes USING (attribute)
    GROUP BY node
),
_roles_pair_states AS (
    SELECT
        member // 2 AS pair,
        max(state) FILTER (member % 2 = 0) AS source_state,
        max(state) FILTER (member % 2 = 1) AS target_state
    FROM _step_states
    GROUP BY pair
)
SELECT name, role, active_snapshots, fence, reason, coalesce(relevant, []) AS relevant
FROM _step_nodes
JOIN _roles_node_codes USING (node)
LEFT JOIN _roles_relevant_lists USING (node)
WHERE level = 'node'
UNION ALL BY NAME
SELECT pair, event, source, target, snapshot, source_state, target_state
FROM _roles_pairs
JOIN _roles_pair_states USING (pair)
WHERE level = 'interaction';

-- One row per node: its role, and the attributes relevant to it at its last snapshot, by descending count.
CREATE OR REPLACE MACRO tf_node_roles(interactions, low := 25, high := 75, factor := 1.5, min_count := 1) AS TABLE
SELECT
    name AS node,
    tf_role_name(role) AS role,
    active_snapshots,
    list_transform(relevant, lambda item: item.attribute) AS relevant,
    reason
FROM tf_classification(interactions, 'node', low, high, factor, min_count, 'paper')
ORDER BY name;

-- One row per node and attribute that is relevant to it at its last snapshot: its count, and the fence that it exceeds.
CREATE OR REPLACE MACRO tf_relevant_attributes(interactions, low := 25, high := 75, factor := 1.5, min_count := 1) AS TABLE
SELECT name AS node, item.attribute AS attribute, -item.negated_uses AS uses, fence
FROM (
    SELECT name, unnest(relevant) AS item, fence
    FROM tf_classification(interactions, 'node', low, high, factor, min_count, 'paper')
)
ORDER BY name, item;

-- One row per interaction, in the table's order. `event` is the table's own column, or else the row's number from 0.
CREATE OR REPLACE MACRO tf_interaction_roles(
    interactions, low := 25, high := 75, factor := 1.5, min_count := 1, edge_rule := 'paper'
) AS TABLE
SELECT
    event,
    source,
    target,
    snapshot,
    tf_state_name(source_state) AS source_state,
    tf_state_name(target_state) AS target_state,
    tf_role_name(tf_interaction_role(source_state, target_state, edge_rule)) AS role
FROM tf_classification(interactions, 'interaction', low, high, factor, min_count, edge_rule)
ORDER BY pair;
