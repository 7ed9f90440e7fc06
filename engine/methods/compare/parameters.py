"""The tuning values of `compare`. `make bench ONLY=compare` measures the power and the error rates that they give."""

# Periods and windows.
DEFAULT_PERIOD_QUANTILES = (0.5, 0.75)
"""The shares of the interactions that precede the two default periods."""
MIN_GRID_STEPS = 10
"""The log's ends and default periods are rounded to the longest unit, up to a day, of which it has this many."""
MIN_RATE_UNITS = 1.9
"""Rates are per the longest unit of which the shorter period has about two."""
WINDOW_LENGTHS = (
    *((count, unit) for unit in ("second", "minute") for count in (1, 2, 5, 15, 30)),
    *((count, "hour") for count in (1, 2, 4, 12)),
    *((1, "day"), (1, "week"), (2, "week"), (1, "month"), (3, "month"), (6, "month")),
    *((count, "year") for count in (1, 2, 5, 10, 25, 100)),
)
"""The candidate windows. None lies between a day and a week, as it would cut the weekly rhythm unevenly."""
MAX_WINDOWS_PER_LOG = 100
"""A window shorter than a week covers at least this fraction of the log. Shorter ones miss slow fluctuations."""
MAX_SHORTER_PERIOD_WINDOWS = 40
"""More windows add little to the estimate of a dispersion, and are more strongly autocorrelated."""
MAX_LONGER_PERIOD_WINDOWS = 400
"""Bounds the size of the matrices of volumes if one period is far longer than the other."""
MIN_WINDOWS = 3
"""With fewer non-empty windows in a period, a change cannot be told from a burst."""

# The test.
MIN_ACTIVE_WINDOWS = 4
MIN_TESTED_VOLUME = 10
"""A row with fewer active windows or less volume could hardly be significant, and would only dilute the correction."""
MIN_REFERENCE_ROWS = 3
"""With fewer rows, a median does not single out the one that changed, so the reference is the total of all rows."""
MIN_POOLED_ROWS = 10
"""With fewer rows, the pooled rhythm and variance curve would fit the rows' own noise."""
REFERENCE_ITERATIONS = 4
MAX_REFERENCE_SCORE = 2.0
"""A row that is more standard errors than this from the typical ratio does not count towards it."""
VARIANCE_CURVATURES = (0.0, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
"""The candidates for the quadratic term of the variance over its linear term, at the median volume per window."""
PRIOR_DEGREES_OF_FREEDOM = 4
"""The weight, in windows, of the pooled dispersion in that of each row. It matters only in short periods."""
MAX_AUTOCORRELATION = 0.8
"""Bounds the inflation of the variance at a factor of 9."""
TEST_FAMILY_COUNT = 4
"""Ties, nodes, pairs of groups and the whole network share the probability `alpha` of any false finding."""
MIN_TEST_WEIGHT = 0.1
"""The weight in the correction of the most variable rows, against 1 for regular ones. A lower value finds more
halvings in regular rows, and fewer large changes in variable ones."""
MAX_STABLE_FACTOR = 1.5
"""A row that is not significant is `stable` if its ratio is within this factor of the typical ratio."""
ROWS_PER_BLOCK = 4096
"""A matrix with this many rows of volumes fits in the CPU cache."""
