"""Calibration of denoising: find the filter after which standard algorithms best predict held-out snapshots.

Each candidate filters half of the snapshots. Its score is the mean modularity of the algorithms' communities on the
unfiltered, weighted graph of the other half. A filter that fragments groups or isolates nodes loses their held-out
ties, so it cannot score well. Mass events are in neither half.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import fmean

import numpy as np
import polars as pl

from tieframe.graphs.coarsening import assign_supernodes
from tieframe.graphs.graph import Graph
from tieframe.graphs.jobs import DETECTION_BYTES_PER_TIE, DetectionJob, run_detection_job
from tieframe.graphs.measures import compute_modularity
from tieframe.graphs.search_profile import SearchProfile, select_search_profile
from tieframe.kernels.random_streams import RandomStream
from tieframe.methods.shared.filtering import parameters
from tieframe.methods.shared.filtering.filters import NO_FILTER
from tieframe.methods.shared.filtering.local import score_local_ranks
from tieframe.methods.shared.filtering.rounds import (
    FIRST_ROUND_NUMBER,
    compute_trial_replica_count,
    iter_filter_rounds,
    run_approximate_null_test,
)
from tieframe.methods.shared.metadata import CalibrationResult
from tieframe.methods.shared.null_models import build_degree_null
from tieframe.methods.shared.null_test import NullModelTest
from tieframe.methods.shared.options import DenoiseOptions
from tieframe.model.meetings import Meetings
from tieframe.model.network import Network
from tieframe.runtime.executor import map_shards
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.progress import track_stage

_TRIAL_GRAPH_NAME = "trial"
"""Keys the random stream of community detection in a trial."""
_CALIBRATION_SCHEMA = {
    "filter": pl.String,
    **dict.fromkeys(("p_rand", "held_out_modularity"), pl.Float64),
    **dict.fromkeys(("chosen", "rejected"), pl.Boolean),
}
_CURVE_SCHEMA = dict.fromkeys(("p_rand", "modularity", "ties_kept", "nodes_kept"), pl.Float64)
_FIRST_ROUND_PROGRESS_WEIGHT = 0.2
_LOCAL_FILTER_PROGRESS_WEIGHT = 0.1
_TRIALS_PROGRESS_WEIGHT = 0.7


@dataclass(frozen=True)
class FilterCandidate:
    """A filter that calibration can select."""

    filter: str
    p_rand: float | None = None
    """None for the filter `local`."""


LOCAL_CANDIDATE = FilterCandidate("local")
UNFILTERED_CANDIDATE = FilterCandidate(NO_FILTER, parameters.NO_FILTER_P_RAND)


@dataclass(frozen=True)
class _RecastTrials:
    """Approximate runs of RECAST's filter, one per fold and `p_rand`. Those of a fold share its first null test."""

    first_round_tests: Sequence[NullModelTest]
    """One per fold."""
    options: DenoiseOptions

    def build_filtered_graph(self, fold_index: int, p_rand: float) -> Graph:
        """Return the graph of one fold after denoising at `p_rand` until it has nearly converged."""
        first_round_test = self.first_round_tests[fold_index]
        if p_rand == parameters.NO_FILTER_P_RAND:
            return first_round_test.meetings.to_graph()

        def resample_null(meetings: Meetings, round_number: int) -> NullModelTest:
            """Test a later round in one thread, as the trials themselves run in parallel."""
            replica_count = compute_trial_replica_count(
                meetings, self.options, p_rand, parameters.TRIAL_TAIL_SAMPLE_COUNT
            )
            rng_key = (self.options.randomness.seed, RandomStream.CALIBRATION_NULL_MODEL, fold_index, round_number)
            limits = replace(meetings.limits, thread_count=1)
            return NullModelTest.from_null_model(meetings, build_degree_null(meetings), replica_count, rng_key, limits)

        filter_rounds = iter_filter_rounds(first_round_test, p_rand, self.options, resample_null)
        for filter_round in islice(filter_rounds, parameters.MAX_TRIAL_ROUNDS):
            if filter_round.is_kept.sum() > parameters.TRIAL_CONVERGENCE_FRACTION * len(filter_round.is_kept):
                break
        return filter_round.build_retained_graph()


@dataclass(frozen=True)
class _CalibrationFolds:
    """The inputs that all trials of a calibration share. Each sequence has one item per fold."""

    recast_trials: _RecastTrials
    local_graphs: Sequence[Graph]
    """The training halves after the filter `local`. Empty if that is not a candidate."""
    holdout_graphs: Sequence[Graph]
    profile: SearchProfile


def _score_candidate(folds: _CalibrationFolds, shard: tuple[FilterCandidate, int]) -> float:
    """Filter the training half of one fold, and return the mean held-out modularity of the profile's algorithms."""
    candidate, fold_index = shard
    if candidate.p_rand is None:
        graph = folds.local_graphs[fold_index]
    else:
        graph = folds.recast_trials.build_filtered_graph(fold_index, candidate.p_rand)
    if folds.profile.is_approximate:
        graph = assign_supernodes(graph)
    seed = folds.recast_trials.options.randomness.seed
    jobs = (
        DetectionJob(_TRIAL_GRAPH_NAME, algorithm, fold_index, is_approximate=folds.profile.is_approximate)
        for algorithm in folds.profile.calibration_algorithms
    )
    holdout_graph = folds.holdout_graphs[fold_index]
    return fmean(compute_modularity(holdout_graph, run_detection_job(graph, seed, job)) or 0 for job in jobs)


def _list_candidates(options: DenoiseOptions, profile: SearchProfile) -> list[FilterCandidate]:
    """Return the candidates of `--filter auto` or `--filter recast`. The last retains every tie."""
    if options.filter == "auto":
        filters = [LOCAL_CANDIDATE, *(FilterCandidate("recast", p_rand) for p_rand in profile.auto_filter_p_rands)]
    else:
        filters = [FilterCandidate("recast", p_rand) for p_rand in profile.p_rand_candidates[:-1]]
    return [*filters, UNFILTERED_CANDIDATE]


def compute_held_out_scores(network: Network, options: DenoiseOptions) -> dict[FilterCandidate, float]:
    """Return the score of each candidate in a two-fold cross-validation over time, or {} if there is one snapshot.

    On a large network one fold is stable enough, and there are fewer candidates and algorithms.
    """
    ordinary_network = network.ordinary_network
    meetings = ordinary_network.encoded_meetings
    halves = meetings.split_alternating_periods(has_spans=network.has_spans)
    if halves is None:
        return {}
    profile = select_search_profile(len(meetings))
    candidates = _list_candidates(options, profile)
    training_halves = halves if profile.uses_all_folds else halves[:1]
    stream = RandomStream.CALIBRATION_NULL_MODEL
    with track_stage("", _FIRST_ROUND_PROGRESS_WEIGHT):
        first_round_tests = [
            run_approximate_null_test(ordinary_network, half, options, stream, fold_index, FIRST_ROUND_NUMBER)
            for fold_index, half in enumerate(training_halves)
        ]
    with track_stage("", _LOCAL_FILTER_PROGRESS_WEIGHT):
        local_graphs = [
            half.to_graph().filter_ties(score_local_ranks(network, half, options.randomness.seed)["is_kept"].to_numpy())
            for half in training_halves
            if LOCAL_CANDIDATE in candidates
        ]
    holdout_graphs = [half.to_graph(weighted=True) for half in reversed(halves)]
    folds = _CalibrationFolds(_RecastTrials(first_round_tests, options), local_graphs, holdout_graphs, profile)
    shards = [(candidate, fold_index) for candidate in candidates for fold_index in range(len(training_halves))]
    with track_stage("", _TRIALS_PROGRESS_WEIGHT):
        task_bytes = DETECTION_BYTES_PER_TIE * len(halves[0])
        fold_scores = list(map_shards(network.limits, _score_candidate, folds, shards, task_bytes=task_bytes))
    mean_scores = np.reshape(fold_scores, (len(candidates), -1)).mean(axis=1).round(parameters.SCORE_DECIMALS)
    return dict(zip(candidates, mean_scores.tolist(), strict=True))


def select_trial(scores: Mapping[FilterCandidate, float]) -> CalibrationResult | None:
    """Return `local` if it is within tolerance of the best of `scores`, or else the best filter, if there is any."""
    filter_scores = {candidate: score for candidate, score in scores.items() if candidate != UNFILTERED_CANDIDATE}
    if not filter_scores:
        return None
    min_local_score = max((1 - parameters.LOCAL_SCORE_TOLERANCE) * max(scores.values()), parameters.MIN_TOLERATED_SCORE)
    is_local_within_tolerance = LOCAL_CANDIDATE in scores and scores[LOCAL_CANDIDATE] >= min_local_score
    candidate = LOCAL_CANDIDATE if is_local_within_tolerance else max(filter_scores, key=filter_scores.__getitem__)
    return CalibrationResult(
        candidate.p_rand, scores[candidate], scores[UNFILTERED_CANDIDATE], candidate.filter, is_local_within_tolerance
    )


def build_calibration_table(
    scores: Mapping[FilterCandidate, float], chosen: FilterCandidate, rejected: Collection[FilterCandidate]
) -> pl.DataFrame:
    """Return the table of `_CALIBRATION_SCHEMA`, with one row per candidate of `scores`, or else one for `chosen`."""
    rows = [
        (candidate.filter, candidate.p_rand, scores.get(candidate), candidate == chosen, candidate in rejected)
        for candidate in scores or [chosen]
    ]
    return pl.DataFrame(rows, _CALIBRATION_SCHEMA, orient="row")


def find_best_trial(calibration: pl.DataFrame) -> CalibrationResult | None:
    """Return the result of `select_trial` for the rows of a calibration table that were scored and not rejected."""
    rows = calibration.filter(~pl.col("rejected")).select("filter", "p_rand", "held_out_modularity")
    rows = rows.drop_nulls("held_out_modularity")
    return select_trial({FilterCandidate(name, p_rand): score for name, p_rand, score in rows.iter_rows()})


def _compute_curve_point(trials: _RecastTrials, p_rand: float) -> tuple[float | None, ...]:
    """Denoise the only fold of `trials` at `p_rand`, run Louvain, and return a row of `_CURVE_SCHEMA`."""
    graph = trials.build_filtered_graph(0, p_rand)
    labels = run_detection_job(graph, trials.options.randomness.seed, DetectionJob(_TRIAL_GRAPH_NAME, "louvain"))
    tie_retention = len(graph) / len(trials.first_round_tests[0].meetings)
    node_retention = float((graph.compute_strengths() > 0).mean())
    return p_rand, compute_modularity(graph, labels), tie_retention, node_retention


def compute_p_rand_curve(
    first_round_test: NullModelTest, calibration: pl.DataFrame, options: DenoiseOptions, limits: ResourceLimits
) -> pl.DataFrame:
    """Compute Figure 6 of Leão et al. (2018): Louvain's modularity on the filtered network, against `p_rand`.

    Returns:
        One row per `p_rand`, in ascending order: `modularity`, the fractions `ties_kept` and `nodes_kept`, and
        `held_out_modularity` and `chosen` from the intermediate table `calibration`.
    """
    calibration = calibration.select("p_rand", "held_out_modularity", "chosen").drop_nulls("p_rand")
    p_rands = sorted({*parameters.ALL_P_RAND_CANDIDATES, *calibration["p_rand"]})
    trials = _RecastTrials([first_round_test], options)
    task_bytes = DETECTION_BYTES_PER_TIE * len(first_round_test.meetings)
    points = map_shards(limits, _compute_curve_point, trials, p_rands, task_bytes=task_bytes)
    curve = pl.DataFrame(list(points), schema=_CURVE_SCHEMA, orient="row")
    return curve.join(calibration, on="p_rand", how="left", maintain_order="left").fill_null(False)
