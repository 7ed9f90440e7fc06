"""`compare`, against its literal definition, a log worked on paper, and generated logs with planted changes."""

import re
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import tieframe as tf
from tests.reference import compare_definitions
from tests.support import planted_changes
from tests.support.helpers import INJECTION_STRINGS, run_cli_subprocess
from tests.support.planted_changes import FIRST_MONDAY, KEY_COLUMNS

PERIODS = planted_changes.build_period_options(12, 12)
WEEKLY_COUNTS = {
    ("a", "b"): (10, 10),
    ("a", "c"): (10, 10),
    ("b", "c"): (10, 10),
    ("c", "d"): (10, 10),
    ("a", "d"): (20, 4),
    ("b", "d"): (4, 20),
    ("a", "e"): (10, 0),
    ("b", "e"): (0, 10),
    ("c", "gone"): (10, 0),
    ("c", "newcomer"): (0, 10),
    ("d", "e"): (2, 2),
}
TEAMS = {"a": "x", "b": "x", "c": "y", "d": "y", "e": "z"}


def build_team_table(teams):
    return pl.DataFrame({"node": list(teams), "team": list(teams.values())})


def build_weekly_events(later_factor=1):
    """Return 24 weeks of `WEEKLY_COUNTS`, a burst of 200 between d and e, and one early mail between c and e."""
    rows = [
        (*pair, FIRST_MONDAY + timedelta(weeks=week, days=index % 7, hours=9, minutes=index))
        for pair, (before, after) in WEEKLY_COUNTS.items()
        for week in range(24)
        for index in range(before if week < 12 else later_factor * after)
    ]
    rows += [("d", "e", FIRST_MONDAY + timedelta(weeks=15, minutes=index)) for index in range(200)]
    rows.append(("c", "e", FIRST_MONDAY))
    return pl.DataFrame(rows, schema=["source", "target", "time"], orient="row")


def index_rows(results, table_name, *columns):
    keys = KEY_COLUMNS[table_name]
    return {tuple(row[: len(keys)]): row[len(keys) :] for row in results[table_name].select(*keys, *columns).rows()}


def compare_pairs(times, read_options=None, **options):
    """Return the metadata and the only tie of a log in which two nodes meet at `times`."""
    events = pl.DataFrame({"source": "a", "target": "b", **times})
    network = tf.read(events, nodes=build_team_table({"a": "x", "b": "x"}), **(read_options or {}))
    results = tf.compare(network, by="team", **options)
    return results.run["compare"], results.tie_changes.row(0, named=True)


@pytest.fixture(scope="module")
def weekly_network():
    return tf.read(build_weekly_events(), nodes=build_team_table(TEAMS), snapshot="week")


@pytest.fixture(scope="module")
def weekly_results(weekly_network):
    return tf.compare(weekly_network, by="team", **PERIODS)


@settings(max_examples=6, deadline=None, derandomize=True, phases=[Phase.generate])
@given(seed=st.integers(0, 1000), split=st.integers(2, 9), set_count=st.integers(3, 14), is_weighted=st.booleans())
def test_compare_tables_equal_literal_definition(seed, split, set_count, is_weighted):
    rng = np.random.default_rng(seed)
    events = [{"members": ["a", "b"], "sent": False, "step": step, "weight": 1} for step in (0, 1, 12, 13)]
    for _ in range(set_count):
        members = rng.choice(list("abcdefgh"), rng.integers(2, 5), replace=False).tolist()
        has_sender = bool(rng.integers(2))
        rates = rng.choice([0, 0.2, 2, 2, 6], 2)
        for step in range(14):
            weights = rng.integers(
                1, 5 if is_weighted else 2, rng.poisson(rates[int(step > split)] * rng.gamma(3, 1 / 3))
            )
            events += [{"members": members, "sent": has_sender, "step": step, "weight": int(w)} for w in weights]
    table = pl.DataFrame(events).rename({"sent": "has_sender"})
    network = tf.read(table if is_weighted else table.drop("weight"), nodes=build_team_table(TEAMS), time_unit="step")
    results = tf.compare(network, by="team", before=f"1..{split}", after=f"{split + 1}..12")
    for table_name in KEY_COLUMNS:
        expected = compare_definitions.compute_changes(
            events, range(1, split + 1), range(split + 1, 13), table_name, TEAMS
        )
        actual = index_rows(results, table_name, "before_rate", "after_rate", "q_value", "change", "evidence")
        assert actual.keys() == expected.keys()
        for key, (*figures, change, evidence) in expected.items():
            assert actual[key] == (*(value and pytest.approx(value, rel=1e-4) for value in figures), change, evidence)


def test_compare_tells_each_kind_of_change_from_a_burst_and_a_sparse_tie(weekly_results):
    changes = index_rows(weekly_results, "tie_changes", "before_rate", "after_rate", "ratio", "change")
    month = 30.436875 / 7
    assert changes.pop(("a", "d")) == pytest.approx((20 * month, 4 * month, 0.2, "faded"))
    verdicts = index_rows(weekly_results, "tie_changes", "change", "evidence")
    assert {pair: verdict for pair, verdict in verdicts.items() if verdict != ("stable", "near_typical")} == {
        ("a", "d"): ("faded", "significant"),
        ("b", "d"): ("grew", "significant"),
        ("a", "e"): ("ended", "significant"),
        ("b", "e"): ("new", "significant"),
        ("c", "gone"): ("left", "absence"),
        ("c", "newcomer"): ("new", "absence"),
        ("d", "e"): ("stable", "inconclusive"),
        ("c", "e"): ("stable", "inconclusive"),
    }
    assert changes["d", "e"][2] > 9 and changes["c", "e"][1] == 0
    assert index_rows(weekly_results, "node_changes", "change")["gone",] == ("left",)


def test_compare_reports_growth_of_whole_network_separately(weekly_results):
    results = tf.compare(tf.read(build_weekly_events(3), nodes=build_team_table(TEAMS)), by="team", **PERIODS)
    assert results.run["compare"]["network_q_value"] < 0.05 < weekly_results.run["compare"]["network_q_value"]
    assert results.run["compare"]["ties"]["typical_ratio"] == pytest.approx(3, rel=0.05)
    assert results.tie_changes["change"].equals(weekly_results.tie_changes["change"])


def test_compare_ignores_snapshot_unit_and_row_order(weekly_results):
    network = tf.read(build_weekly_events().reverse(), nodes=build_team_table(TEAMS), snapshot="year")
    results = tf.compare(network, by="team", **PERIODS)
    assert all(results[name].equals(weekly_results[name]) for name in KEY_COLUMNS)


def test_compare_anonymized_has_same_figures(weekly_network, weekly_results):
    results = tf.compare(weekly_network, by="team", anonymize=True, **PERIODS)
    for name in KEY_COLUMNS:
        figures = [
            run[name].select("before_rate", "after_rate", "q_value", "change") for run in (results, weekly_results)
        ]
        assert figures[0].sort(pl.all()).equals(figures[1].sort(pl.all()))
    assert "newcomer" not in str(results.summary()) + str(results.run)


def test_compare_group_volumes_equal_those_of_activity():
    events = build_weekly_events().select("time", members=pl.concat_list("source", "target"))
    assembly = pl.DataFrame({"time": [FIRST_MONDAY], "members": [[*TEAMS, *map(str, range(40))]]})
    network = tf.read(pl.concat([events, assembly]), nodes=build_team_table(TEAMS))
    volumes = index_rows(tf.compare(network, by="team", **PERIODS), "group_changes", "before_volume", "after_volume")
    exchange = tf.activity(network, by="team").group_exchange.filter(pl.col("group") <= pl.col("other"))
    assert {key: sum(row) for key, row in volumes.items()} == {
        (group, other): weight for group, other, weight in exchange.select("group", "other", "weight").rows()
    }


@pytest.mark.parametrize("table_name", KEY_COLUMNS)
def test_compare_finds_planted_halvings(table_name):
    events, nodes, halved_keys = planted_changes.generate_overdispersed_log(
        1, table_name, node_count=60, tie_count=300, weekly_rate=8, gamma_shape=6
    )
    results = tf.compare(tf.read(events, nodes=nodes), by="team", **planted_changes.build_period_options(26, 26))
    assert len(planted_changes.find_reported_keys(results, table_name, ["faded"]) & halved_keys) >= 0.7 * len(
        halved_keys
    )
    assert len(planted_changes.find_reported_keys(results, table_name) - halved_keys) <= 2


def test_compare_reports_nothing_in_sparse_bursts():
    events, nodes, _ = planted_changes.generate_overdispersed_log(0, weekly_rate=0.1, burst_size=5, burst_days=4)
    results = tf.compare(tf.read(events, nodes=nodes), by="team", **planted_changes.build_period_options(26, 26))
    assert (results.tie_changes["after_rate"] == 0).sum() > 20
    assert all((results[name]["change"] == "stable").all() for name in KEY_COLUMNS)
    assert "No tie and no person was found to change" in str(results.summary())


def test_compare_short_period_has_rates_and_reason_without_tests(weekly_network):
    results = tf.compare(weekly_network, by="team", before="2021-01-04..2021-01-10", after="2021-05")
    changes = index_rows(results, "tie_changes", "before_rate", "q_value", "change")
    assert changes["a", "b"] == (pytest.approx(10 / 7), None, None) and changes["c", "gone"][1:] == (None, "left")
    assert "2021-01-04..2021-01-10 is too short" in results.run["compare"]["reason"]
    assert "Not tested" in " ".join(str(results.explain("a", "b")).split())


DAYS = {"time": [datetime(2021, 1, 1, 12) + timedelta(days=day, minutes=day) for day in range(360)]}


@pytest.mark.parametrize(
    ("times", "read_options", "periods", "expected"),
    [
        (DAYS, {}, ("2021-Q1", "2021q4"), ("2021-01..2021-03", "2021-10-01..2021-12-26", "month", 90, 87)),
        (DAYS, {}, (None, None), ("2021-06-30..2021-09-27", "2021-09-28..2021-12-26", "month", 90, 90)),
        (DAYS, {}, ("..2021-01", None), ("2021-01", "2021-02-01..2021-12-26", "week", 31, 329)),
        (
            DAYS,
            {"timezone": "Asia/Tokyo"},
            ("2021-02", (date(2021, 3, 1), "2021-03")),
            ("2021-02", "2021-03", "week", 28, 31),
        ),
        ({"year": range(2001, 2011)}, {}, (None, "2008..2030"), ("2001..2007", "2008..2010", "year", 7, 3)),
        ({"step": range(1, 21)}, {}, ("1..10", "11..15"), ("1..10", "11..15", "step", 10, 5)),
        ({"day": range(28)}, {}, ("0..6", "7..13"), ("0..6", "7..13", "day", 7, 7)),
        (
            {"time": [date(2020, month, 15) for month in range(1, 13)]},
            {},
            (None, None),
            ("2020-07..2020-09", "2020-10..2020-12", "month", 3, 3),
        ),
    ],
)
def test_compare_periods_are_inclusive_and_observed(times, read_options, periods, expected):
    metadata, tie = compare_pairs(times, read_options, before=periods[0], after=periods[1])
    names = metadata["before"]["name"], metadata["after"]["name"]
    assert (*names, metadata["rate_unit"], tie["before_volume"], tie["after_volume"]) == expected
    assert tie["ratio"] == pytest.approx(1, rel=0.02)


def test_compare_counts_span_in_each_period_that_it_overlaps():
    spans = {"start": [datetime(2021, 1, 1)], "end": [datetime(2021, 3, 1)]}
    _, tie = compare_pairs(spans, {"snapshot": "week"}, before="2021-01", after="2021-02")
    assert (tie["before_volume"], tie["after_volume"]) == (1, 1)


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [
        ("2021-01..2021-03", "2021-03..2021-05", "overlap"),
        ("2021-Q2", "2021-Q1", "wrong order"),
        ("2021-03..2021-01", "2021-05", "ends before it starts"),
        ("2020", "2021", '--before "2020" has no interaction. The log covers 2021-01-04..2021-06-20'),
        ("2021", None, "the default --after has no interaction"),
        ("2021-01..", "..2021-05", "nothing separates"),
        ("2021-Q5", None, "not a quarter"),
        ("2021..2022..2023", None, "not a period"),
        ("soon", None, "--before"),
    ],
)
def test_compare_rejects_invalid_periods(weekly_network, before, after, message):
    with pytest.raises(tf.TieframeError, match=re.escape(message)):
        tf.compare(weekly_network, by="team", before=before, after=after)


def test_compare_rejects_log_of_one_instant():
    with pytest.raises(tf.InputError, match="no two periods"):
        compare_pairs({"year": [2020, 2020]})


def test_since_and_until_take_quarters():
    network = tf.read(pl.DataFrame({"source": "a", "target": "b", **DAYS}), since="2021-Q2", until="2021-Q3")
    assert network.counts["events"] == 91 + 92


def test_compare_explains_and_joins_its_changes(weekly_results):
    assert "Faded: 87 interactions per month" in str(weekly_results.explain("a", "d"))
    assert "Left:" in str(weekly_results.explain("gone"))
    assert weekly_results.tie_summary.filter(source="a", target="d")["change"].item() == "faded"
    assert weekly_results.node_summary.filter(node="gone")["change"].item() == "left"
    assert weekly_results.chart("tie_changes").to_dict()


def test_compare_turnover_and_sparse_ties_are_not_findings(weekly_results):
    assert "1 person, with 1 tie, first appeared after the earlier period" in " ".join(
        str(weekly_results.summary()).split()
    )
    explanation = str(weekly_results.explain("c"))
    assert "2 ties had an end that joined or left" in explanation and "changed significantly" not in explanation
    assert "No clear change:" in str(weekly_results.explain("c", "e"))


def test_compare_assigns_volume_to_group_of_its_period():
    days = [date(2021, 1, 1) + timedelta(days=day) for day in range(56)]
    nodes = pl.DataFrame(
        {"node": ["a", "b", "b"], "team": ["x", "x", "y"], "date": ["2021-01-01", "2021-01-01", "2021-02-05"]}
    )
    network = tf.read(pl.DataFrame({"source": "a", "target": "b", "time": days}), nodes=nodes)
    results = tf.compare(network, by="team", before="..2021-01-28", after="2021-01-29..")
    assert index_rows(results, "group_changes", "before_volume", "after_volume") == {
        ("x", "x"): (28, 7),
        ("x", "y"): (0, 21),
    }


def test_compare_names_communities(weekly_network):
    assert {"group_name", "other_name"} <= set(tf.compare(weekly_network, **PERIODS).group_changes.columns)


def test_compare_command_writes_results_whose_report_escapes_ids(tmp_path):
    events = build_weekly_events().with_columns(pl.col("source", "target").replace("a", INJECTION_STRINGS[0]))
    events.write_csv(tmp_path / "log.csv")
    build_team_table(TEAMS).write_csv(tmp_path / "teams.csv")
    output_directory = tmp_path / "results"
    options = ["--nodes", tmp_path / "teams.csv", "--by", "team", "--before", "2021-Q1", "--after", "2021-Q2"]
    process = run_cli_subprocess("compare", tmp_path / "log.csv", *options, "--threads", 1, "-o", output_directory)
    assert process.returncode == 0, process.stderr
    assert INJECTION_STRINGS[0] not in tf.report(output_directory).read_text(encoding="utf-8")
