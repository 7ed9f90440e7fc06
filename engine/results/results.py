"""`Results`: the public interface to one run, whether just computed or opened from a results directory."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import polars as pl
from typing_extensions import override

from tieframe.core.errors import OptionError, ResultsError, quote_value, suggest_names
from tieframe.core.method import AnyMethod
from tieframe.core.options import FilePath
from tieframe.core.paths import expand_user_path
from tieframe.core.table_keys import SummaryView
from tieframe.results.catalog import TableCatalog
from tieframe.results.charts import get_available_charts
from tieframe.results.directory import (
    commit_files,
    is_results_directory,
    lock_directory,
    read_manifest,
    select_table_checksums,
)
from tieframe.results.explain import explain_entity
from tieframe.results.export import export_results
from tieframe.results.graph import build_attributed_graph, to_igraph, to_networkx
from tieframe.results.joins import build_node_summary, build_tie_summary, has_ties
from tieframe.results.manifest import upgrade_manifest
from tieframe.results.network_chart import build_network_chart
from tieframe.results.network_plot import NetworkPlot
from tieframe.results.presenter import get_presenters
from tieframe.results.pseudonym_key import extend_key_file
from tieframe.results.rich_text import TextDocument
from tieframe.results.stored_table import StoredTable
from tieframe.results.summary import build_summary
from tieframe.runtime.chunked_table import ChunkedTable
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.progress import track_task

if TYPE_CHECKING:
    import altair


class Results(TableCatalog):
    """The results of one run.

    Every table is a `polars.DataFrame` attribute, collected on first use. `run` is the content of `run.json`.

    >>> import tieframe as tf
    >>> from tieframe.data import sample
    >>> results = tf.ties(tf.read(sample("stays")))
    >>> results.class_shares["class"].to_list()
    ['friend', 'bridge', 'acquaintance', 'random']
    """

    if not TYPE_CHECKING:  # A type checker accepts only the table attributes that methods declare.

        def __getattr__(self, name: str) -> pl.DataFrame:
            if name.startswith("_"):
                raise AttributeError(name)
            if name not in self:
                raise AttributeError(self._format_missing_table_message(name))
            return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._tables, *self.views]

    @override
    def _get_view_builders(self) -> Mapping[str, Callable[[TableCatalog], pl.DataFrame]]:
        """Return the builders of the summaries, which a study of several networks does not have."""
        if not self.is_single_network:
            return {}
        builders = {SummaryView.NODE_SUMMARY.value: build_node_summary}
        return builders | {SummaryView.TIE_SUMMARY.value: build_tie_summary} if has_ties(self) else builders

    @classmethod
    def open(cls, directory: Path, methods: Sequence[AnyMethod], limits: ResourceLimits) -> Self:
        """Open a results directory of any supported format version. Its tables are read on first use.

        Args:
            directory: The results directory.
            methods: All registered methods.
            limits: The resource limits of later queries.

        Raises:
            ResultsError: The directory contains no complete run, or its `run.json` is invalid.
        """
        if not is_results_directory(directory):
            raise ResultsError(
                f"{directory}: this is not a results directory, as it has no run.json. "
                "Pass the directory that was passed to -o."
            )
        with lock_directory(directory):
            run = read_manifest(directory)
            if run is None:
                raise ResultsError(f"{directory}: no run has finished here. Run a command with -o {directory} first.")
            tables = {}
            for filename, checksum in select_table_checksums(run["files"]).items():
                path = directory.absolute() / filename
                tables[filename.removesuffix(".parquet")] = StoredTable(path, checksum.get("bytes"), limits.batch_rows)
        results = cls(tables, upgrade_manifest(run), limits, methods)
        results.directory = directory
        results._validate_manifest()
        return results

    def _validate_manifest(self) -> None:
        """Parse every section of `run.json`, so that a damaged one raises now and not in the middle of a later use."""
        _ = self.manifest if self.is_single_network else self.header
        for method in self.executed_methods:
            self.get_metadata(method.metadata_type)

    def save(self, folder: FilePath) -> Self:
        """Write the results to the directory `folder`, replacing any previous run there, and return them reopened."""
        directory = expand_user_path(folder)
        writers = {f"{name}.parquet": self.parts(name).write_parquet for name in self._tables}
        with track_task("writing"):
            commit_files(directory, writers, self.run | self.compute_fingerprints(), self.limits)
        saved_results = self.open(directory, self._methods, self.limits)
        saved_results.run_state = self.run_state
        saved_results.key = self.key
        return saved_results

    def save_key(self, path: FilePath) -> Path:
        """Write the `key` of anonymous results as CSV, outside any results directory, and return its path.

        An existing key file is extended.

        Raises:
            OptionError: The path is not valid for a key, or has a key that is damaged or conflicts with this one.
            ResultsError: The results have no key.
        """
        if self.key is None:
            raise ResultsError(
                "these results have no key. Only a run with anonymize has one, and it is not saved with them."
            )
        key_path = expand_user_path(path)
        extend_key_file(key_path, self.key)
        return key_path

    def with_tables(self, **tables: pl.DataFrame) -> Self:
        """Return an unsaved copy of the results with additional tables, to save or query them together."""
        results = copy.copy(self)
        results._tables = self._tables | {name: ChunkedTable.from_frame(table) for name, table in tables.items()}
        results._table_cache = {
            name: table for name, table in self._table_cache.items() if name in self._tables
        } | tables
        results.directory = None
        return results

    def summary(self) -> TextDocument:
        """Return the main findings as text that prints in a terminal and displays in a notebook."""
        return build_summary(self)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        """Return the summary as HTML, for Jupyter."""
        return self.summary()._repr_html_()

    def _get_chart_factories(self, about: str | None = None) -> dict[str, Callable[[], "altair.TopLevelMixin"]]:
        """Return, for the name of each available chart, a function that builds it."""
        factories: dict[str, Callable[[], altair.TopLevelMixin]] = {
            name: partial(chart.to_altair, presenter)
            for presenter in get_presenters(self, about)
            for name, chart in get_available_charts(presenter).items()
        }
        if self.is_single_network:
            plot = NetworkPlot(self)
            if plot.has_ties:
                factories["network"] = partial(build_network_chart, plot)
        return factories

    @property
    def charts(self) -> list[str]:
        """The names of the available charts."""
        return list(self._get_chart_factories())

    def chart(self, name: str | None = None, about: str | None = None) -> "altair.TopLevelMixin":
        """Return an Altair chart. Its `save` method writes SVG, PNG or PDF.

        Args:
            name: One of `charts`, by default the first.
            about: The attribute to show, in a chart of one attribute.

        Raises:
            OptionError: There is no chart `name`.
        """
        factories = self._get_chart_factories(about)
        name = name or next(iter(factories), "")
        if name not in factories:
            hint = f"{suggest_names(name, factories)} They have: {', '.join(factories) or 'none'}."
            raise OptionError(f"these results have no chart {quote_value(name)}.{hint}")
        return factories[name]()

    def explain(self, node: Any, other: Any = None) -> TextDocument:
        """Return the results for a node or a tie, with the values that they derive from.

        Args:
            node: The id or label of a node, or the name of an attribute.
            other: A second node, to explain the tie between the two.
        """
        return explain_entity(self, node, other)

    def export(self, path: FilePath, table: str | None = None) -> Path:
        """Write GEXF, GraphML, CSV, Parquet or xlsx, according to the extension of `path`, and return the path.

        `table` selects the table to write, or for a graph the table of its ties.
        """
        return export_results(self, expand_user_path(path), table)

    def to_pandas(self, table: str | None = None) -> Any:
        """Return one table as a pandas frame, or by default a dict of all tables."""
        return self[table].to_pandas() if table else {name: self[name].to_pandas() for name in self._tables}

    def to_igraph(self, table: str | None = None) -> Any:
        """Return an `igraph.Graph` with all node and tie results as attributes. `table` selects a table of ties."""
        return to_igraph(build_attributed_graph(self, table))

    def to_networkx(self, table: str | None = None) -> Any:
        """Return a `networkx.Graph` with all node and tie results as attributes. `table` selects a table of ties."""
        return to_networkx(build_attributed_graph(self, table))
