"""The tables of `inspect`."""

import polars as pl

from tieframe.kernels.arrays import flatten_lists
from tieframe.methods.inspect.aliases import find_likely_aliases
from tieframe.methods.inspect.outputs import InspectMetadata, InspectTable
from tieframe.model.method_result import MethodResult, ResultTables
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable

_STRUCTURE_BYTES_PER_EVENT = 400
"""The search for mass events is not streamed. With this much memory per event, it takes a small part of the limit."""


def inspect_network(network: Network) -> MethodResult[InspectMetadata]:
    """Return the tables that show how the input was read. The likely aliases are computed only if they are accessed."""
    if _STRUCTURE_BYTES_PER_EVENT * network.counts["events"] <= network.limits.memory_bytes:
        # This also finds the mass events. The manifest records both, once they are computed.
        network.describe_conversation(compute=True)
    tables: ResultTables = {
        InspectTable.ATTRIBUTES: _count_attribute_events(network),
        InspectTable.EVENTS: network.to_event_table(),
        InspectTable.MERGED_NAMES: network.provenance.merged_names,
        InspectTable.LIKELY_ALIASES: ChunkedTable.from_lazy_factory(lambda: find_likely_aliases(network)),
    }
    return MethodResult(InspectMetadata(), tables)


def _count_attribute_events(network: Network) -> pl.DataFrame:
    """Return one row per `attribute` that occurs, with its number of `events`, most frequent first."""
    counts = pl.DataFrame(schema={"attributes": pl.Int32, "count": pl.UInt32})
    if len(network.vocabulary):
        counts = network.event_log.map_chunks(lambda chunk: flatten_lists(chunk["attributes"]).value_counts()).collect()
    counts = counts.group_by("attributes").sum().sort("count", "attributes", descending=[True, False])
    return counts.select(network.vocabulary.gather(counts["attributes"]), events=pl.col("count").cast(pl.Int64))
