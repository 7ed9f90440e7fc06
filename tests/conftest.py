"""Test configuration, and the fixtures that several test modules share."""

import gc
import os

# The engine's worker processes have one thread in these libraries. Tests call the same kernels in two processes at
# once, where further threads spin on the cores that the other process needs. The variables are read at import.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import polars as pl
import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

import tieframe as tf
from tests.support.helpers import (
    DATA_DIRECTORY,
    FAST_STUDY_OPTIONS,
    INJECTION_STRINGS,
    REPOSITORY_ROOT,
    TIMEOUT_SECONDS,
)
from tieframe.data import generators, sample
from tieframe.pipelines.cli import app

os.environ["XDG_CACHE_HOME"] = str(REPOSITORY_ROOT / ".pytest_cache")
settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


def pytest_collection_finish():
    """Freeze the imported libraries, which the garbage collector would otherwise traverse in every full collection."""
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_runtest_setup(item):
    if item.get_closest_marker("realdata") and not DATA_DIRECTORY.exists():
        pytest.skip("the real data sets are absent (set TIEFRAME_DATA)")


@pytest.fixture(scope="session")
def papers():
    return tf.read(sample("papers"))


@pytest.fixture(scope="session")
def full_run(tmp_path_factory):
    """Saved results with every table. The most active authors have injection strings as names."""
    dataset = generators.generate_coauthorship(120, 400, 4)
    replacements = dict(zip(dataset.truth["node"], INJECTION_STRINGS, strict=False))
    events = dataset.events.with_columns(pl.col("authors").list.eval(pl.element().replace(replacements)))
    truth = dataset.truth.with_columns(pl.col("node").replace(replacements))
    results = tf.run(tf.read(events), by="venue", truth=truth, shuffles=1, **FAST_STUDY_OPTIONS)
    return results.save(tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    results = tf.run(tf.read(sample("demo")), replicas=10, shuffles=0)
    return results.save(tmp_path_factory.mktemp("demo"))


@pytest.fixture(scope="session")
def example_files(tmp_path_factory):
    """A directory with the input files that the examples in the docs name."""
    # Imported late: it imports test modules, which need the Hypothesis profile above.
    from tests.support.doc_examples import write_example_files

    return write_example_files(tmp_path_factory.mktemp("examples"))


@pytest.fixture
def few_replicas(monkeypatch):
    """Cap the automatic replica count for smoke tests. A tiny network would get 200 replicas per null model."""
    monkeypatch.setattr("tieframe.methods.shared.null_models.MAX_AUTO_REPLICAS", 5)


@pytest.fixture
def cli(monkeypatch):
    """A function that runs the command line in this process, without progress lines."""
    monkeypatch.setattr("tieframe.pipelines.cli.process.LOG_INTERVAL_SECONDS", TIMEOUT_SECONDS)

    def invoke_cli(*arguments, **options):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)

    return invoke_cli
