"""The accuracy and cost of `evolution`, compared with leidenalg's multislice modularity and multilayer Infomap."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

import tieframe as tf
from tests.benchmarks.timing import (
    BenchmarkReport,
    measure_best_time,
    measure_cli,
    measure_leiden_seconds,
    measure_seconds,
)
from tests.support import evolution_scoring
from tests.support.helpers import DATA_DIRECTORY
from tests.support.real_datasets import load_dblp_sig, load_enron
from tieframe.data.changing import changing_groups
from tieframe.runtime import subprocess_pool

PLANTED_CASES = {
    "pairs, sparse": {"activity": 1.2, "mixing": 0.15},
    "pairs, dense": {"activity": 10, "mixing": 0.35, "scatter": True},
    "teams, sparse": {"activity": 1, "team": 5},
    "teams, dense": {"activity": 4, "team": 5, "mixing": 0.3, "scatter": True},
    "25 groups, 12 events": {"node_count": 1000, "group_count": 25, "each": 3},
}
COUPLINGS = (1, 2, 4, 8)
"""The interslice weights that leidenalg is run with, in units of the mean tie weight. The best score counts."""
BASELINE_TIMEOUT_SECONDS = 60
"""The timeout of one baseline run. leidenalg does not always terminate."""
SWAP_FRACTION = 0.2
SEED_COUNT = 3


def _add_period_column(table, results):
    """Add the index of the period of `results` that contains each row's snapshot."""
    period_starts = results.community_periods["since"].unique().sort()
    return table.with_columns(period=period_starts.search_sorted(table["snapshot"], "right").cast(pl.Int64) - 1)


def _build_period_layers(network, results):
    """Return the baselines' input: the ties of each period, weighted by their number of active snapshots."""
    ties = _add_period_column(network.meetings, results).group_by("period", "source", "target").len("weight")
    return ties.cast(pl.Int64).sort(pl.all())


def detect_with_leidenalg(ties, coupling):
    import igraph
    import leidenalg

    node_count = max(ties["source"].max(), ties["target"].max()) + 1
    graphs = []
    for layer in ties.partition_by("period"):
        edges = layer.select("source", "target").rows()
        weights = {"weight": layer["weight"].to_list()}
        graphs.append(igraph.Graph(node_count, edges, vertex_attrs={"id": range(node_count)}, edge_attrs=weights))
    interslice_weight = round(coupling * ties["weight"].mean())
    memberships, _ = leidenalg.find_partition_temporal(
        graphs, leidenalg.RBConfigurationVertexPartition, interslice_weight=interslice_weight, seed=0
    )
    labels = np.array(memberships)
    periods, nodes = np.nonzero(labels >= 0)
    return pl.DataFrame({"period": periods, "node": nodes, "community": labels.ravel()})


def detect_with_infomap(ties):
    import infomap

    solver = infomap.Infomap(two_level=True, silent=True, seed=1, multilayer_relax_rate=0.25)
    for period, source, target, weight in ties.iter_rows():
        solver.add_multilayer_intra_link(period, source, target, weight)
    solver.run()
    assignments = [(state.layer_id, state.node_id, state.module_id) for state in solver.nodes]
    return pl.DataFrame(assignments, ["period", "node", "community"], orient="row")


def _time_detection(detect, *arguments):
    return measure_best_time(lambda: detect(*arguments), max_runs=1)


def _score_baseline(true_groups, detect, *arguments):
    """Return the AMI and the seconds of `detect(*arguments)`. A run that fails or times out scores 0."""
    try:
        seconds, labels = subprocess_pool.run_in_subprocess(
            _time_detection, detect, *arguments, timeout_seconds=BASELINE_TIMEOUT_SECONDS
        )
    except subprocess_pool.WorkerProcessError:
        return 0.0, float(BASELINE_TIMEOUT_SECONDS)
    return evolution_scoring.compute_ami(true_groups.join(labels, on=["period", "node"])), seconds


def _generate_case(name, seed):
    """Return the events and the ground truth of a planted case, or of a contact data set with swapped ids."""
    if name in PLANTED_CASES:
        dataset = changing_groups(**PLANTED_CASES[name], seed=seed)
        return dataset.events, dataset.truth
    return evolution_scoring.generate_id_swap_log(name, SWAP_FRACTION, seed)


def _run_evolution(network):
    """Run on a copy of `network`, which has no cached tables."""
    return tf.evolution(replace(network))


def compare_with_baselines(report, seed):
    case_names = list(PLANTED_CASES)
    if DATA_DIRECTORY.exists():
        case_names += ["high school 13", "workplace 15"]
    report.print_header(
        "beside the peers", "input", "AMI", "leidenalg", "Infomap", "s", "leidenalg: s", "ratio", "Infomap: s"
    )
    for name in case_names:
        if not report.is_selected(f"peers {name}"):
            continue
        events, truth = _generate_case(name, seed)
        network = tf.read(events)
        seconds, results = measure_best_time(partial(_run_evolution, network), max_runs=2)
        active_nodes = evolution_scoring.join_true_groups(network, truth)
        ami = evolution_scoring.compute_ami(evolution_scoring.join_communities(active_nodes, results))

        ties = _build_period_layers(network, results)
        true_groups = _add_period_column(active_nodes, results)
        leiden_ami, leiden_seconds = max(
            _score_baseline(true_groups, detect_with_leidenalg, ties, coupling) for coupling in COUPLINGS
        )
        infomap_ami, infomap_seconds = _score_baseline(true_groups, detect_with_infomap, ties)
        scores = (f"{score:.3f}" for score in (ami, leiden_ami, infomap_ami))
        report.print_row(name, *scores, seconds, leiden_seconds, leiden_seconds / seconds, infomap_seconds)


def measure_change_recovery(report, seed):
    seeds = range(seed, seed + SEED_COUNT)
    report.print_header(
        "planted changes, three seeds", "input", "least AMI", "events", "named", "false", "moves found", "false"
    )
    for name, settings in PLANTED_CASES.items():
        scores = [
            evolution_scoring.score_planted_changes(changing_groups(**settings, seed=run_seed)) for run_seed in seeds
        ]
        totals = {key: sum(score[key] for score in scores) for key in scores[0]}
        move_rates = (f"{totals[key] / totals['moves']:.0%}" for key in ("moves found", "false moves"))
        min_ami = min(score["ami"] for score in scores)
        report.print_row(name, f"{min_ami:.3f}", totals["events"], totals["named"], totals["false events"], *move_rates)
    if not DATA_DIRECTORY.exists():
        return
    report.print_header(
        "a fifth trade ids, three seeds", "log", "mean AMI", "least", "reported to move when nobody does"
    )
    for name in ("high school 13", "workplace 15", "workplace 13"):
        amis = [evolution_scoring.score_id_swaps(name, SWAP_FRACTION, run_seed)[0] for run_seed in seeds]
        _, false_move_rate = evolution_scoring.score_id_swaps(name, 0, 0)
        report.print_row(name, f"{np.mean(amis):.3f}", f"{min(amis):.3f}", f"{false_move_rate:.1%}")


def measure_reproducibility(report, seed):
    if not DATA_DIRECTORY.exists():
        return
    loaders = {
        "KDD": partial(tf.read, DATA_DIRECTORY / "dblp-acm-sig" / "kdd.bib.gz"),
        "UC Irvine": partial(tf.read, DATA_DIRECTORY / "edge-lists" / "out.opsahl-ucsocial"),
        "Enron": load_enron,
        "dblp SIG": load_dblp_sig,
    }
    report.print_header("movers under two seeds", "log", "first", "second", "both")
    for name, load_network in loaders.items():
        network = load_network()
        first, second = (set(tf.evolution(network, seed=seed + offset).moves["node"]) for offset in range(2))
        report.print_row(name, len(first), len(second), len(first & second))


def measure_resource_usage(report, seed):
    report.print_header("cost", "input", "ties", "s", "Leiden runs", "peak GB of the command")
    with report.create_temporary_directory() as directory:
        paths = {"dblp SIG": DATA_DIRECTORY / "dblp-acm-sig"} if DATA_DIRECTORY.exists() else {}
        for node_count in (6000, 60_000):
            path = directory / f"{node_count}.parquet"
            changing_groups(node_count, node_count // 50, each=node_count // 1000, seed=seed).events.write_parquet(path)
            paths[f"{node_count:,} people"] = path
        for name, path in paths.items():
            network = tf.read(path)
            graph = network.encoded_meetings.to_graph().to_igraph()
            leiden_seconds = measure_leiden_seconds(graph)
            seconds = measure_seconds(_run_evolution, network, max_runs=2, time_limit_seconds=20)
            peak_gb = measure_cli("evolution", path, "-o", directory / "out").peak_gb
            report.print_row(name, graph.ecount(), seconds, seconds / leiden_seconds, peak_gb)


def run_evolution_benchmark(report: BenchmarkReport, seed: int):
    """Run the benchmarks that the first word of the case filter selects."""
    benchmarks = {
        "known": measure_change_recovery,
        "seeds": measure_reproducibility,
        "peers": compare_with_baselines,
        "cost": measure_resource_usage,
    }
    name_filter, _, _ = report.case_filter.partition(" ")
    for name, run_benchmark in benchmarks.items():
        if name_filter in name:
            run_benchmark(report, seed)
