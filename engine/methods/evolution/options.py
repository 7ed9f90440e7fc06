"""The options of `evolution`."""

from dataclasses import dataclass

from tieframe.core.options import OptionGroup, include_options
from tieframe.methods.shared.options import PartitionOptions, SeedOptions, WindowOptions


@dataclass(frozen=True, kw_only=True)
class EvolutionOptions(OptionGroup):
    """The options of communities over time."""

    heading = "Communities over time"

    randomness: SeedOptions = include_options(SeedOptions)
    partitioning: PartitionOptions = include_options(PartitionOptions)
    periods: WindowOptions = include_options(WindowOptions)
