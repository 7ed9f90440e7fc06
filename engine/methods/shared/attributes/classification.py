"""Algorithms 1 and 2 of Silva et al. A node's states depend on its own events alone, so nodes run in shards."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from tieframe.kernels.arrays import flatten_lists, get_list_lengths, to_lists
from tieframe.methods.shared.attributes.fences import store_fences
from tieframe.methods.shared.attributes.parameters import SHARDING_PROGRESS_WEIGHT, SIGNIFICANCE_PROGRESS_WEIGHT
from tieframe.methods.shared.attributes.sharding import AttributedEvents, build_member_shards, compute_shard_count
from tieframe.methods.shared.attributes.significance import (
    AttributeSignificanceTest,
    NodeShardCounts,
    compute_shard_counts,
    format_length,
)
from tieframe.methods.shared.categories import ROLES
from tieframe.methods.shared.options import Credit, RolesOptions
from tieframe.model.interactions import iter_member_pairs
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable, SpillBuffer
from tieframe.runtime.executor import map_shards
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.progress import track_stage
from tieframe.runtime.session import Session, quote_literal, run_query
from tieframe.sql import steps


@dataclass(frozen=True)
class RoleClassification:
    """The integer-coded tables of one classification."""

    nodes: pl.DataFrame
    """The rows of `tf_classified_nodes` that `--min-activity` retains, sorted by node."""
    relevant_attributes: pl.DataFrame
    """`node`, `attribute` and `uses`, for every node. Sorted by node and descending `uses`."""
    interactions: ChunkedTable
    """The `unfiltered_interactions` whose endpoints are both in `nodes`."""
    history: dict[str, pl.DataFrame]
    """The tables of the steps `ROLE_HISTORY` and `ATTRIBUTE_HISTORY` for every node, if they were requested."""
    unfiltered_interactions: ChunkedTable
    """One row per interaction: `event`, `source`, `target`, `snapshot`, the two states and `role`."""


@dataclass(frozen=True)
class _TaskInput:
    """The input that all shards of nodes share."""

    options: RolesOptions
    output_steps: Sequence[steps.Step]
    test_significance: bool
    conversation_length: int | None
    limits: ResourceLimits


@dataclass(frozen=True)
class _ShardResult:
    """The classification of one shard of nodes."""

    member_states: pl.DataFrame
    tables: dict[str, pl.DataFrame]
    test_counts: NodeShardCounts | None


def classify_roles(
    events: AttributedEvents,
    options: RolesOptions,
    limits: ResourceLimits,
    *,
    include_history: bool = False,
    test: AttributeSignificanceTest | None = None,
) -> RoleClassification:
    """Classify the nodes and interactions of `events` as closure, brokerage or innocuous.

    With a `test` of these events, the nodes also get `beyond_chance`: whether a closure node has a relevant attribute
    significantly more often than its popularity explains. It is null for the other roles.
    """
    output_steps = [steps.CLASSIFIED_NODES, steps.FINAL_ATTRIBUTES]
    if include_history:
        output_steps += [steps.ROLE_HISTORY, steps.ATTRIBUTE_HISTORY]
    with track_stage("", 1 - SIGNIFICANCE_PROGRESS_WEIGHT if test else 1):
        all_interactions, tables = _classify_in_shards(events, options, limits, output_steps, test)
    nodes = tables.pop(steps.CLASSIFIED_NODES.table)
    nodes = nodes.filter(pl.col("active_snapshots") >= options.min_activity).sort("node")
    relevant_attributes = tables.pop(steps.FINAL_ATTRIBUTES.table)
    relevant_attributes = relevant_attributes.sort("node", "uses", "attribute", descending=[False, True, False])
    if test:
        with track_stage("testing significance", SIGNIFICANCE_PROGRESS_WEIGHT):
            significant_attributes = test.find_significant_attributes(options.significance.alpha)
        experts = significant_attributes.join(relevant_attributes, on=["node", "attribute"], how="semi")["node"]
        is_closure = pl.col("role") == ROLES.index("closure")
        nodes = nodes.with_columns(beyond_chance=pl.when(is_closure).then(pl.col("node").is_in(experts.implode())))
    interactions = filter_interactions(all_interactions, nodes) if options.min_activity > 1 else all_interactions
    return RoleClassification(nodes, relevant_attributes, interactions, tables, all_interactions)


def compute_default_interaction_roles(network: Network, credit: Credit = "auto") -> ChunkedTable:
    """Return the `interactions` of `classify_roles` at the default options, without computing its other tables."""
    options = RolesOptions.from_mapping({"credit": credit})
    events = AttributedEvents.from_network(network, options)
    interactions, _ = _classify_in_shards(events, options, network.limits, output_steps=[])
    return interactions


def filter_interactions(interactions: ChunkedTable, nodes: pl.DataFrame) -> ChunkedTable:
    """Return the interactions whose endpoints are both in `nodes`."""
    has_both_endpoints = pl.all_horizontal(pl.col(ENDPOINT_COLUMNS).is_in(nodes["node"].implode()))
    return interactions.map_chunks(lambda chunk: chunk.filter(has_both_endpoints))


def _classify_in_shards(
    events: AttributedEvents,
    options: RolesOptions,
    limits: ResourceLimits,
    output_steps: Sequence[steps.Step],
    test: AttributeSignificanceTest | None = None,
) -> tuple[ChunkedTable, dict[str, pl.DataFrame]]:
    """Return the interactions with their roles, and the tables of `output_steps` by name. Add the counts to `test`."""
    sharded_events = test.annotate_events(events) if test else events
    with track_stage("splitting by node", SHARDING_PROGRESS_WEIGHT):
        shard_count = compute_shard_count(sharded_events.triple_count, limits)
        only_senders = options.attribution.credit == "sender"
        shards = build_member_shards(sharded_events, shard_count, limits, only_senders=only_senders)
    shards = [shard for shard in shards if shard.row_count]
    member_states = pl.Series(dtype=pl.Int8).clear(sum(shard.row_count for shard in shards))
    chunks_by_table: dict[str, list[pl.DataFrame]] = {}
    conversation_length = test.conversation_length if test else None
    task_input = _TaskInput(options, output_steps, test is not None, conversation_length, limits.to_task_limits())
    with track_stage("", 1 - SHARDING_PROGRESS_WEIGHT):
        for result in map_shards(limits, _classify_shard, task_input, shards):
            member_states.scatter(result.member_states["member"], result.member_states["state"])
            if test and result.test_counts:
                test.add_shard_counts(result.test_counts)
            for table_name, chunk in result.tables.items():
                chunks_by_table.setdefault(table_name, []).append(chunk)
    interactions = ChunkedTable(
        lambda: _iter_interaction_roles(events.interaction_events, member_states, options, limits)
    )
    return interactions, {table_name: pl.concat(chunks) for table_name, chunks in chunks_by_table.items()}


def _classify_shard(task_input: _TaskInput, shard: SpillBuffer) -> _ShardResult:
    """Run the steps of the classification on one shard of `build_member_shards`."""
    members = shard.collect()
    # A node with one event has each attribute once, whatever their number, so one attribute represents them all.
    is_single_event = members["node"].is_unique() & members["credited"]
    single_event_members = members.filter(is_single_event)
    members = pl.concat(
        [members.filter(~is_single_event), single_event_members.with_columns(pl.col("attributes").list.head(1))]
    )
    with Session(task_input.limits) as session:
        store_fences(session.register_tables(members=members), task_input.options)
        edge_rule = quote_literal(task_input.options.edge_rule)
        member_states = session.fetch_frame(steps.MEMBER_STATES.format_query(edge_rule=edge_rule))
        if not task_input.output_steps:
            return _ShardResult(member_states, {}, None)
        session.execute(steps.FINAL_FENCES.format_create_statement())
        tables = {step.table: session.fetch_frame(step.format_query()) for step in task_input.output_steps}
        nodes = _restore_attribute_counts(tables[steps.CLASSIFIED_NODES.table], single_event_members)
        tables[steps.CLASSIFIED_NODES.table] = nodes
        test_counts = None
        if task_input.test_significance:
            session.register_tables(node_attribute_counts=nodes)
            length = task_input.conversation_length
            repeats_step = steps.REPEATED_COUNTS if length is None else steps.CONVERSATION_REPEATS
            repeats = session.fetch_frame(repeats_step.format_query(conversation_length=format_length(length)))
            test_counts = compute_shard_counts(session, repeats, length)
        return _ShardResult(member_states, tables, test_counts)


def _restore_attribute_counts(nodes: pl.DataFrame, single_event_members: pl.DataFrame) -> pl.DataFrame:
    """Return `nodes` with the true `attribute_count` of those whose attributes were truncated to one."""
    attribute_count = pl.col("attributes").list.len().cast(nodes["attribute_count"].dtype)
    return nodes.update(single_event_members.select("node", attribute_count=attribute_count), on="node")


def _iter_interaction_roles(
    events: ChunkedTable, member_states: pl.Series, options: RolesOptions, limits: ResourceLimits
) -> Iterator[pl.DataFrame]:
    """Yield chunks of the interactions of `events`, with states and roles.

    `member_states` has one state per member of an event, in input order. The pairs are therefore built from member
    indices, which give both the node and the state.
    """
    edge_rule = quote_literal(options.edge_rule)
    role_query = f"SELECT tf_interaction_role(source_state, target_state, {edge_rule}) AS role FROM states"
    event_offset = 0
    member_offset = 0
    for chunk in events:
        nodes = flatten_lists(chunk["members"])
        member_indices = pl.int_range(len(nodes), dtype=pl.UInt32, eager=True)
        indexed_events = chunk.select("sent", members=to_lists(member_indices, get_list_lengths(chunk["members"])))
        chunk_states = member_states.slice(member_offset, len(nodes))
        for pairs in iter_member_pairs(indexed_events, limits):
            states = pl.DataFrame(
                {f"{endpoint}_state": chunk_states.gather(pairs[endpoint]) for endpoint in ENDPOINT_COLUMNS}
            )
            interactions = pl.DataFrame(
                {
                    "event": pairs["row"].cast(pl.Int64) + event_offset,
                    **{endpoint: nodes.gather(pairs[endpoint]) for endpoint in ENDPOINT_COLUMNS},
                    "snapshot": chunk["snapshot"].gather(pairs["row"]),
                }
            )
            yield interactions.hstack([*states, *run_query(limits, role_query, states=states)])
        event_offset += chunk.height
        member_offset += len(nodes)
