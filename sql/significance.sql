-- The test of whether a pair had more separate encounters than the activity of its two endpoints explains.
--
--   meetings  one row per pair and step in which it met: source < target, and step (see conversations.sql)
--   ties      one row per tie: a unique key `tie`, source, target and encounters
--   degrees   one row per node and window in which it is active: node, snapshot (the window's key) and degree

-- One row per tie: its `encounters`. Its meetings are split into runs at gaps of `conversation_length` steps or more.
-- A run counts once, and once more for each full conversation length that it lasts beyond a margin at both ends. The
-- margin, one step less than that length, is for conversations that outlast the estimate. With a length of 1, every
-- meeting is an encounter.
CREATE OR REPLACE MACRO tf_encounters(meetings, conversation_length) AS TABLE
WITH _encounters_boundaries AS (
    SELECT
        source,
        target,
        step,
        coalesce(step - lag(step) OVER pair_steps >= conversation_length, true) AS is_run_start,
        coalesce(lead(step) OVER pair_steps - step >= conversation_length, true) AS is_run_end
    FROM query_table(meetings)
    WINDOW pair_steps AS (PARTITION BY source, target ORDER BY step)
    QUALIFY is_run_start OR is_run_end
),
_encounters_runs AS (
    SELECT source, target, 0 AS duration FROM _encounters_boundaries WHERE is_run_start AND is_run_end
    UNION ALL
    SELECT source, target, step - lag(step) OVER (PARTITION BY source, target ORDER BY step) AS duration
    FROM _encounters_boundaries
    WHERE is_run_start != is_run_end
    QUALIFY is_run_end
)
SELECT
    source,
    target,
    sum(1 + greatest(duration - 2 * (conversation_length - 1), 0) // conversation_length)::INTEGER AS encounters
FROM _encounters_runs
GROUP BY source, target;

-- The table `ties`, from the rows of `tf_encounters`.
CREATE OR REPLACE MACRO tf_numbered_ties(tie_encounters) AS TABLE
SELECT row_number() OVER () AS tie, source, target, encounters FROM query_table(tie_encounters);

-- The table `degrees`, in fixed windows of `conversation_length` steps. No tie has more encounters than active windows.
CREATE OR REPLACE MACRO tf_window_degrees(meetings, conversation_length) AS TABLE
WITH _window_meetings AS (
    SELECT DISTINCT source, target, step // conversation_length AS snapshot FROM query_table(meetings)
)
SELECT node, snapshot, count(*)::INTEGER AS degree
FROM (SELECT unnest([source, target]) AS node, snapshot FROM _window_meetings)
GROUP BY node, snapshot;

-- One row per `tie`: its `expected_snapshots`.
--
-- Definition: the sum over windows of min(1, d_u d_v / sum of d). With `is_two_mode`, a node's partners are all of the
-- other kind, so the sum of d is over one kind: half of the total.
-- Optimization: a term is x_u x_v, for the scaled degree x = d / sqrt(sum of d). A tie joins only the snapshots of its
-- less active endpoint, so a hub adds no cost. If both endpoints are dense (active in at least 8 snapshots and in an
-- eighth of all) and no term exceeds 1, the inner product of two vectors is faster.
CREATE OR REPLACE MACRO tf_expected_snapshots(ties, degrees, is_two_mode := false) AS TABLE
WITH _expected_snapshots AS MATERIALIZED (
    SELECT snapshot, sqrt(degree_sum / if(is_two_mode, 2, 1)) AS sqrt_degree_sum
    FROM (SELECT snapshot, sum(degree) AS degree_sum FROM query_table(degrees) GROUP BY snapshot)
),
_expected_scaled_degrees AS MATERIALIZED (
    SELECT node, snapshot, degree / sqrt_degree_sum AS scaled_degree
    FROM query_table(degrees)
    JOIN _expected_snapshots USING (snapshot)
),
_expected_nodes AS MATERIALIZED (
    SELECT
        node,
        count(*)::INTEGER AS active_count,
        max(scaled_degree) AS max_scaled_degree,
        active_count >= greatest((SELECT count(*) FROM _expected_snapshots) / 8, 8) AS is_dense
    FROM _expected_scaled_degrees
    GROUP BY node
),
_expected_dense_vectors AS MATERIALIZED (
    SELECT node, list(coalesce(scaled_degree, 0) ORDER BY snapshot) AS scaled_degrees
    FROM (SELECT node FROM _expected_nodes WHERE is_dense)
    CROSS JOIN _expected_snapshots
    LEFT JOIN _expected_scaled_degrees USING (node, snapshot)
    GROUP BY node
),
_expected_sparse_vectors AS (
    SELECT node AS less_active_node, list({'snapshot': snapshot, 'less_active_degree': scaled_degree}) AS entries
    FROM _expected_scaled_degrees
    GROUP BY node
),
_expected_ties AS MATERIALIZED (
    SELECT
        tie,
        if(source_node.active_count <= target_node.active_count, source, target) AS less_active_node,
        if(source_node.active_count <= target_node.active_count, target, source) AS more_active_node,
        source_node.is_dense AND target_node.is_dense
            AND source_node.max_scaled_degree * target_node.max_scaled_degree <= 1 AS uses_inner_product
    FROM query_table(ties)
    JOIN _expected_nodes AS source_node ON source_node.node = source
    JOIN _expected_nodes AS target_node ON target_node.node = target
),
-- Unnesting a list prevents the planner from joining the more active endpoint first.
_expected_terms AS (
    SELECT tie, more_active_node, unnest(entries, recursive := true)
    FROM _expected_ties
    JOIN _expected_sparse_vectors USING (less_active_node)
    WHERE NOT uses_inner_product
)
SELECT tie, list_inner_product(less_active.scaled_degrees, more_active.scaled_degrees) AS expected_snapshots
FROM _expected_ties
JOIN _expected_dense_vectors AS less_active ON less_active.node = less_active_node
JOIN _expected_dense_vectors AS more_active ON more_active.node = more_active_node
WHERE uses_inner_product
UNION ALL
-- The exact sum caps each term at 1.
SELECT tie, tf_exact_sum(less_active_degree * scaled_degree, 1)
FROM _expected_terms AS terms
JOIN _expected_scaled_degrees AS more_active
    ON more_active.node = terms.more_active_node AND more_active.snapshot = terms.snapshot
GROUP BY tie;

-- P(X = observed) for a Poisson variable X.
CREATE OR REPLACE MACRO tf_poisson_probability(observed, mean) AS
exp(observed * ln(mean) - mean - lgamma(observed + 1));

-- P(X >= observed | X >= 1) for a Poisson variable X. It is conditional because only what occurred is tested.
-- The smaller tail is summed by Horner's rule, and truncated where its terms are negligible: below exp(-30) of the
-- first, or nine standard deviations away.
CREATE OR REPLACE MACRO tf_p_value(observed, mean) AS
CASE
    WHEN observed <= 1 THEN 1
    WHEN mean < observed THEN tf_poisson_probability(observed, mean) * list_reduce(
        range(least(-30 / ln(mean / (observed + 1)), 9 * sqrt(observed) + 12)::BIGINT + 1, 0, -1)::DOUBLE[],
        lambda partial_sum, k: 1 + partial_sum * mean / (observed + k), 1::DOUBLE
    ) / (1 - exp(-mean))
    ELSE (1 - tf_poisson_probability(observed - 1, mean) * list_reduce(
        range(least(observed - 1, 9 * sqrt(mean) + 12)::BIGINT, 0, -1)::DOUBLE[],
        lambda partial_sum, k: 1 + partial_sum * (observed - k) / mean, 1::DOUBLE
    )) / (1 - exp(-mean))
END;

-- One row per row of `tests` with a `p_value` below 1: all its columns, and the Benjamini-Hochberg `q_value`.
-- The omitted rows count as tests, and their q-value is 1.
CREATE OR REPLACE MACRO tf_q_values(tests) AS TABLE
WITH _q_values_adjusted AS (
    SELECT
        *,
        p_value * (SELECT count(*) FROM query_table(tests)) / count(*) OVER (ORDER BY p_value) AS _adjusted_p_value
    FROM query_table(tests)
    WHERE p_value < 1
)
SELECT * EXCLUDE (_adjusted_p_value), least(min(_adjusted_p_value) OVER (ORDER BY p_value DESC), 1) AS q_value
FROM _q_values_adjusted;

-- One row per `tie`: its `expected_snapshots`, `p_value` and `q_value`.
CREATE OR REPLACE MACRO tf_tie_significance(ties, degrees, is_two_mode := false) AS TABLE
WITH _significance_tests AS MATERIALIZED (
    SELECT tie, expected_snapshots, least(tf_p_value(encounters, expected_snapshots), 1) AS p_value
    FROM query_table(ties)
    JOIN tf_expected_snapshots(ties, degrees, is_two_mode := is_two_mode) USING (tie)
)
SELECT tie, tests.expected_snapshots, tests.p_value, coalesce(q_value, 1) AS q_value
FROM _significance_tests AS tests
LEFT JOIN tf_q_values('_significance_tests') USING (tie);
