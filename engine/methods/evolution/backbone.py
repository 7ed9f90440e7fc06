"""The recommended partition as the constraint on all labels: every node's path contains its timeless community."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from tieframe.methods.evolution.multilayer_graph import MultilayerGraph

SEGMENT_ID = pl.struct("node", "label").rle_id()
"""Numbers the segments of labeled states. A segment is a maximal run of one node's states that have one label."""


@dataclass(frozen=True)
class Backbone:
    """The timeless communities, whose labels are consecutive from 0. Higher labels exist only over time."""

    graph: MultilayerGraph
    node_labels: pl.Series
    """The timeless label of each node."""

    @cached_property
    def labels(self) -> pl.Series:
        """The timeless label of each state."""
        return self.node_labels.gather(self.graph.state_nodes["node"]).alias("label")

    @cached_property
    def label_count(self) -> int:
        """The number of timeless communities."""
        return self.node_labels.n_unique()

    def mark_nodes(self, nodes: pl.Series) -> pl.Series:
        """Return for each state whether its node is among `nodes`."""
        return self.graph.state_nodes["node"].is_in(nodes.implode())

    def mark_changing_nodes(self, labels: pl.Series) -> pl.Series:
        """Return for each state whether its node has more than one of `labels`."""
        states = self.graph.state_nodes
        return self.mark_nodes(states["node"].filter(states["has_predecessor"] & (labels != labels.shift())))

    def match_labels(self, labels: pl.Series) -> pl.Series:
        """Translate the `labels` of a search into timeless labels and new ones.

        A label becomes the timeless label of most of its states. If another label has more states of that community,
        and most of its own nodes change, it becomes a new label instead: one for each run of periods in which it
        occurs, so that a label that the search used for two groups in succession becomes two.
        """
        states = self.graph.state_nodes.select(
            "period", label=labels, timeless_label=self.labels, is_changing=self.mark_changing_nodes(labels)
        )
        overlaps = states.group_by("label", "timeless_label").agg(pl.sum("is_changing"), state_count=pl.len())
        is_transient = 2 * pl.sum("is_changing").over("label") > pl.sum("state_count").over("label")
        matches = (
            overlaps.with_columns(is_transient=is_transient)
            .sort("state_count", "timeless_label", "label", descending=[True, False, False])
            .unique("label", keep="first", maintain_order=True)
            .filter(pl.col("timeless_label").is_first_distinct() | ~pl.col("is_transient"))
        )
        starts_run = ((pl.col("label").diff() != 0) | (pl.col("period").diff() > 1)).fill_null(False)
        translation = (
            states.select("label", "period")
            .unique()
            .sort("label", "period")
            .join(matches.select("label", "timeless_label"), on="label", how="left", maintain_order="left")
            .select("label", "period", match=pl.coalesce("timeless_label", starts_run.cum_sum() + self.label_count))
        )
        states = states.join(translation, on=["label", "period"], maintain_order="left")
        return states["match"].cast(pl.Int64).alias("label")

    def constrain_labels(self, labels: pl.Series) -> pl.Series:
        """Put each node's timeless label on its path, in place of the segment that has most weight to that community.

        So a node without a change has its timeless label throughout.
        """
        nodes = self.graph.state_nodes["node"]
        is_violating = ~self.mark_nodes(nodes.filter(labels == self.labels))
        if not is_violating.any():
            return labels
        edges = self.graph.select_edges(is_violating, labels)
        edges = edges.filter(edges["neighbor_label"] == self.labels.gather(edges["state"]))
        states = self.graph.attach_labels(labels).select("state", "node", segment=SEGMENT_ID)
        replaced_segments = (
            states.filter(is_violating)
            .join(edges.select("state", "weight"), on="state", how="left")
            .group_by("node", "segment")
            .agg(pl.sum("weight"))
            .sort("weight", "segment", descending=[True, False])
            .unique("node", keep="first")
        )
        return self.labels.zip_with(states["segment"].is_in(replaced_segments["segment"].implode()), labels)

    def reset_other_nodes(self, labels: pl.Series, nodes: pl.Series) -> pl.Series:
        """Return `labels` for the states of `nodes`, and the timeless labels for all others."""
        return labels.zip_with(self.mark_nodes(nodes), self.labels)
