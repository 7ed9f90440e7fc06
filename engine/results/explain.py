"""`explain`: resolves a name to a node, a tie or an attribute, and collects each presenter's text about it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from tieframe.core.errors import OptionError, ResultsError, quote_value
from tieframe.core.table_keys import NetworkTable
from tieframe.ingest.entities.encoding import normalize_text
from tieframe.model.node_table import ISOLATE_COLUMN, drop_isolates
from tieframe.results.catalog import TableCatalog
from tieframe.results.presenter import UNORDERED_PAIR_CONDITION, get_presenters_in_reading_order
from tieframe.results.rich_text import Section, TextDocument, format_cell, format_count, format_truncated_list
from tieframe.runtime.session import Session

# The lengths of lists, which keep a message or an explanation to a few lines.
_MAX_AMBIGUOUS_IDS = 8
_MAX_SUGGESTIONS = 4
_MAX_COMMON_NEIGHBORS = 30

_MIN_SUGGESTION_SIMILARITY = 0.7
"""The Jaro-Winkler similarity that a name must exceed to be suggested."""
_SUBSTRING_SIMILARITY = 0.9
"""The minimum similarity of a name that contains the query, so that it ranks below only near-identical names."""


class _Node(NamedTuple):
    """A resolved node: its id in the result tables, and its display name."""

    id: Any
    label: str


def explain_entity(results: TableCatalog, name: Any, partner_name: Any) -> TextDocument:
    """Return what the results say about a node, an attribute or a tie.

    Args:
        results: The results of a single network.
        name: The id or label of a node, or another name that a presenter can explain.
        partner_name: The id or label of a second node, to explain the tie between the two; otherwise None.

    Raises:
        OptionError: A name is unknown or ambiguous, or both names are the same node.
        ResultsError: The results are a study of several networks, or have no table of ties to explain.
    """
    if not results.is_single_network:
        raise ResultsError("these results contain no single network to explain. Run the command on one input.")
    with results.open_session() as session:
        label_sql = "label" if "label" in session.fetch_frame("FROM nodes LIMIT 0") else "node::VARCHAR"
        session.create_temp_table("names", f"SELECT node, node::VARCHAR AS id, {label_sql} AS label FROM nodes")
        if partner_name is None:
            return TextDocument(_explain_name(results, session, name))
        source = _resolve_node(session, name)
        target = _resolve_node(session, partner_name)
        return TextDocument([_explain_tie(results, session, source, target)])


def _explain_name(results: TableCatalog, session: Session, name: Any) -> list[Section]:
    """Return the sections about the node called `name`, followed by those about any attribute of that name."""
    query = _normalize_query(name)
    presenters = get_presenters_in_reading_order(results)
    is_node = _match_nodes(session, query).height == 1
    attribute_sections = []
    for presenter in presenters:
        # Presenters match names loosely. If the name is a node's, only an exact match is explained as well.
        if not is_node or query in presenter.get_explainable_names():
            attribute_sections += presenter.explain_name(session, query)
    if attribute_sections and not is_node:
        return attribute_sections
    node = _resolve_node(session, name, [presenter.get_explainable_names() for presenter in presenters])
    heading = _describe_node_attributes(session, node)
    if _is_isolate(session, node):
        return [heading.add_blocks(f"{node.label} is in --nodes, and has no interaction."), *attribute_sections]
    node_sections = [presenter.explain_node(session, node.id) for presenter in presenters]
    return [heading, *filter(None, node_sections), *attribute_sections]


def _is_isolate(session: Session, node: _Node) -> bool:
    """Return whether `node` is only in --nodes, so that no method has a result for it."""
    return drop_isolates(session.fetch_frame("FROM nodes WHERE node = $node", node=node.id)).is_empty()


def _describe_node_attributes(session: Session, node: _Node) -> Section:
    """Return a section titled with the node's label that lists its other non-null values in the table `nodes`."""
    node_row = session.fetch_frame("FROM nodes WHERE node = $node", node=node.id)
    values = {
        column.name: format_cell(column[0]) for column in node_row if column.name not in ("label", ISOLATE_COLUMN)
    }
    omitted_values = (format_cell(None), node.label)
    entries = [f"{column}: {value}" for column, value in values.items() if value not in omitted_values]
    return Section(node.label).add_blocks(", ".join(entries))


def _normalize_query(name: Any) -> str:
    """Return `name` as valid Unicode text, normalised as node ids are when they are read."""
    text = str(name).encode(errors="replace").decode()
    return str(normalize_text(pl.Series([text])).fill_null("")[0])


def _match_nodes(session: Session, query: str) -> pl.DataFrame:
    """Return the `node` and `label` of the nodes that match by id, else by label, else by either in any case."""
    for condition in ("id = $text", "label = $text", "lower($text) IN (lower(id), lower(label))"):
        matches = session.fetch_frame(f"SELECT node, label FROM names WHERE {condition} ORDER BY node", text=query)
        if matches.height:
            break
    return matches


def _resolve_node(session: Session, name: Any, attribute_names: Sequence[pl.Series] = ()) -> _Node:
    """Return the one node that matches `name`.

    Raises:
        OptionError: Several nodes match, or none does. The message suggests similar labels and `attribute_names`.
    """
    query = _normalize_query(name)
    matches = _match_nodes(session, query)
    if matches.height == 1:
        return _Node(matches[0, "node"], matches[0, "label"])
    if matches.height:
        ids = ", ".join(map(quote_value, matches["node"][:_MAX_AMBIGUOUS_IDS]))
        raise OptionError(f"{quote_value(query)} matches several nodes. Pass one id: {ids}.")
    attribute_labels = pl.concat([pl.Series(dtype=pl.String), *attribute_names]).to_frame("label")
    suggestions = _find_similar_labels(session, query, attribute_labels)
    hint = "The table nodes lists all nodes."
    if suggestions:
        hint = f"Did you mean {' or '.join(map(quote_value, suggestions))}?"
    attribute_clause = ", nor such an attribute" if attribute_labels.height else ""
    raise OptionError(f"there is no node {quote_value(query)}{attribute_clause}. {hint}")


def _find_similar_labels(session: Session, query: str, attribute_labels: pl.DataFrame) -> list[str]:
    """Return the node and attribute labels that are most similar to `query`, the best first."""
    similarity = f"""greatest(
        jaro_winkler_similarity(lower($text), lower(label)),
        {_SUBSTRING_SIMILARITY} * contains(lower(label), lower($text))::INT
    )"""
    matches = session.register_tables(attribute_labels=attribute_labels).fetch_frame(
        f"""SELECT label FROM (SELECT label FROM names UNION ALL FROM attribute_labels)
        WHERE {similarity} > {_MIN_SUGGESTION_SIMILARITY}
        ORDER BY {similarity} DESC, label LIMIT {_MAX_SUGGESTIONS}""",
        text=query,
    )
    return matches["label"].to_list()


def _explain_tie(results: TableCatalog, session: Session, source: _Node, target: _Node) -> Section:
    """Return a section with each presenter's text about the tie, if it exists, and the nodes' common neighbours."""
    if source.id == target.id:
        raise OptionError(f"both names are {quote_value(source.label)}. Pass two different nodes to explain a tie.")
    presenters = get_presenters_in_reading_order(results)
    pair_table = next((presenter.pair_table for presenter in reversed(presenters) if presenter.pair_table), None)
    if pair_table is None and NetworkTable.TIE_COUNTS in results.tables:
        pair_table = NetworkTable.TIE_COUNTS
    if pair_table is None:
        raise ResultsError("these results have no table of ties. To explain a tie, use the results of tieframe run.")

    section = Section(f"{source.label} and {target.label}")
    tie_query = f"FROM {pair_table} WHERE {UNORDERED_PAIR_CONDITION} LIMIT 1"
    if session.fetch_frame(tie_query, source=source.id, target=target.id).is_empty():
        section.add_blocks("They have no tie in these results.")
        for presenter in presenters:
            section.add_blocks(*presenter.explain_missing_tie(session, source.id, target.id))
    else:
        for presenter in presenters:
            section.add_blocks(*presenter.explain_tie(session, source.id, target.id))

    neighbors = session.fetch_frame(
        f"""SELECT label FROM names WHERE node IN (
            SELECT if(source = $first, target, source) FROM {pair_table} WHERE $first IN (source, target)
            INTERSECT
            SELECT if(source = $second, target, source) FROM {pair_table} WHERE $second IN (source, target)
        ) ORDER BY node""",
        first=source.id,
        second=target.id,
    )["label"].to_list()
    count_text = format_count(len(neighbors), "common neighbour")
    if not neighbors:
        return section.add_blocks(f"{count_text}.")
    return section.add_blocks(f"{count_text}: {format_truncated_list(neighbors, _MAX_COMMON_NEIGHBORS)}")
