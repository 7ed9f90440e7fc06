"""What `--nodes` adds to a network beyond one row per node: attributes by period, and nodes without an interaction."""

from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl

from tieframe.model.timeline import Timeline
from tieframe.runtime.limits import ResourceLimits

ISOLATE_COLUMN = "has_no_interaction"
"""Marks the nodes without an interaction in the result table `nodes`, which has this column only if there are any."""
PERIOD_COLUMNS = ("node", "start", "end")
"""The columns of `NodeHistory.periods` that are no attributes."""
UNBOUNDED_START = datetime(1, 1, 1)
"""The start of an interval that began before the log did. Databases write this date for it too."""


@dataclass(frozen=True)
class NodeHistory:
    """The attributes that change over time."""

    periods: pl.DataFrame
    """One row per `node` and half-open UTC interval from `start` to `end`, with the attributes, sorted by `start`.
    A node's intervals do not overlap, and a null `end` is unbounded. `node` is an id or a code."""

    @property
    def columns(self) -> list[str]:
        """The names of the attributes."""
        return [name for name in self.periods.columns if name not in PERIOD_COLUMNS]

    def get_values(self, column: str, nodes: pl.Series, times: pl.Series) -> pl.Series:
        """Return the value of `column` that each of `nodes` has at the UTC time beside it, or null if it has none."""
        periods = self.periods.select(*PERIOD_COLUMNS, value=column)
        queries = pl.DataFrame({"node": nodes.cast(periods["node"].dtype), "start": times}).with_row_index("row")
        matches = queries.drop_nulls().sort("start").join_asof(periods, on="start", by="node", check_sortedness=False)
        matches = matches.filter((pl.col("start") < pl.col("end")).fill_null(True))
        indices = pl.Series(dtype=pl.UInt32).clear(len(nodes))
        indices.scatter(matches["row"], pl.int_range(matches.height, dtype=pl.UInt32, eager=True))
        return matches["value"].gather(indices).alias(column)

    def get_snapshot_values(
        self, column: str, rows: pl.DataFrame, timeline: Timeline, limits: ResourceLimits, stride: int = 1
    ) -> pl.Series:
        """Return the value of `column` that each `node` of `rows` has in the `stride` snapshots from index `snapshot`.

        That is the value at their start, or else at their end.
        """
        starts = timeline.compute_snapshot_starts(limits, rows["snapshot"])
        ends = timeline.compute_snapshot_starts(limits, rows["snapshot"] + stride) - timedelta(microseconds=1)
        return self.get_values(column, rows["node"], starts).fill_null(self.get_values(column, rows["node"], ends))

    def encode_nodes(self, node_ids: pl.Series) -> "NodeHistory":
        """Return the history of `node_ids`, with each id replaced by its index among them."""
        codes = pl.int_range(len(node_ids), dtype=pl.Int32, eager=True)
        node = pl.col("node").replace_strict(node_ids, codes, default=None, return_dtype=pl.Int32)
        return NodeHistory(self.periods.with_columns(node).drop_nulls("node"))

    def decode_periods(self, nodes: pl.DataFrame, timeline: Timeline) -> pl.DataFrame:
        """Return the result table `node_history` of `nodes`, in the input's kind of time. Null is unbounded."""
        periods = self.periods.join(nodes.select("node"), on="node", how="semi").sort("node", "start")
        bounds = periods.select(pl.when(pl.col("start") > UNBOUNDED_START).then("start"), "end")
        return periods.with_columns(timeline.decode_times(times) for times in bounds)

    def update_nodes(self, nodes: pl.DataFrame, time: datetime) -> pl.DataFrame:
        """Return `nodes` with the attributes of each one's last period that starts by `time`, or else of its first."""
        has_started = (pl.col("start") <= time) | pl.col("node").is_first_distinct()
        latest = self.periods.filter(has_started).unique("node", keep="last").drop("start", "end")
        updated = nodes.drop(self.columns).join(latest, on="node", how="left", maintain_order="left")
        return updated.select(nodes.columns)


@dataclass(frozen=True)
class NodeTable:
    """The contents of `--nodes`, by node id, without the nodes that an option excludes."""

    rows: pl.DataFrame
    """One row per listed node, whether or not it has an interaction, with the schema of `Network.nodes`."""
    history: NodeHistory | None = None

    def select_isolates(self, nodes: pl.DataFrame) -> pl.DataFrame:
        """Return the rows that are not among `nodes`, sorted by id."""
        return self.rows.join(nodes.select("node"), on="node", how="anti").sort("node")


def append_isolates(nodes: pl.DataFrame, node_table: NodeTable | None) -> pl.DataFrame:
    """Return the result table `nodes`: the network's `nodes`, followed by those that only `node_table` has."""
    isolates = None if node_table is None else node_table.select_isolates(nodes)
    if isolates is None or isolates.is_empty():
        return nodes
    all_nodes = pl.concat([nodes, isolates]).rename({ISOLATE_COLUMN: f"{ISOLATE_COLUMN}_given"}, strict=False)
    return all_nodes.with_columns((pl.int_range(pl.len()) >= nodes.height).alias(ISOLATE_COLUMN))


def drop_isolates(nodes: pl.DataFrame) -> pl.DataFrame:
    """Return the rows of the result table `nodes` that have an interaction."""
    if nodes.schema.get(ISOLATE_COLUMN) != pl.Boolean:
        return nodes
    return nodes.filter(~pl.col(ISOLATE_COLUMN)).drop(ISOLATE_COLUMN)
