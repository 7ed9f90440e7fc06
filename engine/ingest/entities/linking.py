"""Connected components of rows that share a key, directly or through other rows."""

from collections.abc import Sequence

import polars as pl


def link_rows_by_keys(table: pl.DataFrame, keys: Sequence[pl.Expr | str]) -> pl.Series:
    """Return the `group` of each row: the lowest row index in its component. A null key matches nothing.

    >>> link_rows_by_keys(pl.DataFrame({"a": [1, 1, None, None], "b": [None, 2, 2, None]}), ["a", "b"]).to_list()
    [0, 0, 0, 3]
    """
    key_by_name = {f"key {index}": key for index, key in enumerate(keys)}
    links = table.select(**key_by_name).with_row_index("group")
    while True:
        previous_groups = links["group"]
        for name in key_by_name:
            minimum_group = pl.when(pl.col(name).is_not_null()).then(pl.min("group").over(name))
            links = links.with_columns(group=minimum_group.otherwise("group"))
        # Pointer jumping halves the length of each chain.
        links = links.with_columns(pl.col("group").gather("group"))
        if links["group"].equals(previous_groups):
            return previous_groups
