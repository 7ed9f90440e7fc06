"""The result of a backtest, and the choice of the score that a forecast uses."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field

import polars as pl

from tieframe.methods.forecast.outputs import MODEL_SCORE

_BACKTEST_SCHEMA = {
    "task": pl.String,
    "score": pl.String,
    "auc": pl.Float64,
    "average_precision": pl.Float64,
    "recall_at_10": pl.Float64,
    "is_used": pl.Boolean,
    "reason": pl.String,
}


@dataclass(frozen=True)
class Metrics:
    """How well one score predicted the held-out period."""

    auc: float
    average_precision: float
    recall_at_10: float | None = None
    """None for a task that lists no partners."""

    @property
    def quality(self) -> float:
        """The value by which scores are compared: recall times average precision, or else the AUC."""
        return self.auc if self.recall_at_10 is None else self.recall_at_10 * self.average_precision


@dataclass(frozen=True)
class Backtest:
    """The backtest of one task. By default nothing could be scored."""

    metrics: Mapping[str, Metrics] = field(default_factory=dict)
    """By the name of the score."""
    calibration: pl.DataFrame | None = None
    """The result of `build_calibration_table` for the model, if it was fitted."""
    has_skill: bool = False
    tested_nodes: int = 0
    outcomes: int = 0

    def select_score(self) -> str:
        """Return the name of the best score. The model is selected unless it was scored and another is better."""
        if MODEL_SCORE not in self.metrics:
            return MODEL_SCORE
        return max(self.metrics, key=lambda name: (self.metrics[name].quality, name == MODEL_SCORE))

    def to_table(
        self, task: str, score_names: Sequence[str], used_score: str | None, reason: str | None
    ) -> pl.DataFrame:
        """Return the task's rows of `forecast_backtest`. A score without metrics has nulls and `reason`."""
        records = [
            {"task": task, "score": name, "is_used": name == used_score}
            | (asdict(self.metrics[name]) if name in self.metrics else {"reason": reason})
            for name in score_names
        ]
        return pl.DataFrame(records, schema=_BACKTEST_SCHEMA)
