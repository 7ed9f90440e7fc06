"""`roles` compared with a DuckDB sort of as many rows, `expertise` with `roles`, and the SQL macros with Python."""

from dataclasses import replace
from functools import partial

import duckdb
import polars as pl

import tieframe as tf
from tests.benchmarks.inputs import generate_tagged_pairs
from tests.benchmarks.timing import BenchmarkReport, measure_best_time, measure_seconds
from tests.support.helpers import DATA_DIRECTORY
from tieframe.sql import build_macro_script


def classify_roles(network):
    """Run on a copy of `network`, so that each timing includes sorting the events."""
    results = tf.roles(replace(network))
    return results.node_roles, results.interaction_roles


def find_experts(network):
    results = tf.expertise(replace(network))
    return results.expertise, results.transfers


def time_duckdb_sort(network):
    """Return the seconds that DuckDB takes to sort the (node, attribute, snapshot) triples, and their number."""
    triples = (
        network.event_log.collect().select("members", "attributes", "snapshot").explode("members").explode("attributes")
    )
    with duckdb.connect() as database:
        database.register("input_table", triples.sample(fraction=1, shuffle=True, seed=0))
        database.execute("CREATE TABLE triples AS FROM input_table")
        seconds = measure_seconds(database.execute, "CREATE OR REPLACE TABLE sorted AS FROM triples ORDER BY ALL")
    return seconds, triples.height


def run_roles_benchmark(report: BenchmarkReport, seed: int):
    cases = {
        "8 tags a post, 40 snapshots": lambda: tf.read(generate_tagged_pairs(1_000_000, 100_000, 20_000, 8, 40, seed)),
        "20 tags a post, a million snapshots": lambda: tf.read(
            generate_tagged_pairs(500_000, 50_000, 20_000, 20, 10**6, seed)
        ),
        "3 tags a post, 2,000 snapshots": lambda: tf.read(
            generate_tagged_pairs(2_000_000, 200_000, 5000, 3, 2000, seed)
        ),
        "one user with 100,000 posts of 20 tags": lambda: tf.read(
            generate_tagged_pairs(100_000, 20_000, 20_000, 20, 10**5, seed, single_source=True)
        ),
        "8 tags a post, plus one user with 10 tags over 100,000 snapshots": lambda: tf.read(
            [
                generate_tagged_pairs(1_000_000, 100_000, 20_000, 8, 40, seed),
                generate_tagged_pairs(100_000, 100_000, 10, 3, 10**5, seed, single_source=True),
            ]
        ),
        "that user alone": lambda: tf.read(
            generate_tagged_pairs(100_000, 100_000, 10, 3, 10**5, seed, single_source=True)
        ),
    }
    if DATA_DIRECTORY.exists():
        cases["dblp SIG"] = lambda: tf.read(DATA_DIRECTORY / "dblp-acm-sig")
        cases["both dblp sets"] = lambda: tf.read([DATA_DIRECTORY / "dblp-acm-sig", DATA_DIRECTORY / "dblp-large"])
    report.print_header(
        "roles beside ORDER BY", "input", "triples", "sort, s", "roles, s", "ratio", "expertise, s", "over roles"
    )
    for name in filter(report.is_selected, cases):
        network = cases[name]()
        sort_seconds, triple_count = time_duckdb_sort(network)
        roles_seconds = measure_seconds(classify_roles, network)
        expertise_seconds = measure_seconds(find_experts, network)
        roles_cells = (roles_seconds, roles_seconds / sort_seconds)
        expertise_cells = (expertise_seconds, expertise_seconds / roles_seconds)
        report.print_row(name, triple_count, sort_seconds, *roles_cells, *expertise_cells)
    if report.is_selected("macros"):
        run_macro_benchmark(report, seed)


def run_macro_benchmark(report, seed):
    report.print_header(
        "macros in a bare DuckDB, on text ids",
        "rows",
        "tf.read",
        "tf.roles",
        "node macro",
        "interaction macro",
        "slower macro / Python",
    )
    for row_count in (10_000, 1_000_000):
        table = generate_tagged_pairs(row_count, row_count // 10, 20_000, 8, 40, seed).rename({"tags": "attributes"})
        tag_text = "id" + pl.element().cast(pl.String)
        table = table.with_columns(
            *(("user" + pl.col(column).cast(pl.String)).alias(column) for column in ("source", "target")),
            pl.col("attributes").list.eval(tag_text),
        )
        with duckdb.connect() as database:
            database.execute(build_macro_script())
            database.register("input_table", table)
            database.execute("CREATE TABLE events AS FROM input_table")
            read_seconds, network = measure_best_time(partial(_read_table, database, "events"))
            roles_seconds = measure_seconds(classify_roles, network)
            macro_seconds = [
                measure_seconds(_run_query, database, f"FROM {macro}('events')")
                for macro in ("tf_node_roles", "tf_interaction_roles")
            ]
        ratio = max(macro_seconds) / (read_seconds + roles_seconds)
        report.print_row(row_count, read_seconds, roles_seconds, *macro_seconds, ratio)


def _read_table(database, table_name):
    return tf.read(database.table(table_name))


def _run_query(database, query):
    return database.sql(query).pl()
