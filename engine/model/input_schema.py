"""The immutable record of all that was inferred about an input. `ingest/inference/` makes the decisions."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from tieframe.model.column_mapping import ColumnMapping
from tieframe.model.durations import parse_snapshot
from tieframe.model.timeline import TimeKind


class ListSyntax(StrEnum):
    """How one cell holds several members, recipients or tags."""

    NATIVE = "typed list or scalar"
    EXPLICIT_SEPARATOR = "--list-sep"
    SEMICOLON_OR_BAR = "a;b or a|b"
    COMMA = "a,b"
    WHITESPACE = "a b"
    LITERAL = "[a, b]"
    ANGLE_BRACKETS = "<a><b>"
    MAIL_HEADER = "A <a@x>, B <b@x>"


@dataclass(frozen=True)
class Dialect:
    """The physical layout of a delimited file or a sheet. Row indices start at 0, after a vendor's preamble."""

    separator: str | None
    """The character between columns, or None for a sheet."""
    header_row_index: int | None
    """None if the table has no header."""
    first_data_index: int


@dataclass(frozen=True)
class TimeSchema:
    """How the times of one file are written."""

    kind: TimeKind | None = None
    """None if the file has no time value."""
    unit: str | None = None
    """The unit of numeric times."""
    text_format: str | None = None
    """For text: "iso", "mixed", or the pattern passed as --time-format."""
    is_month_first: bool = False
    """Whether a date such as 04/05/2021 has its month first."""
    clock_format: str | None = None
    """If the time of day has its own columns: "H:MM", "HHMM", "HHMMSS", or the unit that counts from midnight."""
    period: str | None = None
    """If each time is a ready snapshot, such as a week or a wave: its length, as --snapshot takes it."""


@dataclass(frozen=True)
class FileSchema:
    """What was inferred about one file or in-memory table."""

    format: str
    dialect: Dialect | None
    """None unless the file is delimited text or a sheet."""
    columns: ColumnMapping
    """The column roles. `weight` is set only for a valid weight column, and `text` and `tags` only if they are used."""
    time: TimeSchema
    list_syntaxes: Mapping[str, ListSyntax] = field(default_factory=dict)
    """By column role, the syntax found in the first batch."""
    column_roles: Mapping[str, str] = field(default_factory=dict)
    """The role of every column of the input, in its order: a field of `ColumnMapping`, "thread" or `UNUSED_ROLE`."""


@dataclass(frozen=True)
class SideTableSchema:
    """What was inferred about the table or list that --nodes, --aliases, --exclude or --keep names."""

    columns: Mapping[str, str]
    """The column of each role: `node`, and any `alias`, `label` and columns of a period. It is empty for a list."""
    has_header: bool
    """False if the first row is data, so that the columns are named column1, column2 and so on."""


@dataclass(frozen=True)
class MailingLists:
    """Which messages of a mail input are posts to a list, and so join their sender to the author whom they answer."""

    post_count: int
    inferred_address: str | None = None
    """An address that is a list although no header says so."""


@dataclass(frozen=True)
class InputSchema:
    """What was inferred about the whole input. An explicit option takes precedence over each inference."""

    files: Mapping[str, FileSchema]
    """By file name, in reading order."""
    formats: tuple[str, ...]
    """The names of the formats read, including "table" for in-memory tables, or only "query"."""
    encodings: Mapping[str, str]
    """By file name, the encoding of each text file, including side tables."""
    column_options: Mapping[str, str]
    """Column options that reproduce the inferred roles, or none if they would change how some file is read."""
    time_kind: TimeKind
    time_unit: str | None
    """The unit of the first file's times, if they are numeric."""
    has_weights: bool
    attribute_roles: tuple[str, ...]
    """The column roles that supply attributes: "tags", "text", both or neither."""
    id_list_syntaxes: tuple[ListSyntax, ...]
    """The syntaxes of cells that were recognized as lists of nodes only once all ids were known."""
    mailing_lists: MailingLists | None = None
    """None unless the input is mail."""
    is_directed: bool = True
    """False if an event's sender is merely listed first, as in a contact log. Inferred last, from the events."""
    side_tables: Mapping[str, SideTableSchema] = field(default_factory=dict)
    """By option name. They are inferred with the nodes, as the ids of the input show which column holds ids."""

    def resolve_snapshot(self, snapshot: str) -> str:
        """Return the value of --snapshot, or in place of "auto" the period that every file's times are."""
        periods = {file.time.period for file in self.files.values()}
        return snapshot if parse_snapshot(snapshot) or len(periods) > 1 else periods.pop() or snapshot

    @property
    def has_time(self) -> bool:
        """Whether the input has times. If not, all its events are at step 1."""
        return all(file.columns.has_time for file in self.files.values())

    @property
    def column_mappings(self) -> dict[str, ColumnMapping]:
        """The column roles of each file, by file name."""
        return {name: file.columns for name, file in self.files.items()}
