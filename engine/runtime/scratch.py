"""Temporary files: the scratch directory of each process, and atomic file replacement.

A scratch directory is removed at exit or, if its process was killed, by the next process that uses the same parent.
"""

import shutil
import tempfile
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from tieframe.core.errors import ResourceError, ResultsError, translate_disk_full_error
from tieframe.core.paths import expand_user_path
from tieframe.runtime.cleanup import CleanupPhase, register_cleanup

_DIRECTORY_PREFIX = ".tieframe-scratch-"
_LOCK_FILE_NAME = "lock"
_MARKER_FILE_NAME = "claimed"
_MAX_NAME_SUFFIX_LENGTH = 50
"""A temporary name keeps only the end of the final name, to stay within the file system's length limit."""

_scratch_directories: dict[Path, tuple[Path, FileLock]] = {}
"""The scratch directory of this process and its lock, by parent directory."""
_pending_cleanup_paths: set[Path] = set()
_directories_lock = threading.Lock()


def allocate_path(parent_directory: Path | None, suffix: str = "") -> Path:
    """Return an unused path in this process's scratch directory, which is created on first use.

    If `parent_directory` is None, the scratch directory is in the system's temporary directory.
    """
    parent_directory = expand_user_path(parent_directory or tempfile.gettempdir()).absolute()
    with _directories_lock:
        if parent_directory not in _scratch_directories:
            _scratch_directories[parent_directory] = _create_locked_directory(parent_directory)
        directory, _ = _scratch_directories[parent_directory]
        return directory / f"{uuid.uuid4().hex}{suffix}"


def _create_locked_directory(parent_directory: Path) -> tuple[Path, FileLock]:
    """Create a scratch directory, and return it with the acquired lock that marks it as in use."""
    try:
        parent_directory.mkdir(parents=True, exist_ok=True)
        _remove_stale_directories(parent_directory)
        directory = Path(tempfile.mkdtemp(prefix=_DIRECTORY_PREFIX, dir=parent_directory))
        lock = FileLock(directory / _LOCK_FILE_NAME, thread_local=False)
        lock.acquire()
        (directory / _MARKER_FILE_NAME).touch()
    except OSError as error:
        raise ResourceError(
            f"{parent_directory}: cannot create spill files ({error.strerror}). "
            "Pass --scratch with a writable directory."
        ) from error
    return directory, lock


def _remove_stale_directories(parent_directory: Path) -> None:
    """Remove the scratch directories of dead processes.

    A process acquires its lock before it creates the marker file, so a marked directory with a free lock is stale.
    """
    for directory in parent_directory.glob(f"{_DIRECTORY_PREFIX}*"):
        try:
            if not (directory / _MARKER_FILE_NAME).exists():
                continue
            with FileLock(directory / _LOCK_FILE_NAME, timeout=0):
                pass
        except OSError:
            continue
        shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def remove_on_exit(path: Path) -> Iterator[None]:
    """Remove the file or directory at `path` when the block ends, or when the process receives a stop signal."""
    _pending_cleanup_paths.add(path)
    try:
        yield
    finally:
        _pending_cleanup_paths.discard(path)
        _remove_path(path)


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `path` if the block succeeds and removed otherwise."""
    if not path.absolute().parent.is_dir() or path.is_dir():
        raise ResultsError(f"{path}: cannot write to this path. Pass a file name in an existing directory.")
    temporary_path = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name[-_MAX_NAME_SUFFIX_LENGTH:]}")
    with translate_disk_full_error(), remove_on_exit(temporary_path):
        yield temporary_path
        temporary_path.replace(path)


def _remove_path(path: Path) -> None:
    """Remove a file or a directory tree, ignoring errors."""
    # After the rename, an interrupted thread can neither add files nor commit a partially deleted directory.
    with suppress(OSError):
        renamed_path = path.rename(path.with_name(f"{path.name}-removed"))
        if renamed_path.is_dir():
            shutil.rmtree(renamed_path)
        else:
            renamed_path.unlink()


def _remove_temporary_files() -> None:
    """Remove the unfinished outputs and the scratch directories of this process."""
    for path in list(_pending_cleanup_paths):
        _remove_path(path)
    while _scratch_directories:
        _, (directory, lock) = _scratch_directories.popitem()
        lock.release()
        _remove_path(directory)


register_cleanup(CleanupPhase.FILES, _remove_temporary_files)
