"""Births, deaths, growth and decline: the events in which a community gains or loses active members."""

import polars as pl

from tieframe.methods.evolution import parameters
from tieframe.methods.evolution.backbone import Backbone
from tieframe.methods.evolution.lifetimes import find_lifetime_boundaries, find_trends
from tieframe.methods.evolution.perturbation import PerturbedRuns
from tieframe.model.frames import unpivot_endpoints

_IS_BIRTH = pl.col("kind") == "birth"
_IS_OUTSIDE_LIFETIME = (pl.col("period") < pl.col("event_period")) == _IS_BIRTH
_EVENT_KEY = ["label", "kind"]


def detect_turnover_events(
    runs: PerturbedRuns, labels: pl.Series, flows: pl.DataFrame, activity: pl.DataFrame
) -> tuple[pl.Series, pl.DataFrame]:
    """Detect the supported births, deaths, growth and decline that no split, merge or transfer explains.

    Args:
        runs: The perturbed runs.
        labels: The label of each state.
        flows: The supported flows.
        activity: One row per `state` and `snapshot` in which its node is active.

    Returns:
        The labels, in which no community has a state outside its lifetime except in the adjacent period. Also one row
        per event: `label`, `kind`, `start_period`, `event_period`, `end_period` and `support`.
    """
    graph = runs.backbone.graph
    sizes = graph.count_members(labels)
    boundaries = find_lifetime_boundaries(sizes, graph.period_count)
    # The founding or the scattering of a community has been tested as a flow.
    scattered_events = pl.concat(
        flows.filter(pl.col(other_column).is_null()).select("support", label=column, kind=pl.lit(kind))
        for kind, column, other_column in (("birth", "label", "previous_label"), ("death", "previous_label", "label"))
    )
    boundaries = _select_significant_silences(runs, labels, boundaries, activity)
    boundaries = boundaries.join(scattered_events, on=_EVENT_KEY, how="left")
    is_tested = pl.col("support").is_not_null()
    silences = boundaries.filter(~is_tested)
    trends = find_trends(sizes, graph.period_count, graph.states_per_observation)
    columns = [*_EVENT_KEY, "start_period", "event_period", "end_period"]
    candidates = _drop_events_near_flows(pl.concat([silences.select(columns), trends.select(columns)]), flows)
    candidates = candidates.join(_compute_support(runs, labels, candidates), on=_EVENT_KEY)
    events = pl.concat([candidates, boundaries.filter(is_tested).select(candidates.columns)])
    return _clear_lifetimes(runs.backbone, labels, events.filter(pl.col("support") >= parameters.MIN_SUPPORT))


def _drop_events_near_flows(events: pl.DataFrame, flows: pl.DataFrame) -> pl.DataFrame:
    """Drop each gain of members that a flow into the community explains, and each loss that a flow out of it does."""
    is_gain = pl.col("kind").is_in(["birth", "growth"])
    flow_ends = pl.concat(
        flows.select(label=column, flow_period="event_period", is_gain=column == "label")
        for column in ("previous_label", "label")
    )
    is_near = (pl.col("event_period") - pl.col("flow_period")).abs() <= parameters.MAX_EVENT_PERIOD_DISTANCE
    explained_events = events.with_columns(is_gain=is_gain).join(flow_ends, on=["label", "is_gain"]).filter(is_near)
    return events.join(explained_events, on=_EVENT_KEY, how="anti")


def _select_significant_silences(
    runs: PerturbedRuns, labels: pl.Series, boundaries: pl.DataFrame, activity: pl.DataFrame
) -> pl.DataFrame:
    """Keep the `boundaries` beyond which a community is absent for longer than chance or its own pauses explain."""
    if boundaries.is_empty():
        return boundaries
    snapshots = runs.snapshot_periods
    meeting_counts = snapshots.group_by("period").agg(pl.sum("meeting_count")).sort("period")["meeting_count"]
    elapsed_fractions = pl.concat([pl.Series([0]), meeting_counts.cum_sum()]) / meeting_counts.sum()
    elapsed_fraction = pl.lit(elapsed_fractions).gather("event_period")
    lifetime_fraction = pl.when(_IS_BIRTH).then(1 - elapsed_fraction).otherwise(elapsed_fraction)
    # The probability that all observations of a permanent community would fall in that fraction of the log.
    p_value = lifetime_fraction ** (pl.col("state_count") / runs.backbone.graph.mean_event_size)
    boundaries = boundaries.filter(
        lifetime_fraction <= parameters.MAX_LIFETIME_FRACTION, p_value < parameters.ABSENCE_P_VALUE_THRESHOLD
    )
    active_snapshots = activity.select("snapshot", label=labels.gather(activity["state"])).unique()
    active_snapshots = active_snapshots.join(snapshots, on="snapshot").join(boundaries, on="label")
    snapshot = pl.col("snapshot")
    pauses = (
        active_snapshots.filter(~_IS_OUTSIDE_LIFETIME)
        .group_by(_EVENT_KEY)
        .agg(first=snapshot.min(), last=snapshot.max(), longest_pause=snapshot.sort().diff().max())
    )
    initial_silence = pl.when(_IS_BIRTH).then(pl.col("first") - snapshots["snapshot"][0])
    silence = initial_silence.otherwise(snapshots["snapshot"][-1] - pl.col("last"))
    pauses = pauses.filter(silence >= parameters.MIN_SILENCE_PAUSE_RATIO * pl.col("longest_pause"))
    return boundaries.join(pauses, on=_EVENT_KEY, how="semi")


def _compute_support(runs: PerturbedRuns, labels: pl.Series, events: pl.DataFrame) -> pl.DataFrame:
    """Return the `support` of each event that at least one run shows.

    A run shows it if it has a community with `MIN_COUNTERPART_OVERLAP` of the states of each, whose share of the active
    nodes changes in the same direction, by the ratio that the kind of event requires.
    """
    if events.is_empty() or not runs.ensemble_labels.width:
        return events.clear().select(*_EVENT_KEY, support=pl.lit(0.0))
    run_labels = runs.translate_labels(labels)
    states = runs.backbone.graph.attach_labels(labels).select("state", "node", "period", "label")
    activity = unpivot_endpoints(runs.pair_weights, "snapshot", "fold").unique()
    activity = activity.join(runs.snapshot_positions, on="snapshot").join(states, on=["node", "period"])
    is_after = pl.col("period") >= pl.col("event_period")
    is_in_window = pl.col("period").is_between("start_period", "end_period", closed="left")
    # A shifted border puts the first members of a new community into the preceding period, which is therefore skipped.
    is_transitional = pl.col("period") == pl.col("event_period") - (pl.col("kind") == "birth")
    is_boundary = pl.col("kind").is_in(["birth", "death"])
    sides = []
    for batch in runs.iter_batches(activity.select("state", "fold", "midpoint")):
        batch = batch.select("run", "period", "state").unique()
        batch = batch.with_columns(
            label=labels.gather(batch["state"]), run_label=run_labels.get_labels(batch["run"], batch["state"])
        )
        overlaps = batch.group_by("run", "label", "run_label").len()
        overlap = pl.col("len")
        larger_size = pl.max_horizontal(overlap.sum().over("run", "label"), overlap.sum().over("run", "run_label"))
        counterparts = overlaps.filter(overlap > parameters.MIN_COUNTERPART_OVERLAP * larger_size)
        sizes = batch.group_by("run", "run_label", "period").len("size")
        periods = events.join(counterparts, on="label").join(batch.group_by("run", "period").len("total"), on="run")
        periods = periods.filter(is_in_window).join(sizes, on=["run", "run_label", "period"], how="left")
        size = pl.col("size") * ~(is_boundary & is_transitional)
        shares = {
            name: size.filter(is_side).sum() / pl.col("total").filter(is_side).sum()
            for name, is_side in (("before", ~is_after), ("after", is_after))
        }
        sides.append(periods.group_by(*_EVENT_KEY, "run").agg(**shares))
    ratio = pl.col("after") / pl.col("before")
    contrast = pl.when(pl.col("kind").is_in(["birth", "growth"])).then(ratio).otherwise(1 / ratio)
    min_contrast = pl.when(is_boundary).then(parameters.MIN_BOUNDARY_CONTRAST).otherwise(parameters.MIN_TREND_CONTRAST)
    confirmations = pl.concat(sides).filter(contrast.fill_nan(0) >= min_contrast)
    return confirmations.group_by(_EVENT_KEY).agg(support=runs.support)


def _clear_lifetimes(backbone: Backbone, labels: pl.Series, events: pl.DataFrame) -> tuple[pl.Series, pl.DataFrame]:
    """Give the states before a community's birth or after its death the label that most of their weight leads to.

    The event is dropped if such a state stays in the community, unless it is in the adjacent period and that is neither
    the first nor the last.
    """
    boundaries = events.filter(pl.col("kind").is_in(["birth", "death"]))
    if boundaries.is_empty():
        return labels, events
    graph = backbone.graph

    def find_outside_states(current_labels: pl.Series) -> pl.DataFrame:
        """Return the states that have a label outside its lifetime."""
        return graph.attach_labels(current_labels).join(boundaries, on="label").filter(_IS_OUTSIDE_LIFETIME)

    outside_states = find_outside_states(labels).select("state", "node", *_EVENT_KEY)
    is_outside = pl.repeat(False, len(labels), eager=True).scatter(outside_states["state"], True)
    key = ["node", *_EVENT_KEY]
    replacements = (
        graph.select_edges(is_outside, labels)
        .join(outside_states.drop("node"), on="state")
        .group_by(*key, "neighbor_label")
        .agg(pl.sum("weight"))
        .sort("weight", "neighbor_label", descending=[True, False])
        .unique(key, keep="first")
        .join(outside_states, on=key)
    )

    def apply_replacements(rows: pl.DataFrame) -> pl.Series:
        """Return `labels` with the replacements in `rows`, as far as the timeless partition permits."""
        return backbone.constrain_labels(labels.clone().scatter(rows["state"], rows["neighbor_label"]))

    adjacent_period = pl.col("event_period") - _IS_BIRTH
    period = pl.col("period")
    is_tolerated = (period == adjacent_period) & period.is_between(1, graph.period_count - 2)
    failures = find_outside_states(apply_replacements(replacements)).filter(~is_tolerated)
    events = events.join(failures, on=_EVENT_KEY, how="anti")
    return apply_replacements(replacements.join(failures, on=_EVENT_KEY, how="anti")), events
