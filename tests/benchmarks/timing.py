"""Time and memory measurement, and Markdown table output, for the benchmarks."""

import contextlib
import itertools
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support.helpers import CLI_COMMAND

POLL_INTERVAL_SECONDS = 0.02
POLLS_PER_CHILD_SCAN = 10
"""Scanning for child processes at every poll would take a tenth of a core from the measured command."""
GROWTH_COLUMNS = ("s", "ten times: s", "ratio", "GB", "ten times: GB", "ratio")


class CommandMeasurement(NamedTuple):
    seconds: float
    peak_gb: float
    """The peak resident memory, including child processes."""
    output: str


def measure_best_time(function, max_runs=3, time_limit_seconds=6.0):
    """Return the minimum seconds of `function()`, and its last result. No run starts after `time_limit_seconds`."""
    durations = []
    while len(durations) < max_runs and sum(durations) < time_limit_seconds:
        result = None  # Frees the previous result before the timer starts.
        start_time = time.perf_counter()
        result = function()
        durations.append(time.perf_counter() - start_time)
    return min(durations), result


def measure_seconds(function, *arguments, **options):
    """Return the minimum seconds of `function(*arguments)`. `options` are those of `measure_best_time`."""
    seconds, _ = measure_best_time(lambda: function(*arguments), **options)
    return seconds


def measure_leiden_seconds(graph):
    """Return the seconds of one Leiden run on an igraph graph, the baseline of the pipeline's cost."""
    return measure_seconds(lambda: graph.community_leiden("modularity", n_iterations=2))


def _list_started_children(process):
    """Return the children that have called exec. Before that, a child reports its parent's memory as its own."""
    return [child for child in process.children(recursive=True) if child.cmdline() != process.cmdline()]


def _get_resident_bytes(process):
    with contextlib.suppress(psutil.Error):
        return process.memory_info().rss
    return 0


def measure_command(*command):
    """Run a command that must succeed, and return its `CommandMeasurement`."""
    start_time = time.perf_counter()
    peak_bytes = 0
    processes = []
    with tempfile.TemporaryFile("w+") as output_file:
        process = psutil.Popen(list(map(str, command)), stdout=output_file, stderr=subprocess.STDOUT)
        for poll_index in itertools.count():
            if process.poll() is not None:
                break
            with contextlib.suppress(psutil.Error):
                if poll_index % POLLS_PER_CHILD_SCAN == 0:
                    processes = [process, *_list_started_children(process)]
                peak_bytes = max(peak_bytes, sum(map(_get_resident_bytes, processes)))
            time.sleep(POLL_INTERVAL_SECONDS)
        seconds = time.perf_counter() - start_time
        output_file.seek(0)
        output = output_file.read()
    assert process.returncode == 0, output
    return CommandMeasurement(seconds, peak_bytes / 1e9, output)


def measure_cli(*arguments):
    """Run `tieframe` with `arguments`, and return its `CommandMeasurement`."""
    return measure_command(*CLI_COMMAND, *arguments)


def compute_growth_cells(small, large):
    """Return the values of `GROWTH_COLUMNS` for two measurements of one command."""
    time_cells = (small.seconds, large.seconds, large.seconds / small.seconds)
    memory_cells = (small.peak_gb, large.peak_gb, large.peak_gb / small.peak_gb)
    return (*time_cells, *memory_cells)


def _format_cell(value):
    if isinstance(value, float):
        return f"{value:.2f}"
    if isinstance(value, int):
        return f"{value:,}"
    return str(value)


class BenchmarkReport:
    """Prints Markdown tables, and selects the cases whose names contain `case_filter`."""

    def __init__(self, case_filter=""):
        self.case_filter = case_filter

    def is_selected(self, case):
        return self.case_filter in case

    def print_header(self, title, *columns):
        print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}", flush=True)

    def print_row(self, *cells):
        print(f"| {' | '.join(map(_format_cell, cells))} |", flush=True)

    @contextlib.contextmanager
    def create_temporary_directory(self):
        with tempfile.TemporaryDirectory() as name:
            yield Path(name)
