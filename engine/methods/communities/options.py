"""The options of `communities`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tieframe.core.options import NameList, OptionGroup, define_option, include_options, parse_list
from tieframe.methods.shared.options import (
    DenoiseOptions,
    GroupByOptions,
    PartitionOptions,
    SeedOptions,
    SignificanceOptions,
)


@dataclass(frozen=True, kw_only=True)
class CommunitiesOptions(OptionGroup):
    """The options of the recommended partition and of the study."""

    heading = "Communities"

    randomness: SeedOptions = include_options(SeedOptions)
    significance: SignificanceOptions = include_options(SignificanceOptions)
    grouping: GroupByOptions = include_options(GroupByOptions)
    partitioning: PartitionOptions = include_options(PartitionOptions)
    denoising: DenoiseOptions = include_options(DenoiseOptions)

    algorithms: NameList | None = define_option(
        None,
        "Which to compare, paper, all, or none to skip the study. Default: fewer on a larger network.",
        metavar="A,B",
    )
    repeats: int | None = define_option(
        None, "Seeded runs of each algorithm. Default: by size.", value_type=int, minimum=1
    )
    time_limit: float = define_option(
        300.0, "Seconds that one run of an algorithm may take.", value_type=float, minimum=0
    )
    truth: Any = define_option(None, "Rows of node and group, to score against.", value_type=Path, metavar="FILE")
    truth_from: NameList | None = define_option(
        None, "Score against each node's commonest value of a column, or of one for each end.", metavar="COL[,COL]"
    )
    previous: Any = define_option(
        None,
        "Earlier results: keep their snapshot unit and numbers, and list the changes.",
        value_type=Path,
        metavar="DIR",
    )

    @property
    def has_study(self) -> bool:
        """Whether the comparison of algorithms runs, which `--algorithms none` disables."""
        return [name.lower() for name in parse_list(self.algorithms)] != ["none"]
