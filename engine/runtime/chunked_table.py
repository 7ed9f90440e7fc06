"""Tables that are processed in chunks, so that no table has to fit in memory."""

import logging
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

import polars as pl

from tieframe.runtime.limits import ResourceLimits

logger = logging.getLogger(__name__)

_SPILL_ROW_GROUP_SIZE = 1 << 16
"""The rows per Parquet row group, which is the unit that DuckDB scans in parallel."""

_spill_buffers: weakref.WeakSet["SpillBuffer"] = weakref.WeakSet()
_spill_buffers_lock = threading.Lock()
"""Guards `_spill_buffers`, which methods in different threads extend and iterate."""


class ChunkedTable:
    """A re-iterable sequence of one or more frames with the same schema. Each iteration calls `chunk_factory`."""

    def __init__(self, chunk_factory: Callable[[], Iterable[pl.DataFrame]]) -> None:
        self._chunk_factory = chunk_factory

    @staticmethod
    def from_frame(frame: pl.DataFrame) -> "ChunkedTable":
        """Return a table whose only chunk is `frame`."""
        return ChunkedTable(lambda: [frame])

    @staticmethod
    def from_slices(frame: pl.DataFrame, rows_per_chunk: int) -> "ChunkedTable":
        """Return a table whose chunks are consecutive slices of `frame`."""
        return ChunkedTable(lambda: frame.iter_slices(rows_per_chunk) if frame.height else [frame])

    @staticmethod
    def from_lazy_factory(build_frame: Callable[[], pl.DataFrame]) -> "ChunkedTable":
        """Return a table of one chunk, which is built on first access and then cached."""
        return ChunkedTable(cache(lambda: [build_frame()]))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        return iter(self._chunk_factory())

    def map_chunks(self, transform: Callable[[pl.DataFrame], pl.DataFrame]) -> "ChunkedTable":
        """Return a table that applies `transform` to each chunk lazily, on every iteration."""
        return ChunkedTable(lambda: map(transform, self))

    def collect(self) -> pl.DataFrame:
        """Concatenate all chunks into one frame."""
        return pl.concat(self)

    def write_parquet(self, path: Path) -> None:
        """Write the table to one Parquet file, chunk by chunk."""
        chunks = iter(self)
        first_chunk = next(chunks)
        second_chunk = next(chunks, None)
        with path.open("wb") as file:
            if second_chunk is None:
                first_chunk.write_parquet(file)
                return
            import pyarrow.parquet as pq

            with pq.ParquetWriter(file, first_chunk.head(0).to_arrow().schema, compression="zstd") as writer:
                writer.write_table(first_chunk.to_arrow())
                writer.write_table(second_chunk.to_arrow())
                del first_chunk, second_chunk
                for chunk in chunks:
                    writer.write_table(chunk.to_arrow())


def coalesce_chunks(chunks: Iterable[pl.DataFrame], min_bytes: int) -> Iterator[pl.DataFrame]:
    """Merge consecutive chunks until each has about `min_bytes`, as every chunk has a fixed cost in later steps."""
    pending_chunks: list[pl.DataFrame] = []
    pending_bytes = 0
    for chunk in chunks:
        pending_chunks.append(chunk)
        pending_bytes += int(chunk.estimated_size())
        if pending_bytes >= min_bytes:
            yield pl.concat(pending_chunks, rechunk=len(pending_chunks) > 1)
            pending_chunks = []
            pending_bytes = 0
    if pending_chunks:
        yield pl.concat(pending_chunks, rechunk=len(pending_chunks) > 1)


def _remove_files(paths: list[Path]) -> None:
    """Delete the files in `paths` that still exist."""
    for path in paths:
        path.unlink(missing_ok=True)


class SpillBuffer(ChunkedTable):
    """An append-only table that is held in memory at first, and spills to Parquet files when it is too large.

    A buffer spills when it reaches `max_buffered_bytes`, or when all live buffers together exceed
    `limits.spill_threshold_bytes`. A pickled copy reads the same files. Only the original deletes them.
    """

    def __init__(
        self, limits: ResourceLimits, chunks: Iterable[pl.DataFrame] = (), *, max_buffered_bytes: int | None = None
    ) -> None:
        self.spill_paths: list[Path] = []
        self.row_count = 0
        self._buffered_chunks: list[pl.DataFrame] = []
        self._buffered_bytes = 0
        self._limits = limits.to_task_limits()
        if limits.scheduler:
            # Cluster workers read from the shared scratch directory, so every chunk is spilled.
            self._max_buffered_bytes = 0
        else:
            self._max_buffered_bytes = min(limits.spill_threshold_bytes, max_buffered_bytes or limits.memory_bytes)
        with _spill_buffers_lock:
            _spill_buffers.add(self)
        weakref.finalize(self, _remove_files, self.spill_paths)
        for chunk in chunks:
            self.append(chunk)

    def append(self, chunk: pl.DataFrame) -> None:
        """Add `chunk` at the end. Once the buffer has spilled, every further chunk goes directly to disk."""
        self.row_count += chunk.height
        self._buffered_chunks.append(chunk)
        self._buffered_bytes += int(chunk.estimated_size())
        with _spill_buffers_lock:
            total_buffered_bytes = sum(buffer._buffered_bytes for buffer in _spill_buffers)
        if (
            self.spill_paths
            or self._buffered_bytes >= self._max_buffered_bytes
            or total_buffered_bytes > self._limits.spill_threshold_bytes
        ):
            self._spill_to_disk()

    def _spill_to_disk(self) -> None:
        """Write each buffered chunk to its own Parquet file, and release it."""
        if not self.spill_paths:
            logger.debug("Spilling a table to disk at %d rows and %d bytes", self.row_count, self._buffered_bytes)
        for chunk in self._buffered_chunks:
            path = self._limits.allocate_scratch_path(".parquet")
            self.spill_paths.append(path)
            with path.open("wb") as file:
                chunk.write_parquet(file, compression="lz4", statistics=False, row_group_size=_SPILL_ROW_GROUP_SIZE)
        self._buffered_chunks = []
        self._buffered_bytes = 0

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for path in self.spill_paths:
            yield pl.read_parquet(path, glob=False)
        yield from self._buffered_chunks

    def collect(self) -> pl.DataFrame:
        """Concatenate all chunks into one frame."""
        # A shard can consist of hundreds of small files, which one call reads three times as fast.
        return pl.read_parquet(self.spill_paths, glob=False) if self.spill_paths else super().collect()

    def drain_chunks(self) -> Iterator[pl.DataFrame]:
        """Yield the chunks in order, and remove each from the buffer so that its memory or file is released."""
        while self.spill_paths:
            path = self.spill_paths.pop(0)
            yield pl.read_parquet(path, glob=False)
            path.unlink()
        while self._buffered_chunks:
            self._buffered_bytes -= int(self._buffered_chunks[0].estimated_size())
            yield self._buffered_chunks.pop(0)


def append_to_partitions(chunk: pl.DataFrame, partition_indices: pl.Series, partitions: Sequence[SpillBuffer]) -> None:
    """Append row i of `chunk` to `partitions[partition_indices[i]]`."""
    indexed_chunk = chunk.with_columns(partition=partition_indices)
    for (index,), subset in indexed_chunk.partition_by("partition", as_dict=True, include_key=False).items():
        partitions[int(index)].append(subset)
