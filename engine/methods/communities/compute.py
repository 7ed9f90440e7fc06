"""Orchestrate `communities`: the recommended partition, the study, and the tables that are derived from them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from tieframe.core.table_keys import TableKey
from tieframe.graphs.jobs import DetectionJob
from tieframe.graphs.measures import compute_modularity, describe_communities
from tieframe.graphs.partition_similarity import compute_partition_similarity
from tieframe.graphs.search_profile import select_search_profile
from tieframe.kernels.arrays import BoolArray, IntArray
from tieframe.methods.communities import parameters
from tieframe.methods.communities.changes import compute_changes
from tieframe.methods.communities.ground_truth import GroundTruth, load_ground_truth
from tieframe.methods.communities.incremental import PartitionUpdater
from tieframe.methods.communities.memberships import compute_memberships
from tieframe.methods.communities.mixing import compute_group_mixing
from tieframe.methods.communities.options import CommunitiesOptions
from tieframe.methods.communities.outputs import (
    CommunitiesMetadata,
    CommunitiesTable,
    GroundTruthCoverage,
    IncrementalUpdateSummary,
)
from tieframe.methods.communities.plan import OPTIONAL_OUTPUTS_DESCRIPTION, build_study_plan
from tieframe.methods.communities.previous_results import (
    PreviousResults,
    open_previous_results,
    resample_to_previous_unit,
)
from tieframe.methods.communities.scores import RECOMMENDED_ALGORITHM, StudyGraph
from tieframe.methods.communities.study import compute_truth_scores, run_study
from tieframe.methods.shared import intermediate_keys
from tieframe.methods.shared.background import create_background_executor
from tieframe.methods.shared.categories import CLASSES
from tieframe.methods.shared.node_groups import get_column_groups, resolve_node_column
from tieframe.methods.shared.partitioning.consensus import compute_coassignment_rates, relabel_by_size
from tieframe.methods.shared.partitioning.custom_names import assign_names, load_custom_names
from tieframe.methods.shared.partitioning.ordinary_subnetwork import OrdinarySubnetwork
from tieframe.methods.shared.partitioning.partition import PartitionResult, find_partition
from tieframe.methods.shared.partitioning.recommended import build_partition_tables, find_recommended_labels
from tieframe.model.frames import sum_fixed_point
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.model.method_result import IntermediateTables, MethodResult
from tieframe.model.network import Network
from tieframe.model.tie_counts import count_tie_meetings
from tieframe.runtime.progress import track_stage, track_task


@dataclass(frozen=True)
class _ReportedPartition:
    """The communities that the results report, and the partition that they derive from."""

    subnetwork: OrdinarySubnetwork
    cold_start: PartitionResult
    """The partition of `subnetwork` alone."""
    labels: IntArray
    """Each node's community in the full network: that of `cold_start`, or the update of the previous partition."""
    cold_start_ami: float | None = None
    """The AMI between the two, if `labels` is an update."""

    @property
    def ordinary_labels(self) -> IntArray:
        """The community of each node of `subnetwork`."""
        return self.labels.take(self.subnetwork.node_codes)


def resample_to_previous(network: Network, options: CommunitiesOptions) -> Network | None:
    """Return `network` in the snapshot unit of `--previous`, or None if it needs no resampling."""
    if options.previous is None:
        return None
    return resample_to_previous_unit(network, open_previous_results(options.previous, network))


def check_communities_input(network: Network, options: CommunitiesOptions) -> None:
    """Raise a `TieframeError` before any long work if `--algorithms`, the truth, `--by` or `--previous` is invalid."""
    build_study_plan(options, 0)
    load_ground_truth(network, options)
    resolve_node_column(network, options.grouping.by)
    if options.previous is not None:
        PreviousResults.from_source(options.previous, network)


def compute_communities(
    network: Network, options: CommunitiesOptions, upstream: IntermediateTables
) -> MethodResult[CommunitiesMetadata]:
    """Compute the reported partition and the study, concurrently if the profile permits, and build the tables."""
    is_study_skipped = options.has_study and not network.provenance.schema.has_time
    if is_study_skipped:
        options = replace(options, algorithms="none")
    meetings = network.encoded_meetings
    truth = load_ground_truth(network, options)
    ties = _aggregate_tie_totals(network)
    subnetwork = OrdinarySubnetwork.from_network(network)
    ordinary_ties = ties if network.mass_events.is_empty() else _aggregate_tie_totals(network.ordinary_network)
    previous = None if options.previous is None else PreviousResults.from_source(options.previous, network)
    profile = select_search_profile(len(meetings))
    with create_background_executor(network, enabled=profile.uses_background_thread) as submit_task:
        wait_for_partition = submit_task(
            partial(_compute_reported_partition, subnetwork, options, previous, ordinary_ties)
        )
        study = run_study(network, options, upstream, truth) if options.has_study else None
        partition = wait_for_partition()
    labels = partition.labels
    cold_start = partition.cold_start
    consensus = cold_start.consensus
    notes = list(truth.warnings) if truth else []
    if is_study_skipped:
        notes.append("The study of algorithms was left out: its filters need times, and this input has none.")

    nodes = _build_node_table(partition, truth, study.has_retained_tie if study else None)
    tables = _build_result_tables(network, partition, nodes, ties)
    summary = tables[CommunitiesTable.COMMUNITY_SUMMARY]
    if previous:
        summary = assign_names(summary, previous.get_names())
    tables[CommunitiesTable.COMMUNITY_SUMMARY] = assign_names(summary, load_custom_names(network, options.partitioning))
    if study:
        tables |= study.tables
    if truth:
        study_scores = tables.get(CommunitiesTable.TRUTH_SCORES)
        tables[CommunitiesTable.TRUTH_SCORES] = _build_truth_scores(network, truth, labels, study_scores)

    column_groups = get_column_groups(network, options.grouping.by)
    if column_groups:
        tables[CommunitiesTable.GROUP_MIXING] = compute_group_mixing(
            network.ordinary_network, column_groups, ordinary_ties
        )
    elif options.grouping.by is not None and intermediate_keys.NODE_ROLES not in upstream:
        notes.append(f"There is no group_mixing, as {options.grouping.by} is a time or a weight.")

    update_summary = None
    if previous:
        changes, change_notes = compute_changes(previous, labels, upstream)
        tables[CommunitiesTable.CHANGES] = changes
        update_summary = IncrementalUpdateSummary(_count_changes(changes), partition.cold_start_ami)
        notes += [*previous.collect_warnings(options), *change_notes]

    plan = build_study_plan(options, len(meetings))
    if study and not plan.has_optional_outputs:
        notes.append(
            f"At this size the study leaves out {OPTIONAL_OUTPUTS_DESCRIPTION}. --algorithms paper does it in full."
        )
    next_number = max(int(labels.max()) + 1, previous.next_community_id if previous else 0)
    metadata = CommunitiesMetadata(
        structure=cold_start.structure,
        count=tables[CommunitiesTable.COMMUNITY_SUMMARY].height,
        # Canonical labels keep the order of summation, and so the last digit, independent of any pseudonyms.
        modularity=compute_modularity(
            subnetwork.network.encoded_meetings.to_graph(weighted=True), relabel_by_size(partition.ordinary_labels)
        ),
        algorithms=plan.algorithms,
        algorithms_left_out=plan.skipped_algorithms,
        repeats=plan.run_count,
        weightings=consensus.weightings if consensus else None,
        resolution=consensus.resolution if consensus else None,
        truth=GroundTruthCoverage(truth.listed_node_count, len(truth.nodes)) if truth else None,
        estimated_resolution=consensus.estimated_resolution if consensus else None,
        by_period=cold_start.detector.by_period,
        in_several=tables[CommunitiesTable.MEMBERSHIPS].filter(~pl.col("is_primary"))["node"].n_unique(),
        next_number=next_number,
        previous=update_summary,
        filter_effect=study.filter_effect if study else None,
        by=column_groups.column if column_groups else None,
        bridges_inside=_compute_internal_bridge_fraction(upstream, labels) if consensus else None,
    )
    community_summary = tables[CommunitiesTable.COMMUNITY_SUMMARY]
    intermediate_tables = build_partition_tables(cold_start, nodes, community_summary, next_number)
    return MethodResult(metadata, tables, intermediate_tables, notes)


@track_task("the recommended partition")
def _compute_reported_partition(
    subnetwork: OrdinarySubnetwork, options: CommunitiesOptions, previous: PreviousResults | None, ties: pl.DataFrame
) -> _ReportedPartition:
    """Partition `subnetwork`, whose totals are `ties`, update any previous partition, and add the mass-only nodes."""
    network = subnetwork.network
    seed = options.randomness.seed
    explicit_resolution = options.partitioning.explicit_resolution
    previous_resolution = previous.metadata.resolution if previous and previous.metadata else None
    if previous is None or previous_resolution is None:
        return _ReportedPartition(subnetwork, *find_recommended_labels(subnetwork, options.partitioning))
    resolution = previous_resolution if explicit_resolution is None else explicit_resolution
    cold_start = find_partition(network, seed, resolution, allow_splits=explicit_resolution is None)
    previous_labels = previous.get_labels()
    updater = PartitionUpdater(
        graph=cold_start.detector.primary_graph,
        new_snapshot_counts=previous.count_new_snapshots(ties),
        previous_labels=previous_labels.take(subnetwork.node_codes),
        cold_start_labels=cold_start.labels,
        resolution=resolution,
        next_community_id=previous.next_community_id,
    )
    labels = updater.compute_labels(seed)
    cold_start_ami = compute_partition_similarity(labels, cold_start.labels)["ami"]
    labels = subnetwork.extend_labels(labels, max(int(labels.max()) + 1, previous.next_community_id), previous_labels)
    return _ReportedPartition(subnetwork, cold_start, labels, cold_start_ami)


def _aggregate_tie_totals(network: Network) -> pl.DataFrame:
    """Return each tie's `active_snapshots`, `interactions`, `weight` and decoded `last_snapshot`, in tie order.

    A later run with `--previous` compares these totals to find the ties that have new meetings.
    """
    ties = count_tie_meetings(network.encoded_meetings).rename({"total_weight": "weight"})
    ties = ties.select(*ENDPOINT_COLUMNS, "active_snapshots", "interactions", "weight", "last_snapshot")
    return ties.with_columns(network.decode_snapshots(ties["last_snapshot"]))


def _build_node_table(
    partition: _ReportedPartition, truth: GroundTruth | None, has_retained_tie: BoolArray | None
) -> pl.DataFrame:
    """Return one row per `node` code: `community`, `firmness`, and `keeps_a_tie` and `truth` if those are known."""
    labels = partition.labels
    consensus = partition.cold_start.consensus
    firmness = pl.Series(dtype=pl.Float64).clear(len(labels))
    if consensus:
        rates = compute_coassignment_rates(partition.ordinary_labels, consensus.run_labels)
        firmness.scatter(partition.subnetwork.node_codes, pl.Series(rates))
    nodes = pl.DataFrame({"node": np.arange(len(labels)), "community": labels}).with_columns(firmness=firmness)
    if has_retained_tie is not None:
        nodes = nodes.with_columns(keeps_a_tie=has_retained_tie)
    if truth:
        null_groups = pl.Series(dtype=pl.String).clear(len(labels))
        nodes = nodes.with_columns(truth=null_groups.scatter(truth.nodes, truth.groups))
    return nodes


@track_task("naming")
def _build_result_tables(
    network: Network, partition: _ReportedPartition, nodes: pl.DataFrame, ties: pl.DataFrame
) -> dict[TableKey, pl.DataFrame]:
    """Return the result tables that every run has, with decoded ids."""
    with track_stage("", parameters.MEMBERSHIPS_PROGRESS):
        memberships = _build_memberships(partition, nodes)
    return {
        CommunitiesTable.COMMUNITIES: network.decode_nodes(nodes),
        CommunitiesTable.COMMUNITY_SUMMARY: _build_community_summary(partition, nodes),
        CommunitiesTable.MEMBERSHIPS: network.decode_nodes(memberships).select(*memberships.columns, "^label$"),
        CommunitiesTable.COMMUNITY_TIES: network.decode_pairs(ties),
    }


def _build_memberships(partition: _ReportedPartition, nodes: pl.DataFrame) -> pl.DataFrame:
    """Return the result of `compute_memberships`, and a primary membership for each mass-only node."""
    subnetwork = partition.subnetwork
    edge_weights = partition.cold_start.edge_weights
    memberships = compute_memberships(edge_weights, partition.ordinary_labels, subnetwork.network.limits)
    if not subnetwork.has_mass_only_nodes:
        return memberships
    memberships = subnetwork.restore_node_codes(memberships)
    primary = nodes.select(pl.col("node").cast(pl.Int32), "community", share=1.0, is_primary=True)
    mass_only_memberships = primary.join(memberships, on="node", how="anti")
    return pl.concat([memberships, mass_only_memberships], how="diagonal").sort("node", maintain_order=True)


def _build_community_summary(partition: _ReportedPartition, nodes: pl.DataFrame) -> pl.DataFrame:
    """Return one row per community, largest first: its graph measures, mean `firmness`, name, topics and leaders."""
    mean_firmness = pl.when(pl.count("firmness") > 0).then(sum_fixed_point("firmness") / pl.count("firmness"))
    firmness = nodes.group_by("community").agg(mean_firmness.round(parameters.FIRMNESS_DECIMALS))
    subnetwork = partition.subnetwork
    measures = describe_communities(subnetwork.network.encoded_meetings.to_graph(), partition.ordinary_labels)
    names = subnetwork.build_names(nodes.select("node", "community"))
    summary = nodes.group_by("community").len("size").cast(pl.Int64)
    for table in (measures.drop("size"), firmness, names):
        summary = summary.join(table.cast({"community": pl.Int64}), on="community", how="left")
    return summary.sort("size", "community", descending=[True, False])


def _build_truth_scores(
    network: Network, truth: GroundTruth, labels: IntArray, study_scores: pl.DataFrame | None
) -> pl.DataFrame:
    """Return the scores of the reported partition against `truth`, followed by any `study_scores`."""
    job = DetectionJob(StudyGraph.ORIGINAL, RECOMMENDED_ALGORITHM)
    scores = compute_truth_scores(truth, {StudyGraph.ORIGINAL: network.encoded_meetings.to_graph()}, {job: labels})
    return scores if study_scores is None else pl.concat([scores, study_scores])


def _count_changes(changes: pl.DataFrame) -> dict[str, int]:
    """Count the rows of `changes` by level and kind, under keys such as "tie new"."""
    counts = changes.group_by(kind=pl.format("{} {}", "level", "kind"), maintain_order=True).len()
    return dict(counts.iter_rows())


def _compute_internal_bridge_fraction(upstream: IntermediateTables, labels: IntArray) -> float | None:
    """Return the fraction of bridges that lie inside a community, or None if no tie is classified as a bridge."""
    ties = upstream.get_table(intermediate_keys.CLASSIFIED_TIES)
    if ties is None:
        return None
    bridges = ties.filter(pl.col("class") == CLASSES.index("bridge"))
    return float(np.mean(labels[bridges["source"]] == labels[bridges["target"]])) if bridges.height else None
