"""Splitting of JSON Lines and JSON documents into records, and DuckDB queries over them."""

import glob
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

from tieframe.core.errors import InputError, ResourceError, TieframeError, format_first_line
from tieframe.ingest.batch import Batch, ReadContext, build_row_numbers
from tieframe.ingest.files import SourceFile, read_head_text
from tieframe.ingest.inference.format import JSON_LINES_SUFFIXES
from tieframe.ingest.readers.parsing.text import (
    DEFAULT_BLOCK_BYTES,
    MAX_RECORD_BYTES,
    iter_text_blocks,
    make_boundary_finder,
)
from tieframe.ingest.side_outputs import SideOutputBuffer
from tieframe.runtime.session import Session, quote_literal

_RECORDS_PER_BATCH = 10_000
# Group 1 matches what is kept: an escaped backslash or a complete surrogate pair.
_SURROGATE_PATTERN = re.compile(rb"(\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)|\\u[dD][89a-fA-F]\w\w")
# One row per record: each item of a top-level array, and any other top-level value.
_RECORDS_SQL = """
SELECT unnest(CASE WHEN starts_with(json, '[') THEN json -> '$[*]' ELSE [json] END)::VARCHAR AS json
FROM read_json_objects({path}, format = '{json_format}', maximum_object_size = {max_object_bytes})
"""


def _is_json_lines(file: SourceFile) -> bool:
    """Return whether `file` has one record per line, judging by its first line and its suffix."""
    head = read_head_text(file).strip()
    first_line = head.partition("\n")[0].strip()
    if first_line.startswith("{") and (first_line.endswith("}") or "\n" not in head):
        return True
    return file.suffix in JSON_LINES_SUFFIXES and not first_line.startswith("[") and first_line != "{"


def iter_json_records(file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
    """Yield batches whose `json` column holds the text of each non-empty line, or of each item of an array."""
    if not _is_json_lines(file):
        yield from _iter_document_records(file, context, side_outputs)
        return
    chunk_bytes = context.limits.batch_bytes // 2
    for block in iter_text_blocks(file, chunk_bytes, context, side_outputs, make_boundary_finder(b"\n")):
        lines = pl.Series("json", [_replace_lone_surrogates(block.data)]).cast(pl.String)
        lines = lines.str.split("\n").explode().str.strip_chars()
        is_record = lines != ""
        if is_record.any():
            yield Batch(lines.filter(is_record).to_frame(), file.name, is_record.arg_true() + block.start_line)


def _replace_lone_surrogates(data: bytes) -> bytes:
    """Replace each unpaired surrogate escape by "?". Text truncated inside an emoji has one, and DuckDB rejects it."""
    if not re.search(rb"\\u[dD]", data):
        return data
    return _SURROGATE_PATTERN.sub(lambda match: match[1] or b"?", data)


def _iter_document_records(file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
    """Yield the records of a JSON document, which DuckDB reads from a UTF-8 copy in the scratch directory."""
    scratch_path = context.limits.allocate_scratch_path()
    max_record_bytes = min(MAX_RECORD_BYTES, 4 * context.limits.batch_bytes)
    try:
        blocks = iter_text_blocks(file, DEFAULT_BLOCK_BYTES, context, side_outputs, make_boundary_finder(b","))
        with scratch_path.open("wb") as scratch_file:
            document_bytes = sum(scratch_file.write(_replace_lone_surrogates(block.data)) for block in blocks)
        # A large array is streamed item by item. Any other document is parsed as one value.
        is_streamed = document_bytes > max_record_bytes and read_head_text(file).lstrip().startswith("[")
        query = _RECORDS_SQL.format(
            path=quote_literal(glob.escape(str(scratch_path))),
            json_format="array" if is_streamed else "unstructured",
            max_object_bytes=max_record_bytes if is_streamed else document_bytes + 1,
        )
        record_count = 0
        with Session(context.limits) as session:
            for records in filter(len, session.iter_batches(query, _RECORDS_PER_BATCH)):
                record_numbers = build_row_numbers(record_count + 1, records.height)
                yield Batch(records.fill_null("null"), file.name, record_numbers, "record")
                record_count += records.height
    except (duckdb.InvalidInputException, UnicodeDecodeError, OSError) as error:
        raise _translate_document_error(error, file.name, scratch_path, max_record_bytes) from error
    finally:
        scratch_path.unlink(missing_ok=True)


def _get_parser_message(error: Exception) -> str:
    """Return the first line of DuckDB's error. If its quote of the input ends inside a character, decoding it fails."""
    if isinstance(error, UnicodeDecodeError):
        return error.object.decode(errors="replace").splitlines()[0]
    return format_first_line(error)


def _translate_document_error(
    error: Exception, file_name: str, scratch_path: Path, max_record_bytes: int
) -> TieframeError:
    """Return the user-facing error for a failure to read the copy at `scratch_path`, with its location if known."""
    message = _get_parser_message(error)
    if "maximum_object_size" in message:
        return ResourceError(
            f"{file_name}: a record exceeds the limit of {max_record_bytes // 10**6} MB. "
            "Raise --memory-limit or split the record."
        )
    match = re.search(r"at byte (\d+) in record/value (\d+): ([^.\n]*)", message)
    if not match:
        return InputError(f"{file_name}: {message}")
    # DuckDB's byte offset is relative to the record, and its record numbers start at 2.
    byte_offset = int(match[1])
    record_number = int(match[2]) - 1
    if record_number != 1:
        return build_invalid_json_error(f"{file_name}, record {record_number}", match[3])
    with scratch_path.open("rb") as scratch_file:
        line_number = 1 + scratch_file.read(byte_offset).count(b"\n")
    return build_invalid_json_error(f"{file_name}, line {line_number}", match[3])


def build_invalid_json_error(location: str, cause: str) -> InputError:
    """Return the error for malformed JSON at `location`, for example "log.json, line 3"."""
    return InputError(f"{location}: this is not valid JSON ({cause}). Check whether the file is truncated.")


def query_records(batch: Batch, context: ReadContext, query: str, **parameters: Any) -> pl.DataFrame:
    """Run `query` over the table `records`, which has the `number` and `json` of each record of `batch`.

    Raises:
        InputError: A record is not valid JSON, or is not an object.
    """
    records = batch.rows.with_columns(number=batch.row_numbers)
    with Session(context.limits) as session:
        try:
            result = session.register_tables(records=records).fetch_frame(query, **parameters)
        except (duckdb.InvalidInputException, UnicodeDecodeError) as error:
            row_number = session.fetch_frame("SELECT min(number) FROM records WHERE NOT json_valid(json)").item()
            cause = re.sub(r"^.*? of input: |\.\s+Input:.*", "", _get_parser_message(error))
            raise build_invalid_json_error(f"{batch.file_name}, {batch.row_unit} {row_number}", cause) from error
    non_objects = records.filter(~pl.col("json").str.starts_with("{"))
    if non_objects.height:
        location = f"{batch.file_name}, {batch.row_unit} {non_objects['number'][0]}"
        raise InputError(f"{location}: each row must be a JSON object. Correct or remove the row.")
    return result


def iter_unnested_batches(
    file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer, query: str, **structures: Any
) -> Iterator[Batch]:
    """Yield the result of `query` for each batch of the records of `file`.

    The query reads `records` as in `query_records`, and may return several rows per record, each with the record's
    `number`. `structures` are the schemas that it passes to `from_json`, by parameter name. Rows are numbered by line
    in JSON Lines, and consecutively otherwise.
    """
    parameters = {name: json.dumps(structure) for name, structure in structures.items()}
    row_count = 0
    for batch in iter_json_records(file, context, side_outputs):
        result = query_records(batch, context, query, **parameters)
        row_numbers = result["number"] if batch.row_unit == "line" else build_row_numbers(row_count + 1, result.height)
        row_count += result.height
        yield Batch(result.drop("number"), file.name, row_numbers, batch.row_unit)
