"""The generic reader of tables that literature databases export, configured by their column names."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl
from typing_extensions import override

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.entities.author_names import normalize_author_separators, reorder_name_lists, split_list_cells
from tieframe.ingest.files import SourceFile, read_head_text
from tieframe.ingest.inference.lists import parse_list_column
from tieframe.ingest.reader import PerFileReader, ReaderOutput
from tieframe.ingest.readers import delimited, papers
from tieframe.ingest.side_outputs import SideOutputBuffer
from tieframe.model.column_mapping import normalize_column_name
from tieframe.model.diagnostics import DiagnosticCode

# A vendor's header is searched for in this many lines at the start of a file.
_HEADER_SEARCH_LINES = 10
# Common columns that are kept, as nulls, even if the export has no source for them.
_ALWAYS_PRESENT_COLUMNS = ("authors", "year", "record")
_LARGE_COLUMN_PATTERN = re.compile(r"(?i)abstract( note)?|(cited )?references|AB|CR")


def parse_author_column(records: pl.DataFrame) -> pl.DataFrame:
    """Split the `authors` column into lists of "First Last" names."""
    return records.with_columns(authors=reorder_name_lists(split_list_cells(records["authors"])))


@dataclass(eq=False)
class VendorCsvReader(PerFileReader):
    """The reader of one vendor's table, declared by its column names."""

    is_vendor_export = True

    name: str
    header_signatures: Sequence[str]
    """Comma-separated sets of column names. A header matches if it contains every name of one set."""
    column_aliases: Mapping[str, str]
    """For each common column, the vendor's comma-separated names in order of preference. Other columns are kept."""
    postprocess_rows: Callable[[pl.DataFrame], pl.DataFrame] = parse_author_column
    """Converts `authors` from text to lists. It may add `collective_count`, the number of dropped group authors."""
    repair_rows: delimited.RowRepairFunction | None = None
    repair_text: Callable[[bytes], bytes] | None = None
    has_author_ids: bool = False

    def _has_header_signature(self, header: Sequence[str]) -> bool:
        """Return whether `header` contains every name of one of `header_signatures`."""
        names = set(map(normalize_column_name, header))
        return any(
            set(map(normalize_column_name, signature.split(","))) <= names for signature in self.header_signatures
        )

    def _find_header_line(self, file: SourceFile) -> int | None:
        """Return the 0-based index of the line with this vendor's header, or None if there is none."""
        head = read_head_text(file).replace("\r\n", "\n").replace("\r", "\n")
        for index, line in enumerate(head.split("\n", _HEADER_SEARCH_LINES)[:_HEADER_SEARCH_LINES]):
            if self._has_header_signature(re.split(r"[,;\t|]", line)):
                return index
        return None

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        return self._find_header_line(file) is not None

    @override
    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield the rows of `file` in batches, and append any diagnostics and labels to `side_outputs`."""
        hints = delimited.CsvHints(
            preamble_line_count=self._find_header_line(file) or 0,
            required_columns=self._get_vendor_columns("authors", "year", "doi"),
            repair_rows=self.repair_rows,
            repair_text=self.repair_text,
        )
        vendor_context = replace(context, expected_headers=self._get_vendor_columns(*self.column_aliases))
        for batch in delimited.read_delimited_file(file, vendor_context, side_outputs, hints):
            yield self._convert_batch(batch, context, side_outputs)

    @override
    def convert_sheet(self, sheet: Batch, context: ReadContext) -> list[ReaderOutput]:
        """Return the outputs of a workbook's `sheet` if it has this format's columns, and otherwise an empty list."""
        if not self._has_header_signature(sheet.rows.columns):
            return []
        side_outputs = SideOutputBuffer()
        batch = self._convert_batch(sheet, context, side_outputs)
        return [*side_outputs.drain_outputs(), batch]

    def _get_vendor_columns(self, *common_columns: str) -> list[str]:
        """Return the vendor's names for `common_columns`, in order of preference."""
        aliases = [self.column_aliases[column] for column in common_columns if column in self.column_aliases]
        return [name for names in aliases for name in names.split(",")]

    def _resolve_source_columns(self, batch: Batch, context: ReadContext) -> dict[str, list[str]]:
        """Return the columns of `batch` that supply each common column, in order of preference.

        Raises:
            InputError: The export has neither authors nor author ids, or has no year and --time is not passed.
        """
        # Reversed, so that the first of several columns with the same normalized name takes precedence.
        names_by_key = {normalize_column_name(name): name for name in reversed(batch.rows.columns)}
        source_columns = {}
        for column in self.column_aliases:
            keys = map(normalize_column_name, self._get_vendor_columns(column))
            source_columns[column] = [names_by_key[key] for key in keys if key in names_by_key]
        for column, substitute in (("authors", source_columns.get("ids")), ("year", context.options.time)):
            if not (source_columns[column] or substitute):
                expected_name = self._get_vendor_columns(column)[0]
                raise InputError(
                    f"{batch.file_name}: this {self.name} export has no column {quote_value(expected_name)}. "
                    "Export it again with that column, or pass --format csv."
                )
        return source_columns

    def _convert_batch(self, batch: Batch, context: ReadContext, side_outputs: SideOutputBuffer) -> Batch:
        """Return a batch of papers with the common columns, followed by the vendor's other columns."""
        source_columns = self._resolve_source_columns(batch, context)
        records = batch.rows.with_columns(
            _coalesce_text(names).alias(column) for column, names in source_columns.items()
        )
        is_repeated_header = records["year"].is_in(source_columns["year"])
        if not source_columns.get("ids"):
            # A user's own table may have a vendor's header, with any separator between its authors.
            separator = context.options.list_sep
            author_cells = records["authors"] if separator else normalize_author_separators(records["authors"])
            records = records.with_columns(authors=parse_list_column(author_cells, separator).list.join(";"))
        records = self.postprocess_rows(records.select(*source_columns))
        if "collective_count" in records:
            papers.record_collective_authors(records.drop_in_place("collective_count"), batch, side_outputs)
        missing_columns = [
            column for column, names in source_columns.items() if not names and column not in _ALWAYS_PRESENT_COLUMNS
        ]
        paper_batch = papers.build_batch(
            records.drop(missing_columns, strict=False),
            batch.file_name,
            batch.row_numbers,
            batch.row_unit,
            has_author_ids=self.has_author_ids,
        )
        extra_columns = [name for name in batch.rows.columns if normalize_column_name(name) not in paper_batch.rows]
        return replace(
            paper_batch,
            rows=paper_batch.rows.hstack(batch.rows.select(extra_columns)),
            large_columns=tuple(filter(_LARGE_COLUMN_PATTERN.fullmatch, extra_columns)),
        ).mark_rejected_rows(is_repeated_header, DiagnosticCode.REPEATED_HEADER)


def _coalesce_text(column_names: list[str]) -> pl.Expr:
    """Return the first non-blank value of `column_names`, trimmed, or null if there is none."""
    values = pl.col(column_names).str.replace_all("\xa0", " ").str.strip_chars().replace("", None)
    return pl.coalesce(values, pl.lit(None, pl.String))
