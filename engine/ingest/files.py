"""Access to the decompressed content of an input file."""

import os
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePath
from typing import IO, Any

from xopen import xopen

from tieframe.core.errors import InputError, TieframeError, format_first_line
from tieframe.core.paths import is_utf8
from tieframe.runtime.limits import ResourceLimits

# Real logs compress 5 to 30 times. A file that exceeds both limits is treated as a decompression bomb.
MAX_COMPRESSION_RATIO = 200
EXPANSION_CHECK_MIN_BYTES = 100_000_000

_COMPRESSION_SUFFIXES = {".gz", ".bz2", ".xz", ".zst", ".zstd", ".zip"}
_CHUNK_BYTES = 1 << 20
# Format detection searches the head for signatures. It runs many regular expressions, so those get a shorter text.
_HEAD_BYTES = 1 << 17
_HEAD_TEXT_BYTES = 1 << 14
# A failed read discards its chunk, so the line of a damaged file is located with small reads.
_ERROR_LOCATION_CHUNK_BYTES = 1 << 12
_ZIP_ENCRYPTED_FLAG = 1


@dataclass
class ReadProgress:
    """How much of one file has been read, for the progress line."""

    bytes_read: float = 0
    """Counted in the file on disk, before decompression."""


@dataclass(frozen=True)
class SourceFile:
    """An input file, which may be compressed or a member of a zip archive."""

    path: Path
    archive_member: str | None = None
    """The name inside the zip archive at `path`."""
    container_path: Path | None = None
    """The directory or archive in which the file was found, or None if the user named it."""
    label: str | None = None
    """A name from `build_unique_path_names`, if another input has the same base name."""
    progress: ReadProgress = field(default_factory=ReadProgress, compare=False)

    @property
    def logical_path(self) -> PurePath:
        """The path, with any archive treated as a directory."""
        return self.path / self.archive_member if self.archive_member else self.path

    @property
    def name(self) -> str:
        """The name in messages and results."""
        return self.label or escape_file_name(self.logical_path.name)

    @property
    def suffix(self) -> str:
        """The last extension that does not denote compression, in lower case, or ""."""
        suffixes = reversed(PurePath(self.name.lower()).suffixes)
        return next((suffix for suffix in suffixes if suffix not in _COMPRESSION_SUFFIXES), "")

    @property
    def head(self) -> bytes:
        """The start of the decompressed content, cached until the file changes."""
        stat = self.path.stat()
        return _read_head(self, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino)

    def iter_chunks(self, size: int) -> Iterator[bytes]:
        """Return the decompressed content in chunks of `size` bytes. Raise `InputError` if the file is unreadable."""
        # A dry run over the start is cheap for a real file, and rejects a bomb before any of it is parsed.
        for _ in self._iter_chunks(_CHUNK_BYTES, max_compressed_bytes=_CHUNK_BYTES):
            pass
        return self._iter_chunks(size)

    def report_progress(self, done: int, total: int) -> None:
        """Set the fraction read to `done` / `total`, for a reader that does not use `iter_chunks`."""
        self.progress.bytes_read = self.path.stat().st_size * done / max(total, 1)

    def check_compression_ratio(self, size: int, compressed_size: int) -> None:
        """Raise `InputError` if `compressed_size` bytes that expand to `size` indicate a decompression bomb."""
        if size > max(EXPANSION_CHECK_MIN_BYTES, MAX_COMPRESSION_RATIO * compressed_size):
            raise InputError(
                f"{self.name}: it expands to over {MAX_COMPRESSION_RATIO} times its size, the limit for compressed "
                "input. If you trust it, decompress it first."
            )

    @contextmanager
    def materialize_file(self, limits: ResourceLimits) -> Iterator[Path]:
        """Provide a UTF-8 path to the decompressed content, for a library that seeks. It may be a temporary copy."""
        with self._open_streams() as (stream, raw_stream):
            is_uncompressed = stream is raw_stream
        if is_uncompressed and is_utf8(self.path.absolute()):
            yield self.path
            return
        copy_path = limits.allocate_scratch_path()
        try:
            with copy_path.open("wb") as copy:
                copy.writelines(self.iter_chunks(_CHUNK_BYTES))
            yield copy_path
        finally:
            copy_path.unlink(missing_ok=True)

    def _iter_chunks(self, size: int, max_compressed_bytes: int = sys.maxsize) -> Iterator[bytes]:
        """Yield the content in chunks of `size` bytes, until more than `max_compressed_bytes` are read from disk."""
        decompressed_bytes = compressed_bytes = 0
        with self._open_streams() as (stream, raw_stream):
            start_offset = raw_stream.tell() if self.archive_member else 0
            while compressed_bytes <= max_compressed_bytes and (chunk := stream.read(size)):
                decompressed_bytes += len(chunk)
                compressed_bytes = abs(raw_stream.tell() - start_offset)
                self.check_compression_ratio(decompressed_bytes, compressed_bytes)
                self.progress.bytes_read = compressed_bytes
                yield chunk

    @contextmanager
    def _open_streams(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """Open the decompressed stream and the underlying file, and convert their errors to `InputError`."""
        try:
            with ExitStack() as stack:
                named_stream = stack.enter_context(self.path.open("rb"))
                # xopen prefers a file's extension to its content, so it gets a stream without a name.
                raw_stream = stack.enter_context(os.fdopen(named_stream.fileno(), "rb", closefd=False))
                stream: Any = raw_stream
                if self.archive_member:
                    archive = stack.enter_context(zipfile.ZipFile(stream))
                    if archive.getinfo(self.archive_member).flag_bits & _ZIP_ENCRYPTED_FLAG:
                        raise InputError(f"{self.path.name}: the archive has a password. Extract it first.")
                    stream = stack.enter_context(archive.open(self.archive_member))
                yield stack.enter_context(xopen(stream, "rb", threads=0)), raw_stream
        except (TieframeError, MemoryError):
            raise
        except Exception as error:  # Each decompressor has its own exception types.
            raise self._build_read_error(error) from error

    def _build_read_error(self, error: Exception) -> InputError:
        """Return the error for a failed read: the system's message, or else the line at which decompression fails."""
        if isinstance(error, OSError) and error.strerror:
            return InputError(f"{self.logical_path}: {error.strerror.lower()}.")
        line_count = 0
        with suppress(Exception), xopen(self.path, "rb", threads=0) as stream:
            while chunk := stream.read(_ERROR_LOCATION_CHUNK_BYTES):
                line_count += chunk.count(b"\n")
        location = self.name if self.archive_member else f"{self.name}, near line {line_count + 1}"
        return InputError(f"{location}: the file is cut short or damaged ({format_first_line(error)}). Get a new copy.")


@lru_cache(maxsize=4)
def _read_head(file: SourceFile, *stat_fields: int) -> bytes:
    """Read the start of `file`. `stat_fields` only key the cache, so that a changed file is read again."""
    with file._open_streams() as (stream, _):
        return stream.read(_HEAD_BYTES)


def read_head_text(file: SourceFile) -> str:
    """Return the start of `file` as text whose ASCII is correct in any encoding, which suffices to detect a format."""
    return file.head[:_HEAD_TEXT_BYTES].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe").decode("latin-1")


def escape_file_name(name: str) -> str:
    """Return `name` with any bytes that are not valid UTF-8 as backslash escapes."""
    return os.fsencode(name).decode(errors="backslashreplace")
