"""Reading of --community-names."""

from typing import Any

import polars as pl

from tieframe.core.errors import InputError, quote_value
from tieframe.ingest.batch import ReadContext
from tieframe.ingest.entities.encoding import cast_ids_to_string
from tieframe.ingest.side_inputs import convert_dict
from tieframe.ingest.side_outputs import SideOutputCollector
from tieframe.ingest.sources import read_full_table
from tieframe.model.column_mapping import find_column_by_aliases

_OPTION = "--community-names"
_NUMBER_HEADERS = ("community", "number", "group", "id")
_NAME_HEADERS = ("name", "communityname", "label")


def read_community_name_table(data: Any, context: ReadContext) -> dict[int, str]:
    """Read a path, table or dict as names by community number.

    The columns are `community` and `name`, or else the only two. A row without a name is skipped.

    Raises:
        InputError: A column is missing, a community is not a number or has two names, or two have the same name.
    """
    headers = (*_NUMBER_HEADERS, *_NAME_HEADERS)
    table = read_full_table(convert_dict(data, "community", "name"), context, SideOutputCollector(), headers)
    number_column = find_column_by_aliases(table.columns, _NUMBER_HEADERS)
    name_column = find_column_by_aliases(table.columns, _NAME_HEADERS)
    if number_column is None or name_column is None:
        if table.width != 2:
            raise InputError(f"{_OPTION} needs the columns community and name, as community_summary has them.")
        number_column, name_column = table.columns
    names: dict[int, str] = {}
    communities_by_name: dict[str, int] = {}
    for number, text in zip(cast_ids_to_string(table[number_column]), table[name_column].cast(pl.String), strict=True):
        name = " ".join((text or "").split())
        if not name:
            continue
        if number is None or not number.strip().isdecimal():
            raise InputError(
                f"{_OPTION}: community {quote_value(number or '')} of the name {quote_value(name)} is not a number. "
                "Use the numbers in the column community of community_summary."
            )
        community = int(number)
        if names.setdefault(community, name) != name:
            raise InputError(
                f"{_OPTION}: community {community} is named both {quote_value(names[community])} and "
                f"{quote_value(name)}. Remove one of the rows."
            )
        other_community = communities_by_name.setdefault(name.casefold(), community)
        if other_community != community:
            raise InputError(
                f"{_OPTION}: communities {other_community} and {community} are both named {quote_value(name)}. "
                "Give each a name of its own."
            )
    return names
