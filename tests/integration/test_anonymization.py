"""Anonymized results have the same values as plain ones, and do not reveal the sort order of the original ids."""

import random
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tieframe as tf
from tests.support.helpers import FAST_OPTIONS, assert_same_tables
from tieframe.data import generators
from tieframe.runtime.chunked_table import SpillBuffer

OPTIONS = {**FAST_OPTIONS, "algorithms": "none", "max_rounds": 1, "history": True, "shuffles": 1, "by": "venue"}
OPTIONS |= {"studies": True}
DATASET = generators.generate_coauthorship(80, 260, 4, 8, vocabulary_size=60)
# Some events have a sender, and twelve pairs are isolated components.
EVENTS = pl.concat(
    [
        DATASET.events.with_columns(has_sender=pl.int_range(pl.len()) % 3 == 0),
        pl.DataFrame(
            [([f"pair-{index:02}a", f"pair-{index:02}b"], 2003, "hello", "venue-1", False) for index in range(12)],
            ["authors", "year", "title", "venue", "has_sender"],
            orient="row",
        ),
    ]
)
NETWORK = tf.read(EVENTS)
TRUTH = DATASET.truth.select("node", "group")


@contextmanager
def use_seeded_secrets(seed):
    rng = random.Random(seed)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tieframe.model.pseudonyms.draw_secret", lambda: rng.randbytes(32))
        yield


@pytest.fixture(autouse=True)
def seed_secrets():
    with use_seeded_secrets(0):
        yield


@pytest.fixture(scope="module")
def plain_results():
    return tf.run(NETWORK, truth=TRUTH, **OPTIONS)


@pytest.fixture(scope="module", params=[1, 2])
def plain_and_anonymized(request, plain_results):
    with use_seeded_secrets(request.param):
        return plain_results, tf.run(tf.read(EVENTS), truth=TRUTH, anonymize=True, **OPTIONS)


def restore_original_ids(table, key):
    def restore_column(column):
        return column.replace(key["pseudonym"], key["original"])

    return table.with_columns(
        restore_column(pl.col(pl.String)), pl.col(pl.List(pl.String)).list.eval(restore_column(pl.element()))
    )


def normalize_table(table):
    """Remove what may differ: event and community numbers, tie-breaking choices, and the order of endpoints."""
    table = table.drop("event", "^(.*_)?community$", "name", "leaders", "topics", "relevant_counts", strict=False)
    if "source" in table and "adopted_snapshot" not in table:
        source_columns = [name for name in table.columns if name.startswith("source")]
        target_names = {name: name.replace("source", "target") for name in source_columns}
        reversed_pairs = table.rename(target_names | {new: old for old, new in target_names.items()}).select(
            table.columns
        )
        table = pl.concat([table, reversed_pairs.with_columns(-pl.col("^forward_share$") + 1)])
    if "other" in table and "change" in table:
        pair = ["group", "other"]
        table = table.drop("^.*_name$").with_columns(group=pl.min_horizontal(pair), other=pl.max_horizontal(pair))
    table = table.with_columns(pl.selectors.list().list.sort(), pl.selectors.float().round(7))
    return table.sort(table.columns)


def test_anonymize_preserves_all_values(plain_and_anonymized):
    plain, anonymized = plain_and_anonymized
    assert plain.tables == anonymized.tables and anonymized.manifest.anonymous and not plain.manifest.anonymous
    for name in set(plain.tables) - {"regulars", "attribute_spread"}:
        restored = restore_original_ids(anonymized[name], anonymized.key)
        assert_frame_equal(
            normalize_table(restored), normalize_table(plain[name].select(restored.columns)), abs_tol=1e-6
        )
    for section in ("counts", "ties", "denoise", "evolution"):
        assert anonymized.run[section] == plain.run[section]
    assert anonymized.run["communities"]["modularity"] == plain.run["communities"]["modularity"]
    regulars = restore_original_ids(anonymized.regulars, anonymized.key).rows()
    assert regulars and set(regulars) <= set(plain.regulars.rows())


def test_anonymize_preserves_senders_and_event_interactions(plain_and_anonymized, tmp_path):
    def list_sent_interactions(results, key):
        table = results.interaction_roles.join(results.events.filter("has_sender"), on="event")
        assert table.select(pl.col("members").list.first() == pl.col("source")).to_series().all()
        return sorted(
            restore_original_ids(table, key).select("source", "target", "source_state", "target_state").rows()
        )

    plain, anonymized = plain_and_anonymized
    assert list_sent_interactions(anonymized, anonymized.key) == list_sent_interactions(plain, anonymized.key)
    network = tf.read(EVENTS, anonymize=True, key=anonymized.save_key(tmp_path / "key.csv"))
    interactions = network.interactions.select("event", "source", "target")
    assert sorted(interactions.rows()) == anonymized.interaction_roles.select(interactions.columns).rows()


def test_anonymize_hides_sort_order_of_ids(plain_and_anonymized, tmp_path):
    _, anonymized = plain_and_anonymized
    network = tf.read(EVENTS, anonymize=True, key=anonymized.save_key(tmp_path / "key.csv"))
    pseudonyms = anonymized.key.filter(kind="node").sort("original")["pseudonym"]
    original_ranks = dict(zip(pseudonyms, range(len(pseudonyms)), strict=True))

    def is_correlated_with_id_order(nodes):
        return abs(np.corrcoef([original_ranks[node] for node in nodes], np.arange(len(nodes)))[0, 1]) > 0.6

    assert not is_correlated_with_id_order(pseudonyms.sort())
    tables = {name: anonymized[name] for name in anonymized.tables} | {"parsed": network.to_event_table().collect()}
    tables |= {"nodes": network.nodes, "interactions": network.interactions, "meetings": network.meetings}
    for name, table in tables.items():
        table = table.with_columns(node=pl.col("members").list.first()) if "members" in table else table
        time_column = next((column for column in ("time", "snapshot") if column in table), None)
        for partition in table.partition_by(time_column) if time_column else [table]:
            for nodes in (partition[column] for column in ("node", "source") if column in partition):
                assert nodes.n_unique() < 15 or not is_correlated_with_id_order(nodes), name
        if "target" in table and table.height > 100:
            is_in_order = [
                original_ranks[source] < original_ranks[target]
                for source, target in table.select("source", "target").rows()
            ]
            assert 0.3 < np.mean(is_in_order) < 0.7, name
    assert (
        anonymized.events.filter(~pl.col("has_sender"))["members"].list.eval(pl.element().is_sorted()).list.all().all()
    )
    # The twelve pairs are isomorphic, so only their ids could determine their community numbers and leaders.
    for communities in (anonymized.community_summary.filter(size=2), anonymized.community_lives.filter(nodes=2)):
        leaders = communities.sort("community")["leaders"].to_list()
        assert len(leaders) >= 12 and leaders == sorted(map(sorted, leaders))


def test_anonymize_hides_id_order_of_sorted_pairs():
    contacts = generators.generate_pair_contacts(40, 400, 2).events
    sorted_endpoints = {
        "source": pl.min_horizontal("source", "target"),
        "target": pl.max_horizontal("source", "target"),
    }
    sorted_contacts = contacts.with_columns(**sorted_endpoints)
    plain, anonymized = (tf.strength(tf.read(sorted_contacts, anonymize=anonymize)) for anonymize in (False, True))
    assert (
        anonymized.tie_strength["forward_share"].eq(1).all() and "To hide that order" in anonymized.manifest.notes[-1]
    )
    assert anonymized.tie_strength["strength"].sort().equals(plain.tie_strength["strength"].sort())
    for events in (contacts, sorted_contacts.with_columns(title=pl.lit("hello"))):
        pairs = tf.read(events, anonymize=True).interactions
        assert 0.3 < (pairs["source"] < pairs["target"]).mean() < 0.7
    assert "give that order away" in tf.inspect(tf.read(events, anonymize=True)).manifest.notes[-1]


@pytest.mark.parametrize(("null", "recipient_count"), [("auto", 0), ("events", 0), ("auto", 39)])
def test_anonymize_preserves_values_of_sorted_pairs(null, recipient_count):
    contacts = generators.generate_pair_contacts(40, 400, 2).events
    contacts = contacts.with_columns(
        source=pl.min_horizontal("source", "target"), target=pl.max_horizontal("source", "target")
    )
    broadcast = pl.DataFrame({"target": pl.int_range(1, recipient_count + 1, eager=True)})
    broadcast = broadcast.with_columns(source=pl.lit(0, pl.Int64), time=contacts["time"].min())
    network = tf.read(pl.concat([contacts, broadcast], how="diagonal"), directed="yes")
    plain, anonymized = (tf.ties(network, null=null, replicas=2, anonymize=anonymize) for anonymize in (False, True))
    assert anonymized.run["ties"] == plain.run["ties"]
    assert anonymized.run_state.network.mass_events.height == network.mass_events.height >= recipient_count
    assert_frame_equal(*(normalize_table(results.ties.drop("source", "target")) for results in (plain, anonymized)))


def test_anonymize_keeps_pseudonyms_within_one_network():
    network = tf.read(EVENTS)
    early_key = tf.inspect(tf.cut(network, until=2003), anonymize=True).key
    roles = tf.roles(network, anonymize=True)
    assert early_key.height < roles.key.height and set(early_key.rows()) <= set(roles.key.rows())
    assert tf.inspect(network, anonymize=True).key.equals(roles.key) and tf.inspect(roles).key.equals(roles.key)


def test_anonymize_keeps_thread_start_and_bipartite():
    network = tf.read(pl.DataFrame({"source": ["a", "b"], "target": ["x", "y"], "year": [2001, 2002]}), bipartite=True)
    events = network.event_log.collect().with_columns(thread_start=pl.min("time"))
    network = replace(network, event_log=SpillBuffer(network.limits, [events]))
    anonymous_network = tf.inspect(network, anonymize=True).run_state.network
    assert anonymous_network.is_two_mode
    assert anonymous_network.collapsed_network.event_log.collect()["snapshot"].to_list() == [0, 0]


def test_anonymize_is_equivalent_at_every_stage_and_irreversible(tmp_path):
    expected = tf.roles(tf.cut(NETWORK, since=2003), anonymize=True, by="venue")
    anonymous_network = tf.read(EVENTS, anonymize=True, key=expected.save_key(tmp_path / "key.csv"))
    assert_same_tables(tf.roles(tf.cut(anonymous_network, since=2003), by="venue"), expected)
    assert_same_tables(tf.roles(tf.roles(tf.cut(NETWORK, since=2003), by="venue"), anonymize=True), expected)
    assert_same_tables(tf.roles(expected, anonymize=False), expected)
    assert set(tf.roles(expected, keep_groups=True).role_shares["group"]) == {None, *EVENTS["venue"]}
    with pytest.raises(tf.TieframeError, match="--keep-tags is for anonymous results"):
        tf.roles(NETWORK, keep_tags=True)


def test_keep_tags_preserves_tags_but_not_words():
    events = EVENTS.with_columns(tags=pl.lit("Secret Tag"))
    for keep_tags in (False, True):
        network = tf.read(events, text="title", tags="tags", anonymize=True, keep_tags=keep_tags)
        expected = ["Secret Tag"] if keep_tags else []
        assert [name for name in network.vocabulary if not name.startswith("topic-")] == expected


def test_anonymize_maps_previous_results_to_new_pseudonyms():
    options = {"algorithms": "none", "truth_from": "venue"}
    previous = tf.communities(tf.cut(NETWORK, until=2005), **options)
    later_network = tf.cut(NETWORK, since=2004)
    plain, anonymized = (
        tf.communities(later_network, previous=previous, anonymize=anonymize, **options) for anonymize in (False, True)
    )
    assert anonymized.run["communities"] == plain.run["communities"]
    assert set(anonymized.key.filter(kind="node")["original"]) == {*previous.nodes["node"], *plain.nodes["node"]}
    assert not anonymized.changes["node"].str.contains("author|pair").any()
    assert_frame_equal(restore_original_ids(anonymized.communities, anonymized.key).sort("node"), plain.communities)
    with pytest.raises(tf.TieframeError, match="--previous is anonymous"):
        tf.communities(later_network, previous=anonymized, anonymize=True, **options)
