"""The two periods of a comparison. They are cut by the times of events, so the snapshot unit does not affect them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from tieframe.core.errors import OptionError, quote_value
from tieframe.ingest.events.filters import TimeRange, parse_time_bound
from tieframe.methods.compare.options import CompareOptions
from tieframe.methods.compare.parameters import DEFAULT_PERIOD_QUANTILES
from tieframe.methods.compare.time_grid import RANGE_SEPARATOR, TimeGrid
from tieframe.model.interactions import INTERACTION_COUNT, drop_continuation_rows
from tieframe.model.network import Network

_BOUND_COUNT = 2


@dataclass(frozen=True)
class Period:
    """A half-open interval in UTC, within the time range of the log."""

    start: datetime
    end: datetime

    @property
    def seconds(self) -> float:
        """The length of the period."""
        return (self.end - self.start).total_seconds()

    def select_events(self, events: pl.DataFrame) -> pl.DataFrame:
        """Return the `events` in this period. A span that overlaps it has one row, at its first instant within it."""
        time = pl.col("time")
        if "end" not in events:
            return events.filter(time >= self.start, time < self.end)
        is_overlapping = (time < self.end) & ((time >= self.start) | (pl.col("end") > self.start))
        return drop_continuation_rows(events).filter(is_overlapping).with_columns(time.clip(self.start))


def resolve_periods(network: Network, grid: TimeGrid, options: CompareOptions) -> tuple[Period, Period]:
    """Return the earlier and the later period. `grid` must have at least two steps unless `options` has a period.

    Raises:
        OptionError: A period is invalid, reversed or empty, or the two overlap or are in the wrong order.
    """
    if options.before is None and options.after is None:
        return _select_default_periods(network, grid)
    before_start, before_end = _parse_period("before", options.before, network)
    after_start, after_end = _parse_period("after", options.after, network)
    if before_end and after_start and before_end > after_start:
        description = f"--before {quote_value(options.before)} and --after {quote_value(options.after)}"
        if before_start and after_end and after_end <= before_start:
            raise OptionError(f"{description} are in the wrong order. Pass the earlier period as --before.")
        raise OptionError(f"{description} overlap, as both bounds are inclusive. End --before earlier.")
    if before_end is None and after_start is None:
        raise OptionError("nothing separates the two periods. Pass the end of --before or the start of --after.")
    before = _clip_period("before", options.before, (before_start, before_end or after_start), network, grid)
    after = _clip_period("after", options.after, (after_start or before_end, after_end), network, grid)
    return before, after


def _parse_period(option_name: str, value: Any, network: Network) -> TimeRange:
    """Parse `FROM..TO` or a pair, in which either bound may be missing, or one time, which is both bounds."""
    if value is None:
        return None, None
    bounds = list(value) if isinstance(value, list | tuple) else str(value).split(RANGE_SEPARATOR)
    if not 0 < len(bounds) <= _BOUND_COUNT:
        raise OptionError(f"--{option_name} {quote_value(value)} is not a period. Expected FROM..TO, as in 2001..2003.")
    provenance = network.provenance

    def parse_bound(bound: object, *, is_end: bool) -> datetime | None:
        """Return the start or the exclusive end of `bound`, or None if it is missing."""
        if bound is None or not str(bound).strip():
            return None
        time_unit = provenance.schema.time_unit
        return parse_time_bound(option_name, bound, provenance.options, network.timeline.kind, time_unit, is_end=is_end)

    start = parse_bound(bounds[0], is_end=False)
    end = parse_bound(bounds[-1], is_end=True)
    if start and end and end <= start:
        raise OptionError(f"--{option_name} {quote_value(value)} ends before it starts. Write the earlier time first.")
    return start, end


def _clip_period(option_name: str, value: object, bounds: TimeRange, network: Network, grid: TimeGrid) -> Period:
    """Return the observed part of `bounds`, or raise `OptionError` if it has no interaction."""
    start, end = bounds
    period = Period(grid.round_up(max(start or grid.start, grid.start)), grid.round_up(min(end or grid.end, grid.end)))
    times = network.event_log.map_chunks(lambda chunk: chunk.select("time", "^end$", "^continued$"))
    if period.start >= period.end or not any(period.select_events(chunk).height for chunk in times):
        subject = f"the default --{option_name}" if value is None else f"--{option_name} {quote_value(value)}"
        log_range = grid.format_range(grid.start, grid.end)
        raise OptionError(f"{subject} has no interaction. The log covers {log_range}. Pass periods that have some.")
    return period


def _select_default_periods(network: Network, grid: TimeGrid) -> tuple[Period, Period]:
    """Return the last two quarters of the interactions, in whole steps of `grid`. Neither is empty."""
    edges = grid.create_edges(grid.start, grid.end, grid.step)
    step_indices = pl.lit(edges).search_sorted(pl.col("time"), "right") - 1

    def count_interactions(chunk: pl.DataFrame) -> pl.DataFrame:
        """Return the `count` of interactions of `chunk` in each `step`."""
        events = drop_continuation_rows(chunk).select(step=step_indices, count=INTERACTION_COUNT)
        return events.group_by("step").sum()

    steps = network.event_log.map_chunks(count_interactions).collect().group_by("step").sum().sort("step")
    if steps.height == 1:  # All events are spans that start together.
        middle = edges[len(edges) // 2]
        return Period(grid.start, middle), Period(middle, grid.end)
    # A step belongs to the period that contains its midpoint on the cumulative scale.
    midpoints = (steps["count"].cum_sum() - steps["count"] / 2) / steps["count"].sum()
    before_index, after_index = (int((midpoints < quantile).sum()) for quantile in DEFAULT_PERIOD_QUANTILES)
    after_index = min(max(after_index, 1), steps.height - 1)
    before_index = min(before_index, after_index - 1)
    before_start, after_start = edges.gather(steps["step"].gather([before_index, after_index]))
    return Period(before_start, after_start), Period(after_start, grid.end)
