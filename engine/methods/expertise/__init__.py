"""The declaration of the method `expertise`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from typing_extensions import override

from tieframe.core.method import Method
from tieframe.methods.communities import COMMUNITIES_METHOD
from tieframe.methods.expertise.options import ExpertiseOptions
from tieframe.methods.expertise.outputs import ExpertiseMetadata, ExpertiseTable
from tieframe.methods.roles import ROLES_METHOD

if TYPE_CHECKING:
    from tieframe.model.method_result import IntermediateTables, MethodResult
    from tieframe.model.network import Network
    from tieframe.results.charts import Chart
    from tieframe.results.presenter import Presenter


class ExpertiseMethod(Method[ExpertiseOptions, ExpertiseMetadata]):
    """Who is an expert on what, and who took up which attribute after meeting whom.

    An expertise is an attribute that a node has in more snapshots than the attribute's popularity explains. A
    conversation, a span or a known thread counts once. Only the sender earns the attributes of an event that has one,
    and one-member events count. A transfer is a first contact with an attribute, in the company of someone who had
    already used it twice, that is followed by a use with other people in a later conversation. `uptake` compares how
    often that happens with like contacts where nobody had: an association, not a cause.

    >>> import tieframe as tf
    >>> from tieframe.data import sample
    >>> tf.expertise(tf.read(sample("papers"))).expertise.select("node", "attribute").row(0)
    ('author-0000', 'babababax')
    """

    name = "expertise"
    options_type = ExpertiseOptions
    metadata_type = ExpertiseMetadata
    table_keys = ExpertiseTable
    example_arguments = "ai/ --tags tags --snapshot day -o results"
    requires_time = True
    optional_dependencies = (ROLES_METHOD, COMMUNITIES_METHOD)
    is_skippable = True

    @override
    def check_input(self, network: Network, options: ExpertiseOptions) -> str | None:
        """Validate `options` against `network`, and return any reason why `expertise` cannot run on it."""
        from tieframe.methods.expertise.compute import check_expertise_input

        return check_expertise_input(network, options)

    @override
    def compute_result(
        self, network: Network, options: ExpertiseOptions, upstream: IntermediateTables
    ) -> MethodResult[ExpertiseMetadata]:
        """Run `expertise` on `network`, with the intermediate tables of its dependencies in `upstream`."""
        from tieframe.methods.expertise.compute import compute_expertise

        return compute_expertise(network, options, upstream)

    @override
    def load_presenter_type(self) -> type[Presenter[ExpertiseMetadata]]:
        """Import the presenter of `expertise`."""
        from tieframe.methods.expertise.presenter import ExpertisePresenter

        return ExpertisePresenter

    @override
    def load_charts(self) -> Mapping[str, Chart]:
        """Import the charts of `expertise`, by name."""
        from tieframe.methods.expertise.charts import CHARTS

        return CHARTS


EXPERTISE_METHOD = ExpertiseMethod()
