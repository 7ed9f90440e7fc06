"""The candidates for a node's new partners, and the sums over the paths that lead to them.

A node's candidates are the ends of a bounded number of paths of two and three hops, which follow the heaviest ties,
and the most active nodes of the network. The cost of a node therefore does not depend on any degree.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tieframe.kernels.arrays import (
    FloatArray,
    IntArray,
    concatenate_ranges,
    factorize_keys,
    get_segment_ids,
    iter_slices_by_cost,
)
from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.kernels.walks import Adjacency, allocate_paths, sum_by_index
from tieframe.methods.forecast import parameters
from tieframe.methods.forecast.history import History

_POPULARITY_FEATURES = ("new_partners_short", "new_partners_latest", "activity_short", "degree")
"""A node is popular if it ranks high by any of these."""


def compute_path_count(node_count: int) -> int:
    """Return the number of paths per node and step in a network of `node_count` nodes."""
    return min(path_count for threshold, path_count in parameters.PATH_COUNTS.items() if node_count > threshold)


@dataclass(frozen=True)
class CandidateGraph:
    """The ties of a history, prepared for walks."""

    history: History
    adjacency: Adjacency
    weights: dict[str, FloatArray]
    """The decayed weights `long` and `short` of each edge of `adjacency`."""
    weight_sums: dict[str, FloatArray]
    """Their sums for each node."""
    norms: FloatArray
    """The Euclidean norm of each node's `long` weights."""
    popular_nodes: IntArray
    """All nodes, in descending order of popularity."""
    embedding: FloatArray
    """The result of `Adjacency.embed_nodes`."""
    path_count: int

    @staticmethod
    def from_history(history: History, path_count: int, seed: int) -> "CandidateGraph":
        """Prepare walks that follow at most `path_count` paths per node and step."""
        edges = history.edges
        nodes = edges["node"].to_numpy()
        node_count = len(history.node_codes)
        adjacency, order = Adjacency.from_edges(nodes, edges["other"].to_numpy(), edges["long"].to_numpy(), node_count)
        weights = {name: edges[name].to_numpy() for name in ("long", "short")}
        best_rank = pl.min_horizontal(pl.col(_POPULARITY_FEATURES).rank("ordinal", descending=True))
        return CandidateGraph(
            history=history,
            adjacency=adjacency,
            weights={name: values[order] for name, values in weights.items()},
            weight_sums={name: sum_by_index(nodes, values) for name, values in weights.items()},
            norms=np.sqrt(np.bincount(nodes, weights["long"] ** 2)),
            popular_nodes=np.argsort(history.node_features.select(best_rank).to_series().to_numpy(), kind="stable"),
            embedding=adjacency.embed_nodes(
                weights["long"][order],
                parameters.EMBEDDING_DIMENSIONS,
                create_rng(seed, RandomStream.FORECAST_EMBEDDING),
            ),
            path_count=path_count,
        )

    @property
    def node_count(self) -> int:
        """The number of nodes in the history."""
        return len(self.norms)

    @cached_property
    def adamic_adar_weights(self) -> FloatArray:
        """What each node adds as a shared partner: 1 / ln(degree)."""
        weights: FloatArray = 1 / np.log(np.maximum(self.adjacency.degrees, 2))
        return weights

    @cached_property
    def expanded_degrees(self) -> IntArray:
        """The degree of each node, or 0 if it exceeds `MAX_EXPANDED_DEGREE`."""
        return np.where(self.adjacency.degrees <= parameters.MAX_EXPANDED_DEGREE, self.adjacency.degrees, 0)

    @property
    def typical_path_count(self) -> int:
        """About how many paths a node follows in a step. In a sparse network that is far fewer than `path_count`."""
        return min(self.path_count, parameters.PATHS_PER_PARTNER * len(self.adjacency.neighbors) // self.node_count)

    @property
    def sample_nodes(self) -> IntArray:
        """The recently active nodes, or a random sample of them, whose candidates are the examples of a period."""
        return self.history.recent_nodes[
            : max(parameters.SAMPLE_PATHS // self.typical_path_count, parameters.MIN_SAMPLE_NODES)
        ]

    def split_into_blocks(self, sources: IntArray, extra_costs: IntArray | int = 0) -> list[IntArray]:
        """Divide `sources` into the blocks of one task each. `extra_costs` are further paths of each source."""
        costs = self.path_count + self.adjacency.degrees[sources] + extra_costs
        return [sources[block] for block in iter_slices_by_cost(costs, parameters.BLOCK_PATHS)]

    def list_leading_keys(self, sources: IntArray, ordered_nodes: IntArray, counts: IntArray) -> IntArray:
        """Return the keys that pair each source with the first `counts` of `ordered_nodes` that it can meet.

        A key is `row * node_count + target`, where `row` is an index in `sources`.
        """
        starts = np.zeros(len(sources), np.int64)
        sizes = np.full(len(sources), len(ordered_nodes))
        if (kinds := self.history.node_kinds) is not None:
            is_source_kind = kinds[ordered_nodes]
            ordered_nodes = np.concatenate([ordered_nodes[is_source_kind], ordered_nodes[~is_source_kind]])
            starts = np.where(kinds[sources], is_source_kind.sum(), 0)
            sizes = np.where(kinds[sources], (~is_source_kind).sum(), is_source_kind.sum())
        counts = np.minimum(counts, sizes)
        keys: IntArray = get_segment_ids(counts) * self.node_count + ordered_nodes[concatenate_ranges(starts, counts)]
        return keys

    def build_pairs(self, sources: IntArray, extra_keys: IntArray | None = None) -> pl.DataFrame:
        """Find the candidates of `sources`, and compute the sums over their paths.

        Args:
            sources: Ascending node indices.
            extra_keys: Pairs to include although they may be no candidates, as `list_leading_keys` encodes them.

        Returns:
            One row per pair that has no tie and can have one, sorted: its `key`, `row`, `source`, `target`,
            `is_candidate`, and the sums that `compute_pair_features` transforms.
        """
        node_count = self.node_count
        tie_rows, tie_edges = self.adjacency.expand_nodes(sources, node_count)
        tie_keys = tie_rows * node_count + self.adjacency.neighbors[tie_edges]
        two_hop_keys, two_hop_sums = self._walk_two_hops(sources)
        three_hop_keys, three_hop_masses = self._walk_third_hop(sources, two_hop_keys, two_hop_sums["walk_long"])
        # A node's partners take up part of the list, so it is longer by their number.
        popular_counts = self.typical_path_count // parameters.PATHS_PER_POPULAR_NODE + parameters.PARTNER_COUNT + 1
        popular_keys = self.list_leading_keys(
            sources, self.popular_nodes, popular_counts + self.adjacency.degrees[sources]
        )
        own_keys = np.arange(len(sources)) * node_count + sources
        parts = [two_hop_keys, three_hop_keys, popular_keys, tie_keys, own_keys]
        keys, codes = factorize_keys(np.concatenate(parts if extra_keys is None else [*parts, extra_keys]))
        two_hop_codes, three_hop_codes, popular_codes, *excluded_codes, _ = np.split(
            codes, np.cumsum([len(part) for part in parts])
        )

        rows, targets = np.divmod(keys, node_count)
        is_valid = np.ones(len(keys), np.bool_)
        is_valid[np.concatenate(excluded_codes)] = False
        if (kinds := self.history.node_kinds) is not None:
            is_valid &= kinds[sources[rows]] != kinds[targets]
        is_candidate = np.zeros(len(keys), np.bool_)
        is_candidate[np.concatenate([two_hop_codes, three_hop_codes, popular_codes])] = True
        columns = {"key": keys, "row": rows, "source": sources[rows], "target": targets, "is_candidate": is_candidate}
        for name, sums in two_hop_sums.items():
            columns[name] = np.zeros(len(keys), np.float32)
            columns[name][two_hop_codes] = sums
        columns["walk_three_hops"] = np.bincount(three_hop_codes, three_hop_masses, len(keys)).astype(np.float32)
        return pl.DataFrame(columns).filter(is_valid)

    def _expand_walks(self, rows: IntArray, nodes: IntArray, masses: FloatArray) -> tuple[IntArray, IntArray]:
        """Follow edges from the `nodes` that the walks of `rows` have reached. Return as `Adjacency.expand_nodes`."""
        edge_counts = allocate_paths(rows, self.expanded_degrees[nodes], masses, self.path_count)
        return self.adjacency.expand_nodes(nodes, edge_counts)

    def _walk_two_hops(self, sources: IntArray) -> tuple[IntArray, dict[str, FloatArray]]:
        """Return the distinct keys of the ends of the two-hop paths from `sources`, and sums over those paths."""
        adjacency = self.adjacency
        rows, first_edges = adjacency.expand_nodes(sources, self.path_count)
        partners = adjacency.neighbors[first_edges]
        first_weights = {name: weights[first_edges] for name, weights in self.weights.items()}
        steps, second_edges = self._expand_walks(rows, partners, first_weights["long"])
        keys, codes = factorize_keys((rows * self.node_count)[steps] + adjacency.neighbors[second_edges])
        second_weights = {name: weights[second_edges] for name, weights in self.weights.items()}
        terms = {
            "adamic_adar": self.adamic_adar_weights[partners][steps],
            "resource_allocation": (1 / adjacency.degrees[partners])[steps],
            "cosine": (first_weights["long"] / self.norms[sources[rows]])[steps] * second_weights["long"],
        }
        for name, weight_sums in self.weight_sums.items():
            masses = first_weights[name] / (weight_sums[sources[rows]] * weight_sums[partners])
            terms[f"walk_{name}"] = masses[steps] * second_weights[name]
        sums = {name: sum_by_index(codes, values, len(keys)) for name, values in terms.items()}
        sums["cosine"] = sums["cosine"] / self.norms[keys % self.node_count]
        return keys, sums

    def _walk_third_hop(self, sources: IntArray, keys: IntArray, masses: FloatArray) -> tuple[IntArray, FloatArray]:
        """Continue the walks that are at `keys` with probabilities `masses`. Return the key and mass of each path."""
        rows, nodes = np.divmod(keys, self.node_count)
        is_away = nodes != sources[rows]
        rows, nodes, masses = rows[is_away], nodes[is_away], masses[is_away]
        steps, edges = self._expand_walks(rows, nodes, masses)
        path_masses = (masses / self.weight_sums["long"][nodes])[steps] * self.weights["long"][edges]
        return (rows * self.node_count)[steps] + self.adjacency.neighbors[edges], path_masses
