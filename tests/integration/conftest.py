"""The HTML reports of the shared runs."""

import pytest

from tieframe.pipelines.report import report


@pytest.fixture(scope="session")
def demo_page(demo_run):
    return report(demo_run.directory)


@pytest.fixture(scope="session")
def full_page(full_run):
    return report(full_run.directory)
