"""Tuning values of `roles`."""

DEFAULT_SHUFFLE_COUNT = 3
"""The number of shuffles that `shuffled_share` averages, unless `--shuffles` is passed."""
SINGLE_SHUFFLE_NODE_THRESHOLD = 50_000
"""With more nodes, one shuffle estimates a share to about a tenth of a percent."""

TESTED_CLASSIFICATION_COST = 2
"""For progress: the classification with the significance test takes this many times as long as a shuffled one."""
NODE_CLASSIFICATION_PROGRESS_WEIGHT = 0.8
"""The typical fraction of that time before the interactions are built and counted."""
