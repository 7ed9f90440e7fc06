"""Sections of text, links and small tables that render as plain text or HTML, and formatters of their values."""

import re
import shutil
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from html import escape
from typing import Any, TypeAlias

import polars as pl

from tieframe.model.durations import SECONDS_PER_UNIT

Block: TypeAlias = str | pl.DataFrame | None
"""A paragraph or a table. `Section.add_blocks` skips None and empty blocks."""

_MAX_LINE_WIDTH = 120
"""Longer lines are hard to read, even in a wide terminal."""
_PARAGRAPH_INDENT = "  "
_TABLE_INDENT = "    "
_MIN_PRINTED_SHARE = 0.0005
"""A smaller share would round to 0.0%."""
_NUMERIC_CELL_PATTERN = re.compile(r"[-+<\d.,%e ]+")


@dataclass(frozen=True)
class Link:
    """A reference to the report's view of one entity."""

    kind: str
    """The kind of view, for example `PERSON_VIEW`."""
    key: Any
    """The entity's id within its kind."""
    text: str


class LinkedText(str):
    """A string that also records which of its segments are links. Only HTML rendering uses them."""

    segments: tuple[str | Link, ...] = ()


def create_link(kind: str, key: Any, text: str, *, in_quotes: bool = False) -> LinkedText:
    """Return `text` as a link to the view of the entity `key` of `kind`.

    `in_quotes` adds quotes to the plain text only, where no markup shows where the name ends.
    """
    linked_text = LinkedText(f'"{text}"' if in_quotes else text)
    linked_text.segments = (Link(kind, key, text),)
    return linked_text


def format_linked_text(template: str, *values: object) -> LinkedText:
    """Substitute `values` for the `{}` placeholders of `template`, and preserve their links.

    Pass user data in `values`, never in `template`, because it may contain braces.

    >>> format_linked_text("{} met {}.", create_link("person", 1, "Ana"), "Bo").segments
    ('', Link(kind='person', key=1, text='Ana'), ' met ', 'Bo', '.')
    """
    prefix, *literals = template.split("{}")
    fragments: list[object] = [prefix]
    for value, literal in zip(values, literals, strict=True):
        fragments += [value, literal]
    linked_text = LinkedText("".join(map(str, fragments)))
    linked_text.segments = tuple(segment for fragment in fragments for segment in _get_segments(fragment))
    return linked_text


def _get_segments(value: object) -> tuple[str | Link, ...]:
    """Return the segments of linked text, or any other value as one text segment."""
    return value.segments if isinstance(value, LinkedText) else (str(value),)


def join_linked_text(
    items: Iterable[str | None], separator: str = " ", last_separator: str | None = None
) -> LinkedText:
    """Join the non-empty `items`, and preserve their links. `last_separator`, if passed, precedes the last item."""
    texts = [item for item in items if item]
    placeholders = ["{}" for _ in texts]
    if last_separator and len(texts) > 1:
        placeholders[-2:] = [last_separator.join(placeholders[-2:])]
    return format_linked_text(separator.join(placeholders), *texts)


def format_list(items: Iterable[str | None]) -> LinkedText:
    """Join the non-empty `items` as an English enumeration.

    >>> format_list("abc"), format_list("a")
    ('a, b and c', 'a')
    """
    return join_linked_text(items, ", ", " and ")


@dataclass
class Section:
    """A titled sequence of paragraphs and tables."""

    title: str
    blocks: list[str | pl.DataFrame] = field(default_factory=list)
    question: str = ""
    """The question that `headline` answers. The report's first screen lists each question with its answers."""
    headline: str = ""
    """The main finding in non-technical words, with names. It precedes `blocks`, which hold the statistics."""

    @property
    def all_blocks(self) -> list[str | pl.DataFrame]:
        """All content in display order: `headline`, if there is one, and then `blocks`."""
        return [self.headline, *self.blocks] if self.headline else self.blocks

    def add_blocks(self, *blocks: Block) -> "Section":
        """Append the blocks that are neither None nor empty, and return this section."""
        self.blocks += [block for block in blocks if block is not None and len(block)]
        return self


@dataclass(repr=False)
class TextDocument:
    """Sections that print as wrapped text in a terminal and display as HTML in a notebook."""

    sections: list[Section]

    def __repr__(self) -> str:
        line_width = min(shutil.get_terminal_size((_MAX_LINE_WIDTH, 0)).columns, _MAX_LINE_WIDTH)
        return "\n\n".join(_format_section(section, line_width) for section in self.sections)

    def _repr_html_(self) -> str:
        """Return the sections as HTML, for Jupyter."""
        return "".join(
            f"<h3>{escape(section.title)}</h3>{render_blocks_html(section.all_blocks)}" for section in self.sections
        )


def _format_section(section: Section, line_width: int) -> str:
    """Return a section as plain text, with its content indented and its paragraphs wrapped to `line_width`."""
    wrapper = textwrap.TextWrapper(line_width - len(_PARAGRAPH_INDENT), break_long_words=False, break_on_hyphens=False)
    lines = [escape_control_characters(section.title)]
    for block in section.all_blocks:
        if isinstance(block, str):
            lines += [_PARAGRAPH_INDENT + line for line in wrapper.wrap(escape_control_characters(block))]
        else:
            lines += [_TABLE_INDENT + line for line in format_table_lines(block)]
    return "\n".join(lines)


def escape_control_characters(text: str) -> str:
    """Replace control characters by their Python escapes, so that user data cannot send terminal commands."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def format_cell(value: Any) -> str:
    """Return a table value as short text: "-" for null, a date for midnight, and a rounded float."""
    if value is None:
        return "-"
    if isinstance(value, list):
        return ", ".join(map(format_cell, value))
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}"
    return str(value)


def format_percent(share: float | None) -> str:
    """Return a fraction as a percentage with one decimal, "<0.1%" if it would round to zero, or "-" for None."""
    if share is None:
        return "-"
    return "<0.1%" if 0 < share < _MIN_PRINTED_SHARE else f"{share:.1%}"


def format_percent_columns(table: pl.DataFrame) -> pl.DataFrame:
    """Return `table` with every float column formatted as percentages."""
    return table.with_columns(
        pl.Series(column.name, map(format_percent, column), pl.String) for column in table if column.dtype.is_float()
    )


def format_shares(names: Iterable[str], shares: Iterable[float | None]) -> str:
    """Return each share with its name, for example "25.0% friend, 75.0% random"."""
    return ", ".join(f"{format_percent(share)} {name}" for name, share in zip(names, shares, strict=True))


def format_truncated_list(names: Sequence[str], max_count: int) -> str:
    """Join the first `max_count` names with commas, and append an ellipsis if there are more."""
    text = ", ".join(names[:max_count])
    return f"{text} ..." if len(names) > max_count else text


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Return a count with its noun, for example "1,200 ties". `plural` defaults to `singular` plus "s"."""
    if count == 1:
        return f"{count:,} {singular}"
    return f"{count:,} {plural or singular + 's'}"


def format_duration(seconds: float) -> str:
    """Return a rounded duration, in the longest unit up to a day of which it has at least two.

    >>> format_duration(90), format_duration(86_400), format_duration(600_000)
    ('90 seconds', '24 hours', '7 days')
    """
    unit = next((unit for unit in ("day", "hour", "minute") if seconds >= 2 * SECONDS_PER_UNIT[unit]), "second")
    return format_count(round(seconds / SECONDS_PER_UNIT[unit]), unit)


def _format_cells(table: pl.DataFrame) -> tuple[list[list[str]], list[bool]]:
    """Return the header and the rows of `table` as text, and for each column whether all its cells look numeric."""
    body = [[format_cell(value) for value in row] for row in table.iter_rows()]
    numeric_flags = [all(_NUMERIC_CELL_PATTERN.fullmatch(row[index]) for row in body) for index in range(table.width)]
    return [table.columns, *body], numeric_flags


def format_table_lines(table: pl.DataFrame) -> list[str]:
    """Return the header and the rows of `table` as aligned lines of text, with numbers aligned right."""
    text_rows, numeric_flags = _format_cells(table)
    text_rows = [[escape_control_characters(text) for text in row] for row in text_rows]
    widths = [max(map(len, column)) for column in zip(*text_rows, strict=True)]
    lines = []
    for row in text_rows:
        cells = (
            text.rjust(width) if is_numeric else text.ljust(width)
            for text, width, is_numeric in zip(row, widths, numeric_flags, strict=True)
        )
        lines.append("  ".join(cells).rstrip())
    return lines


def _render_bold_link(link: Link) -> str:
    """Return a link's text in bold, for a notebook, which has no view to link to."""
    return f"<b>{escape(link.text)}</b>"


def render_text_html(text: str, render_link: Callable[[Link], str] = _render_bold_link) -> str:
    """Return `text` as escaped HTML, with each of its links rendered by `render_link`."""
    return "".join(
        render_link(segment) if isinstance(segment, Link) else escape(segment) for segment in _get_segments(text)
    )


def render_blocks_html(
    blocks: Iterable[str | pl.DataFrame], render_link: Callable[[Link], str] = _render_bold_link
) -> str:
    """Return paragraphs and tables as escaped HTML, with each link rendered by `render_link`."""
    return "".join(
        f"<p>{render_text_html(block, render_link)}</p>" if isinstance(block, str) else _render_table_html(block)
        for block in blocks
    )


def _render_table_html(table: pl.DataFrame) -> str:
    """Return `table` as a horizontally scrollable HTML table, with numbers aligned right."""
    (header, *body), numeric_flags = _format_cells(table)
    alignments = ["right" if is_numeric else "left" for is_numeric in numeric_flags]

    def render_row(tag: str, texts: list[str]) -> str:
        """Return one table row whose cells are `tag` elements."""
        cells = (
            f'<{tag} style="text-align:{alignment}">{escape(text)}</{tag}>'
            for text, alignment in zip(texts, alignments, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    html_rows = render_row("th", header) + "".join(render_row("td", row) for row in body)
    return f'<div style="overflow-x:auto"><table>{html_rows}</table></div>'
