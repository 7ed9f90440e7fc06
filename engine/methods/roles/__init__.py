"""The declaration of the method `roles`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from typing_extensions import override

from tieframe.core.method import Method
from tieframe.methods.roles.outputs import RolesMetadata, RolesTable
from tieframe.methods.shared.options import RolesOptions

if TYPE_CHECKING:
    from tieframe.model.method_result import IntermediateTables, MethodResult
    from tieframe.model.network import Network
    from tieframe.results.charts import Chart
    from tieframe.results.presenter import Presenter


class RolesMethod(Method[RolesOptions, RolesMetadata]):
    """Closure, brokerage or innocuous for nodes and interactions.

    The method is that of Silva, Laender and Vaz de Melo. An attribute is relevant to a node while the number of
    snapshots in which the node has had it is above Q3 + 1.5 (Q3 - Q1) of those of all its attributes. A node is closure
    if it ends with a relevant attribute, brokerage if it was otherwise active in more than one snapshot, and else
    innocuous.

    >>> import polars as pl, tieframe as tf
    >>> tags = ["graphs; a; b", "graphs; c; d", "graphs; e"]
    >>> log = pl.DataFrame({"source": "Ana", "target": ["Bo", "Bo", "Cy"], "year": [2019, 2020, 2021], "tags": tags})
    >>> tf.roles(tf.read(log)).node_roles.select("node", "role", "relevant").rows()
    [('Ana', 'closure', ['graphs']), ('Bo', 'closure', ['graphs']), ('Cy', 'innocuous', [])]
    """

    name = "roles"
    options_type = RolesOptions
    metadata_type = RolesMetadata
    table_keys = RolesTable
    example_arguments = "papers.bib --by venue -o results"
    requires_time = True
    is_skippable = True

    @override
    def resolve_command_options(self, options: RolesOptions) -> RolesOptions:
        """Apply the defaults and checks that hold only for the command `roles`."""
        # Only validate and run shuffle by default. An explicit 0 lets a later call reuse these roles.
        return replace(options, shuffles=0) if options.shuffles is None else options

    @override
    def check_input(self, network: Network, options: RolesOptions) -> str | None:
        """Validate `options` against `network`, and return any reason why `roles` cannot run on it."""
        from tieframe.methods.roles.compute import check_roles_input

        return check_roles_input(network, options)

    @override
    def compute_result(
        self, network: Network, options: RolesOptions, upstream: IntermediateTables
    ) -> MethodResult[RolesMetadata]:
        """Run `roles` on `network`, with the intermediate tables of its dependencies in `upstream`."""
        from tieframe.methods.roles.compute import compute_roles

        return compute_roles(network, options, upstream)

    @override
    def load_presenter_type(self) -> type[Presenter[RolesMetadata]]:
        """Import the presenter of `roles`."""
        from tieframe.methods.roles.presenter import RolesPresenter

        return RolesPresenter

    @override
    def load_charts(self) -> Mapping[str, Chart]:
        """Import the charts of `roles`, by name."""
        from tieframe.methods.roles.charts import CHARTS

        return CHARTS


ROLES_METHOD = RolesMethod()
