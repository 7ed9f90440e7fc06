"""Enforcement of --memory-limit: measures usage, releases idle memory and rejects work that cannot fit."""

import ctypes
from contextlib import suppress

import psutil
import pyarrow as pa

from tieframe.core.errors import ResourceError
from tieframe.runtime import subprocess_pool
from tieframe.runtime.limits import BASELINE_MEMORY_BYTES, MIN_MEMORY_BYTES, ResourceLimits

MIN_ENFORCED_LIMIT_BYTES = 1_000_000_000
"""Work that needs less than this is never rejected. A lower limit only makes it spill sooner."""
_RELEASE_THRESHOLD_BEFORE_TASKS = 0.75
"""Higher than the default threshold, because the tasks may reuse the idle worker processes."""


def measure_resident_memory() -> int:
    """Return the resident bytes of this process and its worker processes."""
    total_bytes = 0
    for pid in (None, *subprocess_pool.get_worker_pids()):
        with suppress(psutil.Error):
            total_bytes += psutil.Process(pid).memory_info().rss
    return total_bytes


def get_available_memory(limits: ResourceLimits) -> int:
    """Return the bytes that the next tasks may use together, which is at most half of the limit.

    The value depends on the current usage, so it may determine the number of tasks, but never a result.
    """
    max_bytes = limits.memory_bytes // 2
    if limits.scheduler:
        return max_bytes
    release_memory(limits, usage_threshold=_RELEASE_THRESHOLD_BEFORE_TASKS)
    free_bytes = limits.memory_bytes - measure_resident_memory()
    # A third is reserved for the frames that the tasks return.
    return max(min(free_bytes * 2 // 3, max_bytes), MIN_MEMORY_BYTES // 2)


def release_memory(limits: ResourceLimits, usage_threshold: float = 0.5) -> None:
    """Stop idle workers and empty the allocators' pools, if usage exceeds `usage_threshold` times the limit."""
    if measure_resident_memory() > max(usage_threshold * limits.memory_bytes, BASELINE_MEMORY_BYTES):
        subprocess_pool.stop_idle_workers()
        pa.default_memory_pool().release_unused()
        with suppress(OSError, TypeError, AttributeError):  # Only the GNU C library has malloc_trim.
            ctypes.CDLL(None).malloc_trim(0)


def is_within_memory_limit(limits: ResourceLimits, data_bytes: int) -> bool:
    """Return whether `data_bytes` and the baseline together fit in the enforced limit."""
    return BASELINE_MEMORY_BYTES + data_bytes <= max(limits.memory_bytes, MIN_ENFORCED_LIMIT_BYTES)


def require_memory(limits: ResourceLimits, data_bytes: int, subject: str, hint: str) -> None:
    """Raise a `ResourceError` unless `data_bytes` fit in the memory limit.

    Args:
        limits: The limits to check against.
        data_bytes: The estimated peak, without the baseline.
        subject: A plural noun phrase that opens the message, for example "1,000 interactions".
        hint: The remedy, without a final period, for example "Pass --since".
    """
    if not is_within_memory_limit(limits, data_bytes):
        raise ResourceError(
            f"{subject} need {(BASELINE_MEMORY_BYTES + data_bytes) / 1e9:,.1f} GB or more, and the memory limit is "
            f"{limits.memory_bytes / 1e9:,.1f} GB. {hint}, or a higher --memory-limit."
        )
