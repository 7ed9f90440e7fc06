"""The first pass: each batch gets its column roles, and is filtered, encoded and stored."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tieframe.core.errors import OptionError, TieframeError, quote_value, suggest_names
from tieframe.core.options import parse_list
from tieframe.ingest import batch_encoding
from tieframe.ingest.batch import Batch, ReadContext
from tieframe.ingest.entities.bipartite import check_bipartite_columns
from tieframe.ingest.entities.encoding import DictionaryEncoder
from tieframe.ingest.entities.node_ids import NodeIdCollector
from tieframe.ingest.entities.side_tables import SideTables
from tieframe.ingest.events.attributes import AttributeEncoder
from tieframe.ingest.events.context import EventContext
from tieframe.ingest.events.filters import DEFERRED_FILTER_MARKER, evaluate_condition, find_referenced_columns
from tieframe.ingest.inference.columns import find_ignored_columns, is_author_name_column
from tieframe.ingest.inference.count_columns import is_tie_removal
from tieframe.ingest.inference.date_formats import IS_FINITE_END
from tieframe.ingest.inference.direction import detect_declared_direction
from tieframe.ingest.inference.direction_column import RowDirection, is_sender_role, parse_directions, reverse_pairs
from tieframe.ingest.inference.layout_cache import LayoutCache
from tieframe.ingest.inference.lists import detect_id_lists
from tieframe.ingest.inference.optional_columns import AttributeColumnSelector, WeightParser
from tieframe.ingest.inference.table_layout import TableLayout, infer_table_layout
from tieframe.ingest.inference.time_columns import create_timestamp_parser, parse_time_columns
from tieframe.ingest.inference.timestamps import TimestampParser
from tieframe.ingest.side_outputs import SideOutputCollector
from tieframe.kernels.arrays import BoolArray, compute_offsets, from_lists, to_lists
from tieframe.model.column_lookup import SWAPPED_ENDS_COLUMN
from tieframe.model.column_mapping import ColumnMapping
from tieframe.model.diagnostics import DiagnosticCode, Diagnostics
from tieframe.model.input_schema import InputSchema, ListSyntax
from tieframe.model.network import EXTRA_COLUMN_PREFIX
from tieframe.model.options import ReadOptions
from tieframe.runtime.chunked_table import SpillBuffer
from tieframe.runtime.progress import track_task


class StagingTable:
    """The encoded rows of all batches, with the evidence from which the schema is inferred.

    A staged row has `members` (provisional id codes), `sent`, `time`, `origin` (the code of its file) and `number`
    (its position there). Depending on the column roles it also has `end`, `weight`, `tokens`, `tags` and `key` (the
    code of the event or place that groups rows). The input's other columns follow, with `EXTRA_COLUMN_PREFIX`.
    """

    def __init__(
        self,
        context: ReadContext,
        side_tables: SideTables,
        layouts: LayoutCache,
        collector: SideOutputCollector,
        timings: dict[str, float],
    ) -> None:
        self.context = context
        self.side_tables = side_tables
        self.diagnostics = collector.diagnostics
        self.timings = timings
        self.staged_chunks = SpillBuffer(context.limits)
        self.input_row_count = 0

        self.id_collector = NodeIdCollector(context.options)
        self.attribute_encoder = AttributeEncoder(context, collector)
        self._key_encoder = DictionaryEncoder()

        # Evidence for the schema. The dictionaries are keyed by file name.
        self.column_mappings: dict[str, ColumnMapping] = {}
        self._layouts = layouts
        self._derived_columns: dict[str, Mapping[str, tuple[str, ...]]] = {}
        self.timestamp_parsers: dict[str, TimestampParser] = {}
        self.list_syntaxes: dict[str, dict[str, ListSyntax]] = {}
        self.declared_directions: set[bool | None] = set()
        self.weight_parser = WeightParser(context.options, self.diagnostics)
        self._attribute_selector = AttributeColumnSelector(context.options, self.diagnostics)
        self._are_roles_reproducible = True

        # The code of each (file name, row unit).
        self._origin_codes: dict[tuple[str, str], int] = {}
        # Each distinct combination of column roles and staged schema, the latter as an empty frame.
        self._variants: list[tuple[ColumnMapping, pl.DataFrame]] = []
        self._variant_by_chunk: list[int] = []
        # If some ids are lists: for each id code, the codes that replace it.
        self._members_by_code: pl.Series | None = None

    def stage_batch(self, batch: Batch) -> None:
        """Resolve the column roles of `batch`, drop and count its rejected rows, and store the rest encoded."""
        options = self.context.options
        layout = self._layouts.get_layout(batch)
        mapping = layout.mapping
        if options.bipartite:
            check_bipartite_columns(mapping, batch.file_name)
        if batch.file_name not in self.column_mappings:
            self._register_file(batch, layout)
        self.input_row_count += batch.rows.height
        if "file" not in map(str.casefold, batch.rows.columns):
            batch = replace(batch, rows=batch.rows.with_columns(file=pl.lit(batch.file_name, pl.Categorical)))
        batch = self._drop_non_events(batch, mapping)
        batch, deferred_filter_columns = self._apply_where_filter(batch)
        if batch.rows.is_empty():
            return
        batch = layout.add_merged_column(batch, options.list_sep)
        origin = self._origin_codes.setdefault((batch.file_name, batch.row_unit), len(self._origin_codes))
        chunk = pl.DataFrame(self._encode_batch(batch, mapping) | deferred_filter_columns).with_columns(
            *batch_encoding.iter_extra_columns(batch, mapping),
            number=batch.row_numbers.cast(pl.UInt32),
            origin=pl.lit(origin, pl.Int32),
        )
        self._variant_by_chunk.append(self._register_variant(mapping, chunk))
        self.staged_chunks.append(chunk)

    def resolve_column_mappings(self, *, has_weights: bool) -> dict[str, ColumnMapping]:
        """Return each file's final column roles, without an invalid weight column or an unused attribute column."""
        final_mappings = {}
        for file_name, mapping in self.column_mappings.items():
            mapping = self._attribute_selector.select_attribute_column(mapping)
            final_mappings[file_name] = mapping if has_weights else replace(mapping, weight=None)
        return final_mappings

    def list_column_roles(self, file_name: str, mapping: ColumnMapping) -> dict[str, str]:
        """Return the role of every column of a file, given its final `mapping`."""
        layouts = self._layouts.list_layouts(file_name)
        derived_columns = self._derived_columns[file_name]
        return {
            input_name: role
            for layout in layouts
            for name, role in layout.to_column_roles(mapping).items()
            for input_name in derived_columns.get(name, (name,))
        }

    def check_ignored_columns(self) -> None:
        """Raise `OptionError` if --ignore-columns names a column that no file has."""
        options = self.context.options
        layouts = [layout for file_name in self.column_mappings for layout in self._layouts.list_layouts(file_name)]
        columns = [name for layout in layouts for name in layout.columns]
        if options.ignore_columns in columns:
            return
        for name in parse_list(options.ignore_columns):
            if not find_ignored_columns(columns, replace(options, ignore_columns=name)):
                raise OptionError(
                    f"there is no column {quote_value(name)} for --ignore-columns.{suggest_names(name, columns)}"
                )

    def get_column_options(self, mapping: ColumnMapping) -> dict[str, str]:
        """Return `mapping` as option values, or nothing if passing them would change how some file is read."""
        if not self._are_roles_reproducible:
            return {}
        option_names = self.context.options.to_dict()
        return {role: name for role, name in mapping.to_dict().items() if role in option_names}

    def resolve_id_lists(self) -> tuple[ListSyntax, ...]:
        """Detect the ids that are lists of nodes, encode their items for `expand_id_lists`, and return the syntaxes."""
        mappings = list(self.column_mappings.values())
        raw_ids = self.id_collector.encoder.get_dictionary()
        # The items of a typed list or a list literal are already single members.
        has_text_members = all(
            syntaxes.get("members") is ListSyntax.SEMICOLON_OR_BAR or self._layouts.list_layouts(file_name)[0].group
            for file_name, syntaxes in self.list_syntaxes.items()
        )
        id_lists = detect_id_lists(
            raw_ids, mappings, self.staged_chunks, self.context.options, has_text_members=has_text_members
        )
        if not id_lists:
            return ()
        self._members_by_code = self.id_collector.split_ids(
            np.concatenate([group.codes for group in id_lists]),
            pl.concat(group.items.alias("items") for group in id_lists),
            are_names=all(is_author_name_column(mapping.members or "") for mapping in mappings),
        )
        return tuple(dict.fromkeys(group.syntax for group in id_lists))

    def expand_id_lists(self, chunk: pl.DataFrame) -> pl.DataFrame:
        """Replace each member that `resolve_id_lists` found to be a list by its items."""
        if self._members_by_code is None:
            return chunk
        codes, member_counts = from_lists(chunk["members"])
        item_codes, item_counts = from_lists(self._members_by_code.gather(codes))
        expanded_counts = np.diff(compute_offsets(item_counts)[compute_offsets(member_counts)])
        return chunk.with_columns(members=to_lists(item_codes, expanded_counts))

    def build_event_context(self) -> EventContext:
        """Return what the second pass needs to know about the staged rows."""
        return EventContext(
            options=self.context.options,
            limits=self.context.limits,
            diagnostics=self.diagnostics,
            origins=tuple(self._origin_codes),
            raw_keys=self._key_encoder.get_dictionary(),
            staged_row_count=self.staged_chunks.row_count,
        )

    def drain_chunks(self, schema: InputSchema) -> Iterator[pl.DataFrame]:
        """Yield the staged chunks once, with the decisions of `schema` applied and with common column types."""
        is_month_first_by_origin = [schema.files[file_name].time.is_month_first for file_name, _ in self._origin_codes]
        dtypes = batch_encoding.compute_common_schema(
            self._finalize_chunk(empty_chunk, mapping, has_weights=schema.has_weights, is_month_first=False)
            for mapping, empty_chunk in self._variants
        )
        for variant_index, chunk in zip(self._variant_by_chunk, self.staged_chunks.drain_chunks(), strict=True):
            mapping, _ = self._variants[variant_index]
            is_month_first = is_month_first_by_origin[chunk["origin"][0]]
            chunk = self._finalize_chunk(chunk, mapping, has_weights=schema.has_weights, is_month_first=is_month_first)
            if "end" in dtypes and "end" not in chunk:
                chunk = chunk.with_columns(end="time")
            chunk = batch_encoding.cast_to_schema(chunk, dtypes)
            if "weight" in chunk:
                chunk = chunk.with_columns(pl.col("weight").fill_null(1.0))
            yield chunk

    def _register_file(self, batch: Batch, layout: TableLayout) -> None:
        """Record the column roles of a file's first batch, and check that the first file's roles reproduce them."""
        self.column_mappings[batch.file_name] = layout.mapping
        first_file_name = next(iter(self.column_mappings))
        is_like_first_file = layout == self._layouts.list_layouts(first_file_name)[0]
        self._derived_columns[batch.file_name] = batch.derived_columns
        self._are_roles_reproducible &= batch.has_header and not batch.derived_columns
        is_checked = batch.file_name != first_file_name or layout.has_only_option_roles()
        if not self._are_roles_reproducible or (is_like_first_file and is_checked):
            return
        column_options: dict[str, Any] = self.get_column_options(next(iter(self.column_mappings.values())))
        replay_options = replace(self.context.options, **column_options)
        self._are_roles_reproducible = _is_mapping_reproducible(layout.mapping, batch, replay_options)

    def _register_variant(self, mapping: ColumnMapping, chunk: pl.DataFrame) -> int:
        """Return the index in `_variants` of `mapping` with the schema of `chunk`, adding it if it is new."""
        for index, (variant_mapping, empty_chunk) in enumerate(self._variants):
            if variant_mapping == mapping and empty_chunk.schema == chunk.schema:
                return index
        self._variants.append((mapping, chunk.clear()))
        return len(self._variants) - 1

    def _drop_non_events(self, batch: Batch, mapping: ColumnMapping) -> Batch:
        """Drop the reader's rejected rows, empty rows and repeated headers. Each counts under its first reason."""
        if batch.rejection_masks:
            is_dropped = np.zeros(batch.rows.height, np.bool_)
            for code, is_rejected in batch.rejection_masks.items():
                self.diagnostics.record_rejected_mask(code, is_rejected.to_numpy() & ~is_dropped, batch.format_location)
                is_dropped |= is_rejected.to_numpy()
            batch = batch.drop_rows(is_dropped)
        # Every event has a value in this column.
        key_column = (mapping.time or mapping.start) if mapping.has_time and not batch.wave else None
        key_column = key_column or mapping.source or next(name for name in batch.rows.columns if name != "file")
        if batch.rows[key_column].has_nulls():
            added_columns = {"file", str(mapping.time)} if batch.wave else {"file"}
            is_empty = batch.rows.select(pl.all_horizontal(pl.exclude(added_columns).is_null())).to_series()
            batch = self._drop_batch_rows(batch, is_empty.to_numpy(), DiagnosticCode.EMPTY_ROW)
        if batch.rows[key_column].dtype == pl.String:
            is_header = batch.rows[key_column].eq_missing(key_column)
            if key_column not in (mapping.time, mapping.start) and is_header.any():
                # An id may equal the name of its column, so the other columns must repeat their names too.
                for column in batch.rows.select(pl.col(pl.String)):
                    is_header &= column.eq_missing(column.name)
            batch = self._drop_batch_rows(batch, is_header.to_numpy(), DiagnosticCode.REPEATED_HEADER)
        if mapping.change:
            is_removal = is_tie_removal(batch.rows[mapping.change])
            batch = self._drop_batch_rows(batch, is_removal.to_numpy(), DiagnosticCode.TIE_REMOVAL)
        return batch

    def _drop_batch_rows(self, batch: Batch, is_dropped: BoolArray, code: DiagnosticCode) -> Batch:
        """Drop the marked rows and count them under `code`."""
        self.diagnostics.record_rejected_mask(code, is_dropped, batch.format_location)
        return batch.drop_rows(is_dropped)

    def _apply_where_filter(self, batch: Batch) -> tuple[Batch, dict[str, pl.Series]]:
        """Apply --where, or defer it until after entity resolution if it references a column of --nodes.

        Returns:
            The remaining rows, and the columns that a deferred condition needs, prefixed by `DEFERRED_FILTER_MARKER`.
        """
        condition = self.context.options.where
        if not condition or batch.rows.is_empty():
            return batch, {}
        row_columns = find_referenced_columns(condition, batch.rows.columns)
        node_columns = find_referenced_columns(condition, self.side_tables.node_columns)
        if set(map(str.casefold, node_columns)) - set(map(str.casefold, row_columns)):
            operands = {DEFERRED_FILTER_MARKER + name.casefold(): batch.rows[name] for name in row_columns}
            return batch, {DEFERRED_FILTER_MARKER: pl.repeat(True, batch.rows.height, eager=True), **operands}
        is_match = evaluate_condition(condition, batch.rows, self.context.limits, batch.file_name)
        return self._drop_batch_rows(batch, ~is_match, DiagnosticCode.FAILS_WHERE), {}

    def _encode_batch(self, batch: Batch, mapping: ColumnMapping) -> dict[str, pl.Series]:
        """Return the staged columns for the members, times, attributes and weight of `batch`."""
        options = self.context.options
        parser = self.timestamp_parsers.setdefault(batch.file_name, create_timestamp_parser(options, mapping))
        columns, list_syntaxes = batch_encoding.encode_members(batch, mapping, self.id_collector, self._key_encoder)
        self._record_list_syntaxes(batch.file_name, list_syntaxes)
        columns |= self._encode_direction(batch, mapping, columns["members"])
        columns |= parse_time_columns(batch, mapping, parser, options, self.diagnostics)
        attribute_columns = {
            role: batch.get_scalar_or_list_column(name)
            for role, name in (("text", mapping.text), ("tags", mapping.tags))
            if name
        }
        if self._attribute_selector.is_selection_deferred(mapping):
            self._attribute_selector.count_values(attribute_columns["tags"], attribute_columns["text"])
        else:
            columns |= self._encode_attributes(attribute_columns, mapping, batch.file_name)
        if mapping.weight:
            columns |= self.weight_parser.parse_column(batch.get_scalar_column(mapping.weight), batch)
        return columns

    def _encode_direction(self, batch: Batch, mapping: ColumnMapping, members: pl.Series) -> dict[str, pl.Series]:
        """Record the direction that `batch` declares, and return any staged columns that its rows' directions change.

        Those are `members`, with the acting node first, `SWAPPED_ENDS_COLUMN` and `is_undirected`, or else `is_sender`
        for rows of one member.
        """
        if not mapping.direction:
            self.declared_directions.add(detect_declared_direction(batch, mapping))
            return {}
        if mapping.event:
            self.declared_directions.add(True)
            return {"is_sender": is_sender_role(batch.rows[mapping.direction])}
        directions = parse_directions(batch, mapping, self.context.options)
        is_undirected = directions == RowDirection.NONE.value
        self.declared_directions.add(not is_undirected.all())
        is_reversed = directions == RowDirection.REVERSE.value
        return {
            "members": reverse_pairs(members, is_reversed, batch),
            "is_undirected": is_undirected,
            SWAPPED_ENDS_COLUMN: is_reversed,
        }

    def _encode_attributes(
        self, column_by_role: dict[str, pl.Series], mapping: ColumnMapping, file_name: str | None = None
    ) -> dict[str, pl.Series]:
        """Encode the column of role "tags" as `tags` and that of role "text" as `tokens`, where present."""
        encoded = {}
        with track_task("words", self.timings):
            if "tags" in column_by_role:
                encoded["tags"], syntax = self.attribute_encoder.encode_tags(column_by_role["tags"])
                if file_name is not None:
                    self._record_list_syntaxes(file_name, {"tags": syntax})
            if "text" in column_by_role:
                is_message_text = bool(mapping.source or mapping.place) or "subject" in str(mapping.text).lower()
                encoded["tokens"] = self.attribute_encoder.encode_text(
                    column_by_role["text"], is_message_text=is_message_text
                )
        return encoded

    def _record_list_syntaxes(self, file_name: str, syntax_by_role: dict[str, ListSyntax]) -> None:
        """Record the list syntax of each role, unless an earlier batch of the file has set it."""
        self.list_syntaxes[file_name] = syntax_by_role | self.list_syntaxes.get(file_name, {})

    def _finalize_chunk(
        self, chunk: pl.DataFrame, mapping: ColumnMapping, *, has_weights: bool, is_month_first: bool
    ) -> pl.DataFrame:
        """Apply the deferred decisions to a chunk: the date order, the interval ends, the weight and the attributes."""
        for name in ("time", "end"):
            if f"{name}_month_first" in chunk:
                month_first_times = chunk.drop_in_place(f"{name}_month_first")
                if is_month_first:
                    chunk = chunk.with_columns(month_first_times.alias(name))
        if mapping.duration:
            chunk = chunk.with_columns(end=pl.col("time") + pl.col("duration")).drop("duration")
        if "end" in chunk:
            chunk = chunk.with_columns(pl.when(IS_FINITE_END).then("end"))
        if "is_undirected" in chunk:
            # Among directed rows, an undirected one has no sender. Otherwise `InputSchema.is_directed` applies to all.
            is_mixed = self.context.options.directed == "auto" and True in self.declared_directions
            chunk = chunk.with_columns(sent=~(pl.col("is_undirected") & is_mixed)).drop("is_undirected")
        if mapping.weight:
            file_name = list(self._origin_codes)[chunk["origin"][0]][0] if chunk.height else None
            chunk = self.weight_parser.apply_separators(chunk, file_name)
            # The column was staged both as the weight and as an extra column.
            chunk = chunk.drop(EXTRA_COLUMN_PREFIX + mapping.weight if has_weights else "weight", strict=False)
        if not self._attribute_selector.is_selection_deferred(mapping):
            return chunk
        if self._attribute_selector.select_attribute_column(mapping).tags:
            column_by_role = {"tags": chunk[f"{EXTRA_COLUMN_PREFIX}{mapping.tags}"]}
        else:
            column_by_role = {"text": chunk[f"{EXTRA_COLUMN_PREFIX}{mapping.text}"]}
        return chunk.with_columns(**self._encode_attributes(column_by_role, mapping))


def _is_mapping_reproducible(mapping: ColumnMapping, batch: Batch, options: ReadOptions) -> bool:
    """Return whether `options` resolves the columns of `batch` to `mapping`."""
    try:
        return infer_table_layout(batch, options, Diagnostics()).mapping == mapping
    except TieframeError:
        return False
