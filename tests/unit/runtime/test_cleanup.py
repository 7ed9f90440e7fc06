import subprocess
import sys

from tests.support.helpers import TIMEOUT_SECONDS

CLEANUP_SCRIPT = """
import os
from tieframe.runtime.cleanup import CleanupPhase, register_cleanup, run_cleanup_callbacks
register_cleanup(CleanupPhase.FILES, lambda: print("files", flush=True))
register_cleanup(CleanupPhase.SUBPROCESSES, lambda: print("subprocesses", flush=True))
run_cleanup_callbacks()
os._exit(0)
"""


def test_cleanup_callbacks_run_in_phase_order():
    output = subprocess.check_output([sys.executable, "-c", CLEANUP_SCRIPT], text=True, timeout=TIMEOUT_SECONDS)
    assert output.split() == ["subprocesses", "files"]
