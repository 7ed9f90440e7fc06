"""The tuning values of `ties`. Those of the null models are in `shared/null_models.py`."""

MIN_NULL_TAIL_COUNT = 10
"""With fewer null ties in the tail of `p_rand`, the thresholds are unreliable, and the run gets a note."""
MAX_DISTRIBUTION_POINTS = 200
"""The maximum number of rows per feature in `null_distributions`, which is enough for a smooth chart."""
