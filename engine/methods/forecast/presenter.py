"""The summary, explanations, panels and export columns of `forecast`."""

from typing import Any

import polars as pl
from typing_extensions import override

from tieframe.methods.forecast.outputs import (
    INACTIVITY_TASK,
    MODEL_SCORE,
    NEW_PARTNERS_TASK,
    ForecastMetadata,
    ForecastTable,
    TaskMetadata,
)
from tieframe.results.presenter import UNORDERED_PAIR_CONDITION, Presenter
from tieframe.results.rich_text import Block, Section, format_count, format_linked_text, format_list, format_percent
from tieframe.results.snapshot_format import format_snapshot_span
from tieframe.results.views import PERSON_VIEW, Panel
from tieframe.runtime.session import Session

SCORE_TITLES = {
    MODEL_SCORE: "the model",
    "adamic_adar": "Adamic-Adar",
    "preferential_attachment": "preferential attachment",
    "recent_activity": "recent activity",
    "degree": "the number of partners",
    "idle_time": "idle time",
}
_INACTIVITY_CAUTION = "Inactivity in a log is not a resignation, and is no basis for a decision about a person."
_NODE_PARTNERS_SQL = """
SELECT
    (SELECT label FROM names WHERE node = target) AS "with",
    probability,
    reason,
    shared_partner_count AS shared,
    (
        SELECT list(label ORDER BY list_position(shared_partners, node)) FROM names
        WHERE list_contains(shared_partners, node)
    ) AS "such as"
FROM tie_forecast
WHERE source = $node
ORDER BY rank"""
_PAIR_SQL = f"SELECT probability FROM tie_forecast WHERE {UNORDERED_PAIR_CONDITION} AND probability IS NOT NULL LIMIT 1"
_NODE_SQL = "SELECT inactivity_probability FROM node_forecast WHERE node = $node"


def _format_probabilities(probabilities: pl.Series) -> pl.Series:
    """Return `probabilities` as percentages. Nulls stay null."""
    values = probabilities.drop_nulls().unique()
    texts = pl.Series([format_percent(value) for value in values], dtype=pl.String)
    return probabilities.replace_strict(values, texts, default=None, return_dtype=pl.String)


class ForecastPresenter(Presenter[ForecastMetadata]):
    """The presenter of new partners and inactivity."""

    title = "Forecast"

    @property
    def horizon_text(self) -> str:
        """The horizon in the log's unit of time, for example "the 26 hours after the log"."""
        return f"the {format_snapshot_span(self.metadata.horizon, self.results.manifest.snapshots)} after the log"

    @property
    def recent_text(self) -> str:
        """The phrase that defines a recently active node."""
        return f"active from {self.format_snapshot(self.metadata.since)} on"

    @override
    def build_summary(self) -> list[Section]:
        """Return the sections of the summary that report `forecast`."""
        return [self._build_partner_section(), self._build_inactivity_section()]

    def _build_partner_section(self) -> Section:
        """Build the section on new partners and their backtest."""
        task = self.metadata.new_partners
        section = Section("New partners")
        if task.score is None:
            return section.add_blocks(
                f"There are no probabilities, as {task.reason}. tie_forecast ranks by Adamic-Adar and recent activity."
            )
        pairs = [
            format_linked_text(
                "{} with {} ({})", *self.create_node_links([source, target]), format_percent(probability)
            )
            for source, target, probability in self.metadata.likeliest
        ]
        if pairs:
            section.question = "Who will meet next?"
            section.headline = format_linked_text(
                "The likeliest first meetings in {}: {}.", self.horizon_text, format_list(pairs)
            )
        section.add_blocks(
            f"tie_forecast has up to ten new partners for each of {self.format_node_count(self.metadata.recent_nodes)} "
            f"{self.recent_text}."
        )
        if scores := self._select_scores(NEW_PARTNERS_TASK, "recall_at_10"):
            recalls = ", ".join(f"{SCORE_TITLES[name]} {format_percent(recall)}" for name, recall in scores)
            section.add_blocks(
                f"Backtest: {self.format_node_count(task.tested_nodes)} had "
                f"{format_count(task.outcomes, 'new partner')} from {self.format_snapshot(self.metadata.since)} on. "
                f"The mean share of them that a list of ten found: {recalls}."
            )
        doubt = "The backtest shows no skill beyond activity: the lists say only who is active."
        return section.add_blocks(self._describe_choice(task, doubt), self._describe_calibration(NEW_PARTNERS_TASK))

    def _build_inactivity_section(self) -> Section:
        """Build the section on inactivity and its backtest. It names no node."""
        metadata = self.metadata
        task = metadata.inactivity
        if metadata.expected_inactive_nodes is None:
            return Section("Inactivity").add_blocks(f"There are no probabilities, as {task.reason}.")
        headline = (
            f"Of {self.format_node_count(metadata.recent_nodes)} {self.recent_text}, about "
            f"{metadata.expected_inactive_nodes:,.0f} will have no interaction in {self.horizon_text}."
        )
        section = Section("Inactivity", question="How many will become inactive?", headline=headline)
        if scores := self._select_scores(INACTIVITY_TASK, "auc"):
            aucs = ", ".join(f"{SCORE_TITLES[name]} {auc:.2f}" for name, auc in scores)
            section.add_blocks(
                f"Backtest: {task.outcomes:,} of {self.format_node_count(task.tested_nodes)} became inactive. The AUC, "
                f"for which a guess gets 0.5: {aucs}."
            )
        return section.add_blocks(
            self._describe_choice(task, "The backtest shows no skill beyond chance."),
            self._describe_calibration(INACTIVITY_TASK),
            self._get_caution(),
        )

    def _get_caution(self) -> str:
        """Return the sentence that accompanies every probability of inactivity."""
        return self.node_noun.adapt_text(_INACTIVITY_CAUTION)

    def _select_scores(self, task_name: str, metric: str) -> list[tuple[str, float]]:
        """Return the name and the value of `metric` of each score that the backtest of a task has."""
        backtest = self.results[ForecastTable.BACKTEST].filter(task=task_name)
        return [(name, value) for name, value in backtest.select("score", metric).drop_nulls().rows()]

    @staticmethod
    def _describe_choice(task: TaskMetadata, no_skill_sentence: str) -> str:
        """Return the sentences on a simple score that replaced the model, and on a lack of evidence."""
        if task.reason:
            return f"The model could not be tested, as {task.reason}."
        sentences = [] if task.has_skill else [no_skill_sentence]
        if task.score and task.score != MODEL_SCORE:
            sentences.insert(0, f"The forecast uses {SCORE_TITLES[task.score]}, which did better than the model.")
        return " ".join(sentences)

    def _describe_calibration(self, task_name: str) -> str:
        """Return the sentence that compares the model's mean probability in the backtest with the outcome."""
        if ForecastTable.CALIBRATION not in self.results:
            return ""
        bins = self.results[ForecastTable.CALIBRATION].filter(task=task_name)
        if bins.is_empty():
            return ""
        predicted, observed = bins.select(
            (pl.col("predicted", "observed") * pl.col("examples")).sum() / pl.sum("examples")
        ).row(0)
        return (
            f"The model's mean probability in the backtest was {format_percent(predicted)}, and "
            f"{format_percent(observed)} came true."
        )

    @override
    def format_methods_text(self) -> str:
        """Return the sentences of the methods paragraph that describe `forecast`."""
        subjects = {"New partners were": self.metadata.new_partners, "Inactivity was": self.metadata.inactivity}
        sentences = []
        for subject, task in subjects.items():
            if task.score:
                features = SCORE_TITLES[task.score]
                if task.score == MODEL_SCORE:
                    features = "time-decayed activity"
                    if task is self.metadata.new_partners:
                        features += " and random walks of two and three hops"
                sentences.append(f"{subject} forecast for {self.horizon_text} by a logistic regression on {features}.")
        if sentences:
            sentences.append(
                "The fits used the last two quarters of the interactions, and their backtest only earlier ones."
            )
        return " ".join(sentences)

    @override
    def explain_node(self, session: Session, node: Any) -> Section:
        """Return the section that explains the results of `forecast` for the node with id `node`."""
        section = Section(self.title)
        probabilities = session.fetch_frame(_NODE_SQL, node=node).to_series()
        if probabilities.is_empty():
            return section.add_blocks(f"None: not {self.recent_text}.")
        partners = session.fetch_frame(_NODE_PARTNERS_SQL, node=node)
        partners = partners.with_columns(_format_probabilities(partners["probability"]))
        if partners.height:
            non_empty_columns = [column for column in partners if column.is_not_null().any()]
            section.add_blocks(
                f"The likeliest new partners in {self.horizon_text}:", partners.select(non_empty_columns)
            )
        else:
            section.add_blocks("There is no possible new partner among the known nodes.")
        if probabilities[0] is not None:
            section.add_blocks(
                f"The chance of no interaction in {self.horizon_text} is {format_percent(probabilities[0])}. "
                f"{self._get_caution()}"
            )
        return section

    @override
    def explain_missing_tie(self, session: Session, source: Any, target: Any) -> list[Block]:
        """Return the probability that two node ids meet, if either is listed for the other."""
        return [
            f"Forecast: a {format_percent(probability)} chance of a first meeting in {self.horizon_text}."
            for probability in session.fetch_frame(_PAIR_SQL, source=source, target=target).to_series()
        ]

    @override
    def build_panels(self) -> list[Panel]:
        """Return the panels on new partners and on inactivity in a node's view."""
        ties = self.results[ForecastTable.TIE_FORECAST].sort("rank", maintain_order=True)
        partners = ties.select(
            "source",
            pl.col("target").alias("with"),
            _format_probabilities(ties["probability"].round(3).clip(1e-4)),
            "reason",
            pl.col("shared_partner_count").alias("shared partners"),
            pl.col("shared_partners").alias("such as"),
        )
        if self.metadata.new_partners.score is None:
            partners = partners.drop("probability")
        nodes = self.results[ForecastTable.NODE_FORECAST].drop_nulls("inactivity_probability")
        return [
            Panel(
                PERSON_VIEW,
                "Likeliest new partners",
                partners,
                {"with": PERSON_VIEW, "such as": PERSON_VIEW},
                note=f"They have not met, and are the likeliest to do so in {self.horizon_text}.",
            ),
            Panel(
                PERSON_VIEW,
                "Inactivity",
                nodes.select("node", chance=_format_probabilities(nodes["inactivity_probability"])),
                row_template=f"The chance of no interaction in {self.horizon_text} is {{chance}}.",
                note=_INACTIVITY_CAUTION,
            ),
        ]

    @override
    def get_node_columns(self) -> pl.DataFrame:
        """Return `node` and `inactivity_probability`, for the recently active nodes."""
        return self.results[ForecastTable.NODE_FORECAST].select("node", "inactivity_probability")
