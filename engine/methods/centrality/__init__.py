"""The declaration of the method `centrality`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from typing_extensions import override

from tieframe.core.method import Method
from tieframe.methods.centrality.options import CentralityOptions
from tieframe.methods.centrality.outputs import CentralityMetadata, CentralityTable

if TYPE_CHECKING:
    from tieframe.model.method_result import IntermediateTables, MethodResult
    from tieframe.model.network import Network
    from tieframe.results.charts import Chart
    from tieframe.results.presenter import Presenter


class CentralityMethod(Method[CentralityOptions, CentralityMetadata]):
    """Who connects the network, and how certain their rank is.

    Degree, betweenness and PageRank are computed on fractional weights, so that a broadcast or a large paper makes
    nobody central. `rank_low` and `rank_high` are a 90% bootstrap interval of the betweenness rank. `removal_impact` is
    the share of the network's efficiency that is lost without a leading node.

    >>> import polars as pl
    >>> import tieframe as tf
    >>> papers = pl.DataFrame({"authors": ["Ana; Bo; Cy", "Cy; Di"], "year": [2019, 2021]})
    >>> table = tf.centrality(tf.read(papers, members="authors", time="year")).node_centrality
    >>> table.select("node", "weighted_degree", "weighted_betweenness").row(2)
    ('Cy', 2.0, 2.0)
    """

    name = "centrality"
    options_type = CentralityOptions
    metadata_type = CentralityMetadata
    table_keys = CentralityTable
    example_arguments = "mail.mbox -o results"
    is_skippable = True
    bytes_per_tie = 250

    @override
    def compute_result(
        self, network: Network, options: CentralityOptions, upstream: IntermediateTables
    ) -> MethodResult[CentralityMetadata]:
        """Run `centrality` on `network`. It has no dependencies, so `upstream` is empty."""
        from tieframe.methods.centrality.compute import compute_centrality

        return compute_centrality(network, options)

    @override
    def load_presenter_type(self) -> type[Presenter[CentralityMetadata]]:
        """Import the presenter of `centrality`."""
        from tieframe.methods.centrality.presenter import CentralityPresenter

        return CentralityPresenter

    @override
    def load_charts(self) -> Mapping[str, Chart]:
        """Import the charts of `centrality`, by name."""
        from tieframe.methods.centrality.charts import CHARTS

        return CHARTS


CENTRALITY_METHOD = CentralityMethod()
