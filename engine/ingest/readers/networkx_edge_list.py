"""The reader of NetworkX's edge lists, whose lines end in a Python dict: `ana bo {'weight': 2}`."""

import ast
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from typing_extensions import override

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.files import SourceFile, read_head_text
from tieframe.ingest.reader import PerFileReader
from tieframe.ingest.readers.graphs import Edge, build_edge_batch, iter_graph_batches
from tieframe.ingest.readers.parsing.text import DEFAULT_BLOCK_BYTES, iter_text_blocks, make_boundary_finder
from tieframe.ingest.side_outputs import SideOutputBuffer
from tieframe.model.diagnostics import DiagnosticCode

_FIRST_EDGE_PATTERN = r"(?:[ \t]*(?:#[^\r\n]*)?[\r\n])*[^\r\n{\"]+[ \t,;|]\{(?:'[^\r\n]*)?\}[ \t]*(?:[\r\n]|\Z)"
_SEPARATORS = "\t,;| "
_MAX_DICT_LENGTH = 100_000  # Python's parser needs far more memory than its input.


def _evaluate_literal(node: ast.expr) -> Any:
    """Return the value of a literal, or of the `repr` of a NumPy scalar, a date or a pandas timestamp. No code runs."""
    if isinstance(node, ast.Name) and node.id in ("nan", "inf", "NaT"):
        return None
    if not isinstance(node, ast.Call):
        return ast.literal_eval(node)
    arguments = [_evaluate_literal(argument) for argument in node.args]
    function_name = ast.unparse(node.func)
    if function_name not in ("datetime.date", "datetime.datetime"):
        [value] = arguments
        return value
    zones = [ast.unparse(keyword.value) for keyword in node.keywords]
    if zones not in ([], ["datetime.timezone.utc"]):
        raise ValueError("The time zone is not UTC.")
    time = datetime(*arguments)
    return time.date().isoformat() if function_name == "datetime.date" else time.isoformat() + ("Z" if zones else "")


def _parse_line(line: str, number: int) -> Edge:
    """Return the edge on a line. The character before the dict is the separator."""
    endpoints, brace, data = line.partition("{")
    separator = endpoints[-1] if brace and endpoints[-1] in _SEPARATORS.strip(" ") else None
    source, target = endpoints.removesuffix(separator or "").split(separator)
    if len(data) > _MAX_DICT_LENGTH:
        raise ValueError("The dict is too long.")
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(brace + data or "{}", mode="eval").body
    if not isinstance(tree, ast.Dict):
        raise ValueError("The data is not a dict.")
    items = zip(tree.keys, tree.values, strict=True)
    return Edge(
        number, source, target, {str(ast.literal_eval(key)): _evaluate_literal(value) for key, value in items if key}
    )


def _iter_edges(file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Edge]:
    """Yield the edge on each line that is not empty or a comment, or raise `InputError` if it has none."""
    for block in iter_text_blocks(file, DEFAULT_BLOCK_BYTES, context, side_outputs, make_boundary_finder(b"\n")):
        for number, line in enumerate(map(str.strip, block.data.decode().split("\n")), block.start_line):
            if line.startswith("#"):
                side_outputs.diagnostics.record_rejected_rows(DiagnosticCode.COMMENT, 1, f"{file.name}, line {number}")
            elif line:
                try:
                    yield _parse_line(line, number)
                except (SyntaxError, ValueError, TypeError, IndexError, OverflowError, RecursionError) as error:
                    raise InputError(
                        f"{file.name}, line {number}: {quote_value(line)} is not two ids and a dict of plain values. "
                        'If ids contain spaces, write the edge list with delimiter="\\t".'
                    ) from error


class NetworkxEdgeListReader(PerFileReader):
    """The reader of the files of NetworkX's `write_edgelist`."""

    name = "networkx"

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        text = read_head_text(file)
        return "{" in text and re.match(_FIRST_EDGE_PATTERN, text) is not None

    @override
    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield the edges of `file` in batches, and append any diagnostics to `side_outputs`."""
        batch, _ = build_edge_batch(_iter_edges(file, context, side_outputs), file.name)
        yield from iter_graph_batches(replace(batch, has_header=False), context, has_spells=False)
