"""The extent of the study and its tuning values. Unless `--algorithms` is passed, it shrinks on larger networks."""

from dataclasses import dataclass

from tieframe.core.errors import OptionError, quote_value, suggest_names
from tieframe.core.options import parse_list
from tieframe.graphs.detection import ALGORITHMS
from tieframe.graphs.search_profile import SearchProfile, select_search_profile
from tieframe.methods.communities.options import CommunitiesOptions

COMMUNITY_PROFILE_RESOLUTIONS = (0.25, 4.0, 16.0, 64.0, 256.0)
"""Leiden also runs at these resolutions, so that `community_profile` covers larger and smaller communities."""
MAX_COMMUNITY_PROFILE_TIE_COUNT = 1_000_000
"""Above this size those additional runs take too long, even for the full study."""
_MAX_FULL_STUDY_TIE_COUNTS = {
    "greedy-modularity": 150_000,
    "leading-eigenvector": 500_000,
    "infomap": 1_000_000,
    "label-propagation": 3_000_000,
}
"""The largest graph on which `--algorithms paper` runs each slow algorithm. One run may take half a minute there."""
_SMALL_GRAPH_ALGORITHMS = ("greedy-modularity", "leading-eigenvector")
"""The slowest of those. The default study drops them with its optional outputs, and the others on a large graph."""
_OPT_IN_ALGORITHMS = ("walktrap", "edge-betweenness")
"""Too slow at any size to run unless requested by name."""

OPTIONAL_OUTPUTS_DESCRIPTION = "p_rand_curve, filter_comparison and the profile's further resolutions"
_ALGORITHM_ALIASES = {
    "greedy": "greedy-modularity",
    "fastgreedy": "greedy-modularity",
    "multilevel": "louvain",
    "lpa": "label-propagation",
    "eigenvector": "leading-eigenvector",
    "girvan-newman": "edge-betweenness",
}


@dataclass(frozen=True)
class StudyPlan:
    """Which algorithms the study runs, how often, and which outputs it has."""

    algorithms: list[str]
    skipped_algorithms: dict[str, str]
    """The reason for each algorithm that does not run. Empty if algorithms were requested by name."""
    run_count: int
    """Seeded runs of each randomized algorithm."""
    has_optional_outputs: bool
    """Whether the outputs of `OPTIONAL_OUTPUTS_DESCRIPTION` are computed."""
    uses_coarsening: bool = False
    """Whether dominated nodes are contracted first, which saves two thirds of the time on coauthorship networks."""


def build_study_plan(options: CommunitiesOptions, tie_count: int) -> StudyPlan:
    """Return the plan for `--algorithms` and `--repeats` on a network with `tie_count` ties.

    Raises:
        OptionError: If `--algorithms` has an unknown name.
    """
    if not options.has_study:
        return StudyPlan(algorithms=[], skipped_algorithms={}, run_count=0, has_optional_outputs=False)
    profile = select_search_profile(tie_count)
    requested_names = [name.lower().replace("_", "-").replace(" ", "-") for name in parse_list(options.algorithms)]
    if not requested_names:
        slow_algorithms = [name for name in _MAX_FULL_STUDY_TIE_COUNTS if _is_skipped_by_default(name, profile)]
        algorithms, skip_reasons = _exclude_slow_algorithms(slow_algorithms)
        return StudyPlan(
            algorithms,
            skip_reasons,
            options.repeats or profile.default_study_run_count,
            has_optional_outputs=profile.has_optional_study_outputs,
            uses_coarsening=profile.is_approximate,
        )
    if requested_names == ["paper"]:
        slow_algorithms = [name for name, max_count in _MAX_FULL_STUDY_TIE_COUNTS.items() if tie_count > max_count]
        algorithms, skip_reasons = _exclude_slow_algorithms(slow_algorithms)
    else:
        algorithms = _resolve_algorithm_names(requested_names)
        skip_reasons = {}
    run_count = options.repeats or profile.full_study_run_count
    return StudyPlan(algorithms, skip_reasons, run_count, has_optional_outputs=True)


def _is_skipped_by_default(slow_algorithm: str, profile: SearchProfile) -> bool:
    """Return whether the default study of `profile` skips an algorithm of `_MAX_FULL_STUDY_TIE_COUNTS`."""
    if slow_algorithm in _SMALL_GRAPH_ALGORITHMS:
        return not profile.has_optional_study_outputs
    return profile.is_approximate


def _exclude_slow_algorithms(slow_algorithms: list[str]) -> tuple[list[str], dict[str, str]]:
    """Return the algorithms that are neither slow nor opt-in, and the reason for skipping each of the others."""
    skip_reasons = dict.fromkeys(slow_algorithms, "slow on this many ties")
    skip_reasons |= dict.fromkeys(_OPT_IN_ALGORITHMS, "too slow to run unless --algorithms names it")
    return [name for name in ALGORITHMS if name not in skip_reasons], skip_reasons


def _resolve_algorithm_names(requested_names: list[str]) -> list[str]:
    """Return the distinct algorithms for names, aliases or `all`. Raise `OptionError` for an unknown name."""
    if requested_names == ["all"]:
        return list(ALGORITHMS)
    algorithms = [_ALGORITHM_ALIASES.get(name, name) for name in requested_names]
    for name in algorithms:
        if name not in ALGORITHMS:
            raise OptionError(
                f"--algorithms has no {quote_value(name)}.{suggest_names(name, ALGORITHMS)} "
                f"Expected any of {', '.join(ALGORITHMS)}, or exactly one of paper, all and none."
            )
    return list(dict.fromkeys(algorithms))
