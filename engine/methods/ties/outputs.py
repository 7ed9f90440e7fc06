"""The metadata and the table keys of `ties`. Field names are keys of `run.json`."""

from dataclasses import dataclass

from tieframe.core.table_keys import TableKey
from tieframe.methods.shared.metadata import Thresholds


@dataclass(frozen=True)
class TiesMetadata:
    """The resolved parameters and the summary statistics of `ties`."""

    p_rand: float
    null: str
    """The null model: `recast`, `events` or `two-mode`."""
    replicas: int
    null_ties: int
    """The number of ties in all replicas together."""
    ties: int
    borderline: int
    """The number of ties whose class may differ with another seed."""
    thresholds: Thresholds
    classes: list[int] | None = None
    """The number of ties in each class. Format version 1 has these only in `class_shares`."""
    independent_overlap: bool = False
    """Whether the tested overlap is the column `independent_overlap`."""
    mass_only_ties: int = 0
    """The number of ties that exist only through mass events. They are not tested, and are random."""
    has_shuffled_shares: bool | None = None
    """Whether `shuffled_share` has values. None in older results, where it has if any event has over two members."""


class TiesTable(TableKey):
    """The result tables of `ties`."""

    TIES = "ties"
    CLASS_SHARES = "class_shares"
    NULL_DISTRIBUTIONS = "null_distributions"
