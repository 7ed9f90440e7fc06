"""The metadata and the table keys of `evolution`. Field names are keys of `run.json`."""

from dataclasses import dataclass

from tieframe.core.table_keys import TableKey

EVENT_KINDS = ("birth", "split", "merge", "death", "transfer", "growth", "decline")
"""The values of the column `kind` of `community_events`, in their sort order."""


@dataclass(frozen=True)
class EvolutionMetadata:
    """The resolved parameters, and the counts of communities and of their changes."""

    has_structure: bool
    """If false, all nodes are in one community throughout."""
    periods: int
    resolution: float | None
    """None without community structure."""
    communities: int
    events: dict[str, int]
    """The number of events of each kind."""
    moves: int
    """The number of changes of community that no event explains."""
    movers: int
    """The number of distinct nodes with such a move."""
    perturbed_runs: int | None = None
    """The number of runs from which `support` is computed. None in results that have no such column."""


class EvolutionTable(TableKey):
    """The result tables of `evolution`."""

    COMMUNITY_HISTORY = "community_history"
    COMMUNITY_EVENTS = "community_events"
    MOVES = "moves"
    COMMUNITY_LIVES = "community_lives"
    COMMUNITY_PERIODS = "community_periods"
    COMMUNITY_FLOWS = "community_flows"
    TIE_SPELLS = "tie_spells"
