"""Rank tests between classes. They report effect sizes, as on a large network every p-value is tiny."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl
from scipy.special import chdtrc, ndtr

from tieframe.kernels.arrays import FloatArray, IntArray
from tieframe.methods.validate.parameters import MAX_EXACT_SAMPLE_SIZE

_PERCENTILES = {"p05": 5, "q1": 25, "median": 50, "q3": 75, "p95": 95}
_CONSTANT_METRIC_REASON = "the metric is constant"

DISTRIBUTION_SCHEMA = {"n": pl.Int64, **dict.fromkeys(("mean", *_PERCENTILES), pl.Float64), "reason": pl.String}
"""The fields of the record of `describe_distribution`."""
TEST_SCHEMA = {
    **dict.fromkeys(("test", "first", "second"), pl.String),
    **dict.fromkeys(("statistic", "p_value", "p_holm", "effect"), pl.Float64),
    "n": pl.Int64,
    "reason": pl.String,
}
"""The fields of the records of `run_rank_tests`."""


def describe_distribution(values: FloatArray) -> dict[str, Any]:
    """Return the size, the mean and five percentiles of `values`. An empty class has nulls and a `reason`."""
    if not len(values):
        return {"n": 0, "mean": None, **dict.fromkeys(_PERCENTILES), "reason": "the class is empty"}
    percentiles = dict(zip(_PERCENTILES, np.percentile(values, list(_PERCENTILES.values())).tolist(), strict=True))
    return {"n": len(values), "mean": float(values.mean()), **percentiles, "reason": None}


def apply_holm_correction(p_values: Sequence[float]) -> FloatArray:
    """Return Holm's step-down adjusted p-values, in the order of `p_values`.

    >>> apply_holm_correction([0.01, 0.04, 0.03]).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.minimum(np.take(p_values, order) * np.arange(len(order), 0, -1), 1))
    return adjusted


def run_rank_tests(values_by_class: Mapping[str, FloatArray]) -> list[dict[str, Any]]:
    """Run a Kruskal-Wallis test across all classes, and Holm-corrected Mann-Whitney tests between each two.

    The results equal those of `scipy.stats`, but the values are ranked once for all tests.

    Returns:
        One record of `TEST_SCHEMA` per test, with Kruskal-Wallis first. Its `effect` is epsilon squared. That of a pair
        is the rank-biserial correlation, which is positive if `first` is higher. A test that cannot be run has a
        `reason` and no statistics.
    """
    distinct_values = np.unique(np.concatenate(list(values_by_class.values())))
    histograms = {
        name: np.bincount(np.searchsorted(distinct_values, np.sort(values)), minlength=len(distinct_values))
        for name, values in values_by_class.items()
    }
    pair_tests = [_run_mann_whitney_test(histograms, first, second) for first, second in combinations(histograms, 2)]
    valid_tests = [test for test in pair_tests if test["reason"] is None]
    if valid_tests:
        adjusted_p_values = apply_holm_correction([test["p_value"] for test in valid_tests])
        for test, p_holm in zip(valid_tests, adjusted_p_values, strict=True):
            test["p_holm"] = p_holm
    return [_run_kruskal_wallis_test(histograms), *pair_tests]


def _run_kruskal_wallis_test(histograms: Mapping[str, IntArray]) -> dict[str, Any]:
    """Test all non-empty classes. Each histogram counts a class's occurrences of the same ascending values."""
    non_empty_histograms = [histogram for histogram in histograms.values() if histogram.any()]
    sample_size = sum(int(histogram.sum()) for histogram in non_empty_histograms)
    record: dict[str, Any] = {"test": "kruskal-wallis", "n": sample_size, "reason": None}
    if len(non_empty_histograms) < 2:
        return record | {"reason": "fewer than two classes have members"}
    if _is_constant(non_empty_histograms):
        return record | {"reason": _CONSTANT_METRIC_REASON}
    rank_sums, rank_variance = _compute_centered_rank_sums(non_empty_histograms)
    statistic = float((rank_sums**2 / np.sum(non_empty_histograms, axis=1)).sum() / rank_variance)
    p_value = chdtrc(len(non_empty_histograms) - 1, statistic)
    effect = statistic / (sample_size - 1)
    return record | {"statistic": statistic, "p_value": p_value, "p_holm": p_value, "effect": effect}


def _run_mann_whitney_test(histograms: Mapping[str, IntArray], first: str, second: str) -> dict[str, Any]:
    """Test two classes, two-sided.

    The test is exact for a tiny class without equal values, and otherwise uses the normal approximation with a
    continuity correction.
    """
    pair_histograms = [histograms[first], histograms[second]]
    first_size, second_size = (int(histogram.sum()) for histogram in pair_histograms)
    sample_size = first_size + second_size
    pair_count = first_size * second_size
    record: dict[str, Any] = {
        "test": "mann-whitney",
        "first": first,
        "second": second,
        "n": sample_size,
        "reason": None,
    }
    if not pair_count:
        return record | {"reason": f"{second if first_size else first} is empty"}
    if _is_constant(pair_histograms):
        return record | {"reason": _CONSTANT_METRIC_REASON}
    (rank_sum, _), rank_variance = _compute_centered_rank_sums(pair_histograms)
    smaller_size, larger_size = sorted((first_size, second_size))
    if smaller_size <= MAX_EXACT_SAMPLE_SIZE and (histograms[first] + histograms[second]).max() == 1:
        tail = _compute_exact_tail_probability(int(pair_count / 2 - abs(rank_sum)), smaller_size, larger_size)
    else:
        tail = ndtr((0.5 - abs(rank_sum)) / np.sqrt(rank_variance * pair_count / sample_size))
    return record | {
        "statistic": pair_count / 2 + rank_sum,
        "p_value": min(2 * tail, 1.0),
        "effect": 2 * rank_sum / pair_count,
    }


def _compute_centered_rank_sums(histograms: Sequence[IntArray]) -> tuple[FloatArray, float]:
    """Return each class's sum of mid-ranks minus its expected value, and the sample variance of all ranks."""
    pooled_counts = np.sum(histograms, axis=0)
    centered_ranks = np.cumsum(pooled_counts) - pooled_counts / 2 - pooled_counts.sum() / 2
    rank_sums = np.array([(histogram * centered_ranks).sum() for histogram in histograms])
    return rank_sums, float((pooled_counts * centered_ranks**2).sum() / (pooled_counts.sum() - 1))


def _compute_exact_tail_probability(statistic: int, smaller_size: int, larger_size: int) -> float:
    """Return P(U <= statistic) for the Mann-Whitney U of two samples without equal values.

    The number of orderings with each U is a coefficient of the product over k from 1 to `smaller_size` of
    (1 - q^(larger_size + k)) / (1 - q^k).

    >>> _compute_exact_tail_probability(1, 2, 3)
    0.2
    """
    ordering_counts = np.zeros(statistic + 1)
    ordering_counts[0] = 1
    for k in range(1, smaller_size + 1):
        ordering_counts[larger_size + k :] -= ordering_counts[: -(larger_size + k)].copy()
        for start in range(k):
            ordering_counts[start::k] = np.cumsum(ordering_counts[start::k])
    return float(ordering_counts.sum() / math.comb(smaller_size + larger_size, smaller_size))


def _is_constant(histograms: Sequence[IntArray]) -> bool:
    """Return whether all members of these classes have the same value."""
    return bool(np.count_nonzero(np.sum(histograms, axis=0)) == 1)
