"""Saving and opening results directories: atomicity, untracked files and format versions."""

import json
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import polars as pl
import pytest

import tieframe as tf
from tests.support.helpers import REPOSITORY_ROOT, assert_same_tables, build_pair_network, write_file
from tieframe.data import sample

FORMAT_1_DIRECTORY = REPOSITORY_ROOT / "tests" / "fixtures" / "format-1"
FORMAT_2_DIRECTORY = REPOSITORY_ROOT / "tests" / "fixtures" / "format-2"


@pytest.fixture(scope="module")
def roles_results(papers):
    return tf.roles(papers)


@pytest.fixture(scope="module")
def ties_results():
    return tf.ties(build_pair_network(("a", "b", 2000), ("b", "c", 2001)), replicas=1)


def list_files(directory):
    return sorted(path.name for path in directory.iterdir() if path.name != ".tieframe.lock")


def test_save_then_open_restores_tables_and_manifest(roles_results, tmp_path):
    roles_results.save(tmp_path / "new" / "out [1]")
    opened = tf.open(tmp_path / "new" / "out [1]")
    assert_same_tables(opened, roles_results)
    assert opened.sql("SELECT count(*) FROM node_roles").item() == roles_results.node_roles.height
    [fingerprint] = opened.run["inputs"]
    assert (fingerprint["name"], fingerprint["bytes"], len(fingerprint["sha256"])) == (
        "synthetic_papers.csv",
        sample("papers").stat().st_size,
        64,
    )
    assert (opened.run["format_version"], opened.run["options"]["snapshot"], opened.run["options"]["members"]) == (
        3,
        "year",
        "authors",
    )
    assert str(sample("papers").parent) not in json.dumps(opened.run)
    with pytest.raises(AttributeError, match="It comes from ties"):
        _ = opened.ties


def test_save_replaces_only_tracked_files(roles_results, ties_results, tmp_path):
    stale_results = roles_results.save(tmp_path)
    user_files = [write_file(tmp_path, name, "mine") for name in ("notes.txt", "other.parquet", "role_shares.parquet")]
    ties_results.save(tmp_path)
    assert all(path.read_text() == "mine" for path in user_files)
    assert list_files(tmp_path) == sorted(
        [*(path.name for path in user_files), "run.json", *(f"{name}.parquet" for name in ties_results.tables)]
    )
    with pytest.raises(tf.TieframeError, match="another run replaced"):
        _ = stale_results.nodes


@pytest.mark.parametrize("name", ["ties.parquet", "run.json"])
def test_save_never_overwrites_untracked_file(ties_results, tmp_path, name):
    user_file = write_file(tmp_path, name, '{"mine": true}')
    with pytest.raises(tf.TieframeError, match="did not write this file"):
        ties_results.save(tmp_path)
    assert list_files(tmp_path) == [name] and user_file.read_text() == '{"mine": true}'


def test_open_format_1_loads_every_table_and_chart(tmp_path):
    opened = tf.open(shutil.copytree(FORMAT_1_DIRECTORY, tmp_path / "old"))
    assert opened.node_roles.select("node", "role", "relevant").row(0) == ("Ana", "closure", ["graphs"])
    assert opened.ties["active_snapshots"].sum() == 7
    assert {f"{name}.parquet" for name in opened.tables if opened[name].width} == {
        path.name for path in FORMAT_1_DIRECTORY.glob("*.parquet")
    }
    assert "closure" in str(opened.explain("Ana")) and "Communities" in str(opened)
    assert all(opened.chart(name).to_dict() for name in opened.charts) and "rounds" in opened.charts


def test_open_format_2_loads_every_table_chart_and_export(tmp_path):
    results = tf.open(shutil.copytree(FORMAT_2_DIRECTORY, tmp_path / "stored"))
    assert results.run["format_version"] == 2
    assert sorted(results.tables) == sorted(path.stem for path in FORMAT_2_DIRECTORY.glob("*.parquet"))
    for name in results.tables:
        assert results[name].equals(pl.read_parquet(FORMAT_2_DIRECTORY / f"{name}.parquet"))
    node = results.node_roles.filter(role="closure")["node"][0]
    assert "closure" in str(results.explain(node)) and "Communities over time" in str(results)
    assert all(results.chart(name).to_dict() for name in results.charts)
    assert results.to_igraph().ecount() == results.ties.height
    assert "people met in" in tf.report(results).read_text()


def test_open_and_save_reject_newer_format(ties_results, tmp_path):
    write_file(tmp_path, "run.json", '{"format_version": 4}')
    for operation in (tf.open, ties_results.save):
        with pytest.raises(tf.TieframeError, match=r"a newer tieframe wrote .* Upgrade"):
            operation(tmp_path)


KILL_AT_EACH_STEP_SCRIPT = """
import os, sys, polars as pl, tieframe as tf
results = tf.ties(tf.read(pl.DataFrame({"source": ["a", "b"], "target": ["b", "c"], "year": [2000, 2001]})), replicas=1)
[results[name] for name in results.tables]
from tieframe.runtime import scratch
import shutil
template, root = sys.argv[1:]
class Killed(BaseException): pass
remaining = [None]
def count_file_operation(event, arguments):
    if remaining[0] is not None and event in ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "open"):
        remaining[0] -= 1
        if remaining[0] < 0:
            raise Killed  # All ties_results file operations fail too, as after a kill.
sys.addaudithook(count_file_operation)
for operation_count in range(500):
    directory = shutil.copytree(template, f"{root}/{operation_count:03}")
    remaining[0] = operation_count
    try:
        results.save(directory)
        break
    except Killed:
        pass
    finally:
        remaining[0] = None
"""


def test_save_killed_at_any_step_leaves_one_complete_run(roles_results, ties_results, tmp_path):
    roles_results.save(tmp_path / "template")
    subprocess.run(
        [sys.executable, "-c", KILL_AT_EACH_STEP_SCRIPT, tmp_path / "template", tmp_path / "killed"], check=True
    )
    outcomes = []
    for directory in sorted((tmp_path / "killed").iterdir()):
        opened = tf.open(directory)
        outcomes.append(opened.run["command"])
        assert_same_tables(opened, {"roles": roles_results, "ties": ties_results}[outcomes[-1]])
        assert list_files(directory) == sorted(["run.json", *(f"{name}.parquet" for name in opened.tables)])
    assert outcomes == sorted(outcomes) and min(outcomes.count("roles"), outcomes.count("ties")) > 8


def test_save_concurrent_runs_do_not_mix(roles_results, ties_results, tmp_path):
    writers = [threading.Thread(target=results.save, args=(tmp_path,)) for results in (roles_results, ties_results) * 3]
    for action in (threading.Thread.start, threading.Thread.join):
        for writer in writers:
            action(writer)
    opened = tf.open(tmp_path)
    assert_same_tables(opened, {"roles": roles_results, "ties": ties_results}[opened.run["command"]])
    assert len(list_files(tmp_path)) == len(opened.tables) + 1


def test_save_on_full_disk_raises_and_keeps_previous_run(roles_results, ties_results, tmp_path, monkeypatch):
    ties_results.save(tmp_path)
    files_before = list_files(tmp_path)

    def raise_disk_full(*arguments, **options):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pl.DataFrame, "write_parquet", raise_disk_full)
    with pytest.raises(tf.TieframeError, match="the disk is full"):
        roles_results.save(tmp_path)
    assert list_files(tmp_path) == files_before
    assert_same_tables(tf.open(tmp_path), ties_results)


def test_save_rejects_manifest_with_path_outside_directory(ties_results, tmp_path):
    ties_results.save(tmp_path / "out")
    manifest = json.loads(Path(tmp_path / "out/run.json").read_text())
    manifest["files"]["../outside.parquet"] = manifest["files"]["ties.parquet"]
    write_file(tmp_path, "out/run.json", json.dumps(manifest))
    with pytest.raises(tf.TieframeError, match="damaged"):
        ties_results.save(tmp_path / "out")
