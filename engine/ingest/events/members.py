"""Normalization of each event's members: distinct, sorted with any sender first, and at least two."""

from typing import NamedTuple

import numpy as np
import polars as pl

from tieframe.core.errors import ResourceError
from tieframe.ingest.entities.encoding import MISSING_CODE
from tieframe.ingest.entities.node_mapping import EXCLUSION_CODES, ExclusionReason
from tieframe.ingest.events.context import ROW_COUNT_COLUMN, EventContext, get_row_counts
from tieframe.kernels.arrays import (
    BoolArray,
    IntArray,
    compute_offsets,
    from_lists,
    get_segment_ids,
    is_run_start,
    sort_pairs,
    to_lists,
)
from tieframe.model.diagnostics import DiagnosticCode, RowLocator

# 10,000 members make 50 million pairs: four times those of a 5,000-author paper.
MAX_MEMBERS = 10_000
# The sender of an event that has none. It equals no node and no `MISSING_CODE`.
_NO_SENDER = MISSING_CODE - 1


class _DistinctMembers(NamedTuple):
    """The flattened distinct members of some rows. The other arrays have one entry per row."""

    nodes: IntArray
    member_counts: IntArray
    has_missing_member: BoolArray
    is_sender_missing: BoolArray


def build_member_limit_error(location: str, subject: str, member_count: int) -> ResourceError:
    """Return the error for more than `MAX_MEMBERS` members. `subject` precedes the count: "this event has"."""
    pair_count = member_count * (member_count - 1) // 2
    return ResourceError(
        f"{location}: {subject} {member_count:,} people, which is {pair_count:,} pairs. The limit is "
        f"{MAX_MEMBERS:,} people. Pass --max-members N to drop those larger than N."
    )


def normalize_members(
    chunk: pl.DataFrame, node_by_code: IntArray, context: EventContext
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Replace the provisional codes in `members` by distinct nodes, and count the rows without an interaction.

    Returns:
        The events with an interaction, and those with one member. Neither has the staging columns `origin`, `number`,
        `key`, `exclusion_reason` and `ROW_COUNT_COLUMN`.
    """
    codes, raw_counts = from_lists(chunk["members"])
    nodes = node_by_code.take(codes)
    locate_row = context.make_row_locator(chunk)
    events = chunk.drop("members", "origin", "number", "key", strict=False)
    if not ((raw_counts == 2).all() and chunk["sent"].to_numpy().all()):
        return _split_by_member_count(events, nodes, raw_counts, locate_row, context)

    # Fast path: nearly every (sender, recipient) pair is already normalized, so only the rest take the general path.
    senders = nodes[0::2]
    recipients = nodes[1::2]
    is_valid_pair = (senders != recipients) & (np.minimum(senders, recipients) != MISSING_CODE)
    invalid_indices = np.flatnonzero(~is_valid_pair)
    _, singleton_events = _split_by_member_count(
        events[invalid_indices],
        nodes.reshape(-1, 2)[invalid_indices].ravel(),
        raw_counts[invalid_indices],
        lambda index: locate_row(int(invalid_indices[index])),
        context,
    )
    # Viewed as one int64, both nodes of a pair are filtered in one step.
    valid_nodes = nodes.view(np.int64)[is_valid_pair].view(np.int32)
    members = to_lists(valid_nodes, raw_counts[len(invalid_indices) :])
    events = events.drop("exclusion_reason", strict=False)
    if len(invalid_indices):
        events = events.filter(is_valid_pair)
    return events.with_columns(members=members), singleton_events


def _split_by_member_count(
    events: pl.DataFrame, raw_nodes: IntArray, raw_counts: IntArray, locate_row: RowLocator, context: EventContext
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Do `normalize_members` for any rows, given their flattened members `raw_nodes` and the number in each row."""
    has_sender = events["sent"].to_numpy()
    nodes, member_counts, has_missing_member, is_sender_missing = _deduplicate_members(
        raw_nodes, raw_counts, has_sender
    )
    if "exclusion_reason" in events:
        exclusion_reasons = events["exclusion_reason"].to_numpy()
    else:
        exclusion_reasons = np.zeros(events.height, np.int8)
    row_counts = get_row_counts(events)
    events = events.drop("exclusion_reason", ROW_COUNT_COLUMN, strict=False)
    events = events.with_columns(members=to_lists(nodes, member_counts))
    is_singleton = (member_counts == 1) & ~is_sender_missing
    is_empty = (member_counts == 0) | is_sender_missing
    is_kept = ~is_singleton & ~is_empty
    has_no_exclusion = exclusion_reasons == 0

    def record_rows(code: DiagnosticCode, is_marked: BoolArray) -> None:
        """Count the marked rows under `code`."""
        context.diagnostics.record_rejected_mask(code, is_marked, locate_row, row_counts)

    lacks_recipient = is_singleton & has_missing_member & has_sender
    record_rows(DiagnosticCode.EMPTY_MEMBER, has_no_exclusion & (is_empty | lacks_recipient))
    record_rows(
        DiagnosticCode.SELF_PAIR, has_no_exclusion & is_singleton & has_sender & ~has_missing_member & (raw_counts > 1)
    )
    record_rows(DiagnosticCode.ONE_MEMBER, has_no_exclusion & is_singleton & (~has_sender | (raw_counts == 1)))
    for reason in np.unique(exclusion_reasons[~has_no_exclusion]):
        row_code, member_code = EXCLUSION_CODES[ExclusionReason(reason)]
        record_rows(row_code, (exclusion_reasons == reason) & ~is_kept)
        record_rows(member_code, (exclusion_reasons == reason) & is_kept)

    max_members = context.options.max_members
    if max_members is not None:
        record_rows(DiagnosticCode.TOO_MANY_MEMBERS, is_kept & (member_counts > max_members))
        is_kept &= member_counts <= max_members
    else:
        # An event with a sender has only one interaction per recipient, so it needs no limit.
        is_too_large = ~has_sender & (member_counts > MAX_MEMBERS)
        if is_too_large.any():
            index = int(is_too_large.argmax())
            raise build_member_limit_error(locate_row(index), "this event has", int(member_counts[index]))
    return events.filter(is_kept), events.filter(is_singleton)


def _deduplicate_members(raw_nodes: IntArray, raw_counts: IntArray, has_sender: BoolArray) -> _DistinctMembers:
    """Drop each row's missing and repeated members, and sort the rest by node, after any sender."""
    row_count = len(raw_counts)
    row_indices = get_segment_ids(raw_counts)
    starts_with_sender = has_sender & (raw_counts > 0)
    senders = np.full(row_count, _NO_SENDER, np.int32)
    senders[starts_with_sender] = raw_nodes[compute_offsets(raw_counts)[:-1][starts_with_sender]]
    is_present = raw_nodes != MISSING_CODE
    has_missing_member = np.bincount(row_indices[~is_present], minlength=row_count) > 0
    # The sender has the sort key 0, wherever else it is listed, and any other node has node + 1.
    sort_keys = np.where(raw_nodes == senders[row_indices], 0, raw_nodes + 1)[is_present]
    row_indices, sort_keys = sort_pairs(row_indices[is_present], sort_keys)
    is_first = is_run_start(row_indices, sort_keys)
    row_indices = row_indices[is_first]
    sort_keys = sort_keys[is_first]
    return _DistinctMembers(
        nodes=np.where(sort_keys == 0, senders[row_indices], sort_keys - 1).astype(np.int32),
        member_counts=np.bincount(row_indices, minlength=row_count),
        has_missing_member=has_missing_member,
        is_sender_missing=senders == MISSING_CODE,
    )
