"""The backtest of new partners: the model and three simple scores, on all pairs that had no tie at the cutoff.

Those pairs are too many to list. The model's candidates, each simple score's best pairs and all new ties are scored in
full. The others are represented by a weighted random sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tieframe.kernels.arrays import FloatArray, IntArray, factorize_keys, get_segment_ids
from tieframe.kernels.logistic import count_log_odds, find_intercept_shift
from tieframe.kernels.walks import rank_within_rows, sum_by_index
from tieframe.methods.forecast import parameters
from tieframe.methods.forecast.candidates import CandidateGraph
from tieframe.methods.forecast.evaluation import Backtest, Metrics
from tieframe.methods.forecast.features import PairScorer
from tieframe.methods.forecast.fitting import Examples, can_fit_model
from tieframe.methods.forecast.outputs import MODEL_SCORE
from tieframe.methods.forecast.partners import (
    extrapolate_outcome_count,
    fit_partner_model,
    list_outcome_keys,
    map_blocks,
    mark_keys,
)
from tieframe.methods.shared.prediction.metrics import (
    build_calibration_table,
    compute_auc_and_average_precision,
    has_enough_examples,
)
from tieframe.methods.shared.prediction.model import to_probability
from tieframe.methods.shared.prediction.parameters import CALIBRATION_BIN_COUNT
from tieframe.runtime.limits import ResourceLimits

_SCORE_DECIMALS = 3
"""Rounding merges nearly equal scores into one threshold, which makes the metrics cheap."""
_ACTIVITY_SCORES = ("preferential_attachment", "recent_activity")
"""The scores that know how active two nodes are, and nothing about their position in the network."""


@dataclass(frozen=True)
class _BacktestInputs:
    """What the tasks of a backtest share."""

    graph: CandidateGraph
    scorer: PairScorer | None
    """None if no model could be fitted."""
    new_ties: pl.DataFrame
    node_scores: dict[str, FloatArray]
    """For each of `_ACTIVITY_SCORES`, the term that a node adds to the score of a pair."""
    node_orders: list[IntArray]
    """The nodes in descending order of each of `node_scores`."""


@dataclass(frozen=True)
class _BlockScores:
    """The backtest of one block of nodes."""

    pairs: pl.DataFrame
    """One row per scored pair: its `label`, its `weight`, and a column per score."""
    recalls: pl.DataFrame
    """One row per node that had a new partner, with the recall of each score."""
    listed_pairs: pl.DataFrame
    """The `log_odds` and the `label` of the pairs that the model lists."""
    histogram: IntArray
    """The log-odds of all of the model's candidates."""


def run_backtest(
    graph: CandidateGraph, earlier_periods: Sequence[Examples], new_ties: pl.DataFrame, limits: ResourceLimits
) -> Backtest:
    """Score pairs by `graph` and a model of `earlier_periods` alone, against the `new_ties` of the next period."""
    scorer = None
    if can_fit_model(earlier_periods):
        scorer = PairScorer.from_model(graph, fit_partner_model(earlier_periods, MODEL_SCORE))
    degrees = graph.adjacency.degrees
    activity = graph.history.node_features["activity_short"].to_numpy()
    node_scores = dict(zip(_ACTIVITY_SCORES, (np.log(degrees), activity), strict=True))
    node_orders = [np.argsort(-scores, kind="stable") for scores in node_scores.values()]
    inputs = _BacktestInputs(graph, scorer, new_ties, node_scores, node_orders)

    path_counts = np.bincount(get_segment_ids(degrees), graph.expanded_degrees[graph.adjacency.neighbors]).astype(
        np.int64
    )
    sources = graph.sample_nodes
    sources = sources[: np.searchsorted(np.cumsum(path_counts[sources]), parameters.MAX_BASELINE_PATHS) + 1]
    blocks = list(map_blocks(limits, _score_block, inputs, graph.split_into_blocks(sources, path_counts[sources] // 4)))
    pairs = pl.concat(block.pairs for block in blocks)
    outcome_count = int(pairs["label"].sum())
    if not has_enough_examples(pairs["label"]):
        return Backtest(tested_nodes=len(sources), outcomes=outcome_count)

    recalls = pl.concat(block.recalls for block in blocks)
    metrics = {
        name: Metrics(
            *compute_auc_and_average_precision(pairs[name], pairs["label"], pairs["weight"]),
            recall_at_10=float(recalls[name].to_numpy().mean()),
        )
        for name in recalls.columns
    }
    calibration = None
    if scorer:
        histogram = np.sum([block.histogram for block in blocks], axis=0)
        sample_fraction = len(sources) / len(graph.history.recent_nodes)
        shift = find_intercept_shift(histogram, extrapolate_outcome_count(earlier_periods) * sample_fraction)
        calibration = _build_calibration(pl.concat(block.listed_pairs for block in blocks), shift)
    backtest = Backtest(metrics, calibration, tested_nodes=len(sources), outcomes=outcome_count)
    return replace(backtest, has_skill=scorer is not None and _has_skill(recalls, backtest.select_score()))


def _has_skill(recalls: pl.DataFrame, score: str) -> bool:
    """Return whether a paired test over the nodes finds the recall of `score` above that of both activity scores."""
    gains = [(recalls[score] - recalls[name]).to_numpy() for name in _ACTIVITY_SCORES]
    return all(gain.mean() * np.sqrt(len(gain) - 1) > parameters.MIN_SKILL_Z_SCORE * gain.std() for gain in gains)


def _build_calibration(listed_pairs: pl.DataFrame, shift: float) -> pl.DataFrame:
    """Return the calibration of `listed_pairs` in bins of equal counts, as most of their probabilities are small."""
    pairs = listed_pairs.select(
        "label",
        probability=to_probability(pl.col("log_odds").cast(pl.Float64) + shift),
        bin=(pl.col("log_odds").rank("min").cast(pl.Int64) - 1) * CALIBRATION_BIN_COUNT // pl.len(),
    )
    return build_calibration_table(pairs["probability"], pairs["label"], pairs["bin"])


def _compute_adamic_adar(graph: CandidateGraph, sources: IntArray) -> tuple[IntArray, FloatArray]:
    """Return the ascending keys of the pairs that `sources` have a shared partner with, and their scores."""
    adjacency = graph.adjacency
    rows, first_edges = adjacency.expand_nodes(sources, graph.node_count)
    partners = adjacency.neighbors[first_edges]
    steps, second_edges = adjacency.expand_nodes(partners, graph.expanded_degrees[partners])
    keys, codes = factorize_keys((rows * graph.node_count)[steps] + adjacency.neighbors[second_edges])
    return keys, sum_by_index(codes, graph.adamic_adar_weights[partners][steps], len(keys))


def _score_block(inputs: _BacktestInputs, sources: IntArray) -> _BlockScores:
    """Score the pairs of `sources` by the model and by each simple score."""
    graph = inputs.graph
    node_count = graph.node_count
    two_hop_keys, adamic_adar = _compute_adamic_adar(graph, sources)
    # A node's partners may lead each list, so it is longer by their number.
    list_lengths = parameters.BASELINE_PAIR_COUNT + graph.adjacency.degrees[sources]
    best_keys = [graph.list_leading_keys(sources, order, list_lengths) for order in inputs.node_orders]
    best_keys.append(two_hop_keys[rank_within_rows(two_hop_keys // node_count, adamic_adar, list_lengths)])
    proposed_keys = np.concatenate(best_keys)
    outcome_keys = list_outcome_keys(graph, inputs.new_ties, sources)
    # Nodes are in a random order, so every `stride`-th one is a random sample.
    stride = -(-node_count // parameters.CONTROL_PAIR_COUNT)
    control_targets = (sources % stride)[:, None] + stride * np.arange(parameters.CONTROL_PAIR_COUNT)
    control_keys = (np.arange(len(sources))[:, None] * node_count + control_targets)[control_targets < node_count]

    pairs = graph.build_pairs(sources, np.concatenate([proposed_keys, outcome_keys, control_keys]))
    keys, rows, targets, is_candidate = (pairs[name].to_numpy() for name in ("key", "row", "target", "is_candidate"))
    labels = mark_keys(pairs, outcome_keys).to_numpy()
    is_proposed = is_candidate | mark_keys(pairs, proposed_keys).to_numpy()
    scores = {name: values[sources[rows]] + values[targets] for name, values in inputs.node_scores.items()}
    indices = np.searchsorted(two_hop_keys, keys)
    scores["adamic_adar"] = np.where(
        np.append(two_hop_keys, -1)[indices] == keys, np.append(adamic_adar, 0)[indices], 0
    )
    if inputs.scorer:
        scores[MODEL_SCORE] = inputs.scorer.compute_log_odds(pairs)

    outcome_counts = np.bincount(rows[labels], minlength=len(sources))
    recalls = {}
    lists = {}
    for name, values in scores.items():
        # A pair that is here only because it became a tie must not be listed.
        eligible = np.flatnonzero(is_candidate if name == MODEL_SCORE else is_proposed)
        lists[name] = eligible[rank_within_rows(rows[eligible], values[eligible], parameters.PARTNER_COUNT)]
        hit_counts = np.bincount(rows[lists[name]], labels[lists[name]], len(sources))
        recalls[name] = hit_counts[outcome_counts > 0] / outcome_counts[outcome_counts > 0]
    log_odds = scores.get(MODEL_SCORE, np.zeros(len(keys)))
    listed = lists.get(MODEL_SCORE, keys[:0])
    rounded_scores = {name: values.round(_SCORE_DECIMALS).astype(np.float32) for name, values in scores.items()}
    return _BlockScores(
        pairs=pl.DataFrame({"label": labels, "weight": np.where(is_proposed | labels, 1, stride), **rounded_scores}),
        recalls=pl.DataFrame(recalls),
        listed_pairs=pl.DataFrame({"log_odds": log_odds[listed], "label": labels[listed]}),
        histogram=count_log_odds(log_odds[is_candidate]),
    )
