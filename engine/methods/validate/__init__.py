"""The declaration of the method `validate`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from typing_extensions import override

from tieframe.core.method import Method
from tieframe.methods.communities import COMMUNITIES_METHOD
from tieframe.methods.roles import ROLES_METHOD
from tieframe.methods.ties import TIES_METHOD
from tieframe.methods.validate.options import ValidateOptions
from tieframe.methods.validate.outputs import ValidateMetadata, ValidateTable

if TYPE_CHECKING:
    from tieframe.model.method_result import IntermediateTables, MethodResult
    from tieframe.model.network import Network
    from tieframe.results.charts import Chart
    from tieframe.results.presenter import Presenter


class ValidateMethod(Method[ValidateOptions, ValidateMetadata]):
    """Centralities by role and by class, with the statistical tests.

    It tests whether each role and class has the network position that Silva et al. expect, and measures how sensitive
    the roles are to their parameters, and the classes to the snapshot unit.

    >>> import tieframe as tf
    >>> from tieframe.data import sample
    >>> tf.validate(tf.read(sample("papers")), replicas=5).verdicts.row(0)[:5]
    ('node', 'degree', 'closure', 'innocuous', 'holds')
    """

    name = "validate"
    options_type = ValidateOptions
    metadata_type = ValidateMetadata
    table_keys = ValidateTable
    example_arguments = "papers.bib --sensitivity -o results"
    requires_time = True
    dependencies = (ROLES_METHOD, TIES_METHOD)
    optional_dependencies = (COMMUNITIES_METHOD,)
    is_skippable = True
    is_study = True
    bytes_per_tie = 350

    @override
    def is_study_requested(self, options: ValidateOptions) -> bool:
        """Return whether `--exact`, `--sources` or `--sensitivity` was passed."""
        return options.paths.exact or options.paths.sources is not None or options.sensitivity

    @override
    def compute_result(
        self, network: Network, options: ValidateOptions, upstream: IntermediateTables
    ) -> MethodResult[ValidateMetadata]:
        """Run `validate` on `network`, with the intermediate tables of its dependencies in `upstream`."""
        from tieframe.methods.validate.compute import compute_validation

        return compute_validation(network, options, upstream)

    @override
    def load_presenter_type(self) -> type[Presenter[ValidateMetadata]]:
        """Import the presenter of `validate`."""
        from tieframe.methods.validate.presenter import ValidatePresenter

        return ValidatePresenter

    @override
    def load_charts(self) -> Mapping[str, Chart]:
        """Import the charts of `validate`, by name."""
        from tieframe.methods.validate.charts import CHARTS

        return CHARTS


VALIDATE_METHOD = ValidateMethod()
