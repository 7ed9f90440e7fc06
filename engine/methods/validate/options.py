"""The options of `validate`."""

from dataclasses import dataclass

from tieframe.core.options import OptionGroup, define_option, include_options
from tieframe.methods.shared.options import (
    PathOptions,
    RolesOptions,
    SeedOptions,
    SignificanceOptions,
    TiesOptions,
)


@dataclass(frozen=True, kw_only=True)
class ValidateOptions(OptionGroup):
    """The options of the network metrics and their tests."""

    heading = "Validation"

    randomness: SeedOptions = include_options(SeedOptions)
    significance: SignificanceOptions = include_options(SignificanceOptions)
    roles: RolesOptions = include_options(RolesOptions)
    ties: TiesOptions = include_options(TiesOptions)
    paths: PathOptions = include_options(PathOptions)

    sensitivity: bool = define_option(
        False, "Also exclude chance attributes and compare, and reclassify ties in large networks.", value_type=bool
    )
