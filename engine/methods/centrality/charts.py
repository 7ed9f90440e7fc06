"""The chart of `centrality`."""

import polars as pl

from tieframe.methods.centrality.outputs import CentralityTable
from tieframe.methods.centrality.parameters import REMOVAL_CANDIDATE_COUNT
from tieframe.methods.centrality.presenter import INTERVAL_NAME, CentralityPresenter
from tieframe.results import palette
from tieframe.results.charts import (
    COUNT_FORMAT,
    PERCENT_FORMAT,
    ROUNDED_FORMAT,
    Chart,
    VegaSpec,
    build_category_axis,
    build_inline_data,
    build_mark,
    encode_log_scale,
    encode_tooltip,
)


def _build_connector_chart(_: pl.DataFrame, presenter: CentralityPresenter) -> VegaSpec:
    """Build a chart of the rank of each leading node, with its interval."""
    nodes = presenter.select_connectors(REMOVAL_CANDIDATE_COUNT)
    # Two nodes can have the same label, and each needs its own row.
    name = pl.when(pl.col("name").is_duplicated()).then(pl.format("{} ({})", "name", "node")).otherwise("name")
    nodes = nodes.select(
        name.alias("name"), "betweenness_rank", "rank_low", "rank_high", "weighted_betweenness", "removal_impact"
    )
    nodes, y, height = build_category_axis(nodes, "name")
    x = encode_log_scale("rank_low", "Rank by betweenness", pl.concat([nodes["rank_low"], nodes["rank_high"]]))
    tooltip = encode_tooltip(
        name="Person",
        betweenness_rank=("Rank", COUNT_FORMAT),
        rank_low=("From rank", COUNT_FORMAT),
        rank_high=("To rank", COUNT_FORMAT),
        weighted_betweenness=("Betweenness", ROUNDED_FORMAT),
        removal_impact=("Removal impact", PERCENT_FORMAT),
    )
    point_style = {"color": palette.BLUE, "filled": True, "size": 60, "opacity": 1}
    layers = [
        build_mark("rule", {"color": palette.SKY, "strokeWidth": 3}, x=x, x2="rank_high", y=y, tooltip=tooltip),
        build_mark("point", point_style, x=x | {"field": "betweenness_rank"}, y=y, tooltip=tooltip),
    ]
    return build_inline_data(nodes) | {"layer": layers, "height": height, "description": presenter.describe_sampling()}


CHARTS = {
    "connectors": Chart(
        "The leading connectors",
        f"A dot is a person's rank by the shortest paths through them, and a line is its {INTERVAL_NAME}.",
        CentralityTable.NODE_CENTRALITY,
        _build_connector_chart,
        pl.col("weighted_betweenness") > 0,
    )
}
