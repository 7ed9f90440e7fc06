"""The executor that runs all sharded work, in local threads or on a Dask cluster."""

import logging
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from tieframe.core.errors import OptionError, ResourceError, format_first_line
from tieframe.runtime import memory, session, subprocess_pool
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.progress import track_iterable

logger = logging.getLogger(__name__)

InputsT = TypeVar("InputsT")
ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

_PENDING_ITEMS_PER_THREAD = 8
"""Results are yielded in order, so the queue must be long enough that one slow item does not idle the other threads."""
_SCHEDULER_TIMEOUT_SECONDS = 10


def map_shards(
    limits: ResourceLimits,
    task: Callable[[InputsT, ItemT], ResultT],
    inputs: InputsT,
    shards: Sequence[ItemT],
    *,
    task_bytes: int = 0,
) -> Iterator[ResultT]:
    """Return an iterator over `task(inputs, shard)` for each shard, in order, computed in parallel.

    Args:
        limits: Selects the cluster in `limits.scheduler`, or else up to `limits.thread_count` local threads.
        task: A pure function. For a cluster it must be picklable.
        inputs: The data that all tasks share, including any random seed.
        shards: The argument that differs between tasks.
        task_bytes: The peak memory of one task. Fewer threads are used if the available memory requires it.
    """
    if limits.scheduler is not None:
        logger.debug("Running %d shards on the Dask cluster", len(shards))
        results = _map_on_cluster(limits, task, inputs, shards)
    else:
        thread_count = min(limits.thread_count, len(shards))
        if thread_count > 1 and task_bytes:
            thread_count = min(thread_count, memory.get_available_memory(limits) // task_bytes)
        logger.debug("Running %d shards in %d local threads", len(shards), max(thread_count, 1))
        results = map_in_threads(lambda shard: task(inputs, shard), shards, thread_count)
    return track_iterable(results, len(shards))


def map_in_threads(
    function: Callable[[ItemT], ResultT], items: Iterable[ItemT], thread_count: int
) -> Iterator[ResultT]:
    """Yield `function(item)` for each item, in order, with a bounded number of pending results.

    Threads suffice because NumPy, Polars and DuckDB release the GIL. With a `thread_count` of 1 or less, the calling
    thread does the work.
    """
    if thread_count <= 1:
        yield from map(function, items)
        return
    # The items of an iterator take memory once they are read, so it gets a shorter queue.
    max_pending = _PENDING_ITEMS_PER_THREAD * thread_count if isinstance(items, Sequence) else thread_count
    pool = ThreadPoolExecutor(thread_count, thread_name_prefix="tieframe")
    pending: deque[Future[ResultT]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > max_pending:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except KeyboardInterrupt:
        pool.shutdown(wait=False, cancel_futures=True)
        interrupt_running_work()
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def interrupt_running_work() -> None:
    """Abort all DuckDB queries and worker processes, so that the threads that wait for them end."""
    session.interrupt_all_sessions()
    subprocess_pool.kill_all_workers()


def prefetch_items(items: Iterator[ItemT]) -> Iterator[ItemT]:
    """Yield `items`, while a background thread computes the next one. No item may be None."""
    with ThreadPoolExecutor(1, thread_name_prefix="tieframe") as pool:
        next_item = pool.submit(next, items, None)
        while (item := next_item.result()) is not None:
            next_item = pool.submit(next, items, None)
            yield item


def _map_on_cluster(
    limits: ResourceLimits, task: Callable[[InputsT, ItemT], ResultT], inputs: InputsT, shards: Sequence[ItemT]
) -> Iterator[ResultT]:
    """Yield `task(inputs, shard)` for each shard, in order, computed by the workers of `limits.scheduler`."""
    # `inputs` is passed in a shared file instead of worker memory, so Dask can rerun the tasks of a lost worker.
    inputs_path = limits.allocate_scratch_path(".pickle")
    with ExitStack() as stack:
        client = _connect_dask_client(limits.scheduler, stack)
        stack.callback(inputs_path.unlink, missing_ok=True)
        with inputs_path.open("wb") as file:
            pickle.dump(inputs, file, pickle.HIGHEST_PROTOCOL)
        futures = deque(client.submit(_run_task_from_file, task, inputs_path, shard, pure=False) for shard in shards)
        stack.callback(lambda: client.cancel(list(futures)))
        while futures:
            yield futures.popleft().result()


def _connect_dask_client(scheduler: Any, stack: ExitStack) -> Any:
    """Return `scheduler` if it is a Dask client, or else a client for that address, which `stack` closes."""
    if hasattr(scheduler, "submit"):
        return scheduler
    try:
        from distributed import Client
    except ImportError as error:
        raise OptionError('--scheduler needs Dask. In the checkout, run pip install ".[dask]".') from error
    try:
        client = Client(scheduler, timeout=_SCHEDULER_TIMEOUT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        return stack.enter_context(client)
    except (OSError, ValueError) as error:
        raise ResourceError(
            f"no Dask scheduler responds at {scheduler} ({format_first_line(error)}). Check the --scheduler address."
        ) from error


@lru_cache(maxsize=1)
def _load_task_inputs(inputs_path: Path) -> Any:
    """Unpickle the shared inputs on a cluster worker, which caches them for its further shards."""
    if not inputs_path.exists():
        raise ResourceError(
            f"a worker cannot access {inputs_path.parent}. Pass --scratch with a directory that the cluster shares."
        )
    with inputs_path.open("rb") as file:
        return pickle.load(file)


def _run_task_from_file(task: Callable[[Any, ItemT], ResultT], inputs_path: Path, shard: ItemT) -> ResultT:
    """Run `task` on a cluster worker, with the inputs that are pickled at `inputs_path`."""
    return task(_load_task_inputs(inputs_path), shard)
