"""Packs the panels of the views for the page."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from tieframe.model.frames import collect_in_memory
from tieframe.pipelines.report.packing import ColumnPacker
from tieframe.results.node_noun import NodeNoun
from tieframe.results.views import Panel, resolve_view_kind

MAX_PANEL_ROWS = 500_000
"""Bounds the rows of one panel, summed over all views. The longest lists are truncated first."""


def pack_panel(
    panel: Panel, keys_by_kind: Mapping[str, pl.Series], packer: ColumnPacker, noun: NodeNoun
) -> dict[str, Any]:
    """Return the page's entry for `panel`, with its rows sorted by the code of the view that owns them.

    Args:
        panel: The panel to pack.
        keys_by_kind: The keys of the entities that the page includes, in code order. A row is dropped if its owner,
            or the target of one of its single links, is not among them.
        packer: Receives the integer arrays.
        noun: Adapts the panel's text and column headings.
    """
    owner_column, *display_columns = panel.rows.columns
    owner_keys = keys_by_kind[panel.kind]
    link_kinds = {
        name: kind for name, kind in panel.link_columns.items() if name in display_columns and kind in keys_by_kind
    }
    table = panel.rows.with_columns(_encode_keys(panel.rows[owner_column], owner_keys)).drop_nulls(owner_column)
    for name, kind in link_kinds.items():
        if table[name].dtype != pl.List:
            codes = _encode_keys(table[name], keys_by_kind[kind])
            table = table.with_columns(codes).filter(codes.is_not_null() | table[name].is_null())
    note = panel.note
    if table.height > MAX_PANEL_ROWS:
        rank_in_view = pl.int_range(pl.len()).over(owner_column)
        table = table.sort(rank_in_view, maintain_order=True).head(MAX_PANEL_ROWS)
        note += " To stay small, this page leaves out the ends of long lists."
    table = table.sort(owner_column, maintain_order=True)

    def pack_column(column: pl.Series) -> dict[str, Any]:
        """Return a column as display text, as links, or as concatenated lists of links with their `lengths`."""
        if panel.period_labels and column.name == display_columns[0]:
            return {"texts": list(panel.period_labels), "codes": packer.pack_integers(column), "isNumeric": False}
        kind = link_kinds.get(column.name)
        if kind is None:
            return packer.pack_display_column(column, is_time=column.name in panel.time_columns)
        if column.dtype != pl.List:
            return {"kind": resolve_view_kind(kind, noun), "codes": packer.pack_integers(column)}
        lengths = column.list.len().fill_null(0)
        item_codes = _encode_keys(column.filter(lengths > 0).explode(), keys_by_kind[kind])
        return {
            "kind": resolve_view_kind(kind, noun),
            "codes": packer.pack_integers(item_codes),
            "lengths": packer.pack_integers(lengths),
        }

    return {
        "kind": resolve_view_kind(panel.kind, noun),
        "title": noun.adapt_text(panel.title),
        "note": noun.adapt_text(note),
        "rowTemplate": noun.adapt_text(panel.row_template),
        "emptyMessage": noun.adapt_text(panel.empty_message),
        "isPlotted": panel.is_plotted,
        "isTimeSeries": bool(panel.period_labels),
        "rowCounts": packer.pack_integers(pl.Series(np.bincount(table[owner_column], minlength=len(owner_keys)))),
        "columns": [{"name": noun.adapt_text(name), **pack_column(table[name])} for name in display_columns],
    }


def _encode_keys(column: pl.Series, keys: pl.Series) -> pl.Series:
    """Return the index in `keys` of each value of `column`, or null for a value that is absent."""
    # A join hashes the shorter side, which is usually `column`.
    values = column.cast(keys.dtype).to_frame("key").with_row_index("row")
    codes = keys.to_frame("key").with_row_index("code")
    matches = collect_in_memory(values.lazy().join(codes.lazy(), on="key"))
    return pl.Series(column.name, dtype=pl.Int32).clear(len(column)).scatter(matches["row"], matches["code"])
