"""The exceptions that users are meant to see, and helpers that format their messages."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

_MAX_QUOTED_LENGTH = 80
_MAX_CAUSE_LENGTH = 300
_DISK_FULL_PATTERN = re.compile(r"No space left|not enough space|quota exceeded|File too large")


class TieframeError(ValueError):
    """Base class of all user-facing errors. The message is one line with the location, the cause and the remedy."""


class InputError(TieframeError):
    """An input file or table is missing, malformed, ambiguous, or lacks what a method requires."""


class OptionError(TieframeError):
    """An option, argument or query is unknown, out of range, or conflicts with another."""


class ResourceError(TieframeError):
    """The work exceeds the available memory, disk space or time, or a worker or cluster failed."""


class ResultsError(TieframeError):
    """A results directory or an exported file cannot be read or safely written."""


def quote_value(value: object) -> str:
    """Return `value` in double quotes, on one line and truncated to 80 characters."""
    text = " ".join(str(value).split())
    # A control character, such as one of a wrongly decoded file, is shown as its escape sequence.
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\xad]", lambda match: ascii(match[0])[1:-1], text)
    if len(text) > _MAX_QUOTED_LENGTH:
        text = text[: _MAX_QUOTED_LENGTH - len("...")] + "..."
    return f'"{text}"'


def format_first_line(error: BaseException) -> str:
    """Return the first line of a library's error message, or the exception's type name if the message is empty."""
    lines = str(error).strip().splitlines()
    return lines[0][:_MAX_CAUSE_LENGTH] if lines else type(error).__name__


def suggest_names(unknown_name: str, known_names: Iterable[str]) -> str:
    """Return a " Did you mean ...?" sentence with up to three close matches, or "" if there is none."""
    names_by_key = {name.casefold(): name for name in known_names}
    close_keys = get_close_matches(unknown_name.casefold(), names_by_key, n=3)
    if not close_keys:
        return ""
    return f" Did you mean {' or '.join(quote_value(names_by_key[key]) for key in close_keys)}?"


@contextmanager
def translate_disk_full_error() -> Iterator[None]:
    """Convert any library's disk-full exception into a `ResourceError`.

    Python, Polars, Arrow and DuckDB raise different types with no common code, but all quote the system's message.
    """
    try:
        yield
    except Exception as error:
        if not _DISK_FULL_PATTERN.search(f"{error} {error.__cause__}"):
            raise
        raise ResourceError(
            "the disk is full. Earlier results are unchanged. Free some space, or pass another -o or --scratch."
        ) from error
