"""Generators of synthetic networks with planted groups.

Each generator is a pure function of its arguments. The order of its random draws determines its output, and the
bundled samples depend on it.
"""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from tieframe.kernels.arrays import IntArray, get_segment_ids, to_lists

UBIQUITOUS_WORD = "approach"
"""A title word that is frequent in every group, and so is specific to no node."""

_HOUR_SECONDS = 3600
_DAY_SECONDS = 86400
_START_EPOCH_SECONDS = int((datetime(2024, 1, 1) - datetime(1970, 1, 1)).total_seconds())
_FIRST_YEAR = 2001
_SYLLABLES = np.array([consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"])
_SYLLABLES_PER_WORD = 4

_LAB_SIZE = 4
"""A lab is this many consecutive members of one group."""
_LAB_COAUTHOR_PROBABILITY = 0.75
"""The probability that a coauthor is from the lead author's lab, at `mixing=0`."""
_SPECIALISM_TITLE_PROBABILITY = 0.8
_UBIQUITOUS_WORD_PROBABILITY = 0.25
_RARE_WORDS_PER_TITLE = 5
_VENUE_COUNT = 4
_ON_TOPIC_ANSWER_PROBABILITY = 0.75
_RARE_TAGS_PER_TOPIC = 30
_CLASS_ATTENDANCE_PROBABILITY = 0.6
_HALL_VISITS_PER_DAY = 3


@dataclass(frozen=True)
class SyntheticDataset:
    """A generated event table and its ground truth."""

    events: pl.DataFrame
    """One row per event, in a layout that `tf.read` detects."""
    truth: pl.DataFrame
    """Unless the generator says otherwise, one row per node: `node`, `group`, and `specialism` if nodes have one."""


def generate_pseudowords(numbers: IntArray) -> pl.Series:
    """Return a distinct nonsense word for each number under seven million. No stemmer shortens these words."""
    base = len(_SYLLABLES)
    syllables = [pl.Series(_SYLLABLES).gather(numbers // base**digit % base) for digit in range(_SYLLABLES_PER_WORD)]
    return sum(syllables[1:], start=syllables[0]) + "x"


def _format_ids(prefix: str, numbers: IntArray) -> pl.Series:
    """Return zero-padded ids, for example `author-0007`."""
    return prefix + pl.Series(numbers).cast(pl.String).str.zfill(4)


def _sample_group_members(
    rng: np.random.Generator, groups: IntArray, node_count: int, group_count: int, skew: float
) -> IntArray:
    """Draw one member for each entry of `groups`. Node n belongs to group `n % group_count`.

    At `skew=1` the draw is uniform. A higher `skew` favors the members with low numbers.
    """
    group_sizes = (node_count - groups + group_count - 1) // group_count
    members: IntArray = groups + group_count * (rng.random(len(groups)) ** skew * group_sizes).astype(np.int64)
    return members


def _mix_groups(rng: np.random.Generator, groups: IntArray, group_count: int, mixing: float) -> IntArray:
    """Replace each entry of `groups` by a uniformly drawn group, with probability `mixing`."""
    is_replaced = rng.random(len(groups)) < mixing
    return np.where(is_replaced, rng.integers(group_count, size=len(groups)), groups)


def _to_timestamps(seconds: IntArray) -> pl.Series:
    """Convert offsets in seconds from 2024-01-01 to timestamps."""
    return pl.Series((_START_EPOCH_SECONDS + seconds) * 1_000_000).cast(pl.Datetime("us"))


def generate_coauthorship(
    node_count: int = 960,
    paper_count: int = 1500,
    group_count: int = 8,
    year_count: int = 24,
    *,
    mixing: float = 0.15,
    vocabulary_size: int | None = None,
    seed: int = 0,
) -> SyntheticDataset:
    """Generate papers written by labs within research groups.

    `mixing` is the fraction of coauthors drawn from any group: at 1 there is no group structure. Half the nodes have a
    specialism, a word in most titles of the papers that they lead. A quarter of all titles have `UBIQUITOUS_WORD`. The
    other title words are drawn uniformly from `vocabulary_size` words, by default 40 per paper.

    >>> generate_coauthorship(paper_count=10).events.columns
    ['authors', 'year', 'title', 'venue']
    """
    rng = np.random.default_rng(seed)
    nodes = np.arange(node_count)
    paper_groups = rng.integers(group_count, size=paper_count)
    team_sizes = 2 + rng.poisson(1.4, paper_count)
    paper_indices = get_segment_ids(team_sizes)
    author_count = len(paper_indices)

    author_groups = _mix_groups(rng, paper_groups[paper_indices], group_count, mixing)
    leads = _sample_group_members(rng, paper_groups, node_count, group_count, skew=2.5)
    lab_heads = leads - leads // group_count % _LAB_SIZE * group_count
    lab_members = lab_heads[paper_indices] + group_count * rng.integers(_LAB_SIZE, size=author_count)
    is_from_lab = (rng.random(author_count) < _LAB_COAUTHOR_PROBABILITY * (1 - mixing)) & (lab_members < node_count)
    group_members = _sample_group_members(rng, author_groups, node_count, group_count, skew=1)
    authors = np.where(is_from_lab, lab_members, group_members)
    authors[np.cumsum(team_sizes) - team_sizes] = leads

    is_specialist = nodes // group_count % 2 == 0
    has_specialism = is_specialist[leads] & (rng.random(paper_count) < _SPECIALISM_TITLE_PROBABILITY)
    rare_codes = rng.integers(vocabulary_size or 40 * paper_count, size=_RARE_WORDS_PER_TITLE * paper_count)
    # The codes below `node_count` are the specialisms.
    rare_words = generate_pseudowords(node_count + rare_codes).reshape((paper_count, _RARE_WORDS_PER_TITLE))
    has_ubiquitous_word = rng.random(paper_count) < _UBIQUITOUS_WORD_PROBABILITY
    title = pl.concat_str(
        pl.when(pl.Series(has_specialism)).then(generate_pseudowords(leads)),
        rare_words.arr.join(" "),
        pl.when(pl.Series(has_ubiquitous_word)).then(pl.lit(UBIQUITOUS_WORD)),
        separator=" ",
        ignore_nulls=True,
    )

    events = pl.select(
        authors=to_lists(_format_ids("author-", authors), team_sizes),
        year=pl.Series(_FIRST_YEAR + rng.integers(year_count, size=paper_count)),
        title=title,
        venue="venue-" + pl.Series(paper_groups % _VENUE_COUNT + 1).cast(pl.String),
    )
    truth = pl.select(
        node=_format_ids("author-", nodes),
        group=pl.Series(nodes % group_count),
        specialism=pl.when(pl.Series(is_specialist)).then(generate_pseudowords(nodes)),
    )
    return SyntheticDataset(events, truth)


def generate_qa_posts(
    node_count: int = 300, post_count: int = 4000, topic_count: int = 10, day_count: int = 365, *, seed: int = 0
) -> SyntheticDataset:
    """Generate answers, each from its author `source` to the asker `target`, with a `time` and three `tags`.

    Each topic is a group. Three in four answers come from the group of the question's topic, whose tag is the
    specialism of that group's members. The other two tags are random.
    """
    rng = np.random.default_rng(seed)
    topics = rng.integers(topic_count, size=post_count)
    is_on_topic = rng.random(post_count) < _ON_TOPIC_ANSWER_PROBABILITY
    author_groups = np.where(is_on_topic, topics, rng.integers(topic_count, size=post_count))
    rare_tags = topic_count + rng.integers(_RARE_TAGS_PER_TOPIC * topic_count, size=(post_count, 2))
    tags = np.column_stack([topics, rare_tags])
    events = pl.select(
        source=_format_ids("user-", _sample_group_members(rng, author_groups, node_count, topic_count, skew=4)),
        target=_format_ids("user-", _sample_group_members(rng, topics, node_count, topic_count, skew=1)),
        time=_to_timestamps(np.sort(rng.integers(day_count * _DAY_SECONDS, size=post_count))),
        tags=to_lists(generate_pseudowords(tags.ravel()), np.full(post_count, tags.shape[1])),
    )
    nodes = np.arange(node_count)
    groups = nodes % topic_count
    truth = {"node": _format_ids("user-", nodes), "group": groups, "specialism": generate_pseudowords(groups)}
    return SyntheticDataset(events, pl.DataFrame(truth))


def generate_campus_stays(
    node_count: int = 120, day_count: int = 28, group_size: int = 20, *, hall_count: int | None = None, seed: int = 0
) -> SyntheticDataset:
    """Generate stays (`user`, `place`, `start`, `end`), sorted by `start`.

    Each day, every group has a morning class in its own room, and every node makes three visits to random halls that
    all groups share. `hall_count` defaults to one hall per 40 nodes, and at least 8.
    """
    rng = np.random.default_rng(seed)
    group_count = max(node_count // group_size, 1)
    hall_count = hall_count or max(node_count // 40, 8)
    nodes = np.arange(node_count)
    daily_nodes = np.tile(nodes, day_count)
    days = np.repeat(np.arange(day_count), node_count)

    is_attending = rng.random(len(daily_nodes)) < _CLASS_ATTENDANCE_PROBABILITY
    students = daily_nodes[is_attending]
    class_days = days[is_attending]
    class_hours = 8 + (students % group_count + class_days) % 3
    delay_seconds = rng.integers(600, size=len(students))
    class_starts = class_days * _DAY_SECONDS + class_hours * _HOUR_SECONDS + delay_seconds

    visitors = np.repeat(daily_nodes, _HALL_VISITS_PER_DAY)
    visit_days = np.repeat(days, _HALL_VISITS_PER_DAY)
    visit_starts = visit_days * _DAY_SECONDS + rng.integers(12 * _HOUR_SECONDS, 22 * _HOUR_SECONDS, size=len(visitors))

    class_seconds = rng.integers(2700, 3600, len(students))
    visit_seconds = rng.integers(300, 4800, len(visitors))
    halls = rng.integers(hall_count, size=len(visitors))
    starts = np.concatenate([class_starts, visit_starts])
    events = pl.select(
        user=_format_ids("person-", np.concatenate([students, visitors])),
        place=pl.concat([_format_ids("room-", students % group_count), _format_ids("hall-", halls)]),
        start=_to_timestamps(starts),
        end=_to_timestamps(starts + np.concatenate([class_seconds, visit_seconds])),
    )
    truth = pl.DataFrame({"node": _format_ids("person-", nodes), "group": nodes % group_count})
    return SyntheticDataset(events.sort("start", "user"), truth)


def generate_pair_contacts(
    node_count: int = 200,
    contact_count: int = 10_000,
    group_count: int = 8,
    day_count: int = 40,
    *,
    mixing: float = 0.3,
    skew: float = 1.5,
    repeat_fraction: float = 0.0,
    seed: int = 0,
) -> SyntheticDataset:
    """Generate contacts between two nodes (`source`, `target`, `time`).

    `mixing` is the fraction of contacts whose target is drawn from any group. A `skew` above 1 makes the nodes with
    low numbers more active. `repeat_fraction` is the fraction of contacts that repeat one of at most `2 * node_count`
    persistent pairs.
    """
    rng = np.random.default_rng(seed)
    source_groups = rng.integers(group_count, size=contact_count)
    target_groups = _mix_groups(rng, source_groups, group_count, mixing)
    sources = _sample_group_members(rng, source_groups, node_count, group_count, skew)
    targets = _sample_group_members(rng, target_groups, node_count, group_count, skew)
    persistent_indices = rng.integers(min(2 * node_count, contact_count), size=contact_count)
    pair_indices = np.where(rng.random(contact_count) < repeat_fraction, persistent_indices, np.arange(contact_count))
    times = _to_timestamps(rng.integers(day_count * _DAY_SECONDS, size=contact_count))
    nodes = np.arange(node_count)
    events = pl.DataFrame({"source": sources[pair_indices], "target": targets[pair_indices], "time": times})
    return SyntheticDataset(events, pl.DataFrame({"node": nodes, "group": nodes % group_count}))


def _build_team_dataset(
    members: IntArray, team_sizes: IntArray, year_offsets: IntArray, node_groups: IntArray
) -> SyntheticDataset:
    """Build events with `members` and `year` from the concatenated members of all teams."""
    events = pl.select(members=to_lists(members, team_sizes), year=pl.Series(_FIRST_YEAR + year_offsets))
    return SyntheticDataset(events, pl.DataFrame({"node": np.arange(len(node_groups)), "group": node_groups}))


def generate_households(
    household_count: int = 300,
    household_size: int = 3,
    year_count: int = 10,
    *,
    random_contact_count: int = 0,
    seed: int = 0,
) -> SyntheticDataset:
    """Generate one event per household and year, plus `random_contact_count` events of two random nodes."""
    rng = np.random.default_rng(seed)
    nodes = np.arange(household_count * household_size)
    contact_members = rng.integers(len(nodes), size=2 * random_contact_count)
    contact_years = rng.integers(year_count, size=random_contact_count)
    return _build_team_dataset(
        members=np.concatenate([np.tile(nodes, year_count), contact_members]),
        team_sizes=np.repeat([household_size, 2], [household_count * year_count, random_contact_count]),
        year_offsets=np.concatenate([np.repeat(np.arange(year_count), household_count), contact_years]),
        node_groups=nodes // household_size,
    )


def generate_team_events(
    node_count: int = 300,
    team_count: int = 3000,
    group_count: int = 2,
    year_count: int = 20,
    *,
    mean_team_size: float = 4,
    mixing: float = 0.5,
    node_lifetime_years: int | None = None,
    team_lifetime_years: int = 1,
    seed: int = 0,
) -> SyntheticDataset:
    """Generate events of teams with heavy-tailed sizes, such as the sponsors of bills.

    `mixing` is the fraction of members drawn from any group, and rises in large teams: at 1 there is no group
    structure. Each node is present for `node_lifetime_years`, by default throughout. Each team has one event in each of
    `team_lifetime_years` consecutive years.
    """
    rng = np.random.default_rng(seed)
    node_groups = np.arange(node_count) % group_count
    activity = rng.lognormal(0, 0.5, node_count)
    arrival_years = np.zeros(node_count, dtype=np.int64)
    if node_lifetime_years is not None:
        arrival_years = rng.integers(1 - node_lifetime_years, year_count, size=node_count)
    departure_years = arrival_years + (node_lifetime_years or year_count)

    teams: list[IntArray] = []
    year_offsets: list[int] = []
    for first_year in rng.integers(year_count - team_lifetime_years + 1, size=team_count):
        end_year = first_year + team_lifetime_years
        candidates = np.flatnonzero((arrival_years <= first_year) & (end_year <= departure_years))
        team_size = min(2 + round((mean_team_size - 2) * rng.lognormal(-0.5, 1)), len(candidates))
        team_mixing = mixing ** min(1, (mean_team_size / team_size) ** 0.5)
        is_in_group = node_groups[candidates] == rng.integers(group_count)
        weights = activity[candidates] * (team_mixing + (1 - team_mixing) * group_count * is_in_group)
        # The smallest exponential variates with rates `weights` are a weighted sample without replacement.
        sort_keys = rng.exponential(size=len(candidates)) / (weights + 1e-12)
        team = candidates[np.argsort(sort_keys)[:team_size]]
        for year in range(first_year, end_year):
            teams.append(team)
            year_offsets.append(year)
    team_sizes = np.array([len(team) for team in teams])
    return _build_team_dataset(np.concatenate(teams), team_sizes, np.array(year_offsets), node_groups)


def generate_overlapping_contacts(
    node_count: int = 400,
    contact_count: int = 20_000,
    group_count: int = 8,
    day_count: int = 40,
    *,
    overlap_fraction: float = 0.15,
    mixing: float = 0.15,
    seed: int = 0,
) -> SyntheticDataset:
    """Generate contacts (`source`, `target`, `time`) within overlapping groups.

    The fraction `overlap_fraction` of nodes divide their contacts between two groups. `truth` has their other group in
    the column `second`, which is null for the rest. `mixing` is the fraction of contacts with a random target.
    """
    rng = np.random.default_rng(seed)
    nodes = np.arange(node_count)
    first_groups = nodes % group_count
    has_two_groups = rng.random(node_count) < overlap_fraction
    other_groups = (first_groups + rng.integers(1, group_count, size=node_count)) % group_count
    second_groups = np.where(has_two_groups, other_groups, first_groups)

    # Every node has two slots, both in one group or one in each of its groups. `slot_nodes` is sorted by group.
    slot_groups = np.concatenate([first_groups, second_groups])
    slot_nodes = np.tile(nodes, 2)[np.argsort(slot_groups, kind="stable")]
    slot_counts = np.bincount(slot_groups)
    slot_offsets = np.cumsum(slot_counts) - slot_counts
    contact_groups = np.sort(slot_groups)[rng.integers(2 * node_count, size=contact_count)]
    slots = slot_offsets[contact_groups] + rng.integers(slot_counts[contact_groups], size=(2, contact_count))
    sources, targets = slot_nodes[slots]
    targets = np.where(rng.random(contact_count) < mixing, rng.integers(node_count, size=contact_count), targets)
    times = _to_timestamps(rng.integers(day_count * _DAY_SECONDS, size=contact_count))

    second_column = pl.Series(second_groups).set(pl.Series(~has_two_groups), None)
    truth = pl.DataFrame({"node": nodes, "group": first_groups, "second": second_column})
    return SyntheticDataset(pl.DataFrame({"source": sources, "target": targets, "time": times}), truth)
