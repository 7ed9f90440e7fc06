"""Streaming XML parsing, one record at a time, with DTDs, external entities and network access disabled."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from html.entities import html5
from typing import Any

from tieframe.core.errors import InputError
from tieframe.ingest.batch import ReadContext
from tieframe.ingest.files import SourceFile
from tieframe.ingest.inference.format import detect_root_tag
from tieframe.ingest.readers.parsing.text import (
    DEFAULT_BLOCK_BYTES,
    MAX_RECORD_BYTES,
    iter_text_blocks,
    make_boundary_finder,
)
from tieframe.ingest.side_outputs import SideOutputBuffer

# Small enough that the tree built from one chunk stays in the CPU cache.
_CHUNK_BYTES = 1 << 15
# Any entity declaration, except one whose value is a single character reference.
_CUSTOM_ENTITY_PATTERN = re.compile(rb'<!ENTITY\s+(?!\S+\s+"&#\w+;"\s*>)')
# Named entities other than XML's own, and the control characters that dumps hold although XML forbids them.
_INVALID_REFERENCE_PATTERN = re.compile(
    rb"&(?![lg]t;|quot;|#xA;|amp;|apos;)([A-Za-z]\w{0,31};|#x0*1?[0-9A-Fa-f];|#0*(?:[12]?\d|3[01]);)"
)


@cache
def _repair_reference(reference: bytes) -> bytes:
    """Return valid XML for `reference`, which excludes its "&".

    A control character becomes a space, an HTML entity becomes numeric references, and any other is unchanged.
    """
    if reference.startswith(b"#"):
        return b" "
    characters = html5.get(reference.decode())
    if not characters:
        return b"&" + reference
    return "".join(f"&#{ord(character)};" for character in characters).encode()


def _iter_repaired_chunks(file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[bytes]:
    """Yield `file` as UTF-8 chunks with invalid references repaired. Raise `InputError` if it declares an entity."""
    # A declaration encoded in UTF-16 does not match. This is intended: an editor that converts a file to UTF-16 does
    # not update the declaration.
    declaration = re.match(rb"""<\?xml[^>]*encoding\s*=\s*["']((?!(?i:utf-?16))[\w.-]+)""", file.head)
    declared_encoding = declaration[1].decode() if declaration else ""
    find_boundary = make_boundary_finder(b">")
    for block in iter_text_blocks(file, DEFAULT_BLOCK_BYTES, context, side_outputs, find_boundary, declared_encoding):
        if block.start_line == 1 and (entity := _CUSTOM_ENTITY_PATTERN.search(block.data)):
            line_number = block.data.count(b"\n", 0, entity.start()) + 1
            raise InputError(
                f"{file.name}, line {line_number}: it declares an entity, and custom entities are not expanded. "
                "Remove the declaration and replace each reference with its text."
            )
        data = _INVALID_REFERENCE_PATTERN.sub(lambda match: _repair_reference(match[1]), block.data)
        yield from (data[start : start + _CHUNK_BYTES] for start in range(0, len(data), _CHUNK_BYTES))


def iter_xml_records(
    file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer, *tags: str
) -> Iterator[Any]:
    """Yield each element that has one of `tags`. An element is freed soon after the next one is requested.

    Raises:
        InputError: The XML is malformed, uses a custom entity, or has a record that exceeds `MAX_RECORD_BYTES`.
    """
    parser = _create_parser("start", detect_root_tag(file) or None)
    root = None
    pending_bytes = 0
    with _translate_syntax_error(file):
        for chunk in _iter_repaired_chunks(file, context, side_outputs):
            parser.feed(chunk)
            _reject_undeclared_entity(parser, file)
            for _, element in parser.read_events():
                if root is None:
                    root = element
            # Every child of the root is complete, except possibly the last.
            if root is not None and len(root) > 1:
                yield from _iter_matching_elements(root[:-1], tags)
                del root[:-1]
                pending_bytes = 0
            else:
                pending_bytes += len(chunk)
            if pending_bytes > MAX_RECORD_BYTES:
                raise _build_size_error(file, root[0].sourceline if root is not None and len(root) else 1)
        yield from _iter_matching_elements(parser.close(), tags)


def iter_xml_elements(
    file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer, *tags: str
) -> Iterator[Any]:
    """Yield each element that has one of `tags`, at any depth and in any namespace, once it is complete.

    An element is freed when the next one is requested. Errors are those of `iter_xml_records`.
    """
    parser = _create_parser("end", [f"{{*}}{tag}" for tag in tags])
    line_number = 1
    pending_bytes = 0
    with _translate_syntax_error(file):
        for chunk in _iter_repaired_chunks(file, context, side_outputs):
            parser.feed(chunk)
            _reject_undeclared_entity(parser, file)
            pending_bytes += len(chunk)
            for _, element in parser.read_events():
                yield element
                line_number = element.sourceline
                pending_bytes = 0
                element.clear()
                while element.getparent() is not None and element.getprevious() is not None:
                    del element.getparent()[0]
            if pending_bytes > MAX_RECORD_BYTES:
                raise _build_size_error(file, line_number)
        parser.close()


def get_local_tag(element: Any) -> str:
    """Return the tag of `element` without its namespace."""
    return str(element.tag).rpartition("}")[2]


def _create_parser(event: str, tags: str | list[str] | None) -> Any:
    """Return a pull parser that reports `event` for `tags`, and neither resolves entities nor uses the network."""
    from lxml import etree

    safety_options: dict[str, Any] = {
        "resolve_entities": False,
        "no_network": True,
        "remove_comments": True,
        "remove_pis": True,
    }
    events: Any = (event,)
    return etree.XMLPullParser(events=events, tag=tags, encoding="utf-8", **safety_options)


@contextmanager
def _translate_syntax_error(file: SourceFile) -> Iterator[None]:
    """Convert lxml's syntax error to an `InputError` with its line."""
    from lxml import etree

    try:
        yield
    except etree.XMLSyntaxError as error:
        cause = re.sub(r",? line \d+.*", "", error.msg.splitlines()[0])
        raise InputError(
            f"{file.name}, line {error.lineno}: this is not well-formed XML ({cause}). "
            "Check whether the file is truncated."
        ) from error


def _build_size_error(file: SourceFile, line_number: int) -> InputError:
    """Return the error for a record that exceeds `MAX_RECORD_BYTES`."""
    return InputError(
        f"{file.name}, line {line_number}: this record exceeds the limit of {MAX_RECORD_BYTES // 10**6} MB. "
        "Check for a missing end tag."
    )


def _iter_matching_elements(children: Iterable[Any], tags: tuple[str, ...]) -> Iterator[Any]:
    """Yield each of `children` that has one of `tags`, and the matching descendants of the other children."""
    for child in children:
        if child.tag in tags:
            yield child
        else:
            yield from child.iter(*tags)


def _reject_undeclared_entity(parser: Any, file: SourceFile) -> None:
    """Raise `InputError` if `parser` has logged a reference to an undeclared entity."""
    for entry in parser.feed_error_log:
        if "UNDECLARED_ENTITY" in entry.type_name:
            raise InputError(f"{file.name}, line {entry.line}: {entry.message}. Replace it with its character.")


def get_element_text(element: Any) -> str | None:
    """Return the text of `element` and its descendants without markup, or None if there is no element."""
    if element is None:
        return None
    text: str | None = "".join(element.itertext()) if len(element) else element.text
    return text
