"""The summary, explanations, report panels and export columns of `expertise`."""

import math
from typing import Any

import polars as pl
from typing_extensions import override

from tieframe.core.table_keys import NetworkTable
from tieframe.methods.expertise import explain, report_views
from tieframe.methods.expertise.outputs import ExpertiseMetadata, ExpertiseTable
from tieframe.results.presenter import Presenter
from tieframe.results.rich_text import (
    Block,
    Section,
    format_count,
    format_linked_text,
    format_list,
    format_percent,
    join_linked_text,
)
from tieframe.results.views import GroupListing, Panel, create_topic_link
from tieframe.runtime.session import Session

_INSUFFICIENT_CONTACTS_MESSAGE = "too few first contacts could be compared"
_MAX_LISTED_ATTRIBUTES = 5
_MAX_EXPORTED_ATTRIBUTES = 10
_HEADLINE_CANDIDATE_COUNT = 50
"""The most significant rows of `expertise`, among which the headline looks for two distinct nodes and attributes."""
_MIN_UPTAKE_COUNT = 10
"""The expected uptake that two ratios need to be compared, and the excess that an attribute needs for the headline."""
_HEADLINE_Z_SCORE = 4
"""An excess of this many Poisson standard deviations is unlikely under the null model, even among many attributes."""
_CRITICAL_Z_SCORE = 1.96
"""For a two-sided test at the 5% level."""


def _format_confidence_interval(uptake: dict[str, Any]) -> str:
    """Return the interval of a row of `uptake` in parentheses, or "" if it has none."""
    return f" (95% interval {uptake['low']:.2f} to {uptake['high']:.2f})" if uptake["low"] else ""


def _format_brokerage_comparison(brokerage: dict[str, Any], non_brokerage: dict[str, Any]) -> str:
    """Compare two rows of `uptake` by a z-test on the logarithms of their ratios."""
    if not all(row["error"] and row["expected"] >= _MIN_UPTAKE_COUNT for row in (brokerage, non_brokerage)):
        return f"Whether uptake is higher across brokerage interactions is open, as {_INSUFFICIENT_CONTACTS_MESSAGE}."
    standard_error = math.hypot(brokerage["error"], non_brokerage["error"])
    z_score = math.log(brokerage["ratio"] / non_brokerage["ratio"]) / standard_error
    if abs(z_score) < _CRITICAL_Z_SCORE:
        verdict = "no clear difference"
    elif z_score > 0:
        verdict = "higher across brokerage"
    else:
        verdict = "lower across brokerage"
    return (
        f"The ratio is {brokerage['ratio']:.2f}{_format_confidence_interval(brokerage)} across brokerage interactions "
        f"and {non_brokerage['ratio']:.2f}{_format_confidence_interval(non_brokerage)} across the others: {verdict}."
    )


class ExpertisePresenter(Presenter[ExpertiseMetadata]):
    """Presents the results of `expertise`."""

    title = "Expertise"
    display_order = 5

    @property
    def alpha(self) -> float:
        """The significance level with which the results were computed."""
        return float(self.results.manifest.options["alpha"])

    @override
    def build_listings(self) -> list[GroupListing]:
        """Return the groups for which `expertise` adds views to the report."""
        return [report_views.build_listing(self.results)]

    @override
    def build_panels(self) -> list[Panel]:
        """Return the panels that `expertise` adds to the report's views."""
        return report_views.build_panels(self.results, self.metadata.use_unit)

    @override
    def build_summary(self) -> list[Section]:
        """Return the sections of the summary that report `expertise`."""
        headline = join_linked_text([self._format_experts_headline(), self._format_spread_headline()])
        section = Section(self.title, question="Who are the experts?", headline=headline)
        unit = self.metadata.use_unit
        if not self.metadata.returning:
            remedy = " Try a shorter --snapshot." if self.metadata.conversation_length is None else ""
            return [section.add_blocks(f"No node earns attributes in more than one {unit}.{remedy}")]
        section.add_blocks(
            self._format_expert_counts(),
            self.node_noun.adapt_text(
                f"{format_count(self.metadata.transfers, 'transfer')}: someone first came across an attribute with a "
                f"carrier, who had used it in two earlier {unit}s, and later used it with others. That later use is "
                "called uptake."
            ),
            *self._format_uptake_paragraphs(),
        )
        return [section]

    @override
    def format_methods_text(self) -> str:
        """Return the sentences of the methods paragraph that describe `expertise` and its parameters."""
        credit_clause = "; only an event's sender earned its attributes" if self.metadata.only_senders else ""
        unit = self.metadata.use_unit
        return self.node_noun.adapt_text(
            f"A node's expertise was an attribute that it had in more {unit}s than expected from the attribute's "
            f"popularity in each of {format_count(self.metadata.periods, 'period')} (binomial tail given one use, "
            f"Benjamini-Hochberg at {self.alpha:g}{credit_clause}"
            f"). {self._format_trial_text()}, its events were also tested, "
            "against twice their expectation. Uptake of an attribute after a first contact with someone who had used "
            f"it in two earlier {unit}s was compared with that after other first contacts, matched on attribute, "
            "era, own use and later activity."
        )

    @override
    def explain_node(self, session: Session, node: Any) -> Section:
        """Return the section that explains the results of `expertise` for the node with id `node`."""
        return explain.explain_node_expertise(session, node)

    @override
    def explain_tie(self, session: Session, source: Any, target: Any) -> list[Block]:
        """Return the blocks that explain the results of `expertise` for the tie between two node ids."""
        return explain.explain_tie_transfers(session, source, target)

    @override
    def explain_name(self, session: Session, text: str) -> list[Section]:
        """Return the sections about the entities of `expertise`, other than nodes, that match the name."""
        has_paths = ExpertiseTable.ATTRIBUTE_PATHS in self.results
        return explain.explain_attributes(session, self.match_attributes(text), has_paths=has_paths)

    @override
    def get_explainable_names(self) -> pl.Series:
        """Return the names that `explain_name` recognizes."""
        return self.results[ExpertiseTable.ATTRIBUTE_SUMMARY]["attribute"]

    @override
    def get_node_columns(self) -> pl.DataFrame:
        """Return `node` and the columns of `expertise` that exports show per node."""
        most_significant = pl.col("attribute").head(_MAX_EXPORTED_ATTRIBUTES)
        attribute_lists = self.results[ExpertiseTable.EXPERTISE].group_by("node").agg(expertise=most_significant)
        nodes = self.results[NetworkTable.NODES].select("node")
        nodes = nodes.join(attribute_lists, on="node", how="left", maintain_order="left")
        influence = self.results[ExpertiseTable.INFLUENCE].select("node", "transfers", influence_ratio="ratio")
        nodes = nodes.join(influence, on="node", how="left", maintain_order="left")
        return nodes.with_columns(pl.col("expertise").fill_null([]), pl.col("transfers").fill_null(0))

    def match_attributes(self, text: str) -> list[str]:
        """Return the attributes that `text` names, stemmed in the language of the run."""
        language = str(self.results.manifest.options.get("language", "none"))
        return explain.match_attributes(text, self.get_explainable_names(), language)

    def _format_trial_text(self) -> str:
        """Return the part of the methods text that defines the trials, up to the condition of the test on events."""
        length = self.metadata.conversation_length
        if length is None:
            return "Where chance gave an attribute in a quarter of a node's snapshots"
        return (
            f"Trials were windows of {format_count(length, 'non-empty snapshot')}, and a conversation, span or known "
            "thread counted once. Where chance gave an attribute in a quarter of a node's trials"
        )

    def _format_experts_headline(self) -> str:
        """Return the number of experts, with up to two examples."""
        if not self.metadata.experts:
            return self.node_noun.adapt_text("Nobody returns to a topic more often than its popularity explains.")
        examples = self.select_top_rows(
            ExpertiseTable.EXPERTISE, _HEADLINE_CANDIDATE_COUNT, -pl.col("p_value"), "events", "node", "attribute"
        )
        for column in ("node", "attribute"):
            examples = examples.unique(column, keep="first", maintain_order=True)
        pairs = zip(self.create_node_links(examples["node"][:2]), examples["attribute"], strict=False)
        phrases = (format_linked_text("{} to {}", link, create_topic_link(attribute)) for link, attribute in pairs)
        return format_linked_text(
            "{} to a topic more often than its popularity explains, such as {}.",
            self.node_noun.adapt_text(format_count(self.metadata.experts, "person returns", "people return")),
            format_list(phrases),
        )

    def _format_spread_headline(self) -> str | None:
        """Return a sentence on the attribute with the most excess uptake, or None if no excess is significant."""
        excess = pl.col("taken_up") - pl.col("expected")
        is_significant = (excess >= _MIN_UPTAKE_COUNT) & (excess > _HEADLINE_Z_SCORE * pl.col("expected").sqrt())
        top_rows = self.select_top_rows(ExpertiseTable.ATTRIBUTE_SUMMARY, 1, excess, "attribute", where=is_significant)
        if top_rows.is_empty():
            return None
        row = top_rows.row(0, named=True)
        return format_linked_text(
            self.node_noun.adapt_text(
                "The topic {} spread: {} took it up after meeting someone who had it, against {} expected."
            ),
            create_topic_link(row["attribute"]),
            self.format_node_count(row["taken_up"]),
            f"{row['expected']:,.0f}",
        )

    def _format_expert_counts(self) -> str:
        """Return the share of the tested nodes that are experts, and the attributes with the most experts."""
        metadata = self.metadata
        text = (
            f"{metadata.experts:,} of {format_count(metadata.returning, 'returning node')} "
            f"({format_percent(metadata.experts / metadata.returning)}) have an attribute beyond chance (q_value at "
            f"most {self.alpha:g})."
        )
        if metadata.only_senders:
            text += " Only the sender earns an event's attributes."
        summary = self.results[ExpertiseTable.ATTRIBUTE_SUMMARY].head(_MAX_LISTED_ATTRIBUTES)
        expert_counts = summary.filter(pl.col("experts") > 0).select("attribute", "experts").rows()
        if expert_counts:
            text += f" Most experts: {', '.join(f'{attribute} ({count:,})' for attribute, count in expert_counts)}."
        return text

    def _format_uptake_paragraphs(self) -> list[str]:
        """Return the overall ratio of uptake and its comparison across roles, or the reason that there is none."""
        uptake = {row["across"]: row for row in self.results[ExpertiseTable.UPTAKE].iter_rows(named=True)}
        overall = uptake["all"]
        if overall["ratio"] is None:
            return [
                f"There is no ratio of uptake, as {_INSUFFICIENT_CONTACTS_MESSAGE} with like ones that had no carrier."
            ]
        text = (
            f"Uptake after meeting a carrier is {overall['ratio']:.2f} times that after like first contacts with none"
            f"{_format_confidence_interval(overall)}"
        )
        if uptake["experts"]["error"]:
            text += f", and {uptake['experts']['ratio']:.2f} times after meeting an expert"
        return [
            f"{text}. This is an association, and no proof of cause.",
            _format_brokerage_comparison(uptake["brokerage"], uptake["not brokerage"]),
        ]
