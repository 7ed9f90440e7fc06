"""The reader of Scopus CSV, in its current format and in the older one with comma-separated authors."""

import polars as pl

from tieframe.ingest.entities.author_names import (
    INITIALS_PATTERN,
    NAME_SUFFIX_PATTERN,
    reorder_initials_first,
    reorder_name_lists,
    split_list_cells,
)
from tieframe.ingest.readers import papers
from tieframe.ingest.readers.vendor_csv import VendorCsvReader

_ID_SUFFIX_PATTERN = r"\s*\((\d+)\)$"


def _parse_authors(records: pl.DataFrame) -> pl.DataFrame:
    """Build the aligned lists `authors` (Scopus ids) and `names` from `authors`, `full_names` and `ids`."""
    # Without a semicolon a cell is "Varn G.N., Oplet F." or "Varn, G.N., Oplet, F.", or one name.
    cell = pl.col("authors").str.replace_all(rf",\s*({NAME_SUFFIX_PATTERN})(,|$)", " $1$2")
    cell = cell.str.replace_all(rf",\s*({INITIALS_PATTERN}(?: {NAME_SUFFIX_PATTERN})?)(,|$)", " $1$2")
    is_comma_separated = ~pl.col("authors").str.contains(";") & cell.str.contains(r"\.,|\.$|\p{Lu},")
    cell = pl.when(is_comma_separated).then(cell.str.replace_all(",", ";")).otherwise("authors")
    short_names = reorder_name_lists(split_list_cells(records.select(cell).to_series()), reorder_initials_first)
    names_with_ids = split_list_cells(records["full_names"])
    authors = pl.DataFrame(
        {
            "short_names": short_names,
            "full_names": reorder_name_lists(
                names_with_ids.list.eval(pl.element().str.replace(_ID_SUFFIX_PATTERN, ""))
            ),
            "full_name_ids": names_with_ids.list.eval(pl.element().str.extract(_ID_SUFFIX_PATTERN)),
            "ids": records["ids"].str.extract_all(r"\d+"),
        }
    )
    # Full names include their ids, so they take precedence unless they omit an author.
    is_complete = pl.col("full_name_ids").list.drop_nulls().list.len() >= pl.col("ids").list.len().fill_null(0).clip(1)
    authors = authors.select(
        ids=pl.when(is_complete).then("full_name_ids").otherwise("ids"),
        names=pl.when(is_complete | pl.col("short_names").list.len().eq(0)).then("full_names").otherwise("short_names"),
    )
    return records.drop("ids", "full_names").with_columns(
        **papers.align_ids_and_names(authors["ids"], authors["names"]),
        record=papers.extract_record_id(pl.col("record")),
    )


def _realign_funding_cells(cells: pl.DataFrame, column_names: list[str]) -> pl.DataFrame:
    """Realign rows whose number of funding text cells differs from the header's, as Scopus writes them.

    In a row that ends with its EID, the cells after the funding text are positioned relative to that EID.
    """
    funding_indices = [index for index, name in enumerate(column_names) if name.startswith("Funding")]
    if not funding_indices or column_names[-1] != "EID":
        return cells
    first_funding_index, last_funding_index = funding_indices[0], funding_indices[-1]
    column_count = len(column_names)
    row = pl.concat_list(pl.all())
    eid_index = row.list.eval(pl.element().str.starts_with("2-s2.0-").arg_true().last()).list.first().cast(pl.Int64)
    shift = pl.col("shift").fill_null(0)
    trailing_columns = (
        pl.when(index + shift >= first_funding_index)
        .then(pl.col("row").list.get(index + shift))
        .otherwise(pl.lit(""))
        .alias(name)
        for index, name in enumerate(cells.columns[:column_count])
        if index > last_funding_index
    )
    surplus_columns = (
        pl.when(pl.col("shift").is_null()).then(name).alias(name) for name in cells.columns[column_count:]
    )
    funding_columns = (
        pl.when(shift < 0).then(pl.lit("")).otherwise(name).alias(name)
        for name in cells.columns[first_funding_index : last_funding_index + 1]
    )
    cells = cells.with_columns(row=row, shift=eid_index - (column_count - 1))
    return cells.with_columns(*trailing_columns, *surplus_columns, *funding_columns).drop("row", "shift")


SCOPUS_READER = VendorCsvReader(
    "scopus",
    ["Author(s) ID,Title", "Author(s) ID,Year", "Author full names,Year", "Authors,Year,Source title"],
    {
        "key": "EID",
        "record": "EID,Link",
        "type": "Document Type",
        "venue": "Source title",
        "year": "Year",
        "title": "Title,Titles",
        "authors": "Authors,Author full names",
        "full_names": "Author full names",
        "ids": "Author(s) ID,Author Ids",
        "doi": "DOI",
        "pmid": "PubMed ID",
        "keywords": "Author Keywords",
    },
    postprocess_rows=_parse_authors,
    repair_rows=_realign_funding_cells,
    has_author_ids=True,
)
