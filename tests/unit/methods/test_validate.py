from datetime import datetime, timedelta
from itertools import combinations

import networkx as nx
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import tieframe as tf
from tests.support.helpers import FAST_OPTIONS, build_pair_network
from tieframe.data import generators
from tieframe.graphs.constraint import compute_burt_constraint
from tieframe.graphs.graph import Graph
from tieframe.graphs.shortest_paths import compute_scaled_path_sums
from tieframe.ingest.events import snapshots
from tieframe.methods.roles import compute as roles_compute
from tieframe.methods.validate import parameters
from tieframe.methods.validate.metrics import compute_participation
from tieframe.methods.validate.options import ValidateOptions
from tieframe.methods.validate.statistics import run_rank_tests


def assert_metrics_equal_networkx(graph):
    results = tf.validate(build_pair_network(*((u, v, 2000) for u, v in graph.edges)), replicas=1)
    max_degree = max(degree for _, degree in graph.degree)
    expected = {
        "degree": {node: degree / max_degree for node, degree in graph.degree},
        "closeness": nx.closeness_centrality(graph),
        "betweenness": nx.betweenness_centrality(graph, normalized=False),
        "clustering": {node: value if graph.degree[node] > 1 else None for node, value in nx.clustering(graph).items()},
        "pagerank": nx.pagerank(graph, tol=1e-13, max_iter=1000),
        "burt_constraint": nx.constraint(graph),
    }
    for metric, values in expected.items():
        assert dict(results.node_metrics.select("node", metric).rows()) == pytest.approx(values, abs=1e-8), metric
    edges = {
        tuple(sorted(edge)): value for edge, value in nx.edge_betweenness_centrality(graph, normalized=False).items()
    }
    assert {
        (u, v): value for u, v, value in results.tie_metrics.select("source", "target", "betweenness").rows()
    } == pytest.approx(edges)
    assert not results.node_metrics["estimated"].any()


@settings(max_examples=12)
@given(
    st.sets(
        st.tuples(st.integers(0, 14), st.integers(0, 14)).filter(lambda pair: pair[0] < pair[1]),
        min_size=1,
        max_size=25,
    )
)
def test_metrics_equal_networkx(edges):
    assert_metrics_equal_networkx(nx.Graph(edges))


def test_metrics_equal_networkx_across_many_components():
    assert_metrics_equal_networkx(
        nx.disjoint_union_all([nx.path_graph(3 + n % 4) for n in range(260)] + [nx.barbell_graph(5, 3)])
    )


def test_constraint_equals_igraph_with_hubs_and_cliques():
    nx_graph = nx.disjoint_union_all([nx.powerlaw_cluster_graph(400, 3, 0.5, seed=1), nx.complete_graph(30)])
    nx_graph.add_edges_from([(0, 400), (1, 400), (0, 401), *((2, leaf) for leaf in range(430, 500))])
    graph = Graph(500, *np.array(sorted(nx_graph.edges), np.int32).T)
    assert compute_burt_constraint(graph).tolist() == pytest.approx(graph.to_igraph().constraint())


def test_path_estimator_is_exact_on_clique():
    sums = compute_scaled_path_sums(Graph(5, *np.triu_indices(5, 1)), np.arange(5))
    assert (sums.tie_betweenness.tolist(), sums.node_betweenness.tolist(), sums.total_distances.tolist()) == (
        [1] * 10,
        [0] * 5,
        [4] * 5,
    )


def test_path_estimator_is_exact_on_long_path():
    nodes = np.arange(700)
    sums = compute_scaled_path_sums(Graph(700, nodes[:-1], nodes[1:]), nodes)
    assert sums.node_betweenness.tolist() == pytest.approx((nodes * (699 - nodes)).tolist())
    assert sums.total_distances.tolist() == np.abs(nodes[:, None] - nodes).sum(axis=1).tolist()


def test_path_estimator_is_exact_with_all_sources():
    nx_graph = nx.powerlaw_cluster_graph(70, 2, 0.3, seed=1)
    for clique in ([0, 70, 71, 72], [5, 69, 73, 74], [75, 76, 3], [75, 76, 77, 78, 79]):
        nx_graph.add_edges_from(combinations(clique, 2))
    edges = sorted(map(sorted, nx_graph.edges))
    sums = compute_scaled_path_sums(Graph(80, *np.array(edges, np.int32).T), np.arange(80))
    edge_betweenness = nx.edge_betweenness_centrality(nx_graph, normalized=False)
    assert sums.tie_betweenness.tolist() == pytest.approx([edge_betweenness[tuple(edge)] for edge in edges])
    assert dict(enumerate(sums.node_betweenness)) == pytest.approx(
        nx.betweenness_centrality(nx_graph, normalized=False)
    )
    assert dict(enumerate(79 / sums.total_distances)) == pytest.approx(nx.closeness_centrality(nx_graph))


def test_path_estimates_are_accurate_and_labelled_in_all_outputs(papers):
    exact, sampled = (
        tf.validate(papers, sources=150, exact=exact, shuffles=0, **FAST_OPTIONS) for exact in (True, False)
    )
    for table, metric in (
        ("node_metrics", "betweenness"),
        ("node_metrics", "closeness"),
        ("tie_metrics", "betweenness"),
    ):
        assert stats.spearmanr(exact[table][metric], sampled[table][metric]).statistic > 0.93
        assert sampled[table][metric].sum() == pytest.approx(exact[table][metric].sum(), rel=0.05)
        assert sampled[table]["estimated"].mean() > 0.9 and not exact[table]["estimated"].any()
    for table in ("tests", "verdicts", "metric_summary", "lifetime_tests"):
        assert set(sampled[table].filter("estimated")["metric"]) == {"closeness", "betweenness"}
    assert "estimates from 150" in str(sampled)
    assert "(estimate)" in sampled.chart("betweenness").to_json()


def test_participation_matches_worked_example():
    star = Graph(5, np.zeros(4, np.int32), np.arange(1, 5))
    assert compute_participation(star, np.array([0, 0, 0, 1, 2])).tolist() == [1 - (4 + 1 + 1) / 16, 0, 0, 0, 0]


def test_rank_tests_match_worked_example():
    kruskal_wallis, *pair_tests = run_rank_tests(
        {"a": np.array([7.0, 8, 9]), "b": np.array([4.0, 5, 6]), "c": np.array([1.0, 2, 3])}
    )
    assert (kruskal_wallis["statistic"], kruskal_wallis["effect"]) == pytest.approx((7.2, 0.9))
    assert [(row["effect"], row["p_value"], row["p_holm"]) for row in pair_tests] == [pytest.approx((1, 0.1, 0.3))] * 3


@given(st.lists(st.lists(st.integers(0, 300), min_size=2, max_size=14, unique=True), min_size=2, max_size=4))
def test_rank_tests_equal_scipy(lists):
    groups = {str(number): np.array(values, float) for number, values in enumerate(lists)}
    kruskal_wallis, *pair_tests = run_rank_tests(groups)
    assert (kruskal_wallis["statistic"], kruskal_wallis["p_value"]) == pytest.approx(
        stats.kruskal(*groups.values()), abs=1e-7
    )
    for row in pair_tests:
        expected = stats.mannwhitneyu(groups[row["first"]], groups[row["second"]])
        assert (row["statistic"], row["p_value"]) == pytest.approx(expected)


def test_rank_tests_give_reason_for_empty_class_or_constant_metric():
    tests = run_rank_tests({"a": np.ones(3), "b": np.ones(2), "c": np.array([])})
    assert [row["reason"] for row in tests] == ["the metric is constant"] * 2 + ["c is empty"] * 2
    assert not any("p_value" in row for row in tests)


def test_sensitivity_tables_cover_all_variants():
    events = generators.generate_qa_posts(400, 900).events
    network = tf.read(events)
    results = tf.validate(network, sensitivity=True, shuffles=2, **FAST_OPTIONS)
    closure = dict(results.sensitivity.filter(level="node", role="closure").select("variant", "share").rows())
    assert list(closure) == [
        "as run",
        "by z-score",
        "by day",
        "by month",
        "without chance attributes",
    ]
    by_month = tf.roles(tf.read(events, snapshot="month"))
    assert closure["by month"] == by_month.role_shares["share"][0] != closure["as run"]
    assert results.role_by_class["count"].sum() == network.counts["interactions"]
    assert results.lifetime_tests.filter(test="kruskal-wallis", metric="degree")["n"].sum() == network.nodes.height
    assert results.verdicts_without_chance["verdict_after"].null_count() == 0


def generate_contacts_with_bursts():
    """Return ten weeks of random contacts, and ten pairs that each meet on every day of one week only."""
    rng = np.random.default_rng(0)
    contacts = [(*rng.choice(80, 2, replace=False).tolist(), day) for day in range(70) for _ in range(8)]
    contacts += [(week, week + 40, 7 * week + day) for week in range(10) for day in range(7)]
    rows = [(source, target, datetime(2024, 1, 1) + timedelta(days=day)) for source, target, day in contacts]
    return pl.DataFrame(rows, schema=["source", "target", "time"], orient="row")


def test_sensitivity_of_tie_classes_equals_separate_runs():
    contacts = generate_contacts_with_bursts()
    results = tf.validate(tf.read(contacts, snapshot="day"), replicas=10)
    assert results.sensitivity["variant"].unique(maintain_order=True).to_list() == ["as run", "by hour", "by week"]
    for variant, unit in (("as run", "day"), ("by week", "week")):
        expected = tf.ties(tf.read(contacts, snapshot=unit), replicas=10)
        actual = results.sensitivity.filter(level="tie", variant=variant)
        assert actual.select("role", "count", "share").rows() == expected.class_shares.drop("shuffled_share").rows()
        assert set(actual["same_tie_class"]) == {(expected.ties["class"] == results.ties["class"]).mean()}
    bridge_counts = dict(results.sensitivity.filter(role="bridge").select("variant", "count").rows())
    assert bridge_counts["as run"] >= 10 > 2 >= bridge_counts["by week"]
    assert "Ties that keep their class" in " ".join(str(results.summary()).split())
    assert results.chart("class_sensitivity").to_dict()["mark"]["type"] == "bar"


def test_sensitivity_of_tie_classes_skips_units_above_the_limit(monkeypatch):
    monkeypatch.setattr(parameters, "MAX_VARIANT_INTERACTIONS", 1000)
    spans = generate_contacts_with_bursts().rename({"time": "start"})
    network = tf.read(spans.with_columns(end=pl.col("start") + timedelta(hours=5)), snapshot="day")
    results = tf.validate(network, replicas=2)
    assert set(results.sensitivity["variant"]) == {"as run", "by week"}
    assert "not classified again by hour" in " ".join(str(results.summary()).split())
    assert "by hour" in tf.validate(network, replicas=2, sensitivity=True).sensitivity["variant"]


def test_sensitivity_skips_unit_in_which_a_span_is_too_long(monkeypatch):
    monkeypatch.setattr(snapshots, "MAX_SNAPSHOTS_PER_SPAN", 100)
    spans = pl.DataFrame(
        {"source": [1, 2], "target": [2, 3], "start": datetime(2020, 1, 1), "end": datetime(2020, 1, 2)}
    )
    results = tf.validate(tf.read(spans, snapshot="hour"), replicas=1)
    assert list(results.run["validate"]["skipped_tie_variants"]) == ["minute"]


def test_lifetime_tests_use_published_bins_for_years(full_run):
    assert full_run.lifetime_tests["lifetime"].unique(maintain_order=True).to_list() == [
        "[1, 5)",
        "[5, 10)",
        "[10, 15)",
        "15+",
    ]
    contingency = (
        full_run.interaction_roles.join(full_run.ties, on=["source", "target"]).group_by("role", "class").len("count")
    )
    assert set(contingency.rows()) == set(
        full_run.role_by_class.filter(pl.col("count") > 0).drop("share_of_role").rows()
    )


def test_shuffle_count_is_one_for_large_network_without_groups(monkeypatch):
    network = tf.read(generators.generate_coauthorship(30, 40, 2).events)
    for node_threshold, options, count in ((30, {}, 3), (5, {}, 1), (5, {"by": "venue"}, 3), (5, {"shuffles": 2}, 2)):
        monkeypatch.setattr("tieframe.methods.roles.parameters.SINGLE_SHUFFLE_NODE_THRESHOLD", node_threshold)
        assert roles_compute._resolve_shuffle_count(network, ValidateOptions.from_mapping(options).roles) == count
