"""The computation of `expertise`: a pass over nodes, the significance test, and a pass over attributes."""

import math

import polars as pl

from tieframe.methods.expertise import parameters
from tieframe.methods.expertise.options import ExpertiseOptions
from tieframe.methods.expertise.outputs import ExpertiseMetadata
from tieframe.methods.expertise.passes import run_attribute_pass, run_node_pass
from tieframe.methods.expertise.tables import build_result_tables, build_summary_table
from tieframe.methods.shared import intermediate_keys
from tieframe.methods.shared.attributes.classification import compute_default_interaction_roles
from tieframe.methods.shared.attributes.sharding import AttributedEvents
from tieframe.methods.shared.attributes.significance import AttributeSignificanceTest
from tieframe.model.method_result import IntermediateTables, MethodResult
from tieframe.model.network import Network
from tieframe.runtime.progress import track_stage


def check_expertise_input(network: Network, options: ExpertiseOptions) -> str | None:
    """Return why `network` does not support expertise, or None if it does."""
    if not len(network.vocabulary):
        return "experts are found by attributes, and this input has none. Name a column with --text or --tags."
    return None


def compute_expertise(
    network: Network, options: ExpertiseOptions, upstream: IntermediateTables
) -> MethodResult[ExpertiseMetadata]:
    """Find the experts and transfers of `network`, with the roles and communities in `upstream` if there are any."""
    limits = network.limits
    credit = options.attribution.credit
    only_senders = credit == "sender" or (credit == "auto" and network.provenance.is_directed)
    events = AttributedEvents(network.ordered_log, network.singleton_events)
    test = AttributeSignificanceTest(network, events)

    remaining_weight = 1.0
    interactions = upstream.get_table(intermediate_keys.UNFILTERED_INTERACTION_ROLES)
    if interactions is None:
        with track_stage("classifying interactions", parameters.CLASSIFICATION_PROGRESS_WEIGHT):
            interactions = compute_default_interaction_roles(network, credit)
        remaining_weight -= parameters.CLASSIFICATION_PROGRESS_WEIGHT
    with track_stage("first contacts", parameters.NODE_PASS_PROGRESS_WEIGHT * remaining_weight):
        shards = run_node_pass(events, interactions, test, limits, only_senders=only_senders)
    with track_stage("experts", parameters.SIGNIFICANCE_PROGRESS_WEIGHT * remaining_weight):
        experts = test.find_significant_attributes(options.significance.alpha)
        shards.add_rows("experts", experts.select("node", "attribute", "since"))
    with track_stage("transfers", parameters.ATTRIBUTE_PASS_PROGRESS_WEIGHT * remaining_weight):
        pass_result = run_attribute_pass(shards, _build_time_bins(network), limits)

    node_communities = upstream.get_table(intermediate_keys.NODE_COMMUNITIES)
    communities = None if node_communities is None else node_communities.sort("node")["community"]
    summary = build_summary_table(network, pass_result)
    tables = build_result_tables(network, experts, pass_result, summary, communities)
    leading = summary.head(parameters.LEADING_ATTRIBUTE_COUNT).filter(pl.col("experts") + pl.col("transfers") > 0)
    metadata = ExpertiseMetadata(
        experts=experts["node"].n_unique(),
        returning=test.tested_node_count,
        expertises=experts.height,
        transfers=pass_result.transfers.row_count,
        only_senders=only_senders and any(chunk["sent"].any() for chunk in network.event_log),
        periods=len(test.period_starts),
        leading=leading["attribute"].to_list(),
        conversation_length=test.conversation_length,
    )
    return MethodResult(metadata, tables)


def _build_time_bins(network: Network) -> pl.DataFrame:
    """Return the one-row table `time_bins` of `sql/spread.sql`."""
    snapshot_count = network.timeline.snapshot_count
    bin_width = math.ceil(snapshot_count / parameters.MAX_SPREAD_BINS)
    return pl.DataFrame({"bin_width": [bin_width], "max_snapshot": [snapshot_count - 1]})
