"""The threads, memory, scratch directory and cluster that a computation may use."""

import os
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import duckdb

from tieframe.core.command_options import ResourceOptions
from tieframe.core.errors import OptionError, quote_value
from tieframe.core.paths import expand_user_path
from tieframe.runtime import scratch

MIN_MEMORY_BYTES = 200_000_000
MAX_MEMORY_BYTES = 10**15
BASELINE_MEMORY_BYTES = 400_000_000
"""The resident memory of Python and the libraries before any data is loaded."""

_LOW_LIMIT_DATA_BYTES = 600_000_000
"""Up to this size, the memory for data is not reduced by the baseline, which would leave too little to work with."""
_BATCHES_PER_MEMORY_LIMIT = 64
"""Parsing multiplies the size of a batch, and several batches are in progress at once."""
_MAX_BATCH_BYTES = 32 << 20
_MEMORY_BYTES_PER_BATCH_ROW = 4000
"""The data memory for each row of a batch, so that a batch and its intermediate results are a small fraction of it."""
_MAX_BATCH_ROWS = 1 << 21
_SPILL_THRESHOLD_DIVISOR = 8
_MAX_SPILL_THRESHOLD_BYTES = 600_000_000
"""Spilling is cheap, so buffers get only a small fraction of the data memory, and never more than this."""


def parse_byte_size(size: Any) -> int:
    """Return the number of bytes in `size`, which is a number or a text such as "2GB" or "512 MiB"."""
    match = re.fullmatch(r"\s*(\d{1,30}(?:\.\d+)?)\s*(?:([kmgt])(i)?)?(?:b|bytes)?\s*", str(size), re.IGNORECASE)
    if not match:
        raise OptionError(f"--memory-limit is a size, for example 2GB or 500MB, not {quote_value(size)}.")
    number, prefix, binary_marker = match.groups()
    base = 1024 if binary_marker else 1000
    exponent = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(float(number) * float(base**exponent))


@cache
def _detect_system_resources() -> tuple[int, int]:
    """Return DuckDB's default thread count and memory limit in bytes, which respect containers and SLURM jobs."""
    with duckdb.connect() as connection:
        settings = connection.sql("SELECT current_setting('threads'), current_setting('memory_limit')")
        [(thread_count, memory_limit)] = settings.fetchall()
    return int(thread_count or os.cpu_count() or 1), parse_byte_size(memory_limit)


@dataclass(frozen=True)
class ResourceLimits:
    """The resources that a computation may use. They affect its speed, but never its results."""

    thread_count: int
    memory_bytes: int
    scratch_directory: Path | None = None
    """The parent directory of spill files. None selects the system's temporary directory."""
    scheduler: Any = None
    """A Dask client or scheduler address. None selects local threads."""

    @staticmethod
    def from_system() -> "ResourceLimits":
        """Return the default limits of this machine."""
        return ResourceLimits(*_detect_system_resources())

    def with_options(self, options: ResourceOptions) -> "ResourceLimits":
        """Return a copy in which the values that are set in `options` take precedence."""
        memory_bytes = self.memory_bytes if options.memory_limit is None else parse_byte_size(options.memory_limit)
        if not MIN_MEMORY_BYTES <= memory_bytes <= MAX_MEMORY_BYTES:
            raise OptionError(f"--memory-limit must be from 200MB to 1000TB, not {quote_value(options.memory_limit)}.")
        scheduler = options.scheduler or self.scheduler
        scratch_directory = expand_user_path(options.scratch) if options.scratch else self.scratch_directory
        if scheduler and scratch_directory is None:
            # The nodes of a cluster rarely share the temporary directory, and nearly always the working directory.
            scratch_directory = Path.cwd()
        return ResourceLimits(options.threads or self.thread_count, memory_bytes, scratch_directory, scheduler)

    def to_task_limits(self) -> "ResourceLimits":
        """Return the limits to pass to a task: without the scheduler, so that it submits no nested cluster work."""
        return replace(self, scheduler=None)

    def allocate_scratch_path(self, suffix: str = "") -> Path:
        """Return an unused path for a temporary file, which is removed at exit at the latest."""
        return scratch.allocate_path(self.scratch_directory, suffix)

    @property
    def data_memory_bytes(self) -> int:
        """The limit minus the baseline. Under a very low limit, the baseline is used in addition to the limit."""
        return max(self.memory_bytes - BASELINE_MEMORY_BYTES, min(self.memory_bytes, _LOW_LIMIT_DATA_BYTES))

    @property
    def batch_bytes(self) -> int:
        """The size of one batch of input."""
        return min(self.memory_bytes // _BATCHES_PER_MEMORY_LIMIT, _MAX_BATCH_BYTES)

    @property
    def spill_threshold_bytes(self) -> int:
        """The total size that all `SpillBuffer` instances may hold in memory."""
        return min(self.data_memory_bytes // _SPILL_THRESHOLD_DIVISOR, _MAX_SPILL_THRESHOLD_BYTES)

    @property
    def batch_rows(self) -> int:
        """The number of rows in one batch of an intermediate table."""
        return min(self.data_memory_bytes // _MEMORY_BYTES_PER_BATCH_ROW, _MAX_BATCH_ROWS)
