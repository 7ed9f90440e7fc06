"""Links between the spellings of an author in the records of one paper, such as "O. Quill" and "Odile Quill"."""

import polars as pl

from tieframe.ingest.entities.author_names import reorder_initials_first
from tieframe.ingest.entities.id_index import NodeIdIndex
from tieframe.ingest.entities.name_normalization import build_match_key, replace_ids

LINK_SCHEMA = {"spelling": pl.String, "fuller_spelling": pl.String}
# Longer chains of ever fuller spellings do not occur, and the bound also ends a cycle.
_MAX_CHAIN_LENGTH = 3
_MAX_NAME_BYTES = 1000


def build_author_key(name: pl.Expr) -> pl.Expr:
    """Return the first initial and the last word of `name`, in lower case and without accents or punctuation."""
    folded_name = reorder_initials_first(name).str.normalize("NFKD").str.to_lowercase()
    folded_name = folded_name.str.replace_all(r"[^\pL\s]", "").str.strip_chars()
    return folded_name.str.head(1) + folded_name.str.extract(r"\S+$", 0)


def compute_name_fullness(name: pl.Expr) -> pl.Expr:
    """Return a score that orders names by their number of words that are no initials, and then by their length."""
    full_word_count = name.str.count_matches(r"\p{Lu}\p{Ll}+\b|\pL{3,}").cast(pl.Int64)
    return _MAX_NAME_BYTES * full_word_count + name.str.replace_all(r"\PL", "").str.len_bytes()


def link_authors(records: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Match the authors of each paper's records by `build_author_key`. Namesakes on a paper match in their order.

    Args:
        records: One row per record: its `row`, the `group` of its paper, whether it `is_kept`, whether its `names` are
            unique keys (`has_key_names`), and the lists `names` and `ids`. An id is null if the author has none.

    Returns:
        The rows of `LINK_SCHEMA` for the authors whom the kept record knows by name, and each `label` of the `id` of
        the others.
    """
    authors = records.explode("names", "ids", empty_as_null=False, keep_nulls=False).rename(
        {"names": "name", "ids": "id"}
    )
    name = pl.col("name")
    authors = authors.drop_nulls("name").with_columns(name.str.strip_chars(), key=build_author_key(name))
    authors = authors.with_columns(
        occurrence=pl.int_range(pl.len()).over("row", "key"),
        namesake_count=pl.len().over("row", "key"),
        fullness=compute_name_fullness(name),
    )
    author = ["group", "key", "occurrence", "namesake_count"]
    authors = authors.join(authors.filter("is_kept").select(*author, kept_id="id"), on=author)
    labels = authors.filter(~pl.col("is_kept")).select(id="kept_id", label="name").drop_nulls()
    by_name = authors.filter(pl.col("kept_id").is_null()).sort("has_key_names", "fullness", "name")
    by_name = by_name.with_columns(fuller_spelling=name.last().over(author)).filter(~pl.col("has_key_names"))
    links = by_name.select("fuller_spelling", spelling="name").filter(pl.col("spelling") != pl.col("fuller_spelling"))
    return links.select(*LINK_SCHEMA).unique(), labels


def merge_linked_names(id_index: NodeIdIndex, links: pl.DataFrame) -> NodeIdIndex:
    """Merge each node that is known only by name into its fuller spelling, unless `links` gives it several people."""
    if links.is_empty():
        return id_index
    names = id_index.id_table.filter("is_name", pl.col("spelling") == pl.col("id")).select("id").unique()
    names = names.with_columns(key=build_match_key(names["id"])).filter(pl.col("key").is_unique())
    fuller_spellings = links["fuller_spelling"]
    links = pl.DataFrame(
        {
            "key": build_match_key(links["spelling"]),
            "target": id_index.lookup_ids(fuller_spellings).fill_null(fuller_spellings),
        }
    )
    links = links.join(names, on="key").select(spelling="id", id="target").filter(pl.col("spelling") != pl.col("id"))
    for _ in range(_MAX_CHAIN_LENGTH):
        unambiguous_links = links.unique().filter(pl.col("spelling").is_unique())
        links = links.with_columns(replace_ids(links["id"], unambiguous_links))
    return id_index.remap_ids(links.unique().filter(pl.col("spelling").is_unique()))
