"""The order and the names of the rows that the summary, `explain`, the charts and the report show."""

import polars as pl

from tieframe.methods.compare.outputs import CompareTable, LevelMetadata

KEY_COLUMNS = {
    CompareTable.TIE_CHANGES: ("source", "target"),
    CompareTable.NODE_CHANGES: ("node",),
    CompareTable.GROUP_CHANGES: ("group", "other"),
}
IS_CHANGED = pl.col("evidence") == "significant"
"""Whether a row is a significant finding. Null for a row that has no `change`, so a filter drops it too."""
IS_TURNOVER = pl.col("evidence") == "absence"
RATE_COLUMNS = (
    pl.col("before_rate").round_sig_figs(3).alias("before"),
    pl.col("after_rate").round_sig_figs(3).alias("after"),
    pl.col("relative_ratio").round_sig_figs(2).alias("relative ratio"),
    pl.when(pl.col("evidence") == "inconclusive")
    .then(pl.lit("no clear change"))
    .otherwise(pl.col("change").cast(pl.String))
    .alias("change"),
    pl.col("q_value").round_sig_figs(2),
)
"""The figures of a displayed row."""


def build_difference(level: LevelMetadata) -> pl.Expr:
    """Return how far the later rate is from the one that the typical ratio of `level` predicts."""
    return (pl.col("after_rate") - (level.typical_ratio or 1.0) * pl.col("before_rate")).abs()


def select_largest_changes(rows: pl.DataFrame, level: LevelMetadata, count: int) -> pl.DataFrame:
    """Return the `count` rows with the largest difference, of which significant changes come first."""
    keys = [IS_CHANGED.fill_null(False), build_difference(level), -pl.int_range(pl.len())]
    return rows.top_k(count, by=keys).sort(keys, descending=True)


def format_group_name(rows: pl.DataFrame, column: str) -> pl.Expr:
    """Return the value of a group of `--by`, or the number of a community with its name."""
    if f"{column}_name" in rows:
        return pl.format("{}: {}", column, f"{column}_name")
    return pl.col(column).cast(pl.String)


def format_row_names(rows: pl.DataFrame, table: CompareTable) -> pl.Series:
    """Return a name for each of `rows` of `table`, with labels where the nodes have them."""
    if table is CompareTable.GROUP_CHANGES:
        group, other = (format_group_name(rows, column) for column in KEY_COLUMNS[table])
        is_internal = pl.col("group") == pl.col("other")
        name = pl.when(is_internal).then("within " + group).otherwise(group + " with " + other)
    elif table is CompareTable.TIE_CHANGES:
        source, target = (
            pl.coalesce(f"^{column}_label$", pl.col(column).cast(pl.String)) for column in KEY_COLUMNS[table]
        )
        name = source + " with " + target
    else:
        name = pl.coalesce("^label$", pl.col("node").cast(pl.String))
    return rows.select(name=name).to_series()
