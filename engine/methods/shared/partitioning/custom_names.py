"""The names that `--community-names` gives to communities, and the rule that no two communities share a name."""

from collections.abc import Mapping

import polars as pl

from tieframe.core.errors import InputError
from tieframe.ingest.batch import ReadContext
from tieframe.ingest.community_name_table import read_community_name_table
from tieframe.methods.shared.options import PartitionOptions
from tieframe.model.network import Network


def load_custom_names(network: Network, options: PartitionOptions) -> dict[int, str]:
    """Return the names of `--community-names` by community number, or none if the option is not set."""
    if options.community_names is None:
        return {}
    return read_community_name_table(options.community_names, ReadContext(network.provenance.options, network.limits))


def check_custom_names(custom_names: Mapping[int, str], last_community: int) -> None:
    """Raise `InputError` if `custom_names` has a number above `last_community`.

    A lower number may be that of a community that has ended since `--previous`, so one file serves a series of runs.
    """
    unknown_community = min((number for number in custom_names if number > last_community), default=None)
    if unknown_community is not None:
        raise InputError(
            f"--community-names lists community {unknown_community}, but the numbers of these results end at "
            f"{last_community}. Remove the row, or use the input and options from which the numbers were taken."
        )


def assign_names(table: pl.DataFrame, fixed_names: Mapping[int, str]) -> pl.DataFrame:
    """Return `table` with a distinct `name` for each `community`.

    A community in `fixed_names` gets that name. Any other keeps its own, followed by the lowest free number from 2 if
    it is among `fixed_names`, or is that of an earlier row. Case does not distinguish names.

    >>> table = pl.DataFrame({"community": [0, 1, 2], "name": ["Sales", "Legal", "Legal"]})
    >>> assign_names(table, {2: "sales"})["name"].to_list()
    ['Sales 2', 'Legal', 'sales']
    """
    used_names = {name.casefold() for name in fixed_names.values()}
    last_numbers: dict[str, int] = {}
    names = []
    for community, base_name in table.select("community", "name").iter_rows():
        name = fixed_names.get(community, base_name)
        while community not in fixed_names and name.casefold() in used_names:
            last_numbers[base_name] = last_numbers.get(base_name, 1) + 1
            name = f"{base_name} {last_numbers[base_name]}"
        used_names.add(name.casefold())
        names.append(name)
    return table.with_columns(name=pl.Series(names, dtype=pl.String))
