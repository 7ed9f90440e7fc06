"""Parts of `run.json` that shared algorithms compute. Field names are its keys."""

from dataclasses import dataclass

MIN_MODULARITY_GAIN = 0.005
"""The smallest gain in held-out modularity that counts. A smaller one is within the variation between seeds."""


@dataclass(frozen=True)
class Thresholds:
    """The value of each tie feature above which that feature is classified as social."""

    active_snapshots: float | None
    persistence: float | None
    overlap: float | None


@dataclass(frozen=True)
class CalibrationResult:
    """The filter that calibration ranks first, and the held-out modularity with that filter and with none."""

    p_rand: float | None
    """None for a filter other than `recast`."""
    filtered: float
    unfiltered: float
    filter: str = "recast"
    within_tolerance: bool = False
    """Whether this is the filter `local` with nearly the best score, which is applied even without a gain."""

    @property
    def is_improvement(self) -> bool:
        """Whether the filter raises held-out modularity by more than `MIN_MODULARITY_GAIN`."""
        return self.filtered > self.unfiltered + MIN_MODULARITY_GAIN

    @property
    def is_accepted(self) -> bool:
        """Whether calibration prefers the filter to no filter."""
        return self.is_improvement or self.within_tolerance


@dataclass(frozen=True)
class StructureAssessment:
    """The result of the cross-validated test for community structure.

    A member set is the set of nodes of an event, however often it meets.
    """

    found: bool | None
    """Whether the network has community structure. None if it is too small for the tests to decide."""
    modularity: float | None
    """The modularity on held-out member sets. None if there are none to score."""
    shuffled_modularity: float | None
    """The expected modularity of those sets if their members are shuffled among the nodes active in the period."""
    beats_shuffled: bool
    """Whether `modularity` significantly exceeds `shuffled_modularity`."""
    held_out_modularity: float | None
    """The modularity on held-out periods, minus that of the same shuffle."""
    predicts_held_out: bool | None
    """Whether `held_out_modularity` is significant. None if the held-out periods have too few member sets."""
    in_standing_groups: float | None = None
    """The fraction of nodes in persistent near-cliques: closed groups that nearly always meet."""
