"""The reader of MEDLINE tagged text, which PubMed exports as the format "PubMed" and as .nbib files."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl
from rispy.parser import RisParser
from typing_extensions import override

from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.entities.author_names import reorder_initials_first, reorder_name_lists
from tieframe.ingest.files import SourceFile, read_head_text
from tieframe.ingest.reader import PerFileReader
from tieframe.ingest.readers import papers
from tieframe.ingest.readers.parsing.tagged import TaggedRecordParser
from tieframe.ingest.side_outputs import SideOutputBuffer
from tieframe.kernels.arrays import flatten_lists, get_list_lengths, get_segment_ids, to_lists
from tieframe.model.diagnostics import DiagnosticCode

_AUTHOR_TAGS = ("FAU", "AU", "AUID")


class _MedlineParser(RisParser):  # type: ignore[misc]
    """A parser that keeps the tags and the order of author lines. Biopython's loses the author of each ORCID."""

    START_TAG = "PMID"

    def parse_line(self, line: str) -> tuple[str, str]:
        """Return the tag and the value of `line`. An author's value is prefixed with its tag."""
        tag, _, value = line.partition("-")
        tag = tag.rstrip()
        return tag, f"{tag} {value.strip()}" if tag in _AUTHOR_TAGS else value.strip()


def _normalize_records(text: str) -> str:
    """Join continuation lines, and terminate each record with an ER line as in RIS."""
    return re.sub(r" ?\n+[ \t]+", " ", text).replace("\nPMID", "\nER  -\nPMID") + "\nER  -"


def _convert_records(records: pl.DataFrame, file_name: str, side_outputs: SideOutputBuffer) -> Batch:
    """Return a batch of papers from `records`, which has one column per MEDLINE tag, and count collective authors."""
    collective_lines = records.select("line", "CN").explode("CN").drop_nulls()["line"]
    side_outputs.diagnostics.record_rejected_rows(
        DiagnosticCode.COLLECTIVE_AUTHOR, len(collective_lines), f"{file_name}, line {collective_lines.min()!s}"
    )
    article_ids = pl.concat_list(pl.col("LID", "AID").fill_null([]))
    paper_table = records.select(
        "line",
        key="PMID",
        type="PT",
        venue=pl.coalesce("JT", "BTI"),
        year="DP",
        title=pl.coalesce("TI", "BTI"),
        **_parse_authors(records["AU"]),
        mesh=pl.col("MH").fill_null([]).list.eval(pl.element().str.replace_all(r"/.*|\*", "")),
        keywords=pl.col("OT").fill_null([]),
        language="LA",
        doi=article_ids.list.filter(pl.element().str.ends_with("[doi]")).list.first(),
        pmid="PMID",
        record="PMID:" + pl.col("PMID"),
        revised="LR",
    )
    return papers.build_batch_from_lines(paper_table, file_name)


def _parse_authors(lines: pl.Series) -> dict[str, pl.Series]:
    """Return the list columns `authors` (ORCIDs) and `names` from each paper's tagged author `lines`.

    An author is a full name (FAU), then a short name (AU), then any ids (AUID). Old records have only the short name.
    """
    fields = flatten_lists(lines).str.splitn(" ", 2).struct.rename_fields(["tag", "value"]).struct.unnest()
    tag = pl.col("tag")
    value = pl.col("value")
    is_redundant_short_name = (tag == "AU") & tag.shift().eq_missing("FAU")
    fields = fields.with_columns(paper=get_segment_ids(get_list_lengths(lines)))
    fields = fields.filter(~is_redundant_short_name, (tag != "AUID") | value.str.contains("(?i)orcid"))
    has_id = (tag.shift(-1) == "AUID") & (pl.col("paper").diff(-1) == 0)
    authors = fields.with_columns(orcid=pl.when(has_id).then(value.shift(-1))).filter(tag != "AUID")
    author_counts = np.bincount(authors["paper"].to_numpy(), minlength=len(lines))
    names = reorder_name_lists(to_lists(authors["value"], author_counts), reorder_initials_first)
    return {"authors": papers.normalize_orcids(to_lists(authors["orcid"], author_counts)), "names": names}


_MEDLINE_PARSER = TaggedRecordParser(
    parser_class=_MedlineParser,
    boundary_pattern=r"^PMID *-",
    scalar_tags="PMID PT JT BTI DP TI LA LR",
    list_tags="AU CN LID AID MH OT",
    convert_records=_convert_records,
    preprocess_text=_normalize_records,
    has_end_tag=False,
    merged_tags=dict.fromkeys(_AUTHOR_TAGS, "AU"),
)


class MedlineReader(PerFileReader):
    """The reader of MEDLINE's tagged text."""

    name = "medline"

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        return re.search(r"(?:^|[\r\n])PMID- ?\d+\s+[A-Z]{2,4} *- ", read_head_text(file)) is not None

    @override
    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield the rows of `file` in batches, and append any diagnostics and labels to `side_outputs`."""
        return _MEDLINE_PARSER.read_file(file, context, side_outputs)
