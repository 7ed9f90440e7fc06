"""The declaration of the method `forecast`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from typing_extensions import override

from tieframe.core.method import Method
from tieframe.methods.forecast.outputs import ForecastMetadata, ForecastTable
from tieframe.methods.shared.options import SeedOptions

if TYPE_CHECKING:
    from tieframe.model.method_result import IntermediateTables, MethodResult
    from tieframe.model.network import Network
    from tieframe.results.charts import Chart
    from tieframe.results.presenter import Presenter

# The cost of `forecast` is a fixed part and a part per node, whereas that of `run` grows with the interactions.
MIN_RUN_INTERACTIONS = 700_000
MIN_RUN_INTERACTIONS_PER_NODE = 700


class ForecastMethod(Method[SeedOptions, ForecastMetadata]):
    """Who will meet for the first time, and who is about to become inactive.

    For each recently active node, `tie_forecast` has its ten likeliest new partners, and `node_forecast` the
    probability that it has no interaction within the horizon that the summary states. `forecast_backtest` scores the
    models and simple scores on the held-out last quarter of the log.

    >>> import polars as pl
    >>> import tieframe as tf
    >>> mails = pl.DataFrame({"source": ["Ana", "Bo"], "target": ["Bo", "Cy"], "year": [2023, 2024]})
    >>> tf.forecast(tf.read(mails)).tie_forecast.select("source", "target", "shared_partners").rows()
    [('Cy', 'Ana', ['Bo'])]
    """

    name = "forecast"
    options_type = SeedOptions
    metadata_type = ForecastMetadata
    table_keys = ForecastTable
    example_arguments = "mail.mbox -o results"
    requires_time = True
    is_skippable = True
    bytes_per_tie = 700

    @override
    def check_run_cost(self, network: Network) -> str | None:
        """Return why `run` leaves `forecast` out on a network of this size, or None if it adds under a tenth."""
        min_interactions = max(MIN_RUN_INTERACTIONS, MIN_RUN_INTERACTIONS_PER_NODE * network.counts["nodes"])
        if network.counts["interactions"] >= min_interactions:
            return None
        return "it could add over a tenth to the time. Use tieframe forecast."

    @override
    def compute_result(
        self, network: Network, options: SeedOptions, upstream: IntermediateTables
    ) -> MethodResult[ForecastMetadata]:
        """Run `forecast` on `network`, with the intermediate tables of its dependencies in `upstream`."""
        from tieframe.methods.forecast.compute import compute_forecast

        return compute_forecast(network, options)

    @override
    def load_presenter_type(self) -> type[Presenter[ForecastMetadata]]:
        """Import the presenter of `forecast`."""
        from tieframe.methods.forecast.presenter import ForecastPresenter

        return ForecastPresenter

    @override
    def load_charts(self) -> Mapping[str, Chart]:
        """Import the charts of `forecast`, by name."""
        from tieframe.methods.forecast.charts import CHARTS

        return CHARTS


FORECAST_METHOD = ForecastMethod()
