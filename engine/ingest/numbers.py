"""Parsing of numbers with locale-specific separators, and the texts that denote a missing value."""

from collections.abc import Sequence

import polars as pl

_NULL_WORDS = ["", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "NaN", "nan", "NaT", "None", "\\N", "-"]
NULL_MARKERS = [*_NULL_WORDS, "0000-00-00", "0000-00-00 00:00:00"]
"""The texts that programs write for a missing value."""
ROUNDED_NUMBER_PATTERN = r"^\d[.,]\d{1,5}E\+(09|1\d)$"
"""A long integer that a spreadsheet has rounded to scientific notation."""

_GROUPED_DIGITS_PATTERN = r"^-?\d{1,3}(?:[,. '\u00a0\u202f]\d{3}){2,}$|^\d{1,3}[ '\u00a0\u202f]\d{3}$"
_LOCALIZED_NUMBER_PATTERN = r"^\u2212|^[-+]?[0-9]+(?:[,. '\u2019\u00a0\u202f][0-9]+)+$"
_AMBIGUOUS_SEPARATOR_PATTERN = r"^\s*[-+\u2212]?[1-9]\d{0,2}([.,])\d{3}\s*$"
_DECIMAL_COMMA_PATTERN = r"^(-?(?:\d{4,}|0)),(\d+)$|^(-?\d+),(\d{1,2}|\d{4,})$"


def strip_and_nullify(texts: pl.Series) -> pl.Series:
    """Strip surrounding whitespace, and replace `NULL_MARKERS` by null."""
    return nullify_texts(texts.str.strip_chars(), NULL_MARKERS)


def nullify_texts(texts: pl.Series, markers: Sequence[str]) -> pl.Series:
    """Replace `markers` by null. On a short series, this is several times as fast as `Series.replace`."""
    is_marker = texts.is_in(markers)
    return texts.set(is_marker.fill_null(False), None) if is_marker.any() else texts


def normalize_number_separators(texts: pl.Series) -> pl.Series:
    """Remove thousands separators and replace a decimal comma by a point. The ambiguous 1,234 is unchanged."""
    has_grouped_digits = texts.str.contains(_GROUPED_DIGITS_PATTERN)
    without_grouping = texts.str.replace_all(r"[^\d-]", "")
    with_decimal_point = texts.str.replace(_DECIMAL_COMMA_PATTERN, "$1$3.$2$4")
    normalized = pl.when(has_grouped_digits).then(without_grouping).otherwise(with_decimal_point)
    return pl.select(normalized).to_series().alias(texts.name)


def detect_decimal_separators(texts: pl.Series) -> set[str]:
    """Return those of "." and "," that some of `texts` show to be the decimal separator.

    >>> detect_decimal_separators(pl.Series(["1.200", "350,5"])), detect_decimal_separators(pl.Series(["1.200", "7"]))
    ({','}, set())
    """
    candidates = texts.filter(find_ambiguous_separators(texts).is_null()).str.strip_chars()
    separators = set()
    for decimal, thousands in ((".", ","), (",", ".")):
        pattern = rf"^[^{decimal}]*[{decimal}]\d+$|^-?\d{{1,3}}(?:[{thousands}]\d{{3}}){{2,}}$"
        if candidates.str.contains(pattern).any():
            separators.add(decimal)
    return separators


def find_ambiguous_separators(texts: pl.Series) -> pl.Series:
    """Return the "." or "," of each text such as 1.200, where it may separate decimals or thousands, and else null."""
    return texts.str.extract(_AMBIGUOUS_SEPARATOR_PATTERN)


def parse_floats(values: pl.Series, decimal_separator: str | None = None) -> tuple[pl.Series, pl.Series]:
    """Return `values` as Float64, and a mask of those that are present but not finite numbers, which become null.

    Args:
        values: Numbers or text.
        decimal_separator: Settles texts such as 1.200 and 1,200. By default the other `values` do. If they do not, a
            point separates decimals, and a comma is invalid.
    """
    if values.dtype.is_numeric() or values.dtype == pl.Boolean:
        numbers = values.cast(pl.Float64).fill_nan(None)
        is_present = numbers.is_not_null()
    else:
        texts = values.cast(pl.String)
        numbers = texts.cast(pl.Float64, strict=False).fill_nan(None)
        if numbers.null_count() > texts.null_count() or decimal_separator == ",":
            texts = strip_and_nullify(texts)
            numbers = _normalize_decimals(texts, decimal_separator).cast(pl.Float64, strict=False)
        is_present = texts.is_not_null()
    is_invalid = is_present & ~numbers.is_finite().fill_null(False)
    if is_invalid.any():
        numbers = numbers.set(is_invalid, None)
    return numbers, is_invalid


def _normalize_decimals(texts: pl.Series, decimal_separator: str | None) -> pl.Series:
    """Return `texts` without thousands separators and with a decimal point, as in 1200.5 for 1.200,5."""
    if not texts.str.contains(_LOCALIZED_NUMBER_PATTERN).any():
        return texts
    texts = texts.str.replace("\u2212", "-", literal=True)
    if decimal_separator is None and len(separators := detect_decimal_separators(texts)) == 1:
        decimal_separator = separators.pop()
    text = pl.lit(texts)
    normalized = pl.lit(normalize_number_separators(texts))
    for decimal, thousands in ((".", ","), (",", ".")):
        grouping = rf"[{thousands} '\u2019\u00a0\u202f]"
        has_convention = text.str.contains(rf"^-?\d{{1,3}}(?:{grouping}\d{{3}})+[{decimal}]\d+$")
        if decimal == decimal_separator:
            has_convention |= text.str.contains(_AMBIGUOUS_SEPARATOR_PATTERN)
        converted = text.str.replace_all(grouping, "").str.replace(",", ".", literal=True)
        normalized = pl.when(has_convention).then(converted).otherwise(normalized)
    return pl.select(normalized).to_series().alias(texts.name)
