"""With --anonymize, no output contains the canary, a marker string in every private part of the input."""

import base64
import gzip
import hashlib
import json
import re
import zipfile
import zlib
from contextlib import suppress

import polars as pl
import pyarrow.parquet as pq
import pytest

import tieframe as tf
from tests.support.helpers import run_cli_subprocess, write_file
from tieframe.core.paths import hash_path
from tieframe.data import generators

CANARY = b"qzcanary"
FAST_ARGUMENTS = ["--p-rand", "0.05", "--replicas", "2", "--algorithms", "none"]
TEAMS = generators.generate_coauthorship(16, 60, 2, 6).events["authors", "year"].rows()


def iter_payloads(path):
    """Yield the name and bytes of a file, then each compressed or encoded payload in it."""
    raw = path.read_bytes()
    yield path.name.encode() + raw
    if path.suffix == ".parquet":
        yield str((pq.read_table(path).to_pydict(), pq.read_metadata(path).metadata)).encode()
    elif path.suffix == ".xlsx":
        with zipfile.ZipFile(path) as workbook:
            yield from map(workbook.read, workbook.namelist())
    elif path.suffix == ".html":
        for payload in re.findall(rb"[A-Za-z0-9+/]{60,}={0,2}", raw):
            for decompress in (bytes, gzip.decompress, zlib.decompress, lambda data: zlib.decompress(data, -15)):
                with suppress(ValueError, OSError, EOFError, zlib.error):
                    yield decompress(base64.b64decode(payload))


def find_leaking_files(*directories):
    files = [path for directory in directories for path in directory.rglob("*") if path.is_file()]
    assert files
    return {path.name for path in files if any(CANARY in payload.lower() for payload in iter_payloads(path))}


def write_exports(directory):
    results = tf.open(directory)
    export_directory = directory.with_name("exports")
    export_directory.mkdir(exist_ok=True)
    for name in ("all.xlsx", "ties.csv", "graph.gexf", "graph.graphml"):
        results.export(export_directory / name)
    write_file(export_directory, "explained.txt", f"{results.explain(results.nodes['node'][0])}{results._repr_html_()}")
    return export_directory


def write_mail_input(directory):
    """Write mail data that contains the canary, and return the command-line arguments that read it."""

    def format_address(author):
        return f"Ann Qzcanary{author[-2:]} <qzcanary{author[-2:]}@qzcanary.org>"

    messages = (
        f"From x Mon Jan  1 00:00:00 2001\nFrom: {format_address(first).replace('<q', '<Q' if index % 2 else '<q')}\n"
        f"To: {', '.join(map(format_address, rest))}, noreply@qzcanary.org\nDate: 1 Jan {year} 10:00:00 +0000\n"
        f"Message-ID: <qzcanary{index}@id>\n"
        f"Subject: qzcanary{'abcdefg'[index % 7]} qzcanary{first[-2:]}\n\nqzcanary\n\n"
        for index, ((first, *rest), year) in enumerate(TEAMS)
    )
    write_file(directory, "qzcanary box/qzcanary.mbox", "".join(messages))
    write_file(directory, "qzcanary box/qzcanary.png", b"\x89PNG")
    aliases = write_file(
        directory, "qzcanary-aliases.csv", "alias,node\nqzcanary15@qzcanary.org,qzcanary14@qzcanary.org\n"
    )
    return [
        directory / "qzcanary box",
        "--by",
        "file",
        "--aliases",
        aliases,
        "--exclude",
        "qzcanary13@qzcanary.org,qzcanary",
    ]


def write_paper_input(directory):
    """Write paper data that contains the canary, and return the command-line arguments that read it."""
    records = [
        (
            f"{'; '.join(team)}".replace("author", "Qzcanary"),
            year,
            f"qzcanary{team[0][-2:]} qzcanary{'xyz'[index % 3]}",
            index,
        )
        for index, (team, year) in enumerate(TEAMS)
    ]
    table = pl.DataFrame(records, ["qzcanary_who", "year", "qzcanary_text", "doi"], orient="row")
    table = table.with_columns(doi=pl.format("10.1/qzcanary{}", "doi"), keywords=pl.lit("qzcanarytag"))
    path = write_file(directory, "qzcanary.csv", table.write_csv() + "Qzcanary-alone,2003,qzcanary,,\n")
    node_lines = "".join(
        f"Qzcanary-{index:04},Qzcanary Label{index},qzcanary{index % 2},qzcanary{index}\n" for index in range(18)
    )
    nodes = write_file(directory, "qzcanary-nodes.csv", "node,label,team,qzcanary_phone\n" + node_lines)
    return [
        *(path, "--members", "qzcanary_who", "--text", "qzcanary_text", "--tags", "keywords", "--nodes", nodes),
        *("--by", "team", "--truth", nodes, "--where", "qzcanary_text <> 'qzcanary'", "--stop-words", "qzcanaryz"),
    ]


def write_stay_input(directory):
    """Write stay data that contains the canary, and return the command-line arguments that read it."""
    events = generators.generate_campus_stays(12, 4, 6).events.with_columns(pl.col("user", "place") + " qzcanary")
    path = write_file(directory, "qzcanary.csv", events.write_csv())
    keep_path = write_file(
        directory, "qzcanary.txt", "\n".join([*events["user"].unique().sort()[1:], "qzcanary nobody"])
    )
    query = "FROM qzcanary WHERE place <> 'qzcanary'"
    return [path, "--query", query, "--keep", keep_path, "--by", "place", "--truth-from", "place"]


@pytest.mark.parametrize(
    ("write_input", "command"),
    [
        (write_paper_input, ["run", *FAST_ARGUMENTS, "--max-rounds", 1, "--studies"]),
        (write_mail_input, ["roles"]),
        (write_stay_input, ["communities", "--algorithms", "none"]),
    ],
)
def test_anonymized_outputs_contain_no_canary(tmp_path, write_input, command):
    output_directory = tmp_path / "out"
    key = tmp_path / "key.csv"
    result = run_cli_subprocess(*command, *write_input(tmp_path), "--anonymize", "--key", key, "-o", output_directory)
    assert result.returncode == 0, result.stderr
    assert (
        CANARY.decode() not in (result.stdout + result.stderr).lower()
        and find_leaking_files(output_directory, write_exports(output_directory)) == set()
    )
    manifest_text = (output_directory / "run.json").read_text()
    inputs = [path for path in tmp_path.rglob("qzcanary*") if path.is_file()]
    digests = [digest for path in inputs for digest in (hashlib.sha256(path.read_bytes()).hexdigest(), hash_path(path))]
    assert json.loads(manifest_text)["anonymous"] and not any(digest in manifest_text for digest in digests)
    assert key.name not in manifest_text and "key" not in json.loads(manifest_text)["options"]
    node_key = pl.read_csv(key).filter(kind="node")
    assert (
        node_key["pseudonym"].equals(tf.open(output_directory).nodes["node"])
        and node_key["original"].str.contains("(?i)qzcan").all()
    )


def test_anonymized_run_replaces_previous_run_and_rejects_other_files(tmp_path, cli):
    output_directory = tmp_path / "out"
    arguments = ["roles", *write_paper_input(tmp_path)[:9], "-o", output_directory]
    assert cli(*arguments, "--history").exit_code == cli("report", output_directory).exit_code == 0
    # Positive control: the search finds the canary in plain results.
    assert {"report.html", "run.json", "nodes.parquet", "role_history.parquet"} <= find_leaking_files(output_directory)
    assert cli(
        "export", output_directory, output_directory / "roles.xlsx"
    ).exit_code == 0 and "roles.xlsx" in find_leaking_files(output_directory)
    assert "roles.xlsx: this would stay beside the anonymous results" in cli(*arguments, "--anonymize").stderr
    with pytest.raises(tf.TieframeError, match="would stay beside"):
        tf.roles(tf.read(generators.generate_coauthorship(16, 30).events), anonymize=True).save(output_directory)
    (output_directory / "roles.xlsx").unlink()
    assert cli(*arguments, "--anonymize").exit_code == 0 and find_leaking_files(output_directory) == set()
    assert not list(tmp_path.rglob("key*"))
    with pytest.raises(tf.TieframeError, match="no key"):
        tf.open(output_directory).save_key(tmp_path / "key.csv")
    assert "this is an input of the run" in cli("export", output_directory, arguments[1], "--table", "nodes").stderr


def test_inspect_and_studies_contain_no_canary(tmp_path, cli):
    input_arguments = write_paper_input(tmp_path)[:9]
    output_directory = tmp_path / "out"
    output_directory.mkdir()
    for arguments in (
        ["inspect", *input_arguments, "--save", output_directory / "events.parquet"],
        ["study", "qa", *input_arguments, "--snapshot", "year", "-o", output_directory / "qa"],
        [
            "study",
            "denoising",
            *input_arguments,
            *FAST_ARGUMENTS[:4],
            "--algorithms",
            "louvain",
            "--repeats",
            1,
            "-o",
            output_directory / "denoising",
        ],
    ):
        result = cli(*arguments, "--anonymize", "--key", tmp_path / "key.csv")
        assert result.exit_code == 0 and CANARY.decode() not in result.output.lower(), result.output
        assert "qzcanary.csv" in pl.read_csv(tmp_path / "key.csv")["original"]
    assert (
        find_leaking_files(output_directory) == set()
        and tf.read(output_directory / "events.parquet").counts["nodes"] == 16
    )


def test_key_path_is_validated(tmp_path, cli):
    arguments = ["roles", write_file(tmp_path, "log.csv", "source,target,year\n"), "-o", tmp_path / "out"]
    (tmp_path / "link").symlink_to(tmp_path / "out")
    original_bytes = arguments[1].read_bytes()
    for key, cause in {
        tmp_path / "out" / "key.csv": "inside a results directory",
        tmp_path / "link" / "deep" / "key.csv": "inside a results directory",
        arguments[1]: "would be lost",
        tmp_path / "nowhere" / "key.csv": "does not exist",
        tmp_path / "key.json": "Pass a file name that ends in .csv",
    }.items():
        assert cause in cli(*arguments, "--anonymize", "--key", key).stderr
    assert "--key is for anonymous results" in cli(*arguments, "--key", tmp_path / "key.csv").stderr
    assert arguments[1].read_bytes() == original_bytes and not (tmp_path / "out").exists()
