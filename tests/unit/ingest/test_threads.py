"""Known threads, and the structure of a log that the manifest records."""

from datetime import datetime, timedelta

import polars as pl
import pytest

import tieframe as tf
from tests.support.helpers import write_file
from tieframe.ingest.events import threads
from tieframe.results.methods_paragraph import format_methods_paragraph

START = datetime(2024, 1, 1)
THREAD_COUNT = 20


def build_thread_log(column="thread"):
    """Return threads of three messages on consecutive days. Thread i starts on day 2i."""
    rows = [
        (f"a{index}", f"b{index}", START + timedelta(days=2 * index + offset), index)
        for index in range(THREAD_COUNT)
        for offset in range(3)
    ]
    return pl.DataFrame(rows, schema=["source", "target", "time", column], orient="row").reverse()


def list_thread_starts(network, column="thread"):
    return sorted(network.event_log.collect().select(f"@{column}", "thread_start").unique().rows())


EXPECTED_STARTS = [(index, START + timedelta(days=2 * index)) for index in range(THREAD_COUNT)]


@pytest.mark.parametrize("column", ["thread", "Thread ID", "conversation", "conversation_id"])
def test_thread_start_from_column(column):
    network = tf.read(build_thread_log(column), snapshot="day")
    assert list_thread_starts(network, column) == EXPECTED_STARTS
    assert network.collapsed_network.meetings.height == THREAD_COUNT


def test_thread_start_with_several_partitions(monkeypatch):
    monkeypatch.setattr("tieframe.runtime.limits._MAX_BATCH_ROWS", 4)
    monkeypatch.setattr(threads, "_BATCHES_PER_PARTITION", 1)
    assert list_thread_starts(tf.read(build_thread_log(), snapshot="day")) == EXPECTED_STARTS


def test_thread_start_survives_cut_and_save(tmp_path):
    network = tf.read(build_thread_log(), snapshot="day")
    assert list_thread_starts(tf.cut(network, snapshot="week")) == EXPECTED_STARTS
    assert list_thread_starts(tf.cut(network, since="2024-01-02"))[0] == (0, datetime(2024, 1, 2))
    network.save(tmp_path / "saved.parquet")
    assert "thread_start" not in pl.read_parquet(tmp_path / "saved.parquet")
    assert list_thread_starts(tf.read(tmp_path / "saved.parquet", snapshot="day")) == EXPECTED_STARTS


@pytest.mark.parametrize("options", [{}, {"within": "1 hour"}])
def test_thread_start_from_place(options):
    posts = build_thread_log().unpivot(["source", "target"], index=["time", "thread"], value_name="user")
    network = tf.read(posts, node="user", place="thread", snapshot="day", **options)
    assert list_thread_starts(network) == EXPECTED_STARTS


@pytest.mark.parametrize("thread", [pl.lit("general"), pl.col("thread") % 4, pl.int_range(pl.len()), pl.lit(None)])
def test_thread_column_ignored_unless_it_holds_threads(thread):
    assert not tf.read(build_thread_log().with_columns(thread=thread), snapshot="day").has_known_threads


def test_thread_start_is_null_for_channel_among_threads():
    log = build_thread_log().cast({"thread": pl.String})
    channel = log.head(55).with_columns(thread=pl.lit("general"))
    events = tf.read(pl.concat([log, channel]), snapshot="day").event_log.collect()
    assert events["thread_start"].is_null().equals(events["@thread"] == "general")


def test_mail_thread_follows_reply_chains(tmp_path):
    headers = ["", "In-Reply-To: <0@x>\n", "In-Reply-To: <1@x>\n", "In-Reply-To: <2@x>\n", ""]
    headers += ["References: <absent@x> <other@x>\n", "References: <absent@x>\n", "In-Reply-To: <6@x>\n"]
    messages = (
        f"From a@x.org Mon Jan  1 00:00:00 2024\nFrom: a@x.org\nTo: b@x.org\nMessage-ID: <{index}@x>\n"
        f"Date: {index + 1} Jan 2024 00:00:00 +0000\n{header}\nText\n\n"
        for index, header in enumerate(headers)
    )
    events = tf.read(write_file(tmp_path, "mail.mbox", "".join(messages))).event_log.collect().sort("time")
    assert events["@thread"].to_list() == [*["0@x"] * 4, "4@x", *["absent@x"] * 3]
    assert events["thread_start"].dt.day().to_list() == [1, 1, 1, 1, 5, 6, 6, 6]


def test_stackexchange_thread_is_question(tmp_path):
    posts = """<posts>
        <row Id="1" PostTypeId="1" OwnerUserId="1" CreationDate="2024-01-01T00:00:00" />
        <row Id="2" PostTypeId="2" ParentId="1" OwnerUserId="2" CreationDate="2024-01-02T00:00:00" />
        <row Id="3" PostTypeId="1" OwnerUserId="2" CreationDate="2024-01-03T00:00:00" />
    </posts>"""
    comments = """<comments>
        <row Id="7" PostId="2" UserId="3" CreationDate="2024-01-04T00:00:00" />
        <row Id="8" PostId="3" UserId="3" CreationDate="2024-01-05T00:00:00" />
        <row Id="9" PostId="3" UserId="1" CreationDate="2024-01-06T00:00:00" />
    </comments>"""
    write_file(tmp_path, "site/Posts.xml", posts)
    write_file(tmp_path, "site/Comments.xml", comments)
    network = tf.read(tmp_path / "site")
    assert list_thread_starts(network) == [("1", datetime(2024, 1, 2)), ("3", datetime(2024, 1, 5))]
    assert network.singleton_events.collect()["@thread"].to_list() == ["1", "3"]


@pytest.mark.parametrize("has_row_per_recipient", [False, True])
def test_manifest_records_threads_and_mass_events(has_row_per_recipient):
    log = build_thread_log().with_columns(pl.concat_list("target"))
    broadcast = log.head(1).with_columns(source=pl.lit("office"), target=[f"b{index}" for index in range(40)])
    log = pl.concat([log, broadcast])
    log = log.explode("target", empty_as_null=False) if has_row_per_recipient else log
    network = tf.read(log, snapshot="day")
    assert (network.describe_conversation(), network.describe_mass_events()) == (None, None)
    results = tf.inspect(network)
    assert results.run["known_threads"]
    assert results.run["mass_events"] == {"interactions": 40, "largest": 41}
    assert results.run["conversation"]["snapshots"] == 1
    assert "up to 41 members, make 40 interactions" in format_methods_paragraph(results)
