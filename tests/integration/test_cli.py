"""The command line end to end: output, error messages, help and signal handling."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import reduce
from itertools import combinations

import duckdb
import polars as pl
import psutil
import pytest
import typer

import tieframe as tf
from tests.support.helpers import (
    CLI_COMMAND,
    INJECTION_STRINGS,
    TIMEOUT_SECONDS,
    run_cli_subprocess,
    strip_progress_lines,
    write_file,
)
from tieframe.data import generators, sample
from tieframe.pipelines.cli import app

FAST_ARGUMENTS = ("--replicas", 2, "--p-rand", 0.01)
FAST_STUDY_ARGUMENTS = (*FAST_ARGUMENTS, "--repeats", 1)


def normalize_whitespace(text):
    return " ".join(text.split())


def test_run_without_attributes_skips_roles_with_note(cli, few_replicas, tmp_path):
    records = generators.generate_pair_contacts(40, 800, 4).events.select(
        pl.col("time").dt.epoch("s"), "source", "target"
    )
    log_path = write_file(tmp_path, "contacts.dat", records.write_csv(separator=" ", include_header=False))
    result = cli("run", log_path, "--columns", "time,source,target", "-o", tmp_path / "out", *FAST_STUDY_ARGUMENTS)
    assert result.exit_code == 0
    assert (
        "roles need attributes" in normalize_whitespace(result.output)
        and "Snapshot: day (chosen automatically)" in result.output
    )
    assert {"ties", "rounds", "communities", "node_metrics"} <= set(tf.open(tmp_path / "out").tables)
    assert (tmp_path / "out" / "report.html").exists()


def test_command_matches_python_function(cli, papers, tmp_path):
    result = cli(
        "roles", sample("papers"), "-o", tmp_path, "--factor", "0.5", "--keep-solo", "--edge-rule", "weak-first"
    )
    assert result.exit_code == 0
    expected = tf.roles(papers, factor=0.5, keep_solo=True, edge_rule="weak-first")
    assert tf.open(tmp_path).interaction_roles.equals(expected.interaction_roles)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.csv"], "absent.csv: there is no such file"),
        (["log.csv", "--time", "wen"], 'there is no column "wen" for --time. Did you mean "when"'),
        (["bad.csv"], 'bad.csv, line 3: "soon"'),
        (["empty.csv"], "has no rows"),
        (["log.csv", "--p-rand", "2"], "--p-rand must be auto or a number from 0 to 1"),
        (["log.csv", "--replicas", "1.5"], "--replicas must be auto or a whole number"),
        (["log.csv", "--memory-limit", "lots"], "--memory-limit is a size"),
        (["log.csv", "--memory-limit", "99999999999TB"], "--memory-limit must be from 200MB"),
        (["log.csv", "--encoding", "klingon"], '--encoding "klingon" is unknown'),
        (["log.csv", "--encoding", "base64"], '--encoding "base64" is unknown'),
        (["log.csv", "--where", "\udcff"], "--where is not valid UTF-8"),
        (["log.csv", "--scratch", "\udcff"], "this path is not valid UTF-8"),
        ([], "there is no input"),
    ],
)
def test_invalid_input_prints_one_line_and_preserves_results(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    for name, content in (
        ("log.csv", "a,b,2020-01-01\n"),
        ("bad.csv", "a,b,2020-01-01\na,b,soon\n"),
        ("empty.csv", ""),
    ):
        write_file(tmp_path, name, "from,to,when\n" + content)
    cli("ties", "log.csv", "-o", "out", *FAST_ARGUMENTS)
    original_files = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    result = cli("ties", *arguments, "-o", "out")
    assert result.exit_code == 1 and result.stderr.startswith("error: ") and result.stderr.count("\n") == 1
    assert message in result.stderr
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == original_files


DEGENERATE_NETWORKS = {
    "one tie": [("a", "b", 2000, "x")],
    "one snapshot": [(a, b, 2000, a) for a, b in ("ab", "bc", "ac", "cd")],
    "every tie random": [(f"a{n}", f"b{n}", 2000 + n, "x") for n in range(40)],
    "no attributes": [("a", "b", 2000, None), ("b", "c", 2001, None)],
    "complete graph": [(a, b, year, "x") for a, b in combinations("abcdef", 2) for year in (2000, 2001)],
}


@pytest.mark.parametrize("records", DEGENERATE_NETWORKS.values(), ids=DEGENERATE_NETWORKS)
def test_every_command_accepts_degenerate_network(cli, few_replicas, tmp_path, records):
    log_path = tmp_path / "log.csv"
    output_directory = tmp_path / "out"
    pl.DataFrame(records, schema=["source", "target", "year", "tags"], orient="row").write_csv(log_path)
    roles_result = cli("roles", log_path, "-o", output_directory)
    has_attributes = records[0][3] is not None
    assert roles_result.exit_code == (0 if has_attributes else 1)
    assert ("roles need attributes" in roles_result.stderr) != has_attributes
    commands = [
        ("inspect", log_path),
        *((name, log_path, "-o", output_directory, *FAST_ARGUMENTS) for name in ("ties", "denoise", "validate")),
        ("communities", log_path, "-o", output_directory, *FAST_STUDY_ARGUMENTS),
        (
            "run",
            log_path,
            "-o",
            output_directory,
            "--replicas",
            2,
            "--repeats",
            1,
            "--sensitivity",
            "--shuffles",
            1,
            "--history",
            "--truth-from",
            "year",
        ),
        *(("explain", output_directory, *records[0][:count]) for count in (1, 2)),
        *(("export", output_directory, tmp_path / f"x.{suffix}") for suffix in ("csv", "gexf", "graphml", "xlsx")),
    ]
    for arguments in commands:
        result = cli(*arguments)
        assert result.exit_code == 0, (arguments, result.output)
        assert "nan" not in result.output.lower().replace("tenan", "")
    results = tf.open(output_directory)
    assert all(
        column.drop_nulls().is_finite().all()
        for name in results.tables
        for column in results[name]
        if column.dtype.is_float()
    )


def test_inspect_prints_summary_and_saves_events(cli, tmp_path):
    output = normalize_whitespace(cli("inspect", sample("answers"), "--save", tmp_path / "parsed.parquet").output)
    assert "source = source, target = target, time = time, tags = tags" in output
    assert "synthetic_answers.csv, line" in output and "In most events" in output
    assert (
        tf.read(tmp_path / "parsed.parquet").counts["interactions"] == tf.read(sample("answers")).counts["interactions"]
    )


def test_sql_prints_table_csv_or_json(cli, full_run):
    query = "SELECT node, relevant, (SELECT sum(active_snapshots) FROM ties) AS total FROM node_roles"
    as_json = json.loads(cli("sql", full_run.directory, "--format", "json", input=query).output)
    as_csv = pl.read_csv(cli("sql", full_run.directory, query, "--format", "csv").stdout_bytes)
    assert [row["node"] for row in as_json] == as_csv["node"].to_list() == full_run.node_roles["node"].to_list()
    assert as_json[0]["total"] == full_run.ties["active_snapshots"].sum()
    assert INJECTION_STRINGS[2] in cli("sql", full_run.directory, query).output
    assert "p_overlap" in cli("sql", full_run.directory, "FROM tf_recut('ties', 0.5) LIMIT 1").output
    failed_result = cli("sql", full_run.directory, "FROM tie")
    assert failed_result.exit_code == 1 and "The tables are: nodes" in failed_result.stderr


def test_sql_macros_load_in_plain_duckdb(cli):
    with duckdb.connect() as connection:
        connection.execute(cli("sql", "--macros").output)
        assert connection.sql("SELECT tf_class_name(tf_tie_class(0.0, 0.5, 0.001))").fetchall() == [("bridge",)]


def test_help_of_every_command_has_example(cli):
    commands = typer.main.get_command(app).commands
    for command_path in [[], *([name] for name in commands), *(["study", name] for name in commands["study"].commands)]:
        assert f"Example: tieframe {' '.join(command_path)}" in normalize_whitespace(
            cli(*command_path, "--help").output
        )


def test_cli_import_loads_no_heavy_library():
    script = "import sys, tieframe.pipelines.cli; print({'polars', 'duckdb', 'numpy', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_inspect_is_independent_of_system_time_zone(tmp_path):
    log_path = write_file(tmp_path, "log.csv", "from,to,time\na,b,2023-09-20 17:40+00\na,b,2023-09-20 02:00\n")
    result = run_cli_subprocess("inspect", log_path, "--snapshot", "day", env={**os.environ, "TZ": "Pacific/Auckland"})
    assert "1 snapshot from 2023-09-20 to 2023-09-20 UTC" in result.stdout


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL] if os.name == "posix" else [])
def test_signal_during_igraph_leaves_no_child_process(tmp_path, signal_number):
    generators.generate_pair_contacts(1500, 15_000).events.write_parquet(tmp_path / "log.parquet")
    arguments = [
        "communities",
        "log.parquet",
        "-o",
        "out",
        "--scratch",
        "spill",
        "--algorithms",
        "edge-betweenness",
        "--time-limit",
        "1e9",
        "--resolution",
        "1",
        *map(str, FAST_STUDY_ARGUMENTS),
    ]
    process = psutil.Popen([*CLI_COMMAND, *arguments], cwd=tmp_path, stderr=subprocess.PIPE, text=True)
    while not any(child.cpu_times().user > 2 for child in process.children()):
        assert process.poll() is None
        time.sleep(0.1)
    children = process.children()
    process.send_signal(signal_number)
    _, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while any(map(is_running, children)):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert not (tmp_path / "out").exists()
    if signal_number == signal.SIGINT:
        stderr = strip_progress_lines(stderr)
        assert (process.returncode, stderr.strip(), list((tmp_path / "spill").iterdir())) == (130, "interrupted", [])


@pytest.mark.skipif(sys.platform != "linux", reason="requires /dev/full and non-UTF-8 paths")
def test_os_error_prints_one_line(tmp_path):
    pl.DataFrame({"from": ["Zoë"], "to": ["Иван"], "year": [2020]}).write_parquet(tmp_path / "log.parquet")
    non_utf8_path = (tmp_path / "log.parquet").rename(tmp_path / "\udcff.parquet")
    assert run_cli_subprocess("ties", non_utf8_path, "-o", tmp_path / "out", *FAST_ARGUMENTS).returncode == 0
    with open("/dev/full", "w") as full_device:  # noqa: PTH123
        full_device_result = subprocess.run(
            [*CLI_COMMAND, "sql", tmp_path / "out", "FROM ties"], stdout=full_device, stderr=subprocess.PIPE, text=True
        )
    full_device_result.stderr = strip_progress_lines(full_device_result.stderr)
    for result, cause in (
        (full_device_result, "the output cannot be written"),
        (run_cli_subprocess("ties", non_utf8_path, "-o", tmp_path / "\udcff"), "not valid UTF-8"),
        (run_cli_subprocess("export", tmp_path / "out", tmp_path / "\udcff.csv"), "not valid UTF-8"),
    ):
        assert result.returncode == 1 and result.stderr.count("\n") == 1 and cause in result.stderr


def test_sql_redirected_output_is_utf8_in_any_code_page(full_run):
    result = subprocess.run(
        [*CLI_COMMAND, "sql", full_run.directory, "--format", "csv"],
        input="SELECT 'Zoë Иван' AS name".encode(),
        env={**os.environ, "PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert result.stdout.decode().split() == ["name", "Zoë", "Иван"]


def test_manifest_with_missing_key_prints_one_line(cli, full_run, tmp_path):
    results_directory = shutil.copytree(full_run.directory, tmp_path / "out")
    manifest_text = (results_directory / "run.json").read_text()
    nested_keys = ("counts.nodes", "ties.thresholds.overlap", "communities.structure", "denoise.p_rand")
    for key in ("command", "options", "inputs", "counts", "snapshots", "notes", "files", *nested_keys):
        manifest = json.loads(manifest_text)
        *parent_keys, last_key = key.split(".")
        del reduce(dict.get, parent_keys, manifest)[last_key]
        write_file(results_directory, "run.json", json.dumps(manifest))
        for arguments in (["report", results_directory], ["explain", results_directory, INJECTION_STRINGS[0]]):
            result = cli(*arguments)
            assert result.exit_code == 1 and "run.json" in result.stderr and result.stderr.count("\n") == 1
