"""Tests of the table readers: target variant gives the clean table's result, or an error that names the cause."""

import bz2
import gzip
import json
import lzma
import zipfile
from datetime import date, datetime

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

import tieframe as tf
from tests.support.helpers import count_rejected_rows, list_interactions, write_file
from tieframe.core.errors import quote_value
from tieframe.ingest.batch import ReadContext
from tieframe.ingest.side_outputs import SideOutputCollector
from tieframe.ingest.sources import read_full_table
from tieframe.model.options import ReadOptions
from tieframe.runtime.limits import ResourceLimits

CLEAN_CSV = "source,target,time\nJosé,Zoë,2021-04-25\nZoë,Bo,2021-05-03\nBo,José,2021-06-01\n"
EXPECTED_INTERACTIONS = [
    ("Bo", "José", datetime(2021, 6, 1)),
    ("José", "Zoë", datetime(2021, 4, 25)),
    ("Zoë", "Bo", datetime(2021, 5, 3)),
]
TABLE = pl.DataFrame(EXPECTED_INTERACTIONS, schema=["source", "target", "time"], orient="row")
DOTTED_DATE_CSV = "Source;Target;Date\nJosé;Zoë;25.04.2021\nZoë;Bo;03.05.2021\nBo;José;01.06.2021\n"

TABLE_VARIANTS = {
    "semicolons and dotted dates": DOTTED_DATE_CSV,
    "excel's sep line": "sep=;\n" + DOTTED_DATE_CSV,
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "bars": CLEAN_CSV.replace(",", "|"),
    "aligned with spaces": CLEAN_CSV.replace(",", "   "),
    "utf-8 mark": CLEAN_CSV.encode("utf-8-sig"),
    "utf-16": CLEAN_CSV.replace("\n", "\r\n").encode("utf-16"),
    "windows-1252": CLEAN_CSV.encode("cp1252"),
    "crlf": CLEAN_CSV.replace("\n", "\r\n"),
    "cr": CLEAN_CSV.replace("\n", "\r"),
    "no last line end": CLEAN_CSV.strip(),
    "spaces after commas": CLEAN_CSV.replace(",", ", "),
    "quoted": '"' + CLEAN_CSV.strip().replace(",", '","').replace("\n", '"\n"') + '"\n',
    "quoted, with spaces": '"' + CLEAN_CSV.strip().replace(",", '", "').replace("\n", '"\n"') + '"\n',
    "title": "Calls, spring 2021\n\n" + CLEAN_CSV,
    "title with a number": "Calls,of the office,2021\n" + CLEAN_CSV,
    "no header, and a space in the time": CLEAN_CSV.partition("\n")[2].replace(",", " ").replace("\n", " 00:00\n"),
    "padded title": "Calls,,\nExported,2021-07-01,\n,,\n" + CLEAN_CSV,
    "comments": "# made by hand, in 2021\n" + CLEAN_CSV,
    "commented header": "# " + CLEAN_CSV,
    "empty rows": CLEAN_CSV.replace("\nZoë", "\n\n,,\nZoë") + ",,\n,,\n",
    "trailing commas": CLEAN_CSV.replace("\n", ",\n"),
    "row numbers": "".join(f"{n or ''},{line}\n" for n, line in enumerate(CLEAN_CSV.splitlines())),
    "usual names": CLEAN_CSV.replace("source,target,time", " FROM ,Recipient,TimeStamp"),
    "two files joined": CLEAN_CSV.replace("\nZoë", "\nsource,target,time\nZoë"),
    "decomposed and padded": CLEAN_CSV.replace("\nJosé", "\n Jose\u0301").replace(",Bo,", ",Bo\u00a0,"),
    "no header": CLEAN_CSV.partition("\n")[2],
    "date and time apart": CLEAN_CSV.replace("time", "date")
    .replace("\n", ",00:00\n")
    .replace("date,00:00", "date,time"),
    "gzip": gzip.compress(CLEAN_CSV.encode()),
    "bzip2": bz2.compress(CLEAN_CSV.encode()),
    "xz": lzma.compress(CLEAN_CSV.encode()),
    "zstd": pa.compress(CLEAN_CSV.encode(), "zstd", asbytes=True),
    "json lines": TABLE.write_ndjson(),
    "json array": json.dumps(json.loads(TABLE.write_json()), indent=2),
}


@pytest.mark.parametrize("content", TABLE_VARIANTS.values(), ids=TABLE_VARIANTS)
def test_table_variants_give_same_interactions(tmp_path, content):
    assert list_interactions(tf.read(write_file(tmp_path, "log [1].txt", content))) == EXPECTED_INTERACTIONS


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.lazy,
        pl.DataFrame.to_pandas,
        pl.DataFrame.to_arrow,
        lambda table: duckdb.from_arrow(table.to_arrow()),
        lambda table: [table[:1], table[1:]],
    ],
)
def test_table_objects_give_same_interactions(convert):
    assert list_interactions(tf.read(convert(TABLE))) == EXPECTED_INTERACTIONS


def test_workbook_skips_title_and_notes_sheet_and_parses_dates(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "log.xlsx", {"default_date_format": "dd/mm/yy"}) as workbook:
        workbook.add_worksheet("Notes").write(0, 0, "About this file")
        sheet = workbook.add_worksheet("Calls")
        for number, row in enumerate(
            [["Calls"], [], TABLE.columns, *EXPECTED_INTERACTIONS, [7, 8, date(2021, 1, 1)], [9, 9, date(2021, 1, 1)]]
        ):
            sheet.write_row(number + 1, 1, row)
    network = tf.read(tmp_path / "log.xlsx")
    assert list_interactions(network) == [("7", "8", datetime(2021, 1, 1)), *EXPECTED_INTERACTIONS]
    assert network.provenance.diagnostics.rejected_rows["self-pair"]["example"] == "log.xlsx, row 9"


def test_read_directories_globs_archives_and_databases(tmp_path):
    TABLE.with_columns(site=pl.Series(list("xxy"))).write_parquet(tmp_path / "parts", partition_by="site")
    write_file(tmp_path, "parts/_SUCCESS", "")
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.writestr("log.csv", CLEAN_CSV)
        archive.writestr("README.md", "About, this, file")
    with duckdb.connect(tmp_path / "log.duckdb") as database:
        database.register("input_table", TABLE)
        database.execute('CREATE TABLE "my calls" AS FROM input_table; CREATE TABLE other AS SELECT 1')
    for input_path in ("parts", "parts/*/*.parquet", "log.zip"):
        assert list_interactions(tf.read(tmp_path / input_path)) == EXPECTED_INTERACTIONS
    assert list_interactions(tf.read(tmp_path / "log.duckdb", table="my calls")) == EXPECTED_INTERACTIONS
    assert list_interactions(tf.read(tmp_path / "log.duckdb", query='FROM "my calls"')) == EXPECTED_INTERACTIONS
    with pytest.raises(tf.TieframeError, match=r"--table\. It has: my calls, other"):
        tf.read(tmp_path / "log.duckdb")


def test_query_joins_headerless_tables_with_bare_quotes(tmp_path):
    messages = write_file(tmp_path, "messages.tsv", '1\t1000000000\t"Deal\tann\n2\t1000090000\t5" disks"\tbo\n')
    recipients = write_file(tmp_path, "recipients.tsv", "1\tbo\n1\tcy\n2\tann\n")
    query = """SELECT m.column4 AS sender, list(r.column2) AS recipients, m.column2 AS time, m.column3 AS subject
               FROM messages m JOIN recipients r USING (column1) GROUP BY ALL"""
    network = tf.read([messages, recipients], query=query)
    assert [row[:2] for row in list_interactions(network)] == [("ann", "bo"), ("ann", "cy"), ("bo", "ann")]
    assert network.vocabulary.to_list() == ["deal", "disks"]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        *(
            (name, "cp1252")
            for name in ("José", "Muñoz", "Trovò", "Åsa,O\u2019Neil", "£5", "Benoît", "Conceição,Müller")
        ),
        *(("Иван Соколов,Мария Белова", encoding) for encoding in ("utf-8", "utf-16", "utf-16-be")),
        ("Bauzà,Østergaard,Pádraig,Gaël,Loïc,Ibáñez", "cp1252"),
        ("André", "cp1252"),
        ("Gustavo Graña,Guntram Gräf", "cp1252"),
    ],
)
def test_encoding_is_detected(tmp_path, names, encoding):
    rows = "".join(f"{name},Bo,2020\n" for name in names.split(","))
    network = tf.read(write_file(tmp_path, "log.csv", "from,to,year\n" + rows, encoding))
    assert set(network.nodes["node"]) == {"Bo", *names.split(",")}


@pytest.mark.parametrize(
    ("name", "file_encoding", "explicit_encoding", "expected_encoding"),
    [("Bo", "ascii", None, "utf-8"), ("Zoë", "cp1252", None, "cp1252"), ("Łukasz", "cp1250", "cp1250", "cp1250")],
)
def test_encoding_is_recorded_when_detected_or_explicit(
    tmp_path, name, file_encoding, explicit_encoding, expected_encoding
):
    context = ReadContext(ReadOptions(encoding=explicit_encoding), ResourceLimits.from_system())
    collector = SideOutputCollector()
    assert (
        read_full_table(
            write_file(tmp_path, "who.csv", f"id,name\n1,{name}\n", file_encoding), context, collector, ["id", "name"]
        )[0, 1]
        == name
    )
    assert collector.encodings == {"who.csv": expected_encoding}


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("Łukasz Wróbel", "cp1250"),
        ("Иван Соколов", "cp1251"),
        ("田中さくら", "cp932"),
        ("Jürgen Groß", "cp850"),
        ("Zoë Dufrêne", "mac-roman"),
    ],
)
def test_legacy_encoding_is_shown_with_one_decoded_name(tmp_path, name, encoding):
    paths = [
        write_file(tmp_path, f"{year}.csv", f"from,to,year\n{name},Bo,{year}\n", encoding) for year in (2020, 2021)
    ]
    network = tf.read(paths)
    [note] = network.provenance.diagnostics.warnings
    [misread_name] = set(network.nodes["node"]) - {"Bo"}
    assert note.startswith("2020.csv is read as ") and quote_value(misread_name) in note and "--encoding" in note
    assert note.isprintable()
    [note] = tf.read(paths, encoding=encoding).provenance.diagnostics.warnings
    assert f'is read as {encoding}, which gives "{name}"' in note


def test_legacy_encoding_of_side_table_is_shown_with_label(tmp_path):
    log = write_file(tmp_path, "log.csv", "from,to,year\n1,2,2020\n")
    nodes = write_file(tmp_path, "who.csv", "id,name\n1,Ana Conceição\n2,Bo\n", "cp1252")
    [note] = tf.read(log, nodes=nodes).provenance.diagnostics.warnings
    assert 'who.csv is read as cp1252, which gives "Ana Conceição"' in note


def test_json_syntax_error_inside_multibyte_character_is_located(tmp_path):
    for padding in ("", "x"):
        rows = '{"members":["a","b"],"time":2001}\n{"members":["c","b%s"],"time":²²²²²²²²²²²²²²²²²²²²²²²²}\n' % padding  # noqa: UP031
        with pytest.raises(tf.InputError, match="line 2: this is not valid JSON"):
            tf.read(write_file(tmp_path, "log.jsonl", rows))


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16-le"])
def test_encoding_is_detected_late_in_long_line(tmp_path, encoding):
    rows = [{"from": "Bo", "to": name, "year": 2020, "note": "x" * 300_000} for name in ("Al", "Zoë")]
    assert (
        "Zoë" in tf.read(write_file(tmp_path, "log.json", json.dumps(rows, ensure_ascii=False), encoding)).nodes["node"]
    )


def test_uncompressed_gz_file_with_one_unterminated_row(tmp_path):
    assert list_interactions(tf.read(write_file(tmp_path, "log.gz", "from,to,year\na,b,2020"))) == [("a", "b", 2020)]


def test_ragged_rows_keep_line_numbers(tmp_path):
    rows = 'a,b,2020,5" disk\na,c,2020,"one\ntwo"\n# a note\nb,c,2021\nc,c,2021,x,,\n'
    network = tf.read(write_file(tmp_path, "log.csv", "from,to,year,note\n" + rows))
    assert network.to_event_table().collect()["note"].to_list() == ['5" disk', "one\ntwo", None, "x"]
    diagnostics = network.provenance.diagnostics
    entries = diagnostics.rejected_rows | diagnostics.adjustments
    examples = {reason: entry["example"] for reason, entry in entries.items()}
    assert examples == {"comment": "log.csv, line 5", "self-pair": "log.csv, line 7"}


@pytest.mark.parametrize("join", ["\n".join, lambda rows: f"[{','.join(rows)}]"], ids=["lines", "array"])
@pytest.mark.parametrize(
    ("targets", "nodes"),
    [
        (["2020-1-2"], ["2020-1-2"]),
        (["AAAAAAAA-0000-0000-0000-00000000000F"], ["AAAAAAAA-0000-0000-0000-00000000000F"]),
        ([10**30 + 1, 2**63], [str(10**30 + 1), str(2**63)]),
        ([2**60 + 1, 1.5], [str(2**60 + 1), "1.5"]),
        (["b", ["c", 4]], ["b", "c", "4"]),
        (["half \ud83d"], ["half ?"]),
    ],
)
def test_json_values_are_read_losslessly(tmp_path, join, targets, nodes):
    rows = [json.dumps({"from": "a", "to": target, "year": 2020, "": 1, "n": 2, "N": 3}) for target in targets]
    assert set(tf.read(write_file(tmp_path, "log.json", join(rows)), names="exact").nodes["node"]) == {"a", *nodes}


def test_query_selects_nested_json_fields(tmp_path):
    path = write_file(tmp_path, "log.jsonl", '{"author": {"id": 1}, "to": 2, "year": 2020}\n')
    assert list_interactions(tf.read(path, query='SELECT author.id AS source, "to", year FROM log')) == [(1, 2, 2020)]


def test_json_large_array_is_streamed(tmp_path):
    row = json.dumps({"from": "a", "to": "b", "year": 2020, "note": "x" * 500})
    path = write_file(tmp_path, "log.json", "[" + f"{row}," * 25_000 + '{"from": "a", "to": "a", "year": 2020}]')
    rejected_rows = tf.read(path, memory_limit="200MB").provenance.diagnostics.rejected_rows
    assert rejected_rows == {"self-pair": {"rows": 1, "example": "log.json, record 25001"}}


def test_csv_ids_are_read_verbatim(tmp_path):
    rows = "7,8,2020\n" * 30_000 + "007,NA,2020\nnull,1e5,2021\n"
    assert set(tf.read(write_file(tmp_path, "log.csv", "from,to,year\n" + rows)).nodes["node"]) == {
        "7",
        "8",
        "007",
        "NA",
        "null",
        "1e5",
    }


def test_typed_ids_keep_dtype_despite_pandas_float_conversion():
    table = pl.DataFrame({"source": [10, 9, 9], "target": [9, None, 2], "year": 2020})
    for input_table in (table, table.to_pandas()):
        assert tf.read(input_table).nodes["node"].to_list() == [2, 9, 10]
    assert tf.read(table.cast(pl.UInt16)).nodes["node"].dtype == pl.UInt16


def test_csv_blocks_handle_quoted_newlines_and_late_non_ascii_text(tmp_path):
    rows = "".join(f'a{n},b,2020,"one\r\ntwo, ""{n}"""\r\n' for n in range(120_000))
    path = write_file(tmp_path, "log.csv", f"from,to,year,note\r\n{rows}Zoë,Zoë,2020,\r\nZoë,b,2020,\r\n", "cp1252")
    network = tf.read(path, memory_limit="200MB")
    assert network.counts["interactions"] == 120_001 and "Zoë" in network.nodes["node"]
    assert network.provenance.diagnostics.rejected_rows == {"self-pair": {"rows": 1, "example": "log.csv, line 240002"}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,time\n1,2,2020\n1,3,2020\n" + "1,2,3,2021\n" * 50, "line 4: this row has 4 fields where 3"),
        ("from,to,time\n1,2,2020\n1,3,2020\n" + "1,2,3,2021\n" * 50, "line 4: this row has 4 fields where 3"),
        ("from,to,time\n1,2,2020\n1,3\n4,5,2020\n", "line 3: this row has 2 fields"),
        ("from,to,time,text\n1,2,2020,x\n1,3,20", "line 3: .* truncated"),
        ('from,to,time\n1,2,2020\n"1,3,2020\n4,5,2020\n', "line 3: a quoted cell"),
        ("from,to,time\n1,2,2020-01-01\n1,3,soon\n", 'line 3: "soon" in column "time" is not a date'),
        ("from,to,time\n1,2,1600000000\n1,3,soon\n1,2,1600000001\n", 'line 3: "soon"'),
        ("from,to,year\n1,2,2020\n1,3,20200\n", 'line 3: "20200"'),
        ("from,to,phase\n1,2,3\n", "cannot infer the time column. Pass --time"),
        ("x,y,time\n1,2,2020\n", "cannot infer the participant columns"),
        ("1 2 5\n2 3 1\n3 1 7\n1 4 2\n", "--columns"),
        ("", "has no rows"),
        ("from,to,time\n", "has no rows"),
        ("from,to,time\na,a,2020\n", r"no interaction.*self-pair: 1"),
        ('authors,year\n"Ana, Bo",2020\n', "--list-sep"),
        ("authors,year\n\"[{'name': 'Ana'}, {'name': 'Bo'}]\",2020\n", "line 2: .*a list of objects"),
        ('{"from": 1, "to": 2, "time": 2020}\n{"from": 1, "to', "line 2: this is not valid JSON"),
        (
            gzip.compress(b"from,to,time\n" + b"".join(b"%d,2,2020\n" % n for n in range(9999)))[:-900],
            r"near line \d{4}: .*cut short",
        ),
        ('from,to,time\n1,2,2020\n1,"3"x,2020\n', "line 3: a quoted cell"),
        ("from,to,time\n1,2,2020\n1,3,2020" + "," * 10_000 + "\n", "line 3: .*10,000 columns"),
        ('[\n{"from": 1, "to": 2, "time": 2020},\n{"from": x}]', "line 3: this is not valid JSON"),
        ('{"from": 1, "to": 2, "time": 2020}\n\n[1]\n', "line 3: each row must be a JSON object"),
        (b"PAR1 and no more", "truncated or corrupt"),
        (bytes(range(256)), "not utf-8 text"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_invalid_table_raises_single_line_error(tmp_path, content, message):
    with pytest.raises(tf.TieframeError, match=message) as error_info:
        tf.read(write_file(tmp_path, "log.csv", content))
    assert "\n" not in str(error_info.value) and "log.csv" in str(error_info.value)


@pytest.mark.parametrize(
    "line",
    ["{t} {i} {j}", "{i} {j} {t}", "{i}\t{j}\t1\t{t}", "{t} {i} {j} 2BIO MP", "{i} {j} {t} {end}", "{i},{j},{t}"],
)
@pytest.mark.parametrize("origin", [20, 1_400_000_000])
def test_headerless_layouts(tmp_path, line, origin):
    rows = [(n % 7, (n % 7 + 1 + n % 3) % 7, origin + 20 * n) for n in range(40)]
    text = "% sym\n% 40 7 7\n" + "".join(line.format(i=i, j=j, t=t, end=t + 5) + "\n" for i, j, t in rows)
    reference_path = write_file(tmp_path, "reference.txt", "".join(f"{t} {i} {j} x\n" for i, j, t in rows))
    expected = list_interactions(tf.read(reference_path, columns="time,source,target"))
    assert list_interactions(tf.read(write_file(tmp_path, "edges.txt", text))) == expected and len(expected) == 40


def test_header_detection_keeps_first_data_row(tmp_path):
    with pytest.raises(tf.TieframeError, match='line 1: "soon"'):
        tf.read(write_file(tmp_path, "log.csv", "a,b,soon\na,c,2020-01-01\n"), columns="source,target,time")
    aliases = write_file(tmp_path, "aliases.csv", "Bo,Bo Li\nZoë,Zoë Lee\nx,7\n")
    assert tf.read(TABLE, aliases=aliases).nodes["node"].to_list() == ["Bo Li", "José", "Zoë Lee"]


def test_space_separated_time_of_day_is_kept(tmp_path):
    for line in ("a b 2020-01-02 10:30", "2020-01-02 10:30 a b"):
        assert list_interactions(tf.read(write_file(tmp_path, "log.txt", line))) == [
            ("a", "b", datetime(2020, 1, 2, 10, 30))
        ]


def test_pandas_columns_of_mixed_or_period_type():
    table = pd.DataFrame(
        {"source": ["a", 1], "target": ["b", "b"], "time": pd.period_range("2020", periods=2, freq="M")}
    )
    assert list_interactions(tf.read(table)) == [("1", "b", datetime(2020, 2, 1)), ("a", "b", datetime(2020, 1, 1))]


def test_rejected_rows_are_counted(tmp_path):
    network = tf.read(
        write_file(
            tmp_path, "log.csv", "from,to,year\na,b,2020\nb,a,2020\na,b,2020\na,a,2020\n,b,2020\na, ,2020\na,c,\n"
        )
    )
    assert count_rejected_rows(network) == {"empty time": 1, "empty member": 2, "self-pair": 1}
    assert network.counts["interactions"] == 3 and network.nodes["node"].to_list() == ["a", "b"]
    assert tf.ties(network, replicas=1).ties.height == 1
