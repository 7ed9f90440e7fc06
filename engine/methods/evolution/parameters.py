"""The tuning values of `evolution`. Those that depend on the number of ties are in `graphs/search_profile.py`.

The penalties were chosen on planted networks and on contact logs with swapped ids: see docs/evolution.md.
"""

from typing import NamedTuple


class MoveCriteria(NamedTuple):
    """What a node's weight to its community must satisfy, both before and after a move."""

    min_lead: float
    """Its lead over the weight to the move's other community, in penalties at `PROPOSAL_PENALTY_FACTOR`."""
    min_share: float
    """Its share of all the node's weight: a node with partners everywhere has no community to leave."""
    min_contrast: float
    """The ratio of that share to the same community's share on the other side of the move."""


# Periods.
MAX_PERIOD_COUNT = 1000
"""The limit for an explicit `--window`. Every period is a layer of the graph that the search holds in memory."""
MIN_AUTO_PERIOD_COUNT = 10
"""With fewer automatic periods, a change that lasts a tenth of the log could not be resolved."""
MAX_AUTO_PERIOD_COUNT = 24
"""Bounds the number of states, and with it the time of the search."""
NODE_MEETINGS_PER_PERIOD = 2
"""Between those bounds, the mean node has this many meetings in a period, so dense logs get more periods."""

# Edge weights and switch thresholds.
MEDIAN_TIE_WEIGHT = 1000
"""The weight of the median tie in a period. Weights are integers, so that sums do not depend on their order."""
SWITCH_TIE_COUNT = 8
"""A change of community requires the weight of this many ties, as a pair's repeated meetings are one observation."""
MIN_SWITCH_EVENT_COUNT = 8
"""It requires at least the weight of this many events, as the pairs of one event are one observation."""
MAX_SWITCH_STRENGTH_FRACTION = 0.4
"""It requires at most this fraction of the node's typical strength, so that a node with few ties can move too."""

# Switch penalties.
MIN_LOG_ODDS = 1.5
"""The lower bound on the log odds that a tie lies inside a community. It keeps penalties finite on a noisy network."""
MAX_LOG_ODDS = 4.5
"""The upper bound. It keeps penalties positive where no tie joins two communities."""
MAX_INDIVIDUAL_MOVE_SIZE = 2
"""A change that at most this many nodes share counts towards the rate of individual moves."""
MIN_MOVE_RATE = 0.005
"""The lower bound on individual moves per node. It keeps penalties finite where no node has moved yet."""
MAX_MOVE_RATE = 0.3
"""The upper bound. It stops moves and lower penalties from reinforcing each other."""
MOVE_PRIOR_OFFSET = 2.5
"""Penalties are multiplied by (offset - ln(move rate)) / scale, so that they fall as moves become more frequent."""
MOVE_PRIOR_SCALE = 6.2
"""Makes that factor 1 where one node in 40 moves: 2.5 + ln(40) is 6.2."""

# Candidate groups.
WINDOW_DIVISIONS = (2, 4)
"""The communities of each half and each quarter of the periods are the candidates for group moves."""

# Node moves.
MAX_CANDIDATE_LABELS = 6
"""The communities through which a node's path may lead. It bounds the width of the Viterbi score matrix."""
UPDATE_FRACTION = 0.6
"""The fraction of nodes in one batch. Neighbors that all moved at once would swap communities indefinitely."""
DISSOLVED_EXTERNAL_FRACTION = 0.75
"""A community has dissolved in a period if at least this fraction of its strength leads to other communities."""
DISSOLVED_SIZE_FRACTION = 0.5
"""A dissolved community must also have shrunk to at most this fraction of its peak size."""
DISSOLVED_PENALTY_FACTOR = 0.5
"""A state in a dissolved community pays this fraction of its strength, or its node would stay to save a change."""

# Group moves.
MIN_GROUP_SIZE = 3
"""A smaller group can move one node at a time."""
GROUP_PENALTY_FACTOR = 0.5
"""A group's change is one event. It costs this fraction of what its members would need to separate permanently."""
MIN_GROUP_PENALTY_FRACTION = 0.02
"""However large and weakly attached a group is, it pays this fraction of the sum of its members' penalties."""
MIN_GROUP_GAIN_FACTOR = 3
"""A group must gain this many minimum penalties: among the many groups of a sparse network, some separate by chance."""
HYSTERESIS_FACTOR = 1.25
"""Groups split or merge only at this many times less or more weight than the resolution requires."""
MAX_MERGE_PASSES = 2
"""A pass merges only pairs of communities, so a second one lets a merged pair take in a third."""
MAX_ALIGNMENT_ITERATIONS = 12
"""Bounds the alignment of labels across periods, in which a label has at most one swap per iteration."""

# Events.
MIN_FLOW_SIZE = 3
"""Fewer nodes do not split off or merge as a group, but are reported as individual moves."""
MIN_COMMUNITY_SIZE = 5
"""A smaller community has no birth or death."""
FLOW_SIZE_DIVISOR = 3
"""A split or merge involves at least a third of the community, which distinguishes it from turnover."""
FLOW_DATE_QUANTILE = 0.4
"""A flow over consecutive periods is dated at this quantile of its changes: the median, with a bias to the earlier."""
INACTIVE_SIZE_FRACTION = 0.25
"""A community with at most this fraction of its size has not begun or has ended."""
LARGE_COMMUNITY_SIZE_DIVISOR = 6
"""For births and deaths a sixth suffices: a large community that began small was not born when it grew."""
BOUNDARY_PERIOD_COUNT = 2
"""The size of a birth or death is the peak over this many periods, as the first or last period is only partial."""
MAX_EVENT_PERIOD_DISTANCE = 2
"""A birth within this many periods of a split, or a death within as many of a merge, is the same event."""
MAX_LIFETIME_FRACTION = 0.9
"""A community is born or dies only if it is absent from the first or the last tenth of all meetings."""
ABSENCE_P_VALUE_THRESHOLD = 1e-4
"""That absence must be this improbable for a community that existed throughout. Every community is tested."""
MIN_SILENCE_PAUSE_RATIO = 2
"""It must also last this many times the community's longest pause, so that an afternoon off is not a death."""

# Growth and decline.
MIN_TREND_RATIO = 3
"""The factor by which a community's mean size must change."""
MIN_TREND_SHARE_RATIO = 2
"""The factor by which its share of all active nodes must change, as growth with the whole network is no event."""
MIN_TREND_SIZE = 10
"""The least mean size on the larger side. Below it, one event can triple a community."""
MIN_TREND_PERIOD_FRACTION = 0.2
"""Each side has at least this fraction of the periods, so that a quiet start or end of the log is no trend."""
MIN_TREND_STATISTIC = 20
"""The G statistic at about p = 1e-5, as every period of every community is tested."""

# Support.
MIN_SUPPORT = 0.55
"""The fraction of the perturbed runs that must show a move or an event for it to be reported: a majority."""
PROPOSAL_PENALTY_FACTOR = 0.6
"""Moves are proposed at this fraction of the penalty, so that the test and not the proposal decides."""
MIN_INTERVAL_PERIODS = 1.5
"""Each side of a move lasts the snapshots of this many mean periods, each at most 1/24 of the log."""
MIN_ABSOLUTE_LEAD = 1.7
"""Any `MoveCriteria.min_lead` is at least this many minimum penalties, as in a sparse log a few events are chance."""
PERSISTENCE_MARGIN = 0.25
"""A node is persistent if it is active in both the first and the last such fraction of the periods."""
PERSISTENCE_RANGE = (0.4, 0.8)
"""The shares of all weight that persistent nodes have, between which `MIN_STABLE_OVERLAPS` is interpolated."""
MIN_STABLE_OVERLAPS = (0.85, 0.35)
"""The Jaccard index from which a run reproduces a community. Under turnover it is high: every node's partners change,
and any border between its earlier and its later ones looks like a move."""
STABLE_MOVE_CRITERIA = MoveCriteria(min_lead=0.4, min_share=0.2, min_contrast=1.5)
"""Between communities that a run reproduces, the border is a fact, so it is enough that the node has crossed it."""
UNSTABLE_MOVE_CRITERIA = MoveCriteria(min_lead=4, min_share=0.5, min_contrast=3)
"""Elsewhere the border is one of many that fit, so the node's partners must differ so clearly that any would do."""
MIN_CONTRAST = 3
"""The factor by which a group's attachment must fall where it leaves, and rise where it joins."""
MIN_ATTACHMENT = 0.35
"""A group was part of a community only if it had this fraction of the weight to it that uniform mixing would give."""
MIN_FLOW_EVIDENCE_FACTOR = 1
"""The weight that a flow must shift, in multiples of the weight of `MIN_SWITCH_EVENT_COUNT` events."""
FLOW_TEST_COUNT = 2
"""Flows are tested among all proposed changes, and again after the unsupported ones are removed."""
MIN_COUNTERPART_OVERLAP = 0.5
"""A run has a community if one of its own shares more than this fraction of the states of each. At most one can."""
MIN_BOUNDARY_CONTRAST = 10
"""A run shows a birth or a death if the community's share is this many times smaller outside its lifetime."""
MIN_TREND_CONTRAST = 1.75
"""A run shows growth or decline from this ratio of shares: below `MIN_TREND_SHARE_RATIO`, as its date is fixed."""
