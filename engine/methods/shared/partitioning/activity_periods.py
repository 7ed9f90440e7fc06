"""Divide time into periods with a nearly constant set of active nodes, for a null model that allows for turnover."""

import math

import polars as pl

from tieframe.methods.shared.partitioning import parameters
from tieframe.model.frames import sum_fixed_point, unpivot_endpoints
from tieframe.model.network import Network

_UNIFORM_VARIANCE_DIVISOR = 12
"""A uniform distribution over an interval of length L has the variance L² / 12."""


def compute_activity_periods(network: Network) -> pl.DataFrame:
    """Assign snapshots to periods with about equal numbers of meetings.

    Time is measured as a fraction of all meetings. The median active span of a node covers `PERIODS_PER_ACTIVE_SPAN`
    periods, unless that leaves fewer than `MIN_EVENTS_PER_PERIOD` events in each.

    Returns:
        One row per `snapshot` that has a meeting, in order, with its `period`, numbered from 0.
    """
    meetings = network.encoded_meetings.rows
    meeting_count = pl.col("len")
    snapshot_sizes = meetings.group_by("snapshot").len().sort("snapshot").cast({"len": pl.Int64})
    snapshot_times = snapshot_sizes.select(
        "snapshot",
        length=meeting_count / meetings.height,
        time=(meeting_count.cum_sum() - meeting_count / 2) / meetings.height,
    )
    median_span = _compute_median_active_span(meetings, snapshot_times)
    max_period_count = min(meetings.height, network.counts["events"]) // parameters.MIN_EVENTS_PER_PERIOD
    period_count = max(min(math.ceil(parameters.PERIODS_PER_ACTIVE_SPAN / median_span), max_period_count), 1)
    return snapshot_times.select("snapshot", period=(pl.col("time") * period_count).floor().rle_id().cast(pl.Int32))


def _compute_median_active_span(meetings: pl.DataFrame, snapshot_times: pl.DataFrame) -> float:
    """Return the median active span of a node, weighted by its meetings, as a fraction of all time.

    A span is estimated from the variance of the node's meeting times, so that one outlier does not stretch it.

    Args:
        meetings: One row per meeting, with its endpoints and `snapshot`.
        snapshot_times: The midpoint `time` and the `length` of each `snapshot`.
    """
    squared_times = sum_fixed_point(pl.col("time") ** 2 + pl.col("length") ** 2 / _UNIFORM_VARIANCE_DIVISOR)
    variance = squared_times / pl.len() - (sum_fixed_point("time") / pl.len()) ** 2
    span = (_UNIFORM_VARIANCE_DIVISOR * variance).clip(parameters.MIN_ACTIVE_SPAN_VARIANCE, 1).sqrt()
    node_times = unpivot_endpoints(meetings, "snapshot").join(snapshot_times, on="snapshot")
    spans = node_times.group_by("node").agg(pl.len().cast(pl.Int64), span=span).sort("span")
    # Each meeting has two endpoints, so `meetings.height` is half of the total weight.
    return float(spans.filter(pl.col("len").cum_sum() >= meetings.height)["span"][0])
