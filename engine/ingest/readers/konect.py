"""The reader of KONECT edge lists, whose first line declares the graph type and the meaning of the third column."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl
from typing_extensions import override

from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.files import SourceFile, read_head_text
from tieframe.ingest.reader import PerFileReader
from tieframe.ingest.readers import delimited
from tieframe.ingest.side_outputs import SideOutputBuffer
from tieframe.model.diagnostics import DiagnosticCode

_HEADER_PATTERN = r"%\s*(sym|asym|bip)[ \t]+(\w+)"
# In KONECT's terminology, the values of a "weighted" network are ratings.
_THIRD_COLUMN_BY_WEIGHT_TYPE = {
    **dict.fromkeys(("weighted", "multiweighted", "signed", "multisigned"), "rating"),
    "dynamic": "change",
}
# Source, target, the third column and time.
_TEMPORAL_FIELD_COUNT = 4


class KonectReader(PerFileReader):
    """The reader of KONECT's edge lists."""

    name = "konect"

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        return re.match(_HEADER_PATTERN, read_head_text(file)) is not None

    @override
    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield the rows of `file` in batches, and append any diagnostics and labels to `side_outputs`."""
        head = read_head_text(file)
        options = context.options
        header = re.match(_HEADER_PATTERN, head)
        graph_type = header[1] if header else None
        is_directed = graph_type != "sym" if header else None
        first_row = next((line for line in head.splitlines() if line.strip() and not line.startswith("%")), "")
        if header and len(first_row.split()) == _TEMPORAL_FIELD_COUNT and not (options.columns or options.source):
            third_column = _THIRD_COLUMN_BY_WEIGHT_TYPE.get(header[2], "weight")
            context = replace(context, options=replace(options, columns=f"source,target,{third_column},time"))
            if third_column == "rating" and not options.weight:
                side_outputs.diagnostics.add_warning(
                    DiagnosticCode.IGNORED_WEIGHT_COLUMN,
                    f"{file.name}: its third column is a rating and not a weight, so each row counts once.",
                )
        for batch in delimited.read_delimited_file(file, context, side_outputs):
            edges = batch.rows
            # The two node sets of a bipartite graph are numbered independently.
            if graph_type == "bip" and {"source", "target"} <= set(edges.columns):
                edges = edges.with_columns(source="user:" + pl.col("source"), target="item:" + pl.col("target"))
            yield replace(batch, rows=edges, has_header=False, is_directed=is_directed)
