"""Polars helpers that the methods, the exports and the report share."""

from collections.abc import Sequence

import polars as pl

from tieframe.kernels.arrays import number_key_runs
from tieframe.model.meetings import ENDPOINT_COLUMNS

FIXED_POINT_SCALE = 2**24
"""`sum_fixed_point` represents 1.0 by this integer."""


def sum_fixed_point(value: str | pl.Expr) -> pl.Expr:
    """Return a fixed-point sum, which is independent of row order. Terms are rounded up, so no weight becomes 0."""
    value = pl.col(value) if isinstance(value, str) else value
    return (value * FIXED_POINT_SCALE).ceil().cast(pl.Int64).sum() / FIXED_POINT_SCALE


def unpivot_endpoints(pairs: pl.DataFrame, *columns: str | pl.Expr) -> pl.DataFrame:
    """Return `node` and `columns` for every pair twice: first with each source as `node`, then with each target."""
    return pl.concat(pairs.select(pl.col(endpoint).alias("node"), *columns) for endpoint in ENDPOINT_COLUMNS)


def symmetrize_edges(pairs: pl.DataFrame, *columns: str | pl.Expr) -> pl.DataFrame:
    """Return `columns`, `node` and `other` for every pair twice: first from each source, then from each target."""
    directions = (ENDPOINT_COLUMNS, ENDPOINT_COLUMNS[::-1])
    return pl.concat(pairs.select(*columns, node=node, other=neighbor) for node, neighbor in directions)


def collect_in_memory(plan: pl.LazyFrame) -> pl.DataFrame:
    """Execute `plan` without streaming or optimization, which only add overhead to small plans that run many times."""
    return plan.collect(engine="in-memory", optimizations=pl.QueryOptFlags.none())


def aggregate_sorted(
    frame: pl.DataFrame, keys: Sequence[str], *aggregations: pl.Expr, **named_aggregations: pl.Expr
) -> pl.DataFrame:
    """Return `group_by(keys).agg(...)` in input order, for a frame in which rows with equal keys are adjacent.

    This takes a fifth of the time of a hash aggregation.

    >>> aggregate_sorted(pl.DataFrame({"tie": [7, 7, 3], "weight": [1, 2, 4]}), ["tie"], pl.sum("weight")).rows()
    [(7, 3), (3, 4)]
    """
    groups = frame.lazy().with_columns(run=number_key_runs(keys).set_sorted()).group_by("run", maintain_order=True)
    return collect_in_memory(groups.agg(pl.col(keys).first(), *aggregations, **named_aggregations)).drop("run")
