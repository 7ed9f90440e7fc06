-- How long does one conversation last? It fills several adjacent snapshots, which a test must not count as independent
-- trials. Lengths are in steps: the non-empty snapshots, numbered from 0, so that nights and holidays do not count.

-- One row per snapshot of `interactions`: its `step`.
CREATE OR REPLACE MACRO tf_steps(interactions) AS TABLE
SELECT snapshot, (row_number() OVER (ORDER BY snapshot) - 1)::INTEGER AS step
FROM (SELECT DISTINCT snapshot FROM query_table(interactions) WHERE snapshot IS NOT NULL);

-- One row: the length of a snapshot in `seconds`, as the smallest gap between two of `steps`. Numbers from 1000 to 3000
-- are years, and other numbers are seconds. Snapshots that are neither times nor numbers count as years.
CREATE OR REPLACE MACRO tf_snapshot_seconds(steps) AS TABLE
WITH _seconds_positions AS (
    SELECT
        step,
        try_cast(snapshot::VARCHAR AS DOUBLE) AS number,
        coalesce(number, epoch(try_cast(snapshot::VARCHAR AS TIMESTAMP))) AS position
    FROM query_table(steps)
),
_seconds_gaps AS (SELECT number, position - lag(position) OVER (ORDER BY step) AS gap FROM _seconds_positions)
SELECT if(bool_and(number BETWEEN 1000 AND 3000), 31556952, coalesce(min(gap), 31556952)) AS seconds FROM _seconds_gaps;

-- One row per range of lags from `low` to `high`: the number of `returns`, which are meetings that many steps after their
-- pair's first, and their `exposure`, the sum over pairs of all pairs' meetings in those steps. Ranges grow by a factor of
-- sqrt(2) up to `max_lag`. One more, with `is_plateau`, is from an eighth to half of the log.
-- `meetings` has source, target and step, once for each pair and step.
--
-- Lags start at a pair's first meeting, so a few lasting ties do not hide the conversations of the rest.
CREATE OR REPLACE MACRO tf_return_counts(meetings, max_lag) AS TABLE
WITH _return_lags AS MATERIALIZED (
    SELECT step, step - min(step) OVER (PARTITION BY source, target) AS lag FROM query_table(meetings)
),
_return_extent AS MATERIALIZED (SELECT max(step) + 1 AS step_count FROM _return_lags),
_return_steps AS MATERIALIZED (
    SELECT step, count_if(lag = 0) AS new_pairs, sum(count(*)) OVER (ORDER BY step) AS meetings_so_far
    FROM _return_lags
    GROUP BY step
),
_return_ranges AS MATERIALIZED (
    SELECT round(2 ** (exponent / 2))::BIGINT AS low, round(2 ** ((exponent + 1) / 2))::BIGINT - 1 AS high, false AS is_plateau
    FROM range(62) AS exponents(exponent)
    WHERE low <= high AND low <= max_lag
    UNION ALL
    SELECT greatest(step_count // 8, 2), greatest(step_count // 2, 2), true FROM _return_extent
),
_return_exposures AS (
    SELECT low, is_plateau, sum(origin.new_pairs * (range_end.meetings_so_far - range_start.meetings_so_far)) AS exposure
    FROM (FROM _return_steps, _return_ranges WHERE new_pairs > 0) AS origin
    ASOF JOIN _return_steps AS range_start ON origin.step + low - 1 >= range_start.step
    ASOF JOIN _return_steps AS range_end ON origin.step + high >= range_end.step
    GROUP BY low, is_plateau
)
SELECT low, high, is_plateau, coalesce(sum(pair_count), 0)::DOUBLE AS returns, greatest(any_value(exposure), 1)::DOUBLE AS exposure
FROM _return_ranges
JOIN _return_exposures USING (low, is_plateau)
LEFT JOIN (SELECT lag, count(*) AS pair_count FROM _return_lags GROUP BY lag) ON lag BETWEEN low AND high
GROUP BY low, high, is_plateau;

-- One row: the `length` of a conversation, in steps. Two meetings of a pair that are fewer steps apart are not independent.
--
-- It is the lag after the last range in which pairs return over twice as often as on the plateau, by three standard
-- errors and at least five returns. It is limited to a tenth of the log, and to the snapshots that a week can touch, as a
-- slower decline is turnover. Snapshots of up to a month can also cut a conversation in two, which shows as a fall of the
-- rate to under a third from lag 1 to lag 2.
CREATE OR REPLACE MACRO tf_conversation_length(meetings, snapshot_seconds) AS TABLE
WITH _length_limits AS MATERIALIZED (
    SELECT
        if(max(step) < 5, 1, greatest((max(step) + 1) // 10, 2)) AS log_limit,
        least(log_limit, floor(604800 / snapshot_seconds)::BIGINT + 1) AS max_length
    FROM query_table(meetings)
),
_length_ranges AS MATERIALIZED (
    SELECT low, high, is_plateau, returns, exposure, returns / exposure AS rate
    FROM tf_return_counts(meetings, (SELECT greatest(max_length, 2) FROM _length_limits))
),
_length_elevated AS MATERIALIZED (
    SELECT low, high, rate
    FROM _length_ranges, (SELECT 2 * rate AS rate_limit FROM _length_ranges WHERE is_plateau)
    WHERE NOT is_plateau AND returns > rate_limit * exposure + 3 * sqrt(rate_limit * exposure) + 5
),
_length_cut AS (
    SELECT count(*) > 0 AND snapshot_seconds <= 31 * 86400 AS is_cut_in_two
    FROM _length_elevated
    WHERE low = 1 AND rate > 3 * (SELECT rate FROM _length_ranges WHERE low = 2 AND NOT is_plateau)
)
SELECT least(
    (SELECT coalesce(max(high), 0) + 1 FROM _length_elevated),
    greatest(max_length, if(is_cut_in_two, least(log_limit, 2), 1))
)::INTEGER AS length
FROM _length_limits, _length_cut;
