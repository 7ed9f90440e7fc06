"""Candidates for births, deaths, growth and decline, from the number of active members of a community in each period.

A candidate compares the periods [`start_period`, `event_period`) with [`event_period`, `end_period`).
"""

import polars as pl

from tieframe.methods.evolution import parameters


def find_lifetime_boundaries(sizes: pl.DataFrame, period_count: int) -> pl.DataFrame:
    """Find where each community begins and ends, apart from a few of its nodes, unless that is an end of the log.

    Args:
        sizes: The result of `MultilayerGraph.count_members`.
        period_count: The number of periods.

    Returns:
        One row per birth or death of a `label` that is active in several periods: the `kind`, the three periods, the
        `size` next to the boundary, and the `state_count` of its lifetime.
    """
    size = pl.col("size")
    typical_size = ((size * size).sum() / size.sum()).over("label")
    # A few remaining nodes are not a community, but a large community that began small was not born when it grew.
    max_inactive_size = pl.min_horizontal(
        parameters.INACTIVE_SIZE_FRACTION * typical_size,
        pl.max_horizontal(parameters.MIN_COMMUNITY_SIZE - 1, typical_size / parameters.LARGE_COMMUNITY_SIZE_DIVISOR),
    )
    active_periods = sizes.filter(size > max_inactive_size).group_by("label", maintain_order=True)
    lifetimes = active_periods.agg(
        first_period=pl.first("period"),
        next_period=pl.last("period") + 1,
        initial_size=size.head(parameters.BOUNDARY_PERIOD_COUNT).max(),
        final_size=size.tail(parameters.BOUNDARY_PERIOD_COUNT).max(),
        state_count=size.sum(),
        period_count=pl.len(),
    ).filter(pl.col("period_count") > 1)
    births = lifetimes.select(
        "label",
        "state_count",
        kind=pl.lit("birth"),
        start_period=0,
        event_period="first_period",
        end_period="next_period",
        size="initial_size",
    )
    deaths = lifetimes.select(
        "label",
        "state_count",
        kind=pl.lit("death"),
        start_period="first_period",
        event_period="next_period",
        end_period=period_count,
        size="final_size",
    )
    boundaries = pl.concat([births, deaths], how="vertical_relaxed")
    return boundaries.filter(
        pl.col("event_period").is_between(1, period_count - 1), size >= parameters.MIN_COMMUNITY_SIZE
    )


def find_trends(sizes: pl.DataFrame, period_count: int, states_per_observation: float) -> pl.DataFrame:
    """Find each community's most significant growth and decline within its lifetime.

    Its mean size must change by `MIN_TREND_RATIO`, and its share of all active nodes by `MIN_TREND_SHARE_RATIO`. The
    significance is the G statistic of the two shares, divided by `states_per_observation`.

    Returns:
        One row per `label` and `kind`, with the three periods.
    """
    size = pl.col("size")
    period = pl.col("period")
    totals = sizes.group_by("period").agg(total=size.sum())
    lifetimes = sizes.group_by("label").agg(start_period=period.min(), end_period=period.max() + 1, peak=size.max())
    cuts = (
        lifetimes.filter(pl.col("peak") >= parameters.MIN_TREND_SIZE)
        .with_columns(period=pl.int_ranges("start_period", "end_period", dtype=pl.Int32))
        .explode("period")
        .join(sizes, on=["label", "period"], how="left")
        .join(totals, on="period", how="left")
        .fill_null(0)
        .sort("label", "period")
        .with_columns(
            pl.col("size", "total").cum_sum(reverse=True).over("label").name.suffix("_after"),
            (pl.col("size", "total").cum_sum() - pl.col("size", "total")).over("label").name.suffix("_before"),
            periods_before=period - pl.col("start_period"),
            periods_after=pl.col("end_period") - period,
        )
    )
    min_period_count = max(parameters.BOUNDARY_PERIOD_COUNT, parameters.MIN_TREND_PERIOD_FRACTION * period_count)
    before = pl.col("size_before")
    after = pl.col("size_after")
    overall_share = (before + after) / (pl.col("total_before") + pl.col("total_after"))
    share_before = before / pl.col("total_before")
    share_after = after / pl.col("total_after")
    log_likelihood_ratio = before * (share_before / overall_share).log() + after * (share_after / overall_share).log()
    mean_before = before / pl.col("periods_before")
    mean_after = after / pl.col("periods_after")
    size_ratio = mean_after / mean_before
    share_ratio = share_after / share_before
    is_growth = (size_ratio >= parameters.MIN_TREND_RATIO) & (share_ratio >= parameters.MIN_TREND_SHARE_RATIO)
    is_decline = (size_ratio <= 1 / parameters.MIN_TREND_RATIO) & (share_ratio <= 1 / parameters.MIN_TREND_SHARE_RATIO)
    trends = cuts.filter(pl.min_horizontal("periods_before", "periods_after") >= min_period_count)
    trends = trends.filter(
        is_growth | is_decline, pl.max_horizontal(mean_before, mean_after) >= parameters.MIN_TREND_SIZE
    )
    trends = trends.select(
        "label",
        "start_period",
        "end_period",
        event_period="period",
        kind=pl.when(is_growth).then(pl.lit("growth")).otherwise(pl.lit("decline")),
        statistic=2 * log_likelihood_ratio / states_per_observation,
    )
    trends = trends.filter(pl.col("statistic") >= parameters.MIN_TREND_STATISTIC)
    trends = trends.sort("statistic", "event_period", descending=[True, False])
    return trends.unique(["label", "kind"], keep="first").drop("statistic")
