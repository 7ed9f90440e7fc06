-- Is an attribute adopted more often after meeting a carrier than after meeting any other node? See transfers.sql.

-- One row per row of tf_first_contacts, with a `stratum`. First contacts with an attribute are comparable if they agree
-- on `is_credited`, on `later_activity`, and on the era. An era is 16 of the `periods`, so there are at most four.
CREATE OR REPLACE MACRO tf_stratified_contacts(first_contacts, periods) AS TABLE
WITH _strata_eras AS (
    SELECT starts[17] AS second_era, starts[33] AS third_era, starts[49] AS last_era
    FROM (SELECT list(DISTINCT period ORDER BY period) AS starts FROM query_table(periods))
)
SELECT
    node, attribute, snapshot, adopted_snapshot, partner, role, is_representative,
    (
        later_activity::INTEGER * 8
        + is_credited::INTEGER * 4
        + CASE WHEN snapshot >= last_era THEN 3 WHEN snapshot >= third_era THEN 2 WHEN snapshot >= second_era THEN 1 ELSE 0 END
    )::UTINYINT AS stratum
FROM query_table(first_contacts), _strata_eras;

-- `amount` rounded to 24 binary places. Sums of such numbers are exact, and so independent of row order and sharding.
CREATE OR REPLACE MACRO tf_fixed_point_value(amount) AS round(amount * 2 ** 24) / 2 ** 24;

-- One row per first contact with a carrier that has controls: first contacts of the same attribute and `stratum` with no
-- carrier, at a time when the attribute had one. Earlier first contacts are of the nodes that introduced the attribute.
-- `expected` is the controls' adoption rate, and `control_variance` this row's part of the variance that comes from
-- estimating it. With several carriers the row has the strongest role, and is `by_expert` if any of them is an expert.
CREATE OR REPLACE MACRO tf_matched_exposures(contacts, exposures, repeats) AS TABLE
WITH _matched_exposed AS MATERIALIZED (
    SELECT target, attribute, stratum, adopted_snapshot, min(role) AS role, bool_or(by_expert) AS by_expert
    FROM query_table(exposures)
    GROUP BY target, attribute, stratum, adopted_snapshot
),
_matched_exposed_totals AS (
    SELECT attribute, stratum, count(*) AS size, count(adopted_snapshot) AS adoptions
    FROM _matched_exposed
    GROUP BY attribute, stratum
),
_matched_first_carriers AS (
    SELECT attribute, min(second_snapshot) AS first_carrier_snapshot FROM query_table(repeats) GROUP BY attribute
),
_matched_overall_totals AS (
    SELECT attribute, stratum, count(*) AS size, count(adopted_snapshot) AS adoptions
    FROM query_table(contacts)
    JOIN _matched_first_carriers USING (attribute)
    WHERE is_representative AND snapshot > first_carrier_snapshot
    GROUP BY attribute, stratum
),
_matched_strata AS (
    SELECT
        attribute,
        stratum,
        overall.size - exposed.size AS control_count,
        (overall.adoptions - exposed.adoptions) / control_count AS control_rate,
        tf_fixed_point_value(control_rate) AS expected,
        tf_fixed_point_value(control_rate * exposed.size / control_count) AS control_variance
    FROM _matched_exposed_totals AS exposed
    JOIN _matched_overall_totals AS overall USING (attribute, stratum)
    WHERE overall.size > exposed.size
)
SELECT target, attribute, stratum, role, by_expert, adopted_snapshot, expected, control_variance
FROM _matched_exposed
JOIN _matched_strata USING (attribute, stratum);

-- One row per attribute, role and `by_expert`: the totals of `matched_exposures`.
CREATE OR REPLACE MACRO tf_attribute_uptake(matched_exposures) AS TABLE
SELECT
    attribute, role, by_expert, count(*) AS contacts, count(adopted_snapshot) AS taken_up, sum(expected) AS expected,
    sum(control_variance) AS control_variance
FROM query_table(matched_exposures)
GROUP BY attribute, role, by_expert;

-- One row per carrier in any first contact: its transfers, and its totals over the contacts that have controls.
CREATE OR REPLACE MACRO tf_influence(exposures, matched_exposures) AS TABLE
SELECT
    source AS node,
    count(adopted_snapshot) AS transfers,
    count(expected) AS contacts,
    count(adopted_snapshot) FILTER (expected IS NOT NULL) AS taken_up,
    coalesce(sum(expected), 0) AS expected
FROM query_table(exposures)
LEFT JOIN (SELECT DISTINCT attribute, stratum, expected FROM query_table(matched_exposures)) USING (attribute, stratum)
GROUP BY source;

-- One row per category of contact (`across`), from tf_attribute_uptake: observed over expected uptake, with a 95% interval.
--
-- The interval is normal on the logarithm. Its variance is the larger of the Poisson variance of the counts and the
-- variance between attributes. It is null where no uptake was observed or none was expected.
CREATE OR REPLACE MACRO tf_uptake_ratios(attribute_uptake) AS TABLE
WITH _ratios_categorized AS (
    SELECT
        attribute, contacts, taken_up, expected, control_variance,
        unnest([
            'all',
            if(by_expert, 'experts', NULL),
            tf_role_name(role),
            if(tf_role_name(role) = 'brokerage', NULL, 'not brokerage')
        ]) AS across
    FROM query_table(attribute_uptake)
),
_ratios_attributes AS MATERIALIZED (
    SELECT
        across, attribute, sum(contacts) AS contacts, sum(taken_up) AS taken_up, sum(expected) AS expected,
        sum(control_variance) AS control_variance
    FROM _ratios_categorized
    GROUP BY across, attribute
),
_ratios_totals AS MATERIALIZED (
    SELECT
        across, sum(contacts)::BIGINT AS contacts, sum(taken_up)::BIGINT AS taken_up, sum(expected) AS expected,
        sum(control_variance) AS control_variance, sum(taken_up) / nullif(sum(expected), 0) AS ratio
    FROM _ratios_attributes
    GROUP BY across
),
_ratios_residuals AS (
    SELECT
        across,
        sum(((per_attribute.taken_up - ratio * per_attribute.expected) ** 2)::DECIMAL(38, 9))::DOUBLE AS squared_residuals
    FROM _ratios_attributes AS per_attribute
    JOIN _ratios_totals USING (across)
    GROUP BY across
),
_ratios_errors AS (
    SELECT
        display_order, across, coalesce(contacts, 0) AS contacts, coalesce(taken_up, 0) AS taken_up,
        coalesce(expected, 0) AS expected, ratio,
        CASE
            WHEN ratio > 0 THEN sqrt(greatest(taken_up + ratio * ratio * control_variance, squared_residuals)) / taken_up
        END AS error
    FROM (VALUES (1, 'all'), (2, 'experts'), (3, 'closure'), (4, 'brokerage'), (5, 'innocuous'), (6, 'not brokerage'))
        AS categories(display_order, across)
    LEFT JOIN _ratios_totals USING (across)
    LEFT JOIN _ratios_residuals USING (across)
)
SELECT across, contacts, taken_up, expected, ratio, ratio / exp(1.96 * error) AS low, ratio * exp(1.96 * error) AS high, error
FROM _ratios_errors
ORDER BY display_order;
