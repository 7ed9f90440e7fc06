"""The steps of `ties`: the null test, the classification, and the tables that describe them."""

import logging

import numpy as np
import polars as pl

from tieframe.kernels.features import Histogram
from tieframe.kernels.keys import unpack_tie_keys
from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.methods.shared import intermediate_keys
from tieframe.methods.shared.categories import CLASSES
from tieframe.methods.shared.null_models import NullSpecification, build_degree_null, resolve_replica_count
from tieframe.methods.shared.null_test import (
    NullModelTest,
    build_null_histogram,
    build_tie_table,
    count_ties_by_class,
    look_up_tail_probabilities,
    run_specified_null_test,
)
from tieframe.methods.shared.options import TiesOptions
from tieframe.methods.ties.outputs import TiesMetadata, TiesTable
from tieframe.methods.ties.parameters import MAX_DISTRIBUTION_POINTS, MIN_NULL_TAIL_COUNT
from tieframe.model.meetings import Meetings
from tieframe.model.method_result import IntermediateTables, MethodResult, ResultTables
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable
from tieframe.runtime.progress import track_task

logger = logging.getLogger(__name__)


def compute_ties(network: Network, options: TiesOptions) -> MethodResult[TiesMetadata]:
    """Classify each tie with RECAST. `class_shares` and `null_distributions` are computed when they are first read."""
    meetings = network.encoded_meetings
    p_rand = options.resolved_p_rand
    specification = NullSpecification.from_options(network, options)
    replica_count = resolve_replica_count(specification.reference_network.encoded_meetings, options)
    logger.info("Testing ties against %d replicas of the null model %s", replica_count, specification.name)

    null_test = run_specified_null_test(specification, meetings, options)
    ties = null_test.classify_ties(p_rand)
    class_counts = count_ties_by_class(ties)
    metadata = TiesMetadata(
        p_rand=p_rand,
        null=specification.name,
        replicas=replica_count,
        null_ties=null_test.null_tie_count,
        ties=ties.height,
        borderline=int(ties["borderline"].sum()),
        thresholds=null_test.compute_thresholds(p_rand),
        classes=class_counts,
        independent_overlap=specification.name == "events",
        mass_only_ties=int(ties["mass_only"].sum()) if "mass_only" in ties else 0,
        has_shuffled_shares=_has_shuffled_shares(specification),
    )
    tables: ResultTables = {
        TiesTable.TIES: build_tie_table(network, ties),
        TiesTable.CLASS_SHARES: ChunkedTable.from_lazy_factory(
            lambda: _compute_class_shares(specification, options, null_test, class_counts)
        ),
        TiesTable.NULL_DISTRIBUTIONS: ChunkedTable.from_lazy_factory(lambda: _compute_tail_distributions(null_test)),
    }
    intermediate_tables = IntermediateTables()
    intermediate_tables[intermediate_keys.CLASSIFIED_TIES] = ties
    intermediate_tables[intermediate_keys.NULL_COUNTS] = null_test.null_counts
    return MethodResult(metadata, tables, intermediate_tables, _list_notes(network, metadata))


def _list_notes(network: Network, metadata: TiesMetadata) -> list[str]:
    """Return warnings about conditions that make the classes unreliable."""
    notes = []
    if network.counts["non_empty_snapshots"] == 1:
        notes.append("There is one snapshot, so persistence tells no tie from another. Try a shorter --snapshot.")
    if metadata.p_rand > 0 and metadata.null_ties * metadata.p_rand < MIN_NULL_TAIL_COUNT:
        notes.append(
            f"The null model has only {metadata.null_ties:,} ties, too few to measure a share of {metadata.p_rand:g} "
            "well. The column borderline marks the classes that may change with more --replicas."
        )
    return notes


def _has_shuffled_shares(specification: NullSpecification) -> bool:
    """Return whether the reference network has group events. A message counts as one only in a literal null model."""
    if specification.is_literal:
        return specification.reference_network.has_group_events
    return specification.name == "events"


def _compute_class_shares(
    specification: NullSpecification, options: TiesOptions, observed_test: NullModelTest, class_counts: list[int]
) -> pl.DataFrame:
    """Return one row per `class`: its `count`, its `share`, and its `shuffled_share`.

    The last is the class's share after the members of the reference network's events are shuffled. It is null without
    group events.
    """
    if _has_shuffled_shares(specification):
        with track_task("shuffling members"):
            shuffled_test = _run_shuffled_null_test(specification, options, observed_test)
            shuffled_counts = pl.Series(count_ties_by_class(shuffled_test.classify_ties(options.resolved_p_rand)))
    else:
        shuffled_counts = pl.Series([None] * len(CLASSES), dtype=pl.Float64)
    return pl.DataFrame({"class": CLASSES, "count": class_counts}).with_columns(
        share=np.divide(class_counts, sum(class_counts)),
        shuffled_share=shuffled_counts / (shuffled_counts.sum() or 1),
    )


def _run_shuffled_null_test(
    specification: NullSpecification, options: TiesOptions, observed_test: NullModelTest
) -> NullModelTest:
    """Shuffle the members of the events once, and test the resulting ties as if they had been observed."""
    seed = options.randomness.seed
    limits = observed_test.meetings.limits
    network = specification.reference_network
    event_null = specification.build_event_model(network.encoded_meetings)
    members = event_null.shuffle_members(create_rng(seed, RandomStream.MEMBER_SHUFFLE))
    keys, events = event_null.compute_pairs(members)
    source, target = unpack_tie_keys(keys, event_null.node_count)
    interactions = pl.DataFrame({"source": source, "target": target, "snapshot": event_null.snapshot.take(events)})
    meetings = Meetings.from_interactions(
        [interactions], event_null.node_count, network.timeline.snapshot_count, limits
    )
    if specification.name == "events":
        # A shuffle does not change the event null model, so its histograms are reused.
        _, _, co_member_counts = event_null.compute_ties(members)
        return NullModelTest.from_null_counts(meetings, observed_test.null_counts, co_member_counts=co_member_counts)
    stream_key = (seed, RandomStream.NULL_MODEL, RandomStream.MEMBER_SHUFFLE)
    return NullModelTest.from_null_model(
        meetings, build_degree_null(meetings), resolve_replica_count(meetings, options), stream_key, limits
    )


def _compute_tail_distributions(null_test: NullModelTest) -> pl.DataFrame:
    """Return one row per `feature` and `value`: the fractions of `observed` and `null_model` ties at or above it."""
    ties = null_test.ties
    if "mass_only" in ties:
        ties = ties.filter(~pl.col("mass_only"))
    tested_overlap = ties.get_column("independent_overlap", default=ties["overlap"])
    persistence_null = build_null_histogram(null_test.null_counts, "active_snapshots")
    overlap_null = build_null_histogram(null_test.null_counts, "overlap")
    snapshot_count = null_test.meetings.snapshot_count
    return pl.concat(
        [
            _compute_tail_distribution("persistence", ties["active_snapshots"], persistence_null, snapshot_count),
            _compute_tail_distribution("overlap", tested_overlap, overlap_null, 1),
        ]
    )


def _compute_tail_distribution(
    feature: str, observed_values: pl.Series, null_histogram: Histogram, divisor: int
) -> pl.DataFrame:
    """Return the rows of `null_distributions` for one feature, whose values are divided by `divisor`."""
    distinct_values, tie_counts = observed_values.cast(pl.Float64).value_counts()
    observed_histogram = Histogram.from_counts(distinct_values.to_numpy(), tie_counts.to_numpy())
    values = np.union1d(observed_histogram.values, null_histogram.values)
    if len(values) > MAX_DISTRIBUTION_POINTS:
        grid = np.linspace(values[0], values[-1], MAX_DISTRIBUTION_POINTS)
        values = np.unique(values[np.searchsorted(values, grid)])
    return pl.DataFrame(
        {
            "feature": feature,
            "value": values / divisor,
            "observed": look_up_tail_probabilities(observed_histogram, pl.Series(values), pseudocount=0),
            "null_model": look_up_tail_probabilities(null_histogram, pl.Series(values)),
        }
    )
