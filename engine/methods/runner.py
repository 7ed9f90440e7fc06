"""Execution of a plan of methods, each on the intermediate tables of its dependencies."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import polars as pl

from tieframe.core.command_options import CommandOptions
from tieframe.core.errors import InputError, translate_disk_full_error
from tieframe.core.method import AnyMethod, list_all_dependencies
from tieframe.core.paths import InputFile, find_existing_files
from tieframe.core.table_keys import NetworkTable
from tieframe.methods.shared import intermediate_keys
from tieframe.methods.shared.background import create_background_executor
from tieframe.methods.shared.memory_estimate import check_memory_limit
from tieframe.methods.shared.options import PartitionOptions
from tieframe.methods.shared.partitioning.custom_names import check_custom_names, load_custom_names
from tieframe.model.method_result import IntermediateTables, MethodResult
from tieframe.model.network import Network
from tieframe.model.node_table import append_isolates
from tieframe.model.tie_counts import build_tie_counts
from tieframe.results.manifest import build_manifest
from tieframe.results.results import Results
from tieframe.results.rich_text import format_list
from tieframe.runtime import memory
from tieframe.runtime.chunked_table import ChunkedTable
from tieframe.runtime.progress import track_task

logger = logging.getLogger(__name__)

_MISSING_TIME_REMEDY = "Pass --time with a column, or with file or sheet if each is a wave."


@dataclass(frozen=True)
class RunState:
    """The network, options and method results of a run, which a later call can reuse. By default nothing has run."""

    network: Network
    options: CommandOptions = field(default_factory=CommandOptions)
    method_results: Mapping[AnyMethod, MethodResult[Any]] = field(default_factory=dict)
    timings: Mapping[str, float] = field(default_factory=dict)
    """Seconds, by method name."""

    def can_reuse_result(
        self, method: AnyMethod, options: CommandOptions, new_results: Mapping[AnyMethod, MethodResult[Any]]
    ) -> bool:
        """Return whether `method` ran with the same `options`, on the dependency results that `new_results` holds."""
        if method not in self.method_results:
            return False
        for dependency in list_all_dependencies(method):
            if self.method_results.get(dependency) is not new_results.get(dependency):
                return False
        old_values = self.options.to_dict()
        new_values = options.to_dict()
        option_names = method.options_type.get_option_names()
        return all(_is_same_value(old_values[name], new_values[name]) for name in option_names)


def _is_same_value(old_value: Any, new_value: Any) -> bool:
    """Compare two option values: plain values by equality, and tables and other objects by identity."""
    if old_value is new_value:
        return True
    return isinstance(old_value, str | int | float | list | tuple) and old_value == new_value


@dataclass(frozen=True)
class PipelineRunner:
    """Runs methods on one network, and collects their results and timings."""

    network: Network
    options: CommandOptions
    previous_state: RunState
    method_results: dict[AnyMethod, MethodResult[Any]] = field(default_factory=dict)
    timings: dict[str, float] = field(default_factory=dict)

    def run_plan(self, plan: Sequence[AnyMethod]) -> RunState:
        """Run every method of `plan`, and return their results in its order.

        The last method, and those that another depends on, run in this thread. Each of the rest goes to a background
        thread as soon as its dependencies have finished.
        """
        awaited_methods = {dependency for method in plan for dependency in list_all_dependencies(method)}
        awaited_methods.update(plan[-1:])
        foreground_methods = [method for method in plan if method in awaited_methods]
        pending_methods = [method for method in plan if method not in awaited_methods]
        with create_background_executor(self.network) as submit_task:
            result_getters = []
            for method in foreground_methods:
                for ready_method in [pending for pending in pending_methods if self._is_ready(pending, plan)]:
                    pending_methods.remove(ready_method)
                    result_getters.append(submit_task(partial(self._run_method, ready_method)))
                self._run_method(method)
            for wait_for_result in result_getters:
                wait_for_result()
        method_results = {method: self.method_results[method] for method in plan}
        timings = {method.name: self.timings[method.name] for method in plan}
        return RunState(self.network, self.options, method_results, timings)

    def _is_ready(self, method: AnyMethod, plan: Sequence[AnyMethod]) -> bool:
        """Return whether every dependency of `method` that is in `plan` has finished."""
        dependencies = list_all_dependencies(method)
        return all(dependency in self.method_results for dependency in dependencies if dependency in plan)

    def _run_method(self, method: AnyMethod) -> None:
        """Compute the result of `method`, or take it from the previous state if it is still valid."""
        if self.previous_state.can_reuse_result(method, self.options, self.method_results):
            logger.info("Reusing the result of %s", method.name)
            self.timings[method.name] = self.previous_state.timings[method.name]
            self.method_results[method] = self.previous_state.method_results[method]
            return
        upstream = IntermediateTables(
            self.method_results[dependency].intermediate_tables
            for dependency in list_all_dependencies(method)
            if dependency in self.method_results
        )
        method_options = self.options.select_group(method.options_type)
        with track_task(method.name, self.timings):
            self.method_results[method] = method.compute_result(self.network, method_options, upstream)
        memory.release_memory(self.network.limits)


def run_methods(
    command: str, state: RunState, plan: Sequence[AnyMethod], options: CommandOptions, methods: Sequence[AnyMethod]
) -> Results:
    """Validate and run `plan`. All validation precedes any long computation.

    Args:
        command: The name that `run.json` records. If the input does not support the method of this name, that is an
            error. Any other unsupported method is skipped with a note.
        state: The network, and any earlier results that may be reused.
        plan: The methods to run, each after its dependencies.
        options: The options of all of them.
        methods: Every method that exists, so that the results can name the source of a missing table.
    """
    network = state.network.with_limits(state.network.limits.with_options(options.resources))
    with translate_disk_full_error():
        for method in plan if network.provenance.schema.has_time else ():
            if resampled := method.resample_network(network, options.select_group(method.options_type)):
                network = resampled
                state = RunState(resampled)  # No earlier result holds for other snapshots.
        skip_reasons = _find_unsupported_methods(command, network, plan, options)
        if command == "run":
            skip_reasons = _find_costly_methods(state, plan) | skip_reasons
        supported_methods = [method for method in plan if method not in skip_reasons]
        check_memory_limit(network, supported_methods)
        custom_names = _load_plan_custom_names(network, supported_methods, options)
        new_state = PipelineRunner(network, options, state).run_plan(supported_methods)
    _check_named_communities(custom_names, new_state)
    return _build_results(command, new_state, _describe_skipped_methods(network, skip_reasons), methods)


def _describe_skipped_methods(network: Network, skip_reasons: Mapping[AnyMethod, str]) -> list[str]:
    """Return a note for each skipped method, or one for all that need times if several do."""
    untimed_names = [
        method.name for method in skip_reasons if method.requires_time and not network.provenance.schema.has_time
    ]
    if len(untimed_names) == 1:
        untimed_names = []
    notes = [
        f"The step {method.name} was left out: {reason}"
        for method, reason in skip_reasons.items()
        if method.name not in untimed_names
    ]
    if untimed_names:
        notes.append(
            f"The steps {format_list(untimed_names)} were left out: they need times, and this input has none. "
            f"{_MISSING_TIME_REMEDY}"
        )
    return notes


def _load_plan_custom_names(network: Network, plan: Sequence[AnyMethod], options: CommandOptions) -> dict[int, str]:
    """Read `--community-names` if a method of `plan` takes it, so that a malformed file is an early error."""
    if not any("community_names" in method.options_type.get_option_names() for method in plan):
        return {}
    return load_custom_names(network, options.select_group(PartitionOptions))


def _check_named_communities(custom_names: Mapping[int, str], state: RunState) -> None:
    """Call `check_custom_names` for the communities of all methods, as `evolution` has some that the others lack."""
    keys = (intermediate_keys.COMMUNITY_NAMES, intermediate_keys.TRACKED_COMMUNITIES)
    method_tables = [result.intermediate_tables for result in state.method_results.values()]
    last_communities = [
        tables[key].select(pl.max("community")).item() for tables in method_tables for key in keys if key in tables
    ]
    if last_communities:
        check_custom_names(custom_names, max(last_communities))


def _find_unsupported_methods(
    command: str, network: Network, plan: Sequence[AnyMethod], options: CommandOptions
) -> dict[AnyMethod, str]:
    """Return the methods of `plan` that `network` does not support, with the reason. Raise if one is `command`."""
    reasons = {}
    for method in plan:
        if method.requires_time and not network.provenance.schema.has_time:
            reasons[method] = f"{method.name} needs times, and this input has none. {_MISSING_TIME_REMEDY}"
        elif reason := method.check_input(network, options.select_group(method.options_type)):
            reasons[method] = reason
    for method, reason in reasons.items():
        if method.name == command:
            raise InputError(reason)
        logger.info("Skipping %s: %s", method.name, reason)
    return reasons


def _find_costly_methods(state: RunState, plan: Sequence[AnyMethod]) -> dict[AnyMethod, str]:
    """Return the methods of `plan` that `run` leaves out for their cost, with the reason. One that has run is kept."""
    new_methods = [method for method in plan if method not in state.method_results]
    return {method: reason for method in new_methods if (reason := method.check_run_cost(state.network))}


def _build_results(command: str, state: RunState, skip_notes: Sequence[str], methods: Sequence[AnyMethod]) -> Results:
    """Combine the tables, metadata and notes of the finished methods of `state`."""
    network = state.network
    nodes = append_isolates(network.nodes, network.node_table)
    tables = {
        NetworkTable.NODES.value: ChunkedTable.from_frame(nodes),
        NetworkTable.TIE_COUNTS.value: build_tie_counts(network),
    }
    if network.node_table and network.node_table.history:
        history = network.node_table.history.decode_periods(nodes, network.timeline)
        tables[NetworkTable.NODE_HISTORY.value] = ChunkedTable.from_frame(history)
    notes = list(skip_notes)
    for result in state.method_results.values():
        notes += result.notes
        for key, table in result.tables.items():
            tables[str(key)] = ChunkedTable.from_frame(table) if isinstance(table, pl.DataFrame) else table
    metadata = {method.name: result.metadata for method, result in state.method_results.items()}
    manifest = build_manifest(command, network, state.options, metadata, notes, dict(state.timings))
    return Results(tables, manifest, network.limits, methods, list_input_files(network, state.options), state)


def list_input_files(network: Network, options: CommandOptions) -> dict[str, list[InputFile]]:
    """Return the files of the log and those that options name, under their keys in `run.json`."""
    provenance = network.provenance
    option_files = find_existing_files(options.get_path_values())
    return {"inputs": provenance.files, "other_inputs": [*provenance.auxiliary_files, *option_files]}
