"""The division of the two periods into windows. The variation between windows is the noise that the tests allow for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import polars as pl

from tieframe.methods.compare import parameters
from tieframe.methods.compare.periods import Period
from tieframe.methods.compare.time_grid import Length, TimeGrid
from tieframe.model.conversations import estimate_conversation
from tieframe.model.durations import SECONDS_PER_UNIT
from tieframe.model.interactions import drop_continuation_rows
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable

_MAX_CONVERSATION_SECONDS = SECONDS_PER_UNIT["week"]
"""The cap of `tf_conversation_length`. A window of this length needs no estimate."""


@dataclass(frozen=True)
class Windows:
    """Consecutive windows of one length, numbered from 0 through both periods."""

    before: Period
    after: Period
    length: Length
    table: pl.DataFrame
    """Row i is window i: its `start`, its `seconds`, and `is_after`. A period's last window takes a short remainder."""

    @staticmethod
    def from_length(before: Period, after: Period, length: Length, grid: TimeGrid) -> "Windows":
        """Divide each period into windows of `length`, from its start."""
        tables = []
        for period in (before, after):
            window_count = max(round(period.seconds / length.seconds), 1)
            starts = grid.create_edges(period.start, period.end, length).head(window_count).to_frame("start")
            duration = pl.col("start").shift(-1).fill_null(period.end) - pl.col("start")
            tables.append(
                starts.with_columns(seconds=duration.dt.total_seconds(fractional=True), is_after=period is after)
            )
        return Windows(before, after, length, pl.concat(tables))

    @property
    def before_count(self) -> int:
        """The number of windows of the earlier period."""
        return self.table.height - int(self.table["is_after"].sum())

    def iter_events(self, event_log: ChunkedTable) -> Iterator[pl.DataFrame]:
        """Yield `members`, `sent` and any `weight` of the events in the periods, with their window as `snapshot`."""
        window = pl.lit(self.table["start"]).search_sorted(pl.col("time"), "right").cast(pl.Int32) - 1
        for chunk in event_log:
            events = chunk.select("members", "sent", "time", "^(weight|end|continued)$")
            for period in (self.before, self.after):
                yield period.select_events(events).select("members", "sent", "^weight$", snapshot=window)


def select_windows(network: Network, grid: TimeGrid, before: Period, after: Period) -> Windows:
    """Return the shortest windows that are not too many, and no shorter than a conversation or the log's resolution."""
    shorter_seconds, longer_seconds = sorted((before.seconds, after.seconds))
    log_seconds = (grid.end - grid.start).total_seconds()
    min_seconds = max(
        shorter_seconds / parameters.MAX_SHORTER_PERIOD_WINDOWS,
        longer_seconds / parameters.MAX_LONGER_PERIOD_WINDOWS,
        min(log_seconds / parameters.MAX_WINDOWS_PER_LOG, _MAX_CONVERSATION_SECONDS),
    )
    length = _select_length(min_seconds, grid)
    if length.seconds < _MAX_CONVERSATION_SECONDS:
        length = _select_length(_estimate_conversation_seconds(network, grid, length), grid)
    return Windows.from_length(before, after, length, grid)


def _select_length(min_seconds: float, grid: TimeGrid) -> Length:
    """Return the shortest window of at least `min_seconds`. A coarse resolution divides it evenly."""
    resolution = grid.resolution or Length(1, "second")
    candidates = (Length(*candidate) for candidate in parameters.WINDOW_LENGTHS)
    length = next((candidate for candidate in candidates if candidate.seconds >= min_seconds), None)
    if length and grid.timeline.kind != "step":
        is_fine = resolution.seconds <= min(SECONDS_PER_UNIT["day"], length.seconds / parameters.MIN_GRID_STEPS)
        if is_fine or length.seconds % resolution.seconds == 0:
            return length
    return Length(resolution.unit_count * math.ceil(min_seconds / resolution.seconds), resolution.unit)


def _estimate_conversation_seconds(network: Network, grid: TimeGrid, length: Length) -> int:
    """Return the conversation time in steps of `length`. `Network.conversation` would depend on the snapshots."""
    offset = (pl.col("time") - grid.start).dt.total_seconds()
    events = network.ordinary_network.event_log.map_chunks(
        lambda chunk: drop_continuation_rows(chunk).select(
            "members", "sent", snapshot=(offset // length.seconds).cast(pl.Int32)
        )
    )
    timeline = replace(grid.timeline, unit=length.unit, units_per_snapshot=length.unit_count)
    return estimate_conversation(events, timeline, network.limits).length * length.seconds
