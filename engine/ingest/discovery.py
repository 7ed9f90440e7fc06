"""Expansion of an input argument to files: directories, globs, pipes and zip archives."""

import glob
import json
import os
import shutil
import sys
import zipfile
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePath

from tieframe.core.errors import InputError
from tieframe.ingest.files import SourceFile, escape_file_name
from tieframe.runtime.limits import ResourceLimits

_STDIN_ARGUMENT = "-"
_ZIP_SIGNATURE = b"PK\x03\x04"
_SEVEN_ZIP_SIGNATURE = b"7z\xbc\xaf"
# A zip archive with one of these members is an Office or OpenDocument file.
_DOCUMENT_MEMBERS = {"[Content_Types].xml", "mimetype", "xl/workbook.xml"}


def build_unique_path_names(paths: Sequence[PurePath]) -> list[str]:
    """Return the name of each path, with as many parent directories as it takes to distinguish it from the others.

    >>> build_unique_path_names([PurePath("/x/A/data.csv"), PurePath("/x/B/data.csv"), PurePath("/x/B/more.csv")])
    ['A/data.csv', 'B/data.csv', 'more.csv']
    """
    components_by_path = {path: PurePath(os.path.abspath(path)).parts for path in paths}  # noqa: PTH100
    names: dict[tuple[str, ...], str] = {}
    unnamed = set(components_by_path.values())
    depth = 1
    while unnamed:
        suffix_counts = Counter(components[-depth:] for components in unnamed)
        for components in unnamed:
            if suffix_counts[components[-depth:]] == 1:
                names[components] = PurePath(*components[-depth:]).as_posix()
        unnamed -= names.keys()
        depth += 1
    return [escape_file_name(names[components_by_path[path]]) for path in paths]


def discover_files(argument: str | os.PathLike[str], limits: ResourceLimits) -> list[SourceFile]:
    """Return the files that one argument denotes, in sorted order.

    In a directory, hidden files and tieframe's own results are skipped. A glob skips those results unless it matches
    nothing else.

    Raises:
        InputError: The argument matches no file, or an archive is unreadable.
    """
    path = Path(os.path.expanduser(argument))  # noqa: PTH111
    if str(argument) == _STDIN_ARGUMENT or path.is_fifo() or path.is_char_device():
        return _expand_archive(_copy_pipe_to_file(path, limits), None)
    if path.is_dir():
        children = sorted(
            child for child in path.rglob("*") if child.is_file() and not _is_hidden(child.relative_to(path))
        )
        if not children:
            raise InputError(f"{argument}: the directory has no files. Check the path.")
        return [file for child in _exclude_result_files(children) for file in _expand_archive(child, path)]
    if path.exists():
        return _expand_archive(path, None)
    matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not matches:
        raise InputError(f"{argument}: there is no such file or directory. Check the path.")
    return [file for match in _exclude_result_files(matches) or matches for file in discover_files(match, limits)]


def _exclude_result_files(paths: list[Path]) -> list[Path]:
    """Return `paths` without tieframe's run.json files, the files that they list, and damaged tables beside them."""
    result_paths: set[Path] = set()
    for manifest_path in {path.parent / "run.json" for path in paths}:
        directory = manifest_path.parent
        with suppress(OSError, ValueError, TypeError, KeyError):
            manifest = json.loads(manifest_path.read_bytes())
            if "format_version" in manifest:
                result_paths |= {manifest_path, *(directory / name for name in manifest["files"])}
                result_paths |= set(directory.glob("*.parquet.damaged-*"))
    return [path for path in paths if path not in result_paths]


def _copy_pipe_to_file(path: Path, limits: ResourceLimits) -> Path:
    """Copy a pipe or standard input to a scratch file, which can be read more than once, and return its path."""
    is_stdin = str(path) == _STDIN_ARGUMENT
    copy_path = limits.allocate_scratch_path() / ("stdin" if is_stdin else path.name)
    copy_path.parent.mkdir()
    with copy_path.open("wb") as copy, sys.stdin.buffer if is_stdin else path.open("rb") as pipe:
        shutil.copyfileobj(pipe, copy)
    return copy_path


def _is_hidden(relative_path: PurePath) -> bool:
    """Return whether a path is a dot file or metadata of Spark, macOS or Office."""
    if relative_path.name.startswith((".", "_", "~$")):
        return True
    if relative_path.parent.name in ("cur", "new"):
        return False  # The subdirectories of a Maildir start with a dot.
    return any(directory.startswith((".", "__MACOSX", "_delta", "_temp")) for directory in relative_path.parts[:-1])


def _expand_archive(path: Path, container_path: Path | None) -> list[SourceFile]:
    """Return the members of a zip archive, or else the file itself. In a directory, only `.zip` files are opened."""
    file = SourceFile(path, container_path=container_path)
    if container_path and path.suffix.lower() != ".zip":
        return [file]
    if file.head.startswith(_SEVEN_ZIP_SIGNATURE):
        raise InputError(f"{file.name}: 7z archives are not read. Extract it (7z x) and pass the directory.")
    if not file.head.startswith(_ZIP_SIGNATURE):
        return [file]
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except (OSError, EOFError, ValueError, NotImplementedError, zipfile.BadZipFile) as error:
        raise InputError(f"{file.name}: the archive is cut short or damaged. Get a new copy.") from error
    file.check_compression_ratio(sum(member.file_size for member in members), path.stat().st_size)
    member_names = sorted(
        member.filename for member in members if not member.is_dir() and not _is_hidden(PurePath(member.filename))
    )
    if _DOCUMENT_MEMBERS.intersection(member_names):
        return [file]
    if not member_names:
        raise InputError(f"{file.name}: the archive has no files.")
    if container_path is None and len(member_names) > 1:
        container_path = path
    return [SourceFile(path, name, container_path) for name in member_names]
