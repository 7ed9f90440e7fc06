"""The layouts of the tables of one read, which deduplication and staging share."""

from tieframe.ingest.batch import Batch
from tieframe.ingest.inference.table_layout import TableLayout, infer_table_layout
from tieframe.model.column_mapping import ColumnMapping
from tieframe.model.diagnostics import Diagnostics
from tieframe.model.options import ReadOptions


class LayoutCache:
    """Infers the layout once for each file and set of columns, from the first batch that has them."""

    def __init__(self, options: ReadOptions, diagnostics: Diagnostics) -> None:
        self._options = options
        self._diagnostics = diagnostics
        self._layouts_by_file: dict[str, dict[tuple[ColumnMapping, tuple[str, ...]], TableLayout]] = {}

    def get_layout(self, batch: Batch) -> TableLayout:
        """Return the layout of `batch`. See `infer_table_layout` for the errors."""
        layouts = self._layouts_by_file.setdefault(batch.file_name, {})
        key = (batch.column_mapping, tuple(batch.rows.columns))
        if key not in layouts:
            first_layout = next(iter(layouts.values()), None)
            layouts[key] = infer_table_layout(batch, self._options, self._diagnostics, first_layout)
        return layouts[key]

    def list_layouts(self, file_name: str) -> list[TableLayout]:
        """Return the layouts of a file, in the order of its batches."""
        return list(self._layouts_by_file[file_name].values())
