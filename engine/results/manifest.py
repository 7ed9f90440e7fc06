"""The schema of `run.json`, its construction, and its migration from older format versions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypedDict, TypeVar

import msgspec
import polars as pl

from tieframe.core import __version__
from tieframe.core.errors import ResultsError
from tieframe.core.options import OptionValues
from tieframe.model.diagnostics import RejectedRowsEntry
from tieframe.model.input_schema import MailingLists, SideTableSchema
from tieframe.model.network import Network, NetworkCounts
from tieframe.model.provenance import EntityResolutionMetadata
from tieframe.model.structure import ConversationMetadata, MassEventMetadata, TwoModeMetadata
from tieframe.model.timeline import compute_time_bounds
from tieframe.results.directory import FORMAT_VERSION

SectionT = TypeVar("SectionT")

STUDY_SHARES_TABLE = "paper_table_2"
"""The table of a study whose values are fractions."""
# Column roles that readers define for themselves, and that `columns` omits.
_INTERNAL_COLUMN_ROLES = ("has_sender", "member_labels")


class InputFileEntry(TypedDict):
    """An input file, with its size on disk."""

    name: str
    bytes: int


@dataclass(frozen=True)
class SnapshotMetadata:
    """The timeline of a run."""

    unit: str
    chosen: bool
    """Whether the unit was inferred."""
    times: str
    """The `TimeKind`."""
    timezone: str
    first: int | str
    """The start of the first snapshot."""
    last: int | str
    """The start of the last snapshot."""
    first_event: int | str | None = None
    """The time of the first event, written like `first`. None in results of format versions 1 and 2."""
    last_event: int | str | None = None
    """The time of the last event, or the last second of a span."""
    first_day_number: int = 1
    """For relative times, the number of the day that starts at 0 seconds. It is 0 if the input numbers its days."""
    has_time: bool = True
    """False if the input has no time, so that all events are at step 1."""


@dataclass(frozen=True, kw_only=True)
class ManifestHeader:
    """The keys of every run, including a study of several networks."""

    format_version: int = FORMAT_VERSION
    package_version: str
    command: str
    inputs: list[InputFileEntry]
    anonymous: bool = False
    """Whether nodes, attributes and groups have pseudonyms."""
    shown: dict[str, str] = field(default_factory=dict)
    """The names of the tables that the summary prints in full, by heading."""


@dataclass(frozen=True, kw_only=True)
class RunManifest(ManifestHeader):
    """The keys of a run on one network. Each method's metadata is stored beside them, under the method's name."""

    options: dict[str, Any]
    formats: list[str]
    encodings: dict[str, str] = field(default_factory=dict)
    columns: dict[str, str]
    """The first file's column names, by role."""
    column_roles: dict[str, dict[str, str]] = field(default_factory=dict)
    """By file name, the role of each of its columns, or "unused". It is empty under --anonymize."""
    side_tables: dict[str, SideTableSchema] = field(default_factory=dict)
    """The columns of --nodes, --aliases, --exclude and --keep, by option name. It is empty under --anonymize."""
    isolates: int = 0
    """The number of nodes in --nodes that have no interaction, which `counts` does not include."""
    snapshots: SnapshotMetadata
    counts: NetworkCounts
    conversation: ConversationMetadata | None = None
    """None if no method has estimated it for the network."""
    known_threads: bool = False
    """Whether the input assigns its events to threads."""
    mass_events: MassEventMetadata | None = None
    """None if no method has searched the network for them."""
    mailing_lists: MailingLists | None = None
    """None unless the input is mail."""
    two_mode: TwoModeMetadata | None = None
    """None unless sources and targets are different kinds of node."""
    left_out: dict[str, RejectedRowsEntry]
    """The dropped rows by reason, most frequent first."""
    rows_used: int | None = None
    """The rows of `counts`, less those of `left_out`. None before version 3, whose `left_out` includes `adjusted`."""
    adjusted: dict[str, RejectedRowsEntry] = field(default_factory=dict)
    """Like `left_out`, for what is no dropped row, such as a skipped title or a removed member."""
    people: EntityResolutionMetadata = field(default_factory=EntityResolutionMetadata)
    notes: list[str]
    timings: dict[str, float] = field(default_factory=dict)


def parse_manifest_section(section: object, section_type: type[SectionT], location: str) -> SectionT:
    """Convert decoded JSON to `section_type`, or raise `ResultsError` with `location` if it does not conform."""
    try:
        return msgspec.convert(section, section_type)
    except msgspec.ValidationError as error:
        raise ResultsError(f"{location}: it is damaged ({error}). Run the command that wrote it again.") from error


def upgrade_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """Return a manifest of any format version with the keys of the current one. Its tables need no migration.

    The keys that version 3 added have defaults, so only version 1 needs a step.
    """
    if manifest["format_version"] != 1:
        return manifest
    shown_tables = {}
    if "networks" in manifest:
        shown_tables = {"Networks": "paper_table_1", "Denoising": "overview"}
    elif f"{STUDY_SHARES_TABLE}.parquet" in manifest["files"]:
        shown_tables = {"The shares, as in Table 2 of Silva et al.": STUDY_SHARES_TABLE}
    return {**manifest, "shown": shown_tables}


def build_manifest(
    command: str,
    network: Network,
    options: OptionValues,
    metadata_by_method: Mapping[str, object],
    notes: list[str],
    timings: dict[str, float],
) -> dict[str, Any]:
    """Return the content of `run.json` as built-in types, without the list of files.

    `options`, `notes` and `timings` are those of the methods. Those of reading come from the network's provenance.
    """
    provenance = network.provenance
    schema = provenance.schema
    first_file_columns = next(iter(schema.files.values())).columns.to_dict()
    rejections = _sort_by_frequency(provenance.diagnostics.rejected_rows)
    manifest = RunManifest(
        package_version=__version__,
        command=command,
        inputs=[{"name": file.name, "bytes": file.stat_at_read.st_size} for file in provenance.files],
        anonymous=network.is_anonymous,
        options={
            **provenance.options.to_manifest_dict(),
            **schema.column_options,
            "snapshot": network.timeline.name,
            **options.to_manifest_dict(),
        },
        formats=list(schema.formats),
        encodings=dict(schema.encodings),
        columns={role: name for role, name in first_file_columns.items() if role not in _INTERNAL_COLUMN_ROLES},
        column_roles={name: dict(file.column_roles) for name, file in schema.files.items() if file.column_roles},
        side_tables=dict(schema.side_tables),
        isolates=network.node_table.select_isolates(network.nodes).height if network.node_table else 0,
        snapshots=_build_snapshot_metadata(network),
        counts=network.counts,
        conversation=network.describe_conversation(),
        known_threads=network.has_known_threads,
        mass_events=network.describe_mass_events(),
        mailing_lists=schema.mailing_lists,
        two_mode=network.describe_modes(),
        left_out=rejections,
        rows_used=network.counts["rows"] - sum(entry["rows"] for entry in rejections.values()),
        adjusted=_sort_by_frequency(provenance.diagnostics.adjustments),
        people=provenance.entity_resolution,
        notes=list(dict.fromkeys([*provenance.diagnostics.warnings, *notes])),
        timings=provenance.timings | timings,
    )
    return {**msgspec.to_builtins(manifest), **msgspec.to_builtins(metadata_by_method)}


def _sort_by_frequency(entries: Mapping[str, RejectedRowsEntry]) -> dict[str, RejectedRowsEntry]:
    """Return `entries` in descending order of their `rows`, and then by reason."""
    return dict(sorted(entries.items(), key=lambda item: (-item[1]["rows"], item[0])))


def _build_snapshot_metadata(network: Network) -> SnapshotMetadata:
    """Describe the timeline of `network`."""
    timeline = network.timeline
    starts = network.decode_snapshots(pl.Series([0, timeline.snapshot_count - 1]))
    first, last = (start if isinstance(start, int) else start.isoformat(" ") for start in starts)
    event_times = timeline.decode_times(compute_time_bounds(network.event_log)["time"].dt.truncate("1s"))
    first_event, last_event = (
        time.replace(tzinfo=None).isoformat(" ") if isinstance(time, datetime) else int(time) for time in event_times
    )
    return SnapshotMetadata(
        unit=timeline.name,
        chosen=str(network.provenance.options.snapshot).strip().lower() == "auto",
        times=timeline.kind,
        timezone=timeline.timezone or "UTC",
        first=first,
        last=last,
        first_event=first_event,
        last_event=last_event,
        first_day_number=0 if network.provenance.schema.time_unit == "day" else 1,
        has_time=network.provenance.schema.has_time,
    )
