"""The metadata and the table keys of `centrality`. Field names are keys of `run.json`."""

from dataclasses import dataclass

from tieframe.core.table_keys import TableKey


@dataclass(frozen=True)
class CentralityMetadata:
    """The resolved parameters of `centrality`."""

    sources: int | None
    """The number of sampled sources in the largest estimated component, or None if all values are exact."""
    resamples: int
    time_blocks: int | None
    """The number of blocks of time that were resampled, or None if there were too few and each tie was redrawn."""
    pool_size: int
    """The number of nodes of similar rank that share their bootstrap deviations. With 1, each has only its own."""


class CentralityTable(TableKey):
    """The result tables of `centrality`."""

    NODE_CENTRALITY = "node_centrality"
