"""The charts of `roles`: the share of each role among nodes and among interactions."""

from functools import partial
from typing import Any

import polars as pl

from tieframe.methods.roles.outputs import RolesTable
from tieframe.methods.shared.presentation import ROLE_COLORS
from tieframe.results.charts import Chart, VegaSpec, build_stacked_share_bars
from tieframe.results.presenter import Presenter

_MAX_GROUPS = 40
_LEVEL_DESCRIPTIONS = {
    "node": (
        "people",
        "Closure: a topic of theirs keeps coming back. Brokerage: they return without one. Innocuous: seen once.",
    ),
    "interaction": (
        "interactions",
        "Closure: it is about a lasting topic of one of the two people. Brokerage: one of them has a lasting topic, "
        "and it is about something else. Innocuous: all others.",
    ),
}


def _build_role_shares_chart(level_noun: str, shares: pl.DataFrame, presenter: Presenter[Any]) -> VegaSpec:
    """Build stacked bars for the whole network, its shuffles, and the largest groups by descending closure share."""
    overall_shares = shares.filter(pl.col("group").is_null())
    shuffled_shares = overall_shares.with_columns(group=pl.lit("Topics shuffled"), share="shuffled_share")
    group_shares = shares.drop_nulls("group")
    group_sizes = group_shares.group_by("group").agg(pl.col("count").sum())
    largest_groups = group_sizes.sort("count", "group", descending=[True, False]).head(_MAX_GROUPS)
    group_shares = group_shares.join(largest_groups, on="group", how="semi", maintain_order="left")
    closure_share = pl.col("share").first().over("group")
    group_shares = group_shares.sort(closure_share, descending=True, nulls_last=True, maintain_order=True)
    bars = pl.concat([overall_shares.with_columns(group=pl.lit("Whole network")), shuffled_shares, group_shares])
    notes = []
    if shuffled_shares["share"].count():
        notes.append("Shuffling the topics among events shows what chance gives.")
    if group_sizes.height > _MAX_GROUPS:
        notes.append(f"Only the {_MAX_GROUPS} largest groups are shown.")
    spec = build_stacked_share_bars(bars, "role", ROLE_COLORS, f"Share of {level_noun}")
    return spec | {"description": " ".join(notes)}


CHARTS = {
    f"{level}_roles": Chart(
        f"Roles of {level_noun}",
        subtitle,
        RolesTable.ROLE_SHARES,
        partial(_build_role_shares_chart, level_noun),
        (pl.col("level") == level) & pl.col("share").is_not_null(),
    )
    for level, (level_noun, subtitle) in _LEVEL_DESCRIPTIONS.items()
}
