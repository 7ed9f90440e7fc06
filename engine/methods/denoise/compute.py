"""The computation of `denoise`: select the filter, apply it, and build the result tables."""

import logging
from collections.abc import Iterator

import polars as pl

from tieframe.core.errors import InputError
from tieframe.methods.denoise.outputs import DenoiseMetadata, DenoiseTable
from tieframe.methods.shared import intermediate_keys
from tieframe.methods.shared.filtering.calibration import (
    FilterCandidate,
    build_calibration_table,
    compute_held_out_scores,
    find_best_trial,
)
from tieframe.methods.shared.filtering.denoiser import Denoiser
from tieframe.methods.shared.null_test import build_tie_table
from tieframe.methods.shared.options import DenoiseOptions
from tieframe.model.interactions import drop_continuation_rows, iter_member_pairs
from tieframe.model.meetings import ENDPOINT_COLUMNS, SORTED_ENDPOINTS
from tieframe.model.method_result import IntermediateTables, MethodResult, ResultTables
from tieframe.model.network import Network
from tieframe.runtime.chunked_table import ChunkedTable
from tieframe.runtime.progress import track_task

logger = logging.getLogger(__name__)


def check_denoise_input(network: Network, options: DenoiseOptions) -> None:
    """Raise `InputError` if the filter requires attributes and `network` has none."""
    if options.filter == "roles" and not len(network.vocabulary):
        raise InputError(
            "--filter roles needs attributes, and this input has none. Pass --text or --tags with a column name."
        )


def denoise_network(
    network: Network, options: DenoiseOptions, upstream: IntermediateTables
) -> MethodResult[DenoiseMetadata]:
    """Filter the ties of `network`. A calibrated run removes none unless that improves held-out modularity."""
    denoiser = Denoiser(network, options, upstream)
    frequent_nodes = denoiser.load_frequent_nodes()
    scores: dict[FilterCandidate, float] = {}
    rejected_candidates: list[FilterCandidate] = []
    if options.requires_calibration:
        with track_task("choosing a filter"):
            scores = compute_held_out_scores(network, options)
        result, rejected_candidates = denoiser.run_best_filter(scores)
        logger.info("Selected filter %s and p_rand %s for denoising", result.filter, result.p_rand)
    else:
        result = denoiser.run_requested_filter()
    calibration = build_calibration_table(scores, FilterCandidate(result.filter, result.p_rand), rejected_candidates)

    metadata = DenoiseMetadata(
        p_rand=result.p_rand,
        calibrated=options.requires_calibration,
        rounds=result.rounds.height,
        converged=result.has_converged,
        ties_kept=result.retained_ties.height,
        nodes_kept=len(result.find_retained_nodes()),
        regulars_kept=result.compute_node_retention(frequent_nodes),
        filter=result.filter,
        trial=find_best_trial(calibration),
    )
    retained_pairs = result.retained_ties.select(ENDPOINT_COLUMNS)
    tables: ResultTables = {
        DenoiseTable.ROUNDS: result.rounds,
        DenoiseTable.FILTERED_TIES: build_tie_table(network, result.retained_ties),
        DenoiseTable.FILTERED_INTERACTIONS: ChunkedTable(lambda: _iter_retained_interactions(network, retained_pairs)),
    }
    if scores:
        tables[DenoiseTable.CALIBRATION] = calibration
    intermediate_tables = IntermediateTables([denoiser.computed_tables])
    intermediate_tables[intermediate_keys.CALIBRATION] = calibration
    return MethodResult(metadata, tables, intermediate_tables)


def _iter_retained_interactions(network: Network, retained_pairs: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Yield chunks with one row per interaction or span of `retained_pairs`, as valid input for `tf.read`."""
    for events in map(drop_continuation_rows, network.ordered_log):
        event_details = network.decode_event_details(events)
        for pairs in iter_member_pairs(events, network.limits):
            interactions = pairs.join(
                retained_pairs,
                left_on=list(SORTED_ENDPOINTS.values()),
                right_on=ENDPOINT_COLUMNS,
                how="semi",
                maintain_order="left",
            )
            endpoints = network.decode_pairs(interactions.select(ENDPOINT_COLUMNS), directed=interactions["directed"])
            yield endpoints.hstack(event_details.drop(endpoints.columns, strict=False)[interactions["row"]])
