"""The public API: signatures, static types, options, errors, logging and the reuse of results."""

import inspect
import logging
import pydoc
import subprocess
import sys
from collections import Counter
from functools import partial

import pandas as pd
import polars as pl
import pytest
from hypothesis import given

import tieframe as tf
from tests.reference import paper_algorithms
from tests.support.api_stub import build_api_stub
from tests.support.helpers import (
    FAST_OPTIONS,
    FAST_STUDY_OPTIONS,
    REPOSITORY_ROOT,
    assert_same_tables,
    build_event_network,
    build_pair_network,
    event_list_strategy,
    write_file,
)
from tieframe import api
from tieframe.core.command_options import CommandOptions
from tieframe.data import generators, sample
from tieframe.methods.communities.options import CommunitiesOptions
from tieframe.methods.shared.options import TiesOptions
from tieframe.runtime.session import Session


def test_help_lists_each_keyword_with_its_description():
    text = " ".join(pydoc.plain(pydoc.render_doc(tf.ties)).split())
    assert "p_rand: The share of null ties" in text and "replicas: How many" in text and "**" not in text
    assert inspect.signature(tf.roles).parameters["factor"].default == 1.5
    assert {"snapshot", "since", "threads"} <= inspect.signature(tf.read).parameters.keys()
    assert set(tf.__all__) >= {"report", "cut", "ties"} and all(getattr(tf, name).__doc__ for name in tf.__all__)


def test_mypy_accepts_declared_keywords_and_tables_and_rejects_others(tmp_path, full_run):
    functions = ["run", *(method.name for method in api.METHODS)]
    calls = [
        f"tf.{name}(net, "
        f"{', '.join(f'{keyword}=any' for keyword in [*inspect.signature(getattr(tf, name)).parameters][1:])})"
        for name in functions
    ]
    valid_lines = [
        "import typing, polars, tieframe as tf",
        "any: typing.Any; net: tf.Network = tf.read('x', snapshot='day'); results: tf.Results = tf.open('x').save('y')",
        *calls,
        *(f"typing.assert_type(results.{name}, polars.DataFrame)" for name in full_run.tables),
        "tf.report(results), tf.cut(net, since=2010).meetings",
    ]
    invalid_lines = [
        "tf.ties(net, prand=0.1)",
        "tf.ties(net).no_such_table",
        "tf.roles(net, credit='me')",
        "tf.read('x', seed=1)",
    ]
    script = write_file(tmp_path, "script.py", "\n".join(valid_lines + invalid_lines))
    mypy_output = subprocess.run([sys.executable, "-m", "mypy", script], capture_output=True, text=True).stdout
    error_line_numbers = [int(line.split(":")[1]) for line in mypy_output.splitlines() if ": error:" in line]
    assert error_line_numbers == list(range(len(valid_lines) + 1, len(valid_lines) + len(invalid_lines) + 1)), (
        mypy_output
    )


@given(event_list_strategy)
def test_network_interactions_and_meetings_match_reference(events):
    network = build_event_network(events)
    expected = [(e["snapshot"], *pair, 1.0, e["sent"]) for e in events for pair in paper_algorithms.list_event_pairs(e)]
    assert sorted(network.interactions.drop("event").rows()) == sorted(expected)
    assert network.interactions["event"].n_unique() == network.counts["events"]
    meeting_counts = Counter((snapshot, *sorted(pair)) for snapshot, *pair, _, _ in expected)
    assert network.meetings.rows() == [(*meeting, count, count) for meeting, count in sorted(meeting_counts.items())]


def test_network_interactions_share_event_ids_with_results(papers):
    assert papers.interactions.select("event", "source", "target", "snapshot").equals(
        tf.roles(papers).interaction_roles.select("event", "source", "target", "snapshot")
    )


def test_meetings_with_key_wider_than_64_bits():
    table = pl.DataFrame({"source": range(0, 300_000, 2), "target": range(1, 300_000, 2), "snapshot": 0})
    table = pl.concat([table, table.tail(1).with_columns(snapshot=2_000_000_000)])
    assert tf.read(table, time_unit="step").meetings.row(-1) == (2_000_000_000, 299_998, 299_999, 1, 1.0)


@pytest.mark.parametrize(
    ("name", "period"),
    [
        ("papers", {"snapshot": "5 years"}),
        ("papers", {"snapshot": "year", "since": 2010, "until": 2012}),
        ("stays", {"snapshot": "hour", "since": "2024-01-03 13:30", "until": "2024-01-04"}),
    ],
)
def test_cut_equals_reading_with_the_same_options(name, period):
    full_network = tf.read(sample(name))
    cut, reread_network = tf.cut(full_network, **period), tf.read(sample(name), **period)
    assert cut.counts == reread_network.counts != full_network.counts == tf.read(sample(name)).counts
    assert cut.interactions.equals(reread_network.interactions)
    assert_same_tables(tf.ties(cut, **FAST_OPTIONS), tf.ties(reread_network, **FAST_OPTIONS))
    assert not full_network.provenance.diagnostics.rejected_rows.keys() & {"before --since"}


def test_cut_rejects_range_outside_the_network(papers):
    for period, message in (({"since": 2005}, "reaches past"), ({"since": 2090}, "no interaction")):
        with pytest.raises(tf.TieframeError, match=message):
            tf.cut(tf.cut(papers, since=2010), **period)


def test_method_reuses_steps_of_earlier_results(monkeypatch, tmp_path):
    network, executed_names = tf.read(generators.generate_coauthorship(60, 150, 3).events), []

    def record_call(name, compute_result, *arguments):
        executed_names.append(name)
        return compute_result(*arguments)

    for method in api.METHODS:
        monkeypatch.setattr(method, "compute_result", partial(record_call, method.name, method.compute_result))
    results = tf.communities(tf.denoise(tf.ties(network, **FAST_OPTIONS)).save(tmp_path), **FAST_STUDY_OPTIONS)
    assert executed_names == ["ties", "denoise", "communities"]
    assert_same_tables(results, tf.communities(network, **FAST_STUDY_OPTIONS))
    executed_names.clear()
    tf.denoise(results, max_rounds=1), tf.denoise(results, seed=1), tf.validate(tf.roles(network), **FAST_OPTIONS)
    assert executed_names == ["denoise", "ties", "denoise", "roles", "ties", "validate"]
    with pytest.raises(tf.TieframeError, match="do not hold their network"):
        tf.denoise(tf.open(tmp_path))


@pytest.mark.parametrize(
    ("keywords", "has_studies"),
    [
        ({}, False),
        ({"algorithms": "none", "truth_from": "venue"}, False),
        ({"studies": True}, True),
        ({"algorithms": "paper"}, True),
        ({"repeats": 2}, True),
        ({"time_limit": 5}, True),
        ({"sensitivity": True}, True),
        ({"sources": 10}, True),
    ],
)
def test_run_includes_studies_only_if_requested(monkeypatch, papers, keywords, has_studies):
    monkeypatch.setattr(api, "_execute_plan", lambda _command, _state, plan, options: (plan, options))
    plan, options = tf.run(papers, **keywords)
    assert ("validate" in [method.name for method in plan]) == has_studies
    assert options.select_group(CommunitiesOptions).has_study == has_studies


def test_run_without_studies_does_not_disable_later_study(monkeypatch, demo_run):
    assert "communities" in demo_run and "community_scores" not in demo_run and "verdicts" not in demo_run
    monkeypatch.setattr(api, "_execute_plan", lambda _command, _state, _plan, options: options)
    for options in (tf.communities(demo_run), tf.run(demo_run, studies=True)):
        assert options.select_group(CommunitiesOptions).has_study


def test_summary_runs_no_query(monkeypatch):
    results = tf.run(tf.read(generators.generate_coauthorship(60, 150, 3).events), shuffles=1, **FAST_STUDY_OPTIONS)
    monkeypatch.setattr(Session, "__init__", lambda *_: pytest.fail("printing ran a query"))
    assert "see the table class_shares" in " ".join(str(results).split()) and "<h3>" in results._repr_html_()


@pytest.mark.parametrize("frame", [pl.DataFrame, pl.LazyFrame, pd.DataFrame])
def test_sql_joins_user_frames(full_run, frame):
    user_table = frame({"node": ["author-0010", "nobody"], "age": [40, 50]})
    joined = full_run.sql(
        "SELECT node, age FROM node_roles JOIN user_table USING (node) WHERE age > $min_age",
        user_table=user_table,
        min_age=9,
    )
    assert joined.rows() == [("author-0010", 40)]


def test_api_stub_is_up_to_date():
    assert (REPOSITORY_ROOT / "engine" / "api_types.pyi").read_text(encoding="utf-8") == build_api_stub(), "make docs"


def test_option_groups_pass_flat_keywords_to_included_groups():
    options = CommandOptions.from_mapping([CommunitiesOptions], {"seed": "7", "p_rand": "0.1", "threads": 1})
    communities = options.select_group(CommunitiesOptions)
    assert communities.randomness.seed == communities.denoising.ties.randomness.seed == 7
    assert options.select_group(TiesOptions).to_dict() == {"seed": 7, "p_rand": 0.1, "replicas": "auto", "null": "auto"}
    assert options.resources.threads == 1 and "threads" not in options.to_dict()


@pytest.mark.parametrize(
    ("call", "error_type"),
    [
        (lambda directory: tf.read(directory / "absent.csv"), tf.InputError),
        (lambda directory: tf.roles(build_pair_network(("a", "b", 2000))), tf.InputError),
        (lambda directory: tf.ties(build_pair_network(("a", "b", 2000)), p_rand=2), tf.OptionError),
        (lambda directory: tf.ties(build_pair_network(("a", "b", 2000)), p_rand="auto"), tf.OptionError),
        (lambda directory: tf.open(directory), tf.ResultsError),
    ],
)
def test_errors_have_a_specific_subclass(tmp_path, call, error_type):
    with pytest.raises(tf.TieframeError) as caught:
        call(tmp_path)
    assert type(caught.value) is error_type


def test_methods_log_to_the_package_logger(caplog):
    with caplog.at_level(logging.INFO, logger="tieframe"):
        tf.denoise(tf.ties(build_pair_network(("a", "b", 2000), ("b", "c", 2001)), **FAST_OPTIONS))
    assert "Reusing the result of ties" in caplog.messages
    assert all(record.name.startswith("tieframe.") for record in caplog.records)


def test_sql_numbers_repeated_column_names(full_run):
    assert full_run.sql("SELECT 1 AS a, 2 AS a, 3 AS a_1").row(0, named=True) == {"a": 1, "a_2": 2, "a_1": 3}
