"""The listing and the panels that `roles` adds to the report."""

import polars as pl

from tieframe.methods.shared.categories import ROLES
from tieframe.results.views import PERSON_VIEW, TOPIC_VIEW, GroupListing, Panel

_ROLE_DESCRIPTIONS = dict(
    zip(
        ROLES,
        (
            "keeps returning to a topic",
            "comes back, but with no topic that stands out. It need not be a go-between",
            "is seen in one snapshot only",
        ),
        strict=True,
    )
)
_MAX_TOPICS = 8


def build_listing(node_roles: pl.DataFrame) -> GroupListing:
    """Return the roles as groups of nodes."""
    members = node_roles.select("node", key=pl.col("role").cast(pl.String))
    sizes = members.group_by("key").agg(people=pl.len()).sort("key")
    return GroupListing("role", "roles", sizes.with_columns(name="key"), members)


def build_panels(node_roles: pl.DataFrame, min_count: int) -> list[Panel]:
    """Return the panels for the views of a role, a node and an attribute. `min_count` is `--min-count`."""
    role = pl.col("role").cast(pl.String)
    is_returning = pl.col("role") != "innocuous"
    has_fence = is_returning & (pl.col("attribute_count") > 0)
    # Results of format 1 lack the column.
    is_significant = pl.coalesce("^beyond_chance$", pl.lit(None, pl.Boolean))
    significance_phrases = {True: "more often than", False: "no more often than"}
    node_details = node_roles.select(
        "node",
        role,
        meaning=role.replace_strict(_ROLE_DESCRIPTIONS),
        active=pl.when(is_returning).then("active_snapshots"),
        highest=pl.when(has_fence).then("highest_count"),
        fence=pl.when(has_fence).then(pl.col("fence").clip(min_count - 1)),
        relevant=pl.col("relevant").list.head(_MAX_TOPICS),
        chance=is_significant.replace_strict(significance_phrases, default=None),
    )
    attribute_lists = node_roles.select("node", "relevant", "relevant_counts")
    relevant_pairs = attribute_lists.explode("relevant", "relevant_counts").drop_nulls()
    relevant_pairs = relevant_pairs.sort("relevant_counts", descending=True, maintain_order=True)
    return [
        Panel(
            "role",
            "",
            build_listing(node_roles).groups.select(
                "key", "people", meaning=pl.col("key").replace_strict(_ROLE_DESCRIPTIONS)
            ),
            row_template="This is the role of someone who {meaning}.",
        ),
        Panel(
            PERSON_VIEW,
            "Role",
            node_details,
            {"role": "role", "relevant": TOPIC_VIEW},
            row_template="{role}: someone who {meaning}. They were active in {active} snapshots. A topic stands out if "
            "they had it in more than {fence} of those, and the most for any of theirs is {highest}. What stands out "
            "most: {relevant}. That is {chance} popularity explains.",
            empty_message="None, as they were active in too few snapshots.",
        ),
        Panel(
            TOPIC_VIEW,
            "Who keeps returning to it",
            relevant_pairs.select("relevant", person="node", snapshots="relevant_counts"),
            {"person": PERSON_VIEW},
            note="It stands out among these people's own topics.",
            is_plotted=True,
        ),
    ]
