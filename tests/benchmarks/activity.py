"""The findings of `activity` on noise and on planted logs, and its cost against `ties`."""

from dataclasses import replace
from functools import partial

import polars as pl
import psutil

import tieframe as tf
from tests.benchmarks.inputs import generate_tagged_pairs
from tests.benchmarks.timing import BenchmarkReport
from tests.support import activity_logs
from tests.support.helpers import DATA_DIRECTORY
from tests.support.noise_networks import generate_bursty_messages
from tests.support.real_datasets import load_dblp_sig
from tieframe.methods.shared.node_groups import get_node_groups
from tieframe.methods.shared.options import PartitionOptions
from tieframe.model.method_result import IntermediateTables

RUN_COUNT = 10
LOG_SETTINGS = {
    "steady": {},
    "bursts of 5": {"mean_burst": 5},
    "sparse, bursts of 5": {"mean_burst": 5, "monthly_rate": 1},
    "growing fivefold": {"growth": 5},
    "shrinking fivefold": {"growth": 0.2},
    "last month cut": {"last_fraction": 0.2},
}
PLANTED_KEYS = {
    "is_overloaded": activity_logs.OVERLOADED_NODE,
    "is_isolated": activity_logs.ISOLATED_NODE,
    "is_rising": activity_logs.RISING_NODE,
    "is_silent": activity_logs.SILENT_NODE,
    "is_silo": f"t{activity_logs.SILO_GROUP}",
}


def list_findings(messages, node_count=60):
    """Return the marked nodes or groups of each kind of finding."""
    results = tf.activity(tf.read(messages, nodes=activity_logs.generate_staff(node_count)), by="team")
    tables = [results.node_activity_totals] * 4 + [results.group_totals]
    return {flag: table.filter(flag)[:, 0].to_list() for flag, table in zip(PLANTED_KEYS, tables, strict=True)}


def measure_findings(report: BenchmarkReport, seed: int):
    kinds = [flag.removeprefix("is_") for flag in PLANTED_KEYS]
    report.print_header(f"of {RUN_COUNT} logs: any finding on noise / the planted one found", "log", *kinds)
    seeds = range(seed, seed + RUN_COUNT)
    for name, settings in LOG_SETTINGS.items():
        generate = partial(activity_logs.generate_messages, **settings)
        noise = [list_findings(generate(seed, is_planted=False)) for seed in seeds]
        planted = [list_findings(generate(seed, is_planted=True)) for seed in seeds]
        cells = (
            f"{sum(bool(run[flag]) for run in noise)} / {sum(key in run[flag] for run in planted)}"
            for flag, key in PLANTED_KEYS.items()
        )
        report.print_row(name, *cells)
    noise = [list_findings(generate_bursty_messages(seed, (3600, 86_400)), 400) for seed in seeds]
    report.print_row("conversations of days", *(sum(bool(run[flag]) for run in noise) for flag in PLANTED_KEYS))


def _get_cpu_seconds():
    """Return the CPU time of this process and of its workers, in which the communities are searched."""
    process = psutil.Process()
    return sum(sum(member.cpu_times()[:4]) for member in [process, *process.children(recursive=True)])


def _measure_cpu_seconds(function):
    start_seconds = _get_cpu_seconds()
    function()
    return _get_cpu_seconds() - start_seconds


def _read_generated_pairs(seed):
    nodes = pl.DataFrame({"node": range(100_000)}).with_columns(team=pl.col("node") % 40)
    return tf.read(generate_tagged_pairs(5_000_000, nodes.height, 1, 1, 30, seed).drop("tags"), nodes=nodes)


def measure_costs(report: BenchmarkReport, seed: int):
    report.print_header("CPU seconds, with saving", "input", "ties", "activity --by", "the communities alone")
    cases = {"5 million pairs": (partial(_read_generated_pairs, seed), "team")}
    if DATA_DIRECTORY.exists():
        cases = {"dblp SIG": (load_dblp_sig, "file")} | cases
    for name, (load_network, by) in cases.items():
        network = load_network()
        with report.create_temporary_directory() as directory:
            steps = (
                lambda network=network: tf.ties(replace(network), threads=1).save(directory),
                lambda network=network, by=by: tf.activity(replace(network), by=by, threads=1).save(directory),
                partial(get_node_groups, replace(network), None, PartitionOptions(), IntermediateTables()),
            )
            report.print_row(name, *map(_measure_cpu_seconds, steps))


def run_activity_benchmark(report: BenchmarkReport, seed: int):
    if report.is_selected("findings"):
        measure_findings(report, seed)
    if report.is_selected("cost"):
        measure_costs(report, seed)
