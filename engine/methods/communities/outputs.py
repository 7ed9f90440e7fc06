"""The metadata and the table keys of `communities`. Field names are keys of `run.json`."""

from dataclasses import dataclass
from typing import Literal

from tieframe.core.table_keys import TableKey
from tieframe.methods.shared.metadata import StructureAssessment


@dataclass(frozen=True)
class GroundTruthCoverage:
    """The number of nodes that the ground truth lists, and of those that are in the network and so are scored."""

    listed: int
    scored: int


@dataclass(frozen=True)
class FilterEffect:
    """The quality of the study's communities before and after denoising."""

    measure: Literal["ami", "held_out_modularity"]
    before: float
    after: float


@dataclass(frozen=True)
class IncrementalUpdateSummary:
    """The differences from the results of `--previous`."""

    changes: dict[str, int]
    """The row count of `changes` for each level and kind, such as "tie new"."""
    agreement_with_fresh: float | None
    """The AMI with the partition that ignores the previous one. None if no community numbers were retained."""


@dataclass(frozen=True)
class CommunitiesMetadata:
    """The resolved parameters and summary statistics of `communities`."""

    structure: StructureAssessment
    count: int
    """The number of communities."""
    modularity: float | None
    """The weighted modularity of the reported partition."""
    algorithms: list[str]
    """The algorithms of the study. Empty if it was skipped."""
    algorithms_left_out: dict[str, str]
    """The reason for each algorithm that the study skipped."""
    repeats: int
    """Seeded runs of each algorithm."""
    weightings: list[str] | None = None
    """The tie weightings in the consensus."""
    resolution: float | None = None
    """None if no partition was recommended."""
    truth: GroundTruthCoverage | None = None
    estimated_resolution: float | None = None
    """Newman's estimate. None if the resolution was passed or taken from `--previous`."""
    by_period: bool = False
    """Whether node turnover is so high that the null model is computed per period."""
    in_several: int = 0
    """The number of nodes with more than one membership."""
    next_number: int | None = None
    """The next unused community number: above all those of this run and of the runs that it updates."""
    previous: IncrementalUpdateSummary | None = None
    filter_effect: FilterEffect | None = None
    by: str | None = None
    """The column that defines the groups of `group_mixing`."""
    bridges_inside: float | None = None
    """The fraction of the ties of the class bridge that lie inside one community."""


class CommunitiesTable(TableKey):
    """The result tables of `communities`."""

    COMMUNITIES = "communities"
    COMMUNITY_SUMMARY = "community_summary"
    MEMBERSHIPS = "memberships"
    COMMUNITY_TIES = "community_ties"
    GROUP_MIXING = "group_mixing"
    CHANGES = "changes"
    COMMUNITY_RUNS = "community_runs"
    COMMUNITY_SCORES = "community_scores"
    COMMUNITY_SIZES = "community_sizes"
    COMMUNITY_PROFILE = "community_profile"
    NETWORK_STATS = "network_stats"
    AGREEMENT = "agreement"
    TRUTH_SCORES = "truth_scores"
    P_RAND_CURVE = "p_rand_curve"
    FILTER_COMPARISON = "filter_comparison"
