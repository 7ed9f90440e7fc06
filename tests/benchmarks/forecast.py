"""`forecast` in its backtests on real logs, and its cost against `strength`."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

import tieframe as tf
from tests.benchmarks.strength import MATHOVERFLOW_PATH, generate_hub_contacts, get_backtest_loaders
from tests.benchmarks.timing import BenchmarkReport
from tests.support.helpers import DATA_DIRECTORY
from tests.support.real_datasets import load_dblp_sig


def get_loaders():
    """Return a loader per log. The venues of dblp had no part in the tuning of the model."""
    venues = {
        f"dblp {name.upper()}": partial(tf.read, DATA_DIRECTORY / f"dblp-large/{name}.bib.gz")
        for name in ("cvpr", "icde", "www")
    }
    return (
        get_backtest_loaders() | {"AI Stack Exchange": partial(tf.read, DATA_DIRECTORY / "stackexchange/ai")} | venues
    )


def format_metric(results, task, metric, *scores):
    backtest = results.forecast_backtest.filter(task=task)
    values = (backtest.filter(score=score)[metric].item() for score in scores)
    return " / ".join("-" if value is None else f"{value:.3g}" for value in values)


def format_calibration(results, task):
    """Return the model's mean probability in the backtest, and the share that came true."""
    if "forecast_calibration" not in results or (bins := results.forecast_calibration.filter(task=task)).is_empty():
        return "-"
    return " / ".join(f"{np.average(bins[name], weights=bins['examples']):.2g}" for name in ("predicted", "observed"))


def build_quality_cells(results):
    return (
        format_metric(results, "new_partners", "recall_at_10", "model", "adamic_adar"),
        format_metric(results, "new_partners", "average_precision", "model", "adamic_adar"),
        format_calibration(results, "new_partners"),
        format_metric(results, "inactivity", "auc", "model", "recent_activity"),
        format_calibration(results, "inactivity"),
    )


def measure_quality(report: BenchmarkReport):
    report.print_header(
        "backtests of forecast",
        "log",
        "recall at 10: model / Adamic-Adar",
        "average precision",
        "predicted / observed",
        "inactivity AUC: model / recent activity",
        "predicted / observed",
    )
    for name, load_network in get_loaders().items():
        if report.is_selected(f"quality {name}"):
            report.print_row(name, *build_quality_cells(tf.forecast(load_network())))


def measure_cpu_seconds(method, network, table_name):
    """Return the CPU time of `method` on a copy of `network` that has no cached tables."""
    start = time.process_time()
    method(replace(network), threads=1)[table_name]
    return time.process_time() - start


def measure_speed(report: BenchmarkReport, seed: int):
    loaders = {"a hub": lambda: tf.read(generate_hub_contacts(seed), snapshot="day")}
    if DATA_DIRECTORY.exists():
        loaders |= {"dblp SIG": load_dblp_sig, "MathOverflow": lambda: tf.read(MATHOVERFLOW_PATH)}
    report.print_header("cost beside strength", "input", "forecast: CPU s", "strength: CPU s", "ratio")
    for name, load_network in loaders.items():
        if report.is_selected(f"speed {name}"):
            network = load_network()
            forecast_seconds = measure_cpu_seconds(tf.forecast, network, "tie_forecast")
            strength_seconds = measure_cpu_seconds(tf.strength, network, "tie_strength")
            report.print_row(name, forecast_seconds, strength_seconds, forecast_seconds / strength_seconds)


def run_forecast_benchmark(report: BenchmarkReport, seed: int):
    if DATA_DIRECTORY.exists() and not report.case_filter.startswith("speed"):
        measure_quality(report)
    if not report.case_filter.startswith("quality"):
        measure_speed(report, seed)
