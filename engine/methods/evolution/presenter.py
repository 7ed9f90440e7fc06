"""The summary, explanations, report views and export columns of `evolution`."""

from functools import cached_property
from operator import itemgetter
from typing import Any

import polars as pl
from typing_extensions import override

from tieframe.methods.evolution import report_views
from tieframe.methods.evolution.outputs import EvolutionMetadata, EvolutionTable
from tieframe.methods.evolution.parameters import MIN_SUPPORT
from tieframe.model.frames import unpivot_endpoints
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.results.presenter import Presenter
from tieframe.results.rich_text import (
    LinkedText,
    Section,
    create_link,
    format_cell,
    format_count,
    format_linked_text,
    format_truncated_list,
    join_linked_text,
)
from tieframe.results.views import GroupListing, Panel
from tieframe.runtime.session import Session

_MAX_DISPLAYED_EVENTS = 8
_MAX_DISPLAYED_MOVERS = 6
_MAIN_EVENT_KINDS = ("birth", "split", "merge", "death")
"""The kinds of event that the summary counts even if there is none."""
_HEADLINE_SIZE_RATIO = 3
"""The headline prefers a split or merge, as more informative, unless another event is over this many times larger."""
_EVENT_NOUNS = {"growth": "growth phase"}
_EVENT_TEMPLATES = {
    "birth": ("{}: {} was born, with {} in its first period.", "community", "nodes"),
    "split": ("{}: {} split from {}, into {}.", "nodes", "community", "other"),
    "merge": ("{}: {} merged into {}, with {}.", "other", "community", "nodes"),
    "transfer": ("{}: {} went together from {} to {}.", "nodes", "community", "other"),
    "growth": ("{}: {} grew, from {} to {} in an average period.", "community", "size_before", "size_after"),
    "decline": ("{}: {} declined, from {} to {} in an average period.", "community", "size_before", "size_after"),
    "death": ("{}: {} died, with {} in its last period.", "community", "nodes"),
}
"""For each kind of event: a sentence, and the columns that fill its fields after the snapshot."""
_NODE_HISTORY_SQL = """
SELECT history.*, name, moves.node IS NOT NULL AS is_move
FROM community_history AS history
JOIN (SELECT community, name FROM community_lives) USING (community)
LEFT JOIN moves ON moves.node = history.node AND moves.snapshot = since
WHERE history.node = $node
ORDER BY since"""


class EvolutionPresenter(Presenter[EvolutionMetadata]):
    """Describes the events of communities and the moves of nodes."""

    title = "Communities over time"
    display_order = 2
    reference = (
        "Mucha, P. J. et al. (2010). Community structure in time-dependent, multiscale, and multiplex networks. "
        "Science 328, 876-878."
    )
    pair_table = EvolutionTable.TIE_SPELLS
    workbook_excluded_tables = (EvolutionTable.TIE_SPELLS,)

    @cached_property
    def community_names(self) -> dict[int, str]:
        """The name of each community, by number."""
        return dict(self.results[EvolutionTable.COMMUNITY_LIVES].select("community", "name").iter_rows())

    def _build_community_link(self, community: int) -> LinkedText:
        """Return the community's quoted name, linked to its view in the report."""
        return create_link(report_views.VIEW_KIND, community, self.community_names[community], in_quotes=True)

    def _describe_largest_events(self, events: pl.DataFrame) -> list[str]:
        """Return a sentence for each of the `_MAX_DISPLAYED_EVENTS` events with the most nodes, in time order."""
        largest_events = (
            events.with_row_index().sort("nodes", descending=True, maintain_order=True).head(_MAX_DISPLAYED_EVENTS)
        )
        sentences: list[str] = []
        for event in largest_events.sort("index").iter_rows(named=True):
            template, *columns = _EVENT_TEMPLATES[event["kind"]]
            values = (
                self.format_node_count(event[column])
                if column not in ("community", "other")
                else self._build_community_link(event[column])
                for column in columns
            )
            sentences.append(format_linked_text(template, self.format_snapshot(event["snapshot"]), *values))
        return sentences

    def _find_example_move(self) -> dict[str, Any]:
        """Return the first of the moves with the highest support, and of those, of the node with the most meetings."""
        moves = self.results[EvolutionTable.MOVES]
        if "support" in moves:
            moves = moves.filter(pl.col("support") == pl.max("support"))
        node_intervals = unpivot_endpoints(self.results[EvolutionTable.TIE_SPELLS], "snapshots")
        meeting_counts = node_intervals.join(moves, on="node", how="semi").group_by("node").agg(pl.sum("snapshots"))
        return moves.filter(node=meeting_counts.sort("snapshots", "node")["node"][-1]).row(0, named=True)

    def _describe_move(self, move: dict[str, Any]) -> str:
        """Return a sentence on one row of `moves`."""
        return format_linked_text(
            "{}: {} moved from {} to {}.",
            self.format_snapshot(move["snapshot"]),
            *self.create_node_links([move["node"]]),
            self._build_community_link(move["from_community"]),
            self._build_community_link(move["to_community"]),
        )

    def _count_changed_nodes(self) -> str:
        """Return a sentence that counts all nodes that change community, whether alone or in an event."""
        nodes = self.results[EvolutionTable.COMMUNITY_HISTORY]["node"]
        changed_count = nodes.filter(nodes.is_duplicated()).n_unique()
        mover_count = self.metadata.movers
        if not changed_count:
            return self.node_noun.adapt_text("Nobody changed community.")
        sentence = f"In all, {self.format_node_count(changed_count)} changed community"
        if mover_count == changed_count:
            return f"{sentence}."
        return f"{sentence}, {mover_count:,} of them alone." if mover_count else f"{sentence}, all with their group."

    def _build_headline(self, events: pl.DataFrame) -> str:
        """Return the most notable event and an example of a move in order of time, and the count of all changes."""
        examples = []
        if events.height:
            splits_and_merges = events.filter(
                pl.col("other").is_not_null(), _HEADLINE_SIZE_RATIO * pl.col("nodes") >= pl.max("nodes")
            )
            notable_events = splits_and_merges if splits_and_merges.height else events
            event = notable_events.sort("nodes", descending=True, maintain_order=True).head(1)
            examples.append((event["snapshot"][0], *self._describe_largest_events(event)))
        if self.metadata.moves:
            move = self._find_example_move()
            examples.append((move["snapshot"], self._describe_move(move)))
        examples.sort(key=itemgetter(0))
        return join_linked_text([*(sentence for _, sentence in examples), self._count_changed_nodes()])

    @override
    def build_summary(self) -> list[Section]:
        """Return the sections of the summary that report `evolution`."""
        metadata = self.metadata
        events = self.results[EvolutionTable.COMMUNITY_EVENTS]
        section = Section(self.title, question="What changed over time?")
        if not metadata.has_structure:
            section.headline = "The network has no community structure, so there is nothing to follow."
            return [section]
        community_count = format_count(metadata.communities, "community", "communities")
        scope = f"{community_count} over {format_count(metadata.periods, 'period')}"
        if not metadata.moves and events.is_empty():
            section.headline = self.node_noun.adapt_text(
                "Nothing changed: no community was born, split, merged or died, and nobody moved."
            )
            return [section.add_blocks(f"That is for {scope}.")]
        section.headline = self._build_headline(events)
        event_counts = ", ".join(
            format_count(count, _EVENT_NOUNS.get(kind, kind))
            for kind, count in metadata.events.items()
            if count or kind in _MAIN_EVENT_KINDS
        )
        movers = f"{format_count(metadata.movers, 'node')} moved alone" if metadata.movers else "Nobody moved alone"
        overview = self.node_noun.adapt_text(f"{scope}: {event_counts}. {movers}.")
        if events.height > _MAX_DISPLAYED_EVENTS:
            overview += f" The {_MAX_DISPLAYED_EVENTS} largest events:"
        section.add_blocks(overview)
        if events.height > 1:  # A single event is already in the headline.
            section.add_blocks(*self._describe_largest_events(events))
        return [section]

    @override
    def build_listings(self) -> list[GroupListing]:
        """Return the groups for which `evolution` adds views to the report."""
        return [report_views.build_listing(self.results)] if self.metadata.has_structure else []

    @override
    def build_panels(self) -> list[Panel]:
        """Return the panels that `evolution` adds to the report's views."""
        return report_views.build_panels(self.results) if self.metadata.has_structure else []

    @override
    def format_methods_text(self) -> str:
        """Return the sentences of the methods paragraph that describe `evolution` and its parameters."""
        if self.metadata.resolution is None:
            return ""
        text = (
            f"Communities were followed through {format_count(self.metadata.periods, 'period')} by multislice "
            f"modularity (Mucha et al., 2010) at resolution {self.metadata.resolution:g}, with a cost of change taken "
            "from each node's ties."
        )
        if self.metadata.perturbed_runs is None:
            return text
        return (
            f"{text} Each node's path was constrained to contain its community in the static partition. A change was "
            f"reported if at least {MIN_SUPPORT:.0%} of {self.metadata.perturbed_runs} perturbed runs showed it, which "
            "differed in the seed, the borders of periods and the sample of events."
        )

    @override
    def explain_node(self, session: Session, node: Any) -> Section | None:
        """Return the section that explains the results of `evolution` for the node with id `node`."""
        if not self.metadata.has_structure:
            return None
        history = session.fetch_frame(_NODE_HISTORY_SQL, node=node)
        section = Section(self.title)
        is_timeless = history["is_timeless"] if "is_timeless" in history else None
        if is_timeless is not None and not is_timeless[-1]:
            section.add_blocks(f"Mostly in {history['name'].filter(is_timeless)[0]}, and now in {history['name'][-1]}.")
        intervals = history.select("since", "name", "community", "is_move")
        for index, (since, name, community, is_move) in enumerate(intervals.iter_rows()):
            if is_move:
                action = "moved to"
            elif index == 0:
                action = "first seen in"
            else:
                action = "went, as groups changed, to"
            section.add_blocks(f"{format_cell(since)}: {action} {name}, community {community}.")
        suffix = ", without a change" if history.height == 1 else ""
        return section.add_blocks(f"{format_cell(history['last_active'][0])}: last seen{suffix}.")

    @override
    def get_explainable_names(self) -> pl.Series:
        """Return the names that `explain_name` recognizes."""
        return self.results[EvolutionTable.COMMUNITY_LIVES]["name"]

    @override
    def explain_name(self, session: Session, text: str) -> list[Section]:
        """Return the sections about the entities of `evolution`, other than nodes, that match the name."""
        accepted_names = (pl.col("name"), pl.format("community {}", "community"))
        is_match = pl.any_horizontal(name.str.to_lowercase() == text.lower() for name in accepted_names)
        lifetimes = self.results[EvolutionTable.COMMUNITY_LIVES].filter(is_match)
        return [self._build_community_section(lifetime) for lifetime in lifetimes.iter_rows(named=True)]

    def _build_community_section(self, lifetime: dict[str, Any]) -> Section:
        """Return the events, moves and periods of the community in one row of `community_lives`."""
        community = lifetime["community"]
        is_involved = pl.any_horizontal(pl.col("community", "other") == community)
        section = Section(f"{lifetime['name']}, community {community} over time").add_blocks(
            f"{format_count(lifetime['nodes'], 'node')} in all, "
            f"from {format_cell(lifetime['since'])} to {format_cell(lifetime['last_active'])}.",
            *self._describe_largest_events(self.results[EvolutionTable.COMMUNITY_EVENTS].filter(is_involved)),
        )
        for heading, column in (("Moved in", "to_community"), ("Moved out", "from_community")):
            moves = self.results[EvolutionTable.MOVES].filter(pl.col(column) == community)
            names = moves.select(pl.coalesce("^label$", pl.col("node").cast(pl.String))).to_series().to_list()
            if names:
                section.add_blocks(f"{heading} ({len(names):,}): {format_truncated_list(names, _MAX_DISPLAYED_MOVERS)}")
        periods = self.results[EvolutionTable.COMMUNITY_PERIODS].filter(community=community)
        periods = periods.select(
            "since",
            "size",
            pl.col("topics").list.head(report_views.MAX_TOPICS_PER_PERIOD),
            leaders=pl.coalesce("^leader_labels$", pl.col("leaders").cast(pl.List(pl.String))),
        )
        has_topics = periods["topics"].list.len().sum()
        return section.add_blocks(periods if has_topics else periods.drop("topics"))

    @override
    def get_tie_columns(self) -> pl.DataFrame:
        """Return `source`, `target` and the columns of `evolution` that exports and the report show per tie."""
        ties = self.results[EvolutionTable.TIE_SPELLS].group_by(ENDPOINT_COLUMNS, maintain_order=True)
        return ties.agg(active_snapshots=pl.sum("snapshots"))

    @override
    def get_node_columns(self) -> pl.DataFrame:
        """Return each node's last community over time, and the number of its moves."""
        history = self.results[EvolutionTable.COMMUNITY_HISTORY]
        nodes = history.group_by("node").agg(last_community_over_time=pl.col("community").sort_by("since").last())
        move_counts = self.results[EvolutionTable.MOVES].group_by("node").len("move_count")
        return nodes.join(move_counts, on="node", how="left").with_columns(pl.col("move_count").fill_null(0))

    @override
    def get_node_spells(self) -> pl.DataFrame:
        """Return each node's community by interval, for GEXF's timeline."""
        name = pl.col("community").replace_strict(self.community_names, return_dtype=pl.String)
        history = self.results[EvolutionTable.COMMUNITY_HISTORY]
        return history.select("node", "since", "until", community_over_time="community", community_name_over_time=name)

    @override
    def get_tie_spells(self) -> pl.DataFrame:
        """Return the intervals in which each tie is active, for GEXF's timeline."""
        return self.results[EvolutionTable.TIE_SPELLS].select(*ENDPOINT_COLUMNS, "since", "until")
