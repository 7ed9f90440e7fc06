"""The charts of `ties`."""

from functools import partial

import polars as pl

from tieframe.methods.shared.presentation import CLASS_COLORS, describe_untested_ties
from tieframe.methods.ties.outputs import TiesTable
from tieframe.methods.ties.presenter import TiesPresenter
from tieframe.results import palette
from tieframe.results.charts import (
    DASHED_LINE_STYLE,
    ROUNDED_FORMAT,
    Chart,
    VegaSpec,
    build_inline_data,
    build_mark,
    build_stacked_share_bars,
    encode_color,
    encode_log_scale,
    encode_quantitative,
    encode_tooltip,
)

_MAX_MARKED_POINTS = 11
"""A line chart with more points than this omits their markers."""


def _build_class_shares_chart(class_shares: pl.DataFrame, presenter: TiesPresenter) -> VegaSpec:
    """Build stacked bars of the tested ties' class shares, as observed and, for group events, with shuffled members."""
    observed = class_shares.with_columns(group=pl.lit("Observed"), share=pl.Series(presenter.tested_class_shares))
    shuffled = class_shares.with_columns(group=pl.lit("Members shuffled"), share="shuffled_share")
    notes = [describe_untested_ties(presenter.metadata.mass_only_ties)]
    if shuffled["share"].count():
        notes.append("Shuffling the members among events shows what chance gives.")
    if not presenter.has_overlap:
        notes.append("In a two-mode network no pair has shared contacts.")
    bars = build_stacked_share_bars(pl.concat([observed, shuffled]), "class", CLASS_COLORS, "Share of ties")
    return bars | {"description": " ".join(filter(None, notes))}


def _build_null_distribution_chart(feature: str, distribution: pl.DataFrame, presenter: TiesPresenter) -> VegaSpec:
    """Build step lines of the observed and the null tail distribution of `feature`, with rules at its threshold."""
    metadata = presenter.metadata
    p_rand = metadata.p_rand
    threshold = metadata.thresholds.overlap if feature == "overlap" else metadata.thresholds.persistence
    points = (
        distribution.select("value", "observed", pl.col("null_model").alias("by chance"))
        .unpivot(index="value", variable_name="ties", value_name="share")
        .filter(pl.col("share") > 0)
    )
    x = encode_quantitative("value", feature.capitalize())
    y = encode_log_scale(
        "share", "Ties at least as high", pl.Series([*points["share"], p_rand or 1.0, 1.0]), label_format="~p"
    )
    lines = build_mark(
        "line",
        {"interpolate": "step-before", "point": points.height <= _MAX_MARKED_POINTS},
        x=x,
        y=y,
        color=encode_color("ties", {"observed": palette.BLUE, "by chance": palette.ORANGE}, points),
        tooltip=encode_tooltip(
            ties="Ties", value=(feature.capitalize(), ROUNDED_FORMAT), share=("At least as high", ".3~p")
        ),
    )
    layers = [lines]
    notes = []
    if feature == "overlap" and metadata.independent_overlap:
        notes.append("Contacts who were in an event with both do not count.")
    partners = "" if presenter.has_overlap else " the other kind"
    notes.append(f"By chance: the same people, as busy, meet{partners} at random.")
    if threshold is not None and p_rand:
        threshold_data = build_inline_data(pl.DataFrame({"value": [threshold], "share": [p_rand]}))
        layers.append(threshold_data | build_mark("rule", DASHED_LINE_STYLE, x=x))
        layers.append(threshold_data | build_mark("rule", DASHED_LINE_STYLE, y=y))
        notes.append(f"Dashed: a tie stands out above {threshold:.3g}, as at most {100 * p_rand:g}% of chance ties do.")
    return build_inline_data(points) | {"layer": layers, "description": " ".join(notes)}


def _create_feature_chart(feature: str, title: str, subtitle: str) -> Chart:
    """Declare the chart of one feature's distribution, which exists if the feature has more than one value."""
    return Chart(
        f"{title}, against chance",
        subtitle,
        TiesTable.NULL_DISTRIBUTIONS,
        partial(_build_null_distribution_chart, feature),
        (pl.col("feature") == feature) & (pl.len().over("feature") > 1),
    )


CHARTS = {
    "persistence": _create_feature_chart(
        "persistence", "How lasting ties are", "Persistence is the share of all snapshots in which a pair met."
    ),
    "overlap": _create_feature_chart(
        "overlap", "Shared contacts", "Overlap is the share of a pair's contacts that both of them have."
    ),
    "classes": Chart(
        "RECAST's classes of ties",
        "A friend tie lasts longer than chance, and has more shared contacts. A bridge only lasts, an acquaintance "
        "only has shared contacts, and a random tie has neither.",
        TiesTable.CLASS_SHARES,
        _build_class_shares_chart,
    ),
}
