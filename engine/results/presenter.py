"""The base class through which a method contributes to the summary, `explain`, the report and the exports."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar

import polars as pl

from tieframe.core.method import AnyMethod
from tieframe.core.table_keys import NetworkTable, TableKey
from tieframe.results.catalog import TableCatalog
from tieframe.results.node_noun import NodeNoun
from tieframe.results.rich_text import Block, LinkedText, Section, create_link
from tieframe.results.snapshot_format import format_snapshot
from tieframe.results.views import PERSON_VIEW, GroupListing, Panel, TieDisplayColumn
from tieframe.runtime.session import Session

MetadataT = TypeVar("MetadataT")

UNORDERED_PAIR_CONDITION = "((source = $source AND target = $target) OR (source = $target AND target = $source))"
"""An SQL condition that matches the tie between the two bound node ids, in either direction."""


@dataclass(frozen=True)
class Presenter(Generic[MetadataT]):
    """Presents the results of one method.

    Each method's `presenter.py` has a subclass that defines `title` and `build_summary`. The other hooks are optional,
    and contribute nothing by default.
    """

    method: AnyMethod
    results: TableCatalog
    metadata: MetadataT
    """The method's section of `run.json`."""
    chart_subject: str | None = None
    """The `about` argument of `Results.chart`, for a chart that shows one of several attributes."""

    title: ClassVar[str]
    """The heading of the method's summary."""
    display_order: ClassVar[int] = 100
    """The sort key on the report's first screen, which starts with the most common questions."""
    subject: ClassVar[str | None] = None
    """Presenters with the same subject are adjacent in summaries and explanations, in their `display_order`."""
    reference: ClassVar[str] = ""
    """The citation that the report lists under its methods paragraph."""
    pair_table: ClassVar[TableKey | None] = None
    """The method's table with the `source` and `target` of every tie, if it has one."""
    tie_filter: ClassVar[tuple[str, str] | None] = None
    """A column of `get_tie_columns` that is false for removed ties, and the label of the report's switch for it."""
    workbook_excluded_tables: ClassVar[tuple[TableKey, ...]] = ()
    """The method's tables that an xlsx export omits by default."""
    tie_colors: ClassVar[tuple[str, Mapping[str, str]] | None] = None
    """A column of `get_tie_columns`, and the colour of each value. In exports, the last method takes precedence."""
    tie_color_title: ClassVar[str] = ""
    """The name of `tie_colors` in legends. The default is the name of its column."""
    tie_display_columns: ClassVar[tuple[TieDisplayColumn, ...]] = ()
    """The columns of `get_tie_columns` that the report shows in a node's table of partners."""

    @property
    def node_noun(self) -> NodeNoun:
        """The noun for nodes. Summaries and explanations must apply it. Charts and panels are adapted when built."""
        return NodeNoun(self.results.is_single_network and self.results.manifest.two_mode is not None)

    def build_summary(self) -> list[Section]:
        """Return the summary. It may use only `metadata` and materialized tables, so that printing computes nothing."""
        raise NotImplementedError

    def format_methods_text(self) -> str:
        """Return the method's sentences for the report's methods paragraph."""
        return ""

    def format_tie_color_note(self) -> str:
        """Return the sentences that follow the categories of `tie_colors` in the report's legend."""
        return ""

    def build_listings(self) -> list[GroupListing]:
        """Return the groups, such as communities, for which the method adds views to the report."""
        return []

    def build_panels(self) -> list[Panel]:
        """Return the panels that the method adds to the report's views of nodes and groups."""
        return []

    def explain_node(self, session: Session, node: Any) -> Section | None:
        """Return the method's explanation of a node, or None if it has none.

        Args:
            session: Has every result table, and the table `names` with the `label` of each `node`.
            node: The node's id, of the type that the tables use.
        """
        return None

    def explain_tie(self, session: Session, source: Any, target: Any, /) -> list[Block]:
        """Return the method's explanation of an existing tie. The two node ids may be in either order."""
        return []

    def explain_missing_tie(self, session: Session, source: Any, target: Any, /) -> list[Block]:
        """Return what the method says about two nodes that have no tie. The node ids may be in either order."""
        return []

    def explain_name(self, session: Session, name: str, /) -> list[Section]:
        """Return the explanations of entities other than nodes, such as attributes, that match `name`."""
        return []

    def get_explainable_names(self) -> pl.Series:
        """Return the names that `explain_name` recognises, for exact matching and for suggestions."""
        return pl.Series(dtype=pl.String)

    def get_node_columns(self) -> pl.DataFrame | None:
        """Return `node`, as the first column, and the columns that `node_summary`, graphs and exports show.

        A node has at most one row. `joins.py` has the rule for a name that two methods use. The `color` of the last
        method that has one takes precedence.
        """
        return None

    def get_tie_columns(self) -> pl.DataFrame | None:
        """Return `source`, `target` and the columns that `tie_summary`, graphs, exports and the report show.

        A tie has at most one row, with its endpoints in the order of `Network.decode_pairs` for an undirected pair.
        """
        return None

    def get_node_spells(self) -> pl.DataFrame | None:
        """Return time-dependent node attributes for GEXF: `node`, `since`, `until` and one column per attribute.

        A null `until` means the end of the data.
        """
        return None

    def get_tie_spells(self) -> pl.DataFrame | None:
        """Return the intervals in which ties are active, for GEXF: `source`, `target`, `since` and `until`."""
        return None

    def format_snapshot(self, snapshot: Any) -> str:
        """Return the start of a snapshot as text, at the precision of the run's snapshot unit."""
        return format_snapshot(snapshot, self.results.manifest.snapshots)

    def format_node_count(self, count: int) -> str:
        """Return "12 people", or "12 nodes" in a two-mode network, where some nodes may be items."""
        return self.node_noun.format_count(count)

    def create_node_links(self, nodes: Iterable[Any]) -> list[LinkedText]:
        """Return a link to each of a few node ids, with the node's label or else its id as text."""
        node_ids = list(nodes)
        node_table = self.results[NetworkTable.NODES]
        labels = {}
        if "label" in node_table:
            labels = dict(node_table.filter(pl.col("node").is_in(node_ids)).select("node", "label").iter_rows())
        return [create_link(PERSON_VIEW, node, str(labels.get(node) or node)) for node in node_ids]

    def select_top_rows(
        self, table: TableKey, count: int, *by: str | pl.Expr, where: pl.Expr | bool = True
    ) -> pl.DataFrame:
        """Return the `count` largest rows of a materialized table that match `where`, in descending order.

        The sort keys `by` must define a total order, or the result is not deterministic.
        """
        return self.results[table].filter(where).top_k(count, by=by).sort(by, descending=True, nulls_last=True)


def get_presenters(results: TableCatalog, chart_subject: str | None = None) -> list[Presenter[Any]]:
    """Return a presenter for each method that ran, in registration order."""
    return [
        method.load_presenter_type()(method, results, results.get_metadata(method.metadata_type), chart_subject)
        for method in results.executed_methods
    ]


def get_presenters_in_reading_order(results: TableCatalog) -> list[Presenter[Any]]:
    """Return the presenters in execution order, except that those of one `subject` are in their display order."""
    presenters = get_presenters(results)
    subjects = [presenter.subject or presenter.title for presenter in presenters]
    return sorted(
        presenters,
        key=lambda presenter: (subjects.index(presenter.subject or presenter.title), presenter.display_order),
    )
