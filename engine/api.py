"""The public functions, and the list of methods. Nothing heavy is imported until a function is called.

`api_types.pyi`, which `make docs` generates from this module, gives type checkers each function's keywords.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import getdoc
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tieframe.core.command_options import GENERAL_OPTION_TYPES, AnonymizationOptions, CommandOptions
from tieframe.core.errors import OptionError, ResultsError, quote_value
from tieframe.core.keywords import with_keywords
from tieframe.core.method import AnyMethod
from tieframe.core.options import FilePath, NameList, OptionGroup, define_option, parse_list
from tieframe.core.paths import expand_user_path
from tieframe.methods.activity import ACTIVITY_METHOD
from tieframe.methods.centrality import CENTRALITY_METHOD
from tieframe.methods.communities import COMMUNITIES_METHOD
from tieframe.methods.communities.options import CommunitiesOptions
from tieframe.methods.compare import COMPARE_METHOD
from tieframe.methods.denoise import DENOISE_METHOD
from tieframe.methods.evolution import EVOLUTION_METHOD
from tieframe.methods.expertise import EXPERTISE_METHOD
from tieframe.methods.forecast import FORECAST_METHOD
from tieframe.methods.inspect import INSPECT_METHOD
from tieframe.methods.roles import ROLES_METHOD
from tieframe.methods.strength import STRENGTH_METHOD
from tieframe.methods.ties import TIES_METHOD
from tieframe.methods.validate import VALIDATE_METHOD
from tieframe.model.options import ReadOptions, ResampleOptions

if TYPE_CHECKING:
    from tieframe.methods.runner import RunState
    from tieframe.model.network import Network
    from tieframe.results.results import Results
    from tieframe.results.rich_text import TextDocument

METHODS: list[AnyMethod] = []
"""Every method, in execution order. This list drives `run`, the command line and the report."""
METHOD_FUNCTIONS: dict[str, "Callable[..., Results]"] = {}
"""The public function of each method, by name."""


def _register_method(method: AnyMethod) -> "Callable[..., Results]":
    """Append `method` to `METHODS`, and return its public function."""

    def run_method(network: "Network | Results", keywords: dict[str, Any]) -> "Results":
        state = _load_run_state(network)
        options = parse_method_options(method, _merge_keywords(state, keywords))
        plan = [method]
        if method.requires_dependencies(options.select_group(method.options_type)):
            plan = [*method.dependencies, method]
        return _execute_plan(method.name, state, plan, options)

    run_method.__name__ = method.name
    run_method.__doc__ = getdoc(method)
    METHODS.append(method)
    METHOD_FUNCTIONS[method.name] = with_keywords([method.options_type, *GENERAL_OPTION_TYPES], ReadOptions)(run_method)
    return METHOD_FUNCTIONS[method.name]


inspect = _register_method(INSPECT_METHOD)
roles = _register_method(ROLES_METHOD)
ties = _register_method(TIES_METHOD)
strength = _register_method(STRENGTH_METHOD)
centrality = _register_method(CENTRALITY_METHOD)
denoise = _register_method(DENOISE_METHOD)
communities = _register_method(COMMUNITIES_METHOD)
evolution = _register_method(EVOLUTION_METHOD)
activity = _register_method(ACTIVITY_METHOD)
compare = _register_method(COMPARE_METHOD)
forecast = _register_method(FORECAST_METHOD)
expertise = _register_method(EXPERTISE_METHOD)
validate = _register_method(VALIDATE_METHOD)

__all__ = ["cut", "explain", "export", "open", "read", "run"]
__all__ += list(METHOD_FUNCTIONS)

_SKIPPABLE_STEPS = [*(method.name for method in METHODS if method.is_skippable), "report"]


@dataclass(frozen=True, kw_only=True)
class StepOptions(OptionGroup):
    """The selection of the steps of `run`."""

    heading = "Steps"

    skip: NameList | None = define_option(None, f"Leave out some of: {', '.join(_SKIPPABLE_STEPS)}.", metavar="A,B")
    studies: bool = define_option(
        False,
        "Also run the papers' experiments: the algorithm study and validate. Any option of theirs implies it.",
        value_type=bool,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in parse_list(self.skip):
            if name not in _SKIPPABLE_STEPS:
                choices = f"{', '.join(_SKIPPABLE_STEPS[:-1])} or {_SKIPPABLE_STEPS[-1]}"
                raise OptionError(f"--skip takes {choices}, not {quote_value(name)}.")


RUN_OPTION_TYPES: list[type[OptionGroup]] = [*(method.options_type for method in METHODS), StepOptions]


def parse_method_options(method: AnyMethod, keywords: Mapping[str, Any]) -> CommandOptions:
    """Validate the options of `method`'s own command. Keywords that it does not accept are ignored."""
    options = CommandOptions.from_mapping([method.options_type], keywords)
    resolved_group = method.resolve_command_options(options.select_group(method.options_type))
    return options.replace_values(resolved_group.to_dict())


def parse_run_options(keywords: Mapping[str, Any]) -> CommandOptions:
    """Validate the options of `run`. Keywords that it does not accept are ignored."""
    options = CommandOptions.from_mapping(RUN_OPTION_TYPES, keywords)
    skips_communities = COMMUNITIES_METHOD.name in parse_list(options.select_group(StepOptions).skip)
    if skips_communities and options.select_group(CommunitiesOptions).previous is not None:
        raise OptionError("--previous needs the step communities. Remove it from --skip.")
    is_study_requested = any(method.is_study_requested(options.select_group(method.options_type)) for method in METHODS)
    if is_study_requested or options.select_group(StepOptions).studies:
        return options.replace_values({"studies": True})
    return options.replace_values({"algorithms": "none"})


def _merge_keywords(state: "RunState", keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options of earlier results, updated by `keywords`."""
    earlier_values = state.options.to_dict()
    if earlier_values.get("studies") is False:
        del earlier_values["algorithms"]  # `parse_run_options` set it, and not the user.
    return earlier_values | dict(keywords)


def _load_run_state(data: Any) -> "RunState":
    """Return the state of earlier results, or an empty state for a network or for anything that `read` accepts."""
    from tieframe.methods.runner import RunState
    from tieframe.model.network import Network
    from tieframe.results.catalog import TableCatalog

    if not isinstance(data, TableCatalog):
        return RunState(data if isinstance(data, Network) else read(data))
    if not isinstance(data.run_state, RunState):
        raise ResultsError("results from tf.open do not hold their network. Pass the result of tf.read.")
    return data.run_state


def _execute_plan(command: str, state: "RunState", plan: list[AnyMethod], options: CommandOptions) -> "Results":
    """Run the methods of `plan`, under pseudonyms if the network or `options` request them."""
    from tieframe.methods.anonymization import run_with_anonymization

    return run_with_anonymization(command, state, plan, options, METHODS)


@with_keywords([*RUN_OPTION_TYPES, *GENERAL_OPTION_TYPES], ReadOptions)
def run(network: "Network | Results", keywords: dict[str, Any]) -> "Results":
    """Run every analysis that the input supports, and on the command line write the report.

    The papers' experiments are added by `studies=True`. Like every method it takes a network, or earlier results.
    Their options then carry over, and a step that they hold is not repeated unless a keyword changes it.

    >>> import tieframe as tf
    >>> from tieframe.data import sample
    >>> "filtered_ties" in tf.run(tf.read(sample("stays")), p_rand=0.01, replicas=5, skip="communities")
    True
    """
    state = _load_run_state(network)
    options = parse_run_options(_merge_keywords(state, keywords))
    steps = options.select_group(StepOptions)
    skipped_names = parse_list(steps.skip)
    plan = [
        method
        for method in METHODS
        if method.is_in_default_run and method.name not in skipped_names and (steps.studies or not method.is_study)
    ]
    return _execute_plan("run", state, plan, options)


@with_keywords([ReadOptions], ReadOptions)
def read(data: Any, keywords: dict[str, Any]) -> "Network":
    """Read a log of who met whom and when.

    `data` is a path, a directory, a glob, a Polars, pandas, Arrow or DuckDB table, or a list of these.

    >>> import polars as pl
    >>> papers = pl.DataFrame({"authors": ["Ana; Bo; Cy", "Ana; Bo"], "year": [2019, 2021]})
    >>> net = read(papers, members="authors", time="year")
    >>> net.counts["interactions"], net.timeline.name, net.meetings.row(0)
    (4, 'year', (2019, 'Ana', 'Bo', 1, 1.0))
    """
    from tieframe.ingest.pipeline import read_network

    options = ReadOptions.from_mapping(keywords)
    if options.anonymization == AnonymizationOptions():
        return read_network(data, options)
    from tieframe.methods.anonymization import anonymize_network
    from tieframe.results.pseudonym_key import validate_anonymization_options

    validate_anonymization_options(options.anonymization)
    return anonymize_network(read_network(data, options))


@with_keywords([ResampleOptions], ReadOptions)
def cut(network: "Network", keywords: dict[str, Any]) -> "Network":
    """Return the same network in other snapshots, or in a part of its time range, without reading it again.

    >>> from tieframe.data import sample
    >>> cut(read(sample("papers")), snapshot="5 years", since=2010).counts["snapshots"]
    3
    """
    from tieframe.ingest.resample import resample_network
    from tieframe.methods.anonymization import anonymize_network

    options = ResampleOptions.from_mapping(keywords)
    resampled = resample_network(network.original_network or network, options)
    return anonymize_network(resampled, network.provenance.options.anonymization, options.anonymization)


def open(folder: "Results | FilePath") -> "Results":
    """Open the results directory `folder`. Results that are already open are returned unchanged.

    >>> import tempfile
    >>> from tieframe.data import sample
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     _ = roles(read(sample("papers"))).save(directory)
    ...     open(directory).run["command"]
    'roles'
    """
    from tieframe.results.results import Results
    from tieframe.runtime.limits import ResourceLimits

    if isinstance(folder, Results):
        return folder
    return Results.open(expand_user_path(folder), METHODS, ResourceLimits.from_system())


def explain(results: "Results | FilePath", node: Any, other: Any = None) -> "TextDocument":
    """Describe a node, the tie between `node` and `other`, an attribute or a community over time.

    >>> from tieframe.data import sample
    >>> "closure" in str(explain(roles(read(sample("papers"))), "author-0000"))
    True
    """
    return open(results).explain(node, other)


def export(results: "Results | FilePath", path: FilePath, table: str | None = None) -> Path:
    """Write GEXF, GraphML, CSV, Parquet or xlsx, by `path`'s extension. `table` selects a table or a graph's ties."""
    return open(results).export(path, table)
