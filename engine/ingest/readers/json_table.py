"""The reader of JSON Lines and JSON arrays with one object per row."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl
from typing_extensions import override

from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.files import SourceFile
from tieframe.ingest.inference.format import is_json
from tieframe.ingest.reader import JSON_FORMAT, PerFileReader
from tieframe.ingest.readers.dataframes import add_nested_fields
from tieframe.ingest.readers.parsing.json_records import build_invalid_json_error, iter_json_records, query_records
from tieframe.ingest.side_outputs import SideOutputBuffer
from tieframe.model.column_mapping import deduplicate_column_names
from tieframe.runtime.executor import map_in_threads
from tieframe.runtime.session import Session, quote_identifier, quote_literal

# One record of each shape is enough to find every key and its type.
_STRUCTURE_SQL = """
SELECT json_group_structure(example::JSON) FROM (
    SELECT arg_min(json, number) AS example FROM records GROUP BY json_structure(json) ORDER BY min(number)
)
"""
_SQL_TYPE_BY_JSON_TYPE = {
    "UBIGINT": "BIGINT",
    "BIGINT": "BIGINT",
    "HUGEINT": "BIGINT",
    "DOUBLE": "DOUBLE",
    "BOOLEAN": "BOOLEAN",
}
# By SQL type, the digits of an integer that the type may round or overflow on.
_OVERFLOW_PATTERNS = {"DOUBLE": "[0-9]{16}", "BIGINT": "[0-9]{20}|9[0-9]{18}"}
# Deeper values and wider objects are read as text, which bounds the size of the schema.
_MAX_NESTING_DEPTH = 8
_STRUCT_FIELD_LIMIT = 500
# One row per cell: its JSON array as a list of strings, or else a list of the cell alone.
_CELLS_TO_LISTS_SQL = """SELECT coalesce(try(from_json(cell, '["VARCHAR"]')), [cell]) FROM cells"""


def _resolve_sql_type(structure: Any, sql_types: dict[str, str], depth: int = 0) -> Any:
    """Return the `from_json` schema for a result of `json_structure`, mapping its scalar types by `sql_types`.

    Strings stay VARCHAR whatever their content, as do values of mixed type.
    """
    if isinstance(structure, str):
        return sql_types.get(structure, "VARCHAR")
    if depth >= _MAX_NESTING_DEPTH:
        return "VARCHAR"
    if isinstance(structure, list):
        return [_resolve_sql_type(structure[0], sql_types, depth + 1)]
    if (
        isinstance(structure, dict)
        and len(structure) < _STRUCT_FIELD_LIMIT
        and deduplicate_column_names(structure) == [*structure]
    ):
        return {key: _resolve_sql_type(value, sql_types, depth + 1) for key, value in structure.items()}
    return "VARCHAR"


def _select_lossless_types(records: pl.Series) -> dict[str, str]:
    """Return `_SQL_TYPE_BY_JSON_TYPE` without the SQL types that may not represent an integer in `records` exactly."""
    lossy_types = [
        sql_type
        for sql_type, digits in _OVERFLOW_PATTERNS.items()
        if records.str.contains(rf"[:,\[]\s*-?(?:{digits})").any()
    ]
    return {
        json_type: sql_type for json_type, sql_type in _SQL_TYPE_BY_JSON_TYPE.items() if sql_type not in lossy_types
    }


def _build_column_sql(key: str, column_name: str) -> str:
    """Return the SELECT item for `key`. A key that is not valid as a column name is extracted separately, as text."""
    if key == column_name:
        expression = f"fields.{quote_identifier(key)}"
    else:
        json_pointer = "/" + key.replace("~", "~0").replace("/", "~1")
        expression = f"json ->> {quote_literal(json_pointer)}"
    return f"{expression} AS {quote_identifier(column_name)}"


def _expand_json_columns(batch: Batch, context: ReadContext) -> Batch:
    """Return `batch` with its `json` column replaced by one column per key."""
    try:
        structure = json.loads(query_records(batch, context, _STRUCTURE_SQL).item() or "{}")
    except RecursionError as error:
        location = f"{batch.file_name}, from {batch.row_unit} {batch.row_numbers[0]}"
        raise build_invalid_json_error(location, "it nests too deeply") from error
    if not isinstance(structure, dict) or not structure:
        return replace(batch, rows=pl.DataFrame(height=batch.rows.height))
    column_names = dict(zip(structure, deduplicate_column_names(structure), strict=True))
    sql_types = _select_lossless_types(batch.rows["json"])
    schema = {key: _resolve_sql_type(structure[key], sql_types) for key, name in column_names.items() if key == name}
    if not schema:
        schema = {"none": "VARCHAR"}  # from_json requires at least one field.
    select_list = ", ".join(_build_column_sql(key, name) for key, name in column_names.items())
    query = f"SELECT {select_list} FROM (SELECT json, from_json(json, $fields) AS fields FROM records)"
    table = query_records(batch, context, query, fields=json.dumps(schema))
    # If a key holds both lists and scalars, each scalar becomes a one-element list.
    for key, name in column_names.items():
        if structure[key] == "JSON" and table[name].str.starts_with("[").any():
            with Session(context.limits) as session:
                lists = session.register_tables(cells=table.select(cell=name)).fetch_frame(_CELLS_TO_LISTS_SQL)
            table = table.with_columns(lists.to_series().alias(name))
    return replace(batch, rows=add_nested_fields(table, context))


class JsonTableReader(PerFileReader):
    """The reader of JSON tables."""

    name = JSON_FORMAT

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        return is_json(file)

    @override
    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield the rows of `file` in batches, and append any diagnostics and labels to `side_outputs`."""
        seen_columns: dict[str, None] = {}
        for batch in map_in_threads(
            lambda batch: _expand_json_columns(batch, context),
            iter_json_records(file, context, side_outputs),
            context.limits.thread_count,
        ):
            missing_columns = [pl.lit(None, pl.String).alias(name) for name in seen_columns if name not in batch.rows]
            seen_columns |= dict.fromkeys(batch.rows.columns)
            yield replace(batch, rows=batch.rows.with_columns(missing_columns)[list(seen_columns)])
