"""Detection of a text file's encoding, and the note that lets the user check a legacy one."""

import codecs
import re
from collections.abc import Mapping

import chardet
import numpy as np
import polars as pl

from tieframe.core.errors import quote_value
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics

# With any further code page in this list, chardet assigns some Western names, such as "André", to that code page.
# ISO-8859-1 decodes the five bytes that Windows-1252 leaves undefined.
_DETECTED_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "iso8859-1")
_MAX_ASCII_BYTE = 127
_LEADING_CONTEXT_BYTES = 200
_CODE_UNIT_ALIGNMENT = 4  # The sample must not start inside a code unit of UTF-16 or UTF-32.
_MAX_SAMPLE_WORDS = 1000
# A match starts only at the start of a word, which keeps the search linear in a long run of letters.
_NON_ASCII_WORD_PATTERN = re.compile(r"(?<![A-Za-z])[A-Za-z]*[^\x00-\x7f][A-Za-z\x80-\U0010ffff]{0,40}")


def detect_encoding(data: bytes) -> str:
    """Return chardet's encoding for `data`. It examines only a prefix, which starts near the first non-ASCII byte."""
    first_non_ascii_offset = int(np.argmax(np.frombuffer(data, np.uint8) > _MAX_ASCII_BYTE))
    aligned_offset = first_non_ascii_offset - first_non_ascii_offset % _CODE_UNIT_ALIGNMENT
    sample = data[max(aligned_offset - _LEADING_CONTEXT_BYTES, 0) :]
    detection = chardet.detect(sample, include_encodings=_DETECTED_ENCODINGS, prefer_superset=True, compat_names=False)
    return detection["encoding"] or "utf-8"


def sample_legacy_words(text: str, encoding: str) -> tuple[str, ...]:
    """Return the first words of `text` whose spelling depends on `encoding`, or none if that is a Unicode encoding."""
    if codecs.lookup(encoding).name.startswith("utf") or text.isascii():
        return ()
    matches = _NON_ASCII_WORD_PATTERN.finditer(text)
    return tuple(match[0] for _, match in zip(range(_MAX_SAMPLE_WORDS), matches, strict=False))


def report_legacy_encodings(
    encodings: Mapping[str, str],
    words_by_file: Mapping[str, tuple[str, ...]],
    nodes: pl.DataFrame,
    diagnostics: Diagnostics,
) -> None:
    """Add one note per legacy encoding, with a name as it was decoded, or else any decoded word of the file.

    Args:
        encodings: The encoding of each file, by file name.
        words_by_file: The result of `sample_legacy_words` for each file that has any.
        nodes: `node` and any `label` of each node.
        diagnostics: Receives the notes.
    """
    first_file_by_encoding = {encodings[file_name]: file_name for file_name in sorted(words_by_file, reverse=True)}
    for encoding, file_name in sorted(first_file_by_encoding.items()):
        words = words_by_file[file_name]
        names = nodes.get_column("label", default=nodes["node"]).cast(pl.String)
        example = names.filter(names.str.contains_any(list(words))).min() or words[0]
        diagnostics.add_warning(
            DiagnosticCode.LEGACY_ENCODING,
            f"{file_name} is read as {encoding}, which gives {quote_value(example)}. If that is misspelled, pass the "
            "file's encoding as --encoding, for example cp1250, cp1251, mac-roman, cp850 or shift-jis.",
        )
