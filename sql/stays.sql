-- Two stays (node, place, start, end) overlap when they are in the same place and share at least `min_overlap`.
--
-- A self-join on the place would test every pair of its stays. Instead, the stays are numbered by place and start. The
-- later stays that overlap a stay then form a range of numbers, so the cost is proportional to the number of overlaps.

-- One row per merged stay: the union of a node's adjacent or overlapping stays in one place. `pieces` counts them.
CREATE OR REPLACE MACRO tf_whole_stays(stays) AS TABLE
WITH _stays_boundaries AS (
    -- `new_start` is null for a stay that continues a preceding one.
    SELECT node, place, start, "end", if(start <= max("end") OVER preceding_stays, NULL, start) AS new_start
    FROM query_table(stays)
    WHERE "end" >= start
    WINDOW preceding_stays AS (PARTITION BY node, place ORDER BY start ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
),
_stays_grouped AS (
    SELECT node, place, "end", max(new_start) OVER (PARTITION BY node, place ORDER BY start) AS merged_start
    FROM _stays_boundaries
)
SELECT node, place, merged_start AS start, max("end") AS "end", count(*) AS pieces
FROM _stays_grouped
GROUP BY node, place, merged_start;

-- One row per stay: its `number`, and as `reach` the highest number of a stay that it overlaps. The input stays must
-- last at least `min_overlap`, and be numbered in the order of place and start.
CREATE OR REPLACE MACRO tf_stay_ranges(numbered, min_overlap) AS TABLE
WITH _stays_starts AS (
    SELECT place, start, max(number) AS reach FROM query_table(numbered) GROUP BY place, start
)
SELECT stay.number, reach
FROM query_table(numbered) AS stay
ASOF JOIN _stays_starts AS latest ON stay.place = latest.place AND stay."end" - min_overlap >= latest.start;

-- One row per stay of tf_stay_ranges and later stay that it overlaps, with the numbers of both.
CREATE OR REPLACE MACRO tf_stay_overlaps(ranges) AS TABLE
SELECT number AS earlier_stay, unnest(range(number + 1, reach + 1)) AS later_stay FROM query_table(ranges);

-- One row per overlap of the stays of two nodes: source, target, place, start and end. It is a span for tf_spans.
CREATE OR REPLACE MACRO tf_stays(stays, min_overlap := INTERVAL 1 MICROSECOND) AS TABLE
WITH _stays_numbered AS MATERIALIZED (
    SELECT *, row_number() OVER (ORDER BY place, start) - 1 AS number
    FROM tf_whole_stays(stays)
    WHERE "end" - min_overlap >= start AND node IS NOT NULL
),
_stays_ranges AS (FROM tf_stay_ranges('_stays_numbered', min_overlap))
SELECT
    least(first_stay.node, second_stay.node) AS source,
    greatest(first_stay.node, second_stay.node) AS target,
    second_stay.place,
    second_stay.start,
    least(first_stay."end", second_stay."end") AS "end"
FROM tf_stay_overlaps('_stays_ranges')
JOIN _stays_numbered AS first_stay ON first_stay.number = earlier_stay
JOIN _stays_numbered AS second_stay ON second_stay.number = later_stay
WHERE source != target;
