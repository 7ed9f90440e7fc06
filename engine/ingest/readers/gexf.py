"""The reader of GEXF, static or dynamic. Each spell, timestamp or dynamic weight of an edge is a row."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from typing_extensions import override

from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.files import SourceFile, read_head_text
from tieframe.ingest.inference.format import detect_root_tag
from tieframe.ingest.layouts.spells import Spell, apply_dynamic_weights, get_time_key, shift_open_bound
from tieframe.ingest.reader import PerFileReader
from tieframe.ingest.readers.graphs import Edge, build_edge_batch, build_node_outputs, iter_graph_batches
from tieframe.ingest.readers.parsing.xml import get_local_tag, iter_xml_elements
from tieframe.ingest.side_outputs import SideOutputBuffer

# tieframe's export describes its timeline so, as GEXF has no attribute for the length of a snapshot.
_TIMELINE_PATTERN = r"<description>Times: (\w+)\. Snapshot: ((?:\d+ )?[a-z]+)\.</description>"
_UNIT_BY_TIME_KIND = {"step": "step", "year": "year", "relative": "second", "calendar": "second"}


def _parse_spells(element: Any) -> list[Spell]:
    """Return the spells in the attributes of `element`, in the syntax of any version of GEXF."""
    get = element.get
    if (time := get("timestamp")) is not None:
        return [Spell(time, time)]
    if times := get("timestamps"):
        return [Spell(time, time) for time in re.findall(r"[^\s,;<>\[\]]+", times)]
    if intervals := get("intervals"):
        return [Spell(*bounds) for bounds in re.findall(r"[\[(]\s*([^\s,\[(]+)\s*,\s*([^\s\])]+)", intervals)]
    start = get("start") or shift_open_bound(get("startopen"), 1)
    end = get("end") or shift_open_bound(get("endopen"), -1)
    return [Spell(start, end)] if start or end else []


def _list_spells(element: Any) -> list[Spell]:
    """Return the spells of a node or an edge: those of its children, or else its own."""
    children = element.iterfind("{*}spells/{*}spell"), element.iterfind("{*}slices/{*}slice")
    return [spell for group in children for child in group for spell in _parse_spells(child)] or _parse_spells(element)


def _intersect_spells(first_spells: list[Spell], second_spells: list[Spell]) -> list[Spell]:
    """Return the spells that both lists cover. An empty list is unbounded."""
    if not first_spells or not second_spells:
        return first_spells or second_spells
    overlaps = (
        Spell(
            max(first.start, second.start, key=lambda time: get_time_key(time, -math.inf)),
            min(first.end, second.end, key=lambda time: get_time_key(time, math.inf)),
        )
        for first in first_spells
        for second in second_spells
    )
    return [spell for spell in overlaps if spell.has_time(spell.start)]


@dataclass
class _GexfParser:
    """The declarations and the nodes of one file, which precede its edges."""

    nodes: dict[str, dict[str, Any]] = field(default_factory=dict)
    _node_spells: dict[str, list[Spell]] = field(default_factory=dict)
    _titles: dict[tuple[str, str], str] = field(default_factory=dict)
    _defaults: dict[str, dict[str, str]] = field(default_factory=dict)

    def iter_edges(self, elements: Iterator[Any]) -> Iterator[Edge]:
        """Yield the edges among `elements`, and record the attribute declarations and the nodes."""
        graph = None
        for element in elements:
            tag = get_local_tag(element)
            if tag == "attributes":
                self._add_declarations(element)
            elif tag == "node":
                label = {"label": element.get("label")} if element.get("label") else {}
                self.nodes[element.get("id", "")] = self._parse_values(element, tag)[0] | label
                self._node_spells[element.get("id", "")] = _list_spells(element)
            else:
                graph = next(element.iterancestors("{*}graph"), element) if graph is None else graph
                yield self._parse_edge(element, graph)

    def _add_declarations(self, element: Any) -> None:
        """Record the titles and the defaults of the attributes of one class."""
        owner = element.get("class", "node")
        for declaration in element.iterfind("{*}attribute"):
            title = declaration.get("title") or declaration.get("id", "")
            title = "weight" if title.casefold() == "weight" else title
            self._titles[owner, declaration.get("id")] = title
            if default := declaration.findtext("{*}default"):
                self._defaults.setdefault(owner, {})[title] = default

    def _parse_values(self, element: Any, owner: str) -> tuple[dict[str, Any], list[Spell]]:
        """Return the last value of each attribute of `element`, and the spells of its dynamic weight."""
        values: dict[str, Any] = dict(self._defaults.get(owner, {}))
        weights = []
        for child in element.iterfind("{*}attvalues/{*}attvalue"):
            key = child.get("for") or child.get("id", "")
            title = self._titles.get((owner, key), key)
            values[title] = child.get("value")
            if title == "weight":
                weights += [spell._replace(weight=child.get("value")) for spell in _parse_spells(child)]
        return values, weights

    def _parse_edge(self, element: Any, graph: Any) -> Edge:
        """Return an edge. Without a time of its own, it exists while both its nodes do, or else with its graph."""
        values, weights = self._parse_values(element, "edge")
        own_values = {name: element.get(name) for name in ("weight", "label", "kind") if element.get(name)}
        source = element.get("source")
        target = element.get("target")
        spells = apply_dynamic_weights(_list_spells(element), weights)
        if not spells:
            spells = _intersect_spells(self._node_spells.get(source, []), self._node_spells.get(target, []))
        is_directed = element.get("type", graph.get("defaultedgetype")) == "directed"
        return Edge(
            element.sourceline, source, target, own_values | values, spells or _parse_spells(graph), is_directed
        )


class GexfReader(PerFileReader):
    """The reader of GEXF 1.1 to 1.3."""

    name = "gexf"

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        return detect_root_tag(file) == "gexf"

    @override
    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield the edges of `file` in batches, and append its nodes to `side_outputs`."""
        parser = _GexfParser()
        elements = iter_xml_elements(file, context, side_outputs, "attributes", "node", "edge")
        batch, has_spells = build_edge_batch(parser.iter_edges(elements), file.name)
        if timeline := re.search(_TIMELINE_PATTERN, read_head_text(file)):
            batch = replace(batch, time_unit=_UNIT_BY_TIME_KIND.get(timeline[1]), period=timeline[2])
        for output in build_node_outputs(parser.nodes, batch):
            side_outputs.append(output)
        yield from iter_graph_batches(batch, context, has_spells=has_spells)
