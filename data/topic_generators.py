"""Generators of synthetic networks with planted topics. Each is a pure function of its arguments."""

import numpy as np
import polars as pl

from tieframe.data.generators import SyntheticDataset, generate_pseudowords
from tieframe.kernels.arrays import IntArray, to_lists


def _build_posts(sources: IntArray, targets: IntArray, snapshots: IntArray, tags: IntArray) -> pl.DataFrame:
    """Build the event table. `tags` is a matrix of tag codes with one row per post."""
    words = to_lists(generate_pseudowords(tags.ravel()), np.full(len(tags), tags.shape[1]))
    return pl.DataFrame({"source": sources, "target": targets, "snapshot": snapshots, "attributes": words})


def _sample_zipf(rng: np.random.Generator, value_count: int, *shape: int) -> IntArray:
    """Draw integers below `value_count`, where k has a probability proportional to 1 / (k + 1)."""
    weights = 1 / np.arange(1, value_count + 1)
    return rng.choice(value_count, size=shape, p=weights / weights.sum())


def generate_specialist_posts(
    node_count: int = 400,
    post_count: int = 12_000,
    tag_count: int = 500,
    snapshot_count: int = 40,
    *,
    specialism_probability: float = 0.5,
    zipf_specialisms: bool = False,
    seed: int = 0,
) -> SyntheticDataset:
    """Generate posts from `source` to `target`, each with three tags drawn by Zipf's law.

    Half the sources follow Zipf's law too, so a few nodes are very active. Every second node has a specialism, which
    replaces one tag of its posts with `specialism_probability`: at 0 all tags are random. Specialisms are uniform over
    the tags or, with `zipf_specialisms`, mostly frequent tags, which makes them hard to detect.

    >>> generate_specialist_posts(post_count=10).events.columns
    ['source', 'target', 'snapshot', 'attributes']
    """
    rng = np.random.default_rng(seed)
    nodes = np.arange(node_count)
    has_zipf_source = rng.random(post_count) < 0.5
    zipf_sources = _sample_zipf(rng, node_count, post_count)
    sources = np.where(has_zipf_source, zipf_sources, rng.integers(node_count, size=post_count))
    if zipf_specialisms:
        specialisms = _sample_zipf(rng, tag_count, node_count)
    else:
        specialisms = rng.integers(tag_count, size=node_count)
    tags = _sample_zipf(rng, tag_count, post_count, 3)
    is_specialist = (nodes % 2 == 0) & (specialism_probability > 0)
    has_specialism = is_specialist[sources] & (rng.random(post_count) < specialism_probability)
    tags[:, 0] = np.where(has_specialism, specialisms[sources], tags[:, 0])
    targets = rng.integers(node_count, size=post_count)
    snapshots = rng.integers(snapshot_count, size=post_count)
    specialism = pl.when(pl.Series(is_specialist)).then(generate_pseudowords(specialisms))
    truth = pl.select(node=nodes, group=specialisms, specialism=specialism)
    return SyntheticDataset(_build_posts(sources, targets, snapshots, tags), truth)


def generate_contagion_posts(
    node_count: int = 2500,
    post_count: int = 75_000,
    tag_count: int = 100,
    snapshot_count: int = 30,
    *,
    adoption_probability: float = 0.3,
    seed: int = 0,
) -> SyntheticDataset:
    """Generate posts between random nodes, each with one of its source's topics and one random tag.

    Every node starts with one topic. A target adopts the post's topic with `adoption_probability`, from the next
    snapshot on. `truth` has one row per adoption: `source`, `target`, `attribute` and `snapshot`.
    """
    rng = np.random.default_rng(seed)
    node_topics = [[int(topic)] for topic in rng.integers(tag_count, size=node_count)]
    sources, targets = rng.integers(node_count, size=(2, post_count))
    snapshots = np.sort(rng.integers(snapshot_count, size=post_count))
    tags = rng.integers(tag_count, size=(post_count, 2))
    is_contagious = rng.random(post_count) < adoption_probability
    adoption_posts = []
    for snapshot in range(snapshot_count):
        posts = np.flatnonzero(snapshots == snapshot)
        tags[posts, 0] = [node_topics[source][rng.integers(len(node_topics[source]))] for source in sources[posts]]
        for post in posts[is_contagious[posts]]:
            if tags[post, 0] not in node_topics[targets[post]]:
                node_topics[targets[post]].append(int(tags[post, 0]))
                adoption_posts.append(post)
    events = _build_posts(sources, targets, snapshots, tags)
    topic = pl.col("attributes").list.first().alias("attribute")
    return SyntheticDataset(events, events[adoption_posts].select("source", "target", topic, "snapshot"))
