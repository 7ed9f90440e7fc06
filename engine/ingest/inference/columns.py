"""Assignment of column roles, from explicit options, the format's preset and known column names, in that order.

A `dict[str, str]` of roles maps a field name of `ColumnMapping` to a column name.
"""

import re
from collections.abc import Sequence
from typing import Any

from tieframe.core.errors import InputError, OptionError, quote_value, suggest_names
from tieframe.core.options import format_flag, parse_list
from tieframe.ingest.inference.time_names import find_base_time_column, find_named_parts, list_time_option_columns
from tieframe.model.column_mapping import ColumnMapping, find_column_by_aliases, normalize_column_name
from tieframe.model.options import ReadOptions

# The normalized column names of each role, in descending priority.
_COLUMN_ALIASES = {
    "source": "source from sender src sourceid fromid senderid fromuser fromnodeid sourcenode caller ego "
    "node1 user1 person1 author1 id1 nodea usera persona i u tail actor",
    "target": "target to recipient recipients receiver receivers targets dst dest destination tgt targetid toid "
    "recipientid receiverid touser tonodeid targetnode callee alter node2 user2 person2 author2 id2 nodeb userb "
    "personb j v head",
    "members": "members authors participants attendees people coauthors author",
    "event": "event eventid paper paperid meeting meetingid publication publicationid work workid doi",
    "node": "node nodeid user userid person personid member memberid author authorid participant attendee visitor "
    "device deviceid",
    "place": "place placeid location locationid poi poiid room ap accesspoint",
    "time": "timestamp datetime date time when ts t unixtime unixts epoch createdat created creationdate sentat sent "
    "datesent sentdate eventtime eventdate publicationyear pubyear year publicationdate snapshot day week month hour "
    "step",
    "start": "start starttime startdate startedat tstart begin onset arrival checkin starthour startyear timein",
    "end": "end endtime enddate endedat tend stop terminus departure checkout endhour endyear timeout",
    "duration": "duration durations durationsec durationsecs durationseconds durationms durationmin durationmins "
    "durationminutes durationhours durationdays",
    "weight": "weight",
    "text": "text title subject",
    "tags": "attributes tags keywords topics tag topic",
    "copies": "cc",
    "blind_copies": "bcc",
    "has_sender": "hassender",
    "member_labels": "memberlabels",
}
# Fallbacks for the place role, if no other columns define the participants. Beside an author column only a thread
# qualifies, because authors who share a venue or a file have not met.
_THREAD_ALIASES = "thread threadid conversation conversationid channel channelid"
_IMPLICIT_PLACE_ALIASES = f"{_COLUMN_ALIASES['place']} {_THREAD_ALIASES} venue venueid page pageid file filename path"
_RECIPIENT_ALIASES = ("to", "recipient", "recipients", "receiver", "receivers")
_AUTHOR_NAME_PATTERN = r"(?:co|first|second|third|last|lead|other)?authors?\d*(?:full)?(?:names?|list|a|b)?\d*"
_ALL_ALIASES = {alias for aliases in _COLUMN_ALIASES.values() for alias in aliases.split()}

_VISIT_ROLES = ("node", "place")
_MEMBER_LIST_ROLES = ("members",)
# The combinations of roles that define an event's participants, in descending priority.
_PARTICIPANT_ROLE_SETS = (("source", "target"), _VISIT_ROLES, ("event", "node"), _MEMBER_LIST_ROLES)
_PARTICIPANT_ROLES = {role for role_set in _PARTICIPANT_ROLE_SETS for role in role_set}
_PARTICIPANT_COLUMNS_HINT = "Pass --source and --target, --members, --event and --node, or --node and --place."
_SPAN_END_ROLES = frozenset({"end", "duration"})
_MAX_LISTED_COLUMNS = 20  # Keeps the error message for a wide table readable.


def get_explicit_columns(options: ReadOptions) -> dict[str, str]:
    """Return the column name that `options` sets for each role, or several with commas. `--weight none` sets none."""
    option_values = {
        "source": options.source,
        "target": options.target,
        "members": options.members,
        "event": options.event,
        "node": options.node,
        "place": options.place,
        "time": options.time,
        "start": options.start,
        "end": options.end,
        "duration": options.duration,
        "weight": options.weight,
        "text": options.text,
        "tags": options.tags,
        "direction": options.direction,
    }
    explicit_roles = {
        role: ",".join(parse_list(name)) if isinstance(name, list | tuple | set) else str(name)
        for role, name in option_values.items()
        if name is not None
    }
    if explicit_roles.get("weight", "").lower() == "none":
        del explicit_roles["weight"]
    return explicit_roles


def list_explicit_column_names(options: ReadOptions) -> list[str]:
    """Return each name that `options` may set for a role: a value with commas is one name, or several."""
    values = get_explicit_columns(options).values()
    return list(dict.fromkeys(name for value in values for name in (value, *parse_list(value))))


def find_ignored_columns(columns: Sequence[str], options: ReadOptions) -> list[str]:
    """Return those of `columns` that --ignore-columns names."""
    if options.ignore_columns in columns:
        return [str(options.ignore_columns)]
    names = parse_list(options.ignore_columns)
    keys = set(map(normalize_column_name, names)) - {""}
    return [name for name in columns if name in names or normalize_column_name(name) in keys]


def find_participant_columns(columns: Sequence[str], options: ReadOptions) -> dict[str, str]:
    """Return the participant roles that follow from the names of `columns`, or none if they are incomplete."""
    explicit_names = set(map(normalize_column_name, get_explicit_columns(options).values()))
    unassigned_columns = [name for name in columns if normalize_column_name(name) not in explicit_names]
    roles = _infer_roles_from_aliases(unassigned_columns)
    try:
        return _resolve_participant_columns(roles, {}, unassigned_columns, "")
    except InputError:
        return {}


def is_author_name_column(column: str) -> bool:
    """Return whether the name `column`, or each name in a merged column, indicates authors' names rather than ids."""
    return all(re.fullmatch(_AUTHOR_NAME_PATTERN, normalize_column_name(name)) for name in column.split(","))


def compute_header_score(cells: Sequence[str], extra_names: Sequence[str]) -> int:
    """Count the distinct normalized `cells` that are a known column alias or one of `extra_names`."""
    known_names = _ALL_ALIASES | {normalize_column_name(name) for name in extra_names}
    cell_names = {normalize_column_name(cell) for cell in cells} - {""}
    return len(cell_names & known_names)


def resolve_column_name(name: str, columns: Sequence[str], option: str, location: str) -> str:
    """Return the column that equals `name`, or else the only one that matches it ignoring case and punctuation.

    Raises:
        OptionError: There is no unique match. The message starts with `location` and names the flag `option`.
    """
    if name in columns:
        return name
    normalized_name = normalize_column_name(name)
    matches = [column for column in columns if normalize_column_name(column) == normalized_name]
    if normalized_name and len(matches) == 1:
        return matches[0]
    raise OptionError(
        f"{location}: there is no column {quote_value(name)} for {option}.{suggest_names(name, columns)} "
        f"{_format_column_list(columns)}"
    )


def resolve_column_mapping(
    columns: Sequence[str], preset: ColumnMapping, options: ReadOptions, file_name: str
) -> ColumnMapping:
    """Return the role of each column. Explicit options override `preset`, and aliases apply only if it is empty.

    Raises:
        OptionError: Column options conflict, or name a missing column.
        InputError: The participant columns cannot be inferred.
    """
    explicit_names = get_explicit_columns(options)
    if time_columns := list_time_option_columns(options.time, columns):
        explicit_names["time"] = time_columns[0]
    explicit_roles = {
        role: resolve_column_name(name, columns, format_flag(role), file_name) for role, name in explicit_names.items()
    }
    ignored_columns = find_ignored_columns(columns, options)
    columns = [name for name in columns if name not in ignored_columns or name in explicit_roles.values()]
    inferred_roles = {role: name for role, name in preset.to_dict().items() if name not in ignored_columns}
    if not preset.to_dict():
        unassigned_columns = [name for name in columns if name not in explicit_roles.values()]
        inferred_roles = _infer_roles_from_aliases(unassigned_columns)
    if options.within is not None:
        inferred_roles = {role: name for role, name in inferred_roles.items() if role not in _SPAN_END_ROLES}
    candidate_roles = inferred_roles | explicit_roles

    participant_roles = _resolve_participant_columns(candidate_roles, explicit_roles, columns, file_name)
    if is_recipient_column(participant_roles.get("target")) and "target" not in explicit_roles:
        participant_roles |= _select_roles(inferred_roles, ("copies", "blind_copies"))
    if "members" in participant_roles and (not preset.members or participant_roles["members"] == preset.members):
        participant_roles |= _select_roles(candidate_roles, ("has_sender", "member_labels"))

    if "direction" in explicit_roles:
        if "source" not in participant_roles or options.bipartite:
            raise OptionError(f"{file_name}: --direction requires a source and a target of the same kind of node.")
        participant_roles["direction"] = explicit_roles["direction"]

    has_place = "place" in participant_roles
    time_roles = _resolve_time_columns(candidate_roles, explicit_roles, has_place, columns, file_name)
    attribute_roles = _resolve_attribute_columns(inferred_roles, explicit_roles)
    weight = explicit_roles.get("weight") if options.weight else inferred_roles.get("weight")
    roles: dict[str, Any] = participant_roles | time_roles | attribute_roles
    return ColumnMapping(**roles, weight=weight)


def is_recipient_column(column: str | None) -> bool:
    """Return whether the name `column` indicates the recipients of a message."""
    return normalize_column_name(column or "") in _RECIPIENT_ALIASES


def _select_roles(column_by_role: dict[str, str], roles: Sequence[str]) -> dict[str, str]:
    """Return the entries of `column_by_role` for those of `roles` that it has."""
    return {role: column_by_role[role] for role in roles if role in column_by_role}


def _format_column_list(columns: Sequence[str]) -> str:
    """Return the sentence of an error message that lists `columns`."""
    listing = ", ".join(quote_value(name)[1:-1] for name in columns[:_MAX_LISTED_COLUMNS])
    if len(columns) > _MAX_LISTED_COLUMNS:
        listing += ", ..."
    return f"The columns are: {listing or 'none'}."


def _infer_roles_from_aliases(columns: Sequence[str]) -> dict[str, str]:
    """Return the highest-priority match of each role. `time_parts.py` completes a time of several columns."""
    column_by_alias = {normalize_column_name(name): name for name in reversed(columns)}
    roles: dict[str, str] = {}
    for role, aliases in _COLUMN_ALIASES.items():
        matches = [alias for alias in aliases.split() if alias in column_by_alias]
        if matches:
            roles[role] = column_by_alias[matches[0]]
    if "tags" in roles and roles["tags"] in find_named_parts(columns, {""}).values():
        del roles["tags"]  # Beside Jahr and Monat, Tag is the day.
    if is_recipient_column(roles.get("target")) and (sender := find_column_by_aliases(columns, ("from", "sender"))):
        roles["source"] = sender  # In a mail table, a column named "source" is the provenance of the row.
    if "time" not in roles and "start" not in roles and (time_column := find_base_time_column(columns)):
        roles["time"] = time_column
    return roles


def _resolve_participant_columns(
    candidate_roles: dict[str, str], explicit_roles: dict[str, str], columns: Sequence[str], file_name: str
) -> dict[str, str]:
    """Return the first complete set in `_PARTICIPANT_ROLE_SETS` that includes every explicit participant role.

    A node and a place keep their priority only with an explicit --place or with spans. Otherwise they are the fallback.
    """
    requested_roles = explicit_roles.keys() & _PARTICIPANT_ROLES
    compatible_role_sets = [role_set for role_set in _PARTICIPANT_ROLE_SETS if requested_roles <= set(role_set)]
    if not compatible_role_sets:
        flags = " and ".join(map(format_flag, sorted(requested_roles)))
        raise OptionError(f"{flags} cannot be combined. {_PARTICIPANT_COLUMNS_HINT}")

    visit_roles: dict[str, str] = {}
    if _VISIT_ROLES in compatible_role_sets:
        node_column = candidate_roles.get("node")
        place_column = _find_place_column(candidate_roles, columns)
        if node_column and place_column:
            visit_roles = {"node": node_column, "place": place_column}

    has_spans = "start" in candidate_roles and bool(candidate_roles.keys() & _SPAN_END_ROLES)
    for role_set in compatible_role_sets:
        if role_set == _MEMBER_LIST_ROLES and visit_roles and visit_roles["node"] == candidate_roles.get("members"):
            break  # Beside a thread column, "author" holds one node rather than a list.
        distinct_columns = {candidate_roles.get(role) for role in role_set} - {None}
        is_complete = len(distinct_columns) == len(role_set)
        if is_complete and ("place" not in role_set or "place" in explicit_roles or has_spans):
            return _select_roles(candidate_roles, role_set)
    if visit_roles:
        return visit_roles
    raise InputError(
        f"{file_name}: cannot infer the participant columns. {_PARTICIPANT_COLUMNS_HINT} {_format_column_list(columns)}"
    )


def _find_place_column(candidate_roles: dict[str, str], columns: Sequence[str]) -> str | None:
    """Return the column, other than the node and the time, that can serve as the place of a visit."""
    node_column = candidate_roles.get("node")
    other_columns = (name for name in columns if name not in (node_column, candidate_roles.get("time")))
    aliases = _THREAD_ALIASES if node_column == candidate_roles.get("members") else _IMPLICIT_PLACE_ALIASES
    return find_column_by_aliases(other_columns, aliases.split())


def _resolve_time_columns(
    candidate_roles: dict[str, str],
    explicit_roles: dict[str, str],
    has_place: bool,
    columns: Sequence[str],
    file_name: str,
) -> dict[str, str]:
    """Return the roles of an instant (`time`) or a span (`start` with `end` or `duration`), or none."""
    if explicit_roles.keys() >= _SPAN_END_ROLES:
        raise OptionError("--end and --duration cannot be combined. Pass only one of them.")
    end_role = "duration" if "duration" in explicit_roles or "end" not in candidate_roles else "end"
    has_explicit_time = "time" in explicit_roles

    # A call log also has a time and a duration, but the duration affects the ties only for stays at a place.
    uses_duration = end_role == "duration" and ("duration" in explicit_roles or (has_place and not has_explicit_time))
    if uses_duration and {"time", "duration"} <= candidate_roles.keys():
        span_roles = {"start": candidate_roles["time"], "duration": candidate_roles["duration"]}
        if has_explicit_time or "start" not in candidate_roles:
            return span_roles

    is_span = {"start", end_role} <= candidate_roles.keys()
    if not is_span and explicit_roles.keys() & _SPAN_END_ROLES:
        raise OptionError(
            f"{file_name}: a stay or a span requires both --start and --{end_role}. {_format_column_list(columns)}"
        )
    if is_span and (not has_explicit_time or explicit_roles.keys() & {"start", "end", "duration", "place"}):
        return _select_roles(candidate_roles, ("start", end_role))
    if "time" in candidate_roles and "start" not in explicit_roles:
        return {"time": candidate_roles["time"]}
    if "start" in candidate_roles:
        return {"time": candidate_roles["start"]}
    return {}


def _resolve_attribute_columns(inferred_roles: dict[str, str], explicit_roles: dict[str, str]) -> dict[str, str]:
    """Return the `text` and `tags` roles: the explicit ones, else a column named "attributes", else all inferred."""
    if attribute_roles := _select_roles(explicit_roles, ("text", "tags")):
        return attribute_roles
    if normalize_column_name(inferred_roles.get("tags", "")) == "attributes":
        return {"tags": inferred_roles["tags"]}
    # If both exist, `AttributeColumnSelector` selects one after counting their non-empty values.
    return _select_roles(inferred_roles, ("tags", "text"))
