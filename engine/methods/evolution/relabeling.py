"""Alignment of labels across periods, which changes no period's partition."""

import polars as pl

from tieframe.methods.evolution import parameters
from tieframe.methods.evolution.multilayer_graph import MultilayerGraph


def align_labels_across_periods(graph: MultilayerGraph, labels: pl.Series) -> pl.Series:
    """Swap two labels from some period onward, wherever that lowers the total penalty of changes.

    As a result, the larger side of a split or a merge keeps the label.
    """
    for _ in range(parameters.MAX_ALIGNMENT_ITERATIONS):
        swaps = _find_best_swaps(graph.compute_transitions(labels))
        if swaps.is_empty():
            break
        states = graph.state_nodes.select("period", label=labels)
        states = states.join(swaps, on="label", how="left", maintain_order="left")
        swapped_label = pl.when(pl.col("period") >= pl.col("start_period")).then("previous_label").otherwise("label")
        labels = states.select(label=swapped_label).to_series()
    return labels


def _find_best_swaps(transitions: pl.DataFrame) -> pl.DataFrame:
    """Find the pairs of labels whose swap gains most for both, from the result of `compute_transitions`.

    Returns:
        Two rows per swap, one for each direction: `label` becomes `previous_label` from `start_period` onward. A label
        has at most one swap.
    """
    # Many swaps gain exactly 0. A floating-point sum would decide those by the order in which threads add.
    flows = transitions.group_by("previous_label", "label", "previous_period", "period").agg(
        weight=pl.col("switch_threshold").cast(pl.Int64).sum()
    )
    # A transition crosses the start of every period after its previous one, up to its own.
    crossed_periods = pl.int_ranges(pl.col("previous_period") + 1, pl.col("period") + 1)
    swap_key = ["previous_label", "label", "start_period"]
    flows = flows.with_columns(start_period=crossed_periods).explode("start_period")
    flows = flows.group_by(swap_key).agg(pl.sum("weight"))

    stays = flows.filter(previous_label=pl.col("label")).select("label", "start_period", stay_weight="weight")
    changes = flows.filter(pl.col("previous_label") != pl.col("label"))
    reversed_changes = changes.select(
        previous_label="label", label="previous_label", start_period="start_period", weight="weight"
    )
    previous_stays = stays.rename({"label": "previous_label", "stay_weight": "previous_stay_weight"})
    swaps = (
        pl.concat([changes, reversed_changes])
        .group_by(swap_key)
        .sum()
        .join(stays, on=["label", "start_period"], how="left")
        .join(previous_stays, on=["previous_label", "start_period"], how="left")
        .fill_null(0)
        .with_columns(gain=pl.col("weight") - pl.col("stay_weight") - pl.col("previous_stay_weight"))
        .filter(pl.col("gain") > 0)
    )
    best_swaps = swaps.sort("gain", "start_period", "previous_label", descending=[True, False, False])
    best_swaps = best_swaps.unique("label", keep="first")
    reversed_key = ["label", "previous_label", "start_period"]
    return best_swaps.join(best_swaps, left_on=swap_key, right_on=reversed_key, how="semi").select(reversed_key)
