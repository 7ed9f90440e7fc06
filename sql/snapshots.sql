-- Scalar macros that map timestamps to snapshots. Snapshots are half-open, calendar-aligned in UTC and numbered from a
-- fixed origin (1970, or year 0 for months and years), so they never depend on the data or on the session's time zone.
-- A snapshot is `size` units long. Units: second, minute, hour, day, week (from Monday), month, year.

-- The length of a unit in microseconds, or null if it varies.
CREATE OR REPLACE MACRO tf_unit_microseconds(unit) AS
1000000::BIGINT * CASE unit
    WHEN 'second' THEN 1
    WHEN 'minute' THEN 60
    WHEN 'hour' THEN 3600
    WHEN 'day' THEN 86400
    WHEN 'week' THEN 604800
    WHEN 'month' THEN NULL
    WHEN 'year' THEN NULL
    ELSE error('tf_snapshot: the unit is second, minute, hour, day, week, month or year')
END;

-- The microseconds from the start of a unit to the Unix epoch. 1970 began on a Thursday, three days into its week.
CREATE OR REPLACE MACRO tf_unit_offset(unit) AS if(unit = 'week', 3 * 86400 * 1000000::BIGINT, 0);

-- Integer division that rounds down, as times before 1970 require. `//` rounds toward zero.
CREATE OR REPLACE MACRO tf_floor_divide(dividend, divisor) AS
(dividend + (dividend < 0)::BIGINT) // divisor - (dividend < 0)::BIGINT;

-- The number of the snapshot that contains the timestamp `moment`. Consecutive snapshots have consecutive numbers.
CREATE OR REPLACE MACRO tf_snapshot_number(moment, unit, size := 1) AS
CASE unit
    WHEN 'year' THEN year(make_timestamp(epoch_us(moment))) // size
    WHEN 'month' THEN (datediff('month', TIMESTAMP '0001-01-01', make_timestamp(epoch_us(moment))) + 12) // size
    ELSE tf_floor_divide(epoch_us(moment) + tf_unit_offset(unit), tf_unit_microseconds(unit) * size)
END;

-- The start of the snapshot with this `number`.
CREATE OR REPLACE MACRO tf_snapshot_start(number, unit, size := 1) AS
CASE unit
    WHEN 'year' THEN make_timestamp(number * size, 1, 1, 0, 0, 0)
    WHEN 'month' THEN make_timestamp(number * size // 12, number * size % 12 + 1, 1, 0, 0, 0)
    ELSE make_timestamp(number * size * tf_unit_microseconds(unit) - tf_unit_offset(unit))
END;

-- The start of the snapshot that contains `moment`, for example tf_snapshot(sent_at, 'minute', 15).
CREATE OR REPLACE MACRO tf_snapshot(moment, unit, size := 1) AS
tf_snapshot_start(tf_snapshot_number(moment, unit, size), unit, size);

-- The wall-clock time in `zone` at `moment`. Bucket it to align snapshots to a local calendar. A null zone is UTC.
CREATE OR REPLACE MACRO tf_wall_clock(moment, zone) AS
if(zone IS NULL, make_timestamp(epoch_us(moment)), timezone(zone, timezone('UTC', make_timestamp(epoch_us(moment)))));
