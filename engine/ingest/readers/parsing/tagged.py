"""Parsing of tagged records (RIS, MEDLINE and Web of Science plain text) with rispy."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import polars as pl
from rispy.parser import RisParser

from tieframe.core.errors import InputError
from tieframe.ingest.batch import Batch, ReadContext, build_frame
from tieframe.ingest.files import SourceFile
from tieframe.ingest.readers.parsing.text import TextBlock, iter_text_blocks, make_boundary_finder
from tieframe.ingest.side_outputs import SideOutputBuffer

# A color code from a terminal or grep would mask a line's tag, and the line would be parsed as a continuation.
_ANSI_ESCAPE_PATTERN = re.compile(rb"\x1b\[[\d;]*[mK]")


@dataclass(frozen=True)
class TaggedRecordParser:
    """The syntax of one tagged format, and the conversion of its records to batches."""

    parser_class: type[RisParser]
    boundary_pattern: str
    """A regular expression that matches the first and the last line of a record."""
    scalar_tags: str
    """The space-separated tags to extract that have one value."""
    list_tags: str
    """The space-separated tags to extract that have one value per line."""
    convert_records: Callable[[pl.DataFrame, str, SideOutputBuffer], Batch]
    """Builds a batch from a frame with one column per tag and each record's `line`, and the file name."""
    preprocess_text: Callable[[str], str] = str
    """Normalizes the text of complete records to the syntax that `parser_class` expects."""
    has_end_tag: bool = True
    merged_tags: Mapping[str, str] = field(default_factory=dict)
    """Maps a tag to the list tag that collects its values, which preserves their relative order."""

    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield one batch per block of records, or raise `InputError` if a record is malformed."""
        start_tag = self.parser_class.START_TAG
        list_tags = self.list_tags.split()
        schema = dict.fromkeys(self.scalar_tags.split(), pl.String()) | dict.fromkeys(list_tags, pl.List(pl.String))
        parser = self.parser_class(
            mapping={tag: tag for tag in (*schema, start_tag)} | dict(self.merged_tags),
            list_tags=[*list_tags, *self.merged_tags],
            delimiter_tags_mapping={},
            skip_unknown_tags=True,
        )
        record_start = f"\n{start_tag} " if self.has_end_tag else f"\n{start_tag}"
        find_boundary = make_boundary_finder(record_start.encode())
        for raw_block in iter_text_blocks(file, context.limits.batch_bytes // 8, context, side_outputs, find_boundary):
            block = replace(raw_block, data=_ANSI_ESCAPE_PATTERN.sub(b"", raw_block.data))
            start_lines = self._find_record_start_lines(block)
            try:
                records = parser.parse_lines(filter(str.strip, self.preprocess_text(block.data.decode()).split("\n")))
            except KeyError:  # The line after a record's first line has no tag.
                records = []
            if len(records) != len(start_lines):
                raise InputError(
                    f"{file.name}, from line {block.start_line}: a line has no tag. Export the file again."
                )
            if records:
                frame = build_frame({tag: [record.get(tag) for record in records] for tag in schema}, schema)
                frame = frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None), line=start_lines)
                yield self.convert_records(frame, file.name, side_outputs)

    def _find_record_start_lines(self, block: TextBlock) -> pl.Series:
        """Return the line number at which each record starts.

        Raises:
            InputError: A record lacks its start or end tag. rispy would drop it, or merge it with the next record.
        """
        start_tag = self.parser_class.START_TAG
        boundaries = (
            pl.Series("text", [block.data])
            .cast(pl.String)
            .str.split("\n")
            .explode()
            .to_frame()
            .with_row_index("line", block.start_line)
            .filter(pl.col("text").str.contains(self.boundary_pattern))
        )
        is_start = boundaries["text"].str.starts_with(start_tag)
        lacks_end = is_start & is_start.shift(-1, fill_value=True)
        lacks_start = ~is_start & ~is_start.shift(fill_value=False)
        unmatched_boundaries = boundaries.filter(lacks_end | lacks_start)
        if self.has_end_tag and unmatched_boundaries.height:
            line_number, text = unmatched_boundaries.row(0)
            if text.startswith(start_tag):
                cause = f"this record has no {self.parser_class.END_TAG} line"
            else:
                cause = f"the record that ends here has no {start_tag} line"
            raise InputError(
                f"{block.file.name}, line {line_number}: {cause}. The file may be truncated. Export it again."
            )
        return boundaries["line"].filter(is_start)
