"""Present the results of `communities`: the summary, the methods text, explanations and export columns."""

from typing import Any

import polars as pl
from typing_extensions import override

from tieframe.methods.communities import report_views
from tieframe.methods.communities.outputs import CommunitiesMetadata, CommunitiesTable
from tieframe.methods.communities.parameters import (
    HEADLINE_COMMUNITY_COUNT,
    MAX_SUMMARY_COMMUNITIES,
    MIN_FIRM_COASSIGNMENT_RATE,
    MIN_LARGE_COMMUNITY_SIZE,
)
from tieframe.methods.communities.study_summary import build_study_section, format_study_filter
from tieframe.methods.shared.presentation import COMMUNITY_VIEW
from tieframe.methods.ties.outputs import TiesTable
from tieframe.results import palette
from tieframe.results.presenter import UNORDERED_PAIR_CONDITION, Presenter
from tieframe.results.rich_text import (
    Block,
    Section,
    create_link,
    format_count,
    format_linked_text,
    format_list,
    format_percent,
)
from tieframe.results.views import GroupListing, Panel
from tieframe.runtime.session import Session

_PRIMARY_COMMUNITY_SQL = """
SELECT community_summary.*, communities.firmness AS node_firmness
FROM communities JOIN community_summary USING (community)
WHERE node = $node"""
_SECONDARY_COMMUNITIES_SQL = """
SELECT community, name, share FROM memberships JOIN community_summary USING (community)
WHERE node = $node AND NOT is_primary ORDER BY share DESC, community"""
_PREVIOUS_COMMUNITY_SQL = "SELECT before FROM changes WHERE kind = 'move' AND node::VARCHAR = $node::VARCHAR"
_TIE_TOTALS_SQL = f"SELECT interactions, active_snapshots FROM community_ties WHERE {UNORDERED_PAIR_CONDITION}"
_CHANGE_LABELS = {
    "node new": ("new node", None),
    "node lost": ("node gone", "nodes gone"),
    "node move": ("node in another community", "nodes in another community"),
    "node role": ("changed role", None),
    "tie new": ("new tie", None),
    "tie lost": ("tie gone", "ties gone"),
    "tie class": ("changed class", "changed classes"),
    "community new": ("new community", "new communities"),
    "community lost": ("community gone", "communities gone"),
}
"""The singular and any irregular plural for each key of `IncrementalUpdateSummary.changes`, in display order."""


class CommunitiesPresenter(Presenter[CommunitiesMetadata]):
    """The presenter of `communities`."""

    title = "Communities"
    display_order = 1
    workbook_excluded_tables = (CommunitiesTable.COMMUNITY_TIES,)

    @property
    def pair_table(self) -> str:  # type: ignore[override]
        """`community_ties`, unless the table `ties` already lists the pairs."""
        if CommunitiesTable.COMMUNITY_TIES in self.results and TiesTable.TIES not in self.results:
            return CommunitiesTable.COMMUNITY_TIES
        return ""

    @property
    def _has_names(self) -> bool:
        """Whether communities have names. Results of format 1 have neither names nor memberships."""
        return CommunitiesTable.MEMBERSHIPS in self.results

    @property
    def _has_partition(self) -> bool:
        """Whether a partition was recommended. Otherwise all nodes are in one community."""
        return self.metadata.resolution is not None

    @override
    def build_summary(self) -> list[Section]:
        """Return the sections of the summary that report `communities`."""
        section = Section(self.title, question="Who belongs together?", headline=self._format_headline())
        section.add_blocks(
            *self._describe_partition(),
            self._describe_bridges(),
            self._describe_group_mixing(),
            self._describe_truth_score(),
        )
        sections = [section]
        if self.metadata.algorithms:
            sections.append(build_study_section(self.results, self.metadata))
        return [*sections, *self._build_change_sections()]

    @override
    def build_listings(self) -> list[GroupListing]:
        """Return the groups for which `communities` adds views to the report."""
        return [report_views.build_listing(self.results)] if self._has_partition else []

    @override
    def build_panels(self) -> list[Panel]:
        """Return the panels that `communities` adds to the report's views."""
        return report_views.build_panels(self.results) if self._has_partition else []

    @override
    def format_methods_text(self) -> str:
        """Return the sentences of the methods paragraph that describe `communities` and its parameters."""
        metadata = self.metadata
        sentences = []
        if metadata.algorithms:
            run_count = format_count(metadata.repeats, "seeded run")
            sentences.append(
                f"We compared {', '.join(metadata.algorithms)} (up to {run_count} each) on the "
                f"original network, on the ties that pass {format_study_filter(self.results)}, on the other ties, and "
                "on a control with as many ties kept at random."
            )
        if metadata.weightings is None:
            sentences.append("The network showed no community structure beyond chance.")
            return " ".join(sentences)
        resolutions = f"resolutions around {metadata.resolution:g}"
        if metadata.estimated_resolution:
            resolutions += f", between 1 and Newman's (2016) estimate of {metadata.estimated_resolution:g}"
        sentences.append(
            "The reported communities are the consensus of Leiden runs on the whole network, with ties "
            f"weighted by {', '.join(metadata.weightings)}, at {resolutions}."
        )
        if metadata.by_period:
            sentences.append("Expected weights were reckoned period by period.")
        if metadata.previous and metadata.previous.agreement_with_fresh is not None:
            sentences.append(
                "That partition served to update an earlier one, in which only nodes with new contact could move."
            )
        return " ".join(sentences)

    @override
    def explain_node(self, session: Session, node: Any) -> Section:
        """Return the section that explains the results of `communities` for the node with id `node`."""
        section = Section("Community")
        community = _fetch_primary_community(session, node)
        firmness = community["node_firmness"]
        if not self._has_partition:
            return section.add_blocks("The network shows no community structure.")
        if firmness is None:
            evidence = "It occurs only in mass events, so it has no firmness."
        else:
            evidence = f"Firmness {firmness:.2f}: a run puts it with {format_percent(firmness)} of the others."
        section.add_blocks(
            f"Community {_format_community_label(community)}, of {format_count(community['size'], 'node')}. {evidence}"
        )
        if not self._has_names:
            return section
        leaders = f"Leaders: {', '.join(map(str, community.get('leader_labels') or community['leaders']))}."
        section.add_blocks(f"Topics: {', '.join(community['topics'])}. {leaders}" if community["topics"] else leaders)
        for membership in session.fetch_frame(_SECONDARY_COMMUNITIES_SQL, node=node).iter_rows(named=True):
            section.add_blocks(
                f"It is also in community {_format_community_label(membership)}, "
                f"with a share of {format_percent(membership['share'])}."
            )
        if CommunitiesTable.CHANGES in self.results:
            for previous_community in session.fetch_frame(_PREVIOUS_COMMUNITY_SQL, node=node)["before"]:
                section.add_blocks(f"In the previous results it was in community {previous_community}.")
        return section

    @override
    def explain_tie(self, session: Session, source: Any, target: Any) -> list[Block]:
        """Return the blocks that explain the results of `communities` for the tie between two node ids."""
        blocks: list[Block] = []
        if self.pair_table:
            interaction_count, snapshot_count = session.fetch_frame(_TIE_TOTALS_SQL, source=source, target=target).row(
                0
            )
            blocks.append(
                f"They have {format_count(interaction_count, 'interaction')}, "
                f"in {format_count(snapshot_count, 'snapshot')}."
            )
        if self._has_names and self._has_partition:
            first_label = _format_community_label(_fetch_primary_community(session, source))
            second_label = _format_community_label(_fetch_primary_community(session, target))
            if first_label == second_label:
                blocks.append(f"Both are in community {first_label}.")
            else:
                blocks.append(f"It joins community {first_label} to {second_label}.")
        return blocks

    @override
    def get_node_columns(self) -> pl.DataFrame:
        """Return each node's community, firmness and color.

        If there are more communities than colors and some are large, the small ones are grey.
        """
        colors = pl.Series(palette.GROUP_COLORS)
        is_minor = (
            (pl.col("size") < MIN_LARGE_COMMUNITY_SIZE)
            & (pl.max("size") >= MIN_LARGE_COMMUNITY_SIZE)
            & (pl.len() > len(colors))
        )
        palette_color = pl.lit(colors).gather(pl.col("community") % len(colors))
        color = pl.when(is_minor).then(pl.lit(palette.GREY)).otherwise(palette_color)
        nodes = self.results[CommunitiesTable.COMMUNITIES].select("node", "community", "firmness")
        columns = [pl.col("community").cast(nodes["community"].dtype)]
        if self._has_names:
            columns.append(pl.col("name").alias("community_name"))
        communities = self.results[CommunitiesTable.COMMUNITY_SUMMARY].select(*columns, color=color)
        return nodes.join(communities, on="community", maintain_order="left")

    @override
    def get_tie_columns(self) -> pl.DataFrame | None:
        """Return `source`, `target` and the columns of `communities` that exports and the report show per tie."""
        return self.results[self.pair_table].drop("last_snapshot") if self.pair_table else None

    def _format_headline(self) -> str:
        """Return the summary's headline: any negative test result, the number of communities and the largest ones."""
        structure = self.metadata.structure
        negative_result = ""
        if structure.found is False:
            if structure.beats_shuffled:
                reason = "communities from half of the time do not predict the other half"
            else:
                reason = "communities fit the real meetings no better than a shuffle of who was present"
            negative_result = f"No community structure was found: {reason}. "
        if not self._has_partition:
            return negative_result.strip()
        summary = self.results[CommunitiesTable.COMMUNITY_SUMMARY]
        large_count = int((summary["size"] >= MIN_LARGE_COMMUNITY_SIZE).sum())
        size_remark = ""
        if 1 < large_count < self.metadata.count / 2:
            size_remark = self.node_noun.adapt_text(f" {large_count:,} have {MIN_LARGE_COMMUNITY_SIZE} people or more.")
        largest = summary.sort("size", descending=True, maintain_order=True).head(HEADLINE_COMMUNITY_COUNT)
        return format_linked_text(
            self.node_noun.adapt_text(
                "{}People form {}: groups that meet mostly among themselves.{} The largest {} {}.{}"
            ),
            negative_result,
            format_count(self.metadata.count, "community", "communities"),
            size_remark,
            "are" if largest.height > 1 else "is",
            format_list(self._format_community_links(largest)),
            " The network is too small to tell these from chance." if structure.found is None else "",
        )

    def _format_community_links(self, communities: pl.DataFrame) -> list[str]:
        """Return a link and the size for each row of `community_summary`. Only the first size has its unit."""
        links: list[str] = []
        for index, community in enumerate(communities.iter_rows(named=True)):
            name = community["name"] if self._has_names else f"community {community['community']}"
            link = create_link(COMMUNITY_VIEW, community["community"], name, in_quotes=True)
            size = self.format_node_count(community["size"]) if index == 0 else f"{community['size']:,}"
            links.append(format_linked_text("{} ({})", link, size))
        return links

    def _describe_partition(self) -> list[Block]:
        """Return the sizes and the firmness of the communities, and a table of the largest."""
        if not self._has_partition:
            return ["Every node is therefore in one community. Give --resolution 1 for a partition anyway."]
        summary = self.results[CommunitiesTable.COMMUNITY_SUMMARY]
        firmness = self.results[CommunitiesTable.COMMUNITIES]["firmness"]
        firm_percent = format_percent(int((firmness >= MIN_FIRM_COASSIGNMENT_RATE).sum()) / firmness.count())
        text = (
            f"{self._describe_sizes(summary['size'], len(firmness))} {firm_percent} of nodes belong firmly: "
            f"repeated runs put them with {MIN_FIRM_COASSIGNMENT_RATE:.0%} or more of their community."
        )
        if firmness.has_nulls():
            text += (
                f" That excludes {format_count(firmness.null_count(), 'node')} seen only in mass events, "
                "which did not affect the communities of the others."
            )
        if self.metadata.in_several:
            text += f" {format_count(self.metadata.in_several, 'node is', 'nodes are')} in more than one."
        blocks: list[Block] = [text]
        if self.metadata.by_period:
            blocks.append(
                self.node_noun.adapt_text(
                    "People come and go, so ties are compared with chance among those present at the time."
                )
            )
        if self._has_names:
            blocks.append(summary.head(MAX_SUMMARY_COMMUNITIES).select("community", "name", nodes="size"))
        return blocks

    def _describe_sizes(self, sizes: pl.Series, node_count: int) -> str:
        """Return the range of the descending `sizes`, or the counts of large and small ones if many are small."""
        nouns = ("recommended community", "recommended communities")
        large_sizes = sizes.filter(sizes >= MIN_LARGE_COMMUNITY_SIZE)
        small_count = self.metadata.count - len(large_sizes)
        if large_sizes.is_empty() or small_count <= MAX_SUMMARY_COMMUNITIES:
            return f"{format_count(self.metadata.count, *nouns)}, of {sizes[-1]:,} to {sizes[0]:,} nodes."
        return (
            f"{format_count(len(large_sizes), *nouns)} of {MIN_LARGE_COMMUNITY_SIZE} nodes or more, with "
            f"{format_percent(int(large_sizes.sum()) / node_count)} of all nodes. The rest are in "
            f"{small_count:,} smaller ones."
        )

    def _describe_bridges(self) -> str | None:
        """Return the fraction of bridges inside a community, if there are bridges."""
        if self.metadata.bridges_inside is None:
            return None
        return (
            "A bridge is a lasting tie without a shared circle, and need not join two communities: "
            f"{format_percent(self.metadata.bridges_inside)} of the bridges lie inside one."
        )

    def _describe_group_mixing(self) -> str | None:
        """Return the fraction of volume within the groups of `--by`, and the two groups with the most between them."""
        if CommunitiesTable.GROUP_MIXING not in self.results:
            return None
        mixing = self.results[CommunitiesTable.GROUP_MIXING]
        if mixing.is_empty():
            return None
        internal_weight = float(mixing.filter(pl.col("group") == pl.col("other"))["weight"].sum())
        group_pairs = mixing.filter(pl.col("group") < pl.col("other"))
        internal_share = internal_weight / (internal_weight + float(group_pairs["weight"].sum()))
        text = f"By {self.metadata.by}, {format_percent(internal_share)} of the volume is within a group."
        if not group_pairs.is_empty():
            top_pair = group_pairs.sort("weight", descending=True, maintain_order=True).row(0, named=True)
            text += f" {top_pair['group']} and {top_pair['other']} have the most between them."
        return text

    def _describe_truth_score(self) -> str | None:
        """Return the AMI of the reported partition, which is the first row of `truth_scores`, if there is a truth."""
        if self.metadata.truth is None:
            return None
        scores = self.results[CommunitiesTable.TRUTH_SCORES].row(0, named=True)
        ami = "-" if scores["ami"] is None else f"{scores['ami']:.2f}"
        return (
            f"Against the truth, on the {format_count(scores['nodes'], 'node')} in both "
            f"({format_percent(scores['coverage'])} of the network, and {self.metadata.truth.listed:,} listed): "
            f"the recommended partition has AMI {ami}. AMI, adjusted "
            "mutual information, is 1 for a perfect match with the known groups and 0 for chance."
        )

    def _build_change_sections(self) -> list[Section]:
        """Return the section on the changes since `--previous`, or no section without that option."""
        update = self.metadata.previous
        if update is None:
            return []
        change_counts = ", ".join(
            format_count(update.changes[kind], *nouns)
            for kind, nouns in _CHANGE_LABELS.items()
            if kind in update.changes
        )
        headline = f"{change_counts}. The table changes lists them." if change_counts else "Nothing has changed."
        section = Section(
            "Since the previous results", question="What is new since the previous results?", headline=headline
        )
        if change_counts and update.agreement_with_fresh is not None:
            section.add_blocks(
                "Communities keep their numbers. They agree with a fresh partition at AMI "
                f"{update.agreement_with_fresh:.2f}, where 1 is the same and 0 is chance."
            )
        return [section]


def _fetch_primary_community(session: Session, node: Any) -> dict[str, Any]:
    """Return the row of `community_summary` for the community of `node`, with the `node_firmness`."""
    return session.fetch_frame(_PRIMARY_COMMUNITY_SQL, node=node).row(0, named=True)


def _format_community_label(community: dict[str, Any]) -> str:
    """Return the number of a community, followed by its quoted name if it has one."""
    return f'{community["community"]}, "{community["name"]}"' if "name" in community else str(community["community"])
