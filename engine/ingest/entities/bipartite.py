"""--bipartite: sources and targets are different kinds of node, even where their ids are equal.

Both columns are staged with one dictionary of n codes. Here code c stays a source, and as a target becomes c + n.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from tieframe.core.errors import InputError, OptionError, quote_value
from tieframe.ingest.entities.encoding import MISSING_CODE
from tieframe.ingest.entities.id_index import NodeIdIndex
from tieframe.ingest.entities.name_normalization import is_placeholder_id
from tieframe.ingest.entities.node_mapping import NodeMapping
from tieframe.kernels.arrays import IntArray, compute_offsets, from_lists, to_lists
from tieframe.model.column_mapping import ColumnMapping

KIND_COLUMN = "kind"
"""The column of `nodes` that holds the name of the input column in which each node occurs."""


def check_bipartite_columns(mapping: ColumnMapping, file_name: str) -> None:
    """Raise `OptionError` unless `mapping` has a source and a target."""
    if mapping.source is None or mapping.target is None:
        raise OptionError(
            f"{file_name}: --bipartite requires a source and a target column, and this input has none. "
            "Pass --source and --target, or omit --bipartite."
        )


def offset_target_codes(members: pl.Series, code_count: int) -> pl.Series:
    """Add `code_count` to each code but the first in each list of `members`. `MISSING_CODE` is unchanged."""
    codes, member_counts = from_lists(members)
    is_target = codes != MISSING_CODE
    is_target[compute_offsets(member_counts)[:-1][member_counts > 0]] = False
    return to_lists(np.where(is_target, codes + code_count, codes), member_counts)


def split_index_by_kind(
    id_index: NodeIdIndex, member_chunks: Iterable[pl.Series], kinds: tuple[str, str], bot_ids: Sequence[str]
) -> NodeIdIndex:
    """Return an index with the codes of `offset_target_codes`. If the kinds share an id, all ids get a prefix.

    Args:
        id_index: The index of the staged codes.
        member_chunks: The staged `members` of all rows.
        kinds: The names of the source column and the target column.
        bot_ids: The ids of bots. Like placeholders, they are no nodes, and so are neither shared nor prefixed.
    """
    code_count = id_index.id_table.height
    is_used = np.zeros(2 * code_count + 1, np.bool_)
    for members in member_chunks:
        is_used[from_lists(offset_target_codes(members, code_count))[0]] = True
    id_table = pl.concat(id_index.id_table.with_columns(kind=pl.lit(kind)) for kind in kinds)
    id_table = id_table.with_columns(pl.when(pl.Series(is_used[:-1])).then(pl.col("spelling", "id")))
    ids = id_table["id"]
    is_node = ids.is_not_null()
    if not id_index.is_exact:
        is_node &= ~(is_placeholder_id(ids) | ids.is_in(bot_ids))
    if id_table.filter(is_node).select("id", "kind").unique()["id"].is_unique().all():
        return replace(id_index, id_table=id_table.drop("kind"))

    prefix = pl.when(is_node).then(pl.col("kind") + ":").otherwise(pl.lit(""))
    id_table = id_table.with_columns(spelling=prefix + pl.col("spelling"), id=prefix + pl.col("id")).drop("kind")
    prefixed_labels = (id_index.raw_labels.with_columns(id=f"{kind}:" + pl.col("id")) for kind in kinds)
    return replace(id_index, id_table=id_table, raw_labels=pl.concat(prefixed_labels), prefixed_kinds=kinds)


def add_kind_column(node_mapping: NodeMapping, kinds: tuple[str, str]) -> NodeMapping:
    """Return `node_mapping` with `KIND_COLUMN` in its node attributes, for an index of `split_index_by_kind`.

    Raises:
        InputError: A source and a target were merged into one node.
    """
    is_included = node_mapping.exclusion_reason_by_code[:-1] == 0
    nodes: IntArray = np.where(is_included, node_mapping.node_by_code[:-1], MISSING_CODE)
    source_nodes, target_nodes = (half[half != MISSING_CODE] for half in np.split(nodes, 2))
    attributes = node_mapping.node_attributes.rename({KIND_COLUMN: f"{KIND_COLUMN}_given"}, strict=False)
    is_source = np.zeros(attributes.height, np.bool_)
    is_source[source_nodes] = True
    shared_ids = attributes["node"].gather(target_nodes[is_source[target_nodes]])
    if len(shared_ids):
        raise InputError(
            f"--bipartite: node {quote_value(shared_ids.min())} is in both columns, {quote_value(kinds[0])} and "
            f"{quote_value(kinds[1])}. Remove it from --aliases or --keep."
        )
    kind = pl.when(pl.Series(is_source)).then(pl.lit(kinds[0])).otherwise(pl.lit(kinds[1]))
    return replace(node_mapping, node_attributes=attributes.with_columns(kind.alias(KIND_COLUMN)))
