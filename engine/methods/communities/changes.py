"""Build the table `changes`: the communities, nodes and ties that differ from the results of `--previous`."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from tieframe.kernels.arrays import IntArray
from tieframe.methods.communities.outputs import CommunitiesTable
from tieframe.methods.communities.previous_results import PreviousResults
from tieframe.methods.roles.outputs import RolesTable
from tieframe.methods.shared import intermediate_keys
from tieframe.methods.shared.categories import CLASSES, ROLES
from tieframe.methods.ties.outputs import TiesTable
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.model.method_result import IntermediateTables

_SCHEMA = {
    "level": pl.String,
    "kind": pl.String,
    "node": pl.Int32,
    "other": pl.Int32,
    "before": pl.String,
    "after": pl.String,
}
_NODE_COLUMNS = ("node", "other")
_OPTIONAL_COMPARISONS = (
    ("classes", TiesTable.TIES, intermediate_keys.CLASSIFIED_TIES),
    ("roles", RolesTable.NODE_ROLES, intermediate_keys.NODE_ROLES),
)
"""What is compared only if both runs have it: its name in notes, its previous table and its current table."""


class _TableDiff(NamedTuple):
    """The differences between two tables, as rows of `changes`."""

    added: pl.DataFrame
    removed: pl.DataFrame
    modified: pl.DataFrame


def compute_changes(
    previous: PreviousResults, labels: IntArray, upstream: IntermediateTables
) -> tuple[pl.DataFrame, list[str]]:
    """Compare this run, whose communities are `labels`, with the previous results.

    Returns:
        The table `changes`, with decoded ids and ordered by level, kind and node codes; and a note for each kind of
        change that is missing because only one of the two runs has its table.
    """
    changes = pl.concat(
        [
            *_compare_partitions(previous, labels),
            *_compare_roles(previous, upstream),
            *_compare_ties(previous, upstream),
        ]
    )
    changes = changes.with_columns(previous.node_ids.gather(changes[column]).alias(column) for column in _NODE_COLUMNS)
    notes = []
    for subject, table_key, intermediate_key in _OPTIONAL_COMPARISONS:
        is_in_current_run = intermediate_key in upstream
        if is_in_current_run != (table_key in previous.results):
            owner = "this run" if is_in_current_run else "--previous"
            notes.append(f"The table changes has no {subject}, as only {owner} has them.")
    return changes, notes


def _compare_partitions(previous: PreviousResults, labels: IntArray) -> list[pl.DataFrame]:
    """Return the new and lost communities, and the new, lost and moved nodes."""
    after = pl.DataFrame({"value": labels}).with_row_index("node")
    if CommunitiesTable.COMMUNITIES not in previous.results:
        before = previous.node_codes.to_frame("node").with_columns(value=None)
        return list(_compare_tables("node", "move", before, after, ["node"]))
    before = previous.encode_table(CommunitiesTable.COMMUNITIES, "community").rename({"community": "value"})
    return [
        _build_change_rows("community", "new", _subtract_values(after["value"], before["value"]).to_frame("after")),
        _build_change_rows("community", "lost", _subtract_values(before["value"], after["value"]).to_frame("before")),
        *_compare_tables("node", "move", before, after, ["node"]),
    ]


def _compare_roles(previous: PreviousResults, upstream: IntermediateTables) -> list[pl.DataFrame]:
    """Return the nodes whose role has changed, if both runs have roles. New and lost nodes are listed elsewhere."""
    if RolesTable.NODE_ROLES not in previous.results or intermediate_keys.NODE_ROLES not in upstream:
        return []
    before = previous.encode_table(RolesTable.NODE_ROLES, "role").rename({"role": "value"})
    after = _decode_value_column(upstream[intermediate_keys.NODE_ROLES], "role", ROLES)
    return [_compare_tables("node", "role", before, after, ["node"]).modified]


def _compare_ties(previous: PreviousResults, upstream: IntermediateTables) -> list[pl.DataFrame]:
    """Return the new and lost ties, and those whose class has changed, if the previous results list their ties."""
    if previous.ties is None:
        return []
    if TiesTable.TIES in previous.results:
        before = previous.encode_table(TiesTable.TIES, "class").rename({"class": "value"})
    else:
        before = previous.ties.select(*ENDPOINT_COLUMNS, value=None)
    if intermediate_keys.CLASSIFIED_TIES in upstream:
        after = _decode_value_column(upstream[intermediate_keys.CLASSIFIED_TIES], "class", CLASSES)
    else:
        after = previous.network.encoded_meetings.ties.select(*ENDPOINT_COLUMNS, value=None)
    return list(_compare_tables("tie", "class", before, after, ENDPOINT_COLUMNS))


def _subtract_values(values: pl.Series, excluded_values: pl.Series) -> pl.Series:
    """Return the distinct `values` that are not in `excluded_values`, sorted."""
    distinct_values = values.unique().sort()
    return distinct_values.filter(~distinct_values.is_in(excluded_values.implode()))


def _decode_value_column(table: pl.DataFrame, code_column: str, categories: Sequence[str]) -> pl.DataFrame:
    """Add the column `value`, with the category that each code in `code_column` represents."""
    return table.with_columns(value=pl.Series(categories).gather(table[code_column]))


def _compare_tables(
    level: str, modified_kind: str, before: pl.DataFrame, after: pl.DataFrame, key_columns: list[str]
) -> _TableDiff:
    """Compare the column `value` of two tables whose `key_columns` are one or two node codes. Nulls never differ."""
    keys = {name: pl.col(key).cast(pl.Int32) for name, key in zip(_NODE_COLUMNS, key_columns, strict=False)}
    before = before.select(**keys, before=pl.col("value").cast(pl.String))
    after = after.select(**keys, after=pl.col("value").cast(pl.String))
    key_names = list(keys)
    added = after.join(before, on=key_names, how="anti")
    removed = before.join(after, on=key_names, how="anti")
    modified = before.join(after, on=key_names).filter(pl.col("before") != pl.col("after"))
    return _TableDiff(
        added=_build_change_rows(level, "new", added.sort(key_names)),
        removed=_build_change_rows(level, "lost", removed.sort(key_names)),
        modified=_build_change_rows(level, modified_kind, modified.sort(key_names)),
    )


def _build_change_rows(level: str, kind: str, changes: pl.DataFrame) -> pl.DataFrame:
    """Convert `changes` to `_SCHEMA`, with nulls in the columns that it lacks."""
    changes = changes.with_columns(level=pl.lit(level), kind=pl.lit(kind))
    changes = changes.with_columns(pl.lit(None).alias(name) for name in _SCHEMA if name not in changes)
    return changes.select(pl.col(name).cast(dtype) for name, dtype in _SCHEMA.items())
