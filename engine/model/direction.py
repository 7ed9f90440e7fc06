"""Helpers to judge whether the order of the two members of an event is meaningful."""

import polars as pl

from tieframe.model.meetings import ENDPOINT_COLUMNS

_FORWARD_SHARE_DECIMALS = 12
"""Without rounding, the last digit of 1 - `forward_share` would reveal which anonymized pairs were swapped."""


def select_endpoints(events: pl.DataFrame) -> pl.DataFrame:
    """Return the first and the last member of each event, as `source` and `target`."""
    return events.select(source=pl.col("members").list.first(), target=pl.col("members").list.last())


def has_reciprocated_pair(pairs: pl.DataFrame) -> bool:
    """Return whether some (`source`, `target`) pair also occurs in reverse order."""
    return not pairs.join(pairs, left_on=ENDPOINT_COLUMNS, right_on=ENDPOINT_COLUMNS[::-1], how="semi").is_empty()


def swap_endpoints(pairs: pl.DataFrame, is_swapped: pl.Series) -> pl.DataFrame:
    """Exchange the `source*` and `target*` columns, and complement `forward_share`, where `is_swapped` is true."""
    swapped_values: dict[str, pl.Expr] = {}
    for name in pairs.columns:
        counterpart = "target" + name.removeprefix("source")
        if name.startswith("source") and counterpart in pairs:
            swapped_values[name] = pl.col(counterpart)
            swapped_values[counterpart] = pl.col(name)
    if "forward_share" in pairs:
        swapped_values["forward_share"] = 1 - pl.col("forward_share")
    pairs = pairs.with_columns(
        pl.when(is_swapped).then(value).otherwise(name).alias(name) for name, value in swapped_values.items()
    )
    return pairs.with_columns(pl.col("^forward_share$").round(_FORWARD_SHARE_DECIMALS))
