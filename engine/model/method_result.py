"""The input and output types of a method's computation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeAlias, TypeVar, cast

import polars as pl

from tieframe.core.table_keys import IntermediateKey, TableKey
from tieframe.runtime.chunked_table import ChunkedTable

MetadataT = TypeVar("MetadataT")
TableT = TypeVar("TableT", pl.DataFrame, ChunkedTable)
ResultTables: TypeAlias = dict[TableKey, ChunkedTable | pl.DataFrame]


class IntermediateTables:
    """Integer-coded tables that pass from one method to later ones. The key determines each table's type."""

    def __init__(self, sources: Iterable["IntermediateTables"] = ()) -> None:
        """Start with the tables of all `sources`."""
        self._tables: dict[IntermediateKey[Any], object] = {
            key: table for source in sources for key, table in source._tables.items()
        }

    def __contains__(self, key: IntermediateKey[Any]) -> bool:
        return key in self._tables

    def __getitem__(self, key: IntermediateKey[TableT]) -> TableT:
        return cast(TableT, self._tables[key])

    def __setitem__(self, key: IntermediateKey[TableT], table: TableT) -> None:
        self._tables[key] = table

    def get_table(self, key: IntermediateKey[TableT]) -> TableT | None:
        """Return the table, or None if the method that produces it did not run."""
        return self[key] if key in self else None


@dataclass(frozen=True)
class MethodResult(Generic[MetadataT]):
    """All that a method computes."""

    metadata: MetadataT
    """Resolved parameters and summary statistics, for `run.json`."""
    tables: Mapping[TableKey, ChunkedTable | pl.DataFrame]
    """Result tables, with decoded ids, names and times."""
    intermediate_tables: IntermediateTables = field(default_factory=IntermediateTables)
    notes: Sequence[str] = ()
    """Remarks for the summary and `run.json`."""
