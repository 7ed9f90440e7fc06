"""The summary, explanations, report panels and export columns of `roles`."""

from functools import cached_property
from typing import Any

import polars as pl
from typing_extensions import override

from tieframe.core.options import parse_list
from tieframe.core.table_keys import NetworkTable
from tieframe.methods.roles import report_views
from tieframe.methods.roles.explain import explain_role, format_interaction_role_counts
from tieframe.methods.roles.outputs import RolesMetadata, RolesTable
from tieframe.methods.shared.categories import ROLES
from tieframe.methods.shared.options import RolesOptions
from tieframe.methods.shared.presentation import ROLE_COLORS
from tieframe.model.frames import aggregate_sorted
from tieframe.model.meetings import ENDPOINT_COLUMNS, SORTED_ENDPOINTS
from tieframe.results.presenter import UNORDERED_PAIR_CONDITION, Presenter
from tieframe.results.rich_text import (
    Block,
    Section,
    create_link,
    format_count,
    format_linked_text,
    format_percent,
    format_percent_columns,
    format_shares,
    format_truncated_list,
)
from tieframe.results.views import GroupListing, Panel, create_topic_link
from tieframe.runtime.session import Session, run_query

_MAX_GROUPS = 30
_MAX_LISTED_ATTRIBUTES = 15
# The number of snapshots affects only the column `persistence`, which is not selected.
_ACTIVE_SNAPSHOTS_SQL = "SELECT source, target, active_snapshots FROM tf_persistence('interactions', 1)"


class RolesPresenter(Presenter[RolesMetadata]):
    """Presents the results of `roles`."""

    title = "Roles"
    display_order = 6
    reference = (
        "Silva, T. H. P., Laender, A. H. F. and Vaz de Melo, P. O. S. Characterizing Nodes and Edges in Dynamic "
        "Attributed Networks: A Social-based Approach."
    )
    pair_table = RolesTable.INTERACTION_ROLES
    workbook_excluded_tables = (RolesTable.EVENTS,)
    tie_colors = ("role", ROLE_COLORS)

    @cached_property
    def options(self) -> RolesOptions:
        """The options with which the results were computed."""
        return RolesOptions.from_mapping(self.results.manifest.options)

    @override
    def build_listings(self) -> list[GroupListing]:
        """Return the groups for which `roles` adds views to the report."""
        return [report_views.build_listing(self.results[RolesTable.NODE_ROLES])]

    @override
    def build_panels(self) -> list[Panel]:
        """Return the panels that `roles` adds to the report's views."""
        return report_views.build_panels(self.results[RolesTable.NODE_ROLES], self.options.min_count)

    @override
    def build_summary(self) -> list[Section]:
        """Return the sections of the summary that report `roles`."""
        section = Section(self.title, question="Who keeps to a topic?", headline=self._format_headline())
        section.add_blocks(
            self.node_noun.adapt_text(
                "An attribute, or topic, is a word or a tag of an event. It is relevant to someone who has it in "
                "far more snapshots than their other attributes. An interaction's role follows from what it means to "
                "its two ends."
            ),
            self._format_level_shares("node"),
            self._format_level_shares("interaction"),
        )
        closure_count = self._get_overall_shares("node")["count"][0]
        significant_count = self.metadata.beyond_chance
        if closure_count and significant_count is not None:
            section.add_blocks(
                f"Beyond chance: {significant_count:,} of the {closure_count:,} closure nodes "
                f"({format_percent(significant_count / closure_count)}) have a relevant attribute more often than its "
                "popularity explains."
            )
        section.add_blocks(*self._build_group_blocks())
        if self.options.exclude_chance:
            excluded = format_truncated_list(self.metadata.excluded, _MAX_LISTED_ATTRIBUTES) or "no attribute"
            section.add_blocks(f"Excluded as often relevant by chance: {excluded}.")
        caution = "Closure follows activity, and brokerage is what is left over: it does not mean a structural broker."
        return [section.add_blocks(caution)]

    @override
    def format_methods_text(self) -> str:
        """Return the sentences of the methods paragraph that describe `roles` and its parameters."""
        options = self.options
        low, high = parse_list(options.percentiles)
        outlier_rules = {
            "iqr": f"was above P{high} + {options.factor:g} (P{high} - P{low}) of the node's counts",
            "z-score": f"had a modified z-score above {options.z_cutoff:g}",
        }
        excluded = format_count(len(self.metadata.excluded), "attribute")
        deviations = {
            f"a relevant attribute needed at least {options.min_count} snapshots": options.min_count > 2,
            "only an event's sender earned its attributes": options.attribution.credit == "sender",
            "one-member events counted in nodes' histories": options.keep_solo,
            f"only nodes active in at least {options.min_activity} snapshots are reported": options.min_activity > 1,
            "interactions followed the weak-first rule, which Silva et al. do not state": options.edge_rule != "paper",
            f"{excluded} often relevant after shuffling were excluded": options.exclude_chance,
        }
        clauses = [outlier_rules[options.outliers], *(text for text, applies in deviations.items() if applies)]
        return (
            "Nodes and interactions were classified as closure, brokerage or innocuous following Silva et al. "
            f"Attributes were {self._format_attribute_sources()}. An attribute was relevant to a node when the number "
            f"of snapshots in which the node had it {'; '.join(clauses)}."
        )

    @override
    def explain_node(self, session: Session, node: Any) -> Section:
        """Return the section that explains the results of `roles` for the node with id `node`."""
        return explain_role(session, node, self.options)

    @override
    def explain_tie(self, session: Session, source: Any, target: Any) -> list[Block]:
        """Return the blocks that explain the results of `roles` for the tie between two node ids."""
        return [format_interaction_role_counts(session, UNORDERED_PAIR_CONDITION, source=source, target=target)]

    @override
    def get_node_columns(self) -> pl.DataFrame:
        """Return `node` and the columns of `roles` that exports show per node."""
        color = pl.col("role").replace_strict(ROLE_COLORS, default=None)
        columns = ("node", "role", "active_snapshots", "relevant", "^beyond_chance$")
        return self.results[RolesTable.NODE_ROLES].select(columns, color=color)

    @override
    def get_tie_columns(self) -> pl.DataFrame:
        """Return each tie's counts, times, interactions by role, and most frequent (then strongest) `role`."""
        node_ids = self.results[NetworkTable.NODES]["node"]
        interactions = self.results[RolesTable.INTERACTION_ROLES].select(
            "role", "snapshot", *self.results.encode_node_ids(*ENDPOINT_COLUMNS)
        )
        tie_key = pl.col("source") * len(node_ids) + pl.col("target")
        interactions = interactions.with_columns(**SORTED_ENDPOINTS).sort(tie_key)
        ties = run_query(self.results.limits, _ACTIVE_SNAPSHOTS_SQL, interactions=interactions.drop("role"))
        role_counts = {f"{role}_interactions": (pl.col("role") == role).sum() for role in ROLES}
        totals = {
            "interactions": pl.len().cast(pl.Int64),
            "first_snapshot": pl.min("snapshot"),
            "last_snapshot": pl.max("snapshot"),
        }
        counts_by_tie = aggregate_sorted(interactions, ENDPOINT_COLUMNS, **role_counts, **totals)
        ties = ties.sort(tie_key).hstack(counts_by_tie.select(*role_counts, *totals))
        most_frequent_role = pl.lit(pl.Series(ROLES)).gather(pl.concat_list(*role_counts).list.arg_max())
        endpoint_ids = {endpoint: node_ids.gather(ties[endpoint]) for endpoint in ENDPOINT_COLUMNS}
        return ties.with_columns(**endpoint_ids, role=most_frequent_role)

    def _get_overall_shares(self, level: str) -> pl.DataFrame:
        """Return the whole network's rows of `role_shares` for "node" or "interaction", in the order of `ROLES`."""
        return self.results[RolesTable.ROLE_SHARES].filter(pl.col("group").is_null(), level=level)

    def _format_headline(self) -> str:
        """Return the sentence with the share of each role among nodes, or "" if no node was classified."""
        shares = self._get_overall_shares("node")
        if not shares["count"].sum():
            return ""
        closure_share, brokerage_share, innocuous_share = map(format_percent, shares["share"])
        closure_link, brokerage_link, innocuous_link = (create_link("role", role, role) for role in ROLES)
        example: str = ""
        if self.metadata.example:
            node, attribute = self.metadata.example
            example = format_linked_text(
                ", as {} does to {}", *self.create_node_links([node]), create_topic_link(attribute)
            )
        population = self.node_noun.adapt_text("people")
        if self.metadata.nodes_left_out:
            population = f"those active in {self.options.min_activity} snapshots"
        return format_linked_text(
            "{} of {} keep returning to a topic (the role {}){}. {} come back without one ({}), and {} are seen "
            "in one snapshot only ({}).",
            *(closure_share, population, closure_link, example),
            *(brokerage_share, brokerage_link),
            *(innocuous_share, innocuous_link),
        )

    def _format_level_shares(self, level: str) -> str:
        """Return the shares of the roles among all nodes or interactions, and the closure share after shuffling."""
        shares = self._get_overall_shares(level)
        total_count = int(shares["count"].sum())
        if not total_count:
            return f"No {level} is left to classify."
        text = f"{format_count(total_count, level)}: {format_shares(shares['role'], shares['share'])}."
        shuffled_closure_share = shares["shuffled_share"][0]
        if shuffled_closure_share is not None:
            text += f" Shuffled attributes give {format_percent(shuffled_closure_share)} closure."
        return text

    def _build_group_blocks(self) -> list[Block]:
        """Return a heading and a table of the node shares in the largest groups, or nothing without `--by`."""
        shares = self.results[RolesTable.ROLE_SHARES].filter(pl.col("group").is_not_null(), level="node")
        if shares.is_empty():
            return []
        shares = shares.with_columns(nodes=pl.sum("count").over("group"))
        table = shares.pivot("role", index=["group", "nodes"], values="share")
        heading = f"Nodes by {self.options.grouping.by}"
        if self.options.by_scope == "each":
            heading += ", each classified alone"
        if table.height > _MAX_GROUPS:
            heading += f" (the largest {_MAX_GROUPS} of {table.height:,})"
        largest_groups = table.sort("nodes", descending=True, maintain_order=True).head(_MAX_GROUPS)
        return [f"{heading}:", format_percent_columns(largest_groups)]

    def _format_attribute_sources(self) -> str:
        """Return a phrase that names the columns from which attributes were read, and how text was processed."""
        settings = self.results.manifest.options | self.results.manifest.columns
        sources = []
        if settings.get("text"):
            stop_words = "with stop words kept" if settings.get("stop_words") == "none" else "without stop words"
            language = settings.get("language")
            stemming = "" if language == "none" else f", as Snowball stems (language: {language})"
            sources.append(f"the words of “{settings['text']}” {stop_words}{stemming}")
        if settings.get("tags"):
            sources.append(f"the labels in “{settings['tags']}”")
        return " and ".join(sources)
