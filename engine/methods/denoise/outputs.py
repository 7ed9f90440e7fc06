"""The metadata and the table keys of `denoise`. Field names are keys of `run.json`."""

from dataclasses import dataclass

from tieframe.core.table_keys import TableKey
from tieframe.methods.shared.filtering.parameters import NO_FILTER_P_RAND
from tieframe.methods.shared.metadata import CalibrationResult


@dataclass(frozen=True)
class DenoiseMetadata:
    """The filter that was applied, and how much of the network it retained."""

    p_rand: float | None
    """1 if no filter was applied, and None for a filter other than `recast`."""
    calibrated: bool
    """Whether the filter or its `p_rand` was selected automatically."""
    rounds: int
    converged: bool
    """False if `--max-rounds` stopped the filter."""
    ties_kept: int
    nodes_kept: int
    """The number of nodes with a retained tie."""
    regulars_kept: float
    """The fraction of the frequently active nodes with a retained tie."""
    filter: str = "recast"
    """The filter that was applied, or `none`. It is never `auto`."""
    trial: CalibrationResult | None = None
    """The filter that calibration ranks first among those not rejected, whether or not it was applied."""

    @property
    def is_filter_applied(self) -> bool:
        """Whether any filter ran on the ties. It may still have retained all of them."""
        return self.p_rand != NO_FILTER_P_RAND


class DenoiseTable(TableKey):
    """The result tables of `denoise`."""

    FILTERED_TIES = "filtered_ties"
    FILTERED_INTERACTIONS = "filtered_interactions"
    ROUNDS = "rounds"
    CALIBRATION = "calibration"
