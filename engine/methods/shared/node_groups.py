"""The groups of nodes by which results are broken down: those of `--by`, or else the recommended communities."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tieframe.core.errors import OptionError, ResourceError, TieframeError, quote_value
from tieframe.methods.shared import intermediate_keys
from tieframe.methods.shared.member_values import (
    EVENT_COLUMNS,
    count_member_values,
    find_described_endpoint,
    has_endpoint_columns,
)
from tieframe.methods.shared.memory_estimate import require_tie_memory
from tieframe.methods.shared.options import PARTITION_BYTES_PER_TIE, PartitionOptions
from tieframe.methods.shared.partitioning.recommended import get_recommended_communities
from tieframe.model.column_mapping import normalize_column_name
from tieframe.model.method_result import IntermediateTables
from tieframe.model.network import EXTRA_COLUMN_PREFIX, NODE_COLUMN_PREFIX, Network
from tieframe.model.node_table import NodeHistory
from tieframe.model.timeline import compute_time_bounds

_MEMORY_NOTE = (
    "The results by group were left out, as finding the communities would exceed the memory limit. "
    "Pass --by with a column of groups, or a higher --memory-limit."
)


@dataclass(frozen=True)
class NodeGroups:
    """An assignment of nodes to groups."""

    codes: pl.Series
    """Item i is the group code of node i, or null if it has no group."""
    groups: pl.DataFrame
    """Row i describes group code i: `group` (the column's value, or the community's number) and its `name`."""
    column: str | None
    """The column that defines the groups, or None if they are the communities."""
    intermediate_tables: IntermediateTables
    """The communities, if they are the groups. A method passes them on, so that they are computed once."""
    notes: Sequence[str] = ()
    """Remarks for the user, which a method adds to its own."""
    history: NodeHistory | None = None
    """If --nodes has the column by period: the group codes over time, in `group`. `codes` then has the latest."""

    def get_codes(self, nodes: pl.Series, times: pl.Series) -> pl.Series:
        """Return the group code that each of `nodes` has at the UTC time beside it, or null if it has none."""
        return self.codes.gather(nodes) if self.history is None else self.history.get_values("group", nodes, times)


def get_node_groups(
    network: Network, by: str | None, options: PartitionOptions, upstream: IntermediateTables
) -> NodeGroups:
    """Return the groups of the column `by`, or else the communities, which are computed unless `upstream` has them.

    If the communities do not fit in the memory limit, there are no groups, and a note says so.
    """
    if column_groups := get_column_groups(network, by):
        return column_groups
    notes = []
    if by is not None:
        notes.append(f"--by {by} is a time or a weight, and no property of nodes, so the groups are the communities.")
    if intermediate_keys.NODE_COMMUNITIES not in upstream:
        try:
            require_tie_memory(network, [PARTITION_BYTES_PER_TIE])
        except ResourceError:
            no_values = pl.Series(dtype=pl.Int64).clear(network.nodes.height)
            no_groups = pl.DataFrame(schema={"group": pl.Int64, "name": pl.String})
            return NodeGroups(_encode_values(no_values), no_groups, None, IntermediateTables(), [_MEMORY_NOTE])
    tables = get_recommended_communities(network, options, upstream)
    codes = _encode_values(tables[intermediate_keys.NODE_COMMUNITIES]["community"])
    groups = tables[intermediate_keys.COMMUNITY_NAMES].select(group=pl.col("community").cast(pl.Int64), name="name")
    return NodeGroups(codes, groups.sort("group"), None, tables, notes)


def get_column_groups(network: Network, by: str | None) -> NodeGroups | None:
    """Return the groups of the column `by`, or None if there is no such option or it names a time or a weight.

    With a column of the input, a node's group is its commonest value.
    """
    if by is None:
        return None
    node_column = resolve_node_column(network, by)
    column = NODE_COLUMN_PREFIX + node_column if node_column else network.resolve_column(by, "--by")
    values = network.get_node_groups(column)
    if values is None:
        if not column.startswith(EXTRA_COLUMN_PREFIX):
            return None
        values = _compute_commonest_values(network, column)
    history = network.get_group_history(column)
    if history is not None:
        first_time, last_time = compute_time_bounds(network.event_log)["time"]
        is_observed = (pl.col("start") <= last_time) & (pl.col("end") > first_time).fill_null(True)
        history = NodeHistory(history.periods.filter(is_observed))
        values = pl.concat([values, history.periods["group"]])
    groups = values.drop_nulls().unique().sort().to_frame("group").with_columns(name="group")
    codes = _encode_values(values)
    node_count = network.nodes.height
    if history is not None:
        history = NodeHistory(history.periods.with_columns(codes[node_count:]))
    name = node_column or column.removeprefix(EXTRA_COLUMN_PREFIX)
    return NodeGroups(codes[:node_count], groups, name, IntermediateTables(), history=history)


def _encode_values(values: pl.Series) -> pl.Series:
    """Return the index of each of `values` among the sorted distinct ones."""
    return (values.rank("dense") - 1).cast(pl.Int32).alias("group")


def _compute_commonest_values(network: Network, column: str) -> pl.Series:
    """Return each node's commonest value in the event log's `column`, or null if it has none.

    Of equally common values, the one that is commoner in the whole log is taken. The spelling of a value is the last
    criterion, as `--anonymize` changes it.
    """
    counts = count_member_values(network, column, column)
    if has_endpoint_columns(network) and column not in EVENT_COLUMNS and (endpoint := find_described_endpoint(counts)):
        counts = counts.filter(is_source=endpoint == "source")
    totals = counts.group_by("node", "group").agg(pl.col("len").cast(pl.Int64).sum())
    values = totals.group_by("group").agg(total=pl.sum("len"), node_checksum=pl.col("len").dot("node"))
    values = values.sort("total", "node_checksum", "group").with_row_index("rank")
    priority = pl.col("len") * values.height + pl.col("rank")
    modes = totals.join(values, on="group").group_by("node").agg(rank=priority.max() % values.height)
    ranks = pl.Series(dtype=pl.Int64).clear(network.nodes.height).scatter(modes["node"], modes["rank"])
    return values["group"].gather(ranks)


def resolve_node_column(network: Network, by: str | None) -> str | None:
    """Return the column of `--nodes` that `by` names, or None if it names an input column.

    Raises:
        OptionError: If `by` names neither.
    """
    if by is None:
        return None
    node_columns = network.nodes.columns[1:]
    if by in node_columns:
        return by
    for column in node_columns:
        if normalize_column_name(column) == normalize_column_name(by):
            return column
    try:
        network.resolve_column(by, "--by")
    except TieframeError as error:
        if node_columns:
            hint = f"--nodes has: {', '.join(map(quote_value, node_columns))}."
        else:
            hint = "Or pass --nodes with a file that has this column."
        raise OptionError(f"{error} {hint}") from error
    return None
