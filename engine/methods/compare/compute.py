"""The computation of `compare`."""

import polars as pl

from tieframe.methods.compare import parameters
from tieframe.methods.compare.changes import Comparison, Presence
from tieframe.methods.compare.options import CompareOptions
from tieframe.methods.compare.outputs import CompareMetadata, CompareTable, PeriodMetadata
from tieframe.methods.compare.periods import resolve_periods
from tieframe.methods.compare.time_grid import Length, TimeGrid
from tieframe.methods.compare.volumes import (
    compute_group_cells,
    compute_node_cells,
    compute_tie_cells,
    mark_earlier_nodes,
    sum_volumes,
)
from tieframe.methods.compare.windows import Windows, select_windows
from tieframe.methods.shared.node_groups import NodeGroups, get_node_groups, resolve_node_column
from tieframe.model.durations import SECONDS_PER_UNIT
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.model.method_result import IntermediateTables, MethodResult, ResultTables
from tieframe.model.network import Network
from tieframe.model.timeline import Timeline, compute_time_bounds
from tieframe.results.rich_text import format_count


def check_compare_input(network: Network, options: CompareOptions) -> str | None:
    """Return the reason why `network` has no two periods, or None. Raise `OptionError` for an invalid option."""
    resolve_node_column(network, options.grouping.by)
    if options.before is not None or options.after is not None:
        resolve_periods(network, TimeGrid.from_network(network), options)
        return None
    first, last = compute_time_bounds(network.event_log)["time"].dt.truncate("1s")
    return "there are no two periods to compare, as all events are at one time." if first == last else None


def compute_compare(
    network: Network, options: CompareOptions, upstream: IntermediateTables
) -> MethodResult[CompareMetadata]:
    """Compare the two periods of `options` for every tie, node and pair of groups that is active in either."""
    node_groups = get_node_groups(network, options.grouping.by, options.partitioning, upstream)
    grid = TimeGrid.from_network(network)
    windows = select_windows(network, grid, *resolve_periods(network, grid, options))
    tie_cells = compute_tie_cells(network, windows)
    node_cells = compute_node_cells(network, windows)
    rate_unit, durations = _measure_periods(windows, grid)
    mean_weights = tie_cells["volume"] / tie_cells.drop_in_place("interactions")
    volume_unit = mean_weights.filter(mean_weights > 0).append(pl.Series([1.0])).min()
    assert isinstance(volume_unit, float)
    window_volumes = sum_volumes(tie_cells, ["window"])
    comparison = Comparison(windows, window_volumes, durations, volume_unit, options.significance.alpha, network.limits)

    later_nodes = node_cells.filter(pl.col("window") >= windows.before_count)["node"]
    is_later = pl.repeat(False, network.nodes.height, eager=True).scatter(later_nodes, True)
    presence = Presence(mark_earlier_nodes(network, windows), is_later)
    ties, tie_metadata = comparison.compute_changes(tie_cells, ENDPOINT_COLUMNS, presence)
    nodes, node_metadata = comparison.compute_changes(node_cells, ["node"], presence)
    ordinary_cells = (
        tie_cells if network.mass_events.is_empty() else compute_tie_cells(network.ordinary_network, windows)
    )
    groups, group_metadata = comparison.compute_changes(
        compute_group_cells(ordinary_cells, node_groups, windows),
        ENDPOINT_COLUMNS,
        presence.to_groups(node_groups, windows),
    )
    before, after = _describe_periods(comparison, grid)
    window_name = _format_length(windows.length, grid.timeline)
    metadata = CompareMetadata(
        before=before,
        after=after,
        rate_unit=rate_unit,
        window=window_name,
        is_weighted=(mean_weights != 1).any(),
        alpha=comparison.alpha,
        network_q_value=comparison.compute_network_q_value(),
        reason=None if comparison.has_tests else _describe_short_period(before, after, window_name),
        ties=tie_metadata,
        nodes=node_metadata,
        groups=group_metadata,
        by=node_groups.column,
    )
    tables: ResultTables = {
        CompareTable.TIE_CHANGES: network.decode_pairs(ties),
        CompareTable.NODE_CHANGES: network.decode_nodes(nodes),
        CompareTable.GROUP_CHANGES: _decode_groups(groups, node_groups),
    }
    return MethodResult(metadata, tables, node_groups.intermediate_tables, node_groups.notes)


def _measure_periods(windows: Windows, grid: TimeGrid) -> tuple[str, tuple[float, float]]:
    """Return the unit of the rates, and the lengths of the two periods in it."""
    before, after = windows.before, windows.after
    if grid.timeline.kind == "step":
        return "step", (before.seconds, after.seconds)
    if grid.timeline.kind == "year":
        return "year", (float(before.end.year - before.start.year), float(after.end.year - after.start.year))
    max_unit_seconds = min(before.seconds, after.seconds) / parameters.MIN_RATE_UNITS
    unit = next((unit for unit, seconds in reversed(SECONDS_PER_UNIT.items()) if seconds <= max_unit_seconds), "second")
    return unit, (before.seconds / SECONDS_PER_UNIT[unit], after.seconds / SECONDS_PER_UNIT[unit])


def _describe_periods(comparison: Comparison, grid: TimeGrid) -> list[PeriodMetadata]:
    """Return the metadata of the earlier and of the later period."""
    windows = comparison.windows
    totals = comparison.compute_rates(comparison.window_volumes.with_columns(network=0), ["network"])
    rates = totals.select("before_rate", "after_rate").row(0)
    periods = zip((windows.before, windows.after), comparison.durations, comparison.window_counts, rates, strict=True)
    return [
        PeriodMetadata(grid.format_range(period.start, period.end), duration, window_count, rate)
        for period, duration, window_count, rate in periods
    ]


def _format_length(length: Length, timeline: Timeline) -> str:
    """Return `length` as text, for example "week" or "2 steps"."""
    return Timeline(timeline.kind, length.unit, length.unit_count).name


def _describe_short_period(before: PeriodMetadata, after: PeriodMetadata, window_name: str) -> str:
    """Return the reason why there are no tests."""
    period = min(before, after, key=lambda period: period.windows)
    return (
        f"{period.name} is too short to tell a change from a burst: it has interactions in "
        f"{format_count(period.windows, 'window')} (unit: {window_name}), and a test needs {parameters.MIN_WINDOWS}"
    )


def _decode_groups(changes: pl.DataFrame, node_groups: NodeGroups) -> pl.DataFrame:
    """Replace the group codes in `source` and `target` by `group` and `other`, and append the names of communities."""
    groups, others = (node_groups.groups[changes[endpoint]] for endpoint in ENDPOINT_COLUMNS)
    table = changes.select(groups["group"], others["group"].alias("other"), pl.exclude(ENDPOINT_COLUMNS))
    return table if node_groups.column else table.with_columns(group_name=groups["name"], other_name=others["name"])
