"""The summary, explanations and export columns of `compare`."""

from typing import Any

import polars as pl
from typing_extensions import override

from tieframe.methods.compare import parameters, report_views
from tieframe.methods.compare.outputs import DECREASES, INCREASES, CompareMetadata, CompareTable, LevelMetadata
from tieframe.methods.compare.rankings import (
    IS_CHANGED,
    IS_TURNOVER,
    KEY_COLUMNS,
    RATE_COLUMNS,
    format_row_names,
    select_largest_changes,
)
from tieframe.results.presenter import UNORDERED_PAIR_CONDITION, Presenter
from tieframe.results.rich_text import (
    Block,
    Section,
    format_count,
    format_linked_text,
    format_list,
    join_linked_text,
)
from tieframe.results.views import Panel
from tieframe.runtime.session import Session

_MAX_EXPLAINED_TIES = 12
"""As many as the strongest ties that `explain` lists."""
_MAX_LISTED_GROUP_PAIRS = 5
_CHANGE_MEANINGS = {
    ("new", "significant"): "significant rise from 0",
    ("grew", "significant"): "significant rise",
    ("faded", "significant"): "significant fall",
    ("ended", "significant"): "significant fall to 0",
    ("stable", "near_typical"): "near the typical ratio",
    ("stable", "inconclusive"): "too sparse or variable to tell",
    ("new", "absence"): "a node was not seen before",
    ("left", "absence"): "a node was not seen after",
}
_VERDICTS = {
    "significant": "The difference from that is significant",
    "near_typical": f"This ratio is within a factor of {parameters.MAX_STABLE_FACTOR:g} of that, and not significant",
    "inconclusive": "The interactions are too few or too irregular to tell a change from chance",
}
_NODE_TIES_SQL = """
SELECT names.label AS "with", before_rate, after_rate, relative_ratio, change::VARCHAR AS change,
    evidence::VARCHAR AS evidence, q_value
FROM tie_changes
JOIN names ON node = if(source = $node, target, source)
WHERE $node IN (source, target)
ORDER BY "with", node"""
_JOINED_COLUMNS = {
    "before_rate": "before_rate",
    "after_rate": "after_rate",
    "ratio": "change_ratio",
    "relative_ratio": "change_relative_ratio",
    "q_value": "change_q_value",
    "change": "change",
    "evidence": "change_evidence",
}
"""The names in `node_summary` and `tie_summary`, where `q_value` is that of `strength`."""


def _format_rate(rate: float) -> str:
    """Return a rate with three significant digits, or as a whole number if it has more."""
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"


class ComparePresenter(Presenter[CompareMetadata]):
    """The presenter of the changes between two periods."""

    title = "Changes between two periods"
    display_order = 2

    @property
    def period_text(self) -> str:
        """The two periods, as a phrase."""
        return f"between {self.metadata.before.name} and {self.metadata.after.name}"

    def get_level(self, table: CompareTable) -> LevelMetadata:
        """Return the summary statistics of `table`."""
        levels = {
            CompareTable.TIE_CHANGES: self.metadata.ties,
            CompareTable.NODE_CHANGES: self.metadata.nodes,
            CompareTable.GROUP_CHANGES: self.metadata.groups,
        }
        return levels[table]

    def format_rate_unit(self, table: CompareTable) -> str:
        """Return the unit of the rates of `table`, for example "interactions per month"."""
        counted = "events" if table is CompareTable.NODE_CHANGES else "interactions"
        return f"{'units of weight' if self.metadata.is_weighted else counted} per {self.metadata.rate_unit}"

    @override
    def build_summary(self) -> list[Section]:
        """Return the sections of the summary that report `compare`."""
        metadata = self.metadata
        sentences = [self._describe_network(), *self._describe_findings(), *self._describe_turnover()]
        section = Section(
            self.title, question="What changed between two periods?", headline=join_linked_text(sentences)
        )
        if metadata.reason:
            return [section.add_blocks("The tables have every rate. For tests, pass a longer --before or --after.")]
        tables = {"ties": metadata.ties, self.node_noun.adapt_text("people"): metadata.nodes}
        if metadata.groups.rows:
            tables["pairs of groups"] = metadata.groups
        counts = pl.DataFrame(
            {
                "change": change,
                "meaning": meaning,
                **{name: level.get_count(change, evidence) for name, level in tables.items()},
            }
            for (change, evidence), meaning in _CHANGE_MEANINGS.items()
        )
        typical_ratios = format_list(
            [f"{level.typical_ratio:.3g} for {name}" for name, level in tables.items() if level.typical_ratio]
        )
        section.add_blocks(
            counts,
            f"A rise or fall is relative to the typical ratio of the later rate to the earlier ({typical_ratios}), so "
            f"a constant rate fades in a growing network. Significant means a q_value under {metadata.alpha:g}. A "
            "rarely active node can be absent from a period by chance.",
        )
        groups = self._select_largest(CompareTable.GROUP_CHANGES, (*INCREASES, *DECREASES), _MAX_LISTED_GROUP_PAIRS)
        if groups.height:
            unit = self.format_rate_unit(CompareTable.GROUP_CHANGES)
            names = format_row_names(groups, CompareTable.GROUP_CHANGES).alias("groups")
            section.add_blocks(f"The largest changes between groups, in {unit}:", groups.select(names, *RATE_COLUMNS))
        return [section]

    def _describe_network(self) -> str:
        """Return the sentence on the change of the whole network."""
        metadata = self.metadata
        text = (
            f"From {metadata.before.name} to {metadata.after.name}, the whole network went from "
            f"{_format_rate(metadata.before.rate)} to {_format_rate(metadata.after.rate)} "
            f"{self.format_rate_unit(CompareTable.TIE_CHANGES)}"
        )
        if metadata.network_q_value is None:
            return f"{text}."
        verdict = "beyond" if metadata.network_q_value < metadata.alpha else "within"
        return f"{text}, which is {verdict} its usual variation."

    def _select_largest(self, table: CompareTable, changes: tuple[str, ...], count: int) -> pl.DataFrame:
        """Return the largest of the rows of `table` that have one of `changes`."""
        rows = self.results[table].filter(IS_CHANGED, pl.col("change").is_in(changes))
        return select_largest_changes(rows, self.get_level(table), count)

    def _describe_findings(self) -> list[str]:
        """Return the sentences that name the significant ties and nodes that are furthest from the typical ratio."""
        if self.metadata.reason:
            return [f"Nothing was tested, as {self.metadata.reason}."]
        sentences: list[str] = []
        for table, noun in ((CompareTable.TIE_CHANGES, "ties"), (CompareTable.NODE_CHANGES, "people")):
            clauses = []
            for changes, direction in ((DECREASES, "below"), (INCREASES, "above")):
                for row in self._select_largest(table, changes, 1).iter_rows(named=True):
                    name = join_linked_text(self.create_node_links(row[key] for key in KEY_COLUMNS[table]), " with ")
                    expected_rate = row["before_rate"] * self.get_level(table).typical_ratio
                    rates = (
                        f"{_format_rate(row['before_rate'])} to {_format_rate(row['after_rate'])}, "
                        f"expected {_format_rate(expected_rate)}"
                    )
                    clauses.append(format_linked_text("{} is furthest {} the trend ({})", name, direction, rates))
            if clauses:
                sentences.append(
                    format_linked_text("Among {}, {}.", self.node_noun.adapt_text(noun), format_list(clauses))
                )
        if sentences:
            return sentences
        if not self.metadata.nodes.tested:
            return [self.node_noun.adapt_text("No tie and no person has enough activity for a test.")]
        return [self.node_noun.adapt_text("No tie and no person was found to change more than the others.")]

    def _describe_turnover(self) -> list[str]:
        """Return the sentences on the nodes that left and on those that joined, if any did."""
        predicates = {
            "left": "had no interaction in the later period",
            "new": "first appeared after the earlier period",
        }
        return [
            f"{self.format_node_count(node_count)}, with "
            f"{format_count(self.metadata.ties.get_count(change, 'absence'), 'tie')}, {predicate}."
            for change, predicate in predicates.items()
            if (node_count := self.metadata.nodes.get_count(change, "absence"))
        ]

    @override
    def format_methods_text(self) -> str:
        """Return the sentences of the methods paragraph that describe `compare` and its parameters."""
        metadata = self.metadata
        text = f"Rates per {metadata.rate_unit} were compared {self.period_text}."
        if metadata.reason:
            return text
        return (
            f"{text} The ratio of each tie, node and pair of groups was tested against the typical ratio by a "
            f"quasi-likelihood F-test on the volumes in windows (unit: {metadata.window}), allowing for overdispersion "
            f"and autocorrelation, with a weighted Benjamini-Hochberg correction at {metadata.alpha:g}, applied "
            "separately to rises and to falls."
        )

    @override
    def build_panels(self) -> list[Panel]:
        """Return the panels that `compare` adds to the report's views."""
        tie_unit = self.format_rate_unit(CompareTable.TIE_CHANGES)
        node_unit = self.format_rate_unit(CompareTable.NODE_CHANGES)
        return report_views.build_panels(self.results, self.metadata, self.period_text, tie_unit, node_unit)

    def _describe_row(self, rows: pl.DataFrame, table: CompareTable) -> str:
        """Return the rates and the verdict of the only row of `rows`, which is empty if neither period has any."""
        metadata = self.metadata
        if rows.is_empty():
            return f"No interaction in {metadata.before.name} or in {metadata.after.name}."
        row = rows.row(0, named=True)
        rates = (
            f"{_format_rate(row['before_rate'])} {self.format_rate_unit(table)} in {metadata.before.name}, and "
            f"{_format_rate(row['after_rate'])} in {metadata.after.name}."
        )
        is_tie = table is CompareTable.TIE_CHANGES
        subject = "one or both of the two" if is_tie else "they"
        if row["change"] == "left":
            return f"Left: {rates} In the later period {subject} had no interaction with anyone."
        if row["change"] is None:
            return f"{rates} Not tested, as {metadata.reason}."
        if row["evidence"] == "absence":
            return f"New: {rates} Until the end of the earlier period {subject} had no interaction with anyone."
        noun = "tie" if is_tie else self.node_noun.adapt_text("person")
        verdict = _VERDICTS[row["evidence"]]
        heading = "No clear change" if row["evidence"] == "inconclusive" else row["change"].capitalize()
        return (
            f"{heading}: {rates} The rate of a typical {noun} was multiplied by "
            f"{self.get_level(table).typical_ratio:.3g}. {verdict} (q_value {row['q_value']:.2g})."
        )

    @override
    def explain_node(self, session: Session, node: Any) -> Section:
        """Return the section that explains the results of `compare` for the node with id `node`."""
        rows = session.fetch_frame("FROM node_changes WHERE node = $node", node=node)
        section = Section(self.title).add_blocks(self._describe_row(rows, CompareTable.NODE_CHANGES))
        all_ties = session.fetch_frame(_NODE_TIES_SQL, node=node)
        predicates = {"changed significantly": IS_CHANGED, "had an end that joined or left": IS_TURNOVER}
        for predicate, condition in predicates.items():
            ties = all_ties.filter(condition)
            if ties.height:
                largest_ties = select_largest_changes(ties, self.metadata.ties, _MAX_EXPLAINED_TIES)
                section.add_blocks(
                    f"{format_count(ties.height, 'tie')} {predicate}. The largest differences, in "
                    f"{self.format_rate_unit(CompareTable.TIE_CHANGES)}:",
                    largest_ties.select("with", *RATE_COLUMNS),
                )
        return section

    @override
    def explain_tie(self, session: Session, source: Any, target: Any) -> list[Block]:
        """Return the blocks that explain the results of `compare` for the tie between two node ids."""
        rows = session.fetch_frame(f"FROM tie_changes WHERE {UNORDERED_PAIR_CONDITION}", source=source, target=target)
        return [self._describe_row(rows, CompareTable.TIE_CHANGES)]

    def _select_joined_columns(self, table: CompareTable) -> pl.DataFrame:
        """Return the keys of `table` and `_JOINED_COLUMNS`."""
        return self.results[table].select(*KEY_COLUMNS[table], *_JOINED_COLUMNS).rename(_JOINED_COLUMNS)

    @override
    def get_node_columns(self) -> pl.DataFrame:
        """Return `node` and the columns of `compare` that `node_summary` and exports show."""
        return self._select_joined_columns(CompareTable.NODE_CHANGES)

    @override
    def get_tie_columns(self) -> pl.DataFrame:
        """Return `source`, `target` and the columns of `compare` that `tie_summary` and exports show."""
        return self._select_joined_columns(CompareTable.TIE_CHANGES)
