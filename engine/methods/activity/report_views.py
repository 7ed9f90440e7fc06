"""The listing and the panels that `activity` adds to the report."""

from collections.abc import Sequence

import polars as pl

from tieframe.methods.activity import parameters
from tieframe.methods.activity.outputs import ActivityMetadata, ActivityTable
from tieframe.methods.communities.outputs import CommunitiesTable
from tieframe.methods.shared.presentation import COMMUNITY_VIEW, GROUP_VIEW
from tieframe.results.catalog import TableCatalog
from tieframe.results.views import PERSON_VIEW, GroupListing, Panel

FINDING_KINDS = ("overloaded", "isolated", "rising", "silent")
"""Each is a column `is_*` of `node_activity_totals`."""
GROUP_NAME = pl.coalesce("^group_name$", pl.col("group").cast(pl.String))
"""The name of a community, or the value of a group of `--by`."""
_MAX_LISTED_GROUPS = 30
"""A group's view lists this many others, so that thousands of communities do not enlarge the page."""
_TRUNCATION_MESSAGE = "To stay small, this page has it for the most active only. The table node_activity has everyone."


def get_group_view_kind(metadata: ActivityMetadata) -> str:
    """Return the kind of the view of the groups."""
    return COMMUNITY_VIEW if metadata.by is None else GROUP_VIEW


def build_listings(results: TableCatalog, metadata: ActivityMetadata) -> list[GroupListing]:
    """Return the listing of the groups, unless there are none or `communities` lists them."""
    are_communities = metadata.by is None
    if not metadata.groups or (are_communities and CommunitiesTable.COMMUNITIES in results):
        return []
    groups = results[ActivityTable.GROUP_TOTALS].select(key="group", name=GROUP_NAME, people="nodes")
    members = results[ActivityTable.NODE_ACTIVITY_TOTALS].select("node", key="group").drop_nulls()
    plural_noun = "communities" if are_communities else "groups"
    return [GroupListing(get_group_view_kind(metadata), plural_noun, groups, members, is_cohesive=are_communities)]


def build_panels(results: TableCatalog, metadata: ActivityMetadata, period_labels: Sequence[str]) -> list[Panel]:
    """Return the panels for the views of nodes and of groups."""
    panels = [_build_node_sentences(results, metadata), _build_node_series(results, metadata, period_labels)]
    if metadata.groups > 1:
        panels += _build_group_panels(results, metadata, period_labels)
    return panels


def _to_percent(column: str) -> pl.Expr:
    """Convert a column of fractions to percentages with one decimal."""
    return (100 * pl.col(column)).round(1)


def _encode_periods(results: TableCatalog) -> pl.Expr:
    """Return an expression that replaces `period` by its index."""
    starts = results[ActivityTable.NETWORK_ACTIVITY]["period"]
    return pl.lit(starts).search_sorted(pl.col("period")).alias("period")


def _build_node_sentences(results: TableCatalog, metadata: ActivityMetadata) -> Panel:
    """Return the panel that states a node's group, unless `communities` does, and any finding about it."""
    is_listed = metadata.by is not None or (metadata.groups > 1 and CommunitiesTable.COMMUNITIES not in results)
    findings = pl.concat_str(
        [pl.when(f"is_{kind}").then(pl.lit(kind)) for kind in FINDING_KINDS], separator=" and ", ignore_nulls=True
    )
    rows = results[ActivityTable.NODE_ACTIVITY_TOTALS].select(
        "node", group=pl.when(is_listed).then("group"), findings=findings.replace("", None)
    )
    return Panel(
        PERSON_VIEW,
        "",
        rows.filter(pl.any_horizontal(pl.col("group", "findings").is_not_null())),
        {"group": get_group_view_kind(metadata)},
        row_template="They belong to {group}. In the recent periods they are {findings}.",
    )


def _build_node_series(results: TableCatalog, metadata: ActivityMetadata, period_labels: Sequence[str]) -> Panel:
    """Return the panel of each node's active periods. A large network has it for the most active nodes only."""
    totals = results[ActivityTable.NODE_ACTIVITY_TOTALS].sort("events", descending=True, maintain_order=True)
    nodes = totals.filter(pl.col("active_periods").cum_sum() <= parameters.MAX_REPORT_ROWS).select("node")
    directed_columns = ["sent", "received"] if metadata.has_direction else []

    def select_rows(chunk: pl.DataFrame) -> pl.DataFrame:
        """Return the displayed rows and columns of a chunk of `node_activity`."""
        rows = chunk.select("node", "period", "events", *directed_columns, partners="partner_count")
        return rows.filter(pl.col("events") > 0).join(nodes, on="node", how="semi", maintain_order="left")

    rows = results.parts(ActivityTable.NODE_ACTIVITY).map_chunks(select_rows).collect()
    return Panel(
        PERSON_VIEW,
        "Activity over time",
        rows.with_columns(_encode_periods(results)).reverse(),
        note=f"The bars are the events of each period (unit: {metadata.window}). The table omits periods without any.",
        empty_message=_TRUNCATION_MESSAGE if nodes.height < totals.height else "",
        period_labels=period_labels,
    )


def _build_group_panels(results: TableCatalog, metadata: ActivityMetadata, period_labels: Sequence[str]) -> list[Panel]:
    """Return the panels of a group: its external share, its volume with each group, and its volume over time."""
    kind = get_group_view_kind(metadata)
    totals = results[ActivityTable.GROUP_TOTALS].select(
        "group",
        outside=_to_percent("external_share"),
        expected=_to_percent("expected_external_share"),
        finding=pl.when("is_silo").then(pl.lit("a silo")),
    )
    exchange = results[ActivityTable.GROUP_EXCHANGE].sort("share", descending=True, maintain_order=True)
    exchange = exchange.filter(pl.int_range(pl.len()).over("group") < _MAX_LISTED_GROUPS).select(
        "group", pl.col("other").alias("with"), volume="weight", sent="sent", **{"share (%)": _to_percent("share")}
    )
    return [
        Panel(
            kind,
            "",
            totals,
            row_template="{outside}% of its volume is with others, where random mixing gives {expected}%. "
            "It stands out as {finding}.",
        ),
        Panel(
            kind,
            "Exchange with the others",
            exchange if metadata.has_direction else exchange.drop("sent"),
            {"with": kind},
            note=f"The {_MAX_LISTED_GROUPS} largest shares at most. An interaction within it counts for both ends.",
        ),
        Panel(
            kind,
            "Exchange over time",
            _compute_group_series(results),
            note=f"The bars are its volume with others in each period (unit: {metadata.window}).",
            period_labels=period_labels,
        ),
    ]


def _compute_group_series(results: TableCatalog) -> pl.DataFrame:
    """Return each group's volume with others and within itself by period, from the latest."""
    is_internal = pl.col("group") == pl.col("other")
    weight = pl.col("weight")
    chunk_sums = results.parts(ActivityTable.GROUP_ACTIVITY).map_chunks(
        lambda chunk: chunk.group_by("group", "period").agg(
            weight.filter(~is_internal).sum().alias("with others"), within=weight.filter(is_internal).sum()
        )
    )
    sums = chunk_sums.collect().group_by("group", "period").sum()
    return sums.with_columns(_encode_periods(results)).sort("group", "period", descending=[False, True])
