"""A generator of synthetic networks in which nodes move, and groups split, merge, are born and die."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tieframe.kernels.arrays import IntArray, get_segment_ids, to_lists

ABSENT_GROUP = -1
"""The group of a node in a snapshot in which it is not present."""
_GROUPS_PER_CHANGE_SET = 5
"""One split, merge, birth and death involve five groups, as the merge takes two."""
_MIN_STABLE_GROUP_COUNT = 2
"""A node that moves needs a source and a target group that do not change otherwise."""


@dataclass(frozen=True)
class EvolutionDataset:
    """A generated event table and its planted changes."""

    events: pl.DataFrame
    """One row per event: `members` and `snapshot`."""
    truth: pl.DataFrame
    """The `group` of each `node` in each `snapshot` in which it is present."""
    group_events: pl.DataFrame
    """One row per change of a group: `snapshot`, `kind`, `group` and `other`, as in the table `community_events`."""
    moves: pl.DataFrame
    """One row per move: `node` and `snapshot`."""


def changing_groups(
    node_count: int = 600,
    group_count: int = 12,
    snapshot_count: int = 24,
    *,
    activity: float = 2.0,
    team: int = 2,
    mixing: float = 0.2,
    movers: float = 0.1,
    each: int = 1,
    scatter: bool = False,
    seed: int = 0,
) -> EvolutionDataset:
    """Generate a network whose planted changes all fall in the middle half of its snapshots.

    Args:
        node_count: The number of nodes, including those that are absent from some snapshots.
        group_count: The number of groups before any split.
        snapshot_count: The length of the timeline.
        activity: The mean number of events per node and snapshot.
        team: The maximum number of members of an event.
        mixing: The fraction of an event's further members that are drawn from any group.
        movers: The fraction of nodes that are drawn to move. Those that a group's change affects are skipped.
        each: The number of splits, and likewise of merges, births and deaths.
        scatter: Whether the nodes of a group come from other groups at its birth, and join others at its death. By
            default they are absent before the birth and after the death.
        seed: The seed of the random generator.

    Raises:
        ValueError: If `group_count` is too small for `each`.

    >>> changing_groups().group_events["kind"].to_list()
    ['split', 'merge', 'birth', 'death']
    """
    first_stable_group = _GROUPS_PER_CHANGE_SET * each
    min_group_count = first_stable_group + _MIN_STABLE_GROUP_COUNT
    if group_count < min_group_count:
        raise ValueError(f"each={each} requires a group_count of at least {min_group_count}, not {group_count}.")
    rng = np.random.default_rng(seed)
    nodes = np.arange(node_count)
    initial_groups = nodes % group_count
    # The larger side of a split or a merge keeps its number, so the sides must differ in size: a split takes two
    # fifths of its group, and a fifth of an absorbed group starts in the group that absorbs it.
    fifths = nodes // group_count % 5
    is_absorbed = (initial_groups < first_stable_group) & (initial_groups % _GROUPS_PER_CHANGE_SET == 2)
    initial_groups[is_absorbed & (fifths == 0)] -= 1
    membership = np.tile(initial_groups, (snapshot_count, 1))

    def sample_change_snapshots(count: int) -> IntArray:
        """Draw `count` snapshots from the middle half of the timeline."""
        return rng.integers(snapshot_count // 4, snapshot_count - snapshot_count // 4, size=count)

    def sample_other_groups(group: int) -> IntArray:
        """Return the groups of the nodes of `group` while it does not exist."""
        if not scatter:
            return np.array(ABSENT_GROUP)
        group_size = int((initial_groups == group).sum())
        return rng.integers(first_stable_group, group_count, size=group_size)

    group_events: list[tuple[int, str, int, int | None]] = []
    for index in range(each):
        first_group = _GROUPS_PER_CHANGE_SET * index
        parent, absorbing, absorbed, born, dying = range(first_group, first_group + _GROUPS_PER_CHANGE_SET)
        child = group_count + index
        split_snapshot, merge_snapshot, birth_snapshot, death_snapshot = sample_change_snapshots(4).tolist()
        membership[split_snapshot:, (initial_groups == parent) & (fifths > 2)] = child
        membership[merge_snapshot:, initial_groups == absorbed] = absorbing
        membership[:birth_snapshot, initial_groups == born] = sample_other_groups(born)
        membership[death_snapshot:, initial_groups == dying] = sample_other_groups(dying)
        group_events += [
            (split_snapshot, "split", parent, child),
            (merge_snapshot, "merge", absorbing, absorbed),
            (birth_snapshot, "birth", born, None),
            (death_snapshot, "death", dying, None),
        ]

    candidates = np.sort(rng.choice(node_count, round(movers * node_count), replace=False))
    moving_nodes = candidates[(membership[:, candidates] == initial_groups[candidates]).all(axis=0)]
    move_snapshots = sample_change_snapshots(len(moving_nodes))
    stable_groups = np.arange(first_stable_group, group_count)
    for node, snapshot in zip(moving_nodes, move_snapshots, strict=True):
        membership[snapshot:, node] = rng.choice(np.setdiff1d(stable_groups, initial_groups[node]))

    node_weights = rng.gamma(4, 0.25, node_count)
    events = pl.concat(
        pl.select(members=sample_event_members(rng, groups, node_weights, activity, team, mixing), snapshot=snapshot)
        for snapshot, groups in enumerate(membership)
    )
    snapshots, present_nodes = np.nonzero(membership != ABSENT_GROUP)
    truth = {"node": present_nodes, "snapshot": snapshots, "group": membership[snapshots, present_nodes]}
    schema = {"snapshot": pl.Int64, "kind": pl.String, "group": pl.Int64, "other": pl.Int64}
    return EvolutionDataset(
        events=events,
        truth=pl.DataFrame(truth),
        group_events=pl.DataFrame(group_events, schema, orient="row"),
        moves=pl.DataFrame({"node": moving_nodes, "snapshot": move_snapshots}),
    )


def sample_event_members(
    rng: np.random.Generator,
    node_groups: IntArray,
    node_weights: np.ndarray,
    activity: float,
    max_event_size: int,
    mixing: float,
) -> pl.Series:
    """Draw the events of one snapshot, and return the list of members of each.

    Members are drawn with replacement, in proportion to `node_weights`, by inverting the cumulative weights. The nodes
    are sorted by group, so a draw within one group is a draw from one interval.

    Args:
        rng: The source of randomness.
        node_groups: The group of each node, or `ABSENT_GROUP`.
        node_weights: The relative activity of each node.
        activity: The mean number of events per node.
        max_event_size: Event sizes are uniform from 2 to this value.
        mixing: The probability that a member other than the first is drawn from all groups.
    """
    nodes = np.flatnonzero(node_groups != ABSENT_GROUP)
    nodes = nodes[np.argsort(node_groups[nodes], kind="stable")]
    cumulative_weights = np.cumsum(node_weights[nodes])
    group_weights = np.bincount(node_groups[nodes], node_weights[nodes])
    group_offsets = np.cumsum(group_weights) - group_weights

    mean_event_size = 1 + max_event_size / 2
    event_sizes = rng.integers(2, max_event_size + 1, size=round(activity * len(nodes) / mean_event_size))
    event_groups = rng.choice(len(group_weights), len(event_sizes), p=group_weights / group_weights.sum())
    member_groups = event_groups[get_segment_ids(event_sizes)]
    is_from_any_group = rng.random(len(member_groups)) < mixing
    is_from_any_group[np.cumsum(event_sizes) - event_sizes] = False

    quantiles = rng.random(len(member_groups))
    positions_in_group = group_offsets[member_groups] + quantiles * group_weights[member_groups]
    positions = np.where(is_from_any_group, quantiles * cumulative_weights[-1], positions_in_group)
    indices = np.searchsorted(cumulative_weights, positions).clip(max=len(nodes) - 1)
    return to_lists(nodes[indices], event_sizes)
