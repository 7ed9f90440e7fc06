"""The computation of `evolution`: follow the recommended communities through time, and report what changes."""

import logging

import numpy as np
import polars as pl

from tieframe.methods.evolution.backbone import Backbone
from tieframe.methods.evolution.multilayer_graph import MultilayerGraph
from tieframe.methods.evolution.options import EvolutionOptions
from tieframe.methods.evolution.outputs import EVENT_KINDS, EvolutionMetadata
from tieframe.methods.evolution.periods import assign_snapshot_periods
from tieframe.methods.evolution.perturbation import PerturbedRuns
from tieframe.methods.evolution.tables import build_output_tables
from tieframe.methods.evolution.tracking import CommunityTimeline, track_communities
from tieframe.methods.shared import intermediate_keys
from tieframe.methods.shared.partitioning.consensus import relabel_by_size
from tieframe.methods.shared.partitioning.custom_names import load_custom_names
from tieframe.methods.shared.partitioning.edge_weights import add_log_weight
from tieframe.methods.shared.partitioning.ordinary_subnetwork import OrdinarySubnetwork
from tieframe.methods.shared.partitioning.recommended import get_recommended_communities
from tieframe.methods.shared.windows import is_auto_window, is_shorter_than_snapshot
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.model.method_result import IntermediateTables, MethodResult
from tieframe.model.network import Network
from tieframe.runtime.progress import track_stage

logger = logging.getLogger(__name__)

_PARTITION_PROGRESS_WEIGHT = 0.4
_GRAPH_PROGRESS_WEIGHT = 0.05
_TRACKING_PROGRESS_WEIGHT = 0.4
_OUTPUT_PROGRESS_WEIGHT = 0.15


def check_evolution_input(network: Network, options: EvolutionOptions) -> str | None:
    """Return the reason why `network` is unsupported, if it is. Raise `OptionError` for an invalid `--window`."""
    if network.counts["non_empty_snapshots"] < 2:
        return "everything is in one snapshot, so nothing can change. Give a shorter --snapshot."
    if network.ordinary_network.counts["non_empty_snapshots"] < 2:
        return "everything except mass events is in one snapshot, so nothing can change. Give a shorter --snapshot."
    if not is_auto_window(options.periods.window):
        if is_shorter_than_snapshot(options.periods.window, network.timeline):
            return f"--window does not fit snapshots by {network.timeline.name}. Pass a shorter --snapshot."
        assign_snapshot_periods(network.ordinary_network, options.periods.window)
    return None


def compute_evolution(
    full_network: Network, options: EvolutionOptions, upstream: IntermediateTables
) -> MethodResult[EvolutionMetadata]:
    """Track communities through time. Without community structure, all nodes are in one community throughout."""
    with track_stage("the recommended partition", _PARTITION_PROGRESS_WEIGHT):
        partition = get_recommended_communities(full_network, options.partitioning, upstream)
    resolution, next_number = partition[intermediate_keys.PARTITION_SUMMARY].row(0)
    subnetwork = OrdinarySubnetwork.from_network(full_network)
    network = subnetwork.network
    pair_weights = partition[intermediate_keys.PAIR_WEIGHTS]
    snapshot_periods = assign_snapshot_periods(network, options.periods.window)
    with track_stage("cutting into periods", _GRAPH_PROGRESS_WEIGHT):
        meetings = add_log_weight(pair_weights).select(*ENDPOINT_COLUMNS, "snapshot", "volume")
        meetings = meetings.join(snapshot_periods.select("snapshot", "period"), on="snapshot", maintain_order="left")
        graph = MultilayerGraph.from_meetings(network, meetings)

    # Labels break ties in the search. The reported numbers also depend on pseudonyms and on `--previous`, which must
    # not affect that, so they replace the labels only afterwards.
    timeless_numbers = partition[intermediate_keys.NODE_COMMUNITIES]["community"].gather(subnetwork.node_codes)
    backbone = Backbone(graph, pl.Series("label", relabel_by_size(timeless_numbers.to_numpy()), pl.Int64))
    runs = PerturbedRuns(
        backbone,
        partition[intermediate_keys.ENSEMBLE_LABELS],
        pair_weights.select(*ENDPOINT_COLUMNS, "snapshot", "fold", "raw_weight"),
        snapshot_periods,
        network.limits.batch_rows,
    )
    logger.info("Tracking communities over %d periods with the %s profile", graph.period_count, graph.profile.name)
    with track_stage("", _TRACKING_PROGRESS_WEIGHT):
        timeline = track_communities(runs, meetings, resolution, options.randomness.seed, network.limits)
    numbers = pl.DataFrame({"label": backbone.node_labels, "number": timeless_numbers}).unique()
    timeline = _apply_numbers(timeline, numbers, next_number, network.node_rank)
    with track_stage("naming", _OUTPUT_PROGRESS_WEIGHT):
        custom_names = load_custom_names(full_network, options.partitioning)
        tables = build_output_tables(subnetwork, snapshot_periods, timeline, partition, custom_names)

    history = timeline.history
    moves = history.drop_nulls("support")
    timeless_communities = partition[intermediate_keys.COMMUNITY_NAMES]["community"]
    metadata = EvolutionMetadata(
        has_structure=resolution is not None,
        periods=graph.period_count,
        resolution=resolution,
        communities=len(np.union1d(history["label"], timeless_communities)),
        events={kind: int((timeline.events["kind"] == kind).sum()) for kind in EVENT_KINDS},
        moves=moves.height,
        movers=moves["node"].n_unique(),
        perturbed_runs=runs.run_count,
    )
    partition[intermediate_keys.TRACKED_COMMUNITIES] = history.select(community=pl.col("label").unique().sort())
    return MethodResult(metadata, tables, partition)


def _apply_numbers(
    timeline: CommunityTimeline, numbers: pl.DataFrame, next_number: int, node_rank: pl.Series
) -> CommunityTimeline:
    """Replace each timeless `label` by its `number` in `numbers`, and number the others from `next_number`.

    Those are ordered by their first snapshot, then by descending size, and then by their lowest `node_rank`.
    """
    new_intervals = timeline.history.join(numbers, on="label", how="anti")
    new_labels = (
        new_intervals.with_columns(rank=node_rank.gather(new_intervals["node"]))
        .group_by("label")
        .agg(pl.min("since", "rank"), size=pl.len())
        .sort("since", "size", "rank", "label", descending=[False, True, False, False])
    )
    new_numbers = new_labels.select("label", number=pl.int_range(pl.len()) + next_number)
    labels, numbering = pl.concat([numbers, new_numbers], how="vertical_relaxed")

    def replace_labels(table: pl.DataFrame, *columns: str) -> pl.DataFrame:
        """Replace the labels in `columns` by numbers."""
        return table.with_columns(pl.col(columns).replace_strict(labels, numbering, return_dtype=pl.Int32))

    events = replace_labels(timeline.events, "community", "other")
    return CommunityTimeline(
        history=replace_labels(timeline.history, "label"),
        events=events.sort("snapshot", pl.col("kind").cast(pl.Enum(EVENT_KINDS)), "community", "other", "support"),
        activity=replace_labels(timeline.activity, "label"),
        members=replace_labels(timeline.members, "label"),
    )
