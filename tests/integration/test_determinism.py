"""Results depend on the seed, and not on row order, thread count, memory limit or cluster."""

import gc

import polars as pl
import pytest
from distributed import Client, LocalCluster
from distributed.diagnostics.plugin import SchedulerPlugin

import tieframe as tf
from tests.support.helpers import FAST_OPTIONS, FAST_STUDY_OPTIONS, assert_same_tables
from tieframe import api
from tieframe.data import generators
from tieframe.runtime import scratch

PAPERS = generators.generate_coauthorship(150, 500, 5).events
OPTIONS = {**FAST_STUDY_OPTIONS, "by": "venue", "truth_from": "venue", "sources": 60, "shuffles": 1, "history": True}


@pytest.fixture(scope="module")
def local_results():
    return tf.run(tf.read(PAPERS), threads=2, **OPTIONS)


def shuffle_rows(table):
    return table.sample(fraction=1, shuffle=True, seed=1)


def test_run_is_independent_of_row_order_and_threads(local_results):
    table = shuffle_rows(PAPERS).with_columns(pl.col("authors").list.reverse())
    assert_same_tables(tf.run(tf.read(table, threads=1), **OPTIONS), local_results)


@pytest.mark.parametrize("null", ["recast", "events"])
def test_denoise_calibration_is_independent_of_stay_order(null):
    stays = generators.generate_campus_stays(40, 10).events
    assert_same_tables(*(tf.denoise(tf.read(table), replicas=3, null=null) for table in (stays, shuffle_rows(stays))))


def test_spilling_preserves_results_and_removes_files(tmp_path):
    posts = generators.generate_qa_posts(6000, 120_000, 50, 20).events
    posts = posts.with_columns(pl.col("time").dt.date(), note=pl.col("source").cast(pl.String).str.pad_end(250, "."))
    spilled_network = tf.read(shuffle_rows(posts), memory_limit="200MB", scratch=tmp_path)
    assert spilled_network.event_log.spill_paths
    in_memory_network = tf.read(posts)
    assert_same_tables(tf.roles(spilled_network), tf.roles(in_memory_network))
    assert_same_tables(tf.ties(spilled_network, replicas=1), tf.ties(in_memory_network, replicas=1))
    del spilled_network
    gc.collect()
    assert not list(tmp_path.rglob("*.parquet"))


def test_scratch_cleanup_removes_only_stale_directories(tmp_path):
    active_directory = scratch.allocate_path(tmp_path).parent
    stale_directory = tmp_path / ".tieframe-scratch-dead"
    stale_directory.mkdir()
    (stale_directory / "claimed").touch()
    scratch._remove_stale_directories(tmp_path)
    assert active_directory.exists() and not stale_directory.exists()


class WorkerRemovalPlugin(SchedulerPlugin):
    """Removes a worker, with the results that it holds, when it finishes the cluster's eighth task."""

    def __init__(self, scheduler):
        self.scheduler = scheduler
        self.finished_task_count = 0

    def transition(self, key, start, finish, *arguments, worker=None, **details):
        if finish != "memory":
            return
        self.finished_task_count += 1
        if self.finished_task_count == 8:
            self.scheduler.loop.add_callback(self.scheduler.remove_worker, worker, stimulus_id="lost")


def test_cluster_matches_local_results_after_worker_loss(local_results, tmp_path):
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(local_directory=tmp_path / "dask", silence_logs=50, **settings) as cluster,
        Client(cluster) as client,
    ):
        network = tf.read(PAPERS, scratch=tmp_path / "shared")
        assert tf.ties(network, scheduler=cluster.scheduler_address, **FAST_OPTIONS).ties.equals(local_results.ties)
        initial_workers = set(cluster.scheduler.workers)
        plugin = WorkerRemovalPlugin(cluster.scheduler)
        cluster.scheduler.add_plugin(plugin)
        assert_same_tables(tf.run(network, scheduler=client, **OPTIONS), local_results)
        assert [method.name for method in local_results.executed_methods] == [
            method.name for method in api.METHODS if method.is_in_default_run and not method.check_run_cost(network)
        ]
        assert_same_tables(tf.forecast(network, scheduler=client), tf.forecast(tf.read(PAPERS)))
        # A standalone `expertise` call submits a task that `run` does not.
        assert_same_tables(tf.expertise(network, scheduler=client), tf.expertise(tf.read(PAPERS)))
        assert plugin.finished_task_count > 50 and not initial_workers <= set(cluster.scheduler.workers)
