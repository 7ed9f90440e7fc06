"""The readers of vendor tables that need little more than column aliases: PubMed, Dimensions, IEEE, Lens, Zotero."""

import re

import polars as pl

from tieframe.ingest.entities.author_names import (
    TRAILING_INITIALS_PATTERN,
    reorder_initials_first,
    reorder_name_lists,
    split_list_cells,
)
from tieframe.ingest.readers import papers
from tieframe.ingest.readers.vendor_csv import VendorCsvReader, parse_author_column


def _parse_pubmed_authors(records: pl.DataFrame) -> pl.DataFrame:
    """Split `authors` into personal names, and count the entries without initials in `collective_count`."""
    entries = split_list_cells(records["authors"].str.strip_chars(". ").str.replace_all(",", ";"))
    is_person = pl.element().str.contains(TRAILING_INITIALS_PATTERN) | (pl.element() == "et al")
    personal_names = entries.list.filter(is_person)
    return records.with_columns(
        authors=reorder_name_lists(personal_names, reorder_initials_first),
        collective_count=entries.list.len() - personal_names.list.len(),
    )


PUBMED_CSV_READER = VendorCsvReader(
    "pubmed-csv",
    ["PMID,Authors,Journal/Book", "PMID,Authors,Citation"],
    {
        "key": "PMID",
        "venue": "Journal/Book",
        "year": "Publication Year,Citation",
        "title": "Title",
        "authors": "Authors",
        "doi": "DOI",
        "pmid": "PMID",
    },
    _parse_pubmed_authors,
)
"""PubMed's CSV, whose authors are written as "Varn GN, Oplet F; A Study Group."."""


DIMENSIONS_READER = VendorCsvReader(
    "dimensions",
    ["Publication ID,Authors,PubYear", "Source title,Authors,PubYear"],
    {
        "key": "Publication ID",
        "record": "Publication ID",
        "type": "Publication Type",
        "venue": "Source title,Source title/Anthology title,Anthology title",
        "year": "PubYear",
        "title": "Title",
        "authors": "Authors",
        "doi": "DOI",
        "pmid": "PMID",
    },
)
"""Dimensions' CSV and Excel exports of publications."""


# A quoted cell that is valid CSV, or else one that ends at the first quote before a comma that starts no clause.
_QUOTED_CELL_PATTERN = re.compile(rb"""(?m)(?:^|(?<=[,;\t]))"(?:(?:[^"]|"")*+"(?=[,;\t](?! )|$)|(.*?)"(?=,(?! )|$))""")


def _escape_inner_quotes(rows: bytes) -> bytes:
    """Double the quotes inside each cell in which IEEE Xplore has left them unescaped."""
    return _QUOTED_CELL_PATTERN.sub(
        lambda cell: cell[0] if cell[1] is None else b'"' + cell[1].replace(b'"', b'""') + b'"', rows
    )


IEEE_READER = VendorCsvReader(
    "ieee",
    ["Document Title,Authors,Publication Year"],
    {
        "type": "Document Identifier",
        "venue": "Publication Title",
        "year": "Publication Year",
        "title": "Document Title",
        "authors": "Authors",
        "doi": "DOI",
        "keywords": "Author Keywords",
    },
    repair_text=_escape_inner_quotes,
)
"""IEEE Xplore's CSV of search results."""


LENS_READER = VendorCsvReader(
    "lens",
    ["Author/s,Lens ID", "Author/s,Publication Year"],
    {
        "key": "Lens ID",
        "record": "Lens ID",
        "type": "Publication Type",
        "venue": "Source Title",
        "year": "Publication Year,Date Published",
        "title": "Title",
        "authors": "Author/s",
        "doi": "DOI",
        "pmid": "PMID",
    },
)
"""The Lens' CSV of scholarly works."""


def _postprocess_zotero_rows(records: pl.DataFrame) -> pl.DataFrame:
    """Parse `authors`, and extract `pmid` from Zotero's Extra field and `record` from its URL."""
    return parse_author_column(records).with_columns(
        pmid=papers.extract_pmid(pl.col("pmid")), record=papers.extract_record_id(pl.col("record"))
    )


ZOTERO_READER = VendorCsvReader(
    "zotero",
    ["Item Type,Author,Title", "Publication Year,Author,Title"],
    {
        "key": "Key",
        "record": "Url",
        "type": "Item Type",
        "venue": "Publication Title",
        "year": "Publication Year,Date",
        "title": "Title",
        "authors": "Author",
        "doi": "DOI",
        "pmid": "Extra",
        "keywords": "Manual Tags,Automatic Tags",
    },
    _postprocess_zotero_rows,
)
"""Zotero's CSV."""
