"""The charts of `denoise`."""

import polars as pl

from tieframe.methods.denoise.outputs import DenoiseTable
from tieframe.methods.denoise.presenter import LOCAL_TOLERANCE_RULE, DenoisePresenter, label_candidates
from tieframe.methods.shared.filtering.charts import build_filter_bars_spec
from tieframe.methods.shared.metadata import MIN_MODULARITY_GAIN
from tieframe.results import palette
from tieframe.results.charts import (
    COUNT_FORMAT,
    Chart,
    VegaSpec,
    build_inline_data,
    build_mark,
    encode_color,
    encode_count,
    encode_nominal,
    encode_tooltip,
)


def _build_rounds_spec(rounds: pl.DataFrame, presenter: DenoisePresenter) -> VegaSpec:
    """Return stacked bars of the retained and the removed ties of each round."""
    rounds = rounds.rename({"random": "removed"}, strict=False)  # The column's name in format version 1.
    counts = rounds.select("round", kept=pl.col("ties") - pl.col("removed"), removed="removed")
    segments = counts.unpivot(index="round", variable_name="fate", value_name="ties").with_row_index("order")
    segments = segments.filter(pl.col("ties") > 0)
    bars = build_mark(
        "bar",
        x=encode_nominal("round") | {"title": "Round", "axis": {"labelAngle": 0, "labelOverlap": True}},
        y=encode_count("ties", "Ties"),
        color=encode_color("fate", {"kept": palette.BLUE, "removed": palette.GREY}, segments),
        order="order",
        tooltip=encode_tooltip(round="Round", fate="Ties that were", ties=("Number", COUNT_FORMAT)),
    )
    p_rand = presenter.metadata.p_rand
    if not counts["removed"].sum():
        bars["description"] = "Every tie was kept."
    elif p_rand is not None:
        bars["description"] = (
            "Each round filters the ties that the one before kept. "
            f"A tie stays if at most {100 * p_rand:g}% of chance ties (p_rand) last as long, or share as many contacts."
        )
    else:
        bars["description"] = f"The filter {presenter.metadata.filter} keeps the ties {presenter.rule_description}."
    return build_inline_data(segments) | bars


def _build_calibration_spec(calibration: pl.DataFrame, presenter: DenoisePresenter) -> VegaSpec:
    """Return a labeled bar with the held-out modularity of each candidate, in blue for the chosen one."""
    candidates = label_candidates(calibration)
    scores = candidates.select(
        filter=pl.when("rejected").then(pl.col("label") + " (not eligible)").otherwise("label"),
        value="held_out_modularity",
        shade=pl.when("chosen").then(pl.lit(palette.BLUE)).otherwise(pl.lit(palette.GREY)),
    )
    trial = presenter.metadata.trial
    description = ""
    if trial and trial.within_tolerance:
        description = LOCAL_TOLERANCE_RULE
    elif trial and not trial.is_accepted:
        description = f"A filter must gain more than {MIN_MODULARITY_GAIN:g} over no filter."
    bars = build_filter_bars_spec(scores, "Held-out modularity")
    return bars | {"description": description}


CHARTS = {
    "filter_choice": Chart(
        "How the filter was chosen",
        "Modularity is the share of ties inside communities, less what chance gives. It is scored on a half of the "
        "time that was not used to find them. p_rand is the share of chance ties that pass RECAST's test. "
        "Blue: the choice.",
        DenoiseTable.CALIBRATION,
        _build_calibration_spec,
    ),
    "rounds": Chart("Ties kept by denoising", "", DenoiseTable.ROUNDS, _build_rounds_spec),
}
