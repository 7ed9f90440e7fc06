"""The fit of a model to the examples of the latest periods."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tieframe.methods.shared.prediction.metrics import has_enough_examples
from tieframe.methods.shared.prediction.model import LogisticModel

_EARLIER_PERIOD_FEATURE = "is_earlier_period"
"""Gives the earlier of two periods its own intercept."""


@dataclass(frozen=True)
class Examples:
    """Features from before a period, and outcomes from within it."""

    features: pl.DataFrame
    labels: pl.Series
    outcome_count: float
    """The number of positive examples among all recently active nodes, in a period as long as the horizon."""


def can_fit_model(periods: Sequence[Examples]) -> bool:
    """Return whether the last of `periods` has enough examples of both classes."""
    return bool(periods) and has_enough_examples(periods[-1].labels)


def select_features(periods: Sequence[Examples], core_features: Sequence[str], min_count: int) -> Sequence[str]:
    """Return all features if the last two of `periods` have `min_count` examples per class, or else `core_features`."""
    labels = pl.concat(period.labels for period in periods[-2:])
    positive_count = int(labels.sum())
    if min(positive_count, len(labels) - positive_count) < min_count:
        return core_features
    return periods[-1].features.columns


def fit_model(periods: Sequence[Examples], feature_names: Sequence[str], shrinkage: float = 1) -> LogisticModel:
    """Fit a model to the last two of `periods`, on `feature_names`.

    The coefficients are multiplied by `shrinkage`. The intercept is that of the last period.
    """
    usable_periods = [period for period in periods[-2:] if has_enough_examples(period.labels)]
    features = pl.concat(
        period.features.select(feature_names)
        .with_columns(pl.lit(period is not periods[-1]).alias(_EARLIER_PERIOD_FEATURE))
        .cast(pl.Float64)
        for period in usable_periods
    )
    model = LogisticModel.from_examples(features, pl.concat(period.labels for period in usable_periods))
    del model.coefficients[_EARLIER_PERIOD_FEATURE]
    return LogisticModel(model.intercept, {name: value * shrinkage for name, value in model.coefficients.items()})
