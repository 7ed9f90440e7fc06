"""The executable of the wheel that `make wheel` installs, without extras, in a clean environment."""

import gzip
import json
import os
import subprocess

import networkx as nx
import polars as pl
import pytest

import tieframe as tf
from tests.support.doc_examples import extract_code_blocks, parse_shell_commands
from tests.support.helpers import REPOSITORY_ROOT, WHEEL_BIN_DIRECTORY, strip_progress_lines, write_file
from tests.support.literature_exports import EXPORTS
from tests.unit.ingest import test_format_readers
from tieframe.ingest.readers import READERS

PAIRS = pl.DataFrame({"source": ["a", "b"], "target": ["b", "c"], "year": [2020, 2021]})
# (format name, the arguments that read a small file in that format)
FORMAT_CASES = [
    ("bibtex", "papers.bib"),
    ("csv", "stays.csv"),
    ("csv", "contacts.dat"),
    ("dblp", "dblp.xml.gz"),
    ("direct-mail", "mail.mbox --format direct-mail"),
    ("duckdb", "log.duckdb"),
    ("gexf", "log.gexf"),
    ("graphml", "log.graphml"),
    ("jsonl", "log.jsonl.gz"),
    ("mail", "mail.mbox"),
    ("mailing-list", "mail.mbox --format mailing-list"),
    ("networkx", "log.edgelist"),
    ("openalex", "works.json"),
    ("openalex", "works.csv"),
    ("parquet", "log.parquet"),
    ("pubmed", "pubmed.xml.gz"),
    ("stackexchange", "ai"),
    ("xlsx", "calls.xlsx"),
]


@pytest.fixture(scope="module")
def installed_cli(example_files):
    assert (WHEEL_BIN_DIRECTORY / "tieframe").exists(), "run make wheel"
    write_file(example_files, "works.csv", test_format_readers.OPENALEX[-1])
    write_file(example_files, "log.jsonl.gz", gzip.compress(PAIRS.write_ndjson().encode()))
    PAIRS.write_parquet(example_files / "log.parquet")
    graph = nx.Graph([("a", "b", {"year": 2020}), ("b", "c", {"year": 2021})])
    for write_graph, suffix in (
        (nx.write_gexf, "gexf"),
        (nx.write_graphml, "graphml"),
        (nx.write_edgelist, "edgelist"),
    ):
        write_graph(graph, example_files / f"log.{suffix}")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["PYTHONUNBUFFERED"] = "1"

    def run_command(*arguments):
        process = subprocess.run(
            [WHEEL_BIN_DIRECTORY / "tieframe", *arguments],
            cwd=example_files,
            env=environment,
            capture_output=True,
            text=True,
        )
        assert (process.returncode, strip_progress_lines(process.stderr)) == (0, "") and process.stdout, arguments
        return process.stdout

    return run_command


def test_wheel_environment_has_no_extras():
    assert subprocess.run([WHEEL_BIN_DIRECTORY / "python", "-c", "import pandas"], capture_output=True).returncode


def test_format_cases_cover_every_format():
    """test_input_edge_cases.py covers the literature exports and KONECT."""
    covered_elsewhere = {"konect", *(name for name, _ in EXPORTS.values())}
    assert {name for name, _ in FORMAT_CASES} | covered_elsewhere == {input_format.name for input_format in READERS}


@pytest.mark.parametrize(("name", "arguments"), FORMAT_CASES)
def test_wheel_reads_every_format(installed_cli, tmp_path, name, arguments):
    installed_cli("ties", *arguments.split(), "--replicas", "2", "-o", tmp_path)
    results = tf.open(tmp_path)
    assert results.run["formats"] == [name] and results.ties.height > 0


@pytest.mark.parametrize("block", extract_code_blocks("sh", [REPOSITORY_ROOT / "README.md"]))
def test_wheel_runs_readme_commands(installed_cli, block):
    for arguments in parse_shell_commands(block):
        installed_cli(*arguments)


def test_wheel_writes_report_and_every_export(installed_cli, tmp_path):
    installed_cli("run", "mail.mbox", "-o", tmp_path / "out", "--replicas", "2", "--repeats", "1")
    assert "zoe@x.org" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "Role" in installed_cli("explain", tmp_path / "out", "zoe@x.org")
    assert len(json.loads(installed_cli("sql", tmp_path / "out", "FROM ties", "--format", "json"))) == 3
    for suffix in ("csv", "xlsx", "gexf", "graphml"):
        installed_cli("export", tmp_path / "out", tmp_path / f"x.{suffix}")
        assert (tmp_path / f"x.{suffix}").stat().st_size
