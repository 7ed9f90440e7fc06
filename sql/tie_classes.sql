-- RECAST's tie classes (Vaz de Melo et al., 2015). A feature's p-value is the fraction of the null model's ties that
-- have at least the same value.

-- The name of a class code.
CREATE OR REPLACE MACRO tf_class_name(class) AS ['friend', 'bridge', 'acquaintance', 'random'][class + 1];

-- Whether a feature is social.
CREATE OR REPLACE MACRO tf_is_social(p_value, p_rand) AS p_value <= p_rand;

-- The class code of a tie.
CREATE OR REPLACE MACRO tf_tie_class(p_persistence, p_overlap, p_rand) AS
CASE
    WHEN tf_is_social(p_persistence, p_rand) AND tf_is_social(p_overlap, p_rand) THEN 0  -- friend
    WHEN tf_is_social(p_persistence, p_rand) THEN 1  -- bridge
    WHEN tf_is_social(p_overlap, p_rand) THEN 2  -- acquaintance
    ELSE 3  -- random
END::TINYINT;

-- Whether either p-value, estimated from `null_tie_count` samples, is within three standard errors of `p_rand`.
CREATE OR REPLACE MACRO tf_is_borderline(p_persistence, p_overlap, p_rand, null_tie_count) AS
least(abs(p_persistence - p_rand), abs(p_overlap - p_rand))
< 3 * sqrt(p_rand * (1 - p_rand) / greatest(null_tie_count, 1));

-- One row per row of a `ties` table: its `class` at another `p_rand`, and its other columns except `borderline`.
-- The stored p-values are reused, so the null model is not sampled again.
CREATE OR REPLACE MACRO tf_recut(tie_table, p_rand) AS TABLE
SELECT
    COLUMNS(lambda name: name NOT IN ('class', 'borderline')),
    tf_class_name(tf_tie_class(p_persistence, p_overlap, p_rand)) AS class
FROM query_table(tie_table);
