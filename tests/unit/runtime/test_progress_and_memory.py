"""Progress tracking, logging, and enforcement of the memory limit."""

import logging
import re
import threading
from contextlib import contextmanager
from datetime import datetime

import polars as pl
import pytest

import tieframe as tf
from tieframe.data import generators
from tieframe.ingest import sources
from tieframe.ingest.batch import ReadContext
from tieframe.ingest.side_outputs import SideOutputCollector
from tieframe.methods import runner, strength
from tieframe.methods.shared.memory_estimate import check_memory_limit
from tieframe.model.options import ReadOptions
from tieframe.pipelines.cli import process
from tieframe.runtime import memory, progress
from tieframe.runtime.executor import map_shards
from tieframe.runtime.limits import ResourceLimits


def test_progress_shows_fraction_and_remaining_time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress.time, "perf_counter", lambda: now[0])
    with progress.track_task("ties"):
        items = progress.track_iterable(["a", "bcd"], 4, len)
        next(items)
        now[0] = progress._active_tasks[-1].start_time + 20
        next(items)
        assert progress.format_progress().endswith("ties: 1 of 4 (25%, about 60 s left)")
        assert not list(items) and progress.format_progress().endswith("ties")


def test_progress_stage_weights_sum_to_task_fraction(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(progress.time, "perf_counter", lambda: now[0])
    with progress.track_task("strength") as task:
        now[0] = task.start_time + 500  # Time before the first stage must not affect the estimated rate.
        with progress.track_stage("measures", 0.25):
            now[0] += 10
        with progress.track_stage("fit", 0.5), progress.track_stage("rows", 0.5):
            assert progress.format_progress().endswith("strength (25%, about 30 s left): fit: rows")
            fractions = [task.get_fraction_done() for _ in progress.track_iterable("ab", 2)]
        assert [*fractions, task.get_fraction_done()] == [0.25, 0.375, 0.75]


def test_progress_of_long_methods_ends_near_completion(monkeypatch):
    final_fractions = {}

    @contextmanager
    def record_final_fraction(name, timings):
        with progress.track_task(name, timings) as task:
            yield task
            final_fractions[name] = task.get_fraction_done()

    monkeypatch.setattr(runner, "track_task", record_final_fraction)
    network = tf.read(generators.generate_coauthorship(60, 300, 3).events)
    tf.run(network, p_rand=0.05, replicas=1, shuffles=1, skip="communities", studies=True)
    assert all(0.9 < final_fractions[name] <= 1 for name in ("roles", "strength", "evolution", "expertise", "validate"))


def test_progress_of_reading_increases_to_one(tmp_path):
    events = pl.DataFrame({"source": range(500), "target": range(1, 501), "year": 2000})
    events.write_csv(tmp_path / "a.csv")
    events.write_parquet(tmp_path / "b.parquet")
    context = ReadContext(ReadOptions(), ResourceLimits.from_system())
    collector = SideOutputCollector()
    input_sources = sources.discover_sources(tmp_path, context, collector.diagnostics)
    fractions = [
        input_sources.compute_fraction_read(),
        *(input_sources.compute_fraction_read() for _ in sources.iter_batches(input_sources, context, collector)),
        input_sources.compute_fraction_read(),
    ]
    assert fractions[0] == 0 < fractions[1] < fractions[-1] == 1


def test_progress_without_terminal_is_logged_by_cli_only(monkeypatch, capsys):
    tf.ties(tf.read(pl.DataFrame({"source": ["a"], "target": ["b"], "year": [2000]})))
    assert capsys.readouterr() == ("", "")
    polled = threading.Event()
    format_progress = progress.format_progress

    def format_and_notify():
        line = format_progress()
        polled.set()
        return line

    monkeypatch.setattr(process, "LOG_INTERVAL_SECONDS", 0.01)
    monkeypatch.setattr(progress, "format_progress", format_and_notify)
    with progress.track_task("ties"), process.command_context():
        polled.wait()
    assert re.fullmatch(r"(progress: \d+ s  .*ties\n)+", capsys.readouterr().err)


def test_track_task_logs_start_and_duration_of_named_tasks(caplog):
    with caplog.at_level(logging.DEBUG, progress.__name__), progress.track_task("ties"), progress.track_task(""):
        pass
    assert [record.levelname for record in caplog.records] == ["DEBUG", "INFO"]
    assert caplog.messages[0] == "ties: started"
    assert re.fullmatch(r"ties: \d+\.\d{3} s", caplog.messages[1])


def build_simultaneous_stays(node_count, start, end):
    return pl.DataFrame({"node": range(node_count), "place": "hall", "start": datetime(*start), "end": datetime(*end)})


def test_memory_limit_rejects_large_events_before_pair_expansion(monkeypatch):
    members = [list(range(first, first + 9999)) for first in (0, 5000)] + [[1, 2]]
    papers = pl.DataFrame({"members": members, "year": 2000})
    with monkeypatch.context() as patch:
        patch.setattr("tieframe.model.interactions.Session", None)  # Pair expansion would fail.
        with pytest.raises(tf.TieframeError, match=r"limit is 2.0 GB. .* 9,999 members. Pass --max-members"):
            tf.run(tf.read(papers, memory_limit="2GB"))
    assert tf.ties(tf.read(papers, memory_limit="2GB", max_members=100)).ties.height == 1


def test_memory_limit_rejects_distinct_ties_but_accepts_repeated_ones():
    def build_network(stride):
        members = [list(range(stride * index, stride * index + 200)) for index in range(100)]
        return tf.read(pl.DataFrame({"members": members, "year": 2000}), memory_limit="1GB")

    check_memory_limit(build_network(20), [strength.STRENGTH_METHOD])
    with pytest.raises(tf.TieframeError, match=r"1,990,000 interactions need 1.[34] GB"):
        check_memory_limit(build_network(200), [strength.STRENGTH_METHOD])


def test_memory_limit_rejects_many_overlaps_and_long_spans_during_read():
    with pytest.raises(tf.TieframeError, match=r"9,000 people. Pass --max-members"):
        tf.read(build_simultaneous_stays(9000, start=(2020, 1, 1), end=(2020, 1, 2)), memory_limit="2GB")
    with pytest.raises(tf.TieframeError, match=r"each minute .* Pass a longer --snapshot"):
        tf.read(
            build_simultaneous_stays(100, start=(2020, 1, 1), end=(2021, 1, 1)), memory_limit="2GB", snapshot="minute"
        )


def test_map_shards_limits_threads_to_available_memory(monkeypatch):
    def get_task_thread_ids(resident_bytes):
        monkeypatch.setattr(memory, "measure_resident_memory", lambda: resident_bytes)
        thread_ids = map_shards(
            ResourceLimits(2, 10**9), lambda *_: threading.get_ident(), None, range(4), task_bytes=2 * 10**8
        )
        return set(thread_ids)

    assert get_task_thread_ids(7 * 10**8) == {threading.get_ident()}
    assert threading.get_ident() not in get_task_thread_ids(10**8)
