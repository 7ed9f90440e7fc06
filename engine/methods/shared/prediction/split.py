"""The split of a log into a past and a held-out period.

Time is measured in interactions, so that nights and holidays have no length.
"""

import polars as pl


def _count_interactions_by_snapshot(meetings: pl.DataFrame) -> pl.DataFrame:
    """Return one row per `snapshot` of `meetings`, in order, with its number of `interactions`."""
    return meetings.group_by("snapshot").agg(pl.col("interactions").cast(pl.Int64).sum()).sort("snapshot")


def find_holdout_cutoff(meetings: pl.DataFrame, holdout_fraction: float) -> tuple[int, int]:
    """Return the snapshot from which on `meetings` has about this fraction of its `interactions`, and their number.

    The first snapshot is never the cutoff, unless it is the only one.
    """
    snapshots = _count_interactions_by_snapshot(meetings).select(
        "snapshot", remaining=pl.col("interactions").cum_sum(reverse=True)
    )
    target_count = holdout_fraction * snapshots["remaining"][0]
    candidates = snapshots.tail(max(snapshots.height - 1, 1))
    cutoff_snapshot, interaction_count = candidates.row((candidates["remaining"] - target_count).abs().arg_min() or 0)
    return cutoff_snapshot, interaction_count


def compute_snapshot_ages(meetings: pl.DataFrame, time_unit: int) -> pl.DataFrame:
    """Return each `snapshot` of `meetings`, in order, with its `length` and the `age` of its midpoint at the end.

    Both are in units of `time_unit` interactions.
    """
    interactions = pl.col("interactions")
    return _count_interactions_by_snapshot(meetings).select(
        "snapshot",
        age=(interactions.cum_sum(reverse=True) - interactions / 2) / time_unit,
        length=interactions / time_unit,
    )
