"""Recognition of a plain table of papers, and the fields by which the records of any source are compared."""

import polars as pl

from tieframe.ingest.batch import Batch
from tieframe.ingest.entities.author_names import normalize_author_separators
from tieframe.ingest.entities.paper_ids import build_paper_identifiers, normalize_doi, normalize_pmid
from tieframe.ingest.inference.columns import find_ignored_columns
from tieframe.ingest.inference.layout_cache import LayoutCache
from tieframe.ingest.inference.lists import parse_list_column
from tieframe.kernels.arrays import replace_items_by_nulls
from tieframe.model.column_mapping import find_column_by_aliases
from tieframe.model.options import ReadOptions

_ID_NORMALIZERS = {"doi": normalize_doi, "pmid": normalize_pmid}


def identify_papers(batch: Batch, layouts: LayoutCache, options: ReadOptions) -> pl.DataFrame | None:
    """Return `Batch.paper_identifiers`, also for a plain table with one row per paper and a DOI or a PMID."""
    if batch.paper_identifiers is not None:
        return batch.paper_identifiers
    ignored_columns = find_ignored_columns(batch.rows.columns, options)
    columns = [name for name in batch.rows.columns if name not in ignored_columns]
    ids = {}
    for id_name, normalize_id in _ID_NORMALIZERS.items():
        column = find_column_by_aliases(columns, (id_name,))
        if column and not batch.rows[column].dtype.is_nested():
            ids[id_name] = normalize_id(pl.col(column).cast(pl.String))
    if not ids:
        return None
    mapping = layouts.get_layout(batch).mapping
    # Saved events have `has_sender`, and were deduplicated when they were first read, if that was requested.
    if mapping.members is None or mapping.has_sender:
        return None
    return build_paper_identifiers(batch.rows.select(**ids), has_author_ids=False)


def extract_paper_fields(batch: Batch, layouts: LayoutCache, options: ReadOptions) -> pl.DataFrame:
    """Return each paper's `title`, whether it `has_time`, and the lists of its authors' `names` and `ids`.

    An id is null if the author has none.
    """
    mapping = batch.column_mapping
    if not mapping.members:
        layout = layouts.get_layout(batch)
        batch, mapping = layout.add_merged_column(batch, options.list_sep), layout.mapping
    authors = batch.get_scalar_or_list_column(str(mapping.members))
    if authors.dtype == pl.String and not options.list_sep:
        authors = normalize_author_separators(authors)
    members = parse_list_column(authors, options.list_sep).cast(pl.List(pl.String))
    fields = pl.DataFrame({"names": members, "ids": members})
    null_lists = replace_items_by_nulls(pl.col("ids"))
    if mapping.member_labels:
        labels = parse_list_column(batch.rows[mapping.member_labels], options.list_sep).cast(pl.List(pl.String))
        is_aligned = labels.list.len() == members.list.len()
        fields = fields.with_columns(names=pl.when(is_aligned).then(labels).otherwise(null_lists))
    else:
        fields = fields.with_columns(ids=null_lists)
    time_column = str(mapping.time or mapping.start)
    title_column = find_column_by_aliases(batch.rows.columns, ("title",)) or mapping.text
    title = batch.rows[title_column] if title_column else pl.Series([None] * fields.height)
    return fields.with_columns(
        title=pl.lit(None, pl.String) if title.dtype.is_nested() else title.cast(pl.String),
        has_time=batch.rows[time_column].is_not_null() if time_column in batch.rows else True,
    )
