"""The conversions that apply to a table of any format, after its reader has named its columns."""

from collections.abc import Iterable, Iterator

from tieframe.ingest.batch import Batch, ReadContext, concat_batches
from tieframe.ingest.layouts.exported_ties import convert_exported_ties, is_exported_tie_table
from tieframe.ingest.layouts.timeset import expand_timesets, find_timeset_column
from tieframe.ingest.reader import CSV_FORMAT
from tieframe.ingest.side_outputs import SideOutputCollector


def convert_layouts(batches: Iterable[Batch], context: ReadContext, collector: SideOutputCollector) -> Iterator[Batch]:
    """Yield `batches`, with Gephi's time sets expanded, and with the column roles of tieframe's exported ties."""
    options = context.options
    # The batches of one file with time sets, which are converted together.
    pending: list[Batch] = []
    column = None
    for batch in batches:
        if pending and batch.file_name == pending[0].file_name:
            pending.append(batch)
            continue
        if pending:
            yield expand_timesets(concat_batches(pending), str(column), options, collector.diagnostics)
            pending = []
        if batch.column_mapping.to_dict():
            yield batch
        elif is_exported_tie_table(batch.rows.columns):
            batch, labels = convert_exported_ties(batch, is_csv=collector.formats[batch.file_name] == CSV_FORMAT)
            for table in labels:
                collector.add_output(table)
            yield batch
        elif column := find_timeset_column(batch.rows, options):
            pending.append(batch)
        else:
            yield batch
    if pending:
        yield expand_timesets(concat_batches(pending), str(column), options, collector.diagnostics)
