"""The perturbed runs in which every change is tested. Its support is the fraction of them that show it.

Run i takes the communities of one Leiden run of the consensus, which has its own seed and weighting. It omits the
events of one fold of member sets, and shifts all borders between periods by up to half a period.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from tieframe.methods.evolution.backbone import Backbone
from tieframe.methods.shared.partitioning.parameters import FOLD_COUNT
from tieframe.model.frames import sum_fixed_point, symmetrize_edges

_SUPPORT_DECIMALS = 2
RETAINED_EVENT_FRACTION = 1 - 1 / FOLD_COUNT
"""The fraction of the events that one run has, and so of the evidence that it can be expected to find."""


@dataclass(frozen=True)
class PerturbedRuns:
    """The data of the perturbed runs, as tables with a column `run`."""

    backbone: Backbone
    ensemble_labels: pl.DataFrame
    """The table `ENSEMBLE_LABELS`."""
    pair_weights: pl.DataFrame
    """The table `PAIR_WEIGHTS`."""
    snapshot_periods: pl.DataFrame
    """The result of `assign_snapshot_periods`."""
    batch_rows: int

    @property
    def run_count(self) -> int:
        """The number of runs."""
        return self.backbone.graph.profile.support_run_count

    @property
    def support(self) -> pl.Expr:
        """The support of a change, as an aggregation of one row per run that shows it."""
        return (pl.len() / self.run_count).round(_SUPPORT_DECIMALS)

    @cached_property
    def snapshot_positions(self) -> pl.DataFrame:
        """The `start` and the `midpoint` of each `snapshot`, in periods, within which time is counted in meetings."""
        meeting_count = pl.col("meeting_count")
        length = meeting_count / meeting_count.sum().over("period")
        start = pl.col("period") + (meeting_count.cum_sum() - meeting_count).over("period") / meeting_count * length
        return self.snapshot_periods.select("snapshot", "period", start=start, midpoint=start + length / 2)

    def iter_batches(self, rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Yield the `rows` that each `run` retains, with their shifted `position` and `period`, some runs at a time.

        `rows` has a `fold` and the `midpoint` of its snapshot.
        """
        run = pl.int_range(self.run_count, dtype=pl.Int32)
        runs = pl.select(run=run, omitted_fold=run % FOLD_COUNT, shift=(run + 0.5) / self.run_count - 0.5)
        position = pl.col("midpoint") + pl.col("shift")
        period = position.floor().cast(pl.Int32).clip(0, self.backbone.graph.period_count - 1)
        for batch in runs.iter_slices(max(self.batch_rows // max(rows.height, 1), 1)):
            run_rows = batch.join(rows, how="cross").filter(pl.col("fold") != pl.col("omitted_fold"))
            run_rows = run_rows.with_columns(position=position, period=period)
            yield run_rows.drop("omitted_fold", "fold", "shift", "midpoint")

    def select_contacts(self, nodes: pl.Series) -> pl.DataFrame:
        """Return the meetings of `nodes`: `node`, `fold`, `midpoint`, `volume`, `other` and its state `neighbor`."""
        is_selected = pl.any_horizontal(pl.col("source", "target").is_in(nodes.implode()))
        volume = pl.col("raw_weight").log1p().alias("volume")
        contacts = symmetrize_edges(self.pair_weights.filter(is_selected), "snapshot", "fold", volume)
        contacts = contacts.filter(pl.col("node").is_in(nodes.implode())).join(self.snapshot_positions, on="snapshot")
        states = self.backbone.graph.state_nodes.select("period", other="node").with_row_index("neighbor")
        return contacts.join(states, on=["other", "period"]).drop("snapshot", "period", "start")

    def aggregate_tie_weights(self, contacts: pl.DataFrame, *keys: str) -> pl.DataFrame:
        """Return the `weight` of each tie in each `run` and `period`, by `keys`, in the unit of the graph's edges."""
        weight = (sum_fixed_point("volume").sqrt() * self.backbone.graph.weight_scale).ceil().cast(pl.Int64)
        return contacts.group_by("run", "period", "node", "other", *keys).agg(weight=weight)

    def translate_labels(self, labels: pl.Series) -> "RunLabels":
        """Return the counterparts of the state `labels` in each run."""
        return RunLabels.from_labels(self.backbone, self.ensemble_labels, labels)


@dataclass(frozen=True)
class RunLabels:
    """The communities of each Leiden run, with the changes of one labeling of the states carried over to them."""

    state_labels: pl.Series
    """The label of every state in the first Leiden run, then in the second, and so on."""
    counterparts: pl.Series
    """Likewise for each state: the label, in that run, of most of the states that share its reported label."""
    overlaps: pl.Series
    """Likewise: the highest Jaccard index of the state's community in that run with any reported one."""
    state_count: int

    @staticmethod
    def from_labels(backbone: Backbone, ensemble_labels: pl.DataFrame, labels: pl.Series) -> "RunLabels":
        """Give a node without a change its label in the run, and any other state the counterpart of its label.

        A community that consists mostly of changing nodes is unknown to a static run, and is its own counterpart.
        """
        is_changing = backbone.mark_changing_nodes(labels)
        states = backbone.graph.state_nodes.select("node", label=labels, is_changing=is_changing)
        states = states.with_columns(is_transient=pl.mean("is_changing").over("label") > 0.5)
        partition_count = ensemble_labels.width
        run_labels = pl.concat([column.gather(states["node"]) for column in ensemble_labels])
        partition = pl.int_range(pl.len(), dtype=pl.Int32) // states.height
        states = pl.concat([states.drop("node")] * partition_count).with_columns(
            partition=partition, run_label=run_labels
        )
        key = ["partition", "label"]
        matches = (
            states.filter(~pl.col("is_changing"), ~pl.col("is_transient"))
            .group_by(*key, counterpart="run_label")
            .len()
            .sort("len", "counterpart", descending=[True, False])
            .unique(key, keep="first")
        )
        states = states.join(matches.drop("len"), on=key, how="left", maintain_order="left")
        counterpart = pl.coalesce("counterpart", (-1 - pl.col("label")).cast(pl.Int32))
        state_label = pl.when(pl.col("is_changing") | pl.col("is_transient")).then(counterpart).otherwise("run_label")
        states = states.select(*key, state_label=state_label, counterpart=counterpart)
        run_key = ["partition", "state_label"]
        shared = pl.col("len")
        jaccard_index = shared / (shared.sum().over(key) + shared.sum().over(run_key) - shared)
        overlaps = states.group_by(*key, "state_label").len().with_columns(overlap=jaccard_index.cast(pl.Float32))
        overlaps = overlaps.group_by(run_key).agg(pl.max("overlap"))
        states = states.join(overlaps, on=run_key, how="left", maintain_order="left")
        return RunLabels(states["state_label"], states["counterpart"], states["overlap"], len(labels))

    def get_overlaps(self, runs: pl.Series, states: pl.Series) -> pl.Series:
        """Return the overlap of the community of each of `states`, in the corresponding one of `runs`."""
        return self.overlaps.gather(self._compute_indices(runs, states))

    def get_labels(self, runs: pl.Series, states: pl.Series) -> pl.Series:
        """Return the label of each of `states` in the corresponding one of `runs`."""
        return self.state_labels.gather(self._compute_indices(runs, states))

    def get_counterparts(self, runs: pl.Series, states: pl.Series) -> pl.Series:
        """Return the counterpart of the reported label of each of `states`, in the corresponding one of `runs`."""
        return self.counterparts.gather(self._compute_indices(runs, states))

    def _compute_indices(self, runs: pl.Series, states: pl.Series) -> pl.Series:
        """Return indices into `state_labels`. The runs use the Leiden runs in rotation."""
        partition_count = len(self.state_labels) // self.state_count
        return runs.cast(pl.Int64) % partition_count * self.state_count + states
