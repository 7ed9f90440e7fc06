"""The force-directed layouts of the overview and of the report's subgraphs."""

from itertools import combinations

import numpy as np
import vl_convert

from tieframe.graphs.graph import Graph
from tieframe.results.layout import build_subgraph_layout_spec, compute_grid_layout, compute_node_layout

# Two cliques of five nodes, joined by one edge.
EDGES = [*combinations(range(5), 2), *combinations(range(5, 10), 2), (4, 5)]
GROUPS = np.repeat([0, 1], 5)


def build_graph():
    sources, targets = np.array(EDGES).T
    return Graph(len(GROUPS), sources, targets).with_weights(np.ones(len(EDGES)))


def assert_groups_are_separated_in_unit_square(positions):
    assert ((positions >= 0) & (positions <= 1)).all()
    centroids = np.array([positions[np.equal(GROUPS, group)].mean(axis=0) for group in (0, 1)])
    nearest_centroids = np.linalg.norm(positions[:, None] - centroids, axis=2).argmin(axis=1)
    assert nearest_centroids.tolist() == GROUPS.tolist()


def test_compute_node_layout_separates_groups():
    layout = compute_node_layout(build_graph(), GROUPS, seed=0)
    assert_groups_are_separated_in_unit_square(layout.select("x", "y").to_numpy())


def test_compute_grid_layout_assigns_distinct_cells():
    layout = compute_grid_layout(build_graph(), seed=0).select("x", "y")
    assert layout.n_unique() == len(GROUPS)
    assert layout["y"].n_unique() == 3
    assert 0 < layout.to_numpy().min() < layout.to_numpy().max() < 1


def test_subgraph_layout_spec_separates_groups():
    spec = build_subgraph_layout_spec()
    edges, nodes = spec["data"]
    edges["values"] = [
        {"source": source, "target": target, "isInterGroup": source < 5 <= target} for source, target in EDGES
    ]
    nodes["values"] = [{"isPinned": False} for _ in GROUPS]
    spec["signals"] = [{"name": "nodeCount", "value": len(GROUPS)}]
    encoding = {"enter": {"x": {"field": "unitX"}, "y": {"field": "unitY"}}}
    spec["marks"] = [{"type": "symbol", "from": {"data": "nodes"}, "encode": encoding}]
    [frame] = vl_convert.vega_to_scenegraph(spec)["scenegraph"]["items"]
    positions = np.array([(symbol["x"], symbol["y"]) for symbol in frame["items"][0]["items"]])
    assert_groups_are_separated_in_unit_square(positions.round(9))
