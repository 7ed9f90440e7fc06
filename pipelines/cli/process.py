"""The process-level behavior of the CLI: signal handling, one-line errors and progress output."""

import io
import os
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

import typer

from tieframe.core.errors import TieframeError
from tieframe.runtime import progress
from tieframe.runtime.cleanup import run_cleanup_callbacks

LOG_INTERVAL_SECONDS = 10
"""The minimum interval between progress lines when standard error is not a terminal."""
_LOG_INTERVAL_FRACTION = 0.1
"""The interval grows to this fraction of the elapsed time, so that a run of hours leaves a short log."""
_RENDER_DELAY_SECONDS = 1
"""A command that ends sooner displays no progress line."""
_POLL_INTERVAL_SECONDS = 0.1
_SIGNAL_EXIT_STATUS_BASE = 128
"""By shell convention, the exit status after a signal is this plus the signal number."""


def run_interruptibly(command: Callable[[], object]) -> None:
    """Run `command` in a worker thread and re-raise its exception, so that SIGINT and SIGTERM take effect at once.

    Python handles signals only in the main thread, and not during a call into NumPy or Polars.
    """
    errors: list[BaseException] = []

    def run_and_capture_error() -> None:
        """Run `command`, and store its exception for the main thread."""
        try:
            command()
        except BaseException as error:
            errors.append(error)

    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file or a pipe is UTF-8, regardless of the console's code page.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, _handle_termination_signal)
    worker = threading.Thread(target=run_and_capture_error, daemon=True)
    worker.start()
    while worker.is_alive():
        worker.join(_POLL_INTERVAL_SECONDS)
    if not errors:
        return
    if isinstance(errors[0], OSError):
        # `command_context` reports every other OSError, so this one is from standard output. Redirect that stream,
        # because Python flushes it again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(f"error: the output cannot be written: {errors[0].strerror}. Redirect it to another destination.")
    raise errors[0]


def _handle_termination_signal(signal_number: int, frame: object) -> NoReturn:
    """Kill the subprocesses, remove the temporary files and exit without waiting for the worker thread."""
    sys.stderr = io.StringIO()  # Discard the errors that the cleanup causes in the worker thread.
    run_cleanup_callbacks()
    os.write(2, b"\ninterrupted\n")
    os._exit(_SIGNAL_EXIT_STATUS_BASE + signal_number)


@contextmanager
def command_context() -> Iterator[None]:
    """Report progress on standard error, and convert a user-facing error into one line and exit status 1."""
    stop_event = threading.Event()
    report_progress = _render_progress if sys.stderr.isatty() else _log_progress
    progress_thread = threading.Thread(target=report_progress, args=(stop_event,), daemon=True)
    progress_thread.start()
    error_message = None
    try:
        yield
    except BrokenPipeError:
        raise
    except TieframeError as error:
        error_message = str(error)
    except OSError as error:
        error_message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    except MemoryError:
        error_message = "out of memory. Pass --memory-limit, so that more data is spilled to disk."
    finally:
        stop_event.set()
        progress_thread.join()
    if error_message is not None:
        typer.echo(f"error: {_replace_unprintable(error_message)}", err=True)
        raise typer.Exit(1)


def _replace_unprintable(text: str) -> str:
    """Replace lone surrogates by question marks, and other unprintable characters by spaces."""
    valid_text = text.encode(errors="replace").decode()
    return "".join(character if character.isprintable() else " " for character in valid_text)


def _format_progress_line(start_time: float) -> str:
    """Format the time since `start_time` and the running tasks, without unprintable characters."""
    line = f"{progress.format_duration(time.monotonic() - start_time)}  {progress.format_progress()}"
    return "".join(filter(str.isprintable, line))


def _render_progress(stop_event: threading.Event) -> None:
    """Redraw one progress line on the terminal until `stop_event` is set, and then erase it."""
    start_time = time.monotonic()
    if stop_event.wait(_RENDER_DELAY_SECONDS):
        return
    line_width = 0
    while not stop_event.wait(_POLL_INTERVAL_SECONDS):
        line = _format_progress_line(start_time)[: shutil.get_terminal_size().columns - 1]
        print("\r" + line.ljust(line_width), end="", file=sys.stderr, flush=True)
        line_width = len(line)
    print("\r" + " " * line_width + "\r", end="", file=sys.stderr, flush=True)


def _log_progress(stop_event: threading.Event) -> None:
    """Print a progress line at growing intervals until `stop_event` is set."""
    start_time = time.monotonic()
    while not stop_event.wait(max(LOG_INTERVAL_SECONDS, _LOG_INTERVAL_FRACTION * (time.monotonic() - start_time))):
        with suppress(OSError):
            print(f"progress: {_format_progress_line(start_time)}", file=sys.stderr, flush=True)
