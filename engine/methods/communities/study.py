"""The study of Leão et al. (2018): run each algorithm on the original, filtered, residual and control graphs."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from tieframe.core.table_keys import TableKey
from tieframe.graphs.coarsening import assign_supernodes
from tieframe.graphs.detection import ALGORITHMS, DETERMINISTIC_ALGORITHMS
from tieframe.graphs.graph import Graph
from tieframe.graphs.jobs import DetectionJob, try_detection_jobs
from tieframe.graphs.measures import compute_modularity, describe_communities, describe_graph
from tieframe.graphs.partition_similarity import SIMILARITY_MEASURES, compute_partition_similarity
from tieframe.kernels.arrays import BoolArray, IntArray
from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.methods.communities.ground_truth import GroundTruth
from tieframe.methods.communities.options import CommunitiesOptions
from tieframe.methods.communities.outputs import CommunitiesTable, FilterEffect
from tieframe.methods.communities.plan import (
    COMMUNITY_PROFILE_RESOLUTIONS,
    MAX_COMMUNITY_PROFILE_TIE_COUNT,
    StudyPlan,
    build_study_plan,
)
from tieframe.methods.communities.scores import (
    NO_TIES_REASON,
    StudyGraph,
    aggregate_mean_and_std,
    compute_means_by_network,
)
from tieframe.methods.shared import intermediate_keys
from tieframe.methods.shared.filtering.calibration import (
    compute_p_rand_curve,
    find_best_trial,
)
from tieframe.methods.shared.filtering.comparison import compare_filters
from tieframe.methods.shared.filtering.denoiser import Denoiser
from tieframe.methods.shared.filtering.filters import NO_FILTER
from tieframe.model.meetings import ENDPOINT_COLUMNS, Meetings
from tieframe.model.method_result import IntermediateTables
from tieframe.model.network import Network
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.progress import track_stage, track_task

_QUALITY_METRICS = ("modularity", "modularity_on_original", "conductance", "communities", "mean_size", "largest")
_KEY_SCHEMA = {"network": pl.String, "algorithm": pl.String}
_RUN_SCHEMA = {**_KEY_SCHEMA, "repeat": pl.Int32, **dict.fromkeys(_QUALITY_METRICS, pl.Float64), "reason": pl.String}

_FILTERING_PROGRESS_WEIGHT = 0.1
_OPTIONAL_OUTPUT_PROGRESS_WEIGHT = 0.15
"""For each of `p_rand_curve` and `filter_comparison`. The comparison of algorithms has the remainder."""
_DETECTION_PROGRESS_WEIGHT = 0.8
"""Within the comparison of algorithms."""

LabelsByJob: TypeAlias = Mapping[DetectionJob, IntArray]


@dataclass(frozen=True)
class StudyResult:
    """The study's result tables, and what `communities` reports of it elsewhere."""

    tables: dict[TableKey, pl.DataFrame]
    has_retained_tie: BoolArray
    """For each node, whether it has a tie in the filtered graph."""
    filter_effect: FilterEffect | None
    """None if the filter retained all ties or none, or if there is no score to compare."""


@track_task("the study")
def run_study(
    network: Network, options: CommunitiesOptions, upstream: IntermediateTables, truth: GroundTruth | None
) -> StudyResult:
    """Compare communities before and after the requested or best filter, even if `denoise` did not apply it."""
    meetings = network.encoded_meetings
    calibration = upstream[intermediate_keys.CALIBRATION]
    denoiser = Denoiser(network, options.denoising, upstream)
    plan = build_study_plan(options, len(meetings))
    with track_stage("filtering", _FILTERING_PROGRESS_WEIGHT):
        graphs = build_study_graphs(meetings, denoiser.load_best_filtered_ties(), options.randomness.seed)
    filtered_graph = graphs[StudyGraph.FILTERED]
    is_partially_filtered = 0 < len(filtered_graph) < len(meetings)

    comparison_weight = 1 - _FILTERING_PROGRESS_WEIGHT
    if plan.has_optional_outputs:
        comparison_weight -= 2 * _OPTIONAL_OUTPUT_PROGRESS_WEIGHT
    with track_stage("before and after", comparison_weight):
        tables, labels_by_job = compare_algorithms(graphs, plan, options, network.limits)
    if plan.has_optional_outputs:
        with track_stage("modularity against p_rand", _OPTIONAL_OUTPUT_PROGRESS_WEIGHT):
            tables[CommunitiesTable.P_RAND_CURVE] = compute_p_rand_curve(
                denoiser.load_first_round_test(), calibration, options.denoising, network.limits
            )
        with track_stage("comparing filters", _OPTIONAL_OUTPUT_PROGRESS_WEIGHT):
            # Filters cannot differ if they retain all ties or none, so in that case they are compared at half.
            retained_tie_count = len(filtered_graph) if is_partially_filtered else (len(meetings) + 1) // 2
            compute_ami = (lambda labels: truth.score_partition(labels)["ami"]) if truth else None
            tables[CommunitiesTable.FILTER_COMPARISON] = compare_filters(
                network, options.denoising, denoiser.load_interaction_roles(), retained_tie_count, compute_ami
            )
    if truth:
        tables[CommunitiesTable.TRUTH_SCORES] = compute_truth_scores(truth, graphs, labels_by_job)
    filter_effect = None
    if is_partially_filtered:
        filter_effect = _compute_filter_effect(tables, calibration, options.denoising.resolved_filter)
    return StudyResult(tables, filtered_graph.compute_strengths() > 0, filter_effect)


def build_study_graphs(meetings: Meetings, filtered_ties: pl.DataFrame, seed: int) -> dict[str, Graph]:
    """Return an unweighted graph for each member of `StudyGraph`, given the ties that the filter retains."""
    retained_pairs = filtered_ties.select(ENDPOINT_COLUMNS).with_columns(is_retained=True)
    ties = meetings.ties.join(retained_pairs, on=ENDPOINT_COLUMNS, how="left", maintain_order="left")
    is_retained = ties["is_retained"].is_not_null().to_numpy()
    is_in_control = create_rng(seed, RandomStream.CONTROL_GRAPH).permutation(is_retained)
    original_graph = meetings.to_graph()
    return {
        StudyGraph.ORIGINAL: original_graph,
        StudyGraph.FILTERED: original_graph.filter_ties(is_retained),
        StudyGraph.RESIDUAL: original_graph.filter_ties(~is_retained),
        StudyGraph.CONTROL: original_graph.filter_ties(is_in_control),
    }


def _compute_filter_effect(
    tables: Mapping[TableKey, pl.DataFrame], calibration: pl.DataFrame, filter_name: str
) -> FilterEffect | None:
    """Return the score without and with the filter, from the first source that has both.

    The sources are the AMI against the ground truth, the held-out modularity of calibration, and the held-out
    modularity of `filter_comparison`.
    """
    if CommunitiesTable.TRUTH_SCORES in tables:
        mean_ami = compute_means_by_network(tables[CommunitiesTable.TRUTH_SCORES], "ami")
        if StudyGraph.ORIGINAL in mean_ami and StudyGraph.FILTERED in mean_ami:
            return FilterEffect("ami", mean_ami[StudyGraph.ORIGINAL], mean_ami[StudyGraph.FILTERED])
    trial = find_best_trial(calibration)
    if trial is not None:
        return FilterEffect("held_out_modularity", trial.unfiltered, trial.filtered)
    if CommunitiesTable.FILTER_COMPARISON in tables:
        comparison = tables[CommunitiesTable.FILTER_COMPARISON].select("filter", "held_out_modularity")
        scores_by_filter = dict(comparison.drop_nulls().iter_rows())
        if filter_name in scores_by_filter:
            return FilterEffect("held_out_modularity", scores_by_filter[NO_FILTER], scores_by_filter[filter_name])
    return None


def compare_algorithms(
    graphs: Mapping[str, Graph], plan: StudyPlan, options: CommunitiesOptions, limits: ResourceLimits
) -> tuple[dict[TableKey, pl.DataFrame], LabelsByJob]:
    """Run every algorithm of `plan` on every graph.

    Returns:
        The result tables that compare the runs, and the node labels of each run that succeeded.
    """
    jobs = [
        DetectionJob(graph_name, algorithm, run_index)
        for graph_name in graphs
        for algorithm in plan.algorithms
        for run_index in range(1 if algorithm in DETERMINISTIC_ALGORITHMS else plan.run_count)
    ]
    # The slowest jobs start first, so that no core is idle at the end.
    slowest_first = sorted(jobs, key=lambda job: -ALGORITHMS.index(job.algorithm))
    outcomes = _run_jobs(graphs, [*slowest_first, *_list_community_profile_jobs(graphs, plan)], plan, options, limits)
    partitions = {job: outcome for job, outcome in outcomes.items() if not isinstance(outcome, str)}
    community_stats = {job: describe_communities(graphs[job.graph_name], labels) for job, labels in partitions.items()}

    run_records = []
    for job in jobs:
        record: dict[str, Any] = {"network": job.graph_name, "algorithm": job.algorithm, "repeat": job.run_index}
        if job in partitions:
            record |= _compute_quality_metrics(graphs, job, partitions[job], community_stats[job])
        else:
            record["reason"] = outcomes.get(job, NO_TIES_REASON)
        run_records.append(record)
    runs = pl.DataFrame(run_records, schema=_RUN_SCHEMA)

    labels_by_job = {job: partitions[job] for job in jobs if job in partitions}
    first_runs = _concat_community_stats({job: community_stats[job] for job in labels_by_job if job.run_index == 0})
    first_reason = pl.col("reason").drop_nulls().first()
    size_keys = [*_KEY_SCHEMA, "size"]
    tables: dict[TableKey, pl.DataFrame] = {
        CommunitiesTable.COMMUNITY_RUNS: runs.cast({"communities": pl.Int64, "largest": pl.Int64}),
        CommunitiesTable.COMMUNITY_SCORES: aggregate_mean_and_std(
            runs, list(_KEY_SCHEMA), _QUALITY_METRICS, first_reason
        ),
        CommunitiesTable.COMMUNITY_SIZES: first_runs.group_by(size_keys).len("count").sort(size_keys),
        CommunitiesTable.COMMUNITY_PROFILE: _compute_community_profile(_concat_community_stats(community_stats)),
        CommunitiesTable.NETWORK_STATS: _compute_network_stats(graphs),
        CommunitiesTable.AGREEMENT: _compute_algorithm_agreement(graphs, labels_by_job, plan),
    }
    return tables, labels_by_job


def _list_community_profile_jobs(graphs: Mapping[str, Graph], plan: StudyPlan) -> list[DetectionJob]:
    """Return the Leiden runs at further resolutions, which only `community_profile` uses."""
    if not plan.has_optional_outputs or len(graphs[StudyGraph.ORIGINAL]) > MAX_COMMUNITY_PROFILE_TIE_COUNT:
        return []
    return [
        DetectionJob(graph_name, "leiden", resolution=resolution)
        for graph_name in graphs
        for resolution in COMMUNITY_PROFILE_RESOLUTIONS
    ]


@track_stage("", _DETECTION_PROGRESS_WEIGHT)
def _run_jobs(
    graphs: Mapping[str, Graph],
    jobs: list[DetectionJob],
    plan: StudyPlan,
    options: CommunitiesOptions,
    limits: ResourceLimits,
) -> dict[DetectionJob, IntArray | str]:
    """Return each job's node labels, or the reason why it failed. Jobs on an empty graph are omitted."""
    runnable_jobs = [job for job in jobs if len(graphs[job.graph_name])]
    if plan.uses_coarsening:
        graphs = {name: assign_supernodes(graph) for name, graph in graphs.items()}
    outcomes = try_detection_jobs(graphs, runnable_jobs, options.randomness.seed, limits, options.time_limit)
    return dict(zip(runnable_jobs, outcomes, strict=True))


def _compute_quality_metrics(
    graphs: Mapping[str, Graph], job: DetectionJob, labels: IntArray, communities: pl.DataFrame
) -> dict[str, Any]:
    """Return the `_QUALITY_METRICS` of one run. `communities` is the result of `describe_communities`."""
    sizes = communities["size"]
    return {
        "modularity": compute_modularity(graphs[job.graph_name], labels),
        "modularity_on_original": compute_modularity(graphs[StudyGraph.ORIGINAL], labels),
        "conductance": communities["conductance"].mean(),
        "communities": len(sizes),
        "mean_size": sizes.mean(),
        "largest": sizes.max(),
    }


def _concat_community_stats(community_stats: Mapping[DetectionJob, pl.DataFrame]) -> pl.DataFrame:
    """Return one row per run and `community`, with its `size`, `conductance`, `network` and `algorithm`."""
    schema = {"community": pl.Int64, "size": pl.Int64, "conductance": pl.Float64, **_KEY_SCHEMA}
    frames = (
        communities.with_columns(network=pl.lit(job.graph_name), algorithm=pl.lit(job.algorithm))
        for job, communities in community_stats.items()
    )
    return pl.concat([pl.DataFrame(schema=schema), *frames])


def _compute_community_profile(communities: pl.DataFrame) -> pl.DataFrame:
    """Return the minimum positive `conductance` for each `network` and community `size`.

    A connected component has conductance 0, which is uninformative, so `has_component` reports it separately.
    """
    conductance = pl.col("conductance")
    profile = communities.group_by("network", "size").agg(
        conductance=conductance.filter(conductance > 0).min(), has_component=(conductance == 0).any()
    )
    return profile.sort("network", "size")


def _compute_network_stats(graphs: Mapping[str, Graph]) -> pl.DataFrame:
    """Return one row per `network` with its measures, and each `<measure>_change` relative to the first graph."""
    records = [{"network": name, **describe_graph(graph)} for name, graph in graphs.items()]
    stats = pl.DataFrame(records, schema_overrides={"density": pl.Float64, "clustering": pl.Float64})
    measures = pl.exclude("network")
    return stats.with_columns((measures / measures.first().replace(0, None) - 1).name.suffix("_change"))


def _list_job_pairs(graph_name: str, algorithm_pair: tuple[str, str], run_count: int) -> list[tuple[DetectionJob, ...]]:
    """Pair the runs of two algorithms by index, without duplicates. A deterministic algorithm has only run 0."""
    job_pairs = (
        tuple(
            DetectionJob(graph_name, algorithm, 0 if algorithm in DETERMINISTIC_ALGORITHMS else run_index)
            for algorithm in algorithm_pair
        )
        for run_index in range(run_count)
    )
    return list(dict.fromkeys(job_pairs))


def _compute_algorithm_agreement(
    graphs: Mapping[str, Graph], labels_by_job: LabelsByJob, plan: StudyPlan
) -> pl.DataFrame:
    """Return the mean similarity of the partitions of each `algorithm` and each `other`, on each `network`.

    Only nodes with a tie in both the filtered and the control graph are scored. Algorithms agree trivially on an
    isolated node, so including those would reward a filter for isolating nodes.
    """
    has_tie = {name: graph.compute_strengths() > 0 for name, graph in graphs.items()}
    is_scored = has_tie[StudyGraph.FILTERED] & has_tie[StudyGraph.CONTROL]
    records = []
    for graph_name in graphs:
        coverage = float(has_tie[graph_name][is_scored].sum() / len(is_scored))
        for algorithm_pair in combinations(plan.algorithms, 2):
            for left_job, right_job in _list_job_pairs(graph_name, algorithm_pair, plan.run_count):
                if left_job not in labels_by_job or right_job not in labels_by_job:
                    continue
                similarity = compute_partition_similarity(
                    labels_by_job[left_job][is_scored], labels_by_job[right_job][is_scored]
                )
                names = {"network": graph_name, "algorithm": left_job.algorithm, "other": right_job.algorithm}
                records.append({**names, **similarity, "coverage": coverage})
    keys = ["network", "algorithm", "other"]
    schema = {**dict.fromkeys(keys, pl.String), **dict.fromkeys((*SIMILARITY_MEASURES, "coverage"), pl.Float64)}
    return aggregate_mean_and_std(
        pl.DataFrame(records, schema=schema),
        keys,
        SIMILARITY_MEASURES,
        pl.lit(int(is_scored.sum())).alias("nodes"),
        pl.col("coverage").first(),
    )


def compute_truth_scores(truth: GroundTruth, graphs: Mapping[str, Graph], labels_by_job: LabelsByJob) -> pl.DataFrame:
    """Score every partition against `truth` on the same nodes. An isolated node is a singleton community.

    Returns:
        One row per `network` and `algorithm`: the mean similarity measures, the number of scored `nodes`, their
        fraction of all nodes (`coverage`), and the fraction of them that have a tie in that graph (`with_a_tie`).
    """
    scored_node_count = len(truth.nodes)
    node_retention = {
        name: float(np.mean(graph.compute_strengths().take(truth.nodes) > 0)) if scored_node_count else None
        for name, graph in graphs.items()
    }
    records = [
        {
            "network": job.graph_name,
            "algorithm": job.algorithm,
            **truth.score_partition(labels),
            "with_a_tie": node_retention[job.graph_name],
        }
        for job, labels in labels_by_job.items()
    ]
    schema = _KEY_SCHEMA | dict.fromkeys((*SIMILARITY_MEASURES, "with_a_tie"), pl.Float64)
    return aggregate_mean_and_std(
        pl.DataFrame(records, schema=schema),
        list(_KEY_SCHEMA),
        SIMILARITY_MEASURES,
        pl.lit(scored_node_count).alias("nodes"),
        pl.lit(scored_node_count / graphs[StudyGraph.ORIGINAL].node_count).alias("coverage"),
        pl.col("with_a_tie").first(),
    )
