"""The coverage of `centrality`'s rank intervals on generated logs, and its cost against `validate`."""

import polars as pl

from tests.benchmarks.inputs import write_pairs_csv
from tests.benchmarks.timing import BenchmarkReport, measure_cli
from tests.support.helpers import DATA_DIRECTORY
from tests.support.planted_ranks import generate_ranked_log, measure_rank_coverage

COVERAGE_CASES = {
    "60 nodes": (60, 8, {}, {}),
    "60 nodes, 3 messages a tie": (60, 8, {"events_per_tie": 3}, {}),
    "60 nodes, bursts": (60, 8, {"burst_size": 5}, {}),
    "60 nodes, bursts, 200 messages a tie": (60, 8, {"events_per_tie": 200, "burst_size": 5}, {}),
    "60 nodes, 3 waves": (60, 8, {"wave_count": 3}, {}),
    "60 nodes, bursts, 3 waves": (60, 8, {"wave_count": 3, "burst_size": 5}, {}),
    "400 nodes": (400, 3, {}, {}),
    "400 nodes, bursts": (400, 3, {"burst_size": 5}, {}),
    "2,000 nodes, bursts, 64 sources": (2000, 2, {"burst_size": 5}, {"sources": 64}),
}
"""The node count, the number of logs, the generator's options and the method's options."""


def measure_coverage(report, seed):
    report.print_header("Coverage of the true rank", "log", "covered", "mean width / nodes")
    for name, (node_count, log_count, log_options, options) in COVERAGE_CASES.items():
        logs = (generate_ranked_log(node_count, seed + index, **log_options) for index in range(log_count))
        nodes = pl.concat(measure_rank_coverage(*log, **options) for log in logs)
        report.print_row(name, nodes["is_covered"].mean(), (nodes["rank_high"] - nodes["rank_low"]).mean() / node_count)


def measure_speed(report, seed):
    report.print_header("Whole commands", "input", "command", "seconds", "peak GB")
    with report.create_temporary_directory() as directory:
        pairs_path = write_pairs_csv(directory / "pairs.csv", 5_000_000, seed, node_count=100_000)
        for name, path in {"dblp SIG": DATA_DIRECTORY / "dblp-acm-sig", "5 million rows": pairs_path}.items():
            for command in ("centrality", "validate") if path.exists() else ():
                measurement = measure_cli(command, path, "-o", directory / "out")
                report.print_row(name, command, measurement.seconds, measurement.peak_gb)


def run_centrality_benchmark(report: BenchmarkReport, seed: int):
    if report.is_selected("coverage"):
        measure_coverage(report, seed)
    if report.is_selected("speed"):
        measure_speed(report, seed)
