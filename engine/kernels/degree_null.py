"""RECAST's null model (Vaz de Melo et al., 2015), which preserves each node's expected degree in each snapshot.

A replica redraws every snapshot: nodes u and v meet with probability min(1, d_u d_v / sum of d), for the degrees d in
that snapshot. In the two-mode variant only nodes of different kinds meet, and the sum is over the nodes of one kind.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tieframe.kernels.arrays import (
    CACHE_CHUNK_SIZE,
    BoolArray,
    FloatArray,
    IntArray,
    compute_bit_width,
    concatenate_ranges,
    count_segment_successors,
    find_runs,
    iter_slices_by_cost,
    tile_with_offset,
)
from tieframe.kernels.keys import pack_tie_keys

_EXTRA_DRAW_DEVIATIONS = 1.5
"""A block draws this many standard deviations more gaps than expected, so that one pass usually reaches its end."""
_MAX_GAP = 2.0**44
"""Exceeds the size of any block, and keeps the cumulative sum of a chunk of gaps within 64 bits."""


@dataclass(frozen=True)
class DegreeNullModel:
    """A sampler of null networks that takes time in proportion to the number of meetings drawn.

    The nodes with one degree in one snapshot form a class. The pairs between two classes form a block, and share one
    probability, so the sampler can skip from one selected pair to the next.
    """

    node_count: int
    nodes: IntArray
    """The nodes of all classes, concatenated. The remaining arrays have one item per class."""
    class_starts: IntArray
    class_sizes: IntArray
    class_degrees: IntArray
    snapshot_degree_sums: IntArray
    """The denominator of the probabilities in the class's snapshot."""
    partner_starts: IntArray
    partner_counts: IntArray
    """A class forms a block with each of this many consecutive classes, from the index `partner_starts`."""

    @staticmethod
    def from_degrees(
        node_count: int, snapshot: IntArray, nodes: IntArray, degree: IntArray, is_source: BoolArray | None = None
    ) -> "DegreeNullModel":
        """Build the model from one row per snapshot and active node, sorted by snapshot, any `is_source`, and degree.

        If `is_source` is passed, the model is two-mode: it pairs only rows that differ in that column.
        """
        class_keys = (snapshot, degree) if is_source is None else (snapshot, is_source, degree)
        class_starts, class_sizes = find_runs(*class_keys)
        class_degrees = degree.take(class_starts)
        snapshot_starts, class_counts = find_runs(snapshot.take(class_starts))

        def sum_by_snapshot(values: IntArray) -> IntArray:
            """Return, for each class, the sum of `values` over the classes of its snapshot."""
            if not len(snapshot_starts):
                return np.empty(0, np.int64)
            return np.repeat(np.add.reduceat(values, snapshot_starts), class_counts)

        degree_sums = sum_by_snapshot(class_degrees * class_sizes)
        partner_starts: IntArray
        if is_source is None:
            # A class is paired with itself and with the later classes of its snapshot.
            partner_starts = np.arange(len(class_starts))
            partner_counts = count_segment_successors(class_counts) + 1
        else:
            # A source class is paired with the target classes, which come first in its snapshot.
            is_source_class = is_source.take(class_starts).astype(np.int64)
            partner_starts = np.repeat(snapshot_starts, class_counts)
            partner_counts = is_source_class * sum_by_snapshot(1 - is_source_class)
            degree_sums //= 2
        columns = (class_starts, class_sizes, class_degrees, degree_sums, partner_starts, partner_counts)
        return DegreeNullModel(node_count, nodes, *(column.astype(_select_integer_dtype(column)) for column in columns))

    @property
    def replica_size(self) -> int:
        """An upper bound on the expected number of meetings in a replica."""
        return int((self.class_degrees.astype(np.int64) * self.class_sizes).sum()) // 2

    def tile_copies(self, copy_count: int) -> "DegreeNullModel":
        """Return the model of `copy_count` disjoint copies of the network."""
        return DegreeNullModel(
            node_count=copy_count * self.node_count,
            nodes=tile_with_offset(self.nodes, copy_count, self.node_count),
            class_starts=tile_with_offset(self.class_starts, copy_count, len(self.nodes)),
            class_sizes=np.tile(self.class_sizes, copy_count),
            class_degrees=np.tile(self.class_degrees, copy_count),
            snapshot_degree_sums=np.tile(self.snapshot_degree_sums, copy_count),
            partner_starts=tile_with_offset(self.partner_starts, copy_count, len(self.class_starts)),
            partner_counts=np.tile(self.partner_counts, copy_count),
        )

    def sample_meeting_keys(self, rng: np.random.Generator) -> IntArray:
        """Draw one replica, and return the tie key of each of its meetings, unsorted."""
        key_chunks = [
            keys
            for row_classes, column_classes in self._iter_blocks()
            for keys in self._sample_blocks(row_classes, column_classes, rng)
        ]
        if not key_chunks:
            return pack_tie_keys(self.nodes[:0], self.nodes[:0], self.node_count)
        return np.concatenate(key_chunks)

    def sample_ties(self, rng: np.random.Generator) -> tuple[IntArray, IntArray]:
        """Draw one replica, and return its sorted tie keys and each tie's number of active snapshots."""
        keys = self.sample_meeting_keys(rng)
        keys.sort()
        starts, active_snapshots = find_runs(keys)
        return keys.take(starts), active_snapshots

    def _iter_blocks(self) -> Iterator[tuple[IntArray, IntArray]]:
        """Yield the two classes of each block, in chunks."""
        for chunk in iter_slices_by_cost(self.partner_counts, CACHE_CHUNK_SIZE):
            block_counts = self.partner_counts[chunk]
            row_classes = np.repeat(np.arange(chunk.start, chunk.stop), block_counts)
            yield row_classes, concatenate_ranges(self.partner_starts[chunk], block_counts)

    def _sample_blocks(
        self, row_classes: IntArray, column_classes: IntArray, rng: np.random.Generator
    ) -> Iterator[IntArray]:
        """Yield the tie keys of the pairs that are selected in these blocks, in chunks."""
        heights = self.class_sizes.take(row_classes).astype(np.int64)
        widths = self.class_sizes.take(column_classes).astype(np.int64)
        is_diagonal = row_classes == column_classes
        cell_counts = np.where(is_diagonal, widths * (widths - 1) // 2, heights * widths)
        probabilities = self.class_degrees.take(row_classes).astype(np.float64)
        probabilities *= self.class_degrees.take(column_classes)
        probabilities /= self.snapshot_degree_sums.take(row_classes)
        np.minimum(probabilities, 1, out=probabilities)
        row_starts = self.class_starts.take(row_classes)
        column_starts = self.class_starts.take(column_classes)
        for block, cell in _sample_bernoulli_cells(cell_counts, probabilities, rng):
            row, column = np.divmod(cell, widths.take(block))
            # Within a class, row r pairs node i with node (i + r + 1) modulo the size, which lists every pair once.
            diagonal = np.flatnonzero(is_diagonal.take(block))
            row[diagonal] = (row.take(diagonal) + column.take(diagonal) + 1) % widths.take(block.take(diagonal))
            row += row_starts.take(block)
            column += column_starts.take(block)
            yield pack_tie_keys(self.nodes.take(row), self.nodes.take(column), self.node_count)


def _select_integer_dtype(values: IntArray) -> type[np.integer]:
    """Return int32 if `values` fit in it with a bit to spare, and otherwise int64."""
    return np.int32 if compute_bit_width(values) < 31 else np.int64


def _sample_bernoulli_cells(
    cell_counts: IntArray, probabilities: FloatArray, rng: np.random.Generator
) -> Iterator[tuple[IntArray, IntArray]]:
    """Select each cell of each block independently with the block's probability, and yield (block, cell) in chunks.

    The gaps between selected cells are geometric. Each pass draws about as many gaps as a block requires. If they end
    before the block does, the next pass continues from the last selected cell.
    """
    with np.errstate(divide="ignore"):
        gap_scales = -1 / np.log1p(-probabilities)
    last_cells = np.full(len(cell_counts), -1, np.int64)
    pending_blocks = np.flatnonzero(cell_counts)
    while len(pending_blocks):
        remaining_cells = cell_counts.take(pending_blocks) - last_cells.take(pending_blocks) - 1
        expected = remaining_cells * probabilities.take(pending_blocks)
        draw_counts = np.minimum(expected + _EXTRA_DRAW_DEVIATIONS * np.sqrt(expected) + 1, CACHE_CHUNK_SIZE)
        draw_counts = np.minimum(draw_counts.astype(np.int64), remaining_cells)
        for chunk in iter_slices_by_cost(draw_counts, CACHE_CHUNK_SIZE):
            blocks, counts = pending_blocks[chunk], draw_counts[chunk]
            block = np.repeat(blocks, counts)
            gaps = rng.standard_exponential(len(block))
            gaps *= gap_scales.take(block)
            cell = np.minimum(gaps, _MAX_GAP, out=gaps).astype(np.int64)
            cell += 1
            # One cumulative sum serves the whole chunk. The offsets restart it at each block's last selected cell.
            np.cumsum(cell, out=cell)
            block_ends = cell.take(np.cumsum(counts) - 1)
            offsets = last_cells.take(blocks) - np.concatenate([[0], block_ends[:-1]])
            cell += np.repeat(offsets, counts)
            last_cells[blocks] = block_ends + offsets
            in_range = np.flatnonzero(cell < cell_counts.take(block))
            yield block.take(in_range), cell.take(in_range)
        pending_blocks = pending_blocks[last_cells.take(pending_blocks) < cell_counts.take(pending_blocks) - 1]
