"""The estimate of the conversation length, on logs whose conversations have a known length."""

import numpy as np
import polars as pl
import pytest

import tieframe as tf


def generate_conversations(day_count, message_days, seed):
    """Return a log in which each of 3,000 random pairs has one conversation, with a message on `message_days` days."""
    rng = np.random.default_rng(seed)
    pairs = pl.DataFrame(
        {
            "source": rng.integers(400, size=3000),
            "target": rng.integers(400, size=3000),
            "first_day": rng.integers(day_count, size=3000),
        }
    )
    days = pairs.join(pl.DataFrame({"offset": range(message_days)}), how="cross")
    return days.select("source", "target", time=1_700_006_400 + 86_400 * (pl.col("first_day") + pl.col("offset")))


@pytest.mark.parametrize(("message_days", "expected_length"), [(1, 1), (2, 2), (4, 4), (20, 8)])
def test_conversation_length_matches_planted_days_up_to_a_week(message_days, expected_length):
    network = tf.read(generate_conversations(300, message_days, seed=message_days), snapshot="day")
    assert network.conversation.length == expected_length


def test_conversation_length_allows_for_conversations_cut_by_month_borders():
    assert tf.read(generate_conversations(900, 4, seed=0), snapshot="month").conversation.length == 2


def test_conversation_length_is_one_for_years():
    assert tf.read(generate_conversations(3000, 4, seed=0), snapshot="year").conversation.length == 1
