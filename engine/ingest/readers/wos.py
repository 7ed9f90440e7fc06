"""The readers of Web of Science's plain text, and of its tab-delimited and Excel tables."""

import re
from collections.abc import Iterator

import polars as pl
from rispy.parser import WokParser
from typing_extensions import override

from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.entities.author_names import reorder_name_lists, split_list_cells
from tieframe.ingest.files import SourceFile, read_head_text
from tieframe.ingest.reader import PerFileReader
from tieframe.ingest.readers import papers
from tieframe.ingest.readers.parsing.tagged import TaggedRecordParser
from tieframe.ingest.readers.vendor_csv import VendorCsvReader
from tieframe.ingest.side_outputs import SideOutputBuffer

_SIGNATURE_PATTERN = r"(?ms)\A\s*FN .*^VR \d|^PT [A-Z]\s*^(?:AU|AF|TI|CA|BE|GP) "
# For each common column, its tags followed by its names in the Excel table. An early-access paper has EA but no PY.
_COLUMN_ALIASES = {
    "key": "UT,UT (Unique WOS ID),UT (Unique ID)",
    "record": "UT,UT (Unique WOS ID),UT (Unique ID)",
    "type": "DT,Document Type",
    "venue": "SO,Source Title",
    "year": "PY,EA,Publication Year,Early Access Date",
    "title": "TI,Article Title",
    "authors": "AF,AU,Author Full Names,Authors",
    "orcids": "OI,ORCIDs",
    "doi": "DI,DOI",
    "pmid": "PM,Pubmed Id",
    "keywords": "DE,Author Keywords",
}
_TAGS_BY_COLUMN = {
    column: re.findall(r"(?:^|,)([A-Z]{2})(?=,)", aliases) for column, aliases in _COLUMN_ALIASES.items()
}


def _parse_authors(records: pl.DataFrame) -> pl.DataFrame:
    """Split `authors` into lists of names with their matching ORCIDs, and normalize the prefix of `record`."""
    names = reorder_name_lists(split_list_cells(records["authors"]))
    author_columns = papers.match_orcids_to_authors(names, records["orcids"])
    return records.drop("orcids").with_columns(**author_columns, record=pl.col("record").str.replace("^ISI:", "WOS:"))


def _convert_records(records: pl.DataFrame, file_name: str, side_outputs: SideOutputBuffer) -> Batch:
    """Return a batch of papers from `records`, which has one column per Web of Science tag."""
    records = records.with_columns(pl.col(_TAGS_BY_COLUMN["authors"]).list.join(";"))
    records = records.select("line", **{column: pl.coalesce(tags) for column, tags in _TAGS_BY_COLUMN.items()})
    return papers.build_batch_from_lines(_parse_authors(records), file_name)


_SCALAR_TAGS = " ".join(tag for column, tags in _TAGS_BY_COLUMN.items() for tag in tags if column != "authors")
_PLAIN_TEXT_PARSER = TaggedRecordParser(
    parser_class=WokParser,
    boundary_pattern=r"^(?:PT |ER\s*$)",
    scalar_tags=_SCALAR_TAGS,
    list_tags=" ".join(_TAGS_BY_COLUMN["authors"]),
    convert_records=_convert_records,
)
WOS_TABLE_READER = VendorCsvReader(
    "wos-table", ["AU,TI,PY", "PT,AU,PY", "Authors,Article Title,Source Title"], _COLUMN_ALIASES, _parse_authors
)


class WosPlainTextReader(PerFileReader):
    """The reader of Web of Science's plain text."""

    name = "wos"

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        return re.search(_SIGNATURE_PATTERN, read_head_text(file).replace("\r", "\n")) is not None

    @override
    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield the rows of `file` in batches, and append any diagnostics and labels to `side_outputs`."""
        return _PLAIN_TEXT_PARSER.read_file(file, context, side_outputs)
