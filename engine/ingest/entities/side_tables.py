"""Interpretation of the side tables --nodes, --truth and --aliases: their id, label and group columns."""

import re
from dataclasses import dataclass

import polars as pl

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.entities.encoding import cast_ids_to_string, normalize_text
from tieframe.ingest.entities.id_index import NodeIdIndex
from tieframe.model.column_mapping import deduplicate_column_names, find_column_by_aliases
from tieframe.model.input_schema import SideTableSchema

# Normalized column names, in order of preference.
_ID_COLUMN_NAMES = ("node", "id", "nodeid", "user", "userid", "person", "member", "author", "key")
_ALIAS_COLUMN_NAMES = ("alias", "address", "email", "device", "variant", "old", "from")
_CANONICAL_COLUMN_NAMES = ("canonical", "node", "person", "owner", "new", "to", "name", "user", "id")
_LABEL_COLUMN_NAMES = ("label", "name", "displayname", "fullname")
_GROUP_COLUMN_NAMES = ("group", "community", "class", "department", "truth", "team", "cluster", "category", "label")
_OTHER_COLUMN_NAMES = ("gender", "role", "email", "address", "username")

NODE_TABLE_HEADERS = (*_ID_COLUMN_NAMES, *_LABEL_COLUMN_NAMES, *_GROUP_COLUMN_NAMES, *_OTHER_COLUMN_NAMES)
"""The names that identify the header of --nodes, --truth, --exclude or --keep."""
ALIAS_TABLE_HEADERS = (*_ALIAS_COLUMN_NAMES, *_CANONICAL_COLUMN_NAMES)
"""The names that identify the header of --aliases."""

_UNNAMED_SECOND_COLUMN = "column2"
# The character pattern of a table's first row is compared with those of this many rows.
_PATTERN_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class SideTables:
    """The contents of the options that describe nodes."""

    aliases: pl.DataFrame | None
    """--aliases: one row per `alias`, with its `node`."""
    alias_schema: SideTableSchema | None
    nodes: pl.DataFrame | None
    """--nodes, as read."""
    exclude_candidates: list[pl.Series]
    """Each possible reading of --exclude as ids, named after their column if it is a table. Empty if it is unset."""
    keep_candidates: list[pl.Series]
    """The same for --keep."""

    @property
    def node_columns(self) -> list[str]:
        """All names that the columns of --nodes may have once its header is resolved."""
        return [] if self.nodes is None else ["label", *self.nodes.columns, *_get_candidate_header(self.nodes)]


def normalize_ids(values: pl.Series) -> pl.Series:
    """Return ids of any type as normalized text."""
    return normalize_text(cast_ids_to_string(values))


def describe_id_list(ids: pl.Series) -> SideTableSchema:
    """Return the schema of --exclude or --keep, given the one of its readings that is used."""
    has_header = re.fullmatch(r"|column\d+", ids.name) is None
    return SideTableSchema({"node": ids.name} if ids.name else {}, has_header)


def get_default_id_column(table: pl.DataFrame) -> str:
    """Return the column with a conventional name for ids, or else the first."""
    return find_column_by_aliases(table.columns, _ID_COLUMN_NAMES) or table.columns[0]


def build_truth_table(raw_table: pl.DataFrame) -> pl.DataFrame:
    """Convert --truth to one row per `node`, with its `group`, both as text."""
    table = _set_node_column(raw_table, get_default_id_column(raw_table))
    group_column = find_column_by_aliases(table.columns[1:], _GROUP_COLUMN_NAMES) or table.columns[1]
    groups = table.select("node", group=cast_ids_to_string(table[group_column])).drop_nulls()
    return deduplicate_by_key(groups, "--truth")


def build_alias_table(raw_table: pl.DataFrame) -> tuple[pl.DataFrame, SideTableSchema]:
    """Convert --aliases to one row per `alias`, with the `node` at the end of its chain, and describe its columns."""
    alias_column = find_column_by_aliases(raw_table.columns, _ALIAS_COLUMN_NAMES) or raw_table.columns[0]
    other_columns = [name for name in raw_table.columns if name != alias_column]
    node_column = find_column_by_aliases(other_columns, _CANONICAL_COLUMN_NAMES) or other_columns[0]
    aliases = {"alias": normalize_ids(raw_table[alias_column]), "node": normalize_ids(raw_table[node_column])}
    schema = SideTableSchema({"alias": alias_column, "node": node_column}, not _get_candidate_header(raw_table))
    return resolve_alias_chains(pl.DataFrame(aliases)), schema


def resolve_alias_chains(aliases: pl.DataFrame) -> pl.DataFrame:
    """Map each `alias` to the `node` at the end of its chain, by pointer jumping.

    Raises:
        InputError: An alias has two different nodes, or the aliases form a cycle.
    """
    aliases = deduplicate_by_key(aliases.filter(pl.col("alias") != pl.col("node")), "--aliases")
    for _ in range(aliases.height.bit_length()):
        aliases = aliases.with_columns(pl.col("node").replace(aliases["alias"], aliases["node"]))
    cyclic_aliases = aliases.filter(pl.col("node").is_in(aliases["alias"].implode()))["alias"]
    if len(cyclic_aliases):
        raise InputError(f"--aliases has a cycle from {quote_value(cyclic_aliases[0])}. Remove one of its rows.")
    return aliases


def resolve_node_columns(raw_table: pl.DataFrame, id_index: NodeIdIndex) -> tuple[pl.DataFrame, SideTableSchema]:
    """Return the distinct rows of --nodes, with `node` as spelled and any `label`, and the roles of its columns."""
    table = raw_table
    candidate_header = _get_candidate_header(table)
    if candidate_header and _is_first_row_header(table, id_index):
        table = table[1:].rename(dict(zip(table.columns, candidate_header, strict=True)))
    has_header = not _get_candidate_header(table)
    # A column that is named after one kind of node holds ids of that kind.
    kind_columns = [kind for kind in id_index.prefixed_kinds if kind in table]
    id_column = kind_columns[0] if len(kind_columns) == 1 else _infer_id_column(table, id_index)
    table = _set_node_column(table, id_column).unique(maintain_order=True)
    if len(kind_columns) == 1:
        table = table.with_columns(node=id_index.add_kind_prefix(pl.col("node"), pl.lit(f"{id_column}:")))
    column_by_role = {"node": id_column}
    if label_column := _find_label_column(table):
        column_by_role["label"] = label_column
        table = _add_label_column(table, label_column)
    return table, SideTableSchema(column_by_role, has_header)


def _infer_id_column(table: pl.DataFrame, id_index: NodeIdIndex) -> str:
    """Return the default id column, unless under half of its rows match and another matches over twice as many."""

    def count_matched_nodes(name: str) -> int:
        """Return the number of distinct nodes that column `name` matches."""
        if table[name].dtype.is_nested():
            return 0
        return id_index.lookup_ids(normalize_ids(table[name])).drop_nulls().n_unique()

    default_column = get_default_id_column(table)
    default_match_count = count_matched_nodes(default_column)
    if 2 * default_match_count >= table.height:
        return default_column
    best_column = max(table.columns, key=count_matched_nodes)
    return best_column if count_matched_nodes(best_column) > 2 * default_match_count else default_column


def _set_node_column(table: pl.DataFrame, id_column: str) -> pl.DataFrame:
    """Move `id_column` to the front as normalized text named `node`, strip all text, and drop rows without an id."""
    attributes = table.drop(id_column).with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    attributes = attributes.rename({"node": "node_given"}, strict=False)
    return attributes.insert_column(0, normalize_ids(table[id_column]).alias("node")).drop_nulls("node")


def deduplicate_by_key(table: pl.DataFrame, option: str, remedy: str = "Keep one row.") -> pl.DataFrame:
    """Drop duplicate rows, and raise `InputError` if a value of the first column still repeats."""
    table = table.unique(maintain_order=True)
    conflicts = table.filter(pl.col(table.columns[0]).is_duplicated())
    if conflicts.height:
        raise InputError(f"{option} lists {quote_value(conflicts[0, 0])} twice, with different values. {remedy}")
    return table


def _get_candidate_header(table: pl.DataFrame) -> list[str]:
    """Return the column names that the first row would give, or none if `table` is empty or already has a header."""
    if table.is_empty() or table.columns != deduplicate_column_names([""] * table.width):
        return []
    return deduplicate_column_names(str(cell or "") for cell in table.row(0))


def _is_first_row_header(table: pl.DataFrame, id_index: NodeIdIndex) -> bool:
    """Return whether a first row of unknown words is a header: it names no node and is unlike the rows below."""
    cells = table.select(pl.all().cast(pl.String).str.strip_chars())
    if id_index.lookup_ids(normalize_text(cells[0, :].to_series()))[0] is not None:
        return False
    # In a cell's pattern, each run of letters is "a" and each run of digits is "9".
    to_pattern = pl.all().str.replace_all(r"\pL+", "a").str.replace_all(r"\d+", "9")
    patterns = cells.head(_PATTERN_SAMPLE_ROWS).select(to_pattern)
    has_recurring_value = any(column[0] is not None and column[0] in column[1:] for column in cells)
    has_data_pattern = all(column[0] in column[1:] for column in patterns) and set(patterns.row(0)) != {"a"}
    has_numeric_id = patterns[0, 0] == "9"
    return not (has_recurring_value or has_data_pattern or has_numeric_id)


def _find_label_column(table: pl.DataFrame) -> str | None:
    """Return the column that holds display names, if there is one."""
    # Without a header, the second column is a label if most of its values are distinct, and otherwise a group.
    is_distinct = _UNNAMED_SECOND_COLUMN in table and table[_UNNAMED_SECOND_COLUMN].n_unique() > table.height / 2
    named_column = find_column_by_aliases(table.columns[1:], _LABEL_COLUMN_NAMES)
    return named_column or (_UNNAMED_SECOND_COLUMN if is_distinct else None)


def _add_label_column(table: pl.DataFrame, label_column: str) -> pl.DataFrame:
    """Copy `label_column` to `label`."""
    table = table.with_columns(label=pl.col(label_column).cast(pl.String))
    return table.drop(label_column) if label_column in (_UNNAMED_SECOND_COLUMN, "Label", "LABEL") else table
