"""Expands integer-coded events into their pairwise interactions."""

from collections.abc import Iterator

import polars as pl

from tieframe.kernels.arrays import flatten_lists
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.session import Session

_MEMBER_COUNT = pl.col("members").list.len().cast(pl.Int64)
INTERACTION_COUNT = pl.when("sent").then(_MEMBER_COUNT - 1).otherwise(_MEMBER_COUNT * (_MEMBER_COUNT - 1) // 2)
"""The number of interactions of an event: one per recipient if it has a sender, and else one per pair of members."""


def iter_member_pairs(events: pl.DataFrame, limits: ResourceLimits) -> Iterator[pl.DataFrame]:
    """Yield chunks with one row per interaction: `row` (the index in `events`), `source`, `target` and `directed`."""
    members = flatten_lists(events["members"])
    events = events.select("members", row=pl.int_range(pl.len(), dtype=pl.UInt32), has_sender="sent")
    if len(members) == 2 * events.height:  # Every event has exactly two members.
        yield events.select(
            "row", source=members.gather_every(2), target=members.gather_every(2, offset=1), directed="has_sender"
        )
        return
    with Session(limits) as session:
        session.register_tables(events=events)
        yield from session.iter_batches("FROM tf_member_pairs('events')", limits.batch_rows)


def iter_interactions(events: pl.DataFrame, limits: ResourceLimits) -> Iterator[pl.DataFrame]:
    """Yield the chunks of `iter_member_pairs` with each event's `snapshot`, and its `weight` if the input has one."""
    for pairs in iter_member_pairs(events, limits):
        yield pairs.hstack(events.select("snapshot", "^weight$")[pairs["row"]])


def drop_continuation_rows(events: pl.DataFrame) -> pl.DataFrame:
    """Keep only the first row of each span, which the event log repeats for every snapshot that it overlaps."""
    return events.filter(~pl.col("continued")) if "continued" in events else events
