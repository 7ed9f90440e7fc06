"""Construction of a network's null model, and the choice of the number of replicas."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import polars as pl

from tieframe.core.errors import OptionError
from tieframe.kernels.arrays import from_lists
from tieframe.kernels.degree_null import DegreeNullModel
from tieframe.kernels.event_null import EventNullModel
from tieframe.methods.shared.options import PUBLISHED_P_RAND, TiesOptions
from tieframe.model.interactions import INTERACTION_COUNT
from tieframe.model.meetings import ENDPOINT_COLUMNS, Meetings
from tieframe.model.network import Network

NullModel: TypeAlias = DegreeNullModel | EventNullModel
NullName: TypeAlias = Literal["recast", "events", "two-mode"]

TARGET_NULL_TIE_COUNT = 1_000_000
"""The default number of pooled null ties. At the published `p_rand`, a thousand of them are in the tail."""
MAX_AUTO_REPLICAS = 200
"""Bounds the default number of replicas of a small network."""
_MAX_TARGET_MULTIPLIER = 10
"""A smaller `p_rand` raises the target in inverse proportion, to fill its tail, but by at most this factor."""
_MIN_P_RAND = 1e-9
"""Prevents a division by zero for `p_rand=0`."""
MIN_GROUP_INTERACTION_SHARE = 0.01
"""`--null auto` is `events` if group events have at least this fraction of the interactions. Below it, their cliques
misclassify few ties, and one small group event does not change the null model of a whole pair log."""
_MEETING_KEY = [*ENDPOINT_COLUMNS, "snapshot"]


@dataclass(frozen=True)
class NullSpecification:
    """The resolved `--null`: which null model is sampled, and from which events."""

    name: NullName
    network: Network
    reference_network: Network
    """The source of the null model and of the tested features: `network`, or its `ordinary_network`."""
    is_literal: bool
    """Whether the events are used as they were read, as for an explicit `recast` or `events`. Otherwise mass events
    are excluded, and a message is equivalent to one row per recipient."""

    @staticmethod
    def from_options(network: Network, options: TiesOptions) -> "NullSpecification":
        """Resolve `options.null` for `network`.

        Raises:
            OptionError: `--null two-mode` was passed for a network that is not two-mode.
        """
        if options.null in ("recast", "events"):
            return NullSpecification(options.null, network, network, is_literal=True)
        ordinary_network = network.ordinary_network
        name: NullName
        if network.is_two_mode or ordinary_network.is_two_mode:
            name = "two-mode"
        elif options.null == "two-mode":
            raise OptionError(
                "--null two-mode requires that every interaction goes from one kind of node to another. "
                "Pass --bipartite if source and target are different kinds, or else use --null auto."
            )
        elif _compute_group_interaction_share(ordinary_network) >= MIN_GROUP_INTERACTION_SHARE:
            name = "events"
        else:
            name = "recast"
        return NullSpecification(name, network, ordinary_network, is_literal=False)

    def select_reference_meetings(self, meetings: Meetings) -> Meetings:
        """Return those of `meetings`, which are all or some of `network`, that `reference_network` has too."""
        if self.reference_network is self.network:
            return meetings
        all_meetings = self.network.encoded_meetings
        reference_meetings = self.reference_network.encoded_meetings
        if meetings is all_meetings:
            return reference_meetings
        mass_meetings = all_meetings.rows.join(reference_meetings.rows, on=_MEETING_KEY, how="anti")
        return meetings.with_rows(meetings.rows.join(mass_meetings, on=_MEETING_KEY, how="anti", maintain_order="left"))

    def build_model(self, reference_meetings: Meetings) -> NullModel:
        """Build the null model of a result of `select_reference_meetings`."""
        if self.name == "two-mode":
            return build_degree_null(reference_meetings, self.reference_network.is_source_node)
        if self.name == "recast":
            return build_degree_null(reference_meetings)
        return self.build_event_model(reference_meetings)

    def build_event_model(self, reference_meetings: Meetings) -> EventNullModel:
        """Build the event null model of a result of `select_reference_meetings`, whatever `name` is."""
        events = _collect_snapshot_events(self.reference_network, reference_meetings)
        if not self.is_literal:
            events = _split_messages(events)
        return build_event_null(events, reference_meetings.node_count)


def _compute_group_interaction_share(network: Network) -> float:
    """Return the fraction of interactions that are in events with more than two members and no sender."""
    if not network.has_group_events:
        return 0
    is_group_event = ~pl.col("sent") & (pl.col("members").list.len() > 2)
    group_interaction_count: int = sum(
        chunk.select(INTERACTION_COUNT.filter(is_group_event).sum()).item() for chunk in network.event_log
    )
    return group_interaction_count / network.counts["interactions"]


def _split_messages(events: pl.DataFrame) -> pl.DataFrame:
    """Replace each row of `collect_event_members` that has a sender by one row per recipient."""
    if not events["sent"].any():
        return events
    members = pl.col("members").list
    deliveries = events.filter("sent").with_columns(members=members.first(), recipient=members.slice(1))
    deliveries = deliveries.explode("recipient").with_columns(members=pl.concat_list("members", "recipient"))
    return pl.concat([events.filter(~pl.col("sent")), deliveries.drop("recipient")])


def build_degree_null(meetings: Meetings, is_source_node: pl.Series | None = None) -> DegreeNullModel:
    """Build RECAST's null model from the degree of each node in each snapshot.

    If `is_source_node` is passed, the model is two-mode, and that mask is the kind of each node.
    """
    degrees = meetings.compute_snapshot_degrees()
    if is_source_node is not None:
        degrees = degrees.with_columns(is_source=is_source_node.gather(degrees["node"]))
        degrees = degrees.sort("snapshot", "is_source", maintain_order=True)
    return DegreeNullModel.from_degrees(meetings.node_count, *(column.to_numpy() for column in degrees))


def collect_event_members(network: Network) -> pl.DataFrame:
    """Return one row per event: `snapshot`, `sent` (whether its first member is a sender) and `members`."""
    return network.event_log.map_chunks(lambda chunk: chunk.select("snapshot", "sent", "members")).collect()


def build_event_null(events: pl.DataFrame, node_count: int) -> EventNullModel:
    """Build the event null model from rows of `collect_event_members`, independently of their order."""
    events = events.sort("snapshot", "sent", pl.col("members").list.len(), maintain_order=True)
    members, event_sizes = from_lists(events["members"])
    return EventNullModel.from_events(
        node_count, members, event_sizes, events["sent"].to_numpy(), events["snapshot"].to_numpy()
    )


def _collect_snapshot_events(network: Network, meetings: Meetings) -> pl.DataFrame:
    """Return the rows of `collect_event_members` in the snapshots of `meetings`."""
    events = collect_event_members(network)
    if meetings is network.encoded_meetings:
        return events
    return events.join(meetings.rows.select(pl.col("snapshot").unique()), on="snapshot", how="semi")


def build_null_model(network: Network, meetings: Meetings, *, use_event_null: bool) -> NullModel:
    """Build the null model of `meetings`, which are all those of `network` or those of some of its snapshots."""
    if not use_event_null:
        return build_degree_null(meetings)
    return build_event_null(_collect_snapshot_events(network, meetings), meetings.node_count)


def compute_replica_count(null_tie_count: float, meetings: Meetings) -> int:
    """Return the number of replicas that pool about `null_tie_count` ties, up to `MAX_AUTO_REPLICAS`."""
    return min(math.ceil(null_tie_count / max(len(meetings), 1)), MAX_AUTO_REPLICAS)


def resolve_replica_count(meetings: Meetings, options: TiesOptions) -> int:
    """Return `--replicas`, or for `auto` enough to pool one to ten million null ties, depending on `p_rand`."""
    if options.replicas != "auto":
        return options.replicas
    multiplier = PUBLISHED_P_RAND / max(options.resolved_p_rand, _MIN_P_RAND)
    multiplier = min(max(multiplier, 1), _MAX_TARGET_MULTIPLIER)
    return compute_replica_count(TARGET_NULL_TIE_COUNT * multiplier, meetings)
