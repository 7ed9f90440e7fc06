"""The values that a column of the input has in each node's rows, from which a node's group is derived."""

from typing import Literal

import polars as pl

from tieframe.model.column_lookup import SWAPPED_ENDS_COLUMN
from tieframe.model.network import EXTRA_COLUMN_PREFIX, Network

EVENT_COLUMNS = ("snapshot", "time", f"{EXTRA_COLUMN_PREFIX}file")
"""These columns always describe a whole event, and never one endpoint."""
_MAX_ENDPOINT_DEVIATION_RATE = 0.05
"""A column describes an endpoint if fewer than this fraction of rows deviate from the mode of the node at that end."""


def has_endpoint_columns(network: Network) -> bool:
    """Return whether the rows of the input have a source, and are not only lists of members."""
    return any(mapping.source or mapping.has_sender for mapping in network.provenance.column_mappings.values())


def count_member_values(network: Network, source_column: str, target_column: str) -> pl.DataFrame:
    """Return the number of rows, `len`, per `node` code, non-null value `group`, and endpoint `is_source`."""
    if network.member_rows is not None and source_column not in EVENT_COLUMNS:
        values = network.member_rows.map_chunks(
            lambda chunk: chunk.select("node", network.get_event_groups(chunk, source_column), is_source=True)
        )
    else:
        values = network.event_log.map_chunks(
            lambda chunk: _extract_member_values(network, chunk, source_column, target_column)
        )
    chunk_counts = values.map_chunks(lambda chunk: chunk.group_by(pl.all()).len()).collect().drop_nulls()
    return chunk_counts.group_by("node", "group", "is_source").sum()


def _extract_member_values(
    network: Network, events: pl.DataFrame, source_column: str, target_column: str
) -> pl.DataFrame:
    """Return one row per member of `events`: its `group`, its `node`, and whether it `is_source` in the input's row."""
    members = pl.col("members")
    if SWAPPED_ENDS_COLUMN in events:
        members = (
            pl.when(pl.col(SWAPPED_ENDS_COLUMN).cast(pl.String) == "true")
            .then(members.list.reverse())
            .otherwise(members)
        )
    sources = events.select(network.get_event_groups(events, source_column), node=members.list.first(), is_source=True)
    targets = events.select(
        network.get_event_groups(events, target_column), node=members.list.slice(1), is_source=False
    )
    if source_column != target_column:
        targets = targets.filter(pl.col("node").list.len() == 1)  # One cell cannot describe several recipients.
    return pl.concat([sources, targets.explode("node")])


def compute_deviation_rates(counts: pl.DataFrame) -> dict[bool, float]:
    """Return, by `is_source`, the fraction of the rows in `counts` that differ from their node's commonest value."""
    node_totals = counts.group_by("is_source", "node").agg(mode_count=pl.col("len").max(), total=pl.col("len").sum())
    rates = node_totals.group_by("is_source").agg(1 - pl.col("mode_count").sum() / pl.col("total").sum())
    return {True: 1.0, False: 1.0} | dict(rates.iter_rows())


def find_described_endpoint(counts: pl.DataFrame) -> Literal["source", "target"] | None:
    """Return the endpoint that the column of `counts` describes, or None if it describes both or the event.

    A column may describe the event, such as a venue, or one endpoint, such as the source's class. It describes an
    endpoint if the nodes there nearly always have one value, and those at the other end deviate over twice as often.
    """
    rates = compute_deviation_rates(counts)
    for is_source in (True, False):
        if rates[is_source] < min(_MAX_ENDPOINT_DEVIATION_RATE, rates[not is_source] / 2):
            return "source" if is_source else "target"
    return None
