"""The sensitivity of roles and tie classes to the snapshot unit, and of roles to lifetimes and the outlier rule."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from tieframe.core.errors import TieframeError
from tieframe.ingest.resample import resample_network
from tieframe.methods.shared.attributes.classification import RoleClassification, classify_roles
from tieframe.methods.shared.attributes.permutation import build_filtered_events
from tieframe.methods.shared.attributes.role_shares import compute_overall_shares
from tieframe.methods.shared.categories import CLASSES
from tieframe.methods.shared.null_models import NullSpecification, compute_replica_count, resolve_replica_count
from tieframe.methods.shared.null_test import count_ties_by_class, run_specified_null_test
from tieframe.methods.shared.options import PUBLISHED_P_RAND, RolesOptions, TiesOptions
from tieframe.methods.validate import parameters
from tieframe.methods.validate.comparison import MetricSample, compare_classes
from tieframe.model.durations import SECONDS_PER_UNIT
from tieframe.model.interactions import INTERACTION_COUNT, drop_continuation_rows
from tieframe.model.meetings import ENDPOINT_COLUMNS, Meetings
from tieframe.model.network import Network
from tieframe.model.options import ResampleOptions

logger = logging.getLogger(__name__)

BASELINE_VARIANT = "as run"
_MICROSECONDS_PER_SECOND = 1_000_000
_NULL_SHARE = pl.lit(None, pl.Float64)


def compute_lifetime_bins(network: Network) -> list[int]:
    """Return the ascending lower bounds of the lifetime bins, in snapshots.

    Yearly snapshots use the paper's bins. Other units use the same fractions of the time span as the paper does.
    """
    timeline = network.timeline
    if timeline.unit == "year":
        bounds = {-(-years // timeline.units_per_snapshot) for years in parameters.PUBLISHED_LIFETIME_BINS}
    else:
        # The first bin starts at one snapshot, and every other at two or more.
        bounds = {1}
        for years in parameters.PUBLISHED_LIFETIME_BINS[1:]:
            bounds.add(max(round(timeline.snapshot_count * years / parameters.PUBLISHED_SPAN_YEARS), 2))
    return sorted(bounds)


def run_lifetime_tests(network: Network, roles: RoleClassification, node_sample: MetricSample) -> pl.DataFrame:
    """Repeat the node tests within each `lifetime` bin. A lifetime counts the snapshots from a node's first to last.

    The rows of `node_sample` correspond to those of `roles.nodes`.
    """
    lifetime = roles.nodes["last_snapshot"] - roles.nodes["first_snapshot"] + 1
    tables = []
    for lower_bound, upper_bound in pairwise([*compute_lifetime_bins(network), None]):
        is_in_bin = lifetime >= lower_bound
        if upper_bound is None:
            label = f"{lower_bound}+"
        else:
            label = f"[{lower_bound}, {upper_bound})"
            is_in_bin &= lifetime < upper_bound
        _, tests = compare_classes([replace(node_sample, metric_table=node_sample.metric_table.filter(is_in_bin))])
        tables.append(tests.insert_column(0, pl.lit(label).alias("lifetime")))
    return pl.concat(tables)


def iter_rule_variants(
    network: Network, options: RolesOptions, baseline: RoleClassification, attribute_chance: pl.DataFrame | None
) -> Iterator[pl.DataFrame]:
    """Yield the role shares of `baseline`, and of the other outlier rule."""
    yield compare_variant_roles(BASELINE_VARIANT, baseline, baseline)
    options = replace(options, outliers="z-score" if options.outliers == "iqr" else "iqr")
    yield evaluate_role_variant(f"by {options.outliers}", network, options, baseline, attribute_chance)


def evaluate_role_variant(
    name: str,
    network: Network,
    options: RolesOptions,
    baseline: RoleClassification,
    attribute_chance: pl.DataFrame | None,
) -> pl.DataFrame:
    """Classify the roles again, and compare them with `baseline`.

    The attributes that `attribute_chance` marks as excluded are omitted, as they are in `baseline`.
    """
    events = build_filtered_events(network, options, attribute_chance)
    return compare_variant_roles(name, classify_roles(events, options, network.limits), baseline)


def evaluate_tie_variant(name: str, network: Network, options: TiesOptions, baseline: pl.DataFrame) -> pl.DataFrame:
    """Classify the ties of `network` with few replicas, and compare them with the classified ties `baseline`."""
    specification = NullSpecification.from_options(network, options)
    replica_count = _compute_variant_replica_count(specification.reference_network.encoded_meetings, options)
    null_test = run_specified_null_test(
        specification, network.encoded_meetings, replace(options, replicas=replica_count)
    )
    return compare_variant_classes(name, null_test.classify_ties(options.resolved_p_rand), baseline)


def _compute_variant_replica_count(meetings: Meetings, options: TiesOptions) -> int:
    """Return enough replicas for a coarse estimate of the tail of `p_rand`, and no more than `ties` would use."""
    p_rand = options.resolved_p_rand or PUBLISHED_P_RAND
    return min(
        compute_replica_count(parameters.VARIANT_TAIL_SAMPLE_COUNT / p_rand, meetings),
        max(parameters.MAX_VARIANT_NULL_MEETINGS // meetings.rows.height, 1),
        resolve_replica_count(meetings, options),
    )


def is_tie_variant_affordable(network: Network, unit: str) -> bool:
    """Return whether `network` has at most `MAX_VARIANT_INTERACTIONS` in snapshots of `unit`."""
    return _estimate_interaction_count(network, unit) <= parameters.MAX_VARIANT_INTERACTIONS


def resample_variant_network(network: Network, unit: str) -> Network | None:
    """Return `network` in snapshots of `unit`, or None if that exceeds a limit on snapshots or on memory."""
    try:
        return resample_network(network, ResampleOptions(snapshot=unit))
    except TieframeError as error:
        logger.info("Skipping the sensitivity variant by %s: %s", unit, error)
        return None


def _estimate_interaction_count(network: Network, unit: str) -> float:
    """Estimate the interactions of `network` by `unit`, with a span counted in each snapshot that it overlaps."""
    if not network.has_spans or unit not in SECONDS_PER_UNIT or network.timeline.kind == "year":
        return network.counts["interactions"]
    microseconds = pl.col("end").to_physical() - pl.col("time").to_physical()
    snapshot_count = 1 + microseconds.fill_null(0) / (SECONDS_PER_UNIT[unit] * _MICROSECONDS_PER_SECOND)
    interaction_count = (INTERACTION_COUNT * snapshot_count).sum()
    return float(sum(drop_continuation_rows(chunk).select(interaction_count).item() for chunk in network.event_log))


def list_adjacent_units(network: Network) -> list[str]:
    """Return the next finer snapshot unit, if the times allow one, and the next coarser, as values of `--snapshot`."""
    timeline = network.timeline
    doubled_size = 2 * timeline.units_per_snapshot
    if timeline.kind == "step":
        return [f"{doubled_size} steps"]
    snapshot_seconds = SECONDS_PER_UNIT[timeline.unit] * timeline.units_per_snapshot
    # Times that are years cannot be divided further, and the finest unit is never a variant.
    finer_candidates = ["year"] if timeline.kind == "year" else list(SECONDS_PER_UNIT)[1:]
    finer_units = [unit for unit in finer_candidates if SECONDS_PER_UNIT[unit] < snapshot_seconds]
    coarser_units = [unit for unit, seconds in SECONDS_PER_UNIT.items() if seconds > snapshot_seconds]
    coarser_unit = coarser_units[0] if coarser_units else f"{doubled_size} years"
    return [*finer_units[-1:], coarser_unit]


def compare_variant_roles(name: str, variant: RoleClassification, baseline: RoleClassification) -> pl.DataFrame:
    """Return the role shares of `variant`, with `same_node_role`: the fraction of nodes with their `baseline` role."""
    nodes = baseline.nodes.join(variant.nodes, on="node", suffix="_in_variant")
    agreement = pl.lit((nodes["role"] == nodes["role_in_variant"]).mean(), pl.Float64)
    return compute_overall_shares(variant).select(
        pl.lit(name).alias("variant"), pl.exclude("group"), same_node_role=agreement, same_tie_class=_NULL_SHARE
    )


def compare_variant_classes(name: str, variant: pl.DataFrame, baseline: pl.DataFrame) -> pl.DataFrame:
    """Return the class shares of `variant`, with `same_tie_class`: the fraction of ties with their `baseline` class.

    The columns are those of `compare_variant_roles`, with the level `tie` and the class in `role`.
    """
    columns = [*ENDPOINT_COLUMNS, "class"]
    same_class_count = baseline.select(columns).join(variant.select(columns), on=columns, how="semi").height
    class_counts = count_ties_by_class(variant)
    shares = pl.DataFrame({"variant": name, "level": "tie", "role": CLASSES, "count": class_counts})
    return shares.with_columns(
        share=np.divide(class_counts, variant.height),
        same_node_role=_NULL_SHARE,
        same_tie_class=same_class_count / baseline.height,
    )
