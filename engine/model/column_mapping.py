"""The roles of an input's columns, and the matching of column names."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

UNUSED_ROLE = "unused"
"""The role of a column that does not affect the network. It remains available to --where and --by."""
DEFAULT_SNAPSHOT_COLUMN = "default_snapshot"
"""In saved events: the period, such as "week" or "step", that their times stand for but do not show."""


class RowKind(StrEnum):
    """What one input row represents."""

    EVENTS = "events"
    """A whole event: a pair, or a list of members."""
    MEMBERS = "members"
    """One member of an event."""
    STAYS = "stays"
    """One node at a place during an interval."""
    VISITS = "visits"
    """One node at a place at an instant."""


@dataclass(frozen=True)
class TimeParts:
    """The columns that together hold one time, coarsest first. All are None if one column holds all of it."""

    date: str | None = None
    year: str | None = None
    term: str | None = None
    """The semester or the season."""
    quarter: str | None = None
    month: str | None = None
    week: str | None = None
    day: str | None = None
    """The day of `month` or of `week`, or else a running number."""
    day_of_year: str | None = None
    clock: str | None = None
    """The time of day."""
    hour: str | None = None
    minute: str | None = None
    second: str | None = None
    millisecond: str | None = None
    meridiem: str | None = None
    """AM or PM."""
    zone: str | None = None
    """The time zone, or the offset from UTC."""

    def __bool__(self) -> bool:
        return bool(self.to_dict())

    def to_dict(self) -> dict[str, str]:
        """Return the column name of each part that has one."""
        return {part: name for part, name in vars(self).items() if name is not None}

    def list_day_columns(self) -> list[str]:
        """Return the columns that give the day, as opposed to the time of day."""
        columns = (self.date, self.year, self.term, self.quarter, self.month, self.week, self.day, self.day_of_year)
        return [name for name in columns if name is not None]


@dataclass(frozen=True)
class ColumnMapping:
    """The name of the column that has each role, or None. Field names are keys of `columns` in run.json."""

    source: str | None = None
    target: str | None = None
    members: str | None = None
    event: str | None = None
    node: str | None = None
    place: str | None = None
    time: str | None = None
    start: str | None = None
    end: str | None = None
    duration: str | None = None
    weight: str | None = None
    text: str | None = None
    tags: str | None = None
    direction: str | None = None
    """Whether `source` or `target` acts in each row, or neither."""
    change: str | None = None
    """Whether each row adds or removes a tie."""
    copies: str | None = None
    """Recipients in addition to `target`."""
    blind_copies: str | None = None
    has_sender: str | None = None
    """A Boolean column: whether the first of `members` is the event's sender."""
    member_labels: str | None = None
    """The labels of `members`, in the same order."""
    time_parts: TimeParts = TimeParts()
    """If `time` or `start` is only a part of the time: all parts, including that column."""
    end_parts: TimeParts = TimeParts()
    """The same for `end`."""

    @property
    def has_time(self) -> bool:
        """Whether rows have a time. A table without one is a single snapshot."""
        return bool(self.time or self.start)

    @property
    def has_spans(self) -> bool:
        """Whether rows are intervals rather than instants."""
        return bool(self.end or self.duration)

    @property
    def row_kind(self) -> RowKind:
        """What one row represents."""
        if self.place:
            return RowKind.STAYS if self.has_spans else RowKind.VISITS
        return RowKind.MEMBERS if self.event else RowKind.EVENTS

    def to_dict(self) -> dict[str, str]:
        """Return the column name of each assigned role. A further part of a time has a role such as `end_date`."""
        roles = self._get_plain_roles()
        for prefix, parts in (("", self.time_parts), ("end_", self.end_parts)):
            roles |= {prefix + part: name for part, name in parts.to_dict().items() if name not in roles.values()}
        return roles

    def _get_plain_roles(self) -> dict[str, Any]:
        """Return the fields that hold one column name."""
        return {role: name for role, name in vars(self).items() if isinstance(name, str)}

    def with_time_of(self, other: "ColumnMapping") -> "ColumnMapping":
        """Return this mapping with the `time` column and the parts of the times of `other`."""
        return replace(self, time=other.time, time_parts=other.time_parts, end_parts=other.end_parts)

    def replace_names(self, placeholder: str) -> "ColumnMapping":
        """Return the mapping with `placeholder` as the name of every column, and without the parts of times."""
        names: dict[str, Any] = dict.fromkeys(self._get_plain_roles(), placeholder)
        return ColumnMapping(**names)


def normalize_column_name(name: str) -> str:
    """Return `name` case-folded and without punctuation, the form in which column names are matched."""
    return re.sub(r"[\W_]", "", name.casefold())


def split_column_name(name: str) -> list[str]:
    """Return the case-folded words and numbers of `name`.

    >>> split_column_name("2nd guestID_3")
    ['2nd', 'guest', 'id', '3']
    """
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return re.findall(r"\d+(?:st|nd|rd|th)\b|\d+|[^\W\d_]+", spaced_name.replace("_", " "))


def find_column_by_aliases(columns: Iterable[str], aliases: Iterable[str]) -> str | None:
    """Return the column whose normalized name is the earliest of `aliases`, or None if none matches."""
    column_by_alias = {normalize_column_name(column): column for column in reversed(list(columns))}
    return next((column_by_alias[alias] for alias in aliases if alias in column_by_alias), None)


def deduplicate_column_names(names: Iterable[str]) -> list[str]:
    """Return names that are non-empty and distinct ignoring case, as SQL requires. An empty name becomes `column3`."""
    name_by_key: dict[str, str] = {}
    for position, raw_name in enumerate(names, 1):
        name = " ".join(raw_name.replace("\0", "").split()).strip("^$*") or f"column{position}"
        while name.casefold() in name_by_key:
            name = f"{name}_{position}"
        name_by_key[name.casefold()] = name
    return list(name_by_key.values())
