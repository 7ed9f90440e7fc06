"""The summary and export columns of `validate`."""

import polars as pl
from typing_extensions import override

from tieframe.methods.roles.outputs import RolesTable
from tieframe.methods.validate.outputs import NODE_METRICS, ValidateMetadata, ValidateTable, Verdict
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.results.presenter import Presenter
from tieframe.results.rich_text import (
    Block,
    Section,
    format_count,
    format_shares,
    format_truncated_list,
)

_MAX_LISTED_ATTRIBUTES = 15


class ValidatePresenter(Presenter[ValidateMetadata]):
    """The presenter of the network metrics and of the verdicts on the paper's hypotheses."""

    title = "Validation"
    display_order = 7

    @override
    def build_summary(self) -> list[Section]:
        """Return the sections of the summary that report `validate`."""
        verdicts = self.results[ValidateTable.VERDICTS]
        section = Section(self.title).add_blocks(
            _format_verdict_counts(verdicts),
            self.node_noun.adapt_text(
                "Betweenness counts the shortest paths through a node or a tie. Closeness is high for those who are "
                "few steps from everyone, and clustering for those whose partners know each other."
            ),
            *_describe_failed_hypotheses(verdicts),
        )
        if self.metadata.estimated:
            section.add_blocks(
                f"Closeness and betweenness are estimates from {self.metadata.sources:,} sampled sources. --exact "
                "computes them in full."
            )
        if ValidateTable.SENSITIVITY in self.results:
            section.add_blocks(*self._describe_sensitivity())
        if ValidateTable.VERDICTS_WITHOUT_CHANCE in self.results:
            section.add_blocks(self._format_changed_verdicts())
        return [section]

    def _describe_sensitivity(self) -> list[str]:
        """Return the paragraphs on how the roles and the tie classes change with other settings."""
        sensitivity = self.results[ValidateTable.SENSITIVITY]
        paragraphs = []
        closure = sensitivity.filter(level="node", role="closure")
        if not closure.is_empty():
            paragraphs.append(
                f"Closure nodes, with other settings: {format_shares(closure['variant'], closure['share'])}."
            )
        random_ties = sensitivity.filter(level="tie", role="random")
        if random_ties.height > 1:
            variants = random_ties.slice(1)
            paragraphs.append(
                "RECAST's classes depend on the snapshot unit. Ties in a class other than random: "
                f"{format_shares(random_ties['variant'], 1 - random_ties['share'])}. "
                f"Ties that keep their class: {format_shares(variants['variant'], variants['same_tie_class'])}."
            )
        if self.metadata.skipped_tie_variants:
            paragraphs.append(
                f"The ties were not classified again by {' or by '.join(self.metadata.skipped_tie_variants)}, because "
                "the network is too large for that. --sensitivity raises the limit."
            )
        return paragraphs

    def _format_changed_verdicts(self) -> str:
        """Return the sentence on how many verdicts change when the chance attributes are excluded."""
        verdicts = self.results[ValidateTable.VERDICTS_WITHOUT_CHANCE]
        changed_count = verdicts.filter(pl.col("verdict") != pl.col("verdict_after")).height
        excluded_attributes = self.results[RolesTable.ATTRIBUTE_CHANCE].filter("excluded")["attribute"].to_list()
        attribute_list = format_truncated_list(excluded_attributes, _MAX_LISTED_ATTRIBUTES) or "none"
        return (
            f"Excluding the attributes that are often relevant by chance ({attribute_list}) changes "
            f"{format_count(changed_count, 'verdict')}."
        )

    @override
    def format_methods_text(self) -> str:
        """Return the sentences of the methods paragraph that describe `validate` and its parameters."""
        if self.metadata.estimated:
            path_method = f"estimated from {self.metadata.sources:,} sampled sources"
        else:
            path_method = "computed exactly"
        return (
            "Network metrics were compared between classes by Kruskal-Wallis and Holm-corrected Mann-Whitney tests "
            f"(alpha = {self.metadata.alpha:g}); closeness and betweenness were {path_method}."
        )

    @override
    def get_node_columns(self) -> pl.DataFrame:
        """Return `node` and the columns of `validate` that exports show per node."""
        return self.results[ValidateTable.NODE_METRICS].select("node", *NODE_METRICS, "estimated")

    @override
    def get_tie_columns(self) -> pl.DataFrame:
        """Return `source`, `target` and the columns of `validate` that exports and the report show per tie."""
        return self.results[ValidateTable.TIE_METRICS].select(*ENDPOINT_COLUMNS, "betweenness", "estimated")


def _format_verdict_counts(verdicts: pl.DataFrame) -> str:
    """Return the paragraph on how many hypotheses hold, and how many cannot be tested."""
    holding_count = (verdicts["verdict"] == Verdict.HOLDS.value).sum()
    untestable_count = (verdicts["verdict"] == Verdict.UNTESTABLE.value).sum()
    verb = "holds" if holding_count == 1 else "hold"
    untestable_clause = ""
    if untestable_count:
        untestable_clause = f", and {untestable_count} cannot be tested, as a class is empty or a metric constant"
    return (
        "Silva et al., who defined the roles, expect each role and class to have its own place in a network, such as "
        f"closure nodes having the most ties. {holding_count} of their {format_count(verdicts.height, 'expectation')} "
        f"{verb}{untestable_clause}."
    )


def _describe_failed_hypotheses(verdicts: pl.DataFrame) -> list[Block]:
    """Return a caption and a table of the hypotheses that were tested and do not hold, or nothing if there are none."""
    failures = verdicts.filter(~pl.col("verdict").is_in([Verdict.HOLDS.value, Verdict.UNTESTABLE.value]))
    if failures.is_empty():
        return []
    estimate_label = pl.col("estimated").replace_strict({True: " (estimate)", False: ""}, return_dtype=pl.String)
    return [
        "These do not hold. The effect goes from -1 to 1, and is above 0 in the expected direction.",
        failures.select(
            pl.format("{} {}{}: {} > {}", "level", "metric", estimate_label, "higher", "lower").alias("expectation"),
            "verdict",
            pl.Series("effect", [f"{effect:+.2f}" for effect in failures["effect"]]),
        ),
    ]
