import os
import subprocess
import sys
import time

import pytest

from tests.support.helpers import TIMEOUT_SECONDS
from tieframe.runtime import subprocess_pool

# The worker receives SIGALRM every millisecond, so that a signal is certain to interrupt a response.
LARGE_RESPONSES_SCRIPT = """
import signal
from tieframe.runtime import subprocess_pool
subprocess_pool.run_in_subprocess(signal.setitimer, signal.ITIMER_REAL, 0.001, 0.001)
for _ in range(100):
    assert subprocess_pool.run_in_subprocess(bytes, 4_000_000) == bytes(4_000_000)
"""


@pytest.mark.skipif(os.name != "posix", reason="requires setitimer")
def test_subprocess_large_response_is_complete_with_unbuffered_output():
    environment = {**os.environ, "PYTHONUNBUFFERED": "1"}
    subprocess.run([sys.executable, "-c", LARGE_RESPONSES_SCRIPT], env=environment, check=True, timeout=TIMEOUT_SECONDS)


def test_subprocess_stdout_does_not_corrupt_response():
    assert subprocess_pool.run_in_subprocess(os.write, 1, b"noise") == 5


@pytest.mark.parametrize(
    ("call", "timeout_seconds", "expected_message"),
    [
        ((time.sleep, 1e6), 0.01, "time limit of 0.01 s"),
        ((os._exit, 1), None, "died"),
        ((int, "x"), 1e30, "ValueError"),
    ],
)
def test_subprocess_failure_is_reported_and_pool_recovers(call, timeout_seconds, expected_message):
    with pytest.raises(subprocess_pool.WorkerProcessError, match=expected_message):
        subprocess_pool.run_in_subprocess(*call, timeout_seconds=timeout_seconds)
    assert subprocess_pool.run_in_subprocess(abs, -1) == 1
