"""The last pass: nodes get dense codes, events get their snapshots, and both become a network."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

import polars as pl

from tieframe.core.errors import ResourceError
from tieframe.kernels.arrays import flatten_lists, get_list_lengths, to_lists
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.model.interactions import INTERACTION_COUNT
from tieframe.model.meetings import BYTES_PER_INTERACTION
from tieframe.model.network import Network, NetworkCounts
from tieframe.model.provenance import Provenance
from tieframe.model.timeline import MAX_SNAPSHOTS, Timeline
from tieframe.runtime import memory
from tieframe.runtime.chunked_table import SpillBuffer
from tieframe.runtime.executor import map_in_threads
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.progress import track_iterable
from tieframe.runtime.session import Session

MAX_SNAPSHOTS_PER_SPAN = 10_000_000

# A gap suggests wrong times if it is long, both in snapshots and relative to the timeline, and few events lie beyond.
_MIN_GAP_SNAPSHOTS = 10
_MAX_TIMELINE_TO_GAP_RATIO = 3
_MAX_OUTLIER_FRACTION = 0.1


class EventTables(NamedTuple):
    """The tables of a network before nodes are numbered densely and snapshots are assigned."""

    events: SpillBuffer
    """The events with an interaction."""
    singleton_events: SpillBuffer
    """The events with one member."""
    member_rows: SpillBuffer | None
    """For an input with one node per row: each row's `node` and extra columns."""


def assemble_network(
    tables: EventTables,
    *,
    select_nodes: Callable[[pl.Series], pl.DataFrame],
    id_count: int,
    vocabulary: pl.Series,
    timeline: Timeline,
    provenance: Provenance,
    limits: ResourceLimits,
    transform_chunk: Callable[[pl.DataFrame], pl.DataFrame] = lambda events: events,
) -> Network:
    """Build a network whose nodes are the ids that have an interaction.

    Args:
        tables: The events, whose members are below `id_count`. The tables are drained.
        select_nodes: Returns the node table, given a mask over all ids.
        id_count: The number of ids, including those without an interaction.
        vocabulary: The name of each attribute code.
        timeline: The snapshot unit. Its range is fitted to the events.
        provenance: The record of the read, which receives any warning about a gap in time.
        limits: The resources of this pass, and of the network.
        transform_chunk: Applied to each chunk of events before its snapshots are assigned.
    """
    is_node = pl.repeat(False, id_count, eager=True)
    for chunk in tables.events:
        is_node.scatter(flatten_lists(chunk["members"]), True)
    node_by_id = pl.select(pl.when(is_node).then(is_node.cum_sum().cast(pl.Int32) - 1)).to_series()
    timeline = timeline.fit_to_events(limits, tables.events)

    def finalize_chunk(chunk: pl.DataFrame) -> list[pl.DataFrame]:
        """Recode the members of `chunk`, dropping the events of ids that are no nodes, and assign its snapshots."""
        if node_by_id.has_nulls():
            members = to_lists(node_by_id.gather(flatten_lists(chunk["members"])), get_list_lengths(chunk["members"]))
            chunk = chunk.with_columns(members=members).filter(members.list.first().is_not_null())
        return list(_assign_snapshots(transform_chunk(chunk), timeline, limits))

    def finalize_table(table: SpillBuffer) -> SpillBuffer:
        """Drain `table` through `finalize_chunk`, in threads."""
        chunks = track_iterable(table.drain_chunks(), table.row_count, len)
        return SpillBuffer(limits, chain.from_iterable(map_in_threads(finalize_chunk, chunks, limits.thread_count)))

    events = finalize_table(tables.events)
    singleton_events = finalize_table(tables.singleton_events)
    member_rows = None
    if tables.member_rows is not None:
        recoded_chunks = (
            chunk.with_columns(node=node_by_id.gather(chunk["node"])).drop_nulls("node")
            for chunk in tables.member_rows.drain_chunks()
        )
        member_rows = SpillBuffer(limits, recoded_chunks)

    chunk_counts = events.map_chunks(lambda chunk: chunk["snapshot"].value_counts()).collect()
    snapshot_counts = chunk_counts.group_by("snapshot").sum().sort("snapshot")
    _warn_about_gap(snapshot_counts, timeline, limits, provenance.diagnostics)
    counts = NetworkCounts(
        rows=provenance.row_count,
        events=events.row_count,
        nodes=int(is_node.sum()),
        interactions=sum(chunk.select(INTERACTION_COUNT.sum()).item() for chunk in events),
        snapshots=timeline.snapshot_count,
        non_empty_snapshots=snapshot_counts.height,
        attributes=len(vocabulary),
    )
    nodes = select_nodes(is_node).rechunk()
    return Network(nodes, vocabulary, events, singleton_events, member_rows, timeline, counts, provenance, limits)


def _assign_snapshots(events: pl.DataFrame, timeline: Timeline, limits: ResourceLimits) -> Iterator[pl.DataFrame]:
    """Yield `events` with their first `snapshot`, then a `continued` copy of each span per further snapshot."""
    # Only an event with one member can lie outside the timeline.
    ranges = timeline.compute_snapshot_ranges(limits, events).select(pl.all().clip(-MAX_SNAPSHOTS, MAX_SNAPSHOTS))
    events = events.with_columns(snapshot=ranges["first"].cast(pl.Int32))
    if "end" in events:
        events = events.with_columns(continued=False)
    span_lengths = ranges["last"] - ranges["first"] + 1
    oversized_spans = events.filter(span_lengths > MAX_SNAPSHOTS_PER_SPAN)
    if oversized_spans.height:
        start, end = (timeline.decode_times(oversized_spans[name])[0] for name in ("time", "end"))
        raise ResourceError(
            f"the span from {start} to {end} touches over {MAX_SNAPSHOTS_PER_SPAN:,} snapshots, the limit. "
            "Pass a longer --snapshot, or --since and --until."
        )
    yield events
    is_continued = span_lengths > 1
    spans = events.filter(is_continued)
    if spans.height:
        yield from _iter_continuations(spans, span_lengths.filter(is_continued), timeline, limits)


def _iter_continuations(
    spans: pl.DataFrame, span_lengths: pl.Series, timeline: Timeline, limits: ResourceLimits
) -> Iterator[pl.DataFrame]:
    """Yield a copy of each span for every snapshot after its first, or raise if the copies would not fit in memory."""
    added_interaction_count = int((spans.select(INTERACTION_COUNT).to_series() * (span_lengths - 1.0)).sum())
    memory.require_memory(
        limits,
        BYTES_PER_INTERACTION * added_interaction_count,
        f"spans count in each {timeline.name} that they touch, and those {added_interaction_count:,} more interactions",
        "Pass a longer --snapshot, --since and --until",
    )
    query = f"""
        SELECT row, (snapshot_number - ({timeline.first_snapshot_number}))::INTEGER AS snapshot
        FROM tf_spans('spans', '{timeline.unit}', {timeline.units_per_snapshot}, {timeline.timezone_sql})
        WHERE continued
    """
    with Session(limits) as session:
        session.register_tables(spans=spans.select("end", start="time").with_row_index("row"))
        for continuations in session.iter_batches(query, limits.batch_rows):
            yield spans[continuations["row"]].with_columns(continuations["snapshot"], continued=True)


def _warn_about_gap(
    snapshot_counts: pl.DataFrame, timeline: Timeline, limits: ResourceLimits, diagnostics: Diagnostics
) -> None:
    """Warn if a few events lie far from all others, given the event `count` of each non-empty `snapshot`, in order."""
    gaps = snapshot_counts["snapshot"].diff().fill_null(0)
    gap_index = gaps.arg_max() or 0
    count_before = int(snapshot_counts["count"][:gap_index].sum())
    count_after = int(snapshot_counts["count"][gap_index:].sum())
    outlier_count = min(count_before, count_after)
    if gaps[gap_index] < max(timeline.snapshot_count / _MAX_TIMELINE_TO_GAP_RATIO, _MIN_GAP_SNAPSHOTS):
        return
    if outlier_count > _MAX_OUTLIER_FRACTION * (count_before + count_after):
        return
    start, end = timeline.decode_snapshots(limits, snapshot_counts["snapshot"][gap_index - 1 : gap_index + 1])
    side, option = ("before", "--since") if count_before < count_after else ("after", "--until")
    diagnostics.add_warning(
        DiagnosticCode.TIMELINE_GAP,
        f"There is a gap from {start} to {end}, with only {outlier_count:,} events {side} it. "
        f"If their times are wrong, cut them with {option}.",
    )
