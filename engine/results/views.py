"""Declarations of a method's contributions to the report's views. A view is the page of one node, group or topic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from tieframe.results.node_noun import NodeNoun
from tieframe.results.rich_text import LinkedText, create_link

# The kinds of view to which several methods contribute.
PERSON_VIEW = "person"
TOPIC_VIEW = "topic"


def resolve_view_kind(kind: str, noun: NodeNoun) -> str:
    """Return `kind` as the report displays it and has it in URLs: `PERSON_VIEW` is "node" in a two-mode network."""
    return noun.adapt_text(kind)


def create_topic_link(attribute: str) -> LinkedText:
    """Return a link to the view of an attribute. In plain text the attribute is quoted."""
    return create_link(TOPIC_VIEW, attribute, attribute, in_quotes=True)


@dataclass(frozen=True)
class GroupListing:
    """All groups of one kind, such as communities. Each of them gets a view."""

    kind: str
    """The kind of view, which is also the singular noun that the report displays."""
    plural_noun: str
    groups: pl.DataFrame
    """One row per group: its `key`, its display `name` and its number of `people`."""
    members: pl.DataFrame | None = None
    """At most one row per `node`, with the `key` of its group."""
    is_cohesive: bool = False
    """Whether most ties are within groups, so that a plot of the groups can represent the network."""


@dataclass(frozen=True)
class Panel:
    """A section that appears in every view of one kind."""

    kind: str
    title: str
    rows: pl.DataFrame
    """The first column is the key of the view to which a row belongs. The others are displayed, in row order."""
    link_columns: Mapping[str, str] = field(default_factory=dict)
    """For each column of keys, or of lists of keys, the kind of view to which they link."""
    time_columns: tuple[str, ...] = ("since", "when")
    """The columns that are formatted as snapshots."""
    row_template: str = ""
    """Renders each row as a paragraph instead of a table row. `{name}` is replaced by the value of that column, and a
    sentence that refers to a null value is omitted."""
    note: str = ""
    """A footnote below the content."""
    empty_message: str = ""
    """The text for a view that has no rows. If it is empty, such a view omits the panel."""
    is_plotted: bool = False
    """Whether the view's network plot shows the nodes in the second column."""
    period_labels: Sequence[str] = ()
    """Makes the panel a time series. The second column is then an index into these labels, and the third is drawn as a
    bar chart above the table, in which a period without a row is 0."""


@dataclass(frozen=True)
class TieDisplayColumn:
    """A tie column that the report shows in a node's table of partners."""

    column: str
    heading: str
    description: str = ""
    """A sentence for the table's footnote."""
    is_time: bool = False
    """Whether the values are formatted as snapshots."""
    is_sort_key: bool = False
    """Whether partners are sorted by this column. If no column is a sort key, they are sorted by active snapshots."""
