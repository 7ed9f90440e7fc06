"""Division of time into periods: the runs of snapshots within which a node belongs to one community."""

import polars as pl

from tieframe.core.errors import OptionError
from tieframe.methods.evolution import parameters
from tieframe.methods.shared.windows import compute_window_indices, is_auto_window
from tieframe.model.meetings import assign_equal_weight_periods
from tieframe.model.network import Network


def assign_snapshot_periods(network: Network, window: str | int) -> pl.DataFrame:
    """Assign each snapshot to a period of length `window`.

    Automatic periods have about equal numbers of meetings, so that nights and quiet years get no periods of their own.

    Returns:
        One row per `snapshot` that has meetings, in order, with its `meeting_count` and its `period`. Periods are
        numbered from 0 without gaps.

    Raises:
        OptionError: If `window` does not fit the snapshots, or yields too many periods.
    """
    meetings = network.encoded_meetings.rows
    snapshots = meetings.group_by("snapshot").agg(meeting_count=pl.len().cast(pl.Int64)).sort("snapshot")
    if is_auto_window(window):
        period_count = _select_period_count(meetings.height, network.nodes.height)
        periods = assign_equal_weight_periods(snapshots["meeting_count"], period_count)
    else:
        periods = compute_window_indices(network, window, snapshots).rle_id().cast(pl.Int32)
    if periods[-1] >= parameters.MAX_PERIOD_COUNT:
        raise OptionError(
            f"--window {window} gives over {parameters.MAX_PERIOD_COUNT:,} periods, the limit. Pass a longer --window."
        )
    return snapshots.with_columns(period=periods)


def _select_period_count(meeting_count: int, node_count: int) -> int:
    """Return the number of automatic periods. Each meeting counts for both of its nodes."""
    period_count = 2 * meeting_count // (node_count * parameters.NODE_MEETINGS_PER_PERIOD)
    return min(max(period_count, parameters.MIN_AUTO_PERIOD_COUNT), parameters.MAX_AUTO_PERIOD_COUNT)
