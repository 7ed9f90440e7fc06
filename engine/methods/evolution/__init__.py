"""The declaration of the method `evolution`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from typing_extensions import override

from tieframe.core.method import Method
from tieframe.methods.communities import COMMUNITIES_METHOD
from tieframe.methods.evolution.options import EvolutionOptions
from tieframe.methods.evolution.outputs import EvolutionMetadata, EvolutionTable

if TYPE_CHECKING:
    from tieframe.model.method_result import IntermediateTables, MethodResult
    from tieframe.model.network import Network
    from tieframe.results.charts import Chart
    from tieframe.results.presenter import Presenter


class EvolutionMethod(Method[EvolutionOptions, EvolutionMetadata]):
    """Communities over time: who moved, and which groups were born, split, merged or died.

    The recommended communities are followed through periods, under their numbers and names. The multislice modularity
    of Mucha et al. (2010) proposes changes, and only those that most perturbed runs show are reported.

    >>> import tieframe as tf
    >>> from tieframe.data.changing import changing_groups
    >>> sorted(tf.evolution(tf.read(changing_groups(240, 8).events)).community_events["kind"])
    ['birth', 'death', 'merge', 'split']
    """

    name = "evolution"
    options_type = EvolutionOptions
    metadata_type = EvolutionMetadata
    table_keys = EvolutionTable
    example_arguments = "papers.bib --window '5 years' -o results"
    requires_time = True
    optional_dependencies = (COMMUNITIES_METHOD,)
    is_skippable = True
    bytes_per_tie = 450

    @override
    def check_input(self, network: Network, options: EvolutionOptions) -> str | None:
        """Validate `options` against `network`, and return any reason why `evolution` cannot run on it."""
        from tieframe.methods.evolution.compute import check_evolution_input

        return check_evolution_input(network, options)

    @override
    def compute_result(
        self, network: Network, options: EvolutionOptions, upstream: IntermediateTables
    ) -> MethodResult[EvolutionMetadata]:
        """Run `evolution` on `network`, with the intermediate tables of its dependencies in `upstream`."""
        from tieframe.methods.evolution.compute import compute_evolution

        return compute_evolution(network, options, upstream)

    @override
    def load_presenter_type(self) -> type[Presenter[EvolutionMetadata]]:
        """Import the presenter of `evolution`."""
        from tieframe.methods.evolution.presenter import EvolutionPresenter

        return EvolutionPresenter

    @override
    def load_charts(self) -> Mapping[str, Chart]:
        """Import the charts of `evolution`, by name."""
        from tieframe.methods.evolution.charts import CHARTS

        return CHARTS


EVOLUTION_METHOD = EvolutionMethod()
