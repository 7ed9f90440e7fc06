"""Algorithm 1 of Leão et al. (2018): classify the ties, remove those that are not social, and repeat on the rest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count

import polars as pl

from tieframe.graphs.graph import Graph
from tieframe.methods.shared.categories import RANDOM
from tieframe.methods.shared.filtering import parameters
from tieframe.methods.shared.null_models import build_null_model, compute_replica_count, resolve_replica_count
from tieframe.methods.shared.null_test import NullModelTest, StreamKey
from tieframe.methods.shared.options import PUBLISHED_P_RAND, DenoiseOptions
from tieframe.model.meetings import Meetings
from tieframe.model.network import Network

FIRST_ROUND_NUMBER = 1
"""Rounds are numbered from 1. The number is also a key of the random stream of the round's null model."""


@dataclass(frozen=True)
class FilterRound:
    """One round of classification and removal."""

    number: int
    null_test: NullModelTest
    ties: pl.DataFrame
    """The ties that entered the round, classified at the `p_rand` of denoising."""
    is_kept: pl.Series
    """One value per row of `ties`."""

    def build_retained_graph(self) -> Graph:
        """Return the unweighted graph of the ties that this round retains."""
        return self.null_test.meetings.to_graph().filter_ties(self.is_kept.to_numpy())


def run_denoise_null_test(
    network: Network, meetings: Meetings, options: DenoiseOptions, replica_count: int, *stream_keys: int | str
) -> NullModelTest:
    """Test the persistence and ordinary overlap of `meetings` against RECAST's null model, or that of `--null events`.

    Independent overlap is never tested: it requires complete events, and a round retains only some of their pairs.
    `stream_keys` identify the random stream of the replicas.
    """
    null_model = build_null_model(network, meetings, use_event_null=options.ties.null == "events")
    rng_key: StreamKey = (options.randomness.seed, *stream_keys)
    return NullModelTest.from_null_model(meetings, null_model, replica_count, rng_key, network.limits)


def run_approximate_null_test(
    network: Network, meetings: Meetings, options: DenoiseOptions, *stream_keys: int | str
) -> NullModelTest:
    """Run `run_denoise_null_test` with just enough replicas for a trial of the strictest `p_rand`."""
    replica_count = compute_trial_replica_count(
        meetings, options, PUBLISHED_P_RAND, parameters.FIRST_TRIAL_TAIL_SAMPLE_COUNT
    )
    return run_denoise_null_test(network, meetings, options, replica_count, *stream_keys)


def compute_trial_replica_count(
    meetings: Meetings, options: DenoiseOptions, p_rand: float, tail_sample_count: int
) -> int:
    """Return enough replicas to put about `tail_sample_count` null ties in the tail, but no more than `ties` uses."""
    required_count = compute_replica_count(tail_sample_count / max(p_rand, PUBLISHED_P_RAND), meetings)
    return min(required_count, resolve_replica_count(meetings, options.ties), parameters.MAX_TRIAL_REPLICAS)


def compute_round_replica_count(meetings: Meetings, options: DenoiseOptions, p_rand: float) -> int:
    """Return the replica count of `ties`. With `--replicas auto` it is lower if fewer fill the tail of `p_rand`."""
    default_count = resolve_replica_count(meetings, options.ties)
    if options.ties.replicas != "auto":
        return default_count
    null_tie_count = parameters.ROUND_TAIL_SAMPLE_COUNT / max(p_rand, PUBLISHED_P_RAND)
    return min(default_count, compute_replica_count(null_tie_count, meetings))


def iter_filter_rounds(
    first_round_test: NullModelTest,
    p_rand: float,
    options: DenoiseOptions,
    resample_null: Callable[[Meetings, int], NullModelTest],
) -> Iterator[FilterRound]:
    """Yield each round, up to the first that removes no tie or every tie.

    `resample_null` takes the remaining meetings and the number of a later round, and returns that round's test.
    With `--null events` it is not called and all rounds use the first null distribution, because the pairs that
    remain of an event are not an event.
    """
    null_test = first_round_test
    for number in count(FIRST_ROUND_NUMBER):
        ties = null_test.classify_ties(p_rand)
        is_kept = ties["class"] != RANDOM
        yield FilterRound(number, null_test, ties, is_kept)
        if is_kept.all() or not is_kept.any():
            return
        remaining_meetings = null_test.meetings.filter_ties(is_kept)
        if options.ties.null == "events":
            null_test = NullModelTest.from_null_counts(remaining_meetings, first_round_test.null_counts)
        else:
            null_test = resample_null(remaining_meetings, number + 1)
