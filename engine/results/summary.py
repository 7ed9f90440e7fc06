"""The text summary of a run, for the terminal, the notebook and the report."""

import polars as pl

from tieframe.model.column_mapping import UNUSED_ROLE
from tieframe.model.input_schema import MailingLists
from tieframe.model.provenance import EntityResolutionMetadata
from tieframe.results.catalog import TableCatalog
from tieframe.results.manifest import STUDY_SHARES_TABLE, RunManifest
from tieframe.results.node_noun import NodeNoun
from tieframe.results.presenter import get_presenters_in_reading_order
from tieframe.results.rich_text import Section, TextDocument, format_count, format_percent_columns
from tieframe.results.snapshot_format import format_time_range
from tieframe.results.structure_text import describe_structure, format_node_kinds

# More input files than this are counted rather than named.
_MAX_NAMED_FILES = 2
_MAX_NAMED_COLUMNS = 8
_MIDNIGHT_SUFFIX = " 00:00:00"


def build_summary(results: TableCatalog) -> TextDocument:
    """Build the whole summary: the input if the run has a single network, each method's sections, and the notes."""
    input_sections = [build_input_section(results)] if results.is_single_network else []
    method_sections = [
        section for presenter in get_presenters_in_reading_order(results) for section in presenter.build_summary()
    ]
    return TextDocument([*input_sections, *method_sections, *build_table_and_note_sections(results)])


def build_table_and_note_sections(results: TableCatalog) -> list[Section]:
    """Build the sections that belong to no method: the tables that the manifest lists as shown, and the notes."""
    sections = []
    for heading, table_name in results.header.shown.items():
        table = results[table_name]
        if table_name == STUDY_SHARES_TABLE:
            table = format_percent_columns(table)
        sections.append(Section(heading).add_blocks(table))
    if results.is_single_network and results.manifest.notes:
        sections.append(Section("Notes").add_blocks(*results.manifest.notes))
    return sections


def build_input_section(results: TableCatalog) -> Section:
    """Build the section on the input: its size, columns, snapshots, dropped rows and entity resolution."""
    manifest = results.manifest
    counts = manifest.counts
    noun = NodeNoun.from_manifest(manifest)
    if manifest.two_mode:
        definition = "The nodes are of two kinds, and an interaction joins one of each."
    else:
        definition = "A node is a person, and an interaction is a pair of them in one event."
    paragraphs = [
        f"{_describe_sources(manifest)}: {format_count(counts['rows'], 'row')} gave "
        f"{format_count(counts['events'], 'event')}, with {format_count(counts['interactions'], 'interaction')} among "
        f"{format_count(counts['nodes'], 'node')}. {definition}"
    ]
    if not manifest.anonymous:
        columns = ", ".join(f"{role} = {name}" for role, name in manifest.columns.items())
        paragraphs.append(f"Columns: {columns}.{_describe_unused_columns(manifest)}")
    paragraphs += _describe_side_tables(manifest, noun)
    paragraphs += _describe_mailing_lists(manifest.mailing_lists)
    paragraphs.append(_describe_snapshots(manifest))
    paragraphs.append(" ".join(describe_structure(manifest)))
    paragraphs.append(noun.adapt_text(_describe_row_counts(manifest)))
    paragraphs += _describe_entity_resolution(manifest.people, noun)
    return Section("Input", headline=_format_headline(manifest)).add_blocks(*paragraphs)


def _describe_row_counts(manifest: RunManifest) -> str:
    """Return the paragraph on the rows that were left out and used, and on any adjustments."""
    reasons, adjustments = (
        ", ".join(f"{entry['rows']:,} {reason}" for reason, entry in entries.items())
        for entries in (manifest.left_out, manifest.adjusted)
    )
    paragraph = f"Left out: {reasons or 'nothing'}."
    if reasons and manifest.rows_used is not None:
        paragraph += f" That leaves {manifest.rows_used:,} of {format_count(manifest.counts['rows'], 'row')}."
    return f"{paragraph} Also: {adjustments}." if adjustments else paragraph


def build_rejected_rows_table(results: TableCatalog) -> pl.DataFrame:
    """Return one row per `reason` to drop or adjust rows, with their formatted count (`rows`) and an `example`."""
    noun = NodeNoun.from_manifest(results.manifest)
    records = [
        (noun.adapt_text(reason), f"{entry['rows']:,}", entry["example"])
        for reason, entry in (results.manifest.left_out | results.manifest.adjusted).items()
    ]
    return pl.DataFrame(records, schema=["reason", "rows", "example"], orient="row")


def _format_headline(manifest: RunManifest) -> str:
    """Return the opening sentences: the numbers of people and events, the time range and the snapshot unit."""
    noun = NodeNoun.from_manifest(manifest)
    nodes = format_node_kinds(manifest) or noun.format_count(manifest.counts["nodes"])
    pair = noun.adapt_text("Two people who")
    events = format_count(manifest.counts["events"], _infer_event_noun(manifest))
    unit = manifest.snapshots.unit
    snapshot_length = f"one {unit}" if unit[0].isalpha() else unit
    time_sentence = f"Time is counted in snapshots of {snapshot_length}."
    headline = (
        f"{nodes} met in {events}, {format_time_range(manifest.snapshots)}. {pair} met have a tie. "
        f"{time_sentence if manifest.snapshots.has_time else 'The network is one snapshot.'}"
    )
    return f"{headline} Every name is a pseudonym." if manifest.anonymous else headline


def _infer_event_noun(manifest: RunManifest) -> str:
    """Return "paper", "message" or "event", judging by the formats and the column names."""
    if "author" in manifest.columns.get("members", "").lower():
        return "paper"
    is_mail = "mail" in manifest.formats or manifest.columns.get("source", "").lower() in ("sender", "from")
    return "message" if is_mail else "event"


def _describe_sources(manifest: RunManifest) -> str:
    """Return the input files with their formats and encodings, or a phrase such as "The table" if there are none."""
    names = [file["name"] for file in manifest.inputs]
    if not names:
        return f"The {manifest.formats[0]}"
    files = ", ".join(names) if len(names) <= _MAX_NAMED_FILES else format_count(len(names), "file")
    formats_and_encodings = [*manifest.formats, *sorted(set(manifest.encodings.values()))]
    return f"{files} ({', '.join(formats_and_encodings)})"


def _describe_unused_columns(manifest: RunManifest) -> str:
    """Return a space and the sentence that names the columns without a role, or "" if there are none."""
    roles = (item for role_by_column in manifest.column_roles.values() for item in role_by_column.items())
    names = list(dict.fromkeys(name for name, role in roles if role == UNUSED_ROLE))
    if len(names) > _MAX_NAMED_COLUMNS:
        return f" Unused: {', '.join(names[:_MAX_NAMED_COLUMNS])} and {len(names) - _MAX_NAMED_COLUMNS:,} more."
    return f" Unused: {', '.join(names)}." if names else ""


def _describe_side_tables(manifest: RunManifest, noun: NodeNoun) -> list[str]:
    """Return a paragraph on the columns of each side table, and one on the isolates, if there are any."""
    paragraphs = []
    for option_name, table in manifest.side_tables.items():
        columns = ", ".join(f"{role} = {name}" for role, name in table.columns.items())
        if columns and manifest.options.get(option_name) is not None:
            paragraphs.append(f"Columns of --{option_name}{'' if table.has_header else ' (no header)'}: {columns}.")
    if manifest.isolates:
        origin = "The input" if manifest.options.get("nodes") is None else "--nodes"
        paragraphs.append(
            f"{origin} has {noun.format_count(manifest.isolates)} without any interaction, in the tables of nodes and "
            "in no statistic."
        )
    return paragraphs


def _describe_mailing_lists(mailing_lists: MailingLists | None) -> list[str]:
    """Return the paragraph on posts to mailing lists, or no paragraph if there are none."""
    if mailing_lists is None or not mailing_lists.post_count:
        return []
    paragraph = (
        f"Posts to a mailing list: {mailing_lists.post_count:,}. Each joins its sender to the author whom it answers."
    )
    if mailing_lists.inferred_address:
        paragraph += f" {mailing_lists.inferred_address} is taken for a list. If it is none, pass --format direct-mail."
    return [paragraph]


def _describe_snapshots(manifest: RunManifest) -> str:
    """Return the paragraph on the snapshots' unit, number and range."""
    snapshots = manifest.snapshots
    if not snapshots.has_time:
        return "Snapshot: the input has no time, so all of it is step 1."
    time_range = f"{snapshots.first} to {snapshots.last}"
    if time_range.count(_MIDNIGHT_SUFFIX) == 2:
        time_range = time_range.replace(_MIDNIGHT_SUFFIX, "")
    if snapshots.times == "relative":
        time_range += " seconds from the start"
    elif snapshots.times == "calendar":
        time_range += f" {snapshots.timezone}"
    unit = f"{snapshots.unit} (chosen automatically)" if snapshots.chosen else snapshots.unit
    return (
        f"Snapshot: {unit}. {format_count(manifest.counts['snapshots'], 'snapshot')} from {time_range}, "
        f"{manifest.counts['non_empty_snapshots']:,} of them not empty."
    )


def _describe_entity_resolution(metadata: EntityResolutionMetadata, noun: NodeNoun) -> list[str]:
    """Return the paragraph on merged names, aliases and placeholders, or no paragraph if there were none."""
    clauses = []
    if metadata.names_merged:
        clauses.append(f"{format_count(metadata.names_merged, 'name')} merged with another spelling")
    if metadata.aliases_given:
        clauses.append(f"{metadata.aliases_matched:,} of {metadata.aliases_given:,} aliases matched")
    if metadata.placeholders:
        examples = ", ".join(metadata.placeholder_examples)
        if metadata.placeholders > len(metadata.placeholder_examples):
            examples += ", ..."
        clauses.append(f"{metadata.placeholders:,} taken for nobody ({examples})")
    if not clauses:
        return []
    paragraph = f"{noun.adapt_text('People')}: {'; '.join(clauses)}."
    if metadata.names_merged or metadata.placeholders:
        paragraph += " --names exact keeps names as they are."
    return [paragraph]
