"""A background thread for work whose result is needed later. It uses the cores that the main thread leaves idle."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Protocol, TypeVar

from tieframe.model.network import Network
from tieframe.runtime.executor import interrupt_running_work

logger = logging.getLogger(__name__)

ResultT = TypeVar("ResultT")

# Two concurrent threads need a memory limit of _MIN_MEMORY_BYTES + _BYTES_PER_INTERACTION * interactions.
_MIN_MEMORY_BYTES = 4_000_000_000
_BYTES_PER_INTERACTION = 4000


class BackgroundExecutor(Protocol):
    """The function that submits tasks to the background thread."""

    def __call__(self, task: Callable[[], ResultT], /) -> Callable[[], ResultT]:
        """Submit `task`, and return a function that blocks until it can return the result."""


@contextmanager
def create_background_executor(network: Network, *, enabled: bool = True) -> Iterator[BackgroundExecutor]:
    """Yield an executor with one background thread. Tasks that have not started are canceled when the block ends.

    If `enabled` is false, a cluster is in use, or `network.limits` has too few threads or too little memory, a task
    instead runs in the calling thread when its result is requested.
    """
    limits = network.limits
    required_bytes = _MIN_MEMORY_BYTES + _BYTES_PER_INTERACTION * network.counts["interactions"]
    has_resources = limits.thread_count > 1 and limits.scheduler is None and limits.memory_bytes >= required_bytes
    uses_thread = enabled and has_resources
    logger.debug("Background tasks run %s", "in a second thread" if uses_thread else "in the calling thread")
    pool = ThreadPoolExecutor(1, thread_name_prefix="tieframe")

    def submit_task(task: Callable[[], ResultT]) -> Callable[[], ResultT]:
        """Implement `BackgroundExecutor`."""
        if not uses_thread:
            return task
        _ = network.encoded_meetings  # Fill the cached property first, or both threads would compute it.
        return pool.submit(task).result

    try:
        yield submit_task
    except KeyboardInterrupt:
        interrupt_running_work()
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
