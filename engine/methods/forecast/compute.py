"""The steps of `forecast`: the examples of each period, the backtest on the last, and the forecast beyond it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from tieframe.kernels.arrays import decode_lists
from tieframe.methods.forecast import inactivity, partner_backtest, partners
from tieframe.methods.forecast.candidates import CandidateGraph, compute_path_count
from tieframe.methods.forecast.evaluation import Backtest
from tieframe.methods.forecast.fitting import Examples, can_fit_model
from tieframe.methods.forecast.history import History, MeetingLog
from tieframe.methods.forecast.outputs import (
    INACTIVITY_TASK,
    MODEL_SCORE,
    NEW_PARTNERS_TASK,
    ForecastMetadata,
    ForecastTable,
    TaskMetadata,
)
from tieframe.methods.forecast.parameters import LIKELIEST_TIE_COUNT, PERIOD_FRACTIONS, PROBABILITY_DIGITS
from tieframe.methods.shared.options import SeedOptions
from tieframe.methods.shared.prediction.parameters import MIN_EXAMPLES_PER_CLASS
from tieframe.methods.shared.prediction.split import find_holdout_cutoff
from tieframe.model.meetings import ENDPOINT_COLUMNS, SORTED_ENDPOINTS
from tieframe.model.method_result import MethodResult, ResultTables
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable
from tieframe.runtime.progress import track_stage

# Progress weights: each stage's typical fraction of the time of the method.
_EXAMPLES_WEIGHT = 0.1
_BACKTEST_WEIGHT = 0.35
_FORECAST_WEIGHT = 0.45


@dataclass(frozen=True)
class Period:
    """The snapshots [`start`, `stop`), whose outcomes are predicted from the snapshots before them."""

    recent_start: int
    """The start of the preceding period."""
    start: int
    stop: int
    interaction_count: int


@dataclass
class _Task:
    """The examples and the backtest of one of the two forecasts."""

    name: str
    score_names: Sequence[str]
    required_examples: str
    """Describes the positive and the negative examples, in the reason why there are too few."""
    periods: list[Examples] = field(default_factory=list)
    backtest: Backtest = field(default_factory=Backtest)

    @property
    def score(self) -> str | None:
        """The score that the forecast uses, or None if the last period has too few examples."""
        return self.backtest.select_score() if can_fit_model(self.periods) else None

    @property
    def reason(self) -> str | None:
        """Why there is no forecast, or no backtest of the model."""
        if self.score and MODEL_SCORE in self.backtest.metrics:
            return None
        quarter = "third" if self.score and self.backtest.metrics else "last"
        examples = self.required_examples.format(count=MIN_EXAMPLES_PER_CLASS, period=f"its {quarter} quarter")
        return f"the log is too short or too stable: a fit needs {examples}"

    def to_metadata(self) -> TaskMetadata:
        """Describe the task for `run.json`."""
        backtest = self.backtest
        return TaskMetadata(self.score, self.reason, backtest.has_skill, backtest.tested_nodes, backtest.outcomes)


def find_periods(log: MeetingLog, snapshot_count: int) -> list[Period]:
    """Return the second, third and last quarter of the ordinary interactions. A log of few snapshots has fewer."""
    meetings = log.meetings.select("snapshot", "interactions").filter(pl.col("interactions") > 0)
    meetings = meetings.group_by("snapshot").agg(pl.col("interactions").cast(pl.Int64).sum())
    stops = [snapshot_count]
    interaction_counts: list[int] = []
    for fraction in PERIOD_FRACTIONS:
        if meetings.height > 1:
            cutoff, interaction_count = find_holdout_cutoff(meetings, fraction)
            meetings = meetings.filter(pl.col("snapshot") < cutoff)
            stops.insert(0, cutoff)
            interaction_counts.insert(0, interaction_count)
    return [Period(*fields) for fields in zip([0, *stops], stops, stops[1:], interaction_counts, strict=False)]


def compute_forecast(network: Network, options: SeedOptions) -> MethodResult[ForecastMetadata]:
    """Forecast new partners and inactivity from the end of the log, and backtest both on its last quarter."""
    seed = options.seed
    limits = network.limits
    snapshot_count = network.timeline.snapshot_count
    log = MeetingLog.from_network(network)
    periods = find_periods(log, snapshot_count)
    cutoff = periods[-1].start if periods else 0
    time_unit = periods[-1].interaction_count if periods else network.counts["interactions"]
    path_count = compute_path_count(network.nodes.height)

    partner_task = _Task(
        NEW_PARTNERS_TASK,
        partners.SCORE_NAMES,
        "{count} new partners among known nodes in {period}, and as many pairs that did not meet",
    )
    inactivity_task = _Task(
        INACTIVITY_TASK,
        inactivity.SCORE_NAMES,
        "{count} nodes that became inactive in {period}, and as many that did not",
    )
    for period in periods:
        # The backtest precedes the addition of the period's own examples, so that no fit has seen them.
        is_held_out = period is periods[-1]
        with track_stage(
            "backtest" if is_held_out else "examples", _BACKTEST_WEIGHT if is_held_out else _EXAMPLES_WEIGHT
        ):
            history = History.from_log(log, period.recent_start, period.start, time_unit, seed)
            labels = inactivity.label_inactive_nodes(history, log.find_active_nodes(period.start, period.stop))
            if is_held_out:
                inactivity_task.backtest = inactivity.run_backtest(history, inactivity_task.periods, labels)
            inactivity_task.periods.append(inactivity.build_examples(history, labels))
            new_ties = history.index_pairs(log.find_new_ties(period.start, period.stop))
            if new_ties.height < MIN_EXAMPLES_PER_CLASS:
                partner_task.periods.append(Examples(pl.DataFrame(), pl.Series(dtype=pl.Boolean), new_ties.height))
                continue
            graph = CandidateGraph.from_history(history, path_count, seed)
            if is_held_out:
                partner_task.backtest = partner_backtest.run_backtest(graph, partner_task.periods, new_ties, limits)
            length = period.interaction_count / time_unit
            partner_task.periods.append(partners.build_examples(graph, new_ties, length, seed, limits))
            del graph

    with track_stage("forecast", _FORECAST_WEIGHT):
        history = History.from_log(log, cutoff, snapshot_count, time_unit, seed)
        graph = CandidateGraph.from_history(history, path_count, seed)
        ties = partners.forecast_partners(graph, partner_task.periods, partner_task.score, limits)
        nodes = _forecast_nodes(history, inactivity_task)

    tables: ResultTables = {
        ForecastTable.TIE_FORECAST: ChunkedTable.from_slices(ties, limits.batch_rows).map_chunks(
            lambda chunk: _decode_ties(network, chunk)
        ),
        ForecastTable.NODE_FORECAST: network.decode_nodes(
            nodes.with_columns(network.decode_snapshots(nodes["last_snapshot"]))
        ),
        **_build_backtest_tables([partner_task, inactivity_task]),
    }
    since = network.decode_snapshots(pl.Series([cutoff]))[0]
    inactive_count = round(float(nodes["inactivity_probability"].to_numpy().sum()), 1)
    metadata = ForecastMetadata(
        horizon=snapshot_count - cutoff,
        since=since if isinstance(since, int) else since.isoformat(" "),
        recent_nodes=nodes.height,
        new_partners=partner_task.to_metadata(),
        inactivity=inactivity_task.to_metadata(),
        expected_inactive_nodes=inactive_count if inactivity_task.score else None,
        likeliest=tuple(_select_likeliest_ties(network, ties).rows()),
    )
    return MethodResult(metadata, tables)


def _forecast_nodes(history: History, task: _Task) -> pl.DataFrame:
    """Return the rows of `node_forecast`, with node codes and snapshot indices."""
    recent_nodes = history.recent_nodes
    probabilities = pl.Series(dtype=pl.Float64).clear(len(recent_nodes))
    if task.score:
        probabilities = inactivity.predict_inactivity(history, task.periods, task.score)
    columns = {
        "node": history.node_codes[recent_nodes],
        "inactivity_probability": probabilities.round_sig_figs(PROBABILITY_DIGITS),
        "last_snapshot": history.last_snapshots[recent_nodes],
    }
    return pl.DataFrame(columns).sort("node")


def _build_backtest_tables(tasks: Sequence[_Task]) -> ResultTables:
    """Return `forecast_backtest`, and `forecast_calibration` if any model was tested."""
    rows = (task.backtest.to_table(task.name, task.score_names, task.score, task.reason) for task in tasks)
    tables: ResultTables = {ForecastTable.BACKTEST: pl.concat(rows)}
    calibrations = [
        task.backtest.calibration.select(pl.lit(task.name).alias("task"), pl.all())
        for task in tasks
        if task.backtest.calibration is not None
    ]
    if calibrations:
        tables[ForecastTable.CALIBRATION] = pl.concat(calibrations)
    return tables


def _decode_ties(network: Network, ties: pl.DataFrame) -> pl.DataFrame:
    """Replace the node codes in rows of `tie_forecast` by ids, and append labels if the nodes have them."""
    shared_codes = ties["shared_partners"]
    ties = ties.with_columns(pl.col("reason").cast(pl.String), decode_lists(network.nodes["node"], shared_codes))
    ties = network.decode_pairs(ties, directed=True)
    if "label" in network.nodes:
        return ties.with_columns(shared_partner_labels=decode_lists(network.nodes["label"], shared_codes))
    return ties


def _select_likeliest_ties(network: Network, ties: pl.DataFrame) -> pl.DataFrame:
    """Return the decoded ends and the probability of the likeliest pairs. The ranks of the ids order equal ones."""
    pairs = ties.filter(pl.col("rank") <= LIKELIEST_TIE_COUNT).select("probability", **SORTED_ENDPOINTS).drop_nulls()
    node_ranks = [network.node_rank.gather(pairs[endpoint]) for endpoint in ENDPOINT_COLUMNS]
    pairs = pairs.with_columns(low_rank=pl.min_horizontal(node_ranks), high_rank=pl.max_horizontal(node_ranks))
    sort_keys = ["probability", "low_rank", "high_rank"]
    # A pair may be listed for both of its ends.
    best = pairs.top_k(2 * LIKELIEST_TIE_COUNT, by=sort_keys).unique().sort(sort_keys, descending=True)
    return network.decode_pairs(best.head(LIKELIEST_TIE_COUNT)).select(*ENDPOINT_COLUMNS, "probability")
