"""The record of how a network was read: its files, options, inferred schema and diagnostics."""

from dataclasses import dataclass, field

import polars as pl

from tieframe.core.paths import InputFile
from tieframe.model.column_mapping import ColumnMapping, RowKind
from tieframe.model.diagnostics import Diagnostics
from tieframe.model.input_schema import InputSchema
from tieframe.model.options import ReadOptions
from tieframe.model.pseudonyms import PseudonymRegistry


@dataclass(frozen=True)
class EntityResolutionMetadata:
    """Counts from entity resolution. Field names are keys of `people` in run.json."""

    names_merged: int = 0
    """The number of spellings minus the number of ids they resolve to, before --aliases is applied."""
    aliases_given: int = 0
    aliases_matched: int = 0
    placeholders: int = 0
    """The number of ids that are placeholders or bots."""
    placeholder_examples: tuple[str, ...] = ()


@dataclass(frozen=True)
class Provenance:
    """How a network was read."""

    options: ReadOptions
    schema: InputSchema
    files: list[InputFile]
    auxiliary_files: list[InputFile]
    """The files that options name, such as --aliases."""
    row_count: int
    diagnostics: Diagnostics
    timings: dict[str, float]
    """Seconds by task name."""
    entity_resolution: EntityResolutionMetadata
    merged_names: pl.DataFrame
    """One row per merged `spelling`, with its `node`."""
    tag_codes: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.Int32))
    """The codes of the attributes that occur as tags, and not only as words of a text."""
    is_anonymous: bool = False
    pseudonym_registry: PseudonymRegistry = field(default_factory=PseudonymRegistry, compare=False)
    """The pseudonyms assigned to this input. `tf.cut` shares it. It is empty in an anonymous network."""

    @property
    def formats(self) -> list[str]:
        """The names of the formats that were read."""
        return list(self.schema.formats)

    @property
    def column_mappings(self) -> dict[str, ColumnMapping]:
        """The column roles of each file, by file name."""
        return self.schema.column_mappings

    @property
    def is_directed(self) -> bool:
        """Whether the order of source and target is meaningful."""
        return self.schema.is_directed

    @property
    def has_snapshot_dependent_events(self) -> bool:
        """Whether events are visits grouped by place and snapshot, and so are valid for no other snapshot unit."""
        has_visits = any(mapping.row_kind is RowKind.VISITS for mapping in self.column_mappings.values())
        return has_visits and self.options.within is None
