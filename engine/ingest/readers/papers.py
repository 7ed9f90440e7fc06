"""The common columns of all publication sources, and the normalization of paper and author ids."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from tieframe.ingest.batch import Batch, iter_record_batches
from tieframe.ingest.entities.author_names import reorder_given_name_first
from tieframe.ingest.entities.paper_ids import (
    build_paper_identifiers,
    get_column_or_null,
    normalize_doi,
    normalize_pmid,
)
from tieframe.ingest.side_outputs import SideOutputBuffer
from tieframe.kernels.arrays import flatten_lists, get_list_lengths, get_segment_ids, replace_items_by_nulls, to_lists
from tieframe.model.column_mapping import ColumnMapping
from tieframe.model.diagnostics import DiagnosticCode

STRING_LIST_DTYPE = pl.List(pl.String)
SCHEMA = {**dict.fromkeys(("key", "type", "venue", "year", "title"), pl.String), "authors": STRING_LIST_DTYPE}
# Where a source has stable ids, `authors` holds them (null for a person without one) and `names` the labels.
SCHEMA_WITH_IDS = {**SCHEMA, "names": STRING_LIST_DTYPE}
_MARKUP_PATTERN = r"(?i)</?(?:i|b|em|strong|su[bp]|inf|span|scp|mml:\w+)(?: [^<>]*)?>"
_ORCID_PATTERN = r"\d{4}-?\d{4}-?\d{4}-?\d{3}[\dXx]"


def build_batch(
    records: pl.DataFrame,
    file_name: str,
    row_numbers: pl.Series,
    row_unit: str = "line",
    *,
    has_author_ids: bool = False,
) -> Batch:
    """Return a batch of papers with a normalized `year`, `title`, `doi` and `pmid`.

    Args:
        records: One row per paper, with columns of `SCHEMA` or `SCHEMA_WITH_IDS`. It may also have `doi`, `pmid`, the
            database's `record` id and the date on which that record was `revised`.
        file_name: The name shown in locations.
        row_numbers: The position of each record in its file.
        row_unit: The unit of `row_numbers`.
        has_author_ids: Whether the source has an id for nearly every author or, like dblp, unique author names.
    """
    year = get_column_or_null(records, "year")
    title = get_column_or_null(records, "title")
    normalizers = {
        "year": _parse_year(year),
        "title": title.str.replace_all(_MARKUP_PATTERN, "").str.replace_all("&amp;", "&", literal=True),
        "doi": normalize_doi(get_column_or_null(records, "doi")),
        "pmid": normalize_pmid(get_column_or_null(records, "pmid")),
    }
    # These checks are cheaper than normalization, and let it skip columns that would not change.
    is_normalized = records.select(year=year.str.contains(r"^\d{4}$").all(), title=(~title.str.contains("[<&]")).all())
    pending_columns = set(records.columns) - {column.name for column in is_normalized if column[0]}
    records = records.with_columns(**{name: value for name, value in normalizers.items() if name in pending_columns})
    identifiers = build_paper_identifiers(records, has_author_ids=has_author_ids)
    records = records.drop("record", "revised", strict=False)
    column_mapping = ColumnMapping(
        members="authors",
        member_labels="names" if "names" in records else None,
        time="year",
        text="title" if "title" in records else None,
    )
    return Batch(
        records,
        file_name,
        row_numbers,
        row_unit,
        column_mapping,
        paper_identifiers=identifiers,
        has_author_names=not has_author_ids,
    )


def record_collective_authors(counts: pl.Series, batch: Batch, side_outputs: SideOutputBuffer) -> None:
    """Count the group authors that a reader has removed, given their number in each row of `batch`."""
    counts = counts.fill_null(0)
    side_outputs.diagnostics.record_rejected_mask(
        DiagnosticCode.COLLECTIVE_AUTHOR, (counts > 0).to_numpy(), batch.format_location, counts.to_numpy()
    )


def _parse_year(text: pl.Expr) -> pl.Expr:
    """Extract a four-digit year from a date, or from a number that a spreadsheet wrote as 2,019 or 2.019E+03."""
    text = text.str.replace(r"^(\d)[^\d.](\d{3})$|^(\d)\.(\d{3})$", "$1$2$3$4")
    number = text.cast(pl.Float64, strict=False).round().cast(pl.Int64, strict=False).cast(pl.String)
    return number.fill_null(text).str.extract(r"\d{4}", 0)


def iter_record_frames(
    records: Iterable[tuple[Any, ...]], schema: Mapping[str, Any], file_name: str
) -> Iterator[pl.DataFrame]:
    """Yield frames with the columns of `schema` and `line`, from tuples of a line number followed by the values."""
    batches = iter_record_batches(records, schema, file_name, ColumnMapping())
    return (batch.rows.with_columns(line=batch.row_numbers) for batch in batches)


def build_batch_from_lines(records: pl.DataFrame, file_name: str, *, has_author_ids: bool = False) -> Batch:
    """Call `build_batch` with the `line` column of `records` as the row numbers."""
    return build_batch(records.drop("line"), file_name, records["line"], has_author_ids=has_author_ids)


def extract_record_id(text: pl.Expr) -> pl.Expr:
    """Extract a paper's Scopus, Web of Science or OpenAlex id from a field or a URL."""
    record_id = text.str.extract(r"2-s2\.0-\d+|(?:WOS|ISI):\w{15}|openalex\.org/W\d+", 0)
    return record_id.str.replace("ISI:", "WOS:", literal=True).str.strip_prefix("openalex.org/")


def is_doi(link: pl.Expr) -> pl.Expr:
    """Return whether `link` is a bare DOI or a resolver's URL. A publisher's URL may have a suffix after the DOI."""
    return link.str.contains(r"^(?:https?://(?:dx\.)?doi\.[a-z.]+/|doi: ?)?10\.\d")


def extract_pmid(note: pl.Expr) -> pl.Expr:
    """Extract the PMID from a note field, where reference managers store it."""
    return note.str.extract(r"\bPMID:\s*(\d+)")


def align_ids_and_names(ids: pl.Series, names: pl.Series) -> dict[str, pl.Series]:
    """Return the list columns `authors` (ids) and `names`, with equal lengths in each row.

    A paper without ids gets a null id per name. If its two lists differ in length, its names are replaced by nulls.
    """
    id_list = pl.col("ids").fill_null([])
    name_list = pl.col("names").fill_null([])
    has_ids = id_list.list.drop_nulls().list.len() > 0
    is_misaligned = has_ids & (id_list.list.len() != name_list.list.len())
    author_lists = pl.DataFrame({"ids": ids, "names": names}).cast(STRING_LIST_DTYPE)
    return author_lists.select(
        authors=pl.when(has_ids).then(id_list).otherwise(replace_items_by_nulls(name_list)),
        names=pl.when(is_misaligned).then(replace_items_by_nulls(id_list)).otherwise(name_list),
    ).to_dict()


def normalize_orcids(orcid_lists: pl.Series) -> pl.Series:
    """Format each ORCID as 0000-0000-0000-000X. Publishers supply them with and without the URL and hyphens.

    An ORCID that is assigned to several authors of one paper identifies none of them, and becomes null.
    """
    lengths = get_list_lengths(orcid_lists)
    raw_orcids = flatten_lists(orcid_lists).cast(pl.String)
    digits = raw_orcids.str.extract(_ORCID_PATTERN, 0).str.replace_all("-", "").str.to_uppercase()
    orcids = pl.DataFrame(
        {"paper": get_segment_ids(lengths), "id": digits.str.replace(r"(....)(....)(....)", "$1-$2-$3-")}
    )
    return to_lists(orcids.select(pl.when(pl.struct("paper", "id").is_unique()).then("id")).to_series(), lengths)


def match_orcids_to_authors(names: pl.Series, orcid_fields: pl.Series) -> dict[str, pl.Series]:
    """Assign each ORCID to the only author of its paper whose name matches.

    Args:
        names: The list of author names of each paper.
        orcid_fields: Web of Science's separate field of "Last, First/ORCID" entries for each paper.

    Returns:
        The list columns `authors` (an ORCID or null per author) and `names`.
    """
    lengths = get_list_lengths(names)
    authors = pl.DataFrame({"paper": get_segment_ids(lengths), "name": flatten_lists(names).cast(pl.String)})
    entries = orcid_fields.str.extract_all(rf"[^;/]+/{_ORCID_PATTERN}").to_frame("entry")
    entries = entries.with_row_index("paper").explode("entry").drop_nulls()
    entries = entries.select(
        pl.col("paper").cast(authors["paper"].dtype),
        name=reorder_given_name_first(pl.col("entry").str.replace("/.*", "")),
        id=pl.col("entry").str.extract(_ORCID_PATTERN, 0),
    )
    name = pl.col("name").str.to_lowercase()
    full_name = name.str.replace_all(r"\PL", "")
    initial_and_last_name = name.str.slice(0, 1) + name.str.extract(r"\S+$", 0)
    orcids = _match_by_key(authors, entries, full_name).fill_null(
        _match_by_key(authors, entries, initial_and_last_name)
    )
    return {"authors": normalize_orcids(to_lists(orcids, lengths)), "names": to_lists(authors["name"], lengths)}


def _match_by_key(authors: pl.DataFrame, entries: pl.DataFrame, key: pl.Expr) -> pl.Series:
    """Return, for each of `authors`, the `id` of the entry with the same `paper` and `key`, or null if ambiguous."""
    is_unambiguous = pl.struct("paper", "key").is_unique()
    candidates = entries.select("paper", "id", key=key).unique().filter(is_unambiguous)
    matches = authors.with_columns(key=key).join(candidates, on=["paper", "key"], how="left", maintain_order="left")
    return matches.select(pl.when(is_unambiguous).then("id")).to_series()
