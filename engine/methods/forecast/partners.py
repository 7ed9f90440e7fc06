"""The forecast of new partners: the examples of a period, and each node's likeliest partners under a model."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import polars as pl

from tieframe.kernels.arrays import IntArray, compute_offsets, concatenate_ranges, factorize_keys, find_runs, to_lists
from tieframe.kernels.logistic import count_log_odds, find_intercept_shift
from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.kernels.walks import rank_within_rows
from tieframe.methods.forecast import parameters
from tieframe.methods.forecast.candidates import CandidateGraph
from tieframe.methods.forecast.features import PairScorer, compute_pair_features
from tieframe.methods.forecast.fitting import Examples, fit_model, select_features
from tieframe.methods.forecast.outputs import MODEL_SCORE
from tieframe.methods.shared.prediction.model import LogisticModel, to_probability
from tieframe.runtime.executor import map_shards
from tieframe.runtime.limits import ResourceLimits

InputsT = TypeVar("InputsT")
ResultT = TypeVar("ResultT")

SIMPLE_SCORE_FEATURES = {
    "adamic_adar": "adamic_adar",
    "preferential_attachment": "degree",
    "recent_activity": "activity_short",
}
"""The pair feature that orders pairs as each simple score does."""
SCORE_NAMES = (MODEL_SCORE, *SIMPLE_SCORE_FEATURES)
_CORE_FEATURES = (
    "adamic_adar",
    "walk_long_lift",
    "walk_three_hops_lift",
    "similarity",
    "activity_short",
    "partners_short",
    "new_partners_short",
    "idle_time",
)
"""The features of a model that has few examples."""
_UNFITTED_MODEL = LogisticModel(0, {"adamic_adar": 1, "activity_short": 0.001})
"""Orders the partners if no model can be fitted: by Adamic-Adar, and then by recent activity."""
_REASONS = pl.Enum(["shared partners", "three hops apart", "activity"])


def map_blocks(
    limits: ResourceLimits, task: Callable[[InputsT, IntArray], ResultT], inputs: InputsT, blocks: Sequence[IntArray]
) -> Iterator[ResultT]:
    """Yield `task(inputs, sources)` for each of `blocks`, which come from `CandidateGraph.split_into_blocks`."""
    return map_shards(limits, task, inputs, blocks, task_bytes=parameters.BLOCK_PATHS * parameters.BYTES_PER_PATH)


def list_outcome_keys(graph: CandidateGraph, new_ties: pl.DataFrame, sources: IntArray) -> IntArray:
    """Return the keys of the rows of `new_ties`, a result of `History.index_pairs`, whose `node` is in `sources`."""
    ties = new_ties.filter(pl.col("node").is_in(pl.Series(sources).cast(pl.Int32).implode()))
    keys: IntArray = np.searchsorted(sources, ties["node"].to_numpy()) * graph.node_count + ties["other"].to_numpy()
    return keys


def mark_keys(pairs: pl.DataFrame, keys: IntArray) -> pl.Series:
    """Return whether the `key` of each of `pairs` is in `keys`."""
    return pairs["key"].is_in(pl.Series(keys, dtype=pl.Int64).implode())


def _label_candidates(inputs: tuple[CandidateGraph, pl.DataFrame], sources: IntArray) -> pl.DataFrame:
    """Return the candidates of `sources`, each with a `label` that says whether it is among the new ties."""
    graph, new_ties = inputs
    pairs = graph.build_pairs(sources)
    return pairs.with_columns(label=mark_keys(pairs, list_outcome_keys(graph, new_ties, sources))).drop("key", "row")


def _sample_examples(labels: pl.Series, seed: int) -> IntArray:
    """Return the ascending indices of all examples, or of a sample of each class that has too many."""
    rng = create_rng(seed, RandomStream.FORECAST_EXAMPLES)
    samples = []
    for label, max_count in ((True, parameters.MAX_POSITIVE_EXAMPLES), (False, parameters.MAX_NEGATIVE_EXAMPLES)):
        indices = np.flatnonzero(labels.to_numpy() == label)
        samples.append(rng.choice(indices, min(len(indices), max_count), replace=False))
    return np.sort(np.concatenate(samples))


def build_examples(
    graph: CandidateGraph, new_ties: pl.DataFrame, length: float, seed: int, limits: ResourceLimits
) -> Examples:
    """Return the examples of the period that follows `graph`, has `new_ties`, and lasts `length` horizons."""
    sources = graph.sample_nodes
    pairs = pl.concat(map_blocks(limits, _label_candidates, (graph, new_ties), graph.split_into_blocks(sources)))
    outcome_count = int(pairs["label"].sum()) * len(graph.history.recent_nodes) / len(sources) / length
    pairs = pairs[_sample_examples(pairs["label"], seed)].rechunk()
    return Examples(compute_pair_features(graph, pairs), pairs["label"], outcome_count)


def fit_partner_model(periods: Sequence[Examples], score: str) -> LogisticModel:
    """Fit the model, or a simple score alone, to the examples of `periods`."""
    if score == MODEL_SCORE:
        features = select_features(periods, _CORE_FEATURES, parameters.MIN_FULL_PARTNER_EXAMPLES)
        return fit_model(periods, features, parameters.SHRINKAGE)
    return fit_model(periods, [SIMPLE_SCORE_FEATURES[score]])


def extrapolate_outcome_count(periods: Sequence[Examples]) -> float:
    """Return the number of new partners that is expected among all candidates in the period after `periods`.

    A fit tells pairs apart, but misjudges this level in a longer log. A decline is continued, as the nodes of a closed
    population run out of strangers. A rise is not.
    """
    count = periods[-1].outcome_count
    if len(periods) < 2 or periods[-2].outcome_count <= count:
        return count
    return float(count * max(count / periods[-2].outcome_count, parameters.MIN_TREND_RATIO) ** parameters.TREND_DAMPING)


def _select_partners(scorer: PairScorer, sources: IntArray) -> tuple[pl.DataFrame, IntArray]:
    """Return the best candidates of each of `sources` with their reasons, and the histogram of all log-odds."""
    pairs = scorer.graph.build_pairs(sources)
    log_odds = scorer.compute_log_odds(pairs)
    indices = rank_within_rows(pairs["row"].to_numpy(), log_odds, parameters.PARTNER_COUNT)
    best = pairs.select("source", "target", "walk_three_hops")[indices]
    pair_indices, shared_nodes = scorer.graph.adjacency.find_common_neighbors(
        best["source"].to_numpy(), best["target"].to_numpy()
    )
    counts = np.bincount(pair_indices, minlength=best.height)
    shown_counts = np.minimum(counts, parameters.SHOWN_SHARED_PARTNER_COUNT)
    shown_nodes = shared_nodes[concatenate_ranges(compute_offsets(counts)[:-1], shown_counts)]
    reason_indices = np.select([counts > 0, best["walk_three_hops"].to_numpy() > 0], [0, 1], 2)
    partners = best.select(
        pl.col("source", "target").cast(pl.Int32),
        log_odds=log_odds[indices],
        reason=_REASONS.categories.cast(_REASONS).gather(reason_indices),
        shared_partner_count=counts.astype(np.int32),
        shared_partners=to_lists(scorer.graph.history.node_codes[shown_nodes], shown_counts),
    )
    return partners, count_log_odds(log_odds)


def forecast_partners(
    graph: CandidateGraph, periods: Sequence[Examples], score: str | None, limits: ResourceLimits
) -> pl.DataFrame:
    """Return the rows of `tie_forecast` in node codes, by `score` as fitted to `periods`.

    If `score` is None, the probabilities are null.
    """
    model = fit_partner_model(periods, score) if score else _UNFITTED_MODEL
    sources = graph.history.recent_nodes
    blocks = []
    histogram = count_log_odds(np.zeros(0))
    scorer = PairScorer.from_model(graph, model)
    for block, block_histogram in map_blocks(limits, _select_partners, scorer, graph.split_into_blocks(sources)):
        blocks.append(block)
        histogram += block_histogram
    partners = _average_mutual_pairs(pl.concat(blocks), graph.node_count)
    probability = pl.lit(None, pl.Float64)
    if score:
        shift = find_intercept_shift(histogram, extrapolate_outcome_count(periods))
        probability = to_probability(pl.col("log_odds") + shift).round_sig_figs(parameters.PROBABILITY_DIGITS)
    codes = pl.Series(graph.history.node_codes)
    partners = partners.with_columns(source=codes.gather(partners["source"]), target=codes.gather(partners["target"]))
    partners = partners.sort("source", "log_odds", descending=[False, True], maintain_order=True)
    _, list_lengths = find_runs(partners["source"].to_numpy())
    return partners.select(
        "source",
        "target",
        pl.Series("rank", concatenate_ranges(np.ones_like(list_lengths), list_lengths), pl.Int32),
        probability.alias("probability"),
        "reason",
        "shared_partner_count",
        "shared_partners",
    )


def _average_mutual_pairs(partners: pl.DataFrame, node_count: int) -> pl.DataFrame:
    """Give a pair that is listed for both of its ends one `log_odds`. The walks from the two ends differ slightly."""
    sources = partners["source"].to_numpy().astype(np.int64)
    targets = partners["target"].to_numpy()
    _, codes = factorize_keys(np.minimum(sources, targets) * node_count + np.maximum(sources, targets))
    means = np.bincount(codes, partners["log_odds"].to_numpy()) / np.bincount(codes)
    return partners.with_columns(log_odds=means[codes])
