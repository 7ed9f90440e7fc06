"""Detect communities without mass events, and then extend them to the nodes that occur only in those.

A mass event would dominate the resolution, the search profile and the test for structure. Even as isolated nodes, its
members would change the density and every random stream, so detection uses a network that does not contain them.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from tieframe.graphs.graph import Graph
from tieframe.kernels.arrays import IntArray, decode_lists, flatten_lists
from tieframe.methods.shared.partitioning.community_names import build_community_names
from tieframe.methods.shared.partitioning.consensus import NO_COMMUNITY, relabel_by_size
from tieframe.methods.shared.partitioning.custom_names import assign_names
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import SpillBuffer

_MASS_EVENT_NAME_PREFIX = "mass event: "
"""Starts the name of a community without an ordinary event, which therefore cannot equal that of any other."""


@dataclass(frozen=True)
class OrdinarySubnetwork:
    """The ordinary events of a network and their members. Any other node is a mass-only node."""

    full_network: Network
    network: Network
    """The subnetwork, with consecutive node codes of its own. It is `full_network` if that has no mass event."""
    node_codes: IntArray
    """The code in `full_network` of each node of `network`, in ascending order."""

    @staticmethod
    def from_network(full_network: Network) -> "OrdinarySubnetwork":
        """Remove the mass events and the mass-only nodes of `full_network`."""
        network = full_network.ordinary_network
        if network is full_network:
            return OrdinarySubnetwork(full_network, network, np.arange(network.nodes.height))
        is_ordinary = np.zeros(network.nodes.height, bool)
        for chunk in network.event_log:
            is_ordinary[flatten_lists(chunk["members"]).to_numpy()] = True
        if not is_ordinary.all():
            network = _filter_nodes(network, pl.Series(is_ordinary))
        return OrdinarySubnetwork(full_network, network, np.flatnonzero(is_ordinary))

    @property
    def has_mass_only_nodes(self) -> bool:
        """Whether `full_network` has a node that `network` lacks."""
        return len(self.node_codes) < self.full_network.nodes.height

    def restore_node_codes(self, table: pl.DataFrame) -> pl.DataFrame:
        """Convert the column `node` from the codes of `network` to those of `full_network`."""
        return table.with_columns(node=pl.Series(self.node_codes, dtype=table["node"].dtype).gather(table["node"]))

    @cached_property
    def mass_event_members(self) -> pl.DataFrame:
        """One row per mass `event` that has a mass-only node and `node` in it, with the event's `snapshot`.

        Simultaneous rows that share a node are one event, so a broadcast or an assembly may have one row per pair.
        """
        events = self.full_network.mass_events.select("snapshot", "time", node="members").with_row_index("event")
        members = events.explode("node")
        if self.full_network.timeline.kind in ("calendar", "relative"):
            first_events = members.select(pl.min("event").over("snapshot", "time", "node")).to_series()
            graph = Graph(events.height, first_events.to_numpy(), members["event"].to_numpy())
            members = members.with_columns(event=graph.label_components().take(members["event"]))
        members = members.select("event", "node", "snapshot").unique()
        members = members.with_columns(is_mass_only=~np.isin(members["node"].to_numpy(), self.node_codes))
        return members.filter(pl.col("is_mass_only").any().over("event"))

    def extend_labels(self, labels: IntArray, next_label: int, previous_labels: IntArray | None = None) -> IntArray:
        """Return a community for each node of `full_network`.

        Args:
            labels: The community of each node of `network`.
            next_label: The first number that is available for communities of mass-only nodes.
            previous_labels: Each node's community in previous results, or `NO_COMMUNITY`. A mass-only node keeps it.
        """
        if not self.has_mass_only_nodes:
            return labels
        full_labels = np.full(self.full_network.nodes.height, NO_COMMUNITY, labels.dtype)
        if previous_labels is not None:
            full_labels[:] = previous_labels
        full_labels[self.node_codes] = labels
        members = self.mass_event_members
        members = members.with_columns(label=full_labels.take(members["node"]))
        assignments = assign_unlabeled_members(members, next_label, self.full_network.node_rank)
        full_labels[assignments["node"].to_numpy()] = assignments["label"].to_numpy()
        return full_labels

    def build_names(self, members: pl.DataFrame, fixed_names: Mapping[int, str] | None = None) -> pl.DataFrame:
        """Return `build_community_names` for `members`, which has the codes of `full_network`.

        Mass events and mass-only nodes count only for the communities that have no other node. A community in
        `fixed_names` has that name, and every other a name of its own that is not among them.
        """
        fixed_names = fixed_names or {}
        return assign_names(self._describe_communities(members, fixed_names), fixed_names)

    def _describe_communities(self, members: pl.DataFrame, named_communities: Collection[int]) -> pl.DataFrame:
        """Return the rows of `build_names`, whose names may repeat."""
        if not self.has_mass_only_nodes:
            return build_community_names(self.network, members, named_communities)
        ordinary_members = members.filter(np.isin(members["node"].to_numpy(), self.node_codes))
        ordinary_members = ordinary_members.with_columns(node=self.node_codes.searchsorted(ordinary_members["node"]))
        names = build_community_names(self.network, ordinary_members, named_communities)
        unnamed_members = members.join(ordinary_members, on="community", how="anti")
        if unnamed_members.is_empty():
            return names
        mass_event_names = build_community_names(self.full_network, unnamed_members, named_communities)
        mass_event_names = mass_event_names.with_columns(name=_MASS_EVENT_NAME_PREFIX + pl.col("name"))
        return pl.concat([names, mass_event_names]).sort("community")


def assign_unlabeled_members(members: pl.DataFrame, next_label: int, node_rank: pl.Series) -> pl.DataFrame:
    """Assign a community to each member of a mass event that has none.

    They join the event's most frequent community if its members there outnumber them, and otherwise form a
    new one. Events are visited by descending fraction of labeled members and then size, and an assignment counts in
    later events, so the papers of one consortium give one community.

    Args:
        members: One row per `event` and `node`, with the event's `snapshot` and the node's `label` or `NO_COMMUNITY`.
        next_label: The number of the largest new community. The others follow it.
        node_rank: `Network.node_rank`, which orders new communities of equal size.

    Returns:
        One row per `node` that had no community, with its `label`.
    """
    is_labeled = pl.col("label") != NO_COMMUNITY
    events = (
        members.sort("node")
        .group_by("event")
        .agg("node", "label", pl.first("snapshot"), labeled_fraction=is_labeled.mean(), size=pl.len())
        .filter(pl.col("labeled_fraction") < 1)
        .sort(-pl.col("labeled_fraction"), -pl.col("size").cast(pl.Int64), "snapshot", "node")
    )
    assigned_labels = np.full(len(node_rank), NO_COMMUNITY, np.int32)
    for event_index, (member_codes, member_labels) in enumerate(zip(events["node"], events["label"], strict=True)):
        nodes = member_codes.to_numpy()
        labels = np.maximum(member_labels.to_numpy(), assigned_labels.take(nodes))
        known_labels = labels[labels != NO_COMMUNITY]
        unlabeled_nodes = nodes[labels == NO_COMMUNITY]
        label = next_label + event_index
        if len(known_labels):
            most_frequent_label = _find_most_frequent_label(known_labels)
            if np.count_nonzero(known_labels == most_frequent_label) > len(unlabeled_nodes):
                label = most_frequent_label
        assigned_labels[unlabeled_nodes] = label

    nodes = node_rank.arg_sort().to_numpy()
    nodes = nodes[assigned_labels.take(nodes) != NO_COMMUNITY]
    labels = assigned_labels.take(nodes)
    is_new = labels >= next_label
    labels[is_new] = next_label + relabel_by_size(labels[is_new])
    return pl.DataFrame({"node": nodes.astype(np.int32), "label": labels})


def _find_most_frequent_label(labels: IntArray) -> int:
    """Return the mode of `labels`. Of several it is the first to occur, which does not depend on their numbering."""
    return int(labels[relabel_by_size(labels).argmin()])


def _filter_nodes(network: Network, node_mask: pl.Series) -> Network:
    """Return `network` with only the nodes in `node_mask`, which must include all members of its events."""
    new_codes = node_mask.cast(pl.Int32).cum_sum() - 1
    events = network.event_log.map_chunks(lambda chunk: chunk.with_columns(decode_lists(new_codes, chunk["members"])))
    nodes = network.nodes.filter(node_mask)
    counts = network.counts.copy()
    counts["nodes"] = nodes.height
    return replace(
        network,
        nodes=nodes,
        event_log=SpillBuffer(network.limits, events),
        singleton_events=SpillBuffer(network.limits, network.singleton_events.map_chunks(pl.DataFrame.clear)),
        member_rows=None,
        counts=counts,
    )
