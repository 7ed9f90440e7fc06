"""The reader of dblp's XML dump, and of the XML of an author's or a venue's page."""

from collections.abc import Iterator
from typing import Any

import polars as pl
from typing_extensions import override

from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.files import SourceFile
from tieframe.ingest.inference.format import detect_root_tag
from tieframe.ingest.reader import PerFileReader
from tieframe.ingest.readers import papers
from tieframe.ingest.readers.parsing.xml import get_element_text, iter_xml_records
from tieframe.ingest.side_outputs import IdAliases, SideOutputBuffer
from tieframe.model.diagnostics import DiagnosticCode

_PAPER_TAGS = ("article", "inproceedings", "incollection", "book", "phdthesis", "mastersthesis", "data")
_NON_PAPER_TAGS = ("proceedings", "www")
_EXTRA_COLUMNS = ("publtype", "doi", "revised")


def _iter_paper_records(
    file: SourceFile,
    context: ReadContext,
    side_outputs: SideOutputBuffer,
    has_ids: bool,
    author_aliases: list[tuple[str, str | None]],
) -> Iterator[tuple[Any, ...]]:
    """Yield each paper's line number and values, and append (home page key, name) pairs to `author_aliases`.

    The values are those of `papers.SCHEMA`, or `papers.SCHEMA_WITH_IDS` if `has_ids`, followed by `_EXTRA_COLUMNS`.
    """
    for record in iter_xml_records(file, context, side_outputs, *_PAPER_TAGS, *_NON_PAPER_TAGS):
        record_type, key = record.tag, record.get("key")
        if record_type in _NON_PAPER_TAGS:
            side_outputs.diagnostics.record_rejected_rows(
                DiagnosticCode.NOT_A_PAPER, 1, f"{file.name}, line {record.sourceline}"
            )
            # A home page lists the names that one person has published under.
            if (
                record_type == "www"
                and str(key).startswith("homepages/")
                and len(authors := record.findall("author")) > 1
            ):
                author_aliases.extend((key, get_element_text(author)) for author in authors)
            continue
        names = []
        title = year = venue = doi = None
        for field in record:
            tag = field.tag
            if tag == "author":
                names.append(get_element_text(field) if len(field) else field.text)
            elif tag == "title":
                title = get_element_text(field)
            elif tag == "year":
                year = field.text
            elif tag == "booktitle" or tag == "journal":
                venue = field.text
            elif tag == "ee" and not doi and "doi." in (field.text or ""):
                doi = field.text
        paper = record.sourceline, key, record_type, venue, year, title
        ids = (tuple(author.get("pid") for author in record.iterchildren("author")),) if has_ids else ()
        # Unlike lists, tuples of text are untracked by the garbage collector after one collection.
        yield *paper, *ids, tuple(names), record.get("publtype"), doi, record.get("mdate")


class DblpReader(PerFileReader):
    """The reader of dblp's XML."""

    name = "dblp"

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        return detect_root_tag(file).lower() in ("dblp", "dblpperson", "bht")

    @override
    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield the rows of `file` in batches, and append any diagnostics and labels to `side_outputs`."""
        # The dump has no ids: there a name such as "Wei Wang 0001" is dblp's own key for one person.
        has_ids = b" pid=" in file.head
        schema = (papers.SCHEMA_WITH_IDS if has_ids else papers.SCHEMA) | dict.fromkeys(_EXTRA_COLUMNS, pl.String)
        author_aliases: list[tuple[str, str | None]] = []
        paper_tuples = _iter_paper_records(file, context, side_outputs, has_ids, author_aliases)
        for records in papers.iter_record_frames(paper_tuples, schema, file.name):
            batch = papers.build_batch_from_lines(records.with_columns(record="key"), file.name, has_author_ids=True)
            is_withdrawn = records["publtype"].str.contains("withdrawn")
            if not context.options.keep_repeats:
                batch = batch.mark_rejected_rows(is_withdrawn, DiagnosticCode.WITHDRAWN_PAPER)
            yield batch
        side_outputs.append(
            IdAliases(pl.DataFrame(author_aliases, {"person": pl.String, "id": pl.String}, orient="row"))
        )
