"""Tests of matrices, waves, graphs and tables without a time. All people are fictional."""

import json

import igraph
import networkx as nx
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import tieframe as tf
from tests.support import layout_samples as samples
from tests.support.helpers import run_cli_subprocess, write_file
from tieframe.core.errors import InputError
from tieframe.ingest.inference.waves import infer_waves
from tieframe.model.diagnostics import Diagnostics
from tieframe.model.options import ReadOptions


def format_events(network):
    """Return the events as sorted text such as "al>di@0*2": members, snapshot index, and any weight other than 1."""
    ids = network.nodes["node"].cast(pl.String)
    texts = []
    for event in network.event_log.collect().iter_rows(named=True):
        members = ids.gather(event["members"]).to_list()
        text = ">".join(members) if event["sent"] and network.provenance.is_directed else "-".join(sorted(members))
        weight = f"*{event['weight']:g}" if event.get("weight", 1) != 1 else ""
        texts.append(f"{text}@{event['snapshot']}{weight}")
    return " ".join(sorted(texts))


@pytest.fixture
def read_text(tmp_path):
    """A function that reads a text whose lines " / " may separate."""
    return lambda text, **options: tf.read(write_file(tmp_path, "log.txt", text.replace(" / ", "\n") + "\n"), **options)


def write_workbook(path, rows_by_sheet):
    with xlsxwriter.Workbook(path) as workbook:
        for name, rows in rows_by_sheet.items():
            sheet = workbook.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return path


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 1 0 1 / 1 0 1 0 / 0 1 0 0 / 1 0 0 0", "1-2@0 1-4@0 2-3@0"),
        ("0,2,1 / 0,0,5 / 1,0,0", "1>2@0*2 1>3@0 2>3@0*5 3>1@0"),
        ("0,2,3,7 / 2,0,0,0 / 3,0,0,1 / 7,0,1,0", "1-2@0*2 1-3@0*3 1-4@0*7 3-4@0"),
        (samples.ADJACENCY_MATRIX, "al>di@0*2 di>ed@0*3 ed>al@0"),
        ("al di ed / al 0 1 0 / di 1 0 1 / ed 0 1 0", "al-di@0 di-ed@0"),
        ("al di ed / 0 1 0 / 1 0 1 / 0 1 0", "al-di@0 di-ed@0"),
        (",7,8,9 / 7,0,1,0 / 8,0,0,1 / 9,0,0,0", "7>8@0 8>9@0"),
        ('"","V1","V2","V3" / "1",0,1,0 / "2",1,0,4 / "3",0,4,0', "1-2@0 2-3@0*4"),
        ("id,Al.Ito,X7,ed / Al Ito,,1,0 / 7,,,2 / ed,,,", "7-Al Ito@0 7-ed@0*2"),
        ("wave,ego,a,b,c / 1,a,0,1,0 / 1,b,0,0,0 / 1,c,0,0,0 / 2,a,0,0,0 / 2,b,0,0,1 / 2,c,0,0,0", "a>b@0 b>c@1"),
        ("year,H,I,J,K / 2020,1,1,0,0 / 2021,0,1,1,1", "H-I@0 I-J-K@1"),
        ("date,id1,id2,id3 / 2022-06-01,1,0,1 / 2022-06-02,0,1,1 / 2022-06-02,1,1,0", "id1-id2@1 id1-id3@0 id2-id3@1"),
        ("group,al,di,ed,size / g1,TRUE,TRUE,FALSE,2 / g2,FALSE,TRUE,TRUE,2", "al-di@0 di-ed@0"),
        (samples.GROUP_BY_INDIVIDUAL, "101-102-103@1 101-102@0"),
        (samples.INDIVIDUAL_BY_GROUP, "al-di@0 al-ed@1 di-ed-fu@2"),
        ("caller,callee,year,a,b,c / x,y,2020,1,0,1 / y,z,2021,1,1,0", "x>y@0 y>z@1"),
        ('"from" "to" "time" / "1" "al" "di" 2019 / "2" "di" "ed" 2020', "al>di@0 di>ed@1"),
        ("from\tto\tyear / 1\t5\t6\t2019 / 2\t6\t7\t2020", "5>6@0 6>7@1"),
        ('"from" "to" "time" / "a" "al" "di" 2019 / "b" "di" "ed" 2020', "al>di@0 di>ed@1"),
        ('"al" "di" "ed" / "al" 0 1 0 / "di" 1 0 1 / "ed" 0 1 0', "al-di@0 di-ed@0"),
        ('"al" "di" "ed" "fu" / "g1" 1 1 0 0 / "g2" 0 1 1 1', "al-di@0 di-ed-fu@0"),
        (samples.WRITE_TABLE, "al>di@0 di>ed@1"),
        (samples.NETWORKX_EDGE_LIST, "al>di@0*2.5 di>ed@1"),
        ("Al Ito,di,{} / di,ed,{}", "Al Ito>di@0 di>ed@0"),
        ("al di 2.0 / di ed 0.5", "al>di@0*2 di>ed@0*0.5"),
        ("al di / di ed", "al>di@0 di>ed@0"),
        (
            'Source,Target,timeset / al,di,"<[2010.0, 2011.0, 2013.0]>" / di,ed,<[2012.0]>',
            "al>di@0 al>di@1 al>di@3 di>ed@2",
        ),
        ('Source,Target,timeset / al,di,"<[2010.0, 2012.0]>"', "al>di@0 al>di@1 al>di@2"),
        (samples.TIMESET, "al-di@0*3 al-di@1*3 al-di@3*5 di-ed@2 di-ed@3"),
        (samples.GRAPHML, "al-di@0*2 di-ed@1*5"),
        ("from,to,weight / al,di,2 / ,, / from,to,weight / di,ed,1", "al>di@0*2 di>ed@0"),
        ("from,to,seen / al,di,2022-06-01 / di,ed,2022-06-02", "al>di@0 di>ed@1"),
        ("from,to,wave / al,di,1 / di,ed,2", "al>di@0 di>ed@1"),
    ],
    ids=lambda value: value[:25],
)
def test_layout_is_read_without_options(read_text, text, expected):
    assert format_events(read_text(text)) == expected


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("1 1 0 / 0 1 1", "--format group-by|--columns", {"format": "group-by-individual"}, "1-2@0 2-3@0"),
        (
            "name,a,b,c / al,1,1,0 / di,1,0,1 / ed,0,1,0 / fu,0,0,0",
            "individual-by-group",
            {"format": "individual-by-group"},
            "al-di@0 al-ed@0",
        ),
        (
            "from,to,cohort / al,di,2019 / di,ed,2020",
            '--time "cohort"',
            {"ignore_columns": "cohort"},
            "al>di@0 di>ed@0",
        ),
        (
            "from,to,obs_period / al,di,1 / di,ed,2",
            '--time "obs_period"',
            {"time": "obs_period", "time_unit": "step"},
            "al>di@0 di>ed@1",
        ),
    ],
)
def test_ambiguous_layout_is_refused_with_the_option_that_reads_it(read_text, text, message, options, expected):
    with pytest.raises(InputError, match=message):
        read_text(text)
    assert format_events(read_text(text, **options)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("year,a,b,c,d / 2020,1,1,0,0 / 2021,1,1,0,? / 2022,0,1,1,1", "line 3.*not a number"),
        ("al di {'a': 1} / al di {'a': open('x', 'r').read()}", "line 2"),
        ('Source,Target,timeset / al,di,"<[1, 2]; [3]>"', "line 2.*not a time set"),
        ("year,a,b,c,d / 2020,?,1,0,0 / 2021,1,1,0,1 / 2022,0,1,1,1", "line 2.*not a number"),
        ("Al Ito / Di Roy", "no header"),
        ('<!DOCTYPE gexf [<!ENTITY a "b">]><gexf/>', "declares an entity"),
        (samples.GRAPHML[:-30], "not well-formed"),
    ],
    ids=lambda value: value[:25],
)
def test_invalid_layout_is_refused(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


def test_gexf_has_inclusive_spells_dynamic_weights_and_node_attributes(read_text):
    network = read_text(samples.GEXF, snapshot="day")
    assert format_events(network) == "1>2@0 1>2@1 1>2@3 1>2@4 2>3@4*3 3>1@3 3>1@4"
    assert network.node_table.rows.select("label", "team").sort("label").rows() == [
        *(("Al", "red"), ("Di", "red"), ("Ed", "blue"), ("Fu", "red"))
    ]
    assert read_text(samples.GEXF, where="team = 'red'").counts["nodes"] == 2


def test_matrix_columns_have_roles(cli, tmp_path):
    path = write_file(tmp_path, "groups.csv", samples.GROUP_BY_INDIVIDUAL)
    assert cli("strength", path, "-o", tmp_path / "out").exit_code == 0
    roles = json.loads((tmp_path / "out" / "run.json").read_text())["column_roles"]["groups.csv"]
    assert roles == {"date": "time", "site": "unused", "101": "members", "102": "members", "103": "members"}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("wave10 wave2 wave1", [3, 2, 1]),
        ("s50-network1 s50-network2", [1, 2]),
        ("class7_t0 class8_t0 class7_t1", [0, 0, 1]),
        ("study2019_wave2 study2019_wave1", [2, 1]),
        ("2020_fall 2021_spring 2020_spring", [2, 3, 1]),
        ("post pre", [2, 1]),
        ("net_2014 net_2010", ["2014-01-01", "2010-01-01"]),
        ("Jan-2021 December_2020", ["2021-01-01", "2020-12-01"]),
        ("2020-11 2021-02", ["2020-11-01", "2021-02-01"]),
        ("2020Q4 2021Q1", ["2020-10-01", "2021-01-01"]),
        ("log_20210301 log_20210302", ["2021-03-01", "2021-03-02"]),
        ("13.02.2021 01.03.2021", ["2021-02-13", "2021-03-01"]),
    ],
)
def test_waves_are_ordered_by_the_date_or_number_in_their_names(names, expected):
    waves = infer_waves(names.split(), ReadOptions(time="file"), Diagnostics())
    assert [wave.time.second if wave.kind == "step" else str(wave.time.date()) for wave in waves] == expected


@pytest.mark.parametrize("names", ["friends advice", "01-02-2021 03-04-2021", "a1b2 a2b1"])
def test_waves_without_a_clear_order_are_refused(names):
    with pytest.raises(InputError, match="order"):
        infer_waves(names.split(), ReadOptions(time="file"), Diagnostics())


def test_each_file_is_a_wave(tmp_path):
    write_file(tmp_path, "wave10.txt", "0 1 0\n0 0 0\n1 0 0\n")
    write_file(tmp_path, "wave9.txt", "0 1 0\n1 0 0\n0 0 0\n")
    assert format_events(tf.read(tmp_path, time="file")) == "1>2@0 1>2@1 2>1@0 3>1@1"
    assert "--time file" in " ".join(tf.read(tmp_path).provenance.diagnostics.warnings)
    write_file(tmp_path, "wave11.csv", "from,to,year\n1,2,2020\n")
    with pytest.raises(InputError, match="other inputs have one"):
        tf.read(tmp_path)


def test_each_sheet_is_a_wave(tmp_path):
    sheets = {
        "December": [["from", "to"], ["al", "di"], ["di", "ed"]],
        "January": [["from", "to"], ["al", "di"]],
        "People": [["name", "age"], ["al", 30]],
    }
    path = write_workbook(tmp_path / "log.xlsx", sheets)
    assert format_events(tf.read(path, time="sheet")) == "al>di@0 al>di@1 di>ed@0"
    with pytest.raises(InputError, match="--time sheet"):
        tf.read(path)


def test_graph_objects_are_read():
    graph = nx.MultiDiGraph([(1, 2, {"year": 2020}), (1, 2, {"year": 2021, "weight": 2.5}), (3, 1, {"year": 2021})])
    assert format_events(tf.read(graph)) == "1>2@0 1>2@1*2.5 3>1@1"
    named_graph = igraph.Graph.TupleList([("al", "di", 2), ("di", "ed", 1)], weights=True)
    assert format_events(tf.read([named_graph, nx.Graph([("al", "di")])], time="file")) == "al-di@0*2 al-di@1 di-ed@0"
    matrix = pd.DataFrame([[0, 1, 0], [1, 0, 1], [0, 1, 0]], index=list("abc"), columns=list("abc"))
    assert format_events(tf.read(matrix)) == "a-b@0 b-c@0"


def test_exported_ties_are_read_back(tmp_path):
    log = pl.DataFrame({"from": ["=al", "=al", "di"], "to": ["di", "di", "ed"], "year": [2020, 2021, 2021]})
    results = tf.strength(tf.read(log))
    paths = [results.export(tmp_path / f"ties.{suffix}") for suffix in ("csv", "xlsx", "gexf", "graphml")]
    for export in (*paths, results.to_networkx(), results.to_igraph()):
        assert format_events(tf.read(export)) == "=al-di@0*2 di-ed@0", export


@pytest.mark.parametrize(
    ("times", "snapshot"),
    [
        ([2012, 2013, 2014, 2015], "year"),
        (["2022-01-09", "2022-02-09", "2022-03-09", "2022-04-09"], "month"),
        (["2022-01-09 10:05", "2022-01-09 11:05", "2022-01-09 12:05", "2022-01-09 13:05"], "hour"),
    ],
)
def test_exported_gexf_spells_end_inside_their_last_snapshot(tmp_path, times, snapshot):
    log = pl.DataFrame({"u": ["al", "al", "di", "al"], "v": ["di", "di", "ed", "ed"], "time": times})
    path = tf.evolution(tf.read(log, snapshot=snapshot)).export(tmp_path / "graph.gexf")
    assert format_events(tf.read(path)) == "al-di@0 al-di@1 al-ed@3 di-ed@2"
    if snapshot == "year":
        assert nx.read_gexf(path)["di"]["ed"]["spells"] == [(2014, 2014)]


def test_methods_that_need_time_say_so(cli, tmp_path):
    path = write_file(tmp_path, "log.csv", "from,to\nal,di\ndi,ed\ned,al\ned,fu\n")
    result = cli("run", path, "-o", tmp_path / "out")
    text = " ".join(result.output.split())
    assert result.exit_code == 0 and "they need times, and this input has none" in text
    assert "significant" not in text and "--snapshot" not in text
    network = tf.read(path)
    for method in (tf.ties, tf.activity, tf.compare, tf.forecast, tf.evolution):
        with pytest.raises(InputError, match="needs times"):
            method(network)
    assert "study of algorithms was left out" in str(tf.communities(network).summary())
    network.save(tmp_path / "saved.parquet")
    assert not tf.read(tmp_path / "saved.parquet").provenance.schema.has_time


def test_installed_command_reads_a_matrix_per_wave(tmp_path):
    write_file(tmp_path, "waves/w1.txt", "0 1 0\n1 0 1\n0 1 0\n")
    write_file(tmp_path, "waves/w2.txt", "0 1 1\n1 0 0\n1 0 0\n")
    result = run_cli_subprocess("inspect", tmp_path / "waves", "--time", "file")
    assert "3 people met in 4 events, from step 1 to step 2" in " ".join(result.stdout.split())
