"""The ranges of periods that the findings compare."""

from dataclasses import dataclass

import polars as pl

from tieframe.methods.activity import parameters


@dataclass(frozen=True)
class RecentPeriods:
    """The recent periods are the indices from `start` to before `stop`. A period from `stop` on looks incomplete."""

    period_events: pl.Series
    """The number of events in each period of the log."""
    preceding_start: int
    """The start of the periods before `start` that have about as many events as the recent ones."""
    start: int
    midpoint: int
    """The period in which the second half of the recent events begins."""
    stop: int

    @staticmethod
    def from_period_events(period_events: pl.Series) -> "RecentPeriods":
        """Select the last complete periods that hold a quarter of the events, or all if there are too few for a trend.

        >>> recent = RecentPeriods.from_period_events(pl.Series([10] * 12 + [3]))
        >>> recent.preceding_start, recent.start, recent.stop
        (6, 9, 12)
        """
        stop = len(period_events) - _is_last_period_incomplete(period_events)
        remaining_events = period_events.head(stop).cum_sum(reverse=True)

        def find_start(event_count: float) -> int:
            """Return the latest period from which there are `event_count` events, or else the first."""
            return max(int((remaining_events >= event_count).sum()) - 1, 0)

        min_count = parameters.MIN_TREND_PERIOD_COUNT
        start = min(find_start(parameters.RECENT_EVENT_FRACTION * remaining_events[0]), stop - min_count)
        if start < min_count:
            start = 0
        recent_count = remaining_events[start]
        return RecentPeriods(period_events, find_start(2 * recent_count), start, find_start(recent_count / 2), stop)

    @property
    def has_trends(self) -> bool:
        """Whether there are earlier periods to compare the recent ones with."""
        return self.start > 0

    def count_events(self, starts: pl.Series, stop: int) -> pl.Series:
        """Return the number of events from each period of `starts` to before `stop`, or 0 if it is not earlier."""
        totals = pl.concat([pl.Series([0]), self.period_events.cum_sum()])
        return (-totals.gather(starts) + int(totals[stop])).clip(0)


def _is_last_period_incomplete(period_events: pl.Series) -> bool:
    """Return whether the last period has far fewer events than those before it, as when a log ends within it."""
    reference = period_events[:-1].tail(parameters.REFERENCE_PERIOD_COUNT).to_frame("events")
    median = reference.select(pl.median("events")).item() or 0
    return bool(period_events[-1] < parameters.INCOMPLETE_PERIOD_RATIO * median)
