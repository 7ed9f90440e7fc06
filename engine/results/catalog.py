"""The table catalog: access to the tables and the manifest of one run, and SQL over them."""

import copy
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import polars as pl

from tieframe.core.errors import OptionError, TieframeError, quote_value, suggest_names, translate_disk_full_error
from tieframe.core.method import AnyMethod
from tieframe.core.paths import InputFile
from tieframe.core.table_keys import NetworkTable
from tieframe.results.directory import MANIFEST_FILENAME
from tieframe.results.manifest import ManifestHeader, RunManifest, parse_manifest_section
from tieframe.results.stored_table import StoredTable
from tieframe.runtime.chunked_table import ChunkedTable
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.session import Session, from_arrow, quote_identifier

MetadataT = TypeVar("MetadataT")

_MAX_QUERY_ERROR_LENGTH = 400
"""The number of characters of a DuckDB error that are quoted. It may list every candidate column or overload."""
_CATALOG_QUERY_PATTERN = re.compile(r"\b(show\s+(all\s+)?tables|information_schema|duckdb_(views|columns))\b", re.I)
"""Matches a query that lists the tables, and so needs the views although it names none."""


class TableCatalog:
    """The tables and the manifest of one run. `catalog[name]` collects a table and caches it.

    Args:
        tables: The result tables by name, lazy or stored.
        run: The content of `run.json`.
        limits: The resource limits of queries and writes.
        methods: All registered methods, including those that did not run.
        input_files: The files that were read, under the keys `inputs` and `other_inputs`. None for opened results,
            whose fingerprints are in `run`.
        run_state: The runner's state, from which a later method can continue without reading the input again.
    """

    def __init__(
        self,
        tables: Mapping[str, ChunkedTable],
        run: dict[str, Any],
        limits: ResourceLimits,
        methods: Sequence[AnyMethod],
        input_files: Mapping[str, list[InputFile]] | None = None,
        run_state: object = None,
    ) -> None:
        self.run = run
        self.limits = limits
        self.run_state = run_state
        self.directory: Path | None = None
        """The results directory, or None if the results are not saved."""
        self.key: pl.DataFrame | None = None
        """The key of anonymous results computed in this process: `kind`, `pseudonym`, `original` and `label`."""
        self._tables = dict(tables)
        self._methods = methods
        self._input_files = input_files
        self._table_cache: dict[str, pl.DataFrame] = {}

    @property
    def tables(self) -> list[str]:
        """The names of the tables."""
        return list(self._tables)

    @property
    def views(self) -> list[str]:
        """The names of the views, which are read like tables but are not saved."""
        return [name for name in self._get_view_builders() if name not in self._tables]

    def _get_view_builders(self) -> Mapping[str, Callable[["TableCatalog"], pl.DataFrame]]:
        """Return, for the name of each view, the function that computes it from the tables."""
        return {}

    def __contains__(self, name: str) -> bool:
        return name in self._tables or name in self.views

    def __getitem__(self, name: str) -> pl.DataFrame:
        if name not in self._table_cache:
            with translate_disk_full_error():
                self._table_cache[name] = self.parts(name).collect()
        return self._table_cache[name]

    def copy_with_separate_cache(self) -> "TableCatalog":
        """Return a shallow copy with its own cache, so that the tables it collects are freed with it."""
        catalog = copy.copy(self)
        catalog._table_cache = dict(self._table_cache)
        return catalog

    def parts(self, name: str) -> ChunkedTable:
        """Return a table as chunks that each fit in memory: `for chunk in results.parts("ties")`.

        Raises:
            OptionError: There is no table `name`.
        """
        if name not in self:
            raise OptionError(self._format_missing_table_message(name))
        if name in self._table_cache:
            return ChunkedTable.from_frame(self._table_cache[name])
        if name in self.views:
            return ChunkedTable.from_frame(self._get_view_builders()[name](self.copy_with_separate_cache()))
        return self._tables[name]

    def is_materialized(self, name: str) -> bool:
        """Return whether the table is cached or stored, so that reading it computes nothing."""
        return name in self._table_cache or isinstance(self._tables.get(name), StoredTable)

    def _format_missing_table_message(self, name: str) -> str:
        """Return the error message for an unknown table, with the methods that produce it or with similar names."""
        producers = [method.name for method in self._methods if name in list(method.table_keys)]
        names = [*self._tables, *self.views]
        hint = f" It comes from {' or '.join(producers)}." if producers else suggest_names(name, names)
        return f"these results have no table {quote_value(name)}.{hint} They have: {', '.join(names)}."

    @property
    def is_single_network(self) -> bool:
        """Whether the run analysed one network, and is not a study of several."""
        return "networks" not in self.run

    @property
    def _manifest_location(self) -> str:
        """The path of `run.json`, for error messages."""
        return str(Path(self.directory or "") / MANIFEST_FILENAME)

    @cached_property
    def header(self) -> ManifestHeader:
        """The fields of `run.json` that every run has."""
        return parse_manifest_section(self.run, ManifestHeader, self._manifest_location)

    @cached_property
    def manifest(self) -> RunManifest:
        """The parsed `run.json` of a run on a single network."""
        return parse_manifest_section(self.run, RunManifest, self._manifest_location)

    @property
    def executed_methods(self) -> list[AnyMethod]:
        """The methods that ran, in registration order."""
        return [method for method in self._methods if method.name in (*self.run, self.run.get("command"))]

    def get_metadata(self, metadata_type: type[MetadataT]) -> MetadataT:
        """Return the resolved parameters and statistics of the method that declares `metadata_type`."""
        [method_name] = (method.name for method in self._methods if method.metadata_type is metadata_type)
        return self.parse_metadata(method_name, metadata_type)

    def parse_metadata(self, name: str, metadata_type: type[MetadataT]) -> MetadataT:
        """Parse the section `name` of `run.json` as `metadata_type`."""
        return parse_manifest_section(self.run.get(name, {}), metadata_type, f"{self._manifest_location}, under {name}")

    def compute_fingerprints(self) -> dict[str, list[dict[str, Any]]]:
        """Return the `inputs` and `other_inputs` of `run.json`: each file's name, size and SHA-256.

        Anonymous results have only a numbered name and the size, because a short file can be guessed from its digest.
        """
        if self._input_files is None:
            return {key: self.run.get(key, []) for key in ("inputs", "other_inputs")}
        if self.header.anonymous:
            other_inputs = [
                {"name": f"other_input-{number}", "bytes": file.stat_at_read.st_size}
                for number, file in enumerate(self._input_files["other_inputs"], 1)
            ]
            return {"inputs": self.run["inputs"], "other_inputs": other_inputs}
        return {key: [file.compute_fingerprint() for file in files] for key, files in self._input_files.items()}

    def encode_node_ids(self, *columns: str) -> list[pl.Expr]:
        """Return expressions that replace the node ids in `columns` by their row indices in the table `nodes`."""
        node_ids = self[NetworkTable.NODES]["node"]
        row_indices = pl.int_range(len(node_ids), eager=True)
        return [pl.col(columns).replace_strict(node_ids, row_indices, return_dtype=pl.Int64)]

    @contextmanager
    def open_session(self, query: str = "", /, **user_tables: Any) -> Iterator[Session]:
        """Open a DuckDB session with the macros loaded and the tables registered as views.

        Args:
            query: The SQL that will run. If it names any table, unsaved tables that it does not name are not computed.
                A view is computed only if `query` names it or lists the tables.
            **user_tables: Polars, pandas or Arrow tables, which take precedence over result tables of the same name.

        Raises:
            OptionError: A query in the session failed.
            ResultsError: A query needs a stored table that is missing or damaged, or the tables changed meanwhile.
        """
        stored_tables = {name: table for name, table in self._tables.items() if isinstance(table, StoredTable)}
        names = [*self._tables, *self.views]
        referenced_names = [name for name in names if re.search(rf"\b{name}\b", query, re.IGNORECASE)]
        if _CATALOG_QUERY_PATTERN.search(query):
            referenced_names = referenced_names or names
        unsaved_names = [name for name in referenced_names or self._tables if name not in stored_tables]
        table_errors: dict[str, TieframeError] = {}
        try:
            with translate_disk_full_error(), Session(self.limits, private=True) as session:
                table_errors = _register_stored_tables(session, stored_tables)
                session.register_tables(**{name: self[name] for name in unsaved_names})
                for name, frame in user_tables.items():
                    session.execute(f"DROP VIEW IF EXISTS {quote_identifier(name)}")
                    session.connection.register(name, frame.collect() if isinstance(frame, pl.LazyFrame) else frame)
                yield session
                for name in stored_tables.keys() - table_errors.keys():
                    stored_tables[name].check_unmodified()
        except duckdb.Error as error:
            raise self._translate_query_error(error, table_errors) from error

    def _translate_query_error(self, error: duckdb.Error, table_errors: Mapping[str, TieframeError]) -> TieframeError:
        """Return the user-facing error for a failed query: that of the unreadable table it needs, or DuckDB's own."""
        for name, table_error in table_errors.items():
            # DuckDB identifies the missing table only in its message.
            if re.search(rf'(?i)with name "?{name}"? does not', str(error)):
                return table_error
        cause = " ".join(str(error).partition("\n\nLINE")[0].split())
        hint = (
            f" The tables are: {', '.join([*self._tables, *self.views])}."
            if isinstance(error, duckdb.CatalogException)
            else ""
        )
        return OptionError(f"the query failed: {cause[:_MAX_QUERY_ERROR_LENGTH]}{hint}")

    def sql(self, query: str, **parameters: Any) -> pl.DataFrame:
        """Run DuckDB SQL with every table as a view and the macros loaded.

        A keyword that is a Polars, pandas or Arrow table is a view of that name. Any other is the value of `$name`.

        >>> import tieframe as tf
        >>> from tieframe.data import sample
        >>> results = tf.roles(tf.read(sample("papers")))
        >>> results.sql("SELECT relevant[1] FROM node_roles WHERE node = $author", author="author-0000").item()
        'babababax'
        """
        user_tables = {
            name: value
            for name, value in parameters.items()
            if isinstance(value, pl.LazyFrame) or hasattr(value, "columns")
        }
        bound_values = {name: value for name, value in parameters.items() if name not in user_tables}
        with self.open_session(query, **user_tables) as session:
            cursor = session.execute(query, **bound_values)
            return pl.DataFrame() if cursor is None else from_arrow(_deduplicate_column_names(cursor.to_arrow_table()))


def _register_stored_tables(session: Session, tables: Mapping[str, StoredTable]) -> dict[str, TieframeError]:
    """Register each readable table as a view, and return the errors of the others by table name.

    The errors are deferred, so that a damaged table fails only the queries that use it.
    """
    table_errors = {}
    for name, table in tables.items():
        try:
            table.check_unmodified()
            session.register_parquet_files(name, [table.path])
        except TieframeError as error:
            table_errors[name] = error
        except duckdb.Error as error:
            table_errors[name] = table.build_corruption_error(error)
    return table_errors


def _deduplicate_column_names(table: Any) -> Any:
    """Return an Arrow table in which repeats of a column name `a` are `a_1`, `a_2` and so on, as Polars requires."""
    taken_names = set(table.column_names)
    names: list[str] = []
    for name in table.column_names:
        if name in names:
            name = next(candidate for number in count(1) if (candidate := f"{name}_{number}") not in taken_names)
            taken_names.add(name)
        names.append(name)
    return table.rename_columns(names)
