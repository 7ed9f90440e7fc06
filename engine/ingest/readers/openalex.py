"""The reader of OpenAlex works: API pages, snapshot JSON Lines, and the website's CSV export."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl
from typing_extensions import override

from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.entities.author_names import reorder_name_lists
from tieframe.ingest.files import SourceFile, read_head_text
from tieframe.ingest.inference.format import is_json
from tieframe.ingest.reader import OPENALEX_FORMAT, PerFileReader, ReaderOutput
from tieframe.ingest.readers import delimited, papers
from tieframe.ingest.readers.parsing.json_records import iter_unnested_batches
from tieframe.ingest.readers.vendor_csv import VendorCsvReader
from tieframe.ingest.side_outputs import DeletedRecords, IdAliases, SideOutputBuffer
from tieframe.model.diagnostics import DiagnosticCode

_ID_URL_PREFIX = "https://openalex.org/"
_DISPLAY_NAME_SCHEMA = {"display_name": "VARCHAR"}
_WORK_SCHEMA = {
    **dict.fromkeys(("id", "type", "title", "display_name", "publication_year", "publication_date"), "VARCHAR"),
    **dict.fromkeys(("doi", "updated_date"), "VARCHAR"),
    "is_authors_truncated": "BOOLEAN",
    "authors_count": "BIGINT",
    "ids": {"pmid": "VARCHAR"},
    "authorships": [{"author": {"id": "VARCHAR", **_DISPLAY_NAME_SCHEMA}, "raw_author_name": "VARCHAR"}],
    "primary_location": {"source": _DISPLAY_NAME_SCHEMA},
    "host_venue": _DISPLAY_NAME_SCHEMA,
    **{name: [_DISPLAY_NAME_SCHEMA] for name in ("topics", "keywords")},
}
# One row per work. A record is a work, or a page of the API with its works in `results`.
_WORKS_SQL = """
WITH works AS (
    SELECT number, unnest(coalesce(from_json(json, $page).results, [from_json(json, $work)])) AS work FROM records
)
SELECT
    number,
    work.id AS key,
    work.type AS type,
    coalesce(work.primary_location.source.display_name, work.host_venue.display_name) AS venue,
    work.publication_year AS year,
    coalesce(nullif(work.title, ''), work.display_name) AS title,
    [authorship.author.id FOR authorship IN coalesce(work.authorships, [])] AS authors,
    [
        coalesce(nullif(authorship.author.display_name, ''), authorship.raw_author_name)
        FOR authorship IN coalesce(work.authorships, [])
    ] AS names,
    work.publication_date AS publication_date,
    [topic.display_name FOR topic IN coalesce(work.topics, [])] AS topics,
    [keyword.display_name FOR keyword IN coalesce(work.keywords, [])] AS keywords,
    work.doi AS doi,
    work.ids.pmid AS pmid,
    work.updated_date AS revised,
    coalesce(work.is_authors_truncated, work.authors_count > len(work.authorships), false) AS is_truncated
FROM works
"""
_EMPTY_PAGE_PATTERN = r'(?s)\s*\{\s*"meta"\s*:.*"results"\s*:\s*\[\s*\]'
# A snapshot's manifest, and its files of authors, institutions and the like.
_NON_WORKS_FILE_PATTERN = r'(?s)\s*\{(?:.*"s3://openalex/|\s*"id"\s*:\s*"https://openalex\.org/[^W])'
_DELETED_IDS_HEADER_PATTERN = r'"?(?:\w*id"?,"?deleted_date|merge_date"?,"?id"?,"?merge_into_id)'


def _split_author_ids(records: pl.DataFrame) -> pl.DataFrame:
    """Split the CSV's `ids` and `authors` cells into aligned lists, and remove the URL prefix of `record`."""
    ids = records["ids"].str.replace_all(";", "|").str.split("|")
    ids = ids.list.eval(pl.element().str.strip_chars().replace(["", "None"], None))
    author_columns = papers.align_ids_and_names(ids, reorder_name_lists(records["authors"].str.split("|")))
    return records.drop("ids").with_columns(**author_columns, record=pl.col("record").str.strip_prefix(_ID_URL_PREFIX))


_CSV_READER = VendorCsvReader(
    OPENALEX_FORMAT,
    ["authorships.author.id", "Author,Author IDs"],
    {
        "key": "id,Work ID,OpenAlex ID",
        "record": "id,Work ID,OpenAlex ID",
        "type": "type",
        "venue": "primary_location.source.display_name,Source",
        "year": "publication_year,Year,publication_date,Date",
        "title": "title,display_name",
        "authors": "authorships.author.display_name,Author",
        "ids": "authorships.author.id,Author IDs",
        "doi": "doi",
        "pmid": "ids.pmid,PMID",
    },
    _split_author_ids,
    has_author_ids=True,
)


def _register_short_id_aliases(batch: Batch, side_outputs: SideOutputBuffer) -> None:
    """Alias each author id that the website wrote without the URL prefix to the API's form, which is preferred."""
    ids = batch.rows["authors"].explode().drop_nulls().unique()
    short_ids = ids.filter(~ids.str.starts_with(_ID_URL_PREFIX))
    for id_variants in (_ID_URL_PREFIX + short_ids, short_ids):
        side_outputs.append(IdAliases(pl.DataFrame({"person": short_ids, "id": id_variants})))


def _register_deleted_records(file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> None:
    """Append the work ids in a snapshot's list of deleted or merged records to `side_outputs`."""
    is_merge_list = read_head_text(file).lstrip('"').startswith("merge")
    id_column_index = 1 if is_merge_list else 0
    context = replace(context, expected_headers=["work_id", "deleted_date", "merge_date", "id"])
    for batch in delimited.read_delimited_file(file, context, side_outputs):
        ids = batch.rows[:, id_column_index].str.strip_prefix(_ID_URL_PREFIX)
        side_outputs.append(DeletedRecords(ids.to_frame("record").with_columns(until=pl.lit(None, pl.String))))


class OpenAlexReader(PerFileReader):
    """The reader of OpenAlex's JSON and CSV."""

    name = OPENALEX_FORMAT
    is_vendor_export = True

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        head = read_head_text(file)
        if is_json(file):
            return b'"authorships"' in file.head.replace(b"\0", b"") or bool(
                re.match(_EMPTY_PAGE_PATTERN, head) or re.match(_NON_WORKS_FILE_PATTERN, head)
            )
        return _CSV_READER.is_matching_file(file) or re.match(_DELETED_IDS_HEADER_PATTERN, head) is not None

    @override
    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield the rows of `file` in batches, and append any diagnostics and labels to `side_outputs`."""
        head = read_head_text(file)
        if re.match(_DELETED_IDS_HEADER_PATTERN, head):
            _register_deleted_records(file, context, side_outputs)
        elif not is_json(file):
            for batch in _CSV_READER.read_file(file, context, side_outputs):
                _register_short_id_aliases(batch, side_outputs)
                yield batch
        elif re.match(_NON_WORKS_FILE_PATTERN, head) and '"authorships"' not in head:
            side_outputs.diagnostics.record_rejected_rows(DiagnosticCode.FILE_WITHOUT_WORKS, 1, file.name)
        else:
            for batch in iter_unnested_batches(
                file, context, side_outputs, _WORKS_SQL, page={"results": [_WORK_SCHEMA]}, work=_WORK_SCHEMA
            ):
                works = batch.rows.with_columns(
                    names=reorder_name_lists(batch.rows["names"]), record=pl.col("key").str.strip_prefix(_ID_URL_PREFIX)
                )
                side_outputs.diagnostics.record_rejected_mask(
                    DiagnosticCode.TRUNCATED_AUTHOR_LIST,
                    works.drop_in_place("is_truncated").to_numpy(),
                    batch.format_location,
                )
                yield papers.build_batch(works, file.name, batch.row_numbers, batch.row_unit, has_author_ids=True)

    @override
    def convert_sheet(self, sheet: Batch, context: ReadContext) -> list[ReaderOutput]:
        """Return the outputs of a workbook's `sheet` if it has this format's columns, and otherwise an empty list."""
        return _CSV_READER.convert_sheet(sheet, context)
