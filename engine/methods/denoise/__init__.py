"""The declaration of the method `denoise`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from typing_extensions import override

from tieframe.core.method import Method
from tieframe.methods.denoise.outputs import DenoiseMetadata, DenoiseTable
from tieframe.methods.roles import ROLES_METHOD
from tieframe.methods.shared.options import DenoiseOptions
from tieframe.methods.ties import TIES_METHOD

if TYPE_CHECKING:
    from tieframe.model.method_result import IntermediateTables, MethodResult
    from tieframe.model.network import Network
    from tieframe.results.charts import Chart
    from tieframe.results.presenter import Presenter


class DenoiseMethod(Method[DenoiseOptions, DenoiseMetadata]):
    """Remove weak or chance ties, if that helps standard algorithms to find communities.

    By default held-out snapshots choose among no filter, `local`, which keeps the strongest ties of each node, and the
    method of Leão et al. (2018): classify the ties with RECAST, remove those that are not social, and repeat.
    The table `filtered_interactions` is valid input for `tf.read`.

    >>> import tieframe as tf
    >>> from tieframe.data import sample
    >>> tf.denoise(tf.read(sample("stays")), p_rand=0.01, replicas=5).rounds["removed"][-1]
    0
    """

    name = "denoise"
    options_type = DenoiseOptions
    metadata_type = DenoiseMetadata
    table_keys = DenoiseTable
    example_arguments = "contacts.csv --p-rand 0.01 -o results"
    requires_time = True
    dependencies = (TIES_METHOD,)
    optional_dependencies = (ROLES_METHOD,)
    bytes_per_tie = 250

    @override
    def check_input(self, network: Network, options: DenoiseOptions) -> None:
        """Raise an error if `options` are invalid for `network`, before `denoise` starts."""
        from tieframe.methods.denoise.compute import check_denoise_input

        check_denoise_input(network, options)

    @override
    def compute_result(
        self, network: Network, options: DenoiseOptions, upstream: IntermediateTables
    ) -> MethodResult[DenoiseMetadata]:
        """Run `denoise` on `network`, with the intermediate tables of its dependencies in `upstream`."""
        from tieframe.methods.denoise.compute import denoise_network

        return denoise_network(network, options, upstream)

    @override
    def load_presenter_type(self) -> type[Presenter[DenoiseMetadata]]:
        """Import the presenter of `denoise`."""
        from tieframe.methods.denoise.presenter import DenoisePresenter

        return DenoisePresenter

    @override
    def load_charts(self) -> Mapping[str, Chart]:
        """Import the charts of `denoise`, by name."""
        from tieframe.methods.denoise.charts import CHARTS

        return CHARTS


DENOISE_METHOD = DenoiseMethod()
