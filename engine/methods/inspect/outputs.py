"""The metadata and the table keys of `inspect`. Field names are keys of `run.json`."""

from dataclasses import dataclass

from tieframe.core.table_keys import TableKey


@dataclass(frozen=True)
class InspectMetadata:
    """Empty, as the manifest already describes the input."""


class InspectTable(TableKey):
    """The result tables of `inspect`."""

    ATTRIBUTES = "attributes"
    EVENTS = "events"
    MERGED_NAMES = "merged_names"
    LIKELY_ALIASES = "likely_aliases"
