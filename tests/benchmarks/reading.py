"""The readers compared with plain parsers, and the growth of their cost with the input size."""

import json
import sys
from dataclasses import replace
from functools import partial

import polars as pl

import tieframe as tf
from tests.benchmarks import exports, inputs, roles
from tests.benchmarks.timing import BenchmarkReport, measure_command, measure_seconds
from tieframe.data import generators

BASELINE_XML_SCRIPT = """
import sys
from lxml import etree
for path in sys.argv[1:]:
    for _, record in etree.iterparse(path, tag=("row", "inproceedings"), resolve_entities=False, recover=True):
        record.clear()
        while record.getprevious() is not None:
            del record.getparent()[0]
"""
READ_SCRIPT = "import json, sys, tieframe as tf; print(json.dumps(tf.read(sys.argv[1]).provenance.timings))"


def run_reading_benchmark(report: BenchmarkReport, seed: int):
    compare_xml_readers(report, seed)
    compare_csv_reader(report, seed)


def _measure_read_in_subprocess(path):
    """Return the measurement of `tf.read(path)` in a new process, and the seconds of each of its stages."""
    measurement = measure_command(sys.executable, "-c", READ_SCRIPT, path)
    return measurement, json.loads(measurement.output)


def compare_xml_readers(report, seed):
    columns = ("input", "GB", "bare, s", "ours, s", "of which words", "ratio without words", "peak GB")
    report.print_header("1 GB of XML beside a bare lxml iterparse", *columns)
    writers = {
        "dblp XML": lambda path: inputs.write_dblp_xml(path, 2_250_000, seed),
        "Stack Exchange": lambda path: inputs.write_stack_exchange_dump(path, 560_000, seed),
    }
    for name in filter(report.is_selected, writers):
        with report.create_temporary_directory() as directory:
            path = writers[name](directory / "dump")
            files = sorted(path.iterdir()) if path.is_dir() else [path]
            size_gb = sum(file.stat().st_size for file in files) / 1e9
            baseline_seconds = measure_command(sys.executable, "-c", BASELINE_XML_SCRIPT, *files).seconds
            (seconds, peak_gb, _), timings = _measure_read_in_subprocess(path)
        ratio = (seconds - timings["words"]) / baseline_seconds
        report.print_row(name, size_gb, baseline_seconds, seconds, timings["words"], ratio, peak_gb)


def _read_with_polars(path):
    return pl.read_csv(path, try_parse_dates=True).with_columns(pl.col("source", "target").cast(pl.Categorical)).height


def _read_with_tieframe(path):
    return tf.read(path).counts


def compare_csv_reader(report, seed):
    report.print_header(
        "10 million CSV rows beside read_csv and a categorical cast", "times", "Polars, s", "ours, s", "ratio"
    )
    cases = {
        "CSV, 500,000 people, Unix seconds": {},
        "CSV, 20,000 people, Unix seconds": {"node_count": 20_000},
        "CSV, 500,000 people, ISO text": {"iso_times": True},
    }
    for name in filter(report.is_selected, cases):
        with report.create_temporary_directory() as directory:
            path = inputs.write_pairs_csv(directory / "log.csv", 10_000_000, seed, **cases[name])
            baseline_seconds = measure_seconds(_read_with_polars, path)
            seconds = measure_seconds(_read_with_tieframe, path, time_limit_seconds=10)
        report.print_row(name, baseline_seconds, seconds, seconds / baseline_seconds)


def measure_reader_growth(report: BenchmarkReport, seed: int):
    """Measure each case at two sizes. A case maps (size, directory) to the function that is timed."""

    def build_reader_case(write_input):
        return lambda size, directory: partial(tf.read, write_input(directory / f"input{size}", size, seed))

    def build_table_case(write_table):
        def write_input(path, size, seed):
            with path.open("wb") as file:
                write_table(generators.generate_pair_contacts(size // 20, size, seed=seed).events, file)
            return path

        return build_reader_case(write_input)

    def build_method_case(generate_input, function):
        return lambda size, directory: partial(function, generate_input(size))

    cases = {
        "CSV": (1_000_000, build_reader_case(inputs.write_pairs_csv)),
        "Parquet": (1_000_000, build_table_case(pl.DataFrame.write_parquet)),
        "JSON Lines": (300_000, build_table_case(pl.DataFrame.write_ndjson)),
        "xlsx": (20_000, build_table_case(pl.DataFrame.write_excel)),
        "BibTeX": (50_000, build_reader_case(inputs.write_bibtex)),
        "dblp": (50_000, build_reader_case(inputs.write_dblp_xml)),
        "PubMed": (20_000, build_reader_case(inputs.write_pubmed_xml)),
        "OpenAlex": (30_000, build_reader_case(inputs.write_openalex_jsonl)),
        "Q&A dump": (10_000, build_reader_case(inputs.write_stack_exchange_dump)),
        "mbox": (5000, build_reader_case(inputs.write_mbox)),
        "stays": (
            1000,
            build_method_case(lambda size: generators.generate_campus_stays(size, 28, seed=seed).events, tf.read),
        ),
        "roles": (
            300_000,
            build_method_case(
                lambda size: tf.read(inputs.generate_tagged_pairs(size, size // 10, 20_000, 8, 40, seed)),
                roles.classify_roles,
            ),
        ),
        "ties at equal degree": (
            600_000,
            build_method_case(
                lambda size: tf.read(
                    generators.generate_pair_contacts(size // 10, size, size // 1000, seed=seed).events
                ),
                lambda network: tf.ties(replace(network), replicas=5).ties,
            ),
        ),
    }
    report.print_header("ten times the input", "work", "size", "s", "s at ten times", "ratio")
    for name in filter(report.is_selected, cases):
        size, prepare_case = cases[name]
        with report.create_temporary_directory() as directory:
            small_seconds = measure_seconds(prepare_case(size, directory))
            large_seconds = measure_seconds(prepare_case(10 * size, directory))
        report.print_row(name, size, small_seconds, large_seconds, large_seconds / small_seconds)


def measure_export_reader_growth(report: BenchmarkReport, seed: int):
    report.print_header(
        "exports, each read in a new process", "format", "papers", "MB", "s", "peak GB", "ten times: s", "peak GB"
    )
    paper_counts = (20_000, 200_000)
    for name in filter(report.is_selected, exports.WRITERS):
        with report.create_temporary_directory() as directory:
            paths = [exports.WRITERS[name](directory / str(count), count, seed) for count in paper_counts]
            cells = []
            for path in paths:
                measurement, timings = _measure_read_in_subprocess(path)
                cells += [timings["reading"], measurement.peak_gb]
            report.print_row(name, paper_counts[0], paths[0].stat().st_size / 1e6, *cells)
