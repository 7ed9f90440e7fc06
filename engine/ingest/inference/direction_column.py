"""A column that gives the direction of each row: incoming or outgoing, directed or not, or who initiated it."""

import re
from collections.abc import Sequence
from enum import IntEnum

import polars as pl

from tieframe.core.errors import InputError, quote_value
from tieframe.core.options import parse_list
from tieframe.ingest.batch import Batch, format_invalid_value
from tieframe.ingest.entities.encoding import cast_ids_to_string
from tieframe.ingest.numbers import strip_and_nullify
from tieframe.model.column_mapping import ColumnMapping, normalize_column_name
from tieframe.model.options import ReadOptions


class RowDirection(IntEnum):
    """Who acts in one row."""

    FORWARD = 1
    """The source acts on the target."""
    REVERSE = -1
    """The target acts on the source."""
    NONE = 0


_WORDS_BY_DIRECTION = {
    RowDirection.FORWARD: "out outgoing outbound outbox sent send dialed dialled placed made given gave tx mo egress "
    "forward directed -> --> > => → ausgehend sortant saliente uitgaand",
    RowDirection.REVERSE: "in incoming inbound inbox received receive recv rcvd missed rejected rx mt ingress reverse "
    "backward <- <-- < <= ← eingehend entrant entrante inkomend",
    RowDirection.NONE: "undirected mutual both bidirectional reciprocal symmetric <-> <--> <> <=> ↔",
}
_DIRECTION_BY_WORD = {word: direction for direction, words in _WORDS_BY_DIRECTION.items() for word in words.split()}
# These are directions only in a column that is named so.
_DIRECTION_BY_SHORT_WORD = {
    **dict.fromkeys(("o", "to"), RowDirection.FORWARD),
    **dict.fromkeys(("i", "from"), RowDirection.REVERSE),
}
_UNAMBIGUOUS_WORD_PATTERN = r"coming|going|bound|directed|sent|received|gehend|[<>]"
_SPATIAL_WORD_PATTERN = r"^(?:north|south|east|west|left$|right$)"
# The roles of one member of a message.
_SENDER_WORDS = ("from", "sender", "source", "caller", "initiator", "originator")
_RECIPIENT_WORDS = ("to", "cc", "bcc", "recipient", "receiver", "target", "callee", "addressee")
_TRUE_WORDS = ("true", "t", "1", "1.0", "yes", "y")
_FALSE_WORDS = ("false", "f", "0", "0.0", "no", "n")
# For each pattern of the normalized name of a Boolean column: the direction of true, and that of false.
_FLAG_COLUMNS = (
    (r"(?:is)?directed", RowDirection.FORWARD, RowDirection.NONE),
    (r"(?:is)?(?:undirected|mutual)", RowDirection.NONE, RowDirection.FORWARD),
    (r"(?:is)?(?:outgoing|outbound|out|fromme|sentbyme|sentbyego)|issent", RowDirection.FORWARD, RowDirection.REVERSE),
    (r"(?:is)?(?:incoming|inbound|in)|isreceived", RowDirection.REVERSE, RowDirection.FORWARD),
)
# The patterns below match normalized column names.
_DIRECTION_NAME_PATTERN = (
    r"(?:call|message|msg|sms|e?mail|contact|interaction|edge|tie)?(?:direction|dir)|in(?:or)?out|richtung|sens"
)
_INITIATOR_NAME_PATTERN = r"(?:initiator|initiatedby|startedby|sender|sentby|caller|actor|aggressor|giver)(?:id|name)?"
_KNOWN_NAME_PATTERN = "|".join([_DIRECTION_NAME_PATTERN, _INITIATOR_NAME_PATTERN, *(flag[0] for flag in _FLAG_COLUMNS)])
_TYPE_NAME_PATTERN = r"direct|type|kind|flow|mode|box|folder|call|event|action|^io$|^way$"
_STATUS_NAME_PATTERN = r"status|state|result|outcome|response"
_SENDER_NAME_PATTERN = r"from|sender|caller|calling|initiator|actor|giver|author"
_SOURCE_NAME_PATTERN = r"source|src"
# A column of any name gives the direction if this fraction of its values are words for one.
_MIN_KNOWN_WORD_FRACTION = 0.8
_MAX_DIRECTION_CODE_COUNT = 3  # Incoming, outgoing and missed. A column with more values may be a bearing.
# A column holds a log's owners if it has one in this fraction of the incoming rows, and the other column does not.
_MIN_OWNER_FRACTION = 0.9


def infer_direction_column(
    rows: pl.DataFrame, mapping: ColumnMapping, unused: Sequence[str], options: ReadOptions, file_name: str
) -> str | None:
    """Return the one of `unused` that gives the direction of each pair in `rows`, or None.

    Raises:
        InputError: A column is about the direction, but its values or its reference are ambiguous.
    """
    source_name = normalize_column_name(str(mapping.source))
    has_sender_name = re.search(_SENDER_NAME_PATTERN, source_name) is not None
    is_directed_column = [name for name in unused if normalize_column_name(name) == "directed"]
    for column in rows.select(is_directed_column or unused):
        if not _can_hold_directions(column):
            continue
        name = normalize_column_name(column.name)
        has_direction_name = re.fullmatch(_DIRECTION_NAME_PATTERN, name) is not None
        if has_direction_name and options.incoming is not None:
            return column.name
        if re.search(_STATUS_NAME_PATTERN, name) or not _may_hold_directions(column):
            continue
        directions = _decode_directions(rows, column.name, mapping, options).filter(column.is_not_null())
        if directions.count() >= _MIN_KNOWN_WORD_FRACTION * len(directions) > 0:
            if not _has_direction_evidence(column):
                # A place can be "in" or "out" too.
                if has_sender_name or not _normalize_words(column).is_in(["in", "out"]).any():
                    continue
                raise _build_ambiguity_error(column.name, mapping, file_name)
            if _is_relative_to_source(rows, column.name, mapping, options, file_name):
                return column.name
        elif has_direction_name and not has_sender_name and _has_direction_codes(column):
            values = " and ".join(map(quote_value, column.drop_nulls().unique().sort()))
            raise InputError(
                f"{file_name}: column {quote_value(column.name)} has the values {values}, which are no known "
                f"directions. Pass --incoming with those that mean that {quote_value(mapping.target)} acted, or pass "
                f"--ignore-columns {quote_value(column.name)}."
            )
    return None


def infer_sender_column(sample: pl.DataFrame, unused: Sequence[str]) -> str | None:
    """Return the one of `unused` that says whether the member in each row is its event's sender or a recipient."""
    for column in sample.select(unused):
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            words = _normalize_words(column.unique()).drop_nulls()
            if words.is_in(_SENDER_WORDS + _RECIPIENT_WORDS).all() and 0 < words.is_in(_SENDER_WORDS).sum() < len(
                words
            ):
                return column.name
    return None


def is_sender_role(roles: pl.Series) -> pl.Series:
    """Return which of `roles`, the values of a column of `infer_sender_column`, mark a sender."""
    return _normalize_words(roles).is_in(_SENDER_WORDS).fill_null(False)


def parse_directions(batch: Batch, mapping: ColumnMapping, options: ReadOptions) -> pl.Series:
    """Return the `RowDirection` of each row as Int8.

    An empty cell has no direction, except in a column that only says whether a row is directed.

    Raises:
        InputError: A value is not a direction.
    """
    column = batch.get_scalar_column(str(mapping.direction))
    directions = _decode_directions(batch.rows, column.name, mapping, options)
    is_unknown = directions.is_null() & _normalize_words(column).is_not_null()
    if is_unknown.any():
        raise InputError(
            f"{format_invalid_value(batch.format_location, column, is_unknown)} is not a direction. Pass --incoming "
            f"with the values that mean that {quote_value(mapping.target)} acted, or pass --ignore-columns "
            f"{quote_value(column.name)}."
        )
    is_edge_type = _normalize_words(column).str.ends_with("directed").any() or "directed" in column.name.casefold()
    return directions.fill_null(RowDirection.FORWARD.value if is_edge_type else RowDirection.NONE.value)


def reverse_pairs(members: pl.Series, is_reversed: pl.Series, batch: Batch) -> pl.Series:
    """Return the lists of `members` with source and target exchanged in the rows that `is_reversed` marks.

    Raises:
        InputError: Such a row has several targets.
    """
    has_several_targets = is_reversed & (members.list.len() > 2)
    if has_several_targets.any():
        raise InputError(
            f"{batch.format_location(has_several_targets.arg_max() or 0)}: this row is incoming and has several "
            "targets, so its sender is unknown. Give each sender a row, or pass --ignore-columns with the direction."
        )
    return members.list.reverse().zip_with(is_reversed, members) if is_reversed.any() else members


def _can_hold_directions(column: pl.Series) -> bool:
    """Return whether `column` has a type of words, flags or codes."""
    return column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean) or column.dtype.is_numeric()


def _has_direction_codes(column: pl.Series) -> bool:
    """Return whether `column` has as few values as incoming and outgoing take, and they are no directions in space."""
    is_few = 1 < column.n_unique() <= _MAX_DIRECTION_CODE_COUNT
    return is_few and not _normalize_words(column.unique()).str.contains(_SPATIAL_WORD_PATTERN).all()


def _may_hold_directions(column: pl.Series) -> bool:
    """Return whether the name of `column` or its first value is about direction, which saves decoding the others."""
    if re.fullmatch(_KNOWN_NAME_PATTERN, normalize_column_name(column.name)):
        return True
    return bool(_normalize_words(column.drop_nulls().head()).is_in(list(_DIRECTION_BY_WORD)).any())


def _has_direction_evidence(column: pl.Series) -> bool:
    """Return whether the name of `column` is about a direction or a type, or it has a word of no other meaning."""
    name = normalize_column_name(column.name)
    if re.fullmatch(_KNOWN_NAME_PATTERN, name) or re.search(_TYPE_NAME_PATTERN, name):
        return True
    return bool(_normalize_words(column.unique()).str.contains(_UNAMBIGUOUS_WORD_PATTERN).any())


def _build_ambiguity_error(name: str, mapping: ColumnMapping, file_name: str) -> InputError:
    """Return the error for a column `name` whose incoming rows may or may not be reversed."""
    return InputError(
        f"{file_name}: column {quote_value(name)} may mark rows as incoming. If {quote_value(mapping.target)} acted in "
        f"those, pass --direction {quote_value(name)}. If not, pass --ignore-columns {quote_value(name)}."
    )


def _normalize_words(column: pl.Series) -> pl.Series:
    """Return `column` as lowercase text without a noun such as "call", and null where it is empty."""
    words = strip_and_nullify(cast_ids_to_string(column)).str.normalize("NFKC").str.to_lowercase()
    words = words.str.replace(r"(\pL)\.$", "$1")
    words = words.str.replace(r"^((?:in|out)bound)-(?:api|dial|reply)$", "$1")  # As Twilio writes them.
    return words.str.replace_all(r"^(?:call|sms|text|message)[ _-]|[ _-](?:call|sms|text|message|e?-?mail)s?$", "")


def _decode_directions(rows: pl.DataFrame, name: str, mapping: ColumnMapping, options: ReadOptions) -> pl.Series:
    """Return the `RowDirection` of each value in column `name` as Int8, or null if it is empty or unknown."""
    words = _normalize_words(rows[name])
    key = normalize_column_name(name)
    if options.incoming is not None:
        is_incoming = words.is_in(_normalize_words(pl.Series(parse_list(options.incoming))).implode())
        return 1 - 2 * is_incoming.cast(pl.Int8)
    direction_by_word = dict(_DIRECTION_BY_WORD)
    if re.fullmatch(_DIRECTION_NAME_PATTERN, key):
        direction_by_word |= _DIRECTION_BY_SHORT_WORD
    for pattern, if_true, if_false in _FLAG_COLUMNS:
        if re.fullmatch(pattern, key):
            direction_by_word |= dict.fromkeys(_TRUE_WORDS, if_true) | dict.fromkeys(_FALSE_WORDS, if_false)
    endpoints = ((str(mapping.source), RowDirection.FORWARD), (str(mapping.target), RowDirection.REVERSE))
    direction_by_word |= {endpoint.lower(): direction for endpoint, direction in endpoints}
    codes = {word: direction.value for word, direction in direction_by_word.items()}
    directions = words.replace_strict(codes, default=None, return_dtype=pl.Int8)
    if re.fullmatch(_INITIATOR_NAME_PATTERN, key) or options.direction:
        for endpoint, direction in endpoints:
            if not rows[endpoint].dtype.is_nested():
                is_initiator = (words == _normalize_words(rows[endpoint])).fill_null(False)
                directions = directions.set(is_initiator, direction.value)
    return directions


def _is_relative_to_source(
    rows: pl.DataFrame, name: str, mapping: ColumnMapping, options: ReadOptions, file_name: str
) -> bool:
    """Return whether "incoming" in column `name` means that the target acted.

    In a phone's log the source is its owner in every row. In a gateway's log the source is always the sender, and
    "incoming" says that the target is a subscriber. The owners or subscribers are the sources of the outgoing rows.

    Raises:
        InputError: Neither the names of the endpoints nor their values settle it.
    """
    source_name = normalize_column_name(str(mapping.source))
    has_sender_name = re.search(_SENDER_NAME_PATTERN, source_name) is not None
    if not has_sender_name and not re.search(_SOURCE_NAME_PATTERN, source_name):
        return True
    directions = _decode_directions(rows, name, mapping, options)
    if re.fullmatch(_INITIATOR_NAME_PATTERN, normalize_column_name(name)):
        return True
    is_incoming = (directions == RowDirection.REVERSE.value).fill_null(False)
    if not is_incoming.any():
        return not has_sender_name or bool((directions == RowDirection.NONE.value).any())
    if rows[str(mapping.target)].dtype.is_nested():
        return False
    sources, targets = (cast_ids_to_string(rows[str(endpoint)]) for endpoint in (mapping.source, mapping.target))
    owners = sources.filter(directions == RowDirection.FORWARD.value).unique().implode()
    min_count = _MIN_OWNER_FRACTION * int(is_incoming.sum())
    are_sources_owners = sources.filter(is_incoming).is_in(owners).sum() >= min_count
    are_targets_owners = targets.filter(is_incoming).is_in(owners).sum() >= min_count
    if are_sources_owners != are_targets_owners:
        return are_sources_owners
    if has_sender_name or options.directed == "no":
        return False
    raise _build_ambiguity_error(name, mapping, file_name)
