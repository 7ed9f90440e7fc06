"""Rows read, less rows left out, equal rows used."""

import os

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tieframe as tf
from tests.support.helpers import write_file
from tieframe.results.methods_paragraph import format_methods_paragraph

_ROWS = st.lists(
    st.tuples(st.sampled_from([*"abcd", "[deleted]", None]), st.sampled_from("abc"), st.integers(0, 5)), max_size=25
)
_NOBODY = ("[deleted]", None)


def count_used_rows(network):
    return network.counts["rows"] - sum(
        entry["rows"] for entry in network.provenance.diagnostics.rejected_rows.values()
    )


@settings(max_examples=10)
@given(_ROWS)
def test_used_rows_of_long_form_are_those_of_events_with_interaction(rows):
    rows = [(node, f"{key}{year}", 2000 + year) for node, key, year in rows] + [(node, "z", 2005) for node in "ab"]
    rows_with_people = [row for row in rows if row[0] not in _NOBODY]
    expected = sum(
        year >= 2002 and len({node for node, other_event, _ in rows_with_people if other_event == event}) > 1
        for _, event, year in rows_with_people
    )
    table = pl.DataFrame(rows, schema=["node", "event", "year"], orient="row")
    assert count_used_rows(tf.read(table, since=2002)) == expected


@settings(max_examples=10)
@given(_ROWS)
def test_used_rows_of_visits_are_those_that_meet_another_person(rows):
    rows += [("a", "z", 0), ("b", "z", 0)]
    visits = [row for row in rows if row[0] not in _NOBODY]
    expected = sum(
        any(
            other != node and other_place == place and abs(other_time - time) <= 1
            for other, other_place, other_time in visits
        )
        for node, place, time in visits
    )
    table = pl.DataFrame(rows, schema=["user", "place", "time"], orient="row")
    assert count_used_rows(tf.read(table, within="1 second")) == expected


def test_used_rows_count_every_piece_of_merged_stay():
    stays = [("a", "x", 0, 5), ("a", "x", 5, 9), ("b", "x", 8, 12), ("c", "y", 0, 2), ("c", "y", 2, 4)]
    network = tf.read(pl.DataFrame(stays, schema=["user", "place", "start", "end"], orient="row"))
    assert count_used_rows(network) == 3


def test_summary_manifest_and_methods_paragraph_count_messages_that_reader_drops(tmp_path):
    def format_message(sender, number, parent=None):
        reply = f"In-Reply-To: <{parent}@x>\n" if parent else ""
        headers = (
            f"From: {sender}@x.org\nTo: kites@x.org\nDate: {number} Mar 2021 09:00 +0000\nMessage-ID: <{number}@x>"
        )
        return f"From {sender}@x.org Mon Mar  1 09:00:00 2021\n{headers}\n{reply}\nText\n\n"

    messages = format_message("ana", 1) + format_message("bo", 2, 1) + format_message("cy", 3, 2)
    network = tf.read(write_file(tmp_path, "list.mbox", messages * 2))
    results = tf.inspect(network)
    assert (results.run["counts"]["rows"], results.run["rows_used"], results.run["counts"]["events"]) == (6, 2, 2)
    assert {reason: entry["rows"] for reason, entry in results.run["left_out"].items()} == {
        "copy of a message": 3,
        "one member": 1,
    }
    summary = " ".join(str(results).split())
    assert "That leaves 2 of 6 rows." in summary and "kites@x.org is taken for a list" in summary
    assert "We read 6 rows" in format_methods_paragraph(results) and "That left 2 rows" in format_methods_paragraph(
        results
    )
    assert network.provenance.schema.mailing_lists.inferred_address == "kites@x.org"
    assert tf.inspect(network, anonymize=True).run["mailing_lists"] == {"post_count": 3, "inferred_address": None}


def test_title_above_table_is_no_row(tmp_path):
    manifest = tf.inspect(write_file(tmp_path, "log.csv", "Calls of March\nfrom,to,year\na,b,2020\n")).run
    assert (manifest["counts"]["rows"], manifest["rows_used"], manifest["left_out"]) == (1, 1, {})
    assert manifest["adjusted"]["title or comment above the table"]["rows"] == 1


def test_rows_that_are_identical_in_two_files_are_reported(tmp_path):
    header = "from,to,date,call\n"
    write_file(tmp_path, "1.csv", header + "a,b,2021-01-05,1\na,b,2021-01-05,1\na,c,2021-01-31,2\nb,c,2021-01-31,3\n")
    write_file(tmp_path, "2.csv", header + "a,c,2021-01-31,2\nb,c,2021-01-31,4\na,b,2021-02-09,5\n")
    network = tf.read(tmp_path)
    [note] = network.provenance.diagnostics.warnings
    assert note.startswith("1 row is identical in two files, such as 2.csv, line 2.") and network.counts["events"] == 7


def test_save_refuses_another_name_of_input_file(tmp_path):
    """A hard link stands in for a disk that ignores case."""
    path = tmp_path / "log.parquet"
    pl.DataFrame({"source": ["a"], "target": ["b"], "year": [2020]}).write_parquet(path)
    os.link(path, tmp_path / "other.parquet")
    with pytest.raises(tf.ResultsError, match="this is an input"):
        tf.read(path).save(tmp_path / "other.parquet")


def test_likely_aliases_include_phone_notations_and_quoted_names():
    sources = ["+44 20 7946 0001", "00442079460001", "020 7946 0001", "'Ito, Al'", "Ito, Al", "1000001", "01000001"]
    aliases = tf.inspect(pl.DataFrame({"source": sources, "target": "x", "year": 2020})).likely_aliases
    assert sorted(aliases.select("alias", "node").rows()) == [
        ("'Ito, Al'", "Ito, Al"),
        ("00442079460001", "+44 20 7946 0001"),
        ("020 7946 0001", "+44 20 7946 0001"),
    ]
