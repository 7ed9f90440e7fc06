"""Filters on staged rows: --where, the exclusion of nodes, and --since and --until."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypeAlias

import duckdb
import numpy as np
import polars as pl

from tieframe.core.errors import OptionError, format_first_line, quote_value
from tieframe.ingest.entities.encoding import MISSING_CODE
from tieframe.ingest.entities.node_mapping import EXCLUSION_CODES, ExclusionReason, NodeMapping
from tieframe.ingest.events.context import EventContext
from tieframe.ingest.events.open_spans import close_open_spans
from tieframe.ingest.inference import date_formats
from tieframe.ingest.inference.time_schemas import is_month_first_order
from tieframe.ingest.inference.timestamps import DATE_ORDERS, TimestampParser
from tieframe.kernels.arrays import BoolArray, IntArray, from_lists, get_segment_ids, to_lists
from tieframe.model.diagnostics import DiagnosticCode
from tieframe.model.input_schema import InputSchema
from tieframe.model.node_table import NodeTable
from tieframe.model.options import ReadOptions
from tieframe.model.timeline import TimeKind
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.session import Session

DEFERRED_FILTER_MARKER = "?"
"""The name of the column that marks rows with a deferred --where, and the prefix of the columns that it references."""

TimeRange: TypeAlias = tuple[datetime | None, datetime | None]
"""A half-open interval in UTC. None is unbounded."""
RowDropper: TypeAlias = Callable[[pl.DataFrame, pl.Series, DiagnosticCode], pl.DataFrame]
"""Drops the marked rows of a frame for a reason, and returns the rest."""

_NON_CALENDAR_KINDS = ("relative", "step")
_QUARTER_PATTERN = re.compile(r"(\d{4})[- ]?Q(\d+)", re.IGNORECASE)
_QUARTERS_PER_YEAR = 4
_MONTHS_PER_QUARTER = 3


def find_referenced_columns(condition: str, columns: Iterable[str]) -> list[str]:
    """Return those of `columns` whose names occur in the SQL `condition`, outside its string literals."""
    tokens = re.findall(r"""'[^']*'|"((?:[^"]|"")*)"|(\w+)""", condition.casefold())
    identifiers = {quoted.replace('""', '"') or bare for quoted, bare in tokens}
    return [name for name in columns if name.casefold() in identifiers]


def evaluate_condition(condition: str, table: pl.DataFrame, limits: ResourceLimits, location: str) -> BoolArray:
    """Return which rows of `table` satisfy the SQL `condition`.

    The columns of a text file are all strings. If the condition does not bind to those, it is retried with each
    column cast to numbers or dates where possible.

    Raises:
        OptionError: The condition is invalid. The message starts with `location`.
    """
    query = f'SELECT "tf:row" FROM input_rows WHERE ({condition}\n)'
    indexed_table = table.with_row_index("tf:row")
    try:
        duckdb.SQLExpression(condition)  # Rejects anything but a single expression.
        with Session(limits) as session:
            try:
                matches = session.register_tables(input_rows=indexed_table).fetch_frame(query)
            except duckdb.BinderException:
                typed_table = pl.DataFrame([_cast_to_inferred_dtype(column) for column in indexed_table])
                matches = session.register_tables(input_rows=typed_table).fetch_frame(query)
    except duckdb.Error as error:
        raise OptionError(
            f"{location}: --where failed: {format_first_line(error)} The columns are: {', '.join(table.columns)}."
        ) from error
    is_match = np.zeros(table.height, np.bool_)
    is_match[matches["tf:row"].to_numpy()] = True
    return is_match


def _cast_to_inferred_dtype(column: pl.Series) -> pl.Series:
    """Cast a text column to integers, floats or ISO times if every value parses. A leading zero rules out numbers."""
    if column.dtype != pl.String or column.null_count() == len(column):
        return column
    texts = column.str.strip_chars()
    for numbers in (texts.cast(pl.Int64, strict=False), texts.cast(pl.Float64, strict=False)):
        if numbers.null_count() == column.null_count() and not texts.str.contains(r"^0\d").any():
            return numbers
    times = date_formats.parse_iso(texts, texts.drop_nulls()[0], None)
    return column if times is None else times.alias(column.name)


def filter_members(chunk: pl.DataFrame, node_mapping: NodeMapping, context: EventContext) -> pl.DataFrame:
    """Remove the members that are placeholders, or that --exclude, --keep or a deferred --where rules out.

    A row of one node is dropped and counted. In any other row the member becomes `MISSING_CODE`, and the new column
    `exclusion_reason` holds the row's highest `ExclusionReason`.
    """
    has_deferred_filter = DEFERRED_FILTER_MARKER in chunk
    if not has_deferred_filter and not node_mapping.exclusion_reason_by_code.any():
        return chunk
    codes, member_counts = from_lists(chunk["members"])
    member_reasons = node_mapping.exclusion_reason_by_code[codes]
    row_indices = get_segment_ids(member_counts)
    if has_deferred_filter:
        nodes = node_mapping.node_by_code[codes]
        fails_where = _find_members_failing_where(chunk, row_indices, nodes, node_mapping, context)
        member_reasons[fails_where] = ExclusionReason.FAILS_WHERE
        chunk = chunk.drop(pl.selectors.starts_with(DEFERRED_FILTER_MARKER))
    excluded_indices = np.flatnonzero(member_reasons)
    row_reasons = np.zeros(chunk.height, np.int8)
    np.maximum.at(row_reasons, row_indices[excluded_indices], member_reasons[excluded_indices])
    if "key" in chunk:
        if len(codes) > chunk.height:
            # A row also holds its event's organizer. It is dropped only if none of its members remains.
            is_kept = member_reasons == 0
            kept_counts = np.bincount(row_indices[is_kept], minlength=chunk.height)
            chunk = chunk.with_columns(members=to_lists(codes[is_kept], kept_counts))
            row_reasons[kept_counts > 0] = 0
        for reason, (row_code, _) in EXCLUSION_CODES.items():
            context.record_rows(chunk, row_reasons == reason, row_code)
        return chunk.filter(row_reasons == 0)
    codes = np.where(member_reasons > 0, np.int32(MISSING_CODE), codes)
    return chunk.with_columns(members=to_lists(codes, member_counts), exclusion_reason=row_reasons)


def _find_members_failing_where(
    chunk: pl.DataFrame, row_indices: IntArray, nodes: IntArray, node_mapping: NodeMapping, context: EventContext
) -> BoolArray:
    """Return which members fail --where, evaluated on their row's columns joined with their own columns of --nodes.

    `row_indices` and `nodes` have one entry per member. A row's column takes precedence over a node's of that name.
    """
    condition = str(context.options.where)
    row_values = chunk.select(pl.selectors.starts_with(DEFERRED_FILTER_MARKER))[row_indices]
    is_deferred = row_values.drop_in_place(DEFERRED_FILTER_MARKER).fill_null(False).to_numpy()
    row_values = row_values.rename(lambda name: name.removeprefix(DEFERRED_FILTER_MARKER))
    node_attributes = node_mapping.node_attributes
    node_columns = find_referenced_columns(condition, node_attributes.columns[1:])
    node_values = node_attributes.select("node", *(name for name in node_columns if name.casefold() not in row_values))
    member_values = node_values[np.maximum(nodes, 0)]
    if history := node_mapping.node_table and node_mapping.node_table.history:
        times = chunk["time"].gather(row_indices)
        changing_columns = (name for name in history.columns if name in member_values)
        member_values = member_values.with_columns(
            history.get_values(name, member_values["node"], times) for name in changing_columns
        )
    member_values = member_values.with_columns(row_values.get_columns())
    is_match = evaluate_condition(condition, member_values, context.limits, "the input with --nodes")
    fails_where: BoolArray = is_deferred & (nodes != MISSING_CODE) & ~is_match
    return fails_where


def filter_node_table(node_table: NodeTable | None, context: EventContext) -> NodeTable | None:
    """Return `node_table` without the rows that fail a --where on its columns, so that they are no isolates.

    A condition that also references the input's columns cannot be evaluated without an event, so no row satisfies it.
    """
    condition = context.options.where
    if node_table is None or not condition or not find_referenced_columns(condition, node_table.rows.columns[1:]):
        return node_table
    try:
        is_match = evaluate_condition(condition, node_table.rows, context.limits, "--nodes")
    except OptionError:
        return replace(node_table, rows=node_table.rows.clear())
    return replace(node_table, rows=node_table.rows.filter(is_match))


def filter_by_time(
    chunks: Iterable[pl.DataFrame], schema: InputSchema, context: EventContext
) -> Iterator[pl.DataFrame]:
    """Yield `chunks` without the rows whose time is empty, whose interval is reversed, or that are out of range."""
    time_range = parse_time_range(context.options, schema.time_kind, schema.time_unit)
    for chunk in close_open_spans(chunks, schema, context):
        if chunk["time"].has_nulls():
            chunk = context.drop_rows(chunk, chunk["time"].is_null(), DiagnosticCode.EMPTY_TIME)
        if "end" in chunk:
            # Without an end, the node is known to be present only at the start.
            context.record_rows(chunk, chunk["end"].is_null().to_numpy(), DiagnosticCode.MISSING_END)
            chunk = chunk.with_columns(pl.col("end").fill_null(pl.col("time") + pl.duration(microseconds=1)))
            chunk = context.drop_rows(chunk, chunk["end"] < chunk["time"], DiagnosticCode.END_BEFORE_START)
        yield clip_to_time_range(chunk, time_range, context.drop_rows)


def clip_to_time_range(chunk: pl.DataFrame, time_range: TimeRange, drop_rows: RowDropper) -> pl.DataFrame:
    """Return the rows of `chunk` that intersect `time_range`, with their intervals clipped to it."""
    since, until = time_range
    if since is not None:
        ends = chunk["end" if "end" in chunk else "time"]
        chunk = drop_rows(chunk, (chunk["time"] < since) & (ends <= since), DiagnosticCode.BEFORE_SINCE)
    if until is not None:
        chunk = drop_rows(chunk, chunk["time"] >= until, DiagnosticCode.AFTER_UNTIL)
    if since is None and until is None:
        return chunk
    return chunk.with_columns(pl.col("time", "^end$").clip(since, until))


def parse_time_range(options: ReadOptions, time_kind: TimeKind, time_unit: str | None) -> TimeRange:
    """Parse --since and --until like the input's times."""
    since = parse_time_bound("since", options.time_range.since, options, time_kind, time_unit, is_end=False)
    until = parse_time_bound("until", options.time_range.until, options, time_kind, time_unit, is_end=True)
    return since, until


def parse_time_bound(
    option_name: str, value: object, options: ReadOptions, time_kind: TimeKind, time_unit: str | None, *, is_end: bool
) -> datetime | None:
    """Return the start of `value` in UTC or, if `is_end`, its exclusive end. None is unbounded.

    `value` is an instant, or a whole year, quarter, month or day. Errors name the option `option_name`.
    """
    if value is None:
        return None
    text = str(value).strip()
    is_non_calendar = time_kind in _NON_CALENDAR_KINDS
    is_year = not is_non_calendar and len(text) == len("YYYY") and text.isdigit()
    if is_year:
        text = f"{text}-01-01"
    quarter_match = None if is_non_calendar else _QUARTER_PATTERN.fullmatch(text)
    if quarter_match:
        year, quarter = quarter_match[1], int(quarter_match[2])
        if not 1 <= quarter <= _QUARTERS_PER_YEAR:
            raise OptionError(
                f"--{option_name} {quote_value(value)} is not a quarter. Expected Q1 to Q4, as in 2001-Q4."
            )
        text = f"{year}-{(quarter - 1) * _MONTHS_PER_QUARTER + 1:02}-01"
    timezone = options.timezone if time_kind == "calendar" else None
    parser = TimestampParser(
        ReadOptions(
            timezone=timezone,
            time_unit=time_unit if is_non_calendar else None,
            time_format=options.time_format if options.time_format in DATE_ORDERS else None,
        )
    )
    times, month_first_times = parser.parse_column(pl.Series(option_name, [text]), lambda _: f"--{option_name}")
    if month_first_times is not None and is_month_first_order(parser, ()):
        times = month_first_times
    bound: datetime | None = times[0]
    if bound is None or is_non_calendar != (parser.kind in _NON_CALENDAR_KINDS):
        raise OptionError(
            f"--{option_name} {quote_value(value)} is not written like the input's times. Use the same format."
        )
    if not is_end:
        return bound
    if parser.unit == "day" and text.isdigit():
        return bound + timedelta(days=1)
    if parser.unit not in (None, "digits") or ":" in text or (text.isdigit() and len(text) > len("YYYYMMDD")):
        return bound + timedelta(microseconds=1)  # The value is an instant.
    if bound.year == datetime.max.year:
        return None
    if is_year:
        period_length = "1y"
    elif quarter_match:
        period_length = "1q"
    elif len(text) <= len("YYYY-MM"):
        period_length = "1mo"
    else:
        period_length = "1d"
    local_times = times.dt.replace_time_zone("UTC").dt.convert_time_zone(timezone or "UTC")
    period_end: datetime = date_formats.convert_temporal_to_utc(local_times.dt.offset_by(period_length), None)[0]
    return period_end
