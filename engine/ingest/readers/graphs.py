"""The tables of a graph: one row per spell of an edge, and one per node. The readers of graphs share them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import polars as pl

from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.layouts.exported_ties import is_exported_tie_table
from tieframe.ingest.layouts.spells import SPELL_SCHEMA, Spell, convert_spell_columns
from tieframe.ingest.side_outputs import GraphNodes, NodeLabels, SideOutput
from tieframe.model.column_mapping import deduplicate_column_names

_RECORDS_PER_FRAME = 20_000  # Bounds the live Python objects.
_NUMBER_COLUMN = "tf:number"


class Edge(NamedTuple):
    """One edge of a graph."""

    number: int
    """Its position in the input."""
    source: Any
    target: Any
    attributes: Mapping[str, Any]
    spells: Sequence[Spell] = ()
    is_directed: bool | None = None


def _build_column(name: str, values: list[Any]) -> pl.Series:
    """Return `values` with their common type, or else as text."""
    values = [value.item() if hasattr(value, "item") and not getattr(value, "ndim", 0) else value for value in values]
    types = set(map(type, values)) - {type(None)}
    try:
        if types == {int, float}:
            return pl.Series(name, values, pl.Float64)
        if (
            len(types) == 1
            and not types & {tuple, dict, set}
            and (column := pl.Series(name, values)).dtype != pl.Object
        ):
            return column
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        pass
    texts = [None if value is None else str(value).encode(errors="replace").decode() for value in values]
    return pl.Series(name, texts, pl.String)


def build_record_frame(records: Iterable[Mapping[str, Any]]) -> pl.DataFrame:
    """Return one row per record, with a column for each key that any record has."""
    frames = []
    remaining_records = iter(records)
    while group := list(islice(remaining_records, _RECORDS_PER_FRAME)):
        names = dict.fromkeys(name for record in group for name in record)
        frames.append(pl.DataFrame([_build_column(name, [record.get(name) for record in group]) for name in names]))
    try:
        return pl.concat(frames, how="diagonal_relaxed") if frames else pl.DataFrame()
    except pl.exceptions.PolarsError:
        rows = [row for frame in frames for row in frame.iter_rows(named=True)]
        names = dict.fromkeys(name for frame in frames for name in frame.columns)
        return pl.DataFrame([_build_column(name, [row.get(name) for row in rows]) for name in names])


def _iter_edge_records(edges: Iterable[Edge]) -> Iterator[dict[str, Any]]:
    """Yield one record per spell, or per edge without any. The graph's own keys have a prefix."""
    for edge in edges:
        record = {"tf:source": edge.source, "tf:target": edge.target, _NUMBER_COLUMN: edge.number}
        record["tf:directed"] = edge.is_directed
        record |= {f"={name}": value for name, value in edge.attributes.items()}
        if not edge.spells:
            yield record
        for spell in edge.spells:
            weight = {} if spell.weight is None else {"=weight": spell.weight}
            yield record | weight | {"tf:start": spell.start, "tf:end": spell.end}


def build_edge_batch(edges: Iterable[Edge], file_name: str, row_unit: str = "line") -> tuple[Batch, bool]:
    """Return all `edges` as one batch, and whether it has the columns `start` and `end` of their spells."""
    table = build_record_frame(_iter_edge_records(edges))
    if table.is_empty():
        rows = pl.DataFrame(schema={"source": pl.String, "target": pl.String})
        return Batch(rows, file_name, pl.Series(dtype=pl.UInt32), row_unit), False
    row_numbers = table.drop_in_place(_NUMBER_COLUMN)
    directions = table["tf:directed"].unique()
    if len(directions) == 1:
        table = table.drop("tf:directed")
    own_columns = [name for name in table.columns if name.startswith("tf:")]
    attribute_columns = [name for name in table.columns if name.startswith("=")]
    names = [name.removeprefix("tf:") for name in own_columns]
    has_spells = "start" in names
    if has_spells:
        table = table.cast({f"tf:{name}": dtype for name, dtype in SPELL_SCHEMA.items()})
    reserved_names = {*names, "time"} if has_spells else set(names)
    names += [f"{name[1:]}_given" if name[1:].casefold() in reserved_names else name[1:] for name in attribute_columns]
    rows = pl.DataFrame(
        table[old].alias(new)
        for old, new in zip([*own_columns, *attribute_columns], deduplicate_column_names(names), strict=True)
    )
    is_directed = directions[0] if len(directions) == 1 else None
    return Batch(rows, file_name, row_numbers, row_unit, is_directed=is_directed), has_spells


def iter_graph_batches(batch: Batch, context: ReadContext, *, has_spells: bool) -> Iterator[Batch]:
    """Yield the result of `build_edge_batch` in slices, with its spells as times."""
    if has_spells:
        batch = convert_spell_columns(batch, context.options)
    size = context.limits.batch_rows
    for offset in range(0, batch.rows.height, size):
        yield replace(batch, rows=batch.rows.slice(offset, size), row_numbers=batch.row_numbers.slice(offset, size))


def build_node_outputs(nodes: Mapping[Any, Mapping[str, Any]], edges: Batch) -> list[SideOutput]:
    """Return the labels and the attributes of `nodes`. An export's attributes are results, which a run replaces."""
    if not nodes:
        return []
    is_export = is_exported_tie_table(edges.rows.columns)
    records = (
        {"tf:node": node}
        | {f"={name}": value for name, value in attributes.items() if not is_export or name == "label"}
        for node, attributes in nodes.items()
    )
    table = build_record_frame(records)
    table.columns = deduplicate_column_names(["node", *(name[1:] for name in table.columns[1:])])
    table = table.select(name for name, dtype in table.schema.items() if name == "node" or not dtype.is_nested())
    if table["node"].dtype.is_nested():
        return []
    table = table.with_columns(pl.col("node").cast(pl.String))
    label_column = next((name for name in table.columns if name.casefold() == "label"), None)
    if label_column is None:
        return [GraphNodes(table)]
    labels = table.select(id="node", label=pl.col(label_column).cast(pl.String)).filter(pl.col("id") != pl.col("label"))
    if labels.is_empty():
        return [GraphNodes(table.drop(label_column))]
    return [GraphNodes(table), NodeLabels(labels)]
