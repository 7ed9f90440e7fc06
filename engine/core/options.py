"""Declaration, validation and composition of options.

An option is declared once, as a field of an `OptionGroup`. Its flag, Python keyword, validation and help text all
derive from that field. A group reuses another by holding it in a field, and users see one flat list of options.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import Field, dataclass, field, fields
from datetime import timedelta
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, TypeAlias, TypeVar, get_args, get_origin

from tieframe.core.errors import OptionError, quote_value
from tieframe.core.paths import is_utf8

T = TypeVar("T")
GroupT = TypeVar("GroupT", bound="OptionGroup")
FilePath: TypeAlias = str | os.PathLike[str]
NameList: TypeAlias = str | list[str] | tuple[str, ...] | set[str]
"""A collection in Python, and comma-separated text on the command line."""

_BOOLEAN_STRINGS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
_MAX_NUMBER = 2**62
"""The upper bound of an option that declares none. It keeps integers within 64 bits."""


@dataclass(frozen=True)
class OptionRules:
    """The help text and the constraints of one option. See `define_option`."""

    help_text: str
    value_type: type
    metavar: str | None
    minimum: float | None
    maximum: float | None
    allows_auto: bool


@dataclass(frozen=True)
class Option:
    """One declared option."""

    name: str
    annotation: Any
    default: Any
    rules: OptionRules
    group_type: type["OptionGroup"]
    """The group that declares it."""

    @property
    def help_text(self) -> str:
        """The declared help text, followed by any default value."""
        if self.default is None or self.rules.value_type is bool:
            return self.rules.help_text
        return f"{self.rules.help_text} Default: {self.default}."

    def parse_value(self, value: Any) -> Any:
        """Return `value` converted to the option's type. None selects the default.

        Raises:
            OptionError: If `value` has the wrong type or violates the option's constraints.
        """
        if value is None:
            return self.default
        if self.rules.allows_auto and isinstance(value, str) and value == "auto":
            return value
        if self.rules.value_type is bool:
            return self._parse_boolean(value)
        flag = format_flag(self.name)
        if self.rules.value_type is str and isinstance(value, str) and not is_utf8(value):
            raise OptionError(f"{flag} is not valid UTF-8 text. Check the terminal's encoding.")
        if get_origin(self.annotation) is Literal and value not in get_args(self.annotation):
            choices = ", ".join(get_args(self.annotation))
            raise OptionError(f"{flag} must be one of {choices}, not {quote_value(value)}.")
        return value if self.rules.minimum is None else self._parse_number(value)

    def _parse_boolean(self, value: Any) -> bool:
        """Convert a bool, or a word such as "yes" or "off", to a bool."""
        word = str(value).strip().lower()
        if word not in _BOOLEAN_STRINGS:
            raise OptionError(f"{self.name} must be True or False, not {quote_value(value)}.")
        return _BOOLEAN_STRINGS[word]

    def _parse_number(self, value: Any) -> Any:
        """Convert `value` to the option's numeric type, and check that it is within bounds and not truncated."""
        rules = self.rules
        maximum = _MAX_NUMBER if rules.maximum is None else rules.maximum
        try:
            number = rules.value_type(value)
            is_exact = rules.value_type is float or number == float(value)
            if is_exact and rules.minimum <= number <= maximum:
                return number
        except (TypeError, ValueError, OverflowError):
            pass
        expected = "a whole number" if rules.value_type is int else "a number"
        if rules.allows_auto:
            expected = f"auto or {expected}"
        bounds = f"of at least {rules.minimum}" if rules.maximum is None else f"from {rules.minimum} to {maximum}"
        raise OptionError(f"{format_flag(self.name)} must be {expected} {bounds}, not {quote_value(value)}.")

    def serialize_value(self, value: Any) -> Any:
        """Return `value` as `run.json` stores it: a path without local directories, and a table by its type name."""
        is_path_option = self.rules.value_type is Path
        if is_path_option and isinstance(value, str | os.PathLike) and "://" not in str(value):
            path = Path(value)
            if path.is_relative_to(Path.cwd()):
                path = path.relative_to(Path.cwd())
            return path.name if path.is_absolute() else path.as_posix()
        if isinstance(value, timedelta):
            return f"{value.total_seconds():f} seconds"
        if isinstance(value, set):
            return sorted(map(str, value))
        if isinstance(value, list | tuple):
            return [str(item) for item in value]
        if value is None or isinstance(value, str | int | float):
            return value
        return f"<{type(value).__name__}>" if is_path_option else str(value)


def define_option(
    default: T,
    help_text: str,
    *,
    value_type: type = str,
    metavar: str | None = None,
    minimum: float | None = None,
    maximum: float | None = None,
    allows_auto: bool = False,
) -> T:
    """Declare an option as a field of an `OptionGroup`.

    Args:
        default: The value when the user passes nothing, or None.
        help_text: Shown by `--help` and `help()`.
        value_type: `str`, `int`, `float`, `bool` for a switch, or `Path` for a value that may name an input file.
        metavar: The placeholder for the value in `--help`.
        minimum: The inclusive lower bound. A numeric option must have one.
        maximum: The inclusive upper bound.
        allows_auto: Whether a numeric option also accepts "auto".
    """
    rules = OptionRules(help_text, value_type, metavar, minimum, maximum, allows_auto)
    return field(default=default, metadata={"rules": rules})


def define_column_option(help_text: str) -> Any:
    """Declare an option whose value is the name of an input column."""
    return define_option(None, help_text, metavar="COL")


def include_options(group_type: type[GroupT]) -> GroupT:
    """Declare a field that holds another group, whose options then count as those of the enclosing group."""
    return field(default_factory=group_type, metadata={"group_type": group_type})


def format_flag(option_name: str) -> str:
    """Return the command-line flag of an option, for example `--p-rand` for `p_rand`."""
    return "--" + option_name.replace("_", "-")


def parse_list(value: Any) -> list[str]:
    """Return the stripped items of a `NameList` value. None gives an empty list."""
    items = value.split(",") if isinstance(value, str) else value or []
    return [str(item).strip() for item in items]


class OptionValues(ABC):
    """Validated values of some options, and their flat representations."""

    @abstractmethod
    def iter_values(self) -> Iterator[tuple[Option, Any]]:
        """Yield each option that can affect the results, with its value."""

    def to_dict(self) -> dict[str, Any]:
        """Return the values that can affect the results, as flat keywords."""
        return {option.name: value for option, value in self.iter_values()}

    def to_manifest_dict(self) -> dict[str, Any]:
        """Return the values of `to_dict` as `run.json` stores them."""
        return {option.name: option.serialize_value(value) for option, value in self.iter_values()}

    def get_path_values(self) -> list[Any]:
        """Return the values that may name an input file."""
        return [value for option, value in self.iter_values() if option.rules.value_type is Path]


@dataclass(frozen=True, kw_only=True)
class OptionGroup(OptionValues):
    """Base class of a set of related options. Values are validated on construction."""

    heading: ClassVar[str] = ""
    """The heading in `--help` of the options that this class declares itself."""
    affects_results: ClassVar[bool] = True
    """False if the options never change a computed value, and so are not recorded or passed on to later calls."""
    help_order: ClassVar[int] = 0
    """Groups with a higher value, which most commands share, come later in `--help`."""

    def __post_init__(self) -> None:
        """Convert and validate the value of each option that this class declares."""
        for declared_field in fields(self):
            if "rules" in declared_field.metadata:
                value = self._build_option(declared_field).parse_value(getattr(self, declared_field.name))
                object.__setattr__(self, declared_field.name, value)

    @classmethod
    def _build_option(cls, declared_field: Field[Any]) -> Option:
        """Describe a field that `define_option` declared."""
        rules = declared_field.metadata["rules"]
        return Option(declared_field.name, declared_field.type, declared_field.default, rules, cls)

    @classmethod
    def iter_options(cls) -> Iterator[Option]:
        """Yield the options of this group and of its included groups. One that is included twice is repeated."""
        for declared_field in fields(cls):
            if "rules" in declared_field.metadata:
                yield cls._build_option(declared_field)
            else:
                yield from declared_field.metadata["group_type"].iter_options()

    @classmethod
    def get_option_names(cls) -> set[str]:
        """Return the keywords that `from_mapping` reads."""
        return {option.name for option in cls.iter_options()}

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Build the group and its included groups from flat keywords, ignoring those of other groups."""
        arguments = {}
        for declared_field in fields(cls):
            if "group_type" in declared_field.metadata:
                arguments[declared_field.name] = declared_field.metadata["group_type"].from_mapping(values)
            elif declared_field.name in values:
                arguments[declared_field.name] = values[declared_field.name]
        return cls(**arguments)

    def iter_values(self) -> Iterator[tuple[Option, Any]]:
        """Yield each option that can affect the results, with its value."""
        for declared_field in fields(self):
            value = getattr(self, declared_field.name)
            if "group_type" in declared_field.metadata:
                yield from value.iter_values()
            elif self.affects_results:
                yield self._build_option(declared_field), value


def list_options(group_types: Iterable[type[OptionGroup]]) -> list[Option]:
    """Return the distinct options of `group_types`, in the order of `--help`."""
    options = {option.name: option for group_type in group_types for option in group_type.iter_options()}
    return sorted(options.values(), key=lambda option: option.group_type.help_order)
