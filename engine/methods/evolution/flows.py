"""Detection of flows: sets of nodes that change community together, at the start of an `event_period`.

A flow has an origin `previous_label` and a destination `label`. One of them is null if its nodes come from several
communities to found one, or scatter from one that ends.
"""

import polars as pl

from tieframe.methods.evolution import parameters
from tieframe.methods.evolution.lifetimes import find_lifetime_boundaries
from tieframe.methods.evolution.multilayer_graph import COMMUNITY_PERIOD_KEY, MultilayerGraph

TRANSITION_COLUMNS = ["previous_label", "label"]


def detect_flows(graph: MultilayerGraph, labels: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the flows of `labels`, and their members.

    Returns:
        One row per `flow`, with `TRANSITION_COLUMNS`, `event_period`, `ends_origin` and `starts_destination`. Also one
        row per `flow` and `node`, with the `state` at which it changes.
    """
    changes = graph.find_changes(labels).select("state", "node", "previous_period", "period", *TRANSITION_COLUMNS)
    sizes = graph.count_members(labels)
    pairwise_flows = _detect_pairwise_flows(changes, sizes, graph.period_count)
    members = [join_adjacent_events(changes, pairwise_flows, TRANSITION_COLUMNS)]
    changes = changes.join(members[0], on="state", how="anti")
    boundaries = find_lifetime_boundaries(sizes, graph.period_count)
    for kind, column, other_column in (("birth", "label", "previous_label"), ("death", "previous_label", "label")):
        flows = boundaries.filter(kind=kind).select(
            pl.col("label").alias(column),
            "event_period",
            "size",
            ends_origin=kind == "death",
            starts_destination=kind == "birth",
        )
        flow_members = join_adjacent_events(changes.drop(other_column), flows, [column])
        min_count = pl.max_horizontal(parameters.MIN_FLOW_SIZE, pl.col("size") / parameters.FLOW_SIZE_DIVISOR)
        members.append(flow_members.filter(pl.len().over(column) >= min_count).drop("size"))
    key = ["event_period", *TRANSITION_COLUMNS, "ends_origin", "starts_destination"]
    all_members = pl.concat(members, how="diagonal_relaxed").sort(*key, "state")
    all_members = all_members.with_columns(flow=pl.struct(key).rle_id())
    return all_members.select("flow", *key).unique(maintain_order=True), all_members.select("flow", "node", "state")


def join_adjacent_events(changes: pl.DataFrame, events: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """Join each change to the events with its `key` that are within one period of when it may have taken place."""
    is_adjacent = pl.col("event_period").is_between(pl.col("previous_period"), pl.col("period") + 1)
    return changes.join(events, on=key).filter(is_adjacent)


def _aggregate_flows(changes: pl.DataFrame) -> pl.DataFrame:
    """Group the changes between two labels in consecutive periods into flows of at least `MIN_FLOW_SIZE` nodes.

    Returns:
        One row per flow: `previous_label`, `label`, `event_period` and its number of `nodes`. `leaver_count` and
        `joiner_count` count all nodes that leave its origin, and that join its destination, at about that time.
    """
    changes = changes.select(*TRANSITION_COLUMNS, "previous_period", "period").sort(*TRANSITION_COLUMNS, "period")
    starts_flow = pl.any_horizontal(pl.col(TRANSITION_COLUMNS).diff() != 0, pl.col("period").diff() > 1)
    flow_id = starts_flow.fill_null(False).cum_sum().alias("flow_id")
    event_period = pl.col("period").quantile(parameters.FLOW_DATE_QUANTILE, "lower").cast(pl.Int32)
    flows = changes.group_by(*TRANSITION_COLUMNS, flow_id).agg(event_period=event_period).drop("flow_id")
    count_keys = {"nodes": TRANSITION_COLUMNS, "leaver_count": ["previous_label"], "joiner_count": ["label"]}
    for count_column, key in count_keys.items():
        event_key = [*key, "event_period"]
        adjacent_changes = join_adjacent_events(changes, flows.select(event_key).unique(), key)
        flows = flows.join(adjacent_changes.group_by(event_key).len(count_column), on=event_key)
        flows = flows.filter(pl.col("nodes") >= parameters.MIN_FLOW_SIZE)
    return flows


def _detect_pairwise_flows(changes: pl.DataFrame, community_periods: pl.DataFrame, period_count: int) -> pl.DataFrame:
    """Return the flows that are a split, a merge, or a large transfer between two continuing communities."""
    flows = _aggregate_flows(changes)
    sizes = community_periods.select(*COMMUNITY_PERIOD_KEY, "size")

    def look_up_sizes(label_column: str, period_offset: int) -> pl.Series:
        """Return the size of each flow's origin or destination, `period_offset` periods after its `event_period`."""
        period = (pl.col("event_period") + period_offset).clip(0, period_count - 1)
        keys = flows.select(label=label_column, period=period)
        return keys.join(sizes, on=COMMUNITY_PERIOD_KEY, how="left", maintain_order="left")["size"].fill_null(0)

    # The two periods next to the event may be transitional, so sizes are also taken one period further from it.
    flows = flows.with_columns(
        origin_size_before=look_up_sizes("previous_label", -2),
        origin_size_just_before=look_up_sizes("previous_label", -1),
        origin_size_after=look_up_sizes("previous_label", 1),
        destination_size_before=look_up_sizes("label", -2),
        destination_size_just_after=look_up_sizes("label", 0),
        destination_size_after=look_up_sizes("label", 1),
    )
    origin_size = pl.max_horizontal("origin_size_before", "origin_size_just_before")
    destination_size = pl.max_horizontal("destination_size_just_after", "destination_size_after")
    has_origin_ended = pl.col("origin_size_after") <= parameters.INACTIVE_SIZE_FRACTION * origin_size
    is_destination_new = pl.col("destination_size_before") <= parameters.INACTIVE_SIZE_FRACTION * destination_size
    node_count = pl.col("nodes")
    is_large_for_origin = parameters.FLOW_SIZE_DIVISOR * node_count >= origin_size
    is_large_for_destination = parameters.FLOW_SIZE_DIVISOR * node_count >= destination_size

    # A merge has most of the nodes that leave an ending community, and a split most of those that start a new one.
    is_merge = has_origin_ended & (2 * node_count > pl.col("leaver_count")) & is_large_for_origin
    is_split = is_destination_new & (2 * node_count > pl.col("joiner_count")) & is_large_for_destination
    is_transfer = (
        ~has_origin_ended & ~is_destination_new & (node_count >= parameters.MIN_COMMUNITY_SIZE) & is_large_for_origin
    )
    flows = flows.filter(is_merge | is_split | is_transfer)
    return flows.select(
        *TRANSITION_COLUMNS, "event_period", ends_origin=is_merge, starts_destination=is_split & ~is_merge
    )
