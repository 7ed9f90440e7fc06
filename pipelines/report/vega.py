"""Provides Vega, Vega-Lite and Vega-Embed as one script, which is cached on disk."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib.metadata import version

import platformdirs
import vl_convert

from tieframe.core.errors import TieframeError
from tieframe.runtime import subprocess_pool
from tieframe.runtime.scratch import replace_atomically


@cache
def prefetch_vega_bundle() -> Future[str]:
    """Start loading the script in the background, once per process, and return its future.

    Without a cached file, bundling takes one core for one to two seconds, so a caller may start it early.
    """
    return ThreadPoolExecutor(1).submit(_load_vega_bundle)


def _load_vega_bundle() -> str:
    """Return the script from the user's cache directory, or build it and try to cache it."""
    cache_path = platformdirs.user_cache_path("tieframe") / f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError, UnicodeDecodeError):
        return cache_path.read_bytes().decode()
    script: str = subprocess_pool.run_in_subprocess(vl_convert.javascript_bundle)  # In this process it holds the GIL.
    with suppress(OSError, TieframeError):  # The cache directory may be read-only.
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        with replace_atomically(cache_path) as temporary_path:
            temporary_path.write_bytes(script.encode())
    return script
