"""The metadata and the table keys of `expertise`. Field names are keys of `run.json`."""

from dataclasses import dataclass

from tieframe.core.table_keys import TableKey


@dataclass(frozen=True)
class ExpertiseMetadata:
    """The summary statistics of `expertise`."""

    experts: int
    """The number of nodes with at least one significant attribute."""
    returning: int
    """The number of tested nodes: those that are credited with attributes in more than one trial."""
    expertises: int
    """The number of significant pairs of node and attribute."""
    transfers: int
    only_senders: bool
    """Whether any member of an event was not credited with its attributes."""
    periods: int
    leading: list[str]
    """The attributes with the most experts, and then transfers."""
    conversation_length: int | None = None
    """The length of a trial in non-empty snapshots if `uses` counts conversations, or None if it counts snapshots."""

    @property
    def use_unit(self) -> str:
        """The singular noun for what `uses` counts."""
        return "snapshot" if self.conversation_length is None else "conversation"


class ExpertiseTable(TableKey):
    """The result tables of `expertise`."""

    EXPERTISE = "expertise"
    TRANSFERS = "transfers"
    REGULARS = "regulars"
    INFLUENCE = "influence"
    UPTAKE = "uptake"
    ATTRIBUTE_SUMMARY = "attribute_summary"
    ATTRIBUTE_SPREAD = "attribute_spread"
    ATTRIBUTE_PATHS = "attribute_paths"
