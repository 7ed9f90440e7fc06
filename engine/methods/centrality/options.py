"""The options of `centrality`."""

from dataclasses import dataclass

from tieframe.core.options import OptionGroup, define_option, include_options
from tieframe.methods.shared.options import PathOptions, SeedOptions


@dataclass(frozen=True, kw_only=True)
class CentralityOptions(OptionGroup):
    """The options of the weighted centralities and their bootstrap."""

    heading = "Centrality"

    randomness: SeedOptions = include_options(SeedOptions)
    paths: PathOptions = include_options(PathOptions)

    resamples: int | None = define_option(
        None, "Resample the log this often for the interval of a rank. Default: by size.", value_type=int, minimum=1
    )
