"""A logistic regression on named features, which Polars evaluates."""

from dataclasses import dataclass

import polars as pl

from tieframe.kernels.logistic import fit_logistic_regression


@dataclass(frozen=True)
class LogisticModel:
    """An intercept, and a coefficient per feature name."""

    intercept: float
    coefficients: dict[str, float]

    @staticmethod
    def from_examples(features: pl.DataFrame, labels: pl.Series) -> "LogisticModel":
        """Fit a model to all columns of `features`. `labels` must contain both classes."""
        intercept, *coefficients = fit_logistic_regression(features.to_numpy(), labels.to_numpy()).tolist()
        return LogisticModel(intercept, dict(zip(features.columns, coefficients, strict=True)))

    @property
    def log_odds(self) -> pl.Expr:
        """The predicted log-odds of each row. Terms are added in a fixed order, so no thread count changes the sum."""
        log_odds = pl.lit(self.intercept)
        for name, coefficient in self.coefficients.items():
            log_odds += pl.col(name) * coefficient
        return log_odds


def to_probability(log_odds: pl.Expr) -> pl.Expr:
    """Apply the logistic function to `log_odds`."""
    return 1 / (1 + (-log_odds).exp())
