"""Logs with known changes between two periods, and the scoring of `compare` on them."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

FIRST_MONDAY = datetime(2021, 1, 4)
WEEK_SECONDS = 7 * 86_400
HALVING_INTERVAL = 10
REPORTED_CHANGES = ["new", "grew", "faded", "ended"]
KEY_COLUMNS = {"tie_changes": ["source", "target"], "node_changes": ["node"], "group_changes": ["group", "other"]}


def build_period_options(before_weeks, after_weeks):
    """Return `before` and `after` for two consecutive runs of weeks from `FIRST_MONDAY`."""
    start = FIRST_MONDAY.date()
    middle = start + timedelta(weeks=before_weeks)
    end = middle + timedelta(weeks=after_weeks)
    return {"before": (start, middle - timedelta(days=1)), "after": (middle, end - timedelta(days=1))}


def generate_overdispersed_log(
    seed,
    halved_table=None,
    *,
    node_count=200,
    group_count=11,
    tie_count=1000,
    weekly_rate=6.0,
    gamma_shape=4.0,
    burst_size=1.0,
    burst_days=2.0,
    weeks=(26, 26),
    network_ratio=1.0,
):
    """Return the events, the nodes with their `team`, and the set of halved keys of `halved_table`.

    Each tie starts a Poisson number of conversations a week. Its mean is the tie's log-normal rate, times gamma factors
    of the tie, of each of its nodes, of their pair of groups and of the network in that week. A conversation has a
    geometric number of messages with mean `burst_size`, over about `burst_days`. In the later period all rates are
    multiplied by `network_ratio`, and a tenth of the rows of `halved_table` are halved.
    """
    rng = np.random.default_rng(seed)
    week_count = sum(weeks)
    pairs = rng.integers(node_count, size=(tie_count, 2))
    if halved_table == "node_changes":
        # Halving a node also lowers the rates of its partners. So the halved nodes have no other partners.
        pairs[:, 1] += pairs[:, 0] % HALVING_INTERVAL - pairs[:, 1] % HALVING_INTERVAL
    pairs = np.unique(np.sort(pairs), axis=0)
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    group_pairs, group_pair_indices = np.unique(np.sort(pairs % group_count), axis=0, return_inverse=True)

    def draw_factors(row_count, shape):
        return rng.gamma(shape, 1 / shape, (row_count, week_count))

    rates = weekly_rate * rng.lognormal(-0.125, 0.5, (len(pairs), 1)) * draw_factors(len(pairs), gamma_shape)
    rates *= draw_factors(node_count, 10 * gamma_shape)[pairs].prod(1) * draw_factors(1, 5 * gamma_shape)
    rates *= draw_factors(len(group_pairs), 10 * gamma_shape)[group_pair_indices]
    rates[:, weeks[0] :] *= network_ratio
    halved_keys = set()
    if halved_table:
        keys = {"tie_changes": pairs, "node_changes": np.arange(node_count)[:, None], "group_changes": group_pairs}
        keys = keys[halved_table]
        indices = keys[:, 0] if halved_table == "node_changes" else rng.permutation(len(keys))
        is_halved = indices % HALVING_INTERVAL == 0
        halved_keys = set(map(tuple, keys[is_halved].tolist()))
        if halved_table == "node_changes":
            is_halved = is_halved[pairs].any(1)
        elif halved_table == "group_changes":
            is_halved = is_halved[group_pair_indices]
        rates[is_halved, weeks[0] :] /= 2

    cells = np.repeat(np.arange(rates.size), rng.poisson(rates).ravel())
    starts = cells % week_count + rng.random(len(cells))
    conversations = np.repeat(np.arange(len(cells)), rng.geometric(1 / burst_size, len(cells)))
    delays = rng.exponential(burst_days / 7, len(conversations)) if burst_size > 1 else 0
    # Times wrap around, so that the first week is as busy as any other.
    seconds = ((starts[conversations] + delays) % week_count * WEEK_SECONDS).astype(np.int64)
    sources, targets = pairs[cells[conversations] // week_count].T
    events = pl.DataFrame({"source": sources, "target": targets, "time": seconds})
    nodes = pl.DataFrame({"node": np.arange(node_count), "team": np.arange(node_count) % group_count})
    return events.with_columns(time=FIRST_MONDAY + pl.duration(seconds="time")), nodes, halved_keys


def find_reported_keys(results, table_name, changes=REPORTED_CHANGES):
    """Return the keys, as sorted tuples of integers, of the rows that have one of `changes`."""
    rows = results[table_name].filter(pl.col("change").is_in(changes), evidence="significant")
    return {tuple(sorted(map(int, key))) for key in rows.select(KEY_COLUMNS[table_name]).rows()}


def has_any_finding(results):
    """Return whether any row of any table is reported as changed."""
    return any(find_reported_keys(results, table_name) for table_name in KEY_COLUMNS)
