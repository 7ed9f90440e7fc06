"""Pseudonyms are random, and a key file carries them from one run to the next without ever losing an entry."""

import csv
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

import tieframe as tf
from tests.support.helpers import write_file
from tieframe.results.results import Results

HEADER = "kind,pseudonym,original,label\n"


def build_ring(node_ids):
    """Return events that link each node to the next, with one tag and one team per node."""
    node_ids = list(node_ids)
    return pl.DataFrame(
        {
            "members": [list(pair) for pair in zip(node_ids, [*node_ids[1:], node_ids[0]], strict=True)],
            "year": [2001 + index % 2 for index in range(len(node_ids))],
            "tags": [[f"tag{node}"] for node in node_ids],
            "team": [f"team {node}" for node in node_ids],
        }
    )


def get_pseudonyms(results, kind="node"):
    return dict(results.key.filter(kind=kind).select("original", "pseudonym").rows())


def read_key_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [tuple(row) for row in csv.reader(file)][1:]


def test_pseudonyms_differ_between_reads_of_one_input():
    first, second = (tf.roles(build_ring(range(40)), anonymize=True, by="team", seed=1) for _ in range(2))
    for kind in ("node", "attribute", "by"):
        assert get_pseudonyms(first, kind) != get_pseudonyms(second, kind)
    assert sorted(get_pseudonyms(first).values()) == [f"anon-{number:02}" for number in range(1, 41)]


def test_key_is_reused_and_extended_past_a_power_of_ten(tmp_path):
    path = tmp_path / "key.csv"
    first = tf.roles(build_ring(range(90)), anonymize=True, key=path, by="team")
    first_rows = read_key_rows(path)
    # The ids are integers in the first input, and text in the second.
    second = tf.roles(tf.read(build_ring(map(str, range(30, 130))), anonymize=True, key=path), by="team")
    assert set(read_key_rows(path)) == {*first_rows, *second.key.fill_null("").rows()}
    for kind in ("node", "attribute", "by"):
        known, current = get_pseudonyms(first, kind), get_pseudonyms(second, kind)
        assert sum(known.get(original) == pseudonym for original, pseudonym in current.items()) == 60
        numbers = [
            int(pseudonym.split("-")[1]) for original, pseudonym in sorted(current.items()) if original not in known
        ]
        assert sorted(numbers) == list(range(91, 131)) != numbers
    assert second.nodes["node"].to_list() == sorted(get_pseudonyms(second).values())
    assert tf.inspect(build_ring(range(90)), anonymize=True, key=path).key.equals(
        first.key.filter(pl.col("kind") != "by")
    )
    assert path.stat().st_mode & 0o777 == 0o600 and list(tmp_path.iterdir()) == [path]


def test_key_round_trips_formulas_and_special_characters(tmp_path):
    path = tmp_path / "key.csv"
    events = build_ring(
        ["=1+1", "'=1+1", "''=1+1", "@ana", "-5", "'-5", "007", "7", "'t Hooft", 'a,"b', "x\ny", "Leão"]
    )
    first, second = (tf.inspect(events, anonymize=True, key=path) for _ in range(2))
    assert first.key.equals(second.key) and len(read_key_rows(path)) == first.key.height
    assert not any(row[2].startswith(("=", "@")) for row in read_key_rows(path))


def test_key_of_earlier_version_is_accepted(tmp_path):
    rows = "node,anon-1,'@bo,Bo\nnode,anon-2,ana,\nformer node,former-1,di,\ninput,input-1,old.csv,\n"
    path = tmp_path / "key.csv"
    path.write_bytes(f"\ufeff{HEADER}{rows}".replace("\n", "\r\n").encode())
    old_rows = read_key_rows(path)
    results = tf.inspect(build_ring(["ana", "@bo", "cy"]), anonymize=True, key=path)
    assert get_pseudonyms(results) == {"@bo": "anon-1", "ana": "anon-2", "cy": "anon-3"}
    assert set(old_rows) < set(read_key_rows(path))


@pytest.mark.parametrize(
    "rows",
    [
        b"node,anon-1,ana,\nnode,anon-2,b",
        b"node,anon-1,ana,\nnode,anon-01,bo,\n",
        b"node,anon-1,ana,\nnode,anon-2,ana,\n",
        b"node,anon-1,,\n",
        b"node,topic-1,ana,\n",
        b"node,,ana,\n",
        b'node,anon-1,ana,"Ana\nnode,anon-2,bo,\n',
        b"node,anon-1,Le\xe3o,\n",
    ],
)
def test_damaged_key_is_rejected_before_reading(tmp_path, cli, rows):
    path = tmp_path / "key.csv"
    path.write_bytes(HEADER.encode() + rows)
    with pytest.raises(tf.TieframeError, match="the key is damaged"):
        tf.read(tmp_path / "absent.csv", anonymize=True, key=path)
    error = cli("roles", tmp_path / "absent.csv", "--anonymize", "--key", path, "-o", tmp_path / "out").stderr
    assert "the key is damaged" in error and len(error.splitlines()) == 1
    assert path.read_bytes() == HEADER.encode() + rows


def test_save_key_extends_same_key_and_rejects_conflict(tmp_path):
    network = tf.read(build_ring(range(40)))
    path = tf.roles(network, anonymize=True, by="team").save_key(tmp_path / "key.csv")
    content = path.read_bytes()
    tf.inspect(network, anonymize=True).save_key(path)
    with pytest.raises(tf.TieframeError, match="conflicts with these results"):
        tf.inspect(build_ring(range(40)), anonymize=True).save_key(path)
    assert path.read_bytes() == content


def test_key_takes_precedence_over_pseudonyms_in_memory(tmp_path):
    path = tmp_path / "key.csv"
    expected = tf.roles(build_ring(range(40)), anonymize=True, key=path)
    results = tf.roles(tf.roles(build_ring(range(40)), anonymize=True), key=path)
    assert results.key.equals(expected.key) and results.events.equals(expected.events)
    assert tf.inspect(results).key.equals(expected.key)


def test_concurrent_runs_keep_all_entries(tmp_path):
    path = tmp_path / "key.csv"
    networks = [tf.read(build_ring(range(start, start + 20))) for start in (0, 10, 20)]
    with ThreadPoolExecutor() as executor:
        keys = list(executor.map(lambda network: tf.inspect(network, anonymize=True, key=path).key, networks))
    assert set(read_key_rows(path)) == set(pl.concat(keys).fill_null("").rows())


def test_key_in_input_directory_is_not_read_as_input(tmp_path):
    write_file(tmp_path, "log.csv", "source,target,year\nana,bo,2001\nana,cy,2002\n")
    first, second = (tf.read(tmp_path, anonymize=True, key=tmp_path / "key.csv") for _ in range(2))
    assert first.interactions.equals(second.interactions)


def test_key_is_written_before_results(tmp_path, cli, monkeypatch):
    def run_week(week):
        log = write_file(tmp_path, f"week{week}.csv", f"source,target,year\nana,bo,2001\nana,new{week},2002\n")
        return cli("strength", log, "--anonymize", "--key", path, "-o", tmp_path / "out")

    def fail_save(*_):
        raise tf.TieframeError("simulated failure")

    path = tmp_path / "key.csv"
    with monkeypatch.context() as patch:
        patch.setattr(Results, "save", fail_save)
        assert "simulated failure" in run_week(1).stderr
    assert run_week(2).exit_code == 0
    originals = {row[1]: row[2] for row in read_key_rows(path)}
    assert set(originals.values()) == {"ana", "bo", "new1", "new2", "week1.csv", "week2.csv"}
    assert originals[tf.open(tmp_path / "out").run["inputs"][0]["name"]] == "week2.csv"
