"""Open the results of `--previous`, encode them with this network's node codes, and find the meetings that are new."""

import logging
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from tieframe.core.errors import InputError, OptionError, ResultsError, TieframeError, quote_value
from tieframe.core.options import format_flag
from tieframe.core.paths import expand_user_path
from tieframe.core.table_keys import NetworkTable, TableKey
from tieframe.ingest.entities.encoding import cast_ids_to_string
from tieframe.ingest.resample import resample_network
from tieframe.kernels.arrays import IntArray
from tieframe.methods.communities.options import CommunitiesOptions
from tieframe.methods.communities.outputs import CommunitiesMetadata, CommunitiesTable
from tieframe.methods.shared.partitioning.consensus import NO_COMMUNITY
from tieframe.methods.ties.outputs import TiesTable
from tieframe.model.durations import parse_snapshot
from tieframe.model.meetings import ENDPOINT_COLUMNS, SORTED_ENDPOINTS
from tieframe.model.network import Network
from tieframe.model.node_table import drop_isolates
from tieframe.model.options import ResampleOptions
from tieframe.results.catalog import TableCatalog
from tieframe.results.results import Results

logger = logging.getLogger(__name__)

_METHOD_NAME = "communities"
_TRACKED_COMMUNITIES_TABLE = "community_lives"
"""The table of `evolution` that also lists the communities that exist only over time. That method imports this one."""
_COMPARED_OPTIONS = ("snapshot", "seed", "p_rand", "null", "resolution")
"""The options that change results on identical data, and so get a warning if they differ between the runs."""


def open_previous_results(source: Any, network: Network) -> TableCatalog:
    """Open the value of `--previous`, which is a results object or the path of a results directory.

    Raises:
        OptionError: If `source` has another type, or holds the results of several networks.
        ResultsError: If the directory or its manifest cannot be read.
    """
    if not isinstance(source, TableCatalog | str | PathLike):
        raise OptionError(
            f"--previous must be a results directory or a results object, not a {type(source).__name__}. "
            "Pass the output of a previous run."
        )
    try:
        if isinstance(source, TableCatalog):
            results = source
        else:
            results = Results.open(expand_user_path(source), [], network.limits)
        _parse_previous_metadata(results)  # A corrupt manifest is reported before any long work.
    except TieframeError as error:
        raise ResultsError(f"--previous {error}") from error
    if not results.is_single_network:
        raise OptionError("--previous holds a study of several networks. Pass the results of one network.")
    return results


def resample_to_previous_unit(network: Network, results: TableCatalog) -> Network | None:
    """Return `network` in the snapshot unit of `results`, or None if it has that unit or `--snapshot` was passed.

    Raises:
        InputError: If the input's timestamps do not support that unit.
    """
    unit = results.manifest.snapshots.unit
    if unit == network.timeline.name or parse_snapshot(network.provenance.options.snapshot) is not None:
        return None
    logger.info("Using the snapshot unit of --previous: %s", unit)
    try:
        return resample_network(network, ResampleOptions(snapshot=unit))
    except TieframeError as error:
        raise InputError(f"--previous has snapshots by {unit}, which this input cannot have: {error}") from error


@dataclass(frozen=True)
class PreviousResults:
    """Previous results in the node codes of `network`. Nodes that it no longer has get the codes after its own."""

    results: TableCatalog
    network: Network
    node_codes: pl.Series
    """The code of each row of the previous table `nodes`."""
    node_ids: pl.Series
    """The id of each code."""

    @staticmethod
    def from_source(source: Any, network: Network) -> "PreviousResults":
        """Open `source` and match its nodes with those of `network`, as text if their ids differ in type.

        Raises:
            OptionError: If they share no node.
        """
        results = open_previous_results(source, network)
        current_ids = network.nodes["node"]
        previous_ids = drop_isolates(results[NetworkTable.NODES])["node"]
        if current_ids.dtype != previous_ids.dtype:
            current_ids = cast_ids_to_string(current_ids)
            previous_ids = cast_ids_to_string(previous_ids)
        is_retained = previous_ids.is_in(current_ids.implode())
        if not is_retained.any():
            raise OptionError(
                f"--previous shares no node with this input: it has {quote_value(previous_ids[0])} where this has "
                f"{quote_value(current_ids[0])}. Pass results of the same network, read with the same options."
            )
        node_ids = pl.concat([current_ids, previous_ids.filter(~is_retained)])
        return PreviousResults(results, network, _find_indices(previous_ids, node_ids), node_ids)

    @cached_property
    def metadata(self) -> CommunitiesMetadata | None:
        """The previous metadata of `communities`, or None if that method did not run."""
        return _parse_previous_metadata(self.results)

    @property
    def next_community_id(self) -> int:
        """The first community number that the previous results and their predecessors have not used."""
        next_number = 0 if self.metadata is None else self.metadata.next_number or self.metadata.count
        if self.metadata is not None and _TRACKED_COMMUNITIES_TABLE in self.results:
            last_number = self.results[_TRACKED_COMMUNITIES_TABLE].select(pl.max("community")).item()
            next_number = max(next_number, last_number + 1)
        return next_number

    @property
    def has_same_unit(self) -> bool:
        """Whether both runs have the same snapshot unit."""
        return self.results.manifest.snapshots.unit == self.network.timeline.name

    @cached_property
    def ties(self) -> pl.DataFrame | None:
        """The encoded previous ties, with those of their totals that are comparable. None if no table lists them."""
        measures = ["interactions", "weight"]
        if self.has_same_unit:
            measures += ["active_snapshots", "last_snapshot"]
        for table_key in (CommunitiesTable.COMMUNITY_TIES, TiesTable.TIES):
            if table_key in self.results:
                return self.encode_table(table_key, *(name for name in measures if name in self.results[table_key]))
        return None

    def encode_table(self, table_key: TableKey, *columns: str) -> pl.DataFrame:
        """Return the codes of a previous table's `node`, or of its sorted `source` and `target`, and then `columns`."""
        table = self.results[table_key]
        previous_ids = drop_isolates(self.results[NetworkTable.NODES])["node"]
        is_node_table = "node" in table
        key_columns = ["node"] if is_node_table else ENDPOINT_COLUMNS
        codes = (self.node_codes.gather(_find_indices(table[key], previous_ids)).alias(key) for key in key_columns)
        table = table.select(*codes, *columns)
        return table if is_node_table else table.with_columns(**SORTED_ENDPOINTS)

    def collect_warnings(self, options: CommunitiesOptions) -> list[str]:
        """Return notes on causes of changes other than the data."""
        previous_options = self.results.manifest.options
        current_options = options.to_manifest_dict() | {"snapshot": self.network.timeline.name}
        differing_flags = [
            format_flag(name)
            for name in _COMPARED_OPTIONS
            if name in previous_options and name in current_options and previous_options[name] != current_options[name]
        ]
        notes = []
        if differing_flags:
            notes.append(f"--previous had another {' and '.join(differing_flags)}, so some changes may come from that.")
        if self.metadata is None or self.metadata.resolution is None:
            notes.append("--previous has no communities, so there are no numbers to keep.")
        return notes

    def get_labels(self) -> IntArray:
        """Return the previous community of each node of `network`, or `NO_COMMUNITY`."""
        communities = self.encode_table(CommunitiesTable.COMMUNITIES, "community")
        labels = pl.repeat(NO_COMMUNITY, len(self.node_ids), dtype=pl.Int32, eager=True)
        return labels.scatter(communities["node"], communities["community"]).to_numpy()[: self.network.nodes.height]

    def get_names(self) -> dict[int, str]:
        """Return the previous name of each community number, or none if the numbers are not kept."""
        if self.metadata is None or self.metadata.resolution is None:
            return {}
        if CommunitiesTable.COMMUNITY_SUMMARY not in self.results:
            return {}
        summary = self.results[CommunitiesTable.COMMUNITY_SUMMARY]
        if "name" not in summary:  # Format 1 has no names.
            return {}
        return dict(summary.select("community", "name").unique("name", keep="first").iter_rows())

    def count_new_snapshots(self, ties: pl.DataFrame) -> IntArray:
        """Count the snapshots in which each of `ties` has had an ordinary event since the previous results.

        `ties` has the totals of `network.ordinary_network`. A tie that is new, or any of whose totals has risen, counts
        at least 1.
        """
        assert self.ties is not None
        previous_ties = self.ties.with_columns(is_in_previous=True)
        joined_ties = ties.join(previous_ties, on=ENDPOINT_COLUMNS, how="left", maintain_order="left")
        measures = [
            column.name for column in self.ties.drop(ENDPOINT_COLUMNS) if column.dtype == ties[column.name].dtype
        ]
        increases = (pl.col(name) > pl.col(f"{name}_right") for name in measures)
        new_count = pl.any_horizontal(pl.col("is_in_previous").is_null(), *increases).cast(pl.Int32)
        added_count = pl.lit(0)
        if self.has_same_unit:
            added_count = pl.col("active_snapshots") - pl.col("active_snapshots_right").fill_null(0)
        counts = joined_ties.select(pl.max_horizontal(new_count, added_count)).to_series().to_numpy()
        if "last_snapshot" in measures and not self.network.mass_events.is_empty():
            # The previous totals include mass events, so the differences are only lower bounds.
            counts = np.maximum(counts, self._count_later_snapshots(joined_ties["last_snapshot_right"]))
        return counts

    def _count_later_snapshots(self, last_snapshots: pl.Series) -> IntArray:
        """Count each ordinary tie's meetings after its value in `last_snapshots`, or return 0 where that is null."""
        meetings = self.network.ordinary_network.encoded_meetings
        is_later = self.network.decode_snapshots(meetings.rows["snapshot"]) > last_snapshots.gather(
            meetings.tie_indices
        )
        return np.bincount(meetings.tie_indices.filter(is_later).to_numpy(), minlength=len(meetings))


def _parse_previous_metadata(results: TableCatalog) -> CommunitiesMetadata | None:
    """Return the metadata of `communities` in `results`, or None if that method did not run."""
    if CommunitiesTable.COMMUNITIES not in results:
        return None
    return results.parse_metadata(_METHOD_NAME, CommunitiesMetadata)


def _find_indices(values: pl.Series, distinct_values: pl.Series) -> pl.Series:
    """Return the index of each of `values` in `distinct_values`, or null if it is absent."""
    index = distinct_values.to_frame("id").with_row_index("index")
    return values.to_frame("id").join(index, on="id", how="left", maintain_order="left")["index"].cast(pl.Int32)
