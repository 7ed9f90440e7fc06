"""The protocol that every analysis method implements.

A method's declaration is imported at start-up, so it must not import Polars or DuckDB: `--help` stays fast, and
`--threads` is applied before those libraries start. Implementations import their modules inside their functions.
"""

from abc import abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeAlias, TypeVar

from tieframe.core.options import OptionGroup
from tieframe.core.table_keys import TableKey

if TYPE_CHECKING:
    from tieframe.model.anonymization import PseudonymizedOptions, Pseudonymizer
    from tieframe.model.method_result import IntermediateTables, MethodResult
    from tieframe.model.network import Network
    from tieframe.results.charts import Chart
    from tieframe.results.presenter import Presenter

OptionsT = TypeVar("OptionsT", bound=OptionGroup)
MetadataT = TypeVar("MetadataT")
AnyMethod: TypeAlias = "Method[Any, Any]"


class Method(Protocol[OptionsT, MetadataT]):
    """One analysis, with its own command and public function.

    Implementations inherit from this protocol for its defaults. Their docstring is that of the public function, and
    its first line is the command's help.
    """

    name: ClassVar[str]
    """The name of its command, of its function, and of its section in `run.json`."""
    options_type: type[OptionsT]
    """Its options, which include those of its `dependencies`."""
    metadata_type: type[MetadataT]
    """The dataclass of its resolved parameters and summary statistics, which `run.json` stores."""
    table_keys: ClassVar[type[TableKey]]
    """The result tables that it can produce."""
    example_arguments: ClassVar[str]
    """The arguments of the example in its command's help."""
    dependencies: ClassVar[tuple[AnyMethod, ...]] = ()
    """Methods that run before it, if the input supports them. It receives their intermediate tables."""
    optional_dependencies: ClassVar[tuple[AnyMethod, ...]] = ()
    """Methods whose intermediate tables it receives only if they are in the plan for another reason."""
    is_in_default_run: ClassVar[bool] = True
    is_skippable: ClassVar[bool] = False
    """Whether `run --skip` accepts it."""
    is_study: ClassVar[bool] = False
    """Whether it is an experiment of the papers, which `run` includes only with `--studies`."""
    requires_time: ClassVar[bool] = False
    """Whether an input without any time does not support it."""
    bytes_per_tie: ClassVar[int] = 0
    """Its measured peak memory per tie, or 0 if it spills and never holds all ties."""

    def resolve_command_options(self, options: OptionsT) -> OptionsT:
        """Apply the defaults and checks that hold only when this method is the command, and not one step of several.

        Raises:
            OptionError: If a value is valid only for another command.
        """
        return options

    def requires_dependencies(self, options: OptionsT) -> bool:
        """Return False if, with these options, its `dependencies` are optional."""
        return True

    def is_study_requested(self, options: OptionsT) -> bool:
        """Return whether `options` has a value that only a study uses, which implies `--studies` in `run`."""
        return False

    def pseudonymize_options(self, options: OptionsT, pseudonymizer: "Pseudonymizer") -> "PseudonymizedOptions | None":
        """Return replacements for the option values that identify nodes, or None if it has no such option."""
        return None

    def resample_network(self, network: "Network", options: OptionsT) -> "Network | None":
        """Return `network` in the snapshots that `options` require for the whole run, or None to keep it as it is."""
        return None

    def check_input(self, network: "Network", options: OptionsT) -> str | None:
        """Validate `options` against `network` before any method starts.

        Returns:
            The reason why the input does not support this method, or None if it does. An unsupported method is an
            error if it is the command, and is otherwise skipped with a note.
        """
        return None

    def check_run_cost(self, network: "Network") -> str | None:
        """Return why `run` leaves it out on a network of this size and how to get it, or None to include it."""
        return None

    @abstractmethod
    def compute_result(
        self, network: "Network", options: OptionsT, upstream: "IntermediateTables"
    ) -> "MethodResult[MetadataT]":
        """Run the analysis, without side effects. `upstream` has the intermediate tables of its dependencies."""

    @abstractmethod
    def load_presenter_type(self) -> "type[Presenter[MetadataT]]":
        """Import the class that writes its part of summaries, explanations, exports and the report."""

    def load_charts(self) -> "Mapping[str, Chart]":
        """Import its charts, by name."""
        return {}


def list_all_dependencies(method: AnyMethod) -> tuple[AnyMethod, ...]:
    """Return the required and the optional dependencies of `method`."""
    return (*method.dependencies, *method.optional_dependencies)
