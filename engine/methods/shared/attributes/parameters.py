"""Tuning values of the attribute counts, their sharding and their permutation test."""

BYTES_PER_TRIPLE = 200
"""Peak memory of a shard per row of (event, member, attribute)."""
MEMBER_COST_IN_TRIPLES = 2
"""A member of an event costs as much as this many more attributes."""
MIN_TRIPLES_TO_SPLIT = 50_000
"""A smaller input is one shard, as each shard has a fixed cost."""
MAX_TRIPLES_PER_SHARD = 4_000_000
"""Bounds the size of a shard's sorts and hash tables, however much memory is available."""
MAX_SHARDS_FOR_FILTERING = 12
"""Up to this many shards, one filter per shard is faster than one partitioning."""

EXCLUSION_SHUFFLE_COUNT = 20
"""The default of `--shuffles` for `--exclude-chance`."""

SHARDING_PROGRESS_WEIGHT = 0.2
"""The typical fraction of a pass over nodes that splitting the members takes."""
SIGNIFICANCE_PROGRESS_WEIGHT = 0.3
"""The typical fraction of a tested classification that the significance test takes."""
