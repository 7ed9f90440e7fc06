"""A pool of worker processes that can be killed, for igraph calls, which hold the GIL and cannot be interrupted.

`multiprocessing.Process` is unsuitable, because without `fork` it imports the user's script again. The pipes of
`multiprocessing` are used, because they frame each message and complete a write that a signal interrupts.
"""

import contextlib
import faulthandler
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from multiprocessing import connection
from typing import Any, TypeVar, cast

from tieframe.runtime.cleanup import CleanupPhase, register_cleanup

ResultT = TypeVar("ResultT")

_MAX_TIMEOUT_SECONDS = 1e6
"""A longer timeout is treated as unlimited, because the system's timers overflow not far above this."""
_PARENT_POLL_INTERVAL_SECONDS = 0.5
_WATCHDOG_GRACE_SECONDS = 60
"""How long after its timeout a worker terminates itself. A live parent kills it well before that."""
_SHUTDOWN_LOCK_TIMEOUT_SECONDS = 1
_SHUTDOWN_WAIT_SECONDS = 0.5


class WorkerProcessError(RuntimeError):
    """The function raised, timed out or crashed its process. The message says which, and can appear in results."""


class _WorkerProcess:
    """A single-threaded child process that runs `_serve_requests`, and the parent's end of its pipe."""

    def __init__(self) -> None:
        self.pipe, child_pipe = connection.Pipe()
        inheritance_options: dict[str, Any] = {"pass_fds": [child_pipe.fileno()]}
        if sys.platform == "win32":
            os.set_handle_inheritable(child_pipe.fileno(), True)
            inheritance_options = {"close_fds": False}
        environment = {
            **os.environ,
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        }
        with _spawn_lock, child_pipe:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(child_pipe.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=environment,
                **inheritance_options,
            )
            _workers.add(self)

    def terminate(self) -> None:
        """Kill the process, wait for its exit and close its pipe."""
        _workers.discard(self)
        self.process.kill()
        self.process.wait()
        self.pipe.close()


_workers: set[_WorkerProcess] = set()
_idle_workers: list[_WorkerProcess] = []
_spawn_lock = threading.Lock()


def run_in_subprocess(
    function: Callable[..., ResultT], *arguments: Any, timeout_seconds: float | None = None
) -> ResultT:
    """Return `function(*arguments)`, computed in a worker process. All three of these must be picklable.

    Raises:
        WorkerProcessError: The function raised, exceeded `timeout_seconds` or crashed its process.
    """
    worker = _acquire_worker()
    if timeout_seconds is not None and timeout_seconds > _MAX_TIMEOUT_SECONDS:
        timeout_seconds = None
    try:
        worker.pipe.send((function, arguments, timeout_seconds))
        worker.pipe.recv()  # The timeout starts after this acknowledgement, so it excludes imports and unpickling.
        if not worker.pipe.poll(timeout_seconds):
            raise WorkerProcessError(f"passed the time limit of {timeout_seconds:g} s")
        succeeded, payload = worker.pipe.recv()
    except BaseException as error:
        worker.terminate()
        if isinstance(error, EOFError | OSError):
            raise WorkerProcessError("its process died (out of memory?)") from error
        raise
    _idle_workers.append(worker)
    if not succeeded:
        raise WorkerProcessError(payload)
    return cast(ResultT, payload)


def _acquire_worker() -> _WorkerProcess:
    """Return an idle worker that is still alive, or else start a new one."""
    # `pop` is atomic, whereas testing for an empty list first would race with other threads.
    with contextlib.suppress(IndexError):
        while True:
            worker = _idle_workers.pop()
            if worker.process.poll() is None:
                return worker
            worker.terminate()
    return _WorkerProcess()


def get_worker_pids() -> list[int]:
    """Return the process ids of all workers, busy or idle."""
    return [worker.process.pid for worker in list(_workers)]


def stop_idle_workers() -> None:
    """Terminate the idle workers to release their memory."""
    with contextlib.suppress(IndexError):
        while True:
            _idle_workers.pop().terminate()


def kill_all_workers() -> None:
    """Kill every worker. A thread that waits for one receives an end-of-file error, and cleans up after it."""
    for worker in list(_workers):
        worker.process.kill()


def _shut_down_pool() -> None:
    """Kill every worker and block the start of new ones, as this process is exiting."""
    _spawn_lock.acquire(timeout=_SHUTDOWN_LOCK_TIMEOUT_SECONDS)
    kill_all_workers()
    for worker in list(_workers):
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.process.wait(_SHUTDOWN_WAIT_SECONDS)


register_cleanup(CleanupPhase.SUBPROCESSES, _shut_down_pool)


def _serve_requests(pipe_handle: int) -> None:
    """Run the main loop of a worker: execute requests until the parent closes the pipe."""
    pipe = getattr(connection, "PipeConnection", connection.Connection)(pipe_handle)  # The former is Windows only.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(signal, "setitimer"):
        # igraph lets signal handlers run, so this timer detects a parent that was killed without cleanup.
        parent_pid = os.getppid()
        signal.signal(signal.SIGALRM, lambda *_: os._exit(1) if os.getppid() != parent_pid else None)
        signal.setitimer(signal.ITIMER_REAL, _PARENT_POLL_INTERVAL_SECONDS, _PARENT_POLL_INTERVAL_SECONDS)
    while True:
        function, arguments, timeout_seconds = pipe.recv()
        pipe.send(None)
        if timeout_seconds is not None:
            # On a system without that timer, this watchdog ends an orphaned worker. It does not need the GIL.
            faulthandler.dump_traceback_later(timeout_seconds + _WATCHDOG_GRACE_SECONDS, exit=True)
        try:
            response = True, function(*arguments)
        except Exception as error:
            response = False, f"{type(error).__name__}: {error}".splitlines()[0]
        faulthandler.cancel_dump_traceback_later()
        pipe.send(response)


if __name__ == "__main__":
    _serve_requests(int(sys.argv[1]))
