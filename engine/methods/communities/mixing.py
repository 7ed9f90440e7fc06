"""The ties and the volume within and between the groups of `--by`."""

import polars as pl

from tieframe.methods.shared.node_groups import NodeGroups
from tieframe.model.frames import symmetrize_edges
from tieframe.model.interactions import iter_interactions
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.model.network import Network


def compute_group_mixing(network: Network, node_groups: NodeGroups, ties: pl.DataFrame) -> pl.DataFrame:
    """Compute the mixing matrix of `node_groups` from the `ties` of `network`. Nodes without a group are excluded.

    If groups change over time, an interaction counts between the groups that its nodes have then, and a node is a
    member of each group in which it has an interaction.

    Returns:
        One row per ordered pair of `group` and `other` that has a tie, sorted: the totals `ties`, `interactions` and
        `weight`; the `density` over all pairs of their nodes; the `share` of its members' weight that is with
        `other`, in which a tie within the group counts for both ends; and the `ratio` of that share to the share over
        all groups.
    """
    labels = node_groups.groups["group"]
    if node_groups.history is None:
        groups = labels.gather(node_groups.codes)
        edges = symmetrize_edges(ties, "interactions", "weight")
        edges = edges.with_columns(group=groups.gather(edges["node"]), other=groups.gather(edges["other"]))
    else:
        edges = _build_edges_by_group(network, node_groups)
        edges = edges.with_columns(group=labels.gather(edges["group"]), other=labels.gather(edges["other"]))
        groups = edges.unique(["node", "group"])["group"]
    # Weights are sorted, so that the rounding of their sum does not depend on the row order.
    totals = (
        edges.drop_nulls()
        .group_by("group", "other")
        .agg(pl.sum("interactions"), pl.col("weight").sort().sum(), edge_count=pl.len().cast(pl.Int64))
    )
    group_sizes = groups.value_counts().cast({"count": pl.Int64})
    totals = totals.join(group_sizes, on="group").join(group_sizes, left_on="other", right_on="group")

    is_diagonal = (pl.col("group") == pl.col("other")).cast(pl.Int64)
    edges_per_tie = 1 + is_diagonal
    edge_count = pl.col("edge_count")
    ordered_pair_count = pl.col("count") * (pl.col("count_right") - is_diagonal)
    weight = pl.col("weight")
    share = weight / weight.sort().sum().over("group")
    return totals.select(
        "group",
        "other",
        ties=edge_count // edges_per_tie,
        interactions=pl.col("interactions") // edges_per_tie,
        weight=weight / edges_per_tie,
        density=edge_count / ordered_pair_count,
        share=share,
        ratio=share / (weight.sort().sum().over("other") / weight.sort().sum()),
    ).sort("group", "other")


def _build_edges_by_group(network: Network, node_groups: NodeGroups) -> pl.DataFrame:
    """Return `interactions` and `weight` per `node`, `partner`, and the codes `group` and `other` that they had."""
    keys = ["node", "partner", "group", "other"]
    totals = []
    for events in filter(len, network.event_log):
        times = network.get_event_times(events)
        for pairs in iter_interactions(events, network.limits):
            source_groups, target_groups = (
                node_groups.get_codes(pairs[endpoint], times.gather(pairs["row"])) for endpoint in ENDPOINT_COLUMNS
            )
            edges = pairs.select(
                node="source",
                partner="target",
                group=source_groups,
                other=target_groups,
                weight=pl.coalesce("^weight$", 1.0),
            )
            totals.append(edges.group_by(*keys, "weight").len("interactions"))
    edges = pl.concat(totals).cast({"interactions": pl.Int64, "weight": pl.Float64})
    edges = pl.concat([edges, edges.with_columns(node="partner", partner="node", group="other", other="group")])
    # Equal weights are counted before any is added, so that the rounding does not depend on the chunks.
    edges = edges.group_by(*keys, "weight").sum()
    return edges.group_by(keys).agg(pl.sum("interactions"), (pl.col("weight") * pl.col("interactions")).sort().sum())
