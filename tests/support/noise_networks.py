"""Generators of networks without community structure or without lasting ties. Each maps a seed to an event table."""

import numpy as np
import polars as pl

from tieframe.data.generators import (
    generate_campus_stays,
    generate_coauthorship,
    generate_pair_contacts,
    generate_team_events,
)

NOISE_GENERATORS = {
    "pairs": lambda seed: generate_pair_contacts(300, 1500, mixing=1, seed=seed).events,
    "standing pairs": lambda seed: generate_pair_contacts(150, 5000, mixing=1, repeat_fraction=0.6, seed=seed).events,
    "papers": lambda seed: generate_coauthorship(800, 600, mixing=1, seed=seed).events,
    "crowds": lambda seed: generate_campus_stays(200, 5, hall_count=150, seed=seed).events.filter(
        pl.col("place").str.contains("hall")
    ),
    "cohorts": lambda seed: (
        generate_team_events(300, 3000, mean_team_size=2, mixing=1, node_lifetime_years=5, seed=seed).events
    ),
    "teams that last": lambda seed: generate_team_events(300, 400, mixing=1, team_lifetime_years=3, seed=seed).events,
    "cohorts in teams that last": lambda seed: (
        generate_team_events(300, 500, mixing=1, node_lifetime_years=5, team_lifetime_years=2, seed=seed).events
    ),
}

SECONDS_PER_DAY = 86_400
_LOG_START_SECONDS = 1_700_000_000


def _to_message_table(sources, targets, seconds):
    """Return the messages that are not self-pairs. `seconds` are relative to the start of the log."""
    table = pl.DataFrame({"source": sources, "target": targets, "time": seconds.astype(np.int64) + _LOG_START_SECONDS})
    return table.filter(pl.col("source") != pl.col("target")).with_columns(pl.from_epoch("time"))


def generate_bursty_messages(
    seed, reply_seconds, *, is_uneven=False, has_turnover=False, broadcast_count=0, node_count=400, day_count=180
):
    """Return conversations between independently drawn pairs, each of four messages on average.

    Args:
        seed: The random seed.
        reply_seconds: The range of a conversation's mean interval between messages, which is log-uniform.
        is_uneven: Whether the activity of nodes is log-normal.
        has_turnover: Whether each node is active for a third of the log.
        broadcast_count: The number of messages from node 0 to the same third of the nodes, with one row per recipient.
        node_count: The number of nodes, each of which starts eight conversations on average.
        day_count: The length of the log.
    """
    rng = np.random.default_rng(seed)
    duration = day_count * SECONDS_PER_DAY
    starts = rng.random(8 * node_count)
    activity = np.tile(rng.lognormal(0, 1 if is_uneven else 0, node_count), (len(starts), 1))
    if has_turnover:
        activity *= np.abs(rng.uniform(-1 / 6, 7 / 6, node_count) - starts[:, None]) < 1 / 6
    cumulative_activity = activity.cumsum(axis=1)
    thresholds = rng.random((2, len(starts), 1)) * cumulative_activity[:, -1:]
    pairs = (cumulative_activity < thresholds).sum(axis=2)

    sizes = rng.geometric(1 / 4, len(starts))
    mean_intervals = np.exp(rng.uniform(*np.log(reply_seconds), len(starts)))
    offsets = [rng.exponential(mean, size).cumsum() for mean, size in zip(mean_intervals, sizes, strict=True)]
    seconds = np.repeat(starts * duration, sizes) + np.concatenate(offsets)
    sources, targets = rng.permuted(np.repeat(pairs, sizes, axis=1), axis=0)
    is_observed = seconds < duration
    messages = _to_message_table(sources[is_observed], targets[is_observed], seconds[is_observed])

    recipients = np.tile(np.arange(1, node_count // 3), broadcast_count)
    broadcast_seconds = np.repeat(rng.random(broadcast_count) * duration, node_count // 3 - 1)
    return pl.concat([messages, _to_message_table(np.zeros_like(recipients), recipients, broadcast_seconds)])


def generate_lasting_messages(seed, pair_count=20, message_count=20, day_count=180):
    """Return messages at uniformly random times between the nodes 200 + 2i and 201 + 2i, for i below `pair_count`."""
    rng = np.random.default_rng(seed)
    sources = np.repeat(200 + 2 * np.arange(pair_count), message_count)
    return _to_message_table(sources, sources + 1, rng.random(len(sources)) * day_count * SECONDS_PER_DAY)


def generate_two_mode_events(seed, user_count, item_count, event_count, skew=1.0, day_count=180):
    """Return independent draws of a user and an item, whose activity is log-normal with the deviation `skew`."""
    rng = np.random.default_rng(seed)
    weights = [rng.lognormal(0, skew, count) for count in (user_count, item_count)]
    users, items = (rng.choice(len(weight), event_count, p=weight / weight.sum()) for weight in weights)
    return _to_message_table(users, user_count + items, rng.random(event_count) * day_count * SECONDS_PER_DAY)
