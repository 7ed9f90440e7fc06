"""Decoding of files into UTF-8 blocks that end at record boundaries."""

import codecs
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

from tieframe.core.errors import InputError
from tieframe.ingest.batch import ReadContext
from tieframe.ingest.files import SourceFile
from tieframe.ingest.inference.text_encoding import detect_encoding, sample_legacy_words
from tieframe.ingest.side_outputs import FileEncoding, SideOutput, SideOutputBuffer

MAX_RECORD_BYTES = 64_000_000
"""The size limit of one record, which bounds the memory used on a file without record boundaries."""
DEFAULT_BLOCK_BYTES = 1 << 20
"""The read size where blocks do not become batches, and so need not scale with the memory limit."""

# ASCII text in UTF-16 is recognized by the NUL bytes at the start of a chunk.
_UTF16_SAMPLE_BYTES = 64
_MAX_NULS_IN_ASCII_SAMPLE = 4
# Encoding detection also sees the start of the next chunk, since a character may span both.
_LOOKAHEAD_BYTES = 4096


@dataclass(frozen=True)
class TextBlock:
    """Consecutive whole records of a file, in UTF-8 with LF line endings and no byte order mark."""

    file: SourceFile
    data: bytes
    start_line: int
    """The 1-based line number at which `data` starts."""


def iter_text_blocks(
    file: SourceFile,
    chunk_bytes: int,
    context: ReadContext,
    side_outputs: SideOutputBuffer,
    find_boundary: Callable[[bytes], int] = len,
    declared_encoding: str = "",
) -> Iterator[TextBlock]:
    """Yield the decoded content of `file` in blocks of whole records.

    Args:
        file: The file to decode.
        chunk_bytes: The read size, and so the approximate size of a block.
        context: Supplies --encoding. Without it or `declared_encoding`, the encoding is detected.
        side_outputs: Receives the encoding.
        find_boundary: Returns the offset at which the last complete record of its argument ends.
        declared_encoding: The encoding that the file declares. It takes precedence over --encoding.

    Raises:
        InputError: The file cannot be decoded, or a record exceeds `MAX_RECORD_BYTES`.
    """
    encoding = declared_encoding or context.options.encoding or ""
    decoder = None
    newline_decoder = io.IncrementalNewlineDecoder(None, translate=True)
    remainder = b""
    line_number = 1
    for chunk, next_chunk in pairwise(chain(file.iter_chunks(chunk_bytes), [b""])):
        is_last_chunk = not next_chunk
        # ASCII decodes identically in every encoding but UTF-16, so detection is deferred until other bytes occur.
        if not encoding and not _is_ascii_text(chunk):
            encoding = detect_encoding(chunk + next_chunk[:_LOOKAHEAD_BYTES])
        try:
            if encoding and not decoder:
                io.TextIOWrapper(io.BytesIO(), encoding)  # Raises LookupError for a binary codec, such as zlib.
                decoder = codecs.getincrementaldecoder(encoding)()
            text = decoder.decode(chunk, is_last_chunk) if decoder else chunk.decode()
            text = newline_decoder.decode(text, is_last_chunk)
        except (UnicodeError, LookupError) as error:
            error_offset = getattr(error, "start", 0)
            line_number += (remainder + chunk[:error_offset]).count(b"\n")
            hint = "Correct its encoding declaration" if declared_encoding else "Pass its encoding with --encoding"
            raise InputError(f"{file.name}, line {line_number}: the file is not {encoding} text. {hint}.") from error
        legacy_words = () if declared_encoding else sample_legacy_words(text, encoding or "utf-8")
        side_outputs.append(FileEncoding(file.name, encoding or "utf-8", legacy_words=legacy_words))
        data = remainder + text.replace("\ufeff", "").encode(errors="replace")
        boundary = len(data) if is_last_chunk else find_boundary(data)
        data, remainder = data[:boundary], data[boundary:]
        if data:
            yield TextBlock(file, data, line_number)
            line_number += data.count(b"\n")
        if len(remainder) > MAX_RECORD_BYTES:
            raise InputError(
                f"{file.name}, line {line_number}: this record exceeds the limit of {MAX_RECORD_BYTES // 10**6} MB. "
                "Check that the input is a text file."
            )


def _is_ascii_text(chunk: bytes) -> bool:
    """Return whether `chunk` is ASCII, and has too few NUL bytes to be UTF-16."""
    return chunk.isascii() and chunk.count(0, 0, _UTF16_SAMPLE_BYTES) <= _MAX_NULS_IN_ASCII_SAMPLE


def make_boundary_finder(delimiter: bytes) -> Callable[[bytes], int]:
    """Return a `find_boundary` function that splits after the first byte of the last `delimiter`."""
    return lambda data: data.rfind(delimiter) + 1


def read_full_text(file: SourceFile, context: ReadContext) -> tuple[str, list[SideOutput]]:
    """Return the decoded text of `file`, and the side outputs with its encoding."""
    side_outputs = SideOutputBuffer()
    text = b"".join(block.data for block in iter_text_blocks(file, DEFAULT_BLOCK_BYTES, context, side_outputs)).decode()
    return text, side_outputs.drain_outputs()
