"""The growth of time and memory at ten times the input size, for every reader and every command."""

import shlex

from tests.benchmarks import commands, inputs, reading
from tests.benchmarks.timing import GROWTH_COLUMNS, BenchmarkReport, compute_growth_cells, measure_cli

POST_COUNT = 200_000
# `{0}` is the working directory of one input size. Later commands read the results of earlier ones.
COMMAND_TEMPLATES = {
    "inspect": "inspect {0}/log.parquet",
    **{name: f"{name} {{0}}/log.parquet -o {{0}}/{name}" for name in ("roles", "ties", "strength", "expertise")},
    **{f"export .{suffix}": f"export {{0}}/ties {{0}}/ties.{suffix}" for suffix in ("csv", "gexf", "graphml", "xlsx")},
    "explain": "explain {0}/roles 0",
    "sql": "sql {0}/ties 'SELECT source, count(*) FROM ties GROUP BY source ORDER BY ALL'",
    "report": "report {0}/strength",
}


def run_growth_benchmark(report: BenchmarkReport, seed: int):
    reading.measure_reader_growth(report, seed)
    reading.measure_export_reader_growth(report, seed)
    if report.is_selected("commands"):
        measure_command_growth(report, seed)
    commands.run_scaling_benchmark(report, seed)


def measure_command_growth(report: BenchmarkReport, seed: int):
    """Measure the commands that detect no communities, on pair events with 8 tags each."""
    report.print_header("ten times the input", "command", *GROWTH_COLUMNS)
    with report.create_temporary_directory() as root_directory:
        directories = []
        for post_count in (POST_COUNT, 10 * POST_COUNT):
            directory = root_directory / str(post_count)
            directory.mkdir()
            posts = inputs.generate_tagged_pairs(post_count, post_count // 10, 20_000, 8, 40, seed)
            posts.write_parquet(directory / "log.parquet")
            directories.append(directory)
        for name, template in COMMAND_TEMPLATES.items():
            small, large = (
                measure_cli(*(argument.format(directory) for argument in shlex.split(template)))
                for directory in directories
            )
            report.print_row(name, *compute_growth_cells(small, large))
