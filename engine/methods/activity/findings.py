"""Who is overloaded, isolated or rising, and which groups are silos.

Each finding needs a large effect, so that it matters, and a significant test, so that chance does not explain it.
"""

import numpy as np
import polars as pl
from scipy import special

from tieframe.kernels.arrays import FloatArray
from tieframe.methods.activity import parameters
from tieframe.methods.activity.recent_periods import RecentPeriods


def mark_nodes(totals: pl.DataFrame, kinds: pl.Series, recent: RecentPeriods) -> pl.DataFrame:
    """Add `growth` and a column `is_*` for each finding to the `totals` of `compute_shard_activity`.

    A node is compared with the nodes that have its value in `kinds`, as users and items are not alike.
    """
    nodes = _add_dispersion(totals.with_columns(kind=kinds), recent)
    return totals.with_columns(
        _test_trends(nodes, recent), is_overloaded=_test_overload(nodes), is_isolated=_test_isolation(nodes, recent)
    )


def _add_dispersion(nodes: pl.DataFrame, recent: RecentPeriods) -> pl.DataFrame:
    """Add each node's earlier periods, and the `dispersion` of its counts: their variance over a Poisson variance.

    The dispersion is Pearson's statistic per degree of freedom, for a share of the network's events that is constant
    within the earlier and within the recent periods. It is at least the typical one, and at least 1.
    """
    earlier_start = nodes["first_period"] + (nodes["first_period"] > 0).cast(pl.Int32)
    nodes = nodes.with_columns(
        earlier_periods=(recent.start - earlier_start).clip(0),
        earlier_total=recent.count_events(earlier_start, recent.start),
        preceding_total=recent.count_events(earlier_start.clip(recent.preceding_start), recent.start),
        recent_total=recent.count_events(pl.Series([recent.start]), recent.stop).item(),
    )

    def compute_pearson_statistic(span: str) -> pl.Expr:
        """Return Pearson's statistic of the counts in the recent or the earlier periods."""
        events = pl.col(f"{span}_events")
        return (
            pl.when(events > 0).then(pl.col(f"{span}_total") * pl.col(f"{span}_squares") / events - events).otherwise(0)
        )

    earlier_freedom = (pl.col("earlier_periods") - 1).clip(0) * (pl.col("earlier_events") > 0)
    freedom = earlier_freedom + recent.stop - recent.start - 1
    own = (compute_pearson_statistic("recent") + compute_pearson_statistic("earlier")) / freedom.clip(1)
    is_informative = pl.col("recent_events") + pl.col("earlier_events") >= parameters.MIN_DISPERSION_EVENT_COUNT
    typical = own.filter(is_informative).median().over("kind").fill_null(1).clip(1)
    return nodes.with_columns(freedom=freedom, typical_dispersion=typical, dispersion=pl.max_horizontal(own, typical))


def _test_overload(nodes: pl.DataFrame) -> pl.Series:
    """Mark the nodes whose recent events are a multiple of those of all but the busiest tenth of the active nodes."""
    events = pl.col("recent_events")
    reference = events.filter(events > 0).quantile(parameters.OVERLOAD_QUANTILE, "lower").over("kind").fill_null(1)
    tests = nodes.select(
        is_large=events >= parameters.OVERLOAD_RATIO * reference,
        observed=(events / pl.col("typical_dispersion")).clip(1),
        expected=reference / pl.col("typical_dispersion"),
    )
    p_values = special.gammainc(tests["observed"].to_numpy(), tests["expected"].to_numpy())  # Poisson's upper tail.
    return tests["is_large"] & _is_significant(p_values, (nodes["recent_events"] > 0))


def _test_isolation(nodes: pl.DataFrame, recent: RecentPeriods) -> pl.Series:
    """Mark the recently active nodes with a small fraction of the median partners, unless they just joined or left."""
    partners = pl.col("recent_partner_count")
    is_active = pl.col("recent_events") > 0
    median = partners.filter(is_active).median().over("kind").fill_null(0)
    max_partners = parameters.ISOLATION_RATIO * median
    is_established = pl.col("first_period") < max(recent.start, 1)
    has_left = (pl.col("last_period") < recent.midpoint) & (pl.col("partner_count") > max_partners)
    tests = nodes.select(
        is_active=is_active, median=median, is_low=(partners <= max_partners) & is_established & ~has_left
    )
    p_values = special.pdtr(nodes["recent_partner_count"].to_numpy(), tests["median"].to_numpy())
    return tests["is_active"] & tests["is_low"] & _is_significant(p_values, tests["is_active"])


def _test_trends(nodes: pl.DataFrame, recent: RecentPeriods) -> list[pl.Series]:
    """Return each node's `growth` from its earlier to the recent periods, `is_rising`, and `is_silent`.

    Growth is the lower of two ratios: of its events per period, and of its share of the network's events. So neither
    a network that grows as a whole, nor one that shrinks around a steady node, makes anybody rise. A silent node has
    no recent event, where both ratios predict many. Its test has the typical dispersion, as stopping inflates its own.
    """
    recent_events = pl.col("recent_events")
    odds = ((recent.stop - recent.start) / pl.col("earlier_periods"), pl.col("recent_total") / pl.col("earlier_total"))
    has_history = (pl.col("earlier_periods") >= parameters.MIN_TREND_PERIOD_COUNT) & (pl.col("earlier_total") > 0)
    preceding_share = pl.col("preceding_events") / pl.col("preceding_total").clip(1)
    tests = nodes.select(
        growth=pl.when(has_history).then(recent_events / pl.col("earlier_events").clip(1) / pl.max_horizontal(odds)),
        is_sustained=recent_events / pl.col("recent_total") >= parameters.MIN_SUSTAINED_RATIO * preceding_share,
        has_history=has_history,
        is_active=recent_events > 0,
    )
    is_large = (tests["growth"] >= parameters.MIN_GROWTH).fill_null(False) & tests["is_sustained"]
    is_rising = _is_significant(_test_odds(nodes, pl.max_horizontal(odds)), tests["has_history"] & tests["is_active"])
    is_falling = _is_significant(
        _test_odds(nodes.with_columns(dispersion="typical_dispersion"), pl.min_horizontal(odds)), tests["has_history"]
    )
    return [
        tests["growth"],
        (is_large & is_rising).alias("is_rising"),
        (is_falling & ~tests["is_active"]).alias("is_silent"),
    ]


def _test_odds(nodes: pl.DataFrame, odds: pl.Expr) -> FloatArray:
    """Return the one-sided p-value of each node's recent events, if they are expected to be `odds` times its earlier.

    The statistic is the root of the binomial deviance over the dispersion, which has Student's distribution.
    """
    recent_events = pl.col("recent_events")
    earlier_events = pl.col("earlier_events")
    expected_earlier = (recent_events + earlier_events) / (1 + odds)
    deviance = pl.sum_horizontal(
        pl.when(observed > 0).then(2 * observed * (observed / expected).log()).alias(name)
        for name, observed, expected in (
            ("recent", recent_events, expected_earlier * odds),
            ("earlier", earlier_events, expected_earlier),
        )
    )
    statistics = nodes.select((deviance / pl.col("dispersion")).fill_nan(0).clip(0).sqrt()).to_series().to_numpy()
    freedom = nodes["freedom"].to_numpy() + parameters.PRIOR_DEGREES_OF_FREEDOM
    # A statistic of at most 1 is never significant, and most nodes have one.
    return np.asarray(special.stdtr(freedom, -statistics, out=np.ones(nodes.height), where=statistics > 1))


def mark_silos(groups: pl.DataFrame, *, are_communities: bool) -> pl.Series:
    """Mark the groups whose external share is far below that of the other groups, or nearly zero.

    Shares are relative to random mixing, as a large group has few outsiders to meet. Communities are found so as to
    keep to themselves, so only the comparison with the others applies to them. The test is binomial, with the group's
    ties as the trials, since the interactions of one tie are not independent.

    Args:
        groups: One row per group: `nodes`, `ties`, `external_share` and `expected_external_share`.
        are_communities: Whether the groups were found in the log.
    """
    expected = pl.col("expected_external_share")
    min_fraction = parameters.MIN_COMMUNITY_WEIGHT_FRACTION if are_communities else 0
    is_tested = (pl.col("nodes") >= parameters.MIN_SILO_SIZE) & (expected > 0) & (1 - expected >= min_fraction)
    mixing = pl.when(is_tested).then(pl.col("external_share") / expected)
    # A candidate is in the lower half, so the median of the other groups is the upper median of all.
    reference = mixing.quantile(0.5, "higher").clip(upper_bound=1)
    is_closed = (mixing <= parameters.MAX_SILO_MIXING) & (not are_communities)
    tests = groups.select(
        is_tested=is_tested.fill_null(False),
        is_low=(is_closed | (mixing < parameters.SILO_RATIO * reference)).fill_null(False),
        external_ties=(pl.col("ties") * pl.col("external_share")).fill_null(0),
        internal_ties=(pl.col("ties") * (1 - pl.col("external_share"))).fill_null(0),
        probability=(expected * pl.when(is_closed).then(1).otherwise(reference)).fill_null(0),
    )
    # The binomial distribution's lower tail, for counts that need not be whole.
    p_values = special.betainc(
        tests["internal_ties"].to_numpy(), tests["external_ties"].to_numpy() + 1, 1 - tests["probability"].to_numpy()
    )
    return tests["is_low"] & _is_significant(p_values, tests["is_tested"])


def _is_significant(p_values: FloatArray, is_tested: pl.Series) -> pl.Series:
    """Return whether each of `p_values` is significant after Bonferroni's correction for the tests that were made."""
    return pl.Series(p_values * int(is_tested.sum()) < parameters.ALPHA) & is_tested
