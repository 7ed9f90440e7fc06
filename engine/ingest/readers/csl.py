"""The reader of CSL-JSON, as written by Zotero and Pandoc and returned by Crossref's API."""

from collections.abc import Iterator

import polars as pl
from typing_extensions import override

from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.files import SourceFile
from tieframe.ingest.inference.format import is_json
from tieframe.ingest.reader import PerFileReader
from tieframe.ingest.readers import papers
from tieframe.ingest.readers.parsing.json_records import iter_unnested_batches
from tieframe.ingest.side_outputs import SideOutputBuffer

# One row per item. A record is an item, or a page with its items. Crossref gives titles as lists.
_ITEMS_SQL = """
WITH items AS (
    SELECT number, unnest(CASE
        WHEN json_exists(json, '$.message.items') THEN json -> '$.message.items[*]'
        WHEN json_exists(json, '$.items') THEN json -> '$.items[*]'
        ELSE [coalesce(json -> '$.message', json::JSON)]
    END) AS item
    FROM records
),
fields AS (SELECT number, from_json(item, $item) AS item FROM items),
-- `name` is Crossref's field of an organization. A `literal` may also be a person, but not one of a single Latin word.
people AS (
    SELECT *, [
        person FOR person IN coalesce(item.author, [])
        IF person.family IS NOT NULL OR (person.name IS NULL AND NOT coalesce(person.literal ~ '[!-~]+', false))
    ] AS persons
    FROM fields
)
SELECT
    number,
    coalesce(len(item.author), 0) - len(persons) AS collective_count,
    item.id AS key,
    item.type AS type,
    coalesce(item."container-title" ->> '$[0]', nullif(item."container-title" ->> '$', '[]')) AS venue,
    item.issued AS year,
    coalesce(item.title ->> '$[0]', nullif(item.title ->> '$', '[]')) AS title,
    [person.ORCID FOR person IN persons] AS authors,
    [
        coalesce(
            person.literal,
            -- An elided particle, such as d', takes no space.
            concat_ws(
                ' ', person.given, person."dropping-particle", person."non-dropping-particle", person.family,
                person.suffix
            ).regexp_replace('(\\pL[''\u2019]|\\b[ae]l-) ', '\\1', 'g')
        )
        FOR person IN persons
    ] AS names,
    item.DOI AS doi,
    item.PMID AS pmid,
    item.keyword AS keywords,
    item.URL AS record,
    item.note AS note
FROM people
"""
_NAME_FIELDS = ("given", "family", "dropping-particle", "non-dropping-particle", "suffix", "literal", "name", "ORCID")
_ITEM_SCHEMA = {
    **dict.fromkeys(("id", "type", "issued", "DOI", "PMID", "keyword", "URL", "note"), "VARCHAR"),
    **dict.fromkeys(("title", "container-title"), "JSON"),
    "author": [dict.fromkeys(_NAME_FIELDS, "VARCHAR")],
}


class CslJsonReader(PerFileReader):
    """The reader of CSL-JSON."""

    name = "csl-json"

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        head = file.head.replace(b"\0", b"")
        has_csl_date = b'"date-parts"' in head or (b'"issued"' in head and b'"family"' in head)
        return has_csl_date and b'"author"' in head and is_json(file)

    @override
    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield the rows of `file` in batches, and append any diagnostics and labels to `side_outputs`."""
        for batch in iter_unnested_batches(file, context, side_outputs, _ITEMS_SQL, item=_ITEM_SCHEMA):
            items = batch.rows.with_columns(
                authors=papers.normalize_orcids(batch.rows["authors"]),
                pmid=pl.coalesce("pmid", papers.extract_pmid(pl.col("note"))),
                keywords=pl.col("keywords").str.replace_all(",", ";", literal=True),
                record=papers.extract_record_id(pl.col("record")),
            )
            papers.record_collective_authors(items.drop_in_place("collective_count"), batch, side_outputs)
            yield papers.build_batch(items.drop("note"), batch.file_name, batch.row_numbers, batch.row_unit)
