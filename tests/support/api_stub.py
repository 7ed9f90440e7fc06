"""Generates engine/api_types.pyi, the static types of the public functions, from the option groups: `make docs`."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

from tieframe import api
from tieframe.core.command_options import GENERAL_OPTION_TYPES
from tieframe.core.options import list_options
from tieframe.core.table_keys import NetworkTable, SummaryView
from tieframe.model.options import ReadOptions, ResampleOptions

HEADER = '''"""The static types of the public API. `make docs` generates this file from the options and table keys."""

from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

import polars as pl

from tieframe.core.options import FilePath, NameList
from tieframe.methods.shared.options import Credit, FilterName
from tieframe.model.network import Network as Network
from tieframe.model.options import TimeValue
from tieframe.results import results as _results
from tieframe.results.rich_text import TextDocument
'''
FUNCTIONS_WITHOUT_OPTIONS = """
def open(folder: Results | FilePath) -> Results: ...
def explain(results: Results | FilePath, node: Any, other: Any = None) -> TextDocument: ...
def export(results: Results | FilePath, path: FilePath, table: str | None = None) -> Path: ...
"""


def get_annotation_source(option):
    """Return the option's annotation as its group writes it, with type aliases unexpanded."""
    [group] = ast.parse(inspect.getsource(option.group_type)).body
    fields = {node.target.id: node.annotation for node in group.body if isinstance(node, ast.AnnAssign)}
    return ast.unparse(fields[option.name])


def format_function(name, first_parameter, group_types, return_type):
    options = list_options([*group_types, *GENERAL_OPTION_TYPES])
    keywords = "".join(f"{option.name}: {get_annotation_source(option)} = {option.default!r}, " for option in options)
    return f"def {name}({first_parameter}, *, {keywords}) -> {return_type}: ..."


def build_api_stub():
    table_keys = [*NetworkTable, *SummaryView, *(key for method in api.METHODS for key in method.table_keys)]
    network_parameter = "network: Network | Results | Any"
    lines = [
        HEADER,
        "class Results(_results.Results):",
        *(f"    {name}: pl.DataFrame" for name in dict.fromkeys(map(str, table_keys))),
        FUNCTIONS_WITHOUT_OPTIONS,
        format_function("read", "data: Any = None", [ReadOptions], "Network"),
        format_function("cut", "network: Network", [ResampleOptions], "Network"),
        format_function("run", network_parameter, api.RUN_OPTION_TYPES, "Results"),
        *(format_function(method.name, network_parameter, [method.options_type], "Results") for method in api.METHODS),
    ]
    formatter = [Path(sys.executable).with_name("ruff"), "format", "--line-length=120", "--stdin-filename=api.pyi"]
    return subprocess.run(formatter, input="\n".join(lines), capture_output=True, text=True, check=True).stdout


if __name__ == "__main__":
    print(build_api_stub(), end="")
