"""Comparison of all filters at an equal number of retained ties, which Leão et al. (2018) name as future work."""

from collections.abc import Callable
from typing import Final, Literal, TypeAlias

import numpy as np
import polars as pl

from tieframe.graphs.graph import Graph
from tieframe.graphs.jobs import DetectionJob, run_detection_jobs
from tieframe.graphs.measures import compute_modularity
from tieframe.graphs.search_profile import select_search_profile
from tieframe.kernels.arrays import IntArray
from tieframe.kernels.random_streams import RandomStream, create_rng
from tieframe.methods.shared.filtering import parameters
from tieframe.methods.shared.filtering.filters import NO_FILTER, TIE_FILTERS, FilterInput
from tieframe.methods.shared.options import DenoiseOptions, FilterName
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable

CONTROL_FILTER: Final = "control"
"""The baseline that removes ties at random."""
_ComparedFilter: TypeAlias = FilterName | Literal["none", "control"]

_GRAPH_NAME_TEMPLATE = "{filter_name} {subset_index}"
"""Keys the random stream of community detection. Subset 0 has all snapshots, and subsets 1 and 2 are the halves."""
_METRICS = ("nodes_kept", "modularity", "held_out_modularity", "ami")
_RUN_SCHEMA = {"filter": pl.String, "ties": pl.Int64, **dict.fromkeys(_METRICS, pl.Float64)}


def _build_top_ranked_graph(filter_name: _ComparedFilter, filter_input: FilterInput, tie_fraction: float) -> Graph:
    """Return the graph of the `tie_fraction` of ties that a filter ranks first. Equal scores are ordered at random."""
    graph = filter_input.meetings.to_graph()
    if filter_name == NO_FILTER:
        return graph
    tie_order = create_rng(filter_input.options.randomness.seed, RandomStream.FILTER_TIE_BREAK).permutation(len(graph))
    if filter_name != CONTROL_FILTER:
        scores = TIE_FILTERS[filter_name].score_ties(filter_input)["score"].to_numpy()
        tie_order = tie_order[np.argsort(scores[tie_order], kind="stable")]
    return graph.filter_ties(np.argsort(tie_order) < round(tie_fraction * len(graph)))


def compare_filters(
    network: Network,
    options: DenoiseOptions,
    interaction_roles: ChunkedTable | None,
    retained_tie_count: int,
    compute_ami: Callable[[IntArray], float | None] | None,
) -> pl.DataFrame:
    """Score Leiden's communities after each filter, after no filter, and after a control that removes ties at random.

    Args:
        network: The unfiltered network.
        options: The seed, and the parameters of the filters' tests.
        interaction_roles: The input of the filter `roles`, which is skipped if this is None.
        retained_tie_count: The number of ties that every filter retains.
        compute_ami: Scores node labels against the ground truth, if there is one.

    Returns:
        One row per `filter`: its number of `ties`, and the means over runs of `nodes_kept` (a fraction), `modularity`,
        `held_out_modularity` and `ami`. For `held_out_modularity`, half of the snapshots are filtered, and their
        communities are scored on the weighted graph of the other half.
    """
    meetings = network.encoded_meetings
    halves = meetings.split_alternating_periods(has_spans=network.has_spans) or ()
    applicable_filters = [name for name in TIE_FILTERS if name != "roles" or interaction_roles is not None]
    filter_names: list[_ComparedFilter] = [NO_FILTER, *applicable_filters, CONTROL_FILTER]
    tie_fraction = retained_tie_count / len(meetings)

    graphs: dict[str, Graph] = {}
    origins: dict[str, tuple[str, int]] = {}
    for subset_index, subset in enumerate((meetings, *halves)):
        filter_input = FilterInput(network, subset, options, interaction_roles)
        for filter_name in filter_names:
            graph_name = _GRAPH_NAME_TEMPLATE.format(filter_name=filter_name, subset_index=subset_index)
            graphs[graph_name] = _build_top_ranked_graph(filter_name, filter_input, tie_fraction)
            origins[graph_name] = (filter_name, subset_index)

    run_count = select_search_profile(len(meetings)).filter_comparison_run_count
    jobs = [DetectionJob(graph_name, run_index=index) for graph_name in graphs for index in range(run_count)]
    partitions = run_detection_jobs(graphs, jobs, options.randomness.seed, network.limits)

    holdout_graphs = [half.to_graph(weighted=True) for half in reversed(halves)]
    runs = []
    for job, labels in zip(jobs, partitions, strict=True):
        graph = graphs[job.graph_name]
        name, subset_index = origins[job.graph_name]
        run: dict[str, str | float | None] = {"filter": name}
        if subset_index == 0:
            run["ties"] = len(graph)
            run["nodes_kept"] = float((graph.compute_strengths() > 0).mean())
            run["modularity"] = compute_modularity(graph, labels)
            run["ami"] = compute_ami(labels) if compute_ami else None
        else:
            run["held_out_modularity"] = compute_modularity(holdout_graphs[subset_index - 1], labels)
        runs.append(run)
    runs_by_filter = pl.DataFrame(runs, schema=_RUN_SCHEMA).group_by("filter", maintain_order=True)
    return runs_by_filter.agg(pl.max("ties"), pl.col(_METRICS).mean().round(parameters.SCORE_DECIMALS))
