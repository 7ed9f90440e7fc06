"""Times that span several columns, time zones, and intervals as people record them."""

import json
from datetime import date, datetime, time

import polars as pl
import pytest

import tieframe as tf
from tests.support.helpers import (
    count_rejected_rows,
    list_interactions,
    list_tie_labels,
    run_cli_subprocess,
    write_file,
)

DAY = 86_400
MORNING = datetime(2022, 6, 14, 8, 45)
EVENING = datetime(2022, 6, 14, 19, 5)


def read_pairs(columns, **options):
    return tf.read(pl.DataFrame({"source": "a", "target": "b", **columns}), **{"threads": 1, **options})


def list_times(columns, **options):
    return [row[2] for row in list_interactions(read_pairs(columns, snapshot="week", **options))]


def list_spans(network):
    return sorted(network.to_event_table().collect().select("start", "end").rows())


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"date": "2022-06-14", "time": ["0845", "1905"]}, {}),
        ({"date": "2022-06-14", "time": ["0845", "1905"]}, {"time": "time"}),
        ({"Date": 20220614, "Clock": [84500, 190500]}, {}),
        ({"date": date(2022, 6, 14), "time": [845, 1905]}, {}),
        ({"date": date(2022, 6, 14), "time": [time(8, 45), time(19, 5)]}, {}),
        ({"Datum": "14.06.2022", "Uhrzeit": ["08.45", "19.05"]}, {}),
        ({"date": "14/06/2022", "heure": ["8h45", "19h05"]}, {"time_format": "%d/%m/%Y"}),
        ({"date": "14/06/2022", "time": ["8:45 AM", "7:05 PM"]}, {"time_format": "%d/%m/%Y %I:%M %p"}),
        ({"date": "2022-06-14", "time": ["8:45", "7:05"], "AM/PM": ["AM", "PM"]}, {}),
        ({"date": "2022-06-14", "hour": [8, 19], "min": [45, 5], "sec": 0}, {}),
        ({"date": "2022-06-14", "time": [31_500, 68_700]}, {}),
        ({"date": "2022-06-14", "time": [525, 1145]}, {"time_unit": "minute"}),
        ({"date": "2022-06-14", "call_time": ["08:45", "19:05"], "talk_time": "00:05:00"}, {}),
        ({"ObsDate": "2022-06-14", "Time (24h)": ["0845", "1905"]}, {}),
        ({"obs_date": "2022-06-14", "time": ["0845", "1905"]}, {}),
        ({"day": "2022-06-14", "time": ["08:45", "19:05"]}, {}),
        ({"date": "2022-06-14", "time": [1655196300, 1655233500]}, {}),
        ({"yr": 2022, "doy": 165, "hr": [8, 19], "minute": [45, 5]}, {}),
        ({"year": 2022, "month": "June", "date": 14, "time": ["08:45", "19:05"]}, {}),
        ({"year": 2022, "week": "W24", "weekday": "Tuesday", "time": ["08:45", "19:05"]}, {}),
        ({"Jahr": 2022, "Monat": 6, "Tag": 14, "h": [8, 19], "m": [45, 5]}, {}),
        ({"d": 14, "m": 6, "y": 2022, "HH": [8, 19], "MM": [45, 5]}, {}),
        ({"week": "2022-W24", "day": 2, "time": ["08:45", "19:05"]}, {}),
        ({"p": "2022-06-14", "q": ["0845", "1905"]}, {"time": "p,q"}),
        ({"timestamp": [MORNING, EVENING], "date": "2022-06-14", "hour": [8, 19], "year": 2022}, {}),
        ({"timestamp": ["2022-06-14 10:45", "2022-06-14 15:05"], "tz": ["Europe/Oslo", "EDT"]}, {}),
        ({"date": "2022-06-14", "time": ["14:15", "15:05"], "offset": ["+05:30", "-0400"]}, {}),
        ({"timestamp": ["2022-06-14 10:45", "2022-06-14 15:05"], "utc_offset": [120, -240]}, {}),
        ({"timestamp": ["2022-06-14T08:45Z", "2022-06-14T19:05Z"], "timezone": "Asia/Tokyo"}, {}),
        ({"date": "2022-06-14", "time": ["10:45 CEST", "15:05-04:00"]}, {}),
        ({"time": ["Tue Jun 14 01:45:00 PDT 2022", "2022-06-14 21:05 Europe/Oslo"]}, {}),
        ({"time": ["14/06/2022 04:45 EDT", "14/06/2022 19:05 UTC"]}, {"time_format": "%d/%m/%Y %H:%M %Z"}),
    ],
    ids=lambda value: ",".join(value),
)
def test_time_parts_form_one_instant(columns, options):
    assert list_times(columns, **options) == [MORNING, EVENING]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"day": [4, 5], "time": ["0845", "0845"]}, [4 * DAY + 31_500, 5 * DAY + 31_500]),
        ({"day": [4, 5], "t": [75, 75]}, [4 * DAY + 75, 5 * DAY + 75]),
        ({"Day": ["D4", "D5"], "Hour": [9, 7]}, [4 * DAY + 32_400, 5 * DAY + 25_200]),
        ({"session_day": [4, 5], "time": [75, 75]}, [4 * DAY + 75, 5 * DAY + 75]),
        ({"week": [1, 2], "day": [3, 3]}, [10 * DAY, 17 * DAY]),
        ({"day": [1, 2], "time": [77, 99_977]}, [77, 99_977]),
        ({"day": [1, 2, 3, 4, 5], "time": [11, 12, 13, 14, 15]}, [11, 12, 13, 14, 15]),
        ({"year": [3, 4], "time": [77, 99]}, [77, 99]),
    ],
)
def test_day_number_completes_time_unless_time_runs_on(columns, expected):
    assert list_times(columns) == expected


@pytest.mark.parametrize(
    ("columns", "unit", "expected"),
    [
        ({"year": [2020, 2021], "week": [53, 2]}, "week", [(2020, 12, 28), (2021, 1, 11)]),
        ({"year": 2021, "survey_week": [1, 2]}, "week", [(2021, 1, 4), (2021, 1, 11)]),
        ({"Year": [2020, 2021], "Qtr": ["Q4", "Q2"]}, "3 months", [(2020, 10, 1), (2021, 4, 1)]),
        ({"week": ["2020-W53", "2021w2"]}, "week", [(2020, 12, 28), (2021, 1, 11)]),
        ({"quarter": ["2020Q4", "Q2 2021"]}, "3 months", [(2020, 10, 1), (2021, 4, 1)]),
        ({"fiscal_year": 2020, "fiscal_quarter": [1, 4]}, "3 months", [(2020, 1, 1), (2020, 10, 1)]),
        ({"year": 2020, "semester": [1, 2]}, "6 months", [(2020, 1, 1), (2020, 7, 1)]),
        ({"year": 2020, "season": ["Winter", "autumn"]}, "3 months", [(2020, 1, 1), (2020, 10, 1)]),
        ({"date": ["March 2020", "Fall 2020"]}, None, [(2020, 3, 1), (2020, 10, 1)]),
        ({"year": [2023, 2024], "day": [60, 60]}, None, [(2023, 3, 1), (2024, 2, 29)]),
    ],
)
def test_year_is_completed_by_week_quarter_or_day(columns, unit, expected):
    network = read_pairs(columns)
    assert [row[2] for row in list_interactions(network)] == [datetime(*day) for day in expected]
    assert unit in (None, network.timeline.name)


@pytest.mark.parametrize(
    ("columns", "message", "options"),
    [
        ({"date": "2022-06-14", "time": [9, 16]}, "ambiguous time of day.*--time-unit hour", {"time_unit": "hour"}),
        ({"date": "2022-06-14", "zzz": ["08:45", "19:05"]}, "--time date,zzz", {"time": "date,zzz"}),
        ({"date": "2022-06-14", "seconds": [40, 70]}, "--time date,seconds .* --time date to", {"time": "date"}),
        ({"day": [1, 2], "time": [77, 99]}, "--time day,time or --time time", {"time": "day,time"}),
        ({"day": [1, 2], "time": [77, 99]}, "--time day,time or --time time", {"time": "time"}),
        ({"date": "2022-06-14", "time": [100, 230, 2300]}, "ambiguous time of day", {"time_format": "%H%M"}),
        ({"year": 2022, "month": ["Mai", "Okt"]}, "is not a month.*--time year", {"time": "year"}),
        ({"date": "2022-06-14", "time_s": [31_500, 68_700]}, "--time date,time_s", {"time": "date,time_s"}),
        ({"year": 2022, "season": ["wet", "dry"]}, "no known semester or season.*--time year", {"time": "year"}),
        ({"month": [1, 2], "day": [5, 5]}, "without a year.*--time day", {"time": "day"}),
        ({"year": 2022, "week": [5, 70]}, 'row 2: "?70"? in column "week" is not a week', {"time": "week"}),
        ({"time": ["2022-01-14 08:45 CST"]}, "ambiguous time zone.*--timezone", {"timezone": "America/Chicago"}),
    ],
)
def test_ambiguous_time_part_is_refused_with_option(columns, message, options):
    with pytest.raises(tf.TieframeError, match=message):
        read_pairs(columns)
    read_pairs(columns, **options)


def test_explicit_time_column_notes_unused_parts():
    network = read_pairs({"date": "2022-06-14", "hour": [8, 19]}, time="date")
    assert {row[2] for row in list_interactions(network)} == {datetime(2022, 6, 14)}
    assert "--time date,hour" in network.provenance.diagnostics.warnings[0]


def test_saved_events_keep_times_of_parts_and_inclusive_ends(tmp_path):
    zoned = read_pairs({"date": "2022-06-14", "hour": [8, 19], "tz": "Asia/Tokyo"})
    spans = read_pairs({"start": [2019, 2020], "end": [2019, None]})
    quarters = read_pairs({"start": ["2021Q1", "2021Q4"], "end": ["2021Q2", "2021Q4"]})
    steps = read_pairs({"onset": [1, 2], "terminus": [3, 4]})
    assert quarters.counts["interactions"] == 3
    for network in (zoned, spans, quarters, steps):
        network.save(tmp_path / "events.parquet")
        saved = tf.read(tmp_path / "events.parquet", threads=1)
        assert saved.interactions.equals(network.interactions)
        assert saved.timeline == network.timeline


def test_headerless_log_has_date_and_compact_clock(tmp_path):
    path = write_file(tmp_path, "log.txt", "2022-06-14 0845 a b\n2022-06-14 1905 b c\n")
    assert list_interactions(tf.read(path, snapshot="year"))[0][:3] == ("a", "b", MORNING)


def test_mail_offset_minus_zero_is_utc(tmp_path):
    message = "From x Mon Jan  1 00:00:00 2024\nFrom: {}@x.org\nTo: {}@x.org\nDate: 5 Mar 2024 09:00:00 {}\n\nx\n\n"
    path = write_file(tmp_path, "a.mbox", message.format("a", "b", "-0000") + message.format("b", "a", "+0000"))
    assert tf.read(path, timezone="Asia/Tokyo").to_event_table().collect()["time"].n_unique() == 1


@pytest.mark.parametrize(
    "columns",
    [
        {"date": "2022-06-14", "start": "21:30", "end": "05:15"},
        {"date": "2022-06-14", "start": "2130", "end": "0515"},
        {"start_date": "14/06/2022", "start_time": "9:30 PM", "end_time": "5:15 AM"},
        {"start_date": "2022-06-14", "start_time": "21:30", "end_date": "2022-06-15", "end_time": "05:15"},
        {"start": "2022-06-14", "start_time": "21.30", "end": "2022-06-15", "end_time": "05.15"},
        {"start": "2022-06-14 21:30", "end": "05:15"},
        {"date": "2022-06-14", "start": "21:30", "duration_minutes": 465},
    ],
    ids=",".join,
)
def test_night_shift_ends_on_next_day(columns):
    assert list_spans(read_pairs(columns)) == [(datetime(2022, 6, 14, 21, 30), datetime(2022, 6, 15, 5, 15))]


@pytest.mark.parametrize(
    "columns",
    [
        {"start": "2022-11-06 01:50", "end": "2022-11-06 01:10"},
        {"date": "2022-11-06", "start": "01:50", "end": "01:10"},
    ],
)
def test_span_across_clock_change_has_elapsed_length(columns):
    network = read_pairs(columns, timezone="America/Chicago", snapshot="5 minutes")
    assert network.event_log.collect().select(pl.col("end") - pl.col("time")).item().total_seconds() == 20 * 60
    assert network.event_log.collect()["snapshot"].item() in range(network.timeline.snapshot_count)


@pytest.mark.parametrize(
    ("start", "end", "expected_end"),
    [
        ("2022-06-14", "2022-06-14", datetime(2022, 6, 15)),
        (date(2022, 6, 14), date(2022, 6, 16), datetime(2022, 6, 17)),
        ("14/06/2022 08:00", "16/06/2022", datetime(2022, 6, 17)),
        (20220614, 20220616, datetime(2022, 6, 17)),
        ("2022-05", "2022-06", datetime(2022, 7, 1)),
        (2019, 2021, 2022),
        ("2022-06-14 00:00", "2022-06-16 00:00", datetime(2022, 6, 16)),
    ],
)
def test_end_without_time_includes_its_period(start, end, expected_end):
    assert list_spans(read_pairs({"start": start, "end": end}))[0][1] == expected_end


def test_end_date_in_workbook_includes_its_day(tmp_path):
    days = {"start": [date(2022, 6, 1), date(2022, 6, 3)], "end": [date(2022, 6, 3), date(2022, 6, 3)]}
    pl.DataFrame({"user": ["a", "b"], "room": "x", **days}).write_excel(tmp_path / "stays.xlsx")
    assert list_tie_labels(tf.read(tmp_path / "stays.xlsx")) == ["a - b"]


def test_open_spells_are_clipped_to_log(tmp_path):
    spells = "onset,terminus,tail,head,duration\n2,4,a,b,2\n3,Inf,b,c,Inf\n-Inf,3,a,c,Inf\n6,6,c,d,0\n5,NA,a,d,NA\n"
    network = tf.read(write_file(tmp_path, "spells.csv", spells))
    steps = network.meetings.group_by(tie=pl.col("source") + pl.col("target")).agg(pl.col("snapshot").sort())
    assert dict(steps.rows()) == {"ab": [2, 3], "bc": [3, 4, 5, 6], "ac": [2], "cd": [6], "ad": [5, 6]}
    assert count_rejected_rows(network) == {}


def test_installed_command_joins_clock_and_reports_span_of_events(tmp_path):
    rows = "date,time,user,room\n2022-06-15,0845,a,x\n2022-06-15,0850,b,x\n2022-06-15,1700,c,x\n"
    path = write_file(tmp_path, "visits.csv", rows + "2022-07-07,0900,a,x\n2022-07-07,0901,b,x\n")
    process = run_cli_subprocess(
        "strength", path, "--within", "20 minutes", "--snapshot", "month", "-o", tmp_path / "out"
    )
    assert "2 people met in 2 events, from 15 Jun 2022 to 7 Jul 2022" in process.stdout
    assert json.loads((tmp_path / "out/run.json").read_text())["columns"]["clock"] == "time"
