"""The summary section of the study, which compares communities before and after denoising."""

import polars as pl

from tieframe.methods.communities.outputs import CommunitiesMetadata, CommunitiesTable, FilterEffect
from tieframe.methods.communities.scores import NO_TIES_REASON, StudyGraph, compute_means_by_network
from tieframe.methods.denoise.outputs import DenoiseMetadata
from tieframe.methods.shared.filtering.filters import format_filter_name
from tieframe.methods.shared.metadata import MIN_MODULARITY_GAIN
from tieframe.methods.shared.presentation import DENOISING_QUESTION
from tieframe.results.catalog import TableCatalog
from tieframe.results.rich_text import Section

_MIN_REPORTED_AMI_DIFFERENCE = 0.01
"""The summary prints AMI with two decimals, so a smaller difference may not show."""


def build_study_section(results: TableCatalog, metadata: CommunitiesMetadata) -> Section:
    """Return the section with the mean scores without and with the study's filter.

    If denoising was calibrated, its own section has the verdict on the filter, and this one gives none.
    """
    denoise_metadata = results.get_metadata(DenoiseMetadata)
    effect = metadata.filter_effect if denoise_metadata.trial is None else None
    section = Section(
        "Communities without and with a filter", question=DENOISING_QUESTION, headline=_format_headline(effect)
    )
    return section.add_blocks(
        _describe_study_filter(results, denoise_metadata),
        _describe_filter_effect(effect),
        _format_metric_comparison(
            "Mean modularity of the algorithms", results[CommunitiesTable.COMMUNITY_SCORES], "modularity"
        ),
        _format_metric_comparison(
            "Agreement between them (NMI, normalised mutual information, where 1 is the same communities)",
            results[CommunitiesTable.AGREEMENT],
            "nmi",
        ),
        _describe_truth_scores(results, metadata),
        _describe_truth_conflict(metadata.filter_effect, denoise_metadata),
        _describe_incomplete_algorithms(results, metadata),
    )


def get_study_p_rand(results: TableCatalog) -> float | None:
    """Return the `p_rand` of the study's filter, or None if it has none or if that was not recorded."""
    metadata = results.get_metadata(DenoiseMetadata)
    if metadata.is_filter_applied:
        return metadata.p_rand
    return metadata.trial.p_rand if metadata.trial else None


def format_study_filter(results: TableCatalog) -> str:
    """Return the name of the filter that `Denoiser.load_best_filtered_ties` gave to the study."""
    metadata = results.get_metadata(DenoiseMetadata)
    if metadata.is_filter_applied:
        return format_filter_name(metadata.filter, metadata.p_rand)
    if metadata.trial:
        return format_filter_name(metadata.trial.filter, metadata.trial.p_rand)
    if not metadata.calibrated:
        return "no filter"
    if results.manifest.options.get("filter") == "auto":
        return format_filter_name("local", None)
    return "the strictest RECAST filter that leaves most regular nodes a tie"


def _format_headline(effect: FilterEffect | None) -> str:
    """Return the section's lead, or "" without an effect."""
    if effect is None:
        return ""
    task = "find the known groups" if effect.measure == "ami" else "predict unseen snapshots"
    comparison = _select_text_by_gain(effect, "better", "worse", "about as well")
    return f"Standard algorithms, run for comparison, {task} {comparison} with a filter."


def _describe_study_filter(results: TableCatalog, denoise_metadata: DenoiseMetadata) -> str:
    """Return which filter the study used, and whether `denoise` applied it."""
    if denoise_metadata.is_filter_applied:
        return f"As in denoising, this study uses {format_study_filter(results)}."
    return f"Denoising kept every tie. For comparison, this study uses {format_study_filter(results)}."


def _describe_truth_conflict(effect: FilterEffect | None, denoise_metadata: DenoiseMetadata) -> str | None:
    """Return a sentence if the ground truth favors the alternative that calibration decided against."""
    trial = denoise_metadata.trial
    if effect is None or effect.measure != "ami" or trial is None:
        return None
    gain = effect.after - effect.before
    prefix = "Denoising chooses without the known groups, which here favour"
    if denoise_metadata.is_filter_applied:
        return f"{prefix} all ties: --p-rand 1 keeps them." if gain < -_MIN_REPORTED_AMI_DIFFERENCE else None
    flag = f"--filter {trial.filter}" if trial.p_rand is None else f"--p-rand {trial.p_rand:g}"
    return f"{prefix} this filter: {flag} applies it." if gain > _MIN_REPORTED_AMI_DIFFERENCE else None


def _describe_filter_effect(effect: FilterEffect | None) -> str | None:
    """Return the verdict on the filter, with the score before and after it."""
    if effect is None:
        return None
    verdict = _select_text_by_gain(effect, "helped", "did harm", "made no clear difference")
    measure = "AMI against the truth" if effect.measure == "ami" else "modularity on held-out snapshots"
    return f"The filter {verdict}: {measure} is {effect.after:.3f} with it and {effect.before:.3f} without."


def _describe_truth_scores(results: TableCatalog, metadata: CommunitiesMetadata) -> str | None:
    """Return the mean AMI before and after denoising, or without a ground truth a caveat on modularity."""
    if metadata.truth:
        return _format_metric_comparison("The algorithms' mean AMI", results[CommunitiesTable.TRUTH_SCORES], "ami")
    return "A filter raises modularity even when the communities get worse. --truth scores them against known groups."


def _describe_incomplete_algorithms(results: TableCatalog, metadata: CommunitiesMetadata) -> str | None:
    """Return a sentence on the algorithms that were skipped or had a failed run, if there are any."""
    failures = results[CommunitiesTable.COMMUNITY_SCORES].filter(pl.col("reason") != NO_TIES_REASON)
    failures = failures.unique("algorithm", keep="first", maintain_order=True)
    reasons = {**metadata.algorithms_left_out, **dict(failures.select("algorithm", "reason").iter_rows())}
    if not reasons:
        return None
    algorithm_list = ", ".join(f"{algorithm} ({reason})" for algorithm, reason in reasons.items())
    return f"Not run, or not in full: {algorithm_list}."


def _select_text_by_gain(effect: FilterEffect, gain_text: str, loss_text: str, neutral_text: str) -> str:
    """Return the text for the sign of the effect. A change within `MIN_MODULARITY_GAIN` is neutral."""
    gain = effect.after - effect.before
    if gain > MIN_MODULARITY_GAIN:
        return gain_text
    return loss_text if gain < -MIN_MODULARITY_GAIN else neutral_text


def _format_metric_comparison(subject: str, table: pl.DataFrame, measure: str) -> str | None:
    """Return a sentence with the mean of `measure` on the original, filtered and control graphs, if it has values."""
    means = compute_means_by_network(table, measure)
    if StudyGraph.ORIGINAL not in means:
        return None
    original_mean = means[StudyGraph.ORIGINAL]
    if StudyGraph.FILTERED not in means:
        return f"{subject} is {original_mean:.2f}. No tie passes the filter."
    control_text = ""
    if StudyGraph.CONTROL in means:
        control_text = f" ({means[StudyGraph.CONTROL]:.2f} with as many ties kept at random)"
    return f"{subject}: {original_mean:.2f} without the filter, {means[StudyGraph.FILTERED]:.2f} with it{control_text}."
