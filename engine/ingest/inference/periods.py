"""Times that are whole weeks, quarters, semesters or seasons, such as 2021-W05, 2021Q1 or Fall 2021."""

from dataclasses import replace

import polars as pl

from tieframe.ingest.batch import Batch
from tieframe.model.column_mapping import DEFAULT_SNAPSHOT_COLUMN, normalize_column_name

HALF_YEAR = "6 months"
LENGTH_BY_PERIOD = {"week": "1w", "month": "1mo", "quarter": "1q", HALF_YEAR: "6mo"}
"""The length of each value of `TimeSchema.period`, as Polars writes it."""

# A year's seasons are its quarters, as in academic calendars, where winter comes before spring.
_MONTH_BY_TERM = {"winter": 1, "spring": 4, "summer": 7, "fall": 10, "autumn": 10}
_MONTH_BY_TERM |= {f"{letter}{number}": 6 * number - 5 for letter in "hs" for number in (1, 2)}
_HALF_YEAR_TERM_PATTERN = r"^(?:spring|fall|autumn|[hs][12])$"
_TERM_NOUN_PATTERN = r"[\s_-]*(?:semester|sem\b|term|season)[\s_.-]*"
_HALF_YEAR_NAMES = ("semester", "sem", "halfyear", "halbjahr", "semestre")
_PERIOD_PATTERN = (
    r"^(?P<year>\d{4})[\s/_-]*(?:(?:w|wk|kw|week ?)(?P<week>\d\d?)(?:-?(?P<day>[1-7]))?|q(?P<quarter>[1-4])"
    rf"|m(?P<month>0?[1-9]|1[0-2])|(?P<term>{'|'.join(_MONTH_BY_TERM)}))$"
)
_MAX_WEEK = 53


def build_week_date(year: pl.Expr, week: pl.Expr, weekday: pl.Expr) -> pl.Expr:
    """Return the date of `weekday`, from 1 for Monday to 7 or 0 for Sunday, in an ISO 8601 week."""
    first_monday = pl.date(year, 1, 4).dt.truncate("1w")
    return first_monday + pl.duration(days=7 * (week - 1) + (weekday + 6) % 7)


def parse_terms(values: pl.Series) -> tuple[pl.Series, str]:
    """Return the first month of each semester or season, or null if it is unknown, and the period of all.

    A number counts half years in a column named like "semester", and otherwise quarters.
    """
    texts = values.cast(pl.String).str.to_lowercase().str.replace(_TERM_NOUN_PATTERN, "")
    texts = texts.str.strip_chars().str.replace(r"^(\d)(?:\.0|st|nd|rd|th)$", "$1")
    is_half_year = normalize_column_name(values.name).endswith(_HALF_YEAR_NAMES)
    first_months = range(1, 13, 6 if is_half_year else 3)
    month_by_term = _MONTH_BY_TERM | {str(number): month for number, month in enumerate(first_months, 1)}
    months = texts.replace_strict(month_by_term, default=None, return_dtype=pl.Int64)
    is_half = texts.str.contains(_HALF_YEAR_TERM_PATTERN) | (texts.str.contains(r"^\d$") & is_half_year)
    return months, HALF_YEAR if is_half.filter(months.is_not_null()).all() else "quarter"


def parse_periods(texts: pl.Series) -> tuple[pl.Series, str | None] | None:
    """Return the first day of each text that names a period, or null, and the shortest of those periods.

    The period is None if a text names a day, as 2021-W05-3 does. The result is None if no text names a period.
    """
    if not texts.str.contains(r"(?i)[wqmhs]\d|week \d|spring|summer|fall|autumn|winter").any():
        return None
    year_first = texts.str.strip_chars().str.to_lowercase().str.replace(r"^(\pL+ ?\d{0,2})[\s/_-]+(\d{4})$", "$2 $1")
    groups = year_first.str.extract_groups(_PERIOD_PATTERN).struct.unnest()
    if not groups["year"].count():
        return None
    term_months, term_period = parse_terms(groups["term"])
    groups = groups.with_columns(pl.exclude("term").cast(pl.Int64), term=term_months)
    week = pl.when(pl.col("week") <= _MAX_WEEK).then("week")
    dates = pl.coalesce(
        build_week_date(pl.col("year"), week, pl.col("day").fill_null(1)),
        pl.date("year", pl.coalesce("month", 3 * pl.col("quarter") - 2, "term"), 1),
    )
    period_by_group = {"day": None, "week": "week", "month": "month", "quarter": "quarter", "term": term_period}
    period = next(period for group, period in period_by_group.items() if groups[group].count())
    return groups.select(dates).to_series(), period


def select_shorter_period(previous: str | None, period: str | None) -> str | None:
    """Return the shorter of the period of a file's `previous` batches, if any, and the `period` of its next batch."""
    return next((name for name in LENGTH_BY_PERIOD if period and name in (previous, period)), None)


def restore_saved_period(batch: Batch) -> Batch:
    """Return a batch of saved events with the period that `Network.save` recorded. Any other batch is unchanged."""
    rows = batch.rows
    if DEFAULT_SNAPSHOT_COLUMN not in rows or "has_sender" not in rows or rows.is_empty():
        return batch
    period = str(rows[DEFAULT_SNAPSHOT_COLUMN][0])
    batch = replace(batch, rows=rows.drop(DEFAULT_SNAPSHOT_COLUMN))
    return replace(batch, time_unit=period) if period == "step" else replace(batch, period=period)
