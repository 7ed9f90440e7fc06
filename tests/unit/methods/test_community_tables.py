"""Names, memberships and the mixing of known groups."""

from itertools import combinations

import networkx as nx
import polars as pl
import pytest

import tieframe as tf
from tests.support.helpers import build_pair_network, run_cli_subprocess, write_file
from tieframe.data import generators
from tieframe.methods.shared.partitioning.community_names import build_community_names

GRAPHICS_AUTHORS = ["Arie E. Kaufman", "Bo Li", "Cy Ng", "Di Oh"]
MINING_AUTHORS = ["Han, Jiawei", "Ed Po", "Flo Qi"]
PAPERS = pl.DataFrame(
    [
        *(
            ([GRAPHICS_AUTHORS[0], GRAPHICS_AUTHORS[1 + n % 3]], 2000 + n, "A study of volume rendering")
            for n in range(7)
        ),
        *(([GRAPHICS_AUTHORS[1], GRAPHICS_AUTHORS[2 + n % 2]], 2010 + n, "A study of shadows") for n in range(4)),
        *(
            ([MINING_AUTHORS[0], MINING_AUTHORS[1 + n % 2]], 2000 + n, "Patterns: a study of their mining")
            for n in range(9)
        ),
    ],
    schema=["authors", "year", "title"],
    orient="row",
)


def encode_members(network, names, **columns):
    nodes = network.nodes["node"].to_list()
    return pl.DataFrame({"node": [nodes.index(name) for name in names]}).with_columns(**columns)


def test_community_names_use_topic_phrase_and_leader():
    network = tf.read(PAPERS)
    members = pl.concat(
        [encode_members(network, GRAPHICS_AUTHORS, community=3), encode_members(network, MINING_AUTHORS, community=8)]
    )
    assert build_community_names(network, members).rows() == [
        (3, "volume rendering (Kaufman)", ["rendering", "volume"], GRAPHICS_AUTHORS[:3]),
        (8, "patterns (Han)", ["mining", "patterns"], MINING_AUTHORS),
    ]


def test_community_names_respect_membership_intervals():
    network = tf.read(PAPERS)
    early_members = encode_members(network, GRAPHICS_AUTHORS, community=0, since=0, until=10)
    late_members = encode_members(network, GRAPHICS_AUTHORS, community=1, since=10, until=pl.lit(None, pl.Int32))
    assert build_community_names(network, pl.concat([early_members, late_members]))["name"].to_list() == [
        "volume rendering (Kaufman)",
        "shadows (Li)",
    ]


def test_community_names_use_full_labels_for_equal_surnames():
    labels = pl.DataFrame({"node": [1, 2, 3, 4], "label": ["Wei Wang", "Bo Li", "Jun Wang", "Cy Ng"]})
    network = build_pair_network((1, 2, 2000), (3, 4, 2000), nodes=labels)
    names = build_community_names(network, pl.DataFrame({"node": range(4), "community": [0, 0, 1, 1]}))
    assert names.row(0) == (0, "Wei Wang's group", [], [1, 2], ["Wei Wang", "Bo Li"])
    assert names["name"][1] == "Jun Wang's group"


def test_summary_counts_large_communities_separately():
    large_events = [
        {"members": list(range(12 * team, 12 * team + 12)), "year": y} for team in range(2) for y in (2001, 2002)
    ]
    small_events = [
        {"members": list(range(100 + 3 * n, 103 + 3 * n)), "year": y} for n in range(12) for y in (2001, 2002)
    ]
    results = tf.communities(tf.read(pl.DataFrame(large_events + small_events)), algorithms="none")
    text = " ".join(str(results).split())
    assert "2 recommended communities of 10 nodes or more, with 40.0% of all nodes. The rest are in 12 smaller" in text
    assert results.community_summary["size"].to_list() == [12, 12] + [3] * 12
    colors = results.to_igraph().vs["color"]
    assert len(set(colors[:24])) == 2 and len(set(colors[24:]) - set(colors[:24])) == 1


@pytest.mark.parametrize("overlap_fraction", [0.15, 0])
def test_memberships_overlapping_nodes_have_two(overlap_fraction):
    planted = generators.generate_overlapping_contacts(160, 5000, 4, overlap_fraction=overlap_fraction)
    results = tf.communities(tf.read(planted.events), algorithms="none")
    memberships = results.memberships
    assert (
        memberships.filter("is_primary")
        .select("node", "community")
        .equals(results.communities.select("node", "community"))
    )
    assert memberships.group_by("node").agg(pl.sum("share"))["share"].to_list() == pytest.approx([1] * 160)
    secondary = memberships.filter(~pl.col("is_primary"))
    overlapping_nodes = set(planted.truth.drop_nulls()["node"])
    assert len(set(secondary["node"]) ^ overlapping_nodes) <= 2
    if overlap_fraction:
        node, community, secondary_share = secondary.select("node", "community", "share").row(0)
        node_events = planted.events.filter((pl.col("source") == node) != (pl.col("target") == node))
        neighbor_labels = (
            results.communities["community"].gather(node_events["source"] + node_events["target"] - node).to_list()
        )
        primary_community = results.communities["community"][node]
        assert secondary_share == pytest.approx(
            neighbor_labels.count(community)
            / (neighbor_labels.count(community) + neighbor_labels.count(primary_community))
        )
        assert f"also in community {community}" in str(results.explain(node))


def test_memberships_single_strong_tie_is_not_significant():
    meetings = [(u, v, year) for u, v in combinations(range(40), 2) if u // 10 == v // 10 for year in (2000, 2001)]
    results = tf.communities(
        build_pair_network(*meetings, *((0, 10, year) for year in range(2000, 2008))), algorithms="none"
    )
    assert results.run["communities"]["count"] == 4 and results.memberships.height == 40


def test_group_mixing_equals_networkx():
    planted = generators.generate_pair_contacts(30, 300, 3)
    nodes = planted.truth.select("node", team=pl.format("team {}", "group")).head(27)
    results = tf.communities(tf.read(planted.events, nodes=nodes), by="team", algorithms="none")
    pairs = [(u, v) for u, v in planted.events.select("source", "target").rows() if u != v and max(u, v) < 27]
    graph = nx.Graph(pairs)
    nx.set_node_attributes(graph, dict(nodes.rows()), "team")
    endpoint_counts = nx.attribute_mixing_dict(graph, "team")
    multigraph = nx.MultiGraph(pairs)
    nx.set_node_attributes(multigraph, dict(nodes.rows()), "team")
    volumes = nx.attribute_mixing_dict(multigraph, "team")
    assert results.group_mixing.height == 9
    for row in results.group_mixing.iter_rows(named=True):
        group, other_group = row["group"], row["other"]
        assert row["ties"] == endpoint_counts[group][other_group] / (1 + (group == other_group))
        assert row["share"] == pytest.approx(volumes[group][other_group] / sum(volumes[group].values()))
        assert row["ratio"] == pytest.approx(row["share"] * 2 * len(pairs) / sum(volumes[other_group].values()))
        assert row["density"] == pytest.approx(row["ties"] / (36 if group == other_group else 81))
        assert row["interactions"] == sum({f"team {u % 3}", f"team {v % 3}"} == {group, other_group} for u, v in pairs)
    assert "group_mixing" in results.charts and results.chart("group_mixing").to_dict()["mark"]["type"] == "rect"
    with pytest.raises(tf.TieframeError, match=r"no column .taem. for --by.*--nodes has: .team"):
        tf.communities(tf.read(planted.events, nodes=nodes), by="taem")


def test_cli_names_and_updates_communities_without_study(tmp_path):
    papers = PAPERS.with_columns(pl.col("authors").list.join("; "))
    input_path = write_file(tmp_path, "papers.csv", papers.filter(pl.col("year") < 2010).write_csv())
    output_directory = tmp_path / "out"
    process = run_cli_subprocess("communities", input_path, "--algorithms", "none", "-o", output_directory)
    assert "volume rendering (Kaufman)" in process.stdout and not (output_directory / "ties.parquet").exists()
    assert '"volume rendering (Kaufman)"' in str(tf.explain(output_directory, "Bo Li"))
    assert "Both are in community 0" in str(tf.explain(output_directory, "Bo Li", "Arie E. Kaufman"))
    write_file(tmp_path, "papers.csv", papers.write_csv())
    process = run_cli_subprocess(
        "communities", input_path, "--algorithms", "none", "--previous", output_directory, "-o", output_directory
    )
    assert "2 new ties" in process.stdout
