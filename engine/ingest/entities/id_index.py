"""The index from each spelling in the input to its canonical id, with the lookup of ids that side tables name."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from tieframe.ingest.entities.author_names import reorder_given_name_first
from tieframe.ingest.entities.name_normalization import build_match_key, parse_mailboxes, replace_ids


@dataclass(frozen=True)
class NodeIdIndex:
    """The state of entity resolution. A lookup matches any spelling of a node and, failing that, its label."""

    id_table: pl.DataFrame
    """One row per provisional code: its `spelling`, its canonical `id`, and whether it `is_name` of an author."""
    raw_labels: pl.DataFrame
    """Rows of an `id` as spelled, a `label`, and in `len` their number of co-occurrences."""
    is_exact: bool
    """Whether --names exact disables the merging of spellings."""
    has_author_lists: bool = False
    """Whether the members of any input are the authors of papers."""
    prefixed_kinds: tuple[str, ...] = ()
    """If --bipartite has prefixed the ids and spellings, as in "user:1": the two kinds."""

    @property
    def canonical_ids(self) -> pl.Series:
        """The canonical id of each provisional code."""
        return self.id_table["id"]

    @property
    def merged_ids(self) -> pl.DataFrame:
        """One row per `spelling` that differs from its canonical `id`."""
        return self.id_table.select("spelling", "id").filter(pl.col("spelling") != pl.col("id")).unique()

    @cached_property
    def labels(self) -> pl.DataFrame:
        """`raw_labels` aggregated by canonical `id` and `label`, for the ids in the input."""
        if self.raw_labels.is_empty():
            return self.raw_labels
        labels = self.raw_labels.with_columns(replace_ids(self.raw_labels["id"], self.merged_ids))
        labels = labels.filter(pl.col("id").is_in(self.canonical_ids.implode()))
        return labels.group_by("id", "label").agg(pl.sum("len"))

    def remap_ids(self, replacements: pl.DataFrame) -> "NodeIdIndex":
        """Return an index in which each canonical id that is a `spelling` in `replacements` becomes that row's `id`."""
        return replace(self, id_table=self.id_table.with_columns(id=replace_ids(self.canonical_ids, replacements)))

    def extract_kind_prefix(self, ids: pl.Expr) -> pl.Expr:
        """Return the prefix of each of `ids`, such as "user:", or "" if it has none of `prefixed_kinds`."""
        prefixes = (pl.when(ids.str.starts_with(f"{kind}:")).then(pl.lit(f"{kind}:")) for kind in self.prefixed_kinds)
        return pl.coalesce(*prefixes, pl.lit(""))

    def add_kind_prefix(self, ids: pl.Expr, prefix: pl.Expr) -> pl.Expr:
        """Prepend `prefix` to each of `ids` that has no prefix of `prefixed_kinds`."""
        return pl.when(self.extract_kind_prefix(ids) == "").then(prefix + ids).otherwise(ids)

    def find_matches(self, texts: pl.Series) -> pl.DataFrame:
        """Return one row per `text_index` and matching canonical `id`, by the strictest strategy that matches the text.

        A label may match several ids.
        """
        unmatched = texts.alias("text").to_frame().with_row_index("text_index").drop_nulls()
        all_matches = []
        for key, candidates in self._iter_match_strategies():
            matches = unmatched.select("text_index", key=key).join(candidates, on="key").select("text_index", "id")
            all_matches.append(matches)
            unmatched = unmatched.join(matches, on="text_index", how="anti")
            if unmatched.is_empty():
                break
        return pl.concat(all_matches).unique()

    def lookup_ids(self, texts: pl.Series) -> pl.Series:
        """Return the canonical id that each text matches, or null if it matches none or several."""
        matches = self.find_matches(texts).filter(pl.col("text_index").is_unique())
        return pl.Series("node", dtype=pl.String).clear(len(texts)).scatter(matches["text_index"], matches["id"])

    def _iter_match_strategies(self) -> Iterator[tuple[pl.Expr, pl.DataFrame]]:
        """Yield, strictest first, an expression for the key of a `text` and a table of each `key` with its `id`."""
        text = pl.col("text")
        ids = self.id_table.select("id", key="id")
        yield text, ids
        yield text, self.id_table.select("id", key="spelling")
        if self.prefixed_kinds:
            # An id without its prefix matches the node of each kind that has it.
            for column in (pl.col("id"), pl.col("spelling")):
                yield text, self.id_table.select("id", key=column.str.strip_prefix(self.extract_kind_prefix(column)))
        yield text.map_batches(lambda texts: replace_ids(texts, parse_mailboxes(texts)), pl.String), ids
        yield text.str.replace(r"^(-?\d+)\.0$", "$1"), ids
        yield "https://openalex.org/" + text, ids
        labels = self.labels.select("id", key="label")
        yield text, labels
        if not self.is_exact:
            names = pl.concat([self.id_table.filter("is_name").select("id", key="spelling"), labels])
            names = names.with_columns(build_match_key(names["key"]))
            for name in (text, reorder_given_name_first(text)):
                yield name.map_batches(build_match_key, pl.String), names
