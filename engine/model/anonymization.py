"""Anonymous copies of a network.

A copy is built from an allowlist of what identifies no node, so anything that is not listed here is dropped.
"""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, Literal, get_origin

import polars as pl

from tieframe.core.command_options import AnonymizationOptions
from tieframe.core.errors import OptionError
from tieframe.core.options import OptionValues, format_flag
from tieframe.core.paths import expand_user_path
from tieframe.kernels.arrays import decode_lists
from tieframe.model.column_lookup import to_group_labels
from tieframe.model.conversations import THREAD_START_COLUMN
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.model.direction import has_reciprocated_pair, select_endpoints
from tieframe.model.event_sorting import iter_sorted_events
from tieframe.model.input_schema import FileSchema, InputSchema
from tieframe.model.mass_events import MAX_ALWAYS_ORDINARY_SIZE
from tieframe.model.network import EXTRA_COLUMN_PREFIX, NODE_COLUMN_PREFIX, Network, recode_lists
from tieframe.model.node_table import NodeHistory, NodeTable
from tieframe.model.options import ReadOptions
from tieframe.model.provenance import Provenance
from tieframe.model.pseudonyms import PseudonymPrefix, PseudonymRegistry, merge_keys
from tieframe.runtime.chunked_table import ChunkedTable, SpillBuffer
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.session import Session

REDACTED = "(withheld)"
_RETAINED_EVENT_COLUMNS = (
    "members",
    "sent",
    "snapshot",
    "time",
    "end",
    "continued",
    "weight",
    "attributes",
    THREAD_START_COLUMN,
)
# Text options that can hold nothing from the input but a column name that the user typed.
_NON_IDENTIFYING_OPTIONS = {
    "since",
    "until",
    "format",
    "within",
    "min_overlap",
    "language",
    "snapshot",
    "timezone",
    "time_unit",
    "encoding",
    "percentiles",
    "algorithms",
    "window",
    "skip",
    "by",
    "truth_from",
}
# Warnings that quote no name from the input.
_NON_IDENTIFYING_WARNINGS = {
    DiagnosticCode.TIMELINE_GAP,
    DiagnosticCode.OPEN_SPANS,
    DiagnosticCode.VISITS_GROUPED_BY_SNAPSHOT,
    DiagnosticCode.VISITS_NOT_REGROUPED,
    DiagnosticCode.INCOMPLETE_NODE_TABLE,
    DiagnosticCode.UNDIRECTED_PAIRS,
}
_ID_ORDER_CAUSE = "Which of two people is the source follows the order of their ids in the input"
_REORIENTED_WARNING = f"{_ID_ORDER_CAUSE}. To hide that order, the source is now the one with the lower pseudonym."
_ID_ORDER_LEAK_WARNING = (
    f"{_ID_ORDER_CAUSE}, so these results give that order away. If it has no meaning, read each pair as --members."
)

# Direction follows id order if the fraction of ascending pairs deviates from one half by more than this minimum, and
# by more than three standard errors of a fair coin. Fewer pairs give no evidence.
_MIN_ORDER_BIAS = 0.1
_MIN_ORDER_BIAS_STANDARD_ERRORS = 3
_MIN_PAIRS_FOR_ORDER_TEST = 20
# If no more than this fraction of the nodes are both source and target, the pairs are nearly bipartite.
_MAX_BIPARTITE_OVERLAP = 0.25
_EVENT_NUMBER_COLUMN = "~number"


def merge_anonymization_options(*option_groups: AnonymizationOptions) -> AnonymizationOptions:
    """Return the union of the switches in `option_groups`, with the last `key` as an absolute path.

    Raises:
        OptionError: An option is set without --anonymize.
    """
    values = {
        name: value
        for options in option_groups
        for name, value in asdict(options).items()
        if value not in (None, False)
    }
    if values and "anonymize" not in values:
        raise OptionError(f"{format_flag(min(values))} is for anonymous results. Pass --anonymize too, or omit it.")
    if "key" in values:
        values["key"] = expand_user_path(values["key"]).absolute()
    return AnonymizationOptions(**values)


@dataclass(frozen=True)
class PseudonymizedOptions:
    """Replacements for those of a method's option values that identify nodes."""

    values: dict[str, Any] = field(default_factory=dict)
    """The new values, by option name."""
    notes: list[str] = field(default_factory=list)


def build_option_redactions(options: OptionValues) -> dict[str, str]:
    """Return a placeholder for each option that is set and may hold names. Numbers, switches and choices cannot."""
    return {
        option.name: REDACTED
        for option, value in options.iter_values()
        if value is not None
        and option.rules.value_type not in (int, float, bool)
        and get_origin(option.annotation) is not Literal
        and option.name not in _NON_IDENTIFYING_OPTIONS
    }


def sort_out_of_core(table: ChunkedTable, order_by: str, limits: ResourceLimits) -> Iterator[pl.DataFrame]:
    """Yield the chunks of `table` stably sorted by the SQL clause `order_by`. The table need not fit in memory."""
    numbered_table = SpillBuffer(limits)
    schema = pl.Schema()
    for chunk in table:
        offset = numbered_table.row_count
        numbered_table.append(chunk.with_columns(tf_row=pl.int_range(offset, offset + chunk.height)))
        schema = chunk.schema
    query = f"SELECT * EXCLUDE tf_row FROM unsorted ORDER BY {order_by}, tf_row"
    with Session(limits) as session:
        for chunk in session.register_tables(unsorted=numbered_table).iter_batches(query, limits.batch_rows):
            yield chunk.cast(schema)


@dataclass(frozen=True)
class Pseudonymizer:
    """The pseudonyms of one network's nodes, attributes and groups, and the copies of the network that use them."""

    original_network: Network
    node_ids: pl.Series
    """The id of each node code, as the text that the key stores."""
    anonymization_options: AnonymizationOptions
    _key_parts: list[pl.DataFrame] = field(default_factory=list, init=False, repr=False)

    @cached_property
    def node_pseudonyms(self) -> pl.DataFrame:
        """One key row per node code."""
        labels = self.original_network.nodes.get_column("label", default=None)
        return self.assign_pseudonyms(PseudonymPrefix.NODE, self.node_ids, labels)

    @cached_property
    def attribute_pseudonyms(self) -> pl.Series:
        """The pseudonym of each attribute code. With --keep-tags, a tag keeps its name."""
        names = self.original_network.vocabulary.cast(pl.String)
        codes = pl.int_range(len(names), dtype=pl.Int32, eager=True)
        if self.anonymization_options.keep_tags:
            codes = codes.filter(~codes.is_in(self.original_network.provenance.tag_codes.cast(pl.Int32).implode()))
        pseudonyms = self.assign_pseudonyms(PseudonymPrefix.ATTRIBUTE, names.gather(codes))["pseudonym"]
        return names.clone().scatter(codes, pseudonyms)

    @cached_property
    def file_pseudonyms(self) -> pl.Series:
        """The pseudonym of each input file."""
        names = pl.Series([file.name for file in self.original_network.provenance.files], dtype=pl.String)
        return self.assign_pseudonyms(PseudonymPrefix.INPUT_FILE, names)["pseudonym"]

    def assign_pseudonyms(
        self, prefix: PseudonymPrefix, originals: pl.Series, labels: pl.Series | None = None
    ) -> pl.DataFrame:
        """Return the rows of `PseudonymRegistry.assign_pseudonyms`, and include them in the result of `build_key`."""
        rows = self.original_network.provenance.pseudonym_registry.assign_pseudonyms(prefix, originals, labels)
        self._key_parts.append(rows)
        return rows

    def build_key(self) -> pl.DataFrame:
        """Return the key of the network's nodes, attributes and files, and of all else that has been pseudonymized."""
        _ = self.node_pseudonyms, self.attribute_pseudonyms, self.file_pseudonyms
        return merge_keys(*self._key_parts)

    def build_pseudonym_mapping(
        self, prefix: PseudonymPrefix, values: pl.Series, *, keep_original: bool = False
    ) -> pl.DataFrame:
        """Return one row per distinct `original` in `values`, sorted, with its `pseudonym`."""
        originals = values.drop_nulls().unique().sort()
        pseudonyms = originals if keep_original else self.assign_pseudonyms(prefix, originals)["pseudonym"]
        return pl.DataFrame({"pseudonym": pseudonyms, "original": originals})

    def build_group_pseudonyms(self, by: str) -> pl.DataFrame:
        """Return the pseudonym mapping of the values of the --by column. Times and weights keep their values."""
        network = self.original_network
        column = network.resolve_column(by, "--by")
        values = network.get_node_groups(column)
        if values is None:
            chunks = chain(*self._event_tables, network.member_rows or ())
            values = pl.concat(network.get_event_groups(chunk, column).unique() for chunk in chunks if column in chunk)
        elif node_table := network.node_table:
            name = column.removeprefix(NODE_COLUMN_PREFIX)
            tables = [node_table.rows, node_table.history.periods] if node_table.history else [node_table.rows]
            values = pl.concat([values, *(to_group_labels(table[name]) for table in tables if name in table)])
        may_identify = column.startswith((EXTRA_COLUMN_PREFIX, NODE_COLUMN_PREFIX))
        keep_original = self.anonymization_options.keep_groups or not may_identify
        return self.build_pseudonym_mapping(PseudonymPrefix.GROUP, values, keep_original=keep_original)

    def build_analysis_network(self, by: str | None = None, *, keep_direction: bool = False) -> Network:
        """Return the anonymous copy on which methods run, with pseudonyms for the --by column `by`.

        Nodes and events keep their codes, so every random draw, and hence every result, equals that of the original.
        The codes follow the order of the original ids, so the caller must hide that order in any table it publishes.
        `keep_direction` states that the results depend on which member of a pair is first, so no pair is reoriented.
        """
        network = self.original_network
        attribute_names = self.attribute_pseudonyms
        new_attribute_codes = attribute_names.arg_sort().arg_sort().cast(pl.Int32)
        nodes = self.node_pseudonyms.select(node="pseudonym")
        group_mapping = pl.DataFrame()
        event_group_column = None
        node_group_column = None
        if by is not None:
            column = network.resolve_column(by, "--by")
            group_mapping = self.build_group_pseudonyms(by)
            node_groups = network.get_node_groups(column)
            if node_groups is not None:
                node_groups = apply_pseudonyms(node_groups, group_mapping)
                node_group_column = column.removeprefix(NODE_COLUMN_PREFIX)
                nodes = nodes.with_columns(node_groups.alias(node_group_column))
            elif column != "snapshot":
                event_group_column = column

        provenance = _redact_provenance(network.provenance, self.anonymization_options, self.file_pseudonyms)
        # A sender is credited with an event's attributes, so with attributes the direction affects the results.
        keep_direction = keep_direction or not attribute_names.is_empty()
        reorients_pairs = self._direction_leaks_id_order and not keep_direction and not _may_have_broadcasts(network)
        if self._direction_leaks_id_order:
            message = _REORIENTED_WARNING if reorients_pairs else _ID_ORDER_LEAK_WARNING
            provenance.diagnostics.add_warning(DiagnosticCode.DIRECTION_FOLLOWS_ID_ORDER, message)
        node_by_rank = nodes["node"].arg_sort().cast(pl.Int32)
        rank_by_node = node_by_rank.arg_sort().cast(pl.Int32)

        def anonymize_groups(chunk: pl.DataFrame) -> pl.Series:
            """Return the pseudonyms of the values that `chunk` has in the input column `by`."""
            groups = apply_pseudonyms(network.get_event_groups(chunk, str(event_group_column)), group_mapping)
            return groups.alias(f"{EXTRA_COLUMN_PREFIX}{by}")

        def anonymize_chunk(chunk: pl.DataFrame) -> pl.DataFrame:
            """Return the retained columns of `chunk` with recoded attributes, and the pseudonyms of its groups."""
            events = chunk.select(name for name in chunk.columns if name in _RETAINED_EVENT_COLUMNS)
            if "attributes" in events:
                events = events.with_columns(recode_lists(events["attributes"], new_attribute_codes))
            if reorients_pairs:
                sorted_members = decode_lists(node_by_rank, recode_lists(events["members"], rank_by_node))
                events = events.with_columns(members=pl.when("sent").then(sorted_members).otherwise("members"))
            if event_group_column is not None:
                events = events.with_columns(anonymize_groups(chunk))
            return events

        event_log, singleton_events = (
            SpillBuffer(network.limits, table.map_chunks(anonymize_chunk)) for table in self._event_tables
        )
        member_rows = None
        if network.member_rows is not None and event_group_column in next(iter(network.member_rows)).columns:
            member_chunks = (chunk.select("node", anonymize_groups(chunk)) for chunk in network.member_rows)
            member_rows = SpillBuffer(network.limits, member_chunks)
        anonymous_network = Network(
            nodes=nodes,
            vocabulary=attribute_names.sort().alias("attribute"),
            event_log=event_log,
            singleton_events=singleton_events,
            member_rows=member_rows,
            timeline=network.timeline,
            counts=network.counts,
            provenance=provenance,
            limits=network.limits,
            node_table=self._build_node_table(node_group_column, group_mapping),
        )
        # Preset the cached property, as sorting the anonymized events again could renumber them.
        object.__setattr__(anonymous_network, "ordered_log", event_log)
        return anonymous_network

    def _build_node_table(self, group_column: str | None, group_mapping: pl.DataFrame) -> NodeTable | None:
        """Return the network's `node_table` with pseudonyms, and with no attribute but `group_column`."""
        network = self.original_network
        node_table = network.node_table
        if node_table is None:
            return None
        isolates = node_table.select_isolates(network.nodes)
        labels = isolates.get_column("label", default=None)
        isolate_key = self.assign_pseudonyms(PseudonymPrefix.NODE, isolates["node"].cast(pl.String), labels)
        ids = pl.concat([network.nodes["node"], isolates["node"]])
        pseudonyms = pl.concat([self.node_pseudonyms["pseudonym"], isolate_key["pseudonym"]])
        node = pl.col("node").replace_strict(ids, pseudonyms, default=None, return_dtype=pl.String)

        def anonymize_table(table: pl.DataFrame, *time_columns: str) -> pl.DataFrame:
            """Return the pseudonyms of the nodes and groups of `table`, in an order that does not follow the ids."""
            groups = []
            if group_column is not None:
                groups = [apply_pseudonyms(to_group_labels(table[group_column]), group_mapping).alias(group_column)]
            return table.select(node, *time_columns, *groups).drop_nulls("node").sort(*time_columns, "node")

        history = node_table.history
        if history is None or group_column not in history.columns:
            return NodeTable(anonymize_table(node_table.rows))
        return NodeTable(
            anonymize_table(node_table.rows), NodeHistory(anonymize_table(history.periods, "start", "end"))
        )

    def build_public_network(self) -> Network:
        """Return an anonymous copy whose codes follow the pseudonyms, so that its tables can be shown unchanged."""
        network = self.build_analysis_network()
        limits = network.limits
        recode_members = partial(_recode_members, network)
        event_log = SpillBuffer(limits, network.event_log.map_chunks(recode_members))
        sorted_singletons: Iterable[pl.DataFrame] = ()
        if network.singleton_events.row_count:
            recoded_singletons = network.singleton_events.map_chunks(recode_members)
            sorted_singletons = sort_out_of_core(recoded_singletons, "time, COLUMNS(*)", limits)
        return replace(
            network,
            nodes=network.nodes.sort("node"),
            event_log=event_log,
            singleton_events=SpillBuffer(limits, sorted_singletons),
            original_network=self.original_network,
        )

    @property
    def _event_tables(self) -> tuple[SpillBuffer, SpillBuffer]:
        """The original network's events in canonical order, and its events with one member."""
        return self.original_network.ordered_log, self.original_network.singleton_events

    @cached_property
    def _direction_leaks_id_order(self) -> bool:
        """Whether source and target reveal the order of the original ids.

        Many contact logs list the lower id first. Then no pair is reciprocated, and most pairs ascend or most descend.
        """
        network = self.original_network
        if network.has_group_events:
            return False
        pair_chunks = network.event_log.map_chunks(lambda chunk: select_endpoints(chunk.filter("sent")).unique())
        pairs = pair_chunks.collect().unique()
        if pairs.height < _MIN_PAIRS_FOR_ORDER_TEST or has_reciprocated_pair(pairs):
            return False
        sources = pairs["source"]
        targets = pairs["target"]
        # Where nodes are either sources or targets, such as pupils and teachers, the direction is meaningful.
        if sources.unique().is_in(targets.implode()).sum() <= _MAX_BIPARTITE_OVERLAP * network.nodes.height:
            return False
        order_bias = abs(int((sources < targets).sum()) / pairs.height - 0.5)
        significant_bias = _MIN_ORDER_BIAS_STANDARD_ERRORS * 0.5 / pairs.height**0.5
        return bool(order_bias > max(_MIN_ORDER_BIAS, significant_bias))


def _may_have_broadcasts(network: Network) -> bool:
    """Return whether some orientation of the pairs of `network` has a broadcast, and so other mass events."""
    if not network.provenance.is_directed or network.timeline.kind not in ("calendar", "relative"):
        return False
    endpoints = network.event_log.map_chunks(
        lambda chunk: chunk.select("time", "snapshot", "members").explode("members")
    )
    return bool((endpoints.collect().group_by(pl.all()).len()["len"] >= MAX_ALWAYS_ORDINARY_SIZE).any())


def replace_pseudonym_registry(network: Network, registry: PseudonymRegistry) -> Network:
    """Return a network with `registry` that shares the data and the cached tables of `network`."""
    network = copy.copy(network)
    object.__setattr__(network, "provenance", replace(network.provenance, pseudonym_registry=registry))
    return network


def apply_pseudonyms(values: pl.Series, mapping: pl.DataFrame) -> pl.Series:
    """Replace each value by the `pseudonym` of its `original` in `mapping`, or by null if it has none."""
    return values.replace_strict(mapping["original"], mapping["pseudonym"], default=None, return_dtype=pl.String)


def compute_public_event_ids(network: Network) -> pl.Series:
    """Return, for each event of a network from `build_analysis_network`, its id in `build_public_network`."""
    numbered_events = SpillBuffer(network.limits)
    for chunk in network.ordered_log:
        offset = numbered_events.row_count
        numbers = pl.int_range(offset, offset + chunk.height).alias(_EVENT_NUMBER_COLUMN)
        events = _recode_members(network, chunk)
        numbered_events.append(events.select(pl.exclude(f"^{EXTRA_COLUMN_PREFIX}.*$"), numbers))
    sorted_chunks = iter_sorted_events(numbered_events, network.limits)
    return pl.concat(chunk[_EVENT_NUMBER_COLUMN] for chunk in sorted_chunks).arg_sort().cast(pl.Int64)


def _recode_members(network: Network, events: pl.DataFrame) -> pl.DataFrame:
    """Replace each member by the rank of its id in `network`, keeping any sender first and the others sorted."""
    return events.with_columns(recode_lists(events["members"], network.node_rank, events["sent"]))


def _redact_provenance(
    provenance: Provenance, anonymization: AnonymizationOptions, file_names: pl.Series
) -> Provenance:
    """Return the provenance without file names, column names, ids, or option values that may hold them."""
    options = provenance.options.to_dict() | build_option_redactions(provenance.options) | asdict(anonymization)
    return Provenance(
        options=ReadOptions.from_mapping(options),
        schema=_redact_schema(provenance.schema),
        files=[replace(file, name=name) for file, name in zip(provenance.files, file_names, strict=True)],
        auxiliary_files=provenance.auxiliary_files,
        row_count=provenance.row_count,
        diagnostics=_redact_diagnostics(provenance.diagnostics),
        timings=provenance.timings,
        entity_resolution=replace(provenance.entity_resolution, placeholder_examples=()),
        merged_names=provenance.merged_names.clear().cast(pl.String),
        is_anonymous=True,
    )


def _redact_schema(schema: InputSchema) -> InputSchema:
    """Return the schema with numbered files, and without column names or the pattern of --time-format."""
    files = {
        f"input-{number}": FileSchema(
            format=file.format,
            dialect=file.dialect,
            columns=file.columns.replace_names(REDACTED),
            time=replace(file.time, text_format=None),
            list_syntaxes=file.list_syntaxes,
        )
        for number, file in enumerate(schema.files.values(), 1)
    }
    encodings = sorted(set(schema.encodings.values()))
    return InputSchema(
        files=files,
        formats=schema.formats,
        encodings={f"text-{number}": encoding for number, encoding in enumerate(encodings, 1)},
        column_options={},
        time_kind=schema.time_kind,
        time_unit=schema.time_unit,
        has_weights=schema.has_weights,
        attribute_roles=schema.attribute_roles,
        id_list_syntaxes=schema.id_list_syntaxes,
        mailing_lists=schema.mailing_lists and replace(schema.mailing_lists, inferred_address=None),
        is_directed=schema.is_directed,
    )


def _redact_diagnostics(diagnostics: Diagnostics) -> Diagnostics:
    """Return the row counts without their locations, and only the warnings that cannot quote the input."""
    redacted = Diagnostics()
    for diagnostic in diagnostics:
        if not diagnostic.is_warning:
            redacted.add_diagnostic(replace(diagnostic, location=REDACTED))
        elif diagnostic.code in _NON_IDENTIFYING_WARNINGS:
            redacted.add_diagnostic(diagnostic)
    if len(redacted.warnings) < len(diagnostics.warnings):
        redacted.add_warning(
            DiagnosticCode.WARNINGS_REDACTED,
            "Some notes on reading are withheld, as they may quote the input. Without --anonymize they show.",
        )
    return redacted
