"""`compare`: its power and false discoveries on planted halvings, its findings without a change, and its cost."""

import time
from dataclasses import replace
from functools import cache, partial

import numpy as np
import polars as pl

import tieframe as tf
from tests.benchmarks.timing import BenchmarkReport
from tests.support import planted_changes
from tests.support.planted_changes import FIRST_MONDAY, KEY_COLUMNS, WEEK_SECONDS
from tests.support.real_datasets import EMAIL_EU, load_dblp_sig
from tieframe.data import generators

RUN_COUNT = 30
"""Rows are correlated, so false discoveries cluster in a few runs, and 10 runs give a very imprecise share."""
GENERATED_CASES = {
    "overdispersed": {"weekly_rate": 10.0, "gamma_shape": 6.0, "node_count": 100, "tie_count": 500},
    "dense bursts": {"weekly_rate": 4.0, "burst_size": 3.0},
    "network tripled": {"weekly_rate": 4.0, "network_ratio": 3.0, "weeks": (39, 13)},
    "sparse bursts": {"weekly_rate": 0.2, "burst_size": 4.0, "burst_days": 4.0},
}
EMAIL_WEEK_COUNT = 74
"""The whole weeks before the gap in email-eu."""
MIN_WEEKLY_INTERACTIONS = (5, 30)
"""Halvings are planted between departments that have at least so many interactions a week."""
UNSHUFFLED_CASE = "email-eu, real order"


def compare_generated_log(seed, halved_table, **options):
    """Return the results of `compare` on a generated log, and the halved keys."""
    events, nodes, halved_keys = planted_changes.generate_overdispersed_log(seed, halved_table, **options)
    periods = planted_changes.build_period_options(*options.get("weeks", (26, 26)))
    return tf.compare(tf.read(events, nodes=nodes), by="team", **periods), halved_keys


@cache
def load_email_eu():
    """Return the pairs in each mail with their `week`, `offset` in it and two departments, and the departments."""
    departments = pl.read_csv(EMAIL_EU[1])
    members = pl.read_parquet(EMAIL_EU[0]).join(departments, on="node").unique(["event", "node"])
    pairs = members.join(members, on=["event", "time"]).filter(pl.col("node") < pl.col("node_right"))
    seconds = pl.col("time") - pl.min("time")
    pairs = pairs.sort("event", "node", "node_right").select(
        source="node",
        target="node_right",
        week=seconds // WEEK_SECONDS,
        offset=seconds % WEEK_SECONDS,
        low=pl.min_horizontal("group", "group_right"),
        high=pl.max_horizontal("group", "group_right"),
    )
    return pairs.filter(pl.col("week") < EMAIL_WEEK_COUNT), departments


def plant_email_halvings(seed, halved_table, min_rate, is_shuffled):
    """Return the pairs in the mails of email-eu, and the pairs of departments whose later volume is halved."""
    rng = np.random.default_rng(seed)
    pairs, _ = load_email_eu()
    if is_shuffled:
        pairs = pairs.with_columns(week=rng.permutation(EMAIL_WEEK_COUNT)[pairs["week"]])
    if not halved_table:
        return pairs, set()
    counts = pairs.group_by("low", "high").len().sort("low", "high")
    busy_pairs = counts.filter(pl.col("len") >= min_rate * EMAIL_WEEK_COUNT).select("low", "high")
    halved_pairs = busy_pairs[rng.permutation(busy_pairs.height)[: busy_pairs.height // 5]]
    is_halved = pl.struct("low", "high").is_in(halved_pairs.to_struct().implode())
    is_dropped = is_halved & (pl.col("week") >= EMAIL_WEEK_COUNT // 2) & pl.Series(rng.random(pairs.height) < 0.5)
    return pairs.filter(~is_dropped), set(halved_pairs.rows())


def compare_email_halves(seed, halved_table, min_rate, is_shuffled=True):
    """Return the results of `compare` on the two halves of `plant_email_halvings`, and the halved keys."""
    pairs, halved_keys = plant_email_halvings(seed, halved_table, min_rate, is_shuffled)
    events = pairs.select("source", "target", time=FIRST_MONDAY + pl.duration(weeks="week", seconds="offset"))
    periods = planted_changes.build_period_options(EMAIL_WEEK_COUNT // 2, EMAIL_WEEK_COUNT // 2)
    return tf.compare(tf.read(events, nodes=load_email_eu()[1]), by="group", **periods), halved_keys


def score_halvings(run_case, table_name, seeds):
    """Return the share of halvings that are `faded`, and the mean and the pooled share of findings not planted.

    The mean over `seeds` estimates the false discovery rate. The pooled share gives more weight to the worst runs.
    """
    counts = []
    for seed in seeds:
        results, halved_keys = run_case(seed, table_name)
        found_keys = planted_changes.find_reported_keys(results, table_name, ["faded"]) & halved_keys
        counts.append((len(halved_keys), len(found_keys), len(planted_changes.find_reported_keys(results, table_name))))
    planted, found, reported = np.array(counts).T
    unplanted = reported - found
    mean_share = (unplanted / np.maximum(reported, 1)).mean()
    return found.sum() / planted.sum(), mean_share, unplanted.sum() / max(reported.sum(), 1)


def measure_cpu_seconds(method, network, **options):
    """Return the CPU seconds of `method` on a copy of `network` that has no cached table."""
    start_time = time.process_time()
    results = method(replace(network), threads=1, **options)
    for table_name in results.tables:
        results[table_name]
    return time.process_time() - start_time


def load_large_contacts(seed):
    """Return 5 million contacts among 250,000 nodes over a year."""
    return tf.read(
        generators.generate_pair_contacts(250_000, 5_000_000, 2500, 365, repeat_fraction=0.3, seed=seed).events
    )


def add_teams(network):
    """Return `network` with the node column `team`, so that no partition is computed."""
    return replace(network, nodes=network.nodes.with_columns(team=pl.int_range(pl.len()) % 40))


def run_compare_benchmark(report: BenchmarkReport, seed):
    cases = {name: partial(compare_generated_log, **options) for name, options in GENERATED_CASES.items()}
    for min_rate in MIN_WEEKLY_INTERACTIONS:
        cases[f"email-eu, {min_rate} a week"] = partial(compare_email_halves, min_rate=min_rate)
    # In the real order, findings that were not planted include the real changes.
    cases[UNSHUFFLED_CASE] = partial(compare_email_halves, min_rate=max(MIN_WEEKLY_INTERACTIONS), is_shuffled=False)
    cases = {name: run_case for name, run_case in cases.items() if report.is_selected(name)}
    report.print_header("Planted halvings", "log", "table", "found", "not planted: mean", "pooled")
    for name, run_case in cases.items():
        for table_name in ["group_changes"] if name.startswith("email-eu") else KEY_COLUMNS:
            scores = score_halvings(run_case, table_name, range(seed, seed + RUN_COUNT))
            report.print_row(name, table_name, *scores)
    report.print_header("No planted change", "log", "runs", "runs with a finding")
    cases.pop(UNSHUFFLED_CASE, None)
    for name, run_case in cases.items():
        runs = (run_case(run_seed, None)[0] for run_seed in range(seed, seed + RUN_COUNT))
        report.print_row(name, RUN_COUNT, sum(map(planted_changes.has_any_finding, runs)))
    report.print_header("Cost on one thread, with --by", "log", "compare: CPU s", "ties: CPU s")
    for name, load_network in {"dblp SIG": load_dblp_sig, "5 million rows": partial(load_large_contacts, seed)}.items():
        if report.is_selected(name):
            network = add_teams(load_network())
            report.print_row(
                name, measure_cpu_seconds(tf.compare, network, by="team"), measure_cpu_seconds(tf.ties, network)
            )
