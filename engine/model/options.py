"""The options that control how an input is read and converted to a network."""

import io
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from typing import Any, Literal, TypeAlias

from tieframe.core.command_options import AnonymizationOptions, ResourceOptions
from tieframe.core.errors import OptionError, quote_value
from tieframe.core.options import FilePath, NameList, OptionGroup, define_column_option, define_option, include_options

TimeValue: TypeAlias = str | float | date


@dataclass(frozen=True, kw_only=True)
class TimeRangeOptions(OptionGroup):
    """The inclusive bounds of the events to keep."""

    heading = "Input"

    since: TimeValue | None = define_option(None, "Exclude events before this time.", metavar="TIME")
    until: TimeValue | None = define_option(
        None, "Exclude events after this time, day, month, quarter (2001-Q4) or year.", metavar="TIME"
    )


@dataclass(frozen=True, kw_only=True)
class ReadOptions(OptionGroup):
    """The options of `tf.read`."""

    heading = "Input"

    time_range: TimeRangeOptions = include_options(TimeRangeOptions)
    anonymization: AnonymizationOptions = include_options(AnonymizationOptions)
    resources: ResourceOptions = include_options(ResourceOptions)

    format: str | None = define_option(None, "The input's format, if it is not detected automatically.", metavar="NAME")
    source: str | None = define_column_option(
        "The node that starts the interaction. With --target, one interaction per row."
    )
    target: NameList | None = define_option(
        None, "The other endpoint, a list of recipients, or several columns of them.", metavar="COL[,COL]"
    )
    time: str | None = define_column_option(
        "The time of the event: a date, a year, Unix time or seconds from the start, or its parts, as in date,hour. "
        "file or sheet makes each of those a wave."
    )
    members: NameList | None = define_option(
        None,
        "One group event per row: a list column, text split at --list-sep, or several columns.",
        metavar="COL[,COL]",
    )
    list_sep: str | None = define_option(None, "The separator of members, recipients and tags. Default: ; or |.")
    event: str | None = define_column_option("With --node: one member of an event per row.")
    node: str | None = define_column_option("The member (with --event) or the visitor (with --place).")
    place: str | None = define_column_option(
        "With --node: a place, thread or file. One stay per row, or with --time one visit."
    )
    start: str | None = define_column_option("The start time of a stay or of a pair's span.")
    end: str | None = define_column_option("The end time of a stay or span.")
    duration: str | None = define_column_option("The duration of a stay or span, instead of --end.")
    within: str | float | timedelta | None = define_option(
        None,
        "Visits to a place interact if at most this far apart, for example '1 hour'. Default: in one snapshot.",
        metavar="TIME",
    )
    weight: str | None = define_column_option(
        "The weight of an interaction. Default: a column of weights or counts. none ignores it."
    )
    decimal: Literal["auto", "point", "comma"] = define_option(
        "auto", "The decimal separator of weights, if they do not show whether 1.200 is 1.2 or 1200."
    )
    directed: Literal["auto", "yes", "no"] = define_option(
        "auto", "Whether the order of source and target is meaningful."
    )
    direction: str | None = define_column_option("Says who acts in each row, for example with in and out.")
    incoming: NameList | None = define_option(
        None, "The values of --direction which mean that the target acts on the source.", metavar="A,B"
    )
    bipartite: bool = define_option(
        False, "Source and target are different kinds of node, such as users and items.", value_type=bool
    )
    min_overlap: str | float | timedelta | None = define_option(
        None, "The minimum overlap of two stays, for example '5 minutes'.", metavar="TIME"
    )
    columns: NameList | None = define_option(
        None, "Names for the leading columns of a file without a header.", metavar="A,B,C"
    )
    ignore_columns: NameList | None = define_option(
        None, "Columns that get no role, whatever their names and values.", metavar="A,B"
    )
    text: str | None = define_column_option("Attributes from this column's words, stemmed and without stop words.")
    tags: str | None = define_column_option("Attributes from this column's labels, not split into words.")
    language: str = define_option("english", "The language of stems and stop words, or none.")
    stop_words: FilePath | NameList | None = define_option(
        None,
        "Additional stop words: a file, or a comma-separated list. none keeps every word.",
        value_type=Path,
        metavar="WORDS",
    )
    snapshot: str = define_option(
        "auto", "minute, hour, day, week, month, quarter, year, or a length such as '15 minutes'."
    )
    timezone: str | None = define_option(None, "The time zone of snapshots and of times without one. Default: UTC.")
    time_unit: str | None = define_option(None, "The unit of numeric times: s, ms, us, ns, day, year, spreadsheet...")
    time_format: str | None = define_option(
        None, "The format of times, for example %d/%m/%Y, or day-first or month-first."
    )
    where: str | None = define_option(None, "Keep the rows that satisfy this SQL condition.", metavar="SQL")
    query: str | None = define_option(None, "Read this query's result. Input files are tables, by name.", metavar="SQL")
    table: str | None = define_option(None, "The table of a DuckDB file, or the sheet of a workbook.", metavar="NAME")
    aliases: Any = define_option(
        None, "Rows of alias and node: merges one person's ids.", value_type=Path, metavar="FILE"
    )
    nodes: Any = define_option(
        None, "Rows of node, label and more: added to the results.", value_type=Path, metavar="FILE"
    )
    names: Literal["merge", "exact"] = define_option(
        "merge", "exact keeps every spelling of a name or an address separate, and keeps placeholders and bots."
    )
    exclude: Any = define_option(
        None, "Nodes to exclude: a file, or a comma-separated list.", value_type=Path, metavar="FILE"
    )
    keep: Any = define_option(
        None, "The only nodes to keep: a file, or a comma-separated list.", value_type=Path, metavar="FILE"
    )
    keep_repeats: bool = define_option(
        False,
        "Keep duplicate, deleted and withdrawn papers and mirrored rows, and do not merge a person's adjacent stays.",
        value_type=bool,
    )
    max_members: int | None = define_option(
        None, "Exclude events and groups of simultaneous stays with more members than this.", value_type=int, minimum=2
    )
    separator: str | None = define_option(None, "The character between columns, if it is not detected automatically.")
    encoding: str | None = define_option(None, "The text encoding, if the detected one is wrong.")

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            io.TextIOWrapper(io.BytesIO(), "utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError, ValueError) as error:
            raise OptionError(
                f"--encoding {quote_value(self.encoding)} is unknown. "
                "Expected a text encoding, for example utf-8 or cp1252."
            ) from error

    def to_auxiliary_table_options(self) -> "ReadOptions":
        """Return the options for reading an auxiliary file such as --aliases, which inherits only the encoding."""
        return ReadOptions(encoding=self.encoding)


@dataclass(frozen=True, kw_only=True)
class ResampleOptions(OptionGroup):
    """The options of `tf.cut`."""

    heading = "Input"

    time_range: TimeRangeOptions = include_options(TimeRangeOptions)
    anonymization: AnonymizationOptions = include_options(AnonymizationOptions)
    resources: ResourceOptions = include_options(ResourceOptions)

    snapshot: str | None = define_option(None, "The new unit, as for tf.read. Default: the network's own.")
