"""No command overwrites an input, and inputs with the same name stay distinct."""

import tomllib
from pathlib import Path

import duckdb
import polars as pl
import pytest

import tieframe as tf
from tests.support.helpers import REPOSITORY_ROOT, build_pair_network, list_interactions, write_file
from tests.unit.ingest.test_format_readers import EMAIL_MESSAGES

LOG_CSV = "from,to,year\na,b,2020\nb,c,2021\n"
FAST_ARGUMENTS = ("--replicas", 1, "--p-rand", 1)


@pytest.fixture(autouse=True)
def working_directory_with_log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_file(tmp_path, "in.csv", LOG_CSV)


def assert_overwrite_rejected(cli, path, *arguments):
    original_bytes = Path(path).read_bytes()
    result = cli(*arguments)
    assert result.exit_code == 1 and "this is an input of the run" in result.stderr
    assert Path(path).read_bytes() == original_bytes


def test_export_rejects_input_path_even_if_moved_or_modified(cli, tmp_path):
    write_file(tmp_path, "aliases.csv", "c,d\n")
    write_file(tmp_path, "truth.csv", "node,group\na,1\nb,1\n")
    study_arguments = ("--algorithms", "louvain", "--repeats", 1, "--truth", "truth.csv")
    cli("communities", "in.csv", "--aliases", "aliases.csv", "-o", "t", *FAST_ARGUMENTS, *study_arguments)
    (tmp_path / "link").symlink_to(tmp_path)
    for name in ("in.csv", "t/../in.csv", "link/in.csv", "aliases.csv", "truth.csv"):
        assert_overwrite_rejected(cli, name, "export", "t", name)
    (tmp_path / "in.csv").rename("moved.csv")
    assert_overwrite_rejected(cli, "moved.csv", "export", "t", "moved.csv")
    write_file(tmp_path, "in.csv", LOG_CSV + "c,d,2022\n")
    assert_overwrite_rejected(cli, "in.csv", "export", "t", "in.csv")
    assert [cli("export", "t", "out.csv").exit_code for _ in range(2)] == [0, 0]
    with pytest.raises(tf.TieframeError, match="an input of the run"):
        tf.ties(tf.read("in.csv"), replicas=1).export("in.csv")


def test_run_rejects_output_directory_that_holds_its_input(cli, tmp_path):
    cli("denoise", "in.csv", "-o", "out", *FAST_ARGUMENTS)
    table_path = "out/filtered_interactions.parquet"
    assert_overwrite_rejected(cli, table_path, "ties", table_path, "-o", "out")
    assert_overwrite_rejected(
        cli, table_path, "denoise", "--query", f"FROM '{table_path}'", "-o", "out", *FAST_ARGUMENTS
    )
    write_file(tmp_path, "copy.parquet", Path(table_path).read_bytes())
    assert cli("ties", "copy.parquet", "-o", "out", *FAST_ARGUMENTS).exit_code == 0


def test_inspect_save_rejects_input_path(cli, tmp_path):
    write_file(tmp_path, "sub/aliases.csv", "c,d\n")
    assert_overwrite_rejected(cli, "in.csv", "inspect", "in.csv", "--save", "sub/../in.csv")
    assert_overwrite_rejected(
        cli, "sub/aliases.csv", "inspect", "in.csv", "--aliases", "sub/aliases.csv", "--save", "sub/aliases.csv"
    )


@pytest.mark.parametrize(
    ("input_pattern", "output_directory"), [("data", "data/results"), ("data", "data"), ("data/**/*.*", "data/results")]
)
def test_discovery_skips_results_inside_input_directory(cli, tmp_path, input_pattern, output_directory):
    write_file(tmp_path, "data/in.csv", LOG_CSV)
    for _ in range(2):
        assert cli("denoise", input_pattern, "-o", output_directory, *FAST_ARGUMENTS).exit_code == 0
        assert [input_file["name"] for input_file in tf.open(output_directory).run["inputs"]] == ["in.csv"]


def test_files_with_same_name_keep_rows_names_and_time_units(tmp_path):
    write_file(tmp_path, "A/data.csv", "from,to,time\na,b,1600000000\n")
    write_file(tmp_path, "B/data.csv", "from,to,time\nc,d,1600000000000\n")
    for options in ({}, {"query": "FROM data"}):
        network = tf.read(["A/data.csv", "B/data.csv"], **options)
        events = network.to_event_table().collect()
        assert events["file"].to_list() == ["A/data.csv", "B/data.csv"] and events["time"].n_unique() == 1
        assert [input_file["name"] for input_file in tf.inspect(network).run["inputs"]] == ["A/data.csv", "B/data.csv"]
    assert "--query does not name them: in.csv" in str(tf.inspect(tf.read(["A", "in.csv"], query="FROM data")))


def test_mailboxes_with_same_name_stay_distinct(tmp_path):
    for owner, message in zip(("ana", "bo"), EMAIL_MESSAGES, strict=True):
        write_file(tmp_path, f"mail/{owner}/inbox/1.", message)
    assert tf.read("mail").to_event_table().collect()["file"].to_list() == ["ana/inbox", "bo/inbox"]


def test_query_rejects_ambiguous_table_name(tmp_path):
    for name in ("one", "two"):
        with duckdb.connect(f"{name}.duckdb") as database:
            database.execute("CREATE TABLE calls AS FROM 'in.csv'")
    with pytest.raises(tf.TieframeError, match='several inputs have a table "calls"'):
        tf.read("*.duckdb", query="FROM calls")
    assert len(list_interactions(tf.read("*.duckdb", query="FROM one_db.calls UNION ALL FROM two_db.calls"))) == 4


def test_database_view_is_read_only_if_named():
    with duckdb.connect("log.duckdb") as database:
        database.execute("CREATE VIEW calls AS FROM 'in.csv'")
    with pytest.raises(tf.TieframeError, match=r"--table.*calls \(a view"):
        tf.read("log.duckdb")
    assert len(list_interactions(tf.read("log.duckdb", table="calls"))) == 2


@pytest.mark.parametrize("corrupt", [lambda data: data[:40], lambda data: data[:-8] + b"garbage!", None])
def test_corrupt_table_blocks_no_other_and_rerun_replaces_it(cli, corrupt):
    cli("ties", "in.csv", "-o", "t", *FAST_ARGUMENTS)
    table_path = Path("t/ties.parquet")
    expected = pl.read_parquet(table_path)
    if corrupt:
        table_path.write_bytes(corrupt(table_path.read_bytes()))
    else:
        table_path.unlink()
    assert cli("sql", "t", "SELECT count(*) AS n FROM nodes", "--format", "csv").output == "n\n3\n"
    assert "command that wrote it again" in cli("sql", "t", "FROM ties").stderr
    assert cli("ties", "in.csv", "-o", "t", *FAST_ARGUMENTS).exit_code == 0
    assert tf.open("t").ties.equals(expected)
    assert len(list(Path("t").glob("ties.parquet.damaged-*"))) == bool(corrupt)


def test_run_never_overwrites_edited_table(cli):
    cli("ties", "in.csv", "-o", "t", *FAST_ARGUMENTS)
    pl.DataFrame({"mine": [1]}).write_parquet("t/ties.parquet")
    assert "changed after tieframe wrote it" in cli("ties", "in.csv", "-o", "t", *FAST_ARGUMENTS).stderr
    assert pl.read_parquet("t/ties.parquet").columns == ["mine"]


def test_tilde_expands_to_home_directory(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    network = build_pair_network(("a", "b", 2000), scratch="~/spill")
    network.save("~/events.parquet")
    tf.ties(network, replicas=1).save("~/res").export("~/ties.csv")
    assert {path.name for path in (tmp_path / "home").iterdir()} == {"spill", "events.parquet", "res", "ties.csv"}
    assert not (tmp_path / "~").exists()


def test_symlinked_lock_file_does_not_truncate_target(cli, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / ".tieframe.lock").symlink_to(tmp_path / "in.csv")
    assert "cannot be locked" in cli("ties", "in.csv", "-o", "out", *FAST_ARGUMENTS).stderr
    assert (tmp_path / "in.csv").read_text() == LOG_CSV
    requirements = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    [min_version] = (
        requirement.partition(">=")[2] for requirement in requirements if requirement.startswith("filelock")
    )
    assert tuple(map(int, min_version.split("."))) >= (3, 20, 3)
