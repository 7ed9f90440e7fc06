"""Paths, option presets, network builders and assertions that the tests share."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import tieframe as tf
from tests.reference import paper_algorithms

REPOSITORY_ROOT = Path(__file__).parents[2]
DATA_DIRECTORY = Path(os.environ.get("TIEFRAME_DATA", REPOSITORY_ROOT.parent / "shared" / "data"))
CLI_COMMAND = [Path(sys.executable).with_name("tieframe")]
WHEEL_BIN_DIRECTORY = REPOSITORY_ROOT / ".venv-wheel" / "bin"
"""The executables of the clean environment in which `make wheel` installs the wheel."""
CHROMIUM_PATH = next(filter(None, map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser"))), None)
TIMEOUT_SECONDS = 900
"""Long enough that only a hang exceeds it. No test depends on the speed of the machine."""
FAST_OPTIONS = {"p_rand": 0.05, "replicas": 3}
FAST_STUDY_OPTIONS = {**FAST_OPTIONS, "repeats": 2, "algorithms": "louvain,infomap"}
INJECTION_STRINGS = ["</script><b>", "=1+1", "o'neil\"; --", "{=A1}", "a&b\n<!--"]

_event_strategy = st.fixed_dictionaries(
    {
        "members": st.lists(st.sampled_from("ABCDE"), min_size=1, max_size=4),
        "sent": st.booleans(),
        "snapshot": st.integers(2000, 2012),
        "attributes": st.lists(st.sampled_from("aaaabbcdefghijk"), max_size=4),
    }
)
event_list_strategy = st.lists(_event_strategy, min_size=8, max_size=45).filter(
    lambda events: any(paper_algorithms.list_event_pairs(event) and event["attributes"] for event in events)
)


def build_event_network(events):
    """Return the network of events drawn from `event_list_strategy`."""
    table = pl.DataFrame(events, schema_overrides={"attributes": pl.List(pl.String)})
    return tf.read(table.rename({"sent": "has_sender", "snapshot": "year"}))


def build_pair_network(*interactions, **options):
    """Return the network of (source, target, year) tuples."""
    return tf.read(pl.DataFrame(interactions, schema=["source", "target", "year"], orient="row"), **options)


def list_interactions(network):
    """Return the sorted (source, target, time) of every interaction."""
    events = network.to_event_table().collect()
    time_column = "start" if "start" in events else "time"
    records = events.select("members", time_column, sent="has_sender").iter_rows(named=True)
    return sorted((*pair, event[time_column]) for event in records for pair in paper_algorithms.list_event_pairs(event))


def list_tie_labels(network):
    """Return each tie as "a - b", sorted, using node labels if there are any and ids otherwise."""
    ties = network.decode_pairs(network.encoded_meetings.ties)
    endpoint_columns = ("source_label", "target_label") if "label" in network.nodes else ("source", "target")
    return sorted(" - ".join(sorted(map(str, pair))) for pair in ties.select(endpoint_columns).rows())


def count_rejected_rows(network):
    """Return the number of rows that were dropped or adjusted, by reason."""
    diagnostics = network.provenance.diagnostics
    return {reason: entry["rows"] for reason, entry in (diagnostics.rejected_rows | diagnostics.adjustments).items()}


def index_node_roles(table):
    """Return `node_roles` in the form that `paper_algorithms.classify_roles` uses."""
    return {
        node: (role, active_snapshots, set(relevant))
        for node, role, active_snapshots, relevant in table.select(
            "node", "role", "active_snapshots", "relevant"
        ).rows()
    }


def list_interaction_roles(table):
    return sorted(table.select("source", "target", "snapshot", "source_state", "target_state", "role").rows())


def assert_same_tables(left, right):
    assert left.tables == right.tables
    for name in left.tables:
        assert_frame_equal(left[name], right[name], check_exact=True)


def run_cli_subprocess(*arguments, **options):
    process = subprocess.run(
        [*CLI_COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )
    process.stderr = strip_progress_lines(process.stderr)
    return process


def strip_progress_lines(stderr):
    """Remove the progress lines, which any command may log on a slow machine."""
    return re.sub(r"(?m)^progress: .*\n", "", stderr)


def write_file(directory, name, content, encoding="utf-8"):
    path = directory / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path
