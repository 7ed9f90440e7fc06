"""The backtest of the simple scores for new partners, computed literally over all pairs."""

import math
from collections import defaultdict

import numpy as np


def collect_partners(meetings):
    """Return the set of partners of each node, from (source, target, snapshot) tuples."""
    partners = defaultdict(set)
    for source, target, _ in meetings:
        partners[source].add(target)
        partners[target].add(source)
    return dict(partners)


def score_unlinked_pairs(meetings, recent_start, cutoff):
    """Return (Adamic-Adar, preferential attachment, label) of each recent node with each known stranger."""
    before = collect_partners([meeting for meeting in meetings if meeting[2] < cutoff])
    after = collect_partners([meeting for meeting in meetings if meeting[2] >= cutoff])
    recent_nodes = collect_partners([meeting for meeting in meetings if recent_start <= meeting[2] < cutoff])
    return [
        (
            math.fsum(1 / math.log(len(before[shared])) for shared in before[source] & before[target]),
            len(before[source]) * len(before[target]),
            target in after.get(source, ()),
        )
        for source in recent_nodes
        for target in before
        if target != source and target not in before[source]
    ]


def compute_auc(scores, labels):
    """Return the probability that a positive outranks a negative, where a tie counts half."""
    differences = scores[labels][:, None] - scores[~labels]
    return float(np.mean((np.sign(differences) + 1) / 2))


def compute_average_precision(scores, labels):
    """Return the mean, over the positives, of the share of positives among the pairs that score as high."""
    return float(np.mean([labels[scores >= score].mean() for score in scores[labels]]))
