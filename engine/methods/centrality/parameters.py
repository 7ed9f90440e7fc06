"""The tuning values of `centrality`."""

# Shortest paths. The cost of a search from one source is the number of ties, plus this much for each node.
COST_PER_NODE = 8
MAX_EXACT_COST = 80_000_000
"""A component is computed exactly up to this cost of all its searches, which takes a few seconds."""
TARGET_SAMPLED_COST = 60_000_000
"""A larger component is estimated from as many sources as have this cost, but from at least the next number."""
MIN_SAMPLED_SOURCES = 48
MAX_BATCH_NODES = 100
"""A search fills an array of the graph's size, so small components are searched in batches this small."""
TARGET_SHARD_COST = 10_000_000
"""The cost of one task. Less work than this stays in the calling process, as a worker takes longer to start."""
MIN_SHARD_SOURCES = 16
"""Each task builds its adjacency matrix anew, so it has at least this many sources."""
SHARD_BYTES_PER_TIE = 150

# Removal.
REMOVAL_CANDIDATE_COUNT = 10
"""The number of leading nodes that get a `removal_impact`."""
REMOVAL_SOURCE_INTERVAL = 5
"""Of a sample of sources, removal uses one in this many. Most of an impact is the node's own pairs, which are exact."""

# The bootstrap.
INTERVAL_LEVEL = 0.9
MAX_TIME_BLOCKS = 24
"""More blocks would estimate a variance little better, and fewer bursts would lie within one."""
MIN_TIME_BLOCKS = 8
"""With fewer blocks, resampling them understates the variance."""
CONVERSATIONS_PER_BLOCK = 4
"""A block is at least this many conversations long, if that leaves `MIN_TIME_BLOCKS`."""
TARGET_BOOTSTRAP_COST = 20_000_000
"""The default is as many resamples as have this cost, which takes about a second, but at least one."""
DRAW_COUNT = 39
"""The ranks per node from which an interval is taken: 90% of further draws lie within the second lowest and highest."""
MIN_RESAMPLED_SHARE = 1e-6
"""A resampled weight is at least this fraction of the observed one, so that its length is finite."""
