"""The test of individual moves: whether a node's partners changed from one community to another in perturbed runs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tieframe.methods.evolution import parameters
from tieframe.methods.evolution.perturbation import RETAINED_EVENT_FRACTION, PerturbedRuns, RunLabels

_SIDES = (("origin", "destination", "before", "after"), ("destination", "origin", "after", "before"))
"""Each community of a move, the other one, the interval in which the node belongs to it, and the other interval."""


@dataclass(frozen=True)
class MoveTest:
    """Compares the partners of a node in the two intervals around each of its changes."""

    runs: PerturbedRuns
    labels: pl.Series
    """The label of each state as a partner. It lacks individual moves, so the tests of two nodes are independent."""
    min_switch_penalty: int
    """`MultilayerGraph.min_switch_penalty`, at the factor of the nodes' penalties."""

    @cached_property
    def run_labels(self) -> RunLabels:
        """The counterparts of `labels` in each run."""
        return self.runs.translate_labels(self.labels)

    @cached_property
    def min_stable_overlap(self) -> float:
        """The Jaccard index from which a run reproduces a community. It rises with the turnover of nodes."""
        graph = self.runs.backbone.graph
        margin = parameters.PERSISTENCE_MARGIN * graph.period_count
        period = pl.col("period")
        is_persistent = (period.min().over("node") < margin) & (
            period.max().over("node") + 1 > graph.period_count - margin
        )
        persistence = graph.state_nodes.select((pl.col("strength") * is_persistent).sum() / pl.sum("strength")).item()
        return float(np.interp(persistence, parameters.PERSISTENCE_RANGE, parameters.MIN_STABLE_OVERLAPS))

    def compute_support(self, intervals: pl.DataFrame) -> pl.DataFrame:
        """Return the `support` of the change at the start of each `interval` that at least one run shows.

        A run shows it if the weights of the node to that run's communities meet the `MoveCriteria`.

        Args:
            intervals: All intervals of some nodes, in order: `node`, the consecutive index `interval`, the snapshot
                `since` and the node's `switch_penalty`.
        """
        runs = self.runs
        positions = runs.snapshot_positions
        indices = positions["snapshot"].search_sorted(intervals["since"]).clip(upper_bound=positions.height - 1)
        starts = intervals.with_columns(positions["start"].gather(indices))
        position = pl.when(pl.col("node").is_first_distinct()).then(float("-inf")).otherwise("start")
        starts = starts.select("node", "interval", position=position)
        contacts = runs.select_contacts(intervals["node"]).sort("node", "midpoint")
        # In a burst, a few snapshots have the meetings of a whole period, but are one occasion and no membership.
        end = pl.col("index").shift(-1).over("node").fill_null(positions.height)
        period_count = max(runs.backbone.graph.period_count, parameters.MAX_AUTO_PERIOD_COUNT)
        is_lasting = end - pl.col("index") >= parameters.MIN_INTERVAL_PERIODS * positions.height / period_count
        is_testable = ~pl.col("node").is_first_distinct() & is_lasting & is_lasting.shift()
        penalties = intervals.with_columns(index=indices).filter(is_testable).select("interval", "switch_penalty")
        confirmations = [self._confirm_changes(batch, starts, penalties) for batch in runs.iter_batches(contacts)]
        return pl.concat(confirmations).group_by("interval").agg(support=runs.support)

    def _confirm_changes(self, contacts: pl.DataFrame, starts: pl.DataFrame, penalties: pl.DataFrame) -> pl.DataFrame:
        """Return one row per run of `contacts` and `interval` whose change that run shows."""
        states = (contacts["run"], contacts["neighbor"])
        contacts = contacts.with_columns(
            label=self.run_labels.get_labels(*states), overlap=self.run_labels.get_overlaps(*states)
        )
        overlaps = contacts.group_by("run", "label").agg(pl.first("overlap"))
        contacts = contacts.sort("position").join_asof(starts, on="position", by="node", check_sortedness=False)
        ties = self.runs.aggregate_tie_weights(contacts, "interval", "label")
        weights = ties.group_by("run", "interval", "label").agg(pl.sum("weight"))
        key = ["run", "interval"]
        zero = pl.lit(0, pl.Int64)
        sides = [
            weights.select("run", pl.col("interval") + 1, "label", before="weight", after=zero),
            weights.select(*key, "label", before=zero, after="weight"),
        ]
        before = pl.col("before")
        after = pl.col("after")
        # The origin is the community whose share falls most, and the destination the one whose share rises most.
        shift = after / after.sum().over(key) - before / before.sum().over(key)
        changes = (
            pl.concat(sides)
            .join(penalties, on="interval", how="semi")
            .group_by(*key, "label")
            .sum()
            .join(overlaps, on=["run", "label"])
            .sort(shift, "before", "after", "overlap")
            .group_by(key)
            .agg(
                pl.sum("before", "after"),
                pl.first("before", "after", "overlap").name.prefix("origin_"),
                pl.last("before", "after", "overlap").name.prefix("destination_"),
            )
            .join(penalties, on="interval")
        )
        return _select_confirmed_changes(changes, self.min_stable_overlap, self.min_switch_penalty).select("interval")


def _select_confirmed_changes(
    changes: pl.DataFrame, min_stable_overlap: float, min_switch_penalty: int
) -> pl.DataFrame:
    """Keep the rows of `changes` whose weights pass the `MoveCriteria` for the overlap of their two communities."""

    def is_confirmed(criteria: parameters.MoveCriteria) -> pl.Expr:
        """Return whether both sides of a change meet `criteria`."""
        min_lead = RETAINED_EVENT_FRACTION * pl.max_horizontal(
            criteria.min_lead * pl.col("switch_penalty"), parameters.MIN_ABSOLUTE_LEAD * min_switch_penalty
        )
        conditions = []
        for side, other_side, time, other_time in _SIDES:
            weight = pl.col(f"{side}_{time}")
            share = weight / pl.col(time)
            conditions += [
                weight - pl.col(f"{other_side}_{time}") >= min_lead,
                share >= criteria.min_share,
                criteria.min_contrast * pl.col(f"{side}_{other_time}") <= share * pl.col(other_time),
            ]
        return pl.all_horizontal(conditions)

    is_stable = pl.min_horizontal("origin_overlap", "destination_overlap") >= min_stable_overlap
    return changes.filter(
        pl.when(is_stable)
        .then(is_confirmed(parameters.STABLE_MOVE_CRITERIA))
        .otherwise(is_confirmed(parameters.UNSTABLE_MOVE_CRITERIA))
    )
