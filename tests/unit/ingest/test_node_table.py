"""--nodes with attributes by period and with nodes that have no interaction, and the schema of side tables."""

import json
from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tieframe as tf
from tests.support.helpers import list_tie_labels, write_file

LOG = pl.DataFrame(
    [
        ("ida", "jon", "2018-05-01"),
        ("ida", "kim", "2018-06-01"),
        ("ida", "kim", "2019-05-02"),
        ("jon", "kim", "2019-07-01"),
    ],
    schema=["source", "target", "date"],
    orient="row",
).with_columns(tags=pl.lit("x"))
NAMES = ["ida", "ida", "jon", "kim", "zed"]
UNITS = ["field", "lab", "field", "lab", "depot"]
HISTORY = pl.DataFrame({"person": NAMES, "Year": [2018, 2019, 2018, 2018, 2018], "unit": UNITS})
PEOPLE = pl.DataFrame({"id": ["abe", "ida", "jon", "kim", "zed"], "unit": ["depot", "lab", "field", "lab", "depot"]})


def read_log(**options):
    return tf.read(LOG, snapshot="year", threads=1, **options)


def list_member_groups(network):
    events = network.ordered_log.collect()
    return network.get_member_groups(events, network.resolve_column("unit", "--by")).to_list()


@pytest.mark.parametrize(
    "periods",
    [
        {"Year": [2018, 2019, 2018, 2018, 2018]},
        {"start_date": "2001-01-01", "year": [2018, 2019, 2018, 2018, 2018]},
        {"year": [2018, 2019, 2018, 2018, 2018], "quarter": [1, 2, 1, 1, 1]},
        {"valid_from": [None, "02/05/2019", None, "13/01/2018", None], "valid_to": ["01/05/2019", *[None] * 4]},
        {"from": ["2018-01-01", "2019-05-02", *["2018-01-01"] * 3], "to": ["9999-12-31", "2019-05-02", *[None] * 3]},
    ],
    ids=",".join,
)
def test_node_attribute_has_value_at_time_of_event(periods):
    network = read_log(nodes=pl.DataFrame({"person": NAMES, "unit": UNITS, **periods}))
    assert list_member_groups(network) == [["field", "field"], ["field", "lab"], ["lab", "lab"], ["field", "lab"]]


def test_node_history_gives_group_in_snapshot_and_latest_value():
    network = read_log(nodes=HISTORY)
    history = network.get_group_history(network.resolve_column("unit", "--by"))
    rows = pl.DataFrame({"node": [0, 0], "snapshot": [0, 1]})
    assert history.get_snapshot_values("group", rows, network.timeline, network.limits).to_list() == ["field", "lab"]
    assert network.nodes.rows() == [("ida", "lab"), ("jon", "field"), ("kim", "lab")]
    assert tf.cut(network, until=2018).nodes["unit"][0] == "field"
    assert tf.inspect(network)["node_history"].filter(node="ida").rows() == [
        ("ida", datetime(2018, 1, 1), datetime(2019, 1, 1), "field"),
        ("ida", datetime(2019, 1, 1), None, "lab"),
    ]
    assert list_tie_labels(read_log(nodes=HISTORY, where="unit = 'field'")) == ["ida - jon"]


def test_node_table_without_periods_refuses_conflicting_rows():
    with pytest.raises(tf.TieframeError, match=r'lists "ida" twice.*column year, or start and end'):
        read_log(nodes=HISTORY.drop("Year"))
    with pytest.raises(tf.TieframeError, match="not on the time scale of the input"):
        read_log(nodes=HISTORY.with_columns(wave=pl.col("Year") - 2017).drop("Year"))


@pytest.mark.parametrize("options", [{}, {"anonymize": True, "keep_groups": True}], ids=str)
def test_methods_group_by_value_at_time_of_event(options):
    network = read_log(nodes=HISTORY)
    exchange = tf.activity(network, by="unit", window="year", **options)["group_activity"]
    assert sorted(
        exchange.select(pl.col("period").dt.year(), "group", "other")
        .filter(exchange["weight"] > 0, pl.col("group") <= pl.col("other"))
        .rows()
    ) == [
        (2018, "field", "field"),
        (2018, "field", "lab"),
        (2019, "field", "lab"),
        (2019, "lab", "lab"),
    ]
    shares = tf.roles(network, by="unit", **options).role_shares.filter(level="interaction").drop_nulls("group")
    assert dict(shares.group_by("group").agg(pl.sum("count")).rows()) == {"field": 3, "lab": 3}


def test_group_mixing_uses_value_at_time_of_event():
    mixing = tf.communities(read_log(nodes=HISTORY), by="unit")["group_mixing"]
    assert mixing.select("group", "other", "interactions").rows() == [
        ("field", "field", 1),
        ("field", "lab", 2),
        ("lab", "field", 2),
        ("lab", "lab", 1),
    ]


def test_compare_uses_group_of_each_period():
    changes = tf.compare(read_log(nodes=HISTORY), by="unit", before="2018..2018", after="2019..2019")["group_changes"]
    is_active = changes.select("group", "other", pl.col("before_rate", "after_rate") > 0)
    assert sorted(is_active.rows()) == [
        ("field", "field", True, False),
        ("field", "lab", True, True),
        ("lab", "lab", False, True),
    ]


def test_isolates_have_rows_and_change_no_statistic():
    results = tf.strength(read_log(nodes=PEOPLE))
    baseline = tf.strength(read_log(nodes=PEOPLE[1:4]))
    summary = results["node_summary"].select("node", "unit", "partner_count")
    assert summary.rows()[3:] == [("abe", "depot", 0), ("zed", "depot", 0)]
    assert "no interaction" in str(results.explain("zed"))
    assert results.run["counts"] == baseline.run["counts"]
    assert_frame_equal(results["tie_summary"], baseline["tie_summary"])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"exclude": "abe,jon"}, ["zed"]),
        ({"keep": "ida,kim,zed"}, ["zed"]),
        ({"aliases": {"abe": "ida"}}, ["zed"]),
        ({"where": "unit = 'lab'"}, []),
        ({"since": "2019-06-01"}, ["abe", "ida", "zed"]),
    ],
    ids=str,
)
def test_excluded_nodes_are_no_isolates(options, expected):
    network = read_log(nodes=PEOPLE, **options)
    assert network.node_table.select_isolates(network.nodes)["node"].to_list() == expected


def test_anonymous_results_hide_isolates_and_history():
    results = tf.inspect(read_log(nodes=HISTORY), anonymize=True)
    assert results["nodes"]["has_no_interaction"].sum() == 1
    text = json.dumps(results.run) + str([results[name].rows() for name in results.tables])
    assert not [word for word in (*NAMES, "depot", "Year") if f"'{word}'" in text or f'"{word}"' in text]
    assert "zed" in results.key["original"]


def test_side_table_columns_are_recorded(tmp_path, cli):
    LOG.write_csv(tmp_path / "log.csv")
    nodes = write_file(
        tmp_path, "people.csv", "name,login,year,team\nIda A,ida,2018,x\nIda A,ida,2019,y\nZ,zed,2018,x\n"
    )
    aliases = write_file(tmp_path, "aliases.csv", "owner,device\nida,phone7\n")
    results = tf.inspect(tf.read(tmp_path / "log.csv", nodes=nodes, aliases=aliases))
    assert results.run["side_tables"] == {
        "aliases": {"columns": {"alias": "device", "node": "owner"}, "has_header": True},
        "nodes": {"columns": {"node": "login", "label": "name", "time": "year"}, "has_header": True},
    }
    output = cli("inspect", tmp_path / "log.csv", "--nodes", nodes).stdout
    assert "Columns of --nodes: node = login, label = name, time = year." in output
    assert "--nodes has 1 person without any interaction" in output
