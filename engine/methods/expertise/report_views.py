"""The listing and the panels that `expertise` adds to the report."""

import polars as pl

from tieframe.methods.expertise.outputs import ExpertiseTable
from tieframe.results.catalog import TableCatalog
from tieframe.results.views import PERSON_VIEW, TOPIC_VIEW, GroupListing, Panel

_COLUMN_LINKS = {"topic": TOPIC_VIEW, "person": PERSON_VIEW, "from": PERSON_VIEW, "by": PERSON_VIEW}
_EXPERT_DESCRIPTION = (
    "An expert has a topic in more {unit} than its popularity explains. Lift is how many times as often."
)
_TRANSFER_DESCRIPTION = (
    "Someone first met the topic with a person who already had it, and later used it with others. This is no proof "
    "that one learned it from the other."
)


def build_listing(results: TableCatalog) -> GroupListing:
    """Return the attributes, each with its number of users."""
    return GroupListing(
        TOPIC_VIEW,
        "topics",
        results[ExpertiseTable.ATTRIBUTE_SUMMARY].select("people", key="attribute", name="attribute"),
    )


def build_panels(results: TableCatalog, use_unit: str) -> list[Panel]:
    """Return the panels of expertise and transfers for the views of a node and an attribute.

    `use_unit` is the singular noun for what `uses` counts.
    """
    uses = pl.col("uses").alias(f"{use_unit}s")
    expert_description = _EXPERT_DESCRIPTION.format(unit=f"{use_unit}s")
    summary = results[ExpertiseTable.ATTRIBUTE_SUMMARY]
    experts = results[ExpertiseTable.EXPERTISE].sort("p_value", -pl.col("events").cast(pl.Int64), maintain_order=True)
    statistics = uses, pl.col("lift").round(1), "since"
    transfers = results[ExpertiseTable.TRANSFERS].sort("snapshot", "adopted_snapshot", maintain_order=True)
    transfers = transfers.rename({"attribute": "topic", "snapshot": "met", "adopted_snapshot": "took it up"})
    source = pl.col("source").alias("from")
    target = pl.col("target").alias("by")
    time_columns = ("met", "took it up")
    regulars = results[ExpertiseTable.REGULARS].join(
        experts, on=["node", "attribute"], how="anti", maintain_order="left"
    )
    return [
        Panel(
            PERSON_VIEW,
            "Expertise",
            experts.select("node", pl.col("attribute").alias("topic"), *statistics),
            _COLUMN_LINKS,
            note=expert_description,
            empty_message="They have no topic more often than its popularity explains.",
        ),
        Panel(
            PERSON_VIEW,
            "Topics taken up",
            transfers.select(target, "topic", source, *time_columns),
            _COLUMN_LINKS,
            time_columns,
            note=_TRANSFER_DESCRIPTION,
        ),
        Panel(
            PERSON_VIEW,
            "Topics that others took up after meeting them",
            transfers.select(source, "topic", target, *time_columns),
            _COLUMN_LINKS,
            time_columns,
        ),
        Panel(
            TOPIC_VIEW,
            "",
            summary.filter(pl.col("contacts") > 0).select(
                "attribute", "contacts", "taken_up", pl.col("expected").round(1)
            ),
            row_template="First contacts with someone who already had it: {contacts}. Of those, {taken_up} led to "
            "a later use with others, where {expected} were expected.",
        ),
        Panel(
            TOPIC_VIEW,
            "Experts",
            experts.select("attribute", pl.col("node").alias("person"), *statistics),
            _COLUMN_LINKS,
            note=expert_description,
            empty_message="Nobody has it more often than its popularity explains.",
            is_plotted=True,
        ),
        Panel(
            TOPIC_VIEW,
            "Who took it up",
            transfers.select("topic", target, source, *time_columns),
            _COLUMN_LINKS,
            time_columns,
            note=_TRANSFER_DESCRIPTION,
            is_plotted=True,
        ),
        Panel(
            TOPIC_VIEW,
            "Others who have it often",
            regulars.select("attribute", pl.col("node").alias("person"), uses),
            _COLUMN_LINKS,
            is_plotted=True,
        ),
    ]
