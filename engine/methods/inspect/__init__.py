"""The declaration of the method `inspect`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from typing_extensions import override

from tieframe.core.method import Method
from tieframe.core.options import OptionGroup
from tieframe.methods.inspect.outputs import InspectMetadata, InspectTable

if TYPE_CHECKING:
    from tieframe.model.method_result import IntermediateTables, MethodResult
    from tieframe.model.network import Network
    from tieframe.results.presenter import Presenter


class InspectMethod(Method[OptionGroup, InspectMetadata]):
    """Show how the input is read: columns, span, snapshots and rows left out.

    `attributes` counts the events of each attribute, and `events` is the parsed input. `merged_names` has each spelling
    that was merged into another node. `likely_aliases` has the nodes that may be one person: review it, and pass it as
    `aliases`.

    >>> import tieframe as tf
    >>> from tieframe.data import sample
    >>> tf.inspect(tf.read(sample("papers"))).attributes["attribute"][0]
    'approach'
    """

    name = "inspect"
    options_type = OptionGroup
    metadata_type = InspectMetadata
    table_keys = InspectTable
    example_arguments = "dblp.xml.gz --save dblp.parquet"
    is_in_default_run = False

    @override
    def compute_result(
        self, network: Network, options: OptionGroup, upstream: IntermediateTables
    ) -> MethodResult[InspectMetadata]:
        """Run `inspect` on `network`, with the intermediate tables of its dependencies in `upstream`."""
        from tieframe.methods.inspect.compute import inspect_network

        return inspect_network(network)

    @override
    def load_presenter_type(self) -> type[Presenter[InspectMetadata]]:
        """Import the presenter of `inspect`."""
        from tieframe.methods.inspect.presenter import InspectPresenter

        return InspectPresenter


INSPECT_METHOD = InspectMethod()
