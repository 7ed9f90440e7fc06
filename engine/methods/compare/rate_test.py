"""The test of a change in rate: a quasi-likelihood F-test on the volumes of each row in each window.

The mean of a volume is the row's level in the period, times the window's exposure. Its variance is
`dispersion * mean * (1 + curvature * mean)`, with a dispersion for each row and one curvature for all. The null
hypothesis is that the later level is the earlier one times the typical ratio of all rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc, xlogy

from tieframe.kernels.arrays import BoolArray, FloatArray, IntArray
from tieframe.methods.compare import parameters

_MIN_CURVATURE = 1e-9
"""The negative binomial deviance tends to Poisson's, but its formula divides by the curvature."""
_NULL_FIT_ITERATIONS = 4
_ROUNDING_ERROR = 1e-9
"""A smaller sum of squared residuals is that of a constant rate."""


@dataclass(frozen=True)
class WindowVolumes:
    """A sparse matrix of positive volumes, with one row per tested tie, node or pair of groups. `rows` is sorted."""

    rows: IntArray
    windows: IntArray
    volumes: FloatArray
    row_count: int
    is_after: BoolArray
    """For each window, whether it is in the later period. The earlier windows come first."""

    def iter_blocks(self) -> Iterator[FloatArray]:
        """Yield consecutive blocks of rows as dense matrices."""
        for first_row in range(0, self.row_count, parameters.ROWS_PER_BLOCK):
            block = np.zeros((min(parameters.ROWS_PER_BLOCK, self.row_count - first_row), len(self.is_after)))
            cells = slice(*np.searchsorted(self.rows, [first_row, first_row + len(block)]))
            block[self.rows[cells] - first_row, self.windows[cells]] = self.volumes[cells]
            yield block


@dataclass(frozen=True)
class RateModel:
    """The fitted variances. An array with a first axis of length 2 has the earlier period and then the later one."""

    means: FloatArray
    """The mean volume per window, by period and row."""
    window_counts: FloatArray
    """The number of windows by period, with a second axis of length 1."""
    curvature: float
    pearson_sums: FloatArray
    """The sum of `(volume - mean)**2 / mean` over the windows, by period and row."""
    inflation: float
    """The factor by which autocorrelation increases the variance of a period's total."""
    dispersions: FloatArray
    """By row, including `inflation`."""
    degrees_of_freedom: FloatArray

    def fit_null_means(self, ratio: float) -> FloatArray:
        """Return the means by period and row, if each later mean is the earlier one times `ratio`."""
        scales = np.array([[1.0], [ratio]])
        null_means = np.zeros_like(self.means)
        for _ in range(_NULL_FIT_ITERATIONS):
            weights = self.window_counts / (1 + self.curvature * null_means)
            null_means = scales * (weights * self.means).sum(0) / (weights * scales).sum(0)
        return null_means

    def compute_statistics(self, ratio: float) -> tuple[FloatArray, FloatArray]:
        """Return each row's F-statistic of the deviance from `ratio`, and the precision of its log ratio."""
        means = self.means
        null_means = self.fit_null_means(ratio)
        curvature = max(self.curvature, _MIN_CURVATURE)
        log_variance_ratios = np.log1p(curvature * means) - np.log1p(curvature * null_means)
        window_deviances = xlogy(means, means / null_means) - (means + 1 / curvature) * log_variance_ratios
        deviances = np.maximum(2 * (self.window_counts * window_deviances).sum(0), 0)
        variances = self.dispersions * ((1 / null_means + curvature) / self.window_counts).sum(0)
        return deviances / self.dispersions, 1 / variances

    def estimate_typical_ratio(self, is_reference: BoolArray) -> tuple[float, float]:
        """Return the ratio of means that the reference rows share, apart from outliers, and the variance of its log."""
        before_means, after_means = self.means[:, is_reference & (self.means > 0).all(0)]
        ratio = float(np.exp(np.median(np.log(after_means / before_means))))
        variance = 0.0
        for _ in range(parameters.REFERENCE_ITERATIONS):
            statistics, precisions = self.compute_statistics(ratio)
            is_typical = is_reference & (statistics <= parameters.MAX_REFERENCE_SCORE**2)
            if not (self.means[:, is_typical] > 0).any(1).all():
                break
            # The estimating equation of the ratio is linear in the volumes, so sparse rows do not bias it.
            null_means = self.fit_null_means(ratio)[:, is_typical]
            before_fit, after_fit = (precisions[is_typical] * self.means[:, is_typical] / null_means).sum(1)
            ratio *= float(after_fit / before_fit)
            variance = 1 / float(precisions[is_typical].sum())
        return ratio, variance

    def compute_p_values(self, ratio: float, log_ratio_variance: float = 0.0) -> FloatArray:
        """Return each row's two-sided p-value against `ratio`, whose own error has `log_ratio_variance`.

        It is the geometric mean of those of the deviance test and of the score test, which agree in large samples. On
        heavy-tailed volumes the first is too small and the second too large.
        """
        statistics, precisions = self.compute_statistics(ratio)
        scale = 1 / (1 + log_ratio_variance * precisions)
        deviance_p_values = fdtrc(1, self.degrees_of_freedom, scale * statistics)

        null_means = self.fit_null_means(ratio)
        null_variances = null_means * (1 + self.curvature * null_means)
        residual_degrees = self.window_counts.sum() - len(self.window_counts)
        between_periods = (self.window_counts * (self.means - null_means) ** 2 / null_variances).sum(0)
        within_periods = (self.means * self.pearson_sums / null_variances).sum(0) / residual_degrees
        dispersions = np.maximum(
            self.inflation * within_periods, _compute_poisson_dispersions(self.means, self.curvature)
        )
        score_p_values = fdtrc(1, residual_degrees, scale * between_periods / dispersions)
        p_values: FloatArray = np.sqrt(deviance_p_values) * np.sqrt(score_p_values)
        return p_values

    def compute_test_weights(self, ratio: float) -> FloatArray:
        """Return each row's weight in the correction: its coefficient of variation to the power -4, at most 1.

        Variable rows are numerous and have little power, so equal weights would dilute the correction. The variation
        is measured around the null means of `ratio`. It does not depend on how it divides between and within the
        periods, so a row's weight carries no information about its p-value under the null hypothesis.
        """
        null_means = self.fit_null_means(ratio)
        squared_errors = self.window_counts * (self.means - null_means) ** 2 + self.means * self.pearson_sums
        squared_variations = (squared_errors / null_means**2).sum(0) / self.window_counts.sum()
        weights: FloatArray = np.maximum(np.maximum(squared_variations, 1) ** -2, parameters.MIN_TEST_WEIGHT)
        return weights


def fit_rate_model(matrix: WindowVolumes, window_lengths: FloatArray) -> RateModel:
    """Fit the variances of all rows of `matrix`, whose volumes are in units that make 1 the Poisson dispersion."""
    periods = np.stack([~matrix.is_after, matrix.is_after]).astype(np.float64)
    window_counts = periods.sum(1, keepdims=True)
    exposures = _estimate_exposures(matrix) if matrix.row_count >= parameters.MIN_POOLED_ROWS else window_lengths
    period_indices = matrix.is_after.astype(np.intp)
    exposures = exposures / (np.bincount(period_indices, exposures) / window_counts[:, 0])[period_indices]
    summaries = [_summarize_block(block, exposures, matrix.is_after) for block in matrix.iter_blocks()]
    means, pearson_sums, lag_sums = np.concatenate(summaries, axis=2)

    degrees = np.where(means > 0, window_counts - 1, 0).sum(0)  # A period without activity has no residuals.
    curvature = _select_curvature(means, pearson_sums, window_counts)
    dispersions = (pearson_sums / (1 + curvature * means)).sum(0) / degrees
    prior_degrees = min(parameters.PRIOR_DEGREES_OF_FREEDOM, matrix.row_count - 1)
    dispersions = (degrees * dispersions + prior_degrees * np.median(dispersions)) / (degrees + prior_degrees)
    inflation = _estimate_variance_inflation(pearson_sums, lag_sums, window_counts)
    dispersions = np.maximum(inflation * dispersions, _compute_poisson_dispersions(means, curvature))
    return RateModel(means, window_counts, curvature, pearson_sums, inflation, dispersions, degrees + prior_degrees)


def _compute_poisson_dispersions(means: FloatArray, curvature: float) -> FloatArray:
    """Return the dispersion of each row at which its variance equals its mean. No row is assumed to vary less."""
    dispersions: FloatArray = 1 / (1 + curvature * means.mean(0))
    return dispersions


def _estimate_exposures(matrix: WindowVolumes) -> FloatArray:
    """Return the rhythm that the rows share. A row counts by the root of its volume, and less if it has bursts."""
    row_weights = np.bincount(matrix.rows, matrix.volumes) ** 1.5 / np.bincount(matrix.rows, matrix.volumes**2)
    exposures = np.bincount(matrix.windows, matrix.volumes * row_weights[matrix.rows], len(matrix.is_after))
    return exposures.astype(np.float64)


def _summarize_block(block: FloatArray, exposures: FloatArray, is_after: BoolArray) -> FloatArray:
    """Return, by period and row, the mean and the sums of squares and of lag products of Pearson residuals."""
    summary = np.zeros((3, 2, len(block)))
    for period_index, is_in_period in enumerate((~is_after, is_after)):
        volumes = block[:, is_in_period]
        means = volumes.mean(1)
        expected = means[:, None] * exposures[is_in_period]
        residuals = np.divide(volumes - expected, np.sqrt(expected), out=np.zeros_like(volumes), where=expected > 0)
        summary[:, period_index] = means, (residuals**2).sum(1), (residuals[:, 1:] * residuals[:, :-1]).sum(1)
    return summary


def _select_curvature(means: FloatArray, pearson_sums: FloatArray, window_counts: FloatArray) -> float:
    """Return the candidate curvature that makes the dispersions of all rows and periods most alike on the log scale."""
    is_active = pearson_sums > _ROUNDING_ERROR
    if means.shape[1] < parameters.MIN_POOLED_ROWS or not is_active.any():
        return 0.0
    log_dispersions = np.log((pearson_sums / (window_counts - 1))[is_active])
    active_means = means[is_active]
    candidates = np.array(parameters.VARIANCE_CURVATURES) / np.median(active_means)
    spreads = [np.var(log_dispersions - np.log1p(curvature * active_means)) for curvature in candidates]
    return float(candidates[np.argmin(spreads)])


def _estimate_variance_inflation(pearson_sums: FloatArray, lag_sums: FloatArray, window_counts: FloatArray) -> float:
    """Return (1 + r) / (1 - r), for the mean lag-1 autocorrelation r of the residuals. Long bursts make r positive."""
    is_active = pearson_sums > _ROUNDING_ERROR
    if not is_active.any():
        return 1.0
    counts = np.broadcast_to(window_counts, pearson_sums.shape)[is_active]
    # Among n independent windows, the expected sample autocorrelation is -1 / n.
    correlations = (counts * lag_sums[is_active] / pearson_sums[is_active] + 1) / (counts - 2)
    correlation = float(np.clip(np.average(correlations, weights=counts - 2), 0, parameters.MAX_AUTOCORRELATION))
    return (1 + correlation) / (1 - correlation)
