-- Expands spans, which are half-open time intervals, into the snapshots that they overlap.

-- The last instant of a span: one microsecond before its end, or its start if it has zero length.
CREATE OR REPLACE MACRO tf_last_moment(began, ended) AS make_timestamp(greatest(epoch_us(began), epoch_us(ended) - 1));

-- One row per row of `spans` (start, end) and snapshot that it overlaps. `continued` is false in the first snapshot.
CREATE OR REPLACE MACRO tf_spans(spans, unit, size := 1, zone := NULL) AS TABLE
WITH _spans_bounds AS (
    SELECT
        *,
        tf_snapshot_number(tf_wall_clock(start, zone), unit, size) AS _first,
        tf_snapshot_number(tf_wall_clock(tf_last_moment(start, "end"), zone), unit, size) AS _last
    FROM query_table(spans)
    WHERE "end" >= start
),
_spans_expanded AS (
    SELECT *, unnest(range(_first, greatest(_first, _last) + 1)) AS snapshot_number FROM _spans_bounds
)
SELECT
    * EXCLUDE (_first, _last),
    tf_snapshot_start(snapshot_number, unit, size) AS snapshot,
    snapshot_number > _first AS continued
FROM _spans_expanded;
