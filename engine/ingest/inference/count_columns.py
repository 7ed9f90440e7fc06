"""Columns that say how much a row counts: a number of interactions, or the removal of a tie."""

import re
from collections.abc import Sequence

import polars as pl

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.inference.columns import is_author_name_column
from tieframe.ingest.inference.lists import parse_list_column
from tieframe.ingest.numbers import parse_floats
from tieframe.model.column_mapping import ColumnMapping, RowKind, find_column_by_aliases, normalize_column_name

# The patterns below match normalized column names.
_INTERACTION_NOUN = (
    r"(?:interaction|contact|message|msg|e?mail|call|text|sms|meeting|encounter|event|paper|publication|collaboration"
    r"|coauthorship|cooccurrence|occurrence|association|sighting|observation|bout"
    r"|transaction|exchange|time|tie|edge|chat|conversation|visit|session)"
)
_BARE_COUNT_PATTERN = r"counts?|cnt|n|freq|frequency|anzahl|häufigkeit|frecuencia|fréquence"
_NAMED_COUNT_PATTERN = (
    rf"(?:n|nb|no|nr|num|number|count|total)(?:of)?{_INTERACTION_NOUN}s?(?:sent)?|(?:total)?count(?:star)?"
    rf"|{_INTERACTION_NOUN}s?(?:count|cnt|freq|frequency)|(?:of)?{_INTERACTION_NOUN}s(?:sent)?|multiplicity"
)
# In goldfish, "replace" is a tie's new value.
_WEIGHT_PATTERN = r"(?:edge|tie|link)(?:weight|strength)|weights|wt|w|gewicht|poids|peso|replace"
_CHANGE_PATTERN = r"increments?|incr|change|delta|(?:tie|edge|weight)(?:change|increment)"
_POSSIBLE_WEIGHT_PATTERN = r"value|strength|intensity|amount|volume|total|num|(?:num|numberof).+s"
# Each removal, with the words for the addition that it reverses.
_ADDITION_PATTERN = (
    r"(?i)^(?:\+|add(?:ed|ition)?|creat(?:e|ed|ion)|insert(?:ed)?|form(?:ed|ation)?|follow|friend|link)$"
)
_REMOVAL_PATTERN = (
    r"(?i)^(?:-|remov(?:e|ed|al)|delet(?:e|ed|ion)|drop(?:ped)?|dissol(?:ve|ved|ution)|un(?:follow|friend|link))$"
)
# Under any other name, + and - are the sign of a tie.
_OPERATION_PATTERN = rf"{_CHANGE_PATTERN}|action|op|operation|update"
_PAPER_COLUMNS = ("title", "doi", "pmid", "journal")
_NEGATIVE_NUMBER_PATTERN = r"^[-\u2212]0*[.,]?0*[1-9]"
_MIN_ROW_NUMBER_COUNT = 4  # Fewer consecutive numbers can be counts by coincidence.
_MIN_GROUP_SIZE_FRACTION = 0.8  # A column is the size of the groups if it equals that in this fraction of the rows.


def infer_count_column(
    sample: pl.DataFrame, mapping: ColumnMapping, unused: Sequence[str], file_name: str
) -> str | None:
    """Return the one of `unused` that holds the number of interactions in each row, or None.

    Raises:
        InputError: Several columns hold counts, or a column may count something else.
    """
    if mapping.row_kind is not RowKind.EVENTS:
        return None
    if (
        mapping.members
        and find_column_by_aliases(sample.columns, _PAPER_COLUMNS)
        and is_author_name_column(mapping.members)
    ):
        return None  # Each row is one paper, so a count describes it, as a sample size does.
    pattern = f"{_BARE_COUNT_PATTERN}|{_NAMED_COUNT_PATTERN}|{_WEIGHT_PATTERN}"
    names = [name for name in _select_numeric_columns(sample, unused, pattern) if not _is_row_number(sample[name])]
    if mapping.members:
        group_sizes = parse_list_column(sample[mapping.members], None).list.len()
        min_match_count = _MIN_GROUP_SIZE_FRACTION * sample.height
        names = [name for name in names if (parse_floats(sample[name])[0] == group_sizes).sum() < min_match_count]
    if not names:
        return None
    name = names[0]
    if len(names) > 1:
        raise InputError(
            f"{file_name}: columns {quote_value(name)} and {quote_value(names[1])} both hold counts. Pass one of them "
            "as --weight, or pass --weight none to count each row once."
        )
    if mapping.members and re.fullmatch(r"counts?|cnt|n|anzahl|totalcount", normalize_column_name(name)):
        raise InputError(
            f"{file_name}: column {quote_value(name)} may count meetings or the members of a group. Pass --weight "
            f"{quote_value(name)} if it counts meetings, and else --weight none."
        )
    return name


def find_possible_weight_column(sample: pl.DataFrame, mapping: ColumnMapping, unused: Sequence[str]) -> str | None:
    """Return the first of `unused` that may be a weight: an amount of a pair, or a count in a row of one node."""
    if mapping.members:
        return None
    pattern = _POSSIBLE_WEIGHT_PATTERN if mapping.source else _BARE_COUNT_PATTERN
    return next(iter(_select_numeric_columns(sample, unused, pattern)), None)


def is_count_name(column: str) -> bool:
    """Return whether the name `column` indicates whole numbers of interactions."""
    return re.fullmatch(f"counts?|cnt|n|{_NAMED_COUNT_PATTERN}", normalize_column_name(column)) is not None


def infer_change_column(sample: pl.DataFrame, unused: Sequence[str]) -> str | None:
    """Return the first of `unused` that says whether a row adds or removes a tie, by a sign or a word, or None."""
    if names := _select_numeric_columns(sample, unused, _CHANGE_PATTERN):
        # Only "increment" is a term for ties. A "change" or "delta" of other sizes measures something else.
        name = names[0]
        if "incr" in name.casefold() or not has_increment_sizes(sample[name]):
            return name
    for column in sample.select(unused):
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            words = column.unique().drop_nulls().cast(pl.String).str.strip_chars()
            if words.is_in(["+", "-"]).any() and not re.fullmatch(
                _OPERATION_PATTERN, normalize_column_name(column.name)
            ):
                continue
            is_addition = words.str.contains(_ADDITION_PATTERN)
            if is_addition.any() and (is_addition | words.str.contains(_REMOVAL_PATTERN)).all():
                return column.name
    return None


def has_increment_sizes(changes: pl.Series) -> bool:
    """Return whether some of `changes` are numbers other than 1 and -1."""
    return bool((parse_floats(changes)[0].abs() != 1).any())


def is_tie_removal(changes: pl.Series) -> pl.Series:
    """Return which of `changes` are negative, or a word such as "remove"."""
    texts = changes.cast(pl.String).str.strip_chars()
    return texts.str.contains(f"{_NEGATIVE_NUMBER_PATTERN}|{_REMOVAL_PATTERN}").fill_null(False)


def _select_numeric_columns(sample: pl.DataFrame, names: Sequence[str], name_pattern: str) -> list[str]:
    """Return those of `names` that match `name_pattern` and whose values are mostly numbers."""
    numeric_names = []
    for column in sample.select(names):
        has_valid_dtype = column.dtype.is_numeric() or column.dtype == pl.String
        if has_valid_dtype and re.fullmatch(name_pattern, normalize_column_name(column.name)):
            numbers, is_non_numeric = parse_floats(column)
            if numbers.count() > is_non_numeric.sum() or column.cast(pl.String).str.contains(r"^\d+,\d{3}$").any():
                numeric_names.append(column.name)
    return numeric_names


def _is_row_number(column: pl.Series) -> bool:
    """Return whether `column` is named "n" and numbers the rows, in any order."""
    numbers = parse_floats(column)[0].sort()
    is_consecutive = len(numbers) >= _MIN_ROW_NUMBER_COUNT and numbers[0] in (0, 1) and (numbers.diff() == 1).all()
    return normalize_column_name(column.name) == "n" and is_consecutive
