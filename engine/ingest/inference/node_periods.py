"""Interpretation of a --nodes table that has several rows for a node, each with the period in which it applies."""

from dataclasses import replace

import polars as pl

from tieframe.core.errors import InputError
from tieframe.ingest.batch import Batch, build_row_numbers
from tieframe.ingest.inference.date_formats import IS_FINITE_END, convert_temporal_to_utc
from tieframe.ingest.inference.time_columns import create_timestamp_parser, parse_time_columns
from tieframe.ingest.inference.time_parts import infer_time_parts
from tieframe.ingest.inference.time_schemas import is_month_first_order
from tieframe.ingest.inference.timestamps import DATE_ORDERS
from tieframe.model.column_mapping import ColumnMapping, find_column_by_aliases
from tieframe.model.diagnostics import Diagnostics
from tieframe.model.input_schema import InputSchema
from tieframe.model.node_table import PERIOD_COLUMNS, UNBOUNDED_START, NodeHistory
from tieframe.model.options import ReadOptions

# Normalized column names, in order of preference.
_START_NAMES = (
    "start startdate starttime startyear datestart from fromdate datefrom fromyear yearfrom validfrom effectivefrom "
    "effectivedate effective since begin begindate onset"
)
_END_NAMES = (
    "end enddate endtime endyear dateend to todate dateto toyear yearto validto validuntil effectiveto until stop "
    "terminus"
)
_PERIOD_NAMES = "date asof asofdate timestamp time year yr period month quarter week day wave snapshot step"
_NON_CALENDAR_KINDS = ("relative", "step")


def build_node_history(
    table: pl.DataFrame, schema: InputSchema, options: ReadOptions
) -> tuple[NodeHistory, ColumnMapping] | None:
    """Return the attributes of `table` by period, and the columns of the periods, or None if no column has them.

    A row applies from its start until its end, or else until the node's next row. Of overlapping rows, the one that
    starts later applies. `table` has the id in `node`.

    Raises:
        InputError: The periods are no times, or are not on the time scale of the input, which `schema` describes.
    """
    columns = table.columns[1:]
    end_column = find_column_by_aliases(columns, _END_NAMES.split())
    start_columns = (find_column_by_aliases(columns, [name]) for name in _START_NAMES.split())
    time_columns = (find_column_by_aliases(columns, [name]) for name in _PERIOD_NAMES.split())
    mappings = [ColumnMapping(start=name, end=end_column) for name in start_columns if name]
    mappings += [ColumnMapping(time=name) for name in time_columns if name]
    first_error = None
    for candidate in mappings:
        try:
            bounds, mapping = _parse_periods(table, candidate, schema, options)
        except InputError as error:
            first_error = first_error or error
            continue
        attributes = table.drop("node", "label", *mapping.to_dict().values(), strict=False)
        attributes = attributes.rename({name: f"{name}_given" for name in PERIOD_COLUMNS}, strict=False)
        periods = table.select("node").hstack(bounds).hstack(attributes.get_columns()).unique()
        if periods.select("node", "start").is_unique().all():
            return NodeHistory(_remove_overlaps(periods)), mapping
    if first_error:
        raise first_error
    return None


def _parse_periods(
    table: pl.DataFrame, mapping: ColumnMapping, schema: InputSchema, options: ReadOptions
) -> tuple[pl.DataFrame, ColumnMapping]:
    """Return the `start` and `end` of each row in UTC, and `mapping` with the parts of those times."""
    is_non_calendar = schema.time_kind in _NON_CALENDAR_KINDS
    options = ReadOptions(
        timezone=options.timezone if schema.time_kind == "calendar" else None,
        time_unit=schema.time_unit if is_non_calendar else None,
        time_format=options.time_format if options.time_format in DATE_ORDERS else None,
    )
    batch = Batch(table, "--nodes", build_row_numbers(1, table.height), "row")
    mapping = infer_time_parts(batch, replace(mapping, node="node"), options, Diagnostics())
    mapping = replace(mapping, node=None)
    parser = create_timestamp_parser(options, mapping)
    times = parse_time_columns(batch, mapping, parser, options, Diagnostics())
    if is_non_calendar != (parser.kind in _NON_CALENDAR_KINDS):
        raise InputError(
            f'--nodes: the periods in column "{mapping.time or mapping.start}" are not on the time scale of the input. '
            "Write them like the input's times."
        )
    # Where its own dates do not settle the order of day and month, the table has the order of the input.
    input_orders = {file.time.is_month_first for file in schema.files.values() if file.time.text_format == "mixed"}
    if parser.unambiguous_dates or len(input_orders) != 1:
        is_month_first = is_month_first_order(parser, ())
    else:
        is_month_first = input_orders.pop()
    suffix = "_month_first" if is_month_first else ""
    starts = times.get(f"time{suffix}", times["time"])
    ends = times.get(f"end{suffix}", times.get("end", starts.clear(len(starts))))
    if parser.kind == "year":
        starts, ends = (convert_temporal_to_utc(bounds, options.timezone) for bounds in (starts, ends))
    bounds = pl.DataFrame({"start": starts.fill_null(UNBOUNDED_START), "end": ends})
    return bounds.with_columns(pl.when(IS_FINITE_END).then("end")), mapping


def _remove_overlaps(periods: pl.DataFrame) -> pl.DataFrame:
    """Return `periods` as intervals that do not overlap. A row resumes after a later one that ends before it does."""
    bounds = pl.concat(periods.select("node", time=name) for name in ("start", "end")).drop_nulls().unique()
    intervals = bounds.sort("time").with_columns(next_time=pl.col("time").shift(-1).over("node"))
    if periods["end"].count():
        is_covered = (pl.col("start") <= pl.col("time")) & (pl.col("time") < pl.col("end")).fill_null(True)
        rows = periods.select(PERIOD_COLUMNS).join(intervals, on="node").filter(is_covered)
        intervals = rows.group_by("node", "time", "next_time").agg(pl.max("start"))
    else:
        intervals = intervals.with_columns(start="time")
    intervals = intervals.select("node", "start", pl.struct("time", "next_time").alias("end"))
    rows = intervals.join(periods.drop("end"), on=["node", "start"])
    interval = pl.col("end").struct
    return rows.with_columns(start=interval["time"], end=interval["next_time"]).sort("start", "node")
