"""Atomic writes to a results directory, which always holds one complete run. Untracked files are never modified.

A run is written to a staging directory inside the results directory, and committed by renaming it. The files are then
moved to their final paths. If the writer dies during that step, the next process that takes the lock completes it.

The manifest, `run.json`, tracks each file under `files` with its checksum: `{"bytes": ..., "sha256": ...}`.
"""

import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl
from filelock import FileLock

from tieframe.core.errors import ResultsError, translate_disk_full_error
from tieframe.core.paths import check_not_input_file, hash_file
from tieframe.runtime import scratch
from tieframe.runtime.executor import map_shards
from tieframe.runtime.limits import ResourceLimits

FORMAT_VERSION = 3
MANIFEST_FILENAME = "run.json"
PARQUET_READ_ERRORS = (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException)
"""The exceptions that Polars raises for a corrupt Parquet file."""

_INTERNAL_PREFIX = ".tieframe"
_LOCK_FILENAME = f"{_INTERNAL_PREFIX}.lock"
_STAGING_PREFIX = f"{_INTERNAL_PREFIX}-staging"
_COMMITTED_DIRECTORY = f"{_INTERNAL_PREFIX}-committed"
_OUTDATED_FILENAME = ".outdated.json"
"""Lists the checksums of the previous run's files that the commit deletes."""
_BYTES_PER_ROW = 1000
"""The estimated memory per row of a table that is being written, including its ids and text."""

FileWriters: TypeAlias = Mapping[str, Callable[[Path], object]]
"""For each file name, a function that writes the file to the path it is passed."""
_Checksum: TypeAlias = dict[str, Any]


@contextmanager
def lock_directory(directory: Path, *, for_writing: bool = False) -> Iterator[None]:
    """Lock `directory`, complete any interrupted commit and remove abandoned staging directories.

    The operating system releases the lock if the process dies. A reader of a read-only directory proceeds without it,
    because no process can be writing there.

    Raises:
        ResultsError: The lock is required and cannot be created.
    """
    lock_path = directory / _LOCK_FILENAME
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(lock_path))
        except OSError as error:
            if for_writing or (directory / _COMMITTED_DIRECTORY).exists():
                raise ResultsError(f"{lock_path}: the file cannot be locked ({error.strerror}). Remove it.") from error
        else:
            _finish_commit(directory)
            for staging_directory in directory.glob(f"{_STAGING_PREFIX}*"):
                shutil.rmtree(staging_directory, ignore_errors=True)
        yield


def is_results_directory(directory: Path) -> bool:
    """Return whether a run has been written to `directory`, or has started writing there."""
    return any((directory / name).exists() for name in (MANIFEST_FILENAME, _COMMITTED_DIRECTORY, _LOCK_FILENAME))


def read_manifest(directory: Path) -> dict[str, Any] | None:
    """Return the content of the directory's `run.json`, or None if the file does not exist.

    Raises:
        ResultsError: The file has a newer format version, is malformed, or tracks a path outside `directory`.
    """
    path = directory / MANIFEST_FILENAME
    try:
        manifest: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = manifest["format_version"] > FORMAT_VERSION
        if not is_newer:
            _validate_file_entries(manifest["files"])
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise ResultsError(
            f"{path}: tieframe did not write this file, or it is damaged. Choose another directory."
        ) from error
    if is_newer:
        raise ResultsError(
            f"{directory}: a newer tieframe wrote this directory (format version {manifest['format_version']}; this "
            f"version reads up to {FORMAT_VERSION}). Upgrade tieframe."
        )
    return manifest


def _validate_file_entries(checksums: Mapping[str, _Checksum]) -> None:
    """Raise `ValueError` unless every entry is a bare file name with a digest."""
    for name, checksum in checksums.items():
        if Path(name).name != name or "sha256" not in checksum:
            raise ValueError(f"invalid entry {name!r} in files")


def _read_tracked_checksums(directory: Path) -> dict[str, _Checksum]:
    """Return the checksums in the directory's manifest by file name. They are empty if there is no manifest."""
    manifest = read_manifest(directory)
    return manifest["files"] if manifest else {}


def check_writable(directory: Path, *, is_anonymous: bool = False) -> None:
    """Check before a run starts that its results can be saved to `directory`, which need not exist yet.

    Raises:
        ResultsError: The path is a file or is not writable, its manifest is invalid, or anonymous results would be
            stored next to untracked files.
    """
    existing_path = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not existing_path.is_dir():
        raise ResultsError(f"{existing_path}: this is a file, and results need a directory. Pass another path to -o.")
    if not os.access(existing_path, os.W_OK):
        raise ResultsError(f"{existing_path}: there is no permission to write here. Pass another directory to -o.")
    tracked_checksums = _read_tracked_checksums(directory)
    if is_anonymous and directory.exists():
        _check_no_untracked_files(directory, tracked_checksums)


def _check_no_untracked_files(directory: Path, tracked_checksums: Mapping[str, _Checksum]) -> None:
    """Raise `ResultsError` if `directory` has a file that a new run would neither replace nor delete.

    A directory of anonymous results is shared as a whole, so any such file could disclose names.
    """
    for path in sorted(directory.iterdir()):
        if path.name == MANIFEST_FILENAME or path.name.startswith(_INTERNAL_PREFIX):
            continue
        if path.name not in tracked_checksums or not _has_matching_checksum(path, tracked_checksums[path.name]):
            raise ResultsError(
                f"{path}: this would stay beside the anonymous results, and may contain real names. "
                "Move it, or choose an empty directory."
            )


def commit_files(
    directory: Path, writers: FileWriters, manifest: dict[str, Any], limits: ResourceLimits, *, append: bool = False
) -> None:
    """Write files and their manifest to `directory` atomically.

    Args:
        directory: The results directory. It is created if necessary.
        writers: The files to write.
        manifest: The content of `run.json`. Its `files` are filled in here.
        limits: Bounds the number of files that are written concurrently.
        append: Whether to add the files to the stored run that `manifest` was read from, instead of replacing the run.

    Raises:
        ResultsError: An untracked or edited file would be overwritten, or the run to append to has been replaced.
    """
    is_anonymous = manifest.get("anonymous", False) and not append
    check_writable(directory)
    with translate_disk_full_error():
        directory.mkdir(parents=True, exist_ok=True)
        with lock_directory(directory, for_writing=True):
            tracked_checksums = _read_tracked_checksums(directory)
            if is_anonymous:
                _check_no_untracked_files(directory, tracked_checksums)
            if append and select_table_checksums(tracked_checksums) != select_table_checksums(manifest["files"]):
                raise ResultsError(f"{directory}: another run replaced these results meanwhile. Run the command again.")

            replaceable = {
                name: checksum
                for name, checksum in tracked_checksums.items()
                if (not append or name in writers) and _has_matching_checksum(directory / name, checksum)
            }
            for name in {*replaceable, *writers}:
                check_not_input_file(directory / name, get_input_fingerprints(manifest), match_content=is_anonymous)
            conflicts = [name for name in writers if name not in replaceable and os.path.lexists(directory / name)]
            for name in conflicts:
                _check_is_corrupt_table(directory / name, is_in_manifest=name in tracked_checksums)

            # The name is unique because a writer thread can outlive a failure, and must not reach the next run's files.
            staging_directory = directory / f"{_STAGING_PREFIX}-{_generate_suffix()}"
            with scratch.remove_on_exit(staging_directory):
                retained = tracked_checksums if append else {}
                _stage_files(staging_directory, writers, manifest | {"files": retained}, limits)
                outdated = {name: checksum for name, checksum in replaceable.items() if name not in writers}
                _write_json(staging_directory / _OUTDATED_FILENAME, outdated)
                for name in conflicts:
                    (directory / name).rename(directory / f"{name}.damaged-{_generate_suffix()}")
                staging_directory.rename(directory / _COMMITTED_DIRECTORY)
            _finish_commit(directory)


def _generate_suffix() -> str:
    """Return eight random hexadecimal digits that make a file name unique."""
    return uuid.uuid4().hex[:8]


def get_input_fingerprints(manifest: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the fingerprints of all files that the run read: its `inputs`, then its `other_inputs`."""
    return [*manifest["inputs"], *manifest.get("other_inputs", [])]


def _check_is_corrupt_table(path: Path, *, is_in_manifest: bool) -> None:
    """Raise `ResultsError` unless `path` is a tracked table that is unreadable, and may therefore be renamed.

    Any other conflicting file may be the user's own work.
    """
    if is_in_manifest and path.suffix == ".parquet" and path.is_file():
        try:
            for _ in pl.scan_parquet(path, glob=False, hive_partitioning=False).collect_batches():
                pass
        except PARQUET_READ_ERRORS:
            return
    cause = "it was changed after tieframe wrote it" if is_in_manifest else "tieframe did not write this file"
    raise ResultsError(f"{path}: {cause}. Move it, or choose another directory.")


def select_table_checksums(checksums: Mapping[str, _Checksum]) -> dict[str, _Checksum]:
    """Return the entries of a manifest's `files` that are Parquet tables."""
    return {name: checksum for name, checksum in checksums.items() if name.endswith(".parquet")}


def _stage_files(
    staging_directory: Path, writers: FileWriters, manifest: dict[str, Any], limits: ResourceLimits
) -> None:
    """Create `staging_directory`, and write the files and a manifest that includes their checksums to it."""

    def write_file(directory: Path, name: str) -> _Checksum:
        """Write one file durably and return its checksum."""
        writers[name](directory / name)
        _fsync_file(directory / name)
        return _compute_checksum(directory / name)

    staging_directory.mkdir()
    task_bytes = _BYTES_PER_ROW * limits.batch_rows
    checksums = map_shards(limits.to_task_limits(), write_file, staging_directory, list(writers), task_bytes=task_bytes)
    files = manifest["files"] | dict(zip(writers, checksums, strict=True))
    _write_json(staging_directory / MANIFEST_FILENAME, manifest | {"files": files})


def _finish_commit(directory: Path) -> None:
    """Delete the outdated files and move the committed files to their final paths, if a commit is pending.

    Every step is idempotent. `run.json` is deleted first and moved last, so it never describes a mix of two runs.
    """
    committed_directory = directory / _COMMITTED_DIRECTORY
    if not committed_directory.exists():
        return
    if (committed_directory / MANIFEST_FILENAME).exists():
        (directory / MANIFEST_FILENAME).unlink(missing_ok=True)
        outdated = json.loads((committed_directory / _OUTDATED_FILENAME).read_bytes())
        for name, checksum in outdated.items():
            if Path(name).name == name and _has_matching_checksum(directory / name, checksum):
                (directory / name).unlink()
        for file in sorted(committed_directory.iterdir(), key=lambda path: path.name == MANIFEST_FILENAME):
            if file.name != _OUTDATED_FILENAME:
                file.replace(directory / file.name)
    shutil.rmtree(committed_directory)


def _compute_checksum(path: Path) -> _Checksum:
    """Return the size and SHA-256 of a file, as the manifest stores them."""
    return {"bytes": path.stat().st_size, "sha256": hash_file(path)}


def _has_matching_checksum(path: Path, checksum: _Checksum) -> bool:
    """Return whether the file exists and is unchanged since `checksum` was computed."""
    return path.is_file() and path.stat().st_size == checksum.get("bytes") and _compute_checksum(path) == checksum


def _write_json(path: Path, content: object) -> None:
    """Write `content` as indented JSON and flush it to disk."""
    path.write_text(json.dumps(content, indent=2, allow_nan=False, default=str) + "\n", encoding="utf-8")
    _fsync_file(path)


def _fsync_file(path: Path) -> None:
    """Flush a file's content to disk."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
