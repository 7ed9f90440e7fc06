"""The computation of `roles`: the classification, its shares by group, and the shares under shuffled attributes."""

import logging
from dataclasses import replace

import polars as pl

from tieframe.methods.roles import parameters
from tieframe.methods.roles.outputs import RolesMetadata, RolesTable
from tieframe.methods.roles.tables import (
    build_event_table,
    build_group_table,
    build_history_tables,
    build_interaction_table,
    build_node_table,
)
from tieframe.methods.shared import intermediate_keys
from tieframe.methods.shared.attributes.classification import RoleClassification, classify_roles, filter_interactions
from tieframe.methods.shared.attributes.parameters import EXCLUSION_SHUFFLE_COUNT
from tieframe.methods.shared.attributes.permutation import (
    build_filtered_events,
    compute_null_relevance,
    iter_shuffled_events,
)
from tieframe.methods.shared.attributes.role_shares import RoleGrouping, compute_overall_shares
from tieframe.methods.shared.attributes.sharding import AttributedEvents
from tieframe.methods.shared.attributes.significance import AttributeSignificanceTest
from tieframe.methods.shared.options import RolesOptions
from tieframe.model.method_result import IntermediateTables, MethodResult, ResultTables
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable, SpillBuffer
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.progress import track_stage

logger = logging.getLogger(__name__)


def check_roles_input(network: Network, options: RolesOptions) -> str | None:
    """Return why `network` does not support roles, or None if it does. Raise if `--by` names no column."""
    if not len(network.vocabulary):
        return "roles need attributes, and this input has none. Name a column with --text or --tags."
    if options.grouping.by is not None:
        network.resolve_column(options.grouping.by, "--by")
    return None


def compute_roles(network: Network, options: RolesOptions, upstream: IntermediateTables) -> MethodResult[RolesMetadata]:
    """Classify the nodes and interactions of `network`, and build the tables of `RolesTable`."""
    limits = network.limits
    grouping = _build_grouping(network, options)
    shuffle_count = _resolve_shuffle_count(network, options)
    # Progress is measured in untested classifications.
    exclusion_cost = 1 + (options.shuffles or EXCLUSION_SHUFFLE_COUNT) if options.exclude_chance else 0
    unit_weight = 1 / (exclusion_cost + parameters.TESTED_CLASSIFICATION_COST + shuffle_count)

    null_relevance = None
    if options.exclude_chance:
        with track_stage("finding attributes to exclude", exclusion_cost * unit_weight):
            unfiltered_events = AttributedEvents.from_network(network, options)
            null_relevance = compute_null_relevance(
                network, options, classify_roles(unfiltered_events, options, limits)
            )
    events = build_filtered_events(network, options, null_relevance)

    with track_stage("classifying", parameters.TESTED_CLASSIFICATION_COST * unit_weight):
        with track_stage("", parameters.NODE_CLASSIFICATION_PROGRESS_WEIGHT):
            test = AttributeSignificanceTest(network, events)
            roles = classify_roles(events, options, limits, include_history=options.history, test=test)
        unfiltered_interactions = SpillBuffer(limits, roles.unfiltered_interactions)
        interactions = unfiltered_interactions
        if options.min_activity > 1:
            interactions = SpillBuffer(limits, filter_interactions(unfiltered_interactions, roles.nodes))
        roles = replace(roles, interactions=interactions, unfiltered_interactions=unfiltered_interactions)
        shares, group_roles = _compute_role_shares(events, roles, grouping, options, limits)

    shuffled_shares = []
    for shuffled_events in iter_shuffled_events(events, options.randomness.seed, shuffle_count):
        with track_stage("shuffling attributes", unit_weight):
            shuffled_shares.append(_compute_shuffled_shares(shuffled_events, grouping, options, limits))
    # The null literal makes the column null where there is no shuffle.
    shares = shares.with_columns(shuffled_share=pl.mean_horizontal(pl.lit(None, pl.Float64), *shuffled_shares))

    tables: ResultTables = {}
    if null_relevance is not None:
        tables[RolesTable.ATTRIBUTE_CHANCE] = null_relevance
    tables[RolesTable.NODE_ROLES] = ChunkedTable.from_lazy_factory(
        lambda: build_node_table(network, roles.nodes, roles.relevant_attributes)
    )
    tables[RolesTable.INTERACTION_ROLES] = interactions.map_chunks(
        lambda chunk: build_interaction_table(network, chunk)
    )
    tables[RolesTable.ROLE_SHARES] = shares
    tables[RolesTable.EVENTS] = build_event_table(network, events)
    if options.history:
        tables.update(build_history_tables(network, roles))
    if grouping and grouping.is_classified_separately:
        tables[RolesTable.GROUP_ROLES] = build_group_table(network, grouping, group_roles)

    metadata = RolesMetadata(
        excluded=[] if null_relevance is None else null_relevance.filter("excluded")["attribute"].to_list(),
        nodes_left_out=network.nodes.height - roles.nodes.height,
        interactions_left_out=network.counts["interactions"] - interactions.row_count,
        shuffles=shuffle_count,
        beyond_chance=int(roles.nodes["beyond_chance"].sum()),
        example=_select_example(network, roles),
    )
    intermediate_tables = _build_intermediate_tables(roles, null_relevance)
    return MethodResult(metadata, tables, intermediate_tables, _build_notes(network, options, metadata))


def _build_grouping(network: Network, options: RolesOptions) -> RoleGrouping | None:
    """Return the groups of `--by`, or None without that option."""
    if options.grouping.by is None:
        return None
    column = network.resolve_column(options.grouping.by, "--by")
    return RoleGrouping(network, column, is_classified_separately=options.by_scope == "each")


def _resolve_shuffle_count(network: Network, options: RolesOptions) -> int:
    """Return `--shuffles`, or else a default. The groups of `--by` can be small, and so always get several."""
    if options.shuffles is not None:
        return options.shuffles
    if network.nodes.height > parameters.SINGLE_SHUFFLE_NODE_THRESHOLD and options.grouping.by is None:
        logger.info("Shuffling attributes once, as the network has %d nodes", network.nodes.height)
        return 1
    return parameters.DEFAULT_SHUFFLE_COUNT


def _compute_role_shares(
    events: AttributedEvents,
    roles: RoleClassification,
    grouping: RoleGrouping | None,
    options: RolesOptions,
    limits: ResourceLimits,
) -> tuple[pl.DataFrame, RoleClassification]:
    """Return the shares of the whole network and of each group, and the classification behind the groups' shares."""
    overall_shares = compute_overall_shares(roles)
    if grouping is None:
        return overall_shares, roles
    group_roles = roles
    if grouping.is_classified_separately:
        group_roles = classify_roles(grouping.encode_member_keys(events), options, limits)
    return pl.concat([overall_shares, grouping.compute_shares(group_roles)]), group_roles


def _compute_shuffled_shares(
    shuffled_events: AttributedEvents, grouping: RoleGrouping | None, options: RolesOptions, limits: ResourceLimits
) -> pl.Series:
    """Classify one shuffle, and return its shares in the row order of `role_shares`."""
    roles = classify_roles(shuffled_events, options, limits)
    shares, _ = _compute_role_shares(shuffled_events, roles, grouping, options, limits)
    return shares["share"]


def _build_intermediate_tables(roles: RoleClassification, null_relevance: pl.DataFrame | None) -> IntermediateTables:
    """Return the tables that later methods read."""
    tables = IntermediateTables()
    tables[intermediate_keys.NODE_ROLES] = roles.nodes
    tables[intermediate_keys.RELEVANT_ATTRIBUTES] = roles.relevant_attributes
    tables[intermediate_keys.INTERACTION_ROLES] = roles.interactions
    tables[intermediate_keys.UNFILTERED_INTERACTION_ROLES] = roles.unfiltered_interactions
    if null_relevance is not None:
        tables[intermediate_keys.ATTRIBUTE_CHANCE] = null_relevance
    return tables


def _select_example(network: Network, roles: RoleClassification) -> tuple[int | str, str] | None:
    """Return the closure node with the highest count, preferring significant ones, and its most used attribute."""
    closures = roles.nodes.drop_nulls("beyond_chance")
    if closures.is_empty():
        return None
    node_ranks = network.node_rank.gather(closures["node"])
    node = closures.top_k(1, by=["beyond_chance", "max_uses", node_ranks])["node"].item()
    attribute = roles.relevant_attributes.filter(node=node)["attribute"][0]
    return network.nodes["node"][node], network.vocabulary[attribute]


def _build_notes(network: Network, options: RolesOptions, metadata: RolesMetadata) -> list[str]:
    """Return the remarks for the summary and `run.json`."""
    notes = []
    if metadata.nodes_left_out:
        notes.append(
            f"--min-activity {options.min_activity} leaves {metadata.nodes_left_out:,} nodes and "
            f"{metadata.interactions_left_out:,} interactions out of the roles. They still count in others' histories."
        )
    if network.counts["non_empty_snapshots"] == 1:
        notes.append("There is one snapshot, so no attribute can recur and every node is innocuous.")
    return notes
