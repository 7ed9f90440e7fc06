"""The force-directed layouts of all network plots: their edge weights, parameters and scaling to the unit square.

Two simulations are needed, because neither is fast enough where the other runs. Times are for the demo,
whose overview has 384 nodes:

- The overview, which the report opens with and the notebook chart shows, is laid out here by igraph in 0.3 s. Vega
  takes 1.2 s in the browser, which would more than double the time to open the report, and 2.3 s through vl-convert.
  With 100 iterations instead of 250 it takes 0.3 s, but the share of a node's five nearest nodes that are in its
  community falls to 82%, from 94% with igraph.
- The subgraph of a node or group is laid out on demand in the browser, which has Vega and no igraph. Precomputing
  the layouts of all nodes' subgraphs takes 1.8 s, and 51 s for 101,000 nodes.

The page has no layout logic of its own: it runs the specification from `build_subgraph_layout_spec`.
"""

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tieframe.graphs.detection import compute_force_layout
from tieframe.graphs.graph import Graph
from tieframe.results.charts import VegaSpec
from tieframe.runtime import subprocess_pool

_INTER_GROUP_WEIGHT = 0.3
"""Scales the attraction of a tie between two cohesive groups in both simulations, so that the groups separate."""
_EPSILON = 1e-9
"""The lower bound of divisors that are zero for a degenerate graph."""

# The overview of nodes.
_CORE_PERCENTILE = 90
"""Nodes beyond this percentile of the distance from the centre are outliers."""
_OUTLIER_MARGIN = 0.3
"""The width of the ring into which outliers are compressed, relative to the radius of the core."""
_COORDINATE_DECIMALS = 4
"""Finer than a pixel. More digits only enlarge the report."""

# The overview of groups: a grid whose cells are large enough for a label.
_GRID_COLUMNS = 5
_GRID_ROWS = 6
MAX_PLOTTED_GROUPS = _GRID_COLUMNS * _GRID_ROWS
_CELL_OFFSET = 0.3
"""The position of a node in its cell on both axes, as a fraction. It leaves space for the label below."""
_ODD_ROW_SHIFT = 0.4
"""The horizontal shift of every second row in cells, which keeps edges from passing through other nodes."""

# Subgraphs. Lengths are in the units of the simulation.
_MAX_EDGES_PER_NODE = 10
"""Only the strongest ties attract, up to this multiple of the node count. It bounds the time for a dense subgraph."""
_RANK_DECAY = 0.7
"""The fraction by which attraction falls linearly from the strongest tie to the weakest."""
_EDGE_LENGTH = 45
_REPULSION = 120
_COLLISION_RADIUS = 14
_GRAVITY = 0.12
"""The attraction to the origin, which keeps disconnected components in view."""
_ITERATION_COUNT = 250
_MIN_EXTENT = 150
"""A layout that is smaller than this is not stretched to fill the plot."""


def compute_node_layout(graph: Graph, node_groups: NDArray[np.generic] | None, seed: int) -> pl.DataFrame:
    """Lay out a weighted graph, with the attraction w / sqrt(s_i * s_j) for weight w and node strengths s.

    Args:
        graph: The nodes and ties to plot.
        node_groups: The cohesive group of each node, or None if there are no such groups.
        seed: The seed of the initial positions.

    Returns:
        One row per node: its `code`, and `x` and `y` in [0, 1].
    """
    attraction = _get_weights(graph) / np.sqrt(_compute_strength_products(graph))
    if node_groups is not None:
        attraction *= np.where(node_groups[graph.source] == node_groups[graph.target], 1, _INTER_GROUP_WEIGHT)
    positions = _run_simulation(graph, attraction, seed)
    return _to_position_frame(_scale_to_unit_square(_compress_outliers(positions)))


def compute_grid_layout(graph: Graph, seed: int) -> pl.DataFrame:
    """Lay out a weighted graph of groups on a grid, on which strongly connected groups are adjacent.

    The attraction is proportional to w^2 / (s_i * s_j) for weight w and node strengths s. The simulated positions are
    then assigned to rows by the rank of y, and to columns by the rank of x.

    Returns:
        One row per group: its `code`, and `x` and `y` in [0, 1].
    """
    attraction = _get_weights(graph) ** 2 / _compute_strength_products(graph)
    positions = _to_position_frame(_run_simulation(graph, attraction / attraction.max(initial=_EPSILON), seed))
    column_count = min(_GRID_COLUMNS, math.ceil(graph.node_count**0.5))
    row = pl.col("row")
    column = pl.col("x").rank("ordinal").over(row) - (1 - _CELL_OFFSET) + row % 2 * _ODD_ROW_SHIFT
    return positions.with_columns(row=(pl.col("y").rank("ordinal") - 1) // column_count).select(
        "code", x=column / column_count, y=(row + _CELL_OFFSET) / (row.max() + 1)
    )


def build_subgraph_layout_spec() -> VegaSpec:
    """Return the Vega specification with which the report lays out a subgraph.

    The page supplies the `values` of two data sets, and reads `unitX` and `unitY`, in [0, 1], from the second:

    - `edges`, from the strongest: `source` and `target` as node indices, and `isInterGroup`.
    - `nodes`: `isPinned`, which fixes a node at the origin.

    It also sets the signal `nodeCount`. An edge's attraction falls with its rank, and is divided by the smaller degree
    of its endpoints.
    """
    group_factor = f"(datum.isInterGroup ? {_INTER_GROUP_WEIGHT} : 1)"
    rank_factor = f"(1 - {_RANK_DECAY} * (datum.rank - 1) / datum.edgeCount)"
    edge_transforms = [
        {"type": "window", "ops": ["row_number"], "as": ["rank"]},
        {"type": "filter", "expr": f"datum.rank <= {_MAX_EDGES_PER_NODE} * nodeCount"},
        {"type": "joinaggregate", "ops": ["count"], "as": ["edgeCount"]},
        {"type": "formula", "expr": f"{group_factor} * {rank_factor}", "as": "weight"},
        {"type": "fold", "fields": ["source", "target"], "as": ["side", "endpoint"]},
        {"type": "joinaggregate", "groupby": ["endpoint"], "ops": ["count"], "as": ["degree"]},
        {
            "type": "aggregate",
            "groupby": ["source", "target", "weight"],
            "ops": ["min"],
            "fields": ["degree"],
            "as": ["minDegree"],
        },
    ]
    attraction = {"expr": "datum.weight / datum.minDegree"}
    forces = [
        {"force": "nbody", "strength": -_REPULSION},
        {"force": "collide", "radius": _COLLISION_RADIUS},
        {"force": "link", "links": "edges", "distance": _EDGE_LENGTH, "strength": attraction},
        *({"force": axis, axis: "origin", "strength": _GRAVITY} for axis in "xy"),
    ]
    node_transforms = [
        {"type": "formula", "expr": "0", "as": "origin"},
        *({"type": "formula", "expr": "datum.isPinned ? 0 : null", "as": field} for field in ("fx", "fy")),
        {"type": "force", "static": True, "iterations": _ITERATION_COUNT, "forces": forces},
        *_build_scaling_transforms("x", "unitX"),
        *_build_scaling_transforms("y", "unitY"),
    ]
    return {"data": [{"name": "edges", "transform": edge_transforms}, {"name": "nodes", "transform": node_transforms}]}


def _build_scaling_transforms(axis: str, output_field: str) -> list[VegaSpec]:
    """Return the Vega transforms that do what `_scale_to_unit_square` does for one axis, given `_MIN_EXTENT`."""
    extent = f"{axis}Extent"
    scaled = f"0.5 + (datum.{axis} - ({extent}[0] + {extent}[1]) / 2) / max(span({extent}), {_MIN_EXTENT})"
    return [
        {"type": "extent", "field": axis, "signal": extent},
        {"type": "formula", "expr": scaled, "as": output_field},
    ]


def _get_weights(graph: Graph) -> NDArray[np.float64]:
    """Return the edge weights of a graph that must be weighted."""
    assert graph.weights is not None
    return graph.weights


def _compute_strength_products(graph: Graph) -> NDArray[np.float64]:
    """Return, for each edge, the product of the weighted degrees of its endpoints."""
    strengths = graph.compute_strengths()
    return np.asarray(strengths[graph.source] * strengths[graph.target])


def _run_simulation(graph: Graph, attraction: NDArray[np.float64], seed: int) -> NDArray[np.float64]:
    """Return igraph's Fruchterman-Reingold positions, of shape (node_count, 2), with `attraction` as edge weights."""
    return subprocess_pool.run_in_subprocess(compute_force_layout, graph.with_weights(attraction), seed)


def _to_position_frame(positions: NDArray[np.float64]) -> pl.DataFrame:
    """Return an array of positions as the columns `code`, `x` and `y`."""
    return pl.DataFrame({"code": range(len(positions)), "x": positions[:, 0], "y": positions[:, 1]})


def _compress_outliers(positions: NDArray[np.float64]) -> NDArray[np.float64]:
    """Centre `positions` on their median and move outliers inwards, so that they do not shrink the rest of the plot."""
    positions = positions - np.median(positions, axis=0)
    radii = np.hypot(*positions.T)
    core_radius = max(float(np.percentile(radii, _CORE_PERCENTILE)), _EPSILON)
    compressed_radii = core_radius + _OUTLIER_MARGIN * core_radius * np.tanh(radii / core_radius - 1)
    factors = np.where(radii > core_radius, compressed_radii / np.maximum(radii, core_radius), 1)
    return np.asarray(positions * factors[:, None])


def _scale_to_unit_square(positions: NDArray[np.float64]) -> NDArray[np.float64]:
    """Map the bounding box of `positions` to the unit square. An axis without extent maps to 0.5."""
    centered = positions - (positions.max(axis=0) + positions.min(axis=0)) / 2
    extents = np.maximum(np.ptp(positions, axis=0), _EPSILON)
    return np.asarray((0.5 + centered / extents).round(_COORDINATE_DECIMALS))
