"""The summary, explanations and export columns of `strength`."""

from typing import Any

import polars as pl
from typing_extensions import override

from tieframe.methods.shared.presentation import (
    TIES_SUBJECT,
    UNTESTED_TIE_REASON,
    describe_untested_ties,
)
from tieframe.methods.strength.outputs import SIGNIFICANCE_LEVEL, BacktestMetadata, StrengthMetadata, StrengthTable
from tieframe.results.presenter import UNORDERED_PAIR_CONDITION, Presenter
from tieframe.results.rich_text import (
    Block,
    Section,
    format_cell,
    format_count,
    format_linked_text,
    format_list,
    format_percent,
)
from tieframe.results.views import TieDisplayColumn
from tieframe.runtime.session import Session

_NODE_TIES_SQL = """
SELECT
    label AS "with",
    round(strength, 3) AS strength,
    interactions,
    round(if(source = $node, forward_share, 1 - forward_share), 2) AS sent,
    last_snapshot AS "last met",
    q_value,
    round(recurrence, 2) AS recurrence
FROM tie_strength
JOIN names ON node = if(source = $node, target, source)
WHERE $node IN (source, target)
ORDER BY tie_strength.strength DESC, label
LIMIT 12"""
_TIE_STRENGTH_SQL = (
    f"SELECT tie_strength.*, label FROM tie_strength JOIN names ON node = source WHERE {UNORDERED_PAIR_CONDITION}"
)
_NO_TIME_REASON = "the test needs times, and the input has none"
_FORMAT_2_METHODS_TEXT = (
    "Tie strength is the rank of a product of the tie's volume, its share of both ends' activity, the likeness of "
    "their circles and its reciprocity. Each tie's number of active snapshots was tested against a Poisson expectation "
    "from both ends' degrees in each snapshot, given one meeting, with the Benjamini-Hochberg correction."
)


class StrengthPresenter(Presenter[StrengthMetadata]):
    """The presenter of tie strength, significance and recurrence."""

    title = "Strength"
    display_order = 3
    subject = TIES_SUBJECT
    pair_table = StrengthTable.TIE_STRENGTH
    tie_display_columns = (
        TieDisplayColumn("strength", "strength", "Strength ranks all ties from 0 to 1.", is_sort_key=True),
        TieDisplayColumn(
            "significant",
            "significant",
            "A significant pair meets more often than its own two ends' activity explains.",
        ),
        TieDisplayColumn("interactions", "times met"),
        TieDisplayColumn("last_snapshot", "last met", is_time=True),
        TieDisplayColumn("recurrence", "recurrence", "Recurrence is the probability of meeting again."),
    )

    @property
    def horizon_text(self) -> str:
        """The horizon of recurrence, as a number of snapshots with their unit."""
        return f"{format_count(self.metadata.horizon or 0, 'snapshot')} (unit: {self.results.manifest.snapshots.unit})"

    @override
    def build_summary(self) -> list[Section]:
        """Return the sections of the summary that report `strength`."""
        return [self._build_strength_section(), self._build_significance_section()]

    def _format_headline(self) -> str:
        """Return the sentence that names the strongest ties."""
        descriptions = []
        for index, (source, target, interaction_count) in enumerate(self.metadata.strongest):
            verb = "met " if index == 0 else ""
            frequency = f"{interaction_count:,} times" if interaction_count > 1 else "once"
            links = self.create_node_links([source, target])
            descriptions.append(format_linked_text("{} with {} ({}{})", *links, verb, frequency))
        noun = "ties" if len(descriptions) > 1 else "tie"
        return format_linked_text("The strongest {}: {}.", noun, format_list(descriptions))

    def _build_strength_section(self) -> Section:
        """Build the section on the strongest ties, one-sided ties, recurrence and the backtest."""
        metadata = self.metadata
        definition = "A tie is strong if the two meet often, give each other much of their time and have like circles."
        if self.results.manifest.two_mode:
            definition = "A tie is strong if its two ends meet often, and it takes much of the activity of both."
        section = Section(self.title, question="Who is closest?", headline=self._format_headline())
        section.add_blocks(definition)
        if metadata.one_sided is not None:
            section.add_blocks(
                f"One-sided: {format_count(metadata.one_sided, 'tie')} of five interactions or more, nine tenths one "
                "way."
            )
        if metadata.backtest is None:
            return section.add_blocks(f"There is no recurrence and no backtest, as {metadata.reason}.")
        section.add_blocks(
            f"Recurrence is the probability of meeting again within {self.horizon_text}.",
            self._format_backtest(metadata.backtest),
        )
        if metadata.reason:
            section.add_blocks(f"Recurrence itself could not be tested, as {metadata.reason}.")
        return section

    def _format_backtest(self, backtest: BacktestMetadata) -> str:
        """Return the paragraph that ranks the scores by their average precision."""
        scores = self.results[StrengthTable.BACKTEST].drop_nulls("auc")
        scores = scores.sort("average_precision", descending=True, maintain_order=True)
        (best_score, best_precision), *other_scores = scores.select("score", "average_precision").rows()
        other_precisions = ", ".join(f"{name} {precision:.2f}" for name, precision in other_scores)
        return (
            f"Backtest: of {format_count(backtest.ties, 'earlier tie')}, "
            f"{format_percent(backtest.met_again / backtest.ties)} met again from "
            f"{self.format_snapshot(backtest.since)} on, and {best_score} told best which, with an average precision "
            f"of {best_precision:.2f} ({other_precisions}). Average precision is 1 if all who met again are ranked "
            "first."
        )

    def _build_significance_section(self) -> Section:
        """Build the section on the number of significant ties."""
        metadata = self.metadata
        if not self.results.manifest.snapshots.has_time:
            return Section("Significance").add_blocks(f"No tie was tested: {_NO_TIME_REASON}.")
        tested_count = metadata.ties - metadata.mass_only_ties
        tie_noun = "tested tie" if metadata.mass_only_ties else "tie"
        percentage = format_percent(metadata.significant / max(tested_count, 1))
        headline = (
            f"{percentage} of {tie_noun}s are significant: the pair meets more often than its own two ends' activity "
            f"explains. {describe_untested_ties(metadata.mass_only_ties)}"
        ).rstrip()
        return Section("Significance", question="Which ties stand out from chance?", headline=headline).add_blocks(
            f"That is {metadata.significant:,} of {format_count(tested_count, tie_noun)}, with a q_value under "
            f"{SIGNIFICANCE_LEVEL}. A q_value is the share of such findings that chance would account for."
        )

    @override
    def format_methods_text(self) -> str:
        """Return the sentences of the methods paragraph that describe `strength` and its parameters."""
        # Results of format 2 have no conversation time, and their strength and test have other definitions.
        text = self._describe_strength_and_test() if self.results.manifest.conversation else _FORMAT_2_METHODS_TEXT
        if self.metadata.horizon:
            text += (
                f" Recurrence within {self.horizon_text} is from a logistic regression on which ties met again in the "
                "last quarter of the interactions."
            )
        return text

    def _describe_strength_and_test(self) -> str:
        """Return the methods paragraph's sentences on the formula of strength and on the significance test."""
        null_clause = ", with the two kinds of node kept apart" if self.results.manifest.two_mode else ""
        text = (
            "Tie strength is the rank of a product of the tie's volume, its shares of both ends' activity and volume, "
            "the likeness of their circles, its reciprocity and, if it has a direction, a discount for few "
            "interactions."
        )
        if not self.results.manifest.snapshots.has_time:
            return text
        text += (
            " Each tie's number of separate encounters, in which a conversation, stay or known thread "
            "counts once, was tested against a Poisson expectation from both ends' degrees in each window of one "
            f"conversation time{null_clause}, given one encounter, with the Benjamini-Hochberg correction."
        )
        if self.metadata.mass_only_ties:
            text += (
                " Ties that exist only through mass events "
                f"({self.metadata.mass_only_ties:,}) were not tested, and have a strength of 0."
            )
        return text

    @override
    def explain_node(self, session: Session, node: Any) -> Section:
        """Return the section that explains the results of `strength` for the node with id `node`."""
        ties = session.fetch_frame(_NODE_TIES_SQL, node=node)
        if self.metadata.one_sided is None:
            ties = ties.drop("sent")
        non_empty_columns = [column for column in ties if column.is_not_null().any()]
        return Section(self.title).add_blocks("The strongest ties:", ties.select(non_empty_columns))

    @override
    def explain_tie(self, session: Session, source: Any, target: Any) -> list[Block]:
        """Return the blocks that explain the results of `strength` for the tie between two node ids."""
        tie = session.fetch_frame(_TIE_STRENGTH_SQL, source=source, target=target).row(0, named=True)
        weight_clause = ""
        if tie["weight"] != tie["interactions"]:
            weight_clause = f" of weight {format_cell(tie['weight'])} in all"
        direction_clause = ""
        if self.metadata.one_sided is not None and tie["forward_share"] is not None:
            direction_clause = f", {format_percent(tie['forward_share'])} of it sent by {tie['label']}"
        blocks: list[Block] = [
            f"Strength: {tie['strength']:.3f} of 1. {format_count(tie['interactions'], 'interaction')}{weight_clause}, "
            f"from {format_cell(tie['first_snapshot'])} to {format_cell(tie['last_snapshot'])}{direction_clause}.",
            self._describe_significance(tie),
        ]
        if tie["recurrence"]:
            blocks.append(
                f"Recurrence: a {format_percent(tie['recurrence'])} chance of meeting again within {self.horizon_text}."
            )
        return blocks

    def _describe_significance(self, tie: dict[str, Any]) -> str:
        """Return the verdict of the significance test on `tie`, which is a row of `tie_strength`."""
        encounter_count = tie.get("encounters", tie["active_snapshots"])  # Results of format 2 have no `encounters`.
        if not self.results.manifest.snapshots.has_time:
            return f"Not tested: {_NO_TIME_REASON}."
        if not encounter_count:
            return f"Not tested: {UNTESTED_TIE_REASON}, which say almost nothing about any one pair."
        verdict = "Significant" if tie["q_value"] < SIGNIFICANCE_LEVEL else "Not significant"
        meetings = format_count(tie["active_snapshots"], "snapshot")
        if encounter_count != tie["active_snapshots"]:
            meetings += f", which count as {format_count(encounter_count, 'separate encounter')}"
            mass_events = self.results.manifest.mass_events
            if mass_events and mass_events.interactions:
                meetings += " outside mass events"
        text = (
            f"{verdict} (q_value {tie['q_value']:.2g}): they met in {meetings}, where their own activity explains "
            f"{tie['expected_snapshots']:.2g}."
        )
        return f"{text} One encounter is never significant, as every tie has one." if encounter_count == 1 else text

    @override
    def get_tie_columns(self) -> pl.DataFrame:
        """Return `source`, `target` and the columns of `strength` that exports and the report show per tie."""
        # In an exported graph, `weight` is the number of active snapshots.
        ties = self.results[StrengthTable.TIE_STRENGTH].rename({"weight": "total_weight"})
        return ties.with_columns(significant=pl.col("q_value") < SIGNIFICANCE_LEVEL)
