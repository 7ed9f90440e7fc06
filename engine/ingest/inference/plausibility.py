"""Checks that a table's nodes are plausible: no times, sentences, or cells of a matrix."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.inference.columns import compute_header_score
from tieframe.ingest.inference.lists import parse_list_column
from tieframe.ingest.numbers import strip_and_nullify
from tieframe.model.column_mapping import normalize_column_name

_EDGE_LIST_HINT = "Save a table of who met whom and when as CSV"
_CLOCK_PATTERN = r"\d{1,2}:[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?:\s?[ap]\.?\s?m\b\.?)?"
_DATE_PATTERN = r"\d{4}[-/.][01]?\d[-/.][0-3]?\d|[0-3]?\d[-/.][0-3]?\d[-/.](?:19|20)\d\d|[0-3]?\d/[0-3]?\d/\d\d"
_CHAT_TIME = r"(?:[^\W\d]{1,5}\.? ?)?\d{1,2}[:.]\d\d(?:[:.]\d\d)?(?:\s?[^\W\d]{1,2}\.?\s?(?:[^\W\d]\.?)?)?"
_CHAT_TIMESTAMP = rf"\d{{1,4}}[-/.] ?\d{{1,2}}[-/.] ?\d{{1,4}}\.?[,،]?(?: à| um| klo)?[ T]{_CHAT_TIME}"
_BRACKETED_TIMESTAMP = rf"[\[(](?:{_CHAT_TIMESTAMP}|{_CHAT_TIME}(?:, [\d./-]+)?)[\])]"
_CHAT_WRITER = r"[^:\n\t,;|]{1,60}: "
# The first lines may be a notice, or a message of several lines.
_FIRST_LINES = r"\A(?:.*\n){0,5}?[\ufeff\u200e\u200f]*"
# For each kind of chat export: a pattern for the start of its file, and its description.
_CHAT_EXPORTS = (
    (rf"{_FIRST_LINES}{_CHAT_TIMESTAMP} [-\u2013] {_CHAT_WRITER}", "a WhatsApp chat export"),
    (rf"{_FIRST_LINES}{_BRACKETED_TIMESTAMP} {_CHAT_WRITER}", "a chat export, such as WhatsApp's"),
    (
        rf"{_FIRST_LINES}(?:{_BRACKETED_TIMESTAMP}|{_CHAT_TIMESTAMP}|{_CHAT_TIME})\s+<[ @+]?[^\s@<>]+>\s",
        "an IRC chat log",
    ),
    (rf"{_FIRST_LINES}(?:{_CHAT_TIMESTAMP}|{_CHAT_TIME})\s+From\s[^\n]+\s[tT]o\s[^\n]+:", "a Zoom chat export"),
    (rf"{_FIRST_LINES}{_CHAT_TIMESTAMP}[:,]? {_CHAT_WRITER}", "a chat export"),
    (rf"{_FIRST_LINES}[^,\n]+, \[{_CHAT_TIMESTAMP}\]\s*\n", "a Telegram chat export"),
    (r"\A\ufeff?\[LINE\] ", "a LINE chat export"),
    (r"\A={20,}\s+Guild: .*\s+Channel: ", "a Discord chat export"),
    (
        r'\A\s*\{\s*"name":[^\[{]*"type": *"\w+_(?:chat|(?:super)?group|channel)"[^\[{]*"messages"',
        "a Telegram chat export",
    ),
    (r'\A\s*\{\s*"participants": *\[[^\]]*\],\s*"messages": *\[\s*\{\s*"sender_name"', "a Messenger chat export"),
)
_FUNCTION_WORDS = (
    "is|are|was|were|be|am|you|your|we|our|i|i'm|it|it's|me|my|this|that|will|can|could|would|have|has|not|what|when"
    "|how|please|thanks|see|let's|about|with|to"
)
_WORD = r"[^\s,;|@]+"
# Four words with a pronoun or a verb, a question or an exclamation, or six words of which three in a row are lowercase.
_SENTENCE_PATTERNS = (
    (rf"(?:{_WORD},?\s+){{3}}\S", rf"(?:^|\s)(?:{_FUNCTION_WORDS}|I)(?:[\s,.]|$)"),
    (r"\pL\s+\pL", r"\pL[?!]+$"),
    (rf"^\p{{Lu}}(?:{_WORD},?\s+){{5}}\S", r"(?:\s\p{Ll}{3,}){3}"),
)
# Short messages, which no name resembles: a greeting or a reply, a lowercase phrase, or final punctuation.
_SHORT_MESSAGE_PATTERN = (
    r"(?i:^(?:hi|hello|hey|ok|okay|yes|no|yeah|thanks|thx|lol|bye|sure|morning|hallo|hola|salut|ja|oui|danke)\b(?:\W*$|\s))"
    r"|\pL\s+\p{Ll}+\s+\p{Ll}+\W*$|^\p{Lu}\p{Ll}*\s\p{Ll}+$|[?!。]$|\p{Emoji_Presentation}"
)
_MIN_IMPLAUSIBLE_FRACTION = 0.5
_MIN_MESSAGE_FRACTION = 0.25  # Many messages are one word, which could be a name.
_MAX_SHARED_ID_FRACTION = 0.1  # A message can be just a name.
_MIN_RECORD_ID_ROWS = 100  # In fewer rows, every person may happen to occur once.
_MIN_MATRIX_SIZE = 3
_MIN_ZERO_PAIR_FRACTION = 0.1  # In an edge list, few rows join node 0 with itself.
_SPRINGER_COLUMNS = frozenset({"itemtitle", "publicationtitle", "itemdoi", "authors"})


def detect_chat_export(head_text: str) -> str | None:
    """Return the description of the chat export that starts with `head_text`, of `read_head_text`, or None."""
    text = head_text.encode("latin-1").decode(errors="ignore")
    return next((description for pattern, description in _CHAT_EXPORTS if re.match(pattern, text)), None)


def check_node_values(sample: pl.DataFrame, node_columns: Sequence[str], file_name: str) -> None:
    """Raise `InputError` if most values in one of `node_columns` are times of day, dates or sentences."""
    for column in sample.select(node_columns):
        if column.dtype != pl.String or not column.str.contains(r"[ :/]|[0-9][-.][0-9]").any():
            continue
        values = column.drop_nulls().str.strip_chars()
        mask_by_kind = {
            "dates": values.str.contains(rf"^\[?(?:{_DATE_PATTERN})(?:$|[\sT,])"),
            "times of day": values.str.contains(rf"(?i)^\[?{_CLOCK_PATTERN}(?:$|[\s\]])"),
            "sentences": _is_sentence(values),
        }
        for kind, is_match in mask_by_kind.items():
            if is_match.sum() > _MIN_IMPLAUSIBLE_FRACTION * len(values):
                raise InputError(
                    f"{file_name}: column {quote_value(column.name)} holds {kind}, such as "
                    f"{quote_value(values.filter(is_match)[0])}, and not people. Name the people's columns with "
                    "--source and --target or --members, or pass --names exact if these are ids."
                )


def check_not_message_log(sample: pl.DataFrame, source: str, target: str, file_name: str) -> None:
    """Raise `InputError` if a table without a header has a writer and a text, or two record ids, in each row."""
    sources = sample[source].drop_nulls().str.strip_chars()
    targets = sample[target].drop_nulls().str.strip_chars()
    if targets.is_in(sources.implode()).sum() > _MAX_SHARED_ID_FRACTION * len(targets):
        return
    if len(targets) >= _MIN_RECORD_ID_ROWS and sources.is_unique().all() and targets.is_unique().all():
        raise InputError(
            f"{file_name}: the file has no header, and ids such as {quote_value(sources[0])} and "
            f"{quote_value(targets[0])} never recur, so they identify records, such as messages, and not people. "
            "Name the columns with --columns."
        )
    is_message = _is_sentence(targets) | targets.str.contains(_SHORT_MESSAGE_PATTERN)
    # IRC clients write the writer as <ana> and the channel as #name, and other programs write "ana:".
    has_writer_markup = sources.str.contains(r"^<[^@]+>$|\pL:$|^#\pL").sum() > _MIN_IMPLAUSIBLE_FRACTION * len(sources)
    if has_writer_markup or is_message.sum() >= _MIN_MESSAGE_FRACTION * len(targets) > 0:
        first_row = " ".join(str(value) for value in sample.row(0) if value is not None)
        raise InputError(
            f"{file_name}: this is a chat or message log without a header: rows such as {quote_value(first_row)} "
            f"have a writer and a text, but no recipient. {_EDGE_LIST_HINT}, or name the columns with --columns."
        )


def check_not_matrix(sample: pl.DataFrame, node_columns: Sequence[str], file_name: str) -> None:
    """Raise `InputError` if `sample` is a matrix whose cells include `node_columns`, which may be empty."""
    if node_columns and compute_header_score(sample.columns, ()) == sample.width:
        return  # Every column has the name of a role, as in i,j,t.
    cells = _select_matrix_cells(sample)
    if min(cells.shape) < _MIN_MATRIX_SIZE or not set(node_columns) <= set(cells.columns):
        return
    values = cells.fill_null(0).to_numpy()
    is_binary = np.isin(values, (0, 1)).all(axis=0)
    # Any columns before a square matrix hold row numbers or a time.
    square = values[:, -len(values) :]
    is_square = square.shape[0] == square.shape[1] and not square.diagonal().any()
    # The empty cells that pad columns of members may also lie on a diagonal.
    is_square = is_square and ((cells.to_numpy() == 0).any() or np.array_equal(square, square.T))
    row_names = sample.to_series()
    has_row_names = row_names.dtype == pl.String and row_names.is_in(sample.columns[1:]).all()
    if node_columns:
        node_values = cells.select(node_columns).to_numpy()  # An empty cell is NaN.
        has_binary_cells = np.isin(np.nan_to_num(node_values), (0, 1)).all() and is_binary.sum() >= _MIN_MATRIX_SIZE
        has_zero_rows = (node_values == 0).all(axis=1).mean() >= _MIN_ZERO_PAIR_FRACTION
        has_matrix_cells = has_binary_cells or (has_zero_rows and cells.width > _MIN_MATRIX_SIZE)
    else:
        has_matrix_cells = is_binary.sum() >= max(_MIN_MATRIX_SIZE, sample.width / 2)
    if is_square or has_row_names:
        description, format_name = "an adjacency matrix", "adjacency-matrix"
    elif has_matrix_cells:
        description, format_name = "a matrix, such as one of groups by individuals", "group-by-individual"
    else:
        return
    raise InputError(
        f"{file_name}: this is {description}, and its cells are not people. Pass --format {format_name}, or name the "
        "people's columns with --source and --target."
    )


def check_not_springer_export(sample: pl.DataFrame, file_name: str) -> None:
    """Raise `InputError` for SpringerLink's table of search results, unless its authors have separators."""
    name_by_key = {normalize_column_name(name): name for name in sample.columns}
    if not name_by_key.keys() >= _SPRINGER_COLUMNS:
        return
    authors = sample[name_by_key["authors"]]
    if not (parse_list_column(authors, None).list.len() > 1).any():
        raise InputError(
            f"{file_name}: this is SpringerLink's table of search results, which joins the authors' names without a "
            "separator. Export the records as RIS or BibTeX, or separate the names and pass --list-sep."
        )


def has_generic_name(column: str) -> bool:
    """Return whether `column` could name an individual in a matrix: one letter, or a name with a number."""
    return re.fullmatch(r"\w|.*\d|(?:node|user|person)[ab]", normalize_column_name(column)) is not None


def has_endpoint_name(column: str) -> bool:
    """Return whether the name `column` can only mean an end of a tie, unlike "from", which may also be a time."""
    pattern = r"(?:source|target|src|dst|sender|recipient|receiver|caller|callee|ego|alter|node[12ab])(?:id)?"
    return re.fullmatch(pattern, normalize_column_name(column)) is not None


def _is_sentence(values: pl.Series) -> pl.Series:
    """Return which of `values` are sentences."""
    masks = (values.str.contains(shape) & values.str.contains(marker) for shape, marker in _SENTENCE_PATTERNS)
    return pl.select(pl.any_horizontal(masks)).to_series()


def _select_matrix_cells(sample: pl.DataFrame) -> pl.DataFrame:
    """Return the columns that hold only numbers and marks of presence, as floats. An empty cell is null."""
    marks = {"x": "1", "true": "1", "false": "0"}
    columns = []
    for column in sample:
        if column.dtype in (pl.String, pl.Boolean) or column.dtype.is_numeric():
            texts = strip_and_nullify(column.cast(pl.String)).str.to_lowercase()
            numbers = texts.replace(marks).cast(pl.Float64, strict=False)
            if numbers.count() == texts.count() > 0:
                columns.append(numbers)
    return pl.DataFrame(columns)
