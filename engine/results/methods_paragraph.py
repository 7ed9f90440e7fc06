"""The report's methods paragraph, which states the input, preprocessing and parameters of a run for a paper."""

from typing import Any

from tieframe.core.options import OptionGroup, format_flag, list_options
from tieframe.model.options import ReadOptions
from tieframe.results.catalog import TableCatalog
from tieframe.results.manifest import RunManifest
from tieframe.results.node_noun import NodeNoun
from tieframe.results.presenter import get_presenters
from tieframe.results.rich_text import format_count, format_list
from tieframe.results.snapshot_format import format_time_range
from tieframe.results.structure_text import describe_structure, format_node_kinds

_FILTER_OPTION_TEMPLATES = {
    "query": "The input was the result of the query “{}”.",
    "where": "Only rows that met the condition “{}” were kept.",
    "since": "Events before {} were left out.",
    "until": "Events after {} were left out.",
    "exclude": "The people in “{}” were left out.",
    "keep": "Only the people in “{}” were kept.",
    "max_members": "Events with more than {} members were left out.",
    "min_overlap": "Two stays in one place were an interaction if they overlapped by at least {}.",
    "within": "Two visits to one place were an interaction if they were within {} of each other.",
}
"""The options that select events or nodes. Each has its own sentence."""

_MAX_LISTED_FILES = 3
"""Above this number, the input files are counted instead of named."""


def format_methods_paragraph(results: TableCatalog) -> str:
    """Return a paragraph that states everything that influenced the results of a single network."""
    manifest = results.manifest
    options = _get_non_default_options(results)
    noun = NodeNoun.from_manifest(manifest)
    sentences = [_describe_input(manifest)]
    for name, template in _FILTER_OPTION_TEMPLATES.items():
        if name in options:
            sentences.append(noun.adapt_text(template).format(_format_option_value(options[name])))
    sentences += _describe_preprocessing(manifest)
    sentences.append(_describe_network(manifest))
    if manifest.two_mode:
        sentences.append(f"The network was two-mode, with {format_node_kinds(manifest)}.")
    sentences += describe_structure(manifest, include_absent=True)
    if manifest.anonymous:
        sentences.append("Names and words were replaced by pseudonyms.")
    sentences += [presenter.format_methods_text() for presenter in get_presenters(results)]
    flags = [_format_option(name, value) for name, value in options.items() if name not in _FILTER_OPTION_TEMPLATES]
    if flags:
        sentences.append(f"These options were also set: {', '.join(flags)}.")
    sentences.append("All other options had their defaults." if options else "All options had their defaults.")
    return " ".join(filter(None, sentences))


def _format_option(name: str, value: Any) -> str:
    """Return an option as it is written on the command line."""
    return format_flag(name) if value is True else f"{format_flag(name)} {_format_option_value(value)}"


def _format_option_value(value: Any) -> str:
    """Return an option's value as text, with a list joined by commas."""
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)


def _get_non_default_options(results: TableCatalog) -> dict[str, Any]:
    """Return the options that differ from their defaults, except those that the paragraph always states."""
    manifest = results.manifest
    groups: list[type[OptionGroup]] = [ReadOptions, *(method.options_type for method in results.executed_methods)]
    defaults = {option.name: option.default for option in list_options(groups)}
    always_stated = ("snapshot", "seed", *manifest.columns)
    return {
        name: value
        for name, value in manifest.options.items()
        if value not in (None, defaults.get(name)) and name not in always_stated
    }


def _describe_input(manifest: RunManifest) -> str:
    """Return the sentence on the input files, their columns, the package version and the seed."""
    file_names = [file["name"] for file in manifest.inputs]
    if len(file_names) > _MAX_LISTED_FILES:
        source = format_count(len(file_names), "file")
    else:
        source = format_list(file_names) or "a table"
    if not manifest.anonymous:
        columns = ", ".join(f"{role}: “{name}”" for role, name in manifest.columns.items())
        source = f"{source} ({columns})"
    return (
        f"We read {format_count(manifest.counts['rows'], 'row')} from {source} with tieframe "
        f"{manifest.package_version}, seed {manifest.options.get('seed', 0)}."
    )


def _describe_preprocessing(manifest: RunManifest) -> list[str]:
    """Return the sentences on rejected rows, and that on entity resolution if it changed anything."""
    reasons, adjustments = (
        NodeNoun.from_manifest(manifest).adapt_text(
            "; ".join(f"{key}: {entry['rows']:,}" for key, entry in entries.items())
        )
        for entries in (manifest.left_out, manifest.adjusted)
    )
    sentences = [f"Rows were left out for these reasons: {reasons}." if reasons else "No row was left out."]
    if reasons and manifest.rows_used is not None:
        sentences.append(f"That left {format_count(manifest.rows_used, 'row')}.")
    if adjustments:
        sentences.append(f"Reading also found: {adjustments}.")
    resolution = manifest.people
    changes = []
    if resolution.names_merged:
        changes.append(f"{format_count(resolution.names_merged, 'name')} merged with another spelling")
    if resolution.aliases_matched:
        changes.append(f"{format_count(resolution.aliases_matched, 'alias', 'aliases')} applied")
    if resolution.placeholders:
        changes.append(f"{format_count(resolution.placeholders, 'placeholder or bot', 'placeholders or bots')} dropped")
    if changes:
        sentences.append(f"In reading who is who, we had {format_list(changes)}.")
    return sentences


def _describe_network(manifest: RunManifest) -> str:
    """Return the sentence on the size of the network and its snapshots."""
    counts = manifest.counts
    snapshots = manifest.snapshots
    time_zone = f", time zone {snapshots.timezone}" if snapshots.times == "calendar" else ""
    return (
        f"We analysed {format_count(counts['events'], 'event')} "
        f"with {format_count(counts['interactions'], 'interaction')} among {format_count(counts['nodes'], 'node')}, "
        f"in {format_count(counts['snapshots'], 'snapshot')} (unit: {snapshots.unit}{time_zone}) "
        f"{format_time_range(snapshots)}."
    )
