"""Networks with known changes, and scores of `evolution` against them, for tests and benchmarks."""

import numpy as np
import polars as pl

import tieframe as tf
from tests.support.real_datasets import CONTACT_DATASETS
from tieframe.graphs.partition_similarity import compute_partition_similarity


def generate_id_swap_log(name, share, seed):
    """Return the hourly events of a contact data set with planted moves, and the true group per node and snapshot.

    The fraction `share` of nodes swap ids in pairs, permanently, at a time in the middle half of the log.
    """
    log_path, truth_path = CONTACT_DATASETS[name]
    network = tf.read(log_path, snapshot="hour")
    rng = np.random.default_rng(seed)
    group_names = dict(pl.read_csv(truth_path, separator="\t", has_header=False)[:, :2].rows())
    _, groups = np.unique([group_names[int(node)] for node in network.nodes["node"]], return_inverse=True)
    node_count = len(groups)
    events = network.event_log.collect()
    snapshots = events["snapshot"].to_numpy()
    sources, targets = np.array(events["members"].to_list()).T
    active_snapshots = np.unique(snapshots)

    # ids[snapshot, node] is the id of the node in that snapshot. Each row is its own inverse permutation.
    ids = np.tile(np.arange(node_count), (snapshots.max() + 1, 1))
    for left, right in rng.permutation(node_count)[: int(share * node_count) // 2 * 2].reshape(-1, 2):
        swap_snapshot = active_snapshots[rng.integers(len(active_snapshots) // 4, 3 * len(active_snapshots) // 4)]
        ids[swap_snapshot:, [left, right]] = right, left
    swapped_events = {"source": ids[snapshots, sources], "target": ids[snapshots, targets], "snapshot": snapshots}
    truth_snapshots, truth_nodes = np.nonzero(ids >= 0)
    truth = {"node": truth_nodes, "snapshot": truth_snapshots, "group": groups[ids[truth_snapshots, truth_nodes]]}
    return pl.DataFrame(swapped_events), pl.DataFrame(truth)


def join_true_groups(network, truth):
    """Return each `node` in each `snapshot` in which it is active, with its true `group`."""
    active = pl.concat(network.meetings.select("snapshot", node=end) for end in ("source", "target")).unique()
    return active.cast(pl.Int64).join(truth, on=["node", "snapshot"]).sort("snapshot", "node")


def join_communities(active_nodes, results):
    """Add the detected `community` to each row of `join_true_groups`."""
    history = results.community_history.cast({"node": pl.Int64})
    has_started = pl.col("since") <= pl.col("snapshot")
    has_not_ended = (pl.col("snapshot") < pl.col("until")).fill_null(True)
    assignments = active_nodes.join(history, on="node").filter(has_started, has_not_ended)
    assert assignments.height == active_nodes.height, "the history must cover each active node once"
    return assignments


def compute_ami(assignments):
    return compute_partition_similarity(assignments["community"].to_numpy(), assignments["group"].to_numpy())["ami"]


def count_detected_events(dataset, results, assignments):
    """Return the number of planted group events that were detected, and the number of other detections.

    A detection matches if it has the same kind, involves the planted group, and is at most one period off.
    """
    period_starts = results.community_periods["since"].unique().sort()
    groups = dict(assignments.group_by("community").agg(pl.col("group").mode().min()).rows())
    detected_events = [
        (kind, {groups.get(community), groups.get(other_community)}, period_starts.search_sorted(snapshot, "right"))
        for snapshot, kind, community, other_community, *_ in results.community_events.rows()
    ]
    match_count = sum(
        any(
            kind == planted_kind
            and group in involved_groups
            and abs(period - period_starts.search_sorted(snapshot, "right")) <= 1
            for kind, involved_groups, period in detected_events
        )
        for snapshot, planted_kind, group, _ in dataset.group_events.rows()
    )
    return match_count, len(detected_events) - match_count


def score_planted_changes(dataset, **options):
    """Run `evolution` on an `EvolutionDataset`. Return the AMI, and counts of planted, detected and false changes."""
    network = tf.read(dataset.events)
    results = tf.evolution(network, **options)
    assignments = join_communities(join_true_groups(network, dataset.truth), results)
    true_event_count, false_event_count = count_detected_events(dataset, results, assignments)
    planted_moves = set(dataset.moves["node"])
    detected_moves = set(results.moves["node"].cast(pl.Int64))
    return {
        "ami": compute_ami(assignments),
        "events": dataset.group_events.height,
        "named": true_event_count,
        "false events": false_event_count,
        "moves": len(planted_moves),
        "moves found": len(detected_moves & planted_moves),
        "false moves": len(detected_moves - planted_moves),
    }


def score_id_swaps(name, share, seed):
    """Return the AMI on `generate_id_swap_log`, and the fraction of nodes that are reported to move."""
    events, truth = generate_id_swap_log(name, share, seed)
    network = tf.read(events)
    results = tf.evolution(network)
    assignments = join_communities(join_true_groups(network, truth), results)
    return compute_ami(assignments), results.moves["node"].n_unique() / network.nodes.height
