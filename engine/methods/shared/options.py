"""The option groups that more than one method includes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from tieframe.core.errors import OptionError, quote_value
from tieframe.core.options import OptionGroup, define_column_option, define_option, include_options, parse_list

Credit = Literal["auto", "all", "sender"]
FilterName = Literal["auto", "local", "recast", "significant", "disparity", "persistence", "roles"]
PUBLISHED_P_RAND = 0.001
"""The value of `p_rand` that Vaz de Melo et al. (2015) use."""
PARTITION_BYTES_PER_TIE = 500
"""The measured peak memory of finding the recommended communities."""


@dataclass(frozen=True, kw_only=True)
class SeedOptions(OptionGroup):
    """The seed of every random stream."""

    heading = "Randomness"
    help_order = 3

    seed: int = define_option(0, "One seed gives one result.", value_type=int, minimum=0)


@dataclass(frozen=True, kw_only=True)
class PathOptions(OptionGroup):
    """The sampling of sources for shortest-path measures."""

    heading = "Shortest paths"

    exact: bool = define_option(False, "Compute path measures from every node, however long it takes.", value_type=bool)
    sources: int | None = define_option(
        None, "Estimate path measures from this many nodes. Default: by size.", value_type=int, minimum=1
    )


@dataclass(frozen=True, kw_only=True)
class SignificanceOptions(OptionGroup):
    """The level of statistical tests."""

    heading = "Randomness"
    help_order = 4

    alpha: float = define_option(0.05, "The level of significance.", value_type=float, minimum=0, maximum=1)


@dataclass(frozen=True, kw_only=True)
class GroupByOptions(OptionGroup):
    """The column of known groups by which results are broken down."""

    heading = "Known groups"

    by: str | None = define_column_option(
        "Break results down by this column of the input or of --nodes; file is the file's name."
    )


@dataclass(frozen=True, kw_only=True)
class PartitionOptions(OptionGroup):
    """The options that determine the recommended communities, in every method that reports them."""

    heading = "Communities"

    randomness: SeedOptions = include_options(SeedOptions)

    resolution: float | Literal["auto"] = define_option(
        "auto", "Higher gives smaller recommended communities.", value_type=float, minimum=0, allows_auto=True
    )
    community_names: Any = define_option(
        None,
        "Rows of community and name, such as an edited community_summary, to rename communities.",
        value_type=Path,
        metavar="FILE",
    )

    @property
    def explicit_resolution(self) -> float | None:
        """The value of `resolution`, or None if it is selected from the data."""
        return None if self.resolution == "auto" else self.resolution


@dataclass(frozen=True, kw_only=True)
class WindowOptions(OptionGroup):
    """The length of the periods into which time is divided."""

    heading = "Periods"

    window: str | int = define_option(
        "auto", "The length of a period, such as '5 years', or a number of snapshots.", metavar="LENGTH"
    )


@dataclass(frozen=True, kw_only=True)
class CreditOptions(OptionGroup):
    """Which members of an event are credited with its attributes."""

    heading = "Attributes"

    credit: Credit = define_option(
        "auto", "Who earns an event's attributes: all or sender. auto is all for roles, and sender for expertise."
    )


@dataclass(frozen=True, kw_only=True)
class RolesOptions(OptionGroup):
    """The parameters of Silva et al.'s classification."""

    heading = "Roles"

    grouping: GroupByOptions = include_options(GroupByOptions)
    randomness: SeedOptions = include_options(SeedOptions)
    significance: SignificanceOptions = include_options(SignificanceOptions)
    attribution: CreditOptions = include_options(CreditOptions)

    outliers: Literal["iqr", "z-score"] = define_option("iqr", "What makes a count stand out: iqr or z-score.")
    percentiles: str | tuple[float, float] | list[float] = define_option(
        "25,75", "The two percentiles of the iqr rule.", metavar="LOW,HIGH"
    )
    factor: float = define_option(
        1.5, "How many ranges above the upper percentile.", value_type=float, minimum=0, maximum=1000
    )
    z_cutoff: float = define_option(3.5, "The modified z-score to exceed.", value_type=float, minimum=0, maximum=1000)
    edge_rule: Literal["paper", "weak-first"] = define_option("paper", "paper (Algorithm 2 as printed) or weak-first.")
    min_activity: int = define_option(1, "Report only nodes active in this many snapshots.", value_type=int, minimum=0)
    min_count: int = define_option(
        1, "A relevant attribute is had in at least this many snapshots.", value_type=int, minimum=0
    )
    keep_solo: bool = define_option(False, "Let one-member events feed a node's history.", value_type=bool)
    by_scope: Literal["whole", "each"] = define_option(
        "whole", "whole: classify once. each: classify every group alone."
    )
    shuffles: int | None = define_option(
        None,
        "Times to shuffle attributes among events. Default: 0; up to 3 to validate; 20 to exclude.",
        value_type=int,
        minimum=0,
    )
    exclude_chance: bool = define_option(
        False, "Exclude attributes that shuffling often makes relevant.", value_type=bool
    )
    history: bool = define_option(False, "Also write each node's attributes and roles over time.", value_type=bool)

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            low, high = self.percentile_bounds
            has_valid_percentiles = 0 <= low <= high <= 100
        except (TypeError, ValueError):
            has_valid_percentiles = False
        if not has_valid_percentiles:
            raise OptionError(
                f"--percentiles must be two ascending numbers from 0 to 100, not {quote_value(self.percentiles)}."
            )
        if self.by_scope == "each" and self.grouping.by is None:
            raise OptionError("--by-scope each requires --by, which names the column of groups.")

    @property
    def percentile_bounds(self) -> tuple[float, float]:
        """The lower and the upper percentile of the `iqr` rule."""
        low, high = map(float, parse_list(self.percentiles))
        return low, high


@dataclass(frozen=True, kw_only=True)
class TiesOptions(OptionGroup):
    """The parameters of RECAST's test against a null model."""

    heading = "Ties"

    randomness: SeedOptions = include_options(SeedOptions)

    p_rand: float | Literal["auto"] | None = define_option(
        None,
        "The share of null ties that may look social. Default: 0.001 for ties, auto for denoising.",
        value_type=float,
        minimum=0,
        maximum=1,
        allows_auto=True,
    )
    replicas: int | Literal["auto"] = define_option(
        "auto", "How many null networks to draw.", value_type=int, minimum=1, maximum=100_000, allows_auto=True
    )
    null: Literal["auto", "recast", "events", "two-mode"] = define_option(
        "auto", "recast (as published), events (for group data) or two-mode. auto chooses, and ignores mass events."
    )

    @property
    def resolved_p_rand(self) -> float:
        """The `p_rand` at which the table `ties` is classified: the explicit number, or else the published one."""
        return self.p_rand if isinstance(self.p_rand, float) else PUBLISHED_P_RAND

    def reject_auto_p_rand(self) -> None:
        """Raise `OptionError` for `p_rand="auto"`, which has a meaning only in a command that denoises."""
        if self.p_rand == "auto":
            raise OptionError("--p-rand auto calibrates denoising. For ties pass a number, for example 0.001.")


@dataclass(frozen=True, kw_only=True)
class DenoiseOptions(OptionGroup):
    """The choice of tie filter, and the parameters of the tests that filters use."""

    heading = "Denoising"

    randomness: SeedOptions = include_options(SeedOptions)
    significance: SignificanceOptions = include_options(SignificanceOptions)
    ties: TiesOptions = include_options(TiesOptions)

    filter: FilterName = define_option(
        "auto",
        f"Which ties to keep: {', '.join(get_args(FilterName))}. auto chooses on held-out snapshots, or is recast "
        "with --p-rand N.",
    )
    max_rounds: int | None = define_option(
        None, "Stop after this many rounds. Default: at convergence.", value_type=int, minimum=1
    )

    @property
    def resolved_filter(self) -> FilterName:
        """The value of `filter`, except that a numeric `p_rand` turns `auto` into `recast`."""
        return "recast" if self.filter == "auto" and isinstance(self.ties.p_rand, float) else self.filter

    @property
    def requires_calibration(self) -> bool:
        """Whether the filter or its `p_rand` is selected on held-out snapshots."""
        return self.filter in ("auto", "recast") and not isinstance(self.ties.p_rand, float)
