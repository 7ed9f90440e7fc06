"""Conversion of stays at places to one event per overlapping pair. The interval join is in `sql/stays.sql`.

With --within, a visit is a stay of that length, and two visits meet at the time of the later one.
"""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from functools import partial

import numpy as np
import polars as pl

from tieframe.core.errors import ResourceError, quote_value
from tieframe.ingest.entities.encoding import MISSING_CODE
from tieframe.ingest.events.context import ROW_COUNT_COLUMN, EventContext
from tieframe.ingest.events.long_form import build_merge_aggregations
from tieframe.ingest.events.members import MAX_MEMBERS, build_member_limit_error
from tieframe.kernels.arrays import BoolArray, IntArray, iter_slices_by_cost
from tieframe.model.diagnostics import DiagnosticCode
from tieframe.model.durations import parse_duration_microseconds
from tieframe.model.meetings import BYTES_PER_INTERACTION, BYTES_PER_TIE
from tieframe.model.network import EXTRA_COLUMN_PREFIX
from tieframe.runtime import memory
from tieframe.runtime.executor import map_in_threads
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.progress import track_iterable
from tieframe.runtime.session import run_query

MAX_OVERLAPS_PER_PLACE = 1_000_000_000

_MERGED_STAYS_SQL = """
SELECT node, place AS key, start AS time, "end" AS merged_end FROM tf_whole_stays('stays') ORDER BY start
"""
_OVERLAPS_SQL = "SELECT earlier_stay, later_stay::UINTEGER AS later_stay FROM tf_stay_overlaps('ranges')"


def iter_overlap_events(
    chunks: Iterable[pl.DataFrame], node_by_code: IntArray, context: EventContext
) -> Iterator[pl.DataFrame]:
    """Yield chunks with one event per pair of stays by different nodes that overlap at one place.

    An event spans the overlap, which is at least --min-overlap long. With --within it has no `end`.

    Raises:
        ResourceError: A place has too many simultaneous stays or overlaps, or the overlaps would not fit in memory.
    """
    options = context.options
    limits = context.limits
    are_visits = options.within is not None
    min_overlap = max(parse_duration_microseconds(options.min_overlap, "--min-overlap"), 1)
    place_names, place_by_code = context.build_key_codes()
    stays = _collect_sorted_stays(chunks, node_by_code, place_by_code, context)
    if not are_visits and not options.keep_repeats:
        stays = _merge_intervals(stays, context)
    is_short = (stays["end"] - stays["time"]).dt.total_microseconds() < min_overlap
    short_code = DiagnosticCode.ZERO_LENGTH_STAY if min_overlap == 1 else DiagnosticCode.SHORT_STAY
    stays = context.drop_rows(stays, is_short, short_code)
    # Every overlap repeats a stay's extra columns, and a category takes a quarter of the memory of its text.
    stays = stays.with_columns(pl.col(pl.String).cast(pl.Categorical)).rechunk()

    ranges = _compute_overlap_ranges(stays, min_overlap, limits)
    if options.max_members is not None:
        overcrowded_code = DiagnosticCode.OVERCROWDED_VISIT if are_visits else DiagnosticCode.OVERCROWDED_STAY
        stays = context.drop_rows(stays, _find_overcrowded_stays(ranges, options.max_members), overcrowded_code)
        ranges = _compute_overlap_ranges(stays, min_overlap, limits)
    _check_overlap_limits(stays, ranges, place_names, context)

    overlap_counts = ranges["overlap_count"].to_numpy()
    shards = (ranges[shard] for shard in iter_slices_by_cost(overlap_counts, limits.batch_rows // 2))
    is_isolated = np.ones(stays.height, np.bool_)
    build_events = partial(_build_overlap_events, stays, is_isolated, limits)
    event_chunks = map_in_threads(build_events, shards, limits.thread_count)
    for events in track_iterable(event_chunks, int(overlap_counts.sum()), len):
        yield events.drop("end") if are_visits else events
    isolated_code = DiagnosticCode.ISOLATED_VISIT if are_visits else DiagnosticCode.ISOLATED_STAY
    context.record_rows(stays, is_isolated, isolated_code)


def _collect_sorted_stays(
    chunks: Iterable[pl.DataFrame], node_by_code: IntArray, place_by_code: IntArray, context: EventContext
) -> pl.DataFrame:
    """Return all stays that have a `node` and a place (`key`), sorted by place, start (`time`), `end` and node."""
    stays = pl.concat(chunks)
    stays = stays.with_columns(
        node=node_by_code[stays["members"].list.first().to_numpy()], key=place_by_code[stays["key"].to_numpy()]
    )
    stays = context.drop_rows(stays, stays["node"] == MISSING_CODE, DiagnosticCode.EMPTY_MEMBER)
    stays = context.drop_rows(stays, stays["key"] == MISSING_CODE, DiagnosticCode.EMPTY_PLACE)
    stays = stays.drop("members")
    if context.options.within is not None:
        # Intervals are half-open, and visits exactly --within apart still meet.
        visit_length = parse_duration_microseconds(context.options.within, "--within") + 1
        stays = stays.with_columns(end=pl.col("time") + timedelta(microseconds=visit_length))
    # Two sorts take half as long as one on all four columns.
    order = stays.select("key", "time", "end", "node").with_row_index("row").sort("time", "end", "node")
    return stays[order.select("key", "row").sort("key", maintain_order=True)["row"]]


def _merge_intervals(stays: pl.DataFrame, context: EventContext) -> pl.DataFrame:
    """Merge a node's stays at one place that touch or overlap, preserving the order by place and start."""
    row_indices = _find_mergeable_rows(stays)
    if row_indices.is_empty():
        return stays
    stays = stays.with_columns(pl.lit(1, pl.UInt32).alias(ROW_COUNT_COLUMN))
    fragments = stays[row_indices].with_columns(row=row_indices).sort("time", "origin", "number")
    intervals = fragments.select("node", "end", place="key", start="time")
    merged_intervals = run_query(context.limits, _MERGED_STAYS_SQL, stays=intervals)
    fragments = fragments.join_asof(merged_intervals, on="time", by=["node", "key"], check_sortedness=False)
    keys = ["node", "key", "merged_end"]
    is_continuation = fragments.select(~pl.struct(keys).is_first_distinct()).to_numpy()[:, 0]
    context.record_rows(fragments, is_continuation, DiagnosticCode.MERGED_STAY)
    aggregations = build_merge_aggregations(name for name in fragments.columns if name not in keys)
    merged_stays = fragments.group_by(keys).agg(aggregations)
    # The merged stays are appended, and each is gathered to the position of its first fragment.
    gather_indices = pl.int_range(stays.height, dtype=pl.UInt32, eager=True).scatter(row_indices, None)
    appended_indices = pl.int_range(stays.height, stays.height + merged_stays.height, eager=True)
    gather_indices.scatter(merged_stays["row"], appended_indices)
    all_stays = pl.concat([stays, merged_stays.with_columns(end="merged_end").select(stays.columns)])
    return all_stays[gather_indices.drop_nulls()]


def _find_mergeable_rows(stays: pl.DataFrame) -> pl.Series:
    """Return the indices of the sorted `stays` that touch another of the same node and place. Most logs have few."""
    # Sorting the packed (node, row index) orders the rows by node, place and start.
    packed_keys = pl.col("node").cast(pl.UInt64) * 2**32 + pl.int_range(pl.len(), dtype=pl.UInt64)
    row_indices = stays.select(packed_keys.sort() % 2**32).to_series().cast(pl.UInt32)
    # Each (node, place) is shifted to its own range of one 128-bit axis, so one running maximum serves them all.
    offset = (pl.col("node").cast(pl.Int64) * 2**31 + pl.col("key")).cast(pl.Int128) * 2**64
    intervals = stays.select("node", "key", "time", "end")[row_indices].select(
        start=offset + pl.col("time").to_physical(), end=offset + pl.col("end").to_physical()
    )
    touches_previous = intervals["start"] <= intervals["end"].cum_max().shift()
    return row_indices.filter(touches_previous | touches_previous.shift(-1))


def _compute_overlap_ranges(stays: pl.DataFrame, min_overlap: int, limits: ResourceLimits) -> pl.DataFrame:
    """Compute `tf_stay_ranges` for the sorted `stays`, with `min_overlap` in microseconds.

    Returns:
        One row per stay: its index `number`; `reach`, the index of the last stay that it overlaps; `overlap_count`,
        the number of later stays that it overlaps; and `occupancy`, itself plus the earlier stays that overlap it.
    """
    intervals = stays.select("end", place="key", start="time").with_row_index("number")
    query = f"FROM tf_stay_ranges('stays', to_microseconds({min_overlap}))"
    unordered_ranges = run_query(limits, query, stays=intervals)
    reaches = intervals["number"].clone().scatter(unordered_ranges["number"], unordered_ranges["reach"])
    index = pl.col("number").cast(pl.Int64)
    ended_count = pl.col("reach").sort().search_sorted(pl.col("number"))
    return intervals.select("number", reach=reaches).with_columns(
        overlap_count=pl.col("reach") - index, occupancy=index + 1 - ended_count
    )


def _find_overcrowded_stays(ranges: pl.DataFrame, max_members: int) -> pl.Series:
    """Return which stays are present at some moment when the occupancy of their place exceeds `max_members`."""
    cumulative_excess_count = (ranges["occupancy"] > max_members).cum_sum()
    return cumulative_excess_count.gather(ranges["reach"]) > cumulative_excess_count.shift(fill_value=0)


def _check_overlap_limits(
    stays: pl.DataFrame, ranges: pl.DataFrame, place_names: pl.Series, context: EventContext
) -> None:
    """Raise `ResourceError` if the overlaps exceed `MAX_MEMBERS`, `MAX_OVERLAPS_PER_PLACE` or the memory limit."""
    occupancies = ranges["occupancy"]
    if (occupancies > MAX_MEMBERS).any() and context.options.max_members is None:
        index = occupancies.arg_max() or 0
        subject = f"place {quote_value(place_names[stays['key'][index]])} then holds"
        raise build_member_limit_error(context.make_row_locator(stays)(index), subject, occupancies[index])
    counts_by_place = ranges.group_by(stays["key"]).agg(pl.sum("overlap_count"))
    excess_places = counts_by_place.filter(pl.col("overlap_count") > MAX_OVERLAPS_PER_PLACE)
    if excess_places.height:
        place, place_overlap_count = excess_places.sort("overlap_count", descending=True).row(0)
        raise ResourceError(
            f"place {quote_value(place_names[place])} has {place_overlap_count:,} overlaps, and the limit is "
            f"{MAX_OVERLAPS_PER_PLACE:,}. Pass --max-members, --min-overlap or --where."
        )
    overlap_count = int(ranges["overlap_count"].to_numpy().sum())
    max_occupancy = min(int(occupancies.to_numpy().max(initial=0)), stays["node"].n_unique())
    row_noun = "stays" if context.options.within is None else "visits"
    memory.require_memory(
        context.limits,
        BYTES_PER_INTERACTION * overlap_count + BYTES_PER_TIE * max_occupancy * (max_occupancy - 1) // 2,
        f"{overlap_count:,} overlaps of {row_noun}",
        f"The largest crowd has {max_occupancy:,} people. Pass --max-members N to drop those with more than N",
    )


def _build_overlap_events(
    stays: pl.DataFrame, is_isolated: BoolArray, limits: ResourceLimits, ranges: pl.DataFrame
) -> pl.DataFrame:
    """Return one event per overlap of a stay in `ranges` with a later stay of another node.

    An event has the start and the extra columns of the later stay, the attributes of both, and the minimum of their
    ends and of their weights. Both stays become False in `is_isolated`.
    """
    earlier_indices, later_indices = run_query(limits, _OVERLAPS_SQL, ranges=ranges)
    earlier_nodes = stays["node"].gather(earlier_indices)
    later_nodes = stays["node"].gather(later_indices)
    is_self_overlap = earlier_nodes == later_nodes
    if is_self_overlap.any():
        earlier_indices, later_indices, earlier_nodes, later_nodes = (
            column.filter(~is_self_overlap) for column in (earlier_indices, later_indices, earlier_nodes, later_nodes)
        )
    is_isolated[earlier_indices.to_numpy()] = is_isolated[later_indices.to_numpy()] = False
    list_columns = [name for name in ("tokens", "tags") if name in stays]
    minimum_columns = [name for name in ("end", "weight") if name in stays]
    extra_columns = pl.selectors.starts_with(EXTRA_COLUMN_PREFIX)
    later_stays = stays.select("time", *list_columns, *minimum_columns, extra_columns)[later_indices]
    pairs = pl.concat_arr(pl.min_horizontal(earlier_nodes, later_nodes), pl.max_horizontal(earlier_nodes, later_nodes))
    return later_stays.with_columns(
        *(pl.concat_list(name, stays[name].gather(earlier_indices)) for name in list_columns),
        *(pl.min_horizontal(name, stays[name].gather(earlier_indices)) for name in minimum_columns),
        members=pairs.arr.to_list(),
        sent=False,
    )
