"""The charts of `validate`: box plots of each metric by role or by class, and the class shares by snapshot unit."""

from functools import partial
from typing import NamedTuple

import polars as pl

from tieframe.methods.shared.presentation import CLASS_COLORS, ROLE_COLORS
from tieframe.methods.validate.outputs import ValidateTable
from tieframe.methods.validate.presenter import ValidatePresenter
from tieframe.results.charts import (
    COUNT_FORMAT,
    ROUNDED_FORMAT,
    Chart,
    VegaSpec,
    build_category_axis,
    build_inline_data,
    build_mark,
    build_stacked_share_bars,
    encode_color,
    encode_log_scale,
    encode_quantitative,
    encode_tooltip,
)


class _MetricLabels(NamedTuple):
    """The text of a metric's chart."""

    name: str
    axis_title: str
    definition: str


_NODE_METRIC_LABELS = {
    "degree": _MetricLabels(
        "Degree", "Contacts, as a share of the most", "a person's number of contacts, over the largest number"
    ),
    "closeness": _MetricLabels(
        "Closeness", "Closeness, from 0 to 1", "higher the fewer steps a person is from everyone else"
    ),
    "betweenness": _MetricLabels(
        "Betweenness", "Shortest paths", "how many shortest paths between others run through a person"
    ),
    "clustering": _MetricLabels(
        "Clustering", "Clustering, from 0 to 1", "the share of pairs of a person's contacts who have met"
    ),
    "pagerank": _MetricLabels(
        "PageRank", "PageRank", "the share of its time that a random walk along ties spends with a person"
    ),
    "burt_constraint": _MetricLabels(
        "Constraint", "Burt's constraint", "low where a person's contacts do not know each other"
    ),
    "participation": _MetricLabels(
        "Participation",
        "Participation, from 0 to 1",
        "0 where all of a person's ties are in one community, and higher the more they are spread",
    ),
}
_TIE_BETWEENNESS_LABELS = _MetricLabels(
    "Edge betweenness", "Shortest paths", "how many shortest paths between people run along a tie"
)
_QUANTILE_LABELS = {"p05": "5th percentile", "q1": "25th", "median": "Median", "q3": "75th", "p95": "95th"}
_BOX_ROW_PIXELS = 34
_MAX_LINEAR_BETWEENNESS = 100
"""Betweenness is heavy-tailed, so its axis is logarithmic if a 95th percentile exceeds this."""


def _format_median(median: float) -> str:
    """Return `median` with three significant digits, or as an integer if it has at least three integer digits."""
    return f"{median:,.0f}" if median >= 100 else f"{median:.3g}"


def _build_box_plot(metric: str, axis_title: str, summary: pl.DataFrame, presenter: ValidatePresenter) -> VegaSpec:
    """Build one horizontal box per row of `summary`, which has the rows of `metric_summary` for one metric."""
    if summary["estimated"].any():
        axis_title += " (estimate)"
    labels = [f"{name}\nmedian {_format_median(median)}" for name, median in summary.select("class", "median").rows()]
    boxes = summary.select("class", "n", *_QUANTILE_LABELS, label=pl.Series(labels))
    boxes, y, height = build_category_axis(boxes, "label", _BOX_ROW_PIXELS)
    if metric == "betweenness" and (boxes["p95"] > _MAX_LINEAR_BETWEENNESS).any():
        x = encode_log_scale("p05", axis_title, boxes["p95"], from_zero=True)
    else:
        domain = None if (boxes["p95"] > 0).any() else (0, 1)
        x = encode_quantitative("p05", axis_title, domain=domain, tickCount=4)
    tooltip = encode_tooltip(
        **{"class": "Kind"},
        n=("Number", COUNT_FORMAT),
        **{column: (label, ROUNDED_FORMAT) for column, label in _QUANTILE_LABELS.items()},
    )
    color = encode_color("class", CLASS_COLORS | ROLE_COLORS, boxes) | {"legend": None}
    median_style = {"color": "black", "size": 20, "thickness": 2, "opacity": 1}
    layers = [
        build_mark("rule", x=x, x2="p95", y=y),
        build_mark("bar", {"size": 16}, x=x | {"field": "q1"}, x2="q3", y=y, color=color, tooltip=tooltip),
        build_mark("tick", median_style, x=x | {"field": "median"}, y=y),
    ]
    return build_inline_data(boxes) | {"layer": layers, "height": height}


def _create_metric_chart(level: str, metric: str, grouping_label: str) -> Chart:
    """Declare the box plot of one metric at one level. `grouping_label` names the classes in its title."""
    labels = _NODE_METRIC_LABELS[metric] if level == "node" else _TIE_BETWEENNESS_LABELS
    return Chart(
        f"{labels.name}, by {grouping_label}",
        f"{labels.name} is {labels.definition}. Box: the middle half. Black mark: the median. Line: 5th to 95th "
        "percentile.",
        ValidateTable.METRIC_SUMMARY,
        partial(_build_box_plot, metric, labels.axis_title),
        (pl.col("level") == level) & (pl.col("metric") == metric) & (pl.col("n") > 0),
    )


def _build_class_sensitivity_chart(shares: pl.DataFrame, presenter: ValidatePresenter) -> VegaSpec:
    """Build one stacked bar of class shares per variant, from the rows of `sensitivity` for ties."""
    shares = shares.rename({"variant": "group", "role": "class"})
    return build_stacked_share_bars(shares, "class", CLASS_COLORS, "Share of ties")


CHARTS = {
    **{metric: _create_metric_chart("node", metric, "role") for metric in _NODE_METRIC_LABELS},
    "edge_betweenness_by_role": _create_metric_chart("interaction", "betweenness", "role of interaction"),
    "edge_betweenness_by_class": _create_metric_chart("tie", "betweenness", "class of tie"),
    "class_sensitivity": Chart(
        "Classes of ties, by snapshot unit",
        "The share of each RECAST class as run, and with the adjacent snapshot units.",
        ValidateTable.SENSITIVITY,
        _build_class_sensitivity_chart,
        pl.col("level") == "tie",
    ),
}
