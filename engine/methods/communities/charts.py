"""The charts of `communities`, as Vega-Lite specifications.

Each `_build_*_spec` function takes the filtered table of its `Chart`.
"""

from functools import partial
from string import ascii_uppercase
from typing import NamedTuple

import polars as pl

from tieframe.methods.communities.outputs import CommunitiesTable
from tieframe.methods.communities.parameters import MAX_CHART_GROUPS, PROFILE_BINS_PER_DECADE
from tieframe.methods.communities.presenter import CommunitiesPresenter
from tieframe.methods.communities.study_summary import format_study_filter, get_study_p_rand
from tieframe.methods.denoise.outputs import DenoiseMetadata
from tieframe.methods.shared.filtering.charts import build_filter_bars_spec
from tieframe.results import charts, palette
from tieframe.results.charts import (
    COUNT_FORMAT,
    ROUNDED_FORMAT,
    Chart,
    VegaSpec,
    build_category_axis,
    build_inline_data,
    build_mark,
    encode_color,
    encode_log_scale,
    encode_quantitative,
    encode_tooltip,
)


class _NetworkStyle(NamedTuple):
    """How the charts show one network of the study."""

    label: str
    color: str
    shape: str


_NETWORK_STYLES = {
    "original": _NetworkStyle("all ties", palette.BLACK, "circle"),
    "filtered": _NetworkStyle("ties that pass the filter", palette.BLUE, "diamond"),
    "control": _NetworkStyle("as many, kept at random", palette.ORANGE, "square"),
    "residual": _NetworkStyle("the other ties", palette.PURPLE, "triangle-up"),
}
_FILTER_LABELS = {
    "none": "no filter",
    "local": "local: each person's strongest",
    "recast": "recast: more lasting or shared than chance",
    "significant": "significant: met more often than chance",
    "disparity": "disparity: much of one person's time",
    "persistence": "persistence: longest lasting",
    "roles": "roles: not innocuous",
    "control": "at random",
}
_MODULARITY_DESCRIPTION = "Modularity is the share of ties inside communities, less what chance gives."
_CONDUCTANCE_DESCRIPTION = (
    "Conductance is the share of a community's ends of ties that lead out of it. Lower is more clear-cut."
)
_AMI_DESCRIPTION = (
    "AMI (adjusted mutual information) is 1 where the communities are the known groups, and 0 for chance."
)
_HELD_OUT_DESCRIPTION = "Held out: scored on a half of the time that was not used to find the communities."
_SPREAD_DESCRIPTION = "A mark is the mean of several runs, and its grey line one standard deviation to each side."

# Dimensions, in pixels.
_DOT_PLOT_ROW_HEIGHT = 36
_DOT_PLOT_ROW_PADDING = 3
_DOT_AREA = 60
_P_RAND_LEGEND_WIDTH = 290
_MIXING_LEGEND_LENGTH = 170


def _encode_network_channels(table: pl.DataFrame) -> tuple[pl.DataFrame, VegaSpec]:
    """Return `table` with display labels in `network`, and the color and shape channels for that column."""
    labels = {network: style.label for network, style in _NETWORK_STYLES.items()}
    table = table.with_columns(pl.col("network").replace(labels))
    color = encode_color("network", {style.label: style.color for style in _NETWORK_STYLES.values()}, table)
    shapes = {style.label: style.shape for style in _NETWORK_STYLES.values()}
    domain = color["scale"]["domain"]
    shape = color | {"scale": {"domain": domain, "range": [shapes[label] for label in domain]}}
    return table, {"color": color, "shape": shape}


def _describe_study_filter(presenter: CommunitiesPresenter) -> str:
    """Return a sentence that names the study's filter, or "" if there was no study."""
    if not presenter.metadata.algorithms:
        return ""
    is_applied = presenter.results.get_metadata(DenoiseMetadata).is_filter_applied
    subject = "Denoising used" if is_applied else "Denoising kept every tie. For comparison, the study used"
    return f"{subject} {format_study_filter(presenter.results)}."


def _build_dot_plot_spec(measure: str, title: str, scores: pl.DataFrame, presenter: CommunitiesPresenter) -> VegaSpec:
    """Plot `measure` with a row per algorithm, a dot per network, and error bars of one standard deviation."""
    mean = pl.col(measure)
    deviation = pl.col(f"{measure}_sd").fill_null(0)
    scores = scores.select("network", "algorithm", value=mean, low=mean - deviation, high=mean + deviation)
    scores, channels = _encode_network_channels(scores)
    scores, y, height = build_category_axis(scores, "algorithm", _DOT_PLOT_ROW_HEIGHT, grid=True, tickBand="extent")
    y |= {"scale": {"type": "band", "padding": 0}}
    x = encode_quantitative("value", title, domain=None if (scores["high"] != 0).any() else (0, 1))
    offset_scale = {
        "domain": channels["color"]["scale"]["domain"],
        "range": [_DOT_PLOT_ROW_PADDING, _DOT_PLOT_ROW_HEIGHT - _DOT_PLOT_ROW_PADDING],
    }
    y_offset = charts.encode_nominal("network") | {"scale": offset_scale}
    tooltip = encode_tooltip(algorithm="Algorithm", network="On", value=(title, ROUNDED_FORMAT))
    error_bar_style = {"color": palette.GREY, "strokeWidth": 2}
    error_bars = build_mark("rule", error_bar_style, x=x | {"field": "low"}, x2="high", y=y, yOffset=y_offset)
    dot_style = {"filled": True, "size": _DOT_AREA, "opacity": 1}
    dots = build_mark("point", dot_style, x=x, y=y, yOffset=y_offset, tooltip=tooltip, **channels)
    description = _describe_study_filter(presenter)
    if (scores["low"] < scores["high"]).any():
        description = f"{_SPREAD_DESCRIPTION} {description}".strip()
    return build_inline_data(scores) | {"layer": [error_bars, dots], "height": height, "description": description}


def _build_agreement_spec(agreement: pl.DataFrame, presenter: CommunitiesPresenter) -> VegaSpec:
    """Plot each algorithm's mean NMI with the other algorithms."""
    symmetric_pairs = pl.concat([agreement, agreement.with_columns(algorithm="other")])
    means = symmetric_pairs.group_by("network", "algorithm", maintain_order=True).agg(
        pl.mean("nmi"), nmi_sd=pl.lit(0.0)
    )
    return _build_dot_plot_spec("nmi", "Mean NMI with the others", means, presenter)


def _build_p_rand_spec(curve: pl.DataFrame, presenter: CommunitiesPresenter) -> VegaSpec:
    """Plot modularity and held-out modularity against `p_rand`, with a dashed rule at the study's value."""
    labels = {"modularity": "on the ties kept", "held_out_modularity": "held out"}
    colors = {labels["modularity"]: palette.BLUE, labels["held_out_modularity"]: palette.VERMILION}
    points = curve.rename(labels).unpivot(list(colors), index="p_rand", variable_name="on").drop_nulls()
    x = encode_log_scale("p_rand", "p_rand", points["p_rand"])
    lines = build_mark(
        "line",
        {"point": True},
        x=x,
        y=encode_quantitative("value", "Modularity"),
        color=encode_color("on", colors, points, legend_width=_P_RAND_LEGEND_WIDTH),
        tooltip=encode_tooltip(p_rand=("p_rand", ROUNDED_FORMAT), on="Scored", value=("Modularity", ROUNDED_FORMAT)),
    )
    layers = [lines]
    description = _describe_study_filter(presenter)
    chosen_point = points.filter(pl.col("p_rand").eq_missing(get_study_p_rand(presenter.results))).head(1)
    if not chosen_point.is_empty():
        layers.append(build_inline_data(chosen_point) | build_mark("rule", charts.DASHED_LINE_STYLE, x=x))
        description += " Dashed: that p_rand."
    return build_inline_data(points) | {"layer": layers, "description": description}


def _build_profile_spec(profile: pl.DataFrame, presenter: CommunitiesPresenter) -> VegaSpec:
    """Plot the lowest conductance in each logarithmic bin of community size."""
    size_bin = (pl.col("size").log(10) * PROFILE_BINS_PER_DECADE).floor()
    minima = profile.sort("conductance").group_by("network", bin=size_bin, maintain_order=True).first()
    points, channels = _encode_network_channels(minima.select("network", "size", "conductance"))
    x = encode_log_scale("size", "People in the community", points["size"])
    y = encode_log_scale("conductance", "Lowest conductance", points["conductance"])
    tooltip = encode_tooltip(network="On", size=("People", COUNT_FORMAT), conductance=("Conductance", ROUNDED_FORMAT))
    dots = build_mark("point", {"filled": True, "opacity": 1}, x=x, y=y, tooltip=tooltip, **channels)
    layers = [build_mark("line", x=x, y=y, color=channels["color"]), dots]
    return build_inline_data(points) | {"layer": layers, "description": _describe_study_filter(presenter)}


def _build_largest_communities_spec(summary: pl.DataFrame, presenter: CommunitiesPresenter) -> VegaSpec:
    """Plot the sizes of the largest communities as bars."""
    description = ""
    if summary.height > MAX_CHART_GROUPS:
        description = f"Only {MAX_CHART_GROUPS} of {summary.height:,} are shown."
    largest = summary.head(MAX_CHART_GROUPS).select("community", "name", "size", pl.col("topics").list.join(", "))
    largest, y, height = build_category_axis(largest, "name")
    tooltip = encode_tooltip(name="Name", community="Number", size=("People", COUNT_FORMAT), topics="Topics")
    bars = build_mark("bar", {"color": palette.BLUE}, x=charts.encode_count("size", "People"), y=y, tooltip=tooltip)
    return build_inline_data(largest) | bars | {"height": height, "description": description}


def _build_mixing_spec(mixing: pl.DataFrame, presenter: CommunitiesPresenter) -> VegaSpec:
    """Plot the mixing matrix as a heat map. Columns are labeled by a letter per group, which fits at any width."""
    totals = mixing.group_by("group").agg(pl.sum("ties")).sort("ties", "group", descending=[True, False])
    letters = dict(zip(totals["group"].head(MAX_CHART_GROUPS).sort(), ascii_uppercase, strict=False))
    row_label = pl.col("group").replace_strict(letters, default=None) + ": " + pl.col("group")
    column_label = pl.col("other").replace_strict(letters, default=None)
    cells = mixing.select("group", "other", "ties", "share", label=row_label, column=column_label)
    cells, y, height = build_category_axis(cells.drop_nulls().sort("label", "column"), "label")
    color = {
        "field": "share",
        "type": "quantitative",
        "title": "Share of the row's volume",
        "scale": {"scheme": "blues", "domainMin": 0},
        "legend": {"format": "%", "gradientLength": _MIXING_LEGEND_LENGTH},
    }
    heat_map = build_mark(
        "rect",
        x=charts.encode_nominal("column") | {"title": "With the group of this letter", "axis": {"labelAngle": 0}},
        y=y,
        color=color,
        tooltip=encode_tooltip(
            group="Group", other="With", ties=("Ties", COUNT_FORMAT), share=("Share", charts.PERCENT_FORMAT)
        ),
    )
    description = ""
    if totals.height > MAX_CHART_GROUPS:
        description = f"Only the {MAX_CHART_GROUPS} groups with the most ties are shown."
    return build_inline_data(cells) | heat_map | {"height": height, "description": description}


def _build_filter_comparison_spec(comparison: pl.DataFrame, presenter: CommunitiesPresenter) -> VegaSpec:
    """Plot each filter's AMI as a labeled bar, or its held-out modularity if there is no ground truth."""
    if comparison["ami"].count():
        measure = "ami"
        title = "AMI"
        description = _AMI_DESCRIPTION
    else:
        measure = "held_out_modularity"
        title = "Held-out modularity"
        description = f"{_MODULARITY_DESCRIPTION} {_HELD_OUT_DESCRIPTION}"
    is_baseline = pl.col("filter").is_in(["none", "control"])
    color = pl.when(is_baseline).then(pl.lit(palette.GREY)).otherwise(pl.lit(palette.BLUE))
    labels = {name: presenter.node_noun.adapt_text(label) for name, label in _FILTER_LABELS.items()}
    scores = comparison.select(pl.col("filter").replace(labels), "ties", value=measure, shade=color)
    bars = build_filter_bars_spec(scores.drop_nulls(), title, ties=("Ties kept", COUNT_FORMAT))
    return bars | {"description": description}


def _create_score_chart(title: str, subtitle: str, table: CommunitiesTable, measure: str, axis_title: str) -> Chart:
    """Return the dot plot of the non-null values of the column `measure`."""
    build_spec = partial(_build_dot_plot_spec, measure, axis_title)
    return Chart(title, subtitle, table, build_spec, pl.col(measure).is_not_null())


_IS_NOT_RESIDUAL = pl.col("network") != "residual"
CHARTS = {
    # Omitted for a single community, and for results of format 1, which have no names.
    "communities": Chart(
        "The largest communities",
        "Each is named by its most connected member, and by any topics that set it apart.",
        CommunitiesTable.COMMUNITY_SUMMARY,
        _build_largest_communities_spec,
        pl.any_horizontal(False, pl.col("^name$").is_not_null()) & (pl.len() > 1),
    ),
    "group_mixing": Chart(
        "Volume within and between groups",
        "Each row shows where one group's interactions go. The diagonal is those within a group.",
        CommunitiesTable.GROUP_MIXING,
        _build_mixing_spec,
    ),
    "modularity": _create_score_chart(
        "How distinct the communities are",
        _MODULARITY_DESCRIPTION,
        CommunitiesTable.COMMUNITY_SCORES,
        "modularity",
        "Modularity",
    ),
    "conductance": _create_score_chart(
        "How closed the communities are",
        _CONDUCTANCE_DESCRIPTION,
        CommunitiesTable.COMMUNITY_SCORES,
        "conductance",
        "Mean conductance",
    ),
    "agreement": Chart(
        "How well the algorithms agree",
        "NMI (normalised mutual information) is 1 where two algorithms find the same communities, and near 0 where "
        "theirs are unrelated.",
        CommunitiesTable.AGREEMENT,
        _build_agreement_spec,
        _IS_NOT_RESIDUAL & pl.col("nmi").is_not_null(),
    ),
    "truth": _create_score_chart(
        "How well the known groups are found", _AMI_DESCRIPTION, CommunitiesTable.TRUTH_SCORES, "ami", "AMI"
    ),
    "p_rand": Chart(
        "What a stricter RECAST filter does to communities",
        f"p_rand is the share of chance ties that pass a test of the filter: lower is stricter, and 1 keeps every tie. "
        f"{_MODULARITY_DESCRIPTION} {_HELD_OUT_DESCRIPTION}",
        CommunitiesTable.P_RAND_CURVE,
        _build_p_rand_spec,
        (pl.col("p_rand") > 0) & (pl.coalesce("modularity", "held_out_modularity") != 0).any(),
    ),
    "filters": Chart(
        "The filters at an equal number of ties",
        "Scores of Leiden alone, which play no part in the choice of a filter. Grey: for comparison.",
        CommunitiesTable.FILTER_COMPARISON,
        _build_filter_comparison_spec,
        pl.coalesce("ami", "held_out_modularity").is_not_null(),
    ),
    "profile": Chart(
        "The most clear-cut community of each size",
        f"This is the network community profile. {_CONDUCTANCE_DESCRIPTION}",
        CommunitiesTable.COMMUNITY_PROFILE,
        _build_profile_spec,
        _IS_NOT_RESIDUAL & (pl.col("conductance") > 0) & (pl.col("size") > 1),
    ),
}
