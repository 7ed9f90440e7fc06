"""The declaration of the method `compare`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from typing_extensions import override

from tieframe.core.method import Method
from tieframe.methods.activity import ACTIVITY_METHOD
from tieframe.methods.communities import COMMUNITIES_METHOD
from tieframe.methods.compare.options import CompareOptions
from tieframe.methods.compare.outputs import CompareMetadata, CompareTable
from tieframe.methods.evolution import EVOLUTION_METHOD

if TYPE_CHECKING:
    from tieframe.model.method_result import IntermediateTables, MethodResult
    from tieframe.model.network import Network
    from tieframe.results.charts import Chart
    from tieframe.results.presenter import Presenter


class CompareMethod(Method[CompareOptions, CompareMetadata]):
    """What changed between two periods: the ties, nodes and pairs of groups that grew, faded or left.

    Each has a rate before and after. `q_value` tests whether it changed more than the typical one did, by a
    quasi-likelihood F-test on the variation between windows of time, so that a burst is not taken for a change. The
    change of the whole network is reported separately.

    >>> import tieframe as tf
    >>> from tieframe.data import sample
    >>> results = tf.compare(tf.read(sample("papers")), before="2014..2018", after="2019..2024", by="venue")
    >>> results.node_changes.filter(change="left").height
    212
    """

    name = "compare"
    options_type = CompareOptions
    metadata_type = CompareMetadata
    table_keys = CompareTable
    example_arguments = "mail.mbox --before 2001-01..2001-06 --after 2001-Q4 -o results"
    requires_time = True
    optional_dependencies = (COMMUNITIES_METHOD, EVOLUTION_METHOD, ACTIVITY_METHOD)
    is_skippable = True
    bytes_per_tie = 200

    @override
    def check_input(self, network: Network, options: CompareOptions) -> str | None:
        """Validate `options` against `network`, and return any reason why `compare` cannot run on it."""
        from tieframe.methods.compare.compute import check_compare_input

        return check_compare_input(network, options)

    @override
    def compute_result(
        self, network: Network, options: CompareOptions, upstream: IntermediateTables
    ) -> MethodResult[CompareMetadata]:
        """Run `compare` on `network`, with the intermediate tables of its dependencies in `upstream`."""
        from tieframe.methods.compare.compute import compute_compare

        return compute_compare(network, options, upstream)

    @override
    def load_presenter_type(self) -> type[Presenter[CompareMetadata]]:
        """Import the presenter of `compare`."""
        from tieframe.methods.compare.presenter import ComparePresenter

        return ComparePresenter

    @override
    def load_charts(self) -> Mapping[str, Chart]:
        """Import the charts of `compare`, by name."""
        from tieframe.methods.compare.charts import CHARTS

        return CHARTS


COMPARE_METHOD = CompareMethod()
