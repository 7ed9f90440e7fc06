"""`tf.read` plus `tf.ties` compared with fastmob's core call on the same events, and the cost of each null model."""

from dataclasses import replace
from functools import partial

import polars as pl

import tieframe as tf
from tests.benchmarks import inputs
from tests.benchmarks.timing import BenchmarkReport, measure_best_time
from tests.support.helpers import DATA_DIRECTORY
from tieframe.data import generators

MILLISECONDS_PER_DAY = 86_400_000


def build_events_case(paths, snapshot="auto"):
    """Load a real input with integer ids and precomputed snapshots, and return its `build_table_case`."""
    events = tf.read(paths, snapshot=snapshot).event_log.collect().select("members", "snapshot")
    return build_table_case(events)


def build_table_case(events):
    """Return tieframe's table, its read options, and fastmob's arguments for events with `members` and `snapshot`.

    fastmob takes stays, so each event becomes a place and each snapshot a day.
    """
    is_pairs = (events["members"].list.len() == 2).all()
    endpoints = {"source": pl.col("members").list.first(), "target": pl.col("members").list.last()}
    table = events.select("snapshot", **endpoints) if is_pairs else events
    members = events.with_row_index("place").explode("members")
    start = members["snapshot"].cast(pl.Int64) * MILLISECONDS_PER_DAY
    return table.rechunk(), {}, build_fastmob_arguments(members["members"], members["place"], start, start + 60_000)


def build_fastmob_arguments(users, places, starts, ends, min_overlap_ms=1):
    columns = (users.cast(pl.UInt32), places.cast(pl.UInt32), starts, ends)
    return (int(users.max()) + 1, *(column.rechunk().to_arrow() for column in columns), min_overlap_ms)


def build_stays_case(stays, min_overlap_ms):
    """Return tieframe's table, its read options, and fastmob's arguments for a table of stays."""
    stays = stays.with_columns(pl.col("user", "place").rank("dense") - 1)
    times = (stays[name].dt.epoch("ms") for name in ("start", "end"))
    options = {"snapshot": "day", "min_overlap": f"{min_overlap_ms} ms"}
    return stays, options, build_fastmob_arguments(stays["user"], stays["place"], *times, min_overlap_ms)


def build_campus_case(node_count, seed):
    return build_stays_case(generators.generate_campus_stays(node_count, 56, seed=seed).events, 1)


def build_sparse_case(seed):
    events = generators.generate_pair_contacts(1_000_000, 4_000_000, 20_000, 30, repeat_fraction=0.2, seed=seed).events
    events = events.filter(pl.col("source") != pl.col("target"))
    return build_table_case(
        events.select(members=pl.concat_list("source", "target"), snapshot=pl.col("time").dt.ordinal_day())
    )


def run_null_model_benchmark(report: BenchmarkReport, seed: int):
    cases = {
        "papers": lambda: tf.read(generators.generate_coauthorship(50_000, 100_000, 20, seed=seed).events),
        "meetings of 20 among 2,000 people": lambda: tf.read(inputs.generate_group_events(2000, 10_000, 20, seed)),
        "meetings of 200 among 20,000 people": lambda: tf.read(inputs.generate_group_events(20_000, 100, 200, seed)),
    }
    if DATA_DIRECTORY.exists():
        cases |= {"dblp SIG": lambda: tf.read(DATA_DIRECTORY / "dblp-acm-sig")}
    report.print_header("the two nulls on group data", "input", "ties", "recast", "events", "ratio")
    for name in filter(report.is_selected, cases):
        network = cases[name]()
        recast_seconds, ties = measure_best_time(partial(_classify_ties, network, "recast"))
        events_seconds, _ = measure_best_time(partial(_classify_ties, network, "events"))
        report.print_row(name, ties.height, recast_seconds, events_seconds, events_seconds / recast_seconds)


def _classify_ties(network, null_model):
    return tf.ties(replace(network), null=null_model).ties


def _time_tieframe(table, read_options, replicas):
    return measure_best_time(lambda: tf.ties(tf.read(table, **read_options), replicas=replicas, null="recast").ties)


def _time_fastmob(arguments, replicas):
    from fastmob._core import recast_classify

    return measure_best_time(lambda: recast_classify(*arguments, 0.001, replicas, 0))


def run_fastmob_benchmark(report: BenchmarkReport, seed: int):
    cases = {
        "campus stays, 1,200 people": lambda: build_campus_case(1200, seed),
        "campus stays, 4,500 people": lambda: build_campus_case(4500, seed),
        "office stays, 3,500 people": lambda: build_stays_case(inputs.generate_office_stays(3500, seed), 300_000),
        "sparse, a million nodes": lambda: build_sparse_case(seed),
    }
    if DATA_DIRECTORY.exists():
        cases |= {
            "dblp SIG": lambda: build_events_case(DATA_DIRECTORY / "dblp-acm-sig"),
            "both dblp sets": lambda: build_events_case(
                [DATA_DIRECTORY / "dblp-acm-sig", DATA_DIRECTORY / "dblp-large"]
            ),
            "MathOverflow by month": lambda: build_events_case(DATA_DIRECTORY / "edge-lists/sx-mathoverflow.txt.gz"),
            "MathOverflow by day": lambda: build_events_case(
                DATA_DIRECTORY / "edge-lists/sx-mathoverflow.txt.gz", "day"
            ),
            "co-presence 2015 by hour": lambda: build_events_case(DATA_DIRECTORY / "contacts/tij_pres_InVS15.txt.zip"),
        }
    report.print_header(
        "ties beside fastmob",
        "input",
        "ties",
        "peer, 5 replicas",
        "ours, 5",
        "ratio",
        "ours, auto",
        "ratio",
        "peer, 1",
        "ours, 1",
    )
    for name in filter(report.is_selected, cases):
        table, read_options, fastmob_arguments = cases[name]()
        seconds = {}
        for replicas in (5, "auto", 1):
            seconds[replicas], ties = _time_tieframe(table, read_options, replicas)
        peer_seconds = {}
        for replicas in (5, 1):
            peer_seconds[replicas], peer_output = _time_fastmob(fastmob_arguments, replicas)
        peer_lengths = {len(array) for array in peer_output if hasattr(array, "__len__")}
        assert ties.height in peer_lengths, "fastmob and tieframe classified different numbers of ties"
        five_replica_cells = (peer_seconds[5], seconds[5], peer_seconds[5] / seconds[5])
        auto_cells = (seconds["auto"], peer_seconds[5] / seconds["auto"])
        report.print_row(name, ties.height, *five_replica_cells, *auto_cells, peer_seconds[1], seconds[1])
