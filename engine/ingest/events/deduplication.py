"""Deduplication of papers: of the records that share a DOI, a PMID or a database id, one is kept."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import polars as pl

from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.entities.author_links import build_author_key, compute_name_fullness, link_authors
from tieframe.ingest.entities.author_names import COLLECTIVE_AUTHOR_PATTERN
from tieframe.ingest.entities.linking import link_rows_by_keys
from tieframe.ingest.inference.layout_cache import LayoutCache
from tieframe.ingest.inference.paper_tables import extract_paper_fields, identify_papers
from tieframe.ingest.side_outputs import SideOutputCollector
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.runtime.chunked_table import SpillBuffer

_ID_COLUMNS = ("doi", "pmid", "record")
_IDENTIFIERS_COLUMN = "tf:identity"
# The record that sorts last by these columns is kept. The content hash breaks ties, so that neither row order nor file
# names do.
_PRIORITY_COLUMNS = (
    "has_author_ids",
    "is_latest",
    "is_complete",
    "author_count",
    "fullness",
    "id_count",
    "content_hash",
)
# Beyond this size the buffered papers spill to disk, which leaves memory for the readers.
_MAX_BUFFERED_BYTES = 100_000_000


def deduplicate_records(
    batches: Iterable[Batch], context: ReadContext, layouts: LayoutCache, collector: SideOutputCollector
) -> Iterator[Batch]:
    """Yield `batches` with duplicate and deleted papers marked as rejected, and link the duplicates' authors.

    Batches of papers are buffered until all ids are known, and so follow all other batches.
    """
    paper_chunks = SpillBuffer(context.limits, max_buffered_bytes=_MAX_BUFFERED_BYTES)
    empty_batches = []  # The batch of each chunk, without its rows.
    id_hashes = []
    for batch in batches:
        identifiers = None if context.options.keep_repeats else identify_papers(batch, layouts, context.options)
        if identifiers is None:
            yield batch
            continue
        hash_ids = (pl.when(pl.col(name).is_not_null()).then(pl.col(name).hash()) for name in _ID_COLUMNS)
        id_hashes.append(identifiers.select(hash_ids))
        paper_chunks.append(batch.rows.with_columns(identifiers.to_struct(_IDENTIFIERS_COLUMN)))
        empty_batches.append(replace(batch, rows=pl.DataFrame(), paper_identifiers=None))
    if not empty_batches:
        return

    no_deletions = pl.DataFrame(schema={"record": pl.String, "until": pl.String})
    deletions = pl.concat([no_deletions, *collector.deleted_records])
    is_candidate = _find_candidates(pl.concat(id_hashes), deletions)
    rejection_masks = {}
    if is_candidate.any():
        candidates = pl.concat(_iter_candidate_features(paper_chunks, empty_batches, is_candidate, layouts, context))
        is_deleted = pl.col("until").is_null() | (pl.col("file") <= pl.col("until"))
        deleted_papers = candidates.join(deletions, on="record").filter(is_deleted)
        records = _select_records(candidates.join(deleted_papers, on="row", how="anti"), collector.diagnostics)
        if context.options.names != "exact":
            # An older revision is no evidence, as the database has corrected it.
            linkable_records = records.filter("is_latest").filter(pl.col("group").is_duplicated())
            columns = ("row", "group", "is_kept", "has_key_names", "names", "ids")
            collector.author_links, labels = link_authors(linkable_records.select(columns))
            collector.node_labels.append(labels)
        for code, row_indices in (
            (DiagnosticCode.DELETED_PAPER, deleted_papers["row"]),
            (DiagnosticCode.DUPLICATE_PAPER, records.filter(~pl.col("is_kept"))["row"]),
        ):
            rejection_masks[code] = pl.repeat(False, len(is_candidate), eager=True).scatter(row_indices, True)

    offset = 0
    for empty_batch, chunk in zip(empty_batches, paper_chunks.drain_chunks(), strict=True):
        batch = replace(empty_batch, rows=chunk.drop(_IDENTIFIERS_COLUMN))
        for code, is_rejected in rejection_masks.items():
            batch = batch.mark_rejected_rows(is_rejected.slice(offset, chunk.height), code)
        offset += chunk.height
        yield batch


def _find_candidates(id_hashes: pl.DataFrame, deletions: pl.DataFrame) -> pl.Series:
    """Return which papers may be duplicates or deleted, judging by the hashes of their ids."""
    has_shared_id = pl.any_horizontal(pl.col(name).is_not_null() & pl.col(name).is_duplicated() for name in _ID_COLUMNS)
    has_deleted_id = pl.col("record").is_in(deletions["record"].hash().implode()).fill_null(False)
    return id_hashes.select(has_shared_id | has_deleted_id).to_series()


def _iter_candidate_features(
    paper_chunks: SpillBuffer,
    empty_batches: list[Batch],
    is_candidate: pl.Series,
    layouts: LayoutCache,
    context: ReadContext,
) -> Iterator[pl.DataFrame]:
    """Yield one row per candidate: its ids, its overall `row` index, its authors, and what compares it with others."""
    offset = 0
    for batch, chunk in zip(empty_batches, paper_chunks, strict=True):
        is_chunk_candidate = is_candidate.slice(offset, chunk.height)
        row_indices = is_chunk_candidate.arg_true() + offset
        offset += chunk.height
        if row_indices.is_empty():
            continue
        candidates = chunk.filter(is_chunk_candidate)
        identifiers = candidates.drop_in_place(_IDENTIFIERS_COLUMN).struct.unnest()
        fields = extract_paper_fields(
            replace(batch, rows=candidates, row_numbers=batch.row_numbers.filter(is_chunk_candidate)),
            layouts,
            context.options,
        )
        names = pl.col("names")
        people = names.list.filter(~pl.element().str.contains(COLLECTIVE_AUTHOR_PATTERN).fill_null(False))
        author_count = people.list.len().fill_null(0)
        title_hash = pl.col("title").str.to_lowercase().str.replace_all(r"[^\pL\pN]", "").hash()
        authors_hash = people.list.eval(build_author_key(pl.element())).list.join(" ").hash()
        yield identifiers.hstack(fields).select(
            *identifiers.columns,
            "names",
            "ids",
            row=row_indices,
            file=pl.lit(batch.file_name),
            has_key_names=pl.col("has_author_ids") & (batch.column_mapping.member_labels is None),
            is_complete=(author_count > 0) & pl.col("has_time"),
            author_count=author_count,
            fullness=people.list.eval(compute_name_fullness(pl.element())).list.sum(),
            id_count=pl.col("ids").list.drop_nulls().list.len(),
            # Without a title, the authors alone tell whether two records differ.
            title_hash=pl.when(pl.col("title").is_not_null()).then(title_hash).otherwise(authors_hash),
            authors_hash=authors_hash,
            content_hash=candidates.hash_rows(),
        )


def _select_records(papers: pl.DataFrame, diagnostics: Diagnostics) -> pl.DataFrame:
    """Add each record's `group` of duplicates, whether it `is_latest` revision, and whether it `is_kept`."""
    # Chapters may carry the DOI of their book, and abstracts that of their supplement. Such a DOI identifies nothing.
    content_differs = (pl.n_unique(name).over("doi", "file") > 1 for name in ("title_hash", "authors_hash"))
    has_ambiguous_doi = pl.all_horizontal(content_differs).any().over("doi") & pl.col("doi").is_not_null()
    ambiguous_dois = papers.filter(has_ambiguous_doi)["doi"].unique().sort()
    if len(ambiguous_dois):
        diagnostics.add_warning(
            DiagnosticCode.SHARED_DOI,
            f"Papers with different titles and authors share {len(ambiguous_dois):,} of the DOIs, "
            f"such as {ambiguous_dois[0]}. They are not taken for repeats.",
        )
    groups = link_rows_by_keys(papers, [pl.when(~has_ambiguous_doi).then("doi"), "pmid", "record"])
    # Of PubMed's revisions of one day, the later one is in the file whose name sorts last.
    revision = pl.concat_str("revised", "file", separator=" ")
    is_latest = (revision == revision.max().over("record")) | revision.max().over("record").is_null()
    is_latest = is_latest.fill_null(False) | pl.col("record").is_null()
    papers = papers.with_columns(groups, is_latest=is_latest).sort(*_PRIORITY_COLUMNS, "row")
    return papers.with_columns(is_kept=pl.col("group").is_last_distinct())
