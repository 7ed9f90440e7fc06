"""The metadata and the table keys of `activity`. Field names are keys of `run.json`."""

from dataclasses import dataclass

from tieframe.core.table_keys import TableKey


@dataclass(frozen=True)
class ActivityMetadata:
    """The periods and the groups of `activity`."""

    window: str
    """The length of a period, for example "month"."""
    periods: int
    """The number of periods from the first event to the last, including empty ones."""
    rows: int
    """The number of rows of `node_activity`."""
    has_direction: bool
    """Whether any event has a sender. Otherwise `sent`, `received` and `reciprocity` are null."""
    has_trends: bool
    """Whether there are enough periods to test who is rising."""
    by: str | None
    """The column that defines the groups, or None if they are the communities."""
    groups: int
    mass_interactions: int
    """The interactions of mass events, which the shares and the tables of groups leave out."""
    ungrouped_interactions: int
    """The other interactions that they leave out, as an end has no group."""


class ActivityTable(TableKey):
    """The result tables of `activity`."""

    NODE_ACTIVITY = "node_activity"
    NODE_ACTIVITY_TOTALS = "node_activity_totals"
    NETWORK_ACTIVITY = "network_activity"
    GROUP_ACTIVITY = "group_activity"
    GROUP_EXCHANGE = "group_exchange"
    GROUP_TOTALS = "group_totals"
