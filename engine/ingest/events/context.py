"""What the steps of the second pass share: settings, and the accounting of dropped staged rows."""

from dataclasses import dataclass

import polars as pl

from tieframe.ingest.entities.encoding import build_sorted_codes, normalize_text
from tieframe.kernels.arrays import BoolArray, IntArray
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics, RowLocator
from tieframe.model.options import ReadOptions
from tieframe.runtime.limits import ResourceLimits

ROW_COUNT_COLUMN = "row_count"
"""In rows that were merged, the number of input rows behind each."""


def get_row_counts(chunk: pl.DataFrame) -> IntArray | None:
    """Return the number of input rows behind each row of `chunk`, or None if no rows were merged."""
    return chunk[ROW_COUNT_COLUMN].to_numpy() if ROW_COUNT_COLUMN in chunk else None


@dataclass(frozen=True)
class EventContext:
    """The settings of the second pass, and the dictionaries of the staged columns `origin` and `key`."""

    options: ReadOptions
    limits: ResourceLimits
    diagnostics: Diagnostics
    origins: tuple[tuple[str, str], ...]
    """The file name and the row unit of each `origin` code."""
    raw_keys: pl.Series
    """The event id or place of each provisional `key` code, as spelled in the input."""
    staged_row_count: int

    def build_key_codes(self) -> tuple[pl.Series, IntArray]:
        """Return the distinct normalized keys in sorted order, and the index among them of each provisional code."""
        return build_sorted_codes(normalize_text(self.raw_keys))

    def make_row_locator(self, chunk: pl.DataFrame) -> RowLocator:
        """Return a function that gives the input location of a row of `chunk`, from its `origin` and `number`."""

        def format_location(row_index: int) -> str:
            """Return the file name, the row unit and the row number."""
            file_name, row_unit = self.origins[chunk["origin"][row_index]]
            return f"{file_name}, {row_unit} {chunk['number'][row_index]}"

        return format_location

    def record_rows(self, chunk: pl.DataFrame, is_marked: BoolArray, code: DiagnosticCode) -> None:
        """Count the marked rows of `chunk` under `code`, without dropping them."""
        self.diagnostics.record_rejected_mask(code, is_marked, self.make_row_locator(chunk), get_row_counts(chunk))

    def drop_rows(self, chunk: pl.DataFrame, is_dropped: pl.Series, code: DiagnosticCode) -> pl.DataFrame:
        """Drop the marked rows of `chunk` and count them under `code`. Null counts as False."""
        mask = is_dropped.fill_null(False).to_numpy()
        self.record_rows(chunk, mask, code)
        return chunk.filter(~mask) if mask.any() else chunk
