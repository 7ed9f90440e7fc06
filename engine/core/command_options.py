"""The options that every command accepts, and the combination of all of a command's options."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from tieframe.core.errors import OptionError
from tieframe.core.options import FilePath, GroupT, Option, OptionGroup, OptionValues, define_option


@dataclass(frozen=True, kw_only=True)
class AnonymizationOptions(OptionGroup):
    """Whether results use pseudonyms, where their key is stored, and what is exempt."""

    heading = "Sharing"
    affects_results = False
    help_order = 1

    anonymize: bool = define_option(
        False, "Write results that name nobody: no ids, names or words of the input.", value_type=bool
    )
    key: FilePath | None = define_option(
        None,
        "With --anonymize, the CSV file of each pseudonym's original, outside the results directory. "
        "An existing one is reused and extended.",
        value_type=Path,
        metavar="FILE",
    )
    keep_tags: bool = define_option(False, "With --anonymize, show tags as they are.", value_type=bool)
    keep_groups: bool = define_option(
        False, "With --anonymize, show the names of the groups of --by and --truth.", value_type=bool
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.key, str | os.PathLike | None):
            raise OptionError(f"--key must be the path of a CSV file, not a {type(self.key).__name__}.")


@dataclass(frozen=True, kw_only=True)
class ResourceOptions(OptionGroup):
    """The cores, memory, cluster and scratch directory that a command may use."""

    heading = "Resources"
    affects_results = False
    help_order = 2

    threads: int | None = define_option(
        None, "How many cores to use. Default: all.", value_type=int, minimum=1, maximum=1024
    )
    memory_limit: str | int | None = define_option(
        None, "Spill to disk to stay near this much memory, such as 2GB.", metavar="SIZE"
    )
    scheduler: Any = define_option(
        None, "Run heavy work on this Dask cluster (in Python, also a client).", metavar="ADDRESS"
    )
    scratch: FilePath | None = define_option(
        None, "Where spill files go. A cluster must share it.", value_type=Path, metavar="DIR"
    )


GENERAL_OPTION_TYPES: tuple[type[OptionGroup], ...] = (AnonymizationOptions, ResourceOptions)
"""The groups that every command accepts."""


@dataclass(frozen=True)
class CommandOptions(OptionValues):
    """The validated options of one command: the general ones, and the groups of the methods that it can run."""

    groups: tuple[OptionGroup, ...] = ()
    anonymization: AnonymizationOptions = field(default_factory=AnonymizationOptions)
    resources: ResourceOptions = field(default_factory=ResourceOptions)

    @classmethod
    def from_mapping(cls, group_types: Sequence[type[OptionGroup]], values: Mapping[str, Any]) -> Self:
        """Build the general options and each of `group_types` from flat keywords."""
        groups = tuple(group_type.from_mapping(values) for group_type in group_types)
        return cls(groups, AnonymizationOptions.from_mapping(values), ResourceOptions.from_mapping(values))

    def select_group(self, group_type: type[GroupT]) -> GroupT:
        """Return the options of `group_type`. Those that the command does not accept have their defaults."""
        return group_type.from_mapping(self.to_dict())

    def replace_values(self, changes: Mapping[str, Any]) -> Self:
        """Return a copy in which the options named in `changes` have new values."""
        values = self.to_dict() | dict(changes)
        return replace(self, groups=tuple(group.from_mapping(values) for group in self.groups))

    def iter_values(self) -> Iterator[tuple[Option, Any]]:
        """Yield each option that can affect the results, once, with its value."""
        values = {option.name: (option, value) for group in self.groups for option, value in group.iter_values()}
        return iter(values.values())
