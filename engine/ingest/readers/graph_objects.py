"""The reader of NetworkX and igraph graphs. Neither library is imported."""

from collections.abc import Iterator, Mapping
from typing import Any

from tieframe.core.errors import InputError
from tieframe.ingest.batch import ReadContext
from tieframe.ingest.layouts.spells import Spell, apply_dynamic_weights
from tieframe.ingest.reader import ReaderOutput
from tieframe.ingest.readers.graphs import Edge, build_edge_batch, build_node_outputs, iter_graph_batches


def detect_graph_library(data: Any) -> str | None:
    """Return "networkx" or "igraph" if `data` is a graph of that library, and else None."""
    packages = (base.__module__.partition(".")[0] for base in type(data).__mro__ if base.__name__ == "Graph")
    return next((package for package in packages if package in ("networkx", "igraph")), None)


def read_graph_object(graph: Any, name: str, context: ReadContext) -> Iterator[ReaderOutput]:
    """Yield the nodes of `graph` as side outputs, and then its edges in batches, with their attributes as columns.

    Raises:
        InputError: Two vertices of an igraph graph have the same name.
    """
    if detect_graph_library(graph) == "networkx":
        nodes = dict(graph.nodes(data=True))
        triples = graph.edges(data=True)
    else:
        ids = graph.vs["name"] if "name" in graph.vs.attributes() else range(graph.vcount())
        nodes = {
            node: {key: value for key, value in vertex.attributes().items() if key != "name"}
            for node, vertex in zip(ids, graph.vs, strict=True)
        }
        if len(nodes) < graph.vcount():
            raise InputError(f'{name}: several vertices have the same name. Make vs["name"] distinct, or delete it.')
        triples = ((ids[edge.source], ids[edge.target], edge.attributes()) for edge in graph.es)
    # Both ends of an edge need one type, so ids of several types become text.
    convert_id = int if all(type(node) is int for node in nodes) else str
    edges = (
        _build_edge(number, convert_id(source), convert_id(target), attributes, is_directed=graph.is_directed())
        for number, (source, target, attributes) in enumerate(triples, 1)
    )
    batch, has_spells = build_edge_batch(edges, name, "edge")
    yield from build_node_outputs({convert_id(node): values for node, values in nodes.items()}, batch)
    yield from iter_graph_batches(batch, context, has_spells=has_spells)


def _build_edge(number: int, source: Any, target: Any, attributes: Mapping[str, Any], *, is_directed: bool) -> Edge:
    """Return an edge. The lists in which NetworkX keeps GEXF's spells and dynamic weights become its spells."""
    values = dict(attributes)
    spells = [Spell(*bounds) for bounds in _pop_tuples(values, "spells", 2)]
    weights = [Spell(start, end, weight) for weight, start, end in _pop_tuples(values, "weight", 3)]
    return Edge(number, source, target, values, apply_dynamic_weights(spells, weights), is_directed)


def _pop_tuples(values: dict[str, Any], key: str, length: int) -> list[list[str | None]]:
    """Remove `key` from `values` if it holds a list of tuples of `length` items, and return those as text."""
    items = values.get(key)
    if not isinstance(items, list) or not all(isinstance(item, tuple | list) and len(item) == length for item in items):
        return []
    return [[None if part is None else str(part) for part in item] for item in values.pop(key)]
