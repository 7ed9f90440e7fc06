"""Message logs with a planted overloaded, isolated, rising and silent node and a silo, and logs without any."""

import numpy as np
import polars as pl

GROUP_COUNT = 5
OVERLOADED_NODE, ISOLATED_NODE, RISING_NODE, SILENT_NODE = 1, 2, 3, 5
SILO_GROUP = 4
MONTH_COUNT = 24
_DAYS_PER_MONTH = 30.4375


def generate_staff(node_count=60):
    return pl.DataFrame({"node": range(node_count)}).with_columns(team=pl.format("t{}", pl.col("node") % GROUP_COUNT))


def generate_messages(seed, *, is_planted, node_count=60, monthly_rate=6, mean_burst=1, growth=1, last_fraction=1):
    """Return two years of messages. Half of a node's conversations are within its team, and the rest with anyone.

    Args:
        seed: The random seed.
        is_planted: Whether the planted nodes and the silo differ from the others.
        node_count: The number of nodes, a multiple of `GROUP_COUNT`.
        monthly_rate: The conversations that a node starts in the first month.
        mean_burst: The mean of the geometric number of messages in a conversation.
        growth: The factor by which every node's rate changes over the two years.
        last_fraction: The part of the last month that the log covers.
    """
    rng = np.random.default_rng(seed)
    rates = np.outer(np.full(node_count, monthly_rate), float(growth) ** np.linspace(0, 1, MONTH_COUNT))
    if is_planted:
        rates[OVERLOADED_NODE] *= 8
        rates[RISING_NODE, -MONTH_COUNT // 4 :] *= 6
    sources, months = np.divmod(np.repeat(np.arange(rates.size), rng.poisson(rates).ravel()), MONTH_COUNT)
    targets = rng.integers(node_count, size=len(sources))
    is_internal = rng.random(len(sources)) < 0.5
    targets[is_internal] += sources[is_internal] % GROUP_COUNT - targets[is_internal] % GROUP_COUNT
    days = (months + rng.random(len(months))) * _DAYS_PER_MONTH
    is_kept = (sources != targets) & (days < (MONTH_COUNT - 1 + last_fraction) * _DAYS_PER_MONTH - 1)
    if is_planted:
        leaves_silo = (sources % GROUP_COUNT == SILO_GROUP) != (targets % GROUP_COUNT == SILO_GROUP)
        is_kept &= ~leaves_silo | (rng.random(len(sources)) < 0.05)
        has_isolated_node = (sources == ISOLATED_NODE) | (targets == ISOLATED_NODE)
        is_kept &= ~has_isolated_node | (sources + targets == 2 * ISOLATED_NODE + GROUP_COUNT)
        is_kept &= (months < MONTH_COUNT * 2 // 3) | ((sources != SILENT_NODE) & (targets != SILENT_NODE))
    rows = np.repeat(np.flatnonzero(is_kept), rng.geometric(1 / mean_burst, is_kept.sum()))
    times = np.datetime64("2021-01-01", "ms") + (days[rows] * 86_400_000).astype("timedelta64[ms]")
    return pl.DataFrame({"source": sources[rows], "target": targets[rows], "time": times + np.arange(len(rows)) % 1000})
