"""The reader of PubMed XML, from E-utilities or the annual baseline."""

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
from tieframe.ingest.side_outputs import DeletedRecords, SideOutputBuffer
from tieframe.model.diagnostics import DiagnosticCode

_ROOT_TAGS = ("pubmedarticleset", "pubmedbookarticleset")
_SCHEMA = {
    **papers.SCHEMA_WITH_IDS,
    **dict.fromkeys(("mesh", "keywords"), papers.STRING_LIST_DTYPE),
    **dict.fromkeys(("language", "doi", "revised"), pl.String),
}


def _iter_paper_records(
    file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer
) -> Iterator[tuple[Any, ...]]:
    """Yield the result of `_parse_article` for each article, and append deleted PMIDs to `side_outputs`."""
    for record in iter_xml_records(
        file, context, side_outputs, "PubmedArticle", "PubmedBookArticle", "DeleteCitation", "DeleteDocument"
    ):
        if record.tag.startswith("Delete"):
            ids = pl.Series([f"PMID:{pmid.text}" for pmid in record], dtype=pl.String)
            side_outputs.append(DeletedRecords(ids.to_frame("record").with_columns(until=pl.lit(file.name))))
        else:
            yield _parse_article(record, file, side_outputs)


def _parse_article(record: Any, file: SourceFile, side_outputs: SideOutputBuffer) -> tuple[Any, ...]:
    """Return the line number of `record` followed by the values of `_SCHEMA`, and count its collective authors."""
    citation = record[0] if len(record) else record
    article = citation.find("Article")
    if article is None:
        article = citation
    journal_date = get_element_text(article.find("Journal/JournalIssue/PubDate"))
    date = journal_date or get_element_text(article.find("Book/PubDate"))
    authors = _find_author_elements(article) or _find_author_elements(article.find("Book"))
    persons = [author for author in authors if author.find("LastName") is not None]
    location = f"{file.name}, line {record.sourceline}"
    side_outputs.diagnostics.record_rejected_rows(
        DiagnosticCode.COLLECTIVE_AUTHOR, len(authors) - len(persons), location
    )
    return (
        record.sourceline,
        citation.findtext("PMID"),
        article.findtext("PublicationTypeList/PublicationType") or article.findtext("PublicationType"),
        article.findtext("Journal/Title") or get_element_text(article.find("Book/BookTitle")),
        date,
        get_element_text(article.find("ArticleTitle")) or get_element_text(article.find("Book/BookTitle")),
        [person.findtext("Identifier[@Source='ORCID']") for person in persons],
        [_format_author_name(person) for person in persons],
        [get_element_text(term) for term in citation.iterfind("MeshHeadingList/MeshHeading/DescriptorName")],
        [get_element_text(term) for term in citation.iterfind("KeywordList/Keyword")],
        article.findtext("Language"),
        record.findtext("*/ArticleIdList/ArticleId[@IdType='doi']") or article.findtext("ELocationID[@EIdType='doi']"),
        get_element_text(citation.find("DateRevised")) or "",  # Without a date, the later update file still wins.
    )


def _find_author_elements(parent: Any) -> list[Any]:
    """Return the Author elements of `parent`, without editors and names marked as invalid."""
    if parent is None:
        return []
    author_lists = (element for element in parent.iterchildren("AuthorList") if element.get("Type") != "editors")
    return [author for author_list in author_lists for author in author_list if author.get("ValidYN") != "N"]


def _format_author_name(person: Any) -> str:
    """Return the name in an Author element as "First Last Suffix", with initials if it has no given name."""
    given_name = person.findtext("ForeName") or person.findtext("Initials")
    return " ".join(filter(None, (given_name, person.findtext("LastName"), person.findtext("Suffix"))))


class PubmedReader(PerFileReader):
    """The reader of PubMed XML."""

    name = "pubmed"

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        return detect_root_tag(file).lower() in _ROOT_TAGS

    @override
    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield the rows of `file` in batches, and append any diagnostics and labels to `side_outputs`."""
        for records in papers.iter_record_frames(_iter_paper_records(file, context, side_outputs), _SCHEMA, file.name):
            records = records.with_columns(
                authors=papers.normalize_orcids(records["authors"]), pmid="key", record="PMID:" + pl.col("key")
            )
            yield papers.build_batch_from_lines(records, file.name)
