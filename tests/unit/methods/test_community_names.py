"""The sources of a community's name, `--community-names`, and the names that `--previous` carries over."""

from itertools import combinations

import polars as pl
import pytest

import tieframe as tf
from tests.support.helpers import run_cli_subprocess, write_file
from tieframe.methods.shared.partitioning.ordinary_subnetwork import OrdinarySubnetwork

TEAM_SIZE = 6
EVENT_COUNT = 45
"""Each pair of a team meets three times."""


def build_events(**columns):
    """Return the events of two teams. Each keyword is a column, as a function of the team and the event's index."""
    pairs = list(combinations(range(TEAM_SIZE), 2))
    return pl.DataFrame(
        {"members": [f"{team}{node}" for node in pairs[index % len(pairs)]], "year": 2000 + index // len(pairs)}
        | {name: get_value(team, index) for name, get_value in columns.items()}
        for team in "ab"
        for index in range(EVENT_COUNT)
    )


def build_team_names(events, fixed_names=None, **options):
    network = tf.read(events, **options)
    members = pl.DataFrame({"node": range(2 * TEAM_SIZE)}).with_columns(community=pl.col("node") // TEAM_SIZE)
    return OrdinarySubnetwork.from_network(network).build_names(members, fixed_names)["name"].to_list()


def format_title(team, index):
    subject = "Ad Hoc Networks" if index % 2 else "ad hoc networks"
    return f"Therefore q{index}x: on {subject}" if team == "a" else f"Markov chains, and z{index}x for Markov chains"


def test_name_is_whole_phrase_with_capitals_only_for_proper_nouns():
    assert build_team_names(build_events(title=format_title)) == ["ad hoc networks (a0)", "Markov chains (b0)"]


def test_name_is_unchanged_by_saving_and_reordering(tmp_path):
    events = build_events(title=format_title)
    tf.read(events.reverse()).save(tmp_path / "saved.parquet")
    assert build_team_names(tmp_path / "saved.parquet") == build_team_names(events)


def test_name_omits_custom_stop_words():
    assert build_team_names(build_events(title=format_title), stop_words="markov")[1] == "chains (b0)"


def test_name_prefers_keywords_to_phrases():
    events = build_events(title=format_title, keywords=lambda team, _: "radio; science" if team == "a" else "science")
    assert build_team_names(events, text="title") == ["radio (a0)", "Markov chains (b0)"]


@pytest.mark.parametrize(
    "get_subject",
    [
        lambda index: "Re: gas prices" if index < 15 else f"q{index}x",
        lambda index: f"gas prices, q{index}x" if index < 2 else f"q{index}x",
        lambda index: f"Happy birthday tonight, q{index}x",
    ],
    ids=["one thread", "rare phrase", "generic words"],
)
def test_name_falls_back_to_leader(get_subject):
    events = build_events(subject=lambda team, index: get_subject(index) if team == "a" else f"z{index}x")
    assert build_team_names(events) == ["a0's group", "b0's group"]


def test_name_requires_share_of_members():
    pair_papers = [(["a0", "a1"], 2000, f"gas prices, q{index}x") for index in range(20)]
    other_papers = [([f"{team}{node}", f"{team}0"], 2001, f"z{node}{team}x") for team in "ab" for node in range(1, 30)]
    network = tf.read(pl.DataFrame(pair_papers + other_papers, ["members", "year", "title"], orient="row"))
    members = pl.DataFrame({"node": range(60)}).with_columns(community=pl.col("node") // 30)
    assert OrdinarySubnetwork.from_network(network).build_names(members)["name"][0] == "a0's group"


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"unit": ["Sales"] * 5 + ["Legal"] * 7, "gender": [*"FFFFMMFMMMMM"]}, ["Sales", "Legal"]),
        ({"floor": [4] * 6 + [1, 1, 2, 2, 3, 3]}, ["floor 4", "b0's group"]),
        ({"country": ["Chile"] * 12}, ["a0's group", "b0's group"]),
    ],
)
def test_name_uses_distinctive_majority_value(columns, expected):
    nodes = pl.DataFrame({"node": [f"{team}{node}" for team in "ab" for node in range(TEAM_SIZE)], **columns})
    assert build_team_names(build_events(), nodes=nodes) == expected


def test_name_avoids_fixed_names():
    fixed_names = {1: "a0's group", 2: "A0's group 2"}
    assert build_team_names(build_events(), fixed_names) == ["a0's group 3", "a0's group"]


@pytest.fixture(scope="module")
def network():
    return tf.read(build_events(title=format_title))


def get_names(results):
    return results.community_summary.sort("community")["name"].to_list()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("community,name\n0,Radio\n1,radio\n", "communities 0 and 1 are both named"),
        ("community,name\n0,Radio\n0,Chains\n", "community 0 is named both"),
        ("community,name\nfirst,Radio\n", "is not a number"),
        ("community,name\n7,Radio\n", "lists community 7, but .* end at 1"),
        ("community,size,firmness\n0,6,1\n", "needs the columns community and name"),
    ],
)
def test_custom_names_reject_invalid_file(network, tmp_path, content, message):
    with pytest.raises(tf.TieframeError, match=message):
        tf.communities(network, algorithms="none", community_names=write_file(tmp_path, "names.csv", content))


def test_custom_names_without_header_take_precedence_over_generated_name(network, tmp_path):
    path = write_file(tmp_path, "names.csv", "1,ad hoc networks (a0)\n")
    results = tf.communities(network, algorithms="none", community_names=path)
    assert get_names(results) == ["ad hoc networks (a0) 2", "ad hoc networks (a0)"]


def test_names_carry_over_with_previous_unless_anonymized(network):
    previous = tf.communities(network, algorithms="none", community_names={0: "Radio"})
    untitled_network = tf.read(build_events())
    options = {"algorithms": "none", "previous": previous}
    assert get_names(tf.communities(untitled_network, **options)) == ["Radio", "Markov chains (b0)"]
    assert get_names(tf.communities(untitled_network, **options, community_names={1: "Chains"})) == ["Radio", "Chains"]
    anonymous = tf.communities(network, **options, community_names={1: "Chains"}, anonymize=True)
    assert all(name.startswith("anon-") for name in get_names(anonymous)) and "Chains" not in str(anonymous.run)


def test_cli_renames_from_edited_summary_and_protects_the_file(network, tmp_path):
    events = build_events(title=format_title).with_columns(pl.col("members").list.join("; "))
    input_path = write_file(tmp_path, "papers.csv", events.write_csv())
    tf.communities(network, algorithms="none").export(tmp_path / "summary.csv", table="community_summary")
    content = (tmp_path / "summary.csv").read_text().replace("ad hoc networks (a0)", "Radio")
    content = content.replace("Markov chains (b0)", "")
    names_path = write_file(tmp_path, "names.csv", content)
    output_directory = tmp_path / "out"
    process = run_cli_subprocess(
        "communities", input_path, "--algorithms", "none", "--community-names", names_path, "-o", output_directory
    )
    assert "Radio" in process.stdout and "Markov chains (b0)" in process.stdout
    with pytest.raises(tf.TieframeError, match="input"):
        tf.open(output_directory).export(names_path)
    assert names_path.read_text() == content
