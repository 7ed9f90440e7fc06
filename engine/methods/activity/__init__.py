"""The declaration of the method `activity`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from typing_extensions import override

from tieframe.core.method import Method
from tieframe.methods.activity.options import ActivityOptions
from tieframe.methods.activity.outputs import ActivityMetadata, ActivityTable
from tieframe.methods.communities import COMMUNITIES_METHOD
from tieframe.methods.evolution import EVOLUTION_METHOD

if TYPE_CHECKING:
    from tieframe.model.method_result import IntermediateTables, MethodResult
    from tieframe.model.network import Network
    from tieframe.results.charts import Chart
    from tieframe.results.presenter import Presenter


class ActivityMethod(Method[ActivityOptions, ActivityMetadata]):
    """Every node and every pair of groups, period by period: who is overloaded, isolated or rising, and the silos.

    `node_activity` has a row for each node and period, zeros included. `group_activity` has the volume between two
    groups in a period. The groups are those of `by`, or else the communities.

    >>> import polars as pl
    >>> import tieframe as tf
    >>> mails = pl.DataFrame({"source": ["Ana", "Bo"], "target": ["Bo", "Cy"], "time": ["2024-01-05", "2024-03-09"]})
    >>> tf.activity(tf.read(mails), window="month").node_activity.filter(node="Bo")["events"].to_list()
    [1, 0, 1]
    """

    name = "activity"
    options_type = ActivityOptions
    metadata_type = ActivityMetadata
    table_keys = ActivityTable
    example_arguments = "mail.mbox --nodes staff.csv --by department --window month -o results"
    requires_time = True
    optional_dependencies = (COMMUNITIES_METHOD, EVOLUTION_METHOD)
    is_skippable = True

    @override
    def check_input(self, network: Network, options: ActivityOptions) -> str | None:
        """Validate `options` against `network`, and return any reason why `activity` cannot run on it."""
        from tieframe.methods.activity.compute import check_activity_input

        return check_activity_input(network, options)

    @override
    def compute_result(
        self, network: Network, options: ActivityOptions, upstream: IntermediateTables
    ) -> MethodResult[ActivityMetadata]:
        """Run `activity` on `network`, with the intermediate tables of its dependencies in `upstream`."""
        from tieframe.methods.activity.compute import compute_activity

        return compute_activity(network, options, upstream)

    @override
    def load_presenter_type(self) -> type[Presenter[ActivityMetadata]]:
        """Import the presenter of `activity`."""
        from tieframe.methods.activity.presenter import ActivityPresenter

        return ActivityPresenter

    @override
    def load_charts(self) -> Mapping[str, Chart]:
        """Import the charts of `activity`, by name."""
        from tieframe.methods.activity.charts import CHARTS

        return CHARTS


ACTIVITY_METHOD = ActivityMethod()
