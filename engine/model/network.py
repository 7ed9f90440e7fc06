"""The `Network` class: integer-coded events on a timeline, and the tables that decode them."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypedDict

import numpy as np
import polars as pl

from tieframe.core.options import FilePath
from tieframe.core.paths import check_not_same_file, expand_user_path
from tieframe.kernels.arrays import decode_lists, flatten_lists, from_lists, get_segment_ids, sort_pairs, to_lists
from tieframe.model.column_lookup import EXTRA_COLUMN_PREFIX as EXTRA_COLUMN_PREFIX
from tieframe.model.column_lookup import NODE_COLUMN_PREFIX as NODE_COLUMN_PREFIX
from tieframe.model.column_lookup import resolve_column, to_group_labels
from tieframe.model.column_mapping import DEFAULT_SNAPSHOT_COLUMN, normalize_column_name
from tieframe.model.conversations import (
    THREAD_START_COLUMN,
    Conversation,
    collapse_spans_and_threads,
    compute_thread_snapshots,
    estimate_conversation,
)
from tieframe.model.direction import swap_endpoints
from tieframe.model.event_sorting import iter_sorted_events
from tieframe.model.interactions import INTERACTION_COUNT, drop_continuation_rows, iter_interactions
from tieframe.model.mass_events import mark_mass_events, split_mass_events
from tieframe.model.meetings import ENDPOINT_COLUMNS, Meetings
from tieframe.model.node_table import PERIOD_COLUMNS, NodeHistory, NodeTable
from tieframe.model.provenance import Provenance
from tieframe.model.structure import (
    ConversationMetadata,
    MassEventMetadata,
    TwoModeMetadata,
    build_conversation_metadata,
    build_mass_event_metadata,
)
from tieframe.model.timeline import Timeline, compute_time_bounds
from tieframe.runtime.chunked_table import ChunkedTable, SpillBuffer
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.scratch import replace_atomically

_RESERVED_COLUMN_NAMES = frozenset(
    {"source", "target", "members", "hassender", "memberlabels", "attributes", "event", "snapshot", "step"}
    | {"time", "start", "end", "date", "timestamp", "datetime", "weight"}
)
"""Normalized names that would collide with an output column, or be assigned a role when the output is read again."""
_COLLISION_SUFFIX = "_given"
"""Appended to the name of an input column that collides with an output column."""
_MIN_NODES_PER_MODE = 10
"""With fewer senders or recipients, as in one person's outbox, disjoint roles do not show two kinds of node."""


def recode_lists(lists: pl.Series, new_codes: pl.Series, has_fixed_first: pl.Series | None = None) -> pl.Series:
    """Replace each item by `new_codes[item]`, and sort each list.

    In the lists for which `has_fixed_first` is true, the first item stays first, as a sender must.
    """
    items, lengths = from_lists(lists)
    # The items of list i have the sort key 2i + 1, and a fixed first item has 2i.
    sort_keys = 2 * get_segment_ids(lengths).astype(np.int64) + 1
    if has_fixed_first is not None:
        list_starts = np.cumsum(lengths) - lengths
        sort_keys[list_starts[has_fixed_first.to_numpy()]] -= 1
    _, sorted_items = sort_pairs(sort_keys, new_codes.to_numpy()[items])
    return to_lists(sorted_items, lengths).alias(lists.name)


class NetworkCounts(TypedDict):
    """The size of a network, as stored under `counts` in run.json. `rows` counts the rows of the input."""

    rows: int
    events: int
    nodes: int
    interactions: int
    snapshots: int
    non_empty_snapshots: int
    attributes: int


@dataclass(frozen=True, repr=False)
class Network:
    """The result of `tf.read` and the input of every method.

    Its public tables are `nodes`, `interactions` and `meetings`.
    """

    nodes: pl.DataFrame
    """Row i describes node code i: `node` (the id), and any `label` and other columns. Rows are sorted by id."""
    vocabulary: pl.Series
    """The name of each attribute code."""
    event_log: SpillBuffer
    """One row per event, in no fixed order: `members` (sorted, any sender first), `sent` (whether it has a sender),
    `snapshot` (from 0), `time`, `attributes` and `weight` if the input has them, `end` and `continued` for spans,
    `thread_start` for known threads, and the input's extra columns."""
    singleton_events: SpillBuffer
    """The one-member events of these nodes, with the schema of `event_log`."""
    member_rows: SpillBuffer | None
    """If each input row describes one node (a stay, or one member of an event): its `node` and extra columns."""
    timeline: Timeline
    counts: NetworkCounts
    provenance: Provenance
    limits: ResourceLimits
    original_network: "Network | None" = None
    """The network from which an anonymized network was derived. It is None in every network that a method receives."""
    node_table: NodeTable | None = None
    """The contents of --nodes, including the nodes without an interaction, which no method sees."""

    def __repr__(self) -> str:
        counts = self.counts
        return (
            f"<Network: {counts['nodes']:,} nodes, {counts['interactions']:,} interactions, "
            f"{counts['snapshots']:,} snapshots by {self.timeline.name}, {counts['attributes']:,} attributes>"
        )

    @cached_property
    def interactions(self) -> pl.DataFrame:
        """One row per pair in an event: `event, snapshot, source, target, weight, directed`.

        A network with spans, known threads or mass events also has `continued`, `thread_snapshot` or `mass_event`.
        """
        interactions = pl.concat(self.iter_encoded_interactions())
        weight = pl.col("weight") if "weight" in interactions else 1.0
        directed = pl.col("directed") & self.provenance.is_directed
        interactions = interactions.select("event", "snapshot", *ENDPOINT_COLUMNS, weight=weight, directed=directed)
        event_columns = [column.gather(interactions["event"]) for column in self._iter_optional_event_columns()]
        return self._decode_pairs_and_snapshots(interactions.with_columns(event_columns))

    def _iter_optional_event_columns(self) -> Iterator[pl.Series]:
        """Yield the optional columns of `interactions` that apply, with one value per row of `ordered_log`."""
        if self.has_spans:
            yield pl.concat(chunk["continued"] for chunk in self.ordered_log)
        if self.has_known_threads:
            snapshots = (compute_thread_snapshots(chunk, self.timeline, self.limits) for chunk in self.ordered_log)
            yield self.decode_snapshots(pl.concat(snapshots)).alias("thread_snapshot")
        if not self.mass_events.is_empty():
            is_mass = mark_mass_events(
                self.ordered_log, is_directed=self.provenance.is_directed, has_instants=self.has_instants
            )
            yield is_mass.alias("mass_event")

    @cached_property
    def meetings(self) -> pl.DataFrame:
        """One row per unordered pair in a snapshot: `snapshot, source, target, interactions, weight`."""
        meetings = self.encoded_meetings.rows.sort("snapshot", maintain_order=True)
        meetings = meetings.select("snapshot", *ENDPOINT_COLUMNS, "interactions", "weight")
        return self._decode_pairs_and_snapshots(meetings.cast({"interactions": pl.Int64, "weight": pl.Float64}))

    def iter_encoded_interactions(self) -> Iterator[pl.DataFrame]:
        """Yield the chunks of `iter_interactions` for `ordered_log`, with each row's index in that log as `event`."""
        event_offset = 0
        for chunk in self.ordered_log:
            for interactions in iter_interactions(chunk, self.limits):
                yield interactions.with_columns(event=pl.col("row").cast(pl.Int64) + event_offset)
            event_offset += chunk.height

    @cached_property
    def encoded_meetings(self) -> Meetings:
        """The integer-coded meetings and ties."""
        interactions = (batch for chunk in self.event_log for batch in iter_interactions(chunk, self.limits))
        return Meetings.from_interactions(
            interactions, self.nodes.height, self.timeline.snapshot_count, self.limits.to_task_limits()
        )

    @cached_property
    def ordered_log(self) -> SpillBuffer:
        """The event log sorted by content, so that event numbers do not depend on the order of the input rows."""
        return SpillBuffer(self.limits, iter_sorted_events(self.event_log, self.limits))

    @property
    def has_instants(self) -> bool:
        """Whether equal times mean simultaneous events. Equal years or steps do not."""
        return self.timeline.kind in ("calendar", "relative")

    @cached_property
    def _mass_event_split(self) -> tuple["Network | None", pl.DataFrame]:
        """The network without its mass events, or None if it has none, and those events."""
        ordinary_events, mass_events = split_mass_events(
            self.event_log, is_directed=self.provenance.is_directed, has_instants=self.has_instants
        )
        return (None if mass_events.is_empty() else self._with_events(ordinary_events)), mass_events

    @property
    def mass_events(self) -> pl.DataFrame:
        """The rows of `event_log` that are part of a mass event, in no fixed order."""
        return self._mass_event_split[1]

    @property
    def ordinary_network(self) -> "Network":
        """This network without its mass events, or itself. Node codes are unchanged, so some may be isolated."""
        return (self._mass_event_split[0] or self).with_limits(self.limits)

    @cached_property
    def _collapsed_network(self) -> "Network | None":
        """The value of `collapsed_network`, or None if there is nothing to collapse."""
        if not self.has_spans and not self.has_known_threads:
            return None
        collapse_chunk = partial(collapse_spans_and_threads, timeline=self.timeline, limits=self.limits)
        singleton_events = SpillBuffer(self.limits, self.singleton_events.map_chunks(collapse_chunk))
        return replace(self._with_events(self.event_log.map_chunks(collapse_chunk)), singleton_events=singleton_events)

    @property
    def collapsed_network(self) -> "Network":
        """This network with each span and known thread in its first snapshot alone, or itself if it has neither."""
        return (self._collapsed_network or self).with_limits(self.limits)

    @cached_property
    def conversation(self) -> Conversation:
        """The conversation length, estimated on `ordinary_network.collapsed_network`, whose snapshots are its steps."""
        return estimate_conversation(self.ordinary_network.collapsed_network.event_log, self.timeline, self.limits)

    def _with_events(self, events: ChunkedTable) -> "Network":
        """Return a network with the same nodes and timeline, and `events` as its event log."""
        event_log = SpillBuffer(self.limits, events)
        counts = self.counts.copy()
        counts["events"] = event_log.row_count
        counts["interactions"] = sum(chunk.select(INTERACTION_COUNT.sum()).item() for chunk in event_log)
        counts["non_empty_snapshots"] = pl.concat(chunk["snapshot"].unique() for chunk in event_log).n_unique()
        return replace(self, event_log=event_log, counts=counts)

    @cached_property
    def is_two_mode(self) -> bool:
        """Whether every interaction goes from one kind of node to another, such as from users to items.

        That is so if all events have a sender, no node is both a sender and a recipient, and each kind has enough nodes
        that this is no accident.
        """
        is_sender = pl.repeat(False, self.nodes.height, eager=True)
        is_recipient = pl.repeat(False, self.nodes.height, eager=True)
        # Every run records this, and most logs are ruled out by their first chunk.
        for chunk in self.event_log:
            if not chunk["sent"].all():
                return False
            is_sender.scatter(chunk["members"].list.first(), True)
            is_recipient.scatter(flatten_lists(chunk["members"].list.slice(1)), True)
            if (is_sender & is_recipient).any():
                return False
        source_count = int(is_sender.sum())
        smaller_mode_size = min(source_count, self.nodes.height - source_count)
        return self.provenance.options.bipartite or smaller_mode_size >= _MIN_NODES_PER_MODE

    @cached_property
    def is_source_node(self) -> pl.Series:
        """For each node, whether it is the sender of any event. In a two-mode network, this is its kind."""
        is_sender = pl.repeat(False, self.nodes.height, eager=True)
        for chunk in self.event_log:
            is_sender.scatter(chunk.filter("sent")["members"].list.first(), True)
        return is_sender

    def describe_modes(self) -> TwoModeMetadata | None:
        """Return the number of nodes of each kind, or None unless the network is two-mode."""
        if not self.is_two_mode:
            return None
        source_count = int(self.is_source_node.sum())
        return TwoModeMetadata(source_count, self.nodes.height - source_count)

    def describe_conversation(self, *, compute: bool = False) -> ConversationMetadata | None:
        """Describe `conversation`, or return None if it has not been computed and `compute` is false."""
        if not compute and "conversation" not in vars(self):
            return None
        return build_conversation_metadata(self.conversation, self.timeline)

    def describe_mass_events(self) -> MassEventMetadata | None:
        """Describe `mass_events`, or return None if they have not been computed."""
        if "_mass_event_split" not in vars(self):
            return None
        return build_mass_event_metadata(self.mass_events, has_instants=self.has_instants)

    @property
    def has_known_threads(self) -> bool:
        """Whether the event log has `THREAD_START_COLUMN`."""
        return THREAD_START_COLUMN in next(iter(self.event_log))

    @property
    def has_group_events(self) -> bool:
        """Whether any event has more than two members."""
        return self.counts["interactions"] > self.counts["events"]

    @property
    def has_spans(self) -> bool:
        """Whether the events of any input file are time intervals."""
        return any(mapping.has_spans for mapping in self.provenance.column_mappings.values())

    @property
    def is_anonymous(self) -> bool:
        """Whether the node ids are pseudonyms."""
        return self.provenance.is_anonymous

    @cached_property
    def node_rank(self) -> pl.Series:
        """The rank of each node's id, for tie-breaking. It equals the node code unless the network is anonymized."""
        order = self.nodes["node"].arg_sort() if self.is_anonymous else pl.int_range(self.nodes.height, eager=True)
        return order.arg_sort().cast(pl.Int32)

    @cached_property
    def _has_sender(self) -> pl.Series:
        """Whether each event of `ordered_log` has a sender."""
        return pl.concat(chunk["sent"] for chunk in self.ordered_log)

    def with_limits(self, limits: ResourceLimits) -> "Network":
        """Return a network with these `limits` that shares the data and the cached tables of this one."""
        network = self if limits == self.limits else copy.copy(self)
        object.__setattr__(network, "limits", limits)
        return network

    def decode_snapshots(self, snapshots: pl.Series) -> pl.Series:
        """Convert snapshot indices to their start times. See `Timeline.decode_snapshots`."""
        return self.timeline.decode_snapshots(self.limits, snapshots)

    def _decode_pairs_and_snapshots(self, table: pl.DataFrame) -> pl.DataFrame:
        """Decode `source`, `target` and `snapshot`, without adding label columns."""
        return self.decode_pairs(table.with_columns(self.decode_snapshots(table["snapshot"]))).select(table.columns)

    def decode_nodes(self, table: pl.DataFrame) -> pl.DataFrame:
        """Replace the codes in `node` by ids, and append the other columns of `nodes`.

        An appended column whose name exists in `table` gets the suffix `_given`.
        """
        node_rows = self.nodes[table["node"]]
        node_columns = (
            column.alias(column.name + _COLLISION_SUFFIX) if column.name.casefold() in table else column
            for column in node_rows.drop("node")
        )
        return table.with_columns(node_rows["node"], *node_columns)

    def decode_pairs(self, pairs: pl.DataFrame, *, directed: bool | pl.Series = False) -> pl.DataFrame:
        """Replace the codes in `source` and `target` by ids, and append `source_label` and `target_label` if known.

        In an anonymized network, an undirected pair is reordered to have the lower pseudonym first. A pair is directed
        if its `event` has a sender or, without that column, according to `directed`.
        """
        if self.is_anonymous:
            if "event" in pairs:
                directed = self._has_sender.gather(pairs["event"])
            is_descending = self.node_rank.gather(pairs["source"]) > self.node_rank.gather(pairs["target"])
            is_undirected = directed ^ True  # Negates both a bool and a Series.
            pairs = swap_endpoints(pairs, is_descending & is_undirected)
        columns = {endpoint: self.nodes["node"].gather(pairs[endpoint]) for endpoint in ENDPOINT_COLUMNS}
        if "label" in self.nodes:
            for endpoint in ENDPOINT_COLUMNS:
                columns[f"{endpoint}_label"] = self.nodes["label"].gather(pairs[endpoint])
        return pairs.with_columns(**columns)

    def decode_events(self, events: pl.DataFrame) -> pl.DataFrame:
        """Convert a chunk of an event log to the public format, which `tf.read` accepts without options.

        Returns:
            `members`, `has_sender`, `member_labels` if nodes have labels, and the columns of `decode_event_details`.
        """
        node_ids = self.nodes["node"]
        members = events["members"]
        if self.is_anonymous:
            # Members are sorted by pseudonym, because the order of the codes is that of the original ids.
            node_ids = node_ids.gather(self.node_rank.arg_sort())
            members = recode_lists(members, self.node_rank, events["sent"])
        member_columns = [decode_lists(node_ids, members), events["sent"].alias("has_sender")]
        if "label" in self.nodes:
            member_columns.append(decode_lists(self.nodes["label"], events["members"]).alias("member_labels"))
        return pl.DataFrame(member_columns).hstack(self.decode_event_details(events))

    def decode_event_details(self, events: pl.DataFrame) -> pl.DataFrame:
        """Return the time, weight, attributes and extra columns of a chunk of an event log, in the public format."""
        if "end" in events:
            time_columns = {"time": "start", "end": "end"}
        elif self.timeline.kind == "step":
            time_columns = {"time": "step"}
        else:
            time_columns = {"time": "time"}
        columns = [
            self.timeline.decode_times(events[internal_name]).alias(public_name)
            for internal_name, public_name in time_columns.items()
        ]
        if "weight" in events:
            columns.append(events["weight"])
        if "attributes" in events:
            columns.append(decode_lists(self.vocabulary, events["attributes"]))
        for column in events:
            if not column.name.startswith(EXTRA_COLUMN_PREFIX):
                continue
            name = column.name.removeprefix(EXTRA_COLUMN_PREFIX)
            if normalize_column_name(column.name) in _RESERVED_COLUMN_NAMES:
                name += _COLLISION_SUFFIX
            values = column.cast(pl.String) if column.dtype == pl.Categorical else column
            columns.append(values.alias(name))
        details = pl.DataFrame(columns)
        return details if self.provenance.is_directed else details.with_columns(directed=False)

    def to_event_table(self) -> ChunkedTable:
        """Return all events in the public format, including one-member events, with one row per span."""
        all_events = ChunkedTable(lambda: (chunk for log in (self.ordered_log, self.singleton_events) for chunk in log))
        return all_events.map_chunks(lambda chunk: self.decode_events(drop_continuation_rows(chunk)))

    def save(self, path: FilePath) -> None:
        """Write the parsed events to a Parquet file, so that a large input needs to be parsed only once."""
        output_path = expand_user_path(path)
        input_files = (*self.provenance.files, *self.provenance.auxiliary_files)
        check_not_same_file(output_path, input_files)
        with replace_atomically(output_path) as temporary_path:
            events = self.to_event_table()
            if not self.provenance.schema.has_time:
                events = events.map_chunks(lambda chunk: chunk.drop("step"))
            elif period := self._get_implicit_period():
                events = events.map_chunks(
                    lambda chunk: chunk.with_columns(**{DEFAULT_SNAPSHOT_COLUMN: pl.lit(period)})
                )
            events.write_parquet(temporary_path)

    def _get_implicit_period(self) -> str | None:
        """Return the period of the input's times, unless reading the saved times infers it again."""
        if self.timeline.kind == "step":
            return "step" if "end" in next(iter(self.event_log)) else None
        period = self.provenance.schema.resolve_snapshot("auto")
        return None if period == "auto" or self.timeline.kind == "year" else period

    def resolve_column(self, name: str, option: str) -> str:
        """Return the event log's column for the input column `name`, or else a prefixed column of `nodes`."""
        mappings = self.provenance.column_mappings.values()
        return resolve_column(name, option, mappings, next(iter(self.event_log)).columns, self.nodes.columns[1:])

    def with_node_table(self, node_table: NodeTable | None) -> "Network":
        """Return this network with `node_table`. An attribute that changes gets its value at the end of the log."""
        if node_table is None or node_table.history is None:
            return replace(self, node_table=node_table)
        last_time = compute_time_bounds(self.event_log)["time"][1]
        nodes, rows = (node_table.history.update_nodes(table, last_time) for table in (self.nodes, node_table.rows))
        return replace(self, nodes=nodes, node_table=replace(node_table, rows=rows))

    def get_node_groups(self, column: str) -> pl.Series | None:
        """Return each node's value in `column` (from `resolve_column`) as text, or None for an event column.

        If the value changes over time, this is the latest, and `get_group_history` has all.
        """
        if not column.startswith(NODE_COLUMN_PREFIX):
            return None
        return to_group_labels(self.nodes[column.removeprefix(NODE_COLUMN_PREFIX)])

    def get_group_history(self, column: str) -> NodeHistory | None:
        """Return the values of `column` by node code and period, as text in `group`, or None unless they change."""
        history = self._node_history
        name = column.removeprefix(NODE_COLUMN_PREFIX)
        if history is None or name == column or name not in history.columns:
            return None
        return NodeHistory(history.periods.select(*PERIOD_COLUMNS, to_group_labels(history.periods[name])))

    @cached_property
    def _node_history(self) -> NodeHistory | None:
        """The history of `node_table`, by node code."""
        history = self.node_table and self.node_table.history
        return history.encode_nodes(self.nodes["node"]) if history else None

    def get_event_times(self, events: pl.DataFrame) -> pl.Series:
        """Return the UTC `time` of each event, or for a continuation of a span the start of its snapshot."""
        if "continued" not in events:
            return events["time"]
        starts = self.timeline.compute_snapshot_starts(self.limits, events["snapshot"])
        return starts.zip_with(events["continued"], events["time"]).alias("time")

    def get_member_groups(self, events: pl.DataFrame, column: str) -> pl.Series | None:
        """Return the list of each event's members' values in `column` at its time, or None for an event column."""
        if history := self.get_group_history(column):
            members, sizes = from_lists(events["members"])
            times = self.get_event_times(events).gather(get_segment_ids(sizes))
            return to_lists(history.get_values("group", pl.Series(members), times), sizes)
        node_groups = self.get_node_groups(column)
        return None if node_groups is None else decode_lists(node_groups, events["members"])

    def get_event_groups(self, events: pl.DataFrame, column: str) -> pl.Series:
        """Return each event's value in `column` (from `resolve_column`) as text.

        For a node column, this is the value that all members share at the time of the event, or null if they differ.
        """
        member_groups = self.get_member_groups(events, column)
        if member_groups is not None:
            member_groups = member_groups.list.unique()
            return member_groups.list.first().set(member_groups.list.len() > 1, None).alias("group")
        values = events[column]
        if column == "snapshot":
            values = self.decode_snapshots(values)
        elif column == "time":
            values = self.timeline.decode_times(values)
        return to_group_labels(values)
