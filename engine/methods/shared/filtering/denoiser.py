"""Application of the requested or the calibrated filter to a whole network, for `denoise` and for the study."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

import polars as pl

from tieframe.core.table_keys import IntermediateKey
from tieframe.kernels.random_streams import RandomStream
from tieframe.methods.shared import intermediate_keys
from tieframe.methods.shared.attributes.classification import compute_default_interaction_roles
from tieframe.methods.shared.categories import CLASSES
from tieframe.methods.shared.filtering import parameters
from tieframe.methods.shared.filtering.calibration import (
    LOCAL_CANDIDATE,
    FilterCandidate,
    find_best_trial,
    select_trial,
)
from tieframe.methods.shared.filtering.filters import NO_FILTER, TIE_FILTERS, FilterInput
from tieframe.methods.shared.filtering.rounds import (
    FIRST_ROUND_NUMBER,
    FilterRound,
    compute_round_replica_count,
    iter_filter_rounds,
    run_denoise_null_test,
)
from tieframe.methods.shared.null_models import resolve_replica_count
from tieframe.methods.shared.null_test import NullModelTest, count_ties_by_class
from tieframe.methods.shared.options import DenoiseOptions, FilterName
from tieframe.model.frames import unpivot_endpoints
from tieframe.model.meetings import Meetings
from tieframe.model.method_result import IntermediateTables, TableT
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable
from tieframe.runtime.progress import track_task

_ROUNDS_SCHEMA = {
    **dict.fromkeys(("round", "ties", "kept", "removed", *CLASSES[:-1]), pl.Int64),
    **dict.fromkeys(("persistence_threshold", "overlap_threshold"), pl.Float64),
}


@dataclass(frozen=True)
class FilterResult:
    """The outcome of one filter."""

    filter: str
    p_rand: float | None
    """None for a filter other than `recast`."""
    retained_ties: pl.DataFrame
    """With their features and classes."""
    rounds: pl.DataFrame
    """The result table `rounds`."""

    @staticmethod
    def from_single_round(
        filter_name: str, p_rand: float | None, ties: pl.DataFrame, is_kept: pl.Series
    ) -> "FilterResult":
        """Build the result of a filter that does not iterate. The ties keep the classes that they have in `ties`."""
        counts = {
            "round": FIRST_ROUND_NUMBER,
            "ties": ties.height,
            "kept": is_kept.sum(),
            "removed": (~is_kept).sum(),
        }
        return FilterResult(filter_name, p_rand, ties.filter(is_kept), pl.DataFrame([counts], _ROUNDS_SCHEMA))

    @staticmethod
    def from_unfiltered_ties(ties: pl.DataFrame) -> "FilterResult":
        """Build the result that retains all `ties`."""
        is_kept = pl.repeat(True, ties.height, eager=True)
        return FilterResult.from_single_round(NO_FILTER, parameters.NO_FILTER_P_RAND, ties, is_kept)

    @property
    def has_converged(self) -> bool:
        """Whether a further round would remove no tie."""
        return self.p_rand is None or not self.rounds["removed"][-1] or self.retained_ties.is_empty()

    def find_retained_nodes(self) -> pl.Series:
        """Return the nodes that have a retained tie, in no particular order."""
        return unpivot_endpoints(self.retained_ties)["node"].unique()

    def compute_node_retention(self, nodes: pl.Series) -> float:
        """Return the fraction of `nodes` that have a retained tie."""
        return int(nodes.is_in(self.find_retained_nodes().implode()).sum()) / len(nodes)


class Denoiser:
    """Filters the ties of a network, and computes each costly input at most once.

    A `load_` method takes its table from `upstream` if it is there. Otherwise it computes the table and adds it to
    `computed_tables`. `denoise` passes those on, so the study's own `Denoiser` computes only what is still missing.
    """

    def __init__(self, network: Network, options: DenoiseOptions, upstream: IntermediateTables) -> None:
        self._network = network
        # `--filter auto` excludes mass events from RECAST. If RECAST is requested, it runs as published.
        self._excludes_mass_events = options.resolved_filter == "auto" and not network.mass_events.is_empty()
        self._recast_network = network.ordinary_network if self._excludes_mass_events else network
        self._options = options
        self._upstream = upstream
        self.computed_tables = IntermediateTables()

    def load_frequent_nodes(self) -> pl.Series:
        """Return the nodes that are active in `FREQUENT_NODE_SNAPSHOT_COUNT` snapshots, or else the most active."""
        nodes = self._get_table(intermediate_keys.FREQUENT_NODES)
        if nodes is None:
            meetings = self._network.ordinary_network.encoded_meetings
            snapshot_counts = meetings.compute_snapshot_degrees()["node"].value_counts()
            min_count = pl.max("count").clip(upper_bound=parameters.FREQUENT_NODE_SNAPSHOT_COUNT)
            nodes = snapshot_counts.filter(pl.col("count") >= min_count).select("node")
            self.computed_tables[intermediate_keys.FREQUENT_NODES] = nodes
        return nodes["node"]

    def load_first_round_test(self) -> NullModelTest:
        """Return the null test of the first round, which holds for any `p_rand`.

        It is the test of the method `ties`, if that tested the same ties and features against the same null model.
        """
        meetings = self._recast_network.encoded_meetings
        classified_ties = self._upstream[intermediate_keys.CLASSIFIED_TIES]
        is_two_mode_test = self._options.ties.null not in ("recast", "events") and self._network.is_two_mode
        has_other_features = not {"independent_overlap", "mass_only"}.isdisjoint(classified_ties.columns)
        if not (is_two_mode_test or has_other_features or self._excludes_mass_events):
            return NullModelTest(meetings, classified_ties, self._upstream[intermediate_keys.NULL_COUNTS])
        ties = self._get_table(intermediate_keys.FIRST_ROUND_TIES)
        null_counts = self._get_table(intermediate_keys.FIRST_ROUND_NULL_COUNTS)
        if ties is not None and null_counts is not None:
            return NullModelTest(meetings, ties, null_counts)
        replica_count = resolve_replica_count(meetings, self._options.ties)
        null_test = self._run_null_test(meetings, replica_count, FIRST_ROUND_NUMBER)
        self.computed_tables[intermediate_keys.FIRST_ROUND_TIES] = null_test.ties
        self.computed_tables[intermediate_keys.FIRST_ROUND_NULL_COUNTS] = null_test.null_counts
        return null_test

    def load_interaction_roles(self) -> ChunkedTable | None:
        """Return the interaction roles from `roles` if it ran, or else at its defaults. None without attributes."""
        if not len(self._network.vocabulary):
            return None
        roles = self._upstream.get_table(intermediate_keys.UNFILTERED_INTERACTION_ROLES)
        if roles is None:
            roles = self._get_table(intermediate_keys.DEFAULT_INTERACTION_ROLES)
        if roles is None:
            roles = compute_default_interaction_roles(self._network)
            self.computed_tables[intermediate_keys.DEFAULT_INTERACTION_ROLES] = roles
        return roles

    def load_best_filtered_ties(self) -> pl.DataFrame:
        """Return the ties that the applied filter retains, or else the best one. `upstream` has `denoise`'s tables."""
        ties = self._get_table(intermediate_keys.BEST_FILTERED_TIES)
        if ties is not None:
            return ties
        calibration = self._upstream[intermediate_keys.CALIBRATION]
        trial = find_best_trial(calibration)
        if trial is not None:
            return self._run_candidate(FilterCandidate(trial.filter, trial.p_rand)).retained_ties
        if self._options.filter == "auto":
            return self._run_candidate(LOCAL_CANDIDATE).retained_ties
        for p_rand in parameters.ALL_P_RAND_CANDIDATES:
            result = self._run_recast(p_rand, stop_on_low_retention=True)
            if self._has_sufficient_retention(result):
                break
        return result.retained_ties

    def run_requested_filter(self) -> FilterResult:
        """Run the filter of options that require no calibration."""
        filter_name = self._options.resolved_filter
        if filter_name == "recast":
            result = self._run_recast(self._options.ties.resolved_p_rand)
        else:
            result = self._run_single_round_filter(filter_name)
        self.computed_tables[intermediate_keys.BEST_FILTERED_TIES] = result.retained_ties
        return result

    def run_best_filter(self, scores: Mapping[FilterCandidate, float]) -> tuple[FilterResult, list[FilterCandidate]]:
        """Run the filter that `scores` select among those that retain enough frequent nodes, if it is accepted.

        Returns:
            The result of that filter or of none, and the better candidates that isolated too many frequent nodes.
        """
        rejected_candidates: list[FilterCandidate] = []
        remaining_scores = dict(scores)
        while (trial := select_trial(remaining_scores)) and trial.is_accepted:
            candidate = FilterCandidate(trial.filter, trial.p_rand)
            result = self._run_candidate(candidate, stop_on_low_retention=True)
            if self._has_sufficient_retention(result):
                self.computed_tables[intermediate_keys.BEST_FILTERED_TIES] = result.retained_ties
                return result, rejected_candidates
            rejected_candidates.append(candidate)
            del remaining_scores[candidate]
        return FilterResult.from_unfiltered_ties(self._upstream[intermediate_keys.CLASSIFIED_TIES]), rejected_candidates

    def _get_table(self, key: IntermediateKey[TableT]) -> TableT | None:
        """Return the table if it is upstream or was computed, and otherwise None."""
        return self._upstream[key] if key in self._upstream else self.computed_tables.get_table(key)

    def _run_null_test(self, meetings: Meetings, replica_count: int, round_number: int) -> NullModelTest:
        """Run the null test of one round."""
        return run_denoise_null_test(
            self._recast_network, meetings, self._options, replica_count, RandomStream.NULL_MODEL, round_number
        )

    def _run_single_round_filter(self, filter_name: FilterName) -> FilterResult:
        """Apply the rule of a filter other than `recast`."""
        roles = self.load_interaction_roles() if filter_name == "roles" else None
        filter_input = FilterInput(self._network, self._network.encoded_meetings, self._options, roles)
        is_kept = TIE_FILTERS[filter_name].score_ties(filter_input)["is_kept"]
        ties = self._upstream[intermediate_keys.CLASSIFIED_TIES]
        return FilterResult.from_single_round(filter_name, None, ties, is_kept)

    def _run_candidate(self, candidate: FilterCandidate, *, stop_on_low_retention: bool = False) -> FilterResult:
        """Apply a candidate of calibration to the whole time range."""
        if candidate.p_rand is None:
            return self._run_single_round_filter("local")
        return self._run_recast(candidate.p_rand, stop_on_low_retention=stop_on_low_retention)

    def _has_sufficient_retention(self, result: FilterResult) -> bool:
        """Return whether at least `MIN_FREQUENT_NODE_RETENTION` of the frequent nodes have a retained tie."""
        return result.compute_node_retention(self.load_frequent_nodes()) >= parameters.MIN_FREQUENT_NODE_RETENTION

    def _run_recast(self, p_rand: float, *, stop_on_low_retention: bool = False) -> FilterResult:
        """Run rounds at `p_rand` until convergence or `--max-rounds`, or optionally until too few nodes have a tie."""
        if p_rand >= parameters.NO_FILTER_P_RAND:
            return FilterResult.from_unfiltered_ties(self._upstream[intermediate_keys.CLASSIFIED_TIES])

        def resample_null(meetings: Meetings, round_number: int) -> NullModelTest:
            """Run the null test of a later round."""
            replica_count = compute_round_replica_count(meetings, self._options, p_rand)
            return self._run_null_test(meetings, replica_count, round_number)

        filter_rounds = iter_filter_rounds(self.load_first_round_test(), p_rand, self._options, resample_null)
        round_summaries = []
        tie_count = len(self._network.encoded_meetings)
        with track_task("") as progress:
            for filter_round in islice(filter_rounds, self._options.max_rounds):
                progress.detail = f"round {filter_round.number + 1}"
                round_summaries.append(_summarize_round(filter_round, p_rand, tie_count))
                rounds = pl.DataFrame(round_summaries, _ROUNDS_SCHEMA, orient="row")
                result = FilterResult("recast", p_rand, filter_round.ties.filter(filter_round.is_kept), rounds)
                tie_count = result.retained_ties.height
                if stop_on_low_retention and not self._has_sufficient_retention(result):
                    break
        return result


def _summarize_round(filter_round: FilterRound, p_rand: float, tie_count: int) -> tuple[float | None, ...]:
    """Return the round's row of `_ROUNDS_SCHEMA`. `tie_count` includes any ties of mass events, which are removed."""
    *social_class_counts, _ = count_ties_by_class(filter_round.ties)
    thresholds = filter_round.null_test.compute_thresholds(p_rand)
    return (
        filter_round.number,
        tie_count,
        sum(social_class_counts),
        tie_count - sum(social_class_counts),
        *social_class_counts,
        thresholds.persistence,
        thresholds.overlap,
    )
