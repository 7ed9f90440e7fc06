"""Explanations, file exports and conversions of results."""

import csv
import json
import zipfile

import fastexcel
import igraph
import networkx as nx
import polars as pl
import pytest

import tieframe as tf
from tests.support.helpers import INJECTION_STRINGS, build_pair_network
from tieframe.results import workbook


def normalize_whitespace(text):
    return " ".join(str(text).split())


@pytest.mark.parametrize("options", [{}, {"credit": "sender", "keep_solo": True, "outliers": "z-score"}])
def test_explain_node_shows_counts_behind_role(options):
    tags = ["graphs; a; b", "graphs; c; d", "graphs; e", "graphs"]
    events = pl.DataFrame(
        {"source": "Ana", "target": ["Bo", "Bo", "Cy", "Ana"], "year": [2019, 2020, 2021, 2022], "tags": tags}
    )
    results = tf.roles(tf.read(events), **options)
    _, role = results.explain("ana").sections
    counts, role_history = (block for block in role.blocks if isinstance(block, pl.DataFrame))
    assert role.title == "Role: closure"
    assert counts.rows()[:2] == [("graphs", 4 if options else 3, "yes"), ("a", 1, "no")]
    assert role_history["fence"][-1] == results.node_roles["fence"][0]
    assert role_history["role"].to_list()[::2] == ["innocuous", "closure"]


def test_explain_tie_shows_class_and_common_neighbors(full_run):
    tie = full_run.ties.sort("common_neighbors").row(-1, named=True)
    text = normalize_whitespace(full_run.explain(tie["target"], tie["source"]))
    assert f"RECAST class: {tie['class']}" in text and f"{tie['common_neighbors']} common neighbours" in text
    assert f"met in {tie['active_snapshots']} of 24 snapshots" in text


def test_explain_suggests_names_and_accepts_typed_ids(full_run):
    with pytest.raises(tf.TieframeError, match='Did you mean "author-0010"'):
        full_run.explain("auther-0010")
    results = tf.ties(build_pair_network((1, 2, 2000), (2, 3, 2001)), replicas=1)
    assert "They have no tie in these results. 1 common neighbour: 2" in normalize_whitespace(results.explain("1", 3))


@pytest.mark.parametrize("name", INJECTION_STRINGS)
def test_explain_and_sql_treat_injection_strings_as_text(full_run, name):
    explanation = full_run.explain(name)
    assert explanation.sections[0].title == name and "Community" in str(explanation)
    assert "<b>" not in explanation._repr_html_()
    assert full_run.sql("SELECT node FROM node_roles WHERE node = $name", name=name).item() == name


@pytest.mark.parametrize(("suffix", "read_graph"), [("gexf", nx.read_gexf), ("graphml", nx.read_graphml)])
def test_export_graph_keeps_names_classes_communities_and_colors(full_run, tmp_path, suffix, read_graph):
    graph = read_graph(full_run.export(tmp_path / f"network.{suffix}"))
    assert dict(graph.nodes(data="role")) == dict(full_run.node_roles.select("node", "role").rows())
    assert dict(graph.nodes(data="community")) == dict(full_run.communities.select("node", "community").rows())
    assert all(
        graph.edges[source, target]["class"] == name
        for source, target, name in full_run.ties.select("source", "target", "class").rows()
    )
    assert sum(kept for *_, kept in graph.edges(data="survives")) == full_run.filtered_ties.height
    node = graph.nodes[INJECTION_STRINGS[0]]
    assert (
        node["label"] == INJECTION_STRINGS[0]
        and {"r", "g", "b"} <= (node["viz"]["color"] if suffix == "gexf" else node).keys()
    )
    if suffix == "graphml":
        assert igraph.Graph.Read_GraphML(str(tmp_path / "network.graphml")).ecount() == full_run.ties.height


def test_export_xlsx_matches_table(full_run, tmp_path):
    sheet = fastexcel.read_excel(full_run.export(tmp_path / "all.xlsx")).load_sheet("node_roles").to_polars()
    assert (
        sheet.select("node", "role", "active_snapshots").rows()
        == full_run.node_roles.select("node", "role", "active_snapshots").rows()
    )


def test_write_workbook_round_trips_values_and_splits_long_table(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_SHEET_ROWS", 6)
    monkeypatch.setattr(workbook, "_CELLS_PER_BATCH", 16)
    texts = [*INJECTION_STRINGS, " a\x01\r_x0041_ ", None, "007"]
    table = pl.DataFrame(
        {"=text": texts, "real": [0.1 + 0.2, None, -1e-300, 4.0] * 2, "flag": [True, False, None, True] * 2}
    ).with_columns(id=2**60 + pl.int_range(8))
    workbook.write_workbook({"values": table, "empty": table.clear()}, tmp_path / "x.xlsx")
    reader = fastexcel.read_excel(tmp_path / "x.xlsx")
    assert reader.sheet_names == ["values", "values 2", "empty"]
    written_rows = [row for name in reader.sheet_names for row in reader.load_sheet(name).to_polars().rows()]
    assert written_rows == table.cast({"id": pl.String}).rows()
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "x.xlsx").read("xl/worksheets/sheet1.xml")


def test_export_csv_escapes_formulas(full_run, tmp_path):
    with full_run.export(tmp_path / "nodes.csv", "nodes").open(newline="") as file:
        names = {row["node"] for row in csv.DictReader(file)}
    assert {"'=1+1", *INJECTION_STRINGS} - names == {"=1+1"}
    assert pl.read_csv(full_run.export(tmp_path / "ties.csv"))["class"].equals(full_run.ties["class"])
    with pytest.raises(tf.TieframeError, match="extension"):
        full_run.export(tmp_path / "ties.doc")


def test_graph_and_pandas_converters_keep_classes(full_run, papers):
    graph = full_run.to_igraph()
    assert (graph.vs["role"], graph.es["class"]) == (
        full_run.node_roles["role"].to_list(),
        full_run.ties["class"].to_list(),
    )
    assert [graph.vs[edge.source]["name"] for edge in graph.es] == full_run.ties["source"].to_list()
    assert {name for *_, name in full_run.to_networkx("filtered_ties").edges(data="class")} <= {
        "friend",
        "bridge",
        "acquaintance",
    }
    assert list(full_run.to_pandas("ties")["class"]) == full_run.ties["class"].to_list()
    roles_graph = tf.roles(papers).to_networkx()
    assert (
        sum(count for *_, count in roles_graph.edges(data="closure_interactions"))
        == tf.roles(papers).role_shares["count"][3]
    )


def test_chart_every_name_serializes_and_saves(full_run, tmp_path):
    assert len(full_run.charts) == 40
    for name in full_run.charts:
        assert json.loads(full_run.chart(name).to_json())["title"]
    full_run.chart("node_roles").save(tmp_path / "roles.svg")
    assert "venue-1" in (tmp_path / "roles.svg").read_text()
    assert "<h3>Roles</h3>" in full_run._repr_html_()
