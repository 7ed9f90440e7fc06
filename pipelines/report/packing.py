"""Encodes columns compactly for the page. Text is not compressed, so that a search of the file finds every name."""

import base64
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

_NULL_CODE = -1
_COMPRESSION_LEVEL = 2
"""A low zlib level, which favours the time to write the report over its size."""
_MAX_DECIMALS = 2
"""The precision at which the page displays floats."""


class ColumnPacker:
    """Collects compressed integer arrays, to which the page's data refers by index.

    Args:
        format_snapshot: Converts a value of a time column to text.
    """

    def __init__(self, format_snapshot: Callable[[Any], str]) -> None:
        self.arrays: list[tuple[int, str]] = []
        """For each array, its bytes per item, and its little-endian signed integers, deflated and Base64-encoded."""
        self._format_snapshot = format_snapshot

    def pack_integers(self, column: pl.Series) -> int:
        """Store non-negative integers in the narrowest signed type, with null as -1, and return the array's index."""
        values = column.cast(pl.Int32).fill_null(_NULL_CODE).to_numpy()
        signed_type = np.min_scalar_type(-int(values.max(initial=0)) - 1)
        values = values.astype(signed_type.newbyteorder("<"))
        compressed = zlib.compress(values.tobytes(), _COMPRESSION_LEVEL)
        self.arrays.append((values.itemsize, base64.b64encode(compressed).decode()))
        return len(self.arrays) - 1

    def pack_display_column(self, column: pl.Series, *, is_time: bool = False) -> dict[str, Any]:
        """Dictionary-encode a column for display.

        Returns:
            `texts`, the formatted distinct values; `codes`, the array with each row's index in `texts`; and
            `isNumeric`.
        """
        if column.dtype == pl.Boolean:
            column = column.replace_strict({True: "yes", False: "no"}, default=None, return_dtype=pl.String)
        if column.dtype.is_float():
            column = column.round(_MAX_DECIMALS)
        distinct_values = column.drop_nulls().unique().sort()
        is_numeric = column.dtype.is_numeric() and not is_time
        if is_numeric:
            decimal_count = _count_decimals(distinct_values)
            texts = [f"{value:,.{decimal_count}f}" for value in distinct_values]
        else:
            texts = list(map(self._format_snapshot if is_time else str, distinct_values))
        return {"texts": texts, "codes": self.pack_integers(column.rank("dense") - 1), "isNumeric": is_numeric}


def _count_decimals(values: pl.Series) -> int:
    """Return the fewest decimals that represent all `values` exactly, up to `_MAX_DECIMALS`."""
    return next((count for count in range(_MAX_DECIMALS) if (values.round(count) == values).all()), _MAX_DECIMALS)
