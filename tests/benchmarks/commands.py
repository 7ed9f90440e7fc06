"""Time and peak memory of whole commands, including runs on inputs that exceed the memory limit."""

import time
from dataclasses import replace

import numpy as np
import polars as pl

import tieframe as tf
from tests.benchmarks import inputs
from tests.benchmarks.timing import (
    GROWTH_COLUMNS,
    BenchmarkReport,
    compute_growth_cells,
    measure_cli,
    measure_leiden_seconds,
    measure_seconds,
)
from tests.support.helpers import DATA_DIRECTORY
from tieframe.data import generators, sample

ANALYSIS_FUNCTIONS = {
    "inspect": tf.inspect,
    "roles": tf.roles,
    "ties": tf.ties,
    "strength": tf.strength,
    "denoise": tf.denoise,
    "validate": tf.validate,
    "communities": tf.communities,
    "run": tf.run,
}
MEMORY_CONTACT_COUNT = 20_000_000


def run_command_benchmark(report: BenchmarkReport, seed: int):
    """Measure each command on a small and a large input, and its Python function on the small one."""
    with report.create_temporary_directory() as directory:
        small_path = directory / "small.csv"
        posts = generators.generate_qa_posts(1000, 10_000, seed=seed).events
        posts.with_columns(pl.col("tags").list.join(";")).write_csv(small_path)
        if DATA_DIRECTORY.exists():
            large_path = DATA_DIRECTORY / "dblp-acm-sig"
        else:
            large_path = inputs.write_bibtex(directory / "large.bib", 80_000, seed)
        small_network = tf.read(small_path)
        large_network = tf.read(large_path)

        report.print_header(
            "commands", "command", "10,000 rows: s", "Python call, s", f"{large_path.name}: s", "peak GB"
        )
        report.print_row("--help", measure_seconds(measure_cli, "--help"), "", "", "")
        large_seconds = {}
        for name, function in ANALYSIS_FUNCTIONS.items():
            if not report.is_selected(name) and name != "run":  # The commands below read the results of `run`.
                continue
            small_output = [] if name == "inspect" else ["-o", directory / "small"]
            large_output = [] if name == "inspect" else ["-o", directory / "large"]
            small_seconds = measure_seconds(measure_cli, name, small_path, *small_output)
            call_seconds = measure_seconds(_call_on_copy, function, small_network)
            large = measure_cli(name, large_path, *large_output)
            report.print_row(name, small_seconds, call_seconds, large.seconds, large.peak_gb)
            large_seconds[name] = large.seconds

        small_commands = _build_result_commands(directory / "small", small_network)
        large_commands = _build_result_commands(directory / "large", large_network)
        for name in small_commands:
            small = measure_cli(*small_commands[name])
            large = measure_cli(*large_commands[name])
            report.print_row(name, small.seconds, "", large.seconds, large.peak_gb)

        if report.is_selected("validate"):
            igraph_seconds = estimate_igraph_path_seconds(large_network, seed)
            report.print_header(
                "validate beside igraph's exact path measures", "igraph, extrapolated: s", "validate: s", "ratio"
            )
            report.print_row(igraph_seconds, large_seconds["validate"], igraph_seconds / large_seconds["validate"])


def _call_on_copy(function, network):
    """Call `function` on a copy of `network`, which has no cached tables."""
    return function(replace(network))


def _build_result_commands(results_directory, network):
    """Return the arguments of each command that reads saved results, by row label."""
    commands = {
        "report": ("report", results_directory),
        "explain": ("explain", results_directory, network.nodes["node"][0]),
        "sql": ("sql", results_directory, "FROM ties LIMIT 5"),
    }
    for suffix in (".csv", ".gexf", ".graphml", ".xlsx"):
        commands[f"export {suffix}"] = ("export", results_directory, results_directory.with_name(f"export{suffix}"))
    return commands


def estimate_igraph_path_seconds(network, seed, source_count=200):
    """Extrapolate the seconds of igraph's exact path measures from `source_count` random sources."""
    graph = network.encoded_meetings.to_graph().to_igraph()
    sources = np.random.default_rng(seed).choice(graph.vcount(), source_count, replace=False).tolist()
    start_time = time.perf_counter()
    graph.betweenness(sources=sources)
    graph.edge_betweenness(sources=sources)
    graph.closeness(sources)
    return (time.perf_counter() - start_time) * graph.vcount() / source_count


def run_pipeline_benchmark(report: BenchmarkReport, seed: int):
    """Measure the default `run` command, including its report."""
    cases = {"demo": [sample("demo")]}
    if DATA_DIRECTORY.exists():
        cases |= {
            "high school": [DATA_DIRECTORY / "contacts/HighSchool2013_proximity_net.csv.gz"],
            "MathOverflow": [DATA_DIRECTORY / "edge-lists/sx-mathoverflow.txt.gz"],
            "dblp SIG": [DATA_DIRECTORY / "dblp-acm-sig"],
            "both dblp sets": [DATA_DIRECTORY / "dblp-acm-sig", DATA_DIRECTORY / "dblp-large"],
        }
    report.print_header("run, beside one igraph Leiden run", "input", "ties", "Leiden: s", "run: s", "ratio", "peak GB")
    with report.create_temporary_directory() as directory:
        for name in filter(report.is_selected, cases):
            graph = tf.read(cases[name]).encoded_meetings.to_graph().to_igraph()
            leiden_seconds = measure_leiden_seconds(graph)
            seconds, peak_gb, _ = measure_cli("run", *cases[name], "-o", directory / "out")
            report.print_row(name, graph.ecount(), leiden_seconds, seconds, round(seconds / leiden_seconds), peak_gb)


def run_topology_benchmark(report: BenchmarkReport, seed: int):
    """Measure graph topologies on which a step with quadratic cost would stall."""
    rng = np.random.default_rng(seed)

    def build_event_table(members):
        return pl.DataFrame({"members": members, "year": rng.integers(2000, 2012, len(members))})

    teams = [list(range(3000)), *rng.integers(4000, size=(500, 3)).tolist()]
    cases = {"one paper of 3,000 authors": build_event_table(teams)}
    for row_count in (20_000, 200_000):
        nodes = np.arange(1, row_count + 1)
        topologies = {
            "star": (np.zeros_like(nodes), nodes),
            "path": (nodes - 1, nodes),
            "separate pairs": (2 * nodes, 2 * nodes + 1),
            "five hubs": (rng.integers(5, size=row_count), rng.integers(5, row_count // 2, row_count)),
        }
        for name, endpoints in topologies.items():
            cases[f"{name}, {row_count:,} rows"] = build_event_table(np.column_stack(endpoints).tolist())
    commands = ("validate", "run")
    report.print_header("ordinary shapes, seconds of the whole command", "shape", *commands)
    with report.create_temporary_directory() as directory:
        path = directory / "log.parquet"
        for name in filter(report.is_selected, cases):
            cases[name].write_parquet(path)
            report.print_row(
                name, *(measure_cli(command, path, "-o", directory / "out").seconds for command in commands)
            )


def run_scaling_benchmark(report: BenchmarkReport, seed: int):
    """Measure the commands that detect communities at two input sizes, a factor of ten apart."""
    cases = {
        "papers": lambda scale: generators.generate_coauthorship(10_000 * scale, 15_000 * scale, 20 * scale, seed=seed),
        "contacts": lambda scale: generators.generate_pair_contacts(
            3000 * scale, 60_000 * scale, 30 * scale, seed=seed
        ),
    }
    report.print_header("ten times the input", "input", "command", *GROWTH_COLUMNS)
    with report.create_temporary_directory() as directory:
        paths = {scale: directory / f"{scale}.parquet" for scale in (1, 10)}
        for name in filter(report.is_selected, cases):
            for scale, path in paths.items():
                cases[name](scale).events.write_parquet(path)
            for command in ("denoise", "communities", "evolution", "validate", "run"):
                small, large = (measure_cli(command, path, "-o", directory / "out") for path in paths.values())
                report.print_row(name, command, *compute_growth_cells(small, large))


def run_memory_benchmark(report: BenchmarkReport, seed: int):
    """Measure `roles` and `ties` on inputs that exceed the memory limit."""
    report.print_header("larger than memory (whole commands)", "work", "rows", "limit", "s", "ns a row", "peak GB")
    with report.create_temporary_directory() as directory:
        if report.is_selected("roles"):
            _measure_roles_memory(report, seed, directory)
        _measure_ties_memory(report, seed, directory)


def _measure_roles_memory(report, seed, directory):
    input_pattern = directory / "posts-*"
    for file_count, memory_limit in ((1, None), (1, "2GB"), (10, "2GB")):
        for index in range(file_count):
            posts = inputs.generate_tagged_pairs(1_030_000, 100_000 * file_count, 50_000, 10, 500, seed + index)
            posts.write_parquet(directory / f"posts-{index}.parquet")
        tag_count = pl.scan_parquet(input_pattern).select(pl.col("tags").list.n_unique().sum()).collect().item()
        triple_count = 2 * tag_count  # One (node, attribute, snapshot) per tag and endpoint.
        limit_arguments = ["--memory-limit", memory_limit] if memory_limit else []
        seconds, peak_gb, _ = measure_cli("roles", input_pattern, "-o", directory / "out", *limit_arguments)
        report.print_row("roles", triple_count, memory_limit or "none", seconds, seconds / triple_count * 1e9, peak_gb)


def _measure_ties_memory(report, seed, directory):
    cases = {
        "ties, sparse": (2_000_000, 20_000, 60, "day"),
        "ties, dense": (8000, 40, 60, "day"),
        "ties, 3 million snapshots": (500_000, 5000, 2100, "minute"),
    }
    path = directory / "log.parquet"
    for name in filter(report.is_selected, cases):
        node_count, group_count, day_count, unit = cases[name]
        generators.generate_pair_contacts(
            node_count, MEMORY_CONTACT_COUNT, group_count, day_count, skew=2, seed=seed
        ).events.write_parquet(path)
        seconds, peak_gb, _ = measure_cli(
            "ties", path, "--snapshot", unit, "-o", directory / "out", "--memory-limit", "4GB"
        )
        report.print_row(name, MEMORY_CONTACT_COUNT, "4GB", seconds, seconds / MEMORY_CONTACT_COUNT * 1e9, peak_gb)
