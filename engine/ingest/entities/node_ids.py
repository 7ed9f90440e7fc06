"""Encoding of streamed node ids, and their merging once the whole input shows which spellings are equivalent."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tieframe.ingest.entities.author_links import merge_linked_names
from tieframe.ingest.entities.encoding import (
    MISSING_CODE,
    CodeCounter,
    DictionaryEncoder,
    cast_ids_to_string,
    normalize_text,
)
from tieframe.ingest.entities.id_index import NodeIdIndex
from tieframe.ingest.entities.name_normalization import (
    FLOAT_ID_PATTERN,
    parse_mailboxes,
    replace_ids,
    resolve_name_variants,
)
from tieframe.kernels.arrays import IntArray, flatten_lists, get_list_lengths, to_lists
from tieframe.model.options import ReadOptions

# Most columns fail the test for float-formatted ids within this many rows, which saves a scan of the whole batch.
_FLOAT_ID_SAMPLE_ROWS = 9


class NodeIdCollector:
    """The provisional codes of all raw ids, with the evidence that entity resolution needs about them."""

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self.encoder = DictionaryEncoder()
        # The occurrences of each code as an author name, and as a name that is unique to one person, as in dblp.
        self._name_counts = CodeCounter()
        self._unique_name_counts = CodeCounter()
        self._has_author_lists = False
        self._names_without_id: list[pl.Series] = []
        self._labels: list[pl.DataFrame] = []
        # The distinct values of each (file, column) while all are written like 12.0, and None afterwards.
        self._float_formatted_ids: dict[tuple[str, str], list[pl.Series] | None] = {}
        self._discarded_codes: list[IntArray] = []

    def track_float_ids(self, values: pl.Series, file_name: str) -> None:
        """Record whether all ids so far in this text column are formatted as floats, such as 12.0."""
        if values.dtype != pl.String:
            return
        column_key = (file_name, values.name)
        previous_values = self._float_formatted_ids.setdefault(column_key, [])
        if previous_values is None:
            return
        samples = (values.head(_FLOAT_ID_SAMPLE_ROWS), values)
        if all(sample.str.contains(FLOAT_ID_PATTERN).all() for sample in samples):
            previous_values.append(values.drop_nulls().unique())
        else:
            self._float_formatted_ids[column_key] = None

    def encode_ids(self, values: pl.Series, *, are_names: bool) -> IntArray:
        """Return the code of each value, and count it as an author name if `are_names`."""
        codes = self.encoder.encode_values(values)
        if are_names:
            self._name_counts.add_codes(codes)
        return codes

    def encode_members(self, members: pl.Series, labels: pl.Series | None, are_names: bool | None) -> IntArray:
        """Return the codes of the flattened lists of `members`. A member without an id is identified by its label.

        Args:
            members: A list of ids per row.
            labels: A list of names per row. It is ignored unless its lengths equal those of `members`.
            are_names: True for author names, False for authors whose ids or names are unique keys, and None if the
                members are not authors.
        """
        ids = flatten_lists(members)
        self._has_author_lists |= are_names is not None
        if labels is None or not np.array_equal(get_list_lengths(labels), get_list_lengths(members)):
            codes = self.encode_ids(ids, are_names=bool(are_names))
            if are_names is False:
                self._unique_name_counts.add_codes(codes)
            return codes
        labeled_ids = pl.DataFrame({"id": cast_ids_to_string(ids), "label": flatten_lists(labels).cast(pl.String)})
        self._labels.append(labeled_ids.drop_nulls().group_by("id", "label").len())
        if not ids.has_nulls():
            return self.encoder.encode_values(ids)
        self._names_without_id.append(labeled_ids.filter(pl.col("id").is_null())["label"].unique())
        codes = self.encoder.encode_values(labeled_ids["id"].fill_null(labeled_ids["label"]))
        self._name_counts.add_codes(codes[ids.is_null().to_numpy()])
        return codes

    def split_ids(self, list_codes: IntArray, items: pl.Series, *, are_names: bool) -> pl.Series:
        """Encode the `items` of the raw ids `list_codes`, which are lists of nodes, and discard those raw ids.

        Returns:
            A lookup table from each earlier code, and `MISSING_CODE`, to the list of codes that replaces it.
        """
        id_count = len(self.encoder.get_dictionary())
        item_codes = self.encode_ids(flatten_lists(items), are_names=are_names)
        self._discarded_codes.append(np.setdiff1d(list_codes, item_codes))
        all_codes = np.append(np.arange(id_count), MISSING_CODE).astype(np.int32)
        unsplit_lists = to_lists(all_codes, np.ones(id_count + 1, np.int64))
        indices = np.arange(len(unsplit_lists))
        indices[list_codes] = len(unsplit_lists) + np.arange(len(list_codes))
        return pl.concat([unsplit_lists, to_lists(item_codes, get_list_lengths(items))]).gather(indices)

    def build_index(
        self, node_labels: Sequence[pl.DataFrame], id_aliases: Sequence[pl.DataFrame], author_links: pl.DataFrame
    ) -> NodeIdIndex:
        """Resolve each code to a canonical id, given the tables of `SideOutputCollector`.

        Unless --names is exact, this merges mailboxes with their addresses, 12.0 with 12, the ids that a source lists
        for one person, variants of an author's name, and an author's spellings in the records of one paper.
        """
        spellings = normalize_text(self.encoder.get_dictionary()).alias("spelling")
        if self._discarded_codes:
            spellings = spellings.clone().scatter(np.sort(np.concatenate(self._discarded_codes)), None)
        name_counts = pl.Series("uses", self._name_counts.get_counts(len(spellings)))
        labels = self._collect_labels(node_labels)
        ids = self._resolve_names_without_id(spellings, labels)
        id_table = pl.DataFrame({"spelling": spellings, "id": ids, "is_name": name_counts > 0})
        if self.options.names == "exact":
            return NodeIdIndex(id_table, labels, is_exact=True)
        mailboxes = parse_mailboxes(id_table["id"])
        display_names = mailboxes.select(id="spelling", label="label", len=pl.lit(1, pl.UInt32)).drop_nulls()
        id_index = NodeIdIndex(
            id_table, pl.concat([labels, display_names]), is_exact=False, has_author_lists=self._has_author_lists
        )
        id_index = id_index.remap_ids(mailboxes).remap_ids(self._build_float_id_mapping())
        id_index = _merge_equivalent_ids(id_index, id_aliases)
        return merge_linked_names(self._merge_name_variants(id_index, name_counts), author_links)

    def _collect_labels(self, node_labels: Sequence[pl.DataFrame]) -> pl.DataFrame:
        """Return `node_labels` and the labels of member lists as normalized rows of `id`, `label` and count `len`."""
        empty_labels = pl.DataFrame(schema={"id": pl.String, "label": pl.String, "len": pl.UInt32})
        labels = pl.concat([empty_labels, *node_labels, *self._labels], how="diagonal")
        return labels.with_columns(
            normalize_text(labels["id"]), normalize_text(labels["label"]), pl.col("len").fill_null(1)
        ).drop_nulls()

    def _resolve_names_without_id(self, ids: pl.Series, labels: pl.DataFrame) -> pl.Series:
        """Replace each name that was listed without an id by the id with that label, if exactly one has it."""
        if not self._names_without_id:
            return ids
        names = normalize_text(pl.concat(self._names_without_id))
        unique_labels = labels.select("id", spelling="label").unique().filter(pl.col("spelling").is_unique())
        return replace_ids(ids, unique_labels.filter(pl.col("spelling").is_in(names.implode())))

    def _build_float_id_mapping(self) -> pl.DataFrame:
        """Return each `spelling` such as 12.0 with its `id` 12. pandas writes integers so if one is missing."""
        spellings = [pl.Series(dtype=pl.String)]
        for column_values in self._float_formatted_ids.values():
            spellings += column_values or ()
        mapping = pl.concat(spellings).unique().to_frame("spelling")
        return mapping.with_columns(id=pl.col("spelling").str.extract(r"(.*)\.0"))

    def _merge_name_variants(self, id_index: NodeIdIndex, name_counts: pl.Series) -> NodeIdIndex:
        """Merge the authors whose names differ only in case, spacing or periods."""
        if not name_counts.sum() and not self._has_author_lists:
            return id_index
        unique_name_counts = self._unique_name_counts.get_counts(len(name_counts))
        usage = id_index.id_table.select("id", name="spelling", uses=name_counts, uses_as_key=unique_name_counts)
        name = pl.col("name")
        # A single word with a digit is an id. So is any single word in a column of one author, such as a user name.
        is_name = name.str.contains(r"[\s,]") | (self._has_author_lists & ~name.str.contains(r"[\d@_]"))
        names = usage.filter(pl.col("uses") > 0, pl.col("uses_as_key") == 0, name == pl.col("id"), is_name)
        key_names = usage.filter((pl.col("uses_as_key") > 0) & (names.height > 0)).select("id", "name")
        identified_names = pl.concat([key_names, id_index.labels.select("id", name="label")]).unique()
        return id_index.remap_ids(resolve_name_variants(names.group_by("name").agg(pl.sum("uses")), identified_names))


def _merge_equivalent_ids(id_index: NodeIdIndex, id_aliases: Sequence[pl.DataFrame]) -> NodeIdIndex:
    """Map the ids that a source lists for one `person` to the first of them that occurs in the input.

    An id that is listed for several people is not merged.
    """
    if not id_aliases:
        return id_index
    aliases = pl.concat(id_aliases)
    aliases = aliases.with_columns(normalize_text(aliases["id"]))
    aliases = aliases.filter(pl.col("id").is_in(id_index.canonical_ids.implode()))
    aliases = aliases.unique(maintain_order=True).filter(pl.col("id").is_unique())
    return id_index.remap_ids(aliases.select(spelling="id", id=pl.first("id").over("person")))
