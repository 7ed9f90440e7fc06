"""The tie filters that `--filter` selects. To add one, extend `FilterName` and `TIE_FILTERS`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Final

import polars as pl

from tieframe.methods.shared.categories import RANDOM, ROLES
from tieframe.methods.shared.filtering.local import score_local_ranks
from tieframe.methods.shared.filtering.parameters import LOCAL_DEGREE_EXPONENT
from tieframe.methods.shared.filtering.rounds import run_approximate_null_test
from tieframe.methods.shared.options import DenoiseOptions, FilterName
from tieframe.methods.shared.tie_measures import compute_tie_significance
from tieframe.model.meetings import ENDPOINT_COLUMNS, SORTED_ENDPOINTS, Meetings
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable
from tieframe.runtime.session import run_query

NO_FILTER: Final = "none"
"""The name of the baseline that retains every tie."""
_RANKING_STREAM_KEY = "rank"
"""Keys the random stream of the null model by which `recast` scores ties."""


@dataclass(frozen=True)
class FilterInput:
    """The data on which a filter scores ties."""

    network: Network
    meetings: Meetings
    """The network's meetings, or those of a subset of its snapshots."""
    options: DenoiseOptions
    interaction_roles: ChunkedTable | None
    """The role of every interaction. Only the filter `roles` requires it."""


@dataclass(frozen=True)
class TieFilter:
    """A rule that retains some ties, and a ranking of all of them."""

    description_template: str
    """Completes "keeps the ties ..." in the summary. It may contain the field `{alpha}`."""
    score_ties: Callable[[FilterInput], pl.DataFrame]
    """Returns one row per row of `meetings.ties`: whether the rule retains the tie (`is_kept`), and its `score`.

    When filters are compared at an equal number of ties, the ties with the lowest scores are retained.
    """


def format_filter_name(filter_name: str, p_rand: float | None) -> str:
    """Return the name of a filter, with any `p_rand`, as summaries and charts print it."""
    return f"the filter {filter_name}" if p_rand is None else f"RECAST at p_rand {p_rand:g}"


def _score_by_local_rank(filter_input: FilterInput) -> pl.DataFrame:
    """Score ties by their rank in strength among the ties of an endpoint."""
    return score_local_ranks(filter_input.network, filter_input.meetings, filter_input.options.randomness.seed)


def _score_by_recast(filter_input: FilterInput) -> pl.DataFrame:
    """Score ties by their smaller p-value in RECAST's first round. Denoising itself runs further rounds."""
    options = filter_input.options
    null_test = run_approximate_null_test(filter_input.network, filter_input.meetings, options, _RANKING_STREAM_KEY)
    ties = null_test.classify_ties(options.ties.resolved_p_rand)
    return ties.select(score=pl.min_horizontal("p_persistence", "p_overlap"), is_kept=pl.col("class") != RANDOM)


def _score_by_significance(filter_input: FilterInput) -> pl.DataFrame:
    """Score ties by their p-value in the significance test of `strength`."""
    ties = compute_tie_significance(filter_input.network, filter_input.meetings)
    return ties.select(score="p_value", is_kept=pl.col("q_value") < filter_input.options.significance.alpha)


def _score_by_disparity(filter_input: FilterInput) -> pl.DataFrame:
    """Score ties by their p-value in the disparity filter of Serrano, Boguñá and Vespignani (2009)."""
    sql = "SELECT p_value AS score FROM tf_disparity('meetings') ORDER BY source, target"
    scores = run_query(filter_input.meetings.limits, sql, meetings=filter_input.meetings.rows)
    return scores.with_columns(is_kept=pl.col("score") < filter_input.options.significance.alpha)


def _score_by_persistence(filter_input: FilterInput) -> pl.DataFrame:
    """Score ties by their negated number of active snapshots. This is the baseline."""
    active_snapshots = pl.col("active_snapshots")
    return filter_input.meetings.ties.select(score=-active_snapshots, is_kept=active_snapshots > 1)


def _score_by_roles(filter_input: FilterInput) -> pl.DataFrame:
    """Score ties by their negated number of closure or brokerage interactions (Silva et al.)."""
    assert filter_input.interaction_roles is not None
    snapshots = filter_input.meetings.rows["snapshot"].unique().implode()
    is_counted = (pl.col("role") != ROLES.index("innocuous")) & pl.col("snapshot").is_in(snapshots)
    pairs = filter_input.interaction_roles.map_chunks(lambda chunk: chunk.filter(is_counted).select(**SORTED_ENDPOINTS))
    pair_counts = pairs.collect().group_by(ENDPOINT_COLUMNS).len("interaction_count")
    ties = filter_input.meetings.ties.join(pair_counts, on=ENDPOINT_COLUMNS, how="left", maintain_order="left")
    interaction_count = pl.col("interaction_count")
    return ties.select(score=-interaction_count.cast(pl.Int64).fill_null(0), is_kept=interaction_count.is_not_null())


TIE_FILTERS: Mapping[FilterName, TieFilter] = {
    "local": TieFilter(
        f"that are among the strongest of either end (d^{LOCAL_DEGREE_EXPONENT:g} of its d ties, rounded up)",
        _score_by_local_rank,
    ),
    "recast": TieFilter("that stand out from RECAST's null model", _score_by_recast),
    "significant": TieFilter(
        "that met more often than their two ends' own activity explains (q_value under {alpha:g})",
        _score_by_significance,
    ),
    "disparity": TieFilter(
        "that carry an unusually large part of one end's weight (the disparity filter, at {alpha:g})",
        _score_by_disparity,
    ),
    "persistence": TieFilter("that met in more than one snapshot", _score_by_persistence),
    "roles": TieFilter("with an interaction that is not innocuous", _score_by_roles),
}
"""Every `FilterName` but `auto`, in the order of the rows of `filter_comparison`."""
