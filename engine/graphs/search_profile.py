"""How much effort community detection spends on a graph of a given size."""

from dataclasses import dataclass, replace

MAX_SMALL_TIE_COUNT = 20_000
"""Up to this size a Leiden run takes milliseconds, so every search is repeated."""
MAX_MEDIUM_TIE_COUNT = 100_000
"""Above this size one run takes a noticeable share of the command, so searches are approximate and run once."""


@dataclass(frozen=True)
class SearchProfile:
    """The tuning values of communities, denoising and evolution that depend on the number of ties."""

    name: str
    is_approximate: bool
    """Whether exploratory Leiden runs stop after one iteration, on a graph whose dominated nodes are contracted.

    The default study then contracts them too, and the group moves of evolution skip intersections with communities."""
    uses_background_thread: bool
    """Whether the partition runs beside the study. On a small graph the extra subprocesses cost more than they gain."""

    # The recommended partition.
    ensemble_run_count: int
    """Leiden runs for each weighting and resolution."""
    selects_weightings: bool
    """Whether unstable weightings are excluded from the consensus, which takes several runs of each to measure."""
    estimation_run_count: int
    """Leiden runs in each iteration of Newman's estimate of the resolution."""
    estimation_tolerance: float
    """The relative change of the resolution below which that estimate has converged."""
    resolution_count: int
    """Candidate resolutions between the estimate and 1."""
    uses_all_folds: bool
    """Whether cross-validation scores every fold and both halves of the time range, or only the first.

    It applies to the test for structure and to the calibration of denoising."""

    # The study and denoising.
    default_study_run_count: int
    """Seeded runs of each algorithm in the default study."""
    full_study_run_count: int
    """Seeded runs of each algorithm when `--algorithms` is passed."""
    has_optional_study_outputs: bool
    """Whether the default study includes `p_rand_curve`, `filter_comparison` and the full community profile."""
    filter_comparison_run_count: int
    """Leiden runs for each filter in `filter_comparison`."""
    p_rand_candidates: tuple[float, ...]
    """The values that `--filter recast` scores. The last, 1, removes no tie."""
    auto_filter_p_rands: tuple[float, ...]
    """The values that `--filter auto` scores, beside the filter `local` and no filter."""
    calibration_algorithms: tuple[str, ...]
    """The unweighted algorithms whose mean held-out modularity is the score of a filter.

    On a large graph approximate Leiden replaces Louvain, which optimizes the same objective and is slower."""

    # Evolution.
    evolution_pass_count: int
    """The number of rounds of the multilayer search, and of passes in each."""
    support_run_count: int
    """The perturbed runs from which the support of a move or an event is computed."""


SMALL_PROFILE = SearchProfile(
    name="small",
    is_approximate=False,
    uses_background_thread=False,
    ensemble_run_count=8,
    selects_weightings=True,
    estimation_run_count=4,
    estimation_tolerance=0.02,
    resolution_count=5,
    uses_all_folds=True,
    default_study_run_count=3,
    full_study_run_count=10,
    has_optional_study_outputs=True,
    filter_comparison_run_count=3,
    p_rand_candidates=(0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5, 1.0),
    auto_filter_p_rands=(0.01, 0.03, 0.1, 0.3),
    calibration_algorithms=("louvain", "label-propagation", "infomap", "greedy-modularity"),
    evolution_pass_count=2,
    support_run_count=30,
)
MEDIUM_PROFILE = replace(
    SMALL_PROFILE,
    name="medium",
    uses_background_thread=True,
    ensemble_run_count=3,
    estimation_run_count=1,
    default_study_run_count=1,
    full_study_run_count=5,
    has_optional_study_outputs=False,
    filter_comparison_run_count=1,
    calibration_algorithms=("louvain", "label-propagation", "infomap"),
    support_run_count=20,
)
LARGE_PROFILE = replace(
    MEDIUM_PROFILE,
    name="large",
    is_approximate=True,
    ensemble_run_count=1,
    selects_weightings=False,
    estimation_tolerance=0.5,
    resolution_count=3,
    uses_all_folds=False,
    full_study_run_count=2,
    p_rand_candidates=(0.001, 0.01, 0.1, 0.3, 1.0),
    auto_filter_p_rands=(0.1,),
    calibration_algorithms=("leiden", "label-propagation"),
    evolution_pass_count=1,
    support_run_count=10,
)


def select_search_profile(tie_count: int) -> SearchProfile:
    """Return the profile for a graph with `tie_count` ties."""
    if tie_count <= MAX_SMALL_TIE_COUNT:
        return SMALL_PROFILE
    return MEDIUM_PROFILE if tie_count <= MAX_MEDIUM_TIE_COUNT else LARGE_PROFILE
