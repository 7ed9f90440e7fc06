"""Which ties in a social network matter.

>>> import tieframe as tf
>>> from tieframe.data import sample
>>> net = tf.read(sample("papers"))
>>> tf.roles(net).node_roles.columns[:3]
['node', 'role', 'active_snapshots']
"""

import logging
from typing import TYPE_CHECKING, Any

from tieframe import api
from tieframe.core import __version__ as __version__
from tieframe.core.errors import InputError as InputError
from tieframe.core.errors import OptionError as OptionError
from tieframe.core.errors import ResourceError as ResourceError
from tieframe.core.errors import ResultsError as ResultsError
from tieframe.core.errors import TieframeError as TieframeError

logging.getLogger(__name__).addHandler(logging.NullHandler())

if TYPE_CHECKING:
    from tieframe.api_types import *  # noqa: F403
    from tieframe.pipelines.report import report as report
else:
    from tieframe.api import *  # noqa: F403

    __all__ = ["InputError", "OptionError", "ResourceError", "ResultsError", "TieframeError"]
    __all__ += ["Network", "Results", "report", *api.__all__]  # noqa: F405

    def __getattr__(name: str) -> Any:
        """Import the names that need Polars on first use, so that `--help` is fast and `--threads` applies in time."""
        match name:
            case "Network":
                from tieframe.model.network import Network as value  # noqa: N813
            case "Results":
                from tieframe.results.results import Results as value  # noqa: N813
            case "report":
                from tieframe.pipelines.report import report as value
            case "sql":
                import tieframe.sql as value
            case "data":
                import tieframe.data as value
            case _:
                raise AttributeError(f"module 'tieframe' has no attribute {name!r}")
        return value

    def __dir__() -> list[str]:
        return __all__
