"""The share of each role, in the whole network and in each group of `--by`."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import polars as pl

from tieframe.core.errors import InputError
from tieframe.kernels.arrays import flatten_lists, from_lists, get_list_lengths, get_segment_ids, to_lists
from tieframe.methods.shared.attributes.classification import RoleClassification
from tieframe.methods.shared.attributes.sharding import AttributedEvents
from tieframe.methods.shared.categories import ROLES
from tieframe.model.column_lookup import NODE_COLUMN_PREFIX
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable

_MISSING_GROUP_LABEL = "(none)"


def _aggregate_role_shares(group_names: pl.Series, nodes: pl.DataFrame, interactions: ChunkedTable) -> pl.DataFrame:
    """Count the rows of `nodes` and `interactions` by their `group` code and `role` code.

    Returns:
        One row for every `group`, `level` and `role`, with its `count` and `share`. An empty group has null shares.
    """
    chunk_counts = (
        chunk.group_by("group", "role").len().cast(pl.Int64).with_columns(level=pl.lit(level))
        for level, chunks in (("node", [nodes]), ("interaction", interactions))
        for chunk in chunks
    )
    key_columns = ["group", "level", "role"]
    all_keys = product(range(len(group_names)), ("node", "interaction"), range(len(ROLES)))
    counts = pl.concat(chunk_counts).group_by(key_columns).agg(count=pl.sum("len"))
    table = pl.DataFrame(list(all_keys), key_columns, orient="row")
    table = table.join(counts, on=key_columns, how="left", maintain_order="left").fill_null(0)
    level_total = pl.col("count").sum().over("group", "level").replace(0, None)
    return table.with_columns(
        group=group_names.gather(table["group"]),
        role=pl.Series(ROLES).gather(table["role"]),
        share=pl.col("count") / level_total,
    )


def compute_overall_shares(roles: RoleClassification) -> pl.DataFrame:
    """Return the `count` and `share` of each `level` and `role` in the whole network, with a null `group`."""
    nodes = roles.nodes.with_columns(group=0)
    interactions = roles.interactions.map_chunks(lambda chunk: chunk.with_columns(group=0))
    return _aggregate_role_shares(pl.Series([None], dtype=pl.String), nodes, interactions)


@dataclass(frozen=True)
class RoleGrouping:
    """The groups of `--by`, whose `column` labels either the nodes or the events."""

    network: Network
    column: str
    is_classified_separately: bool
    """Whether each group is classified alone. A node then has one key per group: `group * node count + node`."""

    @cached_property
    def names(self) -> pl.Series:
        """The sorted group labels. A label's index is its group code."""
        labels = pl.concat(self._get_member_labels(chunk).unique() for chunk in self.network.event_log)
        return labels.fill_null(_MISSING_GROUP_LABEL).unique().sort().alias("group")

    def encode_member_keys(self, events: AttributedEvents) -> AttributedEvents:
        """Return `events` with per-group keys as members, so that one classification treats each group separately.

        Raises:
            InputError: The groups are of nodes, and no interaction has both endpoints in one group.
        """
        if not self._has_node_groups:
            return events.map_chunks(self._encode_keys_by_event_group)
        node_count = self.network.nodes.height
        internal_events = events.map_chunks(
            lambda chunk: _split_events_by_group(chunk, self._encode_member_groups(chunk), node_count)
        )
        if not any(chunk.height for chunk in internal_events.interaction_events):
            raise InputError(
                "no interaction is inside a group of --by, so no group can be classified alone. Remove --by-scope."
            )
        return internal_events

    def join_member_roles(self, roles: RoleClassification) -> pl.DataFrame:
        """Return the classified nodes, once per `group` of theirs. `member` is the node's code in the network."""
        return self._memberships.join(roles.nodes.cast({"node": pl.Int64}), on="node", maintain_order="left")

    def compute_shares(self, roles: RoleClassification) -> pl.DataFrame:
        """Return the `count` and `share` of each `group`, `level` and `role`."""
        interactions = roles.interactions.map_chunks(self._assign_interaction_groups)
        return _aggregate_role_shares(self.names, self.join_member_roles(roles), interactions)

    @property
    def _has_node_groups(self) -> bool:
        """Whether `column` is in `--nodes`, which puts each node in one group at any time."""
        return self.column.startswith(NODE_COLUMN_PREFIX)

    @cached_property
    def _event_times(self) -> pl.Series:
        """The time of each interaction event, indexed by event number."""
        return pl.concat(self.network.get_event_times(chunk) for chunk in self.network.ordered_log).rechunk()

    @cached_property
    def _event_group_codes(self) -> pl.Series:
        """The group code of each interaction event, indexed by event number."""
        return pl.concat(self._encode_event_groups(chunk) for chunk in self.network.ordered_log).rechunk()

    @cached_property
    def _memberships(self) -> pl.DataFrame:
        """One sorted row per `group` and `member` node, with `node`: its key in the classification."""
        memberships = pl.concat(
            pl.DataFrame(
                {"group": self._encode_member_groups(chunk), "member": flatten_lists(chunk["members"])}
            ).unique()
            for chunk in self.network.event_log
        )
        group_stride = self.network.nodes.height if self.is_classified_separately else 0
        node_key = pl.col("group") * group_stride + pl.col("member")
        return memberships.unique().sort("group", "member").with_columns(node=node_key)

    def _get_member_labels(self, events: pl.DataFrame) -> pl.Series:
        """Return the group label of each member of each event, as one flat column."""
        member_groups = self.network.get_member_groups(events, self.column)
        if member_groups is None:
            event_indices = get_segment_ids(get_list_lengths(events["members"]))
            return self.network.get_event_groups(events, self.column).gather(event_indices)
        return flatten_lists(member_groups)

    def _encode_labels(self, labels: pl.Series) -> pl.Series:
        """Return the code of each group label. One that only one-member events have gets the code `len(names)`."""
        codes = labels.fill_null(_MISSING_GROUP_LABEL).cast(pl.Enum(self.names), strict=False).to_physical()
        return codes.cast(pl.Int64).fill_null(len(self.names)).alias("group")

    def _encode_event_groups(self, events: pl.DataFrame) -> pl.Series:
        """Return each event's group code."""
        return self._encode_labels(self.network.get_event_groups(events, self.column))

    def _encode_member_groups(self, events: pl.DataFrame) -> pl.Series:
        """Return the group code of each member of each event, as one flat column."""
        return self._encode_labels(self._get_member_labels(events))

    def _encode_keys_by_event_group(self, events: pl.DataFrame) -> pl.DataFrame:
        """Replace each member by its key in the event's group."""
        nodes, event_sizes = from_lists(events["members"])
        member_groups = self._encode_event_groups(events).to_numpy().repeat(event_sizes)
        return events.with_columns(members=to_lists(member_groups * self.network.nodes.height + nodes, event_sizes))

    def _assign_interaction_groups(self, interactions: pl.DataFrame) -> pl.DataFrame:
        """Add `group`: that of the event, or for groups of nodes one row per distinct group of the two endpoints."""
        if not self._has_node_groups:
            return interactions.with_columns(self._event_group_codes.gather(interactions["event"]))
        node_count = self.network.nodes.height
        if self.is_classified_separately:
            return interactions.with_columns(group=pl.col("source").cast(pl.Int64) // node_count)
        source_groups, target_groups = (self._encode_endpoint_groups(interactions, name) for name in ENDPOINT_COLUMNS)
        cross_group_interactions = interactions.with_columns(target_groups).filter(source_groups != target_groups)
        return pl.concat([interactions.with_columns(source_groups), cross_group_interactions])

    def _encode_endpoint_groups(self, interactions: pl.DataFrame, endpoint: str) -> pl.Series:
        """Return the group code that the node in column `endpoint` has at the time of each interaction."""
        if history := self.network.get_group_history(self.column):
            times = self._event_times.gather(interactions["event"])
            return self._encode_labels(history.get_values("group", interactions[endpoint], times))
        labels = self.network.get_node_groups(self.column)
        assert labels is not None
        return self._encode_labels(labels).gather(interactions[endpoint])


def _split_events_by_group(events: pl.DataFrame, member_groups: pl.Series, node_count: int) -> pl.DataFrame:
    """Return one event per event and group in which its members interact, with per-group keys as members.

    An event with a sender is retained only in the sender's group. A one-member event is always retained.
    """
    members = events.select("sent", "members", size=pl.col("members").list.len()).with_row_index("row")
    members = members.explode("members")
    members = members.with_columns(member_groups)
    members = members.filter(~pl.col("sent") | (pl.col("group") == pl.first("group").over("row")))
    members = members.with_columns(members=pl.col("group") * node_count + pl.col("members"))
    group_events = members.group_by("row", "group", maintain_order=True).agg("members", pl.first("size"))
    group_events = group_events.filter((pl.col("members").list.len() > 1) | (pl.col("size") == 1))
    return events[group_events["row"]].with_columns(group_events["members"])
