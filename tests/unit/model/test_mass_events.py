"""Mass events are the same in every layout of the input, and ordinary events are never among them."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

import tieframe as tf

NODE_COUNT = 60
PAIR_COUNT = NODE_COUNT * (NODE_COUNT - 1) // 2
START_TIME = 1_700_006_400
DAY_SECONDS = 86_400
ASSEMBLY_TIME = START_TIME + 5 * DAY_SECONDS + 36_000


@pytest.fixture(scope="module")
def contacts():
    rng = np.random.default_rng(0)
    sources = rng.integers(NODE_COUNT, size=900)
    targets = (sources + rng.integers(1, NODE_COUNT, size=900)) % NODE_COUNT
    times = START_TIME + rng.integers(20 * DAY_SECONDS, size=900)
    return pl.DataFrame({"source": sources, "target": targets, "time": times})


def count_mass_interactions(table):
    network = tf.read(table, snapshot="day")
    return network.counts["interactions"] - network.ordinary_network.counts["interactions"]


def to_member_lists(pairs):
    return pairs.select("time", members=pl.concat_list("source", "target"))


def test_ordinary_network_is_the_network_without_mass_events(contacts):
    network = tf.read(contacts)
    assert network.ordinary_network is network and network.mass_events.is_empty()


def test_assembly_is_detected_as_one_event_and_as_pairs(contacts):
    event = pl.DataFrame({"time": [ASSEMBLY_TIME], "members": [list(range(NODE_COUNT))]})
    pairs = pl.DataFrame(list(combinations(range(NODE_COUNT), 2)), schema=["source", "target"], orient="row")
    pairs = pairs.with_columns(time=pl.lit(ASSEMBLY_TIME, pl.Int64))
    assert count_mass_interactions(pl.concat([to_member_lists(contacts), event])) == PAIR_COUNT
    assert count_mass_interactions(pl.concat([contacts, pairs])) == PAIR_COUNT


def test_assemblies_of_stays_are_detected_despite_different_arrival_times(contacts):
    ordinary_stays = pl.concat(
        contacts.select(node=endpoint, place=pl.row_index().cast(pl.Int64), start="time", end=pl.col("time") + 1)
        for endpoint in ("source", "target")
    )
    assemblies = [
        pl.select(node=pl.int_range(NODE_COUNT), place=pl.lit(-1, pl.Int64)).with_columns(
            start=start_time + 7 * pl.col("node"), end=start_time + 1800 + pl.col("node")
        )
        for start_time in (ASSEMBLY_TIME, ASSEMBLY_TIME + 7200)
    ]
    assert count_mass_interactions(pl.concat([ordinary_stays, *assemblies])) == 2 * PAIR_COUNT


def test_broadcast_is_detected_with_one_row_per_recipient(contacts):
    broadcast = pl.DataFrame({"source": 0, "target": range(1, NODE_COUNT), "time": ASSEMBLY_TIME}, contacts.schema)
    assert count_mass_interactions(pl.concat([contacts, broadcast])) == NODE_COUNT - 1


def test_uniformly_large_events_are_ordinary():
    rng = np.random.default_rng(0)
    members = [rng.choice(200, size, replace=False).tolist() for size in rng.integers(20, 90, size=50)]
    assert count_mass_interactions(pl.DataFrame({"members": members, "time": START_TIME + np.arange(50) * 9000})) == 0
