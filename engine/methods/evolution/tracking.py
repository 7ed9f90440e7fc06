"""The steps from the timeless partition to a history in which every change is supported.

A search proposes changes, and perturbed runs test them: first those of groups, and then those of single nodes.
"""

from dataclasses import dataclass

import polars as pl

from tieframe.methods.evolution import parameters
from tieframe.methods.evolution.events import build_event_table, clip_to_lifetimes, date_events, explain_changes
from tieframe.methods.evolution.flow_support import select_supported_flows
from tieframe.methods.evolution.history import (
    build_membership_intervals,
    drop_unsupported_moves,
    estimate_change_snapshots,
)
from tieframe.methods.evolution.initialization import detect_window_communities
from tieframe.methods.evolution.move_support import MoveTest
from tieframe.methods.evolution.multilayer_graph import MultilayerGraph
from tieframe.methods.evolution.node_moves import NodeMoveOptimizer
from tieframe.methods.evolution.perturbation import PerturbedRuns
from tieframe.methods.evolution.search import optimize_labels
from tieframe.methods.evolution.turnover import detect_turnover_events
from tieframe.model.frames import unpivot_endpoints
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.progress import track_stage

_PROPOSAL_STREAM_KEY = "proposals"
_WINDOWS_PROGRESS_WEIGHT = 0.2
_SEARCH_PROGRESS_WEIGHT = 0.35
_EVENTS_PROGRESS_WEIGHT = 0.25
_MOVES_PROGRESS_WEIGHT = 0.2


@dataclass(frozen=True)
class CommunityTimeline:
    """The integer-coded memberships and events of all communities."""

    history: pl.DataFrame
    """The result of `drop_unsupported_moves`."""
    events: pl.DataFrame
    """The result of `build_event_table`."""
    activity: pl.DataFrame
    """One row per `node` and `snapshot` in which it is active, with its `label` at that time."""
    members: pl.DataFrame
    """One row per `node` and `period` in which it is active, in order, with its `label` midway through that."""


def track_communities(
    runs: PerturbedRuns, meetings: pl.DataFrame, resolution: float | None, seed: int, limits: ResourceLimits
) -> CommunityTimeline:
    """Follow the communities of `runs.backbone` through time.

    Args:
        runs: The perturbed runs.
        meetings: `source`, `target`, `snapshot`, `period` and `volume`.
        resolution: That of the timeless partition. If it is None, the only community has no change.
        seed: The seed of the search.
        limits: The limits of its Leiden runs.
    """
    backbone = runs.backbone
    graph = backbone.graph
    activity = _build_activity(graph, meetings)
    spans = activity.group_by("state").agg(first_snapshot=pl.min("snapshot"), last_snapshot=pl.max("snapshot"))
    spans = spans.sort("state").drop("state")
    labels = backbone.labels
    if resolution is not None:
        with track_stage("finding communities", _WINDOWS_PROGRESS_WEIGHT):
            window_labels = detect_window_communities(graph, resolution, seed, limits)
        with track_stage("following them", _SEARCH_PROGRESS_WEIGHT):
            labels = optimize_labels(graph, labels, window_labels, resolution, seed)
            labels = backbone.constrain_labels(backbone.match_labels(labels))
    with track_stage("testing events", _EVENTS_PROGRESS_WEIGHT):
        group_labels, flows = select_supported_flows(runs, labels)
        group_labels, turnover_events = detect_turnover_events(runs, group_labels, flows, activity)
        events = date_events(flows, turnover_events, spans.with_columns(label=group_labels), runs.snapshot_periods)
    with track_stage("testing moves", _MOVES_PROGRESS_WEIGHT):
        graph = graph.with_switch_penalties(labels, parameters.PROPOSAL_PENALTY_FACTOR)
        labels = group_labels
        if resolution is not None:
            optimizer = NodeMoveOptimizer(graph, resolution, seed, _mark_possible_movers(runs, graph, labels))
            labels = backbone.constrain_labels(
                optimizer.apply_moves(labels, _PROPOSAL_STREAM_KEY, graph.profile.evolution_pass_count)
            )
        states = graph.attach_labels(labels).hstack(spans)
        changes = graph.find_changes(labels)
        changes = changes.with_columns(spans["first_snapshot"].gather(changes["state"]))
        changes = changes.with_columns(estimate=estimate_change_snapshots(changes, states, meetings))
        changes = changes.join(explain_changes(graph.find_changes(group_labels), events), on="state", how="left")
        changes = clip_to_lifetimes(changes.with_columns(pl.col("since").fill_null(pl.col("estimate"))), events)
        move_test = MoveTest(runs, group_labels, graph.min_switch_penalty)
        history = drop_unsupported_moves(build_membership_intervals(states, changes), move_test)

    midpoint = (pl.col("first_snapshot") + pl.col("last_snapshot") + 1) // 2
    members = _attach_current_labels(states.select("node", "period", snapshot=midpoint), history).drop("snapshot")
    activity = _attach_current_labels(activity.select("node", "snapshot"), history)
    return CommunityTimeline(history, build_event_table(events, history, activity, members), activity, members)


def _build_activity(graph: MultilayerGraph, meetings: pl.DataFrame) -> pl.DataFrame:
    """Return one row per `node` and `snapshot` in which it is active, in that order, with its `state`."""
    activity = unpivot_endpoints(meetings, "period", "snapshot").unique().sort("node", "snapshot")
    return activity.select("node", "snapshot", state=pl.struct("node", "period").rle_id())


def _mark_possible_movers(runs: PerturbedRuns, graph: MultilayerGraph, labels: pl.Series) -> pl.Series:
    """Mark the states of the nodes that take part in no event, and have enough weight outside their heaviest period."""
    spare_strength = (pl.sum("strength") - pl.max("strength")).over("node")
    has_evidence = graph.state_nodes.select(spare_strength >= pl.col("switch_penalty")).to_series()
    return has_evidence & ~runs.backbone.mark_changing_nodes(labels)


def _attach_current_labels(rows: pl.DataFrame, history: pl.DataFrame) -> pl.DataFrame:
    """Add the `label` of each `node` at `snapshot` to `rows`, which are sorted by those columns."""
    intervals = history.select("node", "label", snapshot=pl.col("since").cast(rows["snapshot"].dtype))
    return rows.join_asof(intervals, on="snapshot", by="node", check_sortedness=False)
