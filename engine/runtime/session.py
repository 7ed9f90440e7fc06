"""DuckDB sessions, through which the engine executes all its SQL."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import duckdb
import polars as pl

from tieframe.core.errors import ResourceError, format_first_line
from tieframe.runtime import scratch
from tieframe.runtime.chunked_table import ChunkedTable, SpillBuffer
from tieframe.runtime.limits import ResourceLimits
from tieframe.sql import find_required_scripts

_DAYS_PER_INTERVAL_MONTH = 30

_open_sessions: weakref.WeakSet["Session"] = weakref.WeakSet()


def quote_identifier(name: str) -> str:
    """Return `name` as a quoted SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def quote_literal(value: object) -> str:
    """Return `str(value)` as a SQL string literal."""
    return "'" + str(value).replace("'", "''") + "'"


class _Database:
    """An in-memory DuckDB database. Macros are created on demand, as creating all takes longer than most small jobs."""

    def __init__(self, thread_count: int, memory_bytes: int, scratch_directory: Path | None) -> None:
        self.connection = duckdb.connect(
            config={
                "threads": thread_count,
                # This limit applies only to DuckDB. The other half is reserved for frames and arrays.
                "memory_limit": f"{memory_bytes // 2}B",
                # The thresholds scale with the limit, so a low limit returns freed memory to the system promptly.
                "allocator_flush_threshold": f"{min(memory_bytes // 128, 128 << 20)}B",
                "allocator_bulk_deallocation_flush_threshold": f"{min(memory_bytes // 32, 512 << 20)}B",
                "temp_directory": str(scratch.allocate_path(scratch_directory)),
                "autoinstall_known_extensions": False,
            }
        )
        self.connection.execute("SET GLOBAL TimeZone = 'UTC'")
        self._executed_scripts: set[str] = set()
        self._lock = threading.Lock()

    def create_cursor(self) -> duckdb.DuckDBPyConnection:
        """Return a new connection to this database, with its own temporary tables."""
        with self._lock:
            return self.connection.cursor()

    def load_required_macros(self, query: str) -> None:
        """Create the macros that `query` calls, unless they exist already."""
        with self._lock:
            for script in find_required_scripts(query):
                if script not in self._executed_scripts:
                    self.connection.execute(script)
                    self._executed_scripts.add(script)


_get_shared_database = lru_cache(maxsize=4)(_Database)


def from_arrow(table: Any) -> pl.DataFrame:
    """Convert an Arrow table or batch to a frame. SQL intervals, which Polars lacks, become durations."""
    for index, field in enumerate(table.schema):
        if str(field.type) == "month_day_nano_interval":
            durations = [_to_timedelta(interval) for interval in table[index].to_pylist()]
            table = table.set_column(index, field.name, pl.Series(durations, dtype=pl.Duration).to_arrow())
    return pl.DataFrame(table)


def _to_timedelta(interval: Any) -> timedelta | None:
    """Convert a nullable Arrow interval to a duration, counting a month as 30 days."""
    if interval is None:
        return None
    days = _DAYS_PER_INTERVAL_MONTH * interval.months + interval.days
    return timedelta(days=days, microseconds=interval.nanoseconds // 1000)


def _escape_glob(path: Path) -> str:
    """Return a pattern that matches only `path`, as DuckDB interprets every path as a glob pattern."""
    return "".join(f"[{character}]" if character in "[*?" else character for character in str(path))


def interrupt_all_sessions() -> None:
    """Abort the running query of every open session."""
    for session in list(_open_sessions):
        session.connection.interrupt()


class Session:
    """A DuckDB connection with the `tf_` macros, as a context manager. Its tables and views are dropped at exit.

    Sessions with equal limits share one database. Pass `private=True` for user-supplied SQL, which gets a separate
    database so that it cannot modify the engine's macros or settings.
    """

    def __init__(self, limits: ResourceLimits, *, private: bool = False) -> None:
        settings = (limits.thread_count, limits.data_memory_bytes, limits.scratch_directory)
        self._database = _Database(*settings) if private else _get_shared_database(*settings)
        self._is_private = private
        self.connection = self._database.create_cursor()
        # In a notebook without ipywidgets, DuckDB rejects this setting and has no progress bar anyway.
        with suppress(duckdb.InvalidInputException):
            self.connection.execute("SET enable_progress_bar = false")
        # These references keep the spill files of registered tables from being deleted.
        self._referenced_tables: list[ChunkedTable] = []
        _open_sessions.add(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, error: BaseException | None, traceback: object) -> None:
        _open_sessions.discard(self)
        self.connection.close()
        if self._is_private:
            self._database.connection.close()
        if isinstance(error, duckdb.OutOfMemoryException):
            raise ResourceError(
                f"out of memory or disk space ({format_first_line(error)}). Pass a higher --memory-limit."
            ) from error

    def register_tables(self, **tables: pl.DataFrame | ChunkedTable) -> Self:
        """Register each table as a view named by its keyword. A spilled table is scanned from its files."""
        for name, table in tables.items():
            if isinstance(table, SpillBuffer) and table.spill_paths:
                self._referenced_tables.append(table)
                self.register_parquet_files(name, table.spill_paths)
            else:
                frame = table.collect() if isinstance(table, ChunkedTable) else table
                self.connection.register(name, frame.to_arrow())
        return self

    def register_parquet_files(self, name: str, paths: list[Path]) -> None:
        """Register the concatenation of the Parquet files at `paths` as the view `name`."""
        path_list = ", ".join(quote_literal(_escape_glob(path)) for path in paths)
        self.execute(
            f"CREATE TEMP VIEW {quote_identifier(name)} AS FROM read_parquet([{path_list}], hive_partitioning = false)"
        )

    def execute(self, query: str, **parameters: Any) -> duckdb.DuckDBPyRelation:
        """Return the lazy result of a query, or run any other statement immediately. `parameters` bind `$name`."""
        self._database.load_required_macros(query)
        try:
            return self.connection.sql(query, params=parameters or None)
        except duckdb.Error as error:
            error.add_note(f"while running: {query}")
            raise

    def create_temp_table(self, name: str, query: str, **parameters: Any) -> None:
        """Materialize the result of `query` as the temporary table `name`."""
        self.execute(f"CREATE TEMP TABLE {name} AS {query}", **parameters)

    def fetch_frame(self, query: str, **parameters: Any) -> pl.DataFrame:
        """Return the complete result of `query`."""
        return from_arrow(self.execute(query, **parameters).to_arrow_table())

    def iter_batches(self, query: str, batch_rows: int) -> Iterator[pl.DataFrame]:
        """Yield the result of `query` in frames of up to `batch_rows` rows. An empty result yields one empty frame."""
        reader = self.execute(query).to_arrow_reader(batch_rows)
        is_empty = True
        for batch in reader:
            is_empty = False
            yield from_arrow(batch)
        if is_empty:
            yield from_arrow(reader.schema.empty_table())


def run_query(limits: ResourceLimits, sql: str, **tables: pl.DataFrame) -> pl.DataFrame:
    """Return the result of `sql`, run in a new session in which `tables` are registered by their keywords."""
    with Session(limits) as session:
        return session.register_tables(**tables).fetch_frame(sql)
