"""The rates, tests and values of `change` of one kind of row: ties, nodes or pairs of groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from tieframe.kernels.arrays import number_key_runs
from tieframe.methods.compare import parameters
from tieframe.methods.compare.outputs import CHANGES, EVIDENCE_KINDS, LevelMetadata
from tieframe.methods.compare.rate_test import RateModel, WindowVolumes, fit_rate_model
from tieframe.methods.compare.windows import Windows
from tieframe.methods.shared.node_groups import NodeGroups
from tieframe.model.frames import aggregate_sorted
from tieframe.runtime.limits import ResourceLimits
from tieframe.runtime.session import run_query

_SIGNIFICANT_DIGITS = 6
"""Pooled estimates depend in their last digits on the order of rows, which `--anonymize` changes for groups."""
_RATIO_TOLERANCE = 1e-9
"""A row whose ratio exceeds the typical one by a smaller fraction differs only by a rounding error."""
_DIRECTION_COUNT = 2
"""Rises and falls."""
_Q_VALUES_SQL = "SELECT row, q_value, min(q_value) OVER () AS smallest FROM tf_q_values('{family}')"


@dataclass(frozen=True)
class Presence:
    """When each node, or each group, has interactions. Item i describes code i."""

    is_earlier: pl.Series
    """Whether it has any up to the end of the earlier period."""
    is_later: pl.Series
    """Whether it has any in the later period."""

    def to_groups(self, groups: NodeGroups, windows: Windows) -> "Presence":
        """Return the presence of groups, given that of nodes. A group is present if any member at the time is.

        A group is a fixed category, so none counts as an arrival.
        """
        later_codes = groups.codes.filter(self.is_later)
        if groups.history is not None:
            periods = groups.history.periods
            is_current = (periods["start"] < windows.after.end) & (periods["end"] > windows.after.start).fill_null(True)
            later_codes = periods["group"].filter(self.is_later.gather(periods["node"]) & is_current)
        codes = pl.int_range(groups.groups.height, dtype=pl.Int32, eager=True)
        return Presence(pl.repeat(True, len(codes), eager=True), codes.is_in(later_codes.implode()))


@dataclass(frozen=True)
class Comparison:
    """What the comparisons of ties, nodes and groups have in common."""

    windows: Windows
    window_volumes: pl.DataFrame
    """One row per `window` that has an interaction, in order, with the `volume` of the whole network."""
    durations: tuple[float, float]
    """The lengths of the two periods, in the unit of the rates."""
    volume_unit: float
    """The volume that counts as one occurrence: 1, or the smallest weight if that is less."""
    alpha: float
    limits: ResourceLimits

    @cached_property
    def _tested_windows(self) -> pl.DataFrame:
        """The rows of `Windows.table` that have any volume, with their `window`. Idle windows carry no evidence."""
        indices = self.window_volumes.filter(pl.col("volume") > 0)["window"]
        return self.windows.table[indices].with_columns(indices)

    @property
    def window_counts(self) -> tuple[int, int]:
        """The number of windows with any volume in each period."""
        after_count = int(self._tested_windows["is_after"].sum())
        return self._tested_windows.height - after_count, after_count

    @property
    def has_tests(self) -> bool:
        """Whether both periods have enough windows."""
        return min(self.window_counts) >= parameters.MIN_WINDOWS

    def compute_rates(self, cells: pl.DataFrame, keys: Sequence[str]) -> pl.DataFrame:
        """Return one row per value of `keys`: its volumes, its rates, their `ratio`, and its `active_windows`."""
        is_after = pl.col("window") >= self.windows.before_count
        volume = pl.col("volume") if cells["volume"].dtype.is_float() else pl.col("volume").cast(pl.Int64)
        parts = cells.select(*keys, before_volume=volume * ~is_after, after_volume=volume * is_after)
        rows = aggregate_sorted(parts, keys, pl.sum("before_volume", "after_volume"), active_windows=pl.len())
        before_duration, after_duration = self.durations
        rows = rows.with_columns(
            before_rate=pl.col("before_volume") / before_duration, after_rate=pl.col("after_volume") / after_duration
        )
        return rows.with_columns(
            ratio=pl.when(pl.col("before_rate") > 0).then(pl.col("after_rate") / pl.col("before_rate"))
        )

    def compute_network_q_value(self) -> float | None:
        """Test the rate of the whole network, in which idle windows count. Return None if there are no tests."""
        if not self.has_tests:
            return None
        table = self.windows.table
        volumes = self.window_volumes["volume"].to_numpy() / self.volume_unit
        windows = self.window_volumes["window"].to_numpy()
        matrix = WindowVolumes(np.zeros_like(windows), windows, volumes, 1, table["is_after"].to_numpy())
        model = fit_rate_model(matrix, table["seconds"].to_numpy())
        (p_value,) = model.compute_p_values(self._get_window_duration_ratio(model))
        return float(f"{min(parameters.TEST_FAMILY_COUNT * p_value, 1):.{_SIGNIFICANT_DIGITS}g}")

    def _get_window_duration_ratio(self, model: RateModel) -> float:
        """Return the ratio of the later to the earlier mean per window of `model`, for a constant rate."""
        before_duration, after_duration = np.array(self.durations) / model.window_counts[:, 0]
        return float(after_duration / before_duration)

    def compute_changes(
        self, cells: pl.DataFrame, keys: Sequence[str], presence: Presence
    ) -> tuple[pl.DataFrame, LevelMetadata]:
        """Return the result table for `cells`, with the codes in `keys` that `presence` describes, and its summary."""
        rows = self.compute_rates(cells, keys)
        volume = pl.col("before_volume") + pl.col("after_volume")
        rows = rows.with_columns(
            has_left=~pl.all_horizontal(presence.is_later.gather(rows[key]) for key in keys),
            has_joined=~pl.all_horizontal(presence.is_earlier.gather(rows[key]) for key in keys),
            is_tested=(pl.col("active_windows") >= parameters.MIN_ACTIVE_WINDOWS)
            & (volume >= parameters.MIN_TESTED_VOLUME * self.volume_unit)
            & self.has_tests,
        )
        typical_ratio = None
        q_values = pl.repeat(1.0 if self.has_tests else None, rows.height, dtype=pl.Float64, eager=True)
        if self.has_tests and rows.height:
            before_rate, after_rate = (np.sort(rows[name].to_numpy()).sum() for name in ("before_rate", "after_rate"))
            typical_ratio = float(after_rate / before_rate) if before_rate and after_rate else 1.0
        if typical_ratio and rows["is_tested"].any():
            tested_rows = rows.with_row_index("row").filter("is_tested")
            tested_rows = tested_rows.with_columns(is_turnover=pl.col("has_left") | pl.col("has_joined"))
            matrix = self._build_matrix(cells, keys, rows["is_tested"])
            typical_ratio, tests = self._test_rows(matrix, tested_rows, typical_ratio)
            tests = self._compute_q_values(tests)
            q_values = q_values.scatter(tests["row"], tests["q_value"])
        typical_ratio = typical_ratio and float(f"{typical_ratio:.{_SIGNIFICANT_DIGITS}g}")
        rows = rows.with_columns(
            relative_ratio=pl.col("ratio") / pl.lit(typical_ratio, pl.Float64),
            q_value=q_values.round_sig_figs(_SIGNIFICANT_DIGITS),
        )
        table = rows.select(
            *keys,
            *("before_rate", "after_rate", "ratio", "q_value", *_classify_change(self.alpha)),
            *("relative_ratio", "before_volume", "after_volume"),
        )
        counts = table.group_by(key=pl.format("{} {}", "change", "evidence")).len().drop_nulls().sort("key")
        change_counts = dict(counts.rows())
        return table, LevelMetadata(change_counts, table.height, int(rows["is_tested"].sum()), typical_ratio)

    def _build_matrix(self, cells: pl.DataFrame, keys: Sequence[str], is_tested: pl.Series) -> WindowVolumes:
        """Return the volumes of the tested rows in the tested windows, both numbered from 0."""
        row_indices = cells.select(number_key_runs(keys) - 1).to_series()
        tested_cells = cells.filter(is_tested.gather(row_indices), pl.col("volume") > 0)
        windows = self._tested_windows
        return WindowVolumes(
            tested_cells.select(number_key_runs(keys) - 1).to_series().to_numpy(),
            windows["window"].search_sorted(tested_cells["window"]).to_numpy(),
            tested_cells["volume"].to_numpy() / self.volume_unit,
            int(is_tested.sum()),
            windows["is_after"].to_numpy(),
        )

    def _test_rows(self, matrix: WindowVolumes, rows: pl.DataFrame, total_ratio: float) -> tuple[float, pl.DataFrame]:
        """Return the typical ratio of rates, and `rows` with their `p_value`, `weight` and `is_rise`.

        The typical ratio is `total_ratio` if `rows` are too few.
        """
        model = fit_rate_model(matrix, self._tested_windows["seconds"].to_numpy())
        duration_ratio = self._get_window_duration_ratio(model)
        mean_ratio, log_ratio_variance = total_ratio * duration_ratio, 0.0
        if (rows["ratio"] > 0).sum() >= parameters.MIN_REFERENCE_ROWS:
            mean_ratio, log_ratio_variance = model.estimate_typical_ratio(~rows["is_turnover"].to_numpy())
        before_means, after_means = model.means
        return mean_ratio / duration_ratio, rows.with_columns(
            p_value=model.compute_p_values(mean_ratio, log_ratio_variance),
            weight=model.compute_test_weights(mean_ratio),
            is_rise=after_means > (1 + _RATIO_TOLERANCE) * mean_ratio * before_means,
        )

    def _compute_q_values(self, tests: pl.DataFrame) -> pl.DataFrame:
        """Return `row` and the weighted Benjamini-Hochberg `q_value` of `tests`. The omitted rows have a q-value of 1.

        Rises and falls are corrected separately, and so are rows whose node left or joined, as many findings of one
        kind would lower the threshold for the others. The smallest q-value of a family is Simes's p-value for any
        change in it. No q-value is below that times the number of families that share `alpha`.
        """
        families = {
            f"family_{index}": family.select("row", p_value=pl.col("p_value") * pl.mean("weight") / pl.col("weight"))
            for index, family in enumerate(tests.partition_by("is_turnover", "is_rise"))
        }
        query = " UNION ALL ".join(_Q_VALUES_SQL.format(family=name) for name in families)
        q_values = run_query(self.limits, query, **families)
        floor = _DIRECTION_COUNT * parameters.TEST_FAMILY_COUNT * pl.col("smallest")
        return q_values.select("row", pl.max_horizontal("q_value", floor).clip(upper_bound=1))


def _classify_change(alpha: float) -> tuple[pl.Expr, pl.Expr]:
    """Return `change` and `evidence`. Only a node's absence needs no test, as any sparse tie has idle periods."""
    is_near_typical = pl.col("relative_ratio").is_between(
        1 / parameters.MAX_STABLE_FACTOR, parameters.MAX_STABLE_FACTOR
    )
    cases = [
        (pl.col("has_left"), "left", "absence"),
        (pl.col("has_joined"), "new", "absence"),
        (pl.col("q_value").is_null(), None, None),
        ((pl.col("q_value") >= alpha) & pl.col("is_tested") & is_near_typical, "stable", "near_typical"),
        (pl.col("q_value") >= alpha, "stable", "inconclusive"),
        (pl.col("before_rate") == 0, "new", "significant"),
        (pl.col("after_rate") == 0, "ended", "significant"),
        (pl.col("relative_ratio") > 1, "grew", "significant"),
    ]
    change_type, evidence_type = pl.Enum(CHANGES), pl.Enum(EVIDENCE_KINDS)
    change, evidence = pl.lit("faded", change_type), pl.lit("significant", evidence_type)
    for condition, change_value, evidence_value in reversed(cases):
        change = pl.when(condition).then(pl.lit(change_value, change_type)).otherwise(change)
        evidence = pl.when(condition).then(pl.lit(evidence_value, evidence_type)).otherwise(evidence)
    return change.alias("change"), evidence.alias("evidence")
