"""The search for a time under an unknown name, before a table is read as one snapshot."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.inference import time_values
from tieframe.ingest.inference.time_names import get_part_by_name, is_other_quantity_name
from tieframe.ingest.inference.time_values import ValueShape
from tieframe.model.column_mapping import ColumnMapping, normalize_column_name, split_column_name
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.model.options import ReadOptions

_STEP_NAMES = ("wave", "period", "round")
_TIME_WORD_PATTERN = (
    r"\w*(?:time|date|stamp|year|month|week)|(?:time|date)(?!s$)\w*|t|ts|day|hour|minute|sec|seconds?|ms|when|wave|welle"
    r"|period|round|phase|session|season|semester|term|quarter|step|tick|frame|epoch|slice|snapshot|interval|spells?"
    r"|start|end|onset|terminus|since|until|zeit\w*|tag|temps|tiempo|tempo|data"
)
_YEAR_RANGE = (1800, 2100)


def infer_unnamed_time_column(sample: pl.DataFrame, unused: Sequence[str], file_name: str) -> str | None:
    """Return the one of `unused` that plainly holds the time, or None if the table has no time.

    Raises:
        InputError: A column may hold the time, by its name or its values.
    """
    shapes = {name: time_values.detect_shape(sample[name]) for name in unused}
    candidates = [name for name, shape in shapes.items() if _may_be_time(sample[name], shape)]
    if not candidates:
        return None
    dated = [name for name in candidates if _has_dates(sample[name], shapes[name])]
    if len(dated) == 1 and not is_other_quantity_name(dated[0]):
        return dated[0]
    name = (dated or candidates)[0]
    if len(candidates) == 1 and normalize_column_name(name) in _STEP_NAMES and shapes[name] is ValueShape.NUMBER:
        return name
    raise InputError(
        f"{file_name}: cannot infer the time column. Pass --time {quote_value(name)} if that column holds the time, or "
        f"--ignore-columns {quote_value(','.join(candidates))} to read the table as one snapshot."
    )


def _has_dates(values: pl.Series, shape: ValueShape) -> bool:
    """Return whether `values` are dates or timestamps, other than numbers, which may be ids."""
    is_dated = shape in (ValueShape.DATE, ValueShape.TIMESTAMP)
    return is_dated and not time_values.parse_numbers(time_values.sample_texts(values)).count()


def _may_be_time(values: pl.Series, shape: ValueShape) -> bool:
    """Return whether the name or the values of a column suggest a time."""
    if not values.count():
        return False
    if shape in (ValueShape.DATE, ValueShape.TIMESTAMP, ValueShape.TIME_OF_DAY):
        return True
    if get_part_by_name(values.name) not in (None, "zone"):
        return True
    if any(re.fullmatch(_TIME_WORD_PATTERN, word) for word in split_column_name(values.name)):
        return True
    texts = time_values.sample_texts(values)
    if shape is ValueShape.NUMBER:
        return time_values.parse_numbers(texts).is_between(*_YEAR_RANGE).all()
    period_pattern = r"(?i)^(?:(?:wave|week|day|round|[wtq])[ _-]?\d+|(?:19|20)\d\d\W?[qwhs]\d+|\pL+\W(?:19|20)\d\d)$"
    return len(texts) > 0 and texts.str.contains(period_pattern).all()


def check_files_without_time(
    mappings: Mapping[str, ColumnMapping], options: ReadOptions, diagnostics: Diagnostics
) -> None:
    """Warn if several files without a time become one snapshot.

    Raises:
        InputError: Only some files have a time, or none has and an option requires one.
    """
    untimed_names = [name for name, mapping in mappings.items() if not mapping.has_time]
    if not untimed_names:
        return
    if len(untimed_names) < len(mappings):
        raise InputError(
            f"{untimed_names[0]}: cannot infer the time column, although other inputs have one. Pass --time, or read "
            "it separately as one snapshot."
        )
    time_options = {
        "--since": options.time_range.since,
        "--until": options.time_range.until,
        "--within": options.within,
        "--time-unit": options.time_unit,
        "--time-format": options.time_format,
        "--snapshot": None if options.snapshot in ("auto", "step") else options.snapshot,
    }
    if flag := next((flag for flag, value in time_options.items() if value is not None), None):
        raise InputError(f"{untimed_names[0]}: cannot infer the time column, which {flag} requires. Pass --time.")
    if len(untimed_names) > 1:
        diagnostics.add_warning(
            DiagnosticCode.FILES_WITHOUT_TIME,
            f"The {len(untimed_names):,} inputs have no time, and are read as one snapshot. If each is a wave, pass "
            "--time file.",
        )
