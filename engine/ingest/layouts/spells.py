"""The spells of GEXF and Gephi, whose ends are inclusive, as the time columns of a table."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from typing import NamedTuple

import polars as pl

from tieframe.ingest.batch import Batch
from tieframe.ingest.inference.time_units import INFERRED_YEAR_RANGE, MAX_INFERRED_STEP, parse_time_unit
from tieframe.model.options import ReadOptions

SPELL_SCHEMA = {"start": pl.String, "end": pl.String}
"""The columns that `convert_spell_columns` takes."""


class Spell(NamedTuple):
    """An interval with both bounds included, as text. None is unbounded, and an instant has equal bounds."""

    start: str | None = None
    end: str | None = None
    weight: str | None = None

    def has_time(self, time: str | None) -> bool:
        """Return whether `time`, the start of another spell, is in this one."""
        key = get_time_key(time, -math.inf)
        return get_time_key(self.start, -math.inf) <= key <= get_time_key(self.end, math.inf)


def get_time_key(time: str | None, default: float) -> tuple[float, str]:
    """Return the sort key of a number or an ISO 8601 text, or that of `default` for None."""
    try:
        return (default if time is None else float(time)), ""
    except ValueError:
        return 0.0, str(time)


def shift_open_bound(time: str | None, offset: int) -> str | None:
    """Return the date or the whole number at `offset` from an excluded bound. Any other time is unchanged."""
    if time is not None:
        with suppress(ValueError, OverflowError):
            return str(date.fromisoformat(time) + timedelta(offset))
        with suppress(ValueError):
            return str(int(time.removesuffix(".0")) + offset)
    return time


def apply_dynamic_weights(spells: Sequence[Spell], weights: Sequence[Spell]) -> list[Spell]:
    """Return the `spells` of an edge with its dynamic `weights`. A spell is split where several weights start in it."""
    if not spells:
        return list(weights)
    weighted_spells = []
    weight_by_bounds = {weight[:2]: weight for weight in weights}
    for spell in spells:
        if spell[:2] in weight_by_bounds:
            weighted_spells.append(weight_by_bounds[spell[:2]])
            continue
        inner_weights = [weight for weight in weights if spell.has_time(weight.start)]
        if len(inner_weights) > 1:
            weighted_spells += inner_weights
        else:
            candidates = [*inner_weights, *(weight for weight in weights if weight.has_time(spell.start))]
            weighted_spells.append(spell._replace(weight=candidates[0].weight) if candidates else spell)
    return weighted_spells


def convert_spell_columns(batch: Batch, options: ReadOptions) -> Batch:
    """Return `batch` with its inclusive `start` and `end` as the columns that a table of events would have.

    Those are none if no row has a bound, and `time` if all rows are instants. Small whole numbers are steps.
    """
    is_infinite = pl.col("start", "end").str.contains(r"(?i)^[+-]?inf")
    rows = batch.rows.with_columns(pl.when(~is_infinite).then(pl.col("start", "end").str.strip_suffix(".0")))
    bounds = pl.concat([rows["start"], rows["end"]]).drop_nulls()
    if bounds.is_empty():
        return replace(batch, rows=rows.drop("start", "end"))
    numbers = bounds.cast(pl.Float64, strict=False)
    is_whole = not numbers.has_nulls() and (numbers == numbers.floor()).all()
    unit = parse_time_unit(options.time_unit) if options.time_unit else batch.time_unit
    if numbers.has_nulls():
        unit = None
    if is_whole and unit is None:
        if numbers.is_between(*INFERRED_YEAR_RANGE).all():
            unit = "year"
        elif numbers.abs().is_between(0, MAX_INFERRED_STEP).all():
            unit = "step"
    if rows["start"].equals(rows["end"]) and not rows["start"].has_nulls():
        return replace(batch, rows=rows.drop("end").rename({"start": "time"}), time_unit=unit)
    rows = rows.with_columns(pl.col("start").fill_null("-inf" if rows["start"].count() else pl.min("end")))
    # The end of a table includes its day or its year, but not its step or its second.
    if is_whole and unit != "year":
        rows = rows.with_columns(end=(pl.col("end").cast(pl.Float64) + 1).cast(pl.Int64, strict=False).cast(pl.String))
    return replace(batch, rows=rows, time_unit=unit)
