"""Tie strength and significance, computed by the steps that the documented `tf_tie_strength` also runs.

The formulas are in `sql/strength.sql` and `sql/significance.sql`. Each step is one statement here, so that it reports
progress, and so that recurrence and the filters run only the steps that they require.
"""

from collections.abc import Mapping

import polars as pl

from tieframe.model.conversations import Conversation
from tieframe.model.interactions import iter_interactions
from tieframe.model.meetings import ENDPOINT_COLUMNS, Meetings
from tieframe.model.network import Network
from tieframe.runtime.progress import track_stage
from tieframe.runtime.session import Session, run_query
from tieframe.sql import steps

_PROGRESS_WEIGHTS = {"weight_scale": 0.05, "node_totals": 0.15, "tie_totals": 0.35}
"""Each step's typical fraction of the time of `compute_tie_measures`."""
_RANKS_QUERY = "SELECT raw_strength, strength FROM tf_strength_ranks('ties')"
_UNTESTED_VALUES = {"encounters": 0, "expected_snapshots": 0, "p_value": 1, "q_value": 1}


def collect_directed_interactions(network: Network) -> pl.DataFrame:
    """Return one row per interaction that has a direction: `source`, `target`, `snapshot` and `weight` (default 1)."""
    is_directed = pl.col("sent") & network.provenance.is_directed
    return pl.concat(
        interactions.select(*ENDPOINT_COLUMNS, "snapshot", weight=pl.coalesce("^weight$", 1.0))
        for events in network.event_log
        for interactions in iter_interactions(events.filter(is_directed), network.limits)
    )


def compute_tie_measures(
    meetings: Meetings, directed_interactions: pl.DataFrame, tie_indices: pl.Series | None = None
) -> pl.DataFrame:
    """Return the columns of `tf_tie_measures`, with one row per tie in the order of `meetings.ties`.

    Args:
        meetings: The meetings from which all measures are computed.
        directed_interactions: The rows of `collect_directed_interactions` for the same snapshots.
        tie_indices: Restricts the result to these ascending row indices of `meetings.ties`.
    """
    with Session(meetings.limits) as session:
        session.register_tables(meetings=meetings.rows, directed_interactions=directed_interactions)
        for step in steps.MEASURE_STEPS:
            with track_stage("", _PROGRESS_WEIGHTS[step.table]):
                session.execute(step.format_create_statement())
        query = steps.TIE_MEASURES.format_query()
        if tie_indices is not None and len(tie_indices) < len(meetings):
            session.register_tables(requested_ties=meetings.ties[tie_indices, ENDPOINT_COLUMNS])
            query += " SEMI JOIN requested_ties USING (source, target)"
        return session.fetch_frame(f"{query} ORDER BY source, target")


def add_strength_rank(meetings: Meetings, measures: pl.DataFrame) -> pl.DataFrame:
    """Add `strength`, the rank of `raw_strength` from 0 to 1, to the `measures` of all ties."""
    ranks = run_query(meetings.limits, _RANKS_QUERY, ties=measures.select("raw_strength"))
    return measures.join(ranks, on="raw_strength", maintain_order="left")


def compute_tie_significance(network: Network, meetings: Meetings) -> pl.DataFrame:
    """Test each tie on the ordinary events of `network`, counting each conversation, span and known thread once.

    Args:
        network: Determines the mass events, the conversation length and whether the null model has two modes.
        meetings: The meetings of `network`, or a subset of them to which the test is restricted.

    Returns:
        `encounters`, `expected_snapshots`, `p_value` and `q_value`, with one row per tie in the order of
        `meetings.ties`. A tie that has only mass events is not tested: it has no encounters and a `q_value` of 1.
    """
    tested_meetings = network.ordinary_network.collapsed_network.encoded_meetings
    if meetings.rows.height < network.encoded_meetings.rows.height:
        meeting_key = [*ENDPOINT_COLUMNS, "snapshot"]
        rows = tested_meetings.rows.join(meetings.rows, on=meeting_key, how="semi", maintain_order="left")
        tested_meetings = tested_meetings.with_rows(rows)
    ties, degrees = _count_encounters_and_degrees(tested_meetings, network.conversation)
    query = steps.TIE_SIGNIFICANCE.format_query(is_two_mode=network.is_two_mode)
    # The row index takes the place of `steps.TESTED_TIES`, so that the result has the order of the ties.
    tests = run_query(meetings.limits, f"{query} ORDER BY tie", tested_ties=ties.with_row_index("tie"), degrees=degrees)
    tests = ties.hstack(tests.drop("tie"))
    return align_ties(tests, meetings, _UNTESTED_VALUES).select(*_UNTESTED_VALUES)


def _count_encounters_and_degrees(meetings: Meetings, conversation: Conversation) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the rows of `tf_encounters`, in the order of `meetings.ties`, and those of `tf_window_degrees`."""
    if conversation.length == 1:
        # Every meeting is an encounter and every snapshot a window, so the existing aggregates apply.
        ties = meetings.ties.select(*ENDPOINT_COLUMNS, encounters="active_snapshots")
        return ties, meetings.compute_snapshot_degrees()
    rows = meetings.rows.select(*ENDPOINT_COLUMNS, "snapshot").join(conversation.steps, on="snapshot")
    with Session(meetings.limits) as session:
        session.register_tables(tested_meetings=rows)
        encounters_query = steps.ENCOUNTERS.format_query(conversation_length=conversation.length)
        degrees_query = steps.WINDOW_DEGREES.format_query(conversation_length=conversation.length)
        return session.fetch_frame(f"{encounters_query} ORDER BY source, target"), session.fetch_frame(degrees_query)


def align_ties(ties: pl.DataFrame, meetings: Meetings, defaults: Mapping[str, float]) -> pl.DataFrame:
    """Expand `ties`, a sorted subset of `meetings.ties`, to all of them. Added rows have `defaults`, or else nulls."""
    if ties.height == len(meetings):
        return ties
    ties = meetings.ties.select(ENDPOINT_COLUMNS).join(ties, on=ENDPOINT_COLUMNS, how="left", maintain_order="left")
    return ties.with_columns(pl.col(name).fill_null(default) for name, default in defaults.items())
