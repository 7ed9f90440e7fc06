"""The registry of callbacks that release subprocesses and temporary files when the process ends.

A module registers its callback when it is imported. The signal handler of the CLI can therefore clean up without
importing anything, which could block on the import lock of the interrupted thread.
"""

import atexit
from collections.abc import Callable
from enum import Enum, auto


class CleanupPhase(Enum):
    """The kind of resource that a callback releases. After a signal, the phases run in this order."""

    SUBPROCESSES = auto()
    FILES = auto()


_callbacks: dict[CleanupPhase, list[Callable[[], None]]] = {phase: [] for phase in CleanupPhase}


def register_cleanup(phase: CleanupPhase, callback: Callable[[], None]) -> None:
    """Register `callback` to run at a normal exit, and in `run_cleanup_callbacks`."""
    _callbacks[phase].append(callback)
    atexit.register(callback)


def run_cleanup_callbacks() -> None:
    """Run every registered callback. Call this before `os._exit`, which skips the `atexit` handlers."""
    for phase in CleanupPhase:
        for callback in _callbacks[phase]:
            callback()
