"""Estimates the peak memory of a plan of methods, so that one that cannot fit is rejected before it starts."""

from collections.abc import Sequence

import polars as pl

from tieframe.core.method import AnyMethod
from tieframe.model.interactions import iter_interactions
from tieframe.model.meetings import BYTES_PER_INTERACTION, SORTED_ENDPOINTS
from tieframe.model.network import Network
from tieframe.runtime import memory

# The memory that the result tables of a finished method retain while later methods run.
_RETAINED_BYTES_PER_TIE = 30
_RETAINED_BYTES_PER_NODE = 300
_SAMPLING_MODULUS = 64
"""The tie count is estimated from one in this many pairs."""


def check_memory_limit(network: Network, plan: Sequence[AnyMethod]) -> None:
    """Raise a `ResourceError` if the estimated peak memory of `plan` exceeds the limit of `network`."""
    require_tie_memory(network, [method.bytes_per_tie for method in plan if method.bytes_per_tie])


def require_tie_memory(network: Network, method_bytes_per_tie: Sequence[int]) -> None:
    """Raise a `ResourceError` unless consecutive steps with these peaks per tie fit in the limit of `network`.

    The tie count is unknown at this point. It is sampled only if neither an upper nor a lower bound is decisive.
    """
    if not method_bytes_per_tie:
        return
    method_count = len(method_bytes_per_tie)
    interaction_count = network.counts["interactions"]
    node_count = network.counts["nodes"]
    bytes_per_tie = max(method_bytes_per_tie) + _RETAINED_BYTES_PER_TIE * (method_count - 1)
    fixed_bytes = BYTES_PER_INTERACTION * interaction_count + _RETAINED_BYTES_PER_NODE * method_count * node_count

    max_tie_count = min(interaction_count, node_count * (node_count - 1) // 2)
    if memory.is_within_memory_limit(network.limits, fixed_bytes + bytes_per_tie * max_tie_count):
        return
    max_member_count = _compute_max_member_count(network)
    tie_count = max_member_count * (max_member_count - 1) // 2
    if memory.is_within_memory_limit(network.limits, fixed_bytes + bytes_per_tie * tie_count):
        tie_count = max(tie_count, _estimate_tie_count(network))
    memory.require_memory(
        network.limits,
        fixed_bytes + bytes_per_tie * tie_count,
        f"{interaction_count:,} interactions",
        _format_hint(network, max_member_count),
    )


def _compute_max_member_count(network: Network) -> int:
    """Return the size of the largest event without a sender, whose members form a clique, or 2 if there is none."""
    return max(
        chunk.filter(~pl.col("sent")).select(pl.col("members").list.len().max()).item() or 2
        for chunk in network.event_log
    )


def _estimate_tie_count(network: Network) -> int:
    """Estimate the number of distinct pairs from a hash sample, as the list of all pairs may itself not fit."""
    pair_key = (SORTED_ENDPOINTS["source"].cast(pl.Int64) * 2**31 + SORTED_ENDPOINTS["target"]).alias("pair")
    samples = (
        interactions.select(pair_key).filter(pl.col("pair").hash(0) % _SAMPLING_MODULUS == 0)
        for chunk in network.event_log
        for interactions in iter_interactions(chunk, network.limits)
    )
    return _SAMPLING_MODULUS * pl.concat(samples).n_unique()


def _format_hint(network: Network, max_member_count: int) -> str:
    """Return the remedy for the error message: the options that shrink this kind of network the most."""
    if max_member_count > 2:
        return (
            f"The largest event has {max_member_count:,} members. "
            "Pass --max-members N to exclude events with more than N"
        )
    if network.has_spans:
        return "Pass a longer --snapshot, --min-overlap or --max-members"
    return "Pass --since or --where"
