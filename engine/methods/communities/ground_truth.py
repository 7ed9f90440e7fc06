"""Ground-truth groups from --truth or --truth-from. They score a partition and never influence it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tieframe.core.errors import InputError, OptionError, quote_value
from tieframe.core.options import NameList, parse_list
from tieframe.graphs.partition_similarity import compute_partition_similarity
from tieframe.ingest.batch import ReadContext
from tieframe.ingest.entities.encoding import cast_ids_to_string
from tieframe.ingest.side_inputs import read_truth_table
from tieframe.kernels.arrays import IntArray
from tieframe.methods.communities.options import CommunitiesOptions
from tieframe.methods.shared.member_values import (
    EVENT_COLUMNS,
    compute_deviation_rates,
    count_member_values,
    find_described_endpoint,
    has_endpoint_columns,
)
from tieframe.model.network import EXTRA_COLUMN_PREFIX, Network

# The prefix keeps this name distinct from the columns of --nodes.
_CODE_COLUMN = "tf:code"


@dataclass(frozen=True)
class GroundTruth:
    """The known group of some nodes."""

    nodes: IntArray
    """The sorted codes of the nodes that have a group. Every partition is scored on all of them."""
    groups: pl.Series
    """The group of each of `nodes`."""
    listed_node_count: int
    """The number of nodes that the truth lists, including those outside the network."""
    warnings: Sequence[str] = ()

    def score_partition(self, labels: IntArray) -> dict[str, Any]:
        """Return the similarity measures between the groups and `labels`, which is indexed by node code."""
        group_codes = self.groups.rank("dense").to_numpy().astype(np.int64)
        return compute_partition_similarity(labels.take(self.nodes), group_codes)


def load_ground_truth(network: Network, options: CommunitiesOptions) -> GroundTruth | None:
    """Return the groups that --truth or --truth-from specifies, or None if neither is set.

    Raises:
        OptionError: Both are set, or --truth-from is ambiguous.
        InputError: --truth is malformed or names no node of `network`.
    """
    if options.truth is not None and options.truth_from is not None:
        raise OptionError("pass --truth or --truth-from, not both.")
    nodes = network.nodes.with_columns(node=cast_ids_to_string(network.nodes["node"])).with_row_index(_CODE_COLUMN)
    if options.truth_from is not None:
        return _derive_truth_from_columns(network, options.truth_from, nodes)
    if options.truth is not None:
        return _match_truth_table(network, options.truth, nodes)
    return None


def _match_truth_table(network: Network, truth: Any, nodes: pl.DataFrame) -> GroundTruth:
    """Read --truth, and join it to `nodes` by id or by label, whichever matches more rows."""
    truth_table = read_truth_table(truth, ReadContext(network.provenance.options, network.limits))
    # A row under a merged spelling applies to its node, unless that node has a row of its own.
    spellings = truth_table["node"]
    canonical_ids = spellings.replace(*network.provenance.merged_names)
    truth_table = truth_table.with_columns(canonical_ids).sort(canonical_ids != spellings, spellings)
    truth_table = truth_table.unique("node", keep="first")
    joins = (
        nodes.select(_CODE_COLUMN, node=key).join(truth_table, on="node") for key in ("node", "label") if key in nodes
    )
    matches = max(joins, key=len).sort(_CODE_COLUMN)
    if matches.is_empty():
        example = quote_value(truth_table["node"][0]) if truth_table.height else "no row"
        raise InputError(
            f"--truth names no node of the network: it has {example} where the network has "
            f"{quote_value(nodes['node'][0])}. Put the node first in each row, spelled as in the input."
        )
    return GroundTruth(matches[_CODE_COLUMN].to_numpy(), matches["group"], truth_table.height)


def _derive_truth_from_columns(network: Network, truth_from: NameList, nodes: pl.DataFrame) -> GroundTruth:
    """Return each node's value in a column of --nodes, or else its most frequent value in the input's rows.

    `truth_from` names one column, or one for the source and one for the target. Of equally frequent values, the
    lowest is taken.
    """
    if isinstance(truth_from, str) and truth_from in network.nodes.columns[1:]:
        groups = nodes.select(_CODE_COLUMN, group=pl.col(truth_from).cast(pl.String)).drop_nulls()
        return GroundTruth(groups[_CODE_COLUMN].to_numpy(), groups["group"], groups.height)

    if isinstance(truth_from, str) and EXTRA_COLUMN_PREFIX + truth_from in next(iter(network.event_log)):
        names = [truth_from]  # The name itself may contain a comma.
    else:
        names = parse_list(truth_from)
    columns = [network.resolve_column(name, "--truth-from") for name in names]
    has_endpoints = has_endpoint_columns(network)
    if len(columns) != 1 and not (len(columns) == 2 and has_endpoints):
        raise OptionError("--truth-from takes one column or, where rows have a source and a target, one for each.")

    counts = count_member_values(network, source_column=columns[0], target_column=columns[-1])
    warnings: list[str] = []
    if has_endpoints and len(columns) == 1 and columns[0] not in EVENT_COLUMNS:
        counts, warnings = _filter_to_described_endpoint(counts, str(truth_from))
    totals = counts.group_by("node", "group").agg(pl.col("len").sum())
    totals = totals.sort("node", "len", "group", descending=[False, True, False])
    modes = totals.unique("node", keep="first", maintain_order=True)
    return GroundTruth(modes["node"].to_numpy(), modes["group"], modes.height, warnings)


def _filter_to_described_endpoint(counts: pl.DataFrame, column: str) -> tuple[pl.DataFrame, list[str]]:
    """Keep only the `counts` of the endpoint that `column` describes, if any, and return them with any warning.

    Raises:
        OptionError: The column is constant per node at both endpoints, but no node shows that it describes both.
    """
    endpoint = find_described_endpoint(counts)
    if endpoint is not None:
        warning = (
            f"--truth-from {column} describes each row's {endpoint}, so only those have a truth. "
            f"Give one column for each end, or {column},{column} if it describes both."
        )
        return counts.filter(is_source=endpoint == "source"), [warning]
    two_sided = counts.filter(pl.col("is_source").n_unique().over("node") == 2)
    is_consistent = two_sided.height and two_sided.select("node", "group").n_unique() == two_sided["node"].n_unique()
    if not any(compute_deviation_rates(counts).values()) and not is_consistent:
        raise OptionError(
            f"--truth-from {column} could describe either end of a row. "
            f"Pass one column for each end, or {column},{column} if it describes both."
        )
    return counts, []
