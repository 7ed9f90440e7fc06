"""The measures by which a backtest compares predictions with outcomes."""

import polars as pl

from tieframe.methods.shared.prediction.parameters import CALIBRATION_BIN_COUNT, MIN_EXAMPLES_PER_CLASS


def has_enough_examples(labels: pl.Series) -> bool:
    """Return whether both classes of `labels` have enough examples for a fit or a score."""
    positive_count = int(labels.sum())
    return min(positive_count, len(labels) - positive_count) >= MIN_EXAMPLES_PER_CLASS


def compute_auc_and_average_precision(
    scores: pl.Series, labels: pl.Series, weights: pl.Series | None = None
) -> tuple[float, float]:
    """Return the area under the ROC curve and the average precision. Equal scores form one threshold.

    `weights` has the integer number of examples that each row of a sample represents.

    >>> compute_auc_and_average_precision(pl.Series([4, 3, 2, 2]), pl.Series([True, False, True, False]))
    (0.625, 0.75)
    """
    thresholds = (
        pl.DataFrame({"score": scores, "label": labels})
        .with_columns(weight=pl.lit(1 if weights is None else weights).cast(pl.Int64))
        .group_by("score")
        .agg(positives=(pl.col("label") * pl.col("weight")).sum(), total=pl.sum("weight"))
        .sort("score", descending=True)
    )
    positives = pl.col("positives")
    negatives = pl.col("total") - positives
    auc = (negatives * (2 * positives.cum_sum() - positives)).sum() / (2 * positives.sum() * negatives.sum())
    average_precision = (positives * positives.cum_sum() / (positives + negatives).cum_sum()).sum() / positives.sum()
    metrics = thresholds.select(auc=auc, average_precision=average_precision.round(12))
    return metrics["auc"].item(), metrics["average_precision"].item()


def build_calibration_table(
    probabilities: pl.Series, labels: pl.Series, bin_indices: pl.Series | None = None
) -> pl.DataFrame:
    """Compare predicted probabilities with outcomes. The bins have equal widths, unless `bin_indices` assigns them.

    Returns:
        One row per non-empty bin, in ascending order: the mean `predicted` probability, the `observed` fraction of true
        labels, and the number of `examples`.
    """
    if bin_indices is None:
        bin_indices = (probabilities * CALIBRATION_BIN_COUNT).cast(pl.Int8).clip(0, CALIBRATION_BIN_COUNT - 1)
    bins = pl.DataFrame({"predicted": probabilities, "observed": labels, "bin": bin_indices}).group_by("bin")
    return bins.agg(pl.mean("predicted").round(6), pl.mean("observed"), examples=pl.len()).sort("bin").drop("bin")
