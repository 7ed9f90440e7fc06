"""The generator of the demo sample: twenty years of papers at a fictional institute, with three planted changes.

In 2012 a part of the group on coral reefs splits off to work on kelp forests. From 2014 three experts on drones write
with colleagues in all groups, and most of those adopt the topic. In 2016 Amber Otter moves from glacier ice to honey
bees.
"""

from itertools import count
from typing import NamedTuple

import numpy as np
import polars as pl

from tieframe.data.changing import sample_event_members
from tieframe.data.generators import SyntheticDataset
from tieframe.kernels.arrays import IntArray

FIRST_YEAR = 2005
YEAR_COUNT = 20
SPLIT_YEAR = 2012
DIFFUSION_YEAR = 2014
DIFFUSING_TOPIC = "drones"
MOVE_YEAR = 2016
MOVING_NODE = "Amber Otter"


class _ResearchGroup(NamedTuple):
    """One planted community."""

    topic: str
    venue: str
    initial_size: int
    lab_specialisms: str
    """One word per lab, separated by spaces."""


_RESEARCH_GROUPS = (
    _ResearchGroup(
        "coral reefs", "Sea Letters", 64, "bleaching sponges lagoons atolls parrotfish seaweed holdfasts urchins"
    ),
    _ResearchGroup("glacier ice", "Earth Notes", 36, "crevasses meltwater moraines icebergs snowfall"),
    _ResearchGroup("honey bees", "Field Reports", 36, "pollen hives nectar queens wax"),
    _ResearchGroup("distant galaxies", "Sky Review", 32, "quasars redshifts halos supernovae"),
    _ResearchGroup("ancient pottery", "Field Reports", 28, "kilns glazes shards amphorae"),
    _ResearchGroup("volcanic eruptions", "Earth Notes", 28, "lava ash craters magma"),
    _ResearchGroup("solar wind", "Sky Review", 24, "flares auroras sunspots"),
    _ResearchGroup("kelp forests", "Sea Letters", 0, ""),
)
# Indices into `_RESEARCH_GROUPS`.
_SPLIT_PARENT_GROUP = 0
_MOVE_SOURCE_GROUP = 1
_MOVE_TARGET_GROUP = 2
_DIFFUSION_SOURCE_GROUP = 5
_SPLIT_CHILD_GROUP = 7

_SPLIT_NODE_COUNT = 24
_LAB_SIZE = 3
_LAB_STRIDE = 8
"""A lab is `_LAB_SIZE` consecutive nodes, and one starts at every eighth node of a group."""
_CROSS_GROUP_PAIR_COUNT = 12
_MOVING_NODE_WEIGHT = 2.5
"""Relative to a mean of 1, so that the node has enough papers for its move to be detected."""
_PERSISTENT_TEAM_PROBABILITY = 0.55
"""The probability that a lab or a cross-group pair writes a paper in a year."""
_VISITOR_COUNT = 30
_VISITOR_PROBABILITY = 0.03
"""The probability that a paper has a visitor. Visitors return to random groups, and so have no lasting topic."""
_EXPERT_TOPIC_PROBABILITY = 0.9
_BACKGROUND_TOPIC_PROBABILITY = 0.012
_ADOPTER_PAPER_PROBABILITY = 0.3
"""The probability that an adopter writes on the diffusing topic in a year, with a student who writes nothing else."""
_EXPOSURES_PER_YEAR = 7
_SPECIALISM_TITLE_PROBABILITY = 0.8

_ADJECTIVES = """Amber Bouncy Brisk Cosmic Curious Dapper Dizzy Fluffy Gentle Giddy Humble Jaunty Jolly Lofty Mellow
    Mighty Nimble Plucky Quiet Sleepy Snappy Speckled Spotted Striped Thrifty Tidy Velvet Witty Woolly Zesty"""
_ANIMALS = """Otter Aardvark Alpaca Armadillo Axolotl Beaver Capybara Chipmunk Flamingo Gecko Giraffe Hedgehog Iguana
    Koala Lemur Llama Manatee Meerkat Narwhal Ocelot Okapi Ostrich Pangolin Penguin Platypus Puffin Toucan Walrus"""
_TITLE_VERBS = """Mapping Measuring Modelling Counting Comparing Tracking Dating Sampling Simulating Revisiting
    Predicting Classifying Surveying Imaging Explaining Monitoring Charting Rethinking Detecting Estimating"""
_TITLE_NOUNS = """age shape growth colour decline diversity origins chemistry rhythms structure history density size
    movement stability texture future limits variety spacing"""


def generate_demo_dataset(seed: int = 0) -> SyntheticDataset:
    """Generate papers by labs, by whole groups and by persistent cross-group pairs.

    `truth` has the final group of each member of the institute, and omits visitors and students.

    >>> generate_demo_dataset().events.columns
    ['authors', 'year', 'title', 'venue']
    """
    rng = np.random.default_rng(seed)
    group_sizes = [group.initial_size for group in _RESEARCH_GROUPS]
    group_offsets = np.cumsum(group_sizes) - group_sizes
    node_groups = np.repeat(np.arange(len(group_sizes)), group_sizes)
    node_count = len(node_groups)
    nodes = np.arange(node_count)

    labs, specialisms = _build_labs(group_offsets)
    expert_lab = next(lab for lab in labs if lab[0] == group_offsets[_DIFFUSION_SOURCE_GROUP])
    non_experts = np.setdiff1d(nodes, expert_lab)
    moving_node = group_offsets[_MOVE_SOURCE_GROUP] + _LAB_STRIDE - 1
    split_nodes = np.flatnonzero(node_groups == _SPLIT_PARENT_GROUP)[-_SPLIT_NODE_COUNT:]
    node_weights = rng.gamma(6, 1 / 6, node_count)
    node_weights[moving_node] = _MOVING_NODE_WEIGHT
    pair_candidates = np.setdiff1d(nodes, [*specialisms, *split_nodes, moving_node])
    persistent_teams = labs + _sample_cross_group_pairs(rng, node_groups, pair_candidates)

    adopters: set[int] = set()
    student_ids = count(node_count + _VISITOR_COUNT)
    papers = []
    for year in range(FIRST_YEAR, FIRST_YEAR + YEAR_COUNT):
        node_groups[moving_node] = _MOVE_TARGET_GROUP if year >= MOVE_YEAR else _MOVE_SOURCE_GROUP
        node_groups[split_nodes] = _SPLIT_CHILD_GROUP if year >= SPLIT_YEAR else _SPLIT_PARENT_GROUP

        # Each entry is the team of one paper, and whether its title has the diffusing topic.
        teams = []
        for team in _sample_regular_teams(rng, node_groups, node_weights, persistent_teams):
            probability = _EXPERT_TOPIC_PROBABILITY if team == expert_lab else _BACKGROUND_TOPIC_PROBABILITY
            teams.append((team, rng.random() < probability))
        for adopter in sorted(adopters):
            if rng.random() < _ADOPTER_PAPER_PROBABILITY:
                teams.append(([adopter, next(student_ids)], True))
        if year >= DIFFUSION_YEAR:
            for exposed_node in rng.choice(non_experts, _EXPOSURES_PER_YEAR).tolist():
                teams.append(([rng.choice(expert_lab), exposed_node], True))
                adopters.add(exposed_node)

        for team, has_diffusing_topic in teams:
            authors = list(dict.fromkeys(map(int, team)))
            if len(authors) > 1:
                group = _RESEARCH_GROUPS[node_groups[authors[0]]]
                title = _generate_title(rng, group.topic, specialisms.get(authors[0]), has_diffusing_topic)
                papers.append((authors, year, title, group.venue))

    names = _generate_node_names(rng, next(student_ids), moving_node)
    named_papers = [([names[author] for author in authors], *fields) for authors, *fields in papers]
    events = pl.DataFrame(named_papers, ["authors", "year", "title", "venue"], orient="row")
    truth = {"node": names[:node_count], "group": [_RESEARCH_GROUPS[index].topic for index in node_groups]}
    return SyntheticDataset(events, pl.DataFrame(truth))


def _build_labs(group_offsets: IntArray) -> tuple[list[list[int]], dict[int, str]]:
    """Return the members of each lab and the specialism of each lab member, from the first node of each group."""
    labs = []
    specialisms: dict[int, str] = {}
    for group, offset in zip(_RESEARCH_GROUPS, group_offsets, strict=True):
        for index, specialism in enumerate(group.lab_specialisms.split()):
            first_member = offset + _LAB_STRIDE * index
            members = list(range(first_member, first_member + _LAB_SIZE))
            labs.append(members)
            specialisms |= dict.fromkeys(members, specialism)
    return labs, specialisms


def _sample_cross_group_pairs(rng: np.random.Generator, node_groups: IntArray, candidates: IntArray) -> list[list[int]]:
    """Draw disjoint pairs of `candidates` whose two nodes are in different groups."""
    pairs = rng.permutation(candidates)[: len(candidates) // 2 * 2].reshape(-1, 2)
    return [pair.tolist() for pair in pairs if node_groups[pair[0]] != node_groups[pair[1]]][:_CROSS_GROUP_PAIR_COUNT]


def _sample_regular_teams(
    rng: np.random.Generator, node_groups: IntArray, node_weights: np.ndarray, persistent_teams: list[list[int]]
) -> list[list[int]]:
    """Draw one year's author teams, except those of the planted diffusion. Visitors are numbered after the nodes."""
    members = sample_event_members(rng, node_groups, node_weights, activity=1.2, max_event_size=4, mixing=0.15)
    teams: list[list[int]] = members.to_list()
    teams += [list(team) for team in persistent_teams if rng.random() < _PERSISTENT_TEAM_PROBABILITY]
    for team in teams:
        # The visitor is drawn for every team, as the bundled sample depends on the sequence of draws.
        visitor = len(node_groups) + int(rng.integers(_VISITOR_COUNT))
        if rng.random() < _VISITOR_PROBABILITY:
            team.append(visitor)
    return teams


def _generate_title(rng: np.random.Generator, topic: str, specialism: str | None, has_diffusing_topic: bool) -> str:
    """Generate a title, for example "Mapping sponges in coral reefs with drones"."""
    verb = rng.choice(_TITLE_VERBS.split())
    noun = rng.choice(_TITLE_NOUNS.split())
    if specialism and rng.random() < _SPECIALISM_TITLE_PROBABILITY:
        title = f"{verb} {specialism} in {topic}"
    else:
        title = f"{verb} the {noun} of {topic}"
    return f"{title} with {DIFFUSING_TOPIC}" if has_diffusing_topic else title


def _generate_node_names(rng: np.random.Generator, name_count: int, moving_node: int) -> list[str]:
    """Draw distinct fictional names, with `MOVING_NODE` at the index `moving_node`."""
    candidates = [f"{adjective} {animal}" for adjective in _ADJECTIVES.split() for animal in _ANIMALS.split()]
    candidates.remove(MOVING_NODE)
    names: list[str] = rng.choice(candidates, name_count, replace=False).tolist()
    names[moving_node] = MOVING_NODE
    return names
