"""Find secondary memberships: nodes with significantly more weight in another community than expected."""

import numpy as np
import polars as pl

from tieframe.kernels.arrays import IntArray
from tieframe.methods.communities import parameters
from tieframe.methods.shared.partitioning.edge_weights import EdgeWeights
from tieframe.model.frames import sum_fixed_point, symmetrize_edges
from tieframe.model.meetings import ENDPOINT_COLUMNS
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.session import run_query

_KEY_COLUMNS = ["node", "community"]
_Q_VALUES_SQL = "SELECT node, community, q_value FROM tf_q_values('tests')"


def compute_memberships(edge_weights: EdgeWeights, labels: IntArray, limits: ResourceLimits) -> pl.DataFrame:
    """Compute each node's primary membership, from `labels`, and any significant secondary ones.

    Returns:
        One row per `node` code and `community`, sorted by node, with the primary one first and then by descending
        share: the `share` of the node's raw weight to these communities, `is_primary`, and a secondary one's `q_value`.
    """
    primary = pl.DataFrame({"node": np.arange(len(labels), dtype=np.int32), "community": labels})
    secondary = _find_secondary_memberships(edge_weights, labels, primary, limits)
    has_secondary_member = pl.any_horizontal(pl.col(ENDPOINT_COLUMNS).is_in(secondary["node"].implode()))
    edges = symmetrize_edges(edge_weights.pair_weights.filter(has_secondary_member), "raw_weight")
    edges = edges.with_columns(community=labels.take(edges["other"]))
    weights = edges.group_by(_KEY_COLUMNS).agg(sum_fixed_point("raw_weight"))
    # The inner join drops memberships without a tie: recipients of one message share a member set, but have no tie.
    memberships = pl.concat(
        [primary.join(weights, on=_KEY_COLUMNS, how="left"), secondary.join(weights, on=_KEY_COLUMNS)], how="diagonal"
    )
    weight = pl.col("raw_weight").fill_null(0)
    share = pl.when(pl.len().over("node") == 1).then(1.0).otherwise(weight / weight.sum().over("node"))
    memberships = memberships.select(
        *_KEY_COLUMNS, share=share, is_primary=pl.col("q_value").is_null(), q_value="q_value"
    )
    return memberships.sort("node", "is_primary", "share", "community", descending=[False, True, True, False])


def _find_secondary_memberships(
    edge_weights: EdgeWeights, labels: IntArray, primary: pl.DataFrame, limits: ResourceLimits
) -> pl.DataFrame:
    """Return each `node` and other `community` whose `q_value` is at most `MAX_MEMBERSHIP_Q_VALUE`."""
    community_weights = _compute_node_community_weights(edge_weights, labels)
    secondary = primary.clear()
    for _ in range(parameters.MEMBERSHIP_PASS_COUNT):
        p_values = _compute_p_values(community_weights, secondary["node"])
        # Every node counts as a test, whether or not it has a candidate.
        tests = primary.select("node").join(p_values, on="node", how="left").fill_null(1.0)
        q_values = run_query(limits, _Q_VALUES_SQL, tests=tests)
        secondary = q_values.filter(pl.col("q_value") <= parameters.MAX_MEMBERSHIP_Q_VALUE).cast(primary.schema)
    return secondary


def _compute_node_community_weights(edge_weights: EdgeWeights, labels: IntArray) -> pl.DataFrame:
    """Distribute the weight of each node's member sets over the communities of its co-members.

    A member set weighs the square root of its raw weight, which is divided equally among the node's co-members.

    Returns:
        One row per `node` and `community` with a co-member: the node's `primary_community`, the `weight` in this
        community, the `sum_of_squares` of its terms, and the `typical_set_weight` of the node's member sets.
    """
    weight = pl.col("weight")
    members = edge_weights.explode_member_sets()
    members = members.select(
        "member_set", "node", weight=pl.col("raw_weight").sqrt(), primary_community=labels.take(members["node"])
    )
    set_weights = members.group_by("node").agg(typical_set_weight=sum_fixed_point(weight**2) / sum_fixed_point(weight))
    member_counts = members.group_by("member_set", community="primary_community").len()
    member_counts = member_counts.with_columns(size=pl.sum("len").over("member_set"))
    comember_count = pl.col("len") - (pl.col("community") == pl.col("primary_community")).cast(pl.UInt32)
    return (
        members.join(member_counts, on="member_set")
        .filter(comember_count > 0)
        .with_columns(weight * comember_count / (pl.col("size") - 1))
        .group_by(*_KEY_COLUMNS, "primary_community")
        .agg(sum_fixed_point(weight), sum_of_squares=sum_fixed_point(weight**2))
        .join(set_weights, on="node")
    )


def _add_expected_rates(community_weights: pl.DataFrame, excluded_nodes: pl.Series) -> pl.DataFrame:
    """Add the null model's `expected_rate`: the fraction of the node's weight that is expected in the community.

    It is the highest of three rates: that of the rest of the node's primary community, that of all nodes, and the
    node's own in other communities. The first two ignore `excluded_nodes`. Also adds the totals `node_weight`,
    `community_weight`, and `external_weight`, which is that of all nodes outside the node's primary community.
    """
    weight = pl.col("weight")
    baseline = pl.col("baseline_weight")
    is_external = pl.col("community") != pl.col("primary_community")
    totals = community_weights.with_columns(baseline_weight=weight * ~pl.col("node").is_in(excluded_nodes.implode()))
    totals = totals.with_columns(
        node_weight=sum_fixed_point(weight).over("node"),
        node_external_weight=sum_fixed_point(weight * is_external).over("node"),
        peer_weight=sum_fixed_point(baseline).over("primary_community") - sum_fixed_point(baseline).over("node"),
        peer_community_weight=sum_fixed_point(baseline).over("primary_community", "community") - baseline,
        mixing_rate=sum_fixed_point(baseline * is_external) / sum_fixed_point(baseline),
        community_weight=sum_fixed_point(weight).over("community"),
        external_weight=sum_fixed_point(weight) - sum_fixed_point(weight).over("primary_community"),
    )
    community_weight = pl.col("community_weight")
    external_weight = pl.col("external_weight")
    peer_rate = pl.col("peer_community_weight") / (pl.col("peer_weight") + pl.col("typical_set_weight"))
    global_rate = pl.col("mixing_rate") * community_weight / external_weight
    node_mixing_rate = (pl.col("node_external_weight") - weight) / pl.col("node_weight")
    remaining_weight = pl.max_horizontal(external_weight - community_weight, community_weight)
    node_rate = node_mixing_rate * community_weight / remaining_weight
    return totals.with_columns(expected_rate=pl.max_horizontal(peer_rate, global_rate, node_rate))


def _compute_p_values(community_weights: pl.DataFrame, excluded_nodes: pl.Series) -> pl.DataFrame:
    """Test each node's weight in each other community against `_add_expected_rates`.

    The test is binomial, and a member set is one trial however often it met. The p-value is multiplied by the effective
    number of communities that the node could have been tested in.

    Returns:
        One row per candidate `node` and `community` whose `p_value` is below 1.
    """
    from scipy.special import betainc

    weight = pl.col("weight")
    node_weight = pl.col("node_weight")
    trial_weight = pl.max_horizontal("typical_set_weight", pl.col("sum_of_squares") / weight)
    candidates = _add_expected_rates(community_weights, excluded_nodes).filter(
        pl.col("community") != pl.col("primary_community"),
        weight >= parameters.MIN_MEMBERSHIP_LIFT * pl.col("expected_rate") * node_weight,
        weight >= parameters.MIN_MEMBERSHIP_MEMBER_SETS * trial_weight,
    )
    test_inputs = candidates.select(
        "expected_rate",
        successes=weight / trial_weight,
        trials=node_weight / trial_weight,
        comparisons=pl.col("external_weight") / pl.col("community_weight"),
    )
    rates, successes, trials, comparisons = (column.to_numpy() for column in test_inputs)
    failures = np.maximum(trials - successes, 0)
    pseudocount = parameters.JEFFREYS_PSEUDOCOUNT
    tail_probabilities = betainc(successes + pseudocount, failures + pseudocount, np.maximum(rates, 0))
    p_values = tail_probabilities * np.maximum(comparisons, 1)
    return candidates.select(_KEY_COLUMNS).with_columns(p_value=p_values).filter(pl.col("p_value") < 1)
