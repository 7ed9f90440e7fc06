"""The recommended partition under each search profile, which is injected on a small network."""

import pytest

import tieframe as tf
from tieframe.data import generators
from tieframe.graphs.partition_similarity import compute_partition_similarity
from tieframe.methods.shared.partitioning.partition import find_partition


def generate_contacts(mixing):
    return generators.generate_pair_contacts(80, 2000, 4, mixing=mixing)


def test_profile_recovers_planted_groups(profile):
    planted = generate_contacts(mixing=0.3)
    network = tf.read(planted.events)
    partition = find_partition(network, seed=0)
    groups = network.nodes.join(planted.truth, on="node", maintain_order="left")["group"]
    assert partition.structure.found is True
    similarity = compute_partition_similarity(partition.labels, groups.to_numpy())
    assert similarity["ami"] == pytest.approx(1)


def test_profile_finds_no_structure_in_noise(profile):
    partition = find_partition(tf.read(generate_contacts(mixing=1).events), seed=0)
    assert partition.detector.profile is profile
    assert partition.structure.found is False
    assert set(partition.labels) == {0}


def test_profile_is_deterministic_for_one_seed(profile):
    # At this mixing the runs disagree, so an unseeded one would change the result.
    events = generate_contacts(mixing=0.6).events
    first = find_partition(tf.read(events), seed=3)
    second = find_partition(tf.read(events.reverse(), threads=1), seed=3)
    first_runs = [tuple(labels) for labels in first.consensus.run_labels]
    assert len(set(first_runs)) > 1
    assert first_runs == [tuple(labels) for labels in second.consensus.run_labels]
    assert first.labels.tolist() == second.labels.tolist()
    assert first.structure == second.structure
