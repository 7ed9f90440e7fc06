"""Warnings and counts of dropped rows, collected while an input is read."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum, auto
from threading import Lock
from typing import TypeAlias, TypedDict

import numpy as np

from tieframe.kernels.arrays import BoolArray, IntArray

RowLocator: TypeAlias = Callable[[int], str]
"""Maps a row index to its location in the input, for example "calls.csv, line 12"."""


class DiagnosticCode(StrEnum):
    """The kind of a diagnostic. Logic branches on this code, never on a message."""

    # Reasons for dropping rows. Each value is also the message, and a key of `left_out` in run.json.
    EMPTY_ROW = "empty row"
    REPEATED_HEADER = "repeated header"
    NOT_A_PAPER = "not a paper"
    WITHDRAWN_PAPER = "withdrawn paper"
    DELETED_PAPER = "deleted paper"
    DUPLICATE_PAPER = "repeat of a paper"
    DUPLICATE_MESSAGE = "copy of a message"
    UNDELIVERED_MESSAGE = "message still being delivered"
    NOT_A_POST = "not a question or an answer"
    TIE_REMOVAL = "removal of a tie"
    MIRRORED_ROW = "mirror of another row"
    ZERO_WEIGHT = "weight of 0"
    EMPTY_TIME = "empty time"
    END_BEFORE_START = "ends before it starts"
    BEFORE_SINCE = "before --since"
    AFTER_UNTIL = "after --until"
    EMPTY_MEMBER = "empty member"
    EMPTY_PLACE = "empty place"
    EMPTY_EVENT_ID = "empty event id"
    SELF_PAIR = "self-pair"
    ONE_MEMBER = "one member"
    TOO_MANY_MEMBERS = "more than --max-members"
    PLACEHOLDER = "placeholder or bot"
    IN_EXCLUDE_LIST = "person in --exclude"
    NOT_IN_KEEP_LIST = "person not in --keep"
    FAILS_WHERE = "excluded by --where"
    ONLY_COLLECTIVE_COAUTHOR = "no co-author but a collective one"
    ZERO_LENGTH_STAY = "stay of no length"
    SHORT_STAY = "stay shorter than --min-overlap"
    OVERCROWDED_STAY = "stay in a crowd of more than --max-members"
    OVERCROWDED_VISIT = "visit in a crowd of more than --max-members"
    ISOLATED_STAY = "stay that overlaps no other"
    ISOLATED_VISIT = "visit that meets no other"

    # Counts of what is no dropped row. Each value is a key of `adjusted` in run.json, and is in `_ADJUSTMENT_CODES`.
    PREAMBLE = "title or comment above the table"
    COMMENT = "comment"
    COLLECTIVE_AUTHOR = "collective author (its paper is kept)"
    FILE_WITHOUT_WORKS = "file of OpenAlex that holds no works"
    MISSING_END = "missing end (the row counts at its start alone)"
    MEMBER_IS_PLACEHOLDER = "placeholder or bot (the rest of its event is kept)"
    MEMBER_IN_EXCLUDE_LIST = "person in --exclude (the rest of its event is kept)"
    MEMBER_NOT_IN_KEEP_LIST = "person not in --keep (the rest of its event is kept)"
    MEMBER_FAILS_WHERE = "excluded by --where (the rest of its event is kept)"
    MERGED_STAY = "piece of a stay (joined to the rest)"
    TRUNCATED_AUTHOR_LIST = "paper whose author list OpenAlex truncated (its listed authors are kept)"
    EVENT_OUTSIDE_CUT = "event outside the period of tf.cut"

    # Warnings. Their messages quote values, and are built where the condition is detected.
    DUPLICATE_FILE = auto()
    IDENTICAL_ROWS = auto()
    EMPTY_FILE = auto()
    FILES_WITHOUT_TIME = auto()
    NUMBERED_WAVES = auto()
    SKIPPED_SHEETS = auto()
    ASSUMED_INTERVALS = auto()
    SKIPPED_FILES = auto()
    UNSUPPORTED_FORMAT = auto()
    FILES_NOT_IN_QUERY = auto()
    LEGACY_ENCODING = auto()
    RENAMED_HEADER = auto()
    UNMAPPED_RECIPIENT_COLUMN = auto()
    UNUSED_COLUMN = auto()
    IGNORED_WEIGHT_COLUMN = auto()
    EMPTY_WEIGHTS = auto()
    ASSUMED_DURATION_UNIT = auto()
    UNUSED_TIME_PART = auto()
    OPEN_SPANS = auto()
    SPARSE_TAGS = auto()
    COMMA_IN_TAGS = auto()
    SHARED_DOI = auto()
    UNDIRECTED_PAIRS = auto()
    NULL_MARKER_IDS = auto()
    ROUNDED_IDS = auto()
    UNMATCHED_ALIASES = auto()
    UNMATCHED_LIST_IDS = auto()
    INCOMPLETE_NODE_TABLE = auto()
    VISITS_GROUPED_BY_SNAPSHOT = auto()
    VISITS_NOT_REGROUPED = auto()
    TIMELINE_GAP = auto()
    WARNINGS_REDACTED = auto()
    DIRECTION_FOLLOWS_ID_ORDER = auto()


_ADJUSTMENT_CODES = frozenset(
    {
        DiagnosticCode.PREAMBLE,
        DiagnosticCode.COMMENT,
        DiagnosticCode.COLLECTIVE_AUTHOR,
        DiagnosticCode.FILE_WITHOUT_WORKS,
        DiagnosticCode.MISSING_END,
        DiagnosticCode.MEMBER_IS_PLACEHOLDER,
        DiagnosticCode.MEMBER_IN_EXCLUDE_LIST,
        DiagnosticCode.MEMBER_NOT_IN_KEEP_LIST,
        DiagnosticCode.MEMBER_FAILS_WHERE,
        DiagnosticCode.MERGED_STAY,
        DiagnosticCode.TRUNCATED_AUTHOR_LIST,
        DiagnosticCode.EVENT_OUTSIDE_CUT,
    }
)


@dataclass(frozen=True)
class Diagnostic:
    """A warning, or the rows that were dropped or adjusted for one reason."""

    code: DiagnosticCode
    message: str
    row_count: int = 0
    """The number of dropped rows, or 0 for a warning."""
    location: str = ""
    """The location of the first dropped row."""

    @property
    def is_warning(self) -> bool:
        """Whether this is a warning rather than a count of dropped rows."""
        return not self.row_count

    @property
    def dropped_row_count(self) -> int:
        """The number of input rows that it accounts for as dropped."""
        return 0 if self.code in _ADJUSTMENT_CODES else self.row_count


class RejectedRowsEntry(TypedDict):
    """A value of `left_out` in run.json: the number of dropped rows and the location of one."""

    rows: int
    example: str


# Readers parse blocks in threads. The lock is module-level so that `Diagnostics` can be pickled.
_lock = Lock()


class Diagnostics:
    """An ordered, thread-safe collection of diagnostics. Row counts accumulate by code, and warnings are distinct."""

    def __init__(self, diagnostics: Iterable[Diagnostic] = ()) -> None:
        self._warnings: dict[str, Diagnostic] = {}
        self._rejections: dict[DiagnosticCode, RejectedRowsEntry] = {}
        for diagnostic in diagnostics:
            self.add_diagnostic(diagnostic)

    def __iter__(self) -> Iterator[Diagnostic]:
        yield from self._warnings.values()
        for code, entry in self._rejections.items():
            yield Diagnostic(code, code.value, entry["rows"], entry["example"])

    def __contains__(self, code: DiagnosticCode) -> bool:
        return any(diagnostic.code is code for diagnostic in self)

    @property
    def warnings(self) -> list[str]:
        """The warning messages, in order of detection."""
        return list(self._warnings)

    @property
    def rejected_rows(self) -> dict[str, RejectedRowsEntry]:
        """The dropped rows by the text of their reason, in order of first occurrence."""
        return {code.value: entry.copy() for code, entry in self._rejections.items() if code not in _ADJUSTMENT_CODES}

    @property
    def adjustments(self) -> dict[str, RejectedRowsEntry]:
        """Like `rejected_rows`, for what is no dropped row: a skipped line, a removed member or a merged stay."""
        return {code.value: entry.copy() for code, entry in self._rejections.items() if code in _ADJUSTMENT_CODES}

    def add_diagnostic(self, diagnostic: Diagnostic) -> None:
        """Add a warning or a count of dropped rows."""
        if diagnostic.is_warning:
            self.add_warning(diagnostic.code, diagnostic.message)
        else:
            self.record_rejected_rows(diagnostic.code, diagnostic.row_count, diagnostic.location)

    def add_warning(self, code: DiagnosticCode, message: str) -> None:
        """Add a warning, unless one with the same message is present."""
        with _lock:
            self._warnings.setdefault(message, Diagnostic(code, message))

    def record_rejected_rows(self, code: DiagnosticCode, row_count: int, location: str) -> None:
        """Count `row_count` dropped rows. Only the first `location` of each code is kept."""
        if row_count:
            with _lock:
                self._rejections.setdefault(code, {"rows": 0, "example": location})["rows"] += row_count

    def record_rejected_mask(
        self, code: DiagnosticCode, is_dropped: BoolArray, locate_row: RowLocator, row_counts: IntArray | None = None
    ) -> None:
        """Count the rows that `is_dropped` marks, with the location of the first.

        `row_counts` is the number of input rows that each row was merged from, if that is not 1.
        """
        if is_dropped.any():
            row_count = np.count_nonzero(is_dropped) if row_counts is None else row_counts[is_dropped].sum()
            self.record_rejected_rows(code, int(row_count), locate_row(int(is_dropped.argmax())))

    def drain_diagnostics(self) -> list[Diagnostic]:
        """Remove and return all diagnostics."""
        with _lock:
            diagnostics = list(self)
            self._warnings.clear()
            self._rejections.clear()
        return diagnostics
