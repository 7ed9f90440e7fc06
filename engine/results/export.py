"""`export`: writes results as GEXF, GraphML, CSV, Parquet or xlsx."""

from pathlib import Path

import polars as pl

from tieframe.core.errors import OptionError
from tieframe.core.paths import check_not_input_file
from tieframe.core.table_keys import NetworkTable, SummaryView
from tieframe.results import graph_xml
from tieframe.results.catalog import TableCatalog
from tieframe.results.directory import get_input_fingerprints
from tieframe.results.graph import attach_spells, build_attributed_graph, join_tie_results
from tieframe.results.joins import join_node_results
from tieframe.results.presenter import get_presenters
from tieframe.results.workbook import is_within_cell_limit, write_workbook
from tieframe.runtime.progress import track_task
from tieframe.runtime.scratch import replace_atomically


def export_results(results: TableCatalog, path: Path, table_name: str | None) -> Path:
    """Write results to `path` atomically, in the format of its extension, and return `path`.

    Args:
        results: The results to export.
        path: The output file.
        table_name: The table to write, or for a graph the table of its ties. If None, xlsx has all tables and the
            other formats have all ties.

    Raises:
        OptionError: The extension is not supported.
    """
    suffix = path.suffix.lower()
    if suffix not in (*graph_xml.WRITERS, ".csv", ".parquet", ".xlsx"):
        raise OptionError(
            f"{path}: the extension selects the format. Expected .gexf, .graphml, .csv, .parquet or .xlsx."
        )
    input_fingerprints = get_input_fingerprints(results.compute_fingerprints()) if path.exists() else []
    check_not_input_file(path, input_fingerprints, match_content=True)
    with track_task("exporting"), replace_atomically(path) as temporary_path:
        if suffix == ".csv":
            _export_csv(results, temporary_path, table_name)
        elif suffix == ".parquet":
            results.parts(table_name or SummaryView.TIE_SUMMARY).write_parquet(temporary_path)
        elif suffix == ".xlsx":
            _export_workbook(results, temporary_path, table_name)
        else:
            graph = build_attributed_graph(results, table_name)
            if suffix == ".gexf":
                graph = attach_spells(graph, results)
            graph_xml.write_graph(graph, temporary_path, suffix)
    return path


def _export_csv(results: TableCatalog, path: Path, table_name: str | None) -> None:
    """Write one table, by default the joined ties, as CSV that is safe to open in a spreadsheet."""
    table = _get_export_table(results, table_name) if table_name else join_tie_results(results, None)
    table = _flatten_columns(table)
    # Excel decodes a file as UTF-8 only if it starts with a byte-order mark.
    needs_bom = has_non_ascii_text(table)
    _escape_formulas(table).write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S%.f", include_bom=needs_bom)


def _export_workbook(results: TableCatalog, path: Path, table_name: str | None) -> None:
    """Write one table as a workbook. The default is all that no presenter excludes, and the views if they fit."""
    excluded_names = {name for presenter in get_presenters(results) for name in presenter.workbook_excluded_tables}
    excluded_names.add(NetworkTable.TIE_COUNTS)
    names = [table_name] if table_name else [name for name in results.tables if name not in excluded_names]
    sheets = {name: _flatten_columns(_get_export_table(results, name)) for name in names}
    if not table_name:
        for name in results.views:
            view = results[name]
            if is_within_cell_limit([*sheets.values(), view]):
                sheets[name] = _flatten_columns(view)
    write_workbook(sheets, path)


def _get_export_table(results: TableCatalog, name: str) -> pl.DataFrame:
    """Return the table `name`. The table `nodes` is joined with every method's node columns."""
    return join_node_results(results) if name == NetworkTable.NODES else results[name]


def _flatten_columns(table: pl.DataFrame) -> pl.DataFrame:
    """Return `table` with only types that a spreadsheet cell can hold."""
    return pl.DataFrame([_flatten_column(column) for column in table])


def _flatten_column(column: pl.Series) -> pl.Series:
    """Join flat lists with semicolons, and convert other nested, binary and duration values to text."""
    if column.dtype == pl.List and not column.head(0).explode().dtype.is_nested():
        return column.cast(pl.List(pl.String)).list.join("; ")
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        return pl.Series(column.name, [None if value is None else str(value) for value in column.to_list()], pl.String)
    return column


def format_csv(table: pl.DataFrame) -> str:
    """Return `table` as CSV text for other programs, without the formula escaping of an exported file."""
    return _flatten_columns(table).write_csv()


def _escape_formulas(table: pl.DataFrame) -> pl.DataFrame:
    """Return `table` with its text cells and column names escaped against evaluation by a spreadsheet."""
    table = pl.DataFrame([_escape_formula_cells(column) if column.dtype == pl.String else column for column in table])
    table.columns = _escape_formula_cells(pl.Series(table.columns)).to_list()
    return table


def is_formula(texts: pl.Series) -> pl.Series:
    """Return whether each text starts like a spreadsheet formula and is not a number."""
    return (texts.str.contains(r"^[=+\-@\t\r]") & ~texts.str.contains(r"^[+-]?\d+(\.\d+)?$")).fill_null(False)


def _escape_formula_cells(texts: pl.Series) -> pl.Series:
    """Prefix an apostrophe to each text that starts like a formula and is not a number."""
    return ("'" + texts).zip_with(is_formula(texts), texts).alias(texts.name)


def has_non_ascii_text(table: pl.DataFrame) -> bool:
    """Return whether any text cell contains a non-ASCII character."""
    return any(column.str.contains(r"[^\x00-\x7f]").any() for column in table if column.dtype == pl.String)
