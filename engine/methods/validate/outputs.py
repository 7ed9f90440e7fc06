"""The metadata and the table keys of `validate`. Field names are keys of `run.json`."""

from dataclasses import dataclass
from enum import StrEnum

from tieframe.core.table_keys import TableKey

NODE_METRICS = ("degree", "closeness", "betweenness", "clustering", "pagerank", "burt_constraint", "participation")


class Verdict(StrEnum):
    """The outcome of a hypothesis, as the column `verdict` stores it."""

    HOLDS = "holds"
    REVERSED = "reversed"
    NO_CLEAR_DIFFERENCE = "no clear difference"
    UNTESTABLE = "cannot be tested"


@dataclass(frozen=True)
class ValidateMetadata:
    """The resolved parameters of `validate`."""

    estimated: bool
    """Whether closeness and betweenness are estimated from a sample of sources in any component."""
    sources: int | None
    """The size of that sample in the largest such component."""
    alpha: float
    skipped_tie_variants: tuple[str, ...] = ()
    """The snapshot units in which the network is too large to classify its ties again."""


class ValidateTable(TableKey):
    """The result tables of `validate`."""

    NODE_METRICS = "node_metrics"
    TIE_METRICS = "tie_metrics"
    METRIC_SUMMARY = "metric_summary"
    TESTS = "tests"
    LIFETIME_TESTS = "lifetime_tests"
    VERDICTS = "verdicts"
    VERDICTS_WITHOUT_CHANCE = "verdicts_without_chance"
    ROLE_BY_CLASS = "role_by_class"
    SENSITIVITY = "sensitivity"
