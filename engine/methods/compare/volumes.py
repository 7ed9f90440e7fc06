"""The volume of each tie, node and pair of groups in each window.

A table of cells has the key columns of its kind, `window` and `volume`. It is sorted by the keys and then by `window`,
and has a row only where there is an event. A volume is a count, or the sum of the input's weights.
"""

import polars as pl

from tieframe.kernels.arrays import flatten_lists
from tieframe.methods.compare.windows import Windows
from tieframe.methods.shared.node_groups import NodeGroups
from tieframe.model.interactions import iter_interactions
from tieframe.model.meetings import ENDPOINT_COLUMNS, SORTED_ENDPOINTS, aggregate_interactions
from tieframe.model.network import Network


def compute_tie_cells(network: Network, windows: Windows) -> pl.DataFrame:
    """Return the cells of each `source` < `target`, with their number of `interactions`."""
    chunks = windows.iter_events(network.event_log)
    interactions = (batch for chunk in chunks for batch in iter_interactions(chunk, network.limits))
    cells = aggregate_interactions(interactions, network.nodes.height, windows.table.height)
    return cells.rename({"snapshot": "window", "weight": "volume"})


def compute_node_cells(network: Network, windows: Windows) -> pl.DataFrame:
    """Return the cells of each `node`. An event counts once for each member, however many it has."""
    memberships = (
        chunk.select("snapshot", "^weight$", source="members").explode("source").with_columns(target="source")
        for chunk in windows.iter_events(network.event_log)
    )
    cells = aggregate_interactions(memberships, network.nodes.height, windows.table.height)
    return cells.select(node="source", window="snapshot", volume="weight")


def compute_group_cells(tie_cells: pl.DataFrame, groups: NodeGroups, windows: Windows) -> pl.DataFrame:
    """Return the cells of each pair of group codes, `source` <= `target`. Nodes without a group are excluded.

    A node whose group changes over time has that of the start of each window, or else of its end.
    """
    starts = windows.table["start"]
    ends = starts + (windows.table["seconds"] * 1e6 - 1).cast(pl.Int64).cast(pl.Duration("us"))
    cells = tie_cells
    for name in ENDPOINT_COLUMNS:
        at_start, at_end = (groups.get_codes(cells[name], times.gather(cells["window"])) for times in (starts, ends))
        cells = cells.with_columns(at_start.fill_null(at_end).alias(name))
    cells = cells.drop_nulls().select("window", "volume", **SORTED_ENDPOINTS)
    return sum_volumes(cells, [*ENDPOINT_COLUMNS, "window"])


def sum_volumes(cells: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Return the total `volume` by `keys`, sorted. Floats are added in ascending order, whatever the order of rows."""
    volume = pl.col("volume").sort() if cells["volume"].dtype.is_float() else pl.col("volume").cast(pl.Int64)
    return cells.group_by(keys).agg(volume.sum()).sort(keys)


def mark_earlier_nodes(network: Network, windows: Windows) -> pl.Series:
    """Return, for each node, whether it has an interaction before the end of the earlier period."""
    is_earlier = pl.repeat(False, network.nodes.height, eager=True)
    for chunk in network.event_log:
        is_earlier.scatter(flatten_lists(chunk["members"].filter(chunk["time"] < windows.before.end)), True)
    return is_earlier
