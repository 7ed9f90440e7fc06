"""The contract of a reader: it recognizes a file, and yields batches and side outputs."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Protocol, TypeAlias

from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.files import SourceFile
from tieframe.ingest.side_outputs import SideOutput, SideOutputBuffer

ReaderOutput: TypeAlias = Batch | SideOutput

# The formats that code outside their readers distinguishes.
CSV_FORMAT = "csv"
DUCKDB_FORMAT = "duckdb"
JSON_FORMAT = "jsonl"
OPENALEX_FORMAT = "openalex"
WORKBOOK_FORMAT = "xlsx"


class Reader(Protocol):
    """The reader of one file format. It keeps no state between calls."""

    name: str
    """The value of --format, also recorded in run.json."""
    is_vendor_export: bool
    """Whether the format is a literature database's table, recognized by its column names."""

    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this format, judging by its name and head."""

    def read_files(self, files: Sequence[SourceFile], context: ReadContext) -> Iterator[ReaderOutput]:
        """Yield the batches and side outputs of all files of this format, which the reader may join."""

    def convert_sheet(self, sheet: Batch, context: ReadContext) -> list[ReaderOutput]:
        """Return the outputs of a workbook's sheet if it has this vendor's columns, and otherwise an empty list."""


class BaseReader(ABC):
    """Base class of readers whose parsers find side outputs in nested generators or worker threads.

    Each call of `read_files` has a private buffer, whose contents are yielded before the next batch.
    """

    name: str
    is_vendor_export = False

    @abstractmethod
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this format, judging by its name and head."""

    @abstractmethod
    def iter_batches(
        self, files: Sequence[SourceFile], context: ReadContext, side_outputs: SideOutputBuffer
    ) -> Iterator[Batch]:
        """Yield the batches of `files`, and append everything else that is found to `side_outputs`."""

    def read_files(self, files: Sequence[SourceFile], context: ReadContext) -> Iterator[ReaderOutput]:
        """Yield each batch of `files`, preceded by the side outputs found since the previous one."""
        side_outputs = SideOutputBuffer()
        for batch in self.iter_batches(files, context, side_outputs):
            yield from side_outputs.drain_outputs()
            yield batch
        yield from side_outputs.drain_outputs()

    def convert_sheet(self, sheet: Batch, context: ReadContext) -> list[ReaderOutput]:
        """Return no outputs. Readers of vendor exports override this method."""
        return []


class PerFileReader(BaseReader):
    """Base class of readers whose files are independent of each other."""

    @abstractmethod
    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield the batches of `file`, and append everything else that is found to `side_outputs`."""

    def iter_batches(
        self, files: Sequence[SourceFile], context: ReadContext, side_outputs: SideOutputBuffer
    ) -> Iterator[Batch]:
        """Yield the batches of each file in turn."""
        for file in files:
            yield from self.read_file(file, context, side_outputs)
