"""Find the attributes that distinguish a community's events."""

import polars as pl

from tieframe.kernels.arrays import flatten_lists
from tieframe.methods.shared.partitioning import parameters
from tieframe.model.network import Network


def extract_topics(network: Network, events: pl.DataFrame) -> pl.DataFrame:
    """Extract the distinctive attributes of each community.

    Args:
        network: The source of the vocabulary and of the attribute counts over all events.
        events: One row per event and `community` that it counts for, with its `attributes`.

    Returns:
        One row per `community` that has a topic: its `topics`, most distinctive first.
    """
    events = events.select("community", "attributes", event_count=pl.len().over("community"))
    return _rank_topics(network, events.explode("attributes").drop_nulls()).group_by("community").agg(topics="word")


def _rank_topics(network: Network, uses: pl.DataFrame) -> pl.DataFrame:
    """Rank each community's attributes by Dunning's G statistic against all other events.

    G = 2 (N H(p) - n H(p_in) - (N - n) H(p_out)), where H is the binary entropy, the community has n of the N events,
    and p, p_in and p_out are the attribute's rates overall, inside the community and outside it.

    Returns:
        Up to `MAX_TOPICS` rows per `community`, by descending G: `attributes`, `word`, `use_count` and `rank`, from 0.
    """
    chunk_counts = network.event_log.map_chunks(lambda chunk: flatten_lists(chunk["attributes"]).value_counts())
    total_counts = chunk_counts.collect().group_by("attributes").agg(total_use_count=pl.sum("count"))
    use_count = pl.col("use_count")
    event_count = pl.col("event_count")
    candidates = uses.group_by("community", "event_count", "attributes").len("use_count")
    candidates = candidates.filter((use_count > 1) | (event_count <= parameters.MAX_EVENTS_FOR_SINGLE_USE_TOPIC))
    candidates = candidates.join(total_counts, on="attributes")

    total_event_count = network.event_log.row_count
    outside_event_count = total_event_count - event_count.cast(pl.Int64)
    inside_rate = use_count / event_count
    outside_rate = (pl.col("total_use_count") - use_count) / outside_event_count
    g_statistic = 2 * (
        total_event_count * _compute_binary_entropy(pl.col("total_use_count") / total_event_count)
        - event_count * _compute_binary_entropy(inside_rate)
        - outside_event_count * _compute_binary_entropy(outside_rate)
    )
    # A common attribute cannot reach the lift, so halfway from its outside rate to 1 is also sufficient.
    min_rate = pl.min_horizontal(parameters.MIN_TOPIC_LIFT * outside_rate, (1 + outside_rate) / 2)
    topics = (
        candidates.filter(inside_rate >= min_rate)
        .with_columns(g_statistic=g_statistic.round(parameters.G_STATISTIC_DECIMALS))
        .filter(pl.col("g_statistic") >= parameters.MIN_G_STATISTIC)
    )
    return (
        topics.with_columns(word=network.vocabulary.gather(topics["attributes"]))
        .sort("g_statistic", "word", descending=[True, False])
        .with_columns(rank=pl.int_range(pl.len()).over("community"))
        .filter(pl.col("rank") < parameters.MAX_TOPICS)
    )


def _compute_binary_entropy(probability: pl.Expr) -> pl.Expr:
    """Return the entropy of a Bernoulli variable, in nats."""
    return (-probability * probability.log() - (1 - probability) * (-probability).log1p()).fill_nan(0)
