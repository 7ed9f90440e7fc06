"""The integer-coded table of meetings, which has one row per pair and snapshot, and the ties derived from it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import polars as pl

from tieframe.graphs.graph import Graph
from tieframe.kernels.arrays import number_key_runs
from tieframe.runtime.executor import map_in_threads
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.session import run_query

ENDPOINT_COLUMNS = ["source", "target"]
SORTED_ENDPOINTS = {"source": pl.min_horizontal(ENDPOINT_COLUMNS), "target": pl.max_horizontal(ENDPOINT_COLUMNS)}
"""The endpoints of an interaction in the order of its tie, `source` < `target`."""

BYTES_PER_INTERACTION = 30
"""The peak memory of aggregating interactions into meetings."""
BYTES_PER_TIE = 130
"""The peak memory of storing and testing ties."""
_BATCH_ROWS = 250_000
"""DuckDB groups and sorts a batch of this size within the CPU cache."""
_STREAMING_ROW_THRESHOLD = _BATCH_ROWS // 4
"""The streaming engine keeps the intermediate results of a long column in the CPU cache, but is slow to start."""
_ALTERNATING_PERIOD_COUNT = 10
"""Enough periods that both halves of a split cover the whole time range."""
_TIES_QUERY = """
SELECT source, target, active_snapshots::INTEGER AS active_snapshots, persistence
FROM tf_persistence('meetings', {snapshot_count}, are_meetings := true)
ORDER BY source, target"""


@dataclass(frozen=True)
class Meetings:
    """The meetings of a network and their ties, with integer codes for nodes. `len()` is the tie count."""

    rows: pl.DataFrame
    """One row per meeting: `source` < `target`, `snapshot`, `interactions` and `weight`, sorted by the first three."""
    ties: pl.DataFrame
    """One row per tie, in the same order: `source`, `target`, `active_snapshots` and `persistence`."""
    node_count: int
    snapshot_count: int
    limits: ResourceLimits

    @staticmethod
    def from_interactions(
        interactions: Iterable[pl.DataFrame], node_count: int, snapshot_count: int, limits: ResourceLimits
    ) -> "Meetings":
        """Aggregate chunks of interactions, which have `source`, `target`, `snapshot` and optionally `weight`."""
        meetings = aggregate_interactions(interactions, node_count, snapshot_count)
        return Meetings(meetings, pl.DataFrame(), node_count, snapshot_count, limits).with_rows(meetings)

    def __len__(self) -> int:
        return self.ties.height

    def with_rows(self, meetings: pl.DataFrame) -> "Meetings":
        """Return a copy with `meetings`, which must be sorted, as its `rows`, and with `ties` recomputed from them."""
        # A batch starts at the first row of a source node, so no tie spans two batches.
        sources = meetings["source"]
        batch_starts = sources.search_sorted(sources.gather_every(_BATCH_ROWS, _BATCH_ROWS)).unique().sort()
        keys = meetings.select(*ENDPOINT_COLUMNS, "snapshot")
        batches = [keys[start:stop] for start, stop in pairwise([0, *batch_starts, meetings.height])]
        sql = _TIES_QUERY.format(snapshot_count=self.snapshot_count)
        thread_count = min(self.limits.thread_count, len(batches))
        ties = map_in_threads(lambda batch: run_query(self.limits, sql, meetings=batch), batches, thread_count)
        return replace(self, rows=meetings, ties=pl.concat(ties, rechunk=True))

    def filter_ties(self, tie_mask: pl.Series) -> "Meetings":
        """Return a copy with only the ties for which `tie_mask` is true, and their meetings."""
        return replace(self, rows=self.rows.filter(tie_mask.gather(self.tie_indices)), ties=self.ties.filter(tie_mask))

    @cached_property
    def tie_indices(self) -> pl.Series:
        """The index in `ties` of each meeting."""
        return self.rows.select(tie=number_key_runs(ENDPOINT_COLUMNS) - 1).to_series()

    def mark_continuations(self) -> pl.Series:
        """Return a mask of the meetings whose pair also met in the preceding snapshot."""
        return ((self.tie_indices.diff() == 0) & (self.rows["snapshot"].diff() == 1)).fill_null(False)

    def compute_snapshot_degrees(self) -> pl.DataFrame:
        """Return one row per `snapshot` and active `node` with its `degree`, sorted by snapshot, degree and node."""
        node_key = CompositeKey({"snapshot": self.snapshot_count, "node": self.node_count})
        degrees = node_key.count_keys(
            pl.concat(node_key.pack_columns(self.rows, node=endpoint) for endpoint in ENDPOINT_COLUMNS), "degree"
        )
        max_degree = int(degrees.select(pl.max("degree")).item() or 0)
        sort_key = CompositeKey({"snapshot": self.snapshot_count, "degree": max_degree + 1, "node": self.node_count})
        return sort_key.unpack_columns(sort_key.pack_columns(degrees).sort("key")).select("snapshot", "node", "degree")

    def to_graph(self, *, weighted: bool = False) -> Graph:
        """Return the static graph of the ties. If `weighted`, the weight of a tie is its `active_snapshots`."""
        graph = Graph(self.node_count, self.ties["source"].to_numpy(), self.ties["target"].to_numpy())
        return graph.with_weights(self.ties["active_snapshots"].to_numpy()) if weighted else graph

    def split_alternating_periods(self, *, has_spans: bool) -> tuple["Meetings", "Meetings"] | None:
        """Split the time range into ten periods of about equal meeting counts, for cross-validation.

        Args:
            has_spans: Whether to assign the consecutive meetings of a pair to the period of the first one. A span that
                continues into the next period would otherwise predict itself.

        Returns:
            The meetings of the even periods and of the odd periods, or None if the odd periods have none.
        """
        meeting_counts = self.rows.group_by("snapshot").len().sort("snapshot")
        periods = assign_equal_weight_periods(meeting_counts["len"], _ALTERNATING_PERIOD_COUNT)
        snapshot_parities = meeting_counts.select("snapshot", is_odd=periods % 2 == 1)
        parities = self.rows.select("snapshot").join(snapshot_parities, on="snapshot", maintain_order="left")
        if has_spans:
            parities = parities.with_columns(is_odd=pl.when(~self.mark_continuations()).then("is_odd").forward_fill())
        is_odd = parities["is_odd"]
        if not is_odd.any():
            return None
        return self.with_rows(self.rows.filter(~is_odd)), self.with_rows(self.rows.filter(is_odd))


def assign_equal_weight_periods(snapshot_weights: pl.Series, period_count: int) -> pl.Series:
    """Group consecutive snapshots into at most `period_count` periods of about equal total weight.

    A snapshot belongs to the period that contains the midpoint of its weight on the cumulative scale.

    Args:
        snapshot_weights: The integer weight of each snapshot, in time order, for example its meeting count.
        period_count: The maximum number of periods. There are fewer if a heavy snapshot spans several.

    Returns:
        The `period` of each snapshot, as Int32, numbered from 0 without gaps.

    >>> assign_equal_weight_periods(pl.Series([1, 1, 1, 1, 4]), 2).to_list()
    [0, 0, 0, 0, 1]
    """
    weights = snapshot_weights.cast(pl.Int64)
    midpoints = weights.cum_sum() - weights // 2
    return (midpoints * period_count // (int(weights.sum()) + 1)).rle_id().cast(pl.Int32).alias("period")


def aggregate_interactions(interactions: Iterable[pl.DataFrame], node_count: int, snapshot_count: int) -> pl.DataFrame:
    """Return the table `Meetings.rows`. Without input weights, the weight of a meeting is its interaction count."""
    key = CompositeKey({"source": node_count, "target": node_count, "snapshot": snapshot_count})
    packed = pl.concat(key.pack_columns(chunk, "^weight$", **SORTED_ENDPOINTS) for chunk in interactions)
    if "weight" not in packed:
        return key.count_keys(packed, "interactions").with_columns(weight="interactions")
    # Summing in ascending order makes the floating-point result independent of the input order.
    groups = packed.sort("key", "weight").group_by("key", maintain_order=True)
    return key.unpack_columns(groups.agg(interactions=pl.len(), weight=pl.sum("weight")))


class CompositeKey:
    """Packs integer columns into one `key` with the same sort order. Sorting it is four times as fast as grouping them.

    `cardinalities` has the number of possible values of each column, with the most significant column first.
    """

    def __init__(self, cardinalities: dict[str, int]) -> None:
        self._radixes = {name: 1 << (count - 1).bit_length() for name, count in cardinalities.items()}
        key_count = math.prod(self._radixes.values())
        self._dtype: type[pl.DataType]
        if key_count < 2**32:
            self._dtype = pl.UInt32
        elif key_count < 2**64:
            self._dtype = pl.UInt64
        else:
            self._dtype = pl.UInt128

    def pack_columns(self, frame: pl.DataFrame, *extra_columns: str, **overrides: str | pl.Expr) -> pl.DataFrame:
        """Return the `extra_columns` and the `key` of each row. `overrides` define or replace key columns first."""
        key = pl.lit(0, self._dtype)
        for name, radix in self._radixes.items():
            key = key * radix + pl.col(name).cast(self._dtype, wrap_numerical=True)
        plan = frame.lazy().with_columns(**overrides).select(*extra_columns, key=key)
        return plan.collect(engine="streaming" if frame.height > _STREAMING_ROW_THRESHOLD else "in-memory")

    def unpack_columns(self, packed: pl.DataFrame) -> pl.DataFrame:
        """Replace `key` by the Int32 columns that it encodes, followed by the other columns."""
        columns = []
        divisor = 1
        for name, radix in reversed(self._radixes.items()):
            columns.append(((pl.col("key") // divisor) & (radix - 1)).cast(pl.Int32, wrap_numerical=True).alias(name))
            divisor *= radix
        return packed.select(*reversed(columns), pl.exclude("key"))

    def count_keys(self, packed: pl.DataFrame, count_column: str) -> pl.DataFrame:
        """Return the distinct keys, sorted and unpacked, with their numbers of occurrences in `count_column`."""
        runs = packed["key"].sort().rle().struct.unnest()
        return self.unpack_columns(runs.rename({"value": "key", "len": count_column}))
