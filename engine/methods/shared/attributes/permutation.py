"""The null model of roles: attribute sets are shuffled among the events (section 5.2 of Silva et al.)."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.methods.shared.attributes.classification import RoleClassification, classify_roles
from tieframe.methods.shared.attributes.parameters import EXCLUSION_SHUFFLE_COUNT
from tieframe.methods.shared.attributes.sharding import AttributedEvents
from tieframe.methods.shared.options import RolesOptions
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable
from tieframe.runtime.progress import track_stage


def iter_shuffled_events(events: AttributedEvents, seed: int, shuffle_count: int) -> Iterator[AttributedEvents]:
    """Yield copies of `events` whose interaction events have swapped attribute sets. One-member events keep theirs."""
    for shuffle_index in range(shuffle_count):
        rng = create_rng(seed, RandomStream.ATTRIBUTE_SHUFFLE, shuffle_index)
        yield AttributedEvents(_shuffle_attributes(events.interaction_events, rng), events.singleton_events)


def _shuffle_attributes(events: ChunkedTable, rng: np.random.Generator) -> ChunkedTable:
    """Return `events` with the column `attributes` permuted across all chunks."""
    attribute_sets = pl.concat(chunk["attributes"] for chunk in events).rechunk()
    permutation = rng.permutation(len(attribute_sets))

    def iter_chunks() -> Iterator[pl.DataFrame]:
        """Yield each chunk with its slice of the permuted attribute sets."""
        offset = 0
        for chunk in events:
            yield chunk.with_columns(attribute_sets.gather(permutation[offset : offset + chunk.height]))
            offset += chunk.height

    return ChunkedTable(iter_chunks)


def build_filtered_events(
    network: Network, options: RolesOptions, null_relevance: pl.DataFrame | None
) -> AttributedEvents:
    """Return the events of `network`, without the attributes that a table of `compute_null_relevance` excludes."""
    events = AttributedEvents.from_network(network, options)
    if null_relevance is None:
        return events
    excluded_names = null_relevance.filter("excluded")["attribute"]
    excluded_codes = network.vocabulary.is_in(excluded_names.implode()).arg_true().cast(pl.Int32)
    retained_attributes = pl.col("attributes").list.filter(~pl.element().is_in(excluded_codes.implode()))
    return events.map_chunks(lambda chunk: chunk.with_columns(retained_attributes))


def compute_null_relevance(network: Network, options: RolesOptions, observed_roles: RoleClassification) -> pl.DataFrame:
    """Measure how often shuffling makes each attribute relevant.

    Only a node that is active in several snapshots can have a relevant attribute, so each such node in each shuffle is
    one trial.

    Returns:
        The table `attribute_chance`: one row per `attribute` that is ever relevant, by descending `relevant_by_chance`.
        `relevant_to` counts the nodes in `observed_roles`, and `relevant_by_chance` is the mean count per shuffle.
        `chance_rate` is the share of the trials. `excluded` is whether that share is significantly above alpha, by the
        `p_value` of a one-sided binomial test at the level alpha.
    """
    from scipy.special import bdtrc

    alpha = options.significance.alpha
    shuffle_count = options.shuffles or EXCLUSION_SHUFFLE_COUNT
    unfiltered_options = RolesOptions.from_mapping(options.to_dict() | {"min_activity": 1})
    observed_counts = _count_relevant_nodes(network, observed_roles)
    null_counts = 0 * observed_counts
    trial_count = 0
    events = AttributedEvents.from_network(network, options)
    for shuffled_events in iter_shuffled_events(events, options.randomness.seed, shuffle_count):
        with track_stage("shuffling attributes", 1 / shuffle_count):
            null_roles = classify_roles(shuffled_events, unfiltered_options, network.limits)
        null_counts += _count_relevant_nodes(network, null_roles)
        trial_count += int((null_roles.nodes["active_snapshots"] > 1).sum())
    p_values = pl.Series(bdtrc(null_counts.to_numpy() - 1, trial_count, alpha))
    table = pl.select(
        network.vocabulary,
        relevant_to=observed_counts,
        relevant_by_chance=null_counts / shuffle_count,
        chance_rate=(null_counts / trial_count).fill_nan(None),
        p_value=p_values,
        excluded=(p_values < alpha) & (null_counts > alpha * trial_count),
    )
    ever_relevant = table.filter(pl.col("relevant_to") + pl.col("relevant_by_chance") > 0)
    return ever_relevant.sort("relevant_by_chance", descending=True, maintain_order=True)


def _count_relevant_nodes(network: Network, roles: RoleClassification) -> pl.Series:
    """Return the number of nodes to which each attribute is relevant, indexed by attribute code."""
    attribute_codes = roles.relevant_attributes["attribute"].to_numpy()
    return pl.Series(np.bincount(attribute_codes, minlength=len(network.vocabulary)))
