"""The test of flows: whether the meetings of a group really changed, or only the border that a search drew around it.

A group's attachment to a community is the fraction of its weight that leads there, over the fraction that would if the
two were one community. A group leaves a community if its attachment was high and falls, and joins one in reverse.
"""

import polars as pl

from tieframe.methods.evolution import parameters
from tieframe.methods.evolution.backbone import SEGMENT_ID, Backbone
from tieframe.methods.evolution.flows import TRANSITION_COLUMNS, detect_flows
from tieframe.methods.evolution.multilayer_graph import MultilayerGraph
from tieframe.methods.evolution.perturbation import RETAINED_EVENT_FRACTION, PerturbedRuns

_SIDES = {"origin": "previous_label", "destination": "label"}


def select_supported_flows(runs: PerturbedRuns, labels: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
    """Keep the paths of the members of supported flows, and give all other nodes their timeless label.

    That changes the communities that the flows were tested against, so the remaining ones are tested again.

    Returns:
        The new labels, and the supported rows of `detect_flows` with their `support`.
    """
    backbone = runs.backbone
    for _ in range(parameters.FLOW_TEST_COUNT):
        flows, members = detect_flows(backbone.graph, labels)
        flows = flows.join(_compute_support(runs, labels, flows, members), on="flow", maintain_order="left")
        flows = flows.filter(pl.col("support") >= parameters.MIN_SUPPORT)
        tested_labels = labels
        labels = backbone.reset_other_nodes(labels, members.join(flows, on="flow", how="semi")["node"])
        if flows.is_empty() or labels.equals(tested_labels):
            break
    return _complete_flows(backbone, labels, flows), flows


def _complete_flows(backbone: Backbone, labels: pl.Series, flows: pl.DataFrame) -> pl.Series:
    """Move the remaining states of a merged community to its destination, and the early ones of a split to its origin.

    Such a state belongs to a node with too few ties to follow its group by its own evidence.
    """
    flows = flows.drop_nulls(TRANSITION_COLUMNS)
    if flows.is_empty():
        return labels
    arrivals = flows.select("label", "event_period", replacement=pl.when("starts_destination").then("previous_label"))
    departures = flows.select("event_period", label="previous_label", replacement=pl.when("ends_origin").then("label"))
    # Only a community's adjacent flow counts, as it may exist again before or after that.
    next_flows = pl.concat([arrivals, departures.with_columns(replacement=None)], how="diagonal_relaxed")
    last_flows = pl.concat([departures, arrivals.with_columns(replacement=None)], how="diagonal_relaxed")
    states = backbone.graph.state_nodes.select("period", label=labels).with_row_index("state").sort("period", "state")
    for adjacent_flows, is_forward in ((next_flows, True), (last_flows, False)):
        adjacent_flows = adjacent_flows.group_by("label", period=pl.col("event_period") - int(is_forward)).agg(
            pl.max("replacement")
        )
        states = states.join_asof(
            adjacent_flows.sort("period"),
            on="period",
            by="label",
            strategy="forward" if is_forward else "backward",
            check_sortedness=False,
        ).select("state", "period", label=pl.coalesce("replacement", "label"))
    return backbone.constrain_labels(states.sort("state")["label"])


def _compute_support(
    runs: PerturbedRuns, labels: pl.Series, flows: pl.DataFrame, members: pl.DataFrame
) -> pl.DataFrame:
    """Return the `support` of each `flow` that at least one run shows."""
    if flows.is_empty():
        return flows.select("flow", support=pl.lit(0.0))
    graph = runs.backbone.graph
    flows = _attach_windows(graph, labels, flows, members)
    expected_shares = _compute_expected_shares(graph, labels, flows, members)
    memberships = members.select("flow", "node").unique()
    contacts = runs.select_contacts(members["node"]).join(memberships, on="node").join(flows, on="flow")
    contacts = contacts.filter(pl.col("midpoint").is_between("start_period", "end_period"))
    contacts = contacts.join(memberships.select("flow", other="node", is_member=True), on=["flow", "other"], how="left")
    neighbor_labels = labels.gather(contacts["neighbor"])
    side = pl.coalesce(
        pl.when("is_member").then(pl.lit("group")),
        *(pl.when(pl.col(column) == neighbor_labels).then(pl.lit(name)) for name, column in _SIDES.items()),
    )
    side_type = pl.Enum(["group", *_SIDES])
    contacts = contacts.select(
        "flow", "event_period", "node", "other", "neighbor", "fold", "midpoint", "volume", side=side.cast(side_type)
    )
    run_labels = runs.translate_labels(labels)
    totals = []
    for batch in runs.iter_batches(contacts):
        # A partner counts for a community only if the run has it with most of that community.
        states = (batch["run"], batch["neighbor"])
        is_confirmed = run_labels.get_labels(*states) == run_labels.get_counterparts(*states)
        batch = batch.with_columns(
            side=pl.when(is_confirmed | (batch["side"] == "group")).then("side"),
            is_after=pl.col("period") >= pl.col("event_period"),
        )
        ties = runs.aggregate_tie_weights(batch, "flow", "is_after", "side")
        side_weights = {name: (pl.col("weight") * (pl.col("side") == name)).sum() for name in ("group", *_SIDES)}
        totals.append(ties.group_by("flow", "run", "is_after").agg(total=pl.sum("weight"), **side_weights))
    sides = pl.concat(totals).join(expected_shares, on=["flow", "is_after"])
    sides = sides.filter(~pl.col("is_after")).join(sides.filter("is_after"), on=["flow", "run"], suffix="_after")
    min_evidence = RETAINED_EVENT_FRACTION * parameters.MIN_FLOW_EVIDENCE_FACTOR * graph.min_switch_threshold
    confirmations = sides.join(flows, on="flow").filter(_is_flow_confirmed(min_evidence))
    return confirmations.group_by("flow").agg(support=runs.support)


def _attach_windows(
    graph: MultilayerGraph, labels: pl.Series, flows: pl.DataFrame, members: pl.DataFrame
) -> pl.DataFrame:
    """Add the periods [`start_period`, `end_period`) in which the median member has the flow's two labels."""
    bounds = graph.attach_labels(labels).select(
        start_period=pl.min("period").over(SEGMENT_ID).shift(), end_period=pl.max("period").over(SEGMENT_ID) + 1
    )
    member_bounds = members.select("flow").hstack(bounds[members["state"]]).group_by("flow")
    windows = member_bounds.agg(pl.col("start_period").median().floor(), pl.col("end_period").median().ceil())
    return flows.join(windows, on="flow")


def _compute_expected_shares(
    graph: MultilayerGraph, labels: pl.Series, flows: pl.DataFrame, members: pl.DataFrame
) -> pl.DataFrame:
    """Return the share of a group's weight that would lead to the other members of each side, if they were one.

    Returns:
        One row per `flow` and `is_after`, with `origin_share` and `destination_share`.
    """
    is_in_window = pl.col("period").is_between("start_period", "end_period", closed="left")
    is_after = (pl.col("period") >= pl.col("event_period")).alias("is_after")
    states = graph.state_nodes.select("node", "period", "strength", state_label=labels)
    states = members.select("flow", "node").unique().join(states, on="node").join(flows, on="flow").filter(is_in_window)
    strength = pl.col("strength")
    own_volumes = {
        name: (strength * (pl.col("state_label") == pl.col(column))).sum() for name, column in _SIDES.items()
    }
    shares = states.group_by("flow", is_after).agg(strength.sum(), **own_volumes)
    sizes = graph.count_members(labels)
    for name, column in _SIDES.items():
        volumes = flows.join(sizes, left_on=column, right_on="label").filter(is_in_window)
        volumes = volumes.group_by("flow", is_after).agg(pl.sum("volume"))
        other_volume = pl.col("volume").fill_null(0) - pl.col(name)
        shares = shares.join(volumes, on=["flow", "is_after"], how="left")
        shares = shares.with_columns((other_volume / (other_volume + strength)).alias(f"{name}_share")).drop("volume")
    return shares.select("flow", "is_after", "origin_share", "destination_share")


def _is_flow_confirmed(min_evidence: float) -> pl.Expr:
    """Return whether a run shows a flow, from its weights before and, with the suffix `_after`, after."""

    def is_contrast(observed: str, share: str | None, high: str, low: str) -> pl.Expr:
        """Return whether the attachment is high at the time with the suffix `high`, and far lower at `low`."""
        high_weight, low_weight = (
            pl.col(observed + suffix) + (0 if share else pl.col("group" + suffix)) for suffix in (high, low)
        )
        high_expected, low_expected = (
            pl.col("total" + suffix) * (pl.col(share + suffix) if share else 1) for suffix in (high, low)
        )
        attachment = high_weight / high_expected
        unchanged_weight = attachment * low_expected
        return (
            (high_weight >= min_evidence)
            & (attachment >= parameters.MIN_ATTACHMENT)
            & (parameters.MIN_CONTRAST * low_weight <= unchanged_weight)
            & (unchanged_weight - low_weight >= min_evidence)
        )

    def is_cohesive(side: str, suffix: str) -> pl.Expr:
        """Return whether the group and the other members of `side` are a community at the time with `suffix`."""
        return pl.col("group" + suffix) + pl.col(side + suffix) >= parameters.MIN_ATTACHMENT * pl.col("total" + suffix)

    leaves_origin = is_contrast("origin", "origin_share", "", "_after")
    joins_destination = is_contrast("destination", "destination_share", "_after", "")
    return (
        pl.when(pl.col("previous_label").is_null())
        .then(is_contrast("destination", None, "_after", ""))
        .when(pl.col("label").is_null())
        .then(is_contrast("origin", None, "", "_after"))
        .when("ends_origin")
        .then(joins_destination & is_cohesive("origin", ""))
        .when("starts_destination")
        .then(leaves_origin & is_cohesive("destination", "_after"))
        .otherwise(leaves_origin & joins_destination)
    )
