"""The options of `compare`."""

from dataclasses import dataclass

from tieframe.core.options import OptionGroup, define_option, include_options
from tieframe.methods.shared.options import GroupByOptions, PartitionOptions, SignificanceOptions
from tieframe.model.options import TimeValue


@dataclass(frozen=True, kw_only=True)
class CompareOptions(OptionGroup):
    """The two periods, the groups and the level of the tests. In Python a period may also be a pair of times."""

    heading = "Periods"

    grouping: GroupByOptions = include_options(GroupByOptions)
    partitioning: PartitionOptions = include_options(PartitionOptions)
    significance: SignificanceOptions = include_options(SignificanceOptions)

    before: TimeValue | tuple[TimeValue, TimeValue] | None = define_option(
        None,
        "The earlier period, inclusive, such as 2001-01..2001-06. Default: the third quarter of the interactions, or "
        "all that precedes --after.",
        metavar="FROM..TO",
    )
    after: TimeValue | tuple[TimeValue, TimeValue] | None = define_option(
        None,
        "The later period, such as 2001-Q4. Default: the last quarter of the interactions, or all that follows "
        "--before.",
        metavar="FROM..TO",
    )
