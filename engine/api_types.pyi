"""The static types of the public API. `make docs` generates this file from the options and table keys."""

from datetime import timedelta
from pathlib import Path
from typing import Any, Literal

import polars as pl

from tieframe.core.options import FilePath, NameList
from tieframe.methods.shared.options import Credit, FilterName
from tieframe.model.network import Network as Network
from tieframe.model.options import TimeValue
from tieframe.results import results as _results
from tieframe.results.rich_text import TextDocument

class Results(_results.Results):
    nodes: pl.DataFrame
    tie_counts: pl.DataFrame
    node_history: pl.DataFrame
    node_summary: pl.DataFrame
    tie_summary: pl.DataFrame
    attributes: pl.DataFrame
    events: pl.DataFrame
    merged_names: pl.DataFrame
    likely_aliases: pl.DataFrame
    node_roles: pl.DataFrame
    interaction_roles: pl.DataFrame
    role_shares: pl.DataFrame
    group_roles: pl.DataFrame
    attribute_chance: pl.DataFrame
    attribute_history: pl.DataFrame
    role_history: pl.DataFrame
    role_moves: pl.DataFrame
    ties: pl.DataFrame
    class_shares: pl.DataFrame
    null_distributions: pl.DataFrame
    tie_strength: pl.DataFrame
    backtest: pl.DataFrame
    recurrence_calibration: pl.DataFrame
    node_centrality: pl.DataFrame
    filtered_ties: pl.DataFrame
    filtered_interactions: pl.DataFrame
    rounds: pl.DataFrame
    calibration: pl.DataFrame
    communities: pl.DataFrame
    community_summary: pl.DataFrame
    memberships: pl.DataFrame
    community_ties: pl.DataFrame
    group_mixing: pl.DataFrame
    changes: pl.DataFrame
    community_runs: pl.DataFrame
    community_scores: pl.DataFrame
    community_sizes: pl.DataFrame
    community_profile: pl.DataFrame
    network_stats: pl.DataFrame
    agreement: pl.DataFrame
    truth_scores: pl.DataFrame
    p_rand_curve: pl.DataFrame
    filter_comparison: pl.DataFrame
    community_history: pl.DataFrame
    community_events: pl.DataFrame
    moves: pl.DataFrame
    community_lives: pl.DataFrame
    community_periods: pl.DataFrame
    community_flows: pl.DataFrame
    tie_spells: pl.DataFrame
    node_activity: pl.DataFrame
    node_activity_totals: pl.DataFrame
    network_activity: pl.DataFrame
    group_activity: pl.DataFrame
    group_exchange: pl.DataFrame
    group_totals: pl.DataFrame
    tie_changes: pl.DataFrame
    node_changes: pl.DataFrame
    group_changes: pl.DataFrame
    tie_forecast: pl.DataFrame
    node_forecast: pl.DataFrame
    forecast_backtest: pl.DataFrame
    forecast_calibration: pl.DataFrame
    expertise: pl.DataFrame
    transfers: pl.DataFrame
    regulars: pl.DataFrame
    influence: pl.DataFrame
    uptake: pl.DataFrame
    attribute_summary: pl.DataFrame
    attribute_spread: pl.DataFrame
    attribute_paths: pl.DataFrame
    node_metrics: pl.DataFrame
    tie_metrics: pl.DataFrame
    metric_summary: pl.DataFrame
    tests: pl.DataFrame
    lifetime_tests: pl.DataFrame
    verdicts: pl.DataFrame
    verdicts_without_chance: pl.DataFrame
    role_by_class: pl.DataFrame
    sensitivity: pl.DataFrame

def open(folder: Results | FilePath) -> Results: ...
def explain(results: Results | FilePath, node: Any, other: Any = None) -> TextDocument: ...
def export(results: Results | FilePath, path: FilePath, table: str | None = None) -> Path: ...
def read(
    data: Any = None,
    *,
    since: TimeValue | None = None,
    until: TimeValue | None = None,
    format: str | None = None,
    source: str | None = None,
    target: NameList | None = None,
    time: str | None = None,
    members: NameList | None = None,
    list_sep: str | None = None,
    event: str | None = None,
    node: str | None = None,
    place: str | None = None,
    start: str | None = None,
    end: str | None = None,
    duration: str | None = None,
    within: str | float | timedelta | None = None,
    weight: str | None = None,
    decimal: Literal["auto", "point", "comma"] = "auto",
    directed: Literal["auto", "yes", "no"] = "auto",
    direction: str | None = None,
    incoming: NameList | None = None,
    bipartite: bool = False,
    min_overlap: str | float | timedelta | None = None,
    columns: NameList | None = None,
    ignore_columns: NameList | None = None,
    text: str | None = None,
    tags: str | None = None,
    language: str = "english",
    stop_words: FilePath | NameList | None = None,
    snapshot: str = "auto",
    timezone: str | None = None,
    time_unit: str | None = None,
    time_format: str | None = None,
    where: str | None = None,
    query: str | None = None,
    table: str | None = None,
    aliases: Any = None,
    nodes: Any = None,
    names: Literal["merge", "exact"] = "merge",
    exclude: Any = None,
    keep: Any = None,
    keep_repeats: bool = False,
    max_members: int | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    anonymize: bool = False,
    key: FilePath | None = None,
    keep_tags: bool = False,
    keep_groups: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: Any = None,
    scratch: FilePath | None = None,
) -> Network: ...
def cut(
    network: Network,
    *,
    since: TimeValue | None = None,
    until: TimeValue | None = None,
    snapshot: str | None = None,
    anonymize: bool = False,
    key: FilePath | None = None,
    keep_tags: bool = False,
    keep_groups: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: Any = None,
    scratch: FilePath | None = None,
) -> Network: ...
def run(
    network: Network | Results | Any,
    *,
    by: str | None = None,
    credit: Credit = "auto",
    outliers: Literal["iqr", "z-score"] = "iqr",
    percentiles: str | tuple[float, float] | list[float] = "25,75",
    factor: float = 1.5,
    z_cutoff: float = 3.5,
    edge_rule: Literal["paper", "weak-first"] = "paper",
    min_activity: int = 1,
    min_count: int = 1,
    keep_solo: bool = False,
    by_scope: Literal["whole", "each"] = "whole",
    shuffles: int | None = None,
    exclude_chance: bool = False,
    history: bool = False,
    p_rand: float | Literal["auto"] | None = None,
    replicas: int | Literal["auto"] = "auto",
    null: Literal["auto", "recast", "events", "two-mode"] = "auto",
    exact: bool = False,
    sources: int | None = None,
    resamples: int | None = None,
    filter: FilterName = "auto",
    max_rounds: int | None = None,
    resolution: float | Literal["auto"] = "auto",
    community_names: Any = None,
    algorithms: NameList | None = None,
    repeats: int | None = None,
    time_limit: float = 300.0,
    truth: Any = None,
    truth_from: NameList | None = None,
    previous: Any = None,
    window: str | int = "auto",
    before: TimeValue | tuple[TimeValue, TimeValue] | None = None,
    after: TimeValue | tuple[TimeValue, TimeValue] | None = None,
    sensitivity: bool = False,
    skip: NameList | None = None,
    studies: bool = False,
    anonymize: bool = False,
    key: FilePath | None = None,
    keep_tags: bool = False,
    keep_groups: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: Any = None,
    scratch: FilePath | None = None,
    seed: int = 0,
    alpha: float = 0.05,
) -> Results: ...
def inspect(
    network: Network | Results | Any,
    *,
    anonymize: bool = False,
    key: FilePath | None = None,
    keep_tags: bool = False,
    keep_groups: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: Any = None,
    scratch: FilePath | None = None,
) -> Results: ...
def roles(
    network: Network | Results | Any,
    *,
    by: str | None = None,
    credit: Credit = "auto",
    outliers: Literal["iqr", "z-score"] = "iqr",
    percentiles: str | tuple[float, float] | list[float] = "25,75",
    factor: float = 1.5,
    z_cutoff: float = 3.5,
    edge_rule: Literal["paper", "weak-first"] = "paper",
    min_activity: int = 1,
    min_count: int = 1,
    keep_solo: bool = False,
    by_scope: Literal["whole", "each"] = "whole",
    shuffles: int | None = None,
    exclude_chance: bool = False,
    history: bool = False,
    anonymize: bool = False,
    key: FilePath | None = None,
    keep_tags: bool = False,
    keep_groups: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: Any = None,
    scratch: FilePath | None = None,
    seed: int = 0,
    alpha: float = 0.05,
) -> Results: ...
def ties(
    network: Network | Results | Any,
    *,
    p_rand: float | Literal["auto"] | None = None,
    replicas: int | Literal["auto"] = "auto",
    null: Literal["auto", "recast", "events", "two-mode"] = "auto",
    anonymize: bool = False,
    key: FilePath | None = None,
    keep_tags: bool = False,
    keep_groups: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: Any = None,
    scratch: FilePath | None = None,
    seed: int = 0,
) -> Results: ...
def strength(
    network: Network | Results | Any,
    *,
    p_rand: float | Literal["auto"] | None = None,
    replicas: int | Literal["auto"] = "auto",
    null: Literal["auto", "recast", "events", "two-mode"] = "auto",
    anonymize: bool = False,
    key: FilePath | None = None,
    keep_tags: bool = False,
    keep_groups: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: Any = None,
    scratch: FilePath | None = None,
    seed: int = 0,
) -> Results: ...
def centrality(
    network: Network | Results | Any,
    *,
    exact: bool = False,
    sources: int | None = None,
    resamples: int | None = None,
    anonymize: bool = False,
    key: FilePath | None = None,
    keep_tags: bool = False,
    keep_groups: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: Any = None,
    scratch: FilePath | None = None,
    seed: int = 0,
) -> Results: ...
def denoise(
    network: Network | Results | Any,
    *,
    p_rand: float | Literal["auto"] | None = None,
    replicas: int | Literal["auto"] = "auto",
    null: Literal["auto", "recast", "events", "two-mode"] = "auto",
    filter: FilterName = "auto",
    max_rounds: int | None = None,
    anonymize: bool = False,
    key: FilePath | None = None,
    keep_tags: bool = False,
    keep_groups: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: Any = None,
    scratch: FilePath | None = None,
    seed: int = 0,
    alpha: float = 0.05,
) -> Results: ...
def communities(
    network: Network | Results | Any,
    *,
    by: str | None = None,
    resolution: float | Literal["auto"] = "auto",
    community_names: Any = None,
    p_rand: float | Literal["auto"] | None = None,
    replicas: int | Literal["auto"] = "auto",
    null: Literal["auto", "recast", "events", "two-mode"] = "auto",
    filter: FilterName = "auto",
    max_rounds: int | None = None,
    algorithms: NameList | None = None,
    repeats: int | None = None,
    time_limit: float = 300.0,
    truth: Any = None,
    truth_from: NameList | None = None,
    previous: Any = None,
    anonymize: bool = False,
    key: FilePath | None = None,
    keep_tags: bool = False,
    keep_groups: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: Any = None,
    scratch: FilePath | None = None,
    seed: int = 0,
    alpha: float = 0.05,
) -> Results: ...
def evolution(
    network: Network | Results | Any,
    *,
    resolution: float | Literal["auto"] = "auto",
    community_names: Any = None,
    window: str | int = "auto",
    anonymize: bool = False,
    key: FilePath | None = None,
    keep_tags: bool = False,
    keep_groups: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: Any = None,
    scratch: FilePath | None = None,
    seed: int = 0,
) -> Results: ...
def activity(
    network: Network | Results | Any,
    *,
    window: str | int = "auto",
    by: str | None = None,
    resolution: float | Literal["auto"] = "auto",
    community_names: Any = None,
    anonymize: bool = False,
    key: FilePath | None = None,
    keep_tags: bool = False,
    keep_groups: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: Any = None,
    scratch: FilePath | None = None,
    seed: int = 0,
) -> Results: ...
def compare(
    network: Network | Results | Any,
    *,
    by: str | None = None,
    resolution: float | Literal["auto"] = "auto",
    community_names: Any = None,
    before: TimeValue | tuple[TimeValue, TimeValue] | None = None,
    after: TimeValue | tuple[TimeValue, TimeValue] | None = None,
    anonymize: bool = False,
    key: FilePath | None = None,
    keep_tags: bool = False,
    keep_groups: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: Any = None,
    scratch: FilePath | None = None,
    seed: int = 0,
    alpha: float = 0.05,
) -> Results: ...
def forecast(
    network: Network | Results | Any,
    *,
    anonymize: bool = False,
    key: FilePath | None = None,
    keep_tags: bool = False,
    keep_groups: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: Any = None,
    scratch: FilePath | None = None,
    seed: int = 0,
) -> Results: ...
def expertise(
    network: Network | Results | Any,
    *,
    credit: Credit = "auto",
    anonymize: bool = False,
    key: FilePath | None = None,
    keep_tags: bool = False,
    keep_groups: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: Any = None,
    scratch: FilePath | None = None,
    seed: int = 0,
    alpha: float = 0.05,
) -> Results: ...
def validate(
    network: Network | Results | Any,
    *,
    by: str | None = None,
    credit: Credit = "auto",
    outliers: Literal["iqr", "z-score"] = "iqr",
    percentiles: str | tuple[float, float] | list[float] = "25,75",
    factor: float = 1.5,
    z_cutoff: float = 3.5,
    edge_rule: Literal["paper", "weak-first"] = "paper",
    min_activity: int = 1,
    min_count: int = 1,
    keep_solo: bool = False,
    by_scope: Literal["whole", "each"] = "whole",
    shuffles: int | None = None,
    exclude_chance: bool = False,
    history: bool = False,
    p_rand: float | Literal["auto"] | None = None,
    replicas: int | Literal["auto"] = "auto",
    null: Literal["auto", "recast", "events", "two-mode"] = "auto",
    exact: bool = False,
    sources: int | None = None,
    sensitivity: bool = False,
    anonymize: bool = False,
    key: FilePath | None = None,
    keep_tags: bool = False,
    keep_groups: bool = False,
    threads: int | None = None,
    memory_limit: str | int | None = None,
    scheduler: Any = None,
    scratch: FilePath | None = None,
    seed: int = 0,
    alpha: float = 0.05,
) -> Results: ...
