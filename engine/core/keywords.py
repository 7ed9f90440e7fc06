"""A decorator that exposes option groups as the keyword parameters of a public function."""

import inspect
import textwrap
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from tieframe.core.errors import OptionError, quote_value, suggest_names
from tieframe.core.options import Option, OptionGroup, list_options

ResultT = TypeVar("ResultT")

_DOCSTRING_WIDTH = 116


def with_keywords(
    group_types: Sequence[type[OptionGroup]], read_options_type: type[OptionGroup]
) -> Callable[[Callable[[Any, dict[str, Any]], ResultT]], Callable[..., ResultT]]:
    """Return a decorator that turns `function(data, keywords)` into `function(data, **keywords)`.

    The new function rejects unknown keywords. Its signature and docstring list the options, for `help` and notebooks.

    Args:
        group_types: The groups whose options the function accepts.
        read_options_type: The options of `tf.read`. If one is misplaced, the error says where it belongs.
    """
    options = list_options(group_types)
    option_names = {option.name for option in options}

    def decorate_function(function: Callable[[Any, dict[str, Any]], ResultT]) -> Callable[..., ResultT]:
        signature = inspect.signature(function)
        data_parameter = next(iter(signature.parameters.values()))

        def call_with_keywords(data: Any = None, /, **keywords: Any) -> ResultT:
            data = keywords.pop(data_parameter.name, data)
            if unknown_names := keywords.keys() - option_names:
                name = min(unknown_names)
                if name in read_options_type.get_option_names():
                    raise OptionError(f"{name} is an input option. Pass it to tf.read.")
                raise OptionError(f"there is no option {quote_value(name)} here.{suggest_names(name, option_names)}")
            return function(data, keywords)

        parameters = [data_parameter, *map(_build_keyword_parameter, options)]
        call_with_keywords.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        docstring = inspect.cleandoc(function.__doc__ or "")
        call_with_keywords.__doc__ = "\n".join([docstring, "", "Keywords:", *map(_format_keyword_help, options)])
        call_with_keywords.__module__ = function.__module__
        call_with_keywords.__name__ = call_with_keywords.__qualname__ = function.__name__
        return call_with_keywords

    return decorate_function


def _build_keyword_parameter(option: Option) -> inspect.Parameter:
    """Return the keyword-only parameter that stands for `option` in a signature."""
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=option.default, annotation=option.annotation
    )


def _format_keyword_help(option: Option) -> str:
    """Return the indented and wrapped docstring entry of `option`."""
    entry = f"{option.name}: {option.help_text}"
    return textwrap.fill(entry, _DOCSTRING_WIDTH, initial_indent=" " * 4, subsequent_indent=" " * 8)
