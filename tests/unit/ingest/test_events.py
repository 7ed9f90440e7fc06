"""Row kinds, times, snapshots, attributes and side tables."""

import random
from datetime import UTC, datetime, timedelta
from itertools import combinations

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tieframe as tf
from tests.support.helpers import count_rejected_rows, list_interactions, write_file


def read_times(times, name="time", **options):
    return tf.read(pl.DataFrame({"source": "a", "target": "b", name: times}), **options)


def list_times(network):
    return [row[2] for row in list_interactions(network)]


def list_endpoints(network):
    return [row[:2] for row in list_interactions(network)]


EXPECTED_TIME = datetime(2021, 4, 25, 17, 40)


@pytest.mark.parametrize(
    "time_value",
    [
        *(1619372400 * scale for scale in (1, 1.0, 10**3, 10**6, 10**9)),
        *(EXPECTED_TIME, EXPECTED_TIME.replace(tzinfo=UTC), "1619372400", " 1,619,372,400", 20210425174000),
        *("2021-04-25T17:40:00Z", "2021-04-25 17:40+00", "2021-04-25T23:10:00.000+0530", "2021/4/25 17:40:00 UTC"),
        *("25/04/2021 17:40", "4/25/21 5:40 PM", "25-Apr-21 17:40", "April 25th, 2021 at 5:40pm", "20210425T174000Z"),
        *("Sun, 25 Apr 2021 10:40:00 -0700 (PDT)", "Sun Apr 25 17:40:00 +0000 2021", "Sun Apr 25 19:40:00 2021 +0200"),
        *("Sun Apr 25 2021 19:40:00 GMT+0200 (Central European Summer Time)", "2021-04-25 19:40:00 +0200 CEST"),
        *("2021-04-25T19:40+02:00[Europe/Paris]", "2021年4月25日 17:40", 202104251740),
    ],
    ids=str,
)
def test_timestamp_formats_parse_to_same_instant(time_value):
    assert list_times(read_times([time_value])) == [EXPECTED_TIME]


def test_small_numbers_parse_as_years_or_seconds():
    years = read_times([2019, 2021])
    seconds = read_times([20, 40, 60, 3000])
    assert (years.timeline.name, years.timeline.snapshot_count, list_times(years)) == ("year", 3, [2019, 2021])
    assert (seconds.timeline.name, seconds.timeline.snapshot_count, list_times(seconds)) == (
        "minute",
        51,
        [20, 40, 60, 3000],
    )
    assert read_times([2019, 2021], time_unit="s", snapshot="minute").timeline.snapshot_count == 1
    assert read_times([1, 15], time_unit="days", snapshot="day").timeline.snapshot_count == 15
    assert read_times([1, 15], "snapshot").timeline.snapshot_count == 15
    assert list_times(read_times([44311.5], "date", time_unit="spreadsheet")) == [datetime(2021, 4, 25, 12)]


def test_date_order_is_inferred_or_explicit():
    assert list_times(read_times(["03/04/2021", "25/04/2021"]))[0] == datetime(2021, 4, 3)
    assert list_times(read_times(["03/04/2021", "04/25/2021"]))[0] == datetime(2021, 3, 4)
    assert list_times(read_times(["03/04/2021"], time_format="%d/%m/%Y")) == [datetime(2021, 4, 3)]
    assert list_times(read_times(["03/04/2021"], time_format="month-first")) == [datetime(2021, 3, 4)]
    assert list_times(read_times(["03/04/2021"] * 120_000 + ["04/25/2021"], memory_limit="200MB"))[0] == datetime(
        2021, 3, 4
    )


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (["03/04/2021"], {}, "no row determines the order of day and month. Pass --time-format"),
        (["25/04/2021", "13/13/2019"], {}, 'row 2: "13/13/2019" .* Other rows parse as day/month/year'),
        (["25/04/2021", "26/04/2021", "04/27/2021"], {}, 'row 3: "04/27/2021"'),
        (["21-04-25"], {}, "--time-format"),
        (["1.61937E+09"], {}, "rounded by a spreadsheet"),
        ([25042021], {}, "an ambiguous date.*--time-format"),
        (["2021-04-25 17:40 IST"], {}, "ambiguous time zone"),
        ([44311], {}, "--time-unit spreadsheet"),
        ([44311.73, 44312.5], {}, "--time-unit spreadsheet"),
        ([2019], {"snapshot": "day"}, "finer than the times"),
        ([2019], {"snapshot": "fortnight"}, "--snapshot is a length"),
        ([20], {"snapshot": "500 ms"}, "from a second"),
        ([20], {"snapshot": "3M"}, "ambiguous"),
        ([20], {"snapshot": "2 steps"}, "does not fit the times"),
        ([2019], {"timezone": "Mars/Olympus"}, "unknown"),
    ],
)
def test_ambiguous_or_invalid_times_raise(times, options, message):
    with pytest.raises(tf.TieframeError, match=message):
        read_times(times, "date", **options)


@pytest.mark.parametrize(
    ("step", "count", "unit"),
    [
        (timedelta(days=366), 20, "year"),
        (timedelta(days=366), 5, "year"),
        (timedelta(days=31), 13 * 12, "year"),
        (timedelta(days=31), 11 * 12, "month"),
        *((timedelta(minutes=20), 72 * days, "day") for days in (7, 14, 19, 20, 28)),
        (timedelta(minutes=20), 72 * 6, "hour"),
        (timedelta(hours=7), 16 * 24 // 7, "day"),
        (timedelta(days=31, minutes=7), 11, "month"),
        (timedelta(days=1), 700, "month"),
        (timedelta(days=1), 140, "week"),
        (timedelta(days=1), 5, "day"),
        (timedelta(minutes=10), 200, "hour"),
        (timedelta(seconds=7), 30, "minute"),
    ],
)
def test_auto_snapshot_selects_coarsest_sufficient_unit(step, count, unit):
    assert read_times([datetime(2001, 1, 1) + n * step for n in range(count)]).timeline.name == unit


@pytest.mark.parametrize("seed", range(3))
def test_auto_snapshot_limits_empty_snapshots(seed):
    rng = random.Random(seed)
    counts = read_times([datetime(2001, 1, 1) + timedelta(days=365 * rng.random()) for _ in range(11)]).counts
    assert 1 < counts["snapshots"] <= min(10 * counts["non_empty_snapshots"], 53)


def test_auto_snapshot_ignores_outliers():
    starts = [datetime(2021, 3, 1) + timedelta(hours=5 * n, seconds=1) for n in range(144)]
    stays = [(node, f"room {n}", start, start + timedelta(hours=1)) for n, start in enumerate(starts) for node in "ab"]
    stays += [(node, "ward", starts[0], datetime(2023, 9, 1)) for node in "cd"]
    assert tf.read(pl.DataFrame(stays, schema=["user", "place", "start", "end"], orient="row")).timeline.name == "day"
    outliers = [datetime(1970 + 2 * n, 1, 1) for n in range(20)]
    assert read_times(starts * 5 + outliers).timeline.name == read_times(outliers + starts * 5).timeline.name == "day"


def test_snapshot_supports_quarters():
    network = read_times(["2021-01-01", "2021-03-31", "2021-04-01", "2021-12-31"], snapshot="quarter")
    assert (network.counts["snapshots"], network.counts["non_empty_snapshots"]) == (4, 3)


def test_snapshots_use_utc_or_explicit_timezone():
    times = ["2023-09-20 17:40+00", "2023-09-20 02:00+00"]
    assert read_times(times, snapshot="day").timeline.snapshot_count == 1
    assert read_times(times, snapshot="day", timezone="Pacific/Auckland").timeline.snapshot_count == 2
    assert (
        read_times(
            ["2023-09-20 00:10", "2023-09-20 23:50"], snapshot="day", timezone="Pacific/Auckland"
        ).timeline.snapshot_count
        == 1
    )


def test_time_gap_adds_warning_and_range_options_remove_it():
    times = [datetime(1903, 5, 1)] + [datetime(2014, 1, 1, 12) + timedelta(days=n) for n in range(60)]
    assert "gap from 1903" in read_times(times).provenance.diagnostics.warnings[0]
    filtered = read_times(times, since=2014, until="2014-01")
    assert count_rejected_rows(filtered) == {"before --since": 1, "after --until": 29}
    assert not filtered.provenance.diagnostics.warnings
    assert list_times(read_times(times, until="2014-01-02"))[-1] == datetime(2014, 1, 2, 12)
    assert list_times(read_times([2018, 2019, 2020], since="2019", until=2019)) == [2019]
    assert list_times(read_times([20, 40, 60], since=40)) == [40, 60]


def test_where_compares_text_and_numbers(tmp_path):
    path = write_file(tmp_path, "log.csv", "from,to,year,score\n007,b,2020,9\n7,b,2020,10\n7,c,2020,\n")
    assert list_endpoints(tf.read(path, where="score > 9")) == [("7", "b")]
    assert count_rejected_rows(tf.read(path, where="\"from\" = '007' AND file = 'log.csv'")) == {
        "excluded by --where": 2
    }
    for condition in ("venue = 1", "count(*) > 1"):
        with pytest.raises(tf.TieframeError, match="--where failed"):
            tf.read(path, where=condition)


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ({"authors": ["Silva, T.; Laender, A.; Silva, T.;Bo;"]}, {}),
        ({"authors": ["Silva, T.|Laender, A.|Bo"]}, {}),
        ({"authors": ["['Silva, T.', \"Laender, A.\", 'Bo']"]}, {}),
        ({"team": ["Silva, T. and Laender, A. and Bo"]}, {"members": "TEAM", "list_sep": " and "}),
        ({"authors": [["Silva, T.", None, "Laender, A.", "Bo"]]}, {}),
        ({"p": [1, 1, 1, 2], "who": ["Silva, T.", "Laender, A.", "Bo", "Cy"]}, {"event": "p", "node": "who"}),
    ],
)
def test_group_event_syntaxes_yield_same_pairs(table, options):
    network = tf.read(pl.DataFrame({**table, "year": 2020}), **options)
    assert list_endpoints(network) == list(combinations(["Bo", "Laender, A.", "Silva, T."], 2))


def test_numbered_member_columns_are_merged(tmp_path):
    path = write_file(tmp_path, "wide.csv", "year,Author 1,Author 2,Author 3\n2020,a,b,c\n2021,a,d,\n")
    assert list_endpoints(tf.read(path)) == [("a", "b"), ("a", "c"), ("a", "d"), ("b", "c")]
    assert list_endpoints(tf.read(path, source="Author 2", target="Author 1")) == [("b", "a"), ("d", "a")]


def test_stay_times_are_combined_with_date_columns(tmp_path):
    rows = "user,room,Start Date,Start Time,End Date,End Time\n"
    rows += "a,r,2020-01-01,11:00 PM,2020-01-02,1:00 AM\nb,r,2020-01-02,0:30,2020-01-02,9:00\n"
    events = tf.read(write_file(tmp_path, "stays.csv", rows)).to_event_table().collect()
    assert events.select("start", "end").rows() == [(datetime(2020, 1, 2, 0, 30), datetime(2020, 1, 2, 1))]


def test_tokenizer_splits_cjk_phrases_and_keeps_words():
    titles = ["社会网络分析", "社会网络 分析", "社会のネットワーク分析とAI"]
    table = pl.DataFrame({"source": "a", "target": "b", "year": [2001, 2002, 2003], "title": titles})
    assert [set(attributes) for attributes in tf.read(table).to_event_table().collect()["attributes"]] == [
        {"社会", "会网", "网络", "络分", "分析"},
        {"社会网络", "分析"},
        {"社会", "ネットワーク", "分析", "ai"},
    ]


def test_tags_with_commas_add_warning():
    table = pl.DataFrame({"source": "a", "target": "b", "year": 2020, "tags": ["moss, ferns", "moss, kelp", "moss"]})
    assert "--list-sep" in tf.read(table).provenance.diagnostics.warnings[0]


def test_event_with_conflicting_times_raises():
    with pytest.raises(tf.TieframeError, match="row 2: an earlier row gives this event another time"):
        tf.read(pl.DataFrame({"event": 1, "node": ["a", "b"], "year": [2020, 2021]}))


@pytest.mark.parametrize(
    "recipients",
    [["b@x.org; c@x.org", "a@x.org"], ["b@x.org, c@x.org, a@x.org", "a@x.org"], [["b@x.org", "c@x.org"], ["a@x.org"]]],
)
def test_recipients_are_paired_only_with_sender(recipients):
    network = tf.read(pl.DataFrame({"from": ["a@x.org", "b@x.org"], "to": recipients, "year": 2020}))
    assert list_endpoints(network) == [("a@x.org", "b@x.org"), ("a@x.org", "c@x.org"), ("b@x.org", "a@x.org")]


@pytest.mark.parametrize(
    "recipients",
    [("{b@x,c@x}", "{a@x}"), ("('b@x', 'c@x')", "('a@x',)"), ('c("b@x", "c@x")', "a@x"), ("b@x\nc@x", "a@x")],
)
def test_recipient_list_literals_are_parsed(recipients):
    table = pl.DataFrame({"source": "web", "sender": ["a@x", "b@x"], "recipient": recipients, "year": 2020})
    assert list_endpoints(tf.read(table)) == [("a@x", "b@x"), ("a@x", "c@x"), ("b@x", "a@x")]


def test_list_literal_among_plain_cells_is_parsed():
    table = pl.DataFrame({"members": ["['a', 'b']", "a; c", None, "[x]; d"], "year": 2020})
    assert list_endpoints(tf.read(table)) == [("[x]", "d"), ("a", "b"), ("a", "c")]


def test_cc_column_adds_recipients():
    table = pl.DataFrame({"From": "a@x", "To": ["b@x, c@x", "b@x"], "Cc": ["d@x", None], "year": 2020})
    assert list_endpoints(tf.read(table)) == [("a@x", f"{name}@x") for name in "bbcd"]


def test_target_with_separator_can_be_single_id():
    table = pl.DataFrame({"source": ["a", "b"], "target": ["o'neil\"; --", "Silva, T."], "year": 2020})
    assert list_endpoints(tf.read(table)) == table.select("source", "target").rows()


def test_words_are_casefolded_stemmed_and_use_most_frequent_spelling():
    titles = ["The NETWORKS of Straße's networks", "A network, in 2021: STRASSE x", "Don't; café/cafe\u0301 C++ 网络"]
    table = pl.DataFrame({"source": "a", "target": "b", "year": [2001, 2002, 2003], "title": titles})
    attributes = tf.read(table).to_event_table().collect()["attributes"].to_list()
    assert attributes == [["networks", "strasse"], ["networks", "strasse"], ["c++", "café", "网络"]]
    assert "networks" not in tf.read(table, stop_words=["Networks", "network"]).vocabulary
    assert {"the", "network", "networks"} <= set(tf.read(table, language="none").vocabulary)
    spanish = table.with_columns(title=pl.lit("Las redes de la red"))
    assert tf.read(spanish, language="es").vocabulary.to_list() == ["red"]


@pytest.mark.parametrize(
    "tags", ["<neural nets><The>", "|neural nets|The|", "neural nets; The", ["neural nets", "The"]]
)
def test_tags_are_not_tokenized(tags):
    assert tf.read(pl.DataFrame({"source": "a", "target": "b", "year": 2020, "tags": [tags]})).vocabulary.to_list() == [
        "The",
        "neural nets",
    ]


def test_aliases_merge_ids_and_nodes_table_adds_labels(tmp_path):
    table = pl.DataFrame(
        {"source": ["phone", "laptop", "phone"], "target": ["bo", "bo", "laptop"], "year": 2020, "tags": "x"}
    )
    aliases = write_file(tmp_path, "aliases.csv", "phone,laptop\nlaptop,ana\n")
    nodes = write_file(tmp_path, "nodes.csv", "id,name,role\nana,Ana Lee,chief\nzed,Zed,clerk\n")
    network = tf.read(table, aliases=aliases, nodes=nodes)
    assert list_endpoints(network) == [("ana", "bo")] * 2
    assert count_rejected_rows(network) == {"self-pair": 1}
    roles = tf.roles(network).node_roles.select("node", "label", "role", "role_given")
    assert roles.rows() == [("ana", "Ana Lee", "innocuous", "chief"), ("bo", "bo", "innocuous", None)]
    with pytest.raises(tf.TieframeError, match="has a cycle"):
        tf.read(table, aliases={"a": "b", "b": "a"})


def read_stays(rows, **options):
    return tf.read(
        pl.DataFrame(rows, schema=["user", "place", "start", "end"], orient="row"), snapshot="minute", **options
    )


def merge_overlapping_stays(stays):
    merged = []
    for node, place, start, end in sorted(stays):
        if merged and merged[-1][:2] == [node, place] and start <= merged[-1][3]:
            merged[-1][3] = max(merged[-1][3], end)
        else:
            merged.append([node, place, start, end])
    return merged


@given(st.integers(0, 10**6), st.sampled_from([None, 30, "2 minutes", "30000 ms"]), st.booleans())
def test_stay_overlaps_match_brute_force(seed, min_overlap, keep_repeats):
    rng = random.Random(seed)
    stays = [
        (rng.randrange(6), rng.choice("xy"), start, start + 30 * rng.randrange(8))
        for start in (30 * rng.randrange(20) for _ in range(25))
    ]
    stays += [(0, "z", 0, 300), (1, "z", 0, 300)]
    min_seconds = {None: 1, 30: 30, "2 minutes": 120, "30000 ms": 30}[min_overlap]
    expected = []
    for left, right in combinations(stays if keep_repeats else merge_overlapping_stays(stays), 2):
        start = max(left[2], right[2])
        end = min(left[3], right[3])
        if left[0] != right[0] and left[1] == right[1] and end - start >= min_seconds:
            expected += [(sorted((left[0], right[0])), minute) for minute in range(start // 60, (end - 1) // 60 + 1)]
    network = read_stays(stays, min_overlap=min_overlap, keep_repeats=keep_repeats)
    event_log = network.event_log.collect()
    assert sorted(
        (network.nodes["node"].gather(members).to_list(), snapshot)
        for members, snapshot in event_log.select("members", "snapshot").rows()
    ) == sorted(expected)


def test_span_counts_in_every_overlapping_snapshot():
    table = pl.DataFrame(
        {"source": ["a", "c", "e"], "target": ["b", "d", "f"], "start": [30, 60, 90], "end": [180, 60, 80]}
    )
    network = tf.read(table, snapshot="minute")
    assert tf.ties(network, replicas=1).ties["active_snapshots"].to_list() == [3, 1]
    assert count_rejected_rows(network) == {"ends before it starts": 1}


def test_oversized_events_raise_unless_max_members_is_set():
    papers = pl.DataFrame({"authors": [list(range(10_001)), [1, 2]], "year": 2020})
    oversized_stays = [(n, "stadium", 0, 100) for n in range(10_001)] + [(1, "cafe", 0, 9), (2, "cafe", 0, 9)]
    for read in (
        lambda **options: tf.read(papers, **options),
        lambda **options: read_stays(oversized_stays, **options),
    ):
        with pytest.raises(tf.TieframeError, match=r"10,001 people.*--max-members"):
            read()
        assert list_endpoints(read(max_members=100)) == [(1, 2)]
    assert count_rejected_rows(tf.read(papers, max_members=100)) == {"more than --max-members": 1}
    assert tf.read(pl.DataFrame({"authors": [list(range(5000))], "year": 2020})).counts["interactions"] == 12_497_500


def test_stay_join_scales_with_overlap_count():
    assert read_stays([(n, "door", 10 * n, 10 * n + 11) for n in range(200_000)]).counts["interactions"] == 199_999


def test_saved_events_round_trip(tmp_path, papers):
    spans = read_stays([(1, "x", 0, 200), (2, "x", 50, 400)])
    for network, options in ((papers, {}), (spans, {"snapshot": "minute"})):
        network.save(tmp_path / "parsed.parquet")
        reloaded = tf.read(tmp_path / "parsed.parquet", **options)
        assert reloaded.to_event_table().collect().equals(network.to_event_table().collect())
        assert reloaded.timeline == network.timeline
