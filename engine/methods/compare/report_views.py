"""The panels that `compare` adds to the report."""

import polars as pl

from tieframe.methods.compare.outputs import CompareMetadata, CompareTable, LevelMetadata
from tieframe.methods.compare.rankings import IS_CHANGED, IS_TURNOVER, RATE_COLUMNS, select_largest_changes
from tieframe.methods.shared.presentation import COMMUNITY_VIEW, GROUP_VIEW
from tieframe.results.catalog import TableCatalog
from tieframe.results.views import PERSON_VIEW, Panel

_MAX_LISTED_PAIRS = 2000
"""The most pairs in each panel, over all nodes or groups. It bounds the size of the page."""


def build_panels(
    results: TableCatalog, metadata: CompareMetadata, period_text: str, tie_unit: str, node_unit: str
) -> list[Panel]:
    """Return the panels of a node's own change, of its changed ties, and of a group's changed exchanges."""
    nodes = results[CompareTable.NODE_CHANGES].select("node", *RATE_COLUMNS).drop("relative ratio", "q_value")
    node_template = (
        f"They had {{before}} {node_unit} in {metadata.before.name}, and {{after}} in {metadata.after.name}. "
        "The result of the comparison is: {change}."
    )
    note = f"In {tie_unit}, {period_text}, from the largest difference. The tables of changes have every pair."
    changed_ties, turnover_ties = (
        _list_from_both_ends(results[CompareTable.TIE_CHANGES].filter(condition), "source", "target", metadata.ties)
        for condition in (IS_CHANGED, IS_TURNOVER)
    )
    group_changes = results[CompareTable.GROUP_CHANGES].filter(IS_CHANGED)
    groups = _list_from_both_ends(group_changes, "group", "other", metadata.groups)
    group_kind = COMMUNITY_VIEW if metadata.by is None else GROUP_VIEW
    return [
        Panel(PERSON_VIEW, "Changes between two periods", nodes, row_template=node_template),
        Panel(PERSON_VIEW, "Ties that changed", changed_ties, {"with": PERSON_VIEW}, note=note),
        Panel(PERSON_VIEW, "Ties with an end that joined or left", turnover_ties, {"with": PERSON_VIEW}, note=note),
        Panel(group_kind, "Exchanges that changed", groups, {"with": group_kind}, note=note),
    ]


def _list_from_both_ends(pairs: pl.DataFrame, first: str, second: str, level: LevelMetadata) -> pl.DataFrame:
    """Return the largest changes of `pairs` with each end as `key` and the other as `with`, from the largest."""
    pairs = select_largest_changes(pairs, level, _MAX_LISTED_PAIRS).with_row_index("rank")
    sides = [
        pairs.select("rank", pl.col(key).alias("key"), pl.col(other).alias("with"), *RATE_COLUMNS)
        for key, other in ((first, second), (second, first))
    ]
    return pl.concat(sides).unique(maintain_order=True).sort("rank", maintain_order=True).drop("rank")
