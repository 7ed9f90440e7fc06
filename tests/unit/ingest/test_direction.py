"""Inference of direction, and its effect on tie strength and expertise."""

import duckdb
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import tieframe as tf
from tests.support.helpers import write_file
from tieframe.data.topic_generators import generate_specialist_posts
from tieframe.sql import build_macro_script

RING_PAIRS = [(n % 30, (n + 1) % 30) for n in range(120)]
RECIPROCATED_PAIRS = [*RING_PAIRS, (1, 0)]


def format_rows(pairs, template="{i} {j} {t}", step=7):
    return "".join(template.format(i=i, j=j, t=10**9 + step * n) + "\n" for n, (i, j) in enumerate(pairs))


@pytest.mark.parametrize(
    ("text", "options", "is_directed"),
    [
        *(
            (f"{endpoint_names} time\n" + format_rows(RECIPROCATED_PAIRS), {}, False)
            for endpoint_names in ("i j", "Person1 Person2", "node_a node_b")
        ),
        (
            "tag_1_id tag_2_id time\n" + format_rows(RECIPROCATED_PAIRS),
            {"source": "tag_1_id", "target": "tag_2_id"},
            False,
        ),
        *(
            (f"{endpoint_names} time\n" + format_rows(RING_PAIRS, step=20), {}, True)
            for endpoint_names in ("source target", "from to")
        ),
        (format_rows(RECIPROCATED_PAIRS, "{t} {i} {j}", step=20), {}, False),
        (format_rows(RECIPROCATED_PAIRS, step=60), {}, True),
        (format_rows(RECIPROCATED_PAIRS, "{i} {j} {t} {t}"), {}, False),
        (format_rows(RING_PAIRS), {}, False),
        (format_rows(RING_PAIRS), {"columns": "source,target,time"}, False),
        (format_rows(RING_PAIRS), {"columns": "sender,recipient,time"}, True),
        (format_rows(RING_PAIRS[:35]), {}, True),
        (format_rows((i, 100 + j) for i, j in RING_PAIRS), {}, True),
        ("% sym positive\n" + format_rows(RECIPROCATED_PAIRS, "{i} {j} 1 {t}"), {}, False),
        ("% asym positive\n" + format_rows(RING_PAIRS, "{i} {j} 1 {t}"), {}, True),
        ("Source Target Time Type\n" + format_rows(RING_PAIRS, "{i} {j} {t} Undirected"), {}, False),
        ("i j time\n" + format_rows(RING_PAIRS), {"directed": "yes"}, True),
        ("from to time\n" + format_rows(RING_PAIRS), {"directed": "no"}, False),
    ],
    ids=lambda value: str(value).partition("\n")[0],
)
def test_direction_is_inferred_from_declarations_and_rows(tmp_path, text, options, is_directed):
    network = tf.read(write_file(tmp_path, "log.txt", text), snapshot="hour", **options)
    assert set(network.interactions["directed"]) == {is_directed}
    assert any("--directed yes" in warning for warning in network.provenance.diagnostics.warnings) == (
        not is_directed and "directed" not in options
    )


def test_undirected_pairs_have_null_forward_share_in_engine_and_sql(tmp_path):
    table = pl.DataFrame({"i": ["a", "b", "a", "c"], "j": ["b", "a", "c", "d"], "year": [2001, 2002, 2002, 2003]})
    network = tf.read(table)
    ties = tf.strength(network, replicas=1).tie_strength.drop("recurrence")
    assert ties["forward_share"].to_list() == [None] * 3
    network.save(tmp_path / "saved.parquet")
    assert tf.read(tmp_path / "saved.parquet").interactions.equals(network.interactions)
    with duckdb.connect() as connection:
        connection.execute(build_macro_script()).register(
            "saved", pl.read_parquet(tmp_path / "saved.parquet").rename({"time": "snapshot"})
        )
        sql_ties = connection.sql("WITH pairs AS (FROM tf_pairs('saved')) FROM tf_tie_strength('pairs')").pl()
    assert_frame_equal(sql_ties, ties, check_dtypes=False)


def test_undirected_expertise_is_independent_of_endpoint_order(tmp_path):
    posts = generate_specialist_posts(60, 1500, 40).events.rename({"source": "i", "target": "j"})
    swapped = posts.rename({"i": "j", "j": "i"}).select(posts.columns)
    expertise, swapped_expertise = (tf.expertise(tf.read(table)).expertise for table in (posts, swapped))
    assert expertise.height
    assert expertise.equals(swapped_expertise)
    tf.read(posts).save(tmp_path / "saved.parquet")
    with duckdb.connect() as connection:
        connection.execute(build_macro_script()).register(
            "saved", pl.read_parquet(tmp_path / "saved.parquet").rename({"step": "snapshot"})
        )
        sql_rows = connection.sql("SELECT node, attribute, uses FROM tf_expertise('saved')").fetchall()
    assert sorted(sql_rows) == sorted(expertise.select("node", "attribute", "uses").rows())
