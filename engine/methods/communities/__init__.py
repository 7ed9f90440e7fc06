"""The declaration of the method `communities`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from typing_extensions import override

from tieframe.core.method import Method
from tieframe.methods.communities.options import CommunitiesOptions
from tieframe.methods.communities.outputs import CommunitiesMetadata, CommunitiesTable
from tieframe.methods.denoise import DENOISE_METHOD
from tieframe.methods.roles import ROLES_METHOD
from tieframe.methods.shared.options import PARTITION_BYTES_PER_TIE
from tieframe.methods.ties import TIES_METHOD

if TYPE_CHECKING:
    from tieframe.model.anonymization import PseudonymizedOptions, Pseudonymizer
    from tieframe.model.method_result import IntermediateTables, MethodResult
    from tieframe.model.network import Network
    from tieframe.results.charts import Chart
    from tieframe.results.presenter import Presenter


class CommunitiesMethod(Method[CommunitiesOptions, CommunitiesMetadata]):
    """The recommended communities, and the before and after study.

    Every node gets one community, and every community a name. The study is that of Leão et al. (2018): several
    algorithms, before and after denoising. It is shorter on a larger network. `algorithms="paper"` does it in full, and
    `algorithms="none"` skips it.

    >>> import tieframe as tf
    >>> from tieframe.data import sample
    >>> results = tf.communities(tf.read(sample("stays")), p_rand=0.01, replicas=5, truth=sample("stays_truth"))
    >>> results.truth_scores.select("algorithm", "ami").row(0)
    ('recommended', 1.0)
    """

    name = "communities"
    options_type = CommunitiesOptions
    metadata_type = CommunitiesMetadata
    table_keys = CommunitiesTable
    example_arguments = "contacts.csv --truth classes.csv -o results"
    dependencies = (TIES_METHOD, DENOISE_METHOD)
    optional_dependencies = (ROLES_METHOD,)
    is_skippable = True
    bytes_per_tie = PARTITION_BYTES_PER_TIE

    @override
    def requires_dependencies(self, options: CommunitiesOptions) -> bool:
        """Return whether the study runs, as only the study needs `ties` and `denoise`."""
        return options.has_study

    @override
    def is_study_requested(self, options: CommunitiesOptions) -> bool:
        """Return whether `--algorithms`, `--repeats` or `--time-limit` configures the study."""
        is_configured = options.algorithms is not None or options.repeats is not None
        return options.has_study and (is_configured or options.time_limit != CommunitiesOptions.time_limit)

    @override
    def pseudonymize_options(self, options: CommunitiesOptions, pseudonymizer: Pseudonymizer) -> PseudonymizedOptions:
        """Return `--truth` and `--previous` under pseudonyms."""
        from tieframe.methods.communities.anonymization import pseudonymize_community_options

        return pseudonymize_community_options(options, pseudonymizer)

    @override
    def resample_network(self, network: Network, options: CommunitiesOptions) -> Network | None:
        """Return `network` in the snapshot unit of `--previous`, or None if it needs no change."""
        from tieframe.methods.communities.compute import resample_to_previous

        return resample_to_previous(network, options)

    @override
    def check_input(self, network: Network, options: CommunitiesOptions) -> None:
        """Raise an error if `options` are invalid for `network`, before `communities` starts."""
        from tieframe.methods.communities.compute import check_communities_input

        check_communities_input(network, options)

    @override
    def compute_result(
        self, network: Network, options: CommunitiesOptions, upstream: IntermediateTables
    ) -> MethodResult[CommunitiesMetadata]:
        """Run `communities` on `network`, with the intermediate tables of its dependencies in `upstream`."""
        from tieframe.methods.communities.compute import compute_communities

        return compute_communities(network, options, upstream)

    @override
    def load_presenter_type(self) -> type[Presenter[CommunitiesMetadata]]:
        """Import the presenter of `communities`."""
        from tieframe.methods.communities.presenter import CommunitiesPresenter

        return CommunitiesPresenter

    @override
    def load_charts(self) -> Mapping[str, Chart]:
        """Import the charts of `communities`, by name."""
        from tieframe.methods.communities.charts import CHARTS

        return CHARTS


COMMUNITIES_METHOD = CommunitiesMethod()
