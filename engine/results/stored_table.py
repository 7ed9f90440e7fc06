"""A Parquet table in an opened results directory."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tieframe.core.errors import ResultsError, format_first_line
from tieframe.results.directory import PARQUET_READ_ERRORS
from tieframe.runtime.chunked_table import ChunkedTable


class _FileSignature(NamedTuple):
    """The file metadata that changes when a file is replaced or edited."""

    inode: int
    size: int
    modified_ns: int


class StoredTable(ChunkedTable):
    """A table that is read from its file on demand, and raises `ResultsError` if the file changed since it was opened.

    Args:
        path: The Parquet file.
        expected_size: The file's size in bytes according to the manifest, or None if the manifest lacks it.
        batch_size: The number of rows per chunk.
    """

    def __init__(self, path: Path, expected_size: int | None, batch_size: int) -> None:
        self.path = path
        self._expected_size = expected_size
        self._batch_size = batch_size
        self._file_signature = _get_file_signature(path)

    def check_unmodified(self) -> None:
        """Raise `ResultsError` if the file was replaced since it was opened, is missing, or has the wrong size."""
        if _get_file_signature(self.path) != self._file_signature:
            raise ResultsError(f"{self.path.parent}: another run replaced these results. Open the directory again.")
        if self._file_signature is None:
            raise ResultsError(f"{self.path}: this table is missing. Run the command that wrote it again.")
        if self._file_signature.size != self._expected_size:
            raise self.build_corruption_error(OSError("its size has changed"))

    def build_corruption_error(self, cause: BaseException) -> ResultsError:
        """Return the error for an unreadable file, which quotes the first line of `cause`."""
        return ResultsError(
            f"{self.path}: this table is damaged or was edited ({format_first_line(cause)}). "
            "Move it away if you need it, and run the command that wrote it again."
        )

    def _read_slice(self, row_range: slice | None) -> pl.DataFrame:
        """Read a range of rows, or all rows for None, and check the file both before and after."""
        self.check_unmodified()
        try:
            scan = pl.scan_parquet(self.path, glob=False, hive_partitioning=False)
            return (scan if row_range is None else scan[row_range]).collect()
        except PARQUET_READ_ERRORS as error:
            raise self.build_corruption_error(error) from error
        finally:
            self.check_unmodified()

    def collect(self) -> pl.DataFrame:
        """Read the complete table."""
        return self._read_slice(None)

    def __iter__(self) -> Iterator[pl.DataFrame]:
        start = 0
        while True:
            chunk = self._read_slice(slice(start, start + self._batch_size))
            if chunk.is_empty() and start > 0:  # An empty table still yields one chunk, which carries its schema.
                return
            yield chunk
            start += self._batch_size


def _get_file_signature(path: Path) -> _FileSignature | None:
    """Return the current signature of a file, or None if it does not exist."""
    if not path.exists():
        return None
    status = path.stat()
    return _FileSignature(status.st_ino, status.st_size, status.st_mtime_ns)
