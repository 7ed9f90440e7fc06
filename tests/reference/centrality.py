"""The weighted centralities, written literally with NetworkX."""

import math
from collections import Counter
from fractions import Fraction
from itertools import combinations

import networkx as nx

_LENGTH_SCALE = 2**44
"""NetworkX compares path lengths exactly, so they are integers, whose sums do not depend on their order."""


def build_weighted_graph(events):
    """Return the graph of (members, weight) events, with each tie's fractional `weight` and its scaled `length`."""
    weights = Counter()
    for members, weight in events:
        for pair in combinations(sorted(members), 2):
            weights[pair] += Fraction(weight) / (len(members) - 1)
    graph = nx.Graph()
    for pair, weight in weights.items():
        graph.add_edge(*pair, weight=float(weight), length=round(_LENGTH_SCALE / math.log1p(weight)))
    return graph


def compute_efficiency(graph):
    distances = nx.all_pairs_dijkstra_path_length(graph, weight="length")
    return sum(1 / distance for _, row in distances for distance in row.values() if distance)


def compute_removal_impact(graph, node):
    return 1 - compute_efficiency(graph.subgraph(set(graph) - {node})) / compute_efficiency(graph)


def compute_centralities(graph):
    """Return the values of each column of `node_centrality`, by node."""
    return {
        "partner_count": dict(graph.degree),
        "weighted_degree": dict(graph.degree(weight="weight")),
        "weighted_betweenness": nx.betweenness_centrality(graph, weight="length", normalized=False),
        "weighted_pagerank": nx.pagerank(graph, tol=1e-13, max_iter=1000),
    }
