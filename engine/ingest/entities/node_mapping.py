"""The final mapping from id codes to nodes, after --aliases, --exclude, --keep and --nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import polars as pl

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.batch import build_row_numbers
from tieframe.ingest.entities.author_names import COLLECTIVE_AUTHOR_PATTERN
from tieframe.ingest.entities.encoding import DictionaryEncoder, build_sorted_codes
from tieframe.ingest.entities.id_index import NodeIdIndex
from tieframe.ingest.entities.name_normalization import is_placeholder_id
from tieframe.ingest.entities.side_tables import SideTables, describe_id_list, resolve_alias_chains
from tieframe.ingest.numbers import NULL_MARKERS, ROUNDED_NUMBER_PATTERN
from tieframe.kernels.arrays import BoolArray, IntArray
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.model.input_schema import SideTableSchema
from tieframe.model.node_table import NodeTable
from tieframe.model.provenance import EntityResolutionMetadata

# The summary names this many placeholders.
_PLACEHOLDER_EXAMPLE_COUNT = 3


class ExclusionReason(IntEnum):
    """Why a node is removed from its rows. Arrays of reasons use 0 for a node that is kept."""

    COLLECTIVE_AUTHOR = 1
    PLACEHOLDER = 2
    IN_EXCLUDE_LIST = 3
    NOT_IN_KEEP_LIST = 4
    FAILS_WHERE = 5


EXCLUSION_CODES = {
    ExclusionReason.COLLECTIVE_AUTHOR: (DiagnosticCode.ONLY_COLLECTIVE_COAUTHOR, DiagnosticCode.COLLECTIVE_AUTHOR),
    ExclusionReason.PLACEHOLDER: (DiagnosticCode.PLACEHOLDER, DiagnosticCode.MEMBER_IS_PLACEHOLDER),
    ExclusionReason.IN_EXCLUDE_LIST: (DiagnosticCode.IN_EXCLUDE_LIST, DiagnosticCode.MEMBER_IN_EXCLUDE_LIST),
    ExclusionReason.NOT_IN_KEEP_LIST: (DiagnosticCode.NOT_IN_KEEP_LIST, DiagnosticCode.MEMBER_NOT_IN_KEEP_LIST),
    ExclusionReason.FAILS_WHERE: (DiagnosticCode.FAILS_WHERE, DiagnosticCode.MEMBER_FAILS_WHERE),
}
"""For each reason, the diagnostic code if the row is dropped, and the code if the rest of its event is kept."""


@dataclass(frozen=True)
class NodeMapping:
    """The result of entity resolution. It includes ids that are excluded or have no interaction."""

    node_by_code: IntArray
    """A lookup table from provisional code to row of `node_attributes`."""
    exclusion_reason_by_code: IntArray
    """A lookup table from provisional code to `ExclusionReason`, or 0."""
    node_attributes: pl.DataFrame
    """One row per canonical id, sorted: `node`, any `label`, and the columns of --nodes."""
    merged_ids: pl.DataFrame
    """One row per `spelling` that differs from the id of its `node`."""
    metadata: EntityResolutionMetadata
    id_index: NodeIdIndex
    """The index after --aliases."""
    id_lists: Mapping[str, pl.Series]
    """The entries of "keep" and "exclude", if those options are set."""
    side_table_schemas: Mapping[str, SideTableSchema]
    """The value of `InputSchema.side_tables`."""
    is_in_node_table: pl.Series | None = None
    """Whether --nodes lists each row of `node_attributes`, or None without --nodes."""
    node_table: NodeTable | None = None
    """--nodes, with ids as text and without the nodes that --exclude or --keep rules out."""

    def select_nodes(self, encoder: DictionaryEncoder, diagnostics: Diagnostics, is_node: pl.Series) -> pl.DataFrame:
        """Return the marked rows of `node_attributes`, with ids in the input's type. Warn if --nodes lacks some."""
        nodes = self.node_attributes.filter(is_node)
        if self.is_in_node_table is not None:
            listed_count = self.is_in_node_table.filter(is_node).sum()
            if listed_count < nodes.height:
                diagnostics.add_warning(
                    DiagnosticCode.INCOMPLETE_NODE_TABLE, f"--nodes covers {listed_count:,} of {nodes.height:,} nodes."
                )
        return nodes.with_columns(encoder.restore_input_dtype(nodes["node"]))


def build_node_mapping(
    id_index: NodeIdIndex, side_tables: SideTables, bot_ids: Sequence[str], diagnostics: Diagnostics
) -> NodeMapping:
    """Apply --aliases, --exclude and --keep to `id_index`, and number the canonical ids in sorted order."""
    merged_count = _count_merged_ids(id_index)
    alias_count = matched_alias_count = 0
    if side_tables.aliases is not None:
        alias_count = side_tables.aliases.height
        id_index, matched_alias_count = _apply_aliases(id_index, side_tables.aliases, diagnostics)
    reason_by_code, id_lists = _compute_exclusion_reasons(id_index, side_tables, bot_ids, diagnostics)
    reasons = reason_by_code[:-1]
    placeholders = id_index.canonical_ids.filter(reasons == ExclusionReason.PLACEHOLDER).unique().sort()
    if not id_index.is_exact:
        _warn_about_suspicious_ids(id_index.canonical_ids.filter(reasons == 0), diagnostics)
    sorted_ids, node_by_code = build_sorted_codes(id_index.canonical_ids)
    schemas = {name: describe_id_list(ids) for name, ids in id_lists.items()}
    if side_tables.alias_schema is not None:
        schemas["aliases"] = side_tables.alias_schema
    return NodeMapping(
        node_by_code=node_by_code,
        exclusion_reason_by_code=reason_by_code,
        node_attributes=_build_node_labels(sorted_ids, id_index),
        merged_ids=id_index.merged_ids.rename({"id": "node"}).sort("node", "spelling"),
        metadata=EntityResolutionMetadata(
            names_merged=merged_count,
            aliases_given=alias_count,
            aliases_matched=matched_alias_count,
            placeholders=len(placeholders),
            placeholder_examples=tuple(placeholders.head(_PLACEHOLDER_EXAMPLE_COUNT)),
        ),
        id_index=id_index,
        id_lists=id_lists,
        side_table_schemas=schemas,
    )


def _warn_about_suspicious_ids(ids: pl.Series, diagnostics: Diagnostics) -> None:
    """Warn about null markers and rounded numbers among `ids`. They are kept, but each may represent many people."""
    null_markers = ",".join(ids.filter(ids.is_in([*NULL_MARKERS, "<NA>", "-1"])).unique().sort())
    if null_markers:
        diagnostics.add_warning(
            DiagnosticCode.NULL_MARKER_IDS,
            "Some ids look like marks for a missing value. "
            f"If they are no people, give --exclude={quote_value(null_markers)}.",
        )
    rounded_id = ids.filter(ids.str.contains(ROUNDED_NUMBER_PATTERN)).min()
    if rounded_id is not None:
        diagnostics.add_warning(
            DiagnosticCode.ROUNDED_IDS,
            f"Ids such as {quote_value(rounded_id)} were rounded by a spreadsheet, so several people may share one. "
            "Export them again as text.",
        )


def _count_merged_ids(id_index: NodeIdIndex) -> int:
    """Return the number of distinct spellings minus the number of canonical ids they resolve to."""
    merged_ids = id_index.merged_ids
    if merged_ids.is_empty():
        return 0
    variants = id_index.id_table.filter(pl.col("id").is_in(merged_ids["id"].implode()))
    return variants["spelling"].n_unique() - variants["id"].n_unique()


def _apply_aliases(id_index: NodeIdIndex, aliases: pl.DataFrame, diagnostics: Diagnostics) -> tuple[NodeIdIndex, int]:
    """Merge each `alias`, with all its spellings, into its `node`, which takes the id that --aliases writes.

    Returns:
        The new index, and the number of aliases that occur in the input.
    """
    if id_index.prefixed_kinds:
        # A `node` without a prefix has the kind of its alias.
        aliases = aliases.with_columns(match=id_index.lookup_ids(aliases["alias"]))
        alias_prefix = id_index.extract_kind_prefix(pl.col("match"))
        aliases = aliases.select("alias", node=id_index.add_kind_prefix(pl.col("node"), alias_prefix))
    # A `node` that matches no spelling in the input is a new id, even if it equals some node's label.
    index_without_labels = replace(id_index, raw_labels=id_index.raw_labels.clear())
    matches = aliases.select(
        alias=id_index.lookup_ids(aliases["alias"]),
        node=index_without_labels.lookup_ids(aliases["node"]),
        requested_id="node",
    )
    matches = matches.drop_nulls("alias").with_columns(pl.col("node").fill_null(pl.col("requested_id"))).sort(pl.all())
    if aliases.height and matches.is_empty():
        diagnostics.add_warning(
            DiagnosticCode.UNMATCHED_ALIASES,
            "No alias is in the input. The alias comes first in a row, and then its node.",
        )
    merges = resolve_alias_chains(matches.select("alias", "node")).select(spelling="alias", id="node")
    renames = matches.unique("node", keep="first").select(spelling="node", id="requested_id")
    return id_index.remap_ids(merges).remap_ids(renames), matches.height


def _compute_exclusion_reasons(
    id_index: NodeIdIndex, side_tables: SideTables, bot_ids: Sequence[str], diagnostics: Diagnostics
) -> tuple[IntArray, dict[str, pl.Series]]:
    """Return a lookup table from code to `ExclusionReason`, or 0, and the entries of "keep" and "exclude", if set.

    --keep overrides placeholders, and --exclude both.
    """
    id_lists = {}
    ids = id_index.canonical_ids
    reason_by_code = np.zeros(len(ids) + 1, np.int8)
    reasons = reason_by_code[:-1]  # A view without the entry for `MISSING_CODE`.
    if not id_index.is_exact:
        reasons[_is_collective_author(id_index)] = ExclusionReason.COLLECTIVE_AUTHOR
        is_unnamed_author = id_index.id_table["is_name"] & ids.str.contains(r"(?i)^(?:anon\.?|others)$")
        is_placeholder = is_placeholder_id(ids) | is_unnamed_author
        if bot_ids:
            is_placeholder |= ids.is_in(bot_ids)
        reasons[is_placeholder.fill_null(False).to_numpy()] = ExclusionReason.PLACEHOLDER
    if side_tables.keep_candidates:
        is_kept, id_lists["keep"] = _match_id_list(
            "--keep", side_tables.keep_candidates, id_index, diagnostics, require_match=True
        )
        reasons[:] = np.where(is_kept | ids.is_null().to_numpy(), 0, ExclusionReason.NOT_IN_KEEP_LIST)
    if side_tables.exclude_candidates:
        is_excluded, id_lists["exclude"] = _match_id_list(
            "--exclude", side_tables.exclude_candidates, id_index, diagnostics
        )
        reasons[is_excluded] = ExclusionReason.IN_EXCLUDE_LIST
    return reason_by_code, id_lists


def _is_collective_author(id_index: NodeIdIndex) -> BoolArray:
    """Return which codes are authors whose name, or whose label if they have an id, is that of a group."""
    names = id_index.id_table.filter("is_name")["id"].unique()
    group_ids = [names.filter(names.str.contains(COLLECTIVE_AUTHOR_PATTERN))]
    if id_index.has_author_lists:
        group_ids.append(id_index.labels.filter(pl.col("label").str.contains(COLLECTIVE_AUTHOR_PATTERN))["id"])
    return id_index.canonical_ids.is_in(pl.concat(group_ids).implode()).fill_null(False).to_numpy()


def _match_id_list(
    option: str,
    candidates: Sequence[pl.Series],
    id_index: NodeIdIndex,
    diagnostics: Diagnostics,
    *,
    require_match: bool = False,
) -> tuple[BoolArray, pl.Series]:
    """Return which codes are listed by the candidate reading of `option` with the most matches, and that reading.

    Raises:
        InputError: `require_match` is set and no entry matches.
    """
    readings = ((entries, id_index.find_matches(entries)) for entries in candidates)
    entries, matches = max(readings, key=lambda reading: reading[1]["text_index"].n_unique())
    if require_match and matches.is_empty():
        example = quote_value(entries[0]) if len(entries) else "no name"
        raise InputError(
            f"{option} names no node of the input: it has {example} where the input has "
            f"{quote_value(id_index.canonical_ids.min())}. List ids or labels, one per line."
        )
    unmatched = entries.filter(~build_row_numbers(0, len(entries)).is_in(matches["text_index"].implode()))
    if len(unmatched):
        diagnostics.add_warning(
            DiagnosticCode.UNMATCHED_LIST_IDS,
            f"{len(unmatched):,} of the {len(entries):,} in {option} are not in the input, "
            f"such as {quote_value(unmatched[0])}.",
        )
    return id_index.canonical_ids.is_in(matches["id"].implode()).fill_null(False).to_numpy(), entries


def _build_node_labels(ids: pl.Series, id_index: NodeIdIndex) -> pl.DataFrame:
    """Return the sorted canonical `ids` as `node`, with a `label` if the input has any. The default label is the id."""
    nodes = ids.alias("node").to_frame()
    if id_index.labels.is_empty():
        return nodes
    # Prefer a name with two full words to one with initials, and then the most frequent.
    full_word_count = pl.col("label").str.count_matches(r"\pL\p{Ll}+").clip(0, 2)
    labels = id_index.labels.sort(full_word_count, "len", "label", descending=[True, True, False])
    labels = labels.unique("id", keep="first").select(node="id", label="label")
    nodes = nodes.join(labels, on="node", how="left", maintain_order="left")
    return nodes.with_columns(label=pl.coalesce("label", "node"))
