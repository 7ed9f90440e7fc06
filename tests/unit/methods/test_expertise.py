import math
import random
from datetime import datetime, timedelta

import duckdb
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tieframe as tf
from tests.benchmarks.expertise import shuffle_attributes_within_years
from tests.reference import expertise_definitions as reference
from tests.reference import paper_algorithms
from tests.support.helpers import (
    DATA_DIRECTORY,
    assert_same_tables,
    build_event_network,
    build_pair_network,
    event_list_strategy,
    run_cli_subprocess,
    write_file,
)
from tests.support.real_datasets import load_dblp_sig
from tieframe.data import topic_generators
from tieframe.methods.shared.attributes import parameters
from tieframe.methods.shared.categories import ROLES
from tieframe.sql import build_macro_script

STATISTIC_COLUMNS = ("uses", "events", "since", "last_snapshot", "expected", "expected_events", "p_value", "q_value")
TRANSFER_COLUMNS = ("source", "target", "attribute", "snapshot", "adopted_snapshot")


def generate_events(seed, count, node_count, year_count, tag_count):
    """Return group, directed and one-member events. Each node prefers one tag, and activity is skewed."""
    rng = random.Random(seed)
    events = []
    for _ in range(count):
        members = [int(rng.random() ** 2 * node_count) for _ in range(rng.choice([1, 2, 2, 2, 3, 4]))]
        attributes = [int(rng.random() ** 2 * tag_count) for _ in range(rng.randint(0, 3))]
        if rng.random() < 0.6:
            attributes.append(members[0] % tag_count)
        events.append(
            {
                "members": [f"n{member}" for member in members],
                "sent": rng.random() < 0.5,
                "snapshot": 1900 + rng.randrange(year_count),
                "attributes": [f"a{attribute}" for attribute in attributes],
            }
        )
    return events


# Hypothesis's lists cover edge cases, and the seeded lists contain experts and transfers.
events_strategy = event_list_strategy | st.builds(
    generate_events,
    st.integers(0, 999),
    st.integers(60, 500),
    st.integers(6, 40),
    st.integers(3, 30),
    st.integers(5, 40),
)
options_strategy = st.fixed_dictionaries(
    {"credit": st.sampled_from(["sender", "all"]), "alpha": st.sampled_from([0.05, 0.71, 1])}
)


@pytest.fixture(scope="module")
def plain_duckdb():
    with duckdb.connect() as connection:
        connection.execute(build_macro_script())
        yield connection


def assert_experts_equal(table, experts):
    actual = {(row["node"], row["attribute"]): [row[name] for name in STATISTIC_COLUMNS] for row in table.to_dicts()}
    assert actual.keys() == experts.keys()
    assert all(actual[key] == pytest.approx(statistics, rel=1e-6) for key, statistics in experts.items())


def assert_matches_reference(results, events, credit="sender", alpha=0.05, length=None):
    experts = reference.compute_expertise(events, alpha, length, credit=credit)
    contacts = list(reference.iter_first_contacts(events, credit, length))
    assert_experts_equal(results.expertise, experts)
    assert sorted(results.transfers.select(TRANSFER_COLUMNS).rows()) == reference.list_transfers(contacts)
    assert all(
        ((source, attribute) in experts) == by_expert
        for source, attribute, by_expert in results.transfers["source", "attribute", "by_expert"].rows()
    )

    def index_totals(table, key):
        return {row[0]: row[1:] for row in table[key, "contacts", "taken_up", "expected"].rows()}

    def approximate_uptake(predicate):
        return pytest.approx(reference.compute_uptake(contacts, predicate), abs=1e-3)

    uptake = index_totals(results.uptake, "across")
    assert uptake["all"] == approximate_uptake(lambda contact: True)
    assert uptake["experts"] == approximate_uptake(
        lambda contact: any((source, contact["attribute"]) in experts for source in contact["carriers"])
    )
    influence = index_totals(results.influence, "node")
    assert influence.keys() == {source for contact in contacts for source in contact["carriers"]}
    for node in sorted(influence)[:8]:
        assert influence[node] == approximate_uptake(lambda contact, node=node: node in contact["carriers"])
    for attribute, attribute_totals in list(index_totals(results.attribute_summary, "attribute").items())[:8]:
        assert attribute_totals == approximate_uptake(
            lambda contact, attribute=attribute: contact["attribute"] == attribute
        )
    return experts, contacts


@settings(max_examples=10)
@given(events_strategy, options_strategy)
def test_expertise_tables_match_reference(events, options):
    assert_matches_reference(tf.expertise(build_event_network(events), **options), events, **options)


@settings(max_examples=6)
@given(events=events_strategy, options=options_strategy)
def test_expertise_macros_match_reference(plain_duckdb, events, options):
    plain_duckdb.register("t", build_event_table(events))
    arguments = f"'t', alpha := {options['alpha']}, credit := '{options['credit']}'"
    assert_experts_equal(
        plain_duckdb.sql(f"FROM tf_expertise({arguments})").pl(), reference.compute_expertise(events, **options)
    )
    contacts = list(reference.iter_first_contacts(events, options["credit"]))
    assert sorted(
        plain_duckdb.sql(f"FROM tf_transfers({arguments})").pl().select(TRANSFER_COLUMNS).rows()
    ) == reference.list_transfers(contacts)
    uptake = plain_duckdb.sql(f"SELECT contacts, taken_up, expected FROM tf_uptake({arguments})").fetchall()[0]
    assert uptake == pytest.approx(reference.compute_uptake(contacts), abs=1e-3)


@settings(max_examples=8)
@given(events_strategy, options_strategy, st.booleans())
def test_roles_beyond_chance_requires_significant_relevant_attribute(events, options, keep_solo):
    experts = reference.compute_expertise(events, **options, keep_solo=keep_solo)
    results = tf.roles(build_event_network(events), **options, keep_solo=keep_solo)
    for node, role, relevant, beyond in results.node_roles["node", "role", "relevant", "beyond_chance"].rows():
        assert beyond == (any((node, attribute) in experts for attribute in relevant) if role == "closure" else None)
    assert results.run["roles"]["beyond_chance"] == results.node_roles["beyond_chance"].sum()


def test_expertise_many_periods_and_shards_match_reference_and_one_shard(monkeypatch):
    events = generate_events(1, 4600, 250, 60, 25)
    single_shard = tf.expertise(build_event_network(events))
    experts, contacts = assert_matches_reference(single_shard, events)
    assert (
        len(experts) > 50
        and single_shard.transfers.height > 300
        and {contact["stratum"][-1] for contact in contacts} == {0, 1}
    )
    monkeypatch.setattr(parameters, "MIN_TRIPLES_TO_SPLIT", 0)
    monkeypatch.setattr(parameters, "MAX_TRIPLES_PER_SHARD", 30_000)
    monkeypatch.setattr(parameters, "MAX_SHARDS_FOR_FILTERING", 1)
    assert_same_tables(tf.expertise(build_event_network(events[::-1]), threads=3, memory_limit="200MB"), single_shard)


def generate_thread_events(seed):
    """Return events with days as snapshots, in threads of a few days. A reply may change its attributes."""
    rng = random.Random(seed)
    events = []
    for thread, event in enumerate(generate_events(seed, 450, 40, 60, 25)):
        start = day = event["snapshot"] - 1900
        members, attributes = event["members"], event["attributes"]
        for _ in range(rng.randint(1, 4) if len(set(members)) > 1 else 1):
            events.append(event | {"members": members, "snapshot": day, "attributes": attributes})
            events[-1] |= {"thread": thread, "thread_snapshot": start}
            day += rng.choice([0, 1, 1, 2])
            members = members[::-1]
            if rng.random() < 0.3:
                attributes = [*attributes[1:], f"a{rng.randrange(25)}"]
    return events


def drop_thread_keys(events):
    return [{key: event[key] for key in ("members", "sent", "snapshot", "attributes")} for event in events]


def build_event_table(events):
    return pl.DataFrame(events, schema_overrides={"attributes": pl.List(pl.String)}).rename({"sent": "has_sender"})


def test_expertise_conversations_match_reference_in_engine_roles_and_macros(plain_duckdb):
    events = drop_thread_keys(generate_thread_events(4))
    network = tf.read(build_event_table(events))
    length = network.conversation.length
    results = tf.expertise(network, alpha=0.71)
    experts, contacts = assert_matches_reference(results, events, alpha=0.71, length=length)
    assert length > 1 and len(experts) > 5 and results.transfers.height > 5
    assert results.run["expertise"]["conversation_length"] == length and "two earlier conversations" in str(results)
    roles = tf.roles(network, alpha=0.71, credit="sender", keep_solo=True, shuffles=0).node_roles.filter(role="closure")
    for node, relevant, is_significant in roles["node", "relevant", "beyond_chance"].rows():
        assert is_significant == any((node, attribute) in experts for attribute in relevant)
    plain_duckdb.register("t", build_event_table(events))
    assert_experts_equal(plain_duckdb.sql("FROM tf_expertise('t', alpha := 0.71)").pl(), experts)
    transfers = plain_duckdb.sql("FROM tf_transfers('t')").pl()
    assert sorted(transfers.select(TRANSFER_COLUMNS).rows()) == reference.list_transfers(contacts)


def test_expertise_macros_ignore_continued_rows_and_accept_conversation_length(plain_duckdb):
    events = [event | {"continued": False} for event in generate_events(5, 400, 30, 30, 20)]
    events += [event | {"snapshot": event["snapshot"] + 1, "continued": True} for event in events]
    plain_duckdb.register("t", build_event_table(events))
    experts = reference.compute_expertise(events, 0.3, length=1)
    assert experts
    assert_experts_equal(plain_duckdb.sql("FROM tf_expertise('t', alpha := 0.3)").pl(), experts)
    uptake = plain_duckdb.sql("SELECT contacts, taken_up, expected FROM tf_uptake('t', conversation := 3)").fetchall()
    contacts = list(reference.iter_first_contacts(events, length=3))
    assert uptake[0] == pytest.approx(reference.compute_uptake(contacts), abs=1e-3)


def test_expertise_known_threads_match_reference(plain_duckdb):
    """Each thread starts at its own second of the day, as the engine identifies a thread by its start."""
    events = generate_thread_events(6)
    origin = datetime(2020, 1, 1)
    for event in events:
        if len(set(event["members"])) == 1:
            del event["thread"]
    table = build_event_table(drop_thread_keys(events)).drop("snapshot")
    table = table.with_columns(
        thread=pl.Series([event.get("thread") for event in events]),
        time=pl.Series([origin + timedelta(event["snapshot"], event.get("thread", 0)) for event in events]),
    )
    network = tf.read(table, snapshot="day")
    results = tf.expertise(network, alpha=0.3)
    length = network.conversation.length
    experts = reference.compute_expertise(events, 0.3, length)
    transfers = reference.list_transfers(reference.iter_first_contacts(events, length=length))

    def to_days(result_table, *columns):
        return result_table.with_columns((pl.col(columns).cast(pl.Datetime) - origin).dt.total_days())

    assert experts and transfers
    assert_experts_equal(to_days(results.expertise, "since", "last_snapshot"), experts)
    plain_duckdb.register("t", build_event_table(drop_thread_keys(events)).with_columns(table["thread"]))
    assert_experts_equal(plain_duckdb.sql("FROM tf_expertise('t', alpha := 0.3)").pl(), experts)
    assert sorted(plain_duckdb.sql("FROM tf_transfers('t')").pl().select(TRANSFER_COLUMNS).rows()) == transfers
    actual_transfers = to_days(results.transfers, "snapshot", "adopted_snapshot").select(TRANSFER_COLUMNS)
    assert sorted(actual_transfers.rows()) == transfers


def test_expertise_span_counts_once():
    """Ana's one span with x covers six years, before she meets Cy, who later uses x. She has y in two spans."""
    spans = [("Ana", "Bo", 2001, 2006, "x"), ("Ana", "Cy", 2008, 2008, "x"), ("Cy", "Di", 2010, 2012, "x")]
    spans += [("Ana", "Bo", 2001, 2003, "y"), ("Ana", "Di", 2005, 2008, "y")]
    rows = [(*pair, datetime(start, 2, 1), datetime(end, 3, 1), tag) for *pair, start, end, tag in spans]
    table = pl.DataFrame(rows, schema=["source", "target", "start", "end", "tags"], orient="row")
    network = tf.read(table, snapshot="year")
    results = tf.expertise(network)
    assert results.regulars["attribute", "node", "uses", "events"].rows() == [("x", "Ana", 2, 2), ("y", "Ana", 2, 2)]
    assert (
        results.transfers.is_empty() and not tf.roles(network, alpha=0.5, shuffles=0).node_roles["beyond_chance"].any()
    )


def generate_thread_log(seed, mean_gap_hours, specialism_probability=0.0):
    """Return 60 days of threads and broadcasts among 100 nodes with uneven activity and turnover.

    Each has three Zipf tags. Node i below 50 starts threads with the tag 100 + i at `specialism_probability`.
    """
    rng = np.random.default_rng(seed)
    activity = rng.lognormal(0, 0.2 if specialism_probability else 1, 100)
    midpoints = rng.uniform(15, 45, 100)
    tag_weights = 1 / np.arange(1, 1001)
    rows = []
    for thread in range(3000 if specialism_probability else 1200):
        day = rng.uniform(0, 60)
        weights = activity * (np.abs(midpoints - day) < 30)
        pair = rng.choice(100, 2, replace=False, p=weights / weights.sum()).tolist()
        tags = rng.choice(1000, 3, p=tag_weights / tag_weights.sum()).tolist()
        if pair[0] < 50 and rng.random() < specialism_probability:
            tags[0] = 100 + pair[0]
        if thread < 6:
            rows += [(pair[0], recipient, day, tags) for recipient in range(100)]
        for _ in range(rng.geometric(1 / 4)):
            rows.append((*pair, day, tags))
            pair.reverse()
            day += rng.exponential(mean_gap_hours / 24)
    table = pl.DataFrame(rows, schema=["source", "target", "time", "tags"], orient="row")
    time = pl.from_epoch((pl.col("time") * 86_400 + 1.6e9).cast(pl.Int64))
    return table.with_columns(time, pl.col("tags").cast(pl.List(pl.String)))


@pytest.mark.parametrize(
    ("seed", "mean_gap_hours", "snapshot"),
    [(0, 0.1, "minute"), (1, 3, "hour"), (2, 24, "day"), (3, 48, "day"), (4, 24, "week")],
)
def test_expertise_finds_no_experts_in_random_threads(seed, mean_gap_hours, snapshot):
    network = tf.read(generate_thread_log(seed, mean_gap_hours), snapshot=snapshot)
    assert tf.expertise(network).run["expertise"]["experts"] <= 1
    assert tf.roles(network, shuffles=0).run["roles"]["beyond_chance"] <= 1


def test_expertise_finds_planted_specialisms_in_threads():
    expertise = tf.expertise(tf.read(generate_thread_log(0, 12, 0.5), snapshot="day")).expertise
    is_planted = expertise["attribute"].cast(pl.Int64) == expertise["node"].cast(pl.Int64) + 100
    assert is_planted.sum() >= 45 and is_planted.mean() >= 0.95


def test_uptake_by_role_matches_reference_roles():
    events = generate_events(2, 500, 40, 30, 40)
    events = list(
        {
            (frozenset(event["members"]), event["snapshot"]): event for event in events if len(event["members"]) == 2
        }.values()
    )
    role = {(frozenset(row[:2]), row[2]): ROLES.index(row[-1]) for row in paper_algorithms.classify_roles(events)[1]}
    contacts = list(reference.iter_first_contacts(events))
    results = tf.expertise(build_event_network(events))

    def get_strongest_role(contact):
        return ROLES[
            min(role[frozenset([source, contact["target"]]), contact["snapshot"]] for source in contact["carriers"])
        ]

    uptake = {row[0]: row[1:] for row in results.uptake["across", "contacts", "taken_up", "expected"].rows()}
    for across, names in {**{name: [name] for name in ROLES}, "not brokerage": ["closure", "innocuous"]}.items():
        assert uptake[across] == pytest.approx(
            reference.compute_uptake(contacts, lambda contact, names=names: get_strongest_role(contact) in names)
        )
    assert uptake["brokerage"][0] and uptake["closure"][0]
    assert all(
        ROLES[role[frozenset([source, target]), snapshot]] == role_name
        for source, target, snapshot, role_name in results.transfers["source", "target", "snapshot", "role"].rows()
    )


def test_transfers_match_worked_example():
    """Ana carries x from 2003, and Bo adopts it. Cy only replies, Ed meets Ana too early, and Flo uses it alone."""
    posts = [
        *(("Ana", "Ed", 2001), ("Ana", "Ana", 2002), ("Ana", "Bo", 2003), ("Ana", "Cy", 2003), ("Flo", None, 2003)),
        *(("Ana", "Flo", 2003), ("Bo", "Ana", 2004), ("Cy", "Ana", 2004), ("Bo", "Di", 2005), ("Ed", "Di", 2005)),
        ("Flo", "Di", 2005),
    ]
    table = pl.DataFrame(posts, schema=["source", "target", "year"], orient="row").with_columns(tags=pl.lit("x"))
    results = tf.expertise(tf.read(table))
    assert results.transfers.select(TRANSFER_COLUMNS).rows() == [("Ana", "Bo", "x", 2003, 2005)]
    assert results.attribute_spread.drop("attribute").rows() == [
        (2001, 1, 0, 0),
        (2003, 2, 0, 0),
        (2004, 4, 0, 0),
        (2005, 5, 1, 0),
    ]
    assert results.regulars["node", "uses", "events"].rows() == [("Ana", 3, 5), ("Bo", 2, 2), ("Flo", 2, 2)]
    assert "Bo  x          2003        2005  no" in str(results.explain("Ana")).partition("Passed on")[2]


def test_expertise_matches_worked_example(plain_duckdb):
    """Ana asks about x in 4 of 100 events. The other 96 have distinct tags, and their senders are active once."""
    rows = [("Ana", None if year % 2 else "Bo", year, ["x"]) for year in range(2001, 2005)]
    rows += [(f"n{index}", "Bo", 2001, [f"t{index}"]) for index in range(96)]
    table = pl.DataFrame(rows, schema=["source", "target", "snapshot", "attributes"], orient="row")
    mean = 4 * 0.04
    p_value = 0.04**4 / (1 - 0.96**4)
    plain_duckdb.register("t", table)
    for results in (tf.expertise(tf.read(table)).expertise, plain_duckdb.sql("FROM tf_expertise('t')").pl()):
        assert results["node", "attribute", "uses", "since", "last_snapshot"].rows() == [("Ana", "x", 4, 2001, 2004)]
        assert results["expected", "lift", "q_value"].row(0) == pytest.approx((mean, 25, p_value))


def test_tf_uptake_ratios_interval_matches_worked_example(plain_duckdb):
    """Equal ratios give the Poisson variance, 40 + 2 ** 2 * 6. Unequal ones give (10 - 20) ** 2 + (30 - 20) ** 2."""
    for first, variance in ((20, 64), (10, 200)):
        totals = {"attribute": [0, 1], "taken_up": [first, 40 - first], "expected": 10.0, "control_variance": 3.0}
        plain_duckdb.register("t", pl.DataFrame(totals).with_columns(contacts=100, role=1, by_expert=False))
        spread = math.exp(1.96 * math.sqrt(variance) / 40)
        rows = {
            row[0]: row[1:]
            for row in plain_duckdb.sql("SELECT across, ratio, low, high FROM tf_uptake_ratios('t')").fetchall()
        }
        assert rows["all"] == rows["brokerage"] == pytest.approx((2, 2 / spread, 2 * spread))
        assert rows["experts"] == rows["not brokerage"] == (None, None, None)


@pytest.mark.parametrize("name", ["members", "given", "input_table"])
def test_expertise_macros_accept_any_table_name_types_and_extra_columns(plain_duckdb, name):
    plain_duckdb.execute(f"""
        CREATE OR REPLACE TEMP VIEW {name} AS
        SELECT *, 'x' AS role, 1 AS node, 2 AS event, false AS directed FROM (VALUES
            (1, 2, DATE '2020-01-01', [7, 7, NULL]), (1, 1, DATE '2020-01-02', [7]), (3, 1, DATE '2020-01-03', [7]),
            (3, 4, DATE '2020-01-05', [7]), (NULL, NULL, DATE '2020-01-04', [7]), (3, 4, NULL, [7]),
            (2, 3, DATE '2020-01-04', NULL)
        ) AS v(source, target, snapshot, attributes)""")
    results = plain_duckdb.sql(
        f"SELECT source, target, attribute, day(snapshot), day(adopted_snapshot) FROM tf_transfers('{name}')"
    )
    assert results.fetchall() == [(1, 3, 7, 3, 5)]


def test_expertise_macros_reject_table_without_node_columns(plain_duckdb):
    plain_duckdb.register("t", pl.DataFrame({"sender": [1], "target": [2], "snapshot": [1], "attributes": [["x"]]}))
    with pytest.raises(duckdb.Error, match="source and target, or a list members"):
        plain_duckdb.sql("FROM tf_expertise('t')").fetchall()


def test_expertise_finds_planted_specialisms_and_none_in_random_tags():
    planted = topic_generators.generate_specialist_posts()
    results = tf.expertise(tf.read(planted.events)).expertise
    truth = planted.truth.drop_nulls().select("node", attribute="specialism")
    true_positives = results.join(truth, on=["node", "attribute"])
    assert true_positives.height >= 0.9 * truth.height and true_positives.height >= 0.95 * results.height
    noise = tf.read(topic_generators.generate_specialist_posts(specialism_probability=0).events)
    assert tf.expertise(noise).expertise["node"].n_unique() < 0.01 * noise.nodes.height
    roles = tf.roles(noise).node_roles
    assert (roles["role"] == "closure").mean() > 0.9 and roles["beyond_chance"].mean() < 0.01


def test_expertise_event_test_finds_common_attribute_and_ignores_text_length():
    """Both have `common` in all 20 snapshots, as the null model expects. Only one has it in excess events."""
    rng = random.Random(0)

    def generate_posts(node, count, size, fixed_attributes=()):
        return [
            (node, "asker", index % 20, [*fixed_attributes, *map(str, rng.sample(range(40), size))])
            for index in range(count)
        ]

    rows = [
        *generate_posts("fan", 200, 3, ["0"]),
        *generate_posts("wordy", 200, 16),
        *(row for index in range(100) for row in generate_posts(f"n{index}", 20, 4)),
    ]
    table = pl.DataFrame(rows, schema=["source", "target", "snapshot", "attributes"], orient="row")
    assert tf.expertise(tf.read(table)).expertise["node", "attribute", "uses", "events"].rows() == [
        ("fan", "0", 20, 200)
    ]


def test_uptake_ratio_detects_contagion_and_not_shuffled_attributes():
    events = topic_generators.generate_contagion_posts().events
    observed, shuffled = (
        tf.expertise(tf.read(table)).uptake.row(0, named=True)
        for table in (events, events.with_columns(pl.col("attributes").shuffle(0)))
    )
    assert observed["low"] > 1.2
    assert shuffled["ratio"] == pytest.approx(1, abs=0.1) and shuffled["error"] < 0.05


def test_uptake_excludes_replies_to_same_partner():
    """Every post gets a reply with its attributes. Counting replies for controls alone would bias the ratio down."""
    posts = topic_generators.generate_specialist_posts(specialism_probability=0).events
    replies = posts.select(source="target", target="source", snapshot=pl.col("snapshot") + 1, attributes="attributes")
    assert tf.expertise(tf.read(pl.concat([posts, replies]))).uptake["ratio"][0] == pytest.approx(1, abs=0.1)


def test_run_matches_expertise_and_adds_community_paths(full_run):
    standalone = tf.expertise(full_run.run_state.network)
    for name in ("expertise", "influence", "uptake", "attribute_summary"):
        assert full_run[name].equals(standalone[name])
    assert full_run.transfers.drop("source_community", "target_community").equals(standalone.transfers)
    community = dict(full_run.communities["node", "community"].rows())
    snapshots_by_path = {}
    for source, target, attribute, snapshot in standalone.transfers[TRANSFER_COLUMNS[:4]].rows():
        snapshots_by_path.setdefault((attribute, community[source], community[target]), []).append(snapshot)
    paths = full_run.attribute_paths.drop("adopters").rows()
    assert (
        sorted(paths) == sorted((*key, len(times), min(times)) for key, times in snapshots_by_path.items())
        and len(paths) > 1
    )


@pytest.fixture(scope="module")
def site_directory(tmp_path_factory):
    """User 1 asks eight questions on parsing and user 2 answers eight on kernels, among 80 answers on other things."""
    posts = []
    for index in range(80):
        date = f"2020-{index % 8 + 1:02}-{index // 8 + 1:02}T10:00:00"
        asker, question = (1, "Parsing") if index < 8 else (3, "Why")
        answerer, answer = (2, "kernels") if 8 <= index < 16 else (10 + index, f"word{index}")
        posts += [
            f'<row Id="{2 * index}" PostTypeId="1" CreationDate="{date}" OwnerUserId="{asker}" Title="{question}" />',
            f'<row Id="{2 * index + 1}" PostTypeId="2" ParentId="{2 * index}" CreationDate="{date}" '
            f'OwnerUserId="{answerer}" Body="{answer}" />',
        ]
    return write_file(tmp_path_factory.mktemp("site"), "Posts.xml", f"<posts>{''.join(posts)}</posts>").parent


def test_expertise_command_credits_authors_and_explains_attribute(site_directory, tmp_path):
    process = run_cli_subprocess("expertise", site_directory, "--snapshot", "month", "-o", tmp_path)
    assert process.returncode == 0 and "2 of 2 returning nodes" in process.stdout, process.stdout + process.stderr
    results = tf.open(tmp_path)
    assert results.expertise["node", "attribute", "uses"].rows() == [("1", "parsing", 8), ("2", "kernels", 8)]
    assert (
        "Experts on kernels\n  1 node had it, 1 of them beyond chance."
        in run_cli_subprocess("explain", tmp_path, "Kernel").stdout
    )
    assert "Nobody has them all" in str(results.explain("parsed kernels"))
    assert "parsing" in str(results.explain("1")).partition("Beyond chance")[2]
    with pytest.raises(tf.TieframeError, match=r'nor such an attribute\. Did you mean "kernels"'):
        results.explain("kernals")
    assert ("kernels", "3", 8) not in results.regulars["attribute", "node", "uses"].rows()
    all_credited = tf.expertise(tf.read(site_directory, snapshot="minute"), credit="all")
    assert ("kernels", "3", 8) in all_credited.regulars["attribute", "node", "uses"].rows()


def test_expertise_escapes_attribute_names_and_charts_requested_attribute():
    injection_string = "o'neil\"; </script>"
    events = [
        event | {"attributes": [attribute.replace("a3", injection_string) for attribute in event["attributes"]]}
        for event in generate_events(3, 600, 40, 20, 10)
    ]
    results = tf.expertise(build_event_network(events))
    assert (
        f"Experts on {injection_string}" in str(results.explain(injection_string))
        and "</script>" not in results.explain(injection_string)._repr_html_()
    )
    spec = results.chart("spread", injection_string).to_dict()
    chart_rows = [row for rows in spec["datasets"].values() for row in rows]
    assert {row["attribute"] for row in chart_rows} == {injection_string}
    credited_nodes = {
        node
        for node, participations in reference.collect_participations(events)[0].items()
        if any(
            participation.is_credited and injection_string in participation.attributes
            for participation in participations
        )
    }
    assert max(row["nodes"] for row in chart_rows) == len(credited_nodes)
    with pytest.raises(tf.TieframeError, match="not one attribute with an expert or a transfer"):
        results.chart("spread", "nothing")


def test_expertise_insufficient_input_is_reported():
    with pytest.raises(tf.TieframeError, match="--text or --tags"):
        tf.expertise(build_pair_network(("a", "b", 2001)))
    single_event = tf.expertise(
        build_event_network([{"members": ["a", "b"], "sent": True, "snapshot": 2001, "attributes": ["x"]}])
    )
    assert (
        "Try a shorter --snapshot" in str(single_event)
        and single_event.expertise.is_empty()
        and single_event.charts == ["network"]
    )


@pytest.mark.parametrize(
    ("observed", "trials", "mean"), [(2, 2, 1e-5), (9, 16, 1.6), (52, 52, 49), (5100, 10**5, 5000), (900, 1000, 880)]
)
def test_tf_binomial_tail_matches_scipy(plain_duckdb, observed, trials, mean):
    [(tail,)] = plain_duckdb.sql(f"SELECT tf_binomial_tail({observed}, {trials}, {mean}::DOUBLE)").fetchall()
    assert tail == pytest.approx(reference.compute_p_value(observed, trials, mean, 0, 0), rel=1e-7)


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "min_experts"), [("dblp-acm-sig", 6000), ("stackexchange/ai", 10), ("stackexchange/bicycles.meta", 1)]
)
def test_expertise_real_experts_vanish_after_shuffling(name, min_experts):
    network = load_dblp_sig() if "sig" in name else tf.read(DATA_DIRECTORY / name, snapshot="minute")
    observed = tf.expertise(network)
    shuffled = tf.expertise(shuffle_attributes_within_years(network, 0))
    experts = observed.run["expertise"]["experts"]
    assert experts >= min_experts and shuffled.run["expertise"]["experts"] < 0.01 * experts
    assert shuffled.uptake["ratio"][0] == pytest.approx(1, abs=0.1)
