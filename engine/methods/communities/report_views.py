"""The listing and the panels that `communities` adds to the views of the report."""

import polars as pl

from tieframe.methods.communities.outputs import CommunitiesTable
from tieframe.methods.shared.presentation import COMMUNITY_VIEW
from tieframe.results.catalog import TableCatalog
from tieframe.results.views import PERSON_VIEW, TOPIC_VIEW, GroupListing, Panel


def build_listing(results: TableCatalog) -> GroupListing:
    """Return the list of communities with their members. Results of format 1 have no names, and show numbers."""
    name = pl.coalesce("^name$", pl.format("community {}", "community"))
    communities = results[CommunitiesTable.COMMUNITY_SUMMARY].select(key="community", name=name, people="size")
    members = results[CommunitiesTable.COMMUNITIES].select("node", key="community")
    return GroupListing(COMMUNITY_VIEW, "communities", communities, members, is_cohesive=True)


def build_panels(results: TableCatalog) -> list[Panel]:
    """Return the panels for the views of a person, a community and a topic."""
    primary_panel = Panel(
        PERSON_VIEW,
        "Community",
        results[CommunitiesTable.COMMUNITIES].select("node", "community", firm=_to_percent(pl.col("firmness"))),
        {"community": COMMUNITY_VIEW},
        row_template="They belong to {community}. Repeated runs put them with {firm}% of its other members.",
    )
    if CommunitiesTable.MEMBERSHIPS not in results:  # Format 1 has neither memberships nor names.
        return [primary_panel]
    summary = results[CommunitiesTable.COMMUNITY_SUMMARY]
    secondary_memberships = (
        results[CommunitiesTable.MEMBERSHIPS]
        .filter(~pl.col("is_primary"))
        .sort("share", descending=True, maintain_order=True)
    )
    topics = summary.select("topics", "community", people="size").explode("topics").drop_nulls()
    return [
        primary_panel,
        Panel(
            PERSON_VIEW,
            "",
            secondary_memberships.select("node", "community", share=_to_percent(pl.col("share"))),
            {"community": COMMUNITY_VIEW},
            row_template="They are also in {community}, with a share of {share}%.",
        ),
        Panel(
            COMMUNITY_VIEW,
            "",
            summary.select("community", "topics", "leaders", outside=_to_percent(pl.col("conductance"))),
            {"topics": TOPIC_VIEW, "leaders": PERSON_VIEW},
            row_template="Its distinctive topics are {topics}. Its leading members are {leaders}. About {outside}% of "
            "its members' ties lead outside it (its conductance).",
        ),
        Panel(
            COMMUNITY_VIEW,
            "Also in it",
            secondary_memberships.select("community", person="node"),
            {"person": PERSON_VIEW},
            note="They belong mainly to another community.",
        ),
        Panel(TOPIC_VIEW, "Communities that it sets apart", topics, {"community": COMMUNITY_VIEW}),
    ]


def _to_percent(fraction: pl.Expr) -> pl.Expr:
    """Convert a fraction to a whole percentage."""
    return (100 * fraction).round()
