"""Find the value of a `--nodes` column that most members of a community share."""

import polars as pl

from tieframe.methods.shared.partitioning import parameters
from tieframe.model.network import NODE_COLUMN_PREFIX, Network

_SCHEMA = {"community": pl.Int64, "value": pl.String, "precision": pl.Float64, "recall": pl.Float64}


def select_shared_values(network: Network, members: pl.DataFrame) -> pl.DataFrame:
    """Return the value that best matches each community, by the F1 score, among those that most of its members have.

    Args:
        network: The source of the node columns.
        members: One row per `node` code and `community`.

    Returns:
        One row per `community` that has such a `value`, with its `recall`: the fraction of the nodes with the value
        that are in the community.
    """
    columns = [
        column.name for column in network.nodes.drop("node", "label", strict=False) if not column.dtype.is_float()
    ]
    tables = [
        pl.DataFrame(schema=_SCHEMA),
        *(_find_majority_values(network, members, name) for name in sorted(columns)),
    ]
    f1_score = 2 / (1 / pl.col("precision") + 1 / pl.col("recall"))
    values = pl.concat(tables).sort(f1_score, descending=True, maintain_order=True)
    return values.unique("community", keep="first").drop("precision")


def _find_majority_values(network: Network, members: pl.DataFrame, column: str) -> pl.DataFrame:
    """Return the `value` of `column` that most members of a `community` have, if it is much rarer elsewhere."""
    values = network.get_node_groups(NODE_COLUMN_PREFIX + column)
    assert values is not None
    values = values.alias("value")
    if values.drop_nulls().str.contains(parameters.CODE_VALUE_PATTERN).all():
        values = (f"{column} " + values).alias("value")
    counts = members.with_columns(values.gather(members["node"]), size=pl.len().over("community"))
    counts = counts.group_by("community", "size", "value").len().join(values.value_counts(), on="value")
    precision = pl.col("len") / pl.col("size")
    outside_rate = (pl.col("count") - pl.col("len")) / (len(values) - pl.col("size"))
    counts = counts.filter(
        precision > 1 / 2, pl.col("len") > 1, precision >= parameters.MIN_VALUE_LIFT * outside_rate.fill_nan(1)
    )
    return counts.select("community", "value", precision=precision, recall=pl.col("len") / pl.col("count"))
