"""The reader of RIS, which nearly every literature database and reference manager exports."""

import re
from collections.abc import Iterator

import polars as pl
from rispy.parser import RisParser
from typing_extensions import override

from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.entities.author_names import (
    reorder_initials_first,
    reorder_name_lists,
    split_comma_separated_names,
    split_list_cells,
)
from tieframe.ingest.files import SourceFile, read_head_text
from tieframe.ingest.reader import PerFileReader
from tieframe.ingest.readers import papers
from tieframe.ingest.readers.parsing.tagged import TaggedRecordParser
from tieframe.ingest.side_outputs import SideOutputBuffer

_TAG_SEPARATOR_PATTERN = r"[ \xa0]{1,2}[-\u2013\u2014](?:[ \xa0\t]|$)"


def _convert_records(records: pl.DataFrame, file_name: str, side_outputs: SideOutputBuffer) -> Batch:
    """Return a batch of papers from `records`, which has one column per RIS tag."""
    database = pl.concat_str("DB", "DP", ignore_nulls=True)
    links = pl.concat_list(pl.col("UR").fill_null([]), "L3", "M3")
    authors = pl.concat_list(pl.col("AU", "A1").fill_null([]))
    paper_table = records.select(
        "line",
        key=pl.coalesce("ID", "AN"),
        type="TY",
        venue=pl.coalesce("T2", "JF", "JO", "JA", "BT"),
        year=pl.coalesce(pl.col("PY", "Y1", "DA").str.extract(r"\d{4}", 0)),
        title=pl.coalesce("TI", "T1"),
        authors=authors.list.join(";"),
        doi=pl.coalesce("DO", links.list.filter(papers.is_doi(pl.element())).list.first()),
        # Each database has its own tag for the PMID, and other databases keep other numbers there.
        pmid=pl.when(database.str.contains("Scopus"))
        .then("C2")
        .when(database.str.contains("(?i)embase") | pl.col("U2").str.contains(r"^L\d+$"))
        .then("C5")
        .when(database.str.contains(r"(?i)pubmed|medline|\bNLM\b"))
        .then("AN")
        .otherwise(papers.extract_pmid(pl.col("N1").list.join(" "))),
        record=papers.extract_record_id(pl.concat_str("AN", links.list.join(" "), separator=" ", ignore_nulls=True)),
        keywords=pl.col("KW").fill_null([]),
    )
    names = reorder_name_lists(
        split_comma_separated_names(split_list_cells(paper_table["authors"])), reorder_initials_first
    )
    return papers.build_batch_from_lines(paper_table.with_columns(authors=names), file_name)


def _normalize_tag_separators(text: str) -> str:
    """Restore the "  - " after each tag. Publishers may write one space, and word processors other characters."""
    return str(pl.Series([text]).str.replace_all(rf"(?m)^([A-Z][A-Z0-9]){_TAG_SEPARATOR_PATTERN}", "$1  - ").item())


_RIS_PARSER = TaggedRecordParser(
    parser_class=RisParser,
    boundary_pattern=rf"^(?:TY|ER){_TAG_SEPARATOR_PATTERN}",
    scalar_tags="TY ID AN T2 JF JO JA BT PY Y1 DA TI T1 DO L3 M3 DB DP C2 C5 U2",
    list_tags="AU A1 KW UR N1",
    convert_records=_convert_records,
    preprocess_text=_normalize_tag_separators,
)


class RisReader(PerFileReader):
    """The reader of RIS files."""

    name = "ris"

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        return re.search(r"(?:^|[\r\n])TY {1,2}- *\w*\s+[A-Z][A-Z0-9] {1,2}-", read_head_text(file)) is not None

    @override
    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield the rows of `file` in batches, and append any diagnostics and labels to `side_outputs`."""
        return _RIS_PARSER.read_file(file, context, side_outputs)
