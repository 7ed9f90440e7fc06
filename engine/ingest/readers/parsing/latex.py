"""Conversion of BibTeX values to plain text, and of author fields to lists of names."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import polars as pl

from tieframe.ingest.entities.author_names import reorder_name_lists, split_comma_separated_names
from tieframe.kernels.arrays import flatten_lists, get_list_lengths, to_lists

# Bounds the memory of the cache of decoded values.
_DECODE_CACHE_SIZE = 100_000
# Control characters that represent a comma inside braces and the "and" between two names during parsing.
_ESCAPED_COMMA = "\x01"
_NAME_SEPARATOR = "\x02"
_ACCENTED_LETTER_PATTERN = (
    r"\{\\[^A-Za-z\s]\s*(?:\{\\?[A-Za-z]\}|\\?[A-Za-z])\}|\{\\[A-Za-z]{1,2}(?:\{\\?[A-Za-z]\}| [A-Za-z])?\}"
)


@cache
def _get_latex_converter() -> Any:
    """Return the shared pylatexenc converter, which is imported on first use."""
    from pylatexenc.latex2text import LatexNodes2Text

    return LatexNodes2Text()


@lru_cache(maxsize=_DECODE_CACHE_SIZE)
def _decode_latex(text: str) -> str:
    """Return LaTeX `text` as Unicode. If pylatexenc fails on it, only strip its commands and braces."""
    # In BibTeX a bare % or & is literal. LaTeX would parse them as a comment and a column separator.
    escaped = re.sub(r"(?<!\\)([%&])", r"\\\1", text)
    try:
        # An accent on a dotless i is the accented i.
        return str(_get_latex_converter().latex_to_text(re.sub(r"\\i\b\s?", "i", escaped)))
    except (LookupError, ValueError, TypeError, AttributeError, RecursionError):
        return re.sub(r"\\[A-Za-z]+|[\\{}]", "", text)


def _map_matching_values(values: pl.Series, pattern: str, transform: Callable[[str], str]) -> pl.Series:
    """Apply `transform` to the values that match `pattern`, calling it once per distinct value."""
    matching_values = values.filter(values.str.contains(pattern)).unique().to_list()
    if not matching_values:
        return values
    return values.replace(matching_values, [transform(value) for value in matching_values])


def convert_latex_to_text(values: pl.Series) -> pl.Series:
    """Return `values` with LaTeX commands decoded, braces removed and whitespace normalized."""
    # The same few accented letters make up nearly all the LaTeX in a file, so each is converted once.
    letters = (
        values.filter(values.str.contains("\\", literal=True))
        .str.extract_all(_ACCENTED_LETTER_PATTERN)
        .explode()
        .unique()
        .to_list()
    )
    if letters:
        values = values.str.replace_many(letters, [_decode_latex(letter) for letter in letters])
    values = _map_matching_values(values, r"\\", _decode_latex)
    return values.str.replace_all(r"[{}]", "").str.replace_all(r"[\s~]{2,}|[\n\t~]", " ").str.strip_chars()


def _escape_braced_separators(authors: str) -> str:
    """Escape each "and" and comma inside braces, where they are not separators: {Barnes and Noble, Inc.}."""
    depth = 0
    escaped_tokens = []
    for token in re.split(r"([{}])", authors):
        if token == "{":
            depth += 1
        elif token == "}":
            depth -= 1
        elif depth:
            token = re.sub(r"\band\b", "a{}nd", token, flags=re.I).replace(",", _ESCAPED_COMMA)
        escaped_tokens.append(token)
    return "".join(escaped_tokens)


def _parse_extended_name(name: str) -> str:
    """Convert biblatex's extended format, for example "family=Virel, given=Tam, prefix=van der", to "First Last"."""
    components = {key.lower(): value for key, value in re.findall(r'([\w-]+)\s*=\s*([^,"]*)', name)}
    return " ".join(components[key].strip() for key in ("given", "prefix", "family", "suffix") if components.get(key))


def parse_author_lists(authors: pl.Series) -> pl.Series:
    """Split BibTeX author fields into lists of "First Last" names, without the placeholder "others"."""
    authors = _map_matching_values(authors, r"(?i)\{[^}]*(,|\band\b)", _escape_braced_separators)
    names = convert_latex_to_text(authors.str.replace_all(r"(?i)\s+and\s+", _NAME_SEPARATOR)).str.split(_NAME_SEPARATOR)
    if authors.str.contains("=", literal=True).any():
        names = to_lists(
            _map_matching_values(flatten_lists(names), r"(?i)\bfamily\s*=", _parse_extended_name),
            get_list_lengths(names),
        )
    if authors.str.contains(",", literal=True).any():
        names = reorder_name_lists(split_comma_separated_names(names))
    name = pl.element().str.strip_chars().str.replace_all(_ESCAPED_COMMA, ",", literal=True)
    return names.list.eval(name.filter(~pl.element().is_in(["others", ""])))
