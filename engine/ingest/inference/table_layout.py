"""The role of every column of a table: first by the options and known names, then by the values of the rest.

A column that plainly holds further members, a direction or a count gets that role. If it only may, the table is refused
with the option that settles it. Any other column is recorded as unused.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from tieframe.core.errors import OptionError, quote_value
from tieframe.core.options import format_flag, parse_list
from tieframe.ingest.batch import Batch
from tieframe.ingest.inference import count_columns, member_columns, plausibility
from tieframe.ingest.inference.column_groups import ColumnGroup, build_column_group, merge_column_group
from tieframe.ingest.inference.columns import (
    find_ignored_columns,
    find_participant_columns,
    get_explicit_columns,
    is_recipient_column,
    resolve_column_mapping,
    resolve_column_name,
)
from tieframe.ingest.inference.direction_column import infer_direction_column, infer_sender_column
from tieframe.ingest.inference.missing_time import infer_unnamed_time_column
from tieframe.ingest.inference.time_names import find_loosely_named_parts
from tieframe.ingest.inference.time_parts import infer_time_parts
from tieframe.model.column_mapping import (
    UNUSED_ROLE,
    ColumnMapping,
    RowKind,
    find_column_by_aliases,
    normalize_column_name,
)
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.model.options import ReadOptions

_SAMPLE_ROWS = 5000  # Bounds the cost of the inferences from values.
_GROUP_ROLES = ("members", "target", "node")
_NODE_ROLES = ("source", "target", "copies", "blind_copies", "members", "node")
_INDEPENDENT_ROLES = frozenset({"source", "target", "members", "time", "weight", "text", "tags"})


@dataclass(frozen=True)
class TableLayout:
    """How the columns of a table are read."""

    columns: tuple[str, ...]
    """The input's own columns."""
    mapping: ColumnMapping
    group: ColumnGroup | None = None
    """The columns to merge into the one that `mapping` names for their role."""

    def add_merged_column(self, batch: Batch, separator: str | None) -> Batch:
        """Return `batch` with the list column of `group`. Of the columns in it, the numbered ones are not kept."""
        if self.group is None:
            return batch
        rows = batch.rows.with_columns(merge_column_group(batch, self.group, separator))
        # An organizer stays with the events, for --by.
        hosts = member_columns.find_host_columns(self.group.columns)
        omitted_columns = [name for name in self.group.columns if name not in hosts]
        return replace(batch, rows=rows, large_columns=(*batch.large_columns, *omitted_columns))

    def get_columns(self, *roles: str) -> list[str]:
        """Return the input's columns that have one of `roles`."""
        return [name for name, role in self.to_column_roles(self.mapping).items() if role in roles]

    def get_assigned_columns(self) -> list[str]:
        """Return the input's columns that have any role."""
        return [name for name, role in self.to_column_roles(self.mapping).items() if role != UNUSED_ROLE]

    def has_only_option_roles(self) -> bool:
        """Return whether each role is one column, which an option would name without changing any other role."""
        return self.group is None and self.mapping.to_dict().keys() <= _INDEPENDENT_ROLES

    def to_column_roles(self, mapping: ColumnMapping) -> dict[str, str]:
        """Return the role of each column under `mapping`, which may have fewer roles than the layout's own."""
        role_by_column = {name: role for role, name in reversed(mapping.to_dict().items())}
        if self.group is not None:
            role_by_column |= dict.fromkeys(self.group.columns, self.group.role)
        if mapping.has_sender:
            role_by_column["directed"] = "direction"
        return {name: role_by_column.get(name, UNUSED_ROLE) for name in self.columns}


def infer_table_layout(
    batch: Batch, options: ReadOptions, diagnostics: Diagnostics, first_layout: TableLayout | None = None
) -> TableLayout:
    """Return the layout of the table that starts with `batch`, and add warnings about it to `diagnostics`.

    If a file's columns vary between batches, its `first_layout` keeps defining the parts of the time.

    Raises:
        InputError: A required role cannot be inferred, a column is ambiguous, or the nodes are implausible.
        OptionError: Column options conflict, or name a missing column.
    """
    columns = _list_candidate_columns(batch.rows)
    ignored_columns = find_ignored_columns(columns, options)
    sample = batch.rows.head(_SAMPLE_ROWS).select(name for name in columns if name not in ignored_columns)
    group = _resolve_explicit_group(batch, columns, options)
    if not options.list_sep and not options.source:
        plausibility.check_not_springer_export(sample, batch.file_name)
    if batch.column_mapping.to_dict():
        return _add_time_parts(batch, _resolve_layout(batch, options, group), options, diagnostics, first_layout)

    has_explicit_participants = bool(get_explicit_columns(options).keys() & {*_NODE_ROLES, "event", "place"})
    if has_explicit_participants:
        layout = _resolve_layout(batch, options, group)
    else:
        layout = _infer_participant_layout(batch, sample, options)
    if layout.mapping.has_sender:
        return layout  # Saved events keep the columns that an earlier read has used or rejected.
    _check_plausibility(batch, sample, layout, options, is_explicit=has_explicit_participants)
    layout = _add_row_roles(batch, sample, layout, options)
    layout = _add_time_parts(batch, layout, options, diagnostics, first_layout)
    _check_unused_columns(batch, sample, layout, options, diagnostics, is_explicit=has_explicit_participants)
    return layout


def _list_candidate_columns(table: pl.DataFrame) -> list[str]:
    """Return the columns that can have a role. An object that was expanded to `name.field` columns has none itself."""
    parent_names = {name.partition(".")[0] for name in table.columns if "." in name}
    object_columns = {
        name for name in parent_names if name in table and (table[name].dtype == pl.Struct or not table[name].count())
    }
    return [name for name in table.columns if name not in object_columns]


def _resolve_explicit_group(batch: Batch, columns: Sequence[str], options: ReadOptions) -> ColumnGroup | None:
    """Return the columns of an option that names several, as in --members A,B,C, or None."""
    explicit_columns = get_explicit_columns(options)
    for role in _GROUP_ROLES:
        names = parse_list(getattr(options, role))
        if len(names) > 1 and explicit_columns[role] not in columns:
            if role == "node" and (options.place or options.within):
                raise OptionError("--node names several columns, but a stay or a visit has one node. Pass one column.")
            names = [resolve_column_name(name, columns, format_flag(role), batch.file_name) for name in names]
            return build_column_group(role, list(dict.fromkeys(names)), batch.rows.head(_SAMPLE_ROWS))
    return None


def _resolve_layout(
    batch: Batch, options: ReadOptions, group: ColumnGroup | None = None, **column_options: Any
) -> TableLayout:
    """Return the layout by names, as if `group` and `column_options` had been passed as options."""
    own_columns = _list_candidate_columns(batch.rows)
    columns = own_columns
    if group is not None:
        columns = [*(name for name in own_columns if name not in group.columns), group.name]
        column_options[group.role] = group.name
    options = replace(options, **column_options)
    mapping = resolve_column_mapping(columns, batch.column_mapping, options, batch.file_name)
    return TableLayout(tuple(own_columns), mapping, group)


def _infer_participant_layout(batch: Batch, sample: pl.DataFrame, options: ReadOptions) -> TableLayout:
    """Return the layout of a table for which neither its format nor an option names the participants."""
    named_roles: dict[str, Any] = find_participant_columns(sample.columns, options)
    mapping = ColumnMapping(**named_roles) if named_roles else None
    if mapping is not None and find_column_by_aliases(sample.columns, ["hassender"]):
        return _resolve_layout(batch, options)
    node_columns = [name for role, name in named_roles.items() if role in _NODE_ROLES]
    if all(map(plausibility.has_generic_name, node_columns)) and not options.bipartite and not batch.layout_name:
        plausibility.check_not_matrix(sample, node_columns, batch.file_name)

    def resolve_group(role: str, names: Sequence[str], **column_options: Any) -> TableLayout:
        """Return the layout in which `names` have `role`."""
        if len(names) == 1:
            return _resolve_layout(batch, options, None, **{role: names[0]}, **column_options)
        # A row's own node stays first, as the row's other columns describe it.
        group = build_column_group(role, names if role == "node" else sorted(names, key=sample.columns.index), sample)
        return _resolve_layout(batch, options, group, **column_options)

    source = named_roles.get("source") or find_column_by_aliases(sample.columns, ("from", "sender", "source", "ego"))
    if recipients := member_columns.infer_recipient_columns(sample.columns, source):
        return resolve_group("target", list({*recipients, named_roles.get("target", recipients[0])}), source=source)
    if not named_roles.get("source") and (nominations := member_columns.infer_nominations(sample.columns)):
        respondent, nominees = nominations
        return resolve_group("target", nominees, source=respondent)
    members = member_columns.infer_numbered_participants(sample, mapping, batch.file_name)
    if mapping is None and len(members) == 2 and not member_columns.find_host_columns(sample.columns):
        return _resolve_layout(batch, options, source=members[0], target=members[1])
    if mapping is None and not members:
        members = member_columns.find_member_list_columns(sample)
    layout = resolve_group("members", members) if members else _resolve_layout(batch, options)

    if (target := layout.mapping.target) and (
        copies := member_columns.infer_further_recipients(sample, target, _list_unused_columns(sample, layout))
    ):
        recipients = layout.get_columns("target", "copies", "blind_copies")
        return resolve_group("target", [*recipients, *copies], source=layout.mapping.source)
    role = "node" if layout.mapping.row_kind is RowKind.MEMBERS else "members"
    if members := layout.get_columns(role):
        further_members = member_columns.infer_further_members(sample, members, _list_unused_columns(sample, layout))
        if further_members and role == "node":
            return resolve_group(role, [*members, *further_members], event=layout.mapping.event)
        if further_members:
            return resolve_group(role, [*members, *further_members])
    return layout


def _list_unused_columns(sample: pl.DataFrame, layout: TableLayout) -> list[str]:
    """Return the columns of `sample` that have no role yet."""
    return [name for name in layout.get_columns(UNUSED_ROLE) if name in sample]


def _check_plausibility(
    batch: Batch, sample: pl.DataFrame, layout: TableLayout, options: ReadOptions, *, is_explicit: bool
) -> None:
    """Raise `InputError` if the nodes of `layout` are not people, unless an option vouches for them."""
    mapping = layout.mapping
    node_columns = layout.get_columns("source") if options.bipartite else layout.get_columns(*_NODE_ROLES)
    if not is_explicit and not options.bipartite and not options.columns:
        if not batch.has_header or layout.group:
            plausibility.check_not_matrix(sample, node_columns, batch.file_name)
        if not batch.has_header and mapping.source and mapping.target:
            plausibility.check_not_message_log(sample, mapping.source, mapping.target, batch.file_name)
    has_endpoint_names = batch.has_header and all(map(plausibility.has_endpoint_name, node_columns))
    if options.names != "exact" and not has_endpoint_names:
        plausibility.check_node_values(sample, node_columns, batch.file_name)


def _add_row_roles(batch: Batch, sample: pl.DataFrame, layout: TableLayout, options: ReadOptions) -> TableLayout:
    """Return `layout` with the unused columns that give each row's direction, its count or the removal of a tie."""
    if options.incoming is None and not _list_unused_columns(sample, layout) and not layout.mapping.weight:
        return layout
    sample = layout.add_merged_column(replace(batch, rows=sample), options.list_sep).rows
    if layout.mapping.source:
        if not layout.mapping.direction and not options.bipartite:
            unused = _list_unused_columns(sample, layout)
            direction = infer_direction_column(batch.rows, layout.mapping, unused, options, batch.file_name)
            layout = replace(layout, mapping=replace(layout.mapping, direction=direction))
        candidates = [*_list_unused_columns(sample, layout), *layout.get_columns("weight")]
        change = count_columns.infer_change_column(sample, candidates)
        layout = replace(layout, mapping=replace(layout.mapping, change=change))
    elif layout.mapping.row_kind is RowKind.MEMBERS and layout.group is None and not layout.mapping.direction:
        direction = infer_sender_column(sample, _list_unused_columns(sample, layout))
        layout = replace(layout, mapping=replace(layout.mapping, direction=direction))
    mapping = layout.mapping
    if options.incoming is not None and not mapping.direction:
        raise OptionError(f"{batch.file_name}: --incoming requires a column of directions. Pass --direction.")
    if mapping.weight or options.weight:
        return layout
    if mapping.change and count_columns.has_increment_sizes(batch.rows[mapping.change]):
        return replace(layout, mapping=replace(mapping, weight=mapping.change))
    # Without its punctuation, `time_s` would match the count `times`.
    candidates = [
        name for name in _list_unused_columns(sample, layout) if "clock" not in find_loosely_named_parts([name])
    ]
    weight = count_columns.infer_count_column(sample, mapping, candidates, batch.file_name)
    return replace(layout, mapping=replace(mapping, weight=weight))


def _add_time_parts(
    batch: Batch, layout: TableLayout, options: ReadOptions, diagnostics: Diagnostics, first_layout: TableLayout | None
) -> TableLayout:
    """Return `layout` with the columns that complete its times: those of `first_layout`, if `batch` has them."""
    if batch.wave is not None:
        return layout
    if not layout.mapping.has_time and not batch.column_mapping.to_dict():
        ignored_columns = find_ignored_columns(layout.columns, options)
        unused = [name for name in layout.get_columns(UNUSED_ROLE) if name not in ignored_columns]
        time = infer_unnamed_time_column(batch.rows.head(_SAMPLE_ROWS), unused, batch.file_name)
        layout = replace(layout, mapping=replace(layout.mapping, time=time))
    if first_layout is not None and set(first_layout.get_assigned_columns()) <= set(batch.rows.columns):
        return replace(layout, mapping=layout.mapping.with_time_of(first_layout.mapping))
    excluded_columns = set(find_ignored_columns(layout.columns, options)) - set(layout.get_assigned_columns())
    if layout.group is not None:
        excluded_columns.update(layout.group.columns)
    batch = replace(batch, rows=batch.rows.drop(excluded_columns))
    return replace(layout, mapping=infer_time_parts(batch, layout.mapping, options, diagnostics))


def _check_unused_columns(
    batch: Batch,
    sample: pl.DataFrame,
    layout: TableLayout,
    options: ReadOptions,
    diagnostics: Diagnostics,
    *,
    is_explicit: bool,
) -> None:
    """Warn about the unused columns that may matter.

    Raises:
        InputError: A column may hold further members, and no option names the participants.
    """
    mapping = layout.mapping
    unused = _list_unused_columns(sample, layout)
    if not unused:
        return
    if is_recipient_column(mapping.target):
        for copy_column in [name for name in unused if normalize_column_name(name) in ("cc", "bcc")]:
            unused.remove(copy_column)
            message = f"Column {quote_value(copy_column)} adds no recipients, as --target names them."
            diagnostics.add_warning(DiagnosticCode.UNMAPPED_RECIPIENT_COLUMN, message)
    if mapping.row_kind is RowKind.EVENTS:
        participants = layout.get_columns(*_NODE_ROLES)
        candidates = sorted(unused, key=member_columns.is_record_keeper_name)
        if name := member_columns.find_possible_member_column(
            sample, participants, candidates, has_groups=bool(mapping.members)
        ):
            if not is_explicit and batch.has_header and not member_columns.is_record_keeper_name(name):
                raise member_columns.build_possible_member_error(name, participants, mapping, batch.file_name)
            message = f"Column {quote_value(name)} may name further people, but adds no members."
            diagnostics.add_warning(DiagnosticCode.UNUSED_COLUMN, message)
    has_weight_role = mapping.weight or options.weight
    if not has_weight_role and (name := count_columns.find_possible_weight_column(sample, mapping, unused)):
        message = f"Each row counts once. If column {quote_value(name)} is its weight, pass it as --weight."
        diagnostics.add_warning(DiagnosticCode.UNUSED_COLUMN, message)
