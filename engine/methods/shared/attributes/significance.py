"""The test of `sql/expertise.sql`: does a node have an attribute more often than its popularity explains?

Shards of nodes count the uses, shards of attributes compare the counts with popularity, and the Benjamini-Hochberg
correction spans all shards. Both `roles` and `expertise` run the test.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from tieframe.methods.shared.attributes.conversations import ConversationEncoder
from tieframe.methods.shared.attributes.sharding import AttributedEvents, AttributeShards, compute_shard_count
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import SpillBuffer
from tieframe.runtime.executor import map_shards
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.session import Session, run_query
from tieframe.sql import steps


@dataclass(frozen=True)
class NodeShardCounts:
    """What one shard of nodes contributes to the test."""

    repeats: pl.DataFrame
    """One row per `node` and `attribute` with several `uses`, with its `events` and any other columns."""
    period_activity: pl.DataFrame
    tested_nodes: pl.DataFrame
    test_count: int


@dataclass(frozen=True)
class _CandidateTaskInput:
    """The input that all shards of attributes share."""

    period_activity: SpillBuffer
    tested_nodes: SpillBuffer
    query: str
    limits: ResourceLimits


def format_length(conversation_length: int | None) -> str:
    """Return the SQL value of the macros' parameter `conversation_length`."""
    return f"{conversation_length or 'NULL'}::INTEGER"


def compute_shard_counts(session: Session, repeats: pl.DataFrame, conversation_length: int | None) -> NodeShardCounts:
    """Compute the test's inputs for a shard of nodes whose `session` has `members` and `node_attribute_counts`."""
    for step in steps.TESTED_NODE_STEPS:
        session.execute(step.format_create_statement(conversation_length=format_length(conversation_length)))
    return NodeShardCounts(
        repeats=repeats,
        period_activity=session.fetch_frame("FROM period_activity SEMI JOIN tested_nodes USING (node)"),
        tested_nodes=session.fetch_frame("FROM tested_nodes"),
        test_count=session.fetch_frame(steps.TEST_TOTALS.format_query())["total_tests"].item(),
    )


class AttributeSignificanceTest:
    """One run of the test.

    Shard the events that `annotate_events` returns, pass each shard's `compute_shard_counts` to `add_shard_counts`, and
    then call `find_significant_attributes` once.
    """

    def __init__(self, network: Network, events: AttributedEvents) -> None:
        """Compute the periods of `events`, which are those of `network`, and each attribute's popularity in each."""
        limits = network.limits
        self._encoder = ConversationEncoder(network)
        self.conversation_length = self._encoder.length
        """The length of a trial in steps, or None if each snapshot is one."""
        task_limits = limits.to_task_limits()
        event_table = SpillBuffer(task_limits, self._iter_popularity_events(events))
        with Session(limits) as session:
            session.register_tables(events=event_table)
            batches = session.iter_batches(steps.POPULARITY.format_query(), limits.batch_rows)
            self._popularity = SpillBuffer(task_limits, batches)
        self.period_starts = pl.concat(chunk["period"].unique() for chunk in self._popularity).unique().sort()
        """The first trial of each period."""
        self._limits = limits
        self._test_count = 0
        self._repeats = SpillBuffer(limits)
        self._period_activity = SpillBuffer(limits)
        self._tested_nodes = SpillBuffer(limits)

    @property
    def tested_node_count(self) -> int:
        """The number of nodes that are credited with attributes in more than one trial."""
        return self._tested_nodes.row_count

    def _iter_popularity_events(self, events: AttributedEvents) -> Iterator[pl.DataFrame]:
        """Yield the input of `tf_popularity`, with the trial as `snapshot`. A span or a mass event has one row."""
        mass_chunks = []
        for chunk in events.all_events.map_chunks(self._encoder.add_columns):
            rows = chunk.select("attributes", "conversation", "is_mass", snapshot="trial").drop_nulls("snapshot")
            mass_chunks.append(rows.filter("is_mass"))
            yield rows.filter(~pl.col("is_mass")).select("snapshot", "attributes")
        yield pl.concat(mass_chunks).unique().select("snapshot", "attributes")

    def annotate_events(self, events: AttributedEvents) -> AttributedEvents:
        """Add the columns of `ConversationEncoder`, and `period`, which is null before any event has attributes."""
        padded_starts = pl.concat([self.period_starts.clear(1), self.period_starts])

        def add_period_column(chunk: pl.DataFrame) -> pl.DataFrame:
            indices = self.period_starts.search_sorted(chunk["trial"], side="right")
            return chunk.with_columns(padded_starts.gather(indices))

        return events.map_chunks(self._encoder.add_columns).map_chunks(add_period_column)

    def add_shard_counts(self, counts: NodeShardCounts) -> None:
        """Accumulate the counts of one shard of nodes."""
        self._test_count += counts.test_count
        self._repeats.append(counts.repeats)
        self._period_activity.append(counts.period_activity)
        self._tested_nodes.append(counts.tested_nodes)

    def find_significant_attributes(self, alpha: float) -> pl.DataFrame:
        """Return the repeats whose q-value is at most `alpha`, in no order. Consumes the accumulated counts.

        Returns:
            The columns of the repeats, and `expected`, `expected_events`, `p_value`, `q_value` and `lift`.
        """
        limits = self._limits
        repeat_count = self._repeats.row_count
        shards = AttributeShards(compute_shard_count(repeat_count + self._popularity.row_count, limits), limits)
        for table_name, table in {"repeats": self._repeats, "popularity": self._popularity}.items():
            for chunk in table.drain_chunks():
                shards.add_rows(table_name, chunk)
        values = {
            "alpha": f"{alpha}::DOUBLE",
            "repeat_count": repeat_count,
            "test_count": self._test_count,
            "conversation_length": format_length(self.conversation_length),
        }
        task_input = _CandidateTaskInput(
            self._period_activity, self._tested_nodes, steps.CANDIDATES.format_query(**values), limits.to_task_limits()
        )
        candidates = pl.concat(map_shards(limits, _find_shard_candidates, task_input, shards.get_shard_tables()))
        return run_query(limits, steps.EXPERTS.format_query(**values), candidates=candidates)


def _find_shard_candidates(task_input: _CandidateTaskInput, shard: dict[str, SpillBuffer]) -> pl.DataFrame:
    """Return the repeats of a shard of attributes that may be significant, with their expected values."""
    repeats = shard["repeats"].collect()
    with Session(task_input.limits) as session:
        session.register_tables(
            repeats=repeats,
            popularity=shard["popularity"],
            external_period_activity=task_input.period_activity,
            tested_nodes=task_input.tested_nodes,
        )
        # Without table statistics the planner misestimates the join to it, and holds every term of the sums at once.
        session.create_temp_table("period_activity", "FROM external_period_activity")
        candidates = session.fetch_frame(task_input.query)
        return candidates.join(repeats.drop("uses", "events"), on=["node", "attribute"])
