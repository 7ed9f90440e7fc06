"""Parsing of a batch's time or interval, from the columns that `time_parts.py` has assigned to it."""

import re
from dataclasses import dataclass, replace

import polars as pl

from tieframe.ingest.batch import Batch
from tieframe.ingest.inference import clock_times, durations, periods, time_values
from tieframe.ingest.inference.date_formats import TIMESTAMP_DTYPE, convert_temporal_to_utc
from tieframe.ingest.inference.part_parser import CLOCK_DIRECTIVE_PATTERN, PartParser, split_time_format
from tieframe.ingest.inference.time_units import COMPACT_DATE_UNIT, parse_time_unit
from tieframe.ingest.inference.time_zones import convert_zoned_to_utc
from tieframe.ingest.inference.timestamps import TimestampParser
from tieframe.ingest.inference.waves import build_step_wave
from tieframe.ingest.numbers import strip_and_nullify
from tieframe.model.column_mapping import ColumnMapping, normalize_column_name
from tieframe.model.diagnostics import Diagnostics
from tieframe.model.node_table import UNBOUNDED_START
from tieframe.model.options import ReadOptions
from tieframe.model.timeline import Occurrence

_INFINITY_PATTERN = r"(?i)^\s*[+-]?inf(?:inity)?\s*$"
_ONGOING_PATTERN = r"(?i)^\s*(?:\+?inf(?:inity)?|present|ongoing|current|now|open)\s*$"
_MONTH_PATTERN = r"^(?:\d{4}[-/]\d\d?|\d\d?[-/]\d{4}|\pL{3,9}\.?[- ]\d{4})$"
_PERIOD_BY_PART = {"day": "1d", "day_of_year": "1d", "week": "1w", "month": "1mo", "quarter": "1q", "year": "1y"}


def create_timestamp_parser(options: ReadOptions, mapping: ColumnMapping) -> TimestampParser:
    """Return the parser of a file's times. If a time has parts, it parses only the date, and leaves it local."""
    if not (mapping.time_parts or mapping.end_parts):
        return TimestampParser(options)
    time_unit = options.time_unit and parse_time_unit(options.time_unit)
    has_clock = bool(mapping.time_parts.clock or mapping.time_parts.hour)
    date_options = replace(
        options,
        timezone=None,
        time_format=split_time_format(options.time_format)[0] if has_clock else options.time_format,
        time_unit=time_unit if time_unit == "spreadsheet" or not has_clock else None,
    )
    return TimestampParser(date_options)


def parse_time_columns(
    batch: Batch, mapping: ColumnMapping, parser: TimestampParser, options: ReadOptions, diagnostics: Diagnostics
) -> dict[str, pl.Series]:
    """Return `time` in UTC, and `end` or `duration` if the rows have one. `parser` is from `create_timestamp_parser`.

    Where day and month are ambiguous, `time` and `end` assume that the day is first, and `time_month_first` and
    `end_month_first` hold the alternative. An infinite start is `UNBOUNDED_START`, and an infinite end is null.
    """
    if batch.wave is not None or not mapping.has_time:
        wave = batch.wave or build_step_wave(1)
        parser.kind = wave.kind
        parser.period = wave.period
        parser.unit = None if wave.kind == "calendar" else wave.kind
        times = pl.repeat(wave.time, batch.rows.height, dtype=TIMESTAMP_DTYPE, eager=True)
        return {"time": convert_temporal_to_utc(times, None if parser.unit else options.timezone)}
    parser.unit = parser.unit or batch.time_unit
    parser.period = parser.period or batch.period
    reader = _TimeReader(batch, mapping, parser, options)
    start_column = str(mapping.time or mapping.start)
    start_values = batch.rows[start_column]
    is_unbounded = _match_values(start_values, _INFINITY_PATTERN) if mapping.end else None
    starts = reader.parse_time(start_values if is_unbounded is None else start_values.set(is_unbounded, None), "start")
    ends = reader.parse_end(starts) if mapping.end else []
    utc_starts = [reader.convert_to_utc(start) for start in starts]
    if is_unbounded is not None:
        utc_starts = [times.set(is_unbounded, None).fill_null(_mark_unbounded(is_unbounded)) for times in utc_starts]
    columns = dict(zip(("time", "time_month_first"), utc_starts, strict=False))
    columns |= dict(zip(("end", "end_month_first"), ends, strict=False))
    if mapping.duration:
        columns["duration"] = durations.parse_durations(
            batch.rows[mapping.duration], parser, options.time_unit, batch, diagnostics
        )
    return columns


def _mark_unbounded(is_unbounded: pl.Series) -> pl.Series:
    """Return `UNBOUNDED_START` where `is_unbounded` is true, and null elsewhere."""
    return pl.select(pl.when(is_unbounded).then(pl.lit(UNBOUNDED_START, TIMESTAMP_DTYPE))).to_series()


def _match_values(values: pl.Series, pattern: str) -> pl.Series | None:
    """Return which `values` are text that matches `pattern` or infinite floats, or None if none is."""
    if values.dtype == pl.String:
        is_match = values.str.contains(pattern)
    elif values.dtype.is_float():
        is_match = values.is_infinite()
    else:
        return None
    return is_match.fill_null(False) if is_match.any() else None


@dataclass(frozen=True)
class _ParsedTimes:
    """One reading of a batch's times."""

    times: pl.Series
    is_local: bool = False
    """Whether `times` are wall-clock times that remain to be converted to UTC."""
    zones: pl.Series | None = None
    """The zone of each local time as text, named after its column, if the rows have one."""


@dataclass(frozen=True)
class _TimeReader(PartParser):
    """The parser of one batch's complete times and intervals."""

    def parse_time(
        self, values: pl.Series, bound: str, start_days: list[pl.Series] | None = None
    ) -> list[_ParsedTimes]:
        """Parse the `bound`, "start" or "end", whose own column has `values`. An instant is a start.

        `start_days` are the readings of the day of a time that has no date.
        """
        parts = self.mapping.end_parts if bound == "end" else self.mapping.time_parts
        if not parts:
            is_local = bool(self.mapping.time_parts or self.mapping.end_parts) and not time_values.has_utc_offset(
                values
            )
            return [_ParsedTimes(times, is_local) for times in self.parse_readings(values)]
        rows = self.batch.rows.with_columns(values)
        days = start_days or self.parse_days(rows, parts)
        offsets, zones = self.parse_time_of_day(rows, parts)
        if parts.zone and zones is None:
            zones = strip_and_nullify(rows[parts.zone].cast(pl.String))
        if offsets is not None:
            # A missing time of day is midnight, except in a column that is the start or the end itself.
            is_required = self.mapping.has_spans and values.name in (parts.clock, parts.hour)
            offsets = (offsets if is_required else offsets.fill_null(0)).cast(pl.Duration("us"))
            days = [day + offsets for day in days]
        return [_ParsedTimes(times, True, zones) for times in days]

    def parse_end(self, starts: list[_ParsedTimes]) -> list[pl.Series]:
        """Return the readings of the exclusive end in UTC.

        An end before its start is the second occurrence of a time that a clock change repeats, or else, if it has no
        date of its own, on the next day.
        """
        parts = self.mapping.end_parts
        values = self.batch.rows[str(self.mapping.end)]
        if (is_ongoing := _match_values(values, _ONGOING_PATTERN)) is not None:
            values = values.set(is_ongoing, None)
        day_columns = parts.list_day_columns()
        has_clock = bool(parts.clock or parts.hour)
        has_start_day = has_clock and set(day_columns) <= set(self.mapping.time_parts.list_day_columns())
        start_days = [start.times.dt.truncate("1d") for start in starts] if has_clock and not day_columns else None
        ends = self.parse_time(values, "end", start_days)
        readings = []
        for index in range(max(len(starts), len(ends))):
            start = starts[min(index, len(starts) - 1)]
            end = self._extend_to_period_end(ends[min(index, len(ends) - 1)], values)
            utc_start = self.convert_to_utc(start)
            utc_end = self.convert_to_utc(end)
            is_reversed = (utc_end < utc_start).fill_null(False)
            if is_reversed.any():
                second_end = self.convert_to_utc(self._to_local(end), "latest")
                utc_end = second_end.zip_with((is_reversed & (second_end >= utc_start)).fill_null(False), utc_end)
                if has_start_day:
                    next_day_end = self.convert_to_utc(replace(end, times=end.times.dt.offset_by("1d")))
                    utc_end = next_day_end.zip_with((utc_end < utc_start).fill_null(False), utc_end)
            readings.append(utc_end)
        return readings

    def convert_to_utc(self, parsed: _ParsedTimes, ambiguous: Occurrence = "earliest") -> pl.Series:
        """Return the UTC timestamps of `parsed`. Only calendar times have a zone."""
        if not parsed.is_local or self.parser.kind != "calendar":
            return parsed.times
        format_value = self.create_formatter(parsed.times if parsed.zones is None else parsed.zones)
        return convert_zoned_to_utc(parsed.times, parsed.zones, self.options.timezone, format_value, ambiguous)

    def _to_local(self, parsed: _ParsedTimes) -> _ParsedTimes:
        """Return `parsed` as wall-clock times."""
        timezone = self.options.timezone
        if parsed.is_local or timezone is None or self.parser.kind != "calendar":
            return parsed
        local_times = parsed.times.dt.replace_time_zone("UTC").dt.convert_time_zone(timezone)
        return _ParsedTimes(local_times.dt.replace_time_zone(None), is_local=True)

    def _extend_to_period_end(self, end: _ParsedTimes, values: pl.Series) -> _ParsedTimes:
        """Move each end that is a day, a month or a year, without a time of day, to the start of the next one.

        The ends of a saved event table, of a format that defines its own, and networkDynamic's are already exclusive.
        """
        is_exclusive = self.mapping.has_sender or self.batch.column_mapping.end
        if is_exclusive or normalize_column_name(values.name) == "terminus":
            return end
        period = self._build_end_period(values)
        if period is None:
            return end
        end = self._to_local(end) if pl.select(period.is_not_null().any()).item() else end
        return replace(end, times=pl.select(pl.lit(end.times).dt.offset_by(period.fill_null("0d"))).to_series())

    def _build_end_period(self, values: pl.Series) -> pl.Expr | None:
        """Return the period that each end names, with null for an instant, or None if all are instants."""
        parts = self.mapping.end_parts
        if self.parser.kind == "year":
            return pl.lit("1y")
        if self.parser.kind != "calendar":
            return None
        if parts.clock or parts.hour:
            return pl.when(clock_times.to_clock_texts(self.batch.rows[str(parts.clock or parts.hour)]).is_null()).then(
                pl.lit("1d")
            )
        has_period_labels = self.parser.period in periods.LENGTH_BY_PERIOD and not self.batch.period
        if has_period_labels and (parts.term or not parts):
            return pl.lit(periods.LENGTH_BY_PERIOD[str(self.parser.period)])
        if parts.year:
            return pl.lit(next(period for part, period in _PERIOD_BY_PART.items() if part in parts.to_dict()))
        if values.dtype == pl.Date:
            return pl.lit("1d")
        if self.parser.unit == "spreadsheet":
            return pl.when(time_values.parse_numbers(values) % 1 == 0).then(pl.lit("1d"))
        time_format = self.parser.options.time_format or ""
        if "%" in time_format:
            has_clock = re.search(rf"{CLOCK_DIRECTIVE_PATTERN}|%[s+c]", time_format)
            return None if has_clock else pl.lit("1d" if re.search("%-?[dejFDx]", time_format) else "1mo")
        if values.dtype == pl.Datetime or self.parser.unit not in (None, COMPACT_DATE_UNIT):
            return None
        texts = values.cast(pl.String).str.strip_chars()
        is_instant = texts.str.contains(r"(?i):|\dt\d|^\d{9}").fill_null(True)
        if is_instant.all():
            return None
        period = pl.when(texts.str.contains(_MONTH_PATTERN)).then(pl.lit("1mo")).otherwise(pl.lit("1d"))
        return pl.when(~is_instant).then(period)
