"""The declaration of the method `ties`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from typing_extensions import override

from tieframe.core.method import Method
from tieframe.methods.shared.options import TiesOptions
from tieframe.methods.ties.outputs import TiesMetadata, TiesTable

if TYPE_CHECKING:
    from tieframe.model.method_result import IntermediateTables, MethodResult
    from tieframe.model.network import Network
    from tieframe.results.charts import Chart
    from tieframe.results.presenter import Presenter


class TiesMethod(Method[TiesOptions, TiesMetadata]):
    """Friend, bridge, acquaintance or random for ties (RECAST).

    The method is that of Vaz de Melo et al. (2015). Persistence is the fraction of snapshots in which a pair met, and
    overlap is c / (d_u + d_v - 2 - c) for c common neighbours. A feature is social if at most `p_rand` of a null
    model's ties have at least its value. A tie is a friend if both are social, a bridge if only persistence is, and an
    acquaintance if only overlap is. For group events the null model shuffles the members of events, and a common
    neighbour counts only if it never shared an event with both endpoints. For two-mode data it pairs only nodes of
    different kinds. By default mass events are excluded from the test, and a tie that has no other event is random.

    >>> import tieframe as tf
    >>> from tieframe.data import sample
    >>> tf.ties(tf.read(sample("stays")), p_rand=0.01, replicas=5).ties.columns[:6]
    ['source', 'target', 'active_snapshots', 'persistence', 'common_neighbors', 'overlap']
    """

    name = "ties"
    options_type = TiesOptions
    metadata_type = TiesMetadata
    table_keys = TiesTable
    example_arguments = "contacts.csv --snapshot day -o results"
    requires_time = True
    bytes_per_tie = 130

    @override
    def resolve_command_options(self, options: TiesOptions) -> TiesOptions:
        """Apply the defaults and checks that hold only for the command `ties`."""
        options.reject_auto_p_rand()
        return options

    @override
    def compute_result(
        self, network: Network, options: TiesOptions, upstream: IntermediateTables
    ) -> MethodResult[TiesMetadata]:
        """Run `ties` on `network`, with the intermediate tables of its dependencies in `upstream`."""
        from tieframe.methods.ties.compute import compute_ties

        return compute_ties(network, options)

    @override
    def load_presenter_type(self) -> type[Presenter[TiesMetadata]]:
        """Import the presenter of `ties`."""
        from tieframe.methods.ties.presenter import TiesPresenter

        return TiesPresenter

    @override
    def load_charts(self) -> Mapping[str, Chart]:
        """Import the charts of `ties`, by name."""
        from tieframe.methods.ties.charts import CHARTS

        return CHARTS


TIES_METHOD = TiesMethod()
