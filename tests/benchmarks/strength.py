"""`strength` against declared friendships and in backtests, the null models on papers, and the cost against `ties`."""

from dataclasses import replace

import numpy as np
import polars as pl

import tieframe as tf
from tests.benchmarks.timing import BenchmarkReport, measure_cli, measure_seconds
from tests.support.helpers import DATA_DIRECTORY
from tests.support.real_datasets import CONTACT_DATASETS, load_dblp_sig, load_enron
from tieframe.data import generators
from tieframe.methods.shared.categories import CLASSES
from tieframe.methods.shared.prediction.metrics import compute_auc_and_average_precision
from tieframe.methods.strength.backtest import SCORE_NAMES

ENDPOINT_COLUMNS = ["source", "target"]
MATHOVERFLOW_PATH = DATA_DIRECTORY / "edge-lists/sx-mathoverflow.txt.gz"


def _sort_endpoints(table):
    endpoints = pl.col(ENDPOINT_COLUMNS).cast(pl.Int64)
    return table.with_columns(source=pl.min_horizontal(endpoints), target=pl.max_horizontal(endpoints))


def load_contacts(name):
    return tf.read(CONTACT_DATASETS[name][0], snapshot="hour")


def load_friendship_cases():
    """Return a network and a function by case. The function keeps the ties with known truth, and adds `is_friend`."""

    def load_school_pairs(name, *extra_columns):
        path = DATA_DIRECTORY / "contacts" / f"HighSchool2013_{name}.csv.gz"
        return _sort_endpoints(
            pl.read_csv(path, separator=" ", has_header=False, new_columns=[*ENDPOINT_COLUMNS, *extra_columns])
        )

    def label_friend_ties(friends, ties):
        return ties.join(
            friends.select(ENDPOINT_COLUMNS).unique().with_columns(is_friend=True), ENDPOINT_COLUMNS, "left"
        ).fill_null(False)

    reported_friends = load_school_pairs("friendship_network")
    facebook_pairs = load_school_pairs("facebook_known_pairs", "link")
    is_surveyed = pl.all_horizontal(
        pl.col(ENDPOINT_COLUMNS).is_in(pl.concat([reported_friends[column] for column in ENDPOINT_COLUMNS]).implode())
    )
    visits = pl.read_csv(DATA_DIRECTORY / "friends/nyc-checkins.csv.gz")
    colocations = visits.group_by("place", "t").agg(members=pl.col("user").unique())
    nyc_friends = _sort_endpoints(
        pl.read_csv(DATA_DIRECTORY / "friends/nyc-friends.csv.gz", new_columns=ENDPOINT_COLUMNS)
    )
    school = load_contacts("high school 13")
    return {
        "reported friends": (school, lambda ties: label_friend_ties(reported_friends, ties.filter(is_surveyed))),
        "Facebook links": (
            school,
            lambda ties: label_friend_ties(
                facebook_pairs.filter(link=1), ties.join(facebook_pairs, ENDPOINT_COLUMNS, "semi")
            ),
        ),
        "New York check-ins": (
            tf.read(colocations.select("members", snapshot=pl.col("t") // (7 * 86400))),
            lambda ties: label_friend_ties(nyc_friends, ties),
        ),
    }


def compute_friendship_aucs(network, label_ties):
    """Return the AUC of the tie class, the interaction count, persistence and strength."""
    class_score = -pl.col("class").cast(pl.Enum(CLASSES)).to_physical().cast(pl.Int64)
    classes = tf.ties(network).ties.select(*ENDPOINT_COLUMNS, class_score)
    ties = label_ties(_sort_endpoints(tf.strength(network).tie_strength.join(classes, ENDPOINT_COLUMNS)))
    scores = ("class", "interactions", "active_snapshots", "strength")
    return [compute_auc_and_average_precision(ties[name], ties["is_friend"])[0] for name in scores]


def get_backtest_loaders():
    return {
        "high school 2013": lambda: load_contacts("high school 13"),
        "workplace 2015": lambda: load_contacts("workplace 15"),
        "MathOverflow": lambda: tf.read(MATHOVERFLOW_PATH, snapshot="month"),
        "Enron": load_enron,
        "dblp SIG": load_dblp_sig,
        "UC Irvine messages": lambda: tf.read(DATA_DIRECTORY / "edge-lists/out.opsahl-ucsocial"),
        "e-mail EU": lambda: tf.read(DATA_DIRECTORY / "email-eu/members.parquet"),
        "workplace 2013": lambda: load_contacts("workplace 13"),
    }


def evaluate_classes_on_sig(null):
    """Classify dblp SIG up to 2010. Return the social share after shuffling, and each class's later recurrence rate."""
    results = tf.ties(tf.cut(load_dblp_sig(), until=2010), null=null)
    later_ties = (
        load_dblp_sig()
        .meetings.filter(pl.col("snapshot") > 2010)
        .select(ENDPOINT_COLUMNS)
        .unique()
        .with_columns(has_recurred=True)
    )
    recurrence_rates = dict(
        results.ties.join(later_ties, ENDPOINT_COLUMNS, "left")
        .fill_null(False)
        .group_by("class")
        .agg(pl.mean("has_recurred"))
        .rows()
    )
    return 1 - results.class_shares["shuffled_share"][-1], [recurrence_rates.get(name) for name in CLASSES]


def measure_quality(report: BenchmarkReport):
    report.print_header("AUC against declared friends", "truth", *SCORE_NAMES[:-1])
    for name, case in load_friendship_cases().items():
        report.print_row(name, *(f"{auc:.3f}" for auc in compute_friendship_aucs(*case)))
    report.print_header("average precision in the backtest", "log", *SCORE_NAMES, "calibration error")
    for name, load_network in get_backtest_loaders().items():
        results = tf.strength(load_network())
        bins = results.recurrence_calibration
        error = np.average((bins["predicted"] - bins["met_again"]).abs(), weights=bins["ties"])
        report.print_row(name, *(f"{value:.3f}" for value in (*results.backtest["average_precision"], error)))
    report.print_header("dblp SIG up to 2010: ties that met again", "null", "social when shuffled", *CLASSES)
    for null in ("auto", "recast"):
        shuffled_social_share, recurrence_rates = evaluate_classes_on_sig(null)
        report.print_row(null, f"{shuffled_social_share:.2%}", *(f"{share:.1%}" for share in recurrence_rates))


def generate_hub_contacts(seed):
    """Return 300,000 contacts among 200,000 nodes, and one more node that meets each of them."""
    pairs = generators.generate_pair_contacts(200_000, 300_000, 2000, 100, repeat_fraction=0.3, seed=seed).events
    hub = pairs.head(200_000).with_columns(source=pl.lit(-1, pl.Int64), target=pl.int_range(pl.len()))
    return pl.concat([pairs, hub])


def measure_speed(report: BenchmarkReport, seed: int):
    generated = {
        "campus stays": generators.generate_campus_stays(2000, 56, seed=seed).events,
        "a hub": generate_hub_contacts(seed),
    }
    report.print_header("cost beside ties", "input", "ties", "command: s", "ratio", "call: s", "ratio")
    with report.create_temporary_directory() as directory:
        cases = {"dblp SIG": (DATA_DIRECTORY / "dblp-acm-sig", "year"), "MathOverflow": (MATHOVERFLOW_PATH, "month")}
        for name, events in generated.items():
            events.write_parquet(directory / f"{name}.parquet")
            cases[name] = (directory / f"{name}.parquet", "day")
        for name, (path, unit) in cases.items():
            if path.exists() and report.is_selected(f"speed {name}"):
                report.print_row(name, *_time_strength_and_ties(path, unit, directory / "out"))


def _time_strength_and_ties(path, unit, output_directory):
    """Return the tie count, then the seconds of `strength` and their ratio to `ties`, as a command and as a call."""
    network = tf.read(path, snapshot=unit)
    arguments = (path, "--snapshot", unit, "-o", output_directory)
    strength_command_seconds = measure_seconds(measure_cli, "strength", *arguments, max_runs=2)
    ties_command_seconds = measure_seconds(measure_cli, "ties", *arguments, max_runs=2)
    strength_call_seconds = measure_seconds(lambda: tf.strength(replace(network)).tie_strength, max_runs=2)
    ties_call_seconds = measure_seconds(lambda: tf.ties(replace(network)).ties, max_runs=2)
    command_cells = (strength_command_seconds, strength_command_seconds / ties_command_seconds)
    call_cells = (strength_call_seconds, strength_call_seconds / ties_call_seconds)
    return len(network.encoded_meetings), *command_cells, *call_cells


def run_strength_benchmark(report: BenchmarkReport, seed: int):
    if DATA_DIRECTORY.exists() and report.is_selected("quality"):
        measure_quality(report)
    if report.case_filter != "quality":
        measure_speed(report, seed)
