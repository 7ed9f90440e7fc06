"""The entry point of the partitioning: test a network for structure, and compute its recommended partition."""

import logging
from dataclasses import dataclass

import numpy as np

from tieframe.kernels.arrays import IntArray
from tieframe.methods.shared.metadata import StructureAssessment
from tieframe.methods.shared.partitioning import parameters
from tieframe.methods.shared.partitioning.edge_weights import EdgeWeights
from tieframe.methods.shared.partitioning.ensemble import (
    ConsensusPartition,
    LeidenEnsemble,
    compute_consensus_partition,
)
from tieframe.methods.shared.partitioning.structure_assessment import evaluate_structure
from tieframe.model.network import Network
from tieframe.runtime.progress import track_stage

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class PartitionResult:
    """The recommended partition of a network, with the weights and the test result behind it."""

    edge_weights: EdgeWeights
    detector: LeidenEnsemble
    structure: StructureAssessment
    consensus: ConsensusPartition | None
    """None if the network has no structure and no resolution was passed."""

    @property
    def labels(self) -> IntArray:
        """Each node's community, numbered from the largest. Without a `consensus`, all nodes are in community 0."""
        return self.consensus.labels if self.consensus else np.zeros(self.edge_weights.node_count, np.int32)


def find_partition(
    network: Network,
    seed: int,
    resolution: float | None = None,
    *,
    allow_splits: bool = False,
    edge_weights: EdgeWeights | None = None,
) -> PartitionResult:
    """Test `network` for community structure, and compute its consensus partition.

    Args:
        network: The network to partition, in which every node has a tie. `OrdinarySubnetwork` removes mass events.
        seed: The seed of all folds and Leiden runs.
        resolution: The resolution of modularity, or None to select it. If it is passed, a partition is computed even
            if the test finds no structure.
        allow_splits: Whether to split communities further at a passed `resolution`, as is done at a selected one.
        edge_weights: The weights for this network and seed, if they are already computed.
    """
    with track_stage("weighing ties", parameters.EDGE_WEIGHTS_PROGRESS):
        edge_weights = edge_weights or EdgeWeights.from_network(network, seed)
        detector = LeidenEnsemble.from_edge_weights(edge_weights, seed, network.limits)
    logger.info("Partitioning with the %s search profile, by_period=%s", detector.profile.name, detector.by_period)
    with track_stage("testing for structure", parameters.STRUCTURE_PROGRESS):
        structure = evaluate_structure(network, edge_weights, detector)
    if structure.found is False and resolution is None:
        logger.info("No community structure was found, so all nodes are in one community")
        return PartitionResult(edge_weights, detector, structure, None)
    with track_stage("recommending", parameters.CONSENSUS_PROGRESS):
        consensus = compute_consensus_partition(detector, resolution, allow_splits=allow_splits or resolution is None)
    logger.info("The consensus uses resolution %g and weightings %s", consensus.resolution, consensus.weightings)
    return PartitionResult(edge_weights, detector, structure, consensus)
