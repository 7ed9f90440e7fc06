"""The keys of the intermediate tables that pass between methods.

Nodes, attributes, roles and classes in these tables are integer codes, and snapshots are numbered from 0.
"""

import polars as pl

from tieframe.core.table_keys import IntermediateKey
from tieframe.runtime.chunked_table import ChunkedTable

# From roles.
NODE_ROLES = IntermediateKey[pl.DataFrame]("node_roles")
"""One row per node that `--min-activity` retains: `node`, `role` and its counts."""
RELEVANT_ATTRIBUTES = IntermediateKey[pl.DataFrame]("relevant_attributes")
"""One row per `node` and `attribute` that is relevant at the node's last snapshot."""
INTERACTION_ROLES = IntermediateKey[ChunkedTable]("interaction_roles")
"""One row per interaction that `--min-activity` retains: `event`, `source`, `target`, the states and `role`."""
UNFILTERED_INTERACTION_ROLES = IntermediateKey[ChunkedTable]("unfiltered_interaction_roles")
"""As `INTERACTION_ROLES`, for every interaction."""
ATTRIBUTE_CHANCE = IntermediateKey[pl.DataFrame]("attribute_chance")
"""The result table `attribute_chance`. Present only with `--exclude-chance`."""

# From ties.
CLASSIFIED_TIES = IntermediateKey[pl.DataFrame]("classified_ties")
"""One row per tie, in the order of `Meetings.ties`: its features, p-values and `class`."""
NULL_COUNTS = IntermediateKey[pl.DataFrame]("null_counts")
"""The histograms of the features of the null model's ties."""

# From denoise. It passes on only what it computed for its own result. `Denoiser` computes an absent table on demand.
CALIBRATION = IntermediateKey[pl.DataFrame]("calibration")
"""The result table `calibration`. If nothing was scored, its only row is the filter that was applied."""
FREQUENT_NODES = IntermediateKey[pl.DataFrame]("frequent_nodes")
"""One row per `node` that counts towards the node retention of a filter."""
BEST_FILTERED_TIES = IntermediateKey[pl.DataFrame]("best_filtered_ties")
"""One row per tie that the requested or best filter retains. Absent if calibration decided against filtering."""
FIRST_ROUND_TIES = IntermediateKey[pl.DataFrame]("first_round_ties")
"""`NullModelTest.ties` of the first round. Absent if no round ran, or if it reused the test of the method `ties`."""
FIRST_ROUND_NULL_COUNTS = IntermediateKey[pl.DataFrame]("first_round_null_counts")
"""`NullModelTest.null_counts` of the first round. Present together with `FIRST_ROUND_TIES`."""
DEFAULT_INTERACTION_ROLES = IntermediateKey[ChunkedTable]("default_interaction_roles")
"""As `UNFILTERED_INTERACTION_ROLES`, with default options. Present only for `--filter roles` if `roles` did not run."""

# From communities.
NODE_COMMUNITIES = IntermediateKey[pl.DataFrame]("node_communities")
"""Row i is node i: `node` and `community`."""
COMMUNITY_NAMES = IntermediateKey[pl.DataFrame]("community_names")
"""One row per `community` of `NODE_COMMUNITIES`, with its `name`."""
PAIR_WEIGHTS = IntermediateKey[pl.DataFrame]("pair_weights")
"""`EdgeWeights.pair_weights` of the `OrdinarySubnetwork`."""
ENSEMBLE_LABELS = IntermediateKey[pl.DataFrame]("ensemble_labels")
"""Row i is node i of the `OrdinarySubnetwork`, with its community in each Leiden run of the consensus."""
PARTITION_SUMMARY = IntermediateKey[pl.DataFrame]("partition_summary")
"""One row: the `resolution`, which is null without communities, and the `next_number`, also after `--previous`."""

# From evolution, which also passes on the tables of `communities`.
TRACKED_COMMUNITIES = IntermediateKey[pl.DataFrame]("tracked_communities")
"""One row per `community` that has members at some time, including those that `NODE_COMMUNITIES` lacks."""
