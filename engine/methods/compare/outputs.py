"""The metadata and the table keys of `compare`. Field names are keys of `run.json`."""

from dataclasses import dataclass

from tieframe.core.table_keys import TableKey

CHANGES = ("new", "grew", "stable", "faded", "ended", "left")
"""The values of the column `change`."""
INCREASES = ("new", "grew")
DECREASES = ("faded", "ended")
EVIDENCE_KINDS = ("significant", "absence", "near_typical", "inconclusive")
"""The values of the column `evidence`. The absence of a node from one period needs no test."""


@dataclass(frozen=True)
class PeriodMetadata:
    """The observed part of one period."""

    name: str
    """Its inclusive bounds, as `--before` and `--after` take them."""
    duration: float
    """In units of `CompareMetadata.rate_unit`."""
    windows: int
    """The number of its windows that have an interaction."""
    rate: float
    """The volume of all interactions per unit of time."""


@dataclass(frozen=True)
class LevelMetadata:
    """The summary statistics of one table: of ties, of nodes or of pairs of groups."""

    changes: dict[str, int]
    """The number of rows with each `change` and `evidence`, under keys such as "new absence"."""
    rows: int
    tested: int
    """The number of rows with enough activity for a test."""
    typical_ratio: float | None
    """The ratio of a row that follows the whole network. None if the periods are too short for tests."""

    def get_count(self, change: str, evidence: str) -> int:
        """Return the number of rows with these values of `change` and `evidence`."""
        return self.changes.get(f"{change} {evidence}", 0)


@dataclass(frozen=True)
class CompareMetadata:
    """The periods and the summary statistics of `compare`."""

    before: PeriodMetadata
    after: PeriodMetadata
    rate_unit: str
    """Rates are per this unit of time, for example "month"."""
    window: str
    """The length of the windows whose variation the tests use, for example "week"."""
    is_weighted: bool
    """Whether rates sum the input's weights, instead of counting."""
    alpha: float
    network_q_value: float | None
    """The test of the change in the rate of the whole network."""
    reason: str | None
    """Why there are no tests."""
    ties: LevelMetadata
    nodes: LevelMetadata
    groups: LevelMetadata
    by: str | None
    """The column that defines the groups, or None if they are the communities."""


class CompareTable(TableKey):
    """The result tables of `compare`."""

    TIE_CHANGES = "tie_changes"
    NODE_CHANGES = "node_changes"
    GROUP_CHANGES = "group_changes"
