"""The recommended communities, which have the same numbers and names in every method that reports them."""

import numpy as np
import polars as pl

from tieframe.kernels.arrays import IntArray
from tieframe.methods.shared import intermediate_keys
from tieframe.methods.shared.options import PartitionOptions
from tieframe.methods.shared.partitioning.consensus import relabel_by_size
from tieframe.methods.shared.partitioning.custom_names import assign_names, load_custom_names
from tieframe.methods.shared.partitioning.ordinary_subnetwork import OrdinarySubnetwork
from tieframe.methods.shared.partitioning.partition import PartitionResult, find_partition
from tieframe.model.method_result import IntermediateTables
from tieframe.model.network import Network

_PARTITION_KEYS = (
    intermediate_keys.NODE_COMMUNITIES,
    intermediate_keys.COMMUNITY_NAMES,
    intermediate_keys.PAIR_WEIGHTS,
    intermediate_keys.ENSEMBLE_LABELS,
    intermediate_keys.PARTITION_SUMMARY,
)


def find_recommended_labels(
    subnetwork: OrdinarySubnetwork, options: PartitionOptions
) -> tuple[PartitionResult, IntArray]:
    """Return the partition of `subnetwork`, and the community of each node of its full network."""
    network = subnetwork.network
    partition = find_partition(network, options.randomness.seed, options.explicit_resolution)
    if partition.consensus is None:
        return partition, np.zeros(subnetwork.full_network.nodes.height, np.int32)
    # Communities of equal size are numbered by their first node id.
    node_rank = network.node_rank.to_numpy()
    labels = relabel_by_size(partition.labels[node_rank.argsort()])[node_rank]
    return partition, subnetwork.extend_labels(labels, int(labels.max()) + 1)


def build_partition_tables(
    partition: PartitionResult, nodes: pl.DataFrame, names: pl.DataFrame, next_number: int
) -> IntermediateTables:
    """Return the tables through which later methods use `partition`. `intermediate_keys` describes them."""
    consensus = partition.consensus
    runs = consensus.sample_runs(partition.detector.profile.support_run_count) if consensus else []
    tables = IntermediateTables()
    tables[intermediate_keys.NODE_COMMUNITIES] = nodes
    tables[intermediate_keys.COMMUNITY_NAMES] = names.select("community", "name")
    tables[intermediate_keys.PAIR_WEIGHTS] = partition.edge_weights.pair_weights
    tables[intermediate_keys.ENSEMBLE_LABELS] = pl.DataFrame({str(index): run for index, run in enumerate(runs)})
    tables[intermediate_keys.PARTITION_SUMMARY] = pl.DataFrame(
        {"resolution": [consensus.resolution if consensus else None], "next_number": [next_number]}
    )
    return tables


def get_recommended_communities(
    network: Network, options: PartitionOptions, upstream: IntermediateTables
) -> IntermediateTables:
    """Return the tables of `build_partition_tables`: those of `upstream`, or else as `communities` computes them."""
    if intermediate_keys.NODE_COMMUNITIES in upstream:
        tables = IntermediateTables()
        for key in _PARTITION_KEYS:
            tables[key] = upstream[key]
        return tables
    subnetwork = OrdinarySubnetwork.from_network(network)
    partition, labels = find_recommended_labels(subnetwork, options)
    nodes = pl.DataFrame({"node": np.arange(len(labels)), "community": labels})
    names = assign_names(subnetwork.build_names(nodes), load_custom_names(network, options))
    return build_partition_tables(partition, nodes, names, int(labels.max()) + 1)
