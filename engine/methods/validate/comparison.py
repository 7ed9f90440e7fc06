"""Comparison of metrics between classes: their distributions, rank tests, and a verdict on each hypothesis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from tieframe.methods.validate.outputs import Verdict
from tieframe.methods.validate.parameters import MIN_EFFECT_SIZE
from tieframe.methods.validate.statistics import DISTRIBUTION_SCHEMA, TEST_SCHEMA, describe_distribution, run_rank_tests


class Hypothesis(NamedTuple):
    """The expectation that, at one level, a metric is higher in one class than in another."""

    level: str
    metric: str
    higher: str
    lower: str


PATH_METRICS = ("closeness", "betweenness")
_CENTRALITY_METRICS = ("degree", "closeness", "betweenness", "pagerank")
_ACTIVE_ROLES = ("closure", "brokerage")
HYPOTHESES = [
    *(Hypothesis("node", metric, role, "innocuous") for metric in _CENTRALITY_METRICS for role in _ACTIVE_ROLES),
    *(Hypothesis("node", "clustering", "innocuous", role) for role in _ACTIVE_ROLES),
    *(Hypothesis("node", metric, "closure", "brokerage") for metric in _CENTRALITY_METRICS),
    Hypothesis("node", "clustering", "brokerage", "closure"),
    *(Hypothesis("interaction", "betweenness", role, "innocuous") for role in _ACTIVE_ROLES),
    Hypothesis("interaction", "betweenness", "brokerage", "closure"),
    *(
        Hypothesis("tie", "betweenness", persistent_class, transient_class)
        for persistent_class in ("friend", "bridge")
        for transient_class in ("acquaintance", "random")
    ),
]
"""The expectations in Section 5 of Silva et al."""

_METRIC_SCHEMA = {"level": pl.String, "metric": pl.String}
_SUMMARY_SCHEMA = {**_METRIC_SCHEMA, "class": pl.String, **DISTRIBUTION_SCHEMA, "estimated": pl.Boolean}
_TESTS_SCHEMA = {**_METRIC_SCHEMA, **TEST_SCHEMA, "estimated": pl.Boolean}
_VERDICTS_SCHEMA = {
    **dict.fromkeys((*Hypothesis._fields, "verdict"), pl.String),
    "effect": pl.Float64,
    "p_holm": pl.Float64,
    "reason": pl.String,
    "estimated": pl.Boolean,
}


@dataclass(frozen=True)
class MetricSample:
    """The metrics and the classes of all nodes, all interactions or all ties."""

    level: str
    """`node`, `interaction` or `tie`."""
    classes: Sequence[str]
    """The name of each class code."""
    metric_table: pl.DataFrame
    """A `class` code, and one column per metric."""
    has_estimates: bool
    """Whether the `PATH_METRICS` are estimates."""


def compare_classes(samples: Sequence[MetricSample]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Describe and test each metric of each sample, without its null values.

    Returns:
        The tables `metric_summary`, with one row per level, metric and class, and `tests`, with one row per test.
    """
    summaries = []
    tests = []
    for sample in samples:
        for metric in sample.metric_table.drop("class").columns:
            observations = sample.metric_table.select("class", metric).drop_nulls()
            values_by_class = {
                name: observations[metric].filter(observations["class"] == code).to_numpy()
                for code, name in enumerate(sample.classes)
            }
            is_estimated = sample.has_estimates and metric in PATH_METRICS
            common_fields = {"level": sample.level, "metric": metric, "estimated": is_estimated}
            for name, values in values_by_class.items():
                summaries.append({**common_fields, "class": name, **describe_distribution(values)})
            tests += [common_fields | test for test in run_rank_tests(values_by_class)]
    return pl.DataFrame(summaries, schema=_SUMMARY_SCHEMA), pl.DataFrame(tests, schema=_TESTS_SCHEMA)


def evaluate_hypotheses(tests: pl.DataFrame, alpha: float) -> pl.DataFrame:
    """Return the table `verdicts`: one row per hypothesis that `tests` covers.

    `effect` is positive if the difference is in the expected direction.
    """
    tests_by_pair = {
        (test["level"], test["metric"], frozenset((test["first"], test["second"]))): test
        for test in tests.iter_rows(named=True)
    }
    records = []
    for hypothesis in HYPOTHESES:
        test = tests_by_pair.get(
            (hypothesis.level, hypothesis.metric, frozenset((hypothesis.higher, hypothesis.lower)))
        )
        if test is None:
            continue
        effect = test["effect"]
        # A null effect has no sign, and 0 must not become -0.
        if effect and test["first"] != hypothesis.higher:
            effect = -effect
        verdict = _decide_verdict(effect, test["p_holm"], alpha)
        records.append((*hypothesis, verdict.value, effect, test["p_holm"], test["reason"], test["estimated"]))
    return pl.DataFrame(records, schema=_VERDICTS_SCHEMA, orient="row")


def _decide_verdict(effect: float | None, p_holm: float, alpha: float) -> Verdict:
    """Return the verdict on a hypothesis. A difference must be both significant and of at least `MIN_EFFECT_SIZE`."""
    if effect is None:
        return Verdict.UNTESTABLE
    if p_holm >= alpha or abs(effect) < MIN_EFFECT_SIZE:
        return Verdict.NO_CLEAR_DIFFERENCE
    return Verdict.HOLDS if effect > 0 else Verdict.REVERSED
