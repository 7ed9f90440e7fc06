import re
from datetime import datetime
from functools import partial

import duckdb
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tieframe as tf
from tests.reference import paper_algorithms
from tests.support.helpers import event_list_strategy, index_node_roles, list_interaction_roles
from tieframe.data import generators
from tieframe.methods.shared.categories import CLASSES, ROLES, STATES
from tieframe.sql import build_macro_script, find_required_scripts, steps


@pytest.fixture(scope="module")
def plain_duckdb():
    with duckdb.connect() as connection:
        connection.execute(build_macro_script())
        connection.execute("SET TimeZone = 'Pacific/Auckland'")
        yield connection


def build_pair_table(events):
    rows = [
        (*pair, event["snapshot"], event["attributes"])
        for event in events
        for pair in paper_algorithms.list_event_pairs(event)
    ]
    schema = {"source": pl.String, "target": pl.String, "snapshot": pl.Int32, "attributes": pl.List(pl.String)}
    return pl.DataFrame(rows, schema=schema, orient="row")


@given(
    events=event_list_strategy, edge_rule=st.sampled_from(["paper", "weak-first"]), factor=st.sampled_from([1.5, 0.25])
)
def test_role_macros_match_reference(plain_duckdb, events, edge_rule, factor):
    """`test_roles.py` checks the engine against the same reference."""
    plain_duckdb.register("t", build_pair_table(events))
    nodes, interactions, _ = paper_algorithms.classify_roles(
        events, partial(paper_algorithms.find_iqr_outliers, factor=factor), edge_rule=edge_rule
    )
    assert index_node_roles(plain_duckdb.sql(f"FROM tf_node_roles('t', factor := {factor})").pl()) == nodes
    sql_result = plain_duckdb.sql(
        f"FROM tf_interaction_roles('t', edge_rule := '{edge_rule}', factor := {factor})"
    ).pl()
    assert list_interaction_roles(sql_result) == interactions


@pytest.mark.parametrize("name", ["members", "counts", "fences", "pairs", "interactions", "triples", "activity"])
def test_role_macros_accept_any_table_name_types_and_extra_columns(plain_duckdb, name):
    plain_duckdb.execute(f"""
        CREATE OR REPLACE TEMP TABLE input_rows AS
        SELECT *, 'x' AS role, 1 AS node, 2 AS pair, 3 AS low, 'e' || source AS event FROM (VALUES
            (1, 2, DATE '2020-01-01', [7, 1, 1, NULL]), (3, 1, DATE '2020-01-02', [7, 2, 3]),
            (4, 4, DATE '2020-01-02', [7]), (NULL, 4, DATE '2020-01-02', [7]), (2, 3, DATE '2020-01-03', NULL)
        ) AS v(source, target, snapshot, attributes);
        CREATE OR REPLACE VIEW {name} AS FROM input_rows;""")
    assert plain_duckdb.sql(f"SELECT node, role, relevant FROM tf_node_roles('{name}')").fetchall() == [
        (1, "closure", [7]),
        (2, "brokerage", []),
        (3, "brokerage", []),
    ]
    assert plain_duckdb.sql(f"SELECT event, role FROM tf_interaction_roles('{name}')").fetchall() == [
        ("e1", "innocuous"),
        ("e3", "closure"),
        ("e2", "innocuous"),
    ]
    assert plain_duckdb.sql(f"FROM tf_relevant_attributes('{name}')").fetchall() == [(1, 7, 2, 1.625)]
    assert len(plain_duckdb.sql(f"FROM tf_left_out('{name}')").fetchall()) == 2


@pytest.mark.parametrize(
    ("moment", "unit", "size", "start"),
    [
        ("TIMESTAMP '2021-04-25 23:59:59.999'", "day", 1, datetime(2021, 4, 25)),
        ("TIMESTAMPTZ '2021-12-31 23:30:00+00'", "year", 1, datetime(2021, 1, 1)),
        ("DATE '2021-04-25'", "week", 1, datetime(2021, 4, 19)),
        ("DATE '2021-04-26'", "week", 1, datetime(2021, 4, 26)),
        ("DATE '2021-06-30'", "month", 3, datetime(2021, 4, 1)),
        ("DATE '1999-06-30'", "year", 10, datetime(1990, 1, 1)),
        ("TIMESTAMP '1969-12-31 23:44:59'", "minute", 15, datetime(1969, 12, 31, 23, 30)),
    ],
)
def test_tf_snapshot_returns_snapshot_start(plain_duckdb, moment, unit, size, start):
    assert plain_duckdb.sql(f"SELECT tf_snapshot({moment}, '{unit}', {size})").fetchall() == [(start,)]


def test_tf_persistence_and_tf_recut_match_engine(plain_duckdb, papers):
    strict, lenient = (tf.ties(papers, p_rand=p_rand, replicas=3).ties for p_rand in (0.001, 0.2))
    plain_duckdb.register("strict", strict)
    plain_duckdb.register("interactions_table", tf.roles(papers).interaction_roles)
    assert plain_duckdb.sql("FROM tf_recut('strict', 0.2)").pl().equals(lenient.drop("borderline"))
    assert not strict["class"].equals(lenient["class"])
    sql_result = plain_duckdb.sql("FROM tf_persistence('interactions_table', 24) ORDER BY ALL").pl()
    assert sql_result.rows() == strict.select(sql_result.columns).rows()


def test_name_macros_match_python_categories(plain_duckdb):
    for macro, expected in (("role", ROLES), ("state", STATES), ("class", CLASSES)):
        assert plain_duckdb.sql(f"SELECT tf_{macro}_name(range) FROM range({len(expected)})").fetchall() == [
            (name,) for name in expected
        ]


@given(events=event_list_strategy)
def test_tf_pairs_matches_reference(plain_duckdb, events):
    table = pl.DataFrame(events).select(
        "snapshot", pl.concat_list("members", pl.lit(None, pl.String)), has_sender="sent"
    )
    for input_table, source_events in (
        (table, events),
        (table.drop("has_sender"), [event | {"sent": False} for event in events]),
    ):
        plain_duckdb.register("t", input_table)
        expected = [
            (*pair, event["snapshot"], event["sent"])
            for event in source_events
            for pair in paper_algorithms.list_event_pairs(event)
        ]
        assert sorted(
            plain_duckdb.sql("SELECT source, target, snapshot, directed FROM tf_pairs('t')").fetchall()
        ) == sorted(expected)


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
def test_tf_stays_and_tf_spans_match_engine_meetings(plain_duckdb, zone):
    stays = generators.generate_campus_stays(30, 3).events.rename({"user": "node"})
    plain_duckdb.register("visits", stays)
    sql_result = plain_duckdb.sql(f"""
        WITH overlaps_table AS (FROM tf_stays('visits', min_overlap := INTERVAL 5 MINUTE))
        SELECT snapshot, source, target, count(*)
        FROM tf_spans('overlaps_table', 'hour', zone := {repr(zone) if zone else "NULL"})
        GROUP BY ALL ORDER BY ALL""").fetchall()
    utc_stays = stays.with_columns(pl.col("start", "end").dt.replace_time_zone("UTC"))
    network = tf.read(utc_stays, min_overlap="5 minutes", snapshot="hour", timezone=zone)
    assert sql_result == network.meetings.drop("weight").rows() and len(sql_result) > 500


def test_find_required_scripts_loads_every_called_macro(plain_duckdb, full_run):
    macro_list_query = "SELECT DISTINCT function_name FROM duckdb_functions() WHERE NOT internal ORDER BY ALL"
    assert full_run.sql(macro_list_query).equals(plain_duckdb.sql(macro_list_query).pl())
    assert full_run.sql("SELECT TF_CLASS_NAME(1)").item() == "bridge"
    with pytest.raises(tf.TieframeError, match='Did you mean "tf_recut"'):
        full_run.sql("FROM tf_recutt('ties', 0.1)")
    for name in re.findall(r"MACRO (\w+)", build_macro_script()):
        required_script = "\n".join(find_required_scripts(name))
        assert {name, *re.findall(r"(tf_\w+)\(", required_script)} == set(re.findall(r"MACRO (\w+)", required_script))


@pytest.mark.parametrize(
    "step", [*steps.list_fence_steps(), *steps.NODE_STEPS, *steps.ATTRIBUTE_STEPS], ids=lambda step: step.table
)
def test_documented_macros_contain_engine_step(step):
    values = {parameter: parameter for parameter in step.parameters} | steps.COMPUTED_PARAMETERS
    assert step.format_cte(**values) in build_macro_script()
