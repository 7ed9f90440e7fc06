"""The inferences on times that require all rows of all files: their kind, and the order of day and month."""

from collections.abc import Iterable

from tieframe.core.errors import InputError
from tieframe.ingest.inference.timestamps import DATE_ORDERS, TimestampParser, format_invalid_date
from tieframe.model.input_schema import TimeSchema
from tieframe.model.timeline import TimeKind


def is_month_first_order(parser: TimestampParser, all_parsers: Iterable[TimestampParser]) -> bool:
    """Return whether a file's dates are month first, from its unambiguous dates or else from those of `all_parsers`.

    Raises:
        InputError: The file has dates in both orders, or has ambiguous dates and the evidence is absent or conflicting.
    """
    evidence = parser.unambiguous_dates
    if len(evidence) == len(DATE_ORDERS):
        minority_order, majority_order = sorted(evidence, key=lambda order: evidence[order][0])
        _, example = evidence[minority_order]
        raise InputError(format_invalid_date(example, majority_order))
    orders = set(evidence) or {order for file_parser in all_parsers for order in file_parser.unambiguous_dates}
    if len(orders) != 1 and parser.ambiguous_example:
        raise InputError(
            f"{parser.ambiguous_example} is ambiguous, and no row determines the order of day and month. "
            "Pass --time-format day-first or month-first."
        )
    return orders == {"month_first"}


def infer_time_kind(parsers: dict[str, TimestampParser]) -> TimeKind:
    """Return the time kind common to `parsers`, which are keyed by file name. Years with calendar times give "year".

    Raises:
        InputError: The files have any other combination of kinds.
    """
    file_by_kind = {parser.kind: file_name for file_name, parser in parsers.items() if parser.kind}
    if len(file_by_kind) > 1 and set(file_by_kind) != {"year", "calendar"}:
        first_file, second_file = list(file_by_kind.values())[:2]
        raise InputError(
            f"{first_file} and {second_file} have incompatible time scales. Read them separately, or pass --time-unit."
        )
    return "year" if "year" in file_by_kind else next(iter(file_by_kind), "calendar")


def infer_time_schemas(parsers: dict[str, TimestampParser]) -> dict[str, TimeSchema]:
    """Return how each file's times are written, by file name, once all rows have been parsed."""
    return {
        file_name: TimeSchema(
            parser.kind,
            parser.unit,
            parser.text_format,
            is_month_first_order(parser, parsers.values()),
            parser.clock_format,
            parser.period,
        )
        for file_name, parser in parsers.items()
    }
