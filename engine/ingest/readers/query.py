"""The reader of DuckDB files, and the execution of --query."""

import glob
import re
from collections.abc import Iterator, Mapping

import duckdb
import polars as pl
from typing_extensions import override

from tieframe.core.errors import InputError, OptionError, format_first_line, quote_value, suggest_names
from tieframe.core.paths import InputFile, expand_user_path, find_existing_files
from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.files import SourceFile
from tieframe.ingest.reader import DUCKDB_FORMAT, PerFileReader
from tieframe.ingest.readers.dataframes import iter_frame_batches
from tieframe.ingest.side_outputs import SideOutputBuffer
from tieframe.runtime.session import Session, quote_identifier, quote_literal

# The catalog name under which a single file is attached.
_CATALOG_NAME = "input_database"
_TABLES_SQL = f"""
SELECT table_schema, table_name, table_type FROM information_schema.tables WHERE table_catalog = '{_CATALOG_NAME}'
"""
_DATABASES_BY_TABLE_SQL = """
SELECT table_name, list(database_name ORDER BY database_name) FROM duckdb_tables() GROUP BY table_name
"""


def find_referenced_files(query: str | None) -> list[InputFile]:
    """Return the existing files that quoted strings in `query` name, as in FROM 'logs/*.csv'."""
    literals = [literal for _, literal in re.findall(r"""(['"])(.+?)\1""", query or "")]
    paths = (path for literal in literals for path in glob.glob(literal, recursive=True) or [literal])  # noqa: PTH207
    return find_existing_files(paths)


def read_query(
    query: str, databases: list[SourceFile], tables: Mapping[str, pl.DataFrame], context: ReadContext
) -> Iterator[Batch]:
    """Yield the result of `query` over the DuckDB files `databases` and the other inputs, `tables`.

    Raises:
        OptionError: The query fails, or names a table that exists in several of `databases`.
    """
    try:
        with Session(context.limits, private=True) as session:
            catalog_names = [quote_identifier(file.name.partition(".")[0] + "_db") for file in databases]
            for file, catalog_name in zip(databases, catalog_names, strict=True):
                _attach_database(session, file, catalog_name)
            if len(databases) > 1:
                _reject_ambiguous_tables(session, query)
            if databases:
                search_path = ",".join(f"{catalog_name}.main" for catalog_name in reversed(catalog_names))
                session.execute(f"SET search_path = {quote_literal(search_path)}")
            session.register_tables(**tables)
            yield from iter_frame_batches(session.iter_batches(query, context.limits.batch_rows), "the query", context)
    except (duckdb.Error, OSError) as error:
        hint = f" The input's tables are: {', '.join(tables)}." if tables else ""
        raise OptionError(f"--query failed: {format_first_line(error)}{hint}") from error


def _attach_database(session: Session, file: SourceFile, catalog_name: str) -> None:
    """Attach `file` read-only as `catalog_name`, which must be a valid SQL identifier."""
    session.execute(f"ATTACH {quote_literal(expand_user_path(file.path))} AS {catalog_name} (READ_ONLY)")


def _reject_ambiguous_tables(session: Session, query: str) -> None:
    """Raise `OptionError` if `query` has an unqualified table name of several files. DuckDB would read only one."""
    for table, catalog_names in session.execute(_DATABASES_BY_TABLE_SQL).fetchall():
        if len(catalog_names) > 1 and re.search(rf'(?i)(?<![\w."])"?{re.escape(table)}\b', query):
            choices = " or ".join(f"{quote_identifier(name)}.{quote_identifier(table)}" for name in catalog_names)
            raise OptionError(f"--query: several inputs have a table {quote_value(table)}. Write {choices}.")


def _resolve_table(session: Session, file: SourceFile, requested_name: str | None) -> str:
    """Return the quoted identifier of the table `requested_name`, or by default of the file's only table.

    A view runs SQL stored in the file, which can read other files, so it is selected only if requested by name.

    Raises:
        OptionError: No table or several tables match.
    """
    identifiers = {}
    view_names = set()
    for schema, table_name, table_type in sorted(session.execute(_TABLES_SQL).fetchall()):
        name = table_name if schema == "main" else f"{schema}.{table_name}"
        identifiers[name] = f"{quote_identifier(schema)}.{quote_identifier(table_name)}"
        if table_type == "VIEW":
            view_names.add(name)
    if requested_name:
        matches = [name for name in identifiers if name.casefold() == requested_name.casefold()]
    else:
        matches = [name for name in identifiers if name not in view_names]
    if len(matches) == 1:
        return identifiers[matches[0]]
    if requested_name:
        cause = f"there is no table {quote_value(requested_name)}.{suggest_names(requested_name, identifiers)}"
    else:
        cause = "select a table with --table."
    labels = [f"{name} (a view, which can read other files)" if name in view_names else name for name in identifiers]
    raise OptionError(f"{file.name}: {cause} It has: {', '.join(labels) or 'none'}.")


class DuckDbReader(PerFileReader):
    """The reader of one table of a DuckDB file."""

    name = DUCKDB_FORMAT

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        return file.head[8:12] == b"DUCK"

    @override
    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield the rows of `file` in batches, and append any diagnostics and labels to `side_outputs`."""
        try:
            with Session(context.limits, private=True) as session:
                _attach_database(session, file, _CATALOG_NAME)
                query = f"FROM {_CATALOG_NAME}.{_resolve_table(session, file, context.options.table)}"
                yield from iter_frame_batches(
                    session.iter_batches(query, context.limits.batch_rows), file.name, context
                )
        except duckdb.Error as error:
            raise InputError(f"{file.name}: {format_first_line(error)}") from error
