"""The metadata and the table keys of `forecast`. Field names are keys of `run.json`."""

from dataclasses import dataclass

from tieframe.core.table_keys import TableKey

# The values of `task` in `forecast_backtest`.
NEW_PARTNERS_TASK = "new_partners"
INACTIVITY_TASK = "inactivity"

MODEL_SCORE = "model"
"""The `score` of the fitted model. Every other is a simple score."""


@dataclass(frozen=True)
class TaskMetadata:
    """How one of the two forecasts was made and tested."""

    score: str | None
    """The score from which the probabilities come. None if they are null."""
    reason: str | None
    """Why there are no probabilities, or why the model has no backtest."""
    has_skill: bool
    """Whether the backtest shows a significant gain: over activity for new partners, over chance for inactivity."""
    tested_nodes: int
    """The number of nodes in the backtest: those that were recently active at its cutoff, or a sample of them."""
    outcomes: int
    """The number of their new partners in the held-out period, or of those among them that were inactive in it."""


@dataclass(frozen=True)
class ForecastMetadata:
    """The summary statistics of `forecast`."""

    horizon: int
    """The number of snapshots after the end of the log to which the probabilities refer."""
    since: int | str
    """The first of the log's last `horizon` snapshots. They are held out in the backtest, and a node that has an
    interaction in them is recently active."""
    recent_nodes: int
    new_partners: TaskMetadata
    inactivity: TaskMetadata
    expected_inactive_nodes: float | None
    """The sum of `inactivity_probability`."""
    likeliest: tuple[tuple[int | str, int | str, float], ...]
    """The two nodes and the probability of the likeliest new ties."""


class ForecastTable(TableKey):
    """The result tables of `forecast`."""

    TIE_FORECAST = "tie_forecast"
    NODE_FORECAST = "node_forecast"
    BACKTEST = "forecast_backtest"
    CALIBRATION = "forecast_calibration"
