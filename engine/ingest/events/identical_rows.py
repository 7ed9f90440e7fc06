"""Detection of rows that several files have, as exports with overlapping periods do. They are kept."""

import polars as pl

from tieframe.ingest.events.context import EventContext
from tieframe.model.diagnostics import DiagnosticCode
from tieframe.model.network import EXTRA_COLUMN_PREFIX
from tieframe.runtime.chunked_table import SpillBuffer
from tieframe.runtime.session import Session

_FILE_DEPENDENT_COLUMNS = ("origin", "number", f"{EXTRA_COLUMN_PREFIX}file")
# One row: the number of rows that repeat a row of another file, and the location of the last of them.
_IDENTICAL_ROWS_SQL = """
WITH per_file AS (
    SELECT content_hash, origin, count(*) AS row_count, min(number) AS number FROM hashes GROUP BY content_hash, origin
),
repeated AS (
    SELECT sum(row_count) - max(row_count) AS repeat_count, max((origin, number)) AS location
    FROM per_file
    GROUP BY content_hash
    HAVING count(*) > 1
)
SELECT sum(repeat_count)::BIGINT, min(location)[1] AS origin, min(location)[2] AS number FROM repeated"""


def record_identical_rows(staged_chunks: SpillBuffer, context: EventContext) -> None:
    """Warn about the staged rows that equal a row of another file in every column."""
    if len(context.origins) < 2:
        return
    time_ranges = pl.concat(
        chunk.select(pl.first("origin"), first=pl.min("time"), last=pl.max("time")) for chunk in staged_chunks
    )
    time_ranges = time_ranges.group_by("origin").agg(pl.min("first"), pl.max("last")).drop_nulls()
    hashes = SpillBuffer(context.limits)
    for chunk in staged_chunks:
        candidates = chunk.filter(_is_in_any_range(chunk["time"], time_ranges.remove(origin=chunk["origin"][0])))
        if candidates.height:
            columns = sorted(set(candidates.columns).difference(_FILE_DEPENDENT_COLUMNS))
            hashes.append(candidates.select("origin", "number", content_hash=candidates[columns].hash_rows()))
    if not hashes.row_count:
        return
    with Session(context.limits) as session:
        repeats = session.register_tables(hashes=hashes).fetch_frame(_IDENTICAL_ROWS_SQL)
    if repeat_count := repeats.item(0, 0):
        subject = "1 row is" if repeat_count == 1 else f"{repeat_count:,} rows are"
        context.diagnostics.add_warning(
            DiagnosticCode.IDENTICAL_ROWS,
            f"{subject} identical in two files, such as {context.make_row_locator(repeats)(0)}. Each copy counts. "
            "If the files are exports of overlapping periods, remove the overlap.",
        )


def _is_in_any_range(times: pl.Series, time_ranges: pl.DataFrame) -> pl.Series:
    """Return whether each of `times` is between `first` and `last` of any row of `time_ranges`."""
    started_count = time_ranges["first"].sort().search_sorted(times, side="right")
    ended_count = time_ranges["last"].sort().search_sorted(times, side="left")
    return (started_count > ended_count) & times.is_not_null()
