"""Pseudonyms for the nodes and groups in `--truth` and `--previous`."""

from functools import partial

import polars as pl

from tieframe.core.errors import OptionError
from tieframe.ingest.entities.encoding import cast_ids_to_string
from tieframe.methods.communities.ground_truth import load_ground_truth
from tieframe.methods.communities.options import CommunitiesOptions
from tieframe.methods.communities.outputs import CommunitiesTable
from tieframe.methods.communities.previous_results import PreviousResults, open_previous_results
from tieframe.model.anonymization import PseudonymizedOptions, Pseudonymizer, apply_pseudonyms
from tieframe.model.pseudonyms import PseudonymPrefix
from tieframe.results.catalog import TableCatalog


def pseudonymize_community_options(options: CommunitiesOptions, pseudonymizer: Pseudonymizer) -> PseudonymizedOptions:
    """Load the ground truth and the previous results, and return them as in-memory values under pseudonyms."""
    network = pseudonymizer.original_network
    node_pseudonyms = pseudonymizer.node_pseudonyms
    replacement = PseudonymizedOptions()
    if truth := load_ground_truth(network, options):
        keeps_groups = pseudonymizer.anonymization_options.keep_groups
        group_mapping = pseudonymizer.build_pseudonym_mapping(
            PseudonymPrefix.TRUTH_GROUP, truth.groups, keep_original=keeps_groups
        )
        present_nodes = pl.DataFrame(
            {
                "node": node_pseudonyms["pseudonym"].gather(truth.nodes),
                "group": apply_pseudonyms(truth.groups, group_mapping),
            }
        )
        # Nodes that the truth lists and the network lacks still count towards its coverage.
        absent_count = truth.listed_node_count - len(truth.nodes)
        absent_nodes = pl.select(node=pl.format("absent-{}", pl.int_range(absent_count)), group=pl.lit("-"))
        replacement.values.update(truth=pl.concat([present_nodes, absent_nodes]), truth_from=None)
        replacement.notes.extend(truth.warnings)
    if options.previous is not None:
        previous = open_previous_results(options.previous, network)
        if previous.header.anonymous:
            raise OptionError(
                "--previous is anonymous, and does not record which key its pseudonyms belong to. "
                "Pass previous results that were computed without --anonymize."
            )
        node_ids = cast_ids_to_string(PreviousResults.from_source(previous, network).node_ids)
        # `node_ids` includes the nodes that only the previous results have.
        node_mapping = pseudonymizer.build_pseudonym_mapping(PseudonymPrefix.NODE, node_ids)
        pseudonymize_chunk = partial(_pseudonymize_node_columns, node_mapping)
        # The summary has the names of the communities, which quote labels and text.
        table_names = [name for name in previous.tables if name != CommunitiesTable.COMMUNITY_SUMMARY]
        tables = {name: previous.parts(name).map_chunks(pseudonymize_chunk) for name in table_names}
        replacement.values["previous"] = TableCatalog(tables, previous.run, previous.limits, previous.executed_methods)
    return replacement


def _pseudonymize_node_columns(mapping: pl.DataFrame, chunk: pl.DataFrame) -> pl.DataFrame:
    """Replace the ids in any `node`, `source` and `target` columns by their pseudonyms in `mapping`."""
    node_columns = [name for name in ("node", "source", "target") if name in chunk]
    return chunk.with_columns(apply_pseudonyms(cast_ids_to_string(chunk[name]), mapping) for name in node_columns)
