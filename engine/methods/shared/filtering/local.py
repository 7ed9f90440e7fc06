"""The filter `local`: a node of degree d retains its ceil(d ^ 0.6) strongest ties, so no node is isolated."""

import numpy as np
import polars as pl

from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.methods.shared.filtering.parameters import LOCAL_DEGREE_EXPONENT
from tieframe.methods.shared.tie_measures import collect_directed_interactions, compute_tie_measures
from tieframe.model.meetings import ENDPOINT_COLUMNS, Meetings
from tieframe.model.network import Network


def score_local_ranks(network: Network, meetings: Meetings, seed: int) -> pl.DataFrame:
    """Rank the ties of each node by strength, and retain those within the quota of either endpoint.

    Degrees and strengths exclude mass events. A node ranks the ties that only such events created last, and has a quota
    of them only if it has no other tie.

    Args:
        network: Determines the quotas. A subset of its snapshots is thus filtered to about the density of the result
            for all snapshots, and not to a lower one at which groups would fragment.
        meetings: The meetings of `network`, or a subset of them, from which strengths are computed.
        seed: Orders equal strengths at random. The order of node codes would reveal that of anonymized ids.

    Returns:
        One row per row of `meetings.ties`. `score` is the number of stronger ties as a fraction of the quota, at the
        endpoint where that is lower. `is_kept` is whether it is below 1.
    """
    ordinary_degrees = network.ordinary_network.encoded_meetings.to_graph().compute_strengths()
    degrees = np.where(ordinary_degrees > 0, ordinary_degrees, meetings.to_graph().compute_strengths())
    quotas = pl.Series(np.ceil(degrees**LOCAL_DEGREE_EXPONENT))
    is_ordinary_node = pl.Series(ordinary_degrees > 0)

    ties = meetings.ties.select(ENDPOINT_COLUMNS).with_row_index("tie")
    ties = ties.join(
        _compute_ordinary_strengths(network, meetings), on=ENDPOINT_COLUMNS, how="left", maintain_order="left"
    )
    ties = ties.with_columns(
        # Nodes that only mass events connect prefer each other, so that they do not merge the groups of other nodes.
        has_ordinary_endpoint=is_ordinary_node.gather(ties["source"]) | is_ordinary_node.gather(ties["target"]),
        random_order=create_rng(seed, RandomStream.FILTER_TIE_BREAK).permutation(ties.height),
    )
    ties = ties.sort(-pl.col("raw_strength"), "has_ordinary_endpoint", "random_order", nulls_last=True)
    endpoints = ties.select("tie", node=pl.concat_arr(ENDPOINT_COLUMNS)).explode("node")
    endpoints = endpoints.select("tie", score=pl.int_range(pl.len()).over("node") / quotas.gather(endpoints["node"]))
    scores = endpoints.group_by("tie").agg(pl.min("score")).sort("tie")
    return scores.select("score", is_kept=pl.col("score") < 1)


def _compute_ordinary_strengths(network: Network, meetings: Meetings) -> pl.DataFrame:
    """Return `source`, `target` and `raw_strength` for the ties that `meetings` has without mass events."""
    ordinary_network = network.ordinary_network
    if not network.mass_events.is_empty():
        rows = ordinary_network.encoded_meetings.rows
        rows = rows.join(meetings.rows, on=[*ENDPOINT_COLUMNS, "snapshot"], how="semi", maintain_order="left")
        meetings = meetings.with_rows(rows)
    is_in_subset = pl.col("snapshot").is_in(meetings.rows["snapshot"].unique().implode())
    directed_interactions = collect_directed_interactions(ordinary_network).filter(is_in_subset)
    return compute_tie_measures(meetings, directed_interactions).select(*ENDPOINT_COLUMNS, "raw_strength")
