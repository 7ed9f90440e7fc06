"""The tuning values of `activity`."""

# The size of the tables.
MAX_PERIOD_COUNT = 100_000
"""More periods than this are a mistake in `--window` or in the times. `tf_period_starts` has the same limit."""
MAX_ROW_COUNT = 200_000_000
"""The limit of `node_activity`. A larger table takes minutes to write, and is nearly all zeros."""
AUTO_ROW_COUNT = 2_000_000
AUTO_ROWS_PER_INTERACTION = 2
"""An automatic period below a year is lengthened until the rows are within either budget."""
SHARD_SIZE_DIVISOR = 8
"""Shards are this much smaller than those of roles, so that their sorts and hash tables fit in the CPU cache."""

# The automatic period.
MAX_AUTO_PERIOD_COUNTS = {"second": 120, "minute": 180, "hour": 72, "day": 45, "week": 30, "month": 120}
"""A unit is taken if the log spans at most this many. Beyond that, readers expect the next unit, and at last years."""
MAX_AUTO_SNAPSHOT_COUNT = 120
"""The same for steps, and for the unit of an explicit `--snapshot`."""
OUTLIER_EVENT_FRACTION = 0.01
"""This fraction of the events at each end is ignored in the choice, so that a few wrong dates do not change it."""

# The periods that the findings are about.
INCOMPLETE_PERIOD_RATIO = 0.75
REFERENCE_PERIOD_COUNT = 3
"""The last period looks incomplete if it has under this ratio of the median events of this many periods before it."""
RECENT_EVENT_FRACTION = 0.25
"""The recent periods are the last complete ones that hold this fraction of the events."""
MIN_TREND_PERIOD_COUNT = 2
"""A trend needs this many periods on each side, or a single burst could not be told from a rise."""

# The findings. Each needs both a large effect and a significant test.
ALPHA = 0.01
"""The chance of any false finding of one kind, by Bonferroni's correction. The summary names people, so it is low."""
OVERLOAD_QUANTILE = 0.9
OVERLOAD_RATIO = 2
"""An overloaded node has this multiple of the events at this quantile of the active nodes."""
ISOLATION_RATIO = 0.25
"""An isolated node has at most this fraction of the median number of partners."""
MIN_GROWTH = 2
"""A rising node has at least this multiple of its earlier activity."""
MIN_SUSTAINED_RATIO = 0.9
"""A rising node has kept this fraction of its share in the preceding periods, so it is not past its peak."""
MIN_DISPERSION_EVENT_COUNT = 10
"""The typical dispersion is the median over the nodes with this many events, as fewer cannot show bursts."""
PRIOR_DEGREES_OF_FREEDOM = 4
"""Added to a node's own, as its dispersion is at least the typical one."""
SILO_RATIO = 0.5
"""Relative to random mixing, a silo has at most this fraction of the external share of the median other group."""
MAX_SILO_MIXING = 0.1
"""A group of `--by` with at most this fraction of the external share of random mixing is a silo in any case."""
MIN_SILO_SIZE = 3
"""Two nodes that keep to each other are a tie, and not a silo."""
MIN_COMMUNITY_WEIGHT_FRACTION = 0.01
"""A smaller community is neither a silo nor a reference for one. A sparse network has thousands of small components."""

# Presentation.
NAMED_COUNT = 3
"""The nodes or groups that the summary names for each finding."""
MAX_REPORT_ROWS = 300_000
"""The active periods that the report holds over all nodes, which bounds the size of the page."""
