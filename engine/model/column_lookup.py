"""Resolution of the column that an option such as `--by` names, and conversion of its values to group labels."""

from collections.abc import Collection, Iterable, Sequence

import polars as pl

from tieframe.core.errors import OptionError, quote_value, suggest_names
from tieframe.model.column_mapping import ColumnMapping, normalize_column_name

EXTRA_COLUMN_PREFIX = "@"
"""Marks the input's extra columns in the event log, so that they cannot collide with internal columns."""
SWAPPED_ENDS_COLUMN = f"{EXTRA_COLUMN_PREFIX}ends_swapped"
"""If the input has a column of directions: whether an event's members are its row's target and then its source."""
NODE_COLUMN_PREFIX = "node:"
"""Marks a column of `nodes` in the result of `resolve_column`."""


def resolve_column(
    name: str, option: str, mappings: Collection[ColumnMapping], log_columns: Iterable[str], node_columns: Sequence[str]
) -> str:
    """Return the one of `log_columns` for the input column `name`, or else a prefixed one of `node_columns`.

    Raises:
        OptionError: Neither has the column. The message names the flag `option`.
    """
    event_columns = {
        "snapshot": "snapshot",
        **{str(mapping.time or mapping.start): "time" for mapping in mappings},
        **{mapping.weight: "weight" for mapping in mappings if mapping.weight},
        **{
            column.removeprefix(EXTRA_COLUMN_PREFIX): column
            for column in log_columns
            if column.startswith(EXTRA_COLUMN_PREFIX)
        },
    }
    event_column = _find_column(name, event_columns)
    if event_column is not None:
        return event_columns[event_column]
    node_column = _find_column(name, node_columns)
    if node_column is not None:
        return NODE_COLUMN_PREFIX + node_column
    choices = [*event_columns, *node_columns]
    raise OptionError(
        f"there is no column {quote_value(name)} for {option}.{suggest_names(name, choices)} "
        f"Available columns: {', '.join(choices)}."
    )


def _find_column(name: str, columns: Collection[str]) -> str | None:
    """Return the column that equals `name`, or else the first that equals it after normalization, or else None."""
    if name in columns:
        return name
    normalized_name = normalize_column_name(name)
    return next((column for column in columns if normalize_column_name(column) == normalized_name), None)


def to_group_labels(values: pl.Series) -> pl.Series:
    """Convert `values` to trimmed strings named `group`. Lists are joined with "; ", and empty strings become null."""
    if values.dtype == pl.List:
        values = values.cast(pl.List(pl.String)).list.join("; ")
    return values.cast(pl.String).str.strip_chars().replace("", None).alias("group")
