"""Paths that users pass, and the guard that keeps a run's inputs from being overwritten."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tieframe.core.errors import OptionError, ResultsError


def is_utf8(text: object) -> bool:
    """Return whether `str(text)` is valid UTF-8. Python holds other bytes of a path or argument as lone surrogates."""
    return str(text).encode(errors="replace").decode() == str(text)


def _expand_home(path: str | os.PathLike[str]) -> Path:
    """Expand a leading `~`. Unlike `Path.expanduser`, this accepts a file name such as `~draft`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def expand_user_path(user_path: str | os.PathLike[str]) -> Path:
    """Return `user_path` with `~` expanded.

    Raises:
        OptionError: If the absolute path is not valid UTF-8, as Polars and DuckDB cannot open it.
    """
    path = _expand_home(user_path)
    if not is_utf8(path.absolute()):
        raise OptionError(f"{path.absolute()}: this path is not valid UTF-8. Rename it, or choose another.")
    return path


def hash_file(path: Path) -> str:
    """Return the hexadecimal SHA-256 of the file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_path(path: Path) -> str:
    """Return the hexadecimal SHA-256 of the resolved path, which identifies a location without revealing it."""
    return hashlib.sha256(os.fsencode(_restore_case(Path(os.path.realpath(path))))).hexdigest()


def _restore_case(path: Path) -> Path:
    """Return the absolute `path` as its directories spell it, which may differ on a disk that ignores case."""
    if path.parent == path:
        return path
    parent = _restore_case(path.parent)
    with suppress(OSError):
        if path.name.swapcase() != path.name and path.samefile(path.with_name(path.name.swapcase())):
            entries = (entry for entry in parent.iterdir() if entry.name.casefold() == path.name.casefold())
            return min(entries, default=parent / path.name)
    return parent / path.name


@dataclass(frozen=True)
class InputFile:
    """A file that a run read."""

    path: Path
    name: str
    """The name that results show for it."""
    stat_at_read: os.stat_result

    def is_unchanged(self) -> bool:
        """Return whether the file still has the size and modification time that it had when it was read."""
        if not self.path.exists():
            return False
        stat = self.path.stat()
        return (stat.st_size, stat.st_mtime_ns) == (self.stat_at_read.st_size, self.stat_at_read.st_mtime_ns)

    def compute_fingerprint(self) -> dict[str, Any]:
        """Return its entry in `run.json`: `name`, `bytes`, `sha256` (None if it has changed) and `path_sha256`."""
        return {
            "name": self.name,
            "bytes": self.stat_at_read.st_size,
            "sha256": hash_file(self.path) if self.is_unchanged() else None,
            "path_sha256": hash_path(self.path),
        }


def is_same_file(path: Path, other_path: Path) -> bool:
    """Return whether both paths name one file, which they may do in different case or through links."""
    try:
        return path.samefile(other_path)
    except OSError:
        return os.path.realpath(path) == os.path.realpath(other_path)


def check_not_same_file(path: Path, input_files: Iterable[InputFile]) -> None:
    """Raise `ResultsError` if writing to `path` would replace one of `input_files`."""
    if any(is_same_file(path, file.path) for file in input_files):
        raise _build_input_overwrite_error(path)


def _build_input_overwrite_error(path: Path) -> ResultsError:
    """Return the error for an output `path` that is an input."""
    return ResultsError(f"{path}: this is an input of the run, and would be lost. Choose another path.")


def find_existing_files(option_values: Iterable[object]) -> list[InputFile]:
    """Return those of `option_values` that are paths of existing files."""
    paths = (_expand_home(value) for value in option_values if isinstance(value, str | os.PathLike))
    # Path.is_file raises for a value that is too long to be a file name, such as a list of stop words.
    return [InputFile(path.absolute(), path.name, path.stat()) for path in paths if os.path.isfile(path)]  # noqa: PTH113


def check_not_input_file(path: Path, fingerprints: Iterable[Mapping[str, Any]], *, match_content: bool = False) -> None:
    """Raise `ResultsError` if writing to `path` would replace an input that stored results describe.

    Args:
        path: The file that is about to be written.
        fingerprints: The inputs, as `InputFile.compute_fingerprint` describes them.
        match_content: Whether to also recognize a moved input by its content. A fingerprint without `sha256`, as in
            anonymous results, then matches by size alone.
    """
    if not path.is_file():
        return
    path_hash = hash_path(path)
    for fingerprint in fingerprints:
        if fingerprint.get("path_sha256") == path_hash or (match_content and _has_same_content(path, fingerprint)):
            raise _build_input_overwrite_error(path)


def _has_same_content(path: Path, fingerprint: Mapping[str, Any]) -> bool:
    """Return whether the file has the size of `fingerprint`, and its digest if it has one."""
    if fingerprint.get("bytes") != path.stat().st_size:
        return False
    return "sha256" not in fingerprint or fingerprint["sha256"] == hash_file(path)
