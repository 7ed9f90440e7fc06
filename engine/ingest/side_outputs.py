"""What readers yield besides batches, and the pipeline's accumulator for it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeAlias, assert_never

import polars as pl

from tieframe.model.diagnostics import Diagnostic, Diagnostics
from tieframe.model.input_schema import Dialect, MailingLists


@dataclass(frozen=True)
class FileEncoding:
    """The encoding of a text file. A later one for the same file replaces it, unless it is legacy."""

    file_name: str
    encoding: str
    is_fallback: bool = False
    """If True, it does not replace an earlier one."""
    legacy_words: tuple[str, ...] = ()
    """Some decoded words whose spelling depends on a legacy encoding."""


@dataclass(frozen=True)
class FileDialect:
    """The dialect of a delimited file or a sheet."""

    file_name: str
    dialect: Dialect


@dataclass(frozen=True)
class NodeLabels:
    """Display names: one row per occurrence of an `id` with a `label`."""

    table: pl.DataFrame


@dataclass(frozen=True)
class GraphNodes:
    """The nodes that a graph declares: one row per `node`, with its attributes. They stand in for --nodes."""

    table: pl.DataFrame


@dataclass(frozen=True)
class IdAliases:
    """Equivalent ids: one row per `id` of a `person`, with the preferred id first."""

    table: pl.DataFrame


@dataclass(frozen=True)
class BotId:
    """An id that a source reserves for its own programs."""

    node_id: str


@dataclass(frozen=True)
class DeletedRecords:
    """The `record` ids of deleted papers. A file whose name sorts after a non-null `until` may restore one."""

    table: pl.DataFrame


SideOutput: TypeAlias = (
    Diagnostic
    | FileEncoding
    | FileDialect
    | NodeLabels
    | GraphNodes
    | IdAliases
    | BotId
    | DeletedRecords
    | MailingLists
)


class SideOutputBuffer:
    """A thread-safe queue of the side outputs that one reader has found and not yet yielded."""

    def __init__(self) -> None:
        self.diagnostics = Diagnostics()
        self._outputs: deque[SideOutput] = deque()

    def append(self, output: SideOutput) -> None:
        """Queue `output`."""
        self._outputs.append(output)

    def drain_outputs(self) -> list[SideOutput]:
        """Remove and return all queued outputs and diagnostics."""
        outputs = [self._outputs.popleft() for _ in range(len(self._outputs))]
        return [*outputs, *self.diagnostics.drain_diagnostics()]


@dataclass
class SideOutputCollector:
    """The side outputs of all readers, by type. The pipeline owns it, and readers have no access to it."""

    diagnostics: Diagnostics = field(default_factory=Diagnostics)
    dropped_row_count: int = 0
    """The number of rows that readers dropped, and that are therefore in no batch."""
    formats: dict[str, str] = field(default_factory=dict)
    """The format name of each file that produced a batch."""
    encodings: dict[str, str] = field(default_factory=dict)
    legacy_words: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By file name, the first `FileEncoding.legacy_words` that are not empty."""
    dialects: dict[str, Dialect] = field(default_factory=dict)
    node_labels: list[pl.DataFrame] = field(default_factory=list)
    graph_nodes: list[pl.DataFrame] = field(default_factory=list)
    id_aliases: list[pl.DataFrame] = field(default_factory=list)
    bot_ids: list[str] = field(default_factory=list)
    deleted_records: list[pl.DataFrame] = field(default_factory=list)
    author_links: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The links of `link_authors`, which deduplication finds."""
    mailing_lists: MailingLists | None = None

    def add_output(self, output: SideOutput) -> None:
        """Store a side output of the main input."""
        match output:
            case Diagnostic():
                self.diagnostics.add_diagnostic(output)
                self.dropped_row_count += output.dropped_row_count
            case FileEncoding():
                is_replaceable = not output.is_fallback and output.file_name not in self.legacy_words
                if is_replaceable or output.file_name not in self.encodings:
                    self.encodings[output.file_name] = output.encoding
                if output.legacy_words:
                    self.legacy_words.setdefault(output.file_name, output.legacy_words)
            case FileDialect():
                self.dialects[output.file_name] = output.dialect
            case NodeLabels():
                self.node_labels.append(output.table)
            case GraphNodes():
                self.graph_nodes.append(output.table)
            case IdAliases():
                self.id_aliases.append(output.table)
            case BotId():
                self.bot_ids.append(output.node_id)
            case DeletedRecords():
                self.deleted_records.append(output.table)
            case MailingLists():
                self.mailing_lists = output
            case _:
                assert_never(output)

    def add_side_table_outputs(self, outputs: Iterable[SideOutput]) -> None:
        """Store only the warnings and encodings of a side table, whose rows do not count as the input's."""
        for output in outputs:
            if isinstance(output, FileEncoding) or (isinstance(output, Diagnostic) and output.is_warning):
                self.add_output(output)
