"""The options of `expertise`."""

from dataclasses import dataclass

from tieframe.core.options import OptionGroup, include_options
from tieframe.methods.shared.options import (
    CreditOptions,
    SeedOptions,
    SignificanceOptions,
)


@dataclass(frozen=True, kw_only=True)
class ExpertiseOptions(OptionGroup):
    """The options of the expertise test."""

    randomness: SeedOptions = include_options(SeedOptions)
    significance: SignificanceOptions = include_options(SignificanceOptions)
    attribution: CreditOptions = include_options(CreditOptions)
