"""Typed keys for the tables that methods produce, so that mypy rejects a misspelled or mistyped table."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

TableT = TypeVar("TableT")


class TableKey(StrEnum):
    """Base class of each method's enumeration of its result tables. A member's value is the table's public name."""


class NetworkTable(TableKey):
    """The result tables that every run has, whichever methods it includes."""

    NODES = "nodes"
    TIE_COUNTS = "tie_counts"
    NODE_HISTORY = "node_history"
    """Present only if --nodes has attributes by period."""


class SummaryView(TableKey):
    """The views that join the results of all methods. They are computed on first use, and never stored."""

    NODE_SUMMARY = "node_summary"
    TIE_SUMMARY = "tie_summary"


@dataclass(frozen=True)
class IntermediateKey(Generic[TableT]):
    """The key of an integer-coded table of type `TableT` that one method passes to later ones."""

    name: str
