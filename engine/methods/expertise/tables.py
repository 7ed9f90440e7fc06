"""The result tables of `expertise`, decoded from integer codes to ids, names and times."""

import polars as pl

from tieframe.methods.expertise.outputs import ExpertiseTable
from tieframe.methods.expertise.passes import AttributePassResult
from tieframe.methods.shared.categories import ROLES
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.model.method_result import ResultTables
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable, SpillBuffer
from tieframe.runtime.session import Session, run_query
from tieframe.sql import steps

_EXPERTISE_COLUMNS = [
    "node",
    "attribute",
    "uses",
    "expected",
    "q_value",
    "p_value",
    "events",
    "expected_events",
    "lift",
    "since",
    "last_snapshot",
]
_UPTAKE_RATIO = pl.col("taken_up") / pl.col("expected").replace(0, None)
_REGULARS_PER_ATTRIBUTE = 10
"""The limit in `tf_regulars`."""


def build_result_tables(
    network: Network,
    experts: pl.DataFrame,
    pass_result: AttributePassResult,
    summary: pl.DataFrame,
    communities: pl.Series | None,
) -> ResultTables:
    """Return the tables of `ExpertiseTable`. `attribute_paths` requires `communities`, which is indexed by node."""
    # The lazy tables refer to these frames alone, so that the unsorted transfers can be freed.
    regulars = pass_result.regulars
    influence = pass_result.influence
    spread = pass_result.spread
    uptake = run_query(network.limits, steps.UPTAKE.format_query(), attribute_uptake=pass_result.attribute_uptake)
    tables: ResultTables = {
        ExpertiseTable.EXPERTISE: _build_expertise_table(network, experts),
        ExpertiseTable.TRANSFERS: _build_transfer_table(network, pass_result.transfers, communities),
        ExpertiseTable.REGULARS: ChunkedTable.from_lazy_factory(lambda: _build_regulars_table(network, regulars)),
        ExpertiseTable.INFLUENCE: ChunkedTable.from_lazy_factory(lambda: _build_influence_table(network, influence)),
        ExpertiseTable.UPTAKE: uptake,
        ExpertiseTable.ATTRIBUTE_SUMMARY: summary,
        ExpertiseTable.ATTRIBUTE_SPREAD: ChunkedTable.from_lazy_factory(lambda: _build_spread_table(network, spread)),
    }
    if communities is not None:
        tables[ExpertiseTable.ATTRIBUTE_PATHS] = _build_path_table(network, pass_result.transfers, communities)
    return tables


def build_summary_table(network: Network, pass_result: AttributePassResult) -> pl.DataFrame:
    """Return `attribute_summary`: one row per attribute with which any node is credited, by descending `experts`."""
    counts = pass_result.spread.group_by("attribute").agg(pl.sum("people", "experts", "transfers"))
    uptake = pass_result.attribute_uptake.group_by("attribute").agg(pl.sum("contacts", "taken_up", "expected"))
    summary = counts.join(uptake, on="attribute", how="left").fill_null(0)
    summary = summary.sort("experts", "transfers", "people", "attribute", descending=[True, True, True, False])
    return _decode_columns(network, summary.with_columns(ratio=_UPTAKE_RATIO))


def _decode_columns(network: Network, table: pl.DataFrame, *snapshot_columns: str) -> pl.DataFrame:
    """Decode the column `attribute` and the `snapshot_columns` of `table`."""
    times = (network.decode_snapshots(table[column]) for column in snapshot_columns)
    return table.with_columns(network.vocabulary.gather(table["attribute"]), *times)


def _build_expertise_table(network: Network, experts: pl.DataFrame) -> pl.DataFrame:
    """Return `expertise`: one row per node and significant attribute, by node and ascending p-value."""
    experts = experts.sort("node", "p_value", "attribute").select(_EXPERTISE_COLUMNS)
    return network.decode_nodes(_decode_columns(network, experts, "since", "last_snapshot"))


def _build_regulars_table(network: Network, regulars: pl.DataFrame) -> pl.DataFrame:
    """Return `regulars`: the most frequent users of each attribute, by attribute and descending `uses`."""
    if network.is_anonymous:
        # Ties at the last rank were broken by the order of the real ids, which those rows would leak.
        rank = pl.struct("uses", "events").rank("max", descending=True).over("attribute")
        regulars = regulars.filter(rank < _REGULARS_PER_ATTRIBUTE)
    regulars = regulars.sort("attribute", "uses", "events", "node", descending=[False, True, True, False])
    return network.decode_nodes(_decode_columns(network, regulars))


def _build_transfer_table(network: Network, transfers: SpillBuffer, communities: pl.Series | None) -> ChunkedTable:
    """Return `transfers`, sorted by attribute and snapshot, with the endpoints' `communities` if there are any."""

    def decode_chunk(chunk: pl.DataFrame) -> pl.DataFrame:
        """Decode one chunk of the sorted transfers."""
        chunk = chunk.with_columns(role=pl.Series(ROLES).gather(chunk["role"]))
        if communities is not None:
            chunk = chunk.with_columns(
                communities.gather(chunk[endpoint]).alias(f"{endpoint}_community") for endpoint in ENDPOINT_COLUMNS
            )
        return network.decode_pairs(_decode_columns(network, chunk, "snapshot", "adopted_snapshot"), directed=True)

    with Session(network.limits) as session:
        session.register_tables(transfers=transfers)
        query = "FROM transfers ORDER BY attribute, snapshot, source, target"
        batches = session.iter_batches(query, network.limits.batch_rows)
        return SpillBuffer(network.limits.to_task_limits(), batches).map_chunks(decode_chunk)


def _build_influence_table(network: Network, shard_influence: pl.DataFrame) -> pl.DataFrame:
    """Return `influence`: one row per carrier, summed over the shards, with observed against expected uptake."""
    influence = shard_influence.group_by("node").sum().sort("node")
    excess = pl.col("taken_up") - pl.col("expected")
    return network.decode_nodes(influence.with_columns(ratio=_UPTAKE_RATIO, excess=excess))


def _build_spread_table(network: Network, spread: pl.DataFrame) -> pl.DataFrame:
    """Return `attribute_spread`: running totals per time bin, for the attributes that have an expert or a transfer."""
    spread = spread.filter((pl.col("experts") + pl.col("transfers")).sum().over("attribute") > 0)
    running_totals = pl.col("people", "adopters", "experts").cum_sum().over("attribute")
    spread = spread.sort("attribute", "snapshot").select("attribute", "snapshot", running_totals)
    return _decode_columns(network, spread, "snapshot")


def _build_path_table(network: Network, transfers: SpillBuffer, communities: pl.Series) -> pl.DataFrame:
    """Return `attribute_paths`: one row per attribute and ordered pair of communities with a transfer."""
    with Session(network.limits) as session:
        session.register_tables(transfers=transfers, communities=communities.to_frame().with_row_index("node"))
        paths = session.fetch_frame("FROM tf_attribute_paths('transfers', 'communities')")
    return _decode_columns(network, paths, "first_snapshot")
