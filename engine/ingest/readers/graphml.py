"""The reader of GraphML. The attributes of its edges are the columns of a table, so any of them can be the time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl
from typing_extensions import override

from tieframe.core.errors import InputError
from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.files import SourceFile
from tieframe.ingest.inference.format import detect_root_tag
from tieframe.ingest.reader import PerFileReader
from tieframe.ingest.readers.graphs import Edge, build_edge_batch, build_node_outputs, iter_graph_batches
from tieframe.ingest.readers.parsing.xml import get_local_tag, iter_xml_elements
from tieframe.ingest.side_outputs import SideOutputBuffer


@dataclass
class _GraphmlParser:
    """The keys and the nodes of one file."""

    file_name: str
    nodes: dict[str, dict[str, Any]] = field(default_factory=dict)
    _names: dict[str, str] = field(default_factory=dict)
    _defaults: dict[str, dict[str, str]] = field(default_factory=lambda: {"node": {}, "edge": {}})

    def iter_edges(self, elements: Iterator[Any]) -> Iterator[Edge]:
        """Yield the edges among `elements`, and record the keys and the nodes. Raise `InputError` for a hyperedge."""
        for element in elements:
            tag = get_local_tag(element)
            if tag == "key":
                self._add_key(element)
            elif tag == "node":
                self.nodes[element.get("id", "")] = self._parse_values(element, tag)
            elif tag == "edge":
                default = "false" if element.getparent().get("edgedefault") == "undirected" else "true"
                is_directed = element.get("directed", default) in ("true", "1")
                values = self._parse_values(element, tag)
                yield Edge(element.sourceline, element.get("source"), element.get("target"), values, (), is_directed)
            else:
                raise InputError(
                    f"{self.file_name}, line {element.sourceline}: hyperedges are not read. Save the groups as a table "
                    "with a column of members."
                )

    def _add_key(self, element: Any) -> None:
        """Record the name and the default of an attribute. yEd's graphics have no name, and are skipped."""
        if element.get("yfiles.type"):
            return
        name = self._names[element.get("id")] = element.get("attr.name") or element.get("id", "")
        for owner, defaults in self._defaults.items():
            if element.get("for", "all") in (owner, "all") and (default := element.findtext("{*}default")):
                defaults[name] = default

    def _parse_values(self, element: Any, owner: str) -> dict[str, Any]:
        """Return the attributes of a node or an edge as text."""
        values: dict[str, Any] = dict(self._defaults[owner])
        for child in element.iterfind("{*}data"):
            if name := self._names.get(child.get("key")):
                values[name] = child.text
            elif label := child.findtext(".//{*}NodeLabel"):
                values.setdefault("label", label.strip())
        return values

    def find_vertex_names(self) -> dict[str, str]:
        """Return the `name` of each node if the ids are igraph's n0, n1, ..., which differ between files."""
        names = {node: values.get("name") for node, values in self.nodes.items()}
        is_numbered = all(node == f"n{index}" for index, node in enumerate(names))
        is_labeled = all(values.get("label") == values.get("name") for values in self.nodes.values())
        has_distinct_names = len(set(names.values()) - {None}) == len(names)
        return {
            node: str(name) for node, name in names.items() if is_numbered and has_distinct_names and not is_labeled
        }


class GraphmlReader(PerFileReader):
    """The reader of GraphML."""

    name = "graphml"

    @override
    def is_matching_file(self, file: SourceFile) -> bool:
        """Return whether `file` has this reader's format, judging by its name and head."""
        return detect_root_tag(file) == "graphml"

    @override
    def read_file(self, file: SourceFile, context: ReadContext, side_outputs: SideOutputBuffer) -> Iterator[Batch]:
        """Yield the edges of `file` in batches, and append its nodes to `side_outputs`."""
        parser = _GraphmlParser(file.name)
        elements = iter_xml_elements(file, context, side_outputs, "key", "node", "edge", "hyperedge")
        batch, _ = build_edge_batch(parser.iter_edges(elements), file.name)
        nodes = parser.nodes
        if names := parser.find_vertex_names():
            batch = replace(batch, rows=batch.rows.with_columns(pl.col("source", "target").replace(names)))
            nodes = {nodes[node].pop("name"): nodes[node] for node in names}
        for output in build_node_outputs(nodes, batch):
            side_outputs.append(output)
        yield from iter_graph_batches(batch, context, has_spells=False)
