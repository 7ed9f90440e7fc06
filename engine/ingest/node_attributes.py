"""Application of --nodes to the resolved nodes: their attributes, any periods of those, and nodes without events."""

from dataclasses import replace

import polars as pl

from tieframe.ingest.batch import build_row_numbers
from tieframe.ingest.entities.id_index import NodeIdIndex
from tieframe.ingest.entities.name_normalization import is_placeholder_id
from tieframe.ingest.entities.node_mapping import NodeMapping
from tieframe.ingest.entities.side_tables import SideTables, deduplicate_by_key, resolve_node_columns
from tieframe.ingest.inference.node_periods import build_node_history
from tieframe.model.input_schema import InputSchema
from tieframe.model.node_table import NodeHistory, NodeTable
from tieframe.model.options import ReadOptions

_CONFLICT_REMEDY = "Keep one row, or give each its period in a column year, or start and end."


def add_node_attributes(
    node_mapping: NodeMapping, side_tables: SideTables, schema: InputSchema, options: ReadOptions
) -> NodeMapping:
    """Return `node_mapping` with the contents of --nodes. Its labels take precedence over those of the input.

    `schema` and `options` are those of the input, on whose time scale any periods are.

    Raises:
        InputError: A node has several different rows, and no column gives each its own period.
    """
    if side_tables.nodes is None:
        return node_mapping
    table, table_schema = resolve_node_columns(side_tables.nodes, node_mapping.id_index)
    spellings = table["node"]
    canonical_ids = _to_canonical_ids(spellings, node_mapping.id_index)
    rows = table.with_columns(node=canonical_ids)
    history = None
    periods = None if spellings.is_unique().all() else build_node_history(rows.drop_nulls("node"), schema, options)
    if periods is None:
        deduplicate_by_key(table, "--nodes", _CONFLICT_REMEDY)
        # Of several rows for one node, the one under its canonical id takes precedence.
        rows = rows.sort(canonical_ids != spellings, spellings)
    else:
        history, period_mapping = periods
        period_columns = period_mapping.to_dict()
        table_schema = replace(table_schema, columns={**table_schema.columns, **period_columns})
        # `Network.with_node_table` selects the attributes. Sorting makes the label independent of the row order.
        rows = rows.sort(*period_columns.values(), *rows.select("^label$"), descending=True, nulls_last=True)
        rows = rows.drop(period_columns.values()).rename({"start": "start_given", "end": "end_given"}, strict=False)
    rows = rows.drop_nulls("node").unique("node", keep="first")

    nodes = node_mapping.node_attributes.join(rows, on="node", how="left", maintain_order="left")
    if "label" in nodes:
        label = pl.coalesce("^label_right$", "label", "node").alias("label")
        nodes = nodes.select("node", label, pl.exclude("node", "label", "label_right"))
    return replace(
        node_mapping,
        node_attributes=nodes,
        is_in_node_table=nodes["node"].is_in(rows["node"].implode()),
        node_table=NodeTable(rows.filter(_mark_included_nodes(rows, node_mapping, side_tables.aliases)), history),
        side_table_schemas={**node_mapping.side_table_schemas, "nodes": table_schema},
    )


def _to_canonical_ids(spellings: pl.Series, id_index: NodeIdIndex) -> pl.Series:
    """Return the canonical id of each spelling, itself if it matches no node, or null if it matches several."""
    matched_rows = id_index.find_matches(spellings)["text_index"]
    is_matched = build_row_numbers(0, len(spellings)).is_in(matched_rows.implode())
    return id_index.lookup_ids(spellings).zip_with(is_matched, spellings)


def _mark_included_nodes(rows: pl.DataFrame, node_mapping: NodeMapping, aliases: pl.DataFrame | None) -> pl.Series:
    """Return which `rows` of --nodes are neither excluded nor an alias."""
    ids = rows["node"]
    id_index = node_mapping.id_index
    is_included = ids.is_not_null() if id_index.is_exact else ~is_placeholder_id(ids)
    if aliases is not None:
        is_included &= ~ids.is_in(aliases["alias"].implode())
    for option_name, entries in node_mapping.id_lists.items():
        is_listed = rows.select(pl.any_horizontal(pl.col("^(node|label)$").is_in(entries.implode()))).to_series()
        is_included &= is_listed.fill_null(False) == (option_name == "keep")
    # For an id of the input, entity resolution has decided, as it also matches other spellings.
    included_input_ids = id_index.canonical_ids.filter(node_mapping.exclusion_reason_by_code[:-1] == 0)
    return ids.is_in(included_input_ids.implode()).zip_with(ids.is_in(id_index.canonical_ids.implode()), is_included)


def build_node_table(node_mapping: NodeMapping, nodes: pl.DataFrame) -> NodeTable | None:
    """Return the mapping's `node_table` with the schema of a network's `nodes`, without ids of another type."""
    node_table = node_mapping.node_table
    if node_table is None:
        return None
    known_rows = node_mapping.node_attributes.join(node_table.rows, on="node", how="semi")
    other_rows = node_table.rows.join(known_rows, on="node", how="anti")
    rows = pl.concat([known_rows, other_rows], how="diagonal_relaxed").select(nodes.columns)
    if "label" in rows:
        rows = rows.with_columns(label=pl.coalesce("label", "node"))
    typed_id = pl.col("node").cast(nodes["node"].dtype, strict=False)
    rows = rows.sort("node").with_columns(typed_id).drop_nulls("node").unique("node", keep="first")
    history = node_table.history
    return NodeTable(rows, history and NodeHistory(history.periods.with_columns(typed_id).drop_nulls("node")))
