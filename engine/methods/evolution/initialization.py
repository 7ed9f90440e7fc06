"""The candidates for group moves: the static communities of each half and quarter of the periods."""

import numpy as np

from tieframe.graphs.graph import Graph
from tieframe.graphs.jobs import DetectionJob, run_detection_jobs
from tieframe.kernels.arrays import IntArray
from tieframe.methods.evolution import parameters
from tieframe.methods.evolution.multilayer_graph import MultilayerGraph
from tieframe.runtime.limits import ResourceLimits

ABSENT_LABEL = -1
"""The label of a node that has no tie in a window."""

_WINDOW_GRAPH_NAME_TEMPLATE = "range({start}, {stop})"
"""The names of graphs key the random streams of community detection."""


def detect_window_communities(
    graph: MultilayerGraph, resolution: float, seed: int, limits: ResourceLimits
) -> list[IntArray]:
    """Return, for each half and quarter of the periods, each node's community or `ABSENT_LABEL`."""
    window_graphs = _build_window_graphs(graph)
    is_approximate = graph.profile.is_approximate
    jobs = [DetectionJob(name, resolution=resolution, is_approximate=is_approximate) for name in window_graphs]
    partitions = run_detection_jobs(window_graphs, jobs, seed, limits)
    return [
        np.where(window_graph.compute_strengths() > 0, labels, ABSENT_LABEL)
        for window_graph, labels in zip(window_graphs.values(), partitions, strict=True)
    ]


def _build_window_graphs(graph: MultilayerGraph) -> dict[str, Graph]:
    """Return the static graph of each distinct, non-empty window of periods, by name."""
    window_graphs = {}
    for window_count in parameters.WINDOW_DIVISIONS:
        for window_index in range(window_count):
            start = graph.period_count * window_index // window_count
            stop = graph.period_count * (window_index + 1) // window_count
            name = _WINDOW_GRAPH_NAME_TEMPLATE.format(start=start, stop=stop)
            if start < stop and name not in window_graphs:
                window_graphs[name] = graph.build_static_graph(range(start, stop))
    return window_graphs
