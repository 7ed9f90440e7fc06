"""The time of each wave, from the date or the number in the name of its file or sheet."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from typing import TypeAlias

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.batch import Wave
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.model.options import ReadOptions

FILE_WAVES = "file"
SHEET_WAVES = "sheet"
"""The values of --time that make each file or sheet a wave."""

_EPOCH = datetime(1970, 1, 1)
_MONTH_PATTERNS = (
    *("jan(?:uary?)?", "feb(?:ruary?)?", "mar(?:ch)?|märz", "apr(?:il)?", "ma[yi]", "jun[ei]?", "jul[yi]?"),
    *("aug(?:ust)?", "sep(?:t|tember)?", "o[ck]t(?:ober)?", "nov(?:ember)?", "de[cz](?:ember)?"),
)
_SEASON_PATTERNS = ("spring", "summer", "fall|autumn", "winter")
_PHASE_PATTERNS = ("pre|before|baseline|pretest", "mid|during", "post|after|endline|posttest", "follow ?up")
_YEAR = r"((?:1[5-9]|20)\d\d)"
_WAVE_NUMBER_PATTERN = r"\b(?:wave|welle|w|t|time|round|period|phase|week|day|month|year|session|step) (\d+)"
_MAX_DIGITS = 18  # A longer number is a hash or an id.
_MAX_STEP = 10**6  # Larger consecutive numbers are renumbered, as steps are stored as timestamps.
_DAYS_PER_WEEK = 7

_DatedPeriod: TypeAlias = tuple[date, str]
"""The first day of a period, and its unit."""


def build_step_wave(step: int) -> Wave:
    """Return the wave that is snapshot number `step`."""
    return Wave(_EPOCH + timedelta(seconds=step), "step", "step")


def infer_waves(names: Sequence[str], options: ReadOptions, diagnostics: Diagnostics) -> list[Wave]:
    """Return the wave of each of `names`, which are those of files without their extensions, or of sheets.

    Names with the same date or number are one wave. Sheets whose names give no order keep that of the workbook.

    Raises:
        InputError: The names of the files give no order, or the order of day and month is ambiguous.
    """
    texts = [_normalize_name(name) for name in names]
    if waves := _infer_dated_waves(texts, options):
        return waves
    keys = _find_sort_keys(texts, has_given_order=options.time == SHEET_WAVES)
    if keys is None:
        raise InputError(
            f"--time file: names such as {quote_value(names[0])} and {quote_value(names[-1])} do not give the order "
            "of the waves. Put a date or one number in each name, as in wave1.csv or 2021-03.csv."
        )
    ordered_keys = sorted(set(keys))
    first_step = ordered_keys[0][0]
    if first_step > _MAX_STEP or ordered_keys != [(first_step + index,) for index in range(len(ordered_keys))]:
        first_step = 1
    step_by_key = {key: step for step, key in enumerate(ordered_keys, first_step)}
    if any(str(step_by_key[key]) not in text for key, text in zip(keys, texts, strict=True)):
        first_name, last_name = (quote_value(names[keys.index(ordered_keys[index])]) for index in (0, -1))
        diagnostics.add_warning(
            DiagnosticCode.NUMBERED_WAVES,
            f"The waves are steps {first_step} to {step_by_key[ordered_keys[-1]]}, from {first_name} to {last_name}.",
        )
    return [build_step_wave(step_by_key[key]) for key in keys]


def add_workbook_year(sheet_name: str, file_name: str) -> str:
    """Return the name of a sheet, followed by the year in `file_name` if it has a month and no number."""
    text = _normalize_name(sheet_name)
    years = re.findall(rf"\b{_YEAR}\b", _normalize_name(file_name))
    is_bare_month = _find_word_rank(text, _MONTH_PATTERNS) and not re.search(r"\d", text)
    return f"{sheet_name} {years[0]}" if is_bare_month and len(years) == 1 else sheet_name


def _normalize_name(name: str) -> str:
    """Return the words and numbers of `name` in lower case, separated by single spaces."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return " ".join(re.findall(rf"[0-9]{{1,{_MAX_DIGITS}}}|[^\W\d_]+", spaced_name))


def _find_word_rank(text: str, patterns: Sequence[str]) -> int | None:
    """Return the one-based index of the first of `patterns` that matches a word of `text`, or None."""
    return next((rank for rank, pattern in enumerate(patterns, 1) if re.search(rf"\b(?:{pattern})\b", text)), None)


def _parse_period(text: str, *, is_month_first: bool) -> _DatedPeriod | None:
    """Return the day, week, month, quarter or year that `text` names, or None if it names no valid one."""
    try:
        if match := re.search(rf"\b{_YEAR}(?: (\d\d?) (\d\d?)|(\d\d)(\d\d))\b", text):
            return date(*(int(group) for group in match.groups() if group)), "day"
        if match := re.search(rf"\b(\d\d?) (\d\d?) {_YEAR}\b", text):
            first, second, year = map(int, match.groups())
            return (date(year, first, second) if is_month_first else date(year, second, first)), "day"
        if not (match := re.search(rf"\b{_YEAR}(\d\d)?\b", text)):
            return None
        year = int(match[1])
        if month := _find_word_rank(text, _MONTH_PATTERNS):
            month_pattern = f"(?:{_MONTH_PATTERNS[month - 1]})"
            day = re.search(rf"(?:^|\b(?<!wave ))(\d\d?) {month_pattern}\b|\b{month_pattern} (\d\d?)\b", text)
            return (date(year, month, int(day[1] or day[2])), "day") if day else (date(year, month, 1), "month")
        if quarter := re.search(r"\b(?:q|quarter) ([1-4])\b", text):
            return date(year, 3 * int(quarter[1]) - 2, 1), "quarter"
        if week := re.search(r"\b(?:w|kw) (\d\d)\b|\bweek (\d\d?)\b", text):
            return date.fromisocalendar(year, int(week[1] or week[2]), 1), "week"
        if number := re.search(rf"\b{year} ?(\d\d)\b|^(\d\d) {year}\b", text):
            return date(year, int(number[1] or number[2]), 1), "month"
    except ValueError:
        return None
    return date(year, 1, 1), "year"


def _infer_dated_waves(texts: Sequence[str], options: ReadOptions) -> list[Wave] | None:
    """Return the waves if every name has a date of the same precision, and nothing else in the names orders them."""
    readings = []
    for order in ("day-first", "month-first"):
        periods = [_parse_period(text, is_month_first=order == "month-first") for text in texts]
        is_allowed = options.time_format in (None, order)
        if is_allowed and all(periods) and periods not in readings:
            readings.append(periods)
    if len(readings) > 1:
        raise InputError(
            f"--time {options.time}: the names do not determine the order of day and month. "
            "Pass --time-format day-first or month-first."
        )
    if not readings:
        return None
    days, units = zip(*filter(None, readings[0]), strict=True)
    subdivisions = [
        (_find_wave_number(text), _find_word_rank(text, _SEASON_PATTERNS + _PHASE_PATTERNS)) for text in texts
    ]
    if len(set(units)) > 1 or len(set(zip(days, subdivisions, strict=True))) > len(set(days)):
        return None
    if len(set(days)) == 1 and len(texts) > 1:
        return None
    unit = _infer_day_spacing(days) if units[0] == "day" else units[0]
    return [
        Wave(datetime(day.year, day.month, day.day), "year" if units[0] == "year" else "calendar", unit) for day in days
    ]


def _infer_day_spacing(days: Sequence[date]) -> str:
    """Return the longest snapshot unit that gives each of the distinct `days` its own snapshot."""
    distinct_days = set(days)
    key_by_unit: dict[str, Callable[[date], object]] = {
        "year": lambda day: day.year,
        "month": lambda day: (day.year, day.month),
        "week": lambda day: day.isocalendar()[:2],
    }
    if (max(days) - min(days)).days < _DAYS_PER_WEEK:
        return "day"
    return next(
        (unit for unit, get_key in key_by_unit.items() if len(set(map(get_key, distinct_days))) == len(distinct_days)),
        "day",
    )


def _find_wave_number(text: str) -> int | None:
    """Return the number after a word such as "wave", or None."""
    match = re.search(_WAVE_NUMBER_PATTERN, text)
    return int(match[1]) if match else None


def _find_sort_keys(texts: Sequence[str], *, has_given_order: bool) -> list[tuple[int, ...]] | None:
    """Return a key for each name that orders the waves, or None if the names give no order."""
    positions: list[tuple[int, ...]] = [(index,) for index in range(1, len(texts) + 1)]
    if len(texts) == 1:
        return positions
    years = [int(match[1]) if (match := re.search(rf"\b{_YEAR}\b", text)) else None for text in texts]
    leading_keys = [(year or 0,) if all(years) and len(set(years)) > 1 else () for year in years]

    def build_keys(ranks: Sequence[int | None]) -> list[tuple[int, ...]] | None:
        """Return each year with its rank, or None unless all names have a rank and some differ."""
        if None in ranks or len(set(ranks)) == 1:
            return None
        return [(*leading_key, rank or 0) for leading_key, rank in zip(leading_keys, ranks, strict=True)]

    if keys := build_keys([_find_wave_number(text) for text in texts]):
        return keys
    for patterns in (_MONTH_PATTERNS, _SEASON_PATTERNS, _PHASE_PATTERNS):
        if keys := build_keys([_find_word_rank(text, patterns) for text in texts]):
            # Sheets from September to June are in order, although their months are not.
            is_cyclic = sum(keys[index - 1] > key for index, key in enumerate(keys)) == 1
            if len(set(keys)) == len(keys):
                return positions if has_given_order and is_cyclic and not leading_keys[0] else keys
    numbers = [[int(number) for number in re.findall(r"[0-9]+", text)] for text in texts]
    if len(set(map(len, numbers))) == 1:
        varying = [column for column in zip(*numbers, strict=True) if len(set(column)) > 1]
        if len(varying) == 1 or (varying and list(varying[0]) == years):
            return list(zip(*varying, strict=True))
    return positions if has_given_order else None
