-- Does a node have an attribute in more snapshots than the attribute's popularity explains?
--
-- For a period in which a share f of the events has the attribute, a node that is credited with attributes in n
-- snapshots is expected to have it in n (1 - (1 - f) ^ (k / n)) of them. k is the node's events there, each weighted by
-- its size (its number of attributes) over the period's mean size, so that long texts do not make common words significant.
--
-- Under the null model a very active node has a common attribute in nearly every snapshot, which leaves this test no
-- power. There its events with the attribute are also tested, against twice their expected number, as one conversation
-- produces several.
--
-- Where conversations fill several snapshots, a window of their length takes the place of the snapshot as the trial, and
-- `uses` and `events` count each conversation once. See conversation_uses.sql.

-- One row per node and period in which it is credited with attributes: in how many trials, and the sum of those
-- events' sizes. `members` and `conversation_length` are as in conversation_uses.sql.
CREATE OR REPLACE MACRO tf_period_activity(members, conversation_length) AS TABLE
WITH _activity_snapshot_sizes AS (
    SELECT node, period, sum(len(attributes))::BIGINT AS size
    FROM query_table(members)
    WHERE conversation_length IS NULL AND credited AND len(attributes) > 0
    GROUP BY node, period, snapshot
    UNION ALL
    SELECT node, period, size FROM tf_trial_sizes(members, conversation_length)
)
SELECT node, period, count(*)::INTEGER AS snapshots, sum(size)::BIGINT AS size
FROM _activity_snapshot_sizes
GROUP BY node, period;

-- One row per node that is tested, as it is credited with attributes in more than one snapshot.
-- `max_snapshot_size` is the highest of its periods' mean sizes per snapshot.
CREATE OR REPLACE MACRO tf_tested_nodes(period_activity) AS TABLE
SELECT
    node,
    sum(snapshots)::INTEGER AS active_snapshots,
    sum(size)::BIGINT AS total_size,
    sum(size * size)::DOUBLE AS squared_sizes,
    max(size / snapshots) AS max_snapshot_size
FROM query_table(period_activity)
GROUP BY node
HAVING active_snapshots > 1;

-- One row: the number of tests, which is one per attribute of each tested node, and the number of those nodes.
CREATE OR REPLACE MACRO tf_test_totals(node_attribute_counts, tested_nodes) AS TABLE
SELECT coalesce(sum(attribute_count), 0)::BIGINT AS total_tests, count(*) AS total_nodes
FROM query_table(node_attribute_counts)
SEMI JOIN query_table(tested_nodes) USING (node);

-- P(X = observed | X >= 1) for a binomial X with this mean, or 1 where the mean is not below `observed`.
CREATE OR REPLACE MACRO tf_binomial_mass(observed, trials, mean) AS
CASE
    WHEN mean >= observed THEN 1
    WHEN mean / trials < 1e-15 THEN 0
    ELSE exp(
        lgamma(trials + 1) - lgamma(observed + 1) - lgamma(trials - observed + 1)
        + observed * ln(mean / trials) + (trials - observed) * ln(1 - mean / trials)
    ) / (1 - exp(trials * ln(1 - mean / trials)))
END;

-- P(X >= observed | X >= 1), by Horner's rule and truncated where the terms are negligible. A node cannot have an
-- attribute in more snapshots than it is active in. The Poisson tail of tf_p_value ignores that, and misses common attributes.
CREATE OR REPLACE MACRO tf_binomial_tail(observed, trials, mean) AS
CASE
    WHEN mean >= observed THEN 1
    ELSE tf_binomial_mass(observed, trials, mean) * list_reduce(
        range(least(trials - observed, -30 / ln(mean / (observed + 1)) + 1, 9 * sqrt(observed) + 12)::BIGINT, 0, -1)::DOUBLE[],
        lambda partial_sum, k: 1 + partial_sum * (trials - observed - k + 1) / (observed + k) * mean / (trials - mean),
        1::DOUBLE
    )
END;

-- The highest p-value that can pass the Benjamini-Hochberg correction, if all but `candidate_count` tests fail it.
CREATE OR REPLACE MACRO tf_max_p_value(alpha, candidate_count, test_count) AS
alpha::DOUBLE * candidate_count / greatest(test_count, 1);

-- The highest expected number of uses at which the events are tested. Counting conversations gives fewer `uses` than there
-- are trials with the attribute, so even a node that has it in every trial can fall short of the expectation.
CREATE OR REPLACE MACRO tf_max_expected(uses, conversation_length) AS if(conversation_length IS NULL, uses, 2 * uses);

-- One row per row of `repeats` (node, attribute, uses, events) that may pass the correction, with its expected values.
-- `repeat_count` and `test_count` are totals over all shards. `min_p_value` is a lower bound on the row's p-value.
--
-- Definition: sum the expectation in this file's header over the node's periods.
-- Optimization: most repeats are insignificant even at a lower bound on the expectation, and need no such sum. The sum of
-- size times share is at least the total size times the lowest share, and by Cauchy-Schwarz at least what the two means
-- give less the product of the two deviations. Events in one snapshot lower it by no more than at the `peak_rate`.
CREATE OR REPLACE MACRO tf_expertise_candidates(
    repeats, period_activity, tested_nodes, popularity, alpha, repeat_count, test_count, conversation_length
) AS TABLE
WITH _candidates_share_statistics AS (
    SELECT
        attribute,
        max(period_count) AS period_count,
        if(count(*) = max(period_count), min(share), 0) AS min_share,
        max(share) AS max_share,
        tf_exact_sum(share, 1) / max(period_count) AS mean_share,
        greatest(tf_exact_sum(share * share, 1) - max(period_count) * mean_share * mean_share, 0) AS squared_deviations
    FROM query_table(popularity)
    GROUP BY attribute
),
_candidates_bounds AS (
    SELECT
        node, attribute, uses, events, active_snapshots,
        max_share * max_snapshot_size AS peak_rate,
        total_size * mean_share
            - sqrt(squared_deviations * greatest(squared_sizes - total_size / period_count * total_size, 0)) AS cauchy_bound,
        0.999 * greatest(total_size * min_share, cauchy_bound - 1e-6) * (1 - exp(-peak_rate)) / peak_rate AS min_expected
    FROM query_table(repeats)
    JOIN query_table(tested_nodes) USING (node)
    JOIN _candidates_share_statistics USING (attribute)
),
_candidates_prefiltered AS (
    SELECT node, attribute, uses, events, active_snapshots
    FROM _candidates_bounds
    WHERE if(
        events > uses AND tf_max_expected(uses, conversation_length) >= active_snapshots / 4,
        0,
        tf_binomial_mass(uses, active_snapshots, min_expected)
    ) <= tf_max_p_value(alpha, repeat_count, test_count)
),
_candidates_expectations AS (
    SELECT
        node, attribute, uses, events, active_snapshots,
        tf_exact_sum(coalesce(snapshots * (1 - exp(-rate * size / snapshots)), 0), 2 ** 24) AS expected,
        tf_exact_sum(coalesce(share * size, 0), 2 ** 24) AS expected_events
    FROM _candidates_prefiltered
    JOIN query_table(period_activity) USING (node)
    -- An outer join keeps the planner from first pairing each attribute with every node of its periods.
    LEFT JOIN query_table(popularity) USING (attribute, period)
    GROUP BY node, attribute, uses, events, active_snapshots
),
_candidates_p_value_bounds AS MATERIALIZED (
    SELECT
        node, attribute, uses, expected, events, expected_events, active_snapshots,
        events > uses AND expected BETWEEN greatest(active_snapshots / 4, 2) AND max_expected AS has_event_test,
        if(has_event_test, 0, tf_binomial_mass(uses, active_snapshots, expected)) AS min_p_value
    FROM (SELECT *, tf_max_expected(uses, conversation_length) AS max_expected FROM _candidates_expectations)
)
SELECT node, attribute, uses, expected, events, expected_events, active_snapshots, has_event_test, min_p_value
FROM _candidates_p_value_bounds
WHERE min_p_value <= tf_max_p_value(alpha, repeat_count, test_count);

-- One row per row of `candidates` whose q_value is at most `alpha`, among `test_count` tests. Other columns pass through.
--
-- Definition: the Benjamini-Hochberg correction over all tests.
-- Optimization: only candidates can pass, which bounds the p-value again. Dividing the remaining p-values by their share
-- of all tests makes the correction among them equal to that among all.
CREATE OR REPLACE MACRO tf_significant_attributes(candidates, test_count, alpha) AS TABLE
WITH _significant_p_values AS MATERIALIZED (
    SELECT
        * EXCLUDE (active_snapshots, has_event_test, min_p_value),
        least(
            tf_binomial_tail(uses, active_snapshots, expected),
            if(has_event_test, tf_p_value(events, 2 * expected_events), 1),
            1
        ) AS raw_p_value
    FROM query_table(candidates)
    WHERE min_p_value <= tf_max_p_value(alpha, (SELECT count(*) FROM query_table(candidates)), test_count)
),
_significant_scaled AS (
    SELECT *, raw_p_value * (test_count / (SELECT count(*) FROM _significant_p_values)) AS p_value
    FROM _significant_p_values
)
SELECT * EXCLUDE (raw_p_value) REPLACE (raw_p_value AS p_value), events / expected_events AS lift
FROM tf_q_values('_significant_scaled')
WHERE q_value <= alpha AND q_value < 1;
