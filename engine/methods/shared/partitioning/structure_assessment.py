"""Test whether a network has community structure, by cross-validation.

Detection returns communities on any network, so they must predict held-out data. They are detected without some member
sets, which must then lie inside them more than they would with members shuffled among the nodes active at the time. A
member set is held out with all its meetings, so it cannot predict itself. The same must hold for held-out periods, as
the pairs of one large event predict each other. Persistent near-cliques, such as households, have no other member set
to predict them, and are recognized directly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import polars as pl

from tieframe.graphs.jobs import DetectionJob, run_detection_jobs
from tieframe.graphs.search_profile import SearchProfile, select_search_profile
from tieframe.kernels.arrays import BoolArray, IntArray
from tieframe.methods.shared.metadata import StructureAssessment
from tieframe.methods.shared.partitioning import parameters
from tieframe.methods.shared.partitioning.edge_weights import FOLD_EXPRESSION, EdgeWeights, Weighting, add_log_weight
from tieframe.methods.shared.partitioning.ensemble import LeidenEnsemble
from tieframe.model.frames import aggregate_sorted, sum_fixed_point, unpivot_endpoints
from tieframe.model.meetings import ENDPOINT_COLUMNS, Meetings
from tieframe.model.network import Network
from tieframe.runtime.progress import track_stage

_HALF_COUNT = 2
_OBSERVATION_KEYS = ["member_set", "period", "half"]
_TRAINING_WEIGHTS = ((Weighting.LOG.value, parameters.LOG_WEIGHT_EXPONENT), ("raw_weight", 1))
"""The weight column and exponent of each attempt. The second preserves small differences of weight."""


class _Split(StrEnum):
    """A column that divides the data into folds. The values are part of graph names, which key random streams."""

    MEMBER_SETS = "fold"
    PERIODS = "half"


@dataclass(frozen=True)
class _HoldoutScore:
    """How well communities predict the member sets that were held out from their detection."""

    modularity: float
    shuffled_modularity: float
    z_score: float
    """`excess_modularity` in standard errors."""
    member_set_count: int

    @property
    def excess_modularity(self) -> float:
        """The modularity above that of the shuffle."""
        return self.modularity - self.shuffled_modularity

    @property
    def is_significant(self) -> bool:
        """Whether the excess is both statistically significant and large enough to matter."""
        return self.z_score > parameters.MIN_Z_SCORE and self.excess_modularity > parameters.MIN_EXCESS_MODULARITY

    @property
    def is_underpowered(self) -> bool:
        """Whether the excess is large, but measured on too few member sets to be conclusive."""
        return (
            self.z_score > parameters.UNDERPOWERED_MIN_Z_SCORE
            and self.excess_modularity > parameters.UNDERPOWERED_MIN_EXCESS_MODULARITY
            and self.member_set_count < parameters.UNDERPOWERED_MAX_MEMBER_SETS
        )


@dataclass(frozen=True)
class _CrossValidator:
    """Detects communities without one fold, and scores them on that fold."""

    edge_weights: EdgeWeights
    detector: LeidenEnsemble
    profile: SearchProfile
    pair_weights: pl.DataFrame
    """The training data: `EdgeWeights.pair_weights` with a column for each `_Split`."""
    members: pl.DataFrame
    """The test data, from `_explode_observations`."""

    def score_split(self, split: _Split, fold_count: int) -> _HoldoutScore | None:
        """Return the first significant score among `_TRAINING_WEIGHTS`, or else the first score.

        It is None if there is nothing to train on or to score. The profile may restrict the test to the first fold.
        """
        training_meetings = {}
        for fold in range(fold_count if self.profile.uses_all_folds else 1):
            meetings = add_log_weight(self.pair_weights.filter(pl.col(split) != fold))
            if not meetings.is_empty():
                training_meetings[fold] = meetings
        if not training_meetings:
            return None
        first_score = None
        for weight_column, power in _TRAINING_WEIGHTS:
            score = self._score_folds(split, training_meetings, weight_column, power)
            if score and score.is_significant:
                return score
            first_score = first_score or score
        return first_score

    def _score_folds(
        self, split: _Split, training_meetings: dict[int, pl.DataFrame], weight_column: str, power: float
    ) -> _HoldoutScore | None:
        """Run Leiden on the training meetings of each fold, and pool the scores of the held-out member sets."""
        detector = self.detector
        graphs = {
            f"{split} {fold}": self.edge_weights.build_graph(
                meetings, weight_column, power=power, by_period=detector.by_period
            )
            for fold, meetings in training_meetings.items()
        }
        jobs = [DetectionJob(name, is_approximate=self.profile.is_approximate) for name in graphs]
        partitions = run_detection_jobs(graphs, jobs, detector.seed, detector.limits)
        fold_scores = (
            _score_held_out_member_sets(self.members, labels, graph.compute_strengths() > 0, pl.col(split) == fold)
            for fold, graph, labels in zip(training_meetings, graphs.values(), partitions, strict=True)
        )
        return _aggregate_holdout_scores(pl.concat(fold_scores))


def evaluate_structure(network: Network, edge_weights: EdgeWeights, detector: LeidenEnsemble) -> StructureAssessment:
    """Test `network` for community structure. `detector` provides the seed, the limits and the kind of null model."""
    meetings = network.encoded_meetings
    is_persistent = _compute_persistent_tie_mask(meetings.rows, "snapshot")
    clique_fraction = _compute_persistent_clique_fraction(meetings, is_persistent)
    if clique_fraction < parameters.PERSISTENT_CLIQUE_THRESHOLD:
        is_persistent_by_period = _compute_persistent_tie_mask(edge_weights.pair_weights, "period")
        clique_fraction = max(clique_fraction, _compute_persistent_clique_fraction(meetings, is_persistent_by_period))
    if clique_fraction >= parameters.PERSISTENT_CLIQUE_THRESHOLD:
        return StructureAssessment(
            found=True,
            modularity=None,
            shuffled_modularity=None,
            beats_shuffled=False,
            held_out_modularity=None,
            predicts_held_out=None,
            in_standing_groups=clique_fraction,
        )

    half = _assign_temporal_folds(network, edge_weights, is_persistent)
    pair_weights = edge_weights.pair_weights.with_columns(half=half)
    members = _explode_observations(edge_weights, pair_weights)
    validator = _CrossValidator(edge_weights, detector, select_search_profile(len(meetings)), pair_weights, members)
    with track_stage("hiding teams", parameters.MEMBER_SET_HOLDOUT_PROGRESS):
        set_score = validator.score_split(_Split.MEMBER_SETS, parameters.FOLD_COUNT)
    with track_stage("hiding periods", parameters.PERIOD_HOLDOUT_PROGRESS):
        period_score = validator.score_split(_Split.PERIODS, _HALF_COUNT)
    if period_score and period_score.member_set_count < parameters.MIN_HELD_OUT_MEMBER_SETS:
        period_score = None
    return StructureAssessment(
        found=_decide_structure(set_score, period_score, meetings.node_count),
        modularity=set_score.modularity if set_score else None,
        shuffled_modularity=set_score.shuffled_modularity if set_score else None,
        beats_shuffled=bool(set_score and set_score.is_significant),
        held_out_modularity=period_score.excess_modularity if period_score else None,
        predicts_held_out=period_score.is_significant if period_score else None,
        in_standing_groups=clique_fraction,
    )


def _decide_structure(
    set_score: _HoldoutScore | None, period_score: _HoldoutScore | None, node_count: int
) -> bool | None:
    """Return True if both tests pass or the only one does, None if there is too little data, and otherwise False."""
    if set_score and set_score.is_significant and (period_score is None or period_score.is_significant):
        return True
    if node_count < parameters.MIN_TESTABLE_NODES:
        return None
    if set_score and set_score.is_underpowered and period_score is None:
        return None
    return False


def _explode_observations(edge_weights: EdgeWeights, pair_weights: pl.DataFrame) -> pl.DataFrame:
    """Return one row per `member_set`, `period`, `half` and `node` in the set, with the `raw_weight` and `fold`."""
    if edge_weights.member_sets is None:
        pairs = pair_weights.group_by(_OBSERVATION_KEYS).agg(
            pl.col(ENDPOINT_COLUMNS).first(), sum_fixed_point("raw_weight")
        )
        members = unpivot_endpoints(pairs, *_OBSERVATION_KEYS, "raw_weight")
    else:
        member_sets = edge_weights.member_sets.with_columns(half=pl.col("period") % _HALF_COUNT)
        members = member_sets.rename({"members": "node"}).explode("node")
    return members.with_columns(FOLD_EXPRESSION)


def _score_held_out_member_sets(
    members: pl.DataFrame, labels: IntArray, is_training_node: BoolArray, is_held_out: pl.Expr
) -> pl.DataFrame:
    """Compare the held-out member sets with a partition, ignoring nodes that have no tie in the training graph.

    Returns:
        One row per held-out `member_set`, `period` and `half`: its `weight`, the `observed` fraction of its pairs that
        lie inside a community, and that fraction under a shuffle among the nodes active in the period
        (`expected_in_period`) and among all nodes (`expected_overall`).
    """
    member_count = pl.col("len").cast(pl.Int64)
    set_size = pl.col("size")
    # One row per observation and community that has some of its members.
    cells = (
        members.with_columns(community=labels.take(members["node"]), is_held_out=is_held_out)
        .filter(is_training_node.take(members["node"]))
        .group_by(*_OBSERVATION_KEYS, "community", "raw_weight", "is_held_out")
        .len()
        .with_columns(size=member_count.sum().over(_OBSERVATION_KEYS), weight=pl.col("raw_weight").sqrt())
        .filter(set_size > 1)
        .with_columns(
            mass=pl.col("weight") * member_count / set_size,
            pair_fraction=member_count * (member_count - 1) / (set_size * (set_size - 1)),
        )
    )
    strata_by_column = {"expected_in_period": ["period"], "expected_overall": []}
    for column, strata in strata_by_column.items():
        cells = cells.join(_compute_shuffle_expectation(cells, strata, column), on=[*strata, "community"])
    expectations = (sum_fixed_point(pl.col(column) * member_count / set_size) for column in strata_by_column)
    return (
        cells.filter("is_held_out")
        .group_by(_OBSERVATION_KEYS)
        .agg(pl.first("weight"), *expectations, observed=sum_fixed_point("pair_fraction"))
    )


def _compute_shuffle_expectation(cells: pl.DataFrame, strata: Sequence[str], output_column: str) -> pl.DataFrame:
    """Return 2 s - sum(s²) for each stratum and `community`, where s is the community's share of the stratum's mass.

    Averaged over the members of a set, this has the mean of a shuffle within the stratum, and also tracks the sampling
    variation in which communities those members belong to.
    """
    window = strata or pl.lit(0)
    masses = cells.group_by(*strata, "community").agg(sum_fixed_point("mass"))
    shares = masses.with_columns(share=pl.col("mass") / sum_fixed_point("mass").over(window))
    expectation = 2 * pl.col("share") - sum_fixed_point(pl.col("share") ** 2).over(window)
    return shares.select(*strata, "community", expectation.alias(output_column))


def _aggregate_holdout_scores(scores: pl.DataFrame) -> _HoldoutScore | None:
    """Pool the rows of `_score_held_out_member_sets`, or return None if there are none.

    The meetings of a member set are not independent, so each set is one observation in the standard error.
    """
    weighted_sums = (
        sum_fixed_point(pl.col("weight") * pl.col(column)).alias(column)
        for column in ("observed", "expected_in_period", "expected_overall")
    )
    totals = scores.group_by("member_set").agg(sum_fixed_point("weight"), *weighted_sums).sort("member_set")
    if totals.is_empty():
        return None
    weights, observed, expected_in_period, expected_overall = (
        column.to_numpy() for column in totals.drop("member_set")
    )
    excess = observed - expected_in_period
    return _HoldoutScore(
        modularity=float((observed - expected_overall).sum() / weights.sum()),
        shuffled_modularity=float((expected_in_period - expected_overall).sum() / weights.sum()),
        z_score=float(excess.sum() / max(np.sqrt(np.square(excess).sum()), parameters.EPSILON)),
        member_set_count=totals.height,
    )


def _compute_persistent_tie_mask(meetings: pl.DataFrame, time_column: str) -> pl.Series:
    """Return whether each tie recurs, and is active in `PERSISTENT_TIE_ACTIVITY` of its more active endpoint's time.

    Args:
        meetings: Rows sorted by pair and time.
        time_column: The unit in which activity is counted, "snapshot" or "period".
    """
    tie_times = aggregate_sorted(meetings, [*ENDPOINT_COLUMNS, time_column])
    node_times = unpivot_endpoints(tie_times, time_column)
    node_activity = node_times.group_by("node").agg(pl.n_unique(time_column)).sort("node")[time_column]
    ties = aggregate_sorted(tie_times, ENDPOINT_COLUMNS, activity=pl.len())
    tie_activity = pl.col("activity")
    endpoint_activity = pl.max_horizontal(node_activity.gather(ties[endpoint]) for endpoint in ENDPOINT_COLUMNS)
    numerator, denominator = parameters.PERSISTENT_TIE_ACTIVITY.as_integer_ratio()
    return ties.select((tie_activity > 1) & (denominator * tie_activity >= numerator * endpoint_activity)).to_series()


def _compute_persistent_clique_fraction(meetings: Meetings, is_persistent: pl.Series) -> float:
    """Return the fraction of nodes in dense components of the persistent ties, or 0 with fewer than two of those."""
    graph = meetings.to_graph().filter_ties(is_persistent.to_numpy())
    components = graph.label_components()
    sizes = np.bincount(components)
    degree_sums = np.bincount(components, graph.compute_strengths())
    is_dense = degree_sums >= parameters.MIN_PERSISTENT_CLIQUE_DENSITY * sizes * (sizes - 1)
    is_clique = (sizes >= parameters.MIN_PERSISTENT_CLIQUE_SIZE) & is_dense
    return float(sizes[is_clique].sum() / len(components)) if is_clique.sum() > 1 else 0.0


def _assign_temporal_folds(network: Network, edge_weights: EdgeWeights, is_persistent: pl.Series) -> pl.Expr:
    """Return the half, 0 or 1, of each row of `pair_weights`. Periods alternate between the two.

    An encounter that continues into the next period would predict itself, so it stays in the half where it began. A
    meeting in the next snapshot is no evidence of a continuation for a persistent tie, or if snapshots are dense.
    """
    half = pl.col("period") % _HALF_COUNT
    meetings = network.encoded_meetings
    if edge_weights.member_sets is not None:
        return half
    if not network.has_spans and _has_dense_snapshots(meetings):
        return half
    is_consecutive = (pl.col("member_set").diff() == 0) & (pl.col("snapshot").diff() == 1)
    is_continuation = is_consecutive & ~is_persistent.gather(meetings.tie_indices)
    return pl.when(~is_continuation.fill_null(False)).then(half).forward_fill()


def _has_dense_snapshots(meetings: Meetings) -> bool:
    """Return whether over `DENSE_SNAPSHOT_DENSITY` of the pairs of nodes that are active in a snapshot meet in it."""
    endpoints = unpivot_endpoints(meetings.rows, "snapshot")
    node_counts = endpoints.group_by("snapshot").agg(pl.n_unique("node"))["node"].cast(pl.Int64)
    pair_count = int((node_counts * (node_counts - 1)).sum()) // 2
    return meetings.rows.height > parameters.DENSE_SNAPSHOT_DENSITY * pair_count
