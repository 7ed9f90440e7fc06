"""The features of candidate pairs, and their scores under a model."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tieframe.kernels.arrays import FloatArray
from tieframe.methods.forecast.candidates import CandidateGraph
from tieframe.methods.forecast.parameters import LIFT_LOG_OFFSET, WALK_LOG_OFFSET
from tieframe.methods.shared.prediction.model import LogisticModel

_COMPARED_FEATURES = ("degree", "age", "idle_time", "new_partners_short", "partner_activity_short")
"""The node features whose difference between the two ends is a feature of a pair."""
_MULTIPLIED_FEATURES = ("degree", "new_partners_short")
"""Those of them that also enter products."""
_WALK_WEIGHTS = {"walk_long": "long", "walk_short": "short", "walk_three_hops": "long"}
"""The tie weights that each walk follows."""


def _iter_joint_features(graph: CandidateGraph, pairs: pl.DataFrame) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Yield the name and the values of each feature of `pairs` that is no sum over the two ends."""
    sources = pairs["source"].to_numpy()
    targets = pairs["target"].to_numpy()
    adamic_adar = pairs["adamic_adar"].to_numpy()
    has_shared_partner = (adamic_adar > 0).astype(np.float32)
    yield "adamic_adar", np.log1p(adamic_adar)
    yield "log_adamic_adar", np.log(adamic_adar + LIFT_LOG_OFFSET)
    yield "has_shared_partner", has_shared_partner
    yield "cosine_root", np.sqrt(pairs["cosine"].to_numpy())
    path_names = ("resource_allocation", "cosine", *_WALK_WEIGHTS)
    logarithms = {name: np.log(pairs[name].to_numpy() + WALK_LOG_OFFSET) for name in path_names}
    yield from logarithms.items()
    for name, decay in _WALK_WEIGHTS.items():
        # A long walk ends at a node in proportion to its weight. The lift is relative to that.
        inverse_shares = (graph.weight_sums[decay].sum() / graph.weight_sums[decay][targets]).astype(np.float32)
        yield f"{name}_lift", np.log(pairs[name].to_numpy() * inverse_shares + LIFT_LOG_OFFSET)
    similarity = np.einsum("ij,ij->i", graph.embedding.take(sources, 0), graph.embedding.take(targets, 0))
    yield "similarity", similarity

    # Products follow. A shared partner, for example, says less about two nodes that have many partners.
    yield "similarity_square", similarity**2
    yield "walk_square", logarithms["walk_long"] ** 2
    yield "shared_partner_by_three_hops", has_shared_partner * logarithms["walk_three_hops"]
    for name in _COMPARED_FEATURES:
        values = graph.history.node_features[name].to_numpy()
        source_values = values[sources] - graph.history.feature_means[name]
        target_values = values[targets] - graph.history.feature_means[name]
        yield f"{name}_difference", np.abs(source_values - target_values)
        if name in _MULTIPLIED_FEATURES:
            yield f"{name}_product", source_values * target_values
            yield f"{name}_squares", source_values**2 + target_values**2
            yield f"walk_by_{name}", logarithms["walk_long"] * (source_values + target_values)
            yield f"shared_partner_by_{name}", has_shared_partner * (source_values + target_values)


def compute_pair_features(graph: CandidateGraph, pairs: pl.DataFrame) -> pl.DataFrame:
    """Return all features of rows of `CandidateGraph.build_pairs`. A node feature is summed over the two ends."""
    node_features = graph.history.node_features
    node_sums = node_features[pairs["source"]] + node_features[pairs["target"]]
    return pl.DataFrame(dict(_iter_joint_features(graph, pairs))).hstack(node_sums)


@dataclass(frozen=True)
class PairScorer:
    """Applies a model of `compute_pair_features` to pairs, with the terms of each node computed once."""

    graph: CandidateGraph
    model: LogisticModel
    node_log_odds: FloatArray
    """Each node's part of the terms that are sums over the two ends."""

    @staticmethod
    def from_model(graph: CandidateGraph, model: LogisticModel) -> "PairScorer":
        """Evaluate the node terms of `model` for the nodes of `graph`."""
        features = graph.history.node_features
        node_model = LogisticModel(0, {name: value for name, value in model.coefficients.items() if name in features})
        return PairScorer(graph, model, features.with_columns(log_odds=node_model.log_odds)["log_odds"].to_numpy())

    def compute_log_odds(self, pairs: pl.DataFrame) -> FloatArray:
        """Return the log-odds of each row of `CandidateGraph.build_pairs`."""
        node_terms = self.node_log_odds[pairs["source"].to_numpy()] + self.node_log_odds[pairs["target"].to_numpy()]
        log_odds: FloatArray = (node_terms + self.model.intercept).astype(np.float32)
        for name, values in _iter_joint_features(self.graph, pairs):
            log_odds += values * self.model.coefficients.get(name, 0)
        return log_odds
