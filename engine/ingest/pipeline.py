"""`tf.read`: discover -> read -> stage -> infer schema -> resolve entities -> build events.

The first pass streams the readers' batches into a staging table of provisional integer codes. The schema and the
nodes depend on all rows, so they are resolved next. The second pass turns the staged rows into events.
"""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from tieframe.core.errors import translate_disk_full_error
from tieframe.core.paths import find_existing_files
from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.entities.bipartite import add_kind_column, offset_target_codes, split_index_by_kind
from tieframe.ingest.entities.node_mapping import NodeMapping, build_node_mapping
from tieframe.ingest.events.construction import build_empty_input_error, build_event_tables
from tieframe.ingest.events.deduplication import deduplicate_records
from tieframe.ingest.events.filters import filter_members, filter_node_table
from tieframe.ingest.events.identical_rows import record_identical_rows
from tieframe.ingest.events.mirrors import drop_mirrored_rows, find_mirrored_origins
from tieframe.ingest.events.snapshots import assemble_network
from tieframe.ingest.events.threads import add_thread_role, add_thread_starts
from tieframe.ingest.inference.direction import infer_is_directed, may_be_undirected
from tieframe.ingest.inference.layout_cache import LayoutCache
from tieframe.ingest.inference.missing_time import check_files_without_time
from tieframe.ingest.inference.text_encoding import report_legacy_encodings
from tieframe.ingest.inference.time_schemas import infer_time_kind, infer_time_schemas
from tieframe.ingest.inference.timestamps import validate_timezone
from tieframe.ingest.node_attributes import add_node_attributes, build_node_table
from tieframe.ingest.readers.query import find_referenced_files
from tieframe.ingest.side_inputs import add_graph_nodes, read_side_tables
from tieframe.ingest.side_outputs import SideOutputCollector
from tieframe.ingest.sources import InputSources, discover_sources, iter_batches
from tieframe.ingest.staging import StagingTable
from tieframe.model.durations import parse_duration_microseconds, parse_snapshot
from tieframe.model.input_schema import FileSchema, InputSchema, TimeSchema
from tieframe.model.network import Network
from tieframe.model.options import ReadOptions
from tieframe.model.provenance import Provenance
from tieframe.model.snapshot_inference import infer_event_timeline
from tieframe.runtime.chunked_table import coalesce_chunks
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.progress import ProgressTask, track_iterable, track_task

logger = logging.getLogger(__name__)

# The second pass holds several transformed copies of a chunk, so a chunk takes only a fraction of a batch's bytes.
_CHUNKS_PER_BATCH = 3


def read_network(data: Any, options: ReadOptions) -> Network:
    """Read `data`, one or several paths, globs or tables, into a network."""
    _validate_options(options)
    context = ReadContext(options, ResourceLimits.from_system().with_options(options.resources))
    collector = SideOutputCollector()
    timings: dict[str, float] = {}
    with translate_disk_full_error(), track_task("reading", timings) as progress:
        sources = discover_sources(data, context, collector.diagnostics)
        layouts = LayoutCache(options, collector.diagnostics)
        batches = read_batches(sources, context, layouts, collector)
        staging = stage_batches(_report_progress(batches, sources, progress), context, layouts, collector, timings)
        record_identical_rows(staging.staged_chunks, staging.build_event_context())
        schema = infer_schema(staging, sources, collector)
        node_mapping = resolve_entities(staging, collector, schema)
        schema = replace(schema, side_tables=node_mapping.side_table_schemas)
        report_legacy_encodings(
            collector.encodings, collector.legacy_words, node_mapping.node_attributes, collector.diagnostics
        )
        provenance = _build_provenance(sources, staging, schema, node_mapping, collector)
        return build_events(staging, node_mapping, provenance)


def read_batches(
    sources: InputSources, context: ReadContext, layouts: LayoutCache, collector: SideOutputCollector
) -> Iterator[Batch]:
    """Return a lazy stream of the readers' batches, with duplicate and deleted papers marked as rejected."""
    return deduplicate_records(iter_batches(sources, context, collector), context, layouts, collector)


def stage_batches(
    batches: Iterable[Batch],
    context: ReadContext,
    layouts: LayoutCache,
    collector: SideOutputCollector,
    timings: dict[str, float],
) -> StagingTable:
    """Filter and encode all batches into a staging table, or raise `InputError` if no row remains."""
    side_tables = read_side_tables(context, collector)
    staging = StagingTable(context, side_tables, layouts, collector, timings)
    for batch in batches:
        if not staging.input_row_count:
            # --where may name an attribute of the first graph's nodes.
            staging.side_tables = add_graph_nodes(side_tables, context, collector)
        staging.stage_batch(batch)
    staging.side_tables = add_graph_nodes(side_tables, context, collector)
    if not staging.staged_chunks.row_count:
        raise build_empty_input_error(list(staging.column_mappings), collector.diagnostics)
    staging.check_ignored_columns()
    return staging


def infer_schema(staging: StagingTable, sources: InputSources, collector: SideOutputCollector) -> InputSchema:
    """Make the inferences that depend on all rows, and combine them with those of the readers.

    The direction is left to `build_events`, as it depends on the resolved pairs.
    """
    has_weights = staging.weight_parser.is_weight_column()
    column_mappings = staging.resolve_column_mappings(has_weights=has_weights)
    check_files_without_time(column_mappings, staging.context.options, staging.diagnostics)
    id_list_syntaxes = staging.resolve_id_lists()
    time_kind = infer_time_kind(staging.timestamp_parsers)
    time_schemas = infer_time_schemas(staging.timestamp_parsers)
    files = {
        file_name: FileSchema(
            format=collector.formats[file_name],
            dialect=collector.dialects.get(file_name),
            columns=mapping,
            time=time_schemas.get(file_name, TimeSchema()),
            list_syntaxes=staging.list_syntaxes.get(file_name, {}),
            column_roles=staging.list_column_roles(file_name, mapping),
        )
        for file_name, mapping in column_mappings.items()
    }
    roles = {role for mapping in column_mappings.values() for role in mapping.to_dict()}
    schema = InputSchema(
        files=files,
        formats=tuple(
            dict.fromkeys([*sources.list_format_names(staging.context.options), *collector.formats.values()])
        ),
        encodings=dict(collector.encodings),
        column_options=staging.get_column_options(next(iter(column_mappings.values()))),
        time_kind=time_kind,
        time_unit=next(iter(time_schemas.values())).unit,
        has_weights=has_weights,
        attribute_roles=tuple(role for role in ("tags", "text") if role in roles),
        id_list_syntaxes=id_list_syntaxes,
        mailing_lists=collector.mailing_lists,
    )
    logger.info(
        "Inferred formats=%s, time_kind=%s, time_unit=%s, has_weights=%s, attribute_roles=%s",
        schema.formats,
        schema.time_kind,
        schema.time_unit,
        schema.has_weights,
        schema.attribute_roles,
    )
    return schema


def resolve_entities(staging: StagingTable, collector: SideOutputCollector, schema: InputSchema) -> NodeMapping:
    """Map the provisional id codes to nodes: merge spellings, and apply --aliases, --exclude, --keep and --nodes."""
    id_index = staging.id_collector.build_index(collector.node_labels, collector.id_aliases, collector.author_links)
    options = staging.context.options
    kinds = None
    if options.bipartite:
        mapping = next(iter(staging.column_mappings.values()))
        kinds = (str(mapping.source), str(mapping.target))
        member_chunks = (staging.expand_id_lists(chunk)["members"] for chunk in staging.staged_chunks)
        id_index = split_index_by_kind(id_index, member_chunks, kinds, collector.bot_ids)
    node_mapping = build_node_mapping(id_index, staging.side_tables, collector.bot_ids, collector.diagnostics)
    node_mapping = add_node_attributes(node_mapping, staging.side_tables, schema, options)
    return node_mapping if kinds is None else add_kind_column(node_mapping, kinds)


def build_events(staging: StagingTable, node_mapping: NodeMapping, provenance: Provenance) -> Network:
    """Consume the staged rows, and return the network of their events, with attributes and snapshots."""
    options = provenance.options
    limits = staging.context.limits
    schema = provenance.schema
    event_context = staging.build_event_context()
    mirrored_origins = _find_mirrored_origins(staging, schema)
    chunks = track_iterable(staging.drain_chunks(schema), staging.staged_chunks.row_count, len)
    chunks = coalesce_chunks(chunks, limits.batch_bytes // _CHUNKS_PER_BATCH)
    if mirrored_origins:
        chunks = (
            drop_mirrored_rows(chunk, mirrored_origins, node_mapping.node_by_code, event_context) for chunk in chunks
        )
    chunks = map(staging.expand_id_lists, chunks)
    if options.bipartite:
        code_count = len(staging.id_collector.encoder.get_dictionary())
        chunks = (chunk.with_columns(members=offset_target_codes(chunk["members"], code_count)) for chunk in chunks)
    chunks = (filter_members(chunk, node_mapping, event_context) for chunk in chunks)
    tables, timeline = build_event_tables(chunks, node_mapping.node_by_code, schema, event_context)

    is_directed = infer_is_directed(staging.declared_directions, tables.events, options, provenance.diagnostics)
    logger.info("Inferred is_directed=%s", is_directed)
    with track_task("words", provenance.timings):
        vocabulary = staging.attribute_encoder.build_vocabulary()
    if timeline is None:
        snapshot = schema.resolve_snapshot(options.snapshot)
        timeline = infer_event_timeline(snapshot, schema.time_kind, options.timezone, tables.events, limits)
    tables = add_thread_starts(tables, limits, options)
    schema = add_thread_role(schema, tables, options)
    network = assemble_network(
        tables,
        select_nodes=partial(node_mapping.select_nodes, staging.id_collector.encoder, provenance.diagnostics),
        id_count=node_mapping.node_attributes.height,
        vocabulary=vocabulary.names,
        timeline=timeline,
        provenance=replace(provenance, schema=replace(schema, is_directed=is_directed), tag_codes=vocabulary.tag_codes),
        limits=limits,
        transform_chunk=vocabulary.resolve_attributes,
    )
    network = network.with_node_table(build_node_table(node_mapping, network.nodes))
    return replace(network, node_table=filter_node_table(network.node_table, event_context))


def _find_mirrored_origins(staging: StagingTable, schema: InputSchema) -> set[int]:
    """Return the `origin` codes of the files that list every pair in both orders, if the pairs may be undirected."""
    options = staging.context.options
    has_pairs = all(mapping.source for mapping in schema.column_mappings.values()) and not schema.id_list_syntaxes
    is_undirected = may_be_undirected(staging.declared_directions, options) and not options.bipartite
    return (
        find_mirrored_origins(staging.staged_chunks)
        if has_pairs and is_undirected and not options.keep_repeats
        else set()
    )


def _validate_options(options: ReadOptions) -> None:
    """Raise `OptionError` for an invalid option now, rather than after a long read."""
    validate_timezone(options.timezone)
    parse_duration_microseconds(options.min_overlap, "--min-overlap")
    parse_duration_microseconds(options.within, "--within")
    parse_snapshot(options.snapshot)


def _report_progress(batches: Iterable[Batch], sources: InputSources, progress: ProgressTask) -> Iterator[Batch]:
    """Yield `batches`, and show the fraction of bytes and the number of rows read in `progress`."""
    progress.get_fraction_done = sources.compute_fraction_read
    row_count = 0
    for batch in batches:
        yield batch
        row_count += batch.rows.height
        progress.detail = f"{row_count:,} rows"
    progress.get_fraction_done = lambda: 1


def _build_provenance(
    sources: InputSources,
    staging: StagingTable,
    schema: InputSchema,
    node_mapping: NodeMapping,
    collector: SideOutputCollector,
) -> Provenance:
    """Build the record of the read, without `tag_codes`, which depend on the vocabulary."""
    options = staging.context.options
    return Provenance(
        options=options,
        schema=schema,
        files=sources.list_input_files(),
        auxiliary_files=[*find_existing_files(options.get_path_values()), *find_referenced_files(options.query)],
        row_count=staging.input_row_count + collector.dropped_row_count,
        diagnostics=staging.diagnostics,
        timings=staging.timings,
        entity_resolution=node_mapping.metadata,
        merged_names=node_mapping.merged_ids,
    )
