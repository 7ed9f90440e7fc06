"""Conversion of one label per period into membership intervals with the resolution of snapshots."""

import polars as pl

from tieframe.methods.evolution import parameters
from tieframe.methods.evolution.move_support import MoveTest
from tieframe.model.frames import sum_fixed_point, symmetrize_edges


def estimate_change_snapshots(changes: pl.DataFrame, states: pl.DataFrame, meetings: pl.DataFrame) -> pl.Series:
    """Date each change to the snapshot of its two periods from which the node met its new community more than its old.

    Args:
        changes: The result of `MultilayerGraph.find_changes`, with each state's `first_snapshot`.
        states: All labeled states.
        meetings: `source`, `target`, `snapshot`, `period` and `volume`.

    Returns:
        One snapshot per row of `changes`. At equal evidence it is the one closest to `first_snapshot`.
    """
    # Two consecutive changes of a node share a period, which is assigned to the first.
    follows_change = (pl.col("state").diff() == 1).fill_null(False)
    columns = ["state", "node", "previous_label", "label", "first_snapshot"]
    current_periods = changes.select(*columns, "period")
    previous_periods = changes.filter(~follows_change).select(*columns, period="previous_period")
    change_periods = pl.concat([current_periods, previous_periods])

    neighbor_labels = states.select("period", other="node", neighbor_label="label")
    meetings = meetings.filter(pl.any_horizontal(pl.col("source", "target").is_in(changes["node"].implode())))
    contacts = symmetrize_edges(meetings, "period", "snapshot", "volume").join(change_periods, on=["node", "period"])
    contacts = contacts.join(neighbor_labels, on=["other", "period"])
    new_volume = sum_fixed_point(pl.col("volume") * (pl.col("neighbor_label") == pl.col("label")))
    old_volume = sum_fixed_point(pl.col("volume") * (pl.col("neighbor_label") == pl.col("previous_label")))

    snapshot = pl.col("snapshot")
    candidates = (
        contacts.group_by("state", "snapshot", "first_snapshot")
        .agg(net_volume=new_volume - old_volume)
        .sort("state", "snapshot")
        .with_columns(remaining_net_volume=pl.col("net_volume").cum_sum(reverse=True).over("state"))
        .filter((snapshot > snapshot.min().over("state")) | (snapshot == pl.col("first_snapshot")))
        .sort(-pl.col("remaining_net_volume"), (snapshot - pl.col("first_snapshot")).abs(), "snapshot")
    )
    return changes.join(candidates.unique("state", keep="first"), on="state", maintain_order="left")["snapshot"]


def build_membership_intervals(states: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    """Build each node's consecutive intervals of membership.

    Args:
        states: All labeled states, with their `first_snapshot` and `switch_penalty`.
        changes: The states whose label changes, with `previous_label`, the snapshot `since` which it holds, and the
            `event` that explains it, or null.

    Returns:
        One row per interval, sorted by node and time: `node`, `label`, `since`, `switch_penalty`, and the `event` with
        which it begins, if it does.
    """
    columns = ["state", "node", "label", "since", "switch_penalty"]
    first_states = states.filter(~pl.col("has_predecessor")).with_columns(since="first_snapshot").select(columns)
    changes = changes.select(*columns, "previous_label", "event", event_label="label", event_snapshot="since")
    intervals = pl.concat([first_states, changes], how="diagonal_relaxed").sort("state")
    intervals = intervals.with_columns(pl.col("since").cum_max().over("node"))
    # A change that takes the date of a community event can leave the preceding interval empty.
    is_empty = (pl.col("node").shift(-1) == pl.col("node")) & (pl.col("since").shift(-1) == pl.col("since"))
    return _merge_equal_intervals(intervals.filter(~is_empty.fill_null(False)).drop("state"))


def drop_unsupported_moves(intervals: pl.DataFrame, test: MoveTest) -> pl.DataFrame:
    """Remove each node's least supported move and test the others again, until all have `MIN_SUPPORT`.

    Args:
        intervals: The result of `build_membership_intervals`.
        test: The test of moves. The label of its backbone stays on each node's path.

    Returns:
        One row per interval, sorted by node and time: `node`, `label`, `since`, the exclusive `until` (null for a
        node's last interval), and the `event` or the `support` of the move with which it begins.
    """
    intervals = intervals.with_columns(timeless_label=test.runs.backbone.node_labels.gather(intervals["node"]))
    is_timeless = pl.col("label") == pl.col("timeless_label")
    # Dating may have emptied a node's only interval in its timeless community.
    label = pl.when(is_timeless.any().over("node")).then("label").otherwise("timeless_label")
    intervals = intervals.with_columns(label=label)
    pending = _merge_equal_intervals(intervals)
    finished = []
    is_move = ~pl.col("node").is_first_distinct() & pl.col("event").is_null()
    support = pl.col("support")
    while True:
        has_move = is_move.any().over("node")
        finished.append(pending.filter(~has_move).with_columns(support=pl.lit(None, pl.Float64)))
        pending = pending.filter(has_move).with_row_index("interval")
        if pending.is_empty():
            break
        pending = pending.join(test.compute_support(pending), on="interval", how="left", maintain_order="left")
        pending = pending.with_columns(support=pl.when(is_move).then(support.fill_null(0))).drop("interval")
        is_supported = support.min().over("node") >= parameters.MIN_SUPPORT
        finished.append(pending.filter(is_supported))
        pending = _drop_weakest_moves(pending.filter(~is_supported).with_columns(is_timeless=is_timeless))
    history = pl.concat(finished).sort("node", "since")
    until = pl.when(pl.col("node").shift(-1) == pl.col("node")).then(pl.col("since").shift(-1))
    return history.select("node", "label", "since", "event", "support", until=until)


def _drop_weakest_moves(intervals: pl.DataFrame) -> pl.DataFrame:
    """Merge the two intervals around each node's move with the least `support`.

    They take the timeless label if it is on the path only there, and otherwise that of the one whose other end has the
    better evidence: an event, or else the higher support.
    """
    support = pl.col("support")
    is_weakest = (pl.int_range(pl.len()) == support.arg_min()).over("node")
    strength = support.fill_null(1 + pl.col("event").is_not_null())
    is_required = pl.col("is_timeless") & (pl.sum("is_timeless").over("node") == 1)
    takes_later_label = is_required | (~is_required.shift() & (strength.shift(-1).over("node") > strength.shift()))
    intervals = intervals.with_columns(is_weakest=is_weakest, takes_later_label=takes_later_label.fill_null(False))
    is_replaced = (pl.col("is_weakest") & pl.col("takes_later_label")).shift(-1, fill_value=False)
    intervals = intervals.with_columns(label=pl.when(is_replaced).then(pl.col("label").shift(-1)).otherwise("label"))
    intervals = intervals.filter(~pl.col("is_weakest")).drop(
        "support", "is_timeless", "is_weakest", "takes_later_label"
    )
    return _merge_equal_intervals(intervals)


def _merge_equal_intervals(intervals: pl.DataFrame) -> pl.DataFrame:
    """Merge a node's consecutive intervals with one label, and clear an `event` that no longer matches its change."""
    intervals = intervals.filter(pl.any_horizontal(pl.col("node", "label").diff().ne_missing(0)))
    is_matching = (
        (pl.col("node").diff() == 0)
        & (pl.col("previous_label") == pl.col("label").shift())
        & (pl.col("event_label") == pl.col("label"))
        & (pl.col("event_snapshot") == pl.col("since"))
    )
    return intervals.with_columns(event=pl.when(is_matching).then("event"))
