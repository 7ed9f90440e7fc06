"""The declaration of the method `strength`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from typing_extensions import override

from tieframe.core.method import Method
from tieframe.methods.shared.options import TiesOptions
from tieframe.methods.strength.outputs import StrengthMetadata, StrengthTable

if TYPE_CHECKING:
    from tieframe.model.method_result import IntermediateTables, MethodResult
    from tieframe.model.network import Network
    from tieframe.results.charts import Chart
    from tieframe.results.presenter import Presenter


class StrengthMethod(Method[TiesOptions, StrengthMetadata]):
    """How strong each tie is, whether it is beyond chance, and whether it will meet again.

    `strength` ranks ties from 0 to 1. `q_value` is small if a pair had more separate encounters than the activity of
    its endpoints explains. `recurrence` is the probability that it meets again within the horizon that the summary
    states. `backtest` scores these and simpler measures on the held-out last part of the log.

    >>> import tieframe as tf
    >>> from tieframe.data import sample
    >>> tf.strength(tf.read(sample("papers"))).tie_strength.sort("strength").select("interactions").row(0)
    (1,)
    """

    name = "strength"
    options_type = TiesOptions
    metadata_type = StrengthMetadata
    table_keys = StrengthTable
    example_arguments = "mail.mbox --snapshot week -o results"
    is_skippable = True
    bytes_per_tie = 450

    @override
    def resolve_command_options(self, options: TiesOptions) -> TiesOptions:
        """Apply the defaults and checks that hold only for the command `strength`."""
        options.reject_auto_p_rand()
        return options

    @override
    def compute_result(
        self, network: Network, options: TiesOptions, upstream: IntermediateTables
    ) -> MethodResult[StrengthMetadata]:
        """Run `strength` on `network`, with the intermediate tables of its dependencies in `upstream`."""
        from tieframe.methods.strength.compute import compute_strength

        return compute_strength(network, options)

    @override
    def load_presenter_type(self) -> type[Presenter[StrengthMetadata]]:
        """Import the presenter of `strength`."""
        from tieframe.methods.strength.presenter import StrengthPresenter

        return StrengthPresenter

    @override
    def load_charts(self) -> Mapping[str, Chart]:
        """Import the charts of `strength`, by name."""
        from tieframe.methods.strength.charts import CHARTS

        return CHARTS


STRENGTH_METHOD = StrengthMethod()
