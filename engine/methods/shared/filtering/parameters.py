"""The tuning values of tie filtering. Those that depend on the number of ties are in `graphs/search_profile.py`."""

from tieframe.graphs.search_profile import SMALL_PROFILE

NO_FILTER_P_RAND = 1.0
"""At this `p_rand` every tie is social, so none is removed."""
ALL_P_RAND_CANDIDATES = SMALL_PROFILE.p_rand_candidates
"""The finest grid of `p_rand`, in ascending order. `p_rand_curve` uses it at any size, as does an uncalibrated run."""

LOCAL_DEGREE_EXPONENT = 0.6
"""The filter `local` retains ceil(degree ^ this) ties of each node. At 0.5 groups fragment, and at 0.7 a dense network
stays too dense for label propagation."""
LOCAL_SCORE_TOLERANCE = 0.025
"""`--filter auto` takes `local` if its score is within this fraction of the best. At such scores it recovers known
groups at least as well as the other candidates, which leave a denser network than they did on half of the snapshots."""
MIN_TOLERATED_SCORE = 0.1
"""That tolerance does not apply to a lower held-out modularity, at which there are hardly communities to recover."""

MIN_FREQUENT_NODE_RETENTION = 0.6
"""Calibration rejects a filter that leaves a smaller fraction of the frequent nodes with a tie."""
FREQUENT_NODE_SNAPSHOT_COUNT = 3
"""A node is frequent if it is active in this many snapshots. A rarer one can hardly have a persistent tie."""

# The number of null ties that should lie in the tail beyond `p_rand`, which determines the number of replicas.
ROUND_TAIL_SAMPLE_COUNT = 2000
"""For a round of denoising itself, whose thresholds are reported."""
FIRST_TRIAL_TAIL_SAMPLE_COUNT = 50
"""For the first round of calibration, which all candidates share. A trial only has to rank them."""
TRIAL_TAIL_SAMPLE_COUNT = 10
"""For the later rounds of a calibration trial, which are sampled again for every candidate."""

MAX_TRIAL_REPLICAS = 50
"""Bounds the time of a trial on a small network, whose replicas each add few null ties."""
MAX_TRIAL_ROUNDS = 30
"""Bounds the time of a trial that converges slowly."""
TRIAL_CONVERGENCE_FRACTION = 0.99
"""A trial stops after a round that retains more than this fraction of its ties, as later rounds change little."""

SCORE_DECIMALS = 12
"""Mean scores are rounded to hide the last bits of a sum, which depend on the number of threads."""
