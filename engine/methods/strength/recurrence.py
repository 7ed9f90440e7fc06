"""Prediction of whether a tie meets again, by a logistic regression that is trained on a temporal split of the log.

Time is measured in interactions, so that nights and holidays have no length. Its unit is the horizon: the number of
interactions in the last quarter of the log.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tieframe.kernels.features import Overlaps
from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.methods.shared.prediction.metrics import has_enough_examples
from tieframe.methods.shared.prediction.model import LogisticModel, to_probability
from tieframe.methods.shared.prediction.split import compute_snapshot_ages, find_holdout_cutoff
from tieframe.methods.strength.parameters import (
    DEFAULT_LOG_OFFSET,
    FIXED_POINT_SCALE,
    FOCUS_LOG_OFFSET,
    HALF_LIVES,
    MAX_EXAMPLES,
    OVERLAP_LOG_OFFSET,
    VOLUME_LOG_OFFSET,
)
from tieframe.model.frames import unpivot_endpoints
from tieframe.model.meetings import ENDPOINT_COLUMNS, Meetings


@dataclass(frozen=True)
class TemporalSplit:
    """The meetings before a cutoff, and which of their ties met again from the cutoff on."""

    cutoff_snapshot: int
    """The first held-out snapshot."""
    holdout_interaction_count: int
    training_meetings: Meetings
    example_indices: pl.Series
    """Ascending row indices of `training_meetings.ties`: all of them, or a sample of `MAX_EXAMPLES`."""
    recurrence_labels: pl.Series
    """Whether each example met again."""

    @staticmethod
    def from_meetings(meetings: Meetings, holdout_fraction: float, seed: int, *, has_spans: bool) -> "TemporalSplit":
        """Hold out about the last `holdout_fraction` of the interactions.

        With `has_spans`, an encounter that only continues across the cutoff does not count as meeting again.
        """
        cutoff_snapshot, holdout_interaction_count = find_holdout_cutoff(meetings.rows, holdout_fraction)
        is_training = meetings.rows["snapshot"] < cutoff_snapshot
        has_met_again = _mark_holdout_ties(meetings, cutoff_snapshot, has_spans=has_spans)
        training_ties = meetings.tie_indices.filter(is_training).set_sorted().unique()
        if len(training_ties) > MAX_EXAMPLES:
            rng = create_rng(seed, RandomStream.RECURRENCE_SAMPLE)
            example_indices = pl.Series(np.sort(rng.choice(len(training_ties), MAX_EXAMPLES, replace=False)))
        else:
            example_indices = pl.int_range(len(training_ties), eager=True)
        return TemporalSplit(
            cutoff_snapshot=cutoff_snapshot,
            holdout_interaction_count=holdout_interaction_count,
            training_meetings=meetings.with_rows(meetings.rows.filter(is_training)),
            example_indices=example_indices,
            recurrence_labels=has_met_again.gather(training_ties[example_indices]),
        )

    @property
    def is_usable(self) -> bool:
        """Whether both classes have enough examples for a fit or a score."""
        return has_enough_examples(self.recurrence_labels)


def _mark_holdout_ties(meetings: Meetings, cutoff_snapshot: int, *, has_spans: bool) -> pl.Series:
    """Return a mask of the ties that met from `cutoff_snapshot` on. With `has_spans`, continuations do not count."""
    is_holdout = meetings.rows["snapshot"] >= cutoff_snapshot
    if has_spans:
        is_holdout &= ~meetings.mark_continuations()
    return pl.repeat(False, len(meetings), eager=True).scatter(meetings.tie_indices.filter(is_holdout), True)


def estimate_recurrence_rate(meetings: Meetings, cutoff_snapshot: int, prior: float, *, has_spans: bool) -> float:
    """Return the fraction of the ties from before `cutoff_snapshot` that met again. `prior` counts as one more tie."""
    training_ties = meetings.tie_indices.filter(meetings.rows["snapshot"] < cutoff_snapshot).unique()
    labels = _mark_holdout_ties(meetings, cutoff_snapshot, has_spans=has_spans).gather(training_ties)
    return (int(labels.sum()) + prior) / (len(labels) + 1)


def build_features(
    meetings: Meetings, measures: pl.DataFrame, time_unit: int, tie_indices: pl.Series | None = None
) -> pl.LazyFrame:
    """Build the model's features as of the last snapshot of `meetings`.

    The model is applied to a longer log than it was fitted on, so totals are divided by the log's duration.

    Args:
        meetings: The log, or its training part.
        measures: The result of `compute_tie_measures` for `meetings` and `tie_indices`.
        time_unit: The number of interactions in one unit of time.
        tie_indices: Restricts the result to these rows of `meetings.ties`.

    Returns:
        One row per row of `measures`. Every column except `balance` is a logarithm.
    """
    snapshot_ages = compute_snapshot_ages(meetings.rows, time_unit)
    duration = snapshot_ages["age"][0]

    tie_features = _compute_recency_features(meetings, snapshot_ages)
    node_features = (
        unpivot_endpoints(tie_features, "short_term_volume", "idle_time")
        .group_by("node")
        .agg(pl.sum("short_term_volume"), pl.min("idle_time"))
    )
    graph = meetings.to_graph()
    overlap = Overlaps.from_ties(graph.source, graph.target, graph.node_count).values
    tie_features = tie_features.with_columns(overlap=overlap / (overlap.mean() or 1))
    if tie_indices is not None:
        tie_features = tie_features[tie_indices]
    ties = measures.with_columns(tie_features).lazy()
    for endpoint in ENDPOINT_COLUMNS:
        ties = ties.join(
            node_features.lazy(), left_on=endpoint, right_on="node", suffix=f"_of_{endpoint}", maintain_order="left"
        )

    endpoint_idle_times = "^idle_time_of_.*$"
    endpoint_volumes = "^short_term_volume_of_.*$"
    features = {
        "interactions": pl.col("interactions"),
        "persistence": pl.col("active_snapshots") / duration,
        "volume": pl.col("volume") / duration + VOLUME_LOG_OFFSET,
        "share": pl.col("share") / duration + DEFAULT_LOG_OFFSET,
        "focus": pl.col("focus") + FOCUS_LOG_OFFSET,
        "circle": pl.col("circle") + DEFAULT_LOG_OFFSET,
        "overlap": pl.col("overlap") + OVERLAP_LOG_OFFSET,
        "idle_time": pl.col("idle_time") + DEFAULT_LOG_OFFSET,
        "max_endpoint_idle_time": pl.max_horizontal(endpoint_idle_times) + DEFAULT_LOG_OFFSET,
        **{name: pl.col(name) / FIXED_POINT_SCALE + DEFAULT_LOG_OFFSET for name in HALF_LIVES},
        "min_endpoint_volume": pl.min_horizontal(endpoint_volumes) / FIXED_POINT_SCALE + DEFAULT_LOG_OFFSET,
        "max_endpoint_volume": pl.max_horizontal(endpoint_volumes) / FIXED_POINT_SCALE + DEFAULT_LOG_OFFSET,
    }
    return ties.select("balance", *(feature.log().alias(name) for name, feature in features.items()))


def _compute_recency_features(meetings: Meetings, snapshot_ages: pl.DataFrame) -> pl.DataFrame:
    """Return one row per tie: its endpoints, its `idle_time`, and a decayed fixed-point volume per half-life.

    `snapshot_ages` has the `age` of each `snapshot`: the time from its midpoint to the end of the log.
    """
    ages = snapshot_ages["age"]
    snapshot_index = pl.lit(snapshot_ages["snapshot"].search_sorted(meetings.rows["snapshot"]))
    median_weight = (pl.col("weight") / pl.col("interactions")).quantile(0.5, "lower")
    volume = (pl.col("weight") / median_weight).log1p() * FIXED_POINT_SCALE
    running_totals = {
        name: (volume * pl.lit(0.5 ** (ages / half_life)).gather(snapshot_index)).cast(pl.Int64).cum_sum()
        for name, half_life in HALF_LIVES.items()
    }
    # A tie's meetings are contiguous, so its sum is the increase of the running total since the previous tie's end.
    last_row_indices = meetings.ties["active_snapshots"].cast(pl.Int64).cum_sum() - 1
    ties = (
        meetings.rows.lazy()
        .select(*ENDPOINT_COLUMNS, idle_time=pl.lit(ages).gather(snapshot_index), **running_totals)
        .collect()[last_row_indices]
    )
    return ties.with_columns(pl.col(name) - pl.col(name).shift(fill_value=0) for name in HALF_LIVES)


def predict_recurrence(training_features: pl.DataFrame, labels: pl.Series, features: pl.LazyFrame) -> pl.Series:
    """Fit a model to `training_features` and `labels`, and return its probability for each row of `features`."""
    model = LogisticModel.from_examples(training_features, labels)
    return features.select(recurrence=to_probability(model.log_odds)).collect(engine="streaming").to_series()
