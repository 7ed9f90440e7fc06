"""The combinations of parts that identify a day or a time of day. `candidates` maps each part to its column."""

import polars as pl

from tieframe.ingest.inference.time_values import compute_maximum, sample_texts
from tieframe.model.column_mapping import normalize_column_name

_MAX_DAY_OF_WEEK = 7
_MAX_WEEK_OF_MONTH = 6


def select_day_parts(candidates: dict[str, str], rows: pl.DataFrame) -> dict[str, str]:
    """Return the finest combination of `candidates` that identifies a day, or else a longer period."""
    combinations: list[tuple[str, ...]] = [("date",), ("year", "month", "day"), ("year", "day_of_year")]
    if "day" not in candidates or compute_maximum(rows[candidates["day"]]) <= _MAX_DAY_OF_WEEK:
        combinations += [("year", "week", "day"), ("year", "week", "weekday"), ("week", "day"), ("week", "weekday")]
    if "day" in candidates and not sample_texts(rows[candidates["day"]]).str.contains(r"^\pL+\.?$").any():
        combinations.append(("year", "day"))  # A weekday's name is no day of the year.
    if not {"month", "week"} <= candidates.keys() or compute_maximum(rows[candidates["week"]]) > _MAX_WEEK_OF_MONTH:
        combinations.append(("year", "week"))
    combinations += [("year", "month"), ("year", "quarter")]
    if {"year", "term"} <= candidates.keys() and _varies_within(rows, candidates["term"], candidates["year"]):
        combinations.append(("year", "term"))
    combinations += [("year",), ("day",), ("day_of_year",), ("week",)]
    combination = next((parts for parts in combinations if candidates.keys() >= set(parts)), ())
    if combination == ("year", "day"):
        return {"year": candidates["year"], "day_of_year": candidates["day"]}
    return {"day" if part == "weekday" else part: candidates[part] for part in combination}


def _varies_within(rows: pl.DataFrame, column: str, group_column: str) -> bool:
    """Return whether `column` has several values in the rows of some value of `group_column`."""
    return bool(rows.select(group_column, column).drop_nulls().unique()[group_column].is_duplicated().any())


def select_clock_parts(candidates: dict[str, str]) -> dict[str, str]:
    """Return the candidates that give the time of day, coarsest first.

    A plural such as `minutes` is a duration, unless it continues a coarser part that is not itself a complete clock.
    """
    parts: dict[str, str] = {}
    for part in ("clock", "hour", "minute", "second"):
        if part not in candidates or ("clock" in parts and part != "second"):
            continue
        name = normalize_column_name(candidates[part])
        is_duration_name = name.endswith("s") or name == "min"
        continues_previous = {"minute": "hour", "second": "minute"}.get(part) in parts
        if not is_duration_name or continues_previous or part == "clock" or (part == "second" and not parts):
            parts[part] = candidates[part]
    if "second" in parts and "millisecond" in candidates:
        parts["millisecond"] = candidates["millisecond"]
    if parts.keys() & {"clock", "hour"} and "meridiem" in candidates:
        parts["meridiem"] = candidates["meridiem"]
    return parts
