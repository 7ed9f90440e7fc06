"""The key file, which maps the pseudonyms of anonymous results to the original values. It is only ever extended."""

import codecs
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import polars as pl

from tieframe.core.command_options import AnonymizationOptions
from tieframe.core.errors import OptionError, format_first_line
from tieframe.core.paths import expand_user_path, is_same_file
from tieframe.model.anonymization import merge_anonymization_options
from tieframe.model.pseudonyms import KEY_SCHEMA, PseudonymRegistry, find_key_error, merge_keys
from tieframe.results.directory import is_results_directory
from tieframe.results.export import has_non_ascii_text, is_formula
from tieframe.runtime.scratch import replace_atomically

_CSV_HEADER = ",".join(KEY_SCHEMA).encode()
_MAX_HEADER_BYTES = 100
"""Enough for the header and a byte-order mark. It bounds the read from a file without line breaks."""
_CSV_BLOCK_BYTES = 2**26
"""The upper bound on the size of one row."""
_KEY_FILE_MODE = 0o600
"""Only its owner may read or write a key file."""
_ESCAPED_COLUMNS = ("original", "label")
_REGISTRY_LOCK = threading.RLock()


def validate_anonymization_options(options: AnonymizationOptions, output_directory: Path | None = None) -> None:
    """Raise `OptionError` before any long work if `options` conflict, or if the path or content of `key` is invalid."""
    merge_anonymization_options(options)
    if options.key is not None:
        path = expand_user_path(options.key)
        _validate_key_path(path, output_directory)
        _read_key(path)


@contextmanager
def open_registry(path: Path | None, registry: PseudonymRegistry) -> Iterator[PseudonymRegistry]:
    """Yield a registry that includes the key file `path`, if any, and write it back if the block succeeds.

    That is `registry` itself, unless it conflicts with the file. The file then takes precedence, in a new registry.
    """
    with _REGISTRY_LOCK:
        if path is None:
            yield registry
            return
        with _lock_and_read_key(path) as stored_key:
            if not registry.key.equals(stored_key):
                if find_key_error(pl.concat([stored_key, registry.key])):
                    registry = PseudonymRegistry()
                registry.key = merge_keys(stored_key, registry.key)
            merged_key = registry.key
            yield registry
            if registry.key is not merged_key:
                registry.key = merge_keys(registry.key)
            _write_key_if_changed(path, registry.key, stored_key)


def extend_key_file(path: Path, key: pl.DataFrame) -> None:
    """Add the entries of `key` to the key file `path`, which is created if necessary.

    Raises:
        OptionError: `path` is not valid for a key, or the stored key is damaged or conflicts with `key`.
    """
    with _lock_and_read_key(path) as stored_key:
        if conflict := find_key_error(pl.concat([stored_key, key])):
            raise OptionError(
                f"{path}: this key conflicts with these results (together, {conflict}). "
                "Pass another path, or compute the results with key= to reuse its pseudonyms."
            )
        _write_key_if_changed(path, merge_keys(stored_key, key), stored_key)


@contextmanager
def _lock_and_read_key(path: Path) -> Iterator[pl.DataFrame]:
    """Validate `path` and yield its key, under a lock that keeps concurrent runs from losing each other's entries."""
    _validate_key_path(path)
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            # The directory is locked because the file is replaced. Some network file systems do not support this.
            with suppress(OSError):
                descriptor = os.open(path.resolve().parent, os.O_RDONLY)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield _read_key(path)


def _read_key(path: Path) -> pl.DataFrame:
    """Return the key in the file `path`, or an empty key if there is no file. Raise `OptionError` if it is damaged."""
    if not path.exists():
        return pl.DataFrame(schema=KEY_SCHEMA)
    try:
        key = _parse_key_csv(path.read_bytes())
        cause = find_key_error(key)
    except ValueError as error:
        cause = format_first_line(error)
    if cause:
        raise OptionError(f"{path}: the key is damaged ({cause}). Restore it, or pass another path for new pseudonyms.")
    return key


def _parse_key_csv(content: bytes) -> pl.DataFrame:
    """Parse a key file and undo its formula escaping, or raise `ValueError`.

    Arrow parses it because Polars would accept a truncated row.
    """
    import pyarrow as pa
    from pyarrow import csv

    if content.count(b'"') % 2:
        raise ValueError("a quoted field is not closed")
    table = csv.read_csv(
        pa.BufferReader(content + b"\n"),
        read_options=csv.ReadOptions(use_threads=False, block_size=_CSV_BLOCK_BYTES),
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(
            column_types=dict.fromkeys(KEY_SCHEMA, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    key = pl.DataFrame(table)
    return key.with_columns(
        key[name].str.strip_prefix("'").zip_with(_needs_escaping(key[name]), key[name]) for name in _ESCAPED_COLUMNS
    )


def _needs_escaping(texts: pl.Series) -> pl.Series:
    """Return whether each text is a formula after any leading apostrophes. Escaping all of these is reversible."""
    return is_formula(texts.str.strip_chars_start("'"))


def _write_key_if_changed(path: Path, key: pl.DataFrame, stored_key: pl.DataFrame) -> None:
    """Replace the file `path` atomically and durably by `key`, unless it has that content and `_KEY_FILE_MODE`."""
    if path.exists() and path.stat().st_mode & 0o777 == _KEY_FILE_MODE and key.equals(stored_key):
        return
    escaped_key = key.with_columns(
        ("'" + key[name]).zip_with(_needs_escaping(key[name]), key[name]).alias(name) for name in _ESCAPED_COLUMNS
    )
    target_path = path.resolve()  # A symbolic link stays one.
    with replace_atomically(target_path) as temporary_path:
        temporary_path.touch(_KEY_FILE_MODE, exist_ok=False)
        with temporary_path.open("wb") as file:
            escaped_key.write_csv(file, include_bom=has_non_ascii_text(key))
            file.flush()
            os.fsync(file.fileno())
    with suppress(OSError):  # Not every system can synchronize a directory.
        descriptor = os.open(target_path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _validate_key_path(path: Path, output_directory: Path | None = None) -> None:
    """Check that a key can be written to `path` without being shared or overwriting another file.

    Args:
        path: The key file.
        output_directory: The directory to which the results will be saved, if it is known.

    Raises:
        OptionError: `path` is not a CSV file in a writable directory, is inside a results directory, or is an existing
            file that is not a key.
    """
    if path.suffix.lower() != ".csv":
        raise OptionError(f"{path}: the key is a CSV table. Pass a file name that ends in .csv.")
    # If `path` is a symbolic link, both its own ancestors and those of its target count.
    ancestors = {path.parent.resolve(), *path.parent.resolve().parents, *path.resolve().parents}
    is_in_output_directory = output_directory is not None and any(
        is_same_file(output_directory, ancestor) for ancestor in ancestors
    )
    if is_in_output_directory or any(map(is_results_directory, ancestors)):
        raise OptionError(
            f"{path}: the key would be inside a results directory, and be shared with it. Pass a path outside it."
        )
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise OptionError(f"{path}: the key's directory does not exist, or is not writable. Pass another path.")
    if os.path.lexists(path) and not _is_key_file(path):
        raise OptionError(f"{path}: this file is not a key, and its content would be lost. Pass another path.")


def _is_key_file(path: Path) -> bool:
    """Return whether `path` is a regular file that starts with the header of a key."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline(_MAX_HEADER_BYTES).removeprefix(codecs.BOM_UTF8).rstrip(b"\r\n") == _CSV_HEADER
