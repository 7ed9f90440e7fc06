"""Unoptimized reference implementation of strength and significance as docs/strength.md defines them."""

from collections import Counter, defaultdict
from math import log1p, sqrt

import numpy as np
from scipy import stats

MAX_NEIGHBOR_COUNT = 16
"""The number of strongest ties of a node that count towards `circle`."""


def compute_tie_strength(interactions, conversation_length=1, *, is_two_mode=False):
    """Return a dict of measures by tie, from the (source, target, snapshot, weight, directed) of each interaction.

    The interactions must have no spans, threads or mass events.
    """
    weights = defaultdict(Counter)
    counts = defaultdict(Counter)
    sent_weights = Counter()
    for source, target, snapshot, weight, is_directed in interactions:
        tie = min(source, target), max(source, target)
        weights[tie][snapshot] += weight
        counts[tie][snapshot] += 1
        if is_directed:
            sent_weights[source, target] += weight
    node_weights = defaultdict(Counter)
    steps = {snapshot: step for step, snapshot in enumerate(sorted(set().union(*weights.values())))}
    node_degrees = defaultdict(Counter)
    for tie, snapshot_weights in weights.items():
        for node in tie:
            for snapshot, weight in snapshot_weights.items():
                node_weights[snapshot][node] += weight
            for window in {steps[snapshot] // conversation_length for snapshot in snapshot_weights}:
                node_degrees[window][node] += 1
    mean_weights = sorted(weights[tie][snapshot] / count for tie in counts for snapshot, count in counts[tie].items())
    median_weight = mean_weights[(len(mean_weights) - 1) // 2]
    ties = {}
    for (u, v), snapshot_weights in sorted(weights.items()):
        expected = sum(
            min(1, degrees[u] * degrees[v] / (degrees.total() / 2 if is_two_mode else degrees.total()))
            for degrees in node_degrees.values()
        )
        encounters = _count_encounters(sorted(steps[snapshot] for snapshot in snapshot_weights), conversation_length)
        directed_weight = sent_weights[u, v] + sent_weights[v, u]
        ties[u, v] = {
            "interactions": counts[u, v].total(),
            "weight": snapshot_weights.total(),
            "forward_share": sent_weights[u, v] / directed_weight if directed_weight else None,
            "first_snapshot": min(snapshot_weights),
            "last_snapshot": max(snapshot_weights),
            "active_snapshots": len(snapshot_weights),
            "encounters": encounters,
            "expected_snapshots": expected,
            "p_value": stats.poisson.sf(encounters - 1, expected) / stats.poisson.sf(0, expected),
            "volume": sum(log1p(weight / median_weight) for weight in snapshot_weights.values()),
            "share": sum(
                weight / sqrt(node_weights[snapshot][u] * node_weights[snapshot][v])
                for snapshot, weight in snapshot_weights.items()
            ),
        }
    q_values = stats.false_discovery_control([min(tie["p_value"], 1) for tie in ties.values()])
    ties_by_node = defaultdict(dict)
    for (u, v), tie in ties.items():
        ties_by_node[u][v] = ties_by_node[v][u] = tie
    raw_strengths = []
    for ((u, v), tie), q_value in zip(ties.items(), q_values, strict=True):
        tie |= {"q_value": q_value, "circle": _compute_neighborhood_similarity(ties_by_node, u, v, median_weight)}
        focus = tie["volume"] / sqrt(
            np.prod([sum(incident_tie["volume"] for incident_tie in ties_by_node[end].values()) for end in (u, v)])
        )
        forward_share = tie["forward_share"]
        balance = 1 if forward_share is None else 2 * sqrt(forward_share * (1 - forward_share))
        interaction_count = max(tie["interactions"], tie["weight"] / median_weight)
        support = 1 if forward_share is None else min(1, interaction_count / 10) ** 6
        raw_strengths.append(
            tie["volume"] * tie["share"] * sqrt(focus) * (0.02 + tie["circle"]) * (1 + balance) * support
        )
    for tie, rank in zip(ties.values(), stats.rankdata(np.float32(raw_strengths)), strict=True):
        tie["strength"] = (rank - 0.5) / len(ties)
    return ties


def _count_encounters(steps, conversation_length):
    """Return `encounters` for the ascending `steps` in which a pair met."""
    runs = []
    for step in steps:
        if runs and step - runs[-1][-1] < conversation_length:
            runs[-1].append(step)
        else:
            runs.append([step])
    margin = conversation_length - 1
    return sum(1 + max(0, (run[-1] - margin) - (run[0] + margin)) // conversation_length for run in runs)


def _compute_neighborhood_similarity(ties_by_node, u, v, median_weight):
    """Return `circle`: the cosine of the shares of u and v, over the neighbors that have both among their strongest."""

    def find_strongest_neighbors(node):
        repeated_shares = {
            neighbor: tie["share"] for neighbor, tie in ties_by_node[node].items() if tie["weight"] > median_weight
        }
        shares = sorted(repeated_shares.values(), reverse=True)
        cutoff_share = shares[MAX_NEIGHBOR_COUNT] if len(shares) > MAX_NEIGHBOR_COUNT else 0
        return {neighbor for neighbor, share in repeated_shares.items() if share > cutoff_share}

    dot_product = sum(
        ties_by_node[u][w]["share"] * ties_by_node[v][w]["share"]
        for w in ties_by_node
        if {u, v} <= find_strongest_neighbors(w)
    )
    return dot_product / sqrt(np.prod([sum(tie["share"] ** 2 for tie in ties_by_node[end].values()) for end in (u, v)]))
