"""Conversion of the text of R's `write.table` to CSV with spaces as separators."""

import re
from dataclasses import replace

from tieframe.ingest.readers.parsing.text import TextBlock

_HEADER_PATTERN = re.compile(rb'(?:"[^"\n]*" )+"[^"\n]*" *\n')
_DATETIME_OR_TEXT_PATTERN = re.compile(rb'(\d{4}-\d\d-\d\d \d\d:\d\d:[\d.]+)|"((?:[^"\\]|\\.)*)"')
_CELL_PATTERN = re.compile(rb'(?:"[^"]*")+|[^ "]+')


def has_quoted_header(block: TextBlock) -> bool:
    """Return whether `block` starts with quoted names that spaces separate."""
    return _HEADER_PATTERN.match(block.data) is not None


def repair_cells(block: TextBlock) -> TextBlock:
    """Return `block` with its date-times quoted, and with a doubled quote for each that a backslash escapes."""
    if b":" not in block.data and b'\\"' not in block.data:
        return block
    data = _DATETIME_OR_TEXT_PATTERN.sub(
        lambda match: b'"%b"' % (match[1] or match[2].replace(b'\\"', b'""')), block.data
    )
    return replace(block, data=data)


def add_row_name_header(block: TextBlock) -> TextBlock:
    """Return `block` with an empty name above row names that are words. `find_header` recognizes row numbers."""
    header, first_row, *_ = block.data.split(b"\n", 2)
    has_extra_cell = len(_CELL_PATTERN.findall(first_row)) == len(_CELL_PATTERN.findall(header)) + 1
    return replace(block, data=b'"" ' + block.data) if has_extra_cell and re.match(rb'"\D', first_row) else block
