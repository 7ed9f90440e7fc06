"""What the tables of `evolution` promise about each other and about those of `communities`, checked row by row."""

from collections import Counter, defaultdict
from itertools import pairwise

from tieframe.methods.evolution.parameters import MIN_SUPPORT


def assert_evolution_invariants(results, static_results):
    """Check the `results` of `evolution` against themselves and against the `static_results` of `communities`."""
    paths = defaultdict(list)
    for node, community, since in results.community_history.select("node", "community", "since").iter_rows():
        paths[node].append((community, since))
    _assert_one_identity(results, static_results, paths)
    _assert_changes_are_explained(results, paths)
    _assert_events_agree_with_lifetimes(results)
    for table in (results.moves, results.community_events):
        assert all(MIN_SUPPORT <= support <= 1 for support in table["support"])
        assert table["snapshot"].is_sorted()


def _assert_one_identity(results, static_results, paths):
    timeless_communities = dict(static_results.communities.select("node", "community").iter_rows())
    assert paths.keys() == timeless_communities.keys()
    for node, path in paths.items():
        assert timeless_communities[node] in [community for community, _ in path], node
    names = dict(results.community_lives.select("community", "name").iter_rows())
    assert names.keys() == set(results.community_history["community"])
    assert len(set(names.values())) == len(names)
    assert set(static_results.community_summary.select("community", "name").iter_rows()) <= set(names.items())


def _assert_changes_are_explained(results, paths):
    changes = {
        (node, since, origin, destination)
        for node, path in paths.items()
        for (origin, _), (destination, since) in pairwise(path)
    }
    moves = set(results.moves.select("node", "snapshot", "from_community", "to_community").iter_rows())
    assert moves <= changes
    unexplained_counts = Counter(change[1:] for change in changes - moves)
    births = set()
    deaths = set()
    for snapshot, kind, community, other, node_count, *_ in results.community_events.iter_rows():
        if kind in ("birth", "death"):
            (births if kind == "birth" else deaths).add((snapshot, community))
        elif other is not None:
            key = (snapshot, other, community) if kind == "merge" else (snapshot, community, other)
            assert unexplained_counts.pop(key) == node_count
    for snapshot, origin, destination in unexplained_counts:
        assert (snapshot, destination) in births or (snapshot, origin) in deaths


def _assert_events_agree_with_lifetimes(results):
    lives = {life["community"]: life for life in results.community_lives.iter_rows(named=True)}
    for event in results.community_events.iter_rows(named=True):
        life = lives[event["community"]]
        sizes = results.community_periods.filter(community=event["community"])["size"]
        if event["kind"] == "birth":
            assert (event["snapshot"], event["nodes"]) == (life["since"], sizes[0])
        elif event["kind"] == "death":
            assert event["snapshot"] > life["last_active"] and event["nodes"] == sizes[-1]
        elif event["kind"] in ("growth", "decline"):
            assert life["since"] < event["snapshot"] <= life["last_active"]
            assert (event["size_after"] > event["size_before"]) == (event["kind"] == "growth")
