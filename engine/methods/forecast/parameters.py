"""The tuning values of `forecast`. Times are in units of the horizon."""

from tieframe.methods.shared.prediction.parameters import BACKTEST_HOLDOUT_FRACTION, HOLDOUT_FRACTION

PARTNER_COUNT = 10
"""The number of new partners that are listed for a node, and the cutoff of recall."""
SHOWN_SHARED_PARTNER_COUNT = 3
"""The number of shared partners that a row of `tie_forecast` names."""
PROBABILITY_DIGITS = 4
"""The significant digits of a probability. Features are single-precision, so further digits have no meaning."""
LIKELIEST_TIE_COUNT = 3
"""The number of new ties that the summary's headline names."""

# Features.
HALF_LIVES = {"long": 1, "short": 1 / 4, "latest": 1 / 16}
"""The half-lives of a node's decayed totals."""
MIN_DECAY = 1e-3
"""An old tie keeps this fraction of its weight, so that a walk can still follow it."""
LOG_OFFSET = 0.03
"""A node's feature is ln(value + offset), which is finite at 0 and limits the influence of values near 0."""
WALK_LOG_OFFSET = 1e-4
"""The same for the probability that a walk ends at a node, and for other sums over paths that are at most about 1."""
LIFT_LOG_OFFSET = 0.1
"""The same for a walk's probability relative to chance, and for the Adamic-Adar score."""
EMBEDDING_DIMENSIONS = 32
"""The similarity of two nodes' walks then has a standard error of about 0.18."""

# Candidates.
PATH_COUNTS = {0: 4096, 4096: 2048, 8192: 1024, 16_384: 256, 65_536: 128, 150_000: 32}
"""The number of paths that a node's walk follows in one step, if the network has more nodes than the key. It keeps the
cost below twice that of `strength`."""
MAX_EXPANDED_DEGREE = 5_000
"""No path leads through a node with more ties. It says almost nothing about a pair, and its pairs are too many."""
PATHS_PER_PARTNER = 64
"""Times the mean degree, this estimates the paths of a node in a network that is too sparse to reach the bound."""
PATHS_PER_POPULAR_NODE = 8
"""For this many paths, one of the most active nodes is a candidate whatever its distance."""
BLOCK_PATHS = 2**18
"""The nodes of one task follow about this many paths, whose arrays then fit into the CPU cache."""
BYTES_PER_PATH = 200
"""The peak memory of a task."""

# Fits and the backtest.
PERIOD_FRACTIONS = (HOLDOUT_FRACTION, BACKTEST_HOLDOUT_FRACTION, 1 / 2)
"""The last, third and second quarter of the log, each as a fraction of the interactions up to its end."""
SAMPLE_PATHS = 2**20
"""Divided by the paths per step, this is the number of nodes whose candidates are the examples of a period."""
MIN_SAMPLE_NODES = 512
"""The smallest such sample. It covers the whole of a school or an office, where pairs are few."""
MAX_POSITIVE_EXAMPLES = 5_000
MAX_NEGATIVE_EXAMPLES = 20_000
"""More examples are sampled down to these numbers, which bound the time of a fit."""
MIN_FULL_PARTNER_EXAMPLES = 400
MIN_FULL_INACTIVITY_EXAMPLES = 100
"""With fewer examples of the rarer class, a model has only its core features, as all of them would overfit."""
SHRINKAGE = 0.9
"""The factor on the log-odds of new partners. A model is less accurate in a later period than in those of its fit."""
TREND_DAMPING = 0.5
"""The number of new partners is expected to decline by this power of its decline between the last two periods."""
MIN_TREND_RATIO = 0.5
"""A steeper decline between two periods counts as this ratio."""
MAX_NODE_EXAMPLES = 20_000
"""A fit of inactivity samples this many nodes of a period."""
MAX_INACTIVITY_SHIFT = 0.75
"""The largest correction of the log-odds of inactivity, which about halves or doubles the odds."""
MAX_BASELINE_PATHS = 2**23
"""The backtest's sample of nodes ends where Adamic-Adar would follow more paths."""
BASELINE_PAIR_COUNT = 32
"""The number of each node's best pairs by each simple score that the backtest scores in full."""
CONTROL_PAIR_COUNT = 32
"""The number of random pairs per node that represent, in the backtest, the pairs that no score proposes."""
MIN_SKILL_Z_SCORE = 2.33
"""A gain is reported as skill if a one-sided test finds it at the level 0.01."""
