"""The size of the HTML report, and its latency in Chromium."""

import time

from playwright.sync_api import sync_playwright

from tests.benchmarks.timing import BenchmarkReport, measure_cli
from tests.support.helpers import CHROMIUM_PATH, DATA_DIRECTORY
from tieframe.data import sample


def _measure_page_latencies(page, path, search_text):
    """Yield the seconds until the network plot, the search matches, and the view of the best match appear."""
    steps = (
        (lambda: page.goto(path.as_uri()), "#plot svg"),
        (lambda: page.fill("#search", search_text), "#suggestions a"),
        (lambda: page.press("#search", "Enter"), "#caption:has-text('partner')"),
    )
    for action, expected_selector in steps:
        start_time = time.perf_counter()
        action()
        page.wait_for_selector(expected_selector)
        yield time.perf_counter() - start_time


def run_report_benchmark(report: BenchmarkReport, seed: int):
    report.print_header("the report", "input", "MB", "s to write", "to open", "to search", "to show a person")
    # Each case is an input, and a name that many of its nodes have.
    cases = {"demo": (sample("demo"), "Amber")}
    if DATA_DIRECTORY.exists():
        cases["dblp SIG"] = (DATA_DIRECTORY / "dblp-acm-sig", "Michael")
    with report.create_temporary_directory() as directory, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM_PATH)
        for name, (input_path, search_text) in cases.items():
            measure_cli("run", input_path, "--skip", "report", "-o", directory)
            seconds = measure_cli("report", directory).seconds
            report_path = directory / "report.html"
            page = browser.new_context(offline=True).new_page()
            latencies = _measure_page_latencies(page, report_path, search_text)
            report.print_row(name, report_path.stat().st_size / 1e6, seconds, *latencies)
            page.close()
