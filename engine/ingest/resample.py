"""`tf.cut`: repeat the last pass of reading, with another snapshot unit or a shorter time range."""

from dataclasses import replace

import polars as pl

from tieframe.core.errors import OptionError
from tieframe.ingest.events.filters import RowDropper, TimeRange, clip_to_time_range, parse_time_range
from tieframe.ingest.events.snapshots import EventTables, assemble_network
from tieframe.ingest.events.threads import add_thread_starts
from tieframe.model.column_mapping import RowKind
from tieframe.model.conversations import THREAD_START_COLUMN
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.model.interactions import drop_continuation_rows
from tieframe.model.network import Network
from tieframe.model.options import ReadOptions, ResampleOptions
from tieframe.model.snapshot_inference import infer_event_timeline
from tieframe.runtime.chunked_table import SpillBuffer
from tieframe.runtime.limits import ResourceLimits


def resample_network(network: Network, resample_options: ResampleOptions) -> Network:
    """Return a network of the same events, in the snapshots and the time range of `resample_options`.

    Raises:
        OptionError: The time range exceeds the one with which `network` was read, or has no interaction.
    """
    provenance = network.provenance
    limits = network.limits.with_options(resample_options.resources)
    time_kind = network.timeline.kind
    options = _merge_options(network, resample_options)
    time_range = parse_time_range(options, time_kind, provenance.schema.time_unit)
    _check_range_is_contained(time_range, parse_time_range(provenance.options, time_kind, provenance.schema.time_unit))
    # `assemble_network` checks the new timeline for gaps.
    diagnostics = Diagnostics(
        diagnostic for diagnostic in provenance.diagnostics if diagnostic.code is not DiagnosticCode.TIMELINE_GAP
    )

    def drop_and_record_rows(chunk: pl.DataFrame, is_dropped: pl.Series, code: DiagnosticCode) -> pl.DataFrame:
        """Drop and count the marked events. They are located by their time, as their input rows are unknown."""
        is_row = all(mapping.row_kind is RowKind.EVENTS for mapping in provenance.column_mappings.values())
        diagnostics.record_rejected_mask(
            code if is_row else DiagnosticCode.EVENT_OUTSIDE_CUT,
            is_dropped.to_numpy(),
            lambda index: f"the event at {chunk['time'][index]}",
        )
        return chunk.filter(~is_dropped)

    events = _clip_events(network.event_log, time_range, drop_and_record_rows, limits)
    singleton_events = _clip_events(
        network.singleton_events, time_range, lambda chunk, is_dropped, _: chunk.filter(~is_dropped), limits
    )
    if not events.row_count:
        raise OptionError("no interaction is in this period. Pass a wider since and until.")
    member_rows = None if network.member_rows is None else SpillBuffer(limits, network.member_rows)
    snapshot = provenance.schema.resolve_snapshot(options.snapshot)
    timeline = infer_event_timeline(snapshot, time_kind, options.timezone, events, limits)
    if provenance.has_snapshot_dependent_events and timeline.name != network.timeline.name:
        diagnostics.add_warning(
            DiagnosticCode.VISITS_NOT_REGROUPED,
            f"Events are still the people at a place in one {network.timeline.name}. To change that, read again.",
        )
    return assemble_network(
        add_thread_starts(EventTables(events, singleton_events, member_rows), limits, provenance.options),
        select_nodes=network.nodes.filter,
        id_count=network.nodes.height,
        vocabulary=network.vocabulary,
        timeline=timeline,
        provenance=replace(provenance, options=options, diagnostics=diagnostics),
        limits=limits,
    ).with_node_table(network.node_table)


def _merge_options(network: Network, resample_options: ResampleOptions) -> ReadOptions:
    """Return the options with which `network` was read, with each bound or snapshot unit that is set replaced."""
    read_options = network.provenance.options
    bounds = {name: value for name, value in resample_options.time_range.to_dict().items() if value is not None}
    snapshot = network.timeline.name if resample_options.snapshot is None else resample_options.snapshot
    return replace(read_options, time_range=replace(read_options.time_range, **bounds), snapshot=snapshot)


def _check_range_is_contained(time_range: TimeRange, original_range: TimeRange) -> None:
    """Raise `OptionError` if `time_range` extends beyond `original_range`, outside which the events are gone."""
    since, until = time_range
    original_since, original_until = original_range
    starts_earlier = since and original_since and since < original_since
    ends_later = until and original_until and until > original_until
    if starts_earlier or ends_later:
        raise OptionError("this period reaches past the network's own since or until. Cut the whole network instead.")


def _clip_events(
    events: SpillBuffer, time_range: TimeRange, drop_rows: RowDropper, limits: ResourceLimits
) -> SpillBuffer:
    """Return the events in `time_range`, with each span as one row, and without thread starts or empty chunks."""
    chunks = (clip_to_time_range(drop_continuation_rows(chunk), time_range, drop_rows) for chunk in events)
    return SpillBuffer(limits, (chunk.drop(THREAD_START_COLUMN, strict=False) for chunk in chunks if chunk.height))
