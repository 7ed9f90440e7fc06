"""Conversion of a batch's columns to staged ones: members to codes, and extra columns."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from tieframe.core.errors import InputError
from tieframe.ingest.batch import Batch, format_invalid_value
from tieframe.ingest.entities.author_names import normalize_author_separators
from tieframe.ingest.entities.encoding import DictionaryEncoder
from tieframe.ingest.entities.node_ids import NodeIdCollector
from tieframe.ingest.inference.columns import is_author_name_column
from tieframe.ingest.inference.lists import concat_list_columns, parse_list_column, parse_lists_with_syntax
from tieframe.kernels.arrays import IntArray, compute_offsets, flatten_lists, get_list_lengths, to_lists
from tieframe.model.column_mapping import ColumnMapping
from tieframe.model.input_schema import ListSyntax
from tieframe.model.network import EXTRA_COLUMN_PREFIX

_SERIALIZED_OBJECT_LIST_PATTERN = r"""^\s*\[\s*\{\s*["']"""
# A column that was serialized shows it in its first rows, so only those are searched.
_SERIALIZATION_SAMPLE_ROWS = 1000


def encode_members(
    batch: Batch, mapping: ColumnMapping, id_collector: NodeIdCollector, key_encoder: DictionaryEncoder
) -> tuple[dict[str, pl.Series], dict[str, ListSyntax]]:
    """Encode the participants of each row.

    Returns:
        The columns `members` (lists of id codes), `sent` (whether the first member is the sender) and, for rows of
        one node, `key` (the code of the event or place); and the list syntax of each role that was parsed as lists.
    """
    row_count = batch.rows.height
    for name in filter(None, (mapping.source, mapping.target, mapping.copies, mapping.blind_copies, mapping.node)):
        id_collector.track_float_ids(batch.rows[name], batch.file_name)
    sent = pl.repeat(mapping.source is not None, row_count, eager=True)
    if mapping.members is not None:
        if mapping.has_sender:
            flags = batch.rows[mapping.has_sender].cast(pl.String).str.to_lowercase()
            sent = flags.is_in(["true", "1"]).fill_null(False)
        members, syntax = _encode_member_lists(batch, id_collector, mapping.members, mapping.member_labels)
        return {"members": members, "sent": sent}, {"members": syntax}
    if mapping.node is not None:
        keys = key_encoder.encode_values(batch.get_scalar_column(str(mapping.event or mapping.place)))
        if mapping.event and "," in mapping.node and batch.rows[mapping.node].dtype == pl.List:
            # The node was merged from several columns, such as an attendee and the organizer.
            members, _ = _encode_member_lists(batch, id_collector, mapping.node, None)
            return {"members": members, "sent": sent, "key": pl.Series(keys)}, {}
        nodes = _encode_id_column(batch.get_scalar_column(mapping.node), id_collector)
        return {"members": to_lists(nodes, np.ones(row_count, np.int64)), "sent": sent, "key": pl.Series(keys)}, {}
    members, list_syntaxes = _encode_senders_and_recipients(batch, mapping, id_collector)
    return {"members": members, "sent": sent}, list_syntaxes


def _encode_id_column(ids: pl.Series, id_collector: NodeIdCollector) -> IntArray:
    """Encode `ids`, counting them as author names if the column's name says so."""
    return id_collector.encode_ids(ids, are_names=is_author_name_column(ids.name))


def _encode_senders_and_recipients(
    batch: Batch, mapping: ColumnMapping, id_collector: NodeIdCollector
) -> tuple[pl.Series, dict[str, ListSyntax]]:
    """Return each row's sender and recipients as one list of codes, and the list syntax of `target` if it was parsed.

    Without --list-sep, text is not split here: `detect_id_lists` decides that once all ids are known.
    """
    separator = id_collector.options.list_sep
    senders = _encode_id_column(batch.get_scalar_column(str(mapping.source)), id_collector)
    targets = batch.get_scalar_or_list_column(str(mapping.target))
    for name in filter(None, (mapping.copies, mapping.blind_copies)):
        targets = concat_list_columns(targets, batch.get_scalar_or_list_column(name), separator)
    if not targets.dtype.is_nested() and separator is None:
        pairs = np.column_stack([senders, _encode_id_column(targets, id_collector)])
        return pl.Series(pairs).arr.to_list(), {}
    targets, syntax = parse_lists_with_syntax(targets, separator)
    recipient_counts = get_list_lengths(targets)
    recipients = _encode_id_column(flatten_lists(targets), id_collector)
    codes = np.insert(recipients, compute_offsets(recipient_counts)[:-1], senders)
    return to_lists(codes, recipient_counts + 1), {"target": syntax}


def _encode_member_lists(
    batch: Batch, id_collector: NodeIdCollector, column: str, label_column: str | None
) -> tuple[pl.Series, ListSyntax]:
    """Return the members in `column` as lists of codes, and the list syntax of the column."""
    cells = batch.get_scalar_or_list_column(column)
    separator = id_collector.options.list_sep
    if cells.dtype == pl.String:
        is_serialized = cells.head(_SERIALIZATION_SAMPLE_ROWS).str.contains(_SERIALIZED_OBJECT_LIST_PATTERN)
        if is_serialized.any():
            raise InputError(
                f"{format_invalid_value(batch.format_location, cells, is_serialized)} is a list of objects that was "
                f"saved as text. Save the table as JSON or Parquet, and name a field, as in --members {column}.name."
            )
    are_names = batch.has_author_names if column == batch.column_mapping.members else None
    if are_names is None and is_author_name_column(column):
        are_names = True
    if are_names and cells.dtype == pl.String and not separator and not cells.str.starts_with("[").all():
        cells = normalize_author_separators(cells)
    members, syntax = parse_lists_with_syntax(cells, separator)
    labels = parse_list_column(batch.rows[label_column], separator) if label_column else None
    codes = id_collector.encode_members(members, labels, are_names)
    return to_lists(codes, get_list_lengths(members)), syntax


def iter_extra_columns(batch: Batch, mapping: ColumnMapping) -> Iterator[pl.Series]:
    """Yield the input's own columns that stay with each event, for --by and the `events` table, with their prefix.

    Columns that are fully represented by the staged members and times are omitted, as are large, nested, binary and
    unnamed empty ones.
    """
    retained_names = {mapping.text, mapping.event, mapping.place, mapping.tags, mapping.weight, mapping.duration}
    retained_names |= {mapping.direction, mapping.change}
    retained_names.discard("attributes")
    if batch.wave is not None:
        retained_names.add(mapping.time)
    encoded_names = {*mapping.to_dict().values(), batch.column_mapping.members, batch.column_mapping.member_labels}
    encoded_names -= retained_names
    for parts in (mapping.time_parts, mapping.end_parts):
        # A part such as the year or the hour can group events. `Network.resolve_column` finds a date as the time.
        encoded_names -= {*parts.to_dict().values()} - {parts.clock, parts.date if mapping.time == parts.date else None}
    for column in batch.rows:
        is_list = isinstance(column.dtype, pl.List)
        item_dtype = column.head(0).explode().dtype if is_list else column.dtype
        is_padding = column.name.startswith("column") and column.null_count() == len(column)
        if column.name in encoded_names or column.name in batch.large_columns or is_padding:
            continue
        if item_dtype.is_nested() or item_dtype in (pl.Object, pl.Binary):
            continue
        if column.name != "file" and item_dtype in (pl.Null, pl.Categorical, pl.Enum):
            column = column.cast(pl.List(pl.String) if is_list else pl.String)
        yield column.alias(EXTRA_COLUMN_PREFIX + column.name)


def compute_common_schema(chunks: Iterable[pl.DataFrame]) -> dict[str, pl.DataType]:
    """Return the union of the chunks' columns, each with a type that can hold its values in every chunk."""
    schema: dict[str, pl.DataType] = {}
    for chunk in chunks:
        for name, dtype in chunk.schema.items():
            schema[name] = _get_common_dtype(schema.get(name, dtype), dtype)
    return schema


def cast_to_schema(chunk: pl.DataFrame, schema: dict[str, pl.DataType]) -> pl.DataFrame:
    """Return `chunk` with exactly the columns and types of `schema`."""
    return chunk.select(_cast_column(chunk, name, dtype) for name, dtype in schema.items())


def _get_common_dtype(left: pl.DataType, right: pl.DataType) -> pl.DataType:
    """Return the shared type, a 64-bit type for two numeric types, and otherwise String."""
    if left == right:
        return left
    if left.is_numeric() and right.is_numeric():
        return pl.Int64() if left.is_integer() and right.is_integer() else pl.Float64()
    return pl.String()


def _cast_column(chunk: pl.DataFrame, name: str, dtype: pl.DataType) -> pl.Series:
    """Return a column of `chunk` as `dtype`. A missing column is null, and a list becomes text joined by "; "."""
    if name not in chunk:
        return pl.Series(name, dtype=dtype).clear(chunk.height)
    column = chunk[name]
    if column.dtype == pl.List and dtype == pl.String:
        return column.cast(pl.List(pl.String)).list.join("; ")
    return column.cast(dtype, strict=False)
