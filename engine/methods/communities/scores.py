"""The names of the study's graphs, and the aggregation of scores over its runs."""

from collections.abc import Sequence
from enum import StrEnum

import polars as pl

from tieframe.methods.shared.filtering.parameters import SCORE_DECIMALS

RECOMMENDED_ALGORITHM = "recommended"
"""The value of the column `algorithm` for the recommended partition, which is not part of the study."""
NO_TIES_REASON = "no ties"
"""The value of the column `reason` for a run that was skipped because its graph is empty."""


class StudyGraph(StrEnum):
    """The graphs that the study compares. The values fill the column `network`, and key random streams."""

    ORIGINAL = "original"
    FILTERED = "filtered"
    RESIDUAL = "residual"
    """The ties that the filter removed."""
    CONTROL = "control"
    """As many ties as `FILTERED`, sampled at random."""


def aggregate_mean_and_std(
    runs: pl.DataFrame, keys: list[str], measures: Sequence[str], *extra_aggregates: pl.Expr
) -> pl.DataFrame:
    """Aggregate repeated runs to one row per value of `keys`, in order of appearance.

    Returns:
        `keys`, the number of `runs` with a value, each measure's mean and its standard deviation `<measure>_sd`, and
        `extra_aggregates`.
    """
    aggregates = [pl.col(measures[0]).count().alias("runs")]
    for measure in measures:
        aggregates.append(pl.col(measure).mean().round(SCORE_DECIMALS))
        aggregates.append(pl.col(measure).std().round(SCORE_DECIMALS).alias(f"{measure}_sd"))
    return runs.group_by(keys, maintain_order=True).agg(*aggregates, *extra_aggregates)


def compute_means_by_network(table: pl.DataFrame, measure: str) -> dict[str, float]:
    """Return the mean of `measure` for each `network` that has a value.

    Only the algorithms, or pairs of algorithms, with a value on all of those networks count, so means are comparable.
    """
    scores = table.filter(pl.col("algorithm") != RECOMMENDED_ALGORITHM).drop_nulls(measure)
    algorithm_columns = [column for column in ("algorithm", "other") if column in scores]
    network_count = pl.col("network").n_unique()
    scores = scores.filter(network_count.over(algorithm_columns) == network_count)
    return dict(scores.group_by("network").agg(pl.col(measure).mean().round(SCORE_DECIMALS)).iter_rows())
