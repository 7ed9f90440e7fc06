-- The stages of tie strength. With w a pair's weight in a snapshot, and s a node's total weight in it:
--
--   volume   the sum of ln(1 + w), with w in units of the median interaction
--   share    the sum of w / sqrt(s_u s_v)
--   focus    the tie's volume over the geometric mean of its endpoints' volumes
--   circle   the cosine similarity of the endpoints' shares with third parties, from 0 to 1
--   balance  2 sqrt(f (1 - f)), for the fraction f of the weight that goes one way; 1 without direction
--   support  min(1, n / 10) ^ 6, for n interactions, or the weight in median interactions if more; 1 without direction
--
-- `raw_strength` is volume x share x sqrt(focus) x (0.02 + circle) x (1 + balance) x support, and `strength` its rank
-- from 0 to 1. One message between two otherwise inactive nodes has the maximum share and focus, several orders of
-- magnitude above those of two busy correspondents. `support` is steep enough to offset that. A contact without a
-- direction involves both nodes, and discounting it predicts declared friendships worse.
-- `meetings` has one row per pair and snapshot: source < target, snapshot, interactions and weight.

-- One row: the `median_weight` of an interaction, and `weight_bound`, a power of two that no meeting's weight exceeds.
CREATE OR REPLACE MACRO tf_weight_scale(meetings) AS TABLE
SELECT 2 ** ceil(log2(max(weight))) AS weight_bound, quantile_disc(weight / interactions, 0.5) AS median_weight
FROM query_table(meetings);

-- One row per meeting: its `relative_weight` in units of the median interaction, and its `weight` as a fraction of the
-- bound, as exact sums require.
CREATE OR REPLACE MACRO tf_scaled_meetings(meetings, weight_scale) AS TABLE
SELECT
    source,
    target,
    snapshot,
    interactions,
    weight / median_weight AS relative_weight,
    greatest(weight / weight_bound, 2 ** -62) AS weight
FROM query_table(meetings), query_table(weight_scale);

-- One row per node and snapshot in which it is active: its `degree`, and its `total` scaled weight.
CREATE OR REPLACE MACRO tf_scaled_node_totals(meetings, weight_scale) AS TABLE
WITH _scaled_node_meetings AS (
    SELECT source, target, snapshot, weight FROM tf_scaled_meetings(meetings, weight_scale)
)
SELECT node, snapshot, degree, total FROM tf_node_totals('_scaled_node_meetings');

-- One row per tie: its aggregates over all snapshots, including `volume` and `share`.
CREATE OR REPLACE MACRO tf_tie_totals(meetings, node_totals, weight_scale) AS TABLE
SELECT
    source,
    target,
    sum(interactions)::BIGINT AS interactions,
    tf_exact_sum(meeting.weight, 1) * (SELECT weight_bound FROM query_table(weight_scale)) AS weight,
    min(meeting.snapshot) AS first_snapshot,
    max(meeting.snapshot) AS last_snapshot,
    count(*)::INTEGER AS active_snapshots,
    tf_exact_sum(ln(1 + relative_weight), 1024) AS volume,
    tf_exact_sum(meeting.weight / sqrt(source_node.total * target_node.total), 1) AS share
FROM tf_scaled_meetings(meetings, weight_scale) AS meeting
JOIN query_table(node_totals) AS source_node ON source_node.node = source AND source_node.snapshot = meeting.snapshot
JOIN query_table(node_totals) AS target_node ON target_node.node = target AND target_node.snapshot = meeting.snapshot
GROUP BY source, target;

-- One row per pair that is in some node's circle: the `cosine` of the two nodes' vectors of shares, summed over those
-- circles only.
--
-- A node's circle is the neighbours with its 16 largest shares, among the ties that weigh more than one median
-- interaction (`is_repeated`). The limit keeps the cost linear. `adjacency` has each tie in both directions, and
-- `node_norms` the Euclidean `norm` of each node's shares.
CREATE OR REPLACE MACRO tf_circle_similarities(adjacency, node_norms) AS TABLE
WITH _circle_candidates AS MATERIALIZED (SELECT node, neighbor, share FROM query_table(adjacency) WHERE is_repeated),
_circle_cutoffs AS (
    SELECT node, coalesce(max(share, 17)[17], 0) AS cutoff_share FROM _circle_candidates GROUP BY node
),
_circle_members AS MATERIALIZED (
    SELECT candidate.node, neighbor, share / norm AS normalized_share
    FROM _circle_candidates AS candidate
    JOIN _circle_cutoffs USING (node)
    JOIN query_table(node_norms) AS neighbor_node ON neighbor_node.node = neighbor
    WHERE share > cutoff_share AND norm > 0
)
SELECT
    low_member.neighbor AS source,
    high_member.neighbor AS target,
    tf_exact_sum(low_member.normalized_share * high_member.normalized_share, 1) AS cosine
FROM _circle_members AS low_member
JOIN _circle_members AS high_member ON low_member.node = high_member.node AND low_member.neighbor < high_member.neighbor
GROUP BY low_member.neighbor, high_member.neighbor;

-- One row per tie: the columns of `tie_totals`, `forward_share`, `focus`, `circle`, `balance`, `support` and
-- `raw_strength`. `directed_interactions` has the source, target and weight of each interaction that has a direction.
CREATE OR REPLACE MACRO tf_tie_measures(tie_totals, directed_interactions, weight_scale) AS TABLE
WITH _measures_adjacency AS NOT MATERIALIZED (
    SELECT
        unnest([source, target]) AS node,
        unnest([target, source]) AS neighbor,
        volume,
        share,
        weight > (SELECT median_weight FROM query_table(weight_scale)) AS is_repeated
    FROM query_table(tie_totals)
),
_measures_nodes AS MATERIALIZED (
    SELECT node, tf_exact_sum(volume, 2 ** 24) AS volume, sqrt(tf_exact_sum(share * share, 2 ** 24)) AS norm
    FROM _measures_adjacency
    GROUP BY node
),
_measures_directions AS (
    SELECT
        least(source, target) AS low_node,
        greatest(source, target) AS high_node,
        tf_exact_sum(if(source < target, weight / weight_bound, 0), 1)
            / nullif(tf_exact_sum(weight / weight_bound, 1), 0) AS forward_share
    FROM query_table(directed_interactions), query_table(weight_scale)
    GROUP BY low_node, high_node
)
SELECT
    ties.source, ties.target, interactions, weight, first_snapshot, last_snapshot, active_snapshots, ties.volume, share,
    forward_share,
    coalesce(ties.volume / nullif(sqrt(source_node.volume * target_node.volume), 0), 0) AS focus,
    least(coalesce(cosine, 0), 1) AS circle,
    coalesce(2 * sqrt(forward_share * (1 - forward_share)), 1) AS balance,
    if(forward_share IS NULL, 1, least(greatest(interactions, weight / median_weight) / 10, 1) ** 6) AS support,
    -- In single precision, ties that differ only by rounding error have the same rank.
    (ties.volume * share * sqrt(focus) * (0.02 + circle) * (1 + balance) * support)::FLOAT AS raw_strength
FROM query_table(tie_totals) AS ties
CROSS JOIN query_table(weight_scale)
JOIN _measures_nodes AS source_node ON source_node.node = ties.source
JOIN _measures_nodes AS target_node ON target_node.node = ties.target
LEFT JOIN tf_circle_similarities('_measures_adjacency', '_measures_nodes') AS circles USING (source, target)
LEFT JOIN _measures_directions ON low_node = ties.source AND high_node = ties.target;

-- One row per distinct `raw_strength` of `ties`: its `strength`, the mid-rank as a fraction of all ties.
CREATE OR REPLACE MACRO tf_strength_ranks(ties) AS TABLE
WITH _ranks_histogram AS (
    SELECT
        raw_strength,
        count(*) AS tie_count,
        (sum(tie_count) OVER (ORDER BY raw_strength ROWS UNBOUNDED PRECEDING))::BIGINT AS cumulative_count
    FROM query_table(ties)
    GROUP BY raw_strength
),
_ranks_total AS (SELECT count(*) AS total_count FROM query_table(ties))
SELECT raw_strength, (cumulative_count / total_count + (cumulative_count - tie_count) / total_count) / 2 AS strength
FROM _ranks_histogram, _ranks_total;
