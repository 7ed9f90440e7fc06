"""Result quality: communities against ground truth, denoising, and sampled against exact paths."""

from functools import partial

import networkx as nx
import numpy as np
import polars as pl
from scipy.stats import spearmanr

import tieframe as tf
from tests.benchmarks.timing import BenchmarkReport
from tests.support.helpers import DATA_DIRECTORY
from tests.support.noise_networks import NOISE_GENERATORS
from tests.support.real_datasets import CONTACT_DATASETS, GROUND_TRUTH_DATASETS, load_dblp_sig, load_enron
from tieframe.data import generators, sample
from tieframe.graphs.graph import Graph
from tieframe.graphs.jobs import DetectionJob, run_detection_jobs
from tieframe.methods.communities.ground_truth import load_ground_truth
from tieframe.methods.communities.options import CommunitiesOptions
from tieframe.methods.shared.partitioning.partition import find_partition

SEEDS = range(5)
BASELINES = ("Louvain", "weighted Louvain", "Infomap", "Louvain by count", "Infomap by count")
STANDARD_ALGORITHMS = ("louvain", "label-propagation", "infomap", "greedy-modularity")
SYNTHETIC_BENCHMARKS = ("planted", "structure", "overlap")


def run_quality_benchmark(report: BenchmarkReport, seed: int):
    for name, run_benchmark in BENCHMARKS.items():
        if report.is_selected(name) and (DATA_DIRECTORY.exists() or name in SYNTHETIC_BENCHMARKS):
            run_benchmark(report, seed)


class PartitionScorer:
    """Scores partitions of one network against its ground truth."""

    def __init__(self, network, truth):
        self.network = network
        self.truth = load_ground_truth(network, CommunitiesOptions(truth=truth))

    def compute_ami(self, labels):
        return self.truth.score_partition(labels)["ami"]

    def iter_baseline_scores(self):
        """Yield the mean AMI over ten seeds of each of `BASELINES`. Weights are active snapshots or interactions."""
        meetings = self.network.encoded_meetings
        unweighted = meetings.to_graph()
        weighted = meetings.to_graph(weighted=True)
        count_weighted = unweighted.with_weights(np.bincount(meetings.tie_indices, meetings.rows["interactions"]))
        cases = (
            (unweighted, "louvain"),
            (weighted, "louvain"),
            (weighted, "infomap"),
            (count_weighted, "louvain"),
            (count_weighted, "infomap"),
        )
        for graph, algorithm in cases:
            jobs = [DetectionJob("graph", algorithm, repeat) for repeat in range(10)]
            partitions = run_detection_jobs({"graph": graph}, jobs, 0, self.network.limits)
            yield np.mean([self.compute_ami(labels) for labels in partitions])

    def score_recommended_partition(self, seed):
        results = tf.communities(self.network, algorithms="none", seed=seed)
        return self.compute_ami(results.communities["community"].to_numpy())


def score_real_communities(report, seed):
    report.print_header("AMI with the true groups", "set", *BASELINES, "recommended, seed 0", "least of 5", "most of 5")
    score_rows = []
    for name, (log_path, truth_path) in GROUND_TRUTH_DATASETS.items():
        scorer = PartitionScorer(tf.read(log_path), truth_path)
        score_rows.append([*scorer.iter_baseline_scores(), *map(scorer.score_recommended_partition, SEEDS)])
        report.print_row(name, *_format_scores_with_range(score_rows[-1]))
    report.print_row("mean", *_format_scores_with_range(np.mean(score_rows, axis=0)))
    employees = pl.read_csv(
        DATA_DIRECTORY / "enron/employees.tsv", separator="\t", has_header=False, infer_schema=False
    )
    scorer = PartitionScorer(load_enron(), employees[:, [0, 3]])
    report.print_row(
        "Enron",
        *_format_scores_with_range([*scorer.iter_baseline_scores(), *map(scorer.score_recommended_partition, SEEDS)]),
    )


def _format_scores_with_range(scores):
    """Format the baseline scores, then the recommended partition's score at seed 0, its minimum and its maximum."""
    recommended_scores = scores[len(BASELINES) :]
    return (
        f"{score:.3f}" for score in (*scores[: len(BASELINES) + 1], min(recommended_scores), max(recommended_scores))
    )


def score_planted_communities(report, seed):
    cases = {
        "pairs, 200 people, 70% noise": generators.generate_pair_contacts(mixing=0.7, seed=seed),
        "pairs, dense, 80% noise": generators.generate_pair_contacts(contact_count=60_000, mixing=0.8, seed=seed),
        "pairs, sparse, 2,000 people": generators.generate_pair_contacts(2000, 12_000, 20, mixing=0.35, seed=seed),
        "pairs, 100 small groups": generators.generate_pair_contacts(2000, 40_000, 100, mixing=0.4, seed=seed),
        "pairs, two groups": generators.generate_pair_contacts(300, 6000, 2, mixing=0.5, seed=seed),
        "pairs, lasting noise": generators.generate_pair_contacts(mixing=0.5, repeat_fraction=0.6, seed=seed),
        "papers, 12% noise": generators.generate_coauthorship(seed=seed),
        "papers, 35% noise": generators.generate_coauthorship(mixing=0.35, seed=seed),
        "campus stays": generators.generate_campus_stays(400, seed=seed),
        "bills, two parties": generators.generate_team_events(200, 4000, mean_team_size=10, mixing=0.6, seed=seed),
        "bills, with turnover": generators.generate_team_events(
            500, 6000, mean_team_size=8, node_lifetime_years=6, seed=seed
        ),
    }
    report.print_header("AMI with planted groups", "network", *BASELINES, "recommended")
    for name, dataset in cases.items():
        scorer = PartitionScorer(tf.read(dataset.events), dataset.truth)
        report.print_row(
            name,
            *(f"{score:.3f}" for score in (*scorer.iter_baseline_scores(), scorer.score_recommended_partition(seed))),
        )


def score_structure_detection(report, seed):
    report.print_header("the verdict on structure", "network", "result")
    for name, generate_events in NOISE_GENERATORS.items():
        verdicts = [find_partition(tf.read(generate_events(seed + offset)), offset).structure.found for offset in SEEDS]
        report.print_row(f"noise: {name}", f"no structure on {verdicts.count(False)} of {len(verdicts)} seeds")
    for household_count in (300, 5000, 100_000):
        dataset = generators.generate_households(household_count)
        scorer = PartitionScorer(tf.read(dataset.events), dataset.truth)
        report.print_row(f"{household_count:,} households", f"AMI {scorer.score_recommended_partition(seed):.3f}")


def _find_overlapping_nodes(dataset):
    """Return the detected and the planted sets of nodes with a second community."""
    memberships = tf.communities(tf.read(dataset.events), algorithms="none").memberships
    return set(memberships.filter(~pl.col("is_primary"))["node"]), set(dataset.truth.drop_nulls()["node"])


def score_overlapping_memberships(report, seed):
    report.print_header(
        "people in two groups", "people", "contacts", "groups", "mixing", "F1 at 15%", "given two at 0%"
    )
    for node_count, contact_count, group_count, mixing in (
        (400, 20_000, 8, 0.15),
        (400, 20_000, 8, 0.4),
        (120, 40_000, 4, 0.2),
        (300, 12_000, 30, 0.15),
        (400, 4000, 8, 0.15),
        (1000, 6000, 20, 0.1),
    ):
        sizes = (node_count, contact_count, group_count)
        generate_dataset = partial(generators.generate_overlapping_contacts, *sizes, mixing=mixing, seed=seed)
        detected, planted = _find_overlapping_nodes(generate_dataset(overlap_fraction=0.15))
        f1_score = 2 * len(detected & planted) / (len(detected) + len(planted))
        false_positives, _ = _find_overlapping_nodes(generate_dataset(overlap_fraction=0))
        report.print_row(*sizes, mixing, f"{f1_score:.2f}", f"{len(false_positives) / node_count:.1%}")


def _count_events_by_member(network):
    events = network.to_event_table().collect()
    return events.filter(pl.col("members").list.len() > 1)["members"].explode().value_counts()


def score_incremental_updates(report, seed):
    report.print_header(
        "--previous", "network", "earlier nodes", "without news", "those moved", "all moved", "AMI with fresh"
    )
    venues = {name: tf.read(DATA_DIRECTORY / "dblp-acm-sig" / f"{name}.bib.gz") for name in ("kdd", "sigir", "stoc")}
    cases = {f"{name}, 2014 to 2015": (network, 2014, 2015) for name, network in venues.items()}
    cases["Enron, a week"] = (load_enron(), "2001-10-01", "2001-10-08")
    for name, (network, previous_end, current_end) in cases.items():
        previous_network = tf.cut(network, until=previous_end)
        current_network = tf.cut(network, until=current_end)
        previous = tf.communities(previous_network, algorithms="none", seed=seed)
        current = tf.communities(current_network, algorithms="none", seed=seed, previous=previous)
        previous_counts = _count_events_by_member(previous_network)
        current_counts = _count_events_by_member(current_network)
        inactive_nodes = set(previous_counts.join(current_counts, on=["members", "count"])["members"])
        moved_nodes = set(current.changes.filter(kind="move")["node"])
        ami = current.run["communities"]["previous"]["agreement_with_fresh"]
        move_counts = (len(moved_nodes & inactive_nodes), len(moved_nodes))
        report.print_row(name, previous_network.nodes.height, len(inactive_nodes), *move_counts, f"{ami:.2f}")


def _score_standard_algorithms(scorer, ties):
    """Return the mean AMI of `STANDARD_ALGORITHMS` over `SEEDS` on `ties`. An isolated node is its own community."""
    nodes = scorer.network.nodes["node"]
    codes = ties.select(pl.col("source", "target").replace_strict(nodes, range(len(nodes))))
    graph = Graph(len(nodes), codes["source"].to_numpy(), codes["target"].to_numpy())
    jobs = [DetectionJob("graph", algorithm, run_index) for algorithm in STANDARD_ALGORITHMS for run_index in SEEDS]
    partitions = run_detection_jobs({"graph": graph}, jobs, 0, scorer.network.limits)
    return np.mean([scorer.compute_ami(labels) for labels in partitions])


def _format_chosen_filter(metadata):
    return f"recast {metadata['p_rand']:g}" if metadata["filter"] == "recast" else metadata["filter"]


def score_default_filter(report, seed):
    report.print_header("mean AMI of standard algorithms", "set", "filter", "ties kept", "no filter", "default")
    samples = {name: (sample(name), sample(f"{name}_truth")) for name in ("demo", "papers")}
    real_scores = []
    for name, (log_path, truth_path) in (GROUND_TRUTH_DATASETS | samples).items():
        scorer = PartitionScorer(tf.read(log_path), truth_path)
        results = tf.denoise(scorer.network)
        scores = [_score_standard_algorithms(scorer, ties) for ties in (results.ties, results.filtered_ties)]
        if name in GROUND_TRUTH_DATASETS:
            real_scores.append(scores)
        tie_retention = f"{results.filtered_ties.height / results.ties.height:.0%}"
        chosen_filter = _format_chosen_filter(results.run["denoise"])
        report.print_row(name, chosen_filter, tie_retention, *(f"{score:.3f}" for score in scores))
    report.print_row("mean of the real sets", "", "", *(f"{score:.3f}" for score in np.mean(real_scores, axis=0)))


def score_denoising(report, seed):
    report.print_header(
        "default denoising, and classes between two seeds",
        "network",
        "filter",
        "rounds",
        "ties kept",
        "regulars kept",
        "borderline",
        "others that keep their class",
    )
    networks = {
        "Enron by month": load_enron(),
        "MathOverflow": tf.read(DATA_DIRECTORY / "edge-lists/sx-mathoverflow.txt.gz"),
        "dblp SIG": load_dblp_sig(),
        **{name: tf.read(log_path) for name, (log_path, _) in CONTACT_DATASETS.items()},
    }
    for name, network in networks.items():
        metadata = tf.denoise(network).run["denoise"]
        ties, reseeded_ties = (tf.ties(network, seed=run_seed).ties for run_seed in (0, seed))
        shares = (
            metadata["ties_kept"] / ties.height,
            metadata["regulars_kept"],
            ties["borderline"].mean(),
            (ties["class"] == reseeded_ties["class"]).filter(~ties["borderline"]).mean(),
        )
        report.print_row(
            name, _format_chosen_filter(metadata), metadata["rounds"], *(f"{share:.1%}" for share in shares)
        )


def score_path_sampling(report, seed):
    """Compare on the first 15,000 authors of a breadth-first search from the author with the highest degree."""
    graph = tf.ties(load_dblp_sig(), replicas=1).to_networkx()
    start_node = max(graph, key=graph.degree)
    authors = [start_node, *(node for _, node in nx.bfs_edges(graph, start_node))][:15_000]
    events = (
        load_dblp_sig()
        .to_event_table()
        .collect()
        .with_columns(pl.col("members").list.filter(pl.element().is_in(authors)))
    )
    exact, sampled = (tf.validate(tf.read(events), exact=is_exact, shuffles=0, seed=seed) for is_exact in (True, False))
    report.print_header(
        "sampled against exact paths",
        "nodes",
        "sources",
        "betweenness",
        "closeness",
        "edge betweenness",
        "same verdicts",
    )
    measures = (("node_metrics", "betweenness"), ("node_metrics", "closeness"), ("tie_metrics", "betweenness"))
    correlations = (f"{spearmanr(exact[table][name], sampled[table][name]).statistic:.3f}" for table, name in measures)
    matching_count = (exact.verdicts["verdict"] == sampled.verdicts["verdict"]).sum()
    report.print_row(
        exact.nodes.height,
        sampled.run["validate"]["sources"],
        *correlations,
        f"{matching_count} of {exact.verdicts.height}",
    )


BENCHMARKS = {
    "contacts": score_real_communities,
    "planted": score_planted_communities,
    "structure": score_structure_detection,
    "overlap": score_overlapping_memberships,
    "previous": score_incremental_updates,
    "filters": score_default_filter,
    "denoising": score_denoising,
    "sampling": score_path_sampling,
}
