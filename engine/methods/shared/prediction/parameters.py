"""The tuning values that all predictions share, so that they have one horizon."""

HOLDOUT_FRACTION = 1 / 4
"""The fraction of the interactions, at the end of the log, that labels the examples and sets the horizon."""
BACKTEST_HOLDOUT_FRACTION = 1 / 3
"""The same for the backtest's model, as a fraction of the first three quarters: the third quarter of the log."""
MIN_EXAMPLES_PER_CLASS = 10
"""A fit or a score requires this many positive examples, and as many negative ones."""
CALIBRATION_BIN_COUNT = 10
