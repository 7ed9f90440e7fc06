"""Tuning values of `expertise`."""

MAX_SPREAD_BINS = 60
"""The maximum number of time bins in `attribute_spread`, which bounds its rows per attribute."""
LEADING_ATTRIBUTE_COUNT = 12
"""The number of attributes that the metadata lists, which fills the menu of the chart `spread`."""

SHARD_SIZE_DIVISOR = 3
"""The shards are this many times smaller than those of roles, as the joins are faster on small hash tables."""
ATTRIBUTE_PASS_ROW_DIVISOR = 3
"""First contacts only stream through the pass over attributes, so its shards can have this many times more rows."""

# Typical fractions of the running time, for progress. The last three are fractions of what follows the classification.
CLASSIFICATION_PROGRESS_WEIGHT = 0.25
NODE_PASS_PROGRESS_WEIGHT = 0.65
SIGNIFICANCE_PROGRESS_WEIGHT = 0.15
ATTRIBUTE_PASS_PROGRESS_WEIGHT = 0.15
