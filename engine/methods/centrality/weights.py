"""The fractional weight of each tie, in total and in blocks of time, and its bootstrap."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tieframe.graphs.graph import Graph
from tieframe.kernels.arrays import FloatArray, is_run_start
from tieframe.methods.centrality import parameters
from tieframe.model.conversations import THREAD_START_COLUMN
from tieframe.model.frames import symmetrize_edges
from tieframe.model.interactions import iter_member_pairs
from tieframe.model.meetings import ENDPOINT_COLUMNS, SORTED_ENDPOINTS, assign_equal_weight_periods
from tieframe.model.network import Network

_START_TIME = pl.coalesce(f"^{THREAD_START_COLUMN}$", "time").to_physical().alias("start")
"""The time that assigns an event to a block. All rows of one span or known thread have the same."""
_PARTNER_COUNT = pl.col("members").list.len() - 1
_MAX_QUANTILE_TIMES = 10_000
"""The block boundaries are found among about this many of the sorted times."""


@dataclass(frozen=True)
class FractionalWeights:
    """The graph of the ties, in which an event of n members adds its weight / (n - 1) to each of its pairs."""

    graph: Graph
    block_weights: Any
    """A SciPy matrix of the weight of each tie (row) in each block of time (column)."""
    variances: FloatArray | None
    """The variance of each weight, if there are too few blocks to resample them. Otherwise None."""

    @staticmethod
    def from_network(network: Network) -> "FractionalWeights":
        """Compute the weights of `network`, whose float sums do not depend on the order or chunking of its events."""
        from scipy.sparse import csr_array

        block_starts = _find_block_starts(network)
        block_count = len(block_starts)
        terms = pl.concat(_iter_weight_terms(network, block_starts), rechunk=True).sort("key", "term")
        keys, term_values = (column.to_numpy() for column in terms)
        cell_starts = np.flatnonzero(is_run_start(keys))
        tie_keys, blocks = np.divmod(keys.take(cell_starts), block_count)
        tie_starts = np.flatnonzero(is_run_start(tie_keys))
        block_weights = csr_array(
            (np.add.reduceat(term_values, cell_starts), blocks.astype(np.int32), np.append(tie_starts, len(blocks))),
            shape=(len(tie_starts), block_count),
        )
        source, target = (codes.astype(np.int32) for codes in np.divmod(tie_keys[tie_starts], network.nodes.height))
        graph = Graph(network.nodes.height, source, target, block_weights.sum(axis=1))
        if block_count >= parameters.MIN_TIME_BLOCKS:
            return FractionalWeights(graph, block_weights, None)
        event_variances = np.add.reduceat(term_values**2, cell_starts.take(tie_starts))
        return FractionalWeights(graph, block_weights, np.maximum(event_variances, _estimate_variances(block_weights)))

    @property
    def resampled_block_count(self) -> int | None:
        """The number of blocks that `resample_weights` reweights, or None if it draws each tie by itself."""
        return self.block_weights.shape[1] if self.variances is None else None

    def resample_weights(self, rng: np.random.Generator) -> FloatArray:
        """Return the tie weights of one resample of the log.

        This is Rubin's Bayesian bootstrap of the blocks: all events of a block get one random factor, so a burst or a
        group event varies as a whole. With too few blocks, a weight is drawn from a gamma distribution instead.
        """
        weights = self.graph.weights
        assert weights is not None
        if self.variances is None:
            block_count = self.block_weights.shape[1]
            resampled = self.block_weights @ (block_count * rng.dirichlet(np.ones(block_count)))
        else:
            resampled = rng.gamma(weights**2 / self.variances, self.variances / weights)
        bounded: FloatArray = np.maximum(resampled, parameters.MIN_RESAMPLED_SHARE * weights)
        return bounded


def _estimate_variances(block_weights: Any) -> FloatArray:
    """Return the variance of each row sum that follows from the row's deviations from the mean profile over time."""
    weights = block_weights.sum(axis=1)
    block_count = block_weights.shape[1]
    shares = block_weights.sum(axis=0) / weights.sum()
    squared_deviations = (
        block_weights.power(2).sum(axis=1) - 2 * weights * (block_weights @ shares) + weights**2 * (shares**2).sum()
    )
    variances: FloatArray = squared_deviations * block_count / max(block_count - 1, 1)
    return variances


def _find_block_starts(network: Network) -> pl.Series:
    """Return the first time of each block. Blocks have about equal numbers of events, and never divide an instant."""
    block_count = parameters.MAX_TIME_BLOCKS
    conversation = network.conversation
    if conversation.length > 1:
        affordable_count = conversation.steps.height // (parameters.CONVERSATIONS_PER_BLOCK * conversation.length)
        block_count = min(max(affordable_count, parameters.MIN_TIME_BLOCKS), block_count)
    times = pl.concat(chunk.select(_START_TIME) for chunk in network.ordinary_network.event_log).to_series().sort()
    runs = times.gather_every(len(times) // _MAX_QUANTILE_TIMES + 1).rle().struct.unnest()
    return runs["value"].filter(assign_equal_weight_periods(runs["len"], block_count).is_first_distinct())


def _iter_weight_terms(network: Network, block_starts: pl.Series) -> Iterator[pl.DataFrame]:
    """Yield chunks with one row per interaction: the `key` of its tie and block, and the `term` that it adds."""
    tie_key = SORTED_ENDPOINTS["source"].cast(pl.Int64) * network.nodes.height + SORTED_ENDPOINTS["target"]
    block = pl.lit(block_starts[1:]).search_sorted(pl.col("start"), side="right")
    for interactions in _iter_sized_interactions(network):
        yield interactions.select(key=tie_key * len(block_starts) + block, term=pl.col("weight") / pl.col("partners"))


def _iter_sized_interactions(network: Network) -> Iterator[pl.DataFrame]:
    """Yield chunks of interactions, with their event's `start`, `weight` and number of `partners` per member."""
    for events in network.ordinary_network.event_log:
        yield from _expand_events(events, network)
    if network.mass_events.is_empty():
        return
    # The input may have divided a mass event into one row per recipient or per pair.
    is_divisible = pl.col("sent") | (_PARTNER_COUNT == 1)
    is_divisible &= pl.lit(network.has_instants)
    yield from _expand_events(network.mass_events.filter(~is_divisible), network)
    divisible_events = network.mass_events.filter(is_divisible)
    if divisible_events.height:
        interactions = pl.concat(_expand_events(divisible_events, network, "time", "snapshot"))
        yield _recount_partners(interactions, network)


def _expand_events(events: pl.DataFrame, network: Network, *columns: str) -> Iterator[pl.DataFrame]:
    """Yield the chunks of `_iter_sized_interactions` for `events`, with their `columns` as well."""
    if events.is_empty():
        return
    weight = pl.col("weight").cast(pl.Float64) if "weight" in events else 1.0
    details = events.select(_START_TIME, *columns, weight=weight, partners=_PARTNER_COUNT)
    for pairs in iter_member_pairs(events, network.limits):
        yield pairs.select(ENDPOINT_COLUMNS).hstack(details[pairs["row"]])


def _recount_partners(interactions: pl.DataFrame, network: Network) -> pl.DataFrame:
    """Set the `partners` of mass interactions to the larger number that either end has in them at that time."""
    moment = ["snapshot"] if network.has_spans else ["time", "snapshot"]
    ends = symmetrize_edges(interactions, *moment)
    partner_counts = ends.select(pl.col("other").n_unique().over("node", *moment)).to_series()
    row_count = interactions.height
    return interactions.with_columns(
        partners=pl.max_horizontal(partner_counts.head(row_count), partner_counts.tail(row_count))
    )
