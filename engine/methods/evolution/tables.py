"""The result tables of `evolution`, with decoded ids, community names and times."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from tieframe.methods.evolution.outputs import EvolutionTable
from tieframe.methods.evolution.tracking import CommunityTimeline
from tieframe.methods.shared import intermediate_keys
from tieframe.methods.shared.partitioning.community_names import build_community_descriptions
from tieframe.methods.shared.partitioning.ordinary_subnetwork import OrdinarySubnetwork
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.model.method_result import IntermediateTables, ResultTables
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable
from tieframe.runtime.progress import track_stage

_TIME_COLUMNS = ("snapshot", "since", "until", "last_active")
_LIFETIMES_PROGRESS_WEIGHT = 0.45
_PERIODS_PROGRESS_WEIGHT = 0.55


def build_output_tables(
    subnetwork: OrdinarySubnetwork,
    snapshot_periods: pl.DataFrame,
    timeline: CommunityTimeline,
    partition: IntermediateTables,
    custom_names: Mapping[int, str],
) -> ResultTables:
    """Build all result tables.

    Args:
        subnetwork: The network whose node codes `timeline` has.
        snapshot_periods: The result of `assign_snapshot_periods`.
        timeline: Its labels are the reported community numbers, and its events are sorted.
        partition: The result of `get_recommended_communities`.
        custom_names: The result of `load_custom_names`.
    """
    network = subnetwork.full_network
    periods = snapshot_periods.group_by("period").agg(since=pl.min("snapshot"), until=pl.max("snapshot") + 1)
    members = timeline.members.rename({"label": "community"})
    last_activity = timeline.activity.group_by("node").agg(last_active=pl.max("snapshot"))
    history = timeline.history.rename({"label": "community"}).join(last_activity, on="node", maintain_order="left")
    history = subnetwork.restore_node_codes(history)
    intervals = history.select("node", "community", "since", "until", "last_active")
    lifetimes = timeline.activity.group_by(community="label").agg(last_active=pl.max("snapshot"))
    lifetimes = intervals.group_by("community").agg(pl.min("since")).join(lifetimes, on="community", how="left")
    timeless_communities = partition[intermediate_keys.NODE_COMMUNITIES]["community"].cast(pl.Int32)
    if subnetwork.has_mass_only_nodes:
        mass_only_intervals = _build_mass_only_intervals(subnetwork, timeless_communities)
        intervals = pl.concat([intervals, mass_only_intervals], how="diagonal_relaxed").sort("node", "since")
        untracked_communities = mass_only_intervals.join(lifetimes, on="community", how="anti").group_by("community")
        untracked_lifetimes = untracked_communities.agg(pl.min("since"), pl.max("last_active"))
        lifetimes = pl.concat([lifetimes, untracked_lifetimes], how="vertical_relaxed")
    moves = history.select(
        "node",
        snapshot="since",
        from_community=pl.col("community").shift(),
        to_community="community",
        support="support",
    )
    is_timeless = intervals["community"] == timeless_communities.gather(intervals["node"])
    names = {**custom_names, **dict(partition[intermediate_keys.COMMUNITY_NAMES].iter_rows())}
    encoded_tables = {
        EvolutionTable.COMMUNITY_HISTORY: intervals.with_columns(is_timeless=is_timeless),
        EvolutionTable.COMMUNITY_EVENTS: timeline.events,
        EvolutionTable.MOVES: moves.drop_nulls("support").sort("snapshot", "node"),
        EvolutionTable.COMMUNITY_LIVES: _build_community_lives(subnetwork, intervals, lifetimes, names),
        EvolutionTable.COMMUNITY_PERIODS: _build_community_periods(subnetwork.network, members, periods.sort("period")),
        EvolutionTable.COMMUNITY_FLOWS: _count_community_flows(members),
    }
    decoded_tables = _decode_tables(network, list(encoded_tables.values()))
    tables: ResultTables = dict(zip(encoded_tables, decoded_tables, strict=True))
    tables[EvolutionTable.TIE_SPELLS] = ChunkedTable(lambda: _iter_tie_intervals(network))
    return tables


def _build_mass_only_intervals(subnetwork: OrdinarySubnetwork, timeless_communities: pl.Series) -> pl.DataFrame:
    """Return one row per mass-only `node`, with its timeless `community`, `since` and `last_active`."""
    members = subnetwork.mass_event_members.filter("is_mass_only")
    intervals = members.group_by("node").agg(since=pl.min("snapshot"), last_active=pl.max("snapshot"))
    return intervals.with_columns(community=timeless_communities.gather(intervals["node"]))


def _decode_tables(network: Network, tables: Sequence[pl.DataFrame]) -> list[pl.DataFrame]:
    """Decode the `_TIME_COLUMNS` of all `tables` in one query, and any column `node`."""
    snapshots = [column.cast(pl.Int64) for table in tables for column in table if column.name in _TIME_COLUMNS]
    times = network.decode_snapshots(pl.concat(snapshots))
    offset = 0
    decoded_tables = []
    for table in tables:
        for column_name in table.columns:
            if column_name in _TIME_COLUMNS:
                table = table.with_columns(times.slice(offset, table.height).alias(column_name))
                offset += table.height
        if "node" in table:
            table = table.with_columns(network.nodes.select("node", "^label$")[table["node"]])
        decoded_tables.append(table)
    return decoded_tables


@track_stage("", _LIFETIMES_PROGRESS_WEIGHT)
def _build_community_lives(
    subnetwork: OrdinarySubnetwork, history: pl.DataFrame, lifetimes: pl.DataFrame, fixed_names: Mapping[int, str]
) -> pl.DataFrame:
    """Return one row per `community`: its name, topics and leaders, `since`, distinct `nodes` and `last_active`.

    A community of `fixed_names` has that name, and any other a name that is not among them.
    """
    names = subnetwork.build_names(history.drop("last_active"), fixed_names)
    sizes = history.group_by("community").agg(nodes=pl.n_unique("node")).join(lifetimes, on="community")
    return names.join(sizes.select("community", "since", "nodes", "last_active"), on="community", maintain_order="left")


@track_stage("", _PERIODS_PROGRESS_WEIGHT)
def _build_community_periods(network: Network, members: pl.DataFrame, periods: pl.DataFrame) -> pl.DataFrame:
    """Return one row per `community` and `period`, in that order, with its interval, `size`, topics and leaders."""
    members = members.with_columns(key=pl.col("community").cast(pl.Int64) * periods.height + pl.col("period"))
    members = members.join(periods, on="period")
    descriptions = build_community_descriptions(network, members.select("node", "since", "until", community="key"))
    sizes = members.group_by("key", "community", "period", "since", "until").agg(size=pl.len())
    return sizes.join(descriptions, left_on="key", right_on="community").sort("key").drop("key")


def _count_community_flows(members: pl.DataFrame) -> pl.DataFrame:
    """Count the `nodes` active in a `period` and in the previous one, by `from_community` and `to_community`."""
    is_consecutive = (members["node"].diff() == 0) & (members["period"].diff() == 1)
    transitions = members.select("period", from_community=pl.col("community").shift(), to_community="community")
    return transitions.filter(is_consecutive).group_by(pl.all()).len("nodes").sort(transitions.columns)


def _iter_tie_intervals(network: Network) -> Iterator[pl.DataFrame]:
    """Yield chunks of `tie_spells`: one row per maximal run of consecutive snapshots in which a pair met."""
    meetings = network.encoded_meetings
    is_start = ~meetings.mark_continuations()
    is_end = is_start.shift(-1, fill_value=True)
    intervals = meetings.rows.filter(is_start).select(*ENDPOINT_COLUMNS, since="snapshot")
    intervals = intervals.with_columns(until=meetings.rows["snapshot"].filter(is_end) + 1)
    for chunk in intervals.iter_slices(network.limits.batch_rows):
        chunk = chunk.with_columns(snapshots=pl.col("until") - pl.col("since"))
        yield network.decode_pairs(_decode_tables(network, [chunk])[0])
