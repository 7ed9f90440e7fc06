"""Discovery of the user's inputs, and their dispatch to the readers, directly or through --query."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from tieframe.core.errors import InputError
from tieframe.core.paths import InputFile, expand_user_path, is_same_file
from tieframe.ingest.batch import Batch, ReadContext, Wave
from tieframe.ingest.discovery import build_unique_path_names, discover_files
from tieframe.ingest.files import SourceFile
from tieframe.ingest.inference.format import convert_vendor_sheet, detect_formats, format_truncated_list
from tieframe.ingest.inference.periods import restore_saved_period
from tieframe.ingest.inference.waves import FILE_WAVES, infer_waves
from tieframe.ingest.layouts.conversion import convert_layouts
from tieframe.ingest.layouts.matrices import convert_matrices
from tieframe.ingest.reader import DUCKDB_FORMAT, WORKBOOK_FORMAT, Reader, ReaderOutput
from tieframe.ingest.readers import READERS, dataframes, query
from tieframe.ingest.readers.graph_objects import detect_graph_library, read_graph_object
from tieframe.ingest.side_outputs import SideOutputCollector
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.model.options import ReadOptions

_QUERY_FORMAT = "query"
_IN_MEMORY_FORMAT = "table"
_EXTENSIONS_PATTERN = r"(?:\.[A-Za-z]\w*)?(?:\.(?:gz|bz2|xz|zstd?|zip))?$"


@dataclass
class InputSources:
    """The user's inputs: files grouped by their reader, and in-memory tables."""

    files: dict[Reader, list[SourceFile]] = field(default_factory=dict)
    in_memory_tables: list[Any] = field(default_factory=list)
    file_stats: dict[Path, os.stat_result] = field(default_factory=dict)
    """The status of each file on disk at discovery."""

    def get_files(self, format_name: str) -> list[SourceFile]:
        """Return the files of one format."""
        return [file for reader, files in self.files.items() if reader.name == format_name for file in files]

    def list_input_files(self) -> list[InputFile]:
        """Return the files on disk, with unique names. An archive is one file."""
        names = build_unique_path_names(list(self.file_stats))
        return [InputFile(path, name, stat) for (path, stat), name in zip(self.file_stats.items(), names, strict=True)]

    def list_table_names(self) -> list[str]:
        """Return the names of the in-memory tables: "the table" or, if there are several, "table 1", ..."""
        table_count = len(self.in_memory_tables)
        return ["the table"] if table_count == 1 else [f"table {number}" for number in range(1, table_count + 1)]

    def compute_fraction_read(self) -> float:
        """Return the fraction of the bytes on disk that the readers have consumed."""
        bytes_read = sum(file.progress.bytes_read for files in self.files.values() for file in files)
        total_bytes = sum(stat.st_size for stat in self.file_stats.values())
        return bytes_read / max(total_bytes, 1)

    def list_format_names(self, options: ReadOptions) -> list[str]:
        """Return the format names for run.json."""
        if options.query:
            return [_QUERY_FORMAT]
        names = [reader.name for reader in self.files]
        if self.in_memory_tables:
            names.append(_IN_MEMORY_FORMAT)
        return names


def discover_sources(data: Any, context: ReadContext, diagnostics: Diagnostics) -> InputSources:
    """Expand `data`, one or several paths, globs or tables, to distinct files and detect their formats.

    Raises:
        InputError: There is no input and no --query.
    """
    sources = InputSources()
    is_collection = _is_input_collection(data)
    arguments = data if is_collection else [data]
    detected: dict[tuple[Path, str | None], tuple[SourceFile, Reader]] = {}
    for argument in () if data is None else arguments:
        if not isinstance(argument, str | os.PathLike):
            sources.in_memory_tables.append(argument)
            continue
        files = _exclude_key_file(discover_files(argument, context.limits), context.options)
        for file, reader in detect_formats(files, READERS, context, diagnostics):
            identity = (file.path.resolve(), file.archive_member)
            if identity in detected:
                diagnostics.add_warning(DiagnosticCode.DUPLICATE_FILE, f"{file.name} was given twice and is read once.")
                continue
            detected[identity] = (file, reader)
            sources.file_stats[file.path.absolute()] = file.path.stat()
    unique_names = build_unique_path_names([file.logical_path for file, _ in detected.values()])
    for (file, reader), name in zip(detected.values(), unique_names, strict=True):
        sources.files.setdefault(reader, []).append(file if name == file.name else replace(file, label=name))
    if sources.files or sources.in_memory_tables or context.options.query:
        return sources
    if isinstance(data, str | os.PathLike) or (is_collection and data):
        raise InputError("the input holds only tieframe's own results. To read one of their tables, name its file.")
    raise InputError("there is no input. Pass a file, a directory or --query.")


def _exclude_key_file(files: list[SourceFile], options: ReadOptions) -> list[SourceFile]:
    """Return `files` without the file of --key, which an earlier run may have written to an input directory."""
    if options.anonymization.key is None:
        return files
    key_path = expand_user_path(options.anonymization.key)
    return [file for file in files if not is_same_file(file.path, key_path)]


def _is_input_collection(data: Any) -> bool:
    """Return whether `data` is several inputs. A list of dicts, or any object with a `schema`, is one table."""
    if isinstance(data, str) or not isinstance(data, Sequence | Iterator | set) or hasattr(data, "schema"):
        return False
    return not (isinstance(data, list) and data and isinstance(data[0], dict))


def iter_batches(sources: InputSources, context: ReadContext, collector: SideOutputCollector) -> Iterator[Batch]:
    """Yield the batches of all sources, or of --query, and store the readers' side outputs in `collector`."""
    if context.options.query:
        outputs = _iter_query_batches(context.options.query, sources, context, collector)
        yield from _collect_side_outputs(outputs, _QUERY_FORMAT, collector)
        return
    batches = convert_layouts(_iter_source_batches(sources, context, collector), context, collector)
    if context.options.time == FILE_WAVES:
        batches = _assign_file_waves(batches, sources, context.options, collector.diagnostics)
    yield from batches


def _iter_source_batches(
    sources: InputSources, context: ReadContext, collector: SideOutputCollector
) -> Iterator[Batch]:
    """Yield the batches of the files, and then those of the in-memory tables."""
    for reader, files in sources.files.items():
        yield from _collect_side_outputs(_iter_reader_outputs(reader, files, context), reader.name, collector)
    yield from _collect_side_outputs(_iter_in_memory_outputs(sources, context), _IN_MEMORY_FORMAT, collector)


def _assign_file_waves(
    batches: Iterable[Batch], sources: InputSources, options: ReadOptions, diagnostics: Diagnostics
) -> Iterator[Batch]:
    """Yield `batches` with the wave of their file. A table that has its own column `file` keeps that as its time."""
    wave_by_name: dict[str, Wave] = {}
    for batch in batches:
        if FILE_WAVES in map(str.casefold, batch.rows.columns):
            yield batch
            continue
        if not wave_by_name:
            names = [file.name for files in sources.files.values() for file in files] + sources.list_table_names()
            stems = [re.sub(_EXTENSIONS_PATTERN, "", name) for name in names]
            wave_by_name = dict(zip(names, infer_waves(stems, options, diagnostics), strict=True))
        if batch.file_name not in wave_by_name:
            raise InputError(f"{batch.file_name}: this format joins its files, so they cannot be waves. Omit --time.")
        yield batch.with_wave(wave_by_name[batch.file_name], FILE_WAVES, batch.file_name)


def _iter_in_memory_outputs(sources: InputSources, context: ReadContext) -> Iterator[ReaderOutput]:
    """Yield the batches of the in-memory tables and graphs, and the nodes of the graphs."""
    for table, name in zip(sources.in_memory_tables, sources.list_table_names(), strict=True):
        if detect_graph_library(table):
            yield from read_graph_object(table, name, context)
        else:
            yield from convert_matrices(dataframes.read_table_object(table, name, context), context)


def _iter_reader_outputs(reader: Reader, files: list[SourceFile], context: ReadContext) -> Iterator[ReaderOutput]:
    """Yield the outputs of `reader`, converting any sheet that is a vendor's export to papers."""
    for output in reader.read_files(files, context):
        if reader.name == WORKBOOK_FORMAT and isinstance(output, Batch):
            yield from convert_vendor_sheet(output, READERS, context)
        else:
            yield output


def _collect_side_outputs(
    outputs: Iterable[ReaderOutput], format_name: str, collector: SideOutputCollector
) -> Iterator[Batch]:
    """Yield the batches among `outputs`, and store the rest in `collector`."""
    for output in outputs:
        if isinstance(output, Batch):
            collector.formats.setdefault(output.file_name, output.layout_name or format_name)
            yield restore_saved_period(output)
        else:
            collector.add_output(output)


def _iter_query_batches(
    sql: str, sources: InputSources, context: ReadContext, collector: SideOutputCollector
) -> Iterator[Batch]:
    """Run --query over the sources and yield its result."""
    file_names = {file.name for files in sources.files.values() for file in files}
    tables = _load_query_tables(sql, sources, context, collector)
    for batch in query.read_query(sql, sources.get_files(DUCKDB_FORMAT), tables, context):
        yield from _split_batch_by_file(batch, file_names)


def _load_query_tables(
    sql: str, sources: InputSources, context: ReadContext, collector: SideOutputCollector
) -> dict[str, pl.DataFrame]:
    """Load each file that `sql` names (`messages.tsv` as `messages`), and in-memory tables as `input`, `input1`, ...

    Files with the same table name are concatenated, with a column `file` to distinguish them.
    """
    reader_by_file = {
        file: reader for reader, files in sources.files.items() if reader.name != DUCKDB_FORMAT for file in files
    }
    files_by_table: dict[str, list[SourceFile]] = {}
    unused_names: list[str] = []
    for file in reader_by_file:
        table_name = file.logical_path.name.partition(".")[0].casefold()
        if table_name and table_name in sql.casefold():
            files_by_table.setdefault(table_name, []).append(file)
        else:
            unused_names.append(file.name)
    if unused_names:
        collector.diagnostics.add_warning(
            DiagnosticCode.FILES_NOT_IN_QUERY,
            f"Not read, as --query does not name them: {format_truncated_list(unused_names)}",
        )
    tables = {
        f"input{index or ''}": read_full_table(table, context, collector, ["id"])
        for index, table in enumerate(sources.in_memory_tables)
    }
    for table_name, files in files_by_table.items():
        frames = []
        for file in files:
            frame = read_full_table(file, context, collector, ["id"], reader_by_file[file])
            if len(files) > 1 and "file" not in map(str.casefold, frame.columns):
                frame = frame.with_columns(file=pl.lit(file.name))
            frames.append(frame)
        tables[table_name] = pl.concat(frames, how="diagonal_relaxed")
    return tables


def _split_batch_by_file(batch: Batch, file_names: set[str]) -> Iterator[Batch]:
    """Split a query's batch by its column `file`, if that names inputs, so that each file keeps its own time unit."""
    origins = batch.rows.get_column("file", default=None)
    if origins is None or origins.dtype != pl.String or origins.is_empty() or not set(origins.unique()) <= file_names:
        yield batch
        return
    for file_name in origins.unique(maintain_order=True):
        is_from_file = origins == file_name
        yield replace(
            batch,
            rows=batch.rows.filter(is_from_file),
            row_numbers=batch.row_numbers.filter(is_from_file),
            file_name=file_name,
            row_unit="query row",
        )


def read_full_table(
    data: Any,
    context: ReadContext,
    collector: SideOutputCollector,
    expected_headers: Sequence[str],
    reader: Reader | None = None,
) -> pl.DataFrame:
    """Read a side table, with or without a header, into one frame without empty rows.

    Args:
        data: A path or a table, or a `SourceFile` if `reader` is passed.
        context: The context of the main input.
        collector: Receives the table's warnings and encodings.
        expected_headers: Column names that identify a row as the header.
        reader: The reader of `data`, if its format is already detected.
    """
    table_context = context.derive_side_table_context(expected_headers)
    if reader is None:
        sources = discover_sources(data, table_context, collector.diagnostics)
    else:
        sources = InputSources({reader: [data]})
    frames = []
    for file_reader, files in sources.files.items():
        for output in _iter_reader_outputs(file_reader, files, table_context):
            if isinstance(output, Batch):
                frames.append(output.rows)
            else:
                collector.add_side_table_outputs([output])
    frames += [output.rows for output in _iter_in_memory_outputs(sources, table_context) if isinstance(output, Batch)]
    if not frames:
        name = data.name if isinstance(data, SourceFile | Path) else data
        raise InputError(f"{name}: it is empty.")
    return pl.concat(frames, how="diagonal_relaxed").filter(pl.any_horizontal(pl.all().is_not_null()))
