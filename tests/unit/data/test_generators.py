"""The bundled samples match their generators, and the methods recover what the generators plant."""

import polars as pl

import tieframe as tf
from tieframe.data import SAMPLES, demo, generators, sample
from tieframe.data.__main__ import write_samples


def test_samples_match_generators(tmp_path):
    write_samples(tmp_path)
    for name in (*SAMPLES, *(f"{name}_truth" for name in SAMPLES)):
        assert (tmp_path / sample(name).name).read_text() == sample(name).read_text()


def test_roles_recover_planted_specialisms():
    dataset = generators.generate_qa_posts()
    most_active = tf.roles(tf.read(dataset.events), credit="sender").node_roles.sort("active_snapshots").tail(10)
    with_truth = most_active.join(dataset.truth, on="node")
    assert with_truth["relevant"].list.first().to_list() == with_truth["specialism"].to_list()


def test_demo_run_recovers_planted_changes(demo_run):
    assert demo_run.ties["class"].value_counts()["count"].ge(20).to_list() == [True] * 4
    topics = {name.partition(" (")[0] for name in demo_run.community_summary["name"]}
    assert topics == set(pl.read_csv(sample("demo_truth"))["group"])

    community_topics = {
        community: name.partition(" (")[0] for community, name in demo_run.community_lives["community", "name"].rows()
    }
    [(year, kind, old, new)] = demo_run.community_events["snapshot", "kind", "community", "other"].rows()
    assert (year, kind, community_topics[old], community_topics[new]) == (
        demo.SPLIT_YEAR,
        "split",
        "coral reefs",
        "kelp forests",
    )
    [(node, year, old, new)] = demo_run.moves["node", "snapshot", "from_community", "to_community"].rows()
    assert (node, year, community_topics[old], community_topics[new]) == (
        demo.MOVING_NODE,
        demo.MOVE_YEAR,
        "glacier ice",
        "honey bees",
    )

    top_attribute = demo_run.attribute_summary.top_k(1, by=pl.col("taken_up") - pl.col("expected")).row(0, named=True)
    assert (top_attribute["attribute"], top_attribute["experts"]) == (demo.DIFFUSING_TOPIC, 3)
    assert top_attribute["ratio"] > 2
