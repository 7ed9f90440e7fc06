"""Inference of whether pairs are directed, or the order of their two endpoints is arbitrary."""

import re

import numpy as np
import polars as pl

from tieframe.ingest.batch import Batch
from tieframe.model.column_mapping import ColumnMapping, normalize_column_name
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.model.direction import has_reciprocated_pair, select_endpoints
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.model.options import ReadOptions
from tieframe.runtime.chunked_table import SpillBuffer

# Matches the two endpoint column names, joined by a space: person1 and person2, node_a and node_b, i and j, u and v.
_SYMMETRIC_COLUMNS_PATTERN = (
    r"(?P<stem>\w*)1(?P<suffix>\w*) (?P=stem)2(?P=suffix)|(?P<prefix>\w*)(?:a (?P=prefix)b|i (?P=prefix)j)|u v"
)
_DEFAULT_COLUMNS_PATTERN = r"source target|column\d+ column\d+"
_SENSOR_INTERVAL_MICROSECONDS = 20_000_000  # SocioPatterns badges record proximity every 20 seconds.
# In less data, a sensor's interval or a constant endpoint order can be a coincidence.
_MIN_SENSOR_ROWS = 100
_MIN_REPEATED_PAIRS = 20
_PAIR_SAMPLE_ROWS = 50_000  # Bounds the memory of the check for reciprocated pairs.


def detect_declared_direction(batch: Batch, mapping: ColumnMapping) -> bool | None:
    """Return whether a table declares itself directed, or None if it declares nothing.

    The evidence, in order, is its format, the `directed` column of saved events, and the endpoint column names.
    """
    if batch.is_directed is not None:
        return batch.is_directed
    if mapping.members and _has_only_values(batch.rows, "directed", "false", "0"):
        return False
    endpoint_names = f"{normalize_column_name(mapping.source or '')} {normalize_column_name(mapping.target or '')}"
    if not batch.has_header and re.fullmatch(_DEFAULT_COLUMNS_PATTERN, endpoint_names):
        return False if mapping.has_spans else None
    return not re.fullmatch(_SYMMETRIC_COLUMNS_PATTERN, endpoint_names)


def _has_only_values(table: pl.DataFrame, column: str, *allowed_values: str) -> bool:
    """Return whether `column` exists and each of its values, as lowercase text, is one of `allowed_values`."""
    if column not in table:
        return False
    values = table[column]
    if values.dtype not in (pl.String, pl.Boolean) and not values.dtype.is_integer():
        return False
    return values.unique().cast(pl.String).str.to_lowercase().is_in(allowed_values).fill_null(False).all()


def may_be_undirected(declared_directions: set[bool | None], options: ReadOptions) -> bool:
    """Return whether neither the options nor the results of `detect_declared_direction` make the input directed."""
    if options.directed != "auto":
        return options.directed == "no"
    return not options.bipartite and True not in declared_directions


def infer_is_directed(
    declared_directions: set[bool | None], events: SpillBuffer, options: ReadOptions, diagnostics: Diagnostics
) -> bool:
    """Return whether the input is directed, from --directed, else `declared_directions`, else the `events`.

    `declared_directions` holds the results of `detect_declared_direction`. Inferring False adds a warning.
    """
    if options.directed != "auto":
        return options.directed == "yes"
    if not may_be_undirected(declared_directions, options) or not any(chunk["sent"].any() for chunk in events):
        return True
    has_mirrors = DiagnosticCode.MIRRORED_ROW in diagnostics
    if None in declared_directions and not has_mirrors and not _is_contact_log(events):
        return True
    diagnostics.add_warning(
        DiagnosticCode.UNDIRECTED_PAIRS,
        "The pairs are read as having no direction. If the first acts on the second, give --directed yes.",
    )
    return False


def _is_contact_log(events: SpillBuffer) -> bool:
    """Return whether the times have a sensor's interval, or many pairs recur and none appears in both orders."""
    reference_time = next(iter(events))["time"].to_physical()[0]
    chunk_intervals = [np.gcd.reduce(chunk["time"].to_physical().to_numpy() - reference_time) for chunk in events]
    if np.gcd.reduce(chunk_intervals) == _SENSOR_INTERVAL_MICROSECONDS and events.row_count >= _MIN_SENSOR_ROWS:
        return True
    # Sampling by the sum of the endpoints keeps all rows of a sampled pair, in both orders.
    sampling_modulus = 1 + events.row_count // _PAIR_SAMPLE_ROWS
    is_sampled = pl.sum_horizontal(ENDPOINT_COLUMNS) % sampling_modulus == 0
    sample = events.map_chunks(lambda chunk: select_endpoints(chunk).filter(is_sampled)).collect()
    pairs = sample.group_by(ENDPOINT_COLUMNS).len()
    if has_reciprocated_pair(pairs) or (pairs["len"] > 1).sum() < _MIN_REPEATED_PAIRS:
        return False
    # In a bipartite log, such as buyers and sellers, the order distinguishes the two node types.
    return pairs["source"].is_in(pairs["target"].implode()).any()
