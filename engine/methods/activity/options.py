"""The options of `activity`."""

from dataclasses import dataclass

from tieframe.core.options import OptionGroup, include_options
from tieframe.methods.shared.options import GroupByOptions, PartitionOptions, WindowOptions


@dataclass(frozen=True, kw_only=True)
class ActivityOptions(OptionGroup):
    """The periods and the groups of `activity`."""

    heading = "Activity"

    periods: WindowOptions = include_options(WindowOptions)
    grouping: GroupByOptions = include_options(GroupByOptions)
    partitioning: PartitionOptions = include_options(PartitionOptions)
