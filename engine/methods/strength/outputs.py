"""The metadata and the table keys of `strength`. Field names are keys of `run.json`."""

from dataclasses import dataclass

from tieframe.core.table_keys import TableKey

SIGNIFICANCE_LEVEL = 0.05
"""Summaries and charts count a tie as significant if its `q_value` is below this."""


@dataclass(frozen=True)
class BacktestMetadata:
    """The held-out period of the backtest, and its examples."""

    since: int | str
    """The first held-out snapshot."""
    ties: int
    """The number of scored ties: all that met in an ordinary event before `since`, or a sample of them."""
    met_again: int
    """The number of scored ties that met in the held-out period."""


@dataclass(frozen=True)
class StrengthMetadata:
    """The summary statistics of `strength`."""

    ties: int
    significant: int
    """The number of ties with a `q_value` below `SIGNIFICANCE_LEVEL`."""
    one_sided: int | None
    """The number of one-sided ties. None if no tie goes both ways, which suggests that the log has no direction."""
    horizon: int | None
    """The number of snapshots that `recurrence` predicts. None if the log is too short for a model."""
    backtest: BacktestMetadata | None
    reason: str | None
    """Why there is no recurrence, or no backtest of it."""
    strongest: tuple[tuple[int | str, int | str, int], ...]
    """The source, the target and the number of interactions of the strongest ties."""
    mass_only_ties: int = 0
    """The number of ties that exist only through mass events. They are not tested, and have a strength of 0."""


class StrengthTable(TableKey):
    """The result tables of `strength`."""

    TIE_STRENGTH = "tie_strength"
    BACKTEST = "backtest"
    RECURRENCE_CALIBRATION = "recurrence_calibration"
