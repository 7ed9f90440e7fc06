"""The two sharded passes of `expertise`, which run the steps of `tieframe.sql.steps`.

The pass over nodes finds each node's repeated attributes and its first contacts with attributes. The pass over
attributes matches those first contacts with their carriers and their controls.
"""

from dataclasses import dataclass

import polars as pl

from tieframe.kernels.arrays import get_list_lengths
from tieframe.methods.expertise.parameters import ATTRIBUTE_PASS_ROW_DIVISOR, SHARD_SIZE_DIVISOR
from tieframe.methods.shared.attributes.parameters import SHARDING_PROGRESS_WEIGHT
from tieframe.methods.shared.attributes.sharding import (
    AttributedEvents,
    AttributeShards,
    build_member_shards,
    compute_shard_count,
)
from tieframe.methods.shared.attributes.significance import (
    AttributeSignificanceTest,
    NodeShardCounts,
    compute_shard_counts,
    format_length,
)
from tieframe.model.frames import symmetrize_edges
from tieframe.model.interactions import INTERACTION_COUNT, drop_continuation_rows
from tieframe.runtime.chunked_table import ChunkedTable, SpillBuffer, append_to_partitions
from tieframe.runtime.executor import map_shards
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.progress import track_stage
from tieframe.runtime.session import Session, run_query
from tieframe.sql import steps


@dataclass(frozen=True)
class AttributePassResult:
    """The integer-coded output of the pass over attributes, in no order. The macros of the steps define the columns."""

    transfers: SpillBuffer
    influence: pl.DataFrame
    """One row per carrier and shard."""
    attribute_uptake: pl.DataFrame
    regulars: pl.DataFrame
    spread: pl.DataFrame


@dataclass(frozen=True)
class _NodeShardResult:
    """The output of one shard of nodes."""

    contacts: pl.DataFrame
    first_uses: pl.DataFrame
    test_counts: NodeShardCounts


def run_node_pass(
    events: AttributedEvents,
    interactions: ChunkedTable,
    test: AttributeSignificanceTest,
    limits: ResourceLimits,
    *,
    only_senders: bool,
) -> AttributeShards:
    """Find the repeated attributes and the first contacts of every node, and add the counts to `test`.

    Args:
        events: All events, including those with one member.
        interactions: The interactions of `events`, with their `role`.
        test: The significance test of `events`, which defines the periods.
        limits: Determine the number of shards.
        only_senders: Whether only the sender is credited with the attributes of an event that has one.

    Returns:
        The tables `contacts`, `repeats` and `first_uses`, split by attribute.
    """
    row_count = _estimate_row_count(events)
    attribute_shard_count = compute_shard_count(
        row_count // ATTRIBUTE_PASS_ROW_DIVISOR, limits, size_divisor=SHARD_SIZE_DIVISOR
    )
    attribute_shards = AttributeShards(attribute_shard_count, limits)
    shard_count = compute_shard_count(row_count, limits, size_divisor=SHARD_SIZE_DIVISOR)
    with track_stage("splitting by node", SHARDING_PROGRESS_WEIGHT):
        member_shards = build_member_shards(
            test.annotate_events(events), shard_count, limits, only_senders=only_senders
        )
        incidence_shards = _build_incidence_shards(interactions, shard_count, limits)
    shards = [
        (members, incidences)
        for members, incidences in zip(member_shards, incidence_shards, strict=True)
        if members.row_count
    ]
    task_input = (_compute_era_periods(events, test, limits), test.conversation_length, limits.to_task_limits())
    with track_stage("", 1 - SHARDING_PROGRESS_WEIGHT):
        for result, shard in zip(map_shards(limits, _process_node_shard, task_input, shards), shards, strict=True):
            for input_table in shard:  # Free its memory for the first contacts, which are much larger.
                list(input_table.drain_chunks())
            attribute_shards.add_rows("contacts", result.contacts)
            attribute_shards.add_rows("repeats", result.test_counts.repeats)
            attribute_shards.add_rows("first_uses", result.first_uses)
            test.add_shard_counts(result.test_counts)
    return attribute_shards


def _compute_era_periods(
    events: AttributedEvents, test: AttributeSignificanceTest, limits: ResourceLimits
) -> pl.DataFrame:
    """Return the `period`s that define the eras of uptake. Unlike those of `test`, they never consist of trials."""
    if test.conversation_length is None:
        return test.period_starts.to_frame()
    # tf_periods only requires that the lists are not empty.
    columns = ("snapshot", pl.col("attributes").list.head(1))
    event_table = events.all_events.map_chunks(lambda chunk: drop_continuation_rows(chunk).select(columns))
    return run_query(limits, "SELECT DISTINCT period FROM tf_periods('events')", events=event_table.collect())


def _estimate_row_count(events: AttributedEvents) -> int:
    """Estimate the rows of the pass over nodes. A first contact has one row per partner, so interactions count too."""
    partner_row_counts = (
        chunk.select(INTERACTION_COUNT).to_series().to_numpy() @ get_list_lengths(chunk["attributes"])
        for chunk in events.interaction_events
    )
    return max(events.triple_count, int(sum(partner_row_counts)))


def _build_incidence_shards(interactions: ChunkedTable, shard_count: int, limits: ResourceLimits) -> list[SpillBuffer]:
    """Return each interaction once per endpoint (`event`, `node`, `partner`, `role`), split by `node % shard_count`."""
    shards = [SpillBuffer(limits) for _ in range(shard_count)]
    for chunk in interactions:
        incidences = symmetrize_edges(chunk, pl.col("event").cast(pl.UInt32), "role").rename({"other": "partner"})
        append_to_partitions(incidences, incidences["node"] % shard_count, shards)
    return shards


def _process_node_shard(
    task_input: tuple[pl.DataFrame, int | None, ResourceLimits], shard: tuple[SpillBuffer, SpillBuffer]
) -> _NodeShardResult:
    """Run the steps of one shard of nodes."""
    periods, conversation_length, limits = task_input
    members, incidences = shard
    with Session(limits) as session:
        # The continuation rows of spans have no step.
        session.register_tables(
            members=members.collect().drop_nulls("step"), incidences=incidences.collect(), periods=periods
        )
        for step in steps.NODE_STEPS:
            session.execute(step.format_create_statement(conversation_length=format_length(conversation_length)))
        return _NodeShardResult(
            contacts=session.fetch_frame(steps.CONTACTS.format_query()),
            first_uses=session.fetch_frame(steps.FIRST_USES.format_query()),
            test_counts=compute_shard_counts(session, session.fetch_frame("FROM repeats"), conversation_length),
        )


def run_attribute_pass(shards: AttributeShards, time_bins: pl.DataFrame, limits: ResourceLimits) -> AttributePassResult:
    """Find the transfers, and compare their number with that expected from the controls.

    Args:
        shards: The tables of `run_node_pass`, and `experts` with `node`, `attribute` and `since`.
        time_bins: One row: the `bin_width` of `attribute_spread` in snapshots, and the `max_snapshot`.
        limits: The resources of the whole pass.
    """
    task_limits = limits.to_task_limits()
    transfers = SpillBuffer(task_limits)
    shard_results = []
    for tables in map_shards(limits, _process_attribute_shard, (time_bins, task_limits), shards.get_shard_tables()):
        transfers.append(tables.pop(steps.TRANSFERS))
        shard_results.append(tables)
    return AttributePassResult(
        transfers=transfers,
        influence=pl.concat(tables[steps.INFLUENCE] for tables in shard_results),
        attribute_uptake=pl.concat(tables[steps.ATTRIBUTE_UPTAKE] for tables in shard_results),
        regulars=pl.concat(tables[steps.REGULARS] for tables in shard_results),
        spread=pl.concat(tables[steps.SPREAD] for tables in shard_results),
    )


def _process_attribute_shard(
    task_input: tuple[pl.DataFrame, ResourceLimits], tables: dict[str, SpillBuffer]
) -> dict[steps.Step, pl.DataFrame]:
    """Run the steps of one shard of attributes, and return the table of each output step."""
    time_bins, limits = task_input
    output_steps = (steps.TRANSFERS, steps.INFLUENCE, steps.ATTRIBUTE_UPTAKE, steps.REGULARS, steps.SPREAD)
    with Session(limits) as session:
        session.register_tables(time_bins=time_bins, **tables)
        for step in steps.ATTRIBUTE_STEPS:
            session.execute(step.format_create_statement())
        return {step: session.fetch_frame(step.format_query()) for step in output_steps}
