"""Mirrored rows: an undirected log may list every contact twice, once in each order of its two nodes."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from tieframe.ingest.entities.encoding import MISSING_CODE
from tieframe.ingest.events.context import EventContext
from tieframe.kernels.arrays import IntArray
from tieframe.model.diagnostics import DiagnosticCode
from tieframe.model.direction import select_endpoints

_CHECKSUM_MODULUS = 2**64
# The staged columns in which a row and its mirror agree.
_CONTACT_COLUMNS = r"^(?:time|end|duration|weight).*$"


def find_mirrored_origins(staged_chunks: Iterable[pl.DataFrame]) -> set[int]:
    """Return the `origin` codes of the files in which each pair has a mirror with the same times and weight.

    The mirrors may also be in other files, as with one file per logger. Each row adds the hash of its contact to a
    checksum, or subtracts it if its nodes are in descending order, which takes constant memory.
    """
    checksums: dict[int, int] = {}
    for chunk in staged_chunks:
        if not (chunk["members"].list.len() == 2).all():
            return set()
        contacts = select_endpoints(chunk).with_columns(chunk.select(_CONTACT_COLUMNS))
        source = pl.col("source")
        target = pl.col("target")
        contacts = contacts.filter(source != target, pl.min_horizontal(source, target) != MISSING_CODE)
        if contacts.is_empty():
            continue
        is_ascending = (contacts["source"] < contacts["target"]).to_numpy()
        sorted_pairs = {"source": pl.min_horizontal(source, target), "target": pl.max_horizontal(source, target)}
        hashes = contacts.with_columns(**sorted_pairs).hash_rows().to_numpy()
        difference = int(hashes[is_ascending].sum()) - int(hashes[~is_ascending].sum())
        origin = chunk["origin"][0]
        checksums[origin] = (checksums.get(origin, 0) + difference) % _CHECKSUM_MODULUS
    if sum(checksums.values()) % _CHECKSUM_MODULUS == 0:
        return set(checksums)
    return {origin for origin, checksum in checksums.items() if checksum == 0}


def drop_mirrored_rows(
    chunk: pl.DataFrame, origins: set[int], node_by_code: IntArray, context: EventContext
) -> pl.DataFrame:
    """Drop and count the rows of `origins` whose two nodes are in descending order."""
    sources, targets = (node_by_code[codes.to_numpy()] for codes in select_endpoints(chunk))
    is_mirror = (sources > targets) & (targets != MISSING_CODE) & np.isin(chunk["origin"].to_numpy(), list(origins))
    return context.drop_rows(chunk, pl.Series(is_mirror), DiagnosticCode.MIRRORED_ROW)
