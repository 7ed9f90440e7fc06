-- How an attribute spread: over time, and between communities. See transfers.sql for the tables.
-- `time_bins` has one row: the `bin_width` in snapshots, and the `max_snapshot`. The first snapshot is 0.

-- The first snapshot of the time bin that contains `snapshot`.
CREATE OR REPLACE MACRO tf_bin_start(snapshot, bin_width, max_snapshot) AS
(least(greatest(snapshot, 0), max_snapshot) // bin_width * bin_width)::INTEGER;

-- One row per node and attribute with which it is credited: the first such snapshot.
CREATE OR REPLACE MACRO tf_first_uses(histories) AS TABLE
SELECT attribute, since FROM query_table(histories) WHERE since IS NOT NULL;

-- One row per attribute and time bin: its new users (`people`), experts (by their first use), transfers and adopters.
CREATE OR REPLACE MACRO tf_spread(first_uses, exposures, experts, time_bins) AS TABLE
WITH _spread_occurrences AS (
    SELECT attribute, since AS unbinned_snapshot, true AS is_first_use FROM query_table(first_uses)
    UNION ALL BY NAME
    SELECT attribute, since AS unbinned_snapshot, node AS expert FROM query_table(experts)
    UNION ALL BY NAME
    SELECT attribute, adopted_snapshot AS unbinned_snapshot, count(*) AS carrier_count
    FROM tf_adopted_exposures(exposures)
    GROUP BY attribute, target, adopted_snapshot
)
SELECT
    attribute,
    tf_bin_start(unbinned_snapshot, bin_width, max_snapshot) AS snapshot,
    count(is_first_use) AS people,
    count(expert) AS experts,
    coalesce(sum(carrier_count), 0)::BIGINT AS transfers,
    count(carrier_count) AS adopters
FROM _spread_occurrences, query_table(time_bins)
GROUP BY attribute, snapshot;

-- One row per attribute and ordered pair of communities, from `transfers` and a table of node and community.
CREATE OR REPLACE MACRO tf_attribute_paths(transfers, communities) AS TABLE
SELECT
    transfer.attribute, sources.community AS from_community, targets.community AS to_community, count(*) AS "transfers",
    count(DISTINCT transfer.target) AS adopters, min(transfer.snapshot) AS first_snapshot
FROM query_table(transfers) AS transfer
JOIN query_table(communities) AS sources ON sources.node = transfer.source
JOIN query_table(communities) AS targets ON targets.node = transfer.target
GROUP BY transfer.attribute, from_community, to_community
ORDER BY transfer.attribute, first_snapshot, from_community, to_community;

-- One row per attribute and each of the ten nodes of `repeats` with its most uses, significant or not.
CREATE OR REPLACE MACRO tf_regulars(repeats) AS TABLE
SELECT attribute, node, uses, events
FROM query_table(repeats)
QUALIFY row_number() OVER (PARTITION BY attribute ORDER BY uses DESC, events DESC, node) <= 10;
