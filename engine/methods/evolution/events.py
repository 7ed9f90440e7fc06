"""The dates, kinds and sizes of community events, which agree with the history of memberships."""

import polars as pl

from tieframe.methods.evolution.flows import TRANSITION_COLUMNS, join_adjacent_events

_KIND = pl.col("kind")


def date_events(
    flows: pl.DataFrame, turnover_events: pl.DataFrame, states: pl.DataFrame, snapshot_periods: pl.DataFrame
) -> pl.DataFrame:
    """Combine the supported `flows` between two communities and the `turnover_events`, and date them.

    A birth is dated to the community's first snapshot, a death to the one after its last, and any other event to the
    start of its period. `states` has each state's `label`, `first_snapshot` and `last_snapshot`.

    Returns:
        One row per `event`, in order of time: `kind`, `snapshot`, `support`, the periods, and `TRANSITION_COLUMNS`, of
        which a loss of members has only the first and a gain only the second.
    """
    kind = pl.when("ends_origin").then(pl.lit("merge")).when("starts_destination").then(pl.lit("split"))
    flows = flows.drop_nulls(TRANSITION_COLUMNS)
    flows = flows.select(*TRANSITION_COLUMNS, "event_period", "support", kind=kind.otherwise(pl.lit("transfer")))
    spans = states.group_by("label").agg(pl.min("first_snapshot"), pl.max("last_snapshot"))
    is_gain = _KIND.is_in(["birth", "growth"])
    turnover_events = turnover_events.join(spans, on="label").with_columns(
        snapshot=pl.when(_KIND == "birth")
        .then("first_snapshot")
        .when(_KIND == "death")
        .then(pl.col("last_snapshot") + 1),
        previous_label=pl.when(~is_gain).then("label"),
        label=pl.when(is_gain).then("label"),
    )
    events = pl.concat([flows, turnover_events.drop("first_snapshot", "last_snapshot")], how="diagonal_relaxed")
    period_starts = snapshot_periods.group_by("period").agg(pl.min("snapshot")).sort("period")["snapshot"]
    events = events.with_columns(pl.col("snapshot").fill_null(period_starts.gather(events["event_period"])))
    return events.sort("snapshot", "kind", *TRANSITION_COLUMNS).with_row_index("event")


def explain_changes(changes: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Return the earliest `event` that explains the change at each `state`, and its snapshot as `since`."""
    explanations = pl.concat(
        join_adjacent_events(changes, events.filter(_KIND.is_in(kinds)), key).select("state", "event", since="snapshot")
        for kinds, key in (
            (["split", "merge", "transfer"], TRANSITION_COLUMNS),
            (["birth"], ["label"]),
            (["death"], ["previous_label"]),
        )
    )
    return explanations.sort("event").unique("state", keep="first")


def clip_to_lifetimes(changes: pl.DataFrame, events: pl.DataFrame) -> pl.DataFrame:
    """Date no change into a community before its founding, and none out of it after its end, by moving `since`."""
    first_arrivals = events.filter(_KIND != "growth").unique("label", keep="first")
    last_departures = events.filter(_KIND != "decline").unique("previous_label", keep="last")
    starts = first_arrivals.filter(_KIND.is_in(["birth", "split"])).select("label", start="snapshot")
    ends = last_departures.filter(_KIND.is_in(["death", "merge"])).select("previous_label", end="snapshot")
    changes = changes.join(starts, on="label", how="left").join(ends, on="previous_label", how="left")
    since = pl.min_horizontal(pl.max_horizontal("since", "start"), "end")
    return changes.with_columns(since=pl.when(pl.col("event").is_null()).then(since).otherwise("since"))


def build_event_table(
    events: pl.DataFrame, history: pl.DataFrame, activity: pl.DataFrame, members: pl.DataFrame
) -> pl.DataFrame:
    """Return the table `community_events`, integer-coded and unsorted, with kinds and sizes from the final history.

    Args:
        events: The result of `date_events`.
        history: The result of `drop_unsupported_moves`.
        activity: One row per node and `snapshot` in which it is active, with its `label` at that time.
        members: One row per node and `period` in which it is active, with its `label`.
    """
    member_counts = history.group_by("event").agg(member_count=pl.len().cast(pl.Int64))
    events = events.join(member_counts, on="event", how="left")
    flows = _classify_flows(events.drop_nulls([*TRANSITION_COLUMNS, "member_count"]), history, activity)
    is_turnover = pl.any_horizontal(pl.col(TRANSITION_COLUMNS).is_null())
    turnover_events = events.filter(is_turnover).with_columns(community=pl.coalesce(TRANSITION_COLUMNS))
    sizes = members.group_by("period", community="label").agg(size=pl.len().cast(pl.Int64)).sort("period")
    tables = [
        flows,
        _measure_boundaries(turnover_events, sizes, history, activity),
        _measure_trends(turnover_events, sizes),
    ]
    columns = ["snapshot", "kind", "community", "other", "nodes", "support", "size_before", "size_after"]
    return pl.concat(tables, how="diagonal_relaxed").select(columns)


def _classify_flows(flows: pl.DataFrame, history: pl.DataFrame, activity: pl.DataFrame) -> pl.DataFrame:
    """Report a split into a community that exists, or a merge of one that continues, as a transfer.

    A community exists from a split until it merges, so it may do so more than once.
    """
    snapshot = pl.col("snapshot")
    merges = flows.filter(kind="merge").select("event", "snapshot", label="previous_label")
    splits = flows.filter(kind="split").select("event", "snapshot", "label")
    labels = pl.concat([merges["label"], splits["label"]]).implode()
    evidence = pl.concat([activity.select("label", time="snapshot"), history.select("label", time="since")])
    evidence = evidence.filter(pl.col("label").is_in(labels)).unique()
    contradictions = []
    for events, opposite_events, is_merge in ((merges, splits, True), (splits, merges, False)):
        # The community must be absent from `time` to `snapshot`, unless an opposite event lies between them.
        is_beyond = (pl.col("time") >= snapshot) == is_merge
        candidates = events.join(evidence, on="label").filter(is_beyond)
        is_between = (pl.col("time") >= pl.col("border")) != (snapshot >= pl.col("border"))
        excused = candidates.join(opposite_events.select("label", border="snapshot"), on="label").filter(is_between)
        contradictions.append(candidates.join(excused, on=["event", "time"], how="anti")["event"])
    is_contradicted = pl.col("event").is_in(pl.concat(contradictions).implode())
    flows = flows.with_columns(kind=pl.when(is_contradicted).then(pl.lit("transfer")).otherwise("kind"))
    return flows.with_columns(
        community=pl.when(_KIND == "merge").then("label").otherwise("previous_label"),
        other=pl.when(_KIND == "merge").then("previous_label").otherwise("label"),
        nodes="member_count",
    )


def _measure_boundaries(
    events: pl.DataFrame, sizes: pl.DataFrame, history: pl.DataFrame, activity: pl.DataFrame
) -> pl.DataFrame:
    """Return the births and deaths that bound their community's lifetime, with its size in its first or last period.

    Where the history contradicts one, any nodes that changed community with it are reported as transfers.
    """
    lifetimes = history.group_by(community="label").agg(pl.min("since"))
    lifetimes = lifetimes.join(activity.group_by(community="label").agg(last_active=pl.max("snapshot")), on="community")
    boundary_sizes = sizes.group_by("community").agg(first_size=pl.first("size"), last_size=pl.last("size"))
    boundaries = events.filter(_KIND.is_in(["birth", "death"])).join(lifetimes, on="community", how="left")
    is_birth = _KIND == "birth"
    snapshot = pl.col("snapshot")
    is_consistent = pl.when(is_birth).then(snapshot == pl.col("since")).otherwise(snapshot > pl.col("last_active"))
    boundaries = boundaries.filter(is_consistent).join(boundary_sizes, on="community")
    boundaries = boundaries.with_columns(nodes=pl.when(is_birth).then("first_size").otherwise("last_size"))

    unexplained = history.with_columns(previous_label=pl.col("label").shift()).drop("support")
    contradicted = events.filter(_KIND.is_in(["birth", "death"])).join(boundaries, on="event", how="anti")
    transfers = (
        unexplained.join(contradicted.select("event", "support"), on="event")
        .group_by("support", snapshot="since", community="previous_label", other="label")
        .agg(nodes=pl.len().cast(pl.Int64), kind=pl.lit("transfer"))
    )
    return pl.concat([boundaries, transfers], how="diagonal_relaxed")


def _measure_trends(events: pl.DataFrame, sizes: pl.DataFrame) -> pl.DataFrame:
    """Return growth and decline, with the community's mean size per period before and after, and their difference."""
    trends = events.filter(_KIND.is_in(["growth", "decline"]))
    period = pl.col("period")
    event_period = pl.first("event_period")
    is_after = period >= pl.col("event_period")
    mean_sizes = (
        trends.join(sizes, on="community")
        .group_by("event")
        .agg(
            size_before=pl.col("size").filter(~is_after).sum() / (event_period - period.min()),
            size_after=pl.col("size").filter(is_after).sum() / (period.max() + 1 - event_period),
        )
        .filter(
            pl.all_horizontal(pl.col("size_before", "size_after") > 0, pl.col("size_before", "size_after").is_finite())
        )
        .with_columns(pl.col("size_before", "size_after").round().cast(pl.Int64))
    )
    trends = trends.join(mean_sizes, on="event")
    return trends.with_columns(nodes=(pl.col("size_after") - pl.col("size_before")).abs())
