"""The column names that indicate a part of a time, such as `hour`, `start_date` or `Uhrzeit`."""

import re
from collections.abc import Collection, Sequence

from tieframe.model.column_mapping import find_column_by_aliases, normalize_column_name

# The normalized names of each field of `TimeParts`, in descending priority. `weekday` is a `day` only beside a week.
_PART_ALIASES = {
    "date": "date datum fecha dato localdate datelocal",
    "year": "year yr yyyy isoyear jahr año ano anno année annee jaar",
    "term": "semester sem semestre halfyear halbjahr season term trimester",
    "quarter": "quarter qtr q quartal quarterofyear",
    "month": "month mon mo mth monthofyear monthnumber monthnum monthno monthname monat mes mois maand",
    "week": "week wk isoweek weekofyear weeknumber weeknum weekno weeknr calendarweek epiweek woy kw woche semana "
    "semaine",
    "day": "day dayofmonth daynumber daynum dayno daynr dayindex studyday mday dd dy dia día jour dag",
    "weekday": "weekday dayofweek dow wday",
    "day_of_year": "dayofyear doy yday yearday julianday julian jday ordinalday juliandate jdate",
    "clock": "time clock timeofday clocktime localtime timelocal tod hhmm hhmmss uhrzeit zeit heure hora ora tijd "
    "horario",
    "hour": "hour hourofday hr stunde",
    "minute": "minute minuteofhour minuteofday min minutes mins",
    "second": "second sec secondofday secondsofday secondssincemidnight ss seconds secs",
    "millisecond": "millisecond milliseconds msec ms",
    "meridiem": "ampm meridiem",
    "zone": "utcoffset tzoffset timezoneoffset gmtoffset offsetutc utcoffsethours utcoffsetminutes timezone tz "
    "timezonename tzname tzid zeitzone zone offset",
}
_PART_BY_ALIAS = {alias: part for part, aliases in _PART_ALIASES.items() for alias in aliases.split()}
# These names indicate their parts only together, as `m` can be a month, a minute or neither.
_ALIAS_SETS = (
    {"year": ("y",), "month": ("m",), "day": ("d",)},
    {"year": ("yy", "yyyy", "year", "yr"), "month": ("mm",), "day": ("dd", "day")},
    {"year": ("jahr",), "month": ("monat",), "day": ("tag",)},
    {"hour": ("h",), "minute": ("m", "min"), "second": ("s",)},
    {"hour": ("h",), "minute": ("m", "min")},
    {"hour": ("hh", "hour", "hr"), "minute": ("mm", "mi", "min", "minute")},
)
_PERIOD_NAMES = ("yearweek", "yearmonth", "yearquarter", "quarter", "semester")
_STEM_PATTERN = r"^(?:date|time)(?:of)?(?=.)|(?:date|time|year|month|day|hour)$"
_OTHER_QUANTITY_PATTERN = (
    "duration|length|elapsed|dauer|dur[ée]e|talk|hold|wait|ring|delay|latency|response|total|spent|pace|runtime|airtime"
    "|^lap|video|birth|dob|sunrise|sunset|^end|^stop|^departure|^checkout"
)
# The words that make a longer name, such as `survey_week`, indicate a part, and those that rule that out.
_PART_BY_WORD = {part: part for part in ("date", "quarter", "month", "week", "day", "hour")} | {"doy": "day_of_year"}
_PART_BY_WORD |= dict.fromkeys(("time", "clock", "hhmm"), "clock")
_QUANTITY_WORDS = frozenset({"per", "is", "n", "count", "rate", "mean", "avg", "max", "min", "since", "until", "of"})
_BASE_PARTS = ("date", "year", "day", "day_of_year", "week")

CLOCK_PARTS = ("clock", "hour", "minute", "second", "millisecond", "meridiem")
"""The parts that give the time of day."""


def get_part_by_name(column: str) -> str | None:
    """Return the part that the name `column` indicates, with or without a stem such as "start"."""
    name = normalize_column_name(column)
    stem = get_name_stem(column)
    return _PART_BY_ALIAS.get(name) or _PART_BY_ALIAS.get(name.removeprefix(stem).removesuffix(stem))


def get_name_stem(column: str) -> str:
    """Return the normalized name without its word for a part: "admission" for `admission_date`, and "" for `date`."""
    name = normalize_column_name(column)
    return "" if name in _PART_BY_ALIAS else re.sub(_STEM_PATTERN, "", name)


def find_named_parts(columns: Sequence[str], stems: Collection[str]) -> dict[str, str]:
    """Return the column of each part whose name is an alias before or after one of `stems`. Longer stems come first."""
    column_by_name = {normalize_column_name(column): column for column in reversed(columns)}
    parts: dict[str, str] = {}
    for stem in sorted(stems, key=lambda stem: (-len(stem), stem)):
        for alias, part in _PART_BY_ALIAS.items():
            if column := column_by_name.get(stem + alias) or column_by_name.get(alias + stem):
                parts.setdefault(part, column)
    for aliases_by_part in _ALIAS_SETS if "" in stems else ():
        matches = {
            part: column
            for part, aliases in aliases_by_part.items()
            for alias in reversed(aliases)
            if (column := column_by_name.get(alias)) and (column not in parts.values() or parts.get(part) == column)
        }
        has_rival = any(parts.get(part, column) != column for part, column in matches.items())
        if matches.keys() == aliases_by_part.keys() and not has_rival:
            parts = matches | parts
    return parts


def find_loosely_named_parts(columns: Sequence[str]) -> dict[str, list[str]]:
    """Return, by part, the `columns` whose names have its word among others, such as `obs_hour` or `Time (24h)`."""
    columns_by_part: dict[str, list[str]] = {}
    for column in columns:
        words = {word.casefold() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", column)}
        parts = {_PART_BY_WORD[word] for word in words if word in _PART_BY_WORD}
        is_loose = normalize_column_name(column) not in _PART_BY_ALIAS and not is_other_quantity_name(column)
        if len(parts) == 1 and is_loose and not words & _QUANTITY_WORDS:
            columns_by_part.setdefault(parts.pop(), []).append(column)
    return columns_by_part


def find_base_time_column(columns: Sequence[str]) -> str | None:
    """Return the column that is named after the coarsest part that can stand alone, such as `yr` or `doy`."""
    parts = find_named_parts(columns, {""})
    if base_part := next((part for part in _BASE_PARTS if part in parts), None):
        return parts[base_part]
    date_columns = find_loosely_named_parts(columns).get("date", [])
    # A year with a stem needs a further part with that stem, as `obs_year` and `obs_month` have.
    year_columns = [
        name
        for name in columns
        if get_part_by_name(name) == "year"
        and not is_other_quantity_name(name)
        and len(find_named_parts(columns, {get_name_stem(name)})) > 1
    ]
    candidates = date_columns or year_columns
    return candidates[0] if len(candidates) == 1 else find_column_by_aliases(columns, _PERIOD_NAMES)


def is_other_quantity_name(column: str) -> bool:
    """Return whether the name `column` indicates a duration, or another time than that of the event."""
    return re.search(_OTHER_QUANTITY_PATTERN, normalize_column_name(column)) is not None


def is_plain_part_name(column: str) -> bool:
    """Return whether the whole name `column` is that of a part, and is no single letter."""
    name = normalize_column_name(column)
    return name in _PART_BY_ALIAS and len(name) > 1


def is_seconds_name(column: str) -> bool:
    """Return whether the name `column` indicates a time in seconds, such as `time_s`."""
    return re.fullmatch("time(?:in)?(?:s|secs?|seconds)", normalize_column_name(column)) is not None


def list_time_option_columns(time_option: str | None, columns: Sequence[str]) -> list[str]:
    """Return the one or several comma-separated `columns` that --time names, or none if it names any other."""
    if time_option is None:
        return []
    column_by_name = {normalize_column_name(column): column for column in columns}
    if normalize_column_name(str(time_option)) in column_by_name and (time_option in columns or "," not in time_option):
        return [column_by_name[normalize_column_name(time_option)]]
    names = [normalize_column_name(name) for name in str(time_option).split(",")]
    return [column_by_name[name] for name in names] if column_by_name.keys() >= set(names) else []
