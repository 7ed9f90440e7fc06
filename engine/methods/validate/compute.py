"""The steps of `validate`: network metrics, tests between roles and classes, and the sensitivity of both."""

from dataclasses import dataclass

import polars as pl

from tieframe.graphs.jobs import DetectionJob, run_detection_jobs
from tieframe.kernels.arrays import IntArray
from tieframe.methods.roles.outputs import RolesTable
from tieframe.methods.shared import intermediate_keys
from tieframe.methods.shared.attributes.classification import RoleClassification, classify_roles
from tieframe.methods.shared.attributes.permutation import build_filtered_events, compute_null_relevance
from tieframe.methods.shared.categories import CLASSES, ROLES
from tieframe.methods.validate.comparison import Hypothesis, MetricSample, compare_classes, evaluate_hypotheses
from tieframe.methods.validate.metrics import compute_node_metrics, compute_path_measures
from tieframe.methods.validate.options import ValidateOptions
from tieframe.methods.validate.outputs import NODE_METRICS, ValidateMetadata, ValidateTable
from tieframe.methods.validate.sensitivity import (
    BASELINE_VARIANT,
    compare_variant_classes,
    compare_variant_roles,
    evaluate_role_variant,
    evaluate_tie_variant,
    is_tie_variant_affordable,
    iter_rule_variants,
    list_adjacent_units,
    resample_variant_network,
    run_lifetime_tests,
)
from tieframe.model.meetings import ENDPOINT_COLUMNS, SORTED_ENDPOINTS
from tieframe.model.method_result import IntermediateTables, MethodResult, ResultTables
from tieframe.model.network import Network
from tieframe.runtime.progress import track_stage

_WEIGHTED_GRAPH_NAME = "weighted"
"""A subkey of the random stream of community detection, so changing it changes results."""

# Progress weights. Sensitivity has this fraction of the time,
_SENSITIVITY_WEIGHT = 0.35
# and these stages divide the remainder.
_PATHS_WEIGHT = 0.7
_OTHER_METRICS_WEIGHT = 0.2
_TESTS_WEIGHT = 0.1
# With --sensitivity, these divide the time of sensitivity.
_VARIANTS_WEIGHT = 0.15
_ATTRIBUTE_SHUFFLE_WEIGHT = 0.8


@dataclass(frozen=True)
class _NetworkMetrics:
    """The metrics of all nodes and ties, in codes."""

    nodes: pl.DataFrame
    """The result of `compute_node_metrics`."""
    ties: pl.DataFrame
    """One row per tie: `source`, `target`, `betweenness` and `class`."""
    has_estimates: bool

    def join_interaction_roles(self, roles: RoleClassification) -> pl.DataFrame:
        """Return one row per interaction: its `role`, and the columns of its tie."""
        interactions = roles.interactions.map_chunks(lambda chunk: chunk.select("role", **SORTED_ENDPOINTS)).collect()
        return interactions.join(self.ties, on=ENDPOINT_COLUMNS, maintain_order="left")

    def build_node_sample(self, roles: RoleClassification) -> MetricSample:
        """Return the metrics of the nodes in `roles`, in that order, with their role as the class."""
        nodes = self.nodes[roles.nodes["node"]].select(*NODE_METRICS, roles.nodes["role"].alias("class"))
        return MetricSample("node", ROLES, nodes, self.has_estimates)

    def build_role_samples(self, roles: RoleClassification) -> list[MetricSample]:
        """Return the samples of nodes and of interactions, with their role as the class."""
        interactions = self.join_interaction_roles(roles).select("betweenness", pl.col("role").alias("class"))
        return [self.build_node_sample(roles), MetricSample("interaction", ROLES, interactions, self.has_estimates)]

    def build_tie_sample(self) -> MetricSample:
        """Return the betweenness of the ties, with their RECAST class."""
        return MetricSample("tie", CLASSES, self.ties.drop(ENDPOINT_COLUMNS), self.has_estimates)


def compute_validation(
    network: Network, options: ValidateOptions, upstream: IntermediateTables
) -> MethodResult[ValidateMetadata]:
    """Compute the network metrics, and test them between tie classes and, if the input has attributes, roles."""
    graph = network.encoded_meetings.to_graph()
    roles = _load_roles(upstream)
    alpha = options.significance.alpha
    remaining_weight = 1 - _SENSITIVITY_WEIGHT

    with track_stage("shortest paths", _PATHS_WEIGHT * remaining_weight):
        path_measures = compute_path_measures(graph, options, network.limits)
    with track_stage("other metrics", _OTHER_METRICS_WEIGHT * remaining_weight):
        nodes = compute_node_metrics(graph, path_measures, _resolve_communities(network, options, upstream))
        ties = upstream[intermediate_keys.CLASSIFIED_TIES].select(
            *ENDPOINT_COLUMNS, pl.Series("betweenness", path_measures.tie_betweenness), "class"
        )
        metrics = _NetworkMetrics(nodes, ties, has_estimates=path_measures.source_count is not None)
    with track_stage("tests", _TESTS_WEIGHT * remaining_weight):
        role_samples = [] if roles is None else metrics.build_role_samples(roles)
        summary, tests = compare_classes([*role_samples, metrics.build_tie_sample()])

    tie_metrics = ties.with_columns(
        pl.Series("class", CLASSES).gather(ties["class"]),
        pl.Series("estimated", path_measures.is_estimated.take(graph.source)),
    )
    verdicts = evaluate_hypotheses(tests, alpha)
    tables: ResultTables = {
        ValidateTable.NODE_METRICS: network.decode_nodes(nodes),
        ValidateTable.TIE_METRICS: network.decode_pairs(tie_metrics),
        ValidateTable.METRIC_SUMMARY: summary,
        ValidateTable.TESTS: tests,
        ValidateTable.VERDICTS: verdicts,
    }
    with track_stage("sensitivity", _SENSITIVITY_WEIGHT):
        if roles is not None:
            tables[ValidateTable.ROLE_BY_CLASS] = _build_contingency_table(metrics.join_interaction_roles(roles))
            tables[ValidateTable.LIFETIME_TESTS] = run_lifetime_tests(network, roles, metrics.build_node_sample(roles))
        variant_tables, skipped_units = _compute_variant_tables(network, options, upstream, roles, metrics, verdicts)
    metadata = ValidateMetadata(metrics.has_estimates, path_measures.source_count, alpha, tuple(skipped_units))
    return MethodResult(metadata, tables | variant_tables)


def _load_roles(upstream: IntermediateTables) -> RoleClassification | None:
    """Return the classification of the method `roles`, without its history, or None if that method did not run."""
    if intermediate_keys.NODE_ROLES not in upstream:
        return None
    return RoleClassification(
        nodes=upstream[intermediate_keys.NODE_ROLES],
        relevant_attributes=upstream[intermediate_keys.RELEVANT_ATTRIBUTES],
        interactions=upstream[intermediate_keys.INTERACTION_ROLES],
        history={},
        unfiltered_interactions=upstream[intermediate_keys.UNFILTERED_INTERACTION_ROLES],
    )


def _resolve_communities(network: Network, options: ValidateOptions, upstream: IntermediateTables) -> IntArray:
    """Return each node's community from the method `communities` if it ran, and otherwise from one Leiden run."""
    if intermediate_keys.NODE_COMMUNITIES in upstream:
        return upstream[intermediate_keys.NODE_COMMUNITIES]["community"].to_numpy()
    graphs = {_WEIGHTED_GRAPH_NAME: network.encoded_meetings.to_graph(weighted=True)}
    [labels] = run_detection_jobs(graphs, [DetectionJob(_WEIGHTED_GRAPH_NAME)], options.randomness.seed, network.limits)
    return labels


def _compute_variant_tables(
    network: Network,
    options: ValidateOptions,
    upstream: IntermediateTables,
    roles: RoleClassification | None,
    metrics: _NetworkMetrics,
    verdicts: pl.DataFrame,
) -> tuple[ResultTables, list[str]]:
    """Classify any `roles` again with other settings, and the ties in the adjacent snapshot units.

    Returns:
        The tables, and the units in which the network is too large to classify its ties. The tables are
        `sensitivity`, and with `roles` and `--sensitivity` also `attribute_chance` and `verdicts_without_chance`,
        unless `--exclude-chance` has already excluded those attributes from `roles`.
    """
    tables: ResultTables = {}
    attribute_chance = upstream.get_table(intermediate_keys.ATTRIBUTE_CHANCE) if options.roles.exclude_chance else None
    role_shares: list[pl.DataFrame] = []
    class_shares = [compare_variant_classes(BASELINE_VARIANT, metrics.ties, metrics.ties)]
    units = list_adjacent_units(network)
    tie_units = [unit for unit in units if options.sensitivity or is_tie_variant_affordable(network, unit)]
    variant_weight = (_VARIANTS_WEIGHT if options.sensitivity and roles is not None else 1) / (1 + len(units))
    if roles is not None:
        with track_stage("outlier rule", variant_weight):
            role_shares.extend(iter_rule_variants(network, options.roles, roles, attribute_chance))
    skipped_units = list(units)
    for unit in tie_units if roles is None else units:
        with track_stage(f"by {unit}", variant_weight):
            resampled_network = resample_variant_network(network, unit)
            if resampled_network is None:
                continue
            name = f"by {resampled_network.timeline.name}"
            if roles is not None:
                role_shares.append(
                    evaluate_role_variant(name, resampled_network, options.roles, roles, attribute_chance)
                )
            if unit in tie_units:
                skipped_units.remove(unit)
                class_shares.append(evaluate_tie_variant(name, resampled_network, options.ties, metrics.ties))
    if roles is not None and options.sensitivity and attribute_chance is None:
        with track_stage("", _ATTRIBUTE_SHUFFLE_WEIGHT):
            attribute_chance = compute_null_relevance(network, options.roles, roles)
        events = build_filtered_events(network, options.roles, attribute_chance)
        variant_roles = classify_roles(events, options.roles, network.limits)
        role_shares.append(compare_variant_roles("without chance attributes", variant_roles, roles))
        _, variant_tests = compare_classes(metrics.build_role_samples(variant_roles))
        variant_verdicts = evaluate_hypotheses(variant_tests, options.significance.alpha)
        tables[RolesTable.ATTRIBUTE_CHANCE] = attribute_chance
        tables[ValidateTable.VERDICTS_WITHOUT_CHANCE] = _join_verdicts(verdicts, variant_verdicts)
    tables[ValidateTable.SENSITIVITY] = pl.concat([*role_shares, *class_shares])
    return tables, skipped_units


def _build_contingency_table(interactions: pl.DataFrame) -> pl.DataFrame:
    """Return one row per `role` and tie `class`, including empty cells: its `count` and its `share_of_role`."""
    counts = {
        (role_code, class_code): count
        for role_code, class_code, count in interactions.group_by("role", "class").len().rows()
    }
    cells = [
        (role, class_name, counts.get((role_code, class_code), 0))
        for role_code, role in enumerate(ROLES)
        for class_code, class_name in enumerate(CLASSES)
    ]
    table = pl.DataFrame(cells, schema=["role", "class", "count"], orient="row")
    return table.with_columns(share_of_role=pl.col("count") / pl.col("count").sum().over("role").replace(0, None))


def _join_verdicts(before: pl.DataFrame, after: pl.DataFrame) -> pl.DataFrame:
    """Return one row per hypothesis in both tables: `verdict` and `effect`, and the same with the suffix `_after`."""
    keys = Hypothesis._fields
    return before.select(*keys, "verdict", "effect", "estimated").join(
        after.select(*keys, "verdict", "effect"), on=keys, suffix="_after", maintain_order="left"
    )
