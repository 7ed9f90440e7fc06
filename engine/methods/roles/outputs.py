"""The metadata and the table keys of `roles`. Field names are keys of `run.json`."""

from dataclasses import dataclass

from tieframe.core.table_keys import TableKey


@dataclass(frozen=True)
class RolesMetadata:
    """The summary statistics of `roles`."""

    excluded: list[str]
    """The attributes that `--exclude-chance` excluded."""
    nodes_left_out: int
    """The number of nodes that `--min-activity` excluded."""
    interactions_left_out: int
    shuffles: int = 0
    beyond_chance: int | None = None
    """The number of closure nodes with a significant relevant attribute. None in results of format 1."""
    example: tuple[int | str, str] | None = None
    """A closure node and a relevant attribute: the pair with the most snapshots, among significant nodes if any."""


class RolesTable(TableKey):
    """The result tables of `roles`."""

    NODE_ROLES = "node_roles"
    INTERACTION_ROLES = "interaction_roles"
    ROLE_SHARES = "role_shares"
    EVENTS = "events"
    GROUP_ROLES = "group_roles"
    ATTRIBUTE_CHANCE = "attribute_chance"
    ATTRIBUTE_HISTORY = "attribute_history"
    ROLE_HISTORY = "role_history"
    ROLE_MOVES = "role_moves"
