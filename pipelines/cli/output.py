"""Formats the result of a query for standard output."""

import polars as pl

from tieframe.results.export import format_csv
from tieframe.results.rich_text import format_table_lines

OUTPUT_FORMATS = ("table", "csv", "json")
MAX_TABLE_ROWS = 1000


def format_query_result(result: pl.DataFrame, output_format: str) -> str:
    """Format `result` in one of `OUTPUT_FORMATS`. The "table" format is truncated to `MAX_TABLE_ROWS` rows."""
    if not result.width:
        return ""
    if output_format == "csv":
        return format_csv(result)
    if output_format == "json":
        return _cast_decimals(result).write_json() + "\n"
    lines = format_table_lines(result.head(MAX_TABLE_ROWS))
    if result.height > MAX_TABLE_ROWS:
        lines.append(f"... {result.height - MAX_TABLE_ROWS:,} more rows. --format csv prints them all.")
    return "\n".join(lines) + "\n"


def _cast_decimals(result: pl.DataFrame) -> pl.DataFrame:
    """Cast decimal columns to integers if their scale is 0, and else to floats, so that they are JSON numbers."""
    integer_columns = [
        name for name, dtype in result.schema.items() if isinstance(dtype, pl.Decimal) and not dtype.scale
    ]
    result = result.with_columns(pl.col(integer_columns).cast(pl.Int128))
    return result.with_columns(pl.selectors.decimal().cast(pl.Float64))
