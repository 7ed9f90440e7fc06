"""RECAST's test: the p-values of each tie's persistence and overlap under a null model, and the resulting classes.

NumPy kernels sample the null model and count common neighbours. The p-values of the observed ties are looked up in
Polars, and their classes are assigned in SQL.
"""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias, cast

import polars as pl

from tieframe.graphs.graph import Graph
from tieframe.kernels.arrays import IntArray
from tieframe.kernels.degree_null import DegreeNullModel
from tieframe.kernels.event_null import EventNullModel
from tieframe.kernels.features import Histogram, Overlaps, measure_replica
from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.methods.shared.categories import CLASSES
from tieframe.methods.shared.metadata import Thresholds
from tieframe.methods.shared.null_models import NullModel, NullSpecification, build_null_model, resolve_replica_count
from tieframe.methods.shared.options import TiesOptions
from tieframe.model.meetings import ENDPOINT_COLUMNS, Meetings
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable
from tieframe.runtime.executor import map_shards
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.session import run_query

StreamKey: TypeAlias = tuple[int, *tuple[Any, ...]]
"""The arguments of `create_rng`: the seed, a `RandomStream`, and any subkeys, such as a fold and a round."""

_BYTES_PER_MEETING = 70
"""The peak memory of sampling and measuring a replica."""
_MEETING_BATCH_SIZE = 60_000
"""The time of a smaller replica is interpreter overhead, so several are sampled as disjoint copies in one network."""
_FIRST_ROUND = 1
"""The subkey of `ties`. It is that of the first round of denoising, which can therefore reuse the test."""
_FEATURES = ("active_snapshots", "overlap")
_CLASSIFICATION_SQL = """
SELECT
    tf_tie_class(p_persistence, p_overlap, '{p_rand!r}'::DOUBLE) AS class,
    tf_is_borderline(p_persistence, p_overlap, '{p_rand!r}'::DOUBLE, {null_tie_count}) AS borderline
FROM ties"""


@dataclass(frozen=True)
class NullModelTest:
    """The features and p-values of the observed ties, which can be classified at any `p_rand`."""

    meetings: Meetings
    ties: pl.DataFrame
    """`meetings.ties`, with `common_neighbors`, `overlap`, any `independent_overlap`, `p_persistence`, `p_overlap`.

    If mass events were excluded from the test, it also has `mass_only`. See `_add_mass_ties`.
    """
    null_counts: pl.DataFrame
    """One row per `feature` and `value`, ascending within a feature: the number of `ties` in all replicas with it."""

    @staticmethod
    def from_null_model(
        meetings: Meetings,
        null_model: NullModel,
        replica_count: int,
        stream_key: StreamKey,
        limits: ResourceLimits,
        *,
        independent_overlap: bool = False,
    ) -> "NullModelTest":
        """Sample `replica_count` null networks, and test the ties of `meetings` against their pooled ties.

        With `independent_overlap` and the event null model, a common neighbour counts only if it was never in an
        event with both endpoints.
        """
        batch_size = max(_MEETING_BATCH_SIZE // max(null_model.replica_size, meetings.node_count, 1), 1)
        batches = [
            range(start, min(start + batch_size, replica_count)) for start in range(0, replica_count, batch_size)
        ]
        task_input = _TaskInput(meetings.to_graph(), null_model, stream_key, independent_overlap)
        task_bytes = _BYTES_PER_MEETING * null_model.replica_size * batch_size
        (overlaps, co_member_counts), *batch_histograms = map_shards(
            limits, _measure_tie_features, task_input, [None, *batches], task_bytes=task_bytes
        )
        pooled_histograms = map(Histogram.from_histograms, zip(*batch_histograms, strict=True))
        null_counts = pl.concat(
            pl.DataFrame({"feature": feature, "value": histogram.values, "ties": histogram.counts})
            for feature, histogram in zip(_FEATURES, pooled_histograms, strict=True)
        )
        return NullModelTest.from_null_counts(meetings, null_counts, overlaps, co_member_counts)

    @staticmethod
    def from_null_counts(
        meetings: Meetings,
        null_counts: pl.DataFrame,
        overlaps: Overlaps | None = None,
        co_member_counts: IntArray | None = None,
    ) -> "NullModelTest":
        """Test the ties of `meetings` against null histograms that are already sampled.

        Args:
            meetings: The observed network.
            null_counts: The field of that name of another test.
            overlaps: The overlaps of the observed ties, if they are already computed.
            co_member_counts: If passed, the independent overlap is added to the table and tested.
        """
        if overlaps is None:
            overlaps = _compute_overlaps(meetings.to_graph())
        ties = _add_overlap_columns(meetings.ties, overlaps, co_member_counts)
        tested_overlaps = overlaps.exclude_co_members(co_member_counts)
        ties = ties.with_columns(
            p_persistence=_look_up_persistence_p_values(null_counts, ties["active_snapshots"]),
            p_overlap=_look_up_overlap_p_values(null_counts, tested_overlaps),
        )
        return NullModelTest(meetings, ties, null_counts)

    @property
    def null_tie_count(self) -> int:
        """The number of ties in all replicas together."""
        return build_null_histogram(self.null_counts, "overlap").total_count

    def classify_ties(self, p_rand: float) -> pl.DataFrame:
        """Return `ties` with each tie's `class` code at `p_rand`, and whether it is `borderline`."""
        query = _CLASSIFICATION_SQL.format(p_rand=p_rand, null_tie_count=self.null_tie_count)
        p_values = self.ties.select("p_persistence", "p_overlap")
        return self.ties.with_columns(run_query(self.meetings.limits, query, ties=p_values))

    def compute_thresholds(self, p_rand: float) -> Thresholds:
        """Return the values above which each feature is social at `p_rand`."""
        active_snapshots = build_null_histogram(self.null_counts, "active_snapshots").compute_threshold(p_rand)
        persistence = None if active_snapshots is None else active_snapshots / self.meetings.snapshot_count
        overlap = build_null_histogram(self.null_counts, "overlap").compute_threshold(p_rand)
        return Thresholds(active_snapshots, persistence, overlap)


def run_null_test(network: Network, meetings: Meetings, options: TiesOptions) -> NullModelTest:
    """Run the test of the method `ties` on `meetings`: all those of `network`, or those of some of its snapshots."""
    return run_specified_null_test(NullSpecification.from_options(network, options), meetings, options)


def run_specified_null_test(
    specification: NullSpecification, meetings: Meetings, options: TiesOptions
) -> NullModelTest:
    """Run `run_null_test` with a `--null` that is already resolved."""
    reference_meetings = specification.select_reference_meetings(meetings)
    if not len(reference_meetings):
        # Only mass events are in these snapshots, so they are their own reference.
        specification = replace(specification, reference_network=specification.network)
        reference_meetings = meetings
    null_test = NullModelTest.from_null_model(
        reference_meetings,
        specification.build_model(reference_meetings),
        resolve_replica_count(reference_meetings, options),
        (options.randomness.seed, RandomStream.NULL_MODEL, _FIRST_ROUND),
        specification.network.limits,
        independent_overlap=specification.name == "events",
    )
    if reference_meetings is meetings:
        return null_test
    return NullModelTest(meetings, _add_mass_ties(specification, meetings, null_test.ties), null_test.null_counts)


def _add_mass_ties(specification: NullSpecification, meetings: Meetings, tested_ties: pl.DataFrame) -> pl.DataFrame:
    """Return one row per tie of `meetings`: its row of `tested_ties`, or else a row that is marked `mass_only`.

    Such a tie exists only through mass events. It has its features in all of `meetings`, and p-values of 1.
    """
    tested_ties = tested_ties.with_columns(mass_only=False)
    if tested_ties.height == len(meetings):
        return tested_ties
    co_member_counts = None
    if specification.name == "events":
        event_null = build_null_model(specification.network, meetings, use_event_null=True)
        co_member_counts = _count_co_members(event_null)
    ties = _add_overlap_columns(meetings.ties, _compute_overlaps(meetings.to_graph()), co_member_counts)
    mass_ties = ties.join(tested_ties, on=ENDPOINT_COLUMNS, how="anti")
    mass_ties = mass_ties.with_columns(p_persistence=1.0, p_overlap=1.0, mass_only=True)
    return pl.concat([tested_ties, mass_ties], how="vertical_relaxed").sort(ENDPOINT_COLUMNS)


def _compute_overlaps(graph: Graph) -> Overlaps:
    """Return the overlap of each tie of `graph`."""
    return Overlaps.from_ties(graph.source, graph.target, graph.node_count)


def _count_co_members(null_model: NullModel) -> IntArray | None:
    """Return the number of co-members of each observed tie, or None if `null_model` has no events."""
    return null_model.compute_ties(null_model.members)[2] if isinstance(null_model, EventNullModel) else None


def _add_overlap_columns(ties: pl.DataFrame, overlaps: Overlaps, co_member_counts: IntArray | None) -> pl.DataFrame:
    """Add `common_neighbors`, `overlap` and, if `co_member_counts` is passed, `independent_overlap`."""
    ties = ties.with_columns(common_neighbors=overlaps.common_counts, overlap=overlaps.values)
    if co_member_counts is None:
        return ties
    return ties.with_columns(independent_overlap=overlaps.exclude_co_members(co_member_counts).values)


@dataclass(frozen=True)
class _TaskInput:
    """The input that all tasks of one test share."""

    observed_graph: Graph
    null_model: NullModel
    stream_key: StreamKey
    independent_overlap: bool


def _measure_tie_features(task_input: _TaskInput, replicas: range | None) -> tuple[Any, Any]:
    """Measure a batch of `replicas`, or for None the observed network, so that both run in parallel."""
    if replicas is None:
        return _measure_observed_ties(task_input)
    return _measure_replicas(task_input, replicas)


def _measure_observed_ties(task_input: _TaskInput) -> tuple[Overlaps, IntArray | None]:
    """Return the overlaps of the observed ties, and their co-member counts if the independent overlap is tested."""
    co_member_counts = _count_co_members(task_input.null_model) if task_input.independent_overlap else None
    return _compute_overlaps(task_input.observed_graph), co_member_counts


def _measure_replicas(task_input: _TaskInput, replicas: range) -> tuple[Histogram, Histogram]:
    """Sample `replicas` as disjoint copies in one network, and return its histograms in the order of `_FEATURES`."""
    rng = create_rng(*task_input.stream_key, replicas.start)
    null_model = task_input.null_model
    if len(replicas) > 1:
        null_model = null_model.tile_copies(len(replicas))
    co_member_counts = None
    if isinstance(null_model, DegreeNullModel):
        keys, active_snapshots = null_model.sample_ties(rng)
    else:
        keys, active_snapshots, co_member_counts = null_model.compute_ties(null_model.shuffle_members(rng))
    if not task_input.independent_overlap:
        co_member_counts = None
    return measure_replica(null_model.node_count, keys, active_snapshots, co_member_counts, len(replicas))


def build_null_histogram(null_counts: pl.DataFrame, feature: str) -> Histogram:
    """Extract the histogram of `active_snapshots` or `overlap` from `NullModelTest.null_counts`."""
    feature_counts = null_counts.filter(feature=feature)
    return Histogram(feature_counts["value"].to_numpy(), feature_counts["ties"].to_numpy())


def look_up_tail_probabilities(histogram: Histogram, values: pl.Series, pseudocount: int = 1) -> pl.Series:
    """Return the fraction of the histogram's ties at or above each of `values`, with `pseudocount` ties added."""
    indices = pl.Series(histogram.values).search_sorted(values.cast(pl.Float64), side="left")
    return pl.Series(histogram.compute_tail_probabilities(pseudocount)).gather(indices)


def _look_up_persistence_p_values(null_counts: pl.DataFrame, active_snapshots: pl.Series) -> pl.Series:
    """Return each tie's `p_persistence`, from a lookup table that is indexed by the number of active snapshots."""
    max_count = cast(int, active_snapshots.max() or 0)
    histogram = build_null_histogram(null_counts, "active_snapshots")
    p_values = look_up_tail_probabilities(histogram, pl.int_range(max_count + 1, eager=True))
    return _gather_by_code(p_values, active_snapshots)


def _look_up_overlap_p_values(null_counts: pl.DataFrame, overlaps: Overlaps) -> pl.Series:
    """Return each tie's `p_overlap`. Each distinct fraction is searched once, which halves the time."""
    distinct_values, indices = overlaps.factorize_fractions()
    histogram = build_null_histogram(null_counts, "overlap")
    return _gather_by_code(look_up_tail_probabilities(histogram, pl.Series(distinct_values)), pl.Series(indices))


def _gather_by_code(values: pl.Series, codes: pl.Series) -> pl.Series:
    """Return `values` at the non-negative `codes`. An unchecked cast saves Polars' handling of negative indices."""
    return values.gather(codes.cast(pl.UInt32, wrap_numerical=True))


def count_ties_by_class(ties: pl.DataFrame) -> list[int]:
    """Return the number of classified ties in each class, in the order of `CLASSES`."""
    return [int((ties["class"] == code).sum()) for code in range(len(CLASSES))]


def build_tie_table(network: Network, ties: pl.DataFrame) -> ChunkedTable:
    """Return classified ties as a result table, with node ids and class names in place of codes."""
    class_name = pl.lit(pl.Series(CLASSES)).gather(pl.col("class")).alias("class")
    return ChunkedTable.from_slices(ties, network.limits.batch_rows).map_chunks(
        lambda chunk: network.decode_pairs(chunk.with_columns(class_name))
    )
