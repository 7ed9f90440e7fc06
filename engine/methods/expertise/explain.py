"""The explanations of the expertise and transfers of a node, a tie and an attribute."""

import re
from typing import Any

import polars as pl

from tieframe.results.presenter import UNORDERED_PAIR_CONDITION
from tieframe.results.rich_text import Block, Section, format_count
from tieframe.runtime.session import Session

_MAX_DISPLAY_ROWS = 12
_MAX_NODE_TRANSFER_ROWS = 6
_MAX_ATTRIBUTE_TRANSFER_ROWS = 8
_STATISTIC_COLUMNS_SQL = """uses, if(expected < 0.01, round(expected, 4), round(expected, 2)) AS expected, events,
round(lift, 1) AS lift, q_value, since"""
_NODE_EXPERTISE_SQL = f"""
SELECT attribute, {_STATISTIC_COLUMNS_SQL}
FROM expertise
WHERE node = $node
ORDER BY p_value, events DESC"""
_ATTRIBUTE_EXPERTS_SQL = f"""
SELECT label AS node, {_STATISTIC_COLUMNS_SQL}
FROM expertise
JOIN names USING (node)
WHERE attribute = $attribute
ORDER BY p_value, events DESC, label"""
_NON_EXPERT_REGULARS_SQL = """
SELECT label AS node, uses, events
FROM regulars
JOIN names USING (node)
ANTI JOIN expertise USING (node, attribute)
WHERE attribute = $attribute
ORDER BY uses DESC, events DESC, label
LIMIT 5"""
_CROSS_COMMUNITY_PATHS_SQL = """
SELECT from_community AS "from", to_community AS "to", transfers, first_snapshot AS since
FROM attribute_paths
WHERE attribute = $attribute AND from_community != to_community
ORDER BY transfers DESC, since, "from", "to" """
_LABELED_TRANSFERS_SQL = """
SELECT
    sources.label AS "from", targets.label AS "to", attribute, snapshot AS met, adopted_snapshot AS "took it up",
    if(by_expert, 'yes', 'no') AS "from an expert"
FROM transfers
JOIN names AS sources ON sources.node = source
JOIN names AS targets ON targets.node = target
WHERE {condition}
ORDER BY {sort_keys}, attribute, source, target"""
_COMMON_EXPERTS_SQL = """
SELECT label AS node, list(uses ORDER BY list_position($attributes, attribute)) AS uses, max(q_value) AS q_value
FROM expertise
JOIN names USING (node)
WHERE attribute IN $attributes
GROUP BY names.node, label
HAVING count(*) = len($attributes)
ORDER BY max(p_value), label"""


def match_attributes(text: str, names: pl.Series, language: str) -> list[str]:
    """Return the attribute named `text` in any case, or else one per word of `text` by its stem, or else none.

    >>> match_attributes("Mined pattern", pl.Series(["mining", "patterns", "tree"]), "english")
    ['mining', 'patterns']
    """
    import Stemmer

    lowercase_names = names.str.to_lowercase()
    words = re.findall(r"[^\s,-]+", text.lower())
    for is_match in (names == text, lowercase_names == text.lower(), lowercase_names == "-".join(words)):
        if is_match.any():
            return [names.filter(is_match)[0]]
    stem_words = list if language.lower() == "none" else Stemmer.Stemmer(language.lower()).stemWords
    # In reverse, so that the first name with a stem takes precedence.
    names_by_stem = dict(zip(stem_words(lowercase_names.reverse().to_list()), names.reverse(), strict=True))
    query_stems = dict.fromkeys(stem_words(words))
    if not query_stems.keys() <= names_by_stem.keys():
        return []
    return [names_by_stem[stem] for stem in query_stems]


def _build_table_preview(heading: str, table: pl.DataFrame, max_rows: int = _MAX_DISPLAY_ROWS) -> list[Block]:
    """Return the heading and the first rows of `table`, or nothing if it is empty."""
    if table.is_empty():
        return []
    if table.height > max_rows:
        heading += f" ({max_rows} of {table.height:,})"
    return [f"{heading}:", table.head(max_rows)]


def _query_transfers(
    session: Session, condition: str, sort_keys: str = "by_expert DESC, snapshot", **parameters: Any
) -> pl.DataFrame:
    """Return the transfers that meet the SQL `condition`, with node labels and display column names."""
    return session.fetch_frame(_LABELED_TRANSFERS_SQL.format(condition=condition, sort_keys=sort_keys), **parameters)


def _format_uptake(qualifier: str, totals: dict[str, Any]) -> str | None:
    """Return observed against expected uptake for a row of `influence` or `attribute_summary`, if it has contacts."""
    if not totals["contacts"]:
        return None
    ratio = "" if totals["ratio"] is None else f": a ratio of {totals['ratio']:.2f}"
    return (
        f"Of {format_count(totals['contacts'], 'comparable first contact')} {qualifier}, {totals['taken_up']:,} led to "
        f"uptake, where like contacts with no carrier give {totals['expected']:.1f}{ratio}. This is an association, "
        "not a cause."
    )


def explain_node_expertise(session: Session, node: Any) -> Section:
    """Return the significant attributes of `node`, its transfers in both directions, and its influence."""
    expertise = session.fetch_frame(_NODE_EXPERTISE_SQL, node=node)
    incoming = _query_transfers(session, "target = $node", node=node).drop("to")
    outgoing = _query_transfers(session, "source = $node", node=node).drop("from")
    influence = session.fetch_frame("FROM influence WHERE node = $node", node=node)
    return Section("Expertise").add_blocks(
        *_build_table_preview("Beyond chance", expertise) or ["No attribute is beyond chance."],
        *_build_table_preview("Took up", incoming, _MAX_NODE_TRANSFER_ROWS),
        *_build_table_preview("Passed on", outgoing, _MAX_NODE_TRANSFER_ROWS),
        *(_format_uptake("where it was the carrier", totals) for totals in influence.iter_rows(named=True)),
    )


def explain_tie_transfers(session: Session, source: Any, target: Any) -> list[Block]:
    """Return the transfers between two nodes, in either direction."""
    transfers = _query_transfers(session, UNORDERED_PAIR_CONDITION, source=source, target=target)
    return _build_table_preview("Transfers", transfers)


def explain_attributes(session: Session, attributes: list[str], *, has_paths: bool) -> list[Section]:
    """Return one section per attribute, preceded by the experts on all of them if there are several.

    `has_paths` is whether the results have the table `attribute_paths`.
    """
    sections = [_explain_attribute(session, attribute, has_paths=has_paths) for attribute in attributes]
    if len(attributes) < 2:
        return sections
    common_experts = session.fetch_frame(_COMMON_EXPERTS_SQL, attributes=attributes)
    blocks = _build_table_preview("Beyond chance on each", common_experts) or ["Nobody has them all."]
    return [Section(f"Experts on {' and '.join(attributes)}").add_blocks(*blocks), *sections]


def _explain_attribute(session: Session, attribute: str, *, has_paths: bool) -> Section:
    """Return the experts, other frequent users, transfers and uptake of `attribute`."""
    summary = session.fetch_frame("FROM attribute_summary WHERE attribute = $attribute", attribute=attribute)
    totals = summary.row(0, named=True)
    experts = session.fetch_frame(_ATTRIBUTE_EXPERTS_SQL, attribute=attribute)
    regulars = session.fetch_frame(_NON_EXPERT_REGULARS_SQL, attribute=attribute)
    transfers = _query_transfers(session, "attribute = $attribute", "snapshot", attribute=attribute).drop("attribute")
    section = Section(f"Experts on {attribute}").add_blocks(
        f"{format_count(totals['people'], 'node')} had it, {totals['experts']:,} of them beyond chance.",
        *_build_table_preview("Experts", experts),
        *_build_table_preview("Had it often, but within chance", regulars),
        *_build_table_preview("Transfers, from the earliest", transfers, _MAX_ATTRIBUTE_TRANSFER_ROWS),
        _format_uptake("with a carrier", totals),
    )
    if has_paths:
        paths = session.fetch_frame(_CROSS_COMMUNITY_PATHS_SQL, attribute=attribute)
        section.add_blocks(*_build_table_preview("Between communities", paths, _MAX_ATTRIBUTE_TRANSFER_ROWS))
    return section
