"""Execution of methods under `--anonymize`.

The methods receive a network and options that identify no node, so their tables cannot. Node codes still follow the
order of the original ids, so every table is sorted by pseudonym before users see it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from tieframe.core.command_options import AnonymizationOptions, CommandOptions
from tieframe.core.errors import translate_disk_full_error
from tieframe.core.method import AnyMethod
from tieframe.ingest.entities.encoding import cast_ids_to_string
from tieframe.methods.runner import RunState, list_input_files, run_methods
from tieframe.methods.shared.options import GroupByOptions, PartitionOptions, TiesOptions
from tieframe.model.anonymization import (
    Pseudonymizer,
    build_option_redactions,
    compute_public_event_ids,
    merge_anonymization_options,
    replace_pseudonym_registry,
    sort_out_of_core,
)
from tieframe.model.network import Network
from tieframe.results.pseudonym_key import open_registry
from tieframe.results.results import Results
from tieframe.runtime.chunked_table import ChunkedTable, SpillBuffer
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.session import quote_identifier

_NODE_COLUMNS = ("node", "source", "target", "members")
_EVENT_ORDER_COLUMNS = ("event", "time", "start", "step")


def anonymize_network(network: Network, *option_groups: AnonymizationOptions) -> Network:
    """Return the public anonymous copy if the network's own options or `option_groups` request it, else `network`."""
    anonymization = merge_anonymization_options(network.provenance.options.anonymization, *option_groups)
    if not anonymization.anonymize:
        return network
    with translate_disk_full_error(), _open_pseudonymizer(network, anonymization) as pseudonymizer:
        return pseudonymizer.build_public_network()


@contextmanager
def _open_pseudonymizer(network: Network, anonymization: AnonymizationOptions) -> Iterator[Pseudonymizer]:
    """Yield a pseudonymizer that reuses any --key file. Pseudonyms that the block assigns are added to that file."""
    original_network = network.original_network or network
    key_path = None if anonymization.key is None else Path(anonymization.key)
    with open_registry(key_path, original_network.provenance.pseudonym_registry) as registry:
        if registry is not original_network.provenance.pseudonym_registry:
            original_network = replace_pseudonym_registry(original_network, registry)
        yield Pseudonymizer(original_network, cast_ids_to_string(original_network.nodes["node"]), anonymization)


def run_with_anonymization(
    command: str, state: RunState, plan: Sequence[AnyMethod], options: CommandOptions, methods: Sequence[AnyMethod]
) -> Results:
    """Call `run_methods`, under pseudonyms if the network or `options` request them."""
    anonymization = merge_anonymization_options(state.network.provenance.options.anonymization, options.anonymization)
    if not anonymization.anonymize:
        return run_methods(command, state, plan, options, methods)
    original_network = state.network.original_network or state.network
    original_network = original_network.with_limits(original_network.limits.with_options(options.resources))
    option_changes: dict[str, Any] = {}
    notes: list[str] = []
    if options.select_group(PartitionOptions).community_names is not None:
        option_changes["community_names"] = None
        notes.append("--community-names is not applied under --anonymize, as a name may identify people.")
    # The event null model distinguishes senders from recipients.
    keep_direction = options.select_group(TiesOptions).null == "events"
    # The key file is written when this block ends, and so before any results exist.
    with translate_disk_full_error(), _open_pseudonymizer(original_network, anonymization) as pseudonymizer:
        network = pseudonymizer.build_analysis_network(
            options.select_group(GroupByOptions).by, keep_direction=keep_direction
        )
        for method in plan:
            if replacement := method.pseudonymize_options(options.select_group(method.options_type), pseudonymizer):
                option_changes |= replacement.values
                notes += replacement.notes

    can_reuse_state = _has_same_pseudonyms_and_snapshots(state.network, pseudonymizer)
    initial_state = replace(state, network=network) if can_reuse_state else RunState(network)
    raw_results = run_methods(command, initial_state, plan, options.replace_values(option_changes), methods)
    return _publish_results(raw_results, pseudonymizer, options, notes, methods)


def _has_same_pseudonyms_and_snapshots(network: Network, pseudonymizer: Pseudonymizer) -> bool:
    """Return whether results computed on `network` are valid for the anonymous copy that `pseudonymizer` builds."""
    if network.original_network is None:
        return False
    original_network = pseudonymizer.original_network
    return (
        network.original_network.provenance.pseudonym_registry is original_network.provenance.pseudonym_registry
        and _get_switches(network.provenance.options.anonymization)
        == _get_switches(pseudonymizer.anonymization_options)
        and network.timeline.name == original_network.timeline.name
    )


def _get_switches(anonymization: AnonymizationOptions) -> dict[str, bool]:
    """Return the options that run.json records, which are all but the path of the key."""
    return {name: value for name, value in asdict(anonymization).items() if name != "key"}


def _publish_results(
    raw_results: Results,
    pseudonymizer: Pseudonymizer,
    options: CommandOptions,
    notes: Sequence[str],
    methods: Sequence[AnyMethod],
) -> Results:
    """Return `raw_results` with its tables sorted by pseudonym, its options redacted, and its `key`."""
    state = raw_results.run_state
    assert isinstance(state, RunState)
    network = state.network
    original_network = pseudonymizer.original_network
    get_event_ids = cache(partial(compute_public_event_ids, network))
    tables = {
        name: _sort_by_pseudonym(raw_results.parts(name), get_event_ids, network.limits) for name in raw_results.tables
    }
    manifest = dict(raw_results.run)
    manifest["options"] = (
        manifest["options"]
        | options.to_manifest_dict()
        | build_option_redactions(options)
        | _get_switches(pseudonymizer.anonymization_options)
    )
    manifest["notes"] = [*manifest["notes"], *notes]
    state = replace(state, network=replace(network, original_network=original_network), options=options)
    results = Results(tables, manifest, network.limits, methods, list_input_files(original_network, options), state)
    results.key = pseudonymizer.build_key()
    return results


def _sort_by_pseudonym(
    table: ChunkedTable, get_event_ids: Callable[[], pl.Series], limits: ResourceLimits
) -> ChunkedTable:
    """Return `table` with no trace of the order of the original ids. It is sorted when it is first read."""

    def iter_sorted_chunks() -> Iterator[pl.DataFrame]:
        buffer = SpillBuffer(limits, table.map_chunks(partial(_recode_chunk, get_event_ids)))
        if sort_columns := _select_sort_columns(next(iter(buffer)).columns):
            order = ", ".join(map(quote_identifier, sort_columns))
            yield from sort_out_of_core(ChunkedTable(buffer.drain_chunks), order, limits)
        else:
            yield from buffer.drain_chunks()

    return ChunkedTable(cache(lambda: SpillBuffer(limits, iter_sorted_chunks())))


def _recode_chunk(get_event_ids: Callable[[], pl.Series], chunk: pl.DataFrame) -> pl.DataFrame:
    """Renumber any `event` in pseudonym order, and put the lower pseudonym first in any `node`, `other` pair."""
    if chunk.schema.get("event", pl.String).is_integer():
        chunk = chunk.with_columns(event=get_event_ids().gather(chunk["event"]).cast(chunk["event"].dtype))
    if {"level", "node", "other"} <= set(chunk.columns):
        higher_pseudonym = pl.when(pl.col("other").is_not_null()).then(pl.max_horizontal("node", "other"))
        chunk = chunk.with_columns(node=pl.min_horizontal("node", "other"), other=higher_pseudonym)
    return chunk


def _select_sort_columns(columns: list[str]) -> list[str]:
    """Return the sort key of a table with `columns`, or an empty list if it has no column of nodes.

    Columns that precede the nodes, such as a group, keep their precedence. Events are ordered by all their columns.
    """
    node_columns = [name for name in columns if name in _NODE_COLUMNS]
    if not node_columns:
        return []
    event_columns = [name for name in _EVENT_ORDER_COLUMNS if name in columns]
    sort_columns = [*event_columns, *columns[: columns.index(node_columns[0])], *node_columns]
    if event_columns:
        sort_columns += columns
    if "other" in columns:
        sort_columns.append("other")
    return list(dict.fromkeys(sort_columns))
