"""The examples in the README and the docs run, and the generated pages and links are current."""

import os
import re
import shutil
import sys
from pathlib import Path

import duckdb
import nbclient
import nbformat
import pytest

import tieframe as tf
from tests.support import cli_reference
from tests.support.doc_examples import DOC_PAGES, extract_code_blocks, parse_shell_commands
from tests.support.helpers import REPOSITORY_ROOT, TIMEOUT_SECONDS
from tieframe.sql import build_macro_script


@pytest.mark.parametrize("block", extract_code_blocks("sh", DOC_PAGES[1:]))
def test_docs_shell_examples_run(cli, example_files, few_replicas, monkeypatch, block):
    """test_wheel.py runs the commands of the README."""
    monkeypatch.chdir(example_files)
    for arguments in parse_shell_commands(block):
        result = cli(*arguments)
        assert result.exit_code == 0 and result.stdout, (arguments, result.output)


@pytest.mark.parametrize("block", extract_code_blocks("python"))
def test_docs_python_examples_run(tmp_path, monkeypatch, block):
    monkeypatch.chdir(tmp_path)
    code = compile(block, "example", "exec")
    if "dask_jobqueue" not in block:  # That example requires SLURM.
        namespace = {}
        exec(code, namespace)
        assert isinstance(namespace["net"], tf.Network)


@pytest.mark.parametrize("block", extract_code_blocks("sql"))
def test_docs_sql_examples_run(block):
    with duckdb.connect() as connection:
        assert connection.execute(build_macro_script() + block).fetchall()


def test_readme_output_matches_demo_summary(demo_run):
    [readme_output] = [block.values[0] for block in extract_code_blocks("text") if block.id.startswith("README")]
    summary = " ".join(str(demo_run).split())
    assert all(" ".join(line.split()) in summary for line in readme_output.splitlines())


def test_cli_reference_is_current():
    assert (REPOSITORY_ROOT / "docs" / "cli.md").read_text(encoding="utf-8") == cli_reference.render_cli_reference(), (
        "run make docs"
    )


def test_docs_link_targets_exist():
    for page in DOC_PAGES:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page, target)


def test_example_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    notebook = nbformat.read(shutil.copy(REPOSITORY_ROOT / "docs" / "example.ipynb", tmp_path), as_version=4)
    nbclient.execute(notebook, cwd=tmp_path, startup_timeout=TIMEOUT_SECONDS)
    html_outputs = [
        output["data"].get("text/html", "") for cell in notebook.cells for output in cell.get("outputs", [])
    ]
    assert any("<h3>Communities</h3>" in html for html in html_outputs) and any("vega" in html for html in html_outputs)
