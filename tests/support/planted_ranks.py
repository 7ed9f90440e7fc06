"""Generated logs whose true betweenness ranks are known, and the coverage of `centrality`'s intervals on them."""

import igraph
import numpy as np
import polars as pl

import tieframe as tf

_DAY_SECONDS = 86_400
_START_SECONDS = 1_600_000_000


def generate_ranked_log(node_count, seed, *, events_per_tie=20, burst_size=1, wave_count=None):
    """Return a year of messages on a random graph with lognormal rates, and each node's true range of ranks.

    The truth is the betweenness on the expected weights. A burst has `burst_size` messages on average, within hours.
    With `wave_count`, the log has only that many distinct times.
    """
    rng = np.random.default_rng(seed)
    popularity = rng.lognormal(0, 0.6, node_count)
    pairs = np.sort(rng.choice(node_count, (5 * node_count, 2), p=popularity / popularity.sum()))
    pairs = np.unique(pairs[pairs[:, 0] < pairs[:, 1]], axis=0)
    rates = events_per_tie * rng.lognormal(-0.5, 1, len(pairs))
    graph = igraph.Graph(node_count, pairs.tolist())
    truth = pl.DataFrame({"node": range(node_count), "value": graph.betweenness(weights=1 / np.log1p(rates))})
    ranks = {f"true_{method}": pl.col("value").rank(method, descending=True) for method in ("min", "max")}

    burst_ties = np.repeat(np.arange(len(pairs)), rng.poisson(rates / burst_size))
    sizes = rng.geometric(1 / burst_size, len(burst_ties))
    ties = np.repeat(burst_ties, sizes)
    days = np.repeat(rng.uniform(0, 365, len(burst_ties)), sizes)
    events = pl.DataFrame({"source": pairs[ties, 0], "target": pairs[ties, 1]})
    if wave_count:
        events = events.with_columns(step=(days * wave_count / 365).astype(int)).group_by(pl.all()).len("weight")
    else:
        days += rng.exponential(0.2, len(ties))
        events = events.with_columns(time=(_START_SECONDS + days * _DAY_SECONDS).astype(int))
    return events, truth.select("node", **ranks)


def measure_rank_coverage(events, truth, **options):
    """Return the table `node_centrality` with `is_covered`: whether the interval has the node's true rank.

    Nodes of equal true betweenness have the middle of the ranks that they share.
    """
    nodes = tf.centrality(tf.read(events), **options).node_centrality.cast({"node": pl.Int64}).join(truth, on="node")
    true_rank = (pl.col("true_min") + pl.col("true_max")) / 2
    return nodes.with_columns(is_covered=true_rank.is_between("rank_low", "rank_high"))
