"""The accuracy of `expertise`: on planted truth, on shuffled attributes, and as a predictor compared with counts."""

import polars as pl

import tieframe as tf
from tests.benchmarks.timing import BenchmarkReport
from tests.support.helpers import DATA_DIRECTORY
from tests.support.real_datasets import load_dblp_sig, load_enron
from tieframe.data import generators, topic_generators

SHUFFLE_COUNT = 5
NODE_ATTRIBUTE_COLUMNS = ["node", "attribute"]


def shuffle_attributes_within_years(network, seed):
    events = network.to_event_table().collect().select("members", "has_sender", "time", "attributes")
    year = pl.col("time").dt.year() if events["time"].dtype.is_temporal() else pl.col("time")
    shuffled_attributes = pl.col("attributes").gather(pl.int_range(pl.len()).shuffle(seed)).over(year)
    return tf.read(events.with_columns(shuffled_attributes), snapshot=network.timeline.name)


def collect_credited_attributes(network):
    """Return one row per event and credited member: `node`, and the event's attributes as the list `attribute`."""
    credited_members = pl.when("has_sender").then(pl.col("members").list.head(1)).otherwise("members")
    return network.to_event_table().collect().select(node=credited_members, attribute="attributes").explode("node")


def count_node_attributes(credited_attributes):
    return (
        credited_attributes.explode("attribute")
        .drop_nulls()
        .group_by(NODE_ATTRIBUTE_COLUMNS)
        .len()
        .sort("len", *NODE_ATTRIBUTE_COLUMNS, descending=True)
    )


def format_uptake_ratio(results, across="all"):
    row = results.uptake.filter(across=across).row(0, named=True)
    return f"{row['ratio']:.2f} ({row['low']:.2f} to {row['high']:.2f})" if row["low"] else "-"


def run_expertise_benchmark(report: BenchmarkReport, seed: int):
    benchmarks = {"planted": run_planted_benchmark, "real": run_real_data_benchmark, "future": run_prediction_benchmark}
    for name, run_benchmark in benchmarks.items():
        if report.is_selected(name) and (name == "planted" or DATA_DIRECTORY.exists()):
            run_benchmark(report, seed)


def run_planted_benchmark(report, seed):
    cases = {
        "specialists": topic_generators.generate_specialist_posts(seed=seed),
        "specialists, mostly of common tags": topic_generators.generate_specialist_posts(
            zipf_specialisms=True, seed=seed
        ),
        "Q&A, 40 answers a user": generators.generate_qa_posts(post_count=12_000, seed=seed),
        "Q&A, 13 answers a user": generators.generate_qa_posts(seed=seed),
        "random tags": topic_generators.generate_specialist_posts(specialism_probability=0, seed=seed),
    }
    report.print_header(
        "planted specialisms", "input", "planted", "found", "wrong", "top count: found", "top count: wrong"
    )
    for name, dataset in cases.items():
        network = tf.read(dataset.events)
        truth = dataset.truth.drop_nulls().select("node", attribute="specialism")
        predictions = (
            tf.expertise(network).expertise,
            count_node_attributes(collect_credited_attributes(network)).unique("node", keep="first"),
        )
        cells = []
        for prediction in predictions:
            correct_count = prediction.join(truth, on=NODE_ATTRIBUTE_COLUMNS).height
            cells += [correct_count, prediction.height - correct_count]
        report.print_row(name, truth.height, *cells)
    report.print_header("planted contagion", "chance of catching", "ratio", "attributes shuffled")
    for adoption_probability in (0.0, 0.05, 0.3):
        events = topic_generators.generate_contagion_posts(adoption_probability=adoption_probability, seed=seed).events
        tables = events, events.with_columns(pl.col("attributes").shuffle(seed))
        report.print_row(adoption_probability, *(format_uptake_ratio(tf.expertise(tf.read(table))) for table in tables))


def run_real_data_benchmark(report, seed):
    cases = {
        "dblp SIG": load_dblp_sig,
        "AI, by minute": lambda: tf.read(DATA_DIRECTORY / "stackexchange" / "ai", snapshot="minute"),
        "Bicycles Meta, by minute": lambda: tf.read(
            DATA_DIRECTORY / "stackexchange" / "bicycles.meta", snapshot="minute"
        ),
        "Enron, by month": load_enron,
    }
    columns = ("experts", "shuffled, at most", "ratio", "shuffled", "across brokerage", "across the others")
    report.print_header(f"real logs, and {SHUFFLE_COUNT} shuffles within years", "input", *columns)
    for name, load_network in cases.items():
        network = load_network()
        results = tf.expertise(network)
        shuffled_results = [
            tf.expertise(shuffle_attributes_within_years(network, seed + offset)) for offset in range(SHUFFLE_COUNT)
        ]
        ratios = [shuffled.uptake["ratio"][0] for shuffled in shuffled_results]
        expert_counts = (
            results.run["expertise"]["experts"],
            max(shuffled.run["expertise"]["experts"] for shuffled in shuffled_results),
        )
        role_ratios = format_uptake_ratio(results, "brokerage"), format_uptake_ratio(results, "not brokerage")
        report.print_row(
            name, *expert_counts, format_uptake_ratio(results), f"{min(ratios):.2f} to {max(ratios):.2f}", *role_ratios
        )


def run_prediction_benchmark(report, seed):
    """Compare the test on papers up to 2010 with equally many top-count pairs, by their attribute use after 2010."""
    report.print_header(
        "papers after 2010", "input", "picked by", "pairs", "later papers with it", "among all later papers"
    )
    for name in ("dblp-acm-sig", "dblp-large"):
        network = tf.read(DATA_DIRECTORY / name)
        training_network = tf.cut(network, until=2010)
        holdout_network = tf.cut(network, since=2011)
        credited_attributes = collect_credited_attributes(holdout_network)
        significant_pairs = tf.expertise(training_network).expertise
        papers = holdout_network.to_event_table().collect().select(attribute="attributes")
        base_rates = papers.explode("attribute").group_by("attribute").agg(base_rate=pl.len() / papers.height)
        holdout_counts = count_node_attributes(credited_attributes)
        paper_counts = credited_attributes.group_by("node").len("papers")
        for rule, selected_pairs in (
            ("the test", significant_pairs),
            (
                "count",
                count_node_attributes(collect_credited_attributes(training_network)).head(significant_pairs.height),
            ),
        ):
            scored = (
                selected_pairs.select(NODE_ATTRIBUTE_COLUMNS)
                .join(paper_counts, on="node")
                .join(holdout_counts, on=NODE_ATTRIBUTE_COLUMNS, how="left")
            )
            scored = scored.join(base_rates, on="attribute", how="left").fill_null(0)
            shares = (scored["len"] / scored["papers"]).mean(), scored["base_rate"].mean()
            report.print_row(name, rule, selected_pairs.height, *(f"{share:.1%}" for share in shares))
