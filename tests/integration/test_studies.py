"""The `study` commands produce the tables of the papers."""

import pytest

import tieframe as tf
from tieframe.data import generators, sample


def test_coauthorship_study_reports_venue_mean_median_and_deviation(cli, tmp_path):
    result = cli("study", "coauthorship", sample("papers"), "-o", tmp_path, "--replicas", 2, "--shuffles", 0)
    assert result.exit_code == 0
    results = tf.open(tmp_path)
    closure_shares = results.role_shares.filter(level="node", role="closure")["share"]
    venue_shares = closure_shares[1:]
    assert results.paper_table_2["node_closure"].to_list() == pytest.approx(
        [venue_shares.mean(), venue_shares.median(), venue_shares.std(), closure_shares[0]]
    )
    assert results.paper_table_1.row(3) == ("whole network", 24, results.nodes.height, results.interaction_roles.height)
    assert "verdicts" in results


def test_qa_study_uses_frequent_users_and_minute_snapshots(cli, tmp_path):
    assert cli("study", "qa", sample("answers"), "-o", tmp_path).exit_code == 0
    results = tf.open(tmp_path)
    assert results.run["snapshots"]["unit"] == "minute" and results.run["counts"]["snapshots"] > 500_000
    assert results.paper_table_2["node_innocuous"][0] == 0


def test_denoising_study_treats_each_input_as_network(cli, tmp_path):
    generators.generate_coauthorship(80, 200, 4).events.write_parquet(tmp_path / "papers.parquet")
    generators.generate_campus_stays(40, 10).events.write_parquet(tmp_path / "stays.parquet")
    options = (
        "--replicas",
        2,
        "--p-rand",
        0.05,
        "--algorithms",
        "louvain,leiden",
        "--repeats",
        1,
        "--truth-from",
        "file",
    )
    result = cli(
        "study", "denoising", tmp_path / "papers.parquet", tmp_path / "stays.parquet", "-o", tmp_path / "out", *options
    )
    assert result.exit_code == 0 and "modularity_filtered" in result.output
    results = tf.open(tmp_path / "out")
    assert results.paper_table_1["input"].to_list() == ["papers.parquet", "stays.parquet"]
    kept_fraction = results.overview["ties_kept"] / results.paper_table_1["ties"]
    assert results.paper_table_6["ties_change"].to_list() == pytest.approx((kept_fraction - 1).to_list())
    assert (results.paper_table_7.height, results.paper_table_8.height) == (4, 16)
