"""Detection of mass events: consortium papers, broadcasts and assemblies.

Such an event creates so many ties at once that it would dominate any statistic that pools ties, although it says
almost nothing about any one of them. Methods therefore take their reference distributions from the ordinary events.
"""

from collections.abc import Iterator

import polars as pl

from tieframe.runtime.chunked_table import ChunkedTable

MAX_ALWAYS_ORDINARY_SIZE = 24
"""An event of up to this many members has fewer than 300 pairs, and is ordinary in any log."""
TYPICAL_SIZE_QUANTILE = 0.9
TYPICAL_SIZE_MULTIPLE = 5
"""A mass event has more than this many times the typical size. A log of uniformly large events, such as co-sponsored
bills, therefore has none."""
_PAIRS_PER_SAMPLE = 100_000
_MAX_SAMPLING_INTERVAL = 16
"""With one node in 16, a gathering of 100 is missed with probability 0.002."""


def compute_size_limit(sizes: pl.Series) -> int:
    """Return the largest member count that is ordinary among events of these `sizes`."""
    typical_size = sizes.quantile(TYPICAL_SIZE_QUANTILE, "lower") or 0
    return max(MAX_ALWAYS_ORDINARY_SIZE, TYPICAL_SIZE_MULTIPLE * int(typical_size))


def split_mass_events(
    event_log: ChunkedTable, *, is_directed: bool, has_instants: bool
) -> tuple[ChunkedTable, pl.DataFrame]:
    """Return the ordinary events and the mass events of `event_log`. The arguments are those of `mark_mass_events`."""
    is_mass = mark_mass_events(event_log, is_directed=is_directed, has_instants=has_instants)
    if not is_mass.any():
        return event_log, next(iter(event_log)).clear()

    def iter_chunks(mask: pl.Series) -> Iterator[pl.DataFrame]:
        offset = 0
        for chunk in event_log:
            yield chunk.filter(mask.slice(offset, chunk.height))
            offset += chunk.height

    return ChunkedTable(lambda: iter_chunks(~is_mass)), pl.concat(iter_chunks(is_mass))


def mark_mass_events(event_log: ChunkedTable, *, is_directed: bool, has_instants: bool) -> pl.Series:
    """Return a mask over the rows of `event_log`, which is true for those that are part of a mass event.

    The mask does not depend on the layout of the input. A message may have one row per recipient, and a gathering
    one row per pair.

    Args:
        event_log: The events, as in `Network.event_log`.
        is_directed: Whether the first member of a `sent` event is really its sender.
        has_instants: Whether equal times mean simultaneous events. Equal years or steps do not.
    """
    members = pl.col("members").list
    events = event_log.map_chunks(
        lambda chunk: chunk.select(
            "snapshot", "time", "^end$", "sent", size=members.len(), first=members.first(), last=members.last()
        )
    ).collect()
    sizes = events["size"]
    # One sort of the times spares most logs the grouping by instant.
    max_rows_per_instant = events["time"].to_physical().sort().rle().struct["len"].max() if has_instants else 1
    assert isinstance(max_rows_per_instant, int)
    max_recipient_count = max_rows_per_instant * (events.select(pl.max("size")).item() - 1)
    if has_instants and is_directed and max_recipient_count >= MAX_ALWAYS_ORDINARY_SIZE:
        is_mass = _mark_large_messages_and_groups(events)
    else:
        is_mass = sizes > MAX_ALWAYS_ORDINARY_SIZE
        if is_mass.any():
            is_mass = sizes > compute_size_limit(sizes)
    if not has_instants:
        return is_mass
    pairs = events.with_row_index().filter(size=2).drop("sent", "size")
    if max_rows_per_instant >= _count_clique_pairs(MAX_ALWAYS_ORDINARY_SIZE):
        is_mass = is_mass.scatter(_find_simultaneous_gatherings(pairs), True)
    return is_mass.scatter(_find_overlapping_gatherings(pairs), True) if "end" in pairs else is_mass


def _mark_large_messages_and_groups(events: pl.DataFrame) -> pl.Series:
    """Mark the events above the size limit, where the rows of one sender at one instant are one message."""
    message_key = ["time", "snapshot", "first"]
    recipient_count = ((pl.col("size") - 1) * pl.col("sent")).sum().over(message_key)
    sizes = events.select(size=pl.when("sent").then(recipient_count + 1).otherwise("size")).to_series()
    if not (sizes > MAX_ALWAYS_ORDINARY_SIZE).any():
        return sizes > MAX_ALWAYS_ORDINARY_SIZE
    is_first_row = events.select(~pl.col("sent") | pl.struct(*message_key, "sent").is_first_distinct()).to_series()
    return sizes > compute_size_limit(sizes.filter(is_first_row))


def _count_clique_pairs(size_limit: int) -> int:
    """Return the number of pairs in the smallest clique with more than `size_limit` members."""
    return size_limit * (size_limit + 1) // 2


def _compute_node_sizes(pairs: pl.DataFrame, keys: list[str], sampling_interval: int) -> pl.DataFrame:
    """Return one row per value of `keys` and `node`, with its `size`: its partners and itself, as in a clique.

    Only the nodes whose code is a multiple of `sampling_interval` are counted.
    """
    ends = pl.concat(
        pairs.lazy().filter(pl.col(node) % sampling_interval == 0).select(*keys, node=node, partner=partner)
        for node, partner in (("first", "last"), ("last", "first"))
    )
    return ends.unique().group_by(*keys, "node").agg(size=pl.len() + 1).collect()


def _select_crowded_pairs(pairs: pl.DataFrame, keys: list[str]) -> tuple[pl.DataFrame, int]:
    """Return the `pairs` whose two ends both exceed the size limit among the rows with their `keys`, and that limit.

    In a large log a sample of the nodes is checked first, as a gathering that matters there has members in it.
    """
    first_interval = min(pairs.height // _PAIRS_PER_SAMPLE + 1, _MAX_SAMPLING_INTERVAL)
    for sampling_interval in dict.fromkeys((first_interval, 1)):
        sizes = _compute_node_sizes(pairs, keys, sampling_interval)
        size_limit = compute_size_limit(sizes["size"])
        crowded_nodes = sizes.filter(pl.col("size") > size_limit)
        if crowded_nodes.is_empty():
            return pairs.clear(), size_limit
    for endpoint in ("first", "last"):
        pairs = pairs.join(crowded_nodes, left_on=[*keys, endpoint], right_on=[*keys, "node"], how="semi")
    return pairs, size_limit


def _filter_cliques(pairs: pl.DataFrame, keys: list[str], size_limit: int) -> pl.DataFrame:
    """Keep the groups of `keys` that have enough distinct pairs for a clique, which two busy nodes alone do not."""
    distinct_pair_count = pl.struct("first", "last").n_unique().over(keys)
    return pairs.filter(distinct_pair_count >= _count_clique_pairs(size_limit))


def _find_simultaneous_gatherings(pairs: pl.DataFrame) -> pl.Series:
    """Return the `index` of the pair events that form a clique above the size limit, at one instant."""
    instant = ["time", "snapshot"]
    crowded_pairs, size_limit = _select_crowded_pairs(pairs, instant)
    return _filter_cliques(crowded_pairs, instant, size_limit)["index"]


def _find_overlapping_gatherings(spans: pl.DataFrame) -> pl.Series:
    """Return the `index` of the pair spans that form a clique above the size limit, whenever each member arrived.

    Among the spans between a snapshot's crowded nodes, a gathering is those that contain their median midpoint. The
    search is repeated on the rest, as a snapshot may have several gatherings.
    """
    candidates, size_limit = _select_crowded_pairs(spans, ["snapshot"])
    start = pl.col("time").to_physical()
    end = pl.col("end").to_physical()
    peak_time = (start + (end - start) // 2).sort().get(pl.len() // 2).over("snapshot")
    indices = spans["index"].clear()
    while candidates.height:
        gatherings = _filter_cliques(candidates.filter(start <= peak_time, peak_time <= end), ["snapshot"], size_limit)
        indices.append(gatherings["index"])
        candidates = candidates.join(gatherings, on="snapshot", how="semi").join(gatherings, on="index", how="anti")
    return indices
