"""Tracks the running tasks and their progress for a display to poll, and records their durations."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

logger = logging.getLogger(__name__)

ItemT = TypeVar("ItemT")

_MIN_ESTIMATION_SECONDS = 1
"""A shorter elapsed time is too noisy to extrapolate the remaining time from."""


@dataclass(eq=False)
class ProgressTask:
    """A running unit of work. `str()` gives its entry in the progress line."""

    name: str
    detail: str = ""
    get_fraction_done: Callable[[], float] = lambda: 0.0
    """Returns the completed fraction of the work, from 0 to 1."""
    start_time: float = field(default_factory=time.perf_counter)
    thread_id: int = field(default_factory=threading.get_ident)
    is_stage: bool = False
    """A stage displays no percentage. Its progress counts towards that of its parent task."""
    first_stage_start_time: float | None = None
    """Work before the first stage has no weight, so the rate of progress is measured from this time."""

    def __str__(self) -> str:
        start_time = self.start_time if self.first_stage_start_time is None else self.first_stage_start_time
        fraction = 0 if self.is_stage else self.get_fraction_done()
        elapsed_seconds = time.perf_counter() - start_time
        estimate = ""
        if 0 < fraction < 1 and elapsed_seconds > _MIN_ESTIMATION_SECONDS:
            remaining_seconds = elapsed_seconds / fraction - elapsed_seconds
            estimate = f"({fraction:.0%}, about {format_duration(remaining_seconds)} left)"
        return " ".join(filter(None, (self.name, self.detail, estimate)))


_active_tasks: list[ProgressTask] = []


def format_duration(seconds: float) -> str:
    """Format a duration in seconds, minutes or hours, as at least one second.

    >>> format_duration(0.2), format_duration(95), format_duration(400), format_duration(9000)
    ('1 s', '95 s', '7 min', '2.5 h')
    """
    if seconds < 2 * 60:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 2 * 3600:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


@contextmanager
def track_task(name: str, timings: dict[str, float] | None = None) -> Iterator[ProgressTask]:
    """Register the block as a running task, and log its start and duration unless `name` is empty.

    Args:
        name: The label in the progress line and the log.
        timings: If passed, the duration in seconds is added to `timings[name]`.
    """
    task = ProgressTask(name)
    if name:
        logger.debug("%s: started", name)
    _active_tasks.append(task)
    try:
        yield task
    finally:
        _active_tasks.remove(task)
        elapsed_seconds = time.perf_counter() - task.start_time
        if timings is not None:
            timings[name] = round(timings.get(name, 0) + elapsed_seconds, 4)
        if name:
            logger.info("%s: %.3f s", name, elapsed_seconds)


def _get_current_task() -> ProgressTask:
    """Return the innermost task of the calling thread, or an unregistered placeholder if it has none."""
    thread_id = threading.get_ident()
    return next((task for task in _active_tasks[::-1] if task.thread_id == thread_id), ProgressTask(""))


@contextmanager
def track_stage(name: str, weight: float) -> Iterator[None]:
    """Register the block as a stage of the current task. `weight` is its typical fraction of that task's duration."""
    parent = _get_current_task()
    initial_fraction = parent.get_fraction_done()
    with track_task(name) as stage:
        if parent.first_stage_start_time is None:
            parent.first_stage_start_time = time.perf_counter()
        stage.is_stage = True
        parent.get_fraction_done = lambda: min(initial_fraction + weight * stage.get_fraction_done(), 1)
        yield
        stage.get_fraction_done = lambda: 1


def track_iterable(
    items: Iterable[ItemT], total_size: int, get_size: Callable[[ItemT], int] = lambda item: 1
) -> Iterator[ItemT]:
    """Yield `items`, and report their cumulative size as a fraction of `total_size`.

    An item counts as completed when the next one is requested.
    """
    completed_size = 0
    parent = _get_current_task()
    with track_task("") as task:
        task.get_fraction_done = lambda: completed_size / max(total_size, 1)
        if parent.is_stage and not parent.get_fraction_done():
            parent.get_fraction_done = task.get_fraction_done
        for item in items:
            item_size = get_size(item)
            yield item
            completed_size += item_size
            task.detail = f"{completed_size:,} of {total_size:,}"


def format_progress() -> str:
    """Format the nested tasks of each thread on one line. A thread whose outermost task is unnamed is omitted."""
    tasks_by_thread: dict[int, list[ProgressTask]] = {}
    for task in list(_active_tasks):
        tasks_by_thread.setdefault(task.thread_id, []).append(task)
    return "; ".join(": ".join(filter(None, map(str, tasks))) for tasks in tasks_by_thread.values() if tasks[0].name)
