"""The tuning values of `validate`."""

# Shortest paths. The cost of a search is its number of sources times the number of ties.
MAX_EXACT_COST = 200_000_000
"""A component is computed exactly up to this cost, which takes a few seconds."""
TARGET_SAMPLED_COST = 80_000_000
"""A larger component is estimated from as many sources as have this cost, within the next two bounds."""
MIN_SAMPLED_SOURCES = 200
MAX_SAMPLED_SOURCES = 1000
TARGET_SHARD_COST = 20_000_000
"""The cost of one task, which takes a few seconds at most."""
# Each task builds its graph anew, so it has at least this many sources.
MIN_SAMPLED_SHARD_SOURCES = 25
MIN_EXACT_SHARD_SOURCES = 100
MAX_BATCH_NODES = 1000
"""igraph clears arrays of the graph's size for each source, so small components are searched in batches this small."""
SHARD_BYTES_PER_TIE = 200

BETWEENNESS_ZERO_TOLERANCE = 1e-6
"""A smaller betweenness is the rounding error of a difference of large sums, and becomes 0."""

# Tests.
MAX_EXACT_SAMPLE_SIZE = 8
"""Up to this size of the smaller class, and without equal values, the Mann-Whitney test is exact, as in SciPy."""
MIN_EFFECT_SIZE = 0.1
"""A smaller rank-biserial correlation is no clear difference, however small its p-value."""

# Sensitivity.
PUBLISHED_LIFETIME_BINS = (1, 5, 10, 15)
"""The lower bounds of Silva et al.'s lifetime bins, in years."""
PUBLISHED_SPAN_YEARS = 55
"""The time span of their data."""
VARIANT_TAIL_SAMPLE_COUNT = 100
"""A variant of the tie classes pools this many null ties in the tail of `p_rand`, for a relative error of 10%."""
MAX_VARIANT_NULL_MEETINGS = 2_000_000
"""Bounds the meetings in all replicas of one variant, which has at least one replica."""
MAX_VARIANT_INTERACTIONS = 2_000_000
"""Without `--sensitivity`, ties are not classified again in a unit in which the network has more interactions."""
