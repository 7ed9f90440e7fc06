"""Replaying the options recorded in `run.json` reproduces the tables."""

from datetime import timedelta

import polars as pl
import pytest

import tieframe as tf
from tests.support.helpers import assert_same_tables, write_file
from tieframe.data import generators
from tieframe.model.options import ReadOptions

CONTACTS = generators.generate_pair_contacts(40, 500, 4).events
COMMANDS = {"run": tf.run, "denoise": tf.denoise, "ties": tf.ties}


def assert_replay_matches(results, data, directory):
    manifest = results.save(directory / "out").run
    read_option_names = ReadOptions.get_option_names()
    read_options = {name: value for name, value in manifest["options"].items() if name in read_option_names}
    method_options = {name: value for name, value in manifest["options"].items() if name not in read_option_names}
    replayed = COMMANDS[manifest["command"]](tf.read(data, **read_options), **method_options)
    assert_same_tables(replayed, results)


def test_replay_with_calibration_and_shuffles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dataset = generators.generate_coauthorship(50, 120, 3)
    truth = write_file(tmp_path, "side/truth.csv", dataset.truth.drop("specialism").write_csv())
    options = {"truth": truth, "algorithms": "louvain", "repeats": 1, "skip": "validate", "replicas": 3}
    results = tf.run(tf.read(dataset.events), **options)
    assert results.run["denoise"]["p_rand"] != results.run["ties"]["p_rand"]
    assert_replay_matches(results, dataset.events, tmp_path)


def test_replay_with_automatic_replicas(tmp_path):
    events = generators.generate_pair_contacts(3000, 7000, 100, repeat_fraction=0.5).events
    assert_replay_matches(tf.denoise(tf.read(events), p_rand=0.05, max_rounds=2), events, tmp_path)


@pytest.mark.parametrize(
    "files",
    [
        [CONTACTS.select(pl.col("time").dt.epoch("s"), "source", "target").write_csv(include_header=False)],
        [CONTACTS.with_columns(date=pl.col("time").dt.date(), time=pl.col("time").dt.time()).write_csv()],
        [CONTACTS.rename({"source": "from", "target": "to"}).with_columns(cc=pl.col("to") + 1).write_csv()],
        [CONTACTS.write_csv(), CONTACTS.rename({"source": "sender"}).write_csv()],
        [CONTACTS.with_columns(pl.col("time").dt.day()).rename({"time": "snapshot"}).write_csv()],
    ],
    ids=["no header", "date and time", "cc", "two headers", "steps"],
)
def test_replay_with_detected_columns(tmp_path, files):
    paths = [write_file(tmp_path, f"{index}.csv", text) for index, text in enumerate(files)]
    snapshot = "auto" if "snapshot" in files[0] else "hour"
    assert_replay_matches(tf.ties(tf.read(paths, snapshot=snapshot), replicas=2), paths, tmp_path)


def test_replay_with_timedelta_option(tmp_path):
    stays = generators.generate_campus_stays(20, 3).events
    assert_replay_matches(tf.ties(tf.read(stays, min_overlap=timedelta(minutes=5)), replicas=2), stays, tmp_path)
