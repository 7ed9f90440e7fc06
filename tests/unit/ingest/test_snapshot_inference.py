"""The effect of the conversation time on --snapshot auto."""

import numpy as np
import polars as pl
import pytest

import tieframe as tf
from tieframe.model import snapshot_inference

HOUR = 3600
DAY = 24 * HOUR
START = 1_704_067_200
NODE_COUNT = 300
THREAD_COUNT = 2000


def generate_threads(log_seconds, thread_seconds, message_count):
    """Return messages to two random recipients, in threads whose times are uniform over `thread_seconds`."""
    generator = np.random.default_rng(0)
    nodes = generator.integers(NODE_COUNT, size=(THREAD_COUNT, 3)).repeat(message_count, axis=0)
    starts = generator.integers(log_seconds, size=THREAD_COUNT).repeat(message_count)
    times = START + starts + generator.integers(thread_seconds, size=len(starts))
    return pl.DataFrame({"source": nodes[:, 0], "target": pl.Series(nodes[:, 1:]).arr.to_list(), "time": times})


@pytest.mark.parametrize(
    ("log_seconds", "thread_seconds", "message_count", "expected_unit"),
    [
        (70 * DAY, 7 * DAY, 6, "week"),
        (70 * DAY, 7 * DAY, 1, "day"),
        (70 * DAY, HOUR, 6, "day"),
        (5 * DAY, 6 * HOUR, 6, "6 hours"),
        (4 * HOUR, 15 * 60, 6, "15 minutes"),
    ],
)
def test_auto_unit_holds_one_conversation(log_seconds, thread_seconds, message_count, expected_unit):
    assert tf.read(generate_threads(log_seconds, thread_seconds, message_count)).timeline.name == expected_unit


def test_auto_unit_with_sample_ignores_row_layout_and_order(monkeypatch):
    monkeypatch.setattr(snapshot_inference, "_MAX_SAMPLED_MEETINGS", 5000)
    messages = generate_threads(5 * DAY, 6 * HOUR, 6)
    recipient_rows = messages.explode("target", empty_as_null=False).sample(fraction=1, shuffle=True, seed=0)
    assert tf.read(messages).timeline.name == tf.read(recipient_rows).timeline.name == "6 hours"


def test_auto_unit_holds_one_span():
    stays = generate_threads(5 * DAY, 1, 1).select("source", "target", start="time", end=pl.col("time") + 5 * HOUR)
    assert tf.read(stays).timeline.name == "6 hours"


def test_explicit_unit_is_kept_and_conversation_is_recorded():
    network = tf.read(generate_threads(5 * DAY, 6 * HOUR, 6), snapshot="hour")
    conversation = tf.inspect(network).run["conversation"]
    assert 5 <= conversation["snapshots"] <= 8
    assert conversation["seconds"] == pytest.approx(conversation["snapshots"] * HOUR, rel=0.05)
    assert tf.cut(network, snapshot="auto").timeline.name == "6 hours"
