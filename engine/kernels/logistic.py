"""L2-regularized logistic regression, fitted by Newton's method with step halving."""

import numpy as np

from tieframe.kernels.arrays import BoolArray, FloatArray, IntArray

_L2_PENALTY = 10.0
"""The penalty on the squared weights of standardized features. It bounds a fit on few or separable examples."""
_INTERCEPT_PENALTY = 1e-9
"""Leaves the intercept effectively unpenalized, and keeps the Hessian invertible."""
_MIN_STANDARD_DEVIATION = 1e-3
"""Prevents a division by zero when a constant feature is standardized."""
_MAX_ITERATIONS = 50
_LOSS_TOLERANCE = 1e-6
"""A step may raise the loss by this much, so that rounding error cannot make step halving endless."""
_STEP_TOLERANCE = 1e-3
"""The fit has converged when no standardized weight changes by this much."""
_COEFFICIENT_DECIMALS = 6
"""Rounding removes the last bits, which depend on how many threads multiplied the matrices."""
_MAX_LOG_ODDS = 32
_BINS_PER_UNIT = 64
"""In a histogram of log-odds, a bin then changes a probability by under 1%."""


def fit_logistic_regression(features: FloatArray, labels: BoolArray) -> FloatArray:
    """Return the intercept, followed by one coefficient per column of `features`, in the columns' original units.

    `features` has one row per example. `labels` must contain both classes.

    >>> fit_logistic_regression(np.zeros((4, 1)), np.array([True, True, True, False])).round(3).tolist()
    [1.099, 0.0]
    """
    means = features.mean(axis=0)
    deviations = np.maximum(features.std(axis=0), _MIN_STANDARD_DEVIATION)
    design = np.column_stack([np.ones(len(features)), (features - means) / deviations])
    penalties = np.full(design.shape[1], _L2_PENALTY)
    penalties[0] = _INTERCEPT_PENALTY
    weights = np.zeros(design.shape[1])
    weights[0] = np.log(labels.mean() / (1 - labels.mean()))

    def compute_loss(weights: FloatArray) -> float:
        """Return the penalized negative log-likelihood."""
        log_odds = design @ weights
        return float(np.logaddexp(0, log_odds).sum() - log_odds @ labels + penalties @ weights**2 / 2)

    loss = compute_loss(weights)
    for _ in range(_MAX_ITERATIONS):
        probabilities = (1 + np.tanh(design @ weights / 2)) / 2
        weighted_design = design * np.sqrt(probabilities * (1 - probabilities))[:, None]
        hessian = weighted_design.T @ weighted_design + np.diag(penalties)
        negative_gradient = (labels - probabilities) @ design - penalties * weights
        step = np.linalg.solve(hessian, negative_gradient)
        while (new_loss := compute_loss(weights + step)) > loss + _LOSS_TOLERANCE:
            step /= 2
        weights = weights + step
        loss = new_loss
        if np.abs(step).max() < _STEP_TOLERANCE:
            break
    intercept = weights[0] - weights[1:] @ (means / deviations)
    return np.round([intercept, *(weights[1:] / deviations)], _COEFFICIENT_DECIMALS)


def count_log_odds(log_odds: FloatArray) -> IntArray:
    """Return a histogram of `log_odds` for `find_intercept_shift`. The histograms of several arrays can be added."""
    bin_indices = np.rint((np.clip(log_odds, -_MAX_LOG_ODDS, _MAX_LOG_ODDS) + _MAX_LOG_ODDS) * _BINS_PER_UNIT)
    return np.bincount(bin_indices.astype(np.int64), minlength=2 * _MAX_LOG_ODDS * _BINS_PER_UNIT + 1)


def find_intercept_shift(histogram: IntArray, expected_count: float) -> float:
    """Return the constant to add to the log-odds in `histogram`, so that their probabilities sum to `expected_count`.

    >>> round(find_intercept_shift(count_log_odds(np.zeros(4)), 3), 3)
    1.099
    """
    bin_indices = np.flatnonzero(histogram)
    log_odds = bin_indices / _BINS_PER_UNIT - _MAX_LOG_ODDS
    low = -float(_MAX_LOG_ODDS)
    high = float(_MAX_LOG_ODDS)
    while high - low > 10**-_COEFFICIENT_DECIMALS:
        shift = (low + high) / 2
        if (histogram[bin_indices] / (1 + np.exp(-log_odds - shift))).sum() < expected_count:
            low = shift
        else:
            high = shift
    return low
