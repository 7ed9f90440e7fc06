"""The second pass: staged rows become events, by a route that depends on what one row represents."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from tieframe.core.errors import InputError, OptionError
from tieframe.ingest.entities.encoding import MISSING_CODE
from tieframe.ingest.events.context import EventContext
from tieframe.ingest.events.filters import filter_by_time
from tieframe.ingest.events.intervals import iter_overlap_events
from tieframe.ingest.events.long_form import group_rows_by_event, group_visits_by_snapshot
from tieframe.ingest.events.members import normalize_members
from tieframe.ingest.events.snapshots import EventTables
from tieframe.kernels.arrays import IntArray
from tieframe.model.column_mapping import RowKind
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.model.input_schema import InputSchema
from tieframe.model.network import EXTRA_COLUMN_PREFIX
from tieframe.model.options import ReadOptions
from tieframe.model.snapshot_inference import infer_snapshot_unit
from tieframe.model.timeline import Timeline
from tieframe.runtime.chunked_table import SpillBuffer

# Warnings can explain why an input has no rows. The error quotes this many, to stay short.
_MAX_QUOTED_WARNINGS = 3


def build_event_tables(
    chunks: Iterator[pl.DataFrame], node_by_code: IntArray, schema: InputSchema, context: EventContext
) -> tuple[EventTables, Timeline | None]:
    """Convert staged chunks to events whose `members` are indices into the node mapping.

    Returns:
        The event tables, and the timeline if it was needed to form the events.

    Raises:
        InputError: No event has an interaction.
    """
    options = context.options
    limits = context.limits
    row_kind = _resolve_row_kind(schema, options)
    member_rows = None if row_kind is RowKind.EVENTS else SpillBuffer(limits)
    chunks = (_drop_zero_weights(chunk, context) for chunk in chunks)
    if row_kind is RowKind.MEMBERS:
        # One row may carry the time of its whole event, so rows are grouped before they are filtered by time.
        chunks = _record_member_rows(chunks, node_by_code, member_rows)
        chunks = filter_by_time(group_rows_by_event(chunks, context), schema, context)
    else:
        chunks = _record_member_rows(filter_by_time(chunks, schema, context), node_by_code, member_rows)

    timeline = None
    if row_kind is RowKind.VISITS and options.within is None:
        visits = SpillBuffer(limits, chunks)
        timeline = _infer_visit_timeline(visits, schema, context)
        chunks = group_visits_by_snapshot(visits.drain_chunks(), timeline, context)
    if row_kind is RowKind.STAYS or options.within is not None:
        events = SpillBuffer(limits, iter_overlap_events(chunks, node_by_code, context))
        singleton_events = SpillBuffer(limits)
    else:
        events, singleton_events = _collect_events(chunks, node_by_code, context)
    if not events.row_count:
        raise build_empty_input_error(list(schema.files), context.diagnostics)
    return EventTables(events, singleton_events, member_rows), timeline


def build_empty_input_error(file_names: Sequence[str], diagnostics: Diagnostics) -> InputError:
    """Return the error for an input without interactions, with a hint that fits the reasons for the dropped rows."""
    input_name = file_names[0] if len(file_names) == 1 else "the input"
    if not diagnostics.rejected_rows:
        warnings = diagnostics.warnings[:_MAX_QUOTED_WARNINGS]
        return InputError(" ".join([f"{input_name} has no rows.", *warnings, "Pass a log with an interaction."]))
    if DiagnosticCode.ISOLATED_VISIT in diagnostics:
        hint = "Pass a longer --snapshot or --within."
    elif DiagnosticCode.ONE_MEMBER in diagnostics:
        hint = (
            "If members are separated by something other than ; or |, pass --list-sep. "
            "If people meet at a place or in a thread, pass --node and --place."
        )
    else:
        hint = "Check the columns and the filters."
    reasons = "; ".join(f"{reason}: {entry['rows']:,}" for reason, entry in diagnostics.rejected_rows.items())
    return InputError(f"{input_name} has no interaction, as every row was dropped ({reasons}). {hint}")


def _resolve_row_kind(schema: InputSchema, options: ReadOptions) -> RowKind:
    """Return the row kind that all files share, and check that --min-overlap and --within apply to it."""
    row_kinds = {mapping.row_kind for mapping in schema.column_mappings.values()}
    if len(row_kinds) > 1:
        raise InputError(f"the inputs mix rows of {' and rows of '.join(sorted(row_kinds))}. Read them separately.")
    row_kind = row_kinds.pop()
    if options.min_overlap and row_kind is not RowKind.STAYS:
        raise OptionError("--min-overlap is for stays. Pass --node, --place, --start and --end, or use --where.")
    if options.within is not None and row_kind is not RowKind.VISITS:
        raise OptionError("--within is for visits, which have no end. Pass --node, --place and --time.")
    return row_kind


def _drop_zero_weights(chunk: pl.DataFrame, context: EventContext) -> pl.DataFrame:
    """Drop and count the rows whose `weight` is 0."""
    if "weight" not in chunk:
        return chunk
    return context.drop_rows(chunk, chunk["weight"] == 0, DiagnosticCode.ZERO_WEIGHT)


def _record_member_rows(
    chunks: Iterable[pl.DataFrame], node_by_code: IntArray, member_rows: SpillBuffer | None
) -> Iterator[pl.DataFrame]:
    """Yield `chunks`, and append each row's `node` and extra columns to `member_rows`, if that is not None."""
    for chunk in chunks:
        if member_rows is not None:
            nodes = node_by_code[chunk["members"].list.first().to_numpy()]
            extra_columns = pl.selectors.starts_with(EXTRA_COLUMN_PREFIX)
            member_rows.append(chunk.select(extra_columns, node=nodes).filter(nodes != MISSING_CODE))
        yield chunk


def _infer_visit_timeline(visits: SpillBuffer, schema: InputSchema, context: EventContext) -> Timeline:
    """Infer the timeline whose snapshots group `visits` into events, and warn that they do."""
    if not visits.row_count:
        raise build_empty_input_error(list(schema.files), context.diagnostics)
    options = context.options
    snapshot = schema.resolve_snapshot(options.snapshot)
    timeline = infer_snapshot_unit(snapshot, schema.time_kind, options.timezone, visits, context.limits)
    context.diagnostics.add_warning(
        DiagnosticCode.VISITS_GROUPED_BY_SNAPSHOT,
        f"People interact if they are at one place in one snapshot ({timeline.name}). "
        "To ask for less time between them, give such as --within '1 hour'.",
    )
    return timeline


def _collect_events(
    chunks: Iterable[pl.DataFrame], node_by_code: IntArray, context: EventContext
) -> tuple[SpillBuffer, SpillBuffer]:
    """Normalize the members of each chunk, and return the events with an interaction and those with one member."""
    events = SpillBuffer(context.limits)
    singleton_events = SpillBuffer(context.limits)
    for chunk in chunks:
        event_chunk, singleton_chunk = normalize_members(chunk, node_by_code, context)
        if event_chunk.height:
            events.append(event_chunk)
        if singleton_chunk.height:
            singleton_events.append(singleton_chunk)
    return events, singleton_events
