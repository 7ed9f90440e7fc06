"""The summary, explanations and export columns of `denoise`."""

from typing import Any, cast

import polars as pl
from typing_extensions import override

from tieframe.methods.denoise.outputs import DenoiseMetadata, DenoiseTable
from tieframe.methods.shared.filtering.filters import TIE_FILTERS, format_filter_name
from tieframe.methods.shared.filtering.parameters import LOCAL_SCORE_TOLERANCE, NO_FILTER_P_RAND
from tieframe.methods.shared.metadata import MIN_MODULARITY_GAIN, CalibrationResult
from tieframe.methods.shared.options import FilterName
from tieframe.methods.shared.presentation import DENOISING_QUESTION
from tieframe.methods.ties.outputs import TiesMetadata, TiesTable
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.results.presenter import UNORDERED_PAIR_CONDITION, Presenter
from tieframe.results.rich_text import Block, Section, format_count, format_percent
from tieframe.runtime.session import Session

_LOW_RETENTION_THRESHOLD = 0.5
"""The summary warns if a smaller fraction of the frequently active nodes has a retained tie."""
_TERM_DEFINITIONS = (
    "A filter keeps only some ties, so that standard algorithms find clearer communities. Modularity says how much "
    "more people meet within their communities than chance would have them: 0 is no more, and 1 is the most."
)
_NO_FILTER_LABEL = "no filter"
LOCAL_TOLERANCE_RULE = f"The filter local is preferred if it is within {LOCAL_SCORE_TOLERANCE:.1%} of the best score."


def label_candidates(calibration: pl.DataFrame) -> pl.DataFrame:
    """Return the table `calibration` with the `label` of each candidate, and with `rejected` if it was not stored."""
    if "filter" not in calibration:
        calibration = calibration.with_columns(filter=pl.lit("recast"), rejected=False)
    labels = [
        _NO_FILTER_LABEL if p_rand == NO_FILTER_P_RAND else format_filter_name(name, p_rand)
        for name, p_rand in calibration.select("filter", "p_rand").iter_rows()
    ]
    return calibration.with_columns(label=pl.Series(labels))


class DenoisePresenter(Presenter[DenoiseMetadata]):
    """Describes which ties were removed, and whether that improved the communities."""

    title = "Denoising"
    display_order = 8
    reference = "Leão, J. C. et al. (2018). Who is really in my social circle?"
    tie_filter = ("survives", "After denoising")
    workbook_excluded_tables = (DenoiseTable.FILTERED_INTERACTIONS,)

    @property
    def rule_description(self) -> str:
        """The clause that completes "keeps the ties ..." for the filter that was applied."""
        tie_filter = TIE_FILTERS[cast(FilterName, self.metadata.filter)]
        return tie_filter.description_template.format(alpha=self.results.manifest.options.get("alpha"))

    @override
    def build_summary(self) -> list[Section]:
        """Return the sections of the summary that report `denoise`."""
        tie_count = self.results.get_metadata(TiesMetadata).ties
        if self.metadata.calibrated and not self.metadata.is_filter_applied:
            headline, *details = self._describe_unfiltered_result(tie_count)
        else:
            headline, *details = self._describe_filtered_result(tie_count)
        section = Section(self.title, question=DENOISING_QUESTION, headline=headline)
        return [section.add_blocks(self.node_noun.adapt_text(_TERM_DEFINITIONS), *details)]

    def _describe_unfiltered_result(self, tie_count: int) -> list[str]:
        """Return the headline and further paragraphs for a calibration that retained every tie."""
        trial = self.metadata.trial
        has_calibration = DenoiseTable.CALIBRATION in self.results
        if trial and not trial.is_accepted:
            subject = "no eligible filter" if self._list_rejected_filters() else "no filter"
            reason = f"{subject} clearly helps standard algorithms to predict unseen snapshots"
        elif has_calibration:
            reason = "every filter left too many of the regular nodes without a tie"
        else:
            reason = "there are too few snapshots to tell whether a filter helps"
        outcome = f"All {tie_count:,} ties were kept" if tie_count > 1 else "The one tie was kept"
        paragraphs = [f"{outcome}, as {reason}."]
        if trial:
            paragraphs.append(self._describe_trial(trial))
        return [*paragraphs, "Give --filter local or --p-rand N to filter anyway."]

    def _list_rejected_filters(self) -> list[str]:
        """Return the labels of the candidates that scored well but isolated too many frequent nodes."""
        return label_candidates(self.results[DenoiseTable.CALIBRATION]).filter("rejected")["label"].to_list()

    def _describe_trial(self, trial: CalibrationResult) -> str:
        """Return the scores of `trial`, and which candidate scored best if that is another."""
        filter_name = format_filter_name(trial.filter, trial.p_rand)
        sentences = [
            f"For {filter_name}, mean modularity on held-out snapshots is "
            f"{trial.filtered:.3f} with it and {trial.unfiltered:.3f} without."
        ]
        candidates = label_candidates(self.results[DenoiseTable.CALIBRATION]).filter(~pl.col("rejected"))
        rejected_filters = self._list_rejected_filters()
        best = candidates.sort("held_out_modularity", descending=True, maintain_order=True).row(0, named=True)
        if trial.within_tolerance and best["held_out_modularity"] > trial.filtered:
            sentences.append(f"The best score is {best['held_out_modularity']:.3f}, with {best['label']}.")
            sentences.append(LOCAL_TOLERANCE_RULE)
        elif not trial.is_accepted and trial.filtered > trial.unfiltered:
            sentences.append(f"A gain of up to {MIN_MODULARITY_GAIN:g} is within the variation between seeds.")
        elif trial.filtered == candidates.filter(pl.col("label") != _NO_FILTER_LABEL)["held_out_modularity"].max():
            sentences.append(f"That is the best of the {'eligible ' if rejected_filters else ''}filters.")
        if rejected_filters:
            sentences.append(f"Not eligible, as too many regular nodes lose every tie: {', '.join(rejected_filters)}.")
        return " ".join(sentences)

    def _format_filtered_headline(self, tie_count: int) -> str:
        """Return the fraction of ties that the applied filter removed, and calibration's verdict if there is one."""
        metadata = self.metadata
        subject = "Denoising" if metadata.calibrated else "The filter that was asked for"
        if metadata.ties_kept == tie_count:
            return f"{subject} kept every tie."
        removed_ties = f"{format_percent(1 - metadata.ties_kept / tie_count)} of the ties"
        if metadata.trial is None:
            return f"{subject} removed {removed_ties}."
        if metadata.trial.is_improvement:
            return f"Removing {removed_ties} helps: standard algorithms then predict unseen snapshots better."
        return f"Denoising removed {removed_ties}, and standard algorithms predict unseen snapshots about as well."

    def _describe_filtered_result(self, tie_count: int) -> list[str]:
        """Return the headline and further paragraphs for a filter that was applied."""
        metadata = self.metadata
        origin = "chosen on held-out snapshots" if metadata.calibrated else "given"
        if metadata.p_rand is None:
            choice = f", {origin}," if metadata.calibrated else ""
            subject = f"The filter {metadata.filter}{choice} keeps the ties {self.rule_description}. It"
        else:
            subject = f"At p_rand {metadata.p_rand:g} ({origin}), {format_count(metadata.rounds, 'round')} of RECAST"
        node_count = self.results.manifest.counts["nodes"]
        paragraphs = [
            self._format_filtered_headline(tie_count),
            f"{subject} kept {metadata.ties_kept:,} of {format_count(tie_count, 'tie')} "
            f"({format_percent(metadata.ties_kept / tie_count)}). "
            f"{metadata.nodes_kept:,} of {format_count(node_count, 'node')} keep a tie.",
        ]
        if metadata.trial:
            paragraphs.append(self._describe_trial(metadata.trial))
        if not metadata.converged:
            paragraphs.append("It stopped at --max-rounds, so another round might remove more.")
        if metadata.regulars_kept < _LOW_RETENTION_THRESHOLD:
            paragraphs.append(
                f"Only {format_percent(metadata.regulars_kept)} of the nodes that are regularly active keep a tie."
            )
        return paragraphs

    @override
    def format_methods_text(self) -> str:
        """Return the sentences of the methods paragraph that describe `denoise` and its parameters."""
        metadata = self.metadata
        if not metadata.is_filter_applied:
            reason = ", as held-out snapshots supported no filter" if DenoiseTable.CALIBRATION in self.results else ""
            return f"Denoising kept every tie{reason}."
        outcome = f"{metadata.ties_kept:,} were kept"
        origin = ", chosen for how well its communities predicted held-out snapshots" if metadata.calibrated else ""
        if metadata.trial and metadata.trial.within_tolerance:
            origin += f" (within {LOCAL_SCORE_TOLERANCE:.1%} of the best score)"
        if metadata.p_rand is None:
            return (
                f"Denoising kept the ties {self.rule_description}, by the filter {metadata.filter}{origin}; {outcome}."
            )
        uses_event_null = self.results.manifest.options.get("null") == "events"
        null_model = "the null of events" if uses_event_null else "the published null"
        termination = "until convergence" if metadata.converged else "without reaching convergence"
        return (
            f"Ties were filtered by RECAST in {format_count(metadata.rounds, 'round')} against {null_model}, "
            f"{termination} (Leão et al., 2018), at p_rand = {metadata.p_rand:g}{origin}; {outcome}."
        )

    @override
    def explain_node(self, session: Session, node: Any) -> Section:
        """Return the section that explains the results of `denoise` for the node with id `node`."""
        retained_ties = session.fetch_frame("FROM filtered_ties WHERE $node IN (source, target)", node=node)
        return Section(self.title).add_blocks(f"It kept {format_count(retained_ties.height, 'tie')} of this node.")

    @override
    def explain_tie(self, session: Session, source: Any, target: Any) -> list[Block]:
        """Return the blocks that explain the results of `denoise` for the tie between two node ids."""
        matches = session.fetch_frame(
            f"FROM filtered_ties WHERE {UNORDERED_PAIR_CONDITION}", source=source, target=target
        )
        return [f"It was {'kept' if matches.height else 'removed'} by denoising."]

    @override
    def get_tie_columns(self) -> pl.DataFrame:
        """Return `source`, `target` and the columns of `denoise` that exports and the report show per tie."""
        ties = self.results[TiesTable.TIES].select(ENDPOINT_COLUMNS)
        if self.metadata.ties_kept == ties.height:
            return ties.with_columns(survives=True)
        retained_ties = self.results[DenoiseTable.FILTERED_TIES].select(ENDPOINT_COLUMNS).with_columns(survives=True)
        return ties.join(retained_ties, on=ENDPOINT_COLUMNS, how="left", maintain_order="left").fill_null(False)
