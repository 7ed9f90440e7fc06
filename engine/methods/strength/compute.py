"""The steps of `strength`: tie measures, significance, recurrence and the backtest."""

import logging
from dataclasses import dataclass

import polars as pl

from tieframe.methods.shared.null_test import run_null_test
from tieframe.methods.shared.options import TiesOptions
from tieframe.methods.shared.prediction.metrics import build_calibration_table
from tieframe.methods.shared.prediction.parameters import (
    BACKTEST_HOLDOUT_FRACTION,
    HOLDOUT_FRACTION,
    MIN_EXAMPLES_PER_CLASS,
)
from tieframe.methods.shared.tie_measures import (
    add_strength_rank,
    align_ties,
    collect_directed_interactions,
    compute_tie_measures,
    compute_tie_significance,
)
from tieframe.methods.strength import parameters
from tieframe.methods.strength.backtest import build_backtest_table
from tieframe.methods.strength.outputs import SIGNIFICANCE_LEVEL, BacktestMetadata, StrengthMetadata, StrengthTable
from tieframe.methods.strength.recurrence import (
    TemporalSplit,
    build_features,
    estimate_recurrence_rate,
    predict_recurrence,
)
from tieframe.model.interactions import iter_interactions
from tieframe.model.meetings import ENDPOINT_COLUMNS, SORTED_ENDPOINTS
from tieframe.model.method_result import MethodResult, ResultTables
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable
from tieframe.runtime.progress import track_stage

logger = logging.getLogger(__name__)

_TOTAL_COLUMNS = ("interactions", "weight", "forward_share", "first_snapshot", "last_snapshot", "active_snapshots")
"""The columns that describe all events of a tie. The others are computed from its ordinary events."""
_OUTPUT_COLUMNS = (
    *ENDPOINT_COLUMNS,
    *_TOTAL_COLUMNS,
    *("encounters", "expected_snapshots", "p_value", "q_value", "strength", "recurrence", "volume", "share", "circle"),
)
_MASS_ONLY_MEASURES = {"strength": 0, "volume": 0, "share": 0, "circle": 0}
"""The measures of a tie that has only mass events."""

# Progress weights: each stage's typical fraction of the time of the method,
_MEASURES_WEIGHT = 0.2
_SIGNIFICANCE_WEIGHT = 0.15
_RECURRENCE_WEIGHT = 0.3
_BACKTEST_WEIGHT = 0.35
# and of the stage that contains it.
_EXAMPLE_MEASURES_WEIGHT = 0.4
_NULL_TEST_WEIGHT = 0.5


@dataclass(frozen=True)
class _Examples:
    """The examples of a temporal split, described by its training meetings alone. Each table has a row per example."""

    measures: pl.DataFrame
    features: pl.DataFrame


def compute_strength(network: Network, options: TiesOptions) -> MethodResult[StrengthMetadata]:
    """Compute each tie's strength, significance and recurrence, and backtest them on the last quarter of the log."""
    ordinary_network = network.ordinary_network
    meetings = ordinary_network.encoded_meetings
    directed_interactions = collect_directed_interactions(ordinary_network)
    with track_stage("measures", _MEASURES_WEIGHT):
        ties = add_strength_rank(meetings, compute_tie_measures(meetings, directed_interactions))
    with track_stage("significance", _SIGNIFICANCE_WEIGHT):
        significance = compute_tie_significance(network, network.encoded_meetings)

    split = TemporalSplit.from_meetings(
        meetings, HOLDOUT_FRACTION, options.randomness.seed, has_spans=network.has_spans
    )
    logger.info("Holding out the last %d snapshots for recurrence", meetings.snapshot_count - split.cutoff_snapshot)
    if split.is_usable:
        time_unit = split.holdout_interaction_count
        with track_stage("recurrence", _RECURRENCE_WEIGHT):
            examples = _build_examples(split, directed_interactions, time_unit)
            recurrence = predict_recurrence(
                examples.features, split.recurrence_labels, build_features(meetings, ties, time_unit)
            )
        with track_stage("backtest", _BACKTEST_WEIGHT):
            scores = _compute_backtest_scores(ordinary_network, options, split, examples, directed_interactions)
        reason = None if "recurrence" in scores else _format_short_log_reason("its third quarter")
    else:
        recurrence = pl.Series(dtype=pl.Float64).clear(len(meetings))
        scores = {}
        reason = _format_short_log_reason("its last quarter")
    if not network.provenance.schema.has_time:
        reason = "the input has no time"
        significance = significance.with_columns(
            pl.lit(None, significance[name].dtype).alias(name) for name in ("expected_snapshots", "p_value", "q_value")
        )

    ties = ties.with_columns(recurrence=recurrence)
    if not network.mass_events.is_empty():
        ties = _add_mass_events(network, ties, split)
    if network.has_spans:
        ties = ties.with_columns(_count_collapsed_interactions(network))
    ties = ties.hstack(significance).select(_OUTPUT_COLUMNS)
    tables: ResultTables = {
        StrengthTable.TIE_STRENGTH: ChunkedTable.from_slices(ties, network.limits.batch_rows).map_chunks(
            lambda chunk: _decode_ties(network, chunk)
        ),
        StrengthTable.BACKTEST: build_backtest_table(scores, split.recurrence_labels, reason),
    }
    if "recurrence" in scores:
        calibration = build_calibration_table(scores["recurrence"], split.recurrence_labels)
        tables[StrengthTable.RECURRENCE_CALIBRATION] = calibration.rename({"observed": "met_again", "examples": "ties"})
    metadata = StrengthMetadata(
        ties=ties.height,
        significant=int((ties["q_value"] < SIGNIFICANCE_LEVEL).sum()),
        one_sided=_count_one_sided_ties(ties),
        horizon=meetings.snapshot_count - split.cutoff_snapshot if split.is_usable else None,
        backtest=_build_backtest_metadata(network, split) if split.is_usable else None,
        reason=reason,
        strongest=tuple(_select_strongest_ties(network, ties).select(*ENDPOINT_COLUMNS, "interactions").rows()),
        mass_only_ties=ties.height - len(meetings),
    )
    return MethodResult(metadata, tables)


def _add_mass_events(network: Network, ordinary_ties: pl.DataFrame, split: TemporalSplit) -> pl.DataFrame:
    """Expand `ordinary_ties` to all ties of `network`, and include the mass events in `_TOTAL_COLUMNS`."""
    meetings = network.encoded_meetings
    ties = align_ties(ordinary_ties, meetings, _MASS_ONLY_MEASURES)
    if split.is_usable:
        mass_only_meetings = meetings.filter_ties(ties["recurrence"].is_null())
        prior = ordinary_ties.select(pl.median("recurrence")).item()
        rate = estimate_recurrence_rate(mass_only_meetings, split.cutoff_snapshot, prior, has_spans=network.has_spans)
        ties = ties.with_columns(pl.col("recurrence").fill_null(rate))
    mass_interactions = iter_interactions(network.mass_events, network.limits)
    mass_pairs = pl.concat(batch.select(**SORTED_ENDPOINTS) for batch in mass_interactions)
    indices = meetings.ties.with_row_index().join(mass_pairs, on=ENDPOINT_COLUMNS, how="semi")["index"]
    has_mass_event = pl.repeat(False, len(meetings), eager=True).scatter(indices, True)
    totals = compute_tie_measures(meetings.filter_ties(has_mass_event), collect_directed_interactions(network))
    return ties.update(totals.select(*ENDPOINT_COLUMNS, *_TOTAL_COLUMNS), on=ENDPOINT_COLUMNS, maintain_order="left")


def _count_collapsed_interactions(network: Network) -> pl.Series:
    """Return each tie's number of `interactions`, in which a span counts once however many snapshots it overlaps."""
    rows = network.collapsed_network.encoded_meetings.rows
    counts = rows.group_by(ENDPOINT_COLUMNS, maintain_order=True).agg(pl.col("interactions").cast(pl.Int64).sum())
    return align_ties(counts, network.encoded_meetings, {"interactions": 1})["interactions"]


def _build_examples(split: TemporalSplit, directed_interactions: pl.DataFrame, time_unit: int) -> _Examples:
    """Compute the measures and the features of the examples of `split`. `time_unit` is a number of interactions."""
    training_interactions = directed_interactions.filter(pl.col("snapshot") < split.cutoff_snapshot)
    with track_stage("", _EXAMPLE_MEASURES_WEIGHT):
        measures = compute_tie_measures(split.training_meetings, training_interactions, split.example_indices)
    features = build_features(split.training_meetings, measures, time_unit, split.example_indices)
    return _Examples(measures, features.collect())


def _compute_backtest_scores(
    network: Network,
    options: TiesOptions,
    split: TemporalSplit,
    examples: _Examples,
    directed_interactions: pl.DataFrame,
) -> dict[str, pl.Series]:
    """Score the examples of `split` from its training meetings alone.

    Returns:
        The scores by name, where a higher score predicts meeting again. `recurrence` is absent if the training
        meetings are too few to fit a model.
    """
    with track_stage("", _NULL_TEST_WEIGHT):
        classes = run_null_test(network, split.training_meetings, options).classify_ties(options.resolved_p_rand)[
            "class"
        ]
    scores = {
        "class": -classes[split.example_indices],
        "count": examples.measures["interactions"],
        "persistence": examples.measures["active_snapshots"],
        "strength": examples.measures["raw_strength"],  # It orders ties as its rank does.
    }
    # The backtest's model is fitted on the third quarter, so that it has not seen the quarter that it is scored on.
    inner_split = TemporalSplit.from_meetings(
        split.training_meetings,
        BACKTEST_HOLDOUT_FRACTION,
        options.randomness.seed,
        has_spans=network.has_spans,
    )
    if inner_split.is_usable:
        inner_examples = _build_examples(inner_split, directed_interactions, split.holdout_interaction_count)
        scores["recurrence"] = predict_recurrence(
            inner_examples.features, inner_split.recurrence_labels, examples.features.lazy()
        )
    return scores


def _format_short_log_reason(period: str) -> str:
    """Return the reason why no model was fitted on `period`, as `run.json` and `backtest` store it."""
    return (
        f"the log is too short: a fit needs {MIN_EXAMPLES_PER_CLASS} ties that met again in {period} and "
        "as many that did not"
    )


def _build_backtest_metadata(network: Network, split: TemporalSplit) -> BacktestMetadata:
    """Describe the held-out period and the examples of `split`."""
    cutoff = network.decode_snapshots(pl.Series([split.cutoff_snapshot]))[0]
    return BacktestMetadata(
        since=cutoff if isinstance(cutoff, int) else cutoff.isoformat(" "),
        ties=len(split.example_indices),
        met_again=int(split.recurrence_labels.sum()),
    )


def _decode_ties(network: Network, ties: pl.DataFrame) -> pl.DataFrame:
    """Replace node codes by ids, and snapshot numbers by their start."""
    snapshots = [network.decode_snapshots(ties[name]) for name in ("first_snapshot", "last_snapshot")]
    return network.decode_pairs(ties.with_columns(snapshots))


def _select_strongest_ties(network: Network, ties: pl.DataFrame) -> pl.DataFrame:
    """Return the strongest ties, decoded and in descending order. The ranks of the node ids order equal ties."""
    node_ranks = [network.node_rank.gather(ties[endpoint]) for endpoint in ENDPOINT_COLUMNS]
    candidates = ties.select(
        *ENDPOINT_COLUMNS,
        "strength",
        "interactions",
        max_node_rank=pl.max_horizontal(node_ranks),
        min_node_rank=pl.min_horizontal(node_ranks),
    )
    sort_keys = ["strength", "interactions", "max_node_rank", "min_node_rank"]
    strongest = candidates.top_k(parameters.STRONGEST_TIE_COUNT, by=sort_keys)
    return network.decode_pairs(strongest.sort(sort_keys, descending=True))


def _count_one_sided_ties(ties: pl.DataFrame) -> int | None:
    """Count the frequent ties whose weight goes almost entirely one way. Return None if no tie goes both ways."""
    forward_share = ties["forward_share"]
    if not forward_share.is_between(0, 1, closed="none").any():
        return None
    is_frequent = ties["interactions"] >= parameters.MIN_ONE_SIDED_INTERACTIONS
    is_two_sided = forward_share.is_between(*parameters.TWO_SIDED_FORWARD_SHARES, closed="none")
    return int((is_frequent & ~is_two_sided).sum())
