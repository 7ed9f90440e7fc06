"""Name communities by their subject, a value that their members share, or their leaders."""

from collections.abc import Collection

import polars as pl

from tieframe.kernels.arrays import decode_lists
from tieframe.methods.shared.partitioning.edge_weights import build_relative_weight_expression
from tieframe.methods.shared.partitioning.parameters import (
    LEADER_COUNT,
    MAX_NAME_PART_LENGTH,
    MIN_EVENT_MEMBER_FRACTION,
)
from tieframe.methods.shared.partitioning.shared_values import select_shared_values
from tieframe.methods.shared.partitioning.subjects import CommunityEvents, select_subjects
from tieframe.methods.shared.partitioning.topics import extract_topics
from tieframe.model.frames import sum_fixed_point
from tieframe.model.network import Network
from tieframe.runtime.session import run_query

_ELLIPSIS = "..."
_ACTIVE_MEMBERS_SQL = """
SELECT node, snapshot, community
FROM active JOIN members USING (node)
WHERE (since IS NULL OR snapshot >= since) AND (until IS NULL OR snapshot < until)"""
_SURNAME_PATTERNS = (
    r"^([^@\s]+)@\S+$",  # The local part of an email address.
    r"^(\p{L}[^,]+),",  # "Surname, Given".
    r"^(.*\p{Ll})\s+(?:\p{Lu}\.?){1,3}$",  # A surname followed by initials.
    # The last word with its particles, before any suffix or DBLP number.
    r"\s((?:(?:v[ao]n|de[lnr]?|d[aiu]|l[ae]|te[nr])\s)*\p{Lu}[\p{L}'-]+?)(?:\s+(?:[JS]r\.?|\d{4}))?$",
)


def build_community_names(
    network: Network, members: pl.DataFrame, named_communities: Collection[int] = ()
) -> pl.DataFrame:
    """Build the name, the topics and the leaders of each community.

    Args:
        network: The source of events, attributes and node labels.
        members: The codes `node` and `community`, and optionally the snapshots [`since`, `until`) for which the row
            holds, where null is unbounded. A node may be in several communities, but in each only once at a time.
        named_communities: The communities whose name the caller replaces, for which no subject is sought.

    Returns:
        One row per `community`, in order: `name`, `topics`, `leaders`, and `leader_labels` if nodes have labels.
    """
    community_dtype = members["community"].dtype
    members = members.cast({"node": pl.Int32, "community": pl.Int64})
    communities, events = _summarize_events(network, members)
    members = members.select("community", "node").unique()
    events = events.filter(~pl.col("community").is_in(list(named_communities)))
    subjects = select_subjects(network, CommunityEvents(events, members.group_by("community").len("member_count")))
    for table in (subjects, select_shared_values(network, members)):
        communities = communities.join(table, on="community", how="left", maintain_order="left")
    descriptions = _decode_descriptions(network, communities).cast({"community": community_dtype})
    return descriptions.insert_column(1, _format_names(network, communities))


def build_community_descriptions(network: Network, members: pl.DataFrame) -> pl.DataFrame:
    """Return the result of `build_community_names` without `name`, which takes most of the time."""
    communities, _ = _summarize_events(network, members.cast({"node": pl.Int32}))
    return _decode_descriptions(network, communities)


def _summarize_events(network: Network, members: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the `leaders` and `topics` of each `community`, in order, and the table `CommunityEvents.events`."""
    relative_weight = build_relative_weight_expression(network)
    activity_chunks = []
    event_chunks = []
    offset = 0
    for events in network.event_log:
        participants = _join_event_participants(network, events, members)
        member_counts = participants.group_by("row", "community").agg(
            member_count=pl.len(), size=pl.first("size"), nodes="node"
        )
        participants = participants.join(member_counts.drop("size", "nodes"), on=["row", "community"])
        activity_chunks.append(_aggregate_member_activity(events, participants, relative_weight))
        event_chunks.append(_select_community_events(events, member_counts, offset))
        offset += events.height
    communities = _select_leaders(network, pl.concat(activity_chunks), members)
    community_events = pl.concat(event_chunks)
    if "attributes" in community_events:
        communities = communities.join(extract_topics(network, community_events), on="community", how="left")
    else:
        communities = communities.with_columns(topics=pl.lit(None, pl.List(pl.String)))
    return communities.sort("community"), community_events.drop("attributes", strict=False)


def _join_event_participants(network: Network, events: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
    """Return each event's `row` and `size`, once per `node` in it and `community` of that node at the time."""
    participants = events.select("snapshot", node="members", size=pl.col("members").list.len())
    participants = participants.with_row_index("row").explode("node")
    if "since" not in members and "until" not in members:
        return participants.join(members.select("node", "community"), on="node")
    members = members.with_columns(
        pl.lit(None, pl.Int32).alias(bound) for bound in ("since", "until") if bound not in members
    )
    active_nodes = participants.select("node", "snapshot").unique()
    active_members = run_query(network.limits, _ACTIVE_MEMBERS_SQL, active=active_nodes, members=members)
    return participants.join(active_members, on=["node", "snapshot"])


def _aggregate_member_activity(
    events: pl.DataFrame, participants: pl.DataFrame, relative_weight: pl.Expr
) -> pl.DataFrame:
    """Return the `internal_weight` and the `event_count` of each `community` and `node`.

    An event contributes its weight times the fraction of the node's co-participants that are in the community.
    """
    weight = events.select(relative_weight).to_series().gather(participants["row"]) if "weight" in events else 1
    internal_fraction = (pl.col("member_count") - 1) / (pl.col("size") - 1)
    return (
        participants.with_columns(weight=weight)
        .group_by("community", "node")
        .agg(internal_weight=sum_fixed_point(internal_fraction * pl.col("weight")), event_count=pl.len())
    )


def _select_community_events(events: pl.DataFrame, member_counts: pl.DataFrame, offset: int) -> pl.DataFrame:
    """Return each `event`, numbered from `offset`, once per `community` with `MIN_EVENT_MEMBER_FRACTION` of it.

    The other columns are its `nodes` in the community and any `attributes`.
    """
    numerator, denominator = MIN_EVENT_MEMBER_FRACTION.as_integer_ratio()
    member_counts = member_counts.filter(denominator * pl.col("member_count") >= numerator * pl.col("size"))
    community_events = member_counts.select("community", "nodes", event=pl.col("row") + offset)
    if "attributes" not in events:
        return community_events
    return community_events.with_columns(events["attributes"].gather(member_counts["row"]))


def _select_leaders(network: Network, activity: pl.DataFrame, members: pl.DataFrame) -> pl.DataFrame:
    """Return the `leaders` of each `community`: its top members by internal weight, then event count, then id."""
    keys = ["community", "node"]
    totals = members.select(keys).unique().join(activity.group_by(keys).sum(), on=keys, how="left").fill_null(0)
    node_rank = network.node_rank.gather(totals["node"])
    ranked_members = totals.sort("internal_weight", "event_count", node_rank, descending=[True, True, False])
    return ranked_members.group_by("community").agg(leaders=pl.col("node").head(LEADER_COUNT))


def _get_display_names(network: Network) -> pl.Series:
    """Return each node's label, or else its id as text."""
    return network.nodes.select(
        pl.coalesce(pl.col("^label$").cast(pl.String), pl.col("node").cast(pl.String))
    ).to_series()


def _decode_descriptions(network: Network, communities: pl.DataFrame) -> pl.DataFrame:
    """Return each `community` with its `topics`, the ids of its `leaders`, and any `leader_labels`."""
    leaders = communities["leaders"]
    descriptions = communities.select(
        "community", pl.col("topics").fill_null([]), decode_lists(network.nodes["node"], leaders)
    )
    if "label" not in network.nodes:
        return descriptions
    return descriptions.with_columns(leader_labels=decode_lists(_get_display_names(network), leaders))


def _format_names(network: Network, communities: pl.DataFrame) -> pl.Series:
    """Return each community's `name`.

    A name has the first leader's surname. If different leaders give the same name, it has the full name, or the id.
    """
    first_leaders = communities["leaders"].list.first()
    communities = communities.with_columns(
        first_leader=first_leaders,
        full_name=_get_display_names(network).gather(first_leaders),
        leader_id=network.nodes["node"].gather(first_leaders).cast(pl.String),
    )
    communities = communities.with_columns(name=_format_name(_truncate_text(_extract_surname(pl.col("full_name")))))
    is_ambiguous = pl.col("first_leader").n_unique().over("name") > 1
    for fallback_column in ("full_name", "leader_id"):
        longer_name = _format_name(pl.col(fallback_column))
        communities = communities.with_columns(name=pl.when(is_ambiguous).then(longer_name).otherwise("name"))
    return communities["name"]


def _format_name(leader: pl.Expr) -> pl.Expr:
    """Return "subject (leader)", or else "value (leader)", or else "leader's group".

    A value needs no leader if most nodes that have it are in the community.
    """
    # A bare number in parentheses would read as a size.
    leader = leader.str.replace(r"^\d+$", "node $0")
    value = _truncate_text(pl.col("value"))
    return pl.coalesce(
        pl.format("{} ({})", "subject", leader),
        pl.when(pl.col("recall") > 1 / 2).then(value),
        pl.format("{} ({})", value, leader),
        pl.format("{}'s group", leader),
    )


def _extract_surname(name: pl.Expr) -> pl.Expr:
    """Return the surname in a personal name or the local part of an email address, or else the full name.

    >>> names = ["Arie E. Kaufman", "van Dam, A.", "Kaufman AE", "Wei Wang 0001"]
    >>> names += ["Bo Li Jr.", "Cy Ng III", "bo@x.org", "Room 12"]
    >>> pl.select(_extract_surname(pl.lit(pl.Series(names)))).to_series().to_list()
    ['Kaufman', 'van Dam', 'Kaufman', 'Wang', 'Li', 'Ng', 'bo', 'Room 12']
    """
    name = name.str.strip_chars().str.replace(r"^(\S+ .*\p{Ll}) III?$", "$1")  # These would be taken for initials.
    return pl.coalesce(*(name.str.extract(pattern) for pattern in _SURNAME_PATTERNS), name)


def _truncate_text(text: pl.Expr) -> pl.Expr:
    """Truncate `text` to `MAX_NAME_PART_LENGTH` characters, including an ellipsis."""
    truncated_text = text.str.head(MAX_NAME_PART_LENGTH - len(_ELLIPSIS)) + _ELLIPSIS
    return pl.when(text.str.len_chars() > MAX_NAME_PART_LENGTH).then(truncated_text).otherwise(text)
