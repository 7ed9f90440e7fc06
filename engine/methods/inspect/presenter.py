"""The summary of `inspect`."""

import polars as pl
from typing_extensions import override

from tieframe.core.errors import quote_value
from tieframe.methods.inspect.outputs import InspectMetadata, InspectTable
from tieframe.model.column_mapping import UNUSED_ROLE
from tieframe.results.presenter import Presenter
from tieframe.results.rich_text import Section, format_count
from tieframe.results.summary import build_rejected_rows_table

# The summary gives this many examples, which keeps each list to one short paragraph.
_EXAMPLE_ATTRIBUTE_COUNT = 12
_EXAMPLE_PAIR_COUNT = 5


class InspectPresenter(Presenter[InspectMetadata]):
    """The presenter of the column roles, the dropped rows, the merged names and the attributes."""

    title = "Attributes"
    workbook_excluded_tables = (InspectTable.EVENTS,)

    @override
    def build_summary(self) -> list[Section]:
        """Return the sections of the summary that report `inspect`."""
        rejected_rows = build_rejected_rows_table(self.results)
        rejection_sections = (
            [Section("Rows left out or adjusted").add_blocks(rejected_rows)] if rejected_rows.height else []
        )
        return [
            *self._build_column_sections(),
            *rejection_sections,
            *self._build_name_sections(),
            self._build_attribute_section(),
        ]

    def _build_column_sections(self) -> list[Section]:
        """Return the section with the role of each column, with one table for all files that have the same roles."""
        files_by_roles: dict[tuple[tuple[str, str], ...], list[str]] = {}
        for file_name, role_by_column in self.results.manifest.column_roles.items():
            files_by_roles.setdefault(tuple(role_by_column.items()), []).append(file_name)
        blocks: list[str | pl.DataFrame] = []
        for roles, (first_file, *other_files) in files_by_roles.items():
            if len(files_by_roles) > 1:
                others = f" and {format_count(len(other_files), 'other file')}" if other_files else ""
                blocks.append(f"In {first_file}{others}:")
            columns_by_role: dict[str, list[str]] = {}
            for name, role in sorted(roles, key=lambda item: item[1] == UNUSED_ROLE):
                columns_by_role.setdefault(role.replace("_", " "), []).append(name)
            unused_columns = columns_by_role.pop(UNUSED_ROLE, ["none"])
            records = [(name, role) for role, names in columns_by_role.items() for name in names]
            blocks.append(pl.DataFrame(records, schema=["column", "role"], orient="row"))
            blocks.append(f"Unused: {', '.join(unused_columns)}.")
        return [Section("Columns").add_blocks(*blocks)] if blocks else []

    def _build_name_sections(self) -> list[Section]:
        """Return the section on merged names and likely aliases, or no section if there are none."""
        merged_names = self.results[InspectTable.MERGED_NAMES]
        likely_aliases = self.results[InspectTable.LIKELY_ALIASES]
        paragraphs = []
        if merged_names.height:
            paragraphs.append(f"Merged: {_format_example_pairs(merged_names)}")
        if likely_aliases.height:
            alias_count = format_count(likely_aliases.height, "likely alias", "likely aliases")
            paragraphs.append(
                f"{alias_count}, not merged: {_format_example_pairs(likely_aliases)} "
                "Write them with --suggest-aliases FILE, check them, and give that file to --aliases."
            )
        return [Section("Names").add_blocks(*paragraphs)] if paragraphs else []

    def _build_attribute_section(self) -> Section:
        """Return the section with the number of attributes and the most frequent ones."""
        top_attributes = self.results[InspectTable.ATTRIBUTES].head(_EXAMPLE_ATTRIBUTE_COUNT)
        if top_attributes.is_empty():
            return Section(self.title).add_blocks("No attributes. Name a column with --text or --tags.")
        examples = ", ".join(f"{name} ({event_count:,})" for name, event_count in top_attributes.iter_rows())
        attribute_count = format_count(self.results.manifest.counts["attributes"], "attribute")
        return Section(self.title).add_blocks(f"{attribute_count}. In most events: {examples}.")


def _format_example_pairs(pairs: pl.DataFrame) -> str:
    """Format the first rows of a table that starts with a spelling and its node, as '"a" as "b", ... and more.'."""
    examples = ", ".join(
        f"{quote_value(spelling)} as {quote_value(node)}"
        for spelling, node, *_ in pairs.head(_EXAMPLE_PAIR_COUNT).rows()
    )
    return f"{examples} and more." if pairs.height > _EXAMPLE_PAIR_COUNT else f"{examples}."
