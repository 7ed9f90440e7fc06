-- The paper's other rule: an attribute is relevant when 0.6745 (count - median) / MAD is above the cutoff. Where the
-- MAD is 0 the score is (count - median) / (1.2533 mean absolute deviation from the median).
-- `snapshot_rank` numbers a node's active snapshots from 1. Medians are doubled, so that the arithmetic is in integers.

-- One row per node and active snapshot: twice the median of `bin`. A row of `histogram` represents `frequency` attributes.
CREATE OR REPLACE MACRO tf_doubled_medians(histogram) AS TABLE
WITH _median_cumulative AS (
    SELECT
        node,
        snapshot_rank,
        attribute_count,
        bin,
        sum(frequency) OVER (PARTITION BY node, snapshot_rank ORDER BY bin) AS cumulative_frequency
    FROM query_table(histogram)
)
SELECT
    node,
    snapshot_rank,
    min(bin) FILTER (cumulative_frequency > (attribute_count - 1) // 2)
        + min(bin) FILTER (cumulative_frequency > attribute_count // 2) AS doubled_median
FROM _median_cumulative
GROUP BY node, snapshot_rank;

-- One row per row of `activity`, with the columns of tf_iqr_fences.
--
-- Definition: at each active snapshot, take the median and the MAD of the node's counts.
-- Optimization: both come from a histogram, so the cost follows the distinct counts of each node at each snapshot.
CREATE OR REPLACE MACRO tf_z_score_fences(activity, counts, cutoff := 3.5, min_count := 1) AS TABLE
-- While no attribute is repeated the fence is 1. The frequency of the count 1 follows from the node's totals.
WITH _z_snapshots AS MATERIALIZED (
    SELECT
        node, snapshot, attribute_count, repeated_count, active_snapshots AS snapshot_rank,
        max(snapshot_rank) OVER (PARTITION BY node) AS last_rank
    FROM query_table(activity)
    WHERE is_representative AND repeated_count > 0
),
_z_frequency_changes AS (
    SELECT node, snapshot, uses, 1 AS change FROM query_table(counts) WHERE is_counted AND uses > 1
    UNION ALL
    SELECT node, snapshot, uses - 1, -1 FROM query_table(counts) WHERE is_counted AND uses > 2
),
_z_frequency_intervals AS (
    SELECT
        node,
        uses,
        snapshot_rank AS start_rank,
        coalesce(lead(snapshot_rank) OVER chronological, last_rank + 1) AS end_rank,
        (sum(sum(change)) OVER chronological)::BIGINT AS frequency
    FROM _z_frequency_changes
    JOIN _z_snapshots USING (node, snapshot)
    GROUP BY node, uses, snapshot_rank, last_rank
    WINDOW chronological AS (PARTITION BY node, uses ORDER BY snapshot_rank)
),
_z_count_histogram AS MATERIALIZED (
    SELECT node, snapshot_rank, attribute_count, 1::BIGINT AS bin, attribute_count - repeated_count AS frequency
    FROM _z_snapshots
    WHERE frequency > 0
    UNION ALL
    SELECT node, snapshot_rank, attribute_count, bin, frequency
    FROM (
        SELECT node, unnest(range(start_rank, end_rank)) AS snapshot_rank, uses::BIGINT AS bin, frequency
        FROM _z_frequency_intervals
        WHERE frequency > 0
    )
    JOIN _z_snapshots USING (node, snapshot_rank)
),
_z_deviation_histogram AS MATERIALIZED (
    SELECT
        node, snapshot_rank, attribute_count, doubled_median AS doubled_count_median,
        abs(2 * bin - doubled_median) AS bin, frequency
    FROM _z_count_histogram
    JOIN tf_doubled_medians('_z_count_histogram') USING (node, snapshot_rank)
),
_z_dispersions AS (
    SELECT
        node,
        snapshot_rank AS active_snapshots,
        any_value(attribute_count) AS attribute_count,
        any_value(doubled_count_median)::HUGEINT AS doubled_count_median,
        any_value(doubled_median)::HUGEINT AS quadrupled_mad,
        sum(bin * frequency) AS doubled_total_deviation
    FROM _z_deviation_histogram
    JOIN tf_doubled_medians('_z_deviation_histogram') USING (node, snapshot_rank)
    GROUP BY node, snapshot_rank
),
-- The fence is numerator / denominator.
_z_fractions AS (
    SELECT
        node,
        active_snapshots,
        CASE WHEN quadrupled_mad > 0 THEN 4 * 6745 * 1000 ELSE 20000000::HUGEINT * attribute_count END AS denominator,
        doubled_count_median * (denominator // 2) + round(cutoff * 1000)::BIGINT
            * CASE WHEN quadrupled_mad > 0 THEN quadrupled_mad * 10000 ELSE doubled_total_deviation * 12533 END AS numerator
    FROM _z_dispersions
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
    coalesce(numerator / denominator, 1) AS fence,
    greatest(coalesce(numerator // denominator, 1), min_count - 1)::BIGINT AS threshold
FROM query_table(activity)
LEFT JOIN _z_fractions USING (node, active_snapshots);
