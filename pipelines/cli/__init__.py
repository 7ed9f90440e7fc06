"""The `tieframe` command. Polars, NumPy and DuckDB are not imported until a command runs."""

import atexit
import gc

from tieframe.pipelines.cli.commands import app
from tieframe.pipelines.cli.process import run_interruptibly

__all__ = ["app", "main"]

_GC_ALLOCATION_THRESHOLD = 200_000
"""Nearly all Python objects belong to imported libraries and stay alive, so frequent collections only cost time."""


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    gc.set_threshold(_GC_ALLOCATION_THRESHOLD)
    atexit.register(gc.freeze)
    run_interruptibly(lambda: app(prog_name="tieframe"))
