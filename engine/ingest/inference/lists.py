"""Detection and parsing of cells that hold a list of members, recipients or tags."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.batch import build_frame
from tieframe.ingest.entities.addresses import EMAIL_ADDRESS_PATTERN, parse_address_header
from tieframe.ingest.entities.author_names import split_list_cells
from tieframe.ingest.entities.encoding import normalize_text
from tieframe.ingest.entities.name_normalization import is_placeholder_id
from tieframe.ingest.inference.columns import is_author_name_column
from tieframe.kernels.arrays import BoolArray, IntArray, flatten_lists, from_lists, get_segment_ids
from tieframe.model.column_mapping import ColumnMapping, RowKind, normalize_column_name
from tieframe.model.input_schema import ListSyntax
from tieframe.model.options import ReadOptions

# A list as Python, JSON, DuckDB or PostgreSQL prints it. A cell with a quote after its opening bracket, which includes
# tuples, sets and R's c(), is a list regardless of the other cells.
_QUOTED_LIST_PATTERN = r"""(?s)^\s*(?:c?\(|\[|\{)\s*['"].*['"],?\s*[\])}]\s*$"""
LIST_LITERAL_PATTERN = rf"{_QUOTED_LIST_PATTERN}|^\s*(?:\[.*\]|\{{[^{{}};|]*\}})\s*$"
_LIST_ITEM_PATTERN = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^,\s][^,]*"""
_ANGLE_BRACKET_LIST_PATTERN = r"^(?:<[^<>]+>)+$"  # Stack Exchange's <a><b>.
_NAMED_ADDRESS_PATTERN = r'@[^<>]*>|".*@|@.*\('
_MULTIPLE_ADDRESSES_PATTERN = r"(?s)@.*[,;@]|;.*@"
_NON_HEADER_LIST_PATTERN = rf"{LIST_LITERAL_PATTERN}|>\s*\|"
# For each syntax of a recipient list: the pattern of a cell, and that of its separator unless `parse_list_column`
# detects it.
_LIST_FORMATS = (
    (LIST_LITERAL_PATTERN, "", ListSyntax.LITERAL),
    (r"^[^<]*,[^<]*$", ",", ListSyntax.COMMA),
    (r"[;|]", "", ListSyntax.SEMICOLON_OR_BAR),
    (rf"^(?:{EMAIL_ADDRESS_PATTERN}\s+)+{EMAIL_ADDRESS_PATTERN}$", r"\s+", ListSyntax.WHITESPACE),
)
_FULL_NAME_PATTERN = r"\s*(?:[^,]*\pL{2}[^,]*\s[^\s,]+|[^\s,]+\s[^,]*\pL{2}[^,]*|\.\.\.|…)\s*"
_POSSIBLE_LIST_PATTERN = r"[;|,&\n]| and |^c?[\[({]|@.*\s.*@"
_PROSE_SEPARATOR_PATTERN = r"\s*,\s*(?:and |& )?|\s+(?:and|&)\s+|\s*\n\s*"
# An initial or a suffix after a comma is part of one name.
_NAME_PART_PATTERN = r",\s*(?:(?:\p{Lu}\.[\s-]*)+|(?i:jr|sr|ii|iii|iv|phd|md|inc|ltd|llc|co)\.?)\s*(?:,|$)"
_ADDRESS_ITEM_PATTERN = r"^[^@\s]+@[^@\s]+$|@.*>$"
# A comma also occurs within one name, so it is a separator only if this fraction of the ids contain one, and this
# fraction of those consist of full names.
_MIN_COMMA_FRACTION = 0.2
_MIN_FULL_NAME_LIST_FRACTION = 0.9
_MIN_RECOGNIZED_ITEM_FRACTION = 0.5  # Targets are lists if this fraction of their items are known ids or addresses.


def parse_list_column(values: pl.Series, separator: str | None) -> pl.Series:
    """Return the lists of `parse_lists_with_syntax`."""
    return parse_lists_with_syntax(values, separator)[0]


def parse_lists_with_syntax(values: pl.Series, separator: str | None) -> tuple[pl.Series, ListSyntax]:
    """Return each cell as a list, split at `separator` if there is one, and the detected syntax."""
    if isinstance(values.dtype, pl.Array):
        return values.arr.to_list(), ListSyntax.NATIVE
    if values.dtype == pl.List:
        return values, ListSyntax.NATIVE
    if values.dtype not in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        return values.reshape((-1, 1)).arr.to_list(), ListSyntax.NATIVE
    texts = values.cast(pl.String)
    if separator:
        return texts.str.split(separator), ListSyntax.EXPLICIT_SEPARATOR
    if texts.str.contains(LIST_LITERAL_PATTERN).all():
        return _parse_list_literals(texts), ListSyntax.LITERAL
    if texts.str.contains(_ANGLE_BRACKET_LIST_PATTERN).all():
        return texts.str.extract_all(r"[^<>]+"), ListSyntax.ANGLE_BRACKETS
    lists = texts.str.replace_all("|", ";", literal=True).str.split(";")
    is_literal = texts.str.contains(_QUOTED_LIST_PATTERN)
    if is_literal.any():
        lists = _parse_list_literals(texts).zip_with(is_literal, lists)
    return lists, ListSyntax.SEMICOLON_OR_BAR


def _parse_list_literals(texts: pl.Series) -> pl.Series:
    """Parse list literals such as ['a', 'b'], {a,b} or c("a", "b") into lists of unquoted, unescaped strings."""
    item = pl.element().str.replace(r"""(?s)^'(.*)'$|^"(.*)"$""", "$1$2").str.replace_all(r"""\\(['"\\])""", "$1")
    contents = texts.str.strip_chars().str.strip_prefix("c").str.slice(1).str.head(-1)
    return contents.str.extract_all(_LIST_ITEM_PATTERN).list.eval(item)


def concat_list_columns(left: pl.Series, right: pl.Series, separator: str | None) -> pl.Series:
    """Concatenate two recipient columns row by row. Two text columns yield text, which is split later."""
    if left.dtype.is_nested() or right.dtype.is_nested():
        lists = (
            parse_list_column(column, separator).cast(pl.List(pl.String)).fill_null([]) for column in (left, right)
        )
        return pl.select(pl.concat_list(*lists)).to_series()
    return pl.select(pl.concat_str(left, right, separator=separator or ";", ignore_nulls=True)).to_series()


@dataclass(frozen=True)
class IdLists:
    """Raw ids that are lists of nodes in one syntax."""

    codes: IntArray
    items: pl.Series
    """The list of raw ids in each of `codes`."""
    syntax: ListSyntax


def detect_id_lists(
    texts: pl.Series,
    mappings: Sequence[ColumnMapping],
    staged_chunks: Iterable[pl.DataFrame],
    options: ReadOptions,
    *,
    has_text_members: bool,
) -> list[IdLists]:
    """Return the raw ids that hold several nodes, grouped by syntax.

    Item i of `texts` is the raw id of code i. `has_text_members` says whether every file lists members as plain text.
    """
    if options.list_sep or any(mapping.row_kind is not RowKind.EVENTS for mapping in mappings):
        return []
    if not texts.str.contains(_POSSIBLE_LIST_PATTERN).any():
        return []
    has_targets = all(mapping.target for mapping in mappings)
    is_sender: BoolArray = np.zeros(len(texts) + 1, np.bool_)  # `MISSING_CODE` (-1) indexes the extra element.
    if has_targets:
        for chunk in staged_chunks:
            is_sender[chunk["members"].list.first().to_numpy()] = True
    is_sender = is_sender[:-1]

    mail_headers = _split_mail_headers(texts, ~is_sender, has_targets=has_targets)
    id_lists = [mail_headers]
    if has_targets:
        target_columns = (str(mapping.target) for mapping in mappings)
        is_plural = all(
            normalize_column_name(name) in ("to", "cc") or name.lower().endswith("s") for name in target_columns
        )
        id_lists += _split_recipient_lists(texts, is_sender, mail_headers.codes, is_plural=is_plural)
    elif not len(mail_headers.codes):
        id_lists += _split_full_names(texts)
        if has_text_members and len(id_lists) == 1:
            id_lists += _split_short_names(texts, mappings, staged_chunks)
    return [group for group in id_lists if len(group.codes)]


def _split_mail_headers(texts: pl.Series, may_be_list: BoolArray, *, has_targets: bool) -> IdLists:
    """Split the `texts` in mail header syntax, in which a display name may contain a comma.

    Unless `has_targets`, the texts come from a members column and are already split at every separator but the comma.
    """
    if has_targets:
        is_header = (
            texts.str.contains(_NAMED_ADDRESS_PATTERN)
            & texts.str.contains(_MULTIPLE_ADDRESSES_PATTERN)
            & ~texts.str.contains(_NON_HEADER_LIST_PATTERN)
        )
    else:
        is_header = texts.str.contains(r"@.*,.*@")
    codes = np.flatnonzero(is_header.to_numpy() & may_be_list)
    headers = map(parse_address_header, texts.gather(codes))
    lists = [[f"{name} <{address}>" if name else address for name, address in header] for header in headers]
    items = build_frame({"mailboxes": lists}, {"mailboxes": pl.List}).to_series()
    return IdLists(codes, items, ListSyntax.MAIL_HEADER)


def _split_full_names(texts: pl.Series) -> list[IdLists]:
    """Split members such as "Al Ito, Bo Roy", if nearly every comma in `texts` has two words on each side.

    A single name can have that form too ("Van Dyk, Mary Ann"). So some text must have three items, or some first item
    must also occur as a complete id or after a comma. Otherwise the result is empty.
    """
    comma_text_count = int(texts.str.contains(",", literal=True).sum())
    if comma_text_count < _MIN_COMMA_FRACTION * len(texts):
        return []
    texts = normalize_text(texts)
    codes = texts.str.contains(rf"^(?:{_FULL_NAME_PATTERN},)+{_FULL_NAME_PATTERN}$").arg_true()
    if len(codes) < _MIN_FULL_NAME_LIST_FRACTION * comma_text_count:
        return []
    lists = split_list_cells(texts.gather(codes), ",")
    known_names = pl.concat([texts, flatten_lists(lists.list.slice(1))])
    is_first_item_known = lists.list.first().is_in(known_names.implode())
    if not (is_first_item_known | (lists.list.len() > 2)).any():
        return []
    return [IdLists(codes.to_numpy(), lists, ListSyntax.COMMA)]


def _split_short_names(
    texts: pl.Series, mappings: Sequence[ColumnMapping], staged_chunks: Iterable[pl.DataFrame]
) -> list[IdLists]:
    """Split members such as "kiko, lulu" or "kiko and lulu", if most such `texts` cannot be one name like "Ito, Al".

    A text is a list if it has an odd number of items, or an item that is a number, a complete id, or both before and
    after a comma. Authors are never split here, as their exports write names with commas.

    Raises:
        InputError: Texts with a comma may be lists or names, and each is the only member of its row.
    """
    if any(not mapping.members or mapping.has_sender or is_author_name_column(mapping.members) for mapping in mappings):
        return []
    texts = normalize_text(texts)
    is_candidate = texts.str.contains(_PROSE_SEPARATOR_PATTERN) & ~texts.str.contains(_NAME_PART_PATTERN)
    codes = is_candidate.arg_true()
    if not len(codes):
        return []
    lists = split_list_cells(texts.gather(codes).str.replace_all(_PROSE_SEPARATOR_PATTERN, ";"))

    # The number of members in each row with a candidate, and the number of candidates among them.
    is_candidate_code = np.append(is_candidate.fill_null(False).to_numpy(), False)
    max_member_count = 0
    max_candidate_count = 0
    for chunk in staged_chunks:
        member_codes, member_counts = from_lists(chunk["members"])
        rows = get_segment_ids(member_counts)[is_candidate_code[member_codes]]
        max_member_count = max(max_member_count, int(member_counts[rows].max(initial=0)))
        max_candidate_count = max(max_candidate_count, int(np.bincount(rows).max(initial=0)))
    has_inverted_names = max_candidate_count > 1 and (lists.list.len() <= 2).all()
    if has_inverted_names:
        return []
    # Beside other members of its cell, "Health, Education and Welfare" is one name.
    may_fill_cell = max_member_count == 1 or "," in str(mappings[0].members)
    items = pl.DataFrame({"code": codes, "item": lists}).explode("item", empty_as_null=False)
    item = pl.col("item")
    items = items.with_columns(parity=pl.int_range(pl.len()).over("code") % 2, size=pl.len().over("code"))
    is_list_item = (
        item.is_in(texts.implode())
        | item.str.contains(r"^\d+$")
        | (pl.col("parity").n_unique().over("item") > 1)
        | ((pl.col("size") % 2 == 1) & may_fill_cell)
    )
    list_count = items.filter(is_list_item)["code"].n_unique()
    if list_count >= _MIN_RECOGNIZED_ITEM_FRACTION * len(codes):
        return [IdLists(codes.to_numpy(), lists, ListSyntax.COMMA)]
    comma_texts = texts.gather(codes).filter(texts.gather(codes).str.contains(",", literal=True))
    if max_member_count == 1 and len(comma_texts):
        raise InputError(
            f"{quote_value(comma_texts.min())} in column {quote_value(mappings[0].members)} may be one name or a list. "
            'Pass --list-sep "," if commas separate members, or --list-sep ";" if they do not.'
        )
    return []


def _split_recipient_lists(
    texts: pl.Series, is_sender: BoolArray, already_split_codes: IntArray, *, is_plural: bool
) -> list[IdLists]:
    """Split targets such as "a; b" that never occur as a sender, if their items are known ids or addresses.

    A list literal, a semicolon or a bar that no sender contains needs less evidence: one such item, or a target column
    whose name `is_plural`.
    """
    # A placeholder such as [deleted] is not a one-item list.
    is_placeholder = texts.str.contains(r"^\[[^,]*\]$") & is_placeholder_id(texts)
    is_candidate = ~is_sender & ~is_placeholder.to_numpy()
    is_candidate[already_split_codes] = False
    id_lists = []
    for cell_pattern, separator_pattern, syntax in _LIST_FORMATS:
        has_syntax = texts.str.contains(cell_pattern).to_numpy()
        codes = np.flatnonzero(has_syntax & is_candidate)
        if not len(codes):
            continue
        cells = texts.gather(codes)
        if separator_pattern:
            cells = cells.str.replace_all(separator_pattern, ";")
        lists = parse_list_column(cells, None)
        items = normalize_text(flatten_lists(lists)).drop_nulls()
        if not len(items):
            continue
        is_recognized = items.is_in(normalize_text(texts).implode()) | items.str.contains(_ADDRESS_ITEM_PATTERN)
        recognized_count = is_recognized.sum()
        is_mostly_recognized = recognized_count >= _MIN_RECOGNIZED_ITEM_FRACTION * len(items)
        is_unambiguous_syntax = not separator_pattern and not (has_syntax & is_sender).any()
        if is_mostly_recognized or (is_unambiguous_syntax and (is_plural or recognized_count > 0)):
            id_lists.append(IdLists(codes, lists, syntax))
            is_candidate[codes] = False
    return id_lists
