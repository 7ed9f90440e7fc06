"""Inference of the columns that hold further members or recipients, from their names and values."""

import re
from collections.abc import Sequence

import polars as pl

from tieframe.core.errors import InputError, quote_value
from tieframe.core.options import parse_list
from tieframe.ingest.entities.encoding import cast_ids_to_string
from tieframe.ingest.inference.column_groups import PADDING_MARKERS
from tieframe.ingest.inference.lists import parse_list_column
from tieframe.ingest.numbers import nullify_texts
from tieframe.model.column_mapping import ColumnMapping, normalize_column_name, split_column_name
from tieframe.model.options import ReadOptions

# The patterns below match normalized column names, or the stems of numbered ones.
_ID_SUFFIX = r"(?:names?|ids?|e?mails?|code|list)?"
_RECIPIENT_STEM_PATTERN = rf"(?:to|cc|bcc|recipient|receiver|target|addressee|callee|alter|dst){_ID_SUFFIX}"
_MEMBER_STEM_PATTERN = (
    r"id|name|(?:(?:co)?author|(?:group|team)?member|participant|attendee|person|individual|ind|animal|user|node|actor"
    rf"|player|student|guest|partner|associate|companion|friend|neighbou?r|collaborator|inventor){_ID_SUFFIX}"
)
_NOMINEE_STEM_PATTERN = rf"(?:(?:best)?friend|nominee|nomination|choice|advis[eo]r|contact|alter){_ID_SUFFIX}"
_RESPONDENT_PATTERN = rf"id|name|(?:respondent|student|pupil|subject|participant|ego|person|user|child){_ID_SUFFIX}"
# Programs number columns that have no name with these stems.
_GENERIC_STEM_PATTERN = r"column|col|field|var|unnamed|v|x|f|c|"
_FURTHER_PREFIX = r"(?:required|optional|other|additional|further|extra|external|internal|remote|invited|co)"
_MEMBER_LIST_PATTERN = (
    rf"{_FURTHER_PREFIX}?(?:members|participants|attendees|people|guests|invitees|others|associates|companions|neighbou?rs)"
    rf"|{_FURTHER_PREFIX}(?:authors?|member|participant|attendee|host)|alsopresent"
)
_MEMBER_ID_LIST_PATTERN = r"(?:member|participant|attendee|guest|invitee)s?(?:names|ids|e?mails|list)"
_HOST_PATTERN = (
    r"(?:meeting|event|team|group|session)?(?:organi[sz]er|organi[sz]edby|chair(?:person|man|woman)?|conven[eo]r"
    rf"|facilitator|moderator|leader|presenter|initiator|focal(?:animal|individual)?)s?{_ID_SUFFIX}"
)
_LEAD_AUTHOR_PATTERN = r"(?:first|lead|main|primary|last|senior)?author(?:name)?"
# These may name a participant or something else, such as a department.
_POSSIBLE_HOST_PATTERN = (
    rf"(?:hosts?|owner|creator|createdby|lead|speaker|teacher|instructor|tutor|coach|mentor|sender|ego){_ID_SUFFIX}"
)
_COPY_PATTERN = r"b?cc(?:list|recipients?)?|copy|copied|copyto|copiedto|(?:other|additional)(?:recipient|receiver)s?"
# A column with one of these words holds people who did not take part, or describes a participant.
_NON_PARTICIPANT_PATTERN = (
    r"manager|supervisor|boss|reportsto|mother|father|parent|^dam|^sire|spouse|observ|record|coder|enteredby|modified"
    r"|updated|absent|apolog|declin|excused|repl|mention|label|text|title|subject|note|comment|^file$|editor"
    r"|mailbox|folder|thread|original|forward"
)
# These usually say who keeps or handles a record, so they are no reason to refuse a table.
_RECORD_KEEPER_PATTERN = (
    rf"(?:\w*owner|creator|createdby|lead|assignee|assignedto|approver|approvedby|reviewer){_ID_SUFFIX}"
)
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_INDEX_WORD_PATTERN = rf"\d+(?:st|nd|rd|th)?|[a-h]|{'|'.join(_ORDINALS)}"

_LIST_PUNCTUATION_PATTERN = r"[;|,\[{(]"
_MIN_GROUP_COLUMNS = 3  # Two numbered columns are a source and a target.
# A group lists each member once, whereas measurements and categories repeat within a row.
_MAX_REPEATING_ROW_FRACTION = 0.1
# A column may hold further members if this fraction of its values are ids of the participant columns.
_MIN_KNOWN_ID_FRACTION = 0.5
_MIN_FURTHER_ID_FRACTION = 0.2  # With fewer of those ids outside their own row, the column repeats a participant.


def find_numbered_columns(columns: Sequence[str]) -> dict[str, list[str]]:
    """Group the columns whose names differ only in a number, a letter or an ordinal, by the rest of the name.

    >>> find_numbered_columns(["date", "Bird1", "Bird_2", "guest", "guest_b", "firstAuthor", "second author"])
    {'bird': ['Bird1', 'Bird_2'], 'guest': ['guest', 'guest_b'], 'author': ['firstAuthor', 'second author']}
    """
    columns_by_stem: dict[str, list[str]] = {}
    index_by_column = {}
    for name in columns:
        words = split_column_name(name)
        indices = [word for word in words if re.fullmatch(_INDEX_WORD_PATTERN, word)]
        if indices:
            index_by_column[name] = max(reversed(indices), key=str.isdigit)
            words.remove(index_by_column[name])
        columns_by_stem.setdefault("".join(words), []).append(name)
    for stem, names in columns_by_stem.items():
        # Beside id1, a plain id numbers the rows. pandas, however, renames a repeated id to id.1.
        if any(index_by_column.get(name) in ("1", "1st", "a", "first") and not name.endswith(".1") for name in names):
            columns_by_stem[stem] = [name for name in names if name in index_by_column]
    return {stem: names for stem, names in columns_by_stem.items() if len(names) > 1}


def find_trailing_member_index(columns: Sequence[str], options: ReadOptions) -> int | None:
    """Return the index of the first of the member columns that end the table, or None. A row may omit the others."""
    explicit_keys = set(map(normalize_column_name, [*parse_list(options.members), *parse_list(options.target)]))
    names = [name for name in columns if normalize_column_name(name) in explicit_keys]
    if len(names) <= 1:
        families = find_numbered_columns([name for name in columns if not name.startswith("column")]).values()
        names = next((family for family in families if columns[-1] in family and len(family) >= _MIN_GROUP_COLUMNS), [])
    return len(columns) - len(names) if len(names) > 1 and list(columns[-len(names) :]) == names else None


def infer_numbered_participants(sample: pl.DataFrame, mapping: ColumnMapping | None, file_name: str) -> list[str]:
    """Return the numbered columns that hold the participants, such as ID1 to ID4, or none.

    Args:
        sample: The first rows of the table.
        mapping: The roles that follow from single column names, or None if those define no participants.
        file_name: The location for error messages.

    Raises:
        InputError: Several sets of numbered columns may hold the participants.
    """
    families = find_numbered_columns(sample.columns)
    named = [names for stem, names in families.items() if re.fullmatch(_MEMBER_STEM_PATTERN, stem)]
    if mapping is not None:
        participants = {mapping.source, mapping.target} if mapping.source else {mapping.members}
        extensions = [names for names in families.values() if participants <= set(names)]
        if mapping.source:
            return next((names for names in extensions if len(names) >= _MIN_GROUP_COLUMNS), [])
        if mapping.members and extensions:
            return extensions[0]
        # A column such as "participants" may hold only their number.
        if not mapping.members or not _is_numeric(sample[mapping.members]):
            return []
        if not sample[mapping.members].cast(pl.Float64, strict=False).is_between(0, sample.width).all():
            return []
    if named:
        return max(named, key=len)
    candidates = [names for stem, names in families.items() if _has_member_values(sample.select(names), stem)]
    if len(candidates) > 1:
        first, second = (",".join(names) for names in candidates[:2])
        raise InputError(f"{file_name}: the members may be in {first} or in {second}. Pass one of them as --members.")
    return candidates[0] if candidates else []


def infer_recipient_columns(columns: Sequence[str], source: str | None) -> list[str]:
    """Return the columns of recipients if some are numbered, as in to1, to2 and cc1, and else none."""
    families = find_numbered_columns(columns)
    if source is None or any(source in names for names in families.values()):
        return []
    recipient_families = [names for stem, names in families.items() if re.fullmatch(_RECIPIENT_STEM_PATTERN, stem)]
    numbered = {name for names in recipient_families for name in names}
    if not numbered:
        return []
    return [name for name in columns if name in numbered or normalize_column_name(name) in ("to", "cc", "bcc")]


def infer_nominations(columns: Sequence[str]) -> tuple[str, list[str]] | None:
    """Return the column of a survey's respondent and those of the people named, such as friend1 to friend3, or None."""
    respondent = next(
        (name for name in columns if re.fullmatch(_RESPONDENT_PATTERN, normalize_column_name(name))), None
    )
    for stem, names in find_numbered_columns(columns).items():
        if respondent and re.fullmatch(_NOMINEE_STEM_PATTERN, stem):
            return respondent, names
    return None


def find_member_list_columns(sample: pl.DataFrame) -> list[str]:
    """Return the columns named like lists of members, as "Optional Attendees" is, or else one like "Guest IDs"."""
    keys = {column.name: normalize_column_name(column.name) for column in sample if not _is_numeric(column)}
    names = [name for name, key in keys.items() if re.fullmatch(_MEMBER_LIST_PATTERN, key)]
    # Lists of names and of addresses hold the same people, so only one is read.
    return names or [name for name, key in keys.items() if re.fullmatch(_MEMBER_ID_LIST_PATTERN, key)][:1]


def infer_further_recipients(sample: pl.DataFrame, target: str, unused: Sequence[str]) -> list[str]:
    """Return those of `unused` that are named like "cc" and hold ids like those of `target`, but no country codes."""
    names = []
    for name in unused:
        if re.fullmatch(_COPY_PATTERN, normalize_column_name(name)):
            ids = _explode_ids(sample, [name])["id"]
            has_target_form = _classify_ids(ids) == _classify_ids(_explode_ids(sample, [target])["id"])
            if has_target_form and not ids.str.contains(r"^(?:[A-Z]{2,3}|[01])$").all():
                names.append(name)
    return names


def find_host_columns(columns: Sequence[str]) -> list[str]:
    """Return those of `columns` whose names indicate the person who holds an event."""
    pattern = f"{_HOST_PATTERN}|{_POSSIBLE_HOST_PATTERN}|{_LEAD_AUTHOR_PATTERN}"
    return [name for name in columns if re.fullmatch(pattern, normalize_column_name(name))]


def infer_further_members(sample: pl.DataFrame, member_columns: Sequence[str], unused: Sequence[str]) -> list[str]:
    """Return those of `unused` that plainly add members to `member_columns`, such as an organizer."""
    member_ids = _explode_ids(sample, member_columns)["id"]
    has_complete_authors = any(normalize_column_name(name) == "authors" for name in member_columns)
    has_authors = any("author" in normalize_column_name(name) for name in member_columns)
    numbered_members = [
        name
        for stem, names in find_numbered_columns(unused).items()
        if re.fullmatch(_MEMBER_STEM_PATTERN, stem) and not has_complete_authors
        for name in names
    ]
    # A header may name only the first of the cells that hold a row's members.
    unnamed_columns = []
    for name in sample.columns[sample.columns.index(member_columns[-1]) + 1 :]:
        if not re.fullmatch(r"column\d+|Unnamed: \d+", name):
            break
        unnamed_columns.append(name)

    further_columns = []
    for name in unused:
        key = normalize_column_name(name)
        is_list = name in numbered_members or re.fullmatch(_MEMBER_LIST_PATTERN, key) is not None
        if has_authors:
            is_host = not has_complete_authors and re.fullmatch(_LEAD_AUTHOR_PATTERN, key) is not None
        else:
            is_host = re.fullmatch(_HOST_PATTERN, key) is not None
        is_plain = is_list or is_host or name in unnamed_columns
        if not is_plain and (has_authors or not re.fullmatch(_POSSIBLE_HOST_PATTERN, key)):
            continue
        ids = _explode_ids(sample, [name])["id"]
        known_count = ids.is_in(member_ids.implode()).sum()
        if ids.is_empty():
            is_member_column = is_list  # Later rows may fill it.
        elif _classify_ids(ids) != _classify_ids(member_ids):
            is_member_column = False
        elif is_list and name not in numbered_members and _is_numeric(sample[name]):
            is_member_column = known_count == len(ids)  # Otherwise it is a number of guests.
        else:
            is_member_column = is_plain or known_count > 0
        if is_member_column:
            further_columns.append(name)
    return further_columns


def find_possible_member_column(
    sample: pl.DataFrame, participants: Sequence[str], unused: Sequence[str], *, has_groups: bool
) -> str | None:
    """Return the first of `unused` that may hold further participants, or None.

    Such a column names people who take part in other rows but not in its own, or, if the table `has_groups` other than
    authors, its name indicates a host or a list of members.
    """
    candidates = [
        name
        for name in unused
        if not re.search(_NON_PARTICIPANT_PATTERN, normalize_column_name(name)) and not _is_numeric(sample[name])
    ]
    if not candidates:
        return None
    members = _explode_ids(sample, participants)
    host_pattern = f"{_HOST_PATTERN}|{_POSSIBLE_HOST_PATTERN}|{_MEMBER_LIST_PATTERN}"
    may_have_hosts = has_groups and not any("author" in normalize_column_name(name) for name in participants)
    for name in candidates:
        cells = _explode_ids(sample, [name])
        has_host_name = re.fullmatch(host_pattern, normalize_column_name(name))
        if may_have_hosts and has_host_name and cells.height and _classify_ids(cells["id"]) != "flag":
            return name
        known = cells.filter(cells["id"].is_in(members["id"].implode()))
        if known.is_empty():
            continue
        # Numbers and single letters are also codes of categories.
        known = known.filter(known["id"].str.contains(r"\pL.|.\pL"))
        further_count = known.join(members, on=["row", "id"], how="anti").height
        is_mostly_known = known.height >= _MIN_KNOWN_ID_FRACTION * cells.height
        if is_mostly_known and further_count >= _MIN_FURTHER_ID_FRACTION * known.height:
            return name
    return None


def is_record_keeper_name(column: str) -> bool:
    """Return whether the name `column` indicates who is responsible for a record, such as its owner."""
    return re.fullmatch(_RECORD_KEEPER_PATTERN, normalize_column_name(column)) is not None


def build_possible_member_error(
    name: str, participants: Sequence[str], mapping: ColumnMapping, file_name: str
) -> InputError:
    """Return the error for a column `name` that `find_possible_member_column` found beside `participants`."""
    flag = "--target" if mapping.source else "--members"
    names = ",".join(column for column in (*participants, name) if column != mapping.source)
    return InputError(
        f"{file_name}: column {quote_value(name)} may name further people. If they take part, pass {flag} "
        f'"{names}". If not, pass --ignore-columns {quote_value(name)}.'
    )


def _explode_ids(sample: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Return the `row` index and the text `id` of each item in those of `columns` that can hold ids."""
    frames = [pl.DataFrame(schema={"row": pl.get_index_type(), "id": pl.String})]
    for name in columns:
        column = sample[name]
        if column.dtype in (pl.Object, pl.Struct) or column.dtype.is_temporal():
            continue
        if not column.dtype.is_nested():
            column = cast_ids_to_string(column)
            if not column.str.contains(_LIST_PUNCTUATION_PATTERN).any():
                frames.append(column.to_frame("id").with_row_index("row"))
                continue
        items = parse_list_column(column, None).to_frame("id").with_row_index("row").explode("id", empty_as_null=False)
        if not items["id"].dtype.is_nested():
            items = items.with_columns(cast_ids_to_string(items["id"]).str.split(","))
            frames.append(items.explode("id", empty_as_null=False))
    ids = pl.concat(frames)
    return ids.with_columns(nullify_texts(ids["id"].str.strip_chars(), PADDING_MARKERS)).drop_nulls()


def _classify_ids(ids: pl.Series) -> str:
    """Return the form of most of `ids`: "number", "address", "flag" or "name"."""
    patterns = {"number": r"^[\d.-]+$", "address": "@", "flag": r"(?i)^(?:true|false|yes|no)$"}
    return next((form for form, pattern in patterns.items() if 2 * ids.str.contains(pattern).sum() > len(ids)), "name")


def _is_numeric(column: pl.Series) -> bool:
    """Return whether `column` holds only numbers, as such or as text."""
    if column.dtype != pl.String:
        return column.dtype.is_numeric()
    return bool(column.str.contains(r"^\s*-?\d+(?:\.\d+)?\s*$").all())


def _has_member_values(cells: pl.DataFrame, stem: str) -> bool:
    """Return whether the numbered columns `cells` hold ids, which recur or leave cells empty, but differ in a row."""
    items = pl.concat(_explode_ids(cells, [name]).with_columns(column=pl.lit(name)) for name in cells.columns)
    items = items.filter(pl.col("id") != "0")
    if items.is_empty() or items["id"].str.contains(r"^-?\d*\.\d*[1-9]|^\d+[:/]\d|^\d{4}-\d\d-").any():
        return False
    if re.fullmatch(_GENERIC_STEM_PATTERN, stem) and (stem == "column" or _classify_ids(items["id"]) == "number"):
        return False
    if len({_classify_ids(column["id"]) for column in items.partition_by("column")}) > 1:
        return False
    repeating_row_count = items.filter(pl.struct("row", "id").is_duplicated())["row"].n_unique()
    is_shared = items.select(pl.col("column").n_unique().over("id") > 1).to_series().any()
    is_padded = len(cells.columns) >= _MIN_GROUP_COLUMNS and (items["column"] == cells.columns[-1]).sum() < cells.height
    return (is_shared or is_padded) and repeating_row_count <= _MAX_REPEATING_ROW_FRACTION * cells.height
