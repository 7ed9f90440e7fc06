"""The recommended partition: a consensus of Leiden runs on the whole network, under three weightings of its ties.

No tie is removed, so no node is isolated. A random tie has little weight compared with a persistent one, and the
consensus discards what only one weighting, resolution or run finds.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial
from typing import TypeVar

import numpy as np

from tieframe.graphs.coarsening import assign_supernodes
from tieframe.graphs.graph import Graph
from tieframe.graphs.jobs import DetectionJob, run_detection_job, run_detection_jobs
from tieframe.graphs.measures import compute_internal_weight_fractions
from tieframe.graphs.search_profile import SearchProfile, select_search_profile
from tieframe.kernels.arrays import BoolArray, IntArray, factorize_keys
from tieframe.methods.shared.partitioning import parameters
from tieframe.methods.shared.partitioning.consensus import compute_mean_ari, compute_median_partition, relabel_by_size
from tieframe.methods.shared.partitioning.edge_weights import EdgeWeights, Weighting, add_normalized_weights
from tieframe.methods.shared.partitioning.parameters import EPSILON
from tieframe.methods.shared.partitioning.refinement import refine_partition
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.progress import track_stage

LabelsByJob = dict[DetectionJob, IntArray]
CandidateT = TypeVar("CandidateT")


class _GraphName(StrEnum):
    """The graph names of the preliminary detection jobs. The values key random streams."""

    TURNOVER_TEST = "cohorts"
    RESOLUTION_ESTIMATE = "estimate"


@dataclass(frozen=True)
class ConsensusPartition:
    """The consensus of an ensemble of Leiden runs, and the settings that were selected for it."""

    labels: IntArray
    """Each node's community, numbered from the largest."""
    run_labels: list[IntArray]
    """The partition of each run in the consensus."""
    weightings: list[str]
    """The values of the `Weighting`s of those runs."""
    resolution: float
    estimated_resolution: float | None
    """Newman's estimate. None if the resolution was passed."""
    is_split: BoolArray
    """Whether each node's community is a part of a stable split, which was applied after those runs."""

    def sample_runs(self, max_count: int) -> list[IntArray]:
        """Return up to `max_count` evenly spaced `run_labels`, to which the stable splits are applied too."""
        run_count = min(max_count, len(self.run_labels))
        runs = [self.run_labels[index * len(self.run_labels) // run_count] for index in range(run_count)]
        part_offsets = np.where(self.is_split, self.labels.astype(np.int64) + 1, 0) * len(self.labels)
        return [factorize_keys(part_offsets + labels)[1].astype(np.int32) for labels in runs]


@dataclass(frozen=True)
class LeidenEnsemble:
    """Seeded Leiden runs on one network under each of its weightings."""

    graphs: Mapping[str, Graph]
    """Graphs with the same ties and different weights. Their names key random streams."""
    seed: int
    limits: ResourceLimits

    @staticmethod
    def from_edge_weights(edge_weights: EdgeWeights, seed: int, limits: ResourceLimits) -> "LeidenEnsemble":
        """Build a graph for each `Weighting`, with a per-period null model if node turnover requires one."""
        meetings = add_normalized_weights(edge_weights.meetings)
        node_count = edge_weights.node_count
        # In a sparse network the existence of a tie is most informative, so weights are damped by a square root. In a
        # nearly complete one only the weights are informative, so the exponent approaches 1.
        density = meetings.n_unique(ENDPOINT_COLUMNS) / (node_count * (node_count - 1) / 2)
        power = round((1 + density**2) / 2, parameters.WEIGHT_EXPONENT_DECIMALS)
        build_graph = partial(edge_weights.build_graph, meetings, power=power)

        static_graph = build_graph(Weighting.LOG, by_period=False)
        is_approximate = select_search_profile(len(static_graph)).is_approximate
        if is_approximate:
            static_graph = assign_supernodes(static_graph)
        job = DetectionJob(_GraphName.TURNOVER_TEST, is_approximate=is_approximate)
        labels = run_detection_job(static_graph, seed, job)
        period_graph = build_graph(Weighting.LOG, by_period=True)
        by_period = _is_explained_by_turnover(labels, static_graph, period_graph)

        graphs = {
            Weighting.NORMALIZED_LOG: build_graph(Weighting.NORMALIZED_LOG, by_period=by_period),
            Weighting.NORMALIZED_RAW: build_graph(Weighting.NORMALIZED_RAW, by_period=by_period),
            Weighting.LOG: period_graph if by_period else static_graph,
        }
        supernodes = static_graph.supernodes
        graphs_by_name = {weighting.value: replace(graph, supernodes=supernodes) for weighting, graph in graphs.items()}
        return LeidenEnsemble(graphs_by_name, seed, limits)

    @property
    def primary_graph(self) -> Graph:
        """The first graph, which is used wherever one weighting is enough."""
        return next(iter(self.graphs.values()))

    @property
    def by_period(self) -> bool:
        """Whether the null model of modularity is computed per period."""
        return self.primary_graph.period_strengths is not None

    @property
    def profile(self) -> SearchProfile:
        """The search profile for the number of ties in the graphs."""
        return select_search_profile(len(self.primary_graph))

    def run_leiden(self, resolution: float, *, perturb_weights: bool) -> LabelsByJob:
        """Run Leiden `ensemble_run_count` times on each graph. Only runs on perturbed weights may be approximate."""
        jobs = [
            DetectionJob(
                graph_name,
                run_index=run_index,
                resolution=resolution,
                is_perturbed=perturb_weights,
                is_approximate=perturb_weights and self.profile.is_approximate,
            )
            for graph_name in self.graphs
            for run_index in range(self.profile.ensemble_run_count)
        ]
        return dict(zip(jobs, run_detection_jobs(self.graphs, jobs, self.seed, self.limits), strict=True))


def compute_consensus_partition(
    detector: LeidenEnsemble, resolution: float | None, *, allow_splits: bool
) -> ConsensusPartition:
    """Compute the median partition of Leiden runs at the stable resolutions and weightings.

    Runs on perturbed weights select the resolutions and the weightings, and then join unperturbed runs in the median.

    Args:
        detector: An ensemble with a graph for each `Weighting`.
        resolution: The resolution of all runs, or None to select it.
        allow_splits: Whether to apply stable splits of communities. A per-period null model disables them.
    """
    estimated_resolution = None
    if resolution is None:
        with track_stage("estimating the resolution", parameters.ESTIMATION_PROGRESS):
            estimated_resolution = estimate_resolution(detector)
        with track_stage("trying resolutions", parameters.RESOLUTION_SEARCH_PROGRESS):
            perturbed_runs = _run_at_stable_resolutions(detector, estimated_resolution)
        geometric_mean = np.exp(np.log([job.resolution for job in perturbed_runs]).mean())
        resolution = _round_resolution(geometric_mean)
    else:
        with track_stage("", parameters.FIXED_RESOLUTION_PROGRESS):
            perturbed_runs = detector.run_leiden(resolution, perturb_weights=True)
    weightings = _select_weightings(detector, perturbed_runs)
    stable_detector = replace(detector, graphs={name: detector.graphs[name] for name in weightings})
    with track_stage("voting", parameters.MEDIAN_PARTITION_PROGRESS):
        runs = stable_detector.run_leiden(resolution, perturb_weights=False) | perturbed_runs
        run_labels = [labels for job, labels in runs.items() if job.graph_name in weightings]
        median_labels = compute_median_partition(detector.primary_graph, run_labels)
        labels = refine_partition(detector.graphs[Weighting.LOG], median_labels, resolution)
    unsplit_sizes = np.bincount(labels).take(labels)
    if allow_splits and not detector.by_period:
        labels = _apply_stable_splits(stable_detector, labels)
    is_split = np.bincount(labels).take(labels) < unsplit_sizes
    return ConsensusPartition(labels, run_labels, weightings, resolution, estimated_resolution, is_split)


def estimate_resolution(detector: LeidenEnsemble, max_iterations: int = parameters.MAX_ESTIMATION_ITERATIONS) -> float:
    """Estimate the resolution of the primary graph by the fixed-point iteration of Newman (2016).

    Each iteration detects communities and sets the resolution to (a - b) / ln(a / b). a and b are the ratios of
    observed to expected weight, inside communities and between them, in the run with the highest modularity.
    """
    resolution = 1.0
    for iteration in range(max_iterations):
        progress_weight = (
            parameters.FIRST_ESTIMATION_ITERATION_PROGRESS * parameters.ESTIMATION_PROGRESS_DECAY**iteration
        )
        with track_stage("", progress_weight):
            observed, expected = _measure_best_run(detector, resolution)
        if not expected + EPSILON < observed < 1 - EPSILON:
            break
        internal_ratio = observed / expected
        external_ratio = (1 - observed) / (1 - expected)
        previous_resolution = resolution
        resolution = _round_resolution((internal_ratio - external_ratio) / np.log(internal_ratio / external_ratio))
        if abs(resolution / previous_resolution - 1) < detector.profile.estimation_tolerance:
            break
    return resolution


def _measure_best_run(detector: LeidenEnsemble, resolution: float) -> tuple[float, float]:
    """Return the observed and expected fractions of weight inside communities, in the best of a few Leiden runs."""
    graph = detector.primary_graph
    graph_name = _GraphName.RESOLUTION_ESTIMATE
    profile = detector.profile
    jobs = [
        DetectionJob(graph_name, run_index=run_index, resolution=resolution, is_approximate=profile.is_approximate)
        for run_index in range(profile.estimation_run_count)
    ]
    partitions = run_detection_jobs({graph_name: graph}, jobs, detector.seed, detector.limits)
    fractions = (compute_internal_weight_fractions(graph, labels) for labels in partitions)
    _, observed, expected = max(
        (observed - resolution * expected, observed, expected) for observed, expected in fractions
    )
    return observed, expected


def _is_explained_by_turnover(labels: IntArray, static_graph: Graph, period_graph: Graph) -> bool:
    """Return whether a per-period null model explains `COHORT_MODULARITY_THRESHOLD` of the modularity of `labels`."""
    observed, expected = compute_internal_weight_fractions(static_graph, labels)
    _, expected_by_period = compute_internal_weight_fractions(period_graph, labels)
    _, expected_overall = compute_internal_weight_fractions(replace(period_graph, period_strengths=None), labels)
    turnover_modularity = expected_by_period - expected_overall
    return turnover_modularity > parameters.COHORT_MODULARITY_THRESHOLD * (observed - expected) + EPSILON


def _compute_instability(partitions: Sequence[IntArray]) -> float:
    """Return (1 - ARI) / ARI, for the mean pairwise adjusted Rand index of `partitions`."""
    mean_ari = float(compute_mean_ari(partitions, np.zeros(len(partitions[0]), np.int32))[0])
    return (1 - mean_ari) / max(mean_ari, EPSILON)


def _select_most_stable(instabilities: Mapping[CandidateT, float], max_ratio: float) -> list[CandidateT]:
    """Return the candidates whose instability is negligible, or at most `max_ratio` times the lowest."""
    max_instability = max(max_ratio * min(instabilities.values()), parameters.INSTABILITY_TOLERANCE)
    return [candidate for candidate, instability in instabilities.items() if instability <= max_instability]


def _select_weightings(detector: LeidenEnsemble, perturbed_runs: LabelsByJob) -> list[str]:
    """Return the names of the graphs whose runs are stable, or all names if the profile does not select among them."""
    if not detector.profile.selects_weightings:
        return list(detector.graphs)
    instabilities = {
        name: _compute_instability([labels for job, labels in perturbed_runs.items() if job.graph_name == name])
        for name in detector.graphs
    }
    return _select_most_stable(instabilities, parameters.MAX_WEIGHTING_INSTABILITY_RATIO)


def _round_resolution(resolution: float) -> float:
    """Round to `RESOLUTION_SIGNIFICANT_DIGITS` significant digits."""
    return float(f"{resolution:.{parameters.RESOLUTION_SIGNIFICANT_DIGITS}g}")


def _run_at_stable_resolutions(detector: LeidenEnsemble, estimated_resolution: float) -> LabelsByJob:
    """Return the runs on perturbed weights at the most stable resolutions between `estimated_resolution` and 1.

    The estimate alone divides some groups into their cliques and circles of friends, but differently in each run.
    """
    grid = np.geomspace(estimated_resolution, 1, detector.profile.resolution_count)
    candidates = dict.fromkeys(map(_round_resolution, grid))
    runs_by_resolution = {}
    penalized_instabilities = {}
    for resolution in candidates:
        with track_stage("", 1 / len(candidates)):
            runs = detector.run_leiden(resolution, perturb_weights=True)
        instability = _compute_instability(list(runs.values()))
        if instability <= parameters.INSTABILITY_TOLERANCE:
            return runs
        runs_by_resolution[resolution] = runs
        penalized_instabilities[resolution] = instability * resolution**parameters.RESOLUTION_PENALTY_EXPONENT
    return {
        job: labels
        for resolution in _select_resolutions(penalized_instabilities)
        for job, labels in runs_by_resolution[resolution].items()
    }


def _select_resolutions(instabilities: Mapping[float, float]) -> list[float]:
    """Return the stable resolutions within a factor of `MAX_RESOLUTION_RATIO` of the most stable one.

    Resolution 1 merges small groups, so it is selected only if no other is.
    """
    best_resolution = min(instabilities, key=lambda resolution: instabilities[resolution])
    max_ratio = parameters.MAX_RESOLUTION_RATIO
    stable_resolutions = [
        resolution
        for resolution in _select_most_stable(instabilities, parameters.MAX_RESOLUTION_INSTABILITY_RATIO)
        if resolution != 1 and 1 / max_ratio <= resolution / best_resolution <= max_ratio
    ]
    return stable_resolutions or [best_resolution]


@track_stage("splitting", parameters.SPLIT_PROGRESS)
def _apply_stable_splits(detector: LeidenEnsemble, labels: IntArray) -> IntArray:
    """Split each community whose subgraph has the same large subcommunities in nearly every perturbed run.

    One resolution does not suit every community: two classes of one grade meet each other far more than others do.
    """
    graph = detector.primary_graph
    source_labels = labels.take(graph.source)
    is_splittable = np.bincount(labels) >= 2 * parameters.MIN_SUBCOMMUNITY_SIZE
    is_internal = (source_labels == labels.take(graph.target)) & is_splittable.take(source_labels)
    if not is_internal.any():
        return labels
    splittable_communities, tie_communities = factorize_keys(source_labels[is_internal])

    def build_internal_graph(full_graph: Graph) -> Graph:
        """Keep the ties inside splittable communities, and scale each community's total weight to 1."""
        subgraph = full_graph.filter_ties(is_internal)
        assert subgraph.weights is not None
        community_weights = np.bincount(tie_communities, subgraph.weights)
        return subgraph.with_weights(subgraph.weights / community_weights.take(tie_communities))

    internal_graphs = {name: build_internal_graph(full_graph) for name, full_graph in detector.graphs.items()}
    internal_detector = replace(detector, graphs=internal_graphs)
    # With k communities of equal weight, one run at k times a resolution treats each as a separate network.
    resolution = parameters.SPLIT_WEIGHT_RATIO * len(splittable_communities)
    partitions = list(internal_detector.run_leiden(resolution, perturb_weights=True).values())
    sublabels = compute_median_partition(internal_detector.primary_graph, partitions)
    smallest_sizes = np.full(labels.max() + 1, len(labels))
    np.minimum.at(smallest_sizes, labels, np.bincount(sublabels).take(sublabels))
    is_stable = compute_mean_ari(partitions, labels) >= parameters.MIN_SPLIT_ARI
    should_split = is_stable & (smallest_sizes >= parameters.MIN_SUBCOMMUNITY_SIZE)
    return relabel_by_size(np.where(should_split.take(labels), len(labels) + sublabels, labels))
