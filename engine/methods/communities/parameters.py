"""The tuning values of `communities`. Those of the recommended partition are in `shared/partitioning/parameters.py`."""

# Secondary memberships.
MAX_MEMBERSHIP_Q_VALUE = 0.1
"""The false discovery rate of memberships. The test is conservative, so far fewer than this fraction are false."""
MIN_MEMBERSHIP_LIFT = 1.5
"""A node's weight in a community over its expectation. For a very active node, a negligible excess is significant."""
MIN_MEMBERSHIP_MEMBER_SETS = 1.5
"""The fewest effective member sets in a community, so that one close partner there is not a membership."""
MEMBERSHIP_PASS_COUNT = 2
"""Nodes in two communities inflate the expected weight between those, so a second pass estimates it without them."""
JEFFREYS_PSEUDOCOUNT = 0.5
"""Added to the successes and the failures of the binomial test. The exact test is far too strict on so few trials."""

# The incremental update of `--previous`.
PREVIOUS_COMMUNITY_BIAS = 1.25
"""Weight to a node's previous community is multiplied by this and weight to any other divided by it, so that only a
clear gain in modularity moves the node."""
MAX_MOVE_ITERATIONS = 40
"""Each iteration applies half of the pending moves, so this limit is reached only if moves oscillate."""
MIN_SPLIT_SIZE = 3
"""The fewest nodes that can split from a community. A pair is a tie, not a group."""
MIN_EXPECTED_MEETINGS = 10
"""With fewer new meetings expected between a group and the rest of its community, their absence is weak evidence."""
DETACHMENT_RATIO = 2
"""A group has detached if its expected new meetings with its community exceed this multiple of the observed ones."""

# Tables and presentation.
FIRMNESS_DECIMALS = 6
"""The precision of a community's mean firmness. Further digits are noise from the fixed-point sum."""
MIN_FIRM_COASSIGNMENT_RATE = 0.8
"""The firmness from which the summary counts a node as firm: runs agree on a clear majority of its community."""
MIN_LARGE_COMMUNITY_SIZE = 10
"""The size from which a community is counted and colored separately. Sparse networks have hundreds of smaller ones."""
HEADLINE_COMMUNITY_COUNT = 3
"""The communities that the headline names, so that it stays one sentence."""
MAX_SUMMARY_COMMUNITIES = 8
"""The rows of the summary's table of communities, so that the section fits on a screen."""
MAX_CHART_GROUPS = 15
"""The most communities or groups in a chart whose labels stay legible."""
PROFILE_BINS_PER_DECADE = 6
"""Size bins per factor of 10 in the chart of the community profile, so that its points do not overlap."""

# Progress weights: the fraction of its parent's time that each stage usually takes.
MEMBERSHIPS_PROGRESS = 0.5
