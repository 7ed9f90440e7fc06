"""Builds the JSON from which the page renders the view of any node, group or topic. `data.js` reads it.

An entity is a node or a group. Its code is its index among the entities of its kind, which are sorted from the most
active node or the largest group.
"""

from typing import Any

import polars as pl

from tieframe.pipelines.report.network_data import pack_network, select_strongest_ties_per_node
from tieframe.pipelines.report.packing import ColumnPacker
from tieframe.pipelines.report.panel_data import pack_panel
from tieframe.results.network_plot import NetworkPlot, sort_groups_by_size
from tieframe.results.views import PERSON_VIEW, TOPIC_VIEW, GroupListing, Panel, resolve_view_kind
from tieframe.runtime.progress import track_iterable, track_stage

MAX_ENTITIES_PER_KIND = 150_000
"""Bounds the size of the page. The entities with the highest codes are omitted."""

# Fractions of the time that writing a report takes.
_BUILD_PANELS_PROGRESS_WEIGHT = 0.3
_PACK_PANELS_PROGRESS_WEIGHT = 0.4


def build_page_data(plot: NetworkPlot) -> dict[str, Any]:
    """Return the page's data as a JSON-serializable dictionary.

    Returns:
        `kinds`, the entities by kind; `nodeKind`, the kind of nodes; `panels`; `truncationNotice`, which is empty
        unless something is omitted; and `arrays`, to which all other entries refer by index. If there are ties, also
        the entries of `pack_network`.
    """
    noun = plot.node_noun
    packer = ColumnPacker(plot.presenters[0].format_snapshot)
    with track_stage("nodes and ties", _BUILD_PANELS_PROGRESS_WEIGHT):
        panels = _build_panels(plot)
    listings = list(plot.listings)
    if all(listing.kind != TOPIC_VIEW for listing in listings):
        listings.append(_build_topic_listing(panels))
    entities_by_kind = {PERSON_VIEW: plot.nodes.rename({"degree": "size"})}
    plural_nouns = {PERSON_VIEW: noun.adapt_text("people")}
    for listing in listings:
        entities_by_kind[listing.kind] = sort_groups_by_size(listing).rename({"people": "size"})
        plural_nouns[listing.kind] = listing.plural_noun

    omissions = [
        f"the {entities.height - MAX_ENTITIES_PER_KIND:,} {_describe_omitted_entities(kind, plot)} {plural_nouns[kind]}"
        for kind, entities in entities_by_kind.items()
        if entities.height > MAX_ENTITIES_PER_KIND
    ]
    network_data = {}
    if plot.has_ties:
        ties = select_strongest_ties_per_node(plot.select_ties_among(MAX_ENTITIES_PER_KIND))
        network_data = pack_network(plot, ties, MAX_ENTITIES_PER_KIND, packer)
        if ties.height < plot.ties.height:
            omissions.append(f"{plot.ties.height - ties.height:,} ties, with each person's strongest kept first")

    keys_by_kind = {kind: entities["key"].head(MAX_ENTITIES_PER_KIND) for kind, entities in entities_by_kind.items()}
    with track_stage("views", _PACK_PANELS_PROGRESS_WEIGHT):
        packed_panels = [
            pack_panel(panel, keys_by_kind, packer, noun)
            for panel in track_iterable(panels, len(panels))
            if panel.kind in keys_by_kind
        ]
    kinds = {
        resolve_view_kind(kind, noun): _pack_entities(entities, plural_nouns[kind], packer)
        for kind, entities in entities_by_kind.items()
    }
    return network_data | {
        "kinds": kinds,
        "nodeKind": resolve_view_kind(PERSON_VIEW, noun),
        "panels": packed_panels,
        "truncationNotice": noun.adapt_text(_format_truncation_notice(omissions)),
        "arrays": packer.arrays,
    }


def _describe_omitted_entities(kind: str, plot: NetworkPlot) -> str:
    """Return the adjective for the entities of `kind` that have the highest codes."""
    if kind != PERSON_VIEW:
        return "smallest"
    return "least active" if plot.has_ties else "last"


def _format_truncation_notice(omissions: list[str]) -> str:
    """Return the sentences that tell the reader what the page omits, or "" if it omits nothing."""
    if not omissions:
        return ""
    return f"To stay small, this page leaves out {' and '.join(omissions)}. The tables beside it have them all."


def _build_panels(plot: NetworkPlot) -> list[Panel]:
    """Return all panels in display order: those with sentences, the lists of members, and the other tables."""
    panels = _build_member_panels(plot)
    for presenter in plot.presenters:
        panels += presenter.build_panels()
    return sorted(panels, key=lambda panel: not panel.row_template)


def _build_member_panels(plot: NetworkPlot) -> list[Panel]:
    """Return a panel of members, from the most active, for each listing that has members."""
    nodes = plot.nodes.select("degree", node="key")
    return [
        Panel(
            listing.kind,
            "Members",
            nodes.join(listing.members, on="node", maintain_order="left").select("key", person="node", ties="degree"),
            {"person": PERSON_VIEW},
            note="From the most active.",
            is_plotted=True,
        )
        for listing in plot.listings
        if listing.members is not None
    ]


def _build_topic_listing(panels: list[Panel]) -> GroupListing:
    """Return a listing of the topics to which `panels` link, for results in which no method lists the topics."""
    key_columns = [pl.Series(dtype=pl.String)]
    for panel in panels:
        for name, kind in panel.link_columns.items():
            if kind == TOPIC_VIEW and name in panel.rows:
                column = panel.rows[name]
                key_columns.append((column.explode() if column.dtype == pl.List else column).cast(pl.String))
    keys = pl.concat(key_columns).drop_nulls().unique().sort()
    topics = keys.to_frame("key").with_columns(name="key", people=pl.lit(None, pl.Int32))
    return GroupListing(TOPIC_VIEW, "topics", topics)


def _pack_entities(entities: pl.DataFrame, plural_noun: str, packer: ColumnPacker) -> dict[str, Any]:
    """Return the page's entry for one kind, from the columns `key`, `name` and `size` of `entities`.

    The size of a node is its degree, and that of a group its member count. `keys` is None if it would equal `names`.
    """
    included = entities.head(MAX_ENTITIES_PER_KIND)
    keys = included["key"].cast(pl.String)
    return {
        "pluralNoun": plural_noun,
        "totalCount": entities.height,
        "names": included["name"].to_list(),
        "keys": None if keys.equals(included["name"]) else keys.to_list(),
        "sizes": packer.pack_integers(included["size"]),
    }
