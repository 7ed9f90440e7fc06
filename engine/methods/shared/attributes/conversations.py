"""Assignment of events to conversations, so that `sql/conversation_uses.sql` can count each conversation once."""

import polars as pl

from tieframe.model.conversations import THREAD_START_COLUMN, compute_thread_snapshots
from tieframe.model.network import Network

_MESSAGE_KEY = pl.struct("time", pl.col("members").list.first())
"""Identifies a mass event that has one row per recipient or per pair."""


class ConversationEncoder:
    """Computes the `step` and the `conversation` of the events of one network."""

    def __init__(self, network: Network) -> None:
        """Estimate the conversation length of `network`, unless it is cached."""
        self._network = network
        self._has_threads = THREAD_START_COLUMN in next(iter(network.event_log))
        has_long_spans = any(chunk["continued"].any() for chunk in network.event_log if "continued" in chunk)
        length = network.conversation.length
        self.length = length if length > 1 or self._has_threads or has_long_spans else None
        """The conversation length in steps, or None if the snapshots are independent trials."""

    def add_columns(self, events: pl.DataFrame) -> pl.DataFrame:
        """Return a chunk of an event log with four more columns.

        Returns:
            `step`, which is that of the start of a known thread, and null in the continuation rows of a span; `trial`,
            the number of its window of `length` steps; `conversation`, a hash of the mass event, or else of the known
            thread, or else of the members; and `is_mass`.
        """
        if self.length is None:
            return events.with_columns(step="snapshot", trial="snapshot", conversation=False, is_mass=False)
        step = pl.lit(self._compute_steps(events))
        if "continued" in events:
            step = pl.when(~pl.col("continued")).then(step)
        conversation = pl.col("members").list.sort().hash()
        if self._has_threads:
            thread_start = pl.col(THREAD_START_COLUMN)
            conversation = pl.when(thread_start.is_null()).then(conversation).otherwise(thread_start.hash())
        mass_keys = self._network.mass_events.select(_MESSAGE_KEY.hash().unique()).to_series()
        events = events.with_columns(step=step, is_mass=_MESSAGE_KEY.hash().is_in(mass_keys.implode()))
        return events.with_columns(
            trial=pl.col("step") // self.length,
            conversation=pl.when("is_mass").then(pl.col("time").hash()).otherwise(conversation),
        )

    def _compute_steps(self, events: pl.DataFrame) -> pl.Series:
        """Return the step of each event. A snapshot with only mass or one-member events joins the step before it."""
        network = self._network
        snapshots = events["snapshot"]
        if self._has_threads and events.height:
            snapshots = compute_thread_snapshots(events, network.timeline, network.limits)
        if self.length == 1:
            return snapshots
        step_starts = network.conversation.steps["snapshot"].slice(1)
        return step_starts.search_sorted(snapshots, side="right").cast(pl.Int32)
