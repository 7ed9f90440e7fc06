"""Clipping of spans with a missing or infinite bound to the period that the log observes."""

from collections.abc import Iterable, Iterator
from datetime import timedelta

import polars as pl

from tieframe.ingest.events.context import EventContext
from tieframe.model.column_mapping import RowKind
from tieframe.model.diagnostics import DiagnosticCode
from tieframe.model.input_schema import InputSchema
from tieframe.model.node_table import UNBOUNDED_START
from tieframe.runtime.chunked_table import SpillBuffer

# The length of the last instant of a log, as an offset of Polars. A step is stored as a second.
_INSTANT_LENGTH_BY_TIME_KIND = {"step": "1s", "year": "1y"}
_DEFAULT_INSTANT_LENGTH = "1us"


def close_open_spans(
    chunks: Iterable[pl.DataFrame], schema: InputSchema, context: EventContext
) -> Iterator[pl.DataFrame]:
    """Yield `chunks`, with each unbounded start at the start of the log and each ongoing span ending with the log.

    A stay without an end, and a row without its duration, keep a null `end`: there, it is a gap in the record.
    """
    mappings = schema.column_mappings.values()
    if not any(mapping.end for mapping in mappings):
        yield from chunks
        return
    has_ongoing_spans = not any(mapping.duration or mapping.row_kind is RowKind.STAYS for mapping in mappings)
    is_unbounded = pl.col("time") == UNBOUNDED_START
    is_ongoing = pl.col("end").is_null() & pl.col("time").is_not_null() & has_ongoing_spans
    known_start = pl.when(~is_unbounded).then("time")
    open_spans = SpillBuffer(context.limits)
    chunk_bounds = []
    for chunk in chunks:
        chunk_bounds.append(chunk.select(first=known_start.min(), last=known_start.max(), end=pl.max("end")))
        is_open = chunk.select((is_unbounded | is_ongoing).fill_null(False)).to_series()
        if is_open.any():
            open_spans.append(chunk.filter(is_open))
            chunk = chunk.filter(~is_open)
        yield chunk
    if not open_spans.row_count:
        return
    instant_length = _INSTANT_LENGTH_BY_TIME_KIND.get(schema.time_kind, _DEFAULT_INSTANT_LENGTH)
    log_end = pl.max_horizontal(pl.max("last").dt.offset_by(instant_length), pl.max("end"))
    bounds = pl.concat(chunk_bounds).select(start=pl.min("first"), end=log_end)
    context.diagnostics.add_warning(
        DiagnosticCode.OPEN_SPANS,
        f"Spans with a missing end or an infinite bound ({open_spans.row_count:,}) reach to the end or the start of "
        "the log.",
    )
    # A span that ends before any other starts is known to be present only just before its end.
    clipped_start = pl.min_horizontal(pl.lit(bounds["start"]).first(), pl.col("end") - timedelta(microseconds=1))
    for chunk in open_spans.drain_chunks():
        yield chunk.with_columns(
            time=pl.when(is_unbounded).then(clipped_start).otherwise("time"),
            end=pl.when(is_ongoing).then(pl.lit(bounds["end"]).first()).otherwise("end"),
        )
