"""The listing and the panels that `evolution` adds to the report."""

from collections.abc import Mapping

import polars as pl

from tieframe.methods.communities.outputs import CommunitiesTable
from tieframe.methods.evolution.outputs import EvolutionTable
from tieframe.methods.shared.presentation import COMMUNITY_VIEW
from tieframe.results.catalog import TableCatalog
from tieframe.results.views import PERSON_VIEW, TOPIC_VIEW, GroupListing, Panel

VIEW_KIND = "community over time"
"""The kind of the report's view of a tracked community."""
MAX_TOPICS_PER_PERIOD = 3
"""The topics that a table of periods shows, so that a row fits on one line."""
_COLUMN_LINK_KINDS = {
    "topics": TOPIC_VIEW,
    "leaders": PERSON_VIEW,
    "person": PERSON_VIEW,
    **dict.fromkeys(("community", "with", "from", "to"), VIEW_KIND),
}
_PRIMARY_EVENT_LABELS = {
    "birth": "was born",
    "split": "lost a part to",
    "merge": "took in",
    "death": "died",
    "transfer": "lost a group to",
    "growth": "grew",
    "decline": "declined",
}
_COUNTERPART_EVENT_LABELS = {"split": "split from", "merge": "merged into", "transfer": "took in a group from"}


def build_listing(results: TableCatalog) -> GroupListing:
    """Return the listing of tracked communities, in which a node belongs to its latest community."""
    communities = results[EvolutionTable.COMMUNITY_LIVES].select("name", key="community", people="nodes")
    latest_intervals = results[EvolutionTable.COMMUNITY_HISTORY].unique("node", keep="last", maintain_order=True)
    members = latest_intervals.select("node", key="community")
    return GroupListing(VIEW_KIND, "communities over time", communities, members, is_cohesive=True)


def build_panels(results: TableCatalog) -> list[Panel]:
    """Return the panels for the views of people, of tracked communities, and of any static communities."""
    lifetimes = results[EvolutionTable.COMMUNITY_LIVES].select("community", "since", "last_active", "topics", "leaders")
    events = _unpivot_events_by_community(results[EvolutionTable.COMMUNITY_EVENTS])
    periods = results[EvolutionTable.COMMUNITY_PERIODS].select(
        "community", "since", people="size", topics=pl.col("topics").list.head(MAX_TOPICS_PER_PERIOD), leaders="leaders"
    )
    moves = results[EvolutionTable.MOVES].rename(
        {"node": "person", "snapshot": "when", "from_community": "from", "to_community": "to"}
    )
    panels = [
        *_build_current_community_panels(results),
        Panel(PERSON_VIEW, "Communities over time", _build_node_histories(results), _COLUMN_LINK_KINDS),
        Panel(
            VIEW_KIND,
            "",
            lifetimes,
            _COLUMN_LINK_KINDS,
            ("since", "last_active"),
            "It was active from {since} to {last_active}. Its distinctive topics are {topics}. Its leading members "
            "are {leaders}.",
        ),
        Panel(VIEW_KIND, "What happened to it", events, _COLUMN_LINK_KINDS),
        Panel(VIEW_KIND, "By period", periods, _COLUMN_LINK_KINDS),
        Panel(VIEW_KIND, "Moved in", moves.select("to", "person", "when", "from", "^support$"), _COLUMN_LINK_KINDS),
        Panel(VIEW_KIND, "Moved out", moves.select("from", "person", "when", "to", "^support$"), _COLUMN_LINK_KINDS),
    ]
    if CommunitiesTable.COMMUNITIES in results:
        panels.append(_build_static_community_panel(results))
    return panels


def _build_current_community_panels(results: TableCatalog) -> list[Panel]:
    """Return the panel for the nodes whose last community is not their timeless one, if the history marks that."""
    history = results[EvolutionTable.COMMUNITY_HISTORY]
    if "is_timeless" not in history:
        return []
    timeless_communities = history.filter("is_timeless").select("node", mostly="community").unique()
    current_communities = history.filter(pl.col("until").is_null(), ~pl.col("is_timeless"))
    rows = current_communities.join(timeless_communities, on="node", maintain_order="left")
    rows = rows.select("node", "mostly", now="community")
    template = "They were mostly in {mostly}, and are now in {now}."
    return [Panel(PERSON_VIEW, "", rows, dict.fromkeys(("mostly", "now"), VIEW_KIND), row_template=template)]


def _build_node_histories(results: TableCatalog) -> pl.DataFrame:
    """Return one row per membership interval: `node`, `since`, `community`, and `how` the interval began."""
    moves = results[EvolutionTable.MOVES].select("node", since="snapshot", is_move=True)
    history = results[EvolutionTable.COMMUNITY_HISTORY]
    history = history.join(moves, on=["node", "since"], how="left", maintain_order="left")
    cause = (
        pl.when("is_move")
        .then(pl.lit("moved"))
        .when(pl.col("node").is_first_distinct())
        .then(pl.lit("first seen"))
        .otherwise(pl.lit("with their group"))
    )
    return history.select("node", "since", "community", how=cause)


def _unpivot_events_by_community(events: pl.DataFrame) -> pl.DataFrame:
    """Return one row per event and community that it involves, in time order."""

    def select_side(key_column: str, counterpart_column: str, labels_by_kind: Mapping[str, str]) -> pl.DataFrame:
        """Return the events from the perspective of the community in `key_column`."""
        description = pl.col("kind").cast(pl.String).replace_strict(labels_by_kind)
        return events.drop_nulls(key_column).select(
            pl.col(key_column).alias("key"),
            pl.col("snapshot").alias("when"),
            description.alias("it"),
            pl.col(counterpart_column).alias("other"),
            pl.col("nodes").alias("people"),
            "^support$",
        )

    primary_side = select_side("community", "other", _PRIMARY_EVENT_LABELS)
    counterpart_side = select_side("other", "community", _COUNTERPART_EVENT_LABELS)
    return pl.concat([primary_side, counterpart_side]).rename({"other": "with"}).sort("when", maintain_order=True)


def _build_static_community_panel(results: TableCatalog) -> Panel:
    """Return the panel that counts the members of each static community by tracked community."""
    static_communities = results[CommunitiesTable.COMMUNITIES].select("node", key="community")
    overlaps = (
        results[EvolutionTable.COMMUNITY_HISTORY]
        .join(static_communities, on="node")
        .group_by("key", "community")
        .agg(members=pl.n_unique("node"))
        .sort("members", "community", "key", descending=[True, False, False])
    )
    note = "The communities that its members were in, when time is followed period by period."
    return Panel(COMMUNITY_VIEW, "Over time", overlaps, _COLUMN_LINK_KINDS, note=note)
