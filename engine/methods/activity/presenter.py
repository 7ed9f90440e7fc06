"""The summary, explanations and export columns of `activity`."""

from dataclasses import replace
from typing import Any

import polars as pl
from typing_extensions import override

from tieframe.methods.activity import parameters, report_views
from tieframe.methods.activity.outputs import ActivityMetadata, ActivityTable
from tieframe.results.presenter import Presenter
from tieframe.results.rich_text import (
    Section,
    create_link,
    format_count,
    format_linked_text,
    format_list,
    format_percent,
    join_linked_text,
)
from tieframe.results.snapshot_format import format_snapshot
from tieframe.results.views import GroupListing, Panel
from tieframe.runtime.session import Session

_MAX_EXPLAINED_PERIODS = 12
_NODE_PERIODS_SQL = f"""
SELECT period, events, sent, received, partner_count AS partners, new_partner_count AS "new partners", external_share
FROM node_activity
WHERE node = $node AND events > 0
ORDER BY period DESC
LIMIT {_MAX_EXPLAINED_PERIODS}"""


class ActivityPresenter(Presenter[ActivityMetadata]):
    """The presenter of the activity of nodes and groups over time."""

    title = "Activity"
    display_order = 6
    workbook_excluded_tables = (ActivityTable.NODE_ACTIVITY,)

    def format_period(self, start: Any) -> str:
        """Return the start of a period as text, at the precision of the window."""
        return format_snapshot(start, replace(self.results.manifest.snapshots, unit=self.metadata.window))

    @property
    def recent_range_text(self) -> str:
        """The recent periods as a phrase, for example "from Oct 2001 to May 2002"."""
        recent = self.results[ActivityTable.NETWORK_ACTIVITY].filter("is_recent")["period"]
        first, last = (self.format_period(recent[index]) for index in (0, -1))
        return f"in the period of {first}" if len(recent) == 1 else f"from {first} to {last}"

    @override
    def build_summary(self) -> list[Section]:
        """Return the sections on nodes and, if there are several groups, on silos."""
        sections = [self._build_node_section()]
        if self.metadata.groups > 1:
            sections.append(self._build_group_section())
        return sections

    def _build_node_section(self) -> Section:
        """Build the section on who is overloaded, isolated or rising."""
        metadata = self.metadata
        adapt_text = self.node_noun.adapt_text
        findings = {
            "overloaded": self._name_nodes("is_overloaded", pl.col("recent_events"), "recent_events", "event"),
            "isolated": self._name_nodes(
                "is_isolated", -pl.col("recent_partner_count"), "recent_partner_count", "partner"
            ),
        }
        if metadata.has_trends:
            excess_events = pl.col("recent_events") * (1 - 1 / pl.col("growth"))
            findings["rising"] = self._name_nodes("is_rising", excess_events, "growth")
        sentences: list[str] = [
            format_linked_text("{}: {}.", kind.capitalize(), text) for kind, text in findings.items() if text
        ]
        if absent_kinds := [kind for kind, text in findings.items() if not text]:
            sentences.append(adapt_text(f"Nobody stands out as {join_linked_text(absent_kinds, ', ', ' or ')}."))
        if silent_nodes := self._name_nodes("is_silent", pl.col("events"), "events", "earlier event"):
            sentences.append(format_linked_text("Gone silent: {}.", silent_nodes))
        section = Section(
            self.title, question="Who is overloaded, isolated or rising?", headline=join_linked_text(sentences)
        )
        last_period = self.results[ActivityTable.NETWORK_ACTIVITY].row(-1, named=True)
        remarks = [
            f"These findings are about the activity {self.recent_range_text}, in a log of "
            f"{format_count(metadata.periods, 'period')} (unit: {metadata.window})."
        ]
        if last_period["is_incomplete"]:
            remarks.append(f"The last, {self.format_period(last_period['period'])}, looks incomplete and is left out.")
        if not metadata.has_trends:
            remarks.append(adapt_text("There are too few periods to tell who is rising."))
        return section.add_blocks(" ".join(remarks))

    def _name_nodes(self, flag_column: str, score: pl.Expr, value_column: str, unit: str | None = None) -> str:
        """Name the marked nodes with the highest `score`, with their count of `unit` or else their ratio."""
        nodes = self.results[ActivityTable.NODE_ACTIVITY_TOTALS].filter(flag_column)
        leaders = nodes.sort(score, "events", descending=True, maintain_order=True).head(parameters.NAMED_COUNT)
        values = [format_count(value, unit) if unit else f"{value:,.1f}-fold" for value in leaders[value_column]]
        return _list_names(self.create_node_links(leaders["node"]), values, nodes.height)

    def _build_group_section(self) -> Section:
        """Build the section on silos."""
        metadata = self.metadata
        groups = self.results[ActivityTable.GROUP_TOTALS].drop_nulls("external_share")
        noun = "community" if metadata.by is None else "group"
        silos = groups.filter("is_silo")
        leaders = silos.sort(
            pl.col("external_share") / pl.col("expected_external_share"), -pl.col("weight"), maintain_order=True
        ).head(parameters.NAMED_COUNT)
        kind = report_views.get_group_view_kind(metadata)
        links = [
            create_link(kind, key, name, in_quotes=True)
            for key, name in leaders.select("group", name=report_views.GROUP_NAME).iter_rows()
        ]
        shares = [format_percent(share) for share in leaders["external_share"]]
        headline = f"No {noun} stands out as a silo."
        if links:
            headline = format_linked_text(
                "Silos, with the share of their volume that is with others: {}.",
                _list_names(links, shares, silos.height),
            )
        section = Section("Exchange between groups", question="Which groups are silos?", headline=headline)
        subject = (
            f"{metadata.groups:,} communities"
            if metadata.by is None
            else f"{metadata.groups:,} groups of {metadata.by}"
        )
        remarks = []
        if groups.height:
            mean_shares = pl.col("external_share", "expected_external_share").dot("weight") / pl.sum("weight")
            observed, expected = map(format_percent, groups.select(mean_shares).row(0))
            remarks.append(f"{observed} of the volume is between the {subject}, where random mixing gives {expected}.")
        omissions = [
            f"{format_count(count, 'interaction')} {reason}"
            for count, reason in (
                (metadata.mass_interactions, "in mass events"),
                (metadata.ungrouped_interactions, "with an end that has no group"),
            )
            if count
        ]
        if omissions:
            remarks.append(f"The shares leave out {format_list(omissions)}.")
        return section.add_blocks(" ".join(remarks))

    @override
    def format_methods_text(self) -> str:
        """Return the sentences of the methods paragraph that describe `activity` and its parameters."""
        return (
            f"Activity was counted by {self.metadata.window}. Over the periods {self.recent_range_text}, a node was "
            f"marked as overloaded at {parameters.OVERLOAD_RATIO} times the {parameters.OVERLOAD_QUANTILE:.0%} "
            f"quantile of events, as isolated at {parameters.ISOLATION_RATIO:.0%} of the median number of partners, "
            "and as "
            f"rising at {parameters.MIN_GROWTH} times both its earlier rate and its earlier share of events, each with "
            f"a Bonferroni-corrected test at {parameters.ALPHA}. Shares between groups are by weight, without mass "
            "events."
        )

    @override
    def build_listings(self) -> list[GroupListing]:
        """Return the groups, unless they are communities that another method lists."""
        return report_views.build_listings(self.results, self.metadata)

    @override
    def build_panels(self) -> list[Panel]:
        """Return a node's activity over time, and a group's exchange with the others."""
        labels = [self.format_period(start) for start in self.results[ActivityTable.NETWORK_ACTIVITY]["period"]]
        return report_views.build_panels(self.results, self.metadata, labels)

    @override
    def explain_node(self, session: Session, node: Any) -> Section:
        """Return the section with the totals, the findings and the latest periods of the node with id `node`."""
        totals = session.fetch_frame("FROM node_activity_totals WHERE node = $node", node=node).row(0, named=True)
        direction = (
            f" ({totals['sent']:,} sent, {totals['received']:,} received)" if self.metadata.has_direction else ""
        )
        sentences = [
            f"{format_count(totals['events'], 'event')}{direction} with "
            f"{format_count(totals['partner_count'], 'partner')}, "
            f"in {format_count(totals['active_periods'], 'period')} "
            f"(unit: {self.metadata.window}) from {self.format_period(totals['first_period'])} to "
            f"{self.format_period(totals['last_period'])}."
        ]
        has_shares = self.metadata.groups > 1 and totals["external_share"] is not None
        if has_shares:
            group_name = totals.get("group_name") or totals["group"]
            sentences.append(f'{format_percent(totals["external_share"])} of the volume is outside "{group_name}".')
        if findings := [kind for kind in report_views.FINDING_KINDS if totals[f"is_{kind}"]]:
            sentences.append(f"{format_list(findings).capitalize()} {self.recent_range_text}.")
        periods = session.fetch_frame(_NODE_PERIODS_SQL, node=node).reverse()
        periods = periods.with_columns(
            period=pl.Series(map(self.format_period, periods["period"])),
            outside=pl.Series(map(format_percent, periods["external_share"])),
        ).drop("external_share")
        if not self.metadata.has_direction:
            periods = periods.drop("sent", "received")
        if totals["active_periods"] > periods.height:
            sentences.append(f"The last {periods.height} active periods:")
        return Section(self.title).add_blocks(" ".join(sentences), periods if has_shares else periods.drop("outside"))

    @override
    def get_node_columns(self) -> pl.DataFrame:
        """Return `node` and the totals and findings that graphs and exports show."""
        directed_columns = ["sent", "received"] if self.metadata.has_direction else []
        return self.results[ActivityTable.NODE_ACTIVITY_TOTALS].select(
            "node", "events", *directed_columns, "external_share", "growth", "^is_.*$"
        )


def _list_names(names: list[Any], values: list[str], total_count: int) -> str:
    """Return `names` with their `values`, and how many more of `total_count` there are."""
    items: list[str] = [format_linked_text("{} ({})", *pair) for pair in zip(names, values, strict=True)]
    if total_count > len(items):
        items.append(f"{total_count - len(items):,} more")
    return format_list(items)
