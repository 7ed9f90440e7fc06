-- Algorithm 1 of Silva et al.: an attribute is relevant when its count is strictly above Q3 + factor (Q3 - Q1).
-- The arithmetic is in integers: percentiles to two decimals, the factor to three.

-- The index of a percentile among `value_count` ascending values, times 10,000 (NumPy's linear interpolation).
CREATE OR REPLACE MACRO tf_percentile_index(value_count, percentile) AS (value_count - 1) * round(percentile * 100)::BIGINT;

-- The descending rank of the value at or just below that index.
CREATE OR REPLACE MACRO tf_percentile_rank(value_count, percentile) AS
(value_count - tf_percentile_index(value_count, percentile) // 10000)::INTEGER;

-- The percentile times 10,000, from the values on each side of its index.
CREATE OR REPLACE MACRO tf_percentile_value(value_count, percentile, below, above) AS
below * 10000::BIGINT + (above - below) * (tf_percentile_index(value_count, percentile) % 10000);

-- One row per row of `activity`, with the `fence` and the `threshold`: the highest count that is not relevant.
--
-- Definition: at each active snapshot, sort the node's counts and take the percentiles `low` and `high`.
-- Optimization: number a node's attributes in the order in which they reached a count. The r-th largest count at any
-- snapshot is then the highest count that an r-th attribute had reached, so an ASOF join finds it without any sort.
CREATE OR REPLACE MACRO tf_iqr_fences(activity, counts, low := 25, high := 75, factor := 1.5, min_count := 1) AS TABLE
WITH _iqr_nontrivial_snapshots AS MATERIALIZED (
    -- While few attributes are repeated, both percentiles are 1.
    SELECT node, snapshot, attribute_count, repeated_count, tf_percentile_rank(attribute_count, high) - 1 AS min_rank
    FROM query_table(activity)
    WHERE is_representative AND repeated_count > 0 AND min_rank <= repeated_count
),
_iqr_repeats AS MATERIALIZED (
    SELECT node, snapshot, uses
    FROM query_table(counts)
    SEMI JOIN (SELECT DISTINCT node FROM _iqr_nontrivial_snapshots) USING (node)
    WHERE is_counted AND uses > 1
),
_iqr_count_frequencies AS (
    SELECT node, uses, count(*) AS frequency, min(snapshot) AS snapshot FROM _iqr_repeats GROUP BY node, uses
),
-- A count that too few attributes ever reach has no rank that is looked up. For a very active node that is most counts.
_iqr_required_counts AS (
    SELECT node, uses
    FROM _iqr_count_frequencies
    ASOF LEFT JOIN _iqr_nontrivial_snapshots USING (node, snapshot)
    WHERE frequency >= coalesce(min_rank, 0)
),
_iqr_ranked_counts AS (
    SELECT node, snapshot, uses, (row_number() OVER (PARTITION BY node, uses ORDER BY snapshot))::INTEGER AS rank
    FROM _iqr_repeats
    SEMI JOIN _iqr_required_counts USING (node, uses)
),
-- Four order statistics per snapshot: those below and above each of the two percentiles.
_iqr_lookups AS (
    SELECT
        node,
        snapshot,
        attribute_count,
        repeated_count,
        unnest([0, 1, 2, 3]) AS slot,
        tf_percentile_rank(attribute_count, CASE WHEN slot < 2 THEN low ELSE high END) - slot % 2 AS rank
    FROM _iqr_nontrivial_snapshots
),
-- The count at any rank past the repeated attributes is 1, and needs no lookup.
_iqr_order_statistics AS (
    SELECT
        lookup.node,
        lookup.snapshot,
        attribute_count,
        max(CASE WHEN slot = 0 THEN uses ELSE 1 END) AS low_below,
        max(CASE WHEN slot = 1 THEN uses ELSE 1 END) AS low_above,
        max(CASE WHEN slot = 2 THEN uses ELSE 1 END) AS high_below,
        max(CASE WHEN slot = 3 THEN uses ELSE 1 END) AS high_above
    FROM (
        SELECT node, snapshot, attribute_count, slot, rank FROM _iqr_lookups WHERE rank BETWEEN 1 AND repeated_count
    ) AS lookup
    ASOF JOIN _iqr_ranked_counts AS ranked
        ON lookup.node = ranked.node AND lookup.rank = ranked.rank AND lookup.snapshot >= ranked.snapshot
    GROUP BY lookup.node, lookup.snapshot, attribute_count
),
-- `scaled_fence` is the fence times 10,000,000.
_iqr_fences AS (
    SELECT
        node,
        snapshot,
        tf_percentile_value(attribute_count, low, low_below, low_above) AS q_low,
        tf_percentile_value(attribute_count, high, high_below, high_above) AS q_high,
        q_high * 1000 + round(factor * 1000)::BIGINT * (q_high - q_low) AS scaled_fence
    FROM _iqr_order_statistics
)
SELECT
    member,
    node,
    snapshot,
    event_max_uses,
    active_snapshots,
    is_representative,
    attribute_count,
    max_uses,
    coalesce(scaled_fence / 10000000, 1) AS fence,
    greatest(coalesce(scaled_fence // 10000000, 1), min_count - 1) AS threshold
FROM query_table(activity)
LEFT JOIN _iqr_fences USING (node, snapshot);
