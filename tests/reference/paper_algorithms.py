"""Unoptimized reference implementations of the papers' algorithms as printed, in exact fractions."""

from collections import defaultdict
from fractions import Fraction
from itertools import combinations

import networkx as nx


def compute_percentile(values, percent):
    """Return the percentile of `values`, with linear interpolation."""
    ordered = sorted(values)
    position = (len(ordered) - 1) * Fraction(str(percent)) / 100
    lower_index = int(position)
    upper_index = min(lower_index + 1, len(ordered) - 1)
    return ordered[lower_index] + (ordered[upper_index] - ordered[lower_index]) * (position - lower_index)


def find_iqr_outliers(values, low=25, high=75, factor=1.5):
    """Return the keys of `values` above the upper fence. `low` and `high` are the percentiles used as quartiles."""
    lower_quartile = compute_percentile(values.values(), low)
    upper_quartile = compute_percentile(values.values(), high)
    fence = upper_quartile + Fraction(str(factor)) * (upper_quartile - lower_quartile)
    return {name for name, value in values.items() if value > fence}


def find_z_score_outliers(values, cutoff=3.5):
    """Return the keys of `values` whose modified z-score exceeds `cutoff`."""
    median = compute_percentile(values.values(), 50)
    deviations = [abs(value - median) for value in values.values()]
    spread = compute_percentile(deviations, 50) / Fraction("0.6745")
    if not spread:  # The median absolute deviation is 0, so use the mean absolute deviation.
        spread = Fraction("1.2533") * sum(deviations) / len(deviations)
    return {name for name, value in values.items() if spread and (value - median) / spread > Fraction(str(cutoff))}


def list_event_pairs(event):
    """Return the interactions of an event: the sender with each recipient if it is `sent`, and otherwise all pairs."""
    members = list(dict.fromkeys(event["members"]))
    if event["sent"]:
        return [(members[0], recipient) for recipient in members[1:]]
    return list(combinations(sorted(members), 2))


def classify_roles(
    events,
    outliers=find_iqr_outliers,
    edge_rule="paper",
    credit="all",
    keep_solo=False,
    min_count=1,
    visit_all_snapshots=True,
):
    """Run Algorithms 1 and 2 of Silva et al. on events with members, sent, an integer snapshot and attributes.

    Without `visit_all_snapshots`, only the snapshots in which a node is active are visited, which is fast enough for a
    real network.

    Returns:
        (role, active snapshots, relevant attributes) by node; the sorted (source, target, snapshot, source state,
        target state, role) of each interaction; and gamma, the relevant attributes by (node, snapshot).
    """
    node_histories = defaultdict(lambda: defaultdict(set))
    nodes = {node for event in events for pair in list_event_pairs(event) for node in pair}
    for event in events:
        if not (list_event_pairs(event) or keep_solo):
            continue
        for node in set(event["members"]) & nodes:
            is_credited = credit == "all" or not event["sent"] or node == event["members"][0]
            node_histories[node][event["snapshot"]] |= set(event["attributes"]) if is_credited else set()
    first_snapshot = min(event["snapshot"] for event in events)
    last_snapshot = max(event["snapshot"] for event in events)
    gamma = {}
    node_roles = {}
    for node, history in node_histories.items():
        counts = defaultdict(int)
        for k in range(first_snapshot, last_snapshot + 1) if visit_all_snapshots else sorted(history):
            for attribute in history.get(k, ()):
                counts[attribute] += 1
            persistence = {
                attribute: Fraction(count, k - first_snapshot + 1) if visit_all_snapshots else count
                for attribute, count in counts.items()
            }
            gamma[node, k] = (
                {attribute for attribute in outliers(persistence) if counts[attribute] >= min_count}
                if counts
                else set()
            )
        if gamma[node, k]:
            role = "closure"
        elif len(history) > 1:
            role = "brokerage"
        else:
            role = "innocuous"
        node_roles[node] = (role, len(history), gamma[node, k])

    def classify_state(node, event):
        relevant = gamma[node, event["snapshot"]]
        has_returned = sum(k <= event["snapshot"] for k in node_histories[node]) > 1
        if relevant & set(event["attributes"]):
            return "strong"
        return "weak" if relevant or (edge_rule == "weak-first" and has_returned) else "non-relevant"

    rules = [("strong", "closure"), ("weak", "brokerage")]
    if edge_rule != "paper":
        rules.reverse()
    interactions = []
    for event in events:
        for pair in list_event_pairs(event):
            states = [classify_state(node, event) for node in pair]
            role = next((role for state, role in rules if state in states), "innocuous")
            interactions.append((*pair, event["snapshot"], *states, role))
    return node_roles, sorted(interactions), gamma


def compute_tie_features(meetings):
    """Return (active snapshots, common neighbors, overlap) by tie, from (u, v, snapshot) tuples, using NetworkX."""
    active_snapshots = defaultdict(set)
    for u, v, snapshot in meetings:
        active_snapshots[min(u, v), max(u, v)].add(snapshot)
    graph = nx.Graph(list(active_snapshots))
    features = {}
    for (u, v), snapshots in active_snapshots.items():
        common_count = len(list(nx.common_neighbors(graph, u, v)))
        union_size = len(set(graph[u]) | set(graph[v])) - 2
        features[u, v] = (len(snapshots), common_count, common_count / union_size if union_size else 0.0)
    return features


def compute_independent_overlaps(events):
    """Return the overlap by tie, counting only common neighbors that share no group event with both endpoints."""
    graph = nx.Graph(pair for event in events for pair in list_event_pairs(event))
    teams = [set(event["members"]) for event in events if not event["sent"]]
    overlaps = {}
    for u, v in map(sorted, graph.edges):
        independent_neighbors = [
            w for w in nx.common_neighbors(graph, u, v) if not any({u, v, w} <= team for team in teams)
        ]
        union_size = len(set(graph[u]) | set(graph[v])) - 2
        overlaps[u, v] = len(independent_neighbors) / union_size if union_size else 0.0
    return overlaps


def compute_null_probabilities(meetings):
    """Return RECAST's edge probability by (u, v, snapshot), for every pair in every snapshot."""
    graphs = defaultdict(nx.Graph)
    for u, v, snapshot in meetings:
        graphs[snapshot].add_edge(u, v)
    return {
        (u, v, snapshot): min(1, graph.degree[u] * graph.degree[v] / (2 * graph.number_of_edges()))
        for snapshot, graph in graphs.items()
        for u, v in combinations(sorted(graph), 2)
    }


def sample_null_replica(probabilities, rng):
    """Return the meetings of one null replica, with an independent Bernoulli trial per pair and snapshot."""
    return [meeting for meeting, probability in probabilities.items() if rng.random() < probability]
