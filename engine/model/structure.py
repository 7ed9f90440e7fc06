"""The metadata of conversations, mass events and modes in `run.json`."""

from dataclasses import dataclass

import polars as pl

from tieframe.model.conversations import Conversation, get_snapshot_seconds
from tieframe.model.durations import SECONDS_PER_UNIT
from tieframe.model.interactions import INTERACTION_COUNT
from tieframe.model.timeline import Timeline


@dataclass(frozen=True)
class ConversationMetadata:
    """The estimated length of a conversation."""

    snapshots: int
    """In non-empty snapshots. 1 means that the log has no bursts."""
    seconds: int | None
    """None if the times are steps."""


@dataclass(frozen=True)
class MassEventMetadata:
    """The size of the mass events. Both values are 0 if there are none."""

    interactions: int
    largest: int
    """The member count of the largest."""


@dataclass(frozen=True)
class TwoModeMetadata:
    """The number of nodes of each kind in a two-mode network."""

    sources: int
    targets: int


def compute_conversation_seconds(conversation: Conversation, timeline: Timeline) -> int:
    """Convert the length of `conversation` to seconds, by the mean spacing of the non-empty snapshots.

    Long gaps inflate that mean, so the result is limited as the estimate is, to the snapshots that a week can touch.
    """
    snapshot_seconds = get_snapshot_seconds(timeline)
    snapshots = conversation.steps["snapshot"]
    mean_spacing = (snapshots[-1] - snapshots[0]) / (len(snapshots) - 1) if len(snapshots) > 1 else 1
    max_length = max(SECONDS_PER_UNIT["week"] // snapshot_seconds + 1, conversation.length)
    return round(min(conversation.length * mean_spacing, max_length) * snapshot_seconds)


def build_conversation_metadata(conversation: Conversation, timeline: Timeline) -> ConversationMetadata:
    """Describe a `conversation` that was estimated on `timeline`."""
    seconds = None if timeline.kind == "step" else compute_conversation_seconds(conversation, timeline)
    return ConversationMetadata(conversation.length, seconds)


def build_mass_event_metadata(mass_events: pl.DataFrame, *, has_instants: bool) -> MassEventMetadata:
    """Describe the rows of `Network.mass_events`, with the same result in every row layout.

    If `has_instants`, one event may have a row per recipient or pair. Its size is then a node's simultaneous partners
    plus one.
    """
    members = pl.col("members").list
    sizes = mass_events.select(size=members.len())
    if has_instants:
        pairs = mass_events.filter(pl.col("sent") | (members.len() == 2))
        pairs = pairs.select("time", "snapshot", node=members.first(), partner=members.slice(1))
        pairs = pairs.explode("partner", empty_as_null=False)
        partners = pl.concat([pairs, pairs.with_columns(node="partner", partner="node")])
        partner_counts = partners.group_by("time", "snapshot", "node").agg(size=pl.col("partner").n_unique() + 1)
        sizes = pl.concat([sizes, partner_counts.select("size")])
    return MassEventMetadata(
        interactions=mass_events.select(INTERACTION_COUNT.sum()).item(), largest=sizes.max().item() or 0
    )
