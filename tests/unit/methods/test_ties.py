import random
from collections import Counter
from itertools import combinations, product

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import tieframe as tf
from tests.reference import paper_algorithms
from tests.support.helpers import build_event_network, build_pair_network, event_list_strategy
from tests.support.noise_networks import generate_two_mode_events
from tieframe.core.errors import OptionError
from tieframe.kernels import degree_null
from tieframe.kernels.arrays import sort_pairs
from tieframe.kernels.features import Histogram, measure_replica
from tieframe.kernels.keys import unpack_tie_keys
from tieframe.kernels.neighbors import compute_degrees, count_common_neighbors
from tieframe.kernels.unions import count_distinct_members
from tieframe.methods.shared.null_models import build_degree_null, build_event_null, collect_event_members
from tieframe.methods.shared.null_test import NullModelTest, run_null_test
from tieframe.methods.shared.options import TiesOptions

meeting_list_strategy = st.lists(
    st.tuples(st.integers(0, 9), st.integers(0, 9), st.integers(2000, 2008)).filter(lambda row: row[0] != row[1]),
    min_size=1,
    max_size=60,
)


@given(meeting_list_strategy)
def test_tie_features_equal_networkx(meetings):
    ties = tf.ties(build_pair_network(*meetings), replicas=1).ties
    actual = {
        (u, v): tuple(features)
        for u, v, *features in ties.select("source", "target", "active_snapshots", "common_neighbors", "overlap").rows()
    }
    assert actual == paper_algorithms.compute_tie_features(meetings)
    years = [year for _, _, year in meetings]
    assert ties["persistence"].to_list() == [
        count / (max(years) - min(years) + 1) for count in ties["active_snapshots"]
    ]


@pytest.mark.parametrize("core_size", [None, 0, 1, 70, 600, 1500])
def test_common_neighbors_are_independent_of_core_size(core_size):
    graph = nx.compose(nx.powerlaw_cluster_graph(1500, 4, 0.6, seed=1), nx.complete_graph(range(700, 780)))
    source, target = np.array(graph.edges, np.int32).T
    actual = count_common_neighbors(source, target, compute_degrees(source, target, 1500), core_size)
    assert actual.tolist() == [len(set(graph[u]) & set(graph[v])) for u, v in graph.edges]


def test_sort_pairs_handles_keys_wider_than_64_bits():
    high, low = np.array([2**50, 3, 2**50]), np.array([9, 2**30, 1], np.int32)
    assert [column.tolist() for column in sort_pairs(high, low)] == [[3, 2**50, 2**50], [2**30, 1, 9]]


def build_hub_and_ring_meetings():
    """Return snapshots with pairs of probability 1 (two hubs), large degree classes, one pair and a random graph."""
    hubs = [(hub, leaf, 2000) for hub in (0, 1) for leaf in range(2, 14)] + [(0, 1, 2000)]
    rings = [(n, (n + 1) % size, year) for year, size in ((2001, 9), (2002, 16)) for n in range(size)]
    return [*hubs, *rings, (3, 4, 2003), *((u, v, 2005) for u, v in nx.gnp_random_graph(18, 0.4, seed=2).edges)]


def compute_sampler_p_value(replica_count=1500):
    """Return the smallest p-value of the goodness-of-fit tests of pair frequencies and of the replica size variance."""
    meetings = build_hub_and_ring_meetings()
    null_model = build_degree_null(build_pair_network(*meetings).encoded_meetings)
    probabilities = paper_algorithms.compute_null_probabilities(meetings)
    assert 1 in probabilities.values()
    mean, variance = Counter(), Counter()
    for (u, v, _), probability in probabilities.items():
        mean[u, v] += probability * replica_count
        variance[u, v] += probability * (1 - probability) * replica_count
    replicas = [null_model.sample_meeting_keys(np.random.default_rng([0, index])) for index in range(replica_count)]
    source, target = unpack_tie_keys(np.concatenate(replicas), 18)
    observed = Counter(zip(source.tolist(), target.tolist(), strict=True))
    assert observed.keys() <= mean.keys()
    pair_p_value = stats.chi2.sf(sum((observed[pair] - mean[pair]) ** 2 / variance[pair] for pair in mean), len(mean))
    size_variance = np.var([len(keys) for keys in replicas])
    variance_quantile = stats.chi2.cdf(size_variance * replica_count**2 / sum(variance.values()), replica_count - 1)
    return min(pair_p_value, variance_quantile, 1 - variance_quantile)


def test_degree_null_samples_each_pair_with_its_probability():
    assert compute_sampler_p_value() > 0.001


@pytest.mark.parametrize("bias", [lambda p: 1 - np.exp(-p), lambda p: p * 0.96])
def test_degree_null_goodness_of_fit_rejects_biased_sampler(monkeypatch, bias):
    unbiased_sampler = degree_null._sample_bernoulli_cells
    monkeypatch.setattr(
        degree_null, "_sample_bernoulli_cells", lambda cell_counts, p, rng: unbiased_sampler(cell_counts, bias(p), rng)
    )
    assert compute_sampler_p_value() < 1e-6


def test_bernoulli_sampler_is_uniform_across_chunks():
    samples = list(
        degree_null._sample_bernoulli_cells(np.array([10**6, 500]), np.array([0.3, 1.0]), np.random.default_rng(0))
    )
    block, cell = (np.concatenate(chunks) for chunks in zip(*samples, strict=True))
    assert sorted(cell[block == 1]) == list(range(500))
    assert len(np.unique(cell[block == 0])) == (block == 0).sum() == pytest.approx(300_000, abs=2000)
    assert stats.chisquare(np.bincount(cell[block == 0] // 10_000)).pvalue > 0.001


def test_p_values_match_brute_force_null_model():
    meetings = build_hub_and_ring_meetings()
    rng = random.Random(0)
    probabilities = paper_algorithms.compute_null_probabilities(meetings)
    replicas = [paper_algorithms.sample_null_replica(probabilities, rng) for _ in range(600)]
    pooled = np.array([row for replica in replicas for row in paper_algorithms.compute_tie_features(replica).values()])
    for tie in tf.ties(build_pair_network(*meetings), replicas=600).ties.iter_rows(named=True):
        assert tie["p_persistence"] == pytest.approx(np.mean(pooled[:, 0] >= tie["active_snapshots"]), abs=0.012)
        assert tie["p_overlap"] == pytest.approx(np.mean(pooled[:, 2] >= tie["overlap"]), abs=0.025)


@pytest.mark.parametrize(("null", "overlap"), [("recast", "overlap"), ("auto", "independent_overlap")])
def test_tie_classes_match_p_values_and_thresholds(papers, null, overlap):
    results = tf.ties(papers, p_rand=0.01, replicas=10, null=null)
    thresholds = results.run["ties"]["thresholds"]
    class_names = {(1, 1): "friend", (1, 0): "bridge", (0, 1): "acquaintance", (0, 0): "random"}
    for tie in results.ties.iter_rows(named=True):
        social = (tie["p_persistence"] <= 0.01, tie["p_overlap"] <= 0.01)
        assert tie["class"] == class_names[social]
        assert social == (tie["persistence"] > thresholds["persistence"], tie[overlap] > thresholds["overlap"])
    assert set(results.ties["class"]) == set(class_names.values())
    assert results.ties["p_persistence"].min() == 1 / (results.run["ties"]["null_ties"] + 1)


@given(event_list_strategy)
def test_independent_overlap_equals_reference(events):
    ties = tf.ties(build_event_network(events), null="events", replicas=1).ties
    assert {(u, v): o for u, v, o in ties.select("source", "target", "independent_overlap").rows()} == (
        paper_algorithms.compute_independent_overlaps(events)
    )


def test_default_null_model_depends_on_group_events(papers):
    assert tf.ties(papers, replicas=1).run["ties"]["null"] == "events"
    contacts = build_pair_network(*build_hub_and_ring_meetings())
    assert tf.ties(contacts).ties.equals(tf.ties(contacts, null="recast").ties)


def test_tie_classes_are_stable_across_seeds(papers):
    first, second = (tf.ties(papers, seed=seed).ties for seed in (0, 1))
    is_stable = ~(first["borderline"] | second["borderline"])
    assert is_stable.mean() > 0.9
    assert (first["class"] == second["class"]).filter(is_stable).mean() >= 0.99
    assert not first["p_overlap"].equals(second["p_overlap"])


def test_event_null_preserves_event_sizes_and_node_activity(papers):
    null_model = build_event_null(collect_event_members(papers), papers.nodes.height)
    shuffled = null_model.shuffle_members(np.random.default_rng(0))
    members = papers.event_log.collect().explode("members").select("snapshot", "members")
    assert Counter(
        zip(np.repeat(null_model.snapshot, null_model.event_sizes).tolist(), shuffled.tolist(), strict=True)
    ) == Counter(members.rows())
    assert all(len(set(event)) == len(event) for event in np.split(shuffled, np.cumsum(null_model.event_sizes)[:-1]))
    assert not np.array_equal(shuffled, null_model.shuffle_members(np.random.default_rng(1)))


def test_replica_histograms_equal_sql_features(papers):
    null_model = build_event_null(collect_event_members(papers), papers.nodes.height)
    event_members = np.split(
        null_model.shuffle_members(np.random.default_rng(0)), np.cumsum(null_model.event_sizes)[:-1]
    )
    events = pl.DataFrame({"members": [members.tolist() for members in event_members], "snapshot": null_model.snapshot})
    sql_ties = tf.ties(tf.read(events), replicas=1).ties
    histograms = measure_replica(
        null_model.node_count, *null_model.compute_ties(null_model.shuffle_members(np.random.default_rng(0)))
    )
    for column, histogram in zip(("active_snapshots", "independent_overlap"), histograms, strict=True):
        assert Counter(np.repeat(histogram.values, histogram.counts).tolist()) == Counter(sql_ties[column])


def test_tiled_replicas_equal_separate_replicas(papers):
    null_model = build_event_null(collect_event_members(papers), papers.nodes.height)
    tiled = null_model.tile_copies(3)
    shuffled = tiled.shuffle_members(np.random.default_rng(0))
    copies = [members - index * null_model.node_count for index, members in enumerate(np.split(shuffled, 3))]
    assert all(sorted(members) == sorted(null_model.members) for members in copies) and not np.array_equal(*copies[:2])
    tiled_histograms = measure_replica(tiled.node_count, *tiled.compute_ties(shuffled), 3)
    separate = zip(
        *(measure_replica(null_model.node_count, *null_model.compute_ties(members)) for members in copies), strict=True
    )
    for tiled_histogram, separate_histograms in zip(tiled_histograms, separate, strict=True):
        actual = Histogram.from_histograms([tiled_histogram])
        expected = Histogram.from_histograms(separate_histograms)
        assert np.array_equal(actual.values, expected.values) and np.array_equal(actual.counts, expected.counts)


def test_default_null_model_classifies_random_groups_as_random():
    rng = random.Random(0)
    records = [{"authors": rng.sample(range(3000), rng.randint(2, 8)), "year": 2000 + n % 10} for n in range(1000)]
    network = tf.read(pl.DataFrame(records))
    published, default = (tf.ties(network, null=null, replicas=10).class_shares.row(3) for null in ("recast", "auto"))
    assert default[0] == "random" and min(default[2:]) >= 0.995 and max(published[2:]) < 0.3


def test_ties_table_is_identical_across_commands():
    star = build_pair_network(*(("hub", f"leaf {n}", 2000 + n % 10) for n in range(60)))
    standalone = tf.ties(star, replicas=5)
    assert set(standalone.ties["class"]) == {"random"}
    denoised = tf.denoise(star, replicas=5)
    assert denoised.rounds.select("kept", "removed", "friend").rows() == [(60, 0, None)]
    assert denoised.filtered_ties.equals(standalone.ties)
    study_options = {"replicas": 5, "algorithms": "louvain", "repeats": 1}
    for results in (
        denoised,
        tf.communities(star, **study_options),
        tf.run(star, **study_options),
        tf.validate(star, replicas=5),
    ):
        assert results.ties.equals(standalone.ties) and results.class_shares.equals(standalone.class_shares)


@pytest.mark.parametrize("node_count", [200, 100_000], ids=["bitsets", "sparse_product"])
def test_count_distinct_members_equals_set_union(node_count):
    rng = np.random.default_rng(0)
    event_members = [rng.choice(200, size, replace=False) for size in rng.integers(3, 30, 40)]
    event_sets = [rng.choice(40, size, replace=False) for size in rng.integers(1, 6, 5000)]
    set_sizes = np.array([len(events) for events in event_sets])
    event_sizes = np.array([len(members) for members in event_members])
    actual = count_distinct_members(
        np.concatenate(event_sets), set_sizes, np.concatenate(event_members), event_sizes, node_count
    )
    assert actual.tolist() == [len(set().union(*(event_members[event] for event in events))) for events in event_sets]


@given(meeting_list_strategy, meeting_list_strategy)
def test_p_values_equal_exact_tail_fractions(meetings, null_meetings):
    null_features = list(paper_algorithms.compute_tie_features(null_meetings).values())
    null_values = {"active_snapshots": [row[0] for row in null_features], "overlap": [row[2] for row in null_features]}
    null_counts = pl.DataFrame(
        [
            (feature, float(value), count)
            for feature, values in null_values.items()
            for value, count in sorted(Counter(values).items())
        ],
        schema=["feature", "value", "ties"],
        orient="row",
    )
    ties = NullModelTest.from_null_counts(build_pair_network(*meetings).encoded_meetings, null_counts).ties
    for feature, column in (("active_snapshots", "p_persistence"), ("overlap", "p_overlap")):
        tail_counts = [sum(value >= observed for value in null_values[feature]) for observed in ties[feature]]
        assert ties[column].to_list() == [(count + 1) / (len(null_features) + 1) for count in tail_counts]


START_SECONDS = 1_600_000_000
DAY_SECONDS = 86_400
PUPIL_COUNT = 60
ASSEMBLY_SECONDS = START_SECONDS + 5 * DAY_SECONDS + 1


def generate_school_contacts():
    """Return (source, target, seconds) of random contacts and of ten pairs that meet daily. All times are distinct."""
    rng = random.Random(0)
    contacts = [(*rng.sample(range(PUPIL_COUNT), 2), day) for day in range(20) for _ in range(25)]
    contacts += [(pupil, pupil + 30, day) for pupil in range(10) for day in range(20)]
    return [(u, v, START_SECONDS + day * DAY_SECONDS + 10 * index) for index, (u, v, day) in enumerate(contacts)]


def read_school(layout, assembly_size):
    """Return the network of `generate_school_contacts`, and of one event of `assembly_size` pupils, in `layout`."""
    events = [([u, v], seconds) for u, v, seconds in generate_school_contacts()]
    if assembly_size:
        events.append((list(range(assembly_size)), ASSEMBLY_SECONDS))
    if layout == "groups":
        table = pl.DataFrame(events, schema=["members", "time"], orient="row")
    elif layout == "pairs":
        rows = [(*pair, seconds) for members, seconds in events for pair in combinations(members, 2)]
        table = pl.DataFrame(rows, schema=["source", "target", "time"], orient="row")
    else:
        rows = [
            (pupil, place, seconds, seconds + 5) for place, (members, seconds) in enumerate(events) for pupil in members
        ]
        table = pl.DataFrame(rows, schema=["person", "place", "start", "end"], orient="row")
    return tf.read(table.with_columns(pl.from_epoch(pl.col("^(time|start|end)$"))), snapshot="day")


@pytest.mark.parametrize("layout", ["groups", "pairs", "stays"])
def test_default_null_model_ignores_assembly(layout):
    expected = tf.ties(read_school(layout, 0), replicas=20)
    actual = tf.ties(read_school(layout, PUPIL_COUNT), replicas=20)
    assert (expected.ties["class"] == "bridge").sum() >= 10
    assert actual.ties.filter(~pl.col("mass_only")).drop("mass_only").equals(expected.ties)
    assert actual.null_distributions.equals(expected.null_distributions)
    # The assembly makes the graph complete.
    mass_ties = actual.ties.filter("mass_only")
    features = mass_ties.select("active_snapshots", "common_neighbors", "overlap", "p_persistence", "class")
    assert features.unique().rows() == [(1, PUPIL_COUNT - 2, 1.0, 1.0, "random")]
    assert actual.run["ties"]["mass_only_ties"] == mass_ties.height == 1770 - expected.ties.height
    assert "shuffled" not in str(actual.summary())


def test_default_null_model_is_not_changed_by_one_small_group():
    assert tf.ties(read_school("groups", 3), replicas=1).run["ties"]["null"] == "recast"


@pytest.mark.parametrize("null", ["recast", "events"])
def test_explicit_null_model_includes_mass_events(null):
    ties = tf.ties(read_school("groups", PUPIL_COUNT), null=null, replicas=1).ties
    assert "mass_only" not in ties and set(ties["overlap"]) == {1.0}


def test_default_null_model_ignores_consortium_paper():
    rng = random.Random(0)
    records = [{"authors": rng.sample(range(200), rng.randint(2, 4)), "year": 2000 + n % 10} for n in range(300)]
    consortium = {"authors": list(range(1000, 1100)), "year": 2005}
    expected, actual = (
        tf.ties(tf.read(pl.DataFrame(rows)), p_rand=0.05, replicas=10) for rows in (records, [*records, consortium])
    )
    assert actual.ties.filter(~pl.col("mass_only")).drop("mass_only").equals(expected.ties)
    assert actual.class_shares["shuffled_share"].equals(expected.class_shares["shuffled_share"])
    mass_ties = actual.ties.filter("mass_only").select("overlap", "independent_overlap", "class")
    assert mass_ties.height == 4950 and mass_ties.unique().rows() == [(1.0, 0.0, "random")]


def test_null_test_of_early_snapshots_ignores_assembly():
    def classify_early_ties(assembly_size):
        network = read_school("groups", assembly_size)
        meetings = network.encoded_meetings
        meetings = meetings.with_rows(meetings.rows.filter(pl.col("snapshot") < 15))
        ties = run_null_test(network, meetings, TiesOptions(replicas=5)).classify_ties(0.01)
        assert ties.select("source", "target").equals(meetings.ties.select("source", "target"))
        return ties

    actual = classify_early_ties(PUPIL_COUNT)
    assert actual.filter(~pl.col("mass_only")).drop("mass_only").equals(classify_early_ties(0))


def test_null_test_accepts_snapshots_with_only_mass_events():
    records = [{"authors": [n, n + 1, n + 2], "year": 2001} for n in range(50)]
    network = tf.read(pl.DataFrame([*records, {"authors": list(range(40)), "year": 2000}]))
    meetings = network.encoded_meetings.with_rows(network.encoded_meetings.rows.filter(snapshot=0))
    assert run_null_test(network, meetings, TiesOptions(replicas=2)).classify_ties(0.01)["class"].to_list() == [3] * 780


def generate_random_mail(message_count=4000, person_count=200):
    """Return messages between random people of uneven activity, with one to six recipients."""
    rng = np.random.default_rng(0)
    activity = rng.lognormal(0, 1, person_count)
    messages = []
    for size in np.minimum(rng.zipf(2.2, message_count), 6):
        sender, *recipients = rng.choice(person_count, size + 1, replace=False, p=activity / activity.sum()).tolist()
        messages.append((sender, recipients, START_SECONDS + int(rng.integers(700 * DAY_SECONDS))))
    return pl.DataFrame(messages, schema=["sender", "recipients", "time"], orient="row")


def test_default_null_model_of_mail_is_calibrated_in_both_layouts():
    # Besides the random mail, one pair exchanges 1,000 messages over the whole period.
    seconds = START_SECONDS + np.arange(1000) * 60_000
    exchange = pl.DataFrame({"sender": 1000, "recipients": [[1001]] * 1000, "time": seconds})
    messages = pl.concat([generate_random_mail(), exchange], how="vertical_relaxed").with_columns(pl.from_epoch("time"))
    by_message, by_recipient = (
        tf.ties(tf.read(table, snapshot="month"), p_rand=0.01, replicas=10)
        for table in (messages, messages.explode("recipients"))
    )
    assert by_message.ties.equals(by_recipient.ties) and by_message.class_shares.equals(by_recipient.class_shares)
    assert by_message.ties.filter(source=1000)["class"].to_list() == ["bridge"]
    for column in ("p_persistence", "p_overlap"):
        assert 0.003 < (by_message.ties[column] <= 0.01).mean() < 0.02


def test_default_event_null_model_is_independent_of_message_layout():
    messages = generate_random_mail(300, 50).with_columns(pl.from_epoch("time"))
    meetings = messages.head(50).select(members=pl.concat_list("sender", "recipients"), time="time", has_sender=False)
    results = []
    for table in (messages, messages.explode("recipients")):
        sent = table.select(members=pl.concat_list("sender", "recipients"), time="time", has_sender=True)
        results.append(tf.ties(tf.read(pl.concat([meetings, sent]), snapshot="month"), replicas=3))
    assert results[0].run["ties"]["null"] == "events" and results[0].ties.equals(results[1].ties)


def test_two_mode_null_samples_each_pair_with_its_probability():
    rng = random.Random(0)
    meetings = {(rng.choice([0, 0, 0, *range(12)]), 12 + rng.randrange(10), 2000 + n % 3) for n in range(120)}
    meetings |= {(node, 12 + node % 10, 2003) for node in range(12)}
    network = build_pair_network(*meetings)
    degrees = Counter((node, year) for *pair, year in meetings for node in pair)
    meeting_counts = Counter(year for _, _, year in meetings)
    copy_count = 2000
    null_model = build_degree_null(network.encoded_meetings, network.is_source_node).tile_copies(copy_count)
    source, target = unpack_tie_keys(null_model.sample_meeting_keys(np.random.default_rng(0)), null_model.node_count)
    observed = Counter(zip((source % 22).tolist(), (target % 22).tolist(), strict=True))
    pairs = list(product(range(12), range(12, 22)))
    assert observed.keys() <= set(pairs)
    statistic = 0
    for u, v in pairs:
        probabilities = np.minimum([degrees[u, year] * degrees[v, year] / n for year, n in meeting_counts.items()], 1)
        variance = copy_count * (probabilities * (1 - probabilities)).sum()
        statistic += (observed[u, v] - copy_count * probabilities.sum()) ** 2 / variance
    assert stats.chi2.sf(statistic, len(pairs)) > 0.001


def test_default_null_model_of_two_mode_network_is_calibrated():
    network = tf.read(generate_two_mode_events(0, 200, 200, 10_000), snapshot="week")
    results = tf.ties(network, p_rand=0.01, replicas=10)
    assert results.run["ties"]["null"] == "two-mode" and "two kinds" in " ".join(str(results.summary()).split())
    assert results.ties.equals(tf.ties(network, null="two-mode", p_rand=0.01, replicas=10).ties)
    assert set(results.ties["overlap"]) == {0} and set(results.ties["class"]) == {"bridge", "random"}
    assert 0.003 < results.class_shares["share"][1] < 0.015


def test_two_mode_null_rejects_one_mode_network(papers):
    with pytest.raises(OptionError, match="--null two-mode requires"):
        tf.ties(papers, null="two-mode")
