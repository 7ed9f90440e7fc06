"""The tuning values of `strength`. Those of the strength formula itself are in `sql/strength.sql`."""

# Temporal splits.
MAX_EXAMPLES = 100_000
"""More ties are sampled down to this number, which bounds the time and memory of a fit."""

# Features of the recurrence model.
HALF_LIVES = {"long_term_volume": 1, "short_term_volume": 0.25}
"""The half-life of each decayed volume, in units of the horizon."""
FIXED_POINT_SCALE = 1e6
"""Decayed volumes are integers in millionths, as a sum of integers does not depend on the order of its terms."""
# A feature is ln(value + offset). The offset keeps it finite at 0, and limits the influence of values near 0.
DEFAULT_LOG_OFFSET = 0.01
VOLUME_LOG_OFFSET = 1e-6
FOCUS_LOG_OFFSET = 0.001
OVERLAP_LOG_OFFSET = 0.1

# Summaries.
STRONGEST_TIE_COUNT = 3
"""The number of ties that the summary's headline names."""
MIN_ONE_SIDED_INTERACTIONS = 5
"""With fewer interactions, a tie often goes one way by accident."""
TWO_SIDED_FORWARD_SHARES = (0.1, 0.9)
"""A tie is one-sided unless its `forward_share` is strictly between these bounds."""
