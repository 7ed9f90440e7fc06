"""Conversion of option groups to Typer parameters, so that no option is declared twice."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from tieframe.core.options import Option, OptionGroup, format_flag, list_options

CommandT = TypeVar("CommandT", bound=Callable[..., None])


def with_options(*group_types: type[OptionGroup]) -> Callable[[CommandT], CommandT]:
    """Return a decorator that replaces `**options` in a command's signature by the options of `group_types`.

    An option that the user omits arrives as None, or as False if it is a switch.
    """

    def decorate_command(command: CommandT) -> CommandT:
        declared_parameters = inspect.signature(command).parameters.values()
        parameters = [parameter for parameter in declared_parameters if parameter.kind is not parameter.VAR_KEYWORD]
        parameters += map(_build_parameter, list_options(group_types))
        command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return command

    return decorate_command


def _build_parameter(option: Option) -> inspect.Parameter:
    """Return the Typer parameter of `option`. Values stay text here, as the option's group validates them."""
    rules = option.rules
    is_switch = rules.value_type is bool
    metavar = rules.metavar or ("N" if rules.value_type in (int, float) else "NAME")
    typer_option = typer.Option(
        format_flag(option.name),
        help=option.help_text,
        metavar=None if is_switch else metavar,
        rich_help_panel=option.group_type.heading,
        show_default=False,
    )
    annotation: Any = Annotated[bool, typer_option] if is_switch else Annotated[str | None, typer_option]
    default = False if is_switch else None
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)
