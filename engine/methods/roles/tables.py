"""The result tables of `roles`, decoded from integer codes to ids, names and times."""

from collections.abc import Iterator

import polars as pl

from tieframe.methods.roles.outputs import RolesTable
from tieframe.methods.shared.attributes.classification import RoleClassification
from tieframe.methods.shared.attributes.role_shares import RoleGrouping
from tieframe.methods.shared.attributes.sharding import AttributedEvents
from tieframe.methods.shared.categories import ROLES, STATES
from tieframe.model.method_result import ResultTables
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable
from tieframe.sql import steps


def _decode_categories(names: tuple[str, ...], *columns: str) -> list[pl.Expr]:
    """Return expressions that replace the codes in `columns` by the `names` at those indices."""
    return [pl.lit(pl.Series(names)).gather(pl.col(column)).alias(column) for column in columns]


def build_node_table(
    network: Network, nodes: pl.DataFrame, relevant_attributes: pl.DataFrame, code_column: str = "node"
) -> pl.DataFrame:
    """Return `node_roles`: one row per row of `nodes`, with its relevant attributes as lists.

    `code_column` has the nodes' codes in the network. It differs from `node` where that is a per-group key.
    """
    named_attributes = relevant_attributes.with_columns(network.vocabulary.gather(relevant_attributes["attribute"]))
    attribute_lists = named_attributes.group_by(pl.col("node").cast(nodes["node"].dtype)).agg("attribute", "uses")
    table = nodes.join(attribute_lists, on="node", how="left", maintain_order="left").select(
        pl.col(code_column).alias("node"),
        *_decode_categories(ROLES, "role"),
        "active_snapshots",
        relevant=pl.col("attribute").fill_null([]),
        relevant_counts=pl.col("uses").fill_null([]),
        reason="reason",
        attribute_count="attribute_count",
        highest_count="max_uses",
        fence=pl.when(pl.col("attribute_count") > 0).then("fence"),
        first_snapshot=network.decode_snapshots(nodes["first_snapshot"]),
        last_snapshot=network.decode_snapshots(nodes["last_snapshot"]),
    )
    # The pattern matches no column in a classification without the significance test.
    return network.decode_nodes(table.hstack(nodes.select("^beyond_chance$")))


def build_group_table(network: Network, grouping: RoleGrouping, roles: RoleClassification) -> pl.DataFrame:
    """Return `group_roles`: one row per `group` and node in it, with the columns of `node_roles`."""
    members = grouping.join_member_roles(roles)
    table = build_node_table(network, members, roles.relevant_attributes, code_column="member")
    table = table.rename({"group": "group_given"}, strict=False)  # A column of --nodes may have this name.
    return table.insert_column(0, grouping.names.gather(members["group"]))


def build_interaction_table(network: Network, interactions: pl.DataFrame) -> pl.DataFrame:
    """Decode one chunk of `interaction_roles`."""
    table = interactions.with_columns(
        network.decode_snapshots(interactions["snapshot"]),
        *_decode_categories(STATES, "source_state", "target_state"),
        *_decode_categories(ROLES, "role"),
    )
    return network.decode_pairs(table)


def build_event_table(network: Network, events: AttributedEvents) -> ChunkedTable:
    """Return `events`: the events as they were classified. A one-member event has a null `event` number."""

    def decode_chunk(chunk: pl.DataFrame, event_numbers: pl.Expr) -> pl.DataFrame:
        """Decode `chunk`, with `event` and `snapshot` as its first columns."""
        keys = chunk.with_columns(event=event_numbers).select("event", network.decode_snapshots(chunk["snapshot"]))
        return keys.hstack(network.decode_events(chunk).drop("member_labels", strict=False))

    def iter_chunks() -> Iterator[pl.DataFrame]:
        """Yield the interaction events, and then the one-member events with the same schema."""
        offset = 0
        schema = pl.Schema()
        for chunk in events.interaction_events:
            decoded_chunk = decode_chunk(chunk, pl.int_range(offset, offset + chunk.height))
            offset += chunk.height
            schema = decoded_chunk.schema
            yield decoded_chunk
        for chunk in events.singleton_events:
            yield decode_chunk(chunk, pl.lit(None)).cast(schema)

    return ChunkedTable(iter_chunks)


def build_history_tables(network: Network, roles: RoleClassification) -> ResultTables:
    """Return `role_history`, `role_moves` and `attribute_history`, for the nodes that `--min-activity` retains."""

    def decode_intervals(intervals: pl.DataFrame, *tie_breakers: str) -> pl.DataFrame:
        """Filter `intervals`, sort them by node, start and `tie_breakers`, and decode their nodes and times."""
        intervals = intervals.join(roles.nodes, on="node", how="semi").sort("node", "since", *tie_breakers)
        times = (network.decode_snapshots(intervals[column]) for column in ("since", "until"))
        return intervals.with_columns(*times, network.nodes["node"].gather(intervals["node"]))

    role_intervals = decode_intervals(roles.history[steps.ROLE_HISTORY.table])
    role_intervals = role_intervals.with_columns(_decode_categories(ROLES, "role", "previous_role"))
    role_changes = role_intervals.drop_nulls("previous_role")
    moves = role_changes.group_by(snapshot="since", from_role="previous_role", to_role="role").len("count")
    attribute_intervals = decode_intervals(roles.history[steps.ATTRIBUTE_HISTORY.table], "attribute")
    attribute_names = network.vocabulary.gather(attribute_intervals["attribute"])
    return {
        RolesTable.ROLE_HISTORY: role_intervals.drop("previous_role"),
        RolesTable.ROLE_MOVES: moves.sort("snapshot", "from_role", "to_role"),
        RolesTable.ATTRIBUTE_HISTORY: attribute_intervals.with_columns(attribute_names),
    }
