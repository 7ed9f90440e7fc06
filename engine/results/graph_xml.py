"""GEXF and GraphML writers. The XML of a batch of nodes or ties is built by Polars string expressions.

A concatenation with a null is null, and `_format_lines` skips null fragments, so a null attribute has no element.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tieframe.model.frames import unpivot_endpoints
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.results.graph import AttributedGraph
from tieframe.runtime.progress import track_iterable

_BATCH_SIZE = 20_000
"""The number of rows whose XML is in memory at one time."""
_XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_RGB_COLUMNS = ("r", "g", "b")
_CONTROL_PICTURES_OFFSET = 0x2400
_ESCAPES = (
    {chr(code): chr(_CONTROL_PICTURES_OFFSET + code) for code in range(32)}
    | dict.fromkeys("\ufffe\uffff", "\ufffd")
    | {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "\n": "&#10;", "\r": "&#13;", "\t": "&#9;"}
)
"""XML cannot represent most control characters. They map to Unicode's Control Pictures, so that ids stay distinct."""


def _escape_xml(value: pl.Expr) -> pl.Expr:
    """Return `value` as text that is valid in XML content and attributes."""
    return value.cast(pl.String).str.replace_many(_ESCAPES)


def _escape_column_name(name: str) -> str:
    """Return a column name escaped for an XML attribute."""
    return str(pl.select(_escape_xml(pl.lit(name))).item())


def _get_xml_type(column: pl.Series) -> str:
    """Return the GEXF and GraphML attribute type of `column`."""
    if column.dtype == pl.Boolean:
        return "boolean"
    if column.dtype.is_integer():
        return "long"
    if column.dtype.is_float():
        return "double"
    return "string"


def _format_values(column: pl.Series) -> pl.Expr:
    """Return the values of `column` as escaped text, with lists joined by semicolons."""
    if column.dtype == pl.List:
        column = column.cast(pl.List(pl.String)).list.join("; ")
    return _escape_xml(pl.lit(column))


def _split_rgb_channels(table: pl.DataFrame) -> list[pl.Series]:
    """Return the integer columns `r`, `g` and `b` of the `#RRGGBB` values in the column `color`."""
    return [
        table["color"].str.slice(1 + 2 * index, 2).str.to_integer(base=16).alias(name)
        for index, name in enumerate(_RGB_COLUMNS)
    ]


def _get_node_labels(nodes: pl.DataFrame) -> pl.Series:
    """Return the column `label` as text, or the node ids if there is no such column."""
    return nodes["label" if "label" in nodes else "node"].cast(pl.String).alias("label")


def _iter_batches(table: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yield `table` in slices of `_BATCH_SIZE` rows, and report progress."""
    return track_iterable(table.iter_slices(_BATCH_SIZE), table.height, len)


def _format_lines(batch: pl.DataFrame, *fragments: pl.Expr | str) -> str:
    """Return one line per row of `batch`: the concatenation of its non-null `fragments`. A string is a literal."""
    expressions = (pl.lit(fragment) if isinstance(fragment, str) else fragment for fragment in fragments)
    return str(batch.select(pl.concat_str(*expressions, pl.lit("\n"), ignore_nulls=True).str.join("")).item())


_NODE_ID_ATTRIBUTE = ('id="', _escape_xml(pl.col("node")), '"')
_ENDPOINT_ATTRIBUTES = ('source="', _escape_xml(pl.col("source")), '" target="', _escape_xml(pl.col("target")), '"')


@dataclass(frozen=True)
class _GexfTimeline:
    """The XML fragments that make a GEXF graph dynamic. They are empty for a graph without spells."""

    mode_attributes: str
    """The attributes of the `graph` element."""
    attribute_declarations: str
    """The declarations of the time-dependent node attributes."""
    nodes: pl.DataFrame
    """One row per node of the graph, in its order: the XML of its time-dependent `values` and of its `spells`."""
    ties: pl.DataFrame
    """The same for each tie."""

    @staticmethod
    def from_graph(graph: AttributedGraph) -> "_GexfTimeline":
        """Build the fragments from the graph's spells. A node exists from its first tie spell until its last."""
        if graph.tie_spells is None or graph.node_spells is None:
            empty_fragments = {"values": pl.repeat("", pl.len()), "spells": pl.lit("")}
            nodes = graph.nodes.select(**empty_fragments)
            return _GexfTimeline('mode="static"', "", nodes, graph.ties.select(**empty_fragments))
        times = pl.concat([graph.tie_spells["since"], graph.tie_spells["until"]])
        has_dates = times.dtype.is_temporal() and (times.dt.truncate("1d") == times).all()

        def convert_time(time: pl.Expr) -> pl.Expr:
            """Return a date or a number. NetworkX cannot read GEXF's dateTime, so timestamps become Unix seconds."""
            if has_dates:
                return time.dt.date()
            return time.dt.epoch("s") if times.dtype.is_temporal() else time

        def format_interval(start: pl.Expr, end: pl.Expr) -> pl.Expr:
            """Return the attributes of a half-open interval. GEXF's `end` is inclusive: its last day or number."""
            last = convert_time(end) - (pl.duration(days=1) if has_dates else 1)
            return pl.format(' start="{}" end="{}"/>', convert_time(start), last)

        spell = "<spell" + format_interval(pl.col("since"), pl.col("until"))
        ties = graph.tie_spells.group_by(ENDPOINT_COLUMNS).agg(spells="<spells>" + spell.str.join("") + "</spells>")

        dynamic_columns = graph.node_spells.drop("node", "since", "until")
        interval = format_interval(pl.col("since"), pl.col("until").fill_null(pl.lit(times.max(), times.dtype)))
        values = (
            f'<attvalue for="t{index}" value="' + _format_values(column) + '"' + interval
            for index, column in enumerate(dynamic_columns)
        )
        node_values = (
            graph.node_spells.select("node", values=pl.concat_str(values)).group_by("node").agg(pl.all().str.join(""))
        )
        node_lifetimes = (
            unpivot_endpoints(graph.tie_spells, "since", "until")
            .group_by("node")
            .agg(pl.min("since"), pl.max("until"))
            .select("node", spells="<spells>" + spell + "</spells>")
        )
        time_format = "date" if has_dates else "double"
        return _GexfTimeline(
            f'mode="dynamic" timeformat="{time_format}"',
            _format_gexf_declarations(dynamic_columns, "node", "dynamic", id_prefix="t"),
            _align_rows(graph.nodes, ["node"], node_values.join(node_lifetimes, on="node")),
            _align_rows(graph.ties, ENDPOINT_COLUMNS, ties).with_columns(values=pl.lit("")),
        )


def _align_rows(reference: pl.DataFrame, keys: list[str], table: pl.DataFrame) -> pl.DataFrame:
    """Return the non-key columns of `table` with one row per row of `reference`, null where no key matches."""
    return reference.select(keys).join(table, on=keys, how="left", maintain_order="left").drop(keys)


def _format_gexf_declarations(attributes: pl.DataFrame, element: str, mode: str, id_prefix: str = "") -> str:
    """Return the `attributes` element that declares each column, with `id_prefix` and its index as its id."""
    declarations = "".join(
        f'<attribute id="{id_prefix}{index}" title="{_escape_column_name(column.name)}" '
        f'type="{_get_xml_type(column)}"/>'
        for index, column in enumerate(attributes)
    )
    return f'<attributes class="{element}" mode="{mode}">{declarations}</attributes>\n'


def _select_gexf_attributes(table: pl.DataFrame) -> pl.DataFrame:
    """Return the columns of a node or tie table for which GEXF has no dedicated syntax."""
    if "node" in table:
        return table.drop("node", "label", "color", strict=False)
    return table.drop("source", "target", "color")


def _build_gexf_body(batch: pl.DataFrame, timeline_batch: pl.DataFrame) -> list[pl.Expr | str]:
    """Return the fragments that close the start tag of a node or edge and hold its values, spells and colour."""
    static_values = (
        f'<attvalue for="{index}" value="' + _format_values(column) + '"/>'
        for index, column in enumerate(_select_gexf_attributes(batch))
    )
    dynamic_values = pl.lit(timeline_batch["values"])
    color = pl.format('<viz:color r="{}" g="{}" b="{}"/>', *map(pl.lit, _split_rgb_channels(batch)))
    return ["><attvalues>", *static_values, dynamic_values, "</attvalues>", pl.lit(timeline_batch["spells"]), color]


def _iter_gexf(graph: AttributedGraph) -> Iterator[str]:
    """Yield the text of a GEXF 1.2 document, which is dynamic if the graph has spells."""
    timeline = _GexfTimeline.from_graph(graph)
    yield _XML_DECLARATION
    yield '<gexf xmlns="http://www.gexf.net/1.2draft" xmlns:viz="http://www.gexf.net/1.2draft/viz" version="1.2">\n'
    if graph.snapshots is not None:
        description = f"Times: {graph.snapshots.times}. Snapshot: {graph.snapshots.unit}."
        yield f"<meta><description>{description}</description></meta>\n"
    yield f'<graph defaultedgetype="undirected" {timeline.mode_attributes}>\n'
    yield _format_gexf_declarations(_select_gexf_attributes(graph.nodes), "node", "static")
    yield _format_gexf_declarations(_select_gexf_attributes(graph.ties), "edge", "static")
    yield timeline.attribute_declarations + "<nodes>\n"
    for batch, timeline_batch in zip(_iter_batches(graph.nodes), timeline.nodes.iter_slices(_BATCH_SIZE), strict=True):
        label_attribute = (' label="', _format_values(_get_node_labels(batch)), '"')
        body = _build_gexf_body(batch, timeline_batch)
        yield _format_lines(batch, "<node ", *_NODE_ID_ATTRIBUTE, *label_attribute, *body, "</node>")
    yield "</nodes>\n<edges>\n"
    for batch_index, batch in enumerate(_iter_batches(graph.ties)):
        offset = batch_index * _BATCH_SIZE
        start_tag = pl.format('<edge id="{}" weight="{}" ', pl.int_range(pl.len()) + offset, "active_snapshots")
        body = _build_gexf_body(batch, timeline.ties.slice(offset, _BATCH_SIZE))
        yield _format_lines(batch, start_tag, *_ENDPOINT_ATTRIBUTES, *body, "</edge>")
    yield "</edges>\n</graph>\n</gexf>\n"


def _iter_graphml(graph: AttributedGraph) -> Iterator[str]:
    """Yield the text of a GraphML document."""
    # Gephi reads `label`, `weight`, `r`, `g` and `b`. Cytoscape reads `name`, and can map `color` directly.
    nodes = graph.nodes.rename({"name": "name_given"}, strict=False)
    nodes = nodes.with_columns(_get_node_labels(nodes), *_split_rgb_channels(nodes), name=_get_node_labels(nodes))
    ties = graph.ties.with_columns(*_split_rgb_channels(graph.ties), weight=pl.col("active_snapshots").cast(pl.Float64))
    elements = (("node", nodes, ["node"], _NODE_ID_ATTRIBUTE), ("edge", ties, ENDPOINT_COLUMNS, _ENDPOINT_ATTRIBUTES))
    yield _XML_DECLARATION + '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
    for tag, table, id_columns, _ in elements:
        for index, column in enumerate(table.drop(id_columns)):
            name = _escape_column_name(column.name)
            xml_type = "int" if column.name in _RGB_COLUMNS else _get_xml_type(column)
            yield f'<key id="{tag[0]}{index}" for="{tag}" attr.name="{name}" attr.type="{xml_type}"/>\n'
    yield '<graph id="G" edgedefault="undirected">\n'
    for tag, table, id_columns, id_attributes in elements:
        for batch in _iter_batches(table):
            values = (
                f'<data key="{tag[0]}{index}">' + _format_values(column) + "</data>"
                for index, column in enumerate(batch.drop(id_columns))
            )
            yield _format_lines(batch, f"<{tag} ", *id_attributes, ">", *values, f"</{tag}>")
    yield "</graph>\n</graphml>\n"


WRITERS = {".gexf": _iter_gexf, ".graphml": _iter_graphml}
"""The document generator for each file extension."""


def write_graph(graph: AttributedGraph, path: Path, suffix: str) -> None:
    """Write `graph` to `path` in the format of `suffix`, which is a key of `WRITERS`."""
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(WRITERS[suffix](graph))
